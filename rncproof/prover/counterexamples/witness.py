"""Turns a run that fails in floats into a short counterexample that Arb confirms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rncproof.errors import UndecidedError
from rncproof.network.arrays import Indices
from rncproof.network.evaluate.enclosure import Run, run
from rncproof.network.model import Model
from rncproof.prover.boxes.growth import run_starts
from rncproof.prover.counterexamples.runs import TrueRuns, as_table
from rncproof.prover.scheduling.schedule import SECOND, Work, slowed
from rncproof.words import Word, length, steps

_LONGEST = 300
# Margins are often least near the start, where the beam tries every word anyway.
SHORTEST = 6
_SURVIVORS = 16
_OFFSPRING = 128
_PATIENCE = 5
_BUDGET = 0.25 * SECOND
# A clear failure must stay clear, or a better arithmetic might not confirm it.
_CLEAR_IN_FLOAT64, _CLEAR_IN_FLOAT32 = -1e-9, -1e-3
# By so much a margin may differ between two evaluations in float64.
_ROUNDING = 1e-9
_MOST_FALSE_ALARMS = 16


def _mutants(words: Indices, moves: int, random: np.random.Generator) -> Indices:
    """Replaces one short stretch of each word by a repeated block: of new moves, or of its own."""
    count, lengths = len(words), (words >= 0).sum(axis=1, keepdims=True)

    def small(mean: float) -> Indices:
        return random.geometric(1 / (1 + mean), size=(count, 1)) - 1

    start = np.where(small(2) > 0, random.integers(lengths + 1), np.maximum(lengths - small(3), 0))
    removed = np.minimum(small(1), lengths - start)
    period = 1 + np.minimum(small(0.7), 3)
    inserted = period * np.where(small(0.5) > 0, small(6), small(1))
    place = np.arange(min(int((lengths - removed + inserted).max()) + 1, _LONGEST))
    phase = (place - start) % period
    inside = (place >= start) & (place < start + inserted)
    source = np.where(place < start, place, place - inserted + removed)
    source = np.where(inside, start - period + phase, source)
    copied = np.take_along_axis(words, np.clip(source, 0, words.shape[1] - 1), axis=1)
    fresh = np.take_along_axis(random.integers(moves, size=(count, 4)), phase, axis=1)
    return np.where(inside & ((small(1) > 0) | (start < period)), fresh, copied)


def descend(
    true_runs: TrueRuns, seeds: Sequence[Indices], longest: int = _LONGEST
) -> Work[Indices | None]:
    """A word whose output is wrong in floats, or None once the least margin stops falling."""
    random, moves = true_runs.random, len(true_runs.dynamics.moves)
    survivors = [
        np.concatenate([seed, random.integers(moves, size=max(0, SHORTEST - len(seed)))])
        for seed in seeds
        if len(seed) < _LONGEST
    ]
    best, idle = np.inf, 0
    while survivors and longest >= SHORTEST and idle < _PATIENCE:
        parents = as_table(survivors)[random.integers(len(survivors), size=_OFFSPRING)]
        words = as_table([*survivors, *_mutants(parents, moves, random)])[:, :longest]
        margins = yield from true_runs.margins_in_turns(words, true_runs.quick)
        yield 900
        if not margins.min() >= 0:
            end, word = np.unravel_index(margins.argmin(), margins.shape)
            trail: Indices = words[word, :end]
            return trail[trail >= 0]
        # A little pressure against length keeps words from swelling for no gain.
        scores = margins * (1 + 2e-4 * np.arange(len(margins))[:, None])
        scores[:SHORTEST] = scores[1:][words.T < 0] = np.inf
        ends, least = scores.argmin(axis=0), scores.min(axis=0)
        idle = 0 if least.min() < 0.99 * best else idle + 1
        best = min(best, least.min())
        # Words with nearly the same margin are mostly the same word.
        order = np.argsort(least, kind="stable")
        distinct = np.unique(np.round(np.log(least[order] + 1e-300) * 200), return_index=True)[1]
        survivors = [words[i, : ends[i]] for i in order[distinct[:_SURVIVORS]]]
    return None


def _deletions(trail: Indices, labels: list[int]) -> Iterator[tuple[int, int]]:
    """Stretches worth deleting: first the loops of the automaton, and of those the longest."""
    starts = np.flatnonzero(run_starts(trail)).tolist()
    if len(starts) > 64:
        starts = starts[:24] + starts[24 : -24 : len(starts) // 16] + starts[-24:]
    sizes = {1, 2, 3, 4, 5, 6} | {6 << k for k in range(len(trail).bit_length())}
    spans = {(start, start + size) for start in starts for size in sizes}
    spans |= {(0, end) for end in starts[1:]}
    spans |= {(start, end) for i, start in enumerate(starts) for end in starts[i + 1 : i + 9]}
    fitting = (span for span in spans if span[1] <= len(trail))
    return iter(sorted(fitting, key=lambda s: (labels[s[0]] != labels[s[1]], s[0] - s[1], s[0])))


def variants(true_runs: TrueRuns, trail: Indices, count: int) -> list[Indices]:
    """Shorter words; then words with fewer special inputs, or with fewer changes of letter."""
    labels, delta = [true_runs.problem.initial], true_runs.delta.tolist()
    for move in trail.tolist():
        labels.append(delta[move][labels[-1]])
    spans = list(_deletions(trail, labels))
    if len(spans) > count:
        # Of too many, a sample that favours the loops.
        odds = np.array([1 if labels[i] == labels[j] else 0.1 for i, j in spans])
        picks = true_runs.random.choice(len(spans), count, replace=False, p=odds / odds.sum())
        spans = [spans[i] for i in np.sort(picks)]
    words = [np.concatenate([trail[:start], trail[end:]]) for start, end in spans]
    starts = np.flatnonzero(run_starts(trail)).tolist()
    runs = list(zip(starts, [*starts[1:], len(trail)], strict=False))
    for start, end in runs[: min(32, count // 8)]:
        plain = true_runs.dynamics.letters[trail[start]]
        for move in (plain, trail[start - 1], trail[end % len(trail)]):
            if move != trail[start]:
                words.append(trail.copy())
                words[-1][start:end] = move
    return words


def shrink(true_runs: TrueRuns, trail: Indices, margin: float) -> Work[Indices]:
    """Greedy: tries many variants side by side, and cuts each at its first wrong output.

    `margin` is the trail's own. Each letter saved is one less to confirm and to check.
    """
    plain, is_clear = true_runs.dynamics.letters, margin < 2 * _CLEAR_IN_FLOAT32
    quick = true_runs.quick if is_clear else true_runs.precise
    limit = (
        _CLEAR_IN_FLOAT32 if quick.is_single else _CLEAR_IN_FLOAT64 * (margin < _CLEAR_IN_FLOAT64)
    )
    budget = _BUDGET + len(trail) * true_runs.problem.exact_step_work / 3
    word_work = quick.work(1000) / 1000 + 0.1

    def size(word: Indices) -> tuple[int, int, int]:
        return len(word), int((word != plain[word]).sum()), int(run_starts(word).sum())

    while budget > 0:
        count = max(16, int(budget / 5 / (word_work * (len(trail) + 1))))
        words = [trail, *variants(true_runs, trail, count)]
        margins = yield from true_runs.margins_in_turns(as_table(words), quick)
        budget -= len(trail) * (quick.work(len(words)) + 0.1 * len(words) + 10) + 10 * len(words)
        yield 10 * len(words)
        wrong = (margins <= limit).T
        cut = [word[: int(at.argmax())] for word, at in zip(words, wrong, strict=True) if at.any()]
        best = min(cut, key=size, default=trail)
        if size(best) < size(trail):
            trail = best
        elif len(words) <= count:
            break
        else:
            budget /= 2
            if budget < _BUDGET / 4:
                break
    return trail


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
