"""The named networks. One run certifies each at most once, and trusts no stored certificate."""

from functools import cache
from pathlib import Path

from rncproof.api.cascade import Cascade
from rncproof.api.certify import Result, certify
from rncproof.api.models import load_model
from rncproof.api.specifications import load_specification
from rncproof.automata.moore import Moore
from rncproof.errors import InputError, UndecidedError
from rncproof.exact import quoted
from rncproof.network.model import Model
from rncproof.paper.results import require

NETWORKS = Path(__file__).with_name("networks")
# Each search takes under a second; the rest is for a busy machine.
TIMEOUT = 300.0
# The other networks have the identity e.
_IDENTITIES = {"trained-since": "{p}", "trained-count": "0"}


def paper_model(name: str) -> Model:
    """A network that `reproduce_paper` uses, such as `"tight-9"`. docs/paper.md lists them."""
    return load_model(_file(name, ".json", "network"))


def paper_specification(name: str) -> Moore:
    """The automaton that the network of this name follows."""
    return load_specification(_file(name, ".spec.json", "specification"))


def _file(name: str, suffix: str, kind: str) -> Path:
    files = (file for file in NETWORKS.iterdir() if "".join(file.suffixes) == suffix)
    names = sorted(file.name.removesuffix(suffix) for file in files)
    if name not in names:
        raise InputError(f"{quoted(str(name))} names no {kind}; there are {', '.join(names)}")
    return NETWORKS / f"{name}{suffix}"


def proof(name: str, identity: str | None) -> Result:
    """A checked proof, with a cascade wherever there is an identity."""
    question = paper_model(name), paper_specification(name)
    result = certify(*question, identity=identity, require_cascade=bool(identity), timeout=TIMEOUT)
    if result.verdict == "unknown":
        raise UndecidedError(f"{name}: {' '.join(result.notes)}")
    require(result.verdict == "proved", f"{name}: {' '.join(str(result).split())}")
    return result


class Instances:
    """What the checks of a run share. Its examples show that 3^`neurons` states are too few."""

    def __init__(self, neurons: int) -> None:
        self.neurons = neurons
        self.cascade = cache(_cascade)


def _cascade(name: str) -> Cascade:
    cascade = proof(name, _IDENTITIES.get(name, "e")).cascade
    assert cascade is not None, "the proof was required to have one"
    return cascade
