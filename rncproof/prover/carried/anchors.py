"""Boxes that grow round true states, their *anchors*, and the rule by which images land in them.

Each box has a `scale`, in the metric. It takes in the images that are about so near and so small.
"""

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

FIRST_SCALE = 0.5
# In a state that no letter leaves, one huge box often gives the right output.
FIRST_SCALE_OF_A_SINK = 2.0
# Times the scale: how far an image may be from the anchor, and how large if it makes the box grow.
NEAR, SMALL = 0.8, 0.85
# Growth wastes the tree of a box that has one, so then it is cheaper to carry the image further.
SMALL_FOR_A_SETTLED_BOX = 0.5
CANDIDATES = 4
# A box this many times its scale owes its size to slow units, so only its ceiling can lessen it.
OVERSIZED, LOWER_CEILING = 4.0, 0.7


@dataclass(frozen=True)
class Images:
    """A batch of nodes. `points` are the true states that their boxes' anchors lead to."""

    nodes: Indices
    labels: Indices
    points: Floats
    bounds: Floats

    def __getitem__(self, rows: Indices) -> "Images":
        return Images(self.nodes[rows], self.labels[rows], self.points[rows], self.bounds[rows])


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
        self._by_label = [self.labels] * states
        is_sink = (problem.delta == np.arange(states)).all(axis=0)
        self._first_scales = [FIRST_SCALE_OF_A_SINK if sink else FIRST_SCALE for sink in is_sink]
        self.new_rows(1)
        self.points[START], self.bounds[START] = problem.dynamics.start[0], start
        self.labels[START], self.scales[START] = problem.initial, FIRST_SCALE
        self.patience[START] = np.inf

    def land(self, images: Images, sizes: Floats) -> Indices:
        """The box that holds each image, now if not before, or `PENDING` if it is too large."""
        targets = np.full(len(sizes), PENDING)
        for label in np.unique(images.labels).tolist():
            rows = np.flatnonzero(images.labels == label)
            if len(boxes := self._by_label[label]):
                rows = rows[sizes[rows] < 4 * self.scales[boxes].max()]
            if len(rows):
                targets[rows] = self._choose(label, images[rows], sizes[rows])
        rows = np.flatnonzero(targets != PENDING)
        rows = rows[(images.bounds[rows] > self.bounds[targets[rows]]).any(axis=1)]
        np.maximum.at(self.bounds, targets[rows], images.bounds[rows])
        self.settled[targets[rows]] = False
        return targets

    def shrink(self, boxes: Indices, factor: float) -> None:
        sizes = self.metric.sizes(self.bounds[boxes], self.labels[boxes])
        is_oversized = (sizes > OVERSIZED * self.scales[boxes]) & (sizes < 2 * self.ceilings[boxes])
        self.scales[boxes[~is_oversized]] *= factor
        self.ceilings[boxes] = np.fmin(self.ceilings[boxes], sizes) * LOWER_CEILING
        self.ceilings[boxes] = np.maximum(self.ceilings[boxes], SMALL * self.scales[boxes])
        self.bounds[boxes], self.settled[boxes] = as_bounds(self.points[boxes]), False

    def _choose(self, label: int, images: Images, sizes: Floats) -> Indices:
        places = self.metric.places(images.points, images.labels).astype(np.float32)
        targets = np.full(len(sizes), PENDING)
        if not len(self._by_label[label]):
            if not sizes.min() <= SMALL * self._first_scales[label]:
                return targets
            first = int(sizes.argmin())
            self._by_label[label] = np.array([self._add(images, places, first, like=None)])
        candidates = self._nearest(places, self._by_label[label])
        for boxes in reversed(candidates):
            held = (images.bounds <= self.bounds[boxes]).all(axis=1)
            targets[held] = boxes[held]
        nearest = candidates[0]
        scales = self.scales[nearest]
        is_near = np.linalg.norm(places - self.places[nearest], axis=1) <= NEAR * scales
        small = np.where(is_near & self.settled[nearest], SMALL_FOR_A_SETTLED_BOX, SMALL)
        lands = (targets == PENDING) & (sizes <= small * scales)
        lands &= self.metric.sizes(images.bounds, images.labels) <= self.ceilings[nearest]
        targets[lands & is_near] = nearest[lands & is_near]

        strays, added = np.flatnonzero(lands & ~is_near), []
        while len(strays):
            added.append(box := self._add(images, places, strays[0], like=nearest[strays[0]]))
            gaps = np.linalg.norm(places[strays] - self.places[box], axis=1)
            is_near = gaps <= NEAR * self.scales[box]
            targets[strays[is_near]], strays = box, strays[~is_near]
        if added:
            self._by_label[label] = np.concatenate([self._by_label[label], added])
        return targets

    def _nearest(self, places: Singles, boxes: Indices) -> list[Indices]:
        """For each place the nearest of these boxes, then the second nearest, and so on."""
        # Moving the origin among them saves the few bits that these numbers have.
        anchors, places = self.places[boxes] - places[0], places - places[0]
        distances = places @ (-2 * anchors.T)
        distances += np.square(anchors).sum(axis=1)
        nearest = []
        for _ in range(min(CANDIDATES, len(boxes))):
            columns = distances.argmin(axis=1)
            distances[np.arange(len(places)), columns] = np.inf
            nearest.append(boxes[columns])
        return nearest

    def _add(self, images: Images, places: Singles, row: int, like: int | None) -> int:
        [box], label = self.new_rows(1), images.labels[row]
        self.points[box], self.places[box] = images.points[row], places[row]
        self.bounds[box] = as_bounds(images.points[row])
        self.labels[box], self.origins[box] = label, images.nodes[row]
        self.scales[box] = self._first_scales[label] if like is None else self.scales[like]
        self.ceilings[box] = np.inf if like is None else self.ceilings[like]
        self.patience[box] = 1 if like is None else self.patience[like]
        return int(box)
