"""Proofs up to a length, and ever shorter counterexamples to meet them."""

from contextlib import closing
from functools import partial

from rncproof.automata.moore import Moore
from rncproof.network.structure import structure
from rncproof.prover.boxes.unrolling import search_unrolled
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.counterexamples.search import search_counterexample
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.decide import Finding, decide
from rncproof.prover.forms.search import climb_carried
from rncproof.prover.found import LongestProof
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.lanes import race_on_two_cores
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work, race, slowed
from rncproof.words import length

# Plain unrolling suits cascades, and carried steps suit the others.
_HANDICAP = 8
# A beam this wide leaves out no short word.
_WIDEST = 1 << 16


def climb(
    problem: SearchProblem, seed: int, clock: Clock, proofs: LongestProof
) -> Work[Witness | None]:
    """Offers ever longer proofs, until it meets a counterexample or gives up."""
    carried = climb_carried(Confirmer(TrueRuns(problem, seed)), seed, proofs)
    if not isinstance(problem.automaton, Moore):
        return (yield from carried)
    unrolled = search_unrolled(Confirmer(TrueRuns(problem, seed)), proofs)
    if structure(problem.model).order is not None:
        return (yield from race([unrolled, slowed(_HANDICAP, carried)], [0, SECOND]))
    return (yield from race([slowed(_HANDICAP, unrolled), carried], [0, SECOND / 10]))


def until_horizon(proofs: LongestProof, climbing: Work[Witness | None]) -> Work[Finding | None]:
    """A proof or a counterexample up to the horizon. `climbing` can be taken up again."""
    while not proofs.reaches_horizon:
        try:
            yield next(climbing)
        except StopIteration as stop:
            witness: Witness | None = stop.value
            return proofs.best if proofs.reaches_horizon else witness
    return proofs.best


def decide_up_to(problem: SearchProblem, seed: int, clock: Clock) -> Work[Finding | None]:
    """A proof that reaches `problem.max_length`, or a counterexample that is no longer."""
    proofs = LongestProof(problem.max_length, clock)
    climbing = until_horizon(proofs, climb(problem, seed, clock, proofs))
    return race([decide(problem, seed, clock), climbing])


class LargestLength:
    """`proofs.best` and `witness` are the best of each side, whenever `run` is interrupted."""

    def __init__(self, problem: SearchProblem, seed: int, clock: Clock):
        self.problem, self.seed, self.clock = problem, seed, clock
        self.proofs = LongestProof(None, clock)
        self.witness: Witness | None = None

    def run(self) -> Work[None]:
        problem, proofs = self.problem, self.proofs
        climbing = climb(problem, self.seed, self.clock, proofs)
        with closing(decide(problem, self.seed, self.clock)) as deciding:
            found = yield from race([deciding, until_horizon(proofs, climbing)])
        while isinstance(found, Witness):
            if self.witness and self.witness.survives_rounding and not found.survives_rounding:
                found = yield from until_horizon(proofs, climbing)
                continue
            self.witness, proofs.horizon = found, length(found.word) - 1
            self.clock.status["shortest"] = f"a counterexample of length {proofs.horizon + 1:,}"
            if proofs.horizon < problem.ignore_empty:
                return
            shorter = partial(_shorter, problem, self.seed, proofs.horizon)
            proving = until_horizon(proofs, climbing)
            found = yield from race_on_two_cores(proving, shorter, self.clock, lambda _: True)
        if found is not None:
            proofs.offer(found)


def _shorter(problem: SearchProblem, seed: int, limit: int, clock: Clock) -> Work[Finding | None]:
    """A counterexample of at most `limit` letters."""
    confirmer = Confirmer(TrueRuns(problem, seed + limit))
    confirmer.longest = limit
    return (yield from search_counterexample(confirmer, clock, _WIDEST))
