"""Races the searches on one network and one automaton."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from typing import NamedTuple

from rncproof.network.structure import structure
from rncproof.prover.carried.search import search_carried
from rncproof.prover.counterexamples.cycles import search_cycle
from rncproof.prover.counterexamples.exploration import search_counterexample
from rncproof.prover.counterexamples.trails import TrueRuns
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.found import FoundInvariant
from rncproof.prover.invariants.anchors import search_anchors
from rncproof.prover.invariants.cells import search_cells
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


SEARCHES = {
    "cells": Search(lambda lane: search_cells(lane.problem, lane.clock), refutes=False),
    "anchors": Search(lambda lane: search_anchors(lane.confirmer(), lane.clock), refutes=True),
    "carried": Search(
        lambda lane: search_carried(lane.confirmer(), lane.seed, lane.clock), refutes=True
    ),
    "words": Search(lambda lane: search_counterexample(lane.confirmer(), lane.clock), refutes=True),
    "cycle": Search(lambda lane: search_cycle(lane.confirmer()), refutes=True, handicap=8),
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
    others = Entry("anchors"), Entry("words"), Entry("cycle")
    if structure(problem.model).order is not None:
        return [Entry("cells")], [*others, Entry("carried", after=SECOND)]
    head_start = SECOND / 20 if problem.model.gates else SECOND / 2
    first = Entry("cells", budget=head_start), Entry("carried", after=head_start)
    return first, [*others, Entry("cells", after=head_start)]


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
