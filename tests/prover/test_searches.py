"""The searches one by one, and their race."""

from dataclasses import replace
from functools import partial

import pytest

from rncproof.automata.moore import Moore
from rncproof.prover.certify import certify
from rncproof.prover.options import Options
from rncproof.prover.scheduling import lanes
from rncproof.prover.scheduling.schedule import SECOND, Clock
from rncproof.prover.scheduling.workers import Worker, WorkerLostError
from tests.prover.networks import LATCH, network, trained, unit


def finish(work):
    return Clock(600).finish(work)


def test_a_state_that_no_longer_matters_needs_no_bound():
    """The counter runs away only after the word has left (up down)*. Until then it is exact."""
    model = network(
        alphabet={"up": [1], "down": [-1]},
        state={"x": 0},
        step=[unit("x'", {"x": 1, "u": 1}, activation="relu")],
        output={"value": "x", "thresholds": ["0.5"], "labels": ["0", "1"]},
    )
    protocol = Moore(("up", "down"), 0, ((1, 2), (2, 0), (2, 2)), ("0", "1", None))
    outcome = certify(model, protocol, Options(timeout=5))
    assert (outcome.verdict, outcome.theorem.boxes) == ("proved", 2)
    assert certify(model, protocol, Options(max_length=5)).verdict == "proved"


def a_n_b_n(longest):
    """Asks only about prefixes of aⁿbⁿ with n ≤ `longest`, which end in "0" if they are whole."""
    states = [("a", n) for n in range(longest + 1)] + [("b", n) for n in range(longest)] + [None]

    def successors(letter, n):
        return ("a", n + 1) if letter == "a" and n < longest else None, ("b", n - 1) if n else None

    rows = [map(states.index, successors(*state) if state else [None] * 2) for state in states]
    return Moore(("a", "b"), 0, rows, [state and str(min(state[1], 1)) for state in states])


@pytest.mark.parametrize(("longest", "verdict"), [(1, "proved"), (23, "proved"), (24, "refuted")])
def test_a_finite_language_is_decided_right_up_to_the_first_fault(longest, verdict):
    # After aⁿbⁿ⁻¹, x is (2·0.999ⁿ⁻¹ − 0.999²ⁿ⁻¹ − 1)·1000, which is 0.50 at n = 23 and 0.46 at 24.
    model = network(
        alphabet={"a": [1], "b": [-1]},
        state={"x": 0},
        step=[unit("x'", {"x": "0.999", "u": 1}, activation="linear")],
        output={"value": "x", "thresholds": ["0.48"], "labels": ["0", "1"]},
    )
    assert certify(model, a_n_b_n(longest), Options(timeout=5)).verdict == verdict


@pytest.mark.parametrize("max_length", [None, 3])
def test_boxes_may_give_any_of_a_set_of_labels(max_length):
    model = network(output={"value": "x", "thresholds": [0, "0.9999"], "labels": ["0", "1", "2"]})
    options = Options(max_length=max_length)
    assert certify(model, replace(LATCH, output=("0", ("1", "2"))), options).verdict == "proved"
    assert certify(model, replace(LATCH, output=("0", ("0", "2"))), options).verdict == "refuted"


@pytest.mark.parametrize("name", ["since-tri8-plain-1", "dyck2-mlp8-noisy-1"])
def test_a_second_process_does_not_change_the_certificate(name, monkeypatch):
    monkeypatch.setattr(lanes, "_HEAD_START", 0)
    certificates = set()
    for cores in (1, 2):
        monkeypatch.setattr(lanes, "cores", partial(int, cores))
        certificates.add(certify(*trained(name), Options()).certificate)
    assert len(certificates) == 1
    assert None not in certificates


def lane(name, seconds, _clock):
    for _ in range(round(100 * seconds)):
        yield SECOND / 100
    return name


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [(0.12, 0.1, "second"), (0.45, 0.2, "first"), (1.3, 1, "first"), (1.4, 1, "second")],
)
def test_the_second_lane_is_charged_for_moving(first, second, winner, cores, monkeypatch):
    monkeypatch.setattr(lanes, "cores", lambda: cores)
    own, other = lane("first", first, None), partial(lane, "second", second)
    assert finish(lanes.race_on_two_cores(own, other, Clock(600), lambda _: False)) == winner


def test_the_race_goes_on_if_the_second_process_fails(monkeypatch):
    def lost(*_):
        raise WorkerLostError

    monkeypatch.setattr(lanes, "_HEAD_START", 0)
    monkeypatch.setattr(lanes, "cores", lambda: 2)
    monkeypatch.setattr(Worker, "receive", lost)
    assert certify(*trained("dyck2-mlp8-noisy-1"), Options()).verdict == "refuted"
