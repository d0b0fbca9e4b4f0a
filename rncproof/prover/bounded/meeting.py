"""Ever longer proofs and ever shorter counterexamples, until the two meet."""

from contextlib import closing
from copy import copy
from functools import partial

import numpy as np

from rncproof.prover.bounded.ladder import Ladder
from rncproof.prover.bounded.lengths import climb, until_high_enough
from rncproof.prover.counterexamples.exploration import search_counterexample
from rncproof.prover.counterexamples.shrinking import variants
from rncproof.prover.counterexamples.trails import TrueRuns
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.decide import Finding, decide
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.lanes import race_on_two_cores
from rncproof.prover.scheduling.schedule import Clock, Work, race
from rncproof.words import Word, length, steps

# A beam this wide leaves out no short word.
_WIDEST = 1 << 16


class Meeting:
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
