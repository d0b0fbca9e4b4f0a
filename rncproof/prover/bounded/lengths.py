"""Races the searches for proofs up to a length."""

from rncproof.network.structure import structure
from rncproof.prover.bounded.ladder import Ladder
from rncproof.prover.bounded.unrolling import search_unrolled
from rncproof.prover.carried.search import climb_carried
from rncproof.prover.counterexamples.trails import TrueRuns
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.decide import Finding, decide
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work, race, slowed

# Plain unrolling suits cascades, and carried steps suit the others.
_HANDICAP = 8


def climb(problem: SearchProblem, seed: int, clock: Clock, ladder: Ladder) -> Work[Witness | None]:
    """Offers ever longer proofs to the ladder, until it meets a counterexample or gives up."""
    unrolled = search_unrolled(Confirmer(TrueRuns(problem, seed)), ladder)
    carried = climb_carried(Confirmer(TrueRuns(problem, seed)), seed, ladder)
    if structure(problem.model).order is not None:
        return (yield from race([unrolled, slowed(_HANDICAP, carried)], [0, SECOND]))
    return (yield from race([slowed(_HANDICAP, unrolled), carried], [0, SECOND]))


def until_high_enough(ladder: Ladder, climbing: Work[Witness | None]) -> Work[Finding | None]:
    """A proof or a counterexample up to the horizon. `climbing` can be taken up again."""
    while not ladder.is_high_enough:
        try:
            yield next(climbing)
        except StopIteration as stop:
            witness: Witness | None = stop.value
            return ladder.best if ladder.is_high_enough else witness
    return ladder.best


def decide_up_to(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    """A proof that reaches `problem.max_length`, or a counterexample that is no longer."""
    ladder = Ladder(problem.max_length, clock)
    climbing = until_high_enough(ladder, climb(problem, seed, clock, ladder))
    return race([decide(problem, seed, clock), climbing])
