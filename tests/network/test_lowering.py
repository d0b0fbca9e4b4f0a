"""Every evaluator of the lowered stages, against the model's meaning unit by unit."""

import gc
import random
import weakref
from dataclasses import replace
from fractions import Fraction as F
from typing import get_args

import numpy as np
import pytest

from rncproof.network.arrays import as_bounds
from rncproof.network.evaluate import intervals
from rncproof.network.evaluate.dynamics import Dynamics, Tolerance, whole_letters
from rncproof.network.evaluate.enclosure import run
from rncproof.network.evaluate.intervals import Stepper, common_denominator
from rncproof.network.evaluate.replay import replay
from rncproof.network.lowering import lowered
from rncproof.network.model import Activation, Bits, Model, Unit
from rncproof.network.operators import ACTIVATIONS
from rncproof.network.operators.tanh import working_precision
from rncproof.words import Power
from tests.export.models import random_model, values_after


def test_each_activation_of_the_format_has_its_operator():
    assert set(ACTIVATIONS) == set(get_args(Activation))


def test_a_model_is_lowered_once_and_then_forgotten():
    model = random_model(random.Random(0))
    stages = weakref.ref(lowered(model))
    assert lowered(model) is stages()
    del model
    gc.collect()
    assert stages() is None


@pytest.mark.parametrize(
    ("bias", "weights", "inputs", "offset"),
    [
        ("-0.3", ("0.1", "0.2"), (1, 1), 0),
        (0, ("1/3", "-0.1"), ("0.3", 1), 0),
        ("1e-30", ("0.1", "-0.1"), (1, 1), 1e-30),
        (0, ("1e400", 1), ("1e-400", 1), 2),
        (0, ("1e-400", 1), ("1e400", 1), 2),
    ],
)
def test_constants_that_floats_would_spoil_are_folded_exactly(bias, weights, inputs, offset):
    unit = Unit("x'", "linear", (F(bias),), dict(zip("uv", map(F, weights), strict=True)))
    box = tuple((F(x), F(x)) for x in inputs)
    model = Model(("u", "v"), {"a": box}, {"x": F(0)}, (unit,), (), Bits(("x",)))
    dynamics = Dynamics(model, whole_letters(model))
    assert dynamics.image(dynamics.start_box, np.array([0])).tolist() == [[offset, -offset]]


@pytest.mark.parametrize("seed", range(30))
def test_a_replay_has_the_states_and_labels_of_the_model(seed):
    rng = random.Random(seed)
    model = random_model(rng, gated=seed % 3)
    word = [Power(letter) for letter in rng.choices(model.letters, k=seed % 4)]
    states, labels = replay(model, word)
    bare = replace(model, suffix=(), output=Bits(model.coordinates))
    for k in range(len(word) + 1):
        vectors = [model.midpoint(step.letter) for step in word[:k]]
        assert states[k] == pytest.approx(values_after(bare, vectors))
        assert labels[k] == run(model, tuple(word[:k])).label


@pytest.mark.parametrize("seed", range(30))
def test_boxes_hold_their_points_and_blame_adds_up(seed):
    model, rng = random_model(random.Random(seed), seed % 3), np.random.default_rng(seed)
    dynamics = Dynamics(model, whole_letters(model))
    points = rng.normal(size=(20, dynamics.size))
    boxes = as_bounds(points) + rng.random((20, 2 * dynamics.size))
    moves = rng.integers(len(model.letters), size=20)
    excess = dynamics.image(boxes, moves) - as_bounds(dynamics.step(points, moves))
    assert excess.min() >= -1e-12
    assert dynamics.step(points, dynamics.every_move).shape == (len(model.letters), *points.shape)
    wider = Dynamics(model, whole_letters(model), Tolerance(float32=True))
    assert np.all(wider.image(boxes, moves) > dynamics.image(boxes, moves) - 1e-15)

    weights = rng.random(boxes.shape)
    back, spread = dynamics.circuit.trace_back(boxes, points, moves, weights)
    assert back.min() >= 0
    blamed = (back * (boxes - as_bounds(points))).sum(axis=1) + spread
    assert blamed == pytest.approx((weights * excess).sum(axis=1))


def test_dense_and_sparse_sums_give_the_same_enclosure(monkeypatch):
    def enclosures():
        for seed in range(20):
            model = random_model(random.Random(seed))
            vector, start = model.midpoint("a"), [model.state[x] for x in model.coordinates]
            stepper = Stepper(model, 64, common_denominator((*vector, *start)))
            state = stepper.points(start)
            with working_precision(64):
                for _ in range(3):
                    state = stepper.step(state, stepper.points(vector))
                yield stepper.read_out(state)

    sparse = list(enclosures())
    monkeypatch.setattr(intervals, "_DENSE_TERMS", 1)
    assert list(enclosures()) == sparse
