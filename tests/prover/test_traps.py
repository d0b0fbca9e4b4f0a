"""A cascade exists also when a fixpoint is close to its pivot."""

import math

import pytest

from rncproof import load_model
from rncproof.prover.certify import certify
from rncproof.prover.options import Options
from tests.prover.networks import CORPUS, LATCH, ROOT, aligned, network, unit


def test_a_trained_network_with_a_fixpoint_near_its_pivot():
    model = load_model(ROOT / "tests" / "data" / "near-pivot.json")
    outcome = certify(model, aligned(model, CORPUS / "specs" / "once.dot"), Options())
    assert outcome.theorem.cascade_states == 2


def near_pivot(name, gap, source, source_value):
    """A neuron that reads `source`, and rests `gap` above its pivot when that has this value."""
    rest = math.sqrt(1 / 2) + gap
    bias = math.atanh(rest) - 2 * rest - source_value
    return unit(f"{name}'", {name: 2, source: 1}, f"{bias:.17f}"), rest


@pytest.mark.parametrize("gaps", [[1e-3], [1e-5], [3e-3, 3e-3]], ids=str)
def test_neurons_near_their_pivots_that_read_each_other(gaps):
    step = [unit("x'", {"x": 4, "u": 1}), unit("y0'", {"y0": "0.5"})]
    rest = 0
    for i, gap in enumerate(gaps):
        neuron, rest = near_pivot(f"y{i + 1}", gap, f"y{i}", rest)
        step.append(neuron)
    state = {"x": -1} | {f"y{i}": 1 for i in range(len(gaps) + 1)}
    outcome = certify(network(state=state, step=step), LATCH, Options(require_cascade=True))
    assert outcome.verdict == "proved", outcome.notes
    assert outcome.theorem.cascade_states == 2
