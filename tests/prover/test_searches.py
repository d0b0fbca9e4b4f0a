"""The searches one by one, and their race."""

from functools import partial

import numpy as np
import pytest

from rncproof.automata.moore import Moore
from rncproof.network.evaluate.dynamics import EXACT
from rncproof.prover.boxes.anchors import search_anchors
from rncproof.prover.boxes.cells import search_cells
from rncproof.prover.boxes.invariant import compact
from rncproof.prover.certify import certify
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.counterexamples.search import search_cycle
from rncproof.prover.counterexamples.witness import Confirmer, descend
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling import lanes, worker
from rncproof.prover.scheduling.schedule import SECOND, Clock
from rncproof.prover.task import Options
from rncproof.words import format_word
from tests.prover.networks import network, trained, unit


def finish(work):
    return Clock(600).finish(work)


def problem_of(name):
    return SearchProblem(*trained(name), EXACT, ignore_empty=False)


def test_cells_prove_what_needs_cuts():
    assert finish(search_cells(problem_of("parity-elman8-noisy-1"), Clock(600))).growth.closed


def test_cells_count_their_cuts_against_the_checking_budget():
    problem = problem_of("flipflop3-elman8-noisy-1")
    growth = finish(search_cells(problem, Clock(600))).growth
    assert growth.pieces == len(growth.layout.pieces(growth.boxes, growth.reached).box)
    problem.checking_budget = 1
    assert finish(search_cells(problem, Clock(600))) is None


def test_anchors_prove_and_refute():
    search = partial(search_anchors, clock=Clock(600))
    assert finish(search(Confirmer(TrueRuns(problem_of("since-tri16-plain-1"), 0)))).growth.closed
    assert finish(search(Confirmer(TrueRuns(problem_of("dyck2-elman8-noisy-0"), 0)))).word


def test_descent_turns_a_right_word_into_a_wrong_one():
    true_runs = TrueRuns(problem_of("tomita7-tri16-plain-0"), 0)
    seed = np.array([1, 0] + [2] * 12 + [1, 0])
    assert true_runs.margins_along(seed[None]).min() > 0
    assert true_runs.margins_along(finish(descend(true_runs, [seed]))[None])[-1, 0] < 0


def test_a_cycle_of_the_specification_refutes_a_cascade():
    # (abab)* against a network that accepts whatever does not end in a.
    rows = ((1, 4), (4, 2), (3, 4), (4, 0), (4, 4))
    automaton = Moore(("a", "b"), 0, rows, ("1", "0", "0", "0", "0"))
    model = network(alphabet={"a": [-1], "b": [1]}, state={"x": 1}, step=[unit("x'", {"u": 1})])
    true_runs = TrueRuns(SearchProblem(model, automaton, EXACT, ignore_empty=False), 0)
    assert format_word(finish(search_cycle(Confirmer(true_runs))).word) in ("a b", "b")


def test_compaction_merges_boxes():
    growth = finish(search_cells(problem_of("since-tri8-plain-0"), Clock(600))).growth
    smaller = finish(compact(growth, ignore_empty=False, budget=0.1 * SECOND))
    assert smaller.closed
    assert len(smaller.reached) < len(growth.reached)


@pytest.mark.parametrize("name", ["since-tri8-plain-1", "dyck2-mlp8-noisy-1"])
def test_a_second_process_does_not_change_the_certificate(name, monkeypatch):
    monkeypatch.setattr(lanes, "_HEAD_START", 0)
    certificates = set()
    for cores in (1, 2):
        monkeypatch.setattr(lanes, "cores", partial(int, cores))
        certificates.add(certify(*trained(name), Options()).certificate)
    assert len(certificates) == 1
    assert None not in certificates


@pytest.mark.parametrize("program", ["/bin/false", "/no/such/python"])
def test_the_race_goes_on_if_the_second_process_fails(program, monkeypatch):
    monkeypatch.setattr(lanes, "_HEAD_START", 0)
    monkeypatch.setattr(lanes, "cores", lambda: 2)
    monkeypatch.setattr(worker.sys, "executable", program)
    assert certify(*trained("dyck2-mlp8-noisy-1"), Options()).verdict == "refuted"
