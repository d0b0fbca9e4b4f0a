"""Batches of true states, the way back to their words, and how a beam chooses among them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rncproof.network.arrays import Floats, Indices, run_starts
from rncproof.prover.scheduling.schedule import Work

_PROJECTIONS = 4
_MOST_FITS = 16


class Batch(NamedTuple):
    """Runs. Each follows the record `parent` by `move`, after `depth` letters in all."""

    points: Floats
    states: Indices
    margins: Floats
    parent: Indices
    move: Indices
    depth: Indices

    @property
    def size(self) -> int:
        return len(self.states)

    def only(self, which: Indices) -> "Batch":
        return Batch(*(column[which] for column in self))  # type: ignore[arg-type]

    @staticmethod
    def joined(batches: Sequence["Batch"]) -> "Batch":
        return Batch(*(np.concatenate(column) for column in zip(*batches, strict=True)))


class Records:
    """A tree of words. Each is its parent's word and a column of moves. −1 stands for none."""

    def __init__(self) -> None:
        self._tables: list[tuple[Indices, Indices]] = []
        self._count = 0

    def add(self, parents: Indices, table: Indices) -> Indices:
        self._tables.append((parents, table))
        self._count += len(parents)
        return np.arange(self._count - len(parents), self._count)

    def moves(self, batch: Batch, which: int) -> Indices:
        parts, record, first = [batch.move[[which]]], batch.parent[which], self._count
        # A parent is recorded before its children.
        for parents, table in reversed(self._tables):
            first -= len(parents)
            if record >= first:
                parts.append(table[:, record - first])
                record = parents[record - first]
        moves = np.concatenate(parts[::-1])
        return moves[moves >= 0][: batch.depth[which]]


def best_of_each(groups: Indices, scores: Floats | Indices) -> Indices:
    """The index of the least score in each group."""
    order = np.lexsort((scores, groups))
    return order[run_starts(groups[order])]


def in_turns(among: Indices, groups: Indices, scores: Floats, count: int) -> Indices:
    """The groups take turns to choose their least score, so that none hides the others."""
    order = among[np.lexsort((scores[among], groups[among]))]
    places = np.arange(len(order))
    ranks = places - np.maximum.accumulate(places * run_starts(groups[order]))
    return order[np.lexsort((scores[order], ranks))[:count]]


class Grid:
    """Cells of about this size in a few random directions, which is quicker than in all."""

    def __init__(self, dimension: int, size: float, random: np.random.Generator):
        few = dimension <= _PROJECTIONS
        axes = np.eye(dimension) if few else random.normal(size=(dimension, _PROJECTIONS))
        self._axes = (axes / size).astype(np.float32)
        self._salt = random.integers(1, 2**40, size=axes.shape[1])

    def cells(self, points: Floats, states: Indices) -> Indices:
        keys: Indices = np.floor(points @ self._axes).astype(np.int64) @ self._salt + states
        return keys


class UsualStates:
    """The mean and covariance of sampled true states, for each state of the automaton."""

    def __init__(self) -> None:
        self._fits: dict[int, tuple[Floats, Floats]] = {}

    def fit(self, points: Floats, states: Indices) -> Work[None]:
        """The sample's first quarter is left out, since its runs are still near the start."""
        first, size = len(states) // 4, points.shape[1]
        places, states = np.nan_to_num(np.tanh(points[first:])), states[first:]
        for state, count in Counter(states.tolist()).most_common(_MOST_FITS):
            yield 200 + size**2 * (0.2 + (size + count / 20) / 5000)
            mean = places[states == state].mean(axis=0)
            offsets = places[states == state] - mean
            variances, axes = np.linalg.eigh(offsets.T.astype(float) @ offsets)
            deviations = np.sqrt(variances + 0.05 * variances.mean() + 1e-9)
            self._fits[state] = mean, (axes / deviations).astype(np.float32)

    def nearness(self, batch: Batch) -> Floats:
        """The Mahalanobis distance, negated. A fault often starts in a direction seldom taken."""
        places, distances = np.tanh(batch.points), np.zeros(batch.size)
        for state, (mean, whitening) in self._fits.items():
            own = batch.states == state
            distances[own] = np.linalg.norm((places[own] - mean) @ whitening, axis=1)
        return -distances


class Lowest:
    """The runs with the lowest scores, and at most one from each cell of a grid."""

    def __init__(self, width: int, score: Callable[[Batch], Floats], grid: Grid):
        self.width, self._score, self._grid = width, score, grid

    def choose(self, batch: Batch) -> Indices:
        scores = self._score(batch)
        distinct = best_of_each(self._grid.cells(batch.points, batch.states), scores)
        return in_turns(distinct, batch.states, scores, self.width)

    def work(self, batch: Batch) -> float:
        return 50 + 0.25 * batch.size + 0.003 * batch.points.size


class Novel:
    """The states furthest from those chosen before: drift shows there before margins fall."""

    def __init__(self, width: int, dimension: int, random: np.random.Generator):
        self.width, self._random = width, random
        # Rows (−2x, |x|²), whose product with (y, 1) is |x − y|² − |y|².
        self._known = np.zeros((min(24 * width, 2048), dimension + 1), np.float32)
        self._count = 1

    def choose(self, batch: Batch) -> Indices:
        # Without tanh, a cell state that counts would be novel for ever.
        points = np.tanh(batch.points).astype(np.float32, copy=False)
        norms, known = np.einsum("ij,ij->i", points, points), self._known[: self._count]
        extended = np.column_stack([points, np.ones_like(norms)])
        parts = np.array_split(extended, 1 + batch.size // 128)
        distances = np.concatenate([(part @ known.T).min(axis=1) for part in parts]) + norms
        far = np.argsort(-distances, kind="stable")[: min(3 * self.width, 1024)]
        between = norms[far] - 2 * points[far] @ points[far].T
        between[~np.tri(len(far), k=-1, dtype=bool)] = np.inf
        distances = np.minimum(distances[far], between.min(axis=1) + norms[far])
        chosen = far[np.argsort(-distances, kind="stable")[: self.width]]
        slots = self._count + np.arange(len(chosen))
        full = slots >= len(self._known)
        slots[full] = self._random.integers(len(self._known), size=int(full.sum()))
        self._known[slots] = np.column_stack([-2 * points[chosen], norms[chosen]])
        self._count += len(chosen)
        return chosen

    def work(self, batch: Batch) -> float:
        pairs = batch.size * min(self._count, len(self._known)) + 3 * min(batch.size, 1024) ** 2
        return 120 + pairs * (4e-4 + 2e-5 * len(self._known[0]))
