"""The search for proofs up to a length: one letter at a time, with boxes that never grow.

A box that grew would hold late states at an early distance, and so find a slow drift too soon.
"""

import numpy as np

from rncproof.network.arrays import Floats, Indices, widths
from rncproof.prover.carried.anchors import START, Images
from rncproof.prover.carried.draft import DEEPEST, Draft
from rncproof.prover.carried.room import rounded_up
from rncproof.prover.carried.trees import PENDING
from rncproof.prover.carried.walk import Step, Walk
from rncproof.prover.scheduling.schedule import Work

# Times the scale: how far apart images may be to share a box, and how large.
_NEAR, _SMALL = 0.8, 0.45
# An image that has been carried so far may be this many times larger, as it will hardly shrink.
_STALLED, _LARGER = 8, 3.0
# A box widens what it takes in. That pays only if their depths add up to a crowd, or their symbols
# to very many.
_CROWD, _MANY_SYMBOLS = 16, 800
# A box that fails wastes all that came after it, so scales start at a share of those for a full
# proof. The share grows with the state, as a wide network cannot afford many boxes.
_LEAST_SHARE, _SHARE_PER_COORDINATE, _MOST_SHARE = 0.08, 1 / 280, 0.5
_SHRINKING = 0.4
_ROOM = 0.05


class Layers:
    def __init__(self, draft: Draft) -> None:
        self._draft, size = draft, draft.stepper.size
        self._crowd = min(_CROWD, _MANY_SYMBOLS / size)
        self._first_share = min(max(_LEAST_SHARE, _SHARE_PER_COORDINATE * size), _MOST_SHARE)
        self._plant(np.array([START]))
        draft.take_stock()

    def turn(self) -> Work[bool]:
        """Deals with the pending nodes that are nearest to the start. False if there is no hope."""
        draft, survey, distance = self._draft, self._draft.survey, self._draft.length + 1
        if draft.is_hopeless(distance):
            return False
        layer = _Layer(draft)
        yield from layer.run(survey.pending[survey.pending_distances == distance])
        if layer.failed[START]:
            return False
        if len(failed := np.flatnonzero(layer.failed)):
            draft.anchors.give_up(failed, _SHRINKING)
            draft.forest.fell(failed)
        if layer.found:
            images = Images.joined(layer.found)
            images = images[np.flatnonzero(~layer.failed[layer.nodes.owner[images.nodes]])]
            for label in np.unique(images.labels).tolist():
                yield from self._place(images[np.flatnonzero(images.labels == label)])
        yield draft.take_stock()
        return True

    def _place(self, images: Images) -> Work[None]:
        """Each image lands in an old box, shares a new one with others, or is carried on."""
        anchors, nodes = self._draft.anchors, self._draft.forest.nodes
        targets, nearest = anchors.holders(images)
        scales = anchors.scales_near(images, nearest, self._first_share)
        depths = nodes.depth[images.nodes]
        limits = _SMALL * scales * np.where(depths >= _STALLED, _LARGER, 1)
        is_small = anchors.metric.sizes(images.bounds, images.labels) <= limits
        places = anchors.metric.places(images.points, images.labels).astype(np.float32)
        # The images with the least scales choose their company first.
        rows, added = np.flatnonzero((targets == PENDING) & is_small), []
        rows = rows[np.argsort(scales[rows], kind="stable")]
        squares, work = np.square(places).sum(axis=1), 500 + 5.0 * len(targets)
        while len(rows):
            first, work = rows[0], work + 25 + 0.001 * len(rows) * places.shape[1]
            gaps = squares[rows] - 2 * (places[rows] @ places[first]) + squares[first]
            is_near = (gaps <= (_NEAR * scales[first]) ** 2) | (rows == first)
            members, rows = rows[is_near], rows[~is_near]
            if depths[members].sum() >= self._crowd:
                targets[members] = box = anchors.add(images, first, scales[first])
                anchors.bounds[box] = images.bounds[members].max(axis=0)
                added.append(box)
        nodes.target[images.nodes] = targets
        nodes.carry(images.nodes[targets == PENDING])
        if added:
            boxes = np.array(added)
            anchors.bounds[boxes] = _with_room(
                anchors.bounds[boxes], anchors.metric.retention[images.labels[0]]
            )
            self._plant(boxes)
        yield work

    def _plant(self, boxes: Indices) -> None:
        self._draft.anchors.settled[boxes] = True
        self._draft.forest.cover(self._draft.anchors.count)
        self._draft.forest.replant(boxes)


def _with_room(bounds: Floats, retention: Floats) -> Floats:
    """So that later images, which are much like these, may land in the box too."""
    room = np.repeat(_ROOM * (1 - retention) * widths(bounds) / 2, 2, axis=1) + 1e-7
    return rounded_up(bounds + room, room)


class _Layer(Walk):
    """Only collects the images, since where one lands depends on all the others."""

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self.found: list[Images] = []

    def visit(self, step: Step, rows: Indices) -> Indices:
        self.found.append(step.images[rows])
        if step.depth >= DEEPEST:
            self.failed[self.nodes.owner[step.images.nodes[rows]]] = True
        return rows[:0]
