"""Races the searches on one network and one automaton."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from typing import NamedTuple

from rncproof.network.structure import structure
from rncproof.prover.boxes.anchors import search_anchors
from rncproof.prover.boxes.cells import search_cells
from rncproof.prover.carried.search import search_carried
from rncproof.prover.carried.temper import HASTY, PATIENT, Temper
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.counterexamples.search import search_counterexample
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.found import FoundInvariant
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.lanes import race_on_two_cores
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work, race, slowed, within

Finding = FoundInvariant | Witness


@dataclass
class LaneContext:
    """What the searches of one lane share, among it one stream of random numbers."""

    problem: SearchProblem
    seed: int
    clock: Clock

    @cached_property
    def true_runs(self) -> TrueRuns:
        return TrueRuns(self.problem, self.seed)

    def confirmer(self) -> Confirmer:
        return Confirmer(self.true_runs)


@dataclass(frozen=True)
class Search:
    """With `handicap` h, it gets 1/h of the time of a search in its lane that has none."""

    start: Callable[[LaneContext], Work[Finding | None]]
    refutes: bool
    handicap: float = 1


def _carried(temper: Temper, lane: LaneContext) -> Work[Finding | None]:
    return search_carried(lane.confirmer(), temper, lane.seed, lane.clock)


SEARCHES = {
    "cells": Search(lambda lane: search_cells(lane.problem, lane.clock), refutes=False),
    "anchors": Search(lambda lane: search_anchors(lane.confirmer(), lane.clock), refutes=True),
    "hasty": Search(partial(_carried, HASTY), refutes=True),
    "patient": Search(partial(_carried, PATIENT), refutes=True),
    "words": Search(lambda lane: search_counterexample(lane.confirmer(), lane.clock), refutes=True),
}


class Entry(NamedTuple):
    """A search in a lane. It joins when each of the others has done `after` of work."""

    name: str
    after: float = 0
    budget: float = inf


def _lanes(problem: SearchProblem) -> tuple[Sequence[Entry], Sequence[Entry]]:
    """The lanes get equal time. The first stays in this process; the second may move to another.

    Plain boxes get a head start, since their proofs are simpler and older checkers read them.
    """
    refuting = [Entry("words")]
    if structure(problem.model).order is not None:
        return [Entry("cells")], [Entry("anchors"), *refuting, Entry("hasty", after=SECOND)]
    head_start = SECOND / 20 if problem.model.gates else SECOND / 2
    first = Entry("cells", budget=head_start), Entry("hasty", after=head_start)
    late = Entry("cells", after=head_start), Entry("patient", after=head_start)
    return first, [Entry("anchors", budget=2 * SECOND), *refuting, *late]


def decide(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    first, second = _lanes(problem)
    first_refutes = any(SEARCHES[entry.name].refutes for entry in first)
    return race_on_two_cores(
        _lane(first, problem, seed, clock),
        partial(_lane, second, problem, seed),
        clock,
        # A counterexample need not wait for a lane that can only prove.
        lambda finding: isinstance(finding, Witness) and not first_refutes,
    )


def _lane(
    entries: Sequence[Entry], problem: SearchProblem, seed: int, clock: Clock
) -> Work[Finding | None]:
    context, running = LaneContext(problem, seed, clock), []
    for name, _, budget in entries:
        search = SEARCHES[name]
        running.append(within(budget, slowed(search.handicap, search.start(context))))
    return (yield from race(running, [entry.after for entry in entries]))
