"""The arithmetic of carried steps against Arb, mpmath and real float32 runs."""

import random
from fractions import Fraction

import pytest
from flint import arb, ctx

from rncproof.checker import Rejected
from rncproof.checker.forms.fixed import U, outward
from rncproof.checker.forms.lines import LAST_NODE, LINES, SPACING, tables
from rncproof.checker.forms.states import Plain
from tests.checker.builders import edit, program_of
from tests.checker.cells import GAINS, carried_proof, cell_model, wild_model
from tests.soundness.effort import THOROUGH
from tests.soundness.simulation import BLUR, FINE, Simulation, as_list, exact, fine


@pytest.fixture(autouse=True)
def precision(monkeypatch):
    monkeypatch.setattr(ctx, "prec", 200)


def test_the_tables_are_exact_floors():
    for j, (value, slope) in enumerate(zip(*tables.__wrapped__(), strict=True)):
        true = (arb(j * SPACING) / U).tanh()
        assert value <= U * true < value + 1
        assert slope <= U * (1 - true**2) < slope + 1
    assert (j, value, slope) == (LAST_NODE, U - 1, 0)


CURVES = {
    "tanh": lambda x: x.tanh(),
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "relu": lambda x: x.max(0),
}


def bends(activation, slope):
    """Where what is left of the curve may turn, in units."""
    stretch = 2 if activation == "sigmoid" else 1
    if activation == "relu" or slope == 0:
        return [arb(0)]
    x = stretch * U * (1 - arb(stretch**2 * slope) / U).sqrt().atanh()
    return [x.mid(), -x.mid()]


@pytest.mark.parametrize("activation", LINES)
def test_lines_hold_the_curve_tightly(activation):
    rng = random.Random(0)
    for _ in range(200_000 if THOROUGH else 2000):
        low = rng.choice([-1, 1]) * rng.getrandbits(rng.choice([1, 10, 22, 28, 29, 30, 32]))
        low += rng.choice([0, -low % SPACING])
        high = low + rng.getrandbits(rng.choice([0, 1, 10, 20, 26, 29, 31, 33]))
        line = LINES[activation](low, high)
        points = [
            arb(low),
            arb(high),
            *(x for x in bends(activation, line.slope) if low < x < high),
        ]
        values = [U * CURVES[activation](x / U) for x in points]
        rests = [value - line.slope * x / U for value, x in zip(values, points, strict=True)]
        # A comparison that Arb cannot decide is false.
        assert all(line.low <= value <= line.high for value in values), (low, high)
        assert all(line.below <= rest <= line.above for rest in rests), (low, high)
        # The tables are 2⁻⁹ apart, which costs at most about 2⁻¹⁸.
        assert any(rest < line.below + 1024 for rest in rests), (low, high)
        assert any(rest > line.above - 1024 for rest in rests), (low, high)


def symbols_for(state, values, symbols):
    """Asserts that the forms hold the values. Returns the symbols that renewing would add."""
    added = []
    for form, value in zip(state, values, strict=True):
        value = value * U
        rest = value - form.centre - FINE.fdot(form.generators, symbols)
        blur = BLUR * 2**40
        assert form.low - blur <= value <= form.high + blur
        assert abs(rest) <= form.error + blur
        added.append(rest / form.error if form.error else 0)
    return added


def assert_forms_hold(model, rng, float32):
    """Along one path from a corner of a box, with inputs and noise at their extremes."""
    noise = rng.choice([0, "0.001"])
    options = {"options.float32": float32, "options.noise": noise}
    program = program_of(edit(carried_proof(model, 0, 1), options))
    plain, network = Plain(program), Simulation(model, rng if float32 else None)
    names, width = program.names, Fraction(rng.choice([0, 1, 30, 1000]), 1000)
    lows = [Fraction(rng.randint(-999, 999), 1000) for _ in names]
    state = plain.enter(outward([end for low in lows for end in (low, low + width)]))
    values, symbols = [fine(low + rng.choice([0, width, width / 3])) for low in lows], []
    for _ in range(4):
        symbols += symbols_for(state, values, symbols)
        box = [as_list(x) for x in rng.choice(list(model["alphabet"].values()))]
        inputs = outward([exact(ends[i]) for ends in box for i in (0, -1)])
        (state,) = plain.images([state], [inputs], renew=True)
        # A float32 run rounds the state where it reads it, and the forms hold it unrounded.
        read = [network.number(repr(float(x))) if float32 else x for x in values]
        point = [network.number(rng.choice(ends)) for ends in box]
        units = network.evaluate(
            "step", dict(zip([*names, *model["inputs"]], read + point, strict=True))
        )
        values = [FINE.mpf(float(x)) if float32 else x for x in (units[f"{x}'"] for x in names)]
        values = [value + rng.choice([-1, 1]) * fine(noise) for value in values]
    symbols_for(state, values, symbols)


@pytest.mark.parametrize("float32", [False, True])
def test_forms_hold_real_runs(float32):
    seeds, followed = range(3000 if THOROUGH else 60), 0
    for seed in seeds:
        rng = random.Random(seed)
        cell = cell_model(rng.choice(list(GAINS)), 2, seed=seed, gain=3)
        try:
            assert_forms_hold(wild_model(rng) if seed % 3 else cell, rng, float32)
            followed += 1
        except Rejected as error:
            assert error.rule == "range"
    assert followed > len(seeds) * 0.6
