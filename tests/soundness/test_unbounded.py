"""Forms with unbounded ends hold real runs, in mpmath and in float32."""

import random
from fractions import Fraction

import pytest

from rncproof.checker.arrays import PLAIN, U
from rncproof.checker.boxes import NO_HIGH, NO_LOW, outward
from rncproof.checker.formats.certificate import Frame
from rncproof.checker.frames import Frames
from rncproof.checker.unbounded import UnboundedArithmetic, numbers_of
from tests.checker import page
from tests.checker.builders import edit, header_of
from tests.checker.cells import carried_proof
from tests.checker.test_forms import forms_in
from tests.checker.test_frames import around, dot, flat
from tests.checker.test_unbounded import counting_box, counting_model, frame_for
from tests.soundness.effort import THOROUGH
from tests.soundness.simulation import BLUR, FINE, Simulation, fine


def symbols_for(arithmetic, state, values, symbols):
    """Asserts that each value is some v₀ + t. Returns the symbols that renewing adds."""
    added, blur = [], BLUR * 2**60
    box = arithmetic.box(state)
    for form, (low, high), value in zip(forms_in(state), box, values, strict=True):
        middle = form.centre + FINE.fdot(form.generators, symbols)
        least, most = max(form.low, middle - form.error), min(form.high, middle + form.error)
        assert least <= most + blur
        held = min(max(value * U, least), most)  # The v₀ that is nearest to the value.
        excess = value * U - held
        assert excess >= -blur or low == NO_LOW
        assert excess <= blur or high == NO_HIGH
        added.append((held - middle) / form.error if form.error else 0)
    return added


def value_in(low, high, rng):
    """An end of the interval, or a point near or far towards an absent end."""
    ends = [end for end in (low, high) if end not in (NO_LOW, NO_HIGH)] or [0]
    signs = [sign for sign, is_absent in ((-1, low == NO_LOW), (1, high == NO_HIGH)) if is_absent]
    excess = rng.choice(signs or [0]) * rng.choice([0, Fraction(1, 9), 3, 10**12])
    return Fraction(rng.choice(ends), U) + excess


def left_by_a_frame(arithmetic, box, x, rng):
    """The state form that leaves a box with a frame that holds x, and the symbols for x."""
    p, g = frame_for(box, rng)
    t = [dot(row, x) for row in p]
    sums = tuple(around(rng, value * U) for value in t)
    (state,) = Frames(arithmetic, [Frame(flat(p), flat(g))], [(0, sums)]).enter([box], [0])
    symbols = []
    for value, side in zip(x + t, box + sums, strict=True):
        mid, radius = page.mid_rad(*numbers_of(*side))
        symbols.append(fine((value * U - mid) / radius) if radius else 0)
    return state, symbols


@pytest.mark.parametrize("framed", [False, True])
@pytest.mark.parametrize("float32", [False, True])
def test_unbounded_forms_hold_real_runs(float32, framed):
    for seed in range(3000 if THOROUGH else 40):
        rng = random.Random(seed)
        model, noise = counting_model(rng), rng.choice([0, "0.001"])
        options = {"options.float32": float32, "options.noise": noise}
        header = header_of(edit(carried_proof(model, 0, 1), options))
        arithmetic, names = UnboundedArithmetic(header, PLAIN), header.coordinates
        network, box = Simulation(model, rng if float32 else None), counting_box(rng)
        point = [value_in(*side, rng) for side in box]
        if framed:
            state, symbols = left_by_a_frame(arithmetic, box, point, rng)
        else:
            (state,), symbols = arithmetic.enter([box]), []
        values = list(map(fine, point))
        for _ in range(4):
            added = symbols_for(arithmetic, state, values, symbols)
            symbols += [] if state.batch.is_renewed else added
            (ends,) = header.model.alphabet[rng.choice("ab")]
            (state,) = arithmetic.images([state], [outward((ends,), U)])
            # A float32 run rounds the state where it reads it, and the forms hold it unrounded.
            read = [network.number(repr(float(x))) if float32 else x for x in values]
            known = dict(zip(names, read, strict=True)) | {"u": network.number(rng.choice(ends))}
            units = network.evaluate("step", known)
            values = [FINE.mpf(float(x)) if float32 else x for x in (units[f"{x}'"] for x in names)]
            values = [value + rng.choice([-1, 1]) * fine(noise) for value in values]
        symbols_for(arithmetic, state, values, symbols)
