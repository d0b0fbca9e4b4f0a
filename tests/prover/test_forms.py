"""The search with carried steps, on small random networks whose answer is known."""

import json
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest

import rncproof
from rncproof.automata.machine import Machine
from rncproof.certificate.evidence import read_evidence
from rncproof.network.dynamics import EXACT, Tolerance, whole_letters
from rncproof.network.runs import run
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.decide import until_horizon
from rncproof.prover.forms.kernel import Kernel, Status
from rncproof.prover.forms.sample import Sample
from rncproof.prover.forms.search import (
    SMALL_TREES,
    WITH_FRAMES,
    WITH_SLICES,
    WITH_SPREADING,
    climb_carried,
    search_carried,
    search_framed,
)
from rncproof.prover.problem import LongestProof, SearchProblem
from rncproof.prover.scheduling.schedule import SECOND, Clock, within
from rncproof.words import length
from tests.prover.networks import trained, unit
from tests.prover.rotations import ALWAYS, CELLS, checked, finish, near_its_peak, network, peaks


def found_for(problem):
    return finish(search_carried(Confirmer(TrueRuns(problem, 0)), SMALL_TREES, 0, Clock(60)))


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(
    ("tolerance", "ignore_empty"), [(EXACT, False), (Tolerance(Fraction(1, 10_000), True), True)]
)
def test_the_checker_accepts_what_the_search_finds(cell, tolerance, ignore_empty):
    problem = SearchProblem(near_its_peak(cell, 1.8), ALWAYS, tolerance, ignore_empty)
    theorem, document = checked(problem, found_for(problem))
    assert (theorem.verdict, theorem.max_length) == ("proved", None)
    assert document["invariant"]["kind"] == "carried"


def found_with_frames(problem, settings=WITH_FRAMES):
    return finish(search_framed(Confirmer(TrueRuns(problem, 0)), settings, 0, Clock(60)))


@pytest.mark.parametrize("cell", CELLS)
def test_the_checker_accepts_frames_and_the_certificate_keeps_them(cell):
    changes = {"alphabet": {"a": [["0.99", "1.01"]], "b": ["-1"]}, "prefix": [["2"]], "size": 8}
    tolerance = Tolerance(Fraction(1, 10_000), True)
    problem = SearchProblem(near_its_peak(cell, 2.5, **changes), ALWAYS, tolerance, True)
    theorem, document = checked(problem, found := found_with_frames(problem))
    assert theorem.verdict == "proved"
    invariant = document["invariant"]
    assert {box["frame"] for box in invariant["boxes"]} == set(range(len(invariant["frames"])))
    assert read_evidence(document) == found.written()


def test_frames_shrink_the_proof_of_a_layer_of_low_rank():
    random, names = np.random.default_rng(0), [f"h{i}" for i in range(32)]
    plane = np.linalg.qr(random.normal(size=(32, 2)))[0]
    matrix = np.column_stack([plane @ [[0.5, 0.5], [-0.5, 0.5]] @ plane.T, plane[:, 0] / 4])
    rows = [dict(zip([*names, "u"], row.round(3).astype(str), strict=True)) for row in matrix]
    step = [unit(f"{name}'", row) for name, row in zip(names, rows, strict=True)]
    problem = SearchProblem(near_its_peak("tanh", 1.5, size=32, step=step), ALWAYS, EXACT, False)
    plain, framed = (checked(problem, x(problem))[0].images for x in (found_for, found_with_frames))
    assert framed < plain / 2


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_slices_close_boxes_where_states_draw_apart(cell):
    model = near_its_peak(cell, 1.5, size=3, gain=2, seed=1)
    problem = SearchProblem(model, ALWAYS, Tolerance(Fraction(1, 10_000), True), True)
    unsliced = search_framed(Confirmer(TrueRuns(problem, 0)), WITH_FRAMES, 0, Clock(60))
    assert finish(within(SECOND / 4, unsliced)) is None
    theorem, document = checked(problem, found := found_with_frames(problem, WITH_SLICES))
    assert theorem.verdict == "proved"
    assert '"slice"' in json.dumps(document)
    assert read_evidence(document) == found.written()


