"""What the prover answers, and a report describes."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal

from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.checker import Theorem
from rncproof.words import Word, format_word

Verdict = Literal["proved", "refuted", "unknown"]
_MOST_NAMED = 3


@dataclass(frozen=True)
class PastTippingPoint:
    """In x' = tanh(weight·x + drive), `block` gives a drive at which x cannot keep its sign."""

    state: str
    block: Word
    drive: float
    tipping_point: float
    weight: float

    def sentence(self) -> str:
        drive, limit = self.drive, self.tipping_point
        places = next((n for n in range(4, 16) if f"{drive:.{n}f}" != f"{limit:.{n}f}"), 16)
        return (
            f"Neuron {self.state} forgets: on {format_word(self.block)} its input is "
            f"{drive:.{places}f}, past the tipping point {limit:.{places}f} "
            f"for weight {self.weight:.5g}."
        )


@dataclass(frozen=True)
class Drift(ABC):
    """`state` moves from `before` to `after` in `letters` letters that repeat `block`.

    Holding it still, with the states `others`, would give the right output. Each letter multiplies
    a small change in it by `kept`. `gate` is the unit that the step multiplies it by, if any.
    """

    state: str
    gate: str | None
    block: Word
    letters: int
    before: float
    after: float
    kept: float
    others: tuple[str, ...] = ()

    def sentence(self) -> str:
        helpers = f" and {', '.join(self.others)}" if self.others else ""
        if len(self.others) > _MOST_NAMED:
            helpers = f" and {len(self.others)} other states"
        return (
            f"{self._opening()} from {self.before:.3g} to {self.after:.3g} in {self.letters:,} "
            f"letters. Holding it{helpers} still would mend the output on this word."
        )

    @abstractmethod
    def _opening(self) -> str: ...

    def _speed(self) -> str:
        speed = (self.after - self.before) / self.letters
        return f"on {format_word(self.block)} it moves by {speed:+.2g} per letter,"


class Decay(Drift):
    """The state loses a share of what it holds with each letter."""

    @property
    def half_life(self) -> float:
        """The letters after which half of a change in it is left."""
        return math.log(0.5) / math.log(self.kept)

    def _opening(self) -> str:
        gate = f" through its gate {self.gate}" if self.gate else ""
        return (
            f"State {self.state} forgets: on {format_word(self.block)} it decays{gate} by "
            f"{100 * (1 - self.kept):.2g}% per letter, which is half in {self.half_life:,.0f} "
            "letters. So it drifts"
        )


class CountingCell(Drift):
    """The state keeps nearly all that it holds, and each letter adds to that."""

    def _opening(self) -> str:
        noun = "Cell state" if self.gate else "State"
        return f"{noun} {self.state} counts away: {self._speed()}"


class Driven(Drift):
    """The state has no slow decay of its own, so other units move it."""

    def _opening(self) -> str:
        return f"Unit {self.state} drifts with the units that it reads: {self._speed()}"


# Why a network is wrong on a word. These are found in floats, and no certificate holds them.
Cause = PastTippingPoint | Drift


@dataclass(frozen=True)
class Outcome:
    """Unless the verdict is unknown, `certificate` is JSON text that the checker has accepted."""

    verdict: Verdict
    certificate: str | None = field(default=None, repr=False)
    theorem: Theorem | None = None
    # After "unknown" without a specification: the one that was learned, which is not proved.
    automaton: Moore | Machine | None = None
    words: tuple[Word, ...] = ()
    # Sentences for the user: the neuron at fault, why there is no cascade, what to try next.
    notes: tuple[str, ...] = ()
    # Why the last of `words` is wrong, where that is known. `notes` has its sentence.
    cause: Cause | None = None
    # The one of `notes` that says why a proof has no cascade.
    why_no_cascade: str | None = None
    # The length that a proof reaches, or None for all lengths.
    max_length: int | None = None
    # Where `certificate` is a proof that goes as far as it can: the counterexample beyond it.
    refutation: "Outcome | None" = None
    # After "unknown": the best proof up to a length.
    bounded: "Outcome | None" = None
    # After "unknown": `notes` gives the cause, and the one next step that fits it.
    is_diagnosed: bool = False
    # No counterexample is shorter than the one in `words`.
    shortest: bool = False
    # False if the search found `words` to be right in its own float32 run.
    survives_rounding: bool = True
    # Whether the framework's own run of an imported network fails on `words` too; None if untried.
    holds_in_source: bool | None = None
