"""The search for a full proof: boxes grow and shrink until every image has landed."""

import numpy as np

from rncproof.network.arrays import Floats, Indices, widths
from rncproof.prover.carried.anchors import SMALL, START
from rncproof.prover.carried.draft import ANY_LENGTH, DEEPEST, Draft
from rncproof.prover.carried.metric import squashing_slope
from rncproof.prover.carried.room import Room
from rncproof.prover.carried.stepping import linear_shares, own_generators, shares_due_to
from rncproof.prover.carried.temper import Temper
from rncproof.prover.carried.trees import PENDING, UNREACHED
from rncproof.prover.carried.walk import Step, Walk
from rncproof.prover.scheduling.schedule import Work

# A turn takes this share of the boxes, so that the later ones see which of them failed.
_SHARE_OF_A_TURN, _FEWEST_IN_A_TURN = 0.25, 32
# A node is nearly linear in its box if that explains this share of its width.
_LINEAR = 0.7
# A coordinate is slow on a path if each step leaves this share of its own width, and if true runs
# have shown this retention.
_SLOW, _LEAST_RETENTION = 0.8, 0.5


class Closure:
    def __init__(self, draft: Draft, temper: Temper) -> None:
        self._draft, self._temper, self._room = draft, temper, Room(draft.anchors)
        self._turns, self._last_turns = 0, np.zeros(0, np.intp)

    def turn(self) -> Work[bool]:
        """Works on the boxes that have waited longest. False if there is no hope."""
        draft, anchors, forest = self._draft, self._draft.anchors, self._draft.forest
        boxes, pending = self._next_boxes(), draft.survey.pending
        grown, owners = boxes[~anchors.settled[boxes]], forest.nodes.owner[pending]
        pending = pending[np.isin(owners, boxes) & anchors.settled[owners]]
        self._room.give(grown)
        anchors.settled[grown] = True
        unfolding = _Unfolding(draft, self._temper)
        yield from unfolding.run(np.concatenate([pending, forest.replant(grown)]))
        if unfolding.failed[START]:
            return False
        if len(failed := np.flatnonzero(unfolding.failed)):
            anchors.shrink(failed, self._temper.shrinking)
            self._room.forget(failed)
            forest.fell(failed)
        yield draft.take_stock()
        return not draft.is_hopeless(ANY_LENGTH)

    def _next_boxes(self) -> Indices:
        draft, count = self._draft, self._draft.anchors.count
        waits = ~draft.anchors.settled[:count]
        waits[draft.forest.nodes.owner[draft.survey.pending]] = True
        boxes = np.flatnonzero(waits & (draft.survey.distances < UNREACHED))
        most = max(_FEWEST_IN_A_TURN, int(_SHARE_OF_A_TURN * len(draft.reached)))
        self._last_turns = np.pad(self._last_turns, (0, count - len(self._last_turns)))
        chosen: Indices = boxes[np.argsort(self._last_turns[boxes], kind="stable")[:most]]
        self._turns += 1
        self._last_turns[chosen] = self._turns
        return chosen


class _Unfolding(Walk):
    """Each image lands if it can, and is carried on at once if not."""

    def __init__(self, draft: Draft, temper: Temper) -> None:
        super().__init__(draft)
        self._anchors, self._temper = draft.anchors, temper
        self._radii = widths(draft.anchors.bounds[: draft.anchors.count]) / 2

    def visit(self, step: Step, rows: Indices) -> Indices:
        targets = self._anchors.land(step.images[rows], self._sizes(step, rows))
        self.nodes.target[step.images.nodes[rows]] = targets
        carried: Indices = rows[targets == PENDING]
        self.nodes.carry(step.images.nodes[carried])
        self._strain(step, carried)
        return carried

    def _sizes(self, step: Step, rows: Indices) -> Floats:
        """The size of each image, without the part that carrying would hardly lessen."""
        images, metric = step.images[rows], self._anchors.metric
        owners, radii = self.nodes.owner[images.nodes], metric.radii(images.bounds, images.labels)
        is_slow = own_generators(step.reached)[rows] > _SLOW**step.depth * self._radii[owners]
        is_slow &= metric.retention[images.labels] >= _LEAST_RETENTION
        is_large = np.linalg.norm(radii, axis=1) > SMALL / 2 * self._anchors.scales[owners]
        if len(lasting := np.flatnonzero(is_large & is_slow.any(axis=1))):
            radii[lasting] *= 1 - shares_due_to(step.reached, rows[lasting], is_slow[lasting])
        sizes: Floats = np.linalg.norm(radii, axis=1)
        return sizes

    def _strain(self, step: Step, carried: Indices) -> None:
        """Fails the boxes whose trees these nodes make too large."""
        parents, anchors, strain = step.parents, self._anchors, self.draft.forest.strain
        weights = anchors.metric.weights[parents.labels] * squashing_slope(parents.points)
        is_linear = linear_shares(step.parent_forms, weights) >= _LINEAR
        each = np.where(is_linear, self._temper.linear_strain, 1)[carried % len(parents.nodes)]
        owners = self.nodes.owner[step.images.nodes[carried]]
        np.add.at(strain, owners, each)
        owners = np.unique(owners)
        is_over = strain[owners] > self._temper.patience * anchors.patience[owners]
        anchors.patience[owners[is_over]] *= self._temper.relenting
        self.failed[owners] = is_over | (step.depth >= DEEPEST)
