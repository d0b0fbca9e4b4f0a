"""The counterexample search on gated and wide networks, and the causes that it names."""

import numpy as np
import pytest

from rncproof.certificate.causes import CarriedAway, CountingCell, LeakingGate
from rncproof.network.evaluate.dynamics import EXACT
from rncproof.prover.certify import certify
from rncproof.prover.counterexamples.causes import cause_of
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.counterexamples.search import search_counterexample
from rncproof.prover.counterexamples.witness import Confirmer
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import SECOND, Clock, within
from rncproof.prover.task import Options
from rncproof.words import Power, format_word
from tests.prover.networks import LATCH, network, trained, unit


def gated_latch(*step):
    """`keep` is 1 on e and 0 otherwise, and `value` is ±1 on set and reset."""
    return network(
        format="rncproof-model/2",
        inputs=["keep", "value"],
        alphabet={"set": [0, 1], "reset": [0, -1], "e": [1, 0]},
        step=list(step),
    )


def test_a_leaking_gate_is_named_with_its_rate():
    # On e, x keeps 99% of itself and tends to −1/2: it changes sign when 0.99ⁿ < 1/3.
    model = gated_latch(
        unit("z", {"keep": "0.99"}, activation="linear"),
        unit("new", {"value": 1, "keep": "-0.5"}, activation="linear"),
        {"name": "x'", "mix": ["z", "x", "new"]},
    )
    outcome = certify(model, LATCH, Options())
    assert format_word(*outcome.words) == "set e^110"
    cause = outcome.cause
    assert (type(cause), cause.state, cause.gate) == (LeakingGate, "x", "z")
    assert cause.rate == pytest.approx(0.01)
    assert outcome.notes == (cause.sentence(),)
    assert "1% of it" in cause.sentence()


def test_a_cell_state_that_counts_is_named_with_its_rate():
    model = gated_latch(
        unit("f", {"keep": 1}, activation="linear"),
        {"name": "kept", "product": ["f", "x"]},
        unit("x'", {"kept": 1, "value": 1, "keep": "0.003"}, activation="linear"),
    )
    outcome = certify(model, LATCH, Options())
    assert format_word(*outcome.words) == "e^334"
    assert (type(outcome.cause), outcome.cause.rate) == (CountingCell, pytest.approx(0.003))


def test_a_unit_that_drifts_behind_an_open_gate_is_not_said_to_leak():
    # The gate keeps a tenth of x, and the rest comes back through `new`, less 0.009.
    model = gated_latch(
        unit("z", {"keep": "0.1"}, activation="linear"),
        {"name": "fed", "product": ["keep", "x"]},
        unit("new", {"fed": 1, "value": 1, "keep": "-0.01"}, activation="linear"),
        {"name": "x'", "mix": ["z", "x", "new"]},
    )
    cause = cause_of(model, (Power("set"), Power("e", 112)), "1")
    assert (type(cause), cause.state, cause.rate) == (CarriedAway, "x", pytest.approx(-0.009))


def test_a_drift_is_found_under_a_cycle_of_the_automaton():
    # y changes sign on each letter, and the output is x·y.
    model = network(
        format="rncproof-model/2",
        alphabet={"a": [1]},
        state={"x": 1, "y": 1},
        step=[
            unit("z", {"u": "0.99"}, activation="linear"),
            unit("new", {"u": "-0.5"}, activation="linear"),
            {"name": "x'", "mix": ["z", "x", "new"]},
            unit("y'", {"y": -1}, activation="linear"),
        ],
        readout=[{"name": "out", "product": ["x", "y"]}],
        output={"value": "out", "thresholds": [0], "labels": ["0", "1"]},
    )
    cause = cause_of(model, (Power("a", 111),), "0")
    assert (type(cause), cause.state, cause.rate) == (LeakingGate, "x", pytest.approx(0.01))


def test_a_slow_gate_is_not_blamed_for_a_fault_that_was_there_before():
    model = gated_latch(
        unit("z", {"keep": "0.99"}, activation="linear"),
        unit("new", {"value": -1, "keep": "-0.5"}, activation="linear"),
        {"name": "x'", "mix": ["z", "x", "new"]},
    )
    assert cause_of(model, (Power("set"), Power("e", 50)), "1") is None


def test_quick_steps_agree_with_plain_ones():
    true_runs = TrueRuns(SearchProblem(*trained("since-tri32-noisy-0"), EXACT, False), 0)
    quick, dynamics = true_runs.quick, true_runs.dynamics
    points = np.random.default_rng(0).uniform(-1, 1, (3000, dynamics.size))
    expected = dynamics.step(points, dynamics.every_move).reshape(-1, dynamics.size)
    found = quick.successors(points.astype(np.float32))
    assert found.dtype == np.float32
    assert np.abs(found - expected).max() < 1e-4


@pytest.mark.parametrize(("max_length", "word"), [(42, None), (43, "set e^42")])
def test_no_counterexample_is_longer_than_asked(max_length, word):
    model = network(
        alphabet={"set": [4], "reset": [-4], "e": ["-0.54"]}, step=[unit("x'", {"x": 2, "u": 1})]
    )
    problem = SearchProblem(model, LATCH, EXACT, False, max_length=max_length)
    search = search_counterexample(Confirmer(TrueRuns(problem, 0)), Clock(600))
    found = Clock(600).finish(within(0.3 * SECOND, search))
    assert (found and format_word(found.word)) == word
