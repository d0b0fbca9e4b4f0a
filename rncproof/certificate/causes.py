"""Why a network is wrong on a word. These are found in floats, and no certificate holds them."""

from dataclasses import dataclass

from rncproof.words import Word, format_word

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
class Drift:
    """`state` moves from `before` to `after` in `letters` letters that repeat `block`.

    Holding it still, with the states `others`, would give the right output. `gate` is the unit
    that sets how much of the state is kept.
    """

    state: str
    gate: str
    block: Word
    letters: int
    before: float
    after: float
    rate: float
    others: tuple[str, ...] = ()

    def _consequence(self) -> str:
        helpers = f" and {', '.join(self.others)}" if self.others else ""
        if len(self.others) > _MOST_NAMED:
            helpers = f" and {len(self.others)} other states"
        return (
            f"from {self.before:.3g} to {self.after:.3g} in {self.letters:,} letters. "
            f"Holding it{helpers} still would mend the output."
        )


class LeakingGate(Drift):
    """`rate` is the share of the state that the gate lets go for each letter."""

    def sentence(self) -> str:
        return (
            f"Unit {self.state} leaks: on {format_word(self.block)} its gate {self.gate} lets "
            f"{100 * self.rate:.2g}% of it go per letter, so it drifts {self._consequence()}"
        )


class CountingCell(Drift):
    """`rate` is the mean change for each letter."""

    def sentence(self) -> str:
        return (
            f"Cell state {self.state} counts away: on {format_word(self.block)} it moves by "
            f"{self.rate:+.2g} per letter, {self._consequence()}"
        )


class CarriedAway(Drift):
    """Its gate keeps little, so other units move it. `rate` is the mean change for each letter."""

    def sentence(self) -> str:
        return (
            f"Unit {self.state} drifts with the units that it reads: on {format_word(self.block)} "
            f"it moves by {self.rate:+.2g} per letter, {self._consequence()}"
        )


Cause = PastTippingPoint | LeakingGate | CountingCell | CarriedAway
