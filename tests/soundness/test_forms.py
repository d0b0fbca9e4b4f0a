"""Affine forms hold real runs, in mpmath and in float32."""

import random
from fractions import Fraction

import pytest

from rncproof.checker import Rejected
from rncproof.checker.arrays import PLAIN, U
from rncproof.checker.boxes import outward
from rncproof.checker.forms import FormArithmetic
from tests.checker.builders import edit, header_of
from tests.checker.cells import GAINS, carried_proof, cell_model, wild_model
from tests.checker.test_forms import forms_in
from tests.soundness.effort import THOROUGH
from tests.soundness.simulation import BLUR, FINE, Simulation, as_list, exact, fine


def symbols_for(state, values, symbols):
    """Asserts that the forms hold the values. Returns the symbols that renewing would add."""
    added = []
    for form, value in zip(forms_in(state), values, strict=True):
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
    header = header_of(edit(carried_proof(model, 0, 1), options))
    plain, network = FormArithmetic(header, PLAIN), Simulation(model, rng if float32 else None)
    names, width = header.coordinates, Fraction(rng.choice([0, 1, 30, 1000]), 1000)
    lows = [Fraction(rng.randint(-999, 999), 1000) for _ in names]
    (state,) = plain.enter([outward([(low, low + width) for low in lows], U)])
    values, symbols = [fine(low + rng.choice([0, width, width / 3])) for low in lows], []
    for _ in range(4):
        symbols += symbols_for(state, values, symbols)
        box = [as_list(x) for x in rng.choice(list(model["alphabet"].values()))]
        inputs = outward([(exact(ends[0]), exact(ends[-1])) for ends in box], U)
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
    seeds, followed = range(3000 if THOROUGH else 30), 0
    for seed in seeds:
        rng = random.Random(seed)
        cell = cell_model(rng.choice(list(GAINS)), 2, seed=seed, gain=3)
        try:
            assert_forms_hold(wild_model(rng) if seed % 3 else cell, rng, float32)
            followed += 1
        except Rejected as error:
            assert error.rule in ("range", "domain")
    assert followed > len(seeds) * 0.4
