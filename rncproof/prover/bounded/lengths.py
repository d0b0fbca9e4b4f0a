"""Races the searches for proofs up to a length."""

from rncproof.prover.bounded.ladder import Ladder
from rncproof.prover.bounded.unrolling import search_unrolled
from rncproof.prover.counterexamples.trails import TrueRuns
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.decide import Finding, decide
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Clock, Work, race


def climb(problem: SearchProblem, seed: int, clock: Clock, ladder: Ladder) -> Work[Witness | None]:
    """Offers ever longer proofs to the ladder, until it meets a counterexample or gives up."""
    return (yield from search_unrolled(Confirmer(TrueRuns(problem, seed)), ladder))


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
