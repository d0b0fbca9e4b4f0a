"""Turns a closed growth into the `invariant` of a certificate: merges its boxes, and writes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rncproof.certificate.evidence import Bounds, Box, BoxInvariant, Cut, InputSplit, Tree
from rncproof.exact import format_number
from rncproof.network.arrays import Floats, Indices
from rncproof.network.dynamics import Move
from rncproof.prover.boxes.growth import LEAST_MARGIN, Growth, fails, grow
from rncproof.prover.problem import FoundInvariant
from rncproof.prover.scheduling.schedule import Work, within


@dataclass(frozen=True)
class GrownBoxes(FoundInvariant):
    growth: Growth

    def compacted(self, budget: float) -> Work["GrownBoxes"]:
        return GrownBoxes((yield from compact(self.growth, budget)))

    def written(self) -> BoxInvariant:
        return _box_invariant(self.growth)


class _Compactor:
    def __init__(self, growth: Growth, pinned: Indices):
        layout, reached = growth.layout, growth.reached
        margin = layout.problem.output_margins.box_margins(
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


def compact(growth: Growth, budget: float) -> Work[Growth]:
    """Merges boxes, and then shortens numbers, as long as growth closes with half the margin."""
    start = growth.layout.start_pieces().box
    compactor = _Compactor(growth, start if growth.layout.problem.ignore_empty else start[:0])
    yield from within(budget, compactor.merge_all())
    yield from within(budget / 2, compactor.shorten())
    return compactor.best


def written_bounds(box: Floats) -> Bounds:
    """`repr` is the shortest decimal that rounds to the float."""
    return tuple([(repr(0.0 - low), repr(0.0 + high)) for high, low in box.reshape(-1, 2).tolist()])


class _Writer:
    """Rebuilds the trees from the final boxes, and numbers only the boxes that they lead to."""

    def __init__(self, growth: Growth):
        self.layout, self.boxes = growth.layout, growth.boxes
        self.numbers: dict[int, int] = {}
        self.order: list[int] = []

    def number(self, box: int) -> int:
        if box not in self.numbers:
            self.numbers[box] = len(self.order)
            self.order.append(box)
        return self.numbers[box]

    def target(self, image: Floats, node: int) -> Tree:
        forest = self.layout.forest
        while (i := int(forest.coordinate[node])) >= 0:
            at, low = float(forest.at[node]), int(forest.link[node])
            above, below = image[2 * i] - at, image[2 * i + 1] + at
            if min(above, below) > forest.leeway[node]:
                under, over = image.copy(), image.copy()
                under[2 * i], over[2 * i + 1] = at, -at
                sides = self.target(under, low), self.target(over, low + 1)
                if sides[0] == sides[1]:
                    return sides[0]
                return Cut(i, repr(at), *sides)
            node = low + int(above > below)
        return self.number(int(forest.link[node]))

    def steps(self, box: int) -> tuple[Tree, ...]:
        layout = self.layout
        parts: dict[int, list[tuple[Move, Tree]]] = {}
        images, roots = layout.images(self.boxes[[box]]), layout.roots[:, box].tolist()
        for move, image, root in zip(layout.dynamics.moves, images, roots, strict=True):
            tree = None if root < 0 else self.target(image, root)
            parts.setdefault(move.letter, []).append((move, tree))
        return tuple(map(step_tree, parts.values()))


def halves(move: Move, i: int) -> list[Move]:
    """Along input i."""
    (low, high), before, after = move.inputs[i], move.inputs[:i], move.inputs[i + 1 :]
    parts = (low, (low + high) / 2), ((low + high) / 2, high)
    return [replace(move, inputs=(*before, part, *after)) for part in parts]


def step_tree(parts: Sequence[tuple[Move, Tree]]) -> Tree:
    """Recovers the halvings that divided a letter's input box into these parts."""
    if len(parts) == 1 or parts[0][1] is None:
        return parts[0][1]
    for i in range(len(parts[0][0].inputs)):
        low, high = parts[0][0].inputs[i][0], parts[-1][0].inputs[i][1]
        at = (low + high) / 2
        count = sum(move.inputs[i][1] <= at for move, _ in parts)
        if 0 < count < len(parts) and all(move.inputs[i][0] >= at for move, _ in parts[count:]):
            sides = step_tree(parts[:count]), step_tree(parts[count:])
            return InputSplit(i, format_number(at), *sides)
    raise AssertionError("the parts of a letter come from halving it")


def _box_invariant(growth: Growth) -> BoxInvariant:
    writer, layout = _Writer(growth), growth.layout
    start: Tree | tuple[Tree, ...]
    if layout.problem.ignore_empty:
        start = writer.steps(int(layout.start_pieces().box[0]))
    else:
        start = writer.target(layout.dynamics.first_box()[0], layout.problem.initial)
    boxes = tuple(
        Box(int(layout.labels[box]), written_bounds(growth.boxes[box]), writer.steps(box))
        for box in writer.order  # Grows while it is read.
    )
    return BoxInvariant(start, boxes)