def test_slices_go_with_a_machine_a_prefix_and_input_boxes():
    changes = {"alphabet": {"a": [["0.999", "1.001"]], "b": ["-1"]}, "prefix": [["2"]]}
    model = near_its_peak("gru", 1.5, size=2, gain=2, seed=1, **changes)
    then = ((("yes", (0, 1)),), None)
    machine = Machine(("a", "b"), 0, ((0, 0), (None, 0)), ("yes", "yes"), then)
    problem = SearchProblem(model, machine, EXACT, True)
    theorem, document = checked(problem, found_with_frames(problem, WITH_SLICES), machine)
    assert theorem.verdict == "proved"
    assert all(f'"{key}"' in json.dumps(document["invariant"]) for key in ("slice", "then"))


@pytest.mark.parametrize("seed", range(12))
def test_the_checker_accepts_slices_where_the_network_magnifies_rounding(seed):
    problem = SearchProblem(
        near_its_peak("tanh", 1.5, size=2, gain=1.4, seed=seed), ALWAYS, EXACT, False
    )
    assert checked(problem, found_with_frames(problem, WITH_SLICES))[0].verdict == "proved"


def test_a_part_that_no_word_reaches_gives_no_counterexample():
    model, automaton = trained("tomita2-elman8-noisy-1")
    problem = SearchProblem(model, automaton, EXACT, False)
    kernel = Kernel(problem, whole_letters(model), WITH_SLICES, 0)
    while finish(kernel.advance(SECOND, np.inf)) == Status.WORKING:
        assert not len(kernel.wrong_word())
    assert kernel.progress.length == np.inf


def pruned_for(turns, monkeypatch, rounds=1):
    """A clock whose time is nearly over after so many short turns of pruning."""
    monkeypatch.setattr("rncproof.prover.forms.search._WORTH_PRUNING", [0] * rounds)
    prune, clock, left = Kernel.prune, Clock(60), iter(range(turns))
    monkeypatch.setattr(Kernel, "prune", lambda kernel, _: prune(kernel, 500))
    clock.is_nearly_over = lambda: next(left, None) is None
    return clock


@pytest.mark.parametrize(
    ("name", "search"),
    [
        ("subsequence-elman8-noisy-1", partial(search_framed, settings=WITH_FRAMES)),
        ("tomita2-elman8-noisy-0", partial(search_framed, settings=WITH_SLICES)),
        ("count3-elman8-noisy-1", partial(search_carried, settings=WITH_SPREADING)),
    ],
)
def test_pruning_shrinks_a_proof_and_may_stop_at_any_time(name, search, monkeypatch):
    model, automaton = trained(name)
    problem, images = SearchProblem(model, automaton, EXACT, False), []
    for turns in (0, 2, 6, 12, 100_000):
        with monkeypatch.context() as patch:
            clock = pruned_for(turns, patch)
            found = finish(search(Confirmer(TrueRuns(problem, 0)), seed=0, clock=clock))
        theorem, _ = checked(problem, found, automaton)
        assert (theorem.verdict, theorem.max_length) == ("proved", None)
        images.append(theorem.images)
    assert images[-1] < 0.9 * images[0]


def test_a_second_round_of_pruning_shrinks_a_proof_further(monkeypatch):
    model, automaton = trained("subsequence-elman8-noisy-1")
    problem, images = SearchProblem(model, automaton, EXACT, False), []
    for rounds in (1, 2):
        with monkeypatch.context() as patch:
            clock = pruned_for(100_000, patch, rounds)
            found = finish(search_framed(Confirmer(TrueRuns(problem, 0)), WITH_FRAMES, 0, clock))
        images.append(checked(problem, found, automaton)[0].images)
    assert images[1] < images[0]


@pytest.mark.parametrize(("size", "sums"), [(7, 6), (16, 8), (40, 12)])
def test_a_wider_network_gets_more_sums(size, sums):
    problem = SearchProblem(near_its_peak("tanh", 1.5, size=size, gain=0.3), ALWAYS, EXACT, False)
    theorem, document = checked(problem, found_with_frames(problem))
    assert theorem.verdict == "proved"
    assert {len(box["sums"]) for box in document["invariant"]["boxes"]} == {sums}


@pytest.mark.parametrize(("gain", "value"), [(0, 1), (0.75, 1.07e9)])
def test_frames_are_finite_where_the_state_stands_still_or_overflows(gain, value):
    problem = SearchProblem(network("relu", size=8, gain=gain), ALWAYS, EXACT, False)
    cluster = np.full((1, 8), value)
    kernel = Kernel(problem, whole_letters(problem.model), SMALL_TREES, 0, Sample([cluster]))
    finish(kernel.advance(SECOND / 100, np.inf))
    assert kernel.frames().shape == (1, 2, 6, 8)
    assert np.isfinite(kernel.frames()).all()


