"""Batches of true states, and the records that lead back to their words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rncproof.network.arrays import Floats, Indices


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
