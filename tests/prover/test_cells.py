"""The cell search, and the checker's verdict on what it finds."""

import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from rncproof.automata.moore import Moore
from rncproof.network.dynamics import EXACT, Tolerance
from rncproof.network.margins import output_values
from rncproof.network.model import Thresholds
from rncproof.network.runs import run
from rncproof.prover.boxes import cells
from rncproof.prover.boxes.cells import Cells, search_cells
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import SECOND, Clock, within
from tests.network.models import layered_model, random_model
from tests.prover.networks import LATCH, network, trained, unit
from tests.prover.rotations import ALWAYS, CELLS, checked, finish, near_its_peak

ROUGH = Tolerance(Fraction(1, 10_000), True)


def found_for(problem, budget=20 * SECOND):
    return finish(within(budget, search_cells(Confirmer(TrueRuns(problem, 0)), Clock(60))))


def problem_of(name):
    return SearchProblem(*trained(name), EXACT, ignore_empty=False)


def kind_of(problem, found):
    theorem, document = checked(problem, found, problem.automaton)
    assert theorem.verdict == "proved"
    return document["invariant"]["kind"]


@pytest.fixture(params=["boxes", "carried"])
def kind(request, monkeypatch):
    """The kind of any proof with a linear output, however small it is."""
    monkeypatch.setattr(SearchProblem, "carried_costs", lambda _: (0, 0))
    monkeypatch.setattr(cells, "_SLOW_CHECK", 0 if request.param == "carried" else np.inf)
    return request.param


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(("tolerance", "ignore_empty"), [(EXACT, False), (ROUGH, True)])
def test_the_checker_accepts_the_cells_of_each_layer(cell, tolerance, ignore_empty, kind):
    model = near_its_peak(cell, 1.3, size=2, seed=1, prefix=[["1/2"]])
    problem = SearchProblem(model, ALWAYS, tolerance, ignore_empty)
    found = found_for(problem)
    kinds = {kind_of(problem, x) for x in (found, finish(found.compacted(SECOND / 20)))}
    # A relu's exact 0 keeps plain boxes.
    assert kinds == {kind} or (cell, tolerance, kinds) == ("relu", EXACT, {"boxes"})


def below_a_threshold(seed):
    """A random model that is asked to stay below a little more than its sampled outputs."""
    model = layered_model(seed) if seed % 2 else random_model(random.Random(seed), seed % 3)
    value = model.output.sources[0]
    if seed % 7 < 4:
        model, value = replace(model, suffix=()), model.coordinates[-1]
    automaton = Moore(model.letters, 0, ((0,) * len(model.letters),), ("yes",))
    asked = replace(model, output=Thresholds(value, (0,), ("yes", "no")))
    points, _ = finish(TrueRuns(SearchProblem(asked, automaton, EXACT, False), 0).sample())
    with np.errstate(all="ignore"):
        values = np.clip(np.nan_to_num(output_values(asked, points)), -100, 100)
    threshold = Fraction(f"{values.max() + np.ptp(values) / 2 + 0.01:.3f}")
    asked = replace(asked, output=replace(asked.output, thresholds=(threshold,)))
    return SearchProblem(asked, automaton, ROUGH if seed % 4 < 2 else EXACT, seed % 5 == 0)


def test_the_checker_accepts_the_cells_of_any_program(kind):
    problems = map(below_a_threshold, range(60))
    found = [(problem, found_for(problem, SECOND / 50)) for problem in problems]
    kinds = [kind_of(problem, proof) for problem, proof in found if isinstance(proof, Cells)]
    assert kinds.count(kind) >= 10


def test_a_large_proof_is_written_with_carried_steps():
    small, large = map(problem_of, ["parity-elman8-noisy-1", "since-tri32-noisy-1"])
    assert kind_of(small, found_for(small)) == "boxes"
    assert kind_of(large, found_for(large, 2 * SECOND)) == "carried"


