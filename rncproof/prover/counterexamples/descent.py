"""Mutates the words with the least margins, in the hope of driving one below zero.

The beam can only extend a word. This changes its early letters too, for their effect on its end.
"""

from collections.abc import Sequence

import numpy as np

from rncproof.network.arrays import Indices
from rncproof.prover.counterexamples.trails import TrueRuns, as_table
from rncproof.prover.scheduling.schedule import Work

_LONGEST = 300
# Margins are often least near the start, where the beam tries every word anyway.
SHORTEST = 6
_SURVIVORS = 16
_OFFSPRING = 128
_PATIENCE = 5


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