def test_a_second_search_follows_a_proof_that_the_checker_rejects(monkeypatch):
    proof, damaged = Kernel.proof, []

    def with_a_flat_box(kernel):
        numbers = proof(kernel)
        if not damaged:
            bounds = kernel.boxes().bounds[0]
            damaged.append(np.flatnonzero(numbers == bounds[0])[0])
            numbers[damaged[0]] = -bounds[1]
        return numbers

    monkeypatch.setattr(Kernel, "proof", with_a_flat_box)
    assert rncproof.certify(near_its_peak("gru", 1.8), ALWAYS).verdict == "proved"
    assert damaged


@pytest.mark.parametrize("cell", ["tanh", "lstm"])
def test_a_prefix_a_suffix_and_input_boxes(cell):
    alphabet = {"a": [["0.95", "1.05"]], "b": ["-1"]}
    model = near_its_peak(cell, 2.5, alphabet=alphabet, prefix=[["2"], ["-3"]], suffix=[["1"]])
    problem = SearchProblem(model, ALWAYS, Tolerance(Fraction(1, 10_000), True), True)
    assert checked(problem, found_for(problem))[0].verdict == "proved"


@pytest.mark.parametrize("cell", CELLS)
def test_a_network_that_passes_its_threshold_is_refuted(cell):
    model = near_its_peak(cell, 0.9)
    found = found_for(SearchProblem(model, ALWAYS, EXACT, False))
    assert isinstance(found, Witness)
    assert run(model, found.word).label == "no"


@pytest.mark.parametrize(("cell", "ignore_empty"), list(product(["tanh", "gru"], [False, True])))
def test_the_length_that_is_proved_is_that_of_exhaustive_search(cell, ignore_empty):
    highest = peaks(SearchProblem(network(cell), ALWAYS, EXACT, False), 5)
    model = network(cell, threshold=(max(highest[:5]) + highest[5]) / 2)
    problem = SearchProblem(model, ALWAYS, EXACT, ignore_empty)
    longest = LongestProof(None, Clock(60))
    climbing = climb_carried(Confirmer(TrueRuns(problem, 0)), 0, longest)
    assert length(finish(until_horizon(longest, climbing)).word) == 5
    assert checked(problem, longest.best)[0].max_length == 4


def test_a_slow_cell_state_that_counts_far_is_bounded():
    step = [
        unit("f", {"u": 7}, activation="sigmoid"),
        {"name": "k", "product": ["f", "c"]},
        unit("c'", {"k": 1}, 1, "linear"),
        unit("h0'", {"c'": -1}),
    ]
    model = network("lstm", threshold=-0.5, state={"c": "1", "h0": "-1"}, step=step)
    problem = SearchProblem(model, ALWAYS, EXACT, False)
    found = found_for(problem)
    theorem, document = checked(problem, found)
    assert theorem.verdict == "proved"
    highest = max(float(box["bounds"][0][1]) for box in document["invariant"]["boxes"])
    assert 1097 < highest < 10_000  # The limit is 1/(1 − sigmoid 7).


@pytest.mark.parametrize("name", ["since-elman8-noisy-0", "tomita7-tri32-noisy-0"])
def test_boxes_close_where_images_spread(name):
    model, automaton = trained(name)
    problem = SearchProblem(model, automaton, EXACT, False)
    search = search_carried(Confirmer(TrueRuns(problem, 0)), WITH_SPREADING, 0, Clock(60))
    theorem, _ = checked(problem, finish(within(5 * SECOND, search)), automaton)
    assert theorem.verdict == "proved"


@pytest.mark.parametrize("seed", [0, 1])
def test_a_box_that_slow_units_keep_large_does_not_fail_the_same_way_for_ever(seed):
    model, automaton = trained("subsequence-tri8-noisy-0")
    problem = SearchProblem(model, automaton, EXACT, False)
    kernel, smallest = Kernel(problem, whole_letters(model), SMALL_TREES, seed), []
    while len(smallest) < 10 and finish(kernel.advance(SECOND / 10, np.inf)) == Status.WORKING:
        smallest.append(kernel.boxes().scales.min())
    assert len(smallest) < 10 or smallest[-1] < smallest[3]
