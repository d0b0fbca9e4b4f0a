"""Reference values for one neuron, found twice: by mpmath from the definitions, and by Arb."""

from fractions import Fraction
from itertools import pairwise

import mpmath
from mpmath import mpf

from rncproof import neuron
from rncproof.paper.failure import require
from rncproof.paper.instances import PaperNetworks

# w: p₊ and v₋.
PIVOTS = {
    "101/100": ("0.0995037190209989135665273753739", "0.000664677312001339374889524422826"),
    "2": ("0.707106781186547524400844362105", "0.532839975353552023569079399230"),
    "4": ("0.866025403784438646763723170753", "2.14714371821293787842984633570"),
    "10": ("0.948683298050513799599668063330", "7.66838652127307117251298166974"),
}
# (w, v): each fixpoint with its digit.
FIXPOINTS = {
    ("2", "0"): {
        "-0.957504024077268740676501530502": 1,
        "0": 2,
        "0.957504024077268740676501530502": 3,
    },
    ("2", "1/2"): {
        "-0.801759483512929166823953624786": 1,
        "-0.585063762876399291347403750523": 2,
        "0.985839758818871270644230879506": 3,
    },
    ("2", "27/50"): {"0.986980483697845671183919490951": 3},
    ("1", "0"): {"0": 1},
    ("1/2", "3/10"): {"0.500831887669865027193494898836": 1},
}
_PLACES = 28
_WORKING_DIGITS = 50


def pivots(_: PaperNetworks) -> str:
    for w, expected in PIVOTS.items():
        enclosures = (
            neuron.pivot(Fraction(w), _WORKING_DIGITS),
            neuron.tipping_point(Fraction(w), _WORKING_DIGITS),
        )
        with mpmath.workdps(_WORKING_DIGITS):
            estimates = _tangency(mpf(w))
            for value, enclosure, estimate in zip(expected, enclosures, estimates, strict=True):
                _compare(value, enclosure or (), estimate, f"w = {w}")
    return f"mpmath and Arb give p₊ and v₋ to {_PLACES} places for w = {', '.join(PIVOTS)}."


def fixpoints(_: PaperNetworks) -> str:
    for (w, v), expected in FIXPOINTS.items():
        place = f"w = {w}, v = {v}"
        enclosed = neuron.fixpoints(Fraction(w), Fraction(v), _WORKING_DIGITS)
        digits = [fixpoint.digit for fixpoint in enclosed]
        require(digits == list(expected.values()), f"{place}: Arb gives the digits {digits}.")
        with mpmath.workdps(_WORKING_DIGITS):
            estimates = _zeros(mpf(w), mpf(v))
            require(len(estimates) == len(expected), f"{place}: mpmath finds {len(estimates)}.")
            for value, fixpoint, estimate in zip(expected, enclosed, estimates, strict=True):
                _compare(value, (fixpoint.low, fixpoint.high), estimate, place)
    pairs = ", ".join(f"({w}, {v})" for w, v in FIXPOINTS)
    return f"mpmath and Arb give the fixpoints to {_PLACES} places for (w, v) = {pairs}."


def _compare(expected: str, enclosure: tuple[Fraction, ...], estimate: mpf, place: str) -> None:
    tolerance = Fraction(1, 10**_PLACES)
    agrees = enclosure and all(abs(end - Fraction(expected)) < tolerance for end in enclosure)
    require(agrees, f"{place}: Arb does not give {expected}.")
    error = abs(Fraction(str(estimate)) - Fraction(expected))
    require(error < tolerance, f"{place}: mpmath gives {estimate}, not {expected}.")


def _tangency(w: mpf) -> tuple[mpf, mpf]:
    """p₊ and v₋ without closed forms: g′ = 0 fixes the argument y of tanh, and then g = 0, v."""
    y = mpmath.findroot(
        lambda y: 1 - w * mpmath.sech(y) ** 2, (0, w), solver="bisect", maxsteps=200
    )
    x = mpmath.tanh(y)
    return x, w * x - y


def _zeros(w: mpf, v: mpf) -> list[mpf]:
    """The zeros of g that a grid on [−1, 1] meets or brackets."""

    def g(x: mpf) -> mpf:
        return x - mpmath.tanh(w * x + v)

    grid = [mpf(i) / 32 for i in range(-32, 33)]
    brackets = [(a, b) for a, b in pairwise(grid) if g(a) * g(b) < 0]
    found = [mpmath.findroot(g, bracket, solver="anderson") for bracket in brackets]
    return sorted(found + [x for x in grid if g(x) == 0])
