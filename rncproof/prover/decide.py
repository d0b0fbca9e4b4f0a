"""Races the searches on one network and one automaton."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from rncproof.prover.counterexamples.cycles import search_cycle
from rncproof.prover.counterexamples.exploration import search_counterexample
from rncproof.prover.counterexamples.trails import TrueRuns
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.found import FoundInvariant
from rncproof.prover.invariants.anchors import search_anchors
from rncproof.prover.invariants.cells import search_cells
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.lanes import race_on_two_cores
from rncproof.prover.scheduling.schedule import Clock, Work, race, slowed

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
    "words": Search(lambda lane: search_counterexample(lane.confirmer(), lane.clock), refutes=True),
    "cycle": Search(lambda lane: search_cycle(lane.confirmer()), refutes=True, handicap=8),
}
# The lanes get equal time. The first stays in this process; the second may move to another.
FIRST_LANE = ("cells",)
SECOND_LANE = ("anchors", "words", "cycle")


def decide(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    return race_on_two_cores(
        _lane(FIRST_LANE, problem, seed, clock),
        partial(_lane, SECOND_LANE, problem, seed),
        clock,
        _is_unrivalled,
    )


def _is_unrivalled(finding: Finding) -> bool:
    """A counterexample need not wait for a lane that can only prove."""
    return isinstance(finding, Witness) and not any(SEARCHES[name].refutes for name in FIRST_LANE)


def _lane(
    names: Sequence[str], problem: SearchProblem, seed: int, clock: Clock
) -> Work[Finding | None]:
    context, searches = LaneContext(problem, seed, clock), [SEARCHES[name] for name in names]
    return (yield from race([slowed(s.handicap, s.start(context)) for s in searches]))
