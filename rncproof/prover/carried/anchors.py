"""Boxes that grow round true states, their *anchors*, and the rule by which images land in them.

Each box has a `scale`, in the metric. It takes in the images that are about so near and so small.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rncproof.network.arrays import Floats, Indices, as_bounds
from rncproof.network.evaluate.forms import Singles
from rncproof.prover.carried.metric import Metric
from rncproof.prover.carried.table import Table
from rncproof.prover.carried.trees import PENDING
from rncproof.prover.problem import SearchProblem

# The box of the start. No image lands in it.
START = 0

_FIRST_SCALE = 0.5
# In a state that no letter leaves, one huge box often gives the right output.
_FIRST_SCALE_OF_A_SINK = 2.0
# Times the scale: how far an image may be from the anchor, and how large if it makes the box grow.
_NEAR, SMALL = 0.8, 0.85
# Growth wastes the tree of a box that has one, so then it is cheaper to carry the image further.
_SMALL_FOR_A_SETTLED_BOX = 0.5
_CANDIDATES = 4
# A box this many times its scale owes its size to slow units, so only its ceiling can lessen it.
_OVERSIZED, _LOWER_CEILING = 4.0, 0.7


@dataclass(frozen=True)
class Images:
    """A batch of nodes. `points` are the true states that their boxes' anchors lead to."""

    nodes: Indices
    labels: Indices
    points: Floats
    bounds: Floats

    def __getitem__(self, rows: Indices) -> "Images":
        return Images(self.nodes[rows], self.labels[rows], self.points[rows], self.bounds[rows])

    @classmethod
    def joined(cls, batches: Sequence["Images"]) -> "Images":
        columns = zip(*(vars(batch).values() for batch in batches), strict=True)
        return cls(*map(np.concatenate, columns))


