"""Real float32 code stays within the checker's bounds. The benchmark tries far more points."""

import numpy as np
import pytest

from benchmarks.float32_error import (
    CURVES,
    LIBRARIES,
    arguments,
    curve_share,
    enclosures,
    layers,
    numpy_step,
    step_share,
    step_shares,
)
from benchmarks.float32_gates import gate_shares, shares
from tests.checker.cells import gate


@pytest.mark.parametrize(
    ("prefix", "module"), [("NumPy", "numpy"), ("PyTorch", "torch"), ("ONNX", "onnxruntime")]
)
def test_libraries_stay_within_half_of_each_bound(prefix, module):
    pytest.importorskip(module)
    libraries = {name: row for name, row in LIBRARIES.items() if name.startswith(prefix)}
    for by_layer in step_shares(libraries, rounds=1, batch=4).values():
        assert 0 < max(by_layer.values()) < 0.5
    for of_enclosure, of_form in gate_shares(prefix, rounds=1, batch=8).values():
        assert 0 < of_enclosure < 0.5 and 0 < of_form < 0.5
    for step, activations in libraries.values():
        for curve in CURVES.keys() & activations:
            assert 0 < curve_share(step, curve, arguments(4001, 100_003)) < 0.5


def test_the_measure_notices_half_precision():
    def half(*arguments):
        return numpy_step(*arguments).astype(np.float16)

    assert step_shares({"half": (half, ["tanh"])}, rounds=1, batch=1)["half"]["8 neurons"] > 1
    assert curve_share(half, "tanh", arguments(10**6, 10**8)) > 1
    point, product = np.array([[0.3, 0.7]]), np.float16([[0.3 * 0.7]])
    assert min(shares(["a"], ["b"], [gate("b'", "a", "b")], point, product)) > 1


def test_a_bound_from_the_sum_of_two_biases_would_fail():
    arrays = w, r, b, c, u, x = dict(layers(np.random.default_rng(0), 4))["biases ±1000"]
    bounds = enclosures("linear", w, r, b + c, 0 * c, u, x)
    assert step_share(numpy_step, "linear", arrays, bounds, 4) > 1
