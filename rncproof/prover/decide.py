"""Races the searches on one network and one automaton."""

from functools import partial

from rncproof.prover.counterexamples.cycles import search_cycle
from rncproof.prover.counterexamples.exploration import search_counterexample
from rncproof.prover.counterexamples.trails import TrueRuns
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.invariants.anchors import search_anchors
from rncproof.prover.invariants.cells import search_cells
from rncproof.prover.invariants.growth import Growth
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Clock, Work, race, slowed
from rncproof.prover.scheduling.worker import race_on_two_cores

Finding = Growth | Witness


def decide(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    true_runs = partial(_true_runs, problem, seed)
    return race_on_two_cores(
        search_cells(problem, clock), true_runs, clock, lambda found: isinstance(found, Witness)
    )


def _true_runs(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    """The searches that follow true states of the network."""
    runner = TrueRuns(problem, seed)
    searches: list[Work[Finding | None]] = [
        search_anchors(Confirmer(runner), clock),
        slowed(2, search_counterexample(Confirmer(runner), clock)),
        slowed(4, search_cycle(Confirmer(runner))),
    ]
    return (yield from race(searches))