class Anchors(Table):
    """A box is `settled` while its tree is that of its present bounds."""

    def __init__(self, problem: SearchProblem, metric: Metric, start: Floats) -> None:
        size, states = problem.dynamics.size, len(problem.outputs)
        self.metric = metric
        self.points, self.bounds = np.zeros((0, size)), np.zeros((0, 2 * size))
        self.places = np.zeros((0, size), np.float32)
        # `origins` are the nodes whose images gave the anchors.
        self.labels, self.origins = np.zeros((2, 0), np.intp)
        # `ceilings` limit the whole size of an image that lands, its lasting part included.
        self.scales, self.ceilings, self.patience = np.zeros((3, 0))
        self.settled = np.zeros(0, dtype=bool)
        is_sink = (problem.delta == np.arange(states)).all(axis=0)
        self._first_scales = np.where(is_sink, _FIRST_SCALE_OF_A_SINK, _FIRST_SCALE)
        self.new_rows(1)
        self.points[START], self.bounds[START] = problem.dynamics.start[0], start
        self.labels[START], self.scales[START] = problem.initial, _FIRST_SCALE
        self.patience[START] = np.inf

    def land(self, images: Images, sizes: Floats) -> Indices:
        """The box that holds each image, now if not before, or `PENDING` if it is too large."""
        targets = np.full(len(sizes), PENDING)
        for label in np.unique(images.labels).tolist():
            rows = np.flatnonzero(images.labels == label)
            targets[rows] = self._choose(images[rows], sizes[rows])
        rows = np.flatnonzero(targets != PENDING)
        rows = rows[(images.bounds[rows] > self.bounds[targets[rows]]).any(axis=1)]
        np.maximum.at(self.bounds, targets[rows], images.bounds[rows])
        self.settled[targets[rows]] = False
        return targets

    def shrink(self, boxes: Indices, factor: float) -> None:
        sizes = self.metric.sizes(self.bounds[boxes], self.labels[boxes])
        is_oversized = (sizes > _OVERSIZED * self.scales[boxes]) & (
            sizes < 2 * self.ceilings[boxes]
        )
        self.scales[boxes[~is_oversized]] *= factor
        self.ceilings[boxes] = np.fmin(self.ceilings[boxes], sizes) * _LOWER_CEILING
        self.ceilings[boxes] = np.maximum(self.ceilings[boxes], SMALL * self.scales[boxes])
        self.bounds[boxes], self.settled[boxes] = as_bounds(self.points[boxes]), False

    def give_up(self, boxes: Indices, factor: float) -> None:
        """They hold nothing any more, but hand a smaller scale to the boxes that come near them."""
        sizes = self.metric.sizes(self.bounds[boxes], self.labels[boxes])
        for box, scale in zip(boxes, factor * np.fmin(self.scales[boxes], sizes), strict=True):
            others = self._of_label(self.labels[box])
            others = others[np.linalg.norm(self.places[others] - self.places[box], axis=1) <= scale]
            self.scales[others] = np.minimum(self.scales[others], scale)
        self.bounds[boxes] = -np.inf

    def holders(self, images: Images) -> tuple[Indices, Indices]:
        """For images of one label: a near box that holds each, and the nearest. Or `PENDING`."""
        holders, nearest = np.full((2, len(images.nodes)), PENDING)
        boxes = self._of_label(images.labels[0])
        places = self.metric.places(images.points, images.labels).astype(np.float32)
        for nearest in reversed(self._nearest(places, boxes)):
            held = (images.bounds <= self.bounds[nearest]).all(axis=1)
            holders[held] = nearest[held]
        return holders, nearest

    def scales_near(self, images: Images, nearest: Indices, first: float) -> Floats:
        """The scale of the nearest box, or else the share `first` of the first scale."""
        return np.where(
            nearest == PENDING, first * self._first_scales[images.labels], self.scales[nearest]
        )

    def add(self, images: Images, row: int, scale: float) -> int:
        """A box that holds only the true state of this image."""
        [box], point, label = self.new_rows(1), images.points[row], images.labels[row]
        self.points[box], self.places[box] = point, self.metric.places(point, label)
        self.bounds[box], self.labels[box] = as_bounds(point), label
        self.origins[box], self.scales[box] = images.nodes[row], scale
        self.ceilings[box], self.patience[box] = np.inf, 1
        return int(box)

    def _choose(self, images: Images, sizes: Floats) -> Indices:
        targets, nearest = self.holders(images)
        if nearest[0] == PENDING:
            if not sizes.min() <= SMALL * (scale := self._first_scales[images.labels[0]]):
                return targets
            nearest[:] = self.add(images, int(sizes.argmin()), scale)
        places, scales = self.metric.places(images.points, images.labels), self.scales[nearest]
        is_near = np.linalg.norm(places - self.places[nearest], axis=1) <= _NEAR * scales
        small = np.where(is_near & self.settled[nearest], _SMALL_FOR_A_SETTLED_BOX, SMALL)
        lands = (targets == PENDING) & (sizes <= small * scales)
        lands &= self.metric.sizes(images.bounds, images.labels) <= self.ceilings[nearest]
        targets[lands & is_near] = nearest[lands & is_near]

        strays = np.flatnonzero(lands & ~is_near)
        while len(strays):
            box, like = self.add(images, strays[0], scales[strays[0]]), nearest[strays[0]]
            self.ceilings[box], self.patience[box] = self.ceilings[like], self.patience[like]
            gaps = np.linalg.norm(places[strays] - places[strays[0]], axis=1)
            is_near = gaps <= _NEAR * self.scales[box]
            targets[strays[is_near]], strays = box, strays[~is_near]
        return targets

    def _of_label(self, label: int) -> Indices:
        """All but the start."""
        return np.flatnonzero(self.labels[1 : self.count] == label) + 1

    def _nearest(self, places: Singles, boxes: Indices) -> list[Indices]:
        """For each place the nearest of these boxes, then the second nearest, and so on."""
        # Moving the origin among them saves the few bits that these numbers have.
        anchors, places = self.places[boxes] - places[0], places - places[0]
        distances = places @ (-2 * anchors.T)
        distances += np.square(anchors).sum(axis=1)
        nearest = []
        for _ in range(min(_CANDIDATES, len(boxes))):
            columns = distances.argmin(axis=1)
            distances[np.arange(len(places)), columns] = np.inf
            nearest.append(boxes[columns])
        return nearest
