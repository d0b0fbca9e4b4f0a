"""Proofs up to a length, and the shortest counterexample."""

import json
from fractions import Fraction

import numpy as np
import pytest

from rncproof.automata.moore import Moore
from rncproof.prover import decide
from rncproof.prover.certify import certify
from rncproof.prover.options import Options
from rncproof.prover.scheduling import lanes
from rncproof.words import format_word, length
from tests.prover.networks import LATCH, certify_case, network, unit


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setattr(lanes, "cores", lambda: 1)


@pytest.mark.parametrize("options", [{}, {"ignore_empty": True}, {"float32": True}])
def test_the_leaking_latch_is_right_up_to_42_letters(options):
    proved = certify_case("latch-leaks", max_length=42, **options)
    assert (proved.verdict, proved.max_length, proved.theorem.max_length) == ("proved", 42, 42)
    refuted = certify_case("latch-leaks", max_length=43, **options)
    assert (refuted.verdict, format_word(*refuted.words)) == ("refuted", "set e^42")


def test_only_the_drift_is_unrolled():
    boxes = json.loads(certify_case("latch-leaks", max_length=42).certificate)["invariant"]["boxes"]
    labels = [box["label"] for box in boxes]
    assert labels.count(1) == 42
    assert labels.count(0) < 25


def test_the_two_sides_meet_with_a_certificate_each():
    outcome = certify_case("latch-leaks", largest_length=True)
    assert (outcome.verdict, outcome.max_length, outcome.shortest) == ("refuted", 42, True)
    assert outcome.words == outcome.refutation.words
    assert outcome.refutation.theorem.verdict == "refuted"
    assert outcome.refutation.cause.state == "x"


def test_the_failed_proof_itself_leads_to_the_shortest_counterexample(monkeypatch):
    monkeypatch.setattr(decide, "decide", lambda *_: (work for work in [0]))
    outcome = certify_case("latch-leaks", largest_length=True)
    assert (outcome.max_length, format_word(*outcome.words)) == (42, "set e^42")


def test_a_sound_network_gets_a_full_proof_with_its_cascade():
    outcome = certify(network(), LATCH, Options(largest_length=True))
    assert (outcome.max_length, outcome.refutation, outcome.theorem.cascade_states) == (
        None,
        None,
        2,
    )


@pytest.mark.parametrize(("name", "ignore_empty"), [("late-start", False), ("stuck-start", True)])
def test_no_length_is_proved_if_the_first_word_is_wrong(name, ignore_empty):
    outcome = certify_case(name, largest_length=True, ignore_empty=ignore_empty)
    assert (outcome.verdict, outcome.shortest) == ("refuted", True)


@pytest.mark.parametrize(
    ("name", "options"),
    [("latch-bad-corner", {}), ("latch-leaks", {"noise": Fraction(1, 100)}), ("end-token", {})],
)
def test_the_sides_meet_with_input_boxes_noise_and_a_suffix(name, options):
    assert certify_case(name, largest_length=True, **options).shortest


def first_fault(weights, inputs, head, automaton, longest):
    """The length of the shortest wrong word, by trying all."""
    points, states = np.full((1, len(head)), -0.5), np.array([automaton.initial])
    for letters in range(longest + 1):
        if ((points @ head > 0) != (np.array(automaton.output)[states] == "1")).any():
            return letters
        points = np.concatenate([np.tanh(points @ weights.T + column) for column in inputs.T])
        states = np.array(automaton.next)[states].T.ravel()
    return None


@pytest.mark.parametrize("seed", range(12))
def test_lengths_agree_with_exhaustive_search(seed):
    """Latches of three coupled neurons, disturbed so that most go wrong after a few letters."""
    random, longest = np.random.default_rng(seed), 9
    weights = np.round(1.1 * np.eye(3) + random.normal(0, 0.25, (3, 3)), 2)
    inputs = np.round(np.array([2.5, -2.5, 0]) + random.normal(0, 0.25, (3, 3)), 2)
    head = np.round(random.uniform(0.2, 1, 3), 2)
    sources = ["x0", "x1", "x2", "u0", "u1", "u2"]
    rows = np.hstack([weights, inputs]).astype(str).tolist()
    model = network(
        inputs=sources[3:],
        alphabet=dict(zip(LATCH.letters, np.eye(3, dtype=int).tolist(), strict=True)),
        state=dict.fromkeys(sources[:3], "-0.5"),
        step=[unit(f"x{i}'", dict(zip(sources, rows[i], strict=True))) for i in range(3)],
        readout=[unit("y", dict(zip(sources, map(str, head), strict=False)), activation="linear")],
        output={"value": "y", "thresholds": [0], "labels": ["0", "1"]},
    )
    fault = first_fault(weights, inputs, head, LATCH, longest)
    right = longest if fault is None else fault - 1
    assert certify(model, LATCH, Options(max_length=right)).verdict == "proved"
    if fault is not None:
        assert length(*certify(model, LATCH, Options(max_length=fault)).words) == fault
        outcome = certify(model, LATCH, Options(largest_length=True))
        assert (outcome.max_length, outcome.shortest) == (right, True)


def test_a_counter_is_proved_up_to_any_length_but_not_beyond():
    model = network(
        alphabet={"a": [1]},
        state={"x": "-99.5"},
        step=[unit("x'", {"x": 1, "u": 1}, activation="linear")],
    )
    outcome = certify(model, Moore(("a",), 0, ((0,),), ("0",)), Options(largest_length=True))
    assert (outcome.max_length, format_word(*outcome.words)) == (99, "a^100")
