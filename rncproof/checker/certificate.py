"""Reading a certificate (section 4): which kind of evidence it holds."""

from .evidence.base import Evidence
from .evidence.cascade_proof import CascadeProof
from .evidence.proof import Proof
from .evidence.refutation import NoIdentity, WrongLabel, WrongLabelForCircuit
from .formats.header import Header
from .formats.node import Node
from .signals.proof import WireProof

PARTS = "automaton", "circuit", "identity", "invariant", "cascade", "words", "max_length"


def read_certificate(node: Node) -> Evidence:
    """The rule `shape`."""
    node.fields("format", "verdict", *Header.keys, optional=PARTS)
    header, kind = Header(node), kind_of_evidence(node)
    if node.has("circuit"):
        header.need_version(2, node.get("circuit"))
    for key in PARTS:
        part = node.get(key)
        if key in kind.parts:
            part.need(not part.is_null(), "given")
        elif key not in kind.optional_parts:
            part.need(part.is_null(), "absent")
    return kind(node, header)


def kind_of_evidence(node: Node) -> type[Evidence]:
    verdict = node.get("verdict").among(("proved", "refuted"), "proved or refuted")
    has_circuit = not node.get("circuit").is_null()
    if verdict == "proved":
        if has_circuit:
            return WireProof
        return Proof if node.get("cascade").is_null() else CascadeProof
    words = node.get("words")
    count = len(words.items())
    if has_circuit:
        words.need(count == 1, "one word, as the certificate has a circuit")
        return WrongLabelForCircuit
    words.need(count in (1, 2), "one or two words")
    return WrongLabel if count == 1 else NoIdentity
