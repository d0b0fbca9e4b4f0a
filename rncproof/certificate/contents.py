"""What a certificate holds: `docs/certificate.md`, section 4."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from rncproof.automata.circuit import Circuit
from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.certificate.boxes import BoxInvariant
from rncproof.certificate.carried import CarriedInvariant
from rncproof.certificate.cascade import Cascade
from rncproof.certificate.refutations import Counterexample, WordPair
from rncproof.certificate.wires import WireInvariant
from rncproof.network.model import Model

# A new kind of evidence is a class in a module of its own, named here. It has a `verdict`.
# `members()` gives its keys of the file, and
# `found_in(document)` reads them, or gives None.
Invariant = BoxInvariant | CarriedInvariant
Evidence = Invariant | WireInvariant | Counterexample | WordPair


@dataclass(frozen=True)
class Conditions:
    """Which runs and words the claim is about: the file's `options`."""

    noise: Fraction = Fraction(0)
    float32: bool = False
    ignore_empty: bool = False


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """A claim and its evidence. Only the checker can tell whether it is valid."""

    model: Model
    # None for a pair of words, which needs no specification, and beside a circuit.
    automaton: Moore | Machine | None
    circuit: Circuit | None = None
    conditions: Conditions
    precision: int
    # The order of the neurons in each box, digit vector and noise vector.
    coordinates: tuple[str, ...]
    evidence: Evidence
    cascade: Cascade | None = None
    # A proof with open leaves claims only the words of at most this many letters.
    max_length: int | None = None
    # The keys of these names in the file.
    source: Mapping[str, Any] | None = None
    question: Mapping[str, str] | None = None
