"""Ways to choose the states with which a beam goes on. Each finds faults that the others miss."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rncproof.network.arrays import Floats, Indices
from rncproof.prover.boxes.growth import run_starts

_PROJECTIONS = 4


class States(NamedTuple):
    """Each is its `parent` record after `steps` moves that cycle through the block `block`.

    `labels` are states of the automaton. `recent` has the last moves as digits, the last lowest.
    """

    points: Floats
    labels: Indices
    margins: Floats
    parent: Indices
    block: Indices
    steps: Indices
    depth: Indices
    recent: Indices

    @property
    def size(self) -> int:
        return len(self.labels)

    def only(self, which: Indices) -> "States":
        return States(*(column[which] for column in self))  # type: ignore[arg-type]

    @staticmethod
    def joined(batches: Sequence["States"]) -> "States":
        return States(*(np.concatenate(column) for column in zip(*batches, strict=True)))


class Records:
    """The way back from recorded states to the start, whose parent is −1. Block m is move m."""

    def __init__(self, moves: int) -> None:
        self._blocks = list(np.arange(moves)[:, None])
        self._batches: list[tuple[Indices, Indices, Indices]] = []
        self._count = 0

    def add_blocks(self, blocks: Sequence[Indices]) -> Indices:
        self._blocks += blocks
        return np.arange(len(self._blocks) - len(blocks), len(self._blocks))

    def add(self, states: States) -> Indices:
        self._batches.append((states.parent, states.block, states.steps))
        self._count += states.size
        return np.arange(self._count - states.size, self._count)

    def trail(self, states: States, which: int) -> Indices:
        parts = [np.resize(self._blocks[states.block[which]], states.steps[which])]
        record, first = states.parent[which], self._count
        # A parent is recorded before its children.
        for parents, blocks, steps in reversed(self._batches):
            first -= len(parents)
            if record >= first:
                i = record - first
                parts.append(np.resize(self._blocks[blocks[i]], steps[i]))
                record = parents[i]
        return np.concatenate(parts[::-1])


def ranks_within(groups: Indices, scores: Floats) -> tuple[Indices, Indices]:
    """All indices by group and then by score, and the rank of each in its group."""
    order = np.lexsort((scores, groups))
    places = np.arange(len(order))
    return order, places - np.maximum.accumulate(places * run_starts(groups[order]))


def best_of_each(groups: Indices, scores: Floats | Indices) -> Indices:
    order = np.lexsort((scores, groups))
    return order[run_starts(groups[order])]


def in_turns(among: Indices, labels: Indices, scores: Floats, count: int) -> Indices:
    """The labels take turns to choose their least score, so that none hides the others."""
    order, ranks = ranks_within(labels[among], scores[among])
    return among[order[np.lexsort((scores[among][order], ranks))[:count]]]


class Grid:
    """Cells of about this size in a few random directions, which is quicker than in all."""

    def __init__(self, dimension: int, size: float, random: np.random.Generator):
        few = dimension <= _PROJECTIONS
        axes = np.eye(dimension) if few else random.normal(size=(dimension, _PROJECTIONS))
        self._axes = (axes / size).astype(np.float32)
        self._salt = random.integers(1, 2**40, size=axes.shape[1])

    def cells(self, points: Floats, labels: Indices) -> Indices:
        keys: Indices = np.floor(points @ self._axes).astype(np.int64) @ self._salt + labels
        return keys


class Selector(ABC):
    def __init__(self, width: int):
        self.width = width

    @abstractmethod
    def choose(self, states: States) -> Indices: ...

    def work(self, states: States) -> float:
        return 40 + 0.25 * states.size + 0.001 * states.points.size


class LowMargins(Selector):
    """One state from each cell. With `fresh`, a cell is used only once, so the beam moves on."""

    def __init__(self, width: int, grid: Grid, fresh: bool = False):
        super().__init__(width)
        self._grid, self._fresh = grid, fresh
        self._seen: set[int] = set()

    def scores(self, states: States) -> Floats:
        return states.margins

    def choose(self, states: States) -> Indices:
        cells, scores = self._grid.cells(states.points, states.labels), self.scores(states)
        among = best_of_each(cells, scores)
        if self._fresh:
            among = among[[cell not in self._seen for cell in cells[among].tolist()]]
        chosen = in_turns(among, states.labels, scores, self.width)
        if self._fresh:
            self._seen.update(cells[chosen].tolist())
        return chosen


class Outliers(LowMargins):
    """The states furthest from the usual one of their label: drift shows before margins fall."""

    def __init__(self, width: int, grid: Grid, usual: Floats):
        super().__init__(width, grid)
        self._usual = usual

    def scores(self, states: States) -> Floats:
        offsets = states.points - self._usual[states.labels]
        scores: Floats = -np.einsum("ij,ij->i", offsets, offsets)
        return scores


class ByRecentMoves(Selector):
    """The best state for each label and each last few moves, as in Viterbi's algorithm.

    Those fix the quick neurons, so the states that compete differ only in what they remember. The
    best has the least margin or, given a direction for each label, goes furthest in that.
    """

    def __init__(self, width: int, moves: int, labels: int, directions: Floats | None = None):
        super().__init__(width)
        self._labels, self._directions = labels, directions
        self._period = moves ** max(
            1, round(np.log(max(2, width / labels)) / np.log(max(2, moves)))
        )

    def choose(self, states: States) -> Indices:
        scores = states.margins
        if self._directions is not None:
            scores = np.einsum("ij,ij->i", states.points, self._directions[states.labels])
        best = best_of_each(states.recent % self._period * self._labels + states.labels, scores)
        if len(best) > 2 * self.width:
            return in_turns(best, states.labels, states.margins, 2 * self.width)
        return best


class Novel(Selector):
    """The states furthest from those chosen before, which leads into rarely visited regions."""

    def __init__(self, width: int, dimension: int, random: np.random.Generator):
        super().__init__(width)
        self._random = random
        # Rows (−2x, |x|²), whose product with (y, 1) is |x − y|² − |y|².
        self._known = np.zeros((min(24 * width, 2048), dimension + 1), np.float32)
        self._count = 1

    def choose(self, states: States) -> Indices:
        # Without tanh, a cell state that counts would be novel for ever.
        points = np.tanh(states.points).astype(np.float32, copy=False)
        norms, known = np.einsum("ij,ij->i", points, points), self._known[: self._count]
        extended = np.column_stack([points, np.ones_like(norms)])
        parts = np.array_split(extended, 1 + states.size // 128)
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

    def work(self, states: States) -> float:
        pairs = states.size * min(self._count, len(self._known)) + 3 * min(states.size, 1024) ** 2
        return 120 + pairs * (4e-4 + 2e-5 * len(self._known[0]))
