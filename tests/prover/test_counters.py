"""Cell states that count without limit, and so need absent bounds."""

import pytest

import rncproof
from rncproof.api.report import html_report
from rncproof.certificate.evidence import read_evidence
from rncproof.network.dynamics import Tolerance
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.counterexamples.witness import Confirmer
from rncproof.prover.forms.sample import draw_sample
from rncproof.prover.forms.search import WITH_FRAMES, WITH_WALLS, search_carried, search_framed
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import SECOND, Clock, within
from tests.prover.networks import unit
from tests.prover.rotations import ALWAYS, checked, finish, network

FLOAT32 = Tolerance(0, True)


def counting(size, forgetting=30, added=1, read="h0"):
    """A cell `c` whose gate has the sum `forgetting` on the letter a, beside a ring of neurons."""
    names = [f"h{i}" for i in range(size)]
    step = [
        *(unit(f"{x}'", {names[i - 1]: 0.5, "u": 0.2}) for i, x in enumerate(names)),
        unit("f", {"u": forgetting / 2}, forgetting / 2, "sigmoid"),
        {"name": "kept", "product": ["f", "c"]},
        unit("c'", {"kept": 1}, added, "linear"),
        unit("t'", {"c'": 1}),
    ]
    readout = [unit("y", {read: 0.1, "t": -added}, activation="linear")]
    output = {"value": "y", "thresholds": ["-0.5"], "labels": ["yes", "no"]}
    state = dict.fromkeys([*names, "c", "t"], "0")
    return network("lstm", state=state, step=step, readout=readout, output=output)


def found_by(search, settings, problem):
    return finish(within(SECOND, search(Confirmer(TrueRuns(problem, 0)), settings, 0, Clock(60))))


def absent_ends(document):
    return {
        (name, side)
        for box in document["invariant"]["boxes"]
        for name, ends in zip(document["coordinates"], box["bounds"], strict=True)
        for side, end in zip(("low", "high"), ends, strict=True)
        if end is None
    }


@pytest.mark.parametrize(("added", "side"), [(1, "high"), (-1, "low")])
@pytest.mark.parametrize(
    ("search", "settings", "size"),
    [(search_carried, WITH_WALLS, 2), (search_framed, WITH_FRAMES, 8)],
)
def test_only_the_end_that_a_cell_counts_towards_is_absent(search, settings, size, added, side):
    problem = SearchProblem(counting(size, added=added), ALWAYS, FLOAT32, True)
    theorem, document = checked(problem, found := found_by(search, settings, problem))
    assert (theorem.verdict, theorem.max_length) == ("proved", None)
    assert absent_ends(document) == {("c", side)}
    assert ("frames" in document["invariant"]) == (search is search_framed)
    assert read_evidence(document) == found.written()


@pytest.mark.parametrize(("forgetting", "counters"), [(30, ["c"]), (7, [])])
def test_a_cell_that_forgets_a_little_is_no_counter(forgetting, counters):
    problem = SearchProblem(counting(8, forgetting), ALWAYS, FLOAT32, True)
    sample = finish(draw_sample(TrueRuns(problem, 0)))
    assert [problem.model.coordinates[i] for i in sample.counters] == counters


@pytest.mark.parametrize(
    ("search", "settings"), [(search_carried, WITH_WALLS), (search_framed, WITH_FRAMES)]
)
def test_a_count_that_the_readout_reads_keeps_its_bounds(search, settings):
    problem = SearchProblem(counting(8, added=-1, read="c"), ALWAYS, FLOAT32, True)
    assert found_by(search, settings, problem) is None


def test_certify_proves_a_counter_and_its_page_says_that_boxes_are_cut_off():
    result = rncproof.certify(counting(8), ALWAYS, float32=True, ignore_empty=True)
    assert result.verdict == "proved"
    page = html_report(result)
    assert "Some boxes are unbounded" in page
    assert "nan" not in page
