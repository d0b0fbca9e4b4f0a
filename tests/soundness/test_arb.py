"""The checker's tanh and sigmoid against Arb, on points and intervals from 1e-300 to 1e6."""

import random
from fractions import Fraction

import pytest
from flint import arb, ctx

from tests.checker.builders import HALVER, Network, edit, unit
from tests.soundness.effort import THOROUGH

# Cases at each precision, of which a thorough run has a million. Each tries both curves.
CASES = {1: 50, 2: 50, 8: 100, 24: 150, 53: 200, 64: 250, 128: 150, 300: 40, 1100: 10}
SCALE = 3 * 10**320


def argument(rng, p):
    """A numerator over SCALE."""
    kind = rng.randrange(4)
    if kind == 0:
        size = rng.randrange(3 * 10**20, 3 * 10**21) * 10 ** rng.randrange(306)
    elif kind == 1:
        size = rng.randrange(1, 4 * SCALE)
    elif kind == 2:
        size = rng.randrange(1, (p + 2) * SCALE)
    else:  # Beside the places where the table's index changes.
        size = rng.randrange(1, 400 * (p + 1)) * SCALE // 512 + rng.randint(-1, 1)
    return size * rng.choice([-1, 1])


def tanh_parts(x):
    """tanh x as a whole number and a rest, so that Arb keeps 1 − tanh x for a large x."""
    if abs(x) < 1:
        return 0, x.tanh()
    sign = 1 if x > 0 else -1
    return sign, -2 * sign / ((2 * abs(x)).exp() + 1)


def excess_of(end, x, p, sigmoid):
    """How far `end` lies above the true value, in units of 2⁻ᵖ."""
    whole, rest = tanh_parts(x / 2 if sigmoid else x)
    if sigmoid:
        return (end - (1 + whole << p - 1)) - rest * 2 ** (p - 1)
    return (end - (whole << p)) - rest * 2**p


@pytest.mark.parametrize("p", CASES)
def test_images_enclose_arb_tightly(p, monkeypatch):
    monkeypatch.setattr(ctx, "prec", p + 200)
    changes = {
        "model.state": {"x": Fraction(1, SCALE), "y": 0},
        "model.step": [unit("x'", {"u": 1}, "tanh"), unit("y'", {"u": 1}, "sigmoid")],
        "coordinates": ["x", "y"],
        "precision": p,
        "invariant.boxes.0.bounds": [[0, 0], [0, 0]],
    }
    network, rng = Network(edit(HALVER, changes)), random.Random(p)
    finer, last_place = network.scale // SCALE, network.scale >> p
    assert network.image((0, 0, 0, 0), (0, 0))[:2] == (0, 0)
    for case in range(CASES[p] * (1000 if THOROUGH else 3)):
        first = argument(rng, p)
        ends = sorted([first, argument(rng, p) if case % 2 else first])
        image = network.image((0, 0, 0, 0), (ends[0] * finer, ends[1] * finer))
        for i, end in enumerate(image):
            assert end % last_place == 0
            excess = excess_of(end // last_place, arb(ends[i % 2]) / SCALE, p, sigmoid=i > 1)
            # A comparison that Arb cannot decide is false.
            assert 0 < (excess if i % 2 else -excess) < 2, (ends, i)
