"""Computes the forms of pending nodes, along the paths from their boxes, and judges the outputs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rncproof.network.arrays import Indices
from rncproof.network.evaluate.forms import Forms
from rncproof.prover.carried.anchors import Images
from rncproof.prover.carried.draft import Draft
from rncproof.prover.carried.stepping import picked
from rncproof.prover.carried.trees import PENDING
from rncproof.prover.scheduling.schedule import Work

# Beyond this the checker has no numbers.
_RUNAWAY = 1e8
_NUMBERS_IN_A_BATCH = 2_000_000


@dataclass(frozen=True)
class Step:
    """`reached` has the forms of `images`, which are the children of `parents` at `depth`."""

    parents: Images
    parent_forms: Forms
    images: Images
    reached: Forms
    depth: int


@dataclass(frozen=True)
class _Batch:
    """Carried nodes of one depth, whose forms are these `rows` of `forms`."""

    forms: Forms
    rows: Indices
    nodes: Images
    depth: int


class Walk(ABC):
    """`failed` marks the boxes that must give way. Their other nodes are skipped."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.nodes = draft, draft.forest.nodes
        self.failed = np.zeros(draft.anchors.count, dtype=bool)
        self._stack: list[_Batch] = []

    @abstractmethod
    def visit(self, step: Step, rows: Indices) -> Indices:
        """Deals with these images, whose outputs hold. Returns those that it has carried on."""

    def run(self, pending: Indices) -> Work[None]:
        anchors, stepper = self.draft.anchors, self.draft.stepper
        # One more entry stands for the nodes that are newer than the walk.
        self._is_wanted = np.append(self.nodes.on_the_way_to(pending), True)
        boxes = np.unique(self.nodes.owner[pending]).astype(np.intp)
        nodes, bounds = self.draft.forest.roots[boxes], anchors.bounds[boxes]
        roots = Images(nodes, anchors.labels[boxes], anchors.points[boxes], bounds)
        self._push(Forms.of_boxes(bounds), np.arange(len(boxes)), roots, 0)
        while self._stack:
            batch = self._stack.pop()
            if len(alive := self._alive(batch.nodes, np.arange(len(batch.rows)))):
                forms = picked(batch.forms, batch.rows[alive], renew=True)
                self._step(batch.nodes[alive], forms, batch.depth + 1)
                yield stepper.work(len(alive), batch.depth + 1)

    def _step(self, parents: Images, forms: Forms, depth: int) -> None:
        problem, reached = self.draft.problem, self.draft.stepper.images(forms)
        dynamics = problem.dynamics
        images = Images(
            self.nodes.children(parents.nodes),
            problem.delta[:, parents.labels].ravel(),
            dynamics.step(parents.points, dynamics.every_move).reshape(-1, dynamics.size),
            reached.bounds().reshape(-1, 2 * dynamics.size),
        )
        is_wanted = self._is_wanted.take(images.nodes, mode="clip")
        is_pending = self.nodes.target[images.nodes] == PENDING
        rows = np.flatnonzero(is_wanted & is_pending)
        self._judge(reached, rows, images[rows])
        step = Step(parents, forms, images, reached, depth)
        carried = self.visit(step, self._alive(images, rows))
        passed = np.flatnonzero(is_wanted & ~is_pending)
        self._push(reached, np.concatenate([carried, passed]), images, depth)

    def _judge(self, reached: Forms, rows: Indices, images: Images) -> None:
        fails = self.draft.stepper.fails(reached, rows, images.bounds, images.labels)
        if fails.any():
            self.draft.look_for_a_wrong_word(images[np.flatnonzero(fails)])
        fails |= ~(images.bounds.max(axis=1, initial=0) < _RUNAWAY)
        self.failed[self.nodes.owner[images.nodes[fails]]] = True

    def _push(self, forms: Forms, rows: Indices, images: Images, depth: int) -> None:
        rows = self._alive(images, rows)
        # A box that fails should do so before the work on its other nodes.
        rows = rows[np.argsort(self.nodes.owner[images.nodes[rows]], kind="stable")]
        numbers = self.nodes.letters * self.draft.stepper.size**2 * (depth + 1)
        most = max(4, _NUMBERS_IN_A_BATCH // numbers)
        for first in range(0, len(rows), most):
            part = rows[first : first + most]
            self._stack.append(_Batch(forms, part, images[part], depth))

    def _alive(self, images: Images, rows: Indices) -> Indices:
        alive: Indices = rows[~self.failed[self.nodes.owner[images.nodes[rows]]]]
        return alive
