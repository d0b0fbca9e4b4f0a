"""The named networks. One run certifies each at most once, and trusts no stored certificate."""

from pathlib import Path

from rncproof.api.certify import Result, certify
from rncproof.api.models import load_model
from rncproof.api.specifications import load_specification
from rncproof.automata.algebra import minimise
from rncproof.automata.moore import Moore
from rncproof.errors import InputError, UndecidedError
from rncproof.exact import quoted
from rncproof.network.model import Model
from rncproof.paper import drawn
from rncproof.paper.certified import Certified
from rncproof.paper.failure import require

NETWORKS = Path(__file__).with_name("networks")
# Each search takes under a second; the rest is for a busy machine.
TIMEOUT = 300.0

IDENTITIES = {
    "tight-3": "e",
    "tight-9": "e",
    "tight-27": "e",
    "tight-81": "e",
    "lost-state": "e",
    "transient": "e",
    "trained-since": "{p}",
    "trained-flipflops": "e",
    "trained-count": "0",
}
# The two largest only repeat tight-9, so they serve Corollary 1 alone.
SAMPLED = tuple(name for name in IDENTITIES if name not in ("tight-27", "tight-81"))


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


class PaperNetworks:
    """`neurons` is the n for which the examples show that 3^n states are too few."""

    def __init__(self, neurons: int) -> None:
        self.neurons = neurons
        self._certified: dict[str, Certified] = {}
        self._extracted: dict[bool, list[Moore]] = {}

    def model(self, name: str) -> Model:
        return paper_model(name)

    def specification(self, name: str) -> Moore:
        return paper_specification(name)

    def certified(self, name: str) -> Certified:
        if name not in self._certified:
            result = proof(name, self.model(name), self.specification(name), IDENTITIES[name])
            self._certified[name] = Certified(name, result)
        return self._certified[name]

    def sampled(self) -> list[Certified]:
        return [self.certified(name) for name in SAMPLED]

    def extracted(self, one_bit: bool) -> list[Moore]:
        """What each random network is proved to compute, minimised."""
        if one_bit not in self._extracted:
            models = (drawn.drawn_network(seed, one_bit) for seed in drawn.SEEDS)
            self._extracted[one_bit] = list(map(_automaton_of, models))
        return self._extracted[one_bit]


def _automaton_of(model: Model) -> Moore:
    """No cascade is asked for, since that would assume what the theorems say."""
    result = _proved("a random network", certify(model, identity=drawn.IDENTITY, timeout=TIMEOUT))
    assert result.automaton is not None
    return minimise(result.automaton)


def proof(name: str, model: Model, specification: Moore, identity: str | None) -> Result:
    """A checked proof, with a cascade wherever there is an identity."""
    result = certify(
        model,
        specification,
        identity=identity,
        require_cascade=identity is not None,
        timeout=TIMEOUT,
    )
    return _proved(name, result)


def _proved(name: str, result: Result) -> Result:
    if result.verdict == "unknown":
        raise UndecidedError(f"{name}: {' '.join(result.notes)}")
    require(result.verdict == "proved", f"{name}: {' '.join(str(result).split())}")
    return result
