"""Each curve's values, tables and lines against Arb, and the rule `domain`."""

import random
from dataclasses import replace
from fractions import Fraction
from itertools import combinations_with_replacement, pairwise
from math import factorial

import pytest
from flint import arb, ctx

from rncproof.checker import elementary
from rncproof.checker.arrays import Array, U
from rncproof.checker.curves import CURVES, floors
from rncproof.checker.formats.certificate import MAX_PRECISION
from tests.checker.builders import DROP, HALVER, ULP, VERSION_3, edit, outcome, table, unit, word
from tests.checker.circuits import ALARM
from tests.checker.page import FUNCTIONS, SPACING, J, node
from tests.soundness.effort import THOROUGH

SMOOTH = [name for name in CURVES if name != "relu"]


@pytest.fixture(autouse=True)
def fine_arb(monkeypatch):
    monkeypatch.setattr(ctx, "prec", 1200)


def in_domain(curve, low, high, one):
    return {"exp": high < 20 * one, "rsqrt": low > 0}.get(curve, True)


def assert_encloses(curve, low, high, d, p):
    """A comparison that Arb cannot decide is false. So an end at a limit is excused by name."""
    if not in_domain(curve, low, high, d):
        return
    ((least, most),), scale = CURVES[curve].enclose(((low, high),), d, p)
    points = [low, high, *([0] if low < 0 < high else [])]
    values = [FUNCTIONS[curve](arb(n) / d) * 2**p for n in points]
    assert scale == 2**p
    assert not any(value < least or value > most for value in values), (low, high)
    assert any(value < least + 2 for value in values) and any(value > most - 2 for value in values)
    assert least >= (-scale if curve in ("tanh", "erf") and low < 0 else 0)
    assert curve not in ("tanh", "erf", "sigmoid") or most <= scale


