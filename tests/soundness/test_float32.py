"""Real float32 code stays within the checker's bounds. The benchmark tries far more points."""

from unittest.mock import patch

import numpy as np
import pytest

from benchmarks.float32_error import (
    NUMPY,
    ONNX,
    PYTORCH,
    arguments,
    curve_shares,
    dense_layers,
    dense_trial,
    fused_trial,
    gate_trial,
    measured,
    trial_shares,
)


@pytest.mark.parametrize(
    ("library", "module"), [(NUMPY, "numpy"), (PYTORCH, "torch"), (ONNX, "onnxruntime")]
)
def test_libraries_stay_well_within_each_bound(library, module):
    pytest.importorskip(module)
    table = measured([library], rounds=1, batch=4, strides=(4001, 100_003), fused=())
    shares = {name: row[library] for name, row in table.items()}
    # That tanh reaches 0.63.
    assert shares.pop("tanh in GRU", 0) < 0.7
    assert min(share for name, share in shares.items() if name != "subnormals") > 0
    assert max(shares.values()) < 0.5


@pytest.mark.parametrize("name", ["GELU", "RMSNorm"])
def test_a_fused_layer_stays_within_the_bound_of_its_parts(name):
    pytest.importorskip("torch")
    trial = fused_trial(name, PYTORCH, np.random.default_rng(0), 2)
    assert 0 < trial_shares(trial)[PYTORCH] < 0.5


def test_the_measure_notices_a_variance_that_is_taken_in_one_pass():
    """ONNX Runtime 1.22 takes it so, which is why an import refuses that runtime."""
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    trial = fused_trial("LayerNorm", PYTORCH, rng, 4)
    trial = trial._replace(points=np.float32(1000 + rng.normal(size=trial.points.shape)))
    assert 0 < trial_shares(trial)[PYTORCH] < 0.5

    def one_pass(x, shape, weight, bias, epsilon):
        mean = x.mean(-1, True)
        return (x - mean) * ((x * x).mean(-1, True) - mean * mean + epsilon).rsqrt() * weight + bias

    with patch.object(torch.nn.functional, "layer_norm", one_pass):
        assert trial_shares(trial)[PYTORCH] > 1


def in_half_precision(trial):
    (library, compute), *_ = trial.ways
    return trial._replace(ways=[(library, lambda x: compute(x).astype(np.float16))])


def test_the_measure_notices_half_precision():
    rng = np.random.default_rng(0)
    layer = dense_trial("tanh", *dict(dense_layers(rng, 1))["8 neurons"])
    for trial in (layer, gate_trial("a·b", rng, 4)):
        assert trial_shares(in_half_precision(trial))[NUMPY] > 1
    half = NUMPY, lambda x: np.tanh(x).astype(np.float16)
    assert curve_shares("tanh", [half], arguments(10**6, 10**8))[NUMPY] > 1


def test_a_bound_from_the_sum_of_two_biases_would_fail():
    arrays = w, r, b, c, u, x = dict(dense_layers(np.random.default_rng(0), 4))["biases ±1000"]
    summed = dense_trial("linear", w, r, b + c, 0 * c, u, x)
    trial = summed._replace(ways=dense_trial("linear", *arrays).ways)
    assert trial_shares(trial, [NUMPY])[NUMPY] > 1
