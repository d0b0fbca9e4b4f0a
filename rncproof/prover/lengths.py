"""Proofs up to a length, and ever shorter counterexamples to meet them."""

from contextlib import closing
from copy import copy
from functools import partial

import numpy as np

from rncproof.network.structure import structure
from rncproof.prover.bounded.ladder import Ladder
from rncproof.prover.boxes.unrolling import search_unrolled
from rncproof.prover.carried.search import climb_carried
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.counterexamples.search import search_counterexample
from rncproof.prover.counterexamples.witness import Confirmer, Witness, variants
from rncproof.prover.decide import Finding, decide
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.lanes import race_on_two_cores
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work, race, slowed
from rncproof.words import Word, length, steps

# Plain unrolling suits cascades, and carried steps suit the others.
_HANDICAP = 8
# A beam this wide leaves out no short word.
_WIDEST = 1 << 16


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


class LargestLength:
    """`ladder.best` and `witness` are the best of each side, whenever `run` is interrupted."""

    def __init__(self, problem: SearchProblem, seed: int, clock: Clock):
        self.problem, self.seed, self.clock = problem, seed, clock
        self.ladder = Ladder(None, clock)
        self.witness: Witness | None = None

    def run(self) -> Work[None]:
        problem, ladder = self.problem, self.ladder
        climbing = climb(problem, self.seed, self.clock, ladder)
        with closing(decide(problem, self.seed, self.clock)) as deciding:
            found = yield from race([deciding, until_high_enough(ladder, climbing)])
        while isinstance(found, Witness):
            self.witness, ladder.horizon = found, length(found.word) - 1
            self.clock.status["shortest"] = f"a counterexample of length {ladder.horizon + 1:,}"
            if ladder.horizon < problem.ignore_empty:
                return
            shorter = partial(search_shorter, problem, self.seed, found.word)
            proving = until_high_enough(ladder, climbing)
            found = yield from race_on_two_cores(proving, shorter, self.clock, lambda _: True)
        if found is not None:
            ladder.offer(found)


def search_shorter(
    problem: SearchProblem, seed: int, word: Word, clock: Clock
) -> Work[Finding | None]:
    """A counterexample with fewer letters than `word`: near it first, and then anywhere."""
    problem = copy(problem)
    problem.max_length = length(word) - 1
    confirmer = Confirmer(TrueRuns(problem, seed + length(word)))
    trail = np.array([problem.model.letters.index(step.letter) for step in steps(word)])
    if len(trail) < 300:
        seeds = [v for v in variants(confirmer.true_runs, trail, 200) if len(v) < len(trail)]
        if witness := (yield from confirmer.descend_from(seeds)):
            return witness
    return (yield from search_counterexample(confirmer, clock, _WIDEST))
