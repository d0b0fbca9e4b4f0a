"""Grows the trees of some boxes: each image lands, is carried on, or makes its box fail."""

from dataclasses import dataclass

import numpy as np

from rncproof.network.arrays import Floats, Indices, Mask, widths
from rncproof.network.evaluate.forms import Forms
from rncproof.prover.carried.anchors import SMALL, Anchors, Images
from rncproof.prover.carried.metric import squashing_slope
from rncproof.prover.carried.stepping import (
    Stepper,
    linear_shares,
    own_generators,
    picked,
    shares_due_to,
)
from rncproof.prover.carried.temper import Temper
from rncproof.prover.carried.trees import CARRIED, PENDING, Forest
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Work

# A node is nearly linear in its box if that explains this share of its width.
LINEAR = 0.7
DEEPEST = 40
# A coordinate is slow on a path if each step leaves this share of its own width, and if true runs
# have shown this retention.
SLOW, LEAST_RETENTION = 0.8, 0.5
# Beyond this the checker has no numbers.
_RUNAWAY = 1e8
_NUMBERS_IN_A_BATCH = 2_000_000


@dataclass(frozen=True)
class _Batch:
    """Carried nodes of one depth, whose forms are these `rows` of `forms`."""

    forms: Forms
    rows: Indices
    nodes: Images
    depth: int


class Unfolding:
    """`failed` marks the boxes that must shrink, and `wrong` is a node whose true state fails."""

    def __init__(
        self,
        problem: SearchProblem,
        stepper: Stepper,
        anchors: Anchors,
        forest: Forest,
        temper: Temper,
    ) -> None:
        self._problem, self._stepper, self._temper = problem, stepper, temper
        self._anchors, self._forest, self._nodes = anchors, forest, forest.nodes
        self._radii = widths(anchors.bounds[: anchors.count]) / 2
        self._stack: list[_Batch] = []
        self.failed = np.zeros(anchors.count, dtype=bool)
        self.wrong: int | None = None

    def run(self, boxes: Indices, pending: Indices, depths: Indices) -> Work[None]:
        """Follows only the paths to `pending` nodes, and new trees. Box b stops at `depths[b]`."""
        anchors, forest = self._anchors, self._forest
        self._on_the_way, self._depths = self._nodes.on_the_way_to(pending), depths
        roots = Images(
            forest.roots[boxes], anchors.labels[boxes], anchors.points[boxes], anchors.bounds[boxes]
        )
        self._carry(roots.nodes[self._nodes.target[roots.nodes] != CARRIED], 0, strain=1)
        self._push(Forms.of_boxes(roots.bounds), np.arange(len(boxes)), roots, 0)
        while self._stack:
            batch = self._stack.pop()
            if len(alive := self._alive(batch.nodes, np.arange(len(batch.rows)))):
                forms = picked(batch.forms, batch.rows[alive], renew=True)
                self._step(forms, batch.nodes[alive], batch.depth + 1)
                yield self._stepper.work(len(alive), batch.depth + 1)

    def _step(self, forms: Forms, parents: Images, depth: int) -> None:
        nodes, dynamics = self._nodes, self._problem.dynamics
        reached = self._stepper.images(forms)
        images = Images(
            nodes.children(parents.nodes),
            self._problem.delta[:, parents.labels].ravel(),
            dynamics.step(parents.points, dynamics.every_move).reshape(-1, dynamics.size),
            reached.bounds().reshape(-1, 2 * dynamics.size),
        )
        visited = np.flatnonzero(nodes.target[images.nodes] == CARRIED)
        visited = visited[self._on_the_way[images.nodes[visited]]]
        rows = np.flatnonzero(nodes.target[images.nodes] == PENDING)
        self._judge(reached, rows, images[rows])

        rows = self._alive(images, rows)
        targets = self._anchors.land(images[rows], self._sizes(reached, rows, images[rows], depth))
        nodes.target[images.nodes[rows]] = targets

        rows = rows[targets == PENDING]
        weights = self._anchors.metric.weights[parents.labels] * squashing_slope(parents.points)
        is_linear = linear_shares(forms, weights)[rows % len(parents.nodes)] >= LINEAR
        self._carry(images.nodes[rows], depth, np.where(is_linear, self._temper.linear_strain, 1))
        self._push(reached, np.concatenate([rows, visited]), images, depth)

    def _judge(self, reached: Forms, rows: Indices, images: Images) -> None:
        fails = self._stepper.fails(reached, rows, images.bounds, images.labels)
        if fails.any():
            failing = images[np.flatnonzero(fails)]
            margins = self._problem.output_margins.margins(failing.points, failing.labels)
            if self.wrong is None and not margins.min() > 0:
                self.wrong = int(failing.nodes[margins.argmin()])
        fails |= ~(images.bounds.max(axis=1, initial=0) < _RUNAWAY)
        self.failed[self._nodes.owner[images.nodes[fails]]] = True

    def _sizes(self, reached: Forms, rows: Indices, images: Images, depth: int) -> Floats:
        """The size of each image, without the part that carrying would hardly lessen."""
        owners = self._nodes.owner[images.nodes]
        radii = self._anchors.metric.radii(images.bounds, images.labels)
        is_slow = own_generators(reached)[rows] > SLOW**depth * self._radii[owners]
        is_slow &= self._anchors.metric.retention[images.labels] >= LEAST_RETENTION
        is_large = np.linalg.norm(radii, axis=1) > SMALL / 2 * self._anchors.scales[owners]
        if len(lasting := np.flatnonzero(is_large & is_slow.any(axis=1))):
            radii[lasting] *= 1 - shares_due_to(reached, rows[lasting], is_slow[lasting])
        sizes: Floats = np.linalg.norm(radii, axis=1)
        return sizes

    def _carry(self, carried: Indices, depth: int, strain: Floats | float) -> None:
        forest, owners = self._forest, self._nodes.owner[carried]
        self._nodes.carry(carried)
        np.add.at(forest.strain, owners, strain)
        np.add.at(forest.images, owners, self._stepper.letters)
        np.add.at(forest.checking, owners, self._stepper.checking_work(depth + 1))
        owners = np.unique(owners[~self.failed[owners]])
        is_over: Mask = (
            forest.strain[owners] > self._temper.patience * self._anchors.patience[owners]
        )
        self._anchors.patience[owners[is_over]] *= self._temper.relenting
        self.failed[owners] = is_over | (depth >= DEEPEST)

    def _push(self, forms: Forms, rows: Indices, images: Images, depth: int) -> None:
        rows = self._alive(images, rows)
        owners = self._nodes.owner[images.nodes[rows]]
        # A box that fails should do so before the work on its other nodes.
        rows = rows[np.argsort(owners, kind="stable")]
        rows = rows[self._depths[np.sort(owners)] > depth]
        numbers = self._stepper.letters * self._stepper.size**2 * (depth + 1)
        most = max(4, _NUMBERS_IN_A_BATCH // numbers)
        for first in range(0, len(rows), most):
            part = rows[first : first + most]
            self._stack.append(_Batch(forms, part, images[part], depth))

    def _alive(self, images: Images, rows: Indices) -> Indices:
        alive: Indices = rows[~self.failed[self._nodes.owner[images.nodes[rows]]]]
        return alive
