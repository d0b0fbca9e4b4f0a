"""Two neurons that keep an unbounded sum as a ratio, while both shrink to 0.

a′ = tanh(a/2) and b′ = tanh(b/2 + z·a/2), so b/a follows the sum of the inputs z. The network
computes F5, the sign of that sum, which is not regular. It has no margin.
"""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import accumulate
from typing import assert_never

import sympy
from flint import arb, ctx, fmpq

from rncproof.api.run import run
from rncproof.network.model import Argmax, Model, Unit
from rncproof.paper.failure import require
from rncproof.paper.instances import PaperNetworks
from rncproof.paper.orbits import Orbits

BOUND = Fraction(176, 5157)
SHORT = 8
LONG = 5_000
_BITS = 128

State = Mapping[str, arb]


def _ball(value: Fraction) -> arb:
    return arb(fmpq(value.numerator, value.denominator))


class Counter:
    """The model in Arb's floating balls. Fixed-point enclosures need a bit for each letter."""

    def __init__(self, model: Model) -> None:
        self.model = model
        with ctx.workprec(_BITS):
            self.start: State = {x: _ball(value) for x, value in model.state.items()}
            self._step = {
                letter: self._fold(model.weighted_step, letter) for letter in model.letters
            }
            self._readout = self._fold(model.weighted_readout, model.letters[0])

    def _fold(self, units: Iterable[Unit], letter: str) -> list[tuple[Unit, arb, State]]:
        """Add bias and inputs exactly: in (z − 1) + a, a tiny a must not be rounded away."""
        inputs = dict(zip(self.model.inputs, self.model.midpoint(letter), strict=True))
        return [
            (
                unit,
                _ball(unit.bias + sum(unit.weights.get(u, 0) * z for u, z in inputs.items())),
                {x: _ball(weight) for x, weight in unit.weights.items() if x not in inputs},
            )
            for unit in units
        ]

    @staticmethod
    def _evaluate(units: list[tuple[Unit, arb, State]], state: State) -> State:
        values = dict(state)
        with ctx.workprec(_BITS):
            for unit, total, weights in units:
                for source, weight in weights.items():
                    total = total + weight * values[source]
                if unit.activation == "tanh":
                    total = total.tanh()
                elif unit.activation == "relu":
                    total = total if total > 0 else total.max(0)
                elif unit.activation == "sigmoid":
                    total = 1 / (1 + (-total).exp())
                elif unit.activation != "linear":
                    assert_never(unit.activation)
                values[unit.name] = total
        return values

    def step(self, state: State, letter: str) -> State:
        values = self._evaluate(self._step[letter], state)
        return {x: values[x + "'"] for x in state}

    def states(self, word: Iterable[str]) -> Iterator[State]:
        """After each prefix, the empty one first."""
        return accumulate(word, self.step, initial=self.start)

    def margin(self, state: State, total: int) -> arb:
        """By how much the score of the sum's sign leads the others."""
        assert isinstance(self.model.output, Argmax)
        values = self._evaluate(self._readout, state)
        scores = {label: values[name] for label, name in self.model.output.units.items()}
        own = scores.pop(sign(total))
        first, second = scores.values()
        return (own - first).min(own - second)


def sign(total: int) -> str:
    return f"{(total > 0) - (total < 0):+}" if total else "0"


def _worst_error(counter: Counter, runs: Iterable[tuple[State, int]]) -> float:
    worst, bound = arb(0), _ball(BOUND)
    for state, total in runs:
        error = abs(state["b"] / state["a"] - total)
        require(error < bound, f"With the sum at {total}, b/a is off by {error.str(5)}.")
        require(counter.margin(state, total) > 0, f"The output is wrong for the sum {total}.")
        worst = worst.max(error)
    return float(worst)


def the_bound_is_below_one_half(networks: PaperNetworks) -> str:
    start = sympy.Rational(networks.model("counter").state["a"])
    k = sympy.Symbol("k", integer=True, positive=True)
    series = sympy.summation(k**3 / 4**k, (k, 1, sympy.oo))
    total = series * start**2 / (3 - start**2 / 4)
    require(total == BOUND and 2 * BOUND < 1, f"The errors add up to {total}, not {BOUND}.")
    return (
        "The counter is a′ = tanh(a/2), b′ = tanh(b/2 + z·a/2). By a written estimate, step k adds "
        f"at most k³/4^k · a₀²/(3 − a₀²/4) to the error of b/a as the sum of the z. With a₀ = "
        f"{start}, sympy adds these up to {total} < 1/2."
    )


def it_counts_on_all_short_words(networks: PaperNetworks) -> str:
    counter = Counter(networks.model("counter"))
    level = [(counter.start, 0)]
    runs = list(level)
    for _ in range(SHORT):
        level = [
            (counter.step(state, letter), total + int(letter))
            for state, total in level
            for letter in counter.model.letters
        ]
        runs += level
    return (
        f"In ball arithmetic the counter gives the sign of the sum on all {len(runs):,} words of "
        f"up to {SHORT} letters; the worst error of b/a is {_worst_error(counter, runs):.4f}."
    )


def it_counts_on_long_words(networks: PaperNetworks) -> str:
    model = networks.model("counter")
    counter, half = Counter(model), LONG // 2
    words = (
        ["+1"] * half + ["-1"] * (half + 1),
        ["+1"] + ["0"] * (LONG - 1) + ["-1"],
        ["-1"] + ["+1", "+1", "-1", "-1"] * (LONG // 4),
    )
    for word in words:
        totals = accumulate(map(int, word), initial=0)
        _worst_error(counter, zip(counter.states(word), totals, strict=True))
    # The library's own evaluator agrees, far past where float64 underflows.
    require(run(model, "+1 0^1200") == "+1", "`run` does not give +1 on +1 0^1200.")
    return f"It is right, and within its bound, on every prefix of 3 words of {LONG + 1:,} letters."


def its_margin_vanishes(networks: PaperNetworks) -> str:
    model = networks.model("counter")
    orbits, counter = Orbits(model), Counter(model)
    limit = orbits.limit(dict.fromkeys(model.state, (Fraction(-1), Fraction(1))), "0")
    origin = dict.fromkeys(model.state, arb(0))
    require(
        all(low <= 0 <= high for low, high in limit.values())
        and all(value == 0 for value in counter.step(origin, "0").values()),
        "The counter's limit under 0 is not the origin.",
    )
    require(counter.margin(origin, 0) == 0, "The outputs do not tie at the origin.")
    *_, late = counter.states(["+1"] + ["0"] * 100)
    return (
        "The counter is an RNC₊. Under the identity 0, every state tends to (0, 0) whatever the "
        f"sum, and there the outputs tie. After +1 0^100 the margin is "
        f"{float(counter.margin(late, 1)):.1e}."
    )


REACH = "That the counter counts on every word has a written proof; here it is tried on some."
CHECKS = (
    the_bound_is_below_one_half,
    it_counts_on_all_short_words,
    it_counts_on_long_words,
    its_margin_vanishes,
)
