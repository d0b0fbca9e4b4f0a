"""Races the searches on one network and one automaton or machine."""

from functools import partial

from rncproof.automata.moore import Moore
from rncproof.network.structure import structure
from rncproof.prover.boxes.anchors import search_anchors
from rncproof.prover.boxes.cells import search_cells
from rncproof.prover.boxes.unrolling import search_finite
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.counterexamples.search import search_counterexample
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.forms.search import SMALL_TREES, WITH_WALLS, search_carried
from rncproof.prover.found import FoundInvariant
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.lanes import race_on_two_cores
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work, race, slowed

Finding = FoundInvariant | Witness

# The work after which a search joins those that suit the network better.
_SOON, _LATER = SECOND / 4, SECOND
# Plain boxes seldom close on a dense network, so they get this many times less than a full share.
_HANDICAP = 4


def decide(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    """The lanes get equal time. The first stays in this process; the second may move to another."""
    return race_on_two_cores(
        _first_lane(problem, seed, clock),
        partial(_second_lane, problem, seed),
        clock,
        lambda _: False,
    )


def _first_lane(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    runs = TrueRuns(problem, seed)
    carried = search_carried(Confirmer(runs), SMALL_TREES, seed, clock)
    if not isinstance(problem.automaton, Moore):
        return (yield from carried)
    finite = search_finite(Confirmer(runs), clock)
    if _suits_plain_boxes(problem):
        return (yield from race([finite, search_cells(problem, clock), carried], [0, 0, _SOON]))
    return (yield from race([finite, carried]))


def _second_lane(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    runs = TrueRuns(problem, seed)
    searches: list[Work[Finding | None]] = [
        search_counterexample(Confirmer(runs), clock),
        search_carried(Confirmer(runs), WITH_WALLS, seed, clock),
    ]
    if _suits_plain_boxes(problem):
        searches.append(search_anchors(Confirmer(runs), clock))
    elif isinstance(problem.automaton, Moore):
        searches.append(slowed(_HANDICAP, search_cells(problem, clock)))
    return (yield from race(searches, [0, _LATER, 0][: len(searches)]))


def _suits_plain_boxes(problem: SearchProblem) -> bool:
    """In a cascade an interval loses little. A machine's proof needs carried steps."""
    return isinstance(problem.automaton, Moore) and structure(problem.model).order is not None