def test_a_large_proof_keeps_plain_boxes_if_its_output_is_not_linear(monkeypatch):
    monkeypatch.setattr(cells, "_SLOW_CHECK", 0)
    monkeypatch.setattr(SearchProblem, "carried_costs", lambda _: (0, 0))
    assert found_for(SearchProblem(network(), LATCH, EXACT, False)).is_carried
    assert not found_for(SearchProblem(network(suffix=[[0]]), LATCH, EXACT, False)).is_carried


def test_cells_give_up_when_the_check_would_take_too_long():
    problem = problem_of("flipflop3-elman8-noisy-1")
    assert isinstance(found_for(problem), Cells)
    problem.checking_budget = 1
    assert found_for(problem) is None


def test_compaction_merges_boxes():
    problem = problem_of("since-tri8-plain-0")
    found = found_for(problem)
    smaller = finish(found.compacted(0.1 * SECOND))
    assert kind_of(problem, smaller) == "boxes"
    assert len(smaller.written().boxes) < len(found.written().boxes)


@pytest.mark.usefixtures("kind")
def test_an_exact_zero_stays_on_an_unstable_fixpoint():
    """In floats, 0.1 + 0.2 − 0.3 is not 0, and y would run away from 0 and flip the latch."""
    model = network(
        inputs=["u", "v", "w"],
        alphabet={"set": [8, 1, 1], "reset": [-8, 1, 1], "e": [0, 1, 1]},
        state={"x": -1, "y": 0},
        step=[
            unit("y'", {"y": 3, "v": "0.1", "w": "0.2"}, bias="-0.3"),
            unit("x'", {"x": 4, "u": 1, "y": 20}),
        ],
    )
    problem = SearchProblem(model, LATCH, EXACT, False)
    assert kind_of(problem, found_for(problem)) == "boxes"


@pytest.mark.usefixtures("kind")
def test_a_weight_beyond_the_range_of_carried_steps_keeps_plain_boxes():
    model = network(step=[unit("x'", {"x": 4 * 10**9, "u": 10**9})])
    problem = SearchProblem(model, LATCH, EXACT, False)
    assert kind_of(problem, found_for(problem)) == "boxes"


def test_a_letter_is_halved_if_its_own_width_is_to_blame():
    """Intervals do not see that the two relus cancel."""
    hidden = [unit(name, {"v": 1}, activation="relu") for name in ("p", "q")]
    model = network(
        inputs=["u", "v"],
        alphabet={"set": [8, 0], "reset": [-8, 0], "e": [0, [1, 9]]},
        step=[*hidden, unit("x'", {"x": 4, "u": 1, "p": 1, "q": -1})],
    )
    problem = SearchProblem(model, LATCH, EXACT, False)
    found = found_for(problem)
    assert kind_of(problem, found) == "boxes"
    assert [move.letter for move in found.moves].count(model.letters.index("e")) > 2


def test_the_runs_in_the_cells_find_a_wrong_word():
    model, automaton = trained("since-stack16-noisy-0")
    witness = found_for(SearchProblem(model, automaton, EXACT, False), SECOND / 2)
    assert isinstance(witness, Witness)
    assert run(model, witness.word).label != witness.wanted


def test_a_prefix_that_overflows_ends_the_search():
    step = [unit("x'", {"x": "1e90", "u": 1}, activation="linear")]
    with np.errstate(all="ignore"):
        problem = SearchProblem(network(step=step, prefix=[[0]] * 5), LATCH, EXACT, False)
    assert finish(search_cells(Confirmer(TrueRuns(problem, 0)), Clock(60))) is None


def test_a_neuron_that_counts_for_ever_ends_the_search():
    step = [unit("x'", {"x": 4, "u": 1}), unit("n'", {"n": 1}, bias=1000, activation="relu")]
    problem = SearchProblem(network(state={"x": -1, "n": 0}, step=step), LATCH, EXACT, False)
    assert finish(search_cells(Confirmer(TrueRuns(problem, 0)), Clock(60))) is None