@pytest.mark.parametrize("p", [1, 7, 64, 200])
@pytest.mark.parametrize("curve", SMOOTH)
def test_enclosures_are_true_and_tight(curve, p):
    rng, d = random.Random(p), 3 * 2**230
    for _ in range(5000 if THOROUGH else 40):
        low = rng.choice([-1, 1]) * rng.randrange(
            rng.choice([1, d >> 40, d, 6 * d, 20 * d, (p + 40) * d])
        )
        width = rng.choice([0, 1, d >> p // 2 + rng.randint(0, 14), rng.randrange(3 * d)])
        assert_encloses(curve, low, low + width, d, p)
    for n in 0, 1, -1, 20 * d - 1:
        assert_encloses(curve, n, n, d, p)


@pytest.mark.parametrize("curve", SMOOTH)
def test_enclosures_of_the_smallest_numerators(curve):
    for low, high in combinations_with_replacement(range(-2, 3), 2):
        assert_encloses(curve, low, high, 3, 20)


def test_the_tolerance_covers_the_error_of_tanh_at_the_highest_precision():
    of_decay = 5 * 180 * (MAX_PRECISION + elementary.GUARD) + 6
    assert of_decay < 2**23 and elementary.TOLERANCE > 3 * 2**23 + 2**16


@pytest.mark.parametrize("p", [2, 20, 64])
@pytest.mark.parametrize("curve", SMOOTH)
def test_values_a_hair_from_a_multiple_of_the_last_place(curve, p):
    """Only here does it show whether the rounding allows for the error of a series."""
    rng, d = random.Random(p), 2 ** (p + 110)
    for _ in range(6):
        x = rng.uniform(-19, 19) if curve in ("exp", "softplus") else rng.uniform(0.1, 1.5)
        x, f = arb(x), FUNCTIONS[curve]
        target = (f(x) * 2**p).floor() / 2**p
        if not target > 0:
            continue
        for _ in range(14):  # Newton's method.
            x = (x - (f(x) - target) * 2**-300 / (f(x + arb(2) ** -300) - f(x))).mid()
        n = int((x * d).mid().floor().unique_fmpz())
        for near in n - 1, n + 2, -n + 1, -n - 2:
            assert_encloses(curve, near, near, d, p)
            assert_encloses(curve, near - (d >> p // 2 + 12), near, d, p)


@pytest.mark.parametrize("w", [32, 96, 300])
def test_the_errors_in_the_proofs(w):
    rng, one = random.Random(w), 2**w
    for r in [0, 1, one >> 8, *(rng.randrange(one >> 8) for _ in range(20))]:
        assert abs(elementary.series(r, w) - (-arb(r) / one).exp() * one) < 3
    for j in [1, 2, 3, *(rng.randrange(1, 180 * w) for _ in range(20))]:
        assert abs(elementary.table(j, w) - (-arb(j) / 256).exp() * one) < 5 * j - 2
    assert elementary.table(0, w) == one
    terms = len(elementary.coefficients(w))
    assert factorial(terms) << 8 * terms >= one
    assert abs(elementary.erf_factor(w) - 2 * one / arb.pi().sqrt()) < 2 * w
    for n in range(0, 8 * w, w // 8):
        assert abs(elementary.decay(n, 10, w) - (-arb(n) / 10).exp() * one) < 130 * n + 1
        root = int((arb(n) * 1000).sqrt().mid().floor().unique_fmpz())
        assert abs(elementary.erf_estimate(root, 100, w) - (arb(root) / 100).erf() * one) < 8 * w


def test_exact_values():
    def at(curve, n, d=1):
        return CURVES[curve].enclose(((n, n),), d, 64)[0][0]

    assert at("tanh", 0) == at("erf", 0) == at("square", 0) == (0, 0)
    assert at("sigmoid", 0) == at("rsqrt", 4) == (2**63, 2**63)
    assert at("rsqrt", 9) == (2**64 // 3, 2**64 // 3 + 1)
    assert at("exp", 0) == at("square", -1) == (2**64, 2**64)
    assert at("tanh", 10**2000) == at("erf", 10**2000) == (2**64 - 1, 2**64)
    assert at("tanh", 1, 10**100)[0] == 0 == at("tanh", -1, 10**100)[1]
    assert at("sigmoid", -(10**2000)) == at("exp", -(10**2000)) == (0, 1)


@pytest.mark.parametrize("curve", ["tanh", "erf", "exp", "softplus"])
def test_the_tables_are_exact_floors(curve):
    values, *others = (own.values for own in replace(CURVES[curve]).tables)
    first = 0 if curve in ("tanh", "erf") else -20 * U // SPACING
    assert len(values) == (J + 1 if first == 0 else -2 * first)
    for i in range(0, len(values), 1 if THOROUGH else 16):
        assert values[i] == node(curve, first + i)
        assert first != 0 or others[1][i] == node(curve + "′", i)
    rises = [after - before for before, after in pairwise(values)]
    if first == 0:
        assert others == [[*rises, 0], others[1], [-slope for slope in others[1]]]
    else:
        before, after = values[0] - node(curve, first - 1), node(curve, -first) - values[-1]
        assert others == [[before, *rises], [*rises, after]]


def test_an_odd_curve_must_reach_its_limit():
    with pytest.raises(AssertionError, match="not flat"):
        assert replace(CURVES["tanh"], ends=lambda *_: (0, 0), slope=lambda *_: (0, 0)).tables


@pytest.mark.parametrize("function", [elementary.tanh_slope, elementary.erf_slope])
def test_slopes(function):
    true = FUNCTIONS[function.__name__.replace("_slope", "′")]
    for n in range(-90, 90):
        (low, high), value = function(n, 29, 40), true(arb(n) / 29) * 2**40
        assert value - 2 < low <= value <= high < value + 2


def test_a_floor_that_is_in_doubt_is_never_used():
    assert floors(lambda *_: (1 << 36, 2 << 36), range(1)) == [1]
    with pytest.raises(AssertionError):
        floors(lambda *_: (1 << 36, (2 << 36) + 1), range(1))


def turning_points(curve, slope):
    """Where the curve has this slope."""
    s = arb(slope) / U
    x = {
        "relu": lambda: arb(0),
        "tanh": lambda: (1 - s).sqrt().atanh(),
        "sigmoid": lambda: 2 * (1 - 4 * s).sqrt().atanh(),
        "erf": lambda: (2 / arb.pi().sqrt() / s).log().sqrt(),
        "exp": s.log,
        "softplus": lambda: (s / (1 - s)).log(),
        "rsqrt": lambda: (-2 * s) ** (arb(-2) / 3),
        "square": lambda: s / 2,
    }[curve]()
    return [(U * x).mid(), -(U * x).mid()] if x.is_finite() else []


@pytest.mark.parametrize("curve", CURVES)
def test_lines_hold_the_curve(curve, monkeypatch):
    monkeypatch.setattr(ctx, "prec", 200)
    rng, pairs = random.Random(0), []
    for _ in range(100_000 if THOROUGH else 600):
        low = rng.choice([-1, 1]) * rng.getrandbits(rng.choice([1, 10, 22, 28, 29, 30, 32, 33]))
        low += rng.choice([0, -low % SPACING])
        high = low + rng.getrandbits(rng.choice([0, 1, 10, 20, 26, 29, 31, 33]))
        pairs += [(low, high)] * in_domain(curve, low, high, U)
    lines = CURVES[curve].line(*(Array.of([side]) for side in zip(*pairs, strict=True)))
    for (low, high), *line in zip(pairs, *(part.rows()[0] for part in lines), strict=True):
        slope, below, above, least, most = line
        points = [arb(low), arb(high), *(x for x in turning_points(curve, slope) if low < x < high)]
        values = [U * FUNCTIONS[curve](x / U) for x in points]
        rests = [value - slope * x / U for value, x in zip(values, points, strict=True)]
        # Far out, Arb cannot tell erf from its limit, so equality must pass.
        assert not any(value < least or value > most for value in values), (low, high)
        assert not any(rest < below or rest > above for rest in rests), (low, high)
        assert all(rest.rad() < 1e-30 for rest in rests)
        if curve in ("relu", "tanh", "sigmoid", "erf"):  # Their tables cost at most about 2⁻¹⁸.
            assert any(x < below + 1024 for x in rests) and any(x > above - 1024 for x in rests)


def reading(curve, bias):
    return {"model.readout": [unit("y", {"x": 1}, curve, bias)]}


BOXED, CARRIED = edit(HALVER, VERSION_3), edit(HALVER, VERSION_3 | {"invariant.kind": "carried"})
REFUTED = edit(
    BOXED,
    {"verdict": "refuted", "invariant": DROP, "automaton.output": ["0"], "words": [word(("a", 1))]},
)
UNIT, FLOAT = Fraction(1, U), {"options.float32": True, "invariant.boxes.0.bounds": [[0.9, 2.1]]}
SQUARED = {"model.readout": [unit("y", {"x": 2}, "square", -3)], "model.output.value": "y"}
STEP = HALVER["model"]["step"]


@table(
    {
        # x lies in [1, 2].
        "rsqrt just above 0": (BOXED, reading("rsqrt", ULP - 1), "proved"),
        "rsqrt at 0": (BOXED, reading("rsqrt", -1), "domain"),
        "exp just below 20": (BOXED, reading("exp", 18 - ULP), "proved"),
        "exp at 20": (BOXED, reading("exp", 18), "domain"),
        "carried rsqrt just above 0": (CARRIED, reading("rsqrt", UNIT - 1), "proved"),
        "carried rsqrt at 0": (CARRIED, reading("rsqrt", -1), "domain"),
        "carried exp just below 20": (CARRIED, reading("exp", 18 - UNIT), "proved"),
        "carried exp at 20": (CARRIED, reading("exp", 18), "domain"),
        "the second of two units": (
            CARRIED,
            {"model.readout": [unit(y, {"x": 1}, "rsqrt", b) for y, b in (("y", 0), ("z", -1))]},
            "domain",
        ),
        "a step unit that nothing reads": (
            BOXED,
            {"model.step": [unit("y", {"u": -1}, "rsqrt"), *STEP]},
            "domain",
        ),
        "a readout that is not computed": (
            BOXED,
            reading("rsqrt", -9) | {"automaton.output": [None]},
            "proved",
        ),
        "float32 needs room": (BOXED, FLOAT | reading("rsqrt", "-0.8999999"), "domain"),
        "and has it": (BOXED, FLOAT | reading("rsqrt", "-0.89"), "proved"),
        "a refutation": (REFUTED, reading("rsqrt", -1), "refuted"),
        "whose run has no value": (REFUTED, reading("rsqrt", "-5/4"), "domain"),
        "a square is not negative": (
            BOXED,
            SQUARED | {"model.output.thresholds": [-ULP]},
            "proved",
        ),
        "but may be 0 inside": (BOXED, SQUARED, "output"),
        "also in forms": (CARRIED, SQUARED, "output"),
        "where it is not negative": (
            CARRIED,
            SQUARED | {"model.output.thresholds": [-UNIT]},
            "proved",
        ),
        "a square that overflows": (BOXED, FLOAT | reading("square", 2**63), "float32"),
        "and one that does not": (BOXED, FLOAT | reading("square", 2**62), "proved"),
        "a square out of range": (CARRIED, reading("square", 2**15), "range"),
        **{
            f"{curve} in version 1": (HALVER, reading(curve, 0), "proved")
            for curve in ("relu", "tanh", "sigmoid")
        },
        **{
            f"{curve} in version 2": (
                BOXED,
                reading(curve, 0) | {"model.format": "rncproof-model/2"},
                "shape",
            )
            for curve in ("erf", "exp", "softplus", "rsqrt", "square")
        },
    }
)
def test_near_misses(certificate, expected):
    assert outcome(certificate) == outcome(certificate, use_numpy=True) == expected


@pytest.mark.parametrize(("bias", "expected"), [(1, "proved"), (0, "domain")])
def test_an_untied_unit_of_a_monitor_stays_in_its_domain(bias, expected):
    monitor = edit(ALARM, VERSION_3)
    first = monitor["model"].get("inputs", monitor["model"]["signals"])[0]
    monitor["model"]["step"].append(unit("unread", {first: 1}, "rsqrt", bias))
    assert outcome(monitor) == expected


def test_erf_where_the_terms_of_its_series_are_huge():
    w = 1000
    for n in range(150, 264, 19):
        assert abs(elementary.erf_estimate(n, 10, w) - (arb(n) / 10).erf() * 2**w) < 2**20
