"""Turns a run that fails in floats into a short counterexample that Arb confirms."""

from collections.abc import Sequence
from dataclasses import dataclass

from rncproof.errors import UndecidedError
from rncproof.network.arrays import Indices
from rncproof.network.evaluate.enclosure import Run, run
from rncproof.network.model import Model
from rncproof.prover.counterexamples.descent import descend
from rncproof.prover.counterexamples.shrinking import shrink
from rncproof.prover.counterexamples.trails import TrueRuns
from rncproof.prover.scheduling.schedule import SECOND, Work, slowed
from rncproof.words import Word, length, steps

# By so much a margin may differ between two evaluations in float64.
_ROUNDING = 1e-9
_MOST_FALSE_ALARMS = 16


@dataclass(frozen=True)
class Witness:
    """A word on which the network differs from the automaton, and the bits that show it."""

    word: Word
    run: Run


def rigorous_run(model: Model, word: Word) -> Run | None:
    try:
        # More bits cost more, so a long word gets fewer.
        return run(model, word, max_precision=4096 if length(word) < 5000 else 512)
    except UndecidedError:
        return None


class Confirmer:
    """Each false alarm doubles the number of further alarms that are passed over."""

    def __init__(self, true_runs: TrueRuns):
        self.true_runs, self.longest = true_runs, true_runs.problem.longest_word
        self.false_alarms = self._skips = 0

    def is_ready(self) -> bool:
        self._skips -= 1
        return self._skips < 0

    def has_given_up(self) -> bool:
        return self.false_alarms > _MOST_FALSE_ALARMS

    def descend_from(self, seeds: Sequence[Indices]) -> Work[Witness | None]:
        trail = yield from descend(self.true_runs, seeds, self.longest)
        return None if trail is None else (yield from self.confirm(trail))

    def confirm(self, trail: Indices) -> Work[Witness | None]:
        """A counterexample of at most `longest` letters, if this trail leads to one."""
        true_runs, problem = self.true_runs, self.true_runs.problem
        margin = yield from self._margin(trail)
        if not margin > _ROUNDING:
            # The race is as good as won, so the other searches need not have their share.
            shrunk = yield from slowed(0.05, shrink(true_runs, trail, margin))
            if len(shrunk) > self.longest:
                yield SECOND / 10
                return None
            for candidate in (shrunk,) if shrunk is trail else (shrunk, trail):
                if (
                    len(candidate) > self.longest
                    or (yield from self._margin(candidate)) > _ROUNDING
                ):
                    continue
                word = true_runs.word(candidate)
                expected = problem.automaton.output_on(step.letter for step in steps(word))
                outcome = rigorous_run(problem.model, word)
                if outcome and expected is not None and outcome.label != expected:
                    return Witness(word, outcome)
                yield 4 * len(candidate) * problem.exact_step_work
        self.false_alarms += 1
        self._skips = 2**self.false_alarms
        return None

    def _margin(self, trail: Indices) -> Work[float]:
        work = self.true_runs.margins_in_turns(trail[None], self.true_runs.precise)
        margins = yield from slowed(0.2, work)
        return float(margins[-1, 0])
