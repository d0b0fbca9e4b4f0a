"""Reading a certificate (section 4): which kind of evidence it holds."""

from .evidence.base import Evidence
from .evidence.cascade_proof import CascadeProof
from .evidence.proof import Proof
from .evidence.refutation import NoIdentity, WrongLabel
from .formats.header import Header
from .formats.node import Node

PARTS = "automaton", "identity", "invariant", "cascade", "words", "max_length"


def read_certificate(node: Node) -> Evidence:
    """The rule `shape`."""
    node.fields("format", "verdict", *Header.keys, optional=PARTS)
    header, kind = Header(node), kind_of_evidence(node)
    for key in PARTS:
        part = node.get(key)
        if key in kind.parts:
            part.need(not part.is_null(), "given")
        elif key not in kind.optional_parts:
            part.need(part.is_null(), "absent")
    return kind(node, header)


def kind_of_evidence(node: Node) -> type[Evidence]:
    verdict = node.get("verdict").among(("proved", "refuted"), "proved or refuted")
    if verdict == "proved":
        return Proof if node.get("cascade").is_null() else CascadeProof
    words = node.get("words")
    count = len(words.items())
    words.need(count in (1, 2), "one or two words")
    return WrongLabel if count == 1 else NoIdentity
