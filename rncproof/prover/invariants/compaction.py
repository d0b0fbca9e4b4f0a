"""Makes an invariant smaller: merges boxes, and then shortens numbers.

Each change is followed by growth, and kept only if that closes with half the margin left.
"""

from dataclasses import replace

import numpy as np

from rncproof.network.arrays import Indices
from rncproof.prover.invariants.growth import LEAST_MARGIN, Growth, fails, grow
from rncproof.prover.scheduling.schedule import Work, within


class _Compactor:
    def __init__(self, growth: Growth, pinned: Indices):
        layout, reached = growth.layout, growth.reached
        margin = layout.output_margins.box_margins(
            growth.boxes[reached], layout.labels[reached]
        ).min()
        least = max(LEAST_MARGIN, min(float(margin) / 2, 1e20))
        self.best = replace(growth, layout=replace(layout, least_margin=least))
        self.pinned = pinned
        self.refused: set[tuple[int, int]] = set()

    def candidates(self) -> Work[list[tuple[int, int]]]:
        """Disjoint pairs of near neighbours whose hull has the right output, the nearest first."""
        layout, boxes = self.best.layout, self.best.boxes
        alive = np.setdiff1d(self.best.reached, self.pinned)
        found = []
        for label in np.unique(layout.labels[alive]):
            group = alive[layout.labels[alive] == label]
            bounds, norms = boxes[group], np.square(boxes[group]).sum(axis=1)
            for first in range(0, len(group) if len(group) > 1 else 0, 256):
                rows = np.arange(first, min(first + 256, len(group)))
                distance = norms - 2 * bounds[rows] @ bounds.T
                distance[rows - first, rows] = np.inf
                count = min(3, len(group) - 1)
                near = np.argpartition(distance, count - 1, axis=1)[:, :count]
                found.append(np.stack([np.repeat(group[rows], count), group[near.ravel()]], axis=1))
                yield 60 + 0.01 * distance.size
        if not found:
            return []
        pairs = np.unique(np.sort(np.concatenate(found), axis=1), axis=0)
        one, other = boxes[pairs[:, 0]], boxes[pairs[:, 1]]
        hulls = np.maximum(one, other)
        growth = np.minimum((hulls - one).sum(axis=1), (hulls - other).sum(axis=1))
        order = np.argsort(growth, kind="stable")
        order = order[~fails(layout, hulls[order], layout.labels[pairs[order, 0]])]
        chosen, used = [], set[int]()
        for a, b in pairs[order].tolist():
            if (a, b) not in self.refused and used.isdisjoint((a, b)):
                chosen.append((a, b))
                used.update((a, b))
        return chosen

    def merge(self, pairs: list[tuple[int, int]]) -> Work[bool]:
        layout, boxes = self.best.layout, self.best.boxes.copy()
        kept, dropped = np.array(pairs, dtype=np.intp).T
        box_of = np.arange(len(boxes))
        box_of[dropped] = kept
        boxes[kept], boxes[dropped] = np.maximum(boxes[kept], boxes[dropped]), -np.inf
        merged = replace(layout, forest=layout.forest.renumbered(box_of))
        yield 150 + 0.002 * boxes.size
        return self._keep((yield from grow(merged, boxes, kept)))

    def merge_all(self) -> Work[None]:
        """Tries ever more pairs at once while that works, and fewer when it does not."""
        while pairs := (yield from self.candidates()):
            batch = 1 + len(pairs) // 8
            while pairs:
                if (yield from self.merge(pairs[:batch])):
                    pairs, batch = pairs[batch:], batch + 1 + batch // 2
                elif min(batch, len(pairs)) > 1:
                    batch = min(batch, len(pairs)) // 2
                else:
                    self.refused.add(pairs.pop(0))

    def shorten(self) -> Work[None]:
        while self.best.layout.decimals > 2:
            layout = replace(self.best.layout, decimals=self.best.layout.decimals - 1)
            boxes = layout.rounded(self.best.boxes)
            if not self._keep((yield from grow(layout, boxes, self.best.reached))):
                break

    def _keep(self, growth: Growth) -> bool:
        if growth.closed:
            self.best = growth
        return growth.closed


def compact(growth: Growth, ignore_empty: bool, budget: float) -> Work[Growth]:
    start = growth.layout.start_pieces().box
    compactor = _Compactor(growth, start if ignore_empty else start[:0])
    yield from within(budget, compactor.merge_all())
    yield from within(budget / 2, compactor.shorten())
    return compactor.best
