"""Turns a run that fails in floats into a short counterexample that Arb confirms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rncproof.errors import UndecidedError
from rncproof.network.arrays import Indices
from rncproof.network.evaluate.enclosure import Run, run
from rncproof.network.model import Model
from rncproof.prover.counterexamples.descent import descend
from rncproof.prover.counterexamples.trails import TrueRuns, as_table
from rncproof.prover.invariants.growth import run_starts
from rncproof.prover.scheduling.schedule import SECOND, Work
from rncproof.words import Word, length, steps

_SHRINKING_BUDGET = 0.4 * SECOND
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


def _deletions(trail: Indices) -> Iterator[tuple[int, int]]:
    """Stretches worth deleting, the longest first."""
    starts = np.flatnonzero(run_starts(trail)).tolist()
    if len(starts) > 64:
        starts = starts[:24] + starts[24 : -24 : len(starts) // 16] + starts[-24:]
    sizes = {1, 2, 3, 4, 5, 6} | {6 << k for k in range(len(trail).bit_length())}
    spans = {(start, start + size) for start in starts for size in sizes}
    spans |= {(0, end) for end in starts[1:]}
    spans |= {(start, end) for i, start in enumerate(starts) for end in starts[i + 1 : i + 9]}
    fitting = (span for span in spans if span[1] <= len(trail))
    return iter(sorted(fitting, key=lambda span: (span[0] - span[1], span[0])))


def _variants(trail: Indices, plain: Indices) -> list[Indices]:
    """Shorter words; then words with fewer special inputs, or with fewer changes of letter."""
    variants = [np.concatenate([trail[:start], trail[end:]]) for start, end in _deletions(trail)]
    starts = np.flatnonzero(run_starts(trail)).tolist()
    runs = list(zip(starts, [*starts[1:], len(trail)], strict=False))
    for start, end in runs[:32]:
        for move in (plain[trail[start]], trail[start - 1], trail[end % len(trail)]):
            if move != trail[start]:
                variants.append(trail.copy())
                variants[-1][start:end] = move
    return variants


def shrink(true_runs: TrueRuns, trail: Indices) -> Work[Indices]:
    """Greedy: tries many variants side by side, and cuts each at its first wrong output."""
    plain, budget = true_runs.dynamics.letters, _SHRINKING_BUDGET

    def size(word: Indices) -> tuple[int, int, int]:
        return len(word), int((word != plain[word]).sum()), int(run_starts(word).sum())

    # A clear failure must stay clear, or Arb might not confirm it.
    clear = true_runs.margins_along(trail[None])[-1, 0] < -1e-9
    while budget > 0:
        variants = [trail, *_variants(trail, plain)][: max(16, 2_000_000 // (len(trail) + 1))]
        wrong = true_runs.margins_along(as_table(variants)) <= (-1e-9 if clear else 0)
        work = len(trail) * (2 * true_runs.dynamics.work(len(variants)) + 10) + 10 * len(variants)
        budget -= work
        yield work
        cut = [v[: int(at.argmax())] for v, at in zip(variants, wrong.T, strict=True) if at.any()]
        best = min(cut, key=size, default=trail)
        if size(best) >= size(trail):
            break
        trail = best
    return trail


class Confirmer:
    """Each false alarm doubles the number of further alarms that are passed over."""

    def __init__(self, true_runs: TrueRuns):
        self.true_runs = true_runs
        self.false_alarms = self._skips = 0

    def is_ready(self) -> bool:
        self._skips -= 1
        return self._skips < 0

    def has_given_up(self) -> bool:
        return self.false_alarms > _MOST_FALSE_ALARMS

    def descend_from(self, seeds: Sequence[Indices]) -> Work[Witness | None]:
        trail = yield from descend(self.true_runs, seeds)
        return None if trail is None else (yield from self.confirm(trail))

    def confirm(self, trail: Indices) -> Work[Witness | None]:
        problem = self.true_runs.problem
        shrunk = yield from shrink(self.true_runs, trail)
        for candidate in (shrunk,) if shrunk is trail else (shrunk, trail):
            word = self.true_runs.word(candidate)
            expected = problem.automaton.output_on(step.letter for step in steps(word))
            outcome = rigorous_run(problem.model, word)
            if outcome and expected is not None and outcome.label != expected:
                return Witness(word, outcome)
            yield 4 * len(candidate) * problem.exact_step_work
        self.false_alarms += 1
        self._skips = 2**self.false_alarms
        return None
