"""Every domain of the interpreter, against the model's meaning unit by unit."""

import pickle
import random
from dataclasses import replace
from fractions import Fraction as F

import mpmath
import numpy as np
import pytest

from rncproof.errors import UndecidedError
from rncproof.network.arrays import as_bounds
from rncproof.network.curves import CURVES
from rncproof.network.domains import intervals
from rncproof.network.domains.floats import POINTS, Boxes
from rncproof.network.domains.intervals import IntervalDomain, Intervals
from rncproof.network.dynamics import Dynamics, Tolerance, whole_letters
from rncproof.network.margins import OutputMargins, replay
from rncproof.network.model import Argmax, Bits, Model, Thresholds, Unit, units
from rncproof.network.runs import Stepper, run, state_after
from rncproof.network.tensors import Tensor
from rncproof.words import Power
from tests.network.models import TRUE_CURVES, layered_model, random_model, true_state


def some_model(seed):
    return layered_model(seed) if seed % 2 else random_model(random.Random(seed), seed % 3)


@pytest.mark.parametrize("name", CURVES)
def test_each_curve_has_its_true_value_in_every_domain(name):
    kind, rng = CURVES[name], np.random.default_rng(0)
    ends = np.sort(rng.normal(size=(60, 2)) * 10 ** rng.uniform(-3, 2, (60, 1)))
    ends = np.sort(np.abs(ends)) if name == "rsqrt" else np.minimum(ends, 19)
    bounds = Boxes().curve(kind, np.stack([ends[:, 1], -ends[:, 0]], axis=1))
    exact = IntervalDomain(64).curve(kind, Intervals.of(tuple(map(F, x)) for x in ends))
    for (low, high), box, (least, most) in zip(ends, bounds, exact.fractions(), strict=True):
        with mpmath.workprec(200):
            places = [low, high, min(max(0.0, low), high)]
            true = [TRUE_CURVES[name](mpmath.mpf(x)) for x in places]
            assert mpmath.mpf(least.numerator) / least.denominator <= min(true)
            assert mpmath.mpf(most.numerator) / most.denominator >= max(true)
        true = list(map(float, true))
        assert POINTS.curve(kind, np.array(places)) == pytest.approx(true, abs=1e-11)
        assert [-box[1], box[0]] == pytest.approx([min(true), max(true)], abs=1e-11)
        assert [least, most] == pytest.approx([min(true), max(true)], abs=1e-15)


@pytest.mark.parametrize(("curve", "argument"), [("rsqrt", 0), ("rsqrt", -1), ("exp", 20)])
def test_a_run_outside_a_curve_s_domain_is_undecided(curve, argument):
    unit = Unit("x'", curve, (F(argument),), {})
    model = Model((), {"a": ()}, {"x": F(1)}, (unit,), (), Bits(("x",)))
    with pytest.raises(UndecidedError, match=f"the argument of {curve}"):
        run(model, (Power("a"),))


@pytest.mark.parametrize("density", [0.01, 0.9])
def test_a_matrix_multiplies_points_and_bounds_however_it_is_stored(density):
    rng = np.random.default_rng(1)
    matrix = (rng.normal(size=(30, 200)) * (rng.random((30, 200)) < density)).astype(np.float32)
    tensor, x = Tensor.of(matrix), rng.normal(size=(2, 3, 200))
    assert (tensor.at is None) == (density > 0.5)
    assert tensor.times(x) == pytest.approx(x @ matrix.T)
    assert tensor.times(x.astype(np.float32)).dtype == np.float32
    assert tensor.on_bounds.times(as_bounds(x)) == pytest.approx(as_bounds(x @ matrix.T))
    assert tensor.columns(np.arange(200) % 3 == 0) == Tensor.of(matrix[:, ::3])
    numerators, denominator = tensor.integers()
    assert [F(n, denominator) for n in numerators] == tensor.values.tolist()


@pytest.mark.parametrize("seed", range(6))
def test_layers_run_as_their_units_do(seed):
    model, word = layered_model(seed), tuple(map(Power, "abba"))
    spelt = replace(model, step=tuple(units(model.step)), readout=tuple(units(model.readout)))
    true = true_state(model, [model.midpoint(step.letter) for step in word])
    for network in (model, spelt, pickle.loads(pickle.dumps(model))):
        box = state_after(network, word, 64)
        assert [float(box[x][0]) for x in model.coordinates] == pytest.approx(true)
        assert all(0 <= high - low < 1e-12 for low, high in box.values())


@pytest.mark.parametrize(
    ("output", "allowed", "avoided", "margins"),
    [
        (
            Argmax({"a": "x", "b": "y", "c": "z"}),
            [("a", "b"), ("b", "c"), ()],
            ["b"],
            [4, -1, -1, 1],
        ),
        (Bits(("x", "y", "z")), ["1?0", ("0??", "?1?"), None], ["1?1"], [1, 2, 1e30, 1]),
        (Thresholds("x", (F(0), F(4), F(9)), tuple("abcc")), [("b", "c"), "c"], ["a"], [3, -1, 3]),
    ],
)
def test_margins_of_sets_of_labels(output, allowed, avoided, margins):
    step = tuple(Unit(f"{x}'", "linear", (), {}) for x in "xyz")
    model = Model((), {"a": ()}, dict.fromkeys("xyz", F(0)), step, (), output)
    points = np.array([[3.0, 2.0, -1.0]] * len(margins))
    measured = OutputMargins(model, allowed, avoided=avoided)
    assert measured.margins(points, np.arange(len(margins))).tolist() == margins
    assert measured.box_margins(as_bounds(points), np.arange(len(margins))).tolist() == margins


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
    model = some_model(seed)
    word = [Power(letter) for letter in rng.choices(model.letters, k=seed % 4)]
    states, labels = replay(model, word)
    for k in range(len(word) + 1):
        vectors = [model.midpoint(step.letter) for step in word[:k]]
        assert states[k] == pytest.approx(true_state(model, vectors))
        assert labels[k] == run(model, tuple(word[:k])).label


@pytest.mark.parametrize("seed", range(30))
def test_boxes_hold_their_points(seed):
    model, rng = some_model(seed), np.random.default_rng(seed)
    dynamics = Dynamics(model, whole_letters(model))
    points = rng.normal(size=(20, dynamics.size))
    boxes = as_bounds(points) + rng.random((20, 2 * dynamics.size))
    moves = rng.integers(len(model.letters), size=20)
    excess = dynamics.image(boxes, moves) - as_bounds(dynamics.step(points, moves))
    assert excess.min() >= -1e-12
    assert dynamics.step(points, dynamics.every_move).shape == (len(model.letters), *points.shape)
    wider = Dynamics(model, whole_letters(model), Tolerance(float32=True))
    assert np.all(wider.image(boxes, moves) > dynamics.image(boxes, moves) - 1e-15)


def test_dense_and_sparse_sums_give_the_same_enclosure(monkeypatch):
    def enclosures():
        for seed in range(20):
            model = random_model(random.Random(seed))
            stepper = Stepper(model, 64)
            yield stepper.intervals(stepper.after(stepper.start(), "aaa"))

    sparse = list(enclosures())
    monkeypatch.setattr(intervals, "_DENSE_TERMS", 1)
    assert list(enclosures()) == sparse
