"""Races the searches for proofs up to a length."""

from rncproof.prover.bounded.ladder import Ladder
from rncproof.prover.bounded.unrolling import search_unrolled
from rncproof.prover.decide import Finding, decide
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Clock, Work, race


def climb(problem: SearchProblem, seed: int, clock: Clock, ladder: Ladder) -> Work[None]:
    """Offers ever longer proofs to the ladder."""
    yield from search_unrolled(problem, ladder)


def until_high_enough(ladder: Ladder, climbing: Work[None]) -> Work[Finding | None]:
    """The proof that reaches the horizon, if one does. `climbing` can be taken up again."""
    while not ladder.is_high_enough:
        if (work := next(climbing, None)) is None:
            break
        yield work
    return ladder.best if ladder.is_high_enough else None


def decide_up_to(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    """A proof that reaches `problem.max_length`, or a counterexample that is no longer."""
    ladder = Ladder(problem.max_length, clock)
    climbing = until_high_enough(ladder, climb(problem, seed, clock, ladder))
    return race([decide(problem, seed, clock), climbing])
