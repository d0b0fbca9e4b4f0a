"""What a certificate holds: `docs/certificate.md`, section 4."""

from dataclasses import dataclass
from fractions import Fraction

from rncproof.automata.moore import Moore
from rncproof.certificate.boxes import BoxInvariant
from rncproof.certificate.cascade import Cascade
from rncproof.certificate.refutations import Counterexample, WordPair
from rncproof.network.model import Model

# A new kind of evidence is a class in a module of its own, named here. It has a `verdict`, and
# the first `version` of the format that has it. `members()` gives its keys of the file, and
# `found_in(document)` reads them, or gives None.
Invariant = BoxInvariant
Evidence = Invariant | Counterexample | WordPair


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
    # None for a pair of words, which needs no specification.
    automaton: Moore | None
    conditions: Conditions
    precision: int
    # The order of the neurons in each box, digit vector and noise vector.
    coordinates: tuple[str, ...]
    evidence: Evidence
    cascade: Cascade | None = None
    # A proof with open leaves claims only the words of at most this many letters.
    max_length: int | None = None

    @property
    def version(self) -> int:
        """The first version of the format that can hold it."""
        extended = self.model.gates or self.max_length is not None
        return max(self.evidence.version, 2 if extended else 1)
