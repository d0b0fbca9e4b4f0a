"""Proofs up to a length with plain boxes, for networks that are narrow or drift slowly.

Each image goes whole to a cell: its automaton state, and the place of its centre in a grid. A cell
has one box at a time. If that holds the image, the step closes a cycle. If not, the cell gets a
new, larger box, one letter further from the start. So only what still grows is unrolled.
When an output fails, the word that made the box grow is tried as a counterexample.
"""

from dataclasses import dataclass

import numpy as np

from rncproof.certificate.evidence import OPEN, Box, BoxInvariant, Tree
from rncproof.network.arrays import Floats, Indices, centres
from rncproof.network.program import Affine
from rncproof.prover.counterexamples.beams import best_of_each
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.problem import (
    LEAST_MARGIN,
    FoundInvariant,
    LongestProof,
    SearchProblem,
    written_bounds,
)
from rncproof.prover.scheduling.schedule import Work

_FINEST = 1e-7


@dataclass(frozen=True)
class _Layer:
    """The boxes at one distance from the start. Boxes are numbered through all layers."""

    boxes: Floats
    labels: Indices
    # targets[letter, i]: the box that holds the image of box i of the layer before, or −1.
    targets: Indices
    # For each box, the image that enlarged it most, as an index into the flattened `targets`.
    origins: Indices


@dataclass(frozen=True)
class UnrolledBoxes(FoundInvariant):
    """The first `depth` + 1 of `layers`, a list that may since have grown."""

    layers: list[_Layer]
    depth: int
    letters: int
    ignore_empty: bool

    @property
    def max_length(self) -> int | None:
        return self.depth if len(self.layers[self.depth].labels) else None

    @property
    def precision(self) -> int:
        # The boxes leave hardly more room than the rounding of floats.
        return 80

    def written(self) -> BoxInvariant:
        layers = self.layers[: self.depth + 1]
        # Under `ignore_empty` no image returns to the start, which then needs no box.
        skipped = int(self.ignore_empty)
        targets = np.concatenate([layer.targets for layer in layers], axis=1).T.tolist()
        trees: list[tuple[Tree, ...]] = [
            tuple(None if box < 0 else box - skipped for box in row) for row in targets
        ]
        left_open: tuple[Tree, ...] = (OPEN,)
        trees += [left_open * self.letters] * len(layers[-1].labels)
        bounds = map(written_bounds, np.concatenate([layer.boxes for layer in layers]))
        labels = np.concatenate([layer.labels for layer in layers]).tolist()
        boxes = tuple(map(Box, labels, bounds, trees))
        return BoxInvariant(trees[0] if skipped else 0, boxes[skipped:])


class _Unroller:
    """With `side` ∞, each state of the automaton has one cell."""

    def __init__(self, problem: SearchProblem, side: float):
        self.dynamics, self.delta, self.side = problem.dynamics, problem.delta, side
        self.slack = _rounding_error(problem)
        self.salt = np.random.default_rng(0).integers(1, 2**40, size=self.dynamics.size)
        self.cells: dict[int, int] = {}
        # The latest box of each cell, and its number.
        self.latest = np.full((16, 2 * self.dynamics.size), -np.inf)
        self.numbers = np.zeros(16, dtype=np.intp)
        self.count = 1
        start = self.padded(self.dynamics.start_box, 1 + 10 * len(problem.model.prefix))
        start = np.maximum(start, self.dynamics.first_box()) if problem.model.prefix else start
        nowhere = self.delta[:, :0]
        self.layers = [_Layer(start, np.array([problem.initial]), nowhere, nowhere.ravel())]

    def padded(self, boxes: Floats, steps: int = 1) -> Floats:
        """Leaves an exact 0 alone, as an unstable fixpoint would magnify any room."""
        room: Floats = steps * self.slack * (np.abs(boxes) + (boxes != 0))
        return boxes + room

    def cells_of(self, images: Floats, labels: Indices) -> Indices:
        keys = labels
        if self.side < np.inf:
            keys = keys + np.floor(centres(images) / self.side).astype(np.int64) @ self.salt
        cells = [self.cells.setdefault(key, len(self.cells)) for key in keys.tolist()]
        while len(self.cells) > len(self.numbers):
            self.latest = np.concatenate([self.latest, np.full_like(self.latest, -np.inf)])
            self.numbers = np.concatenate([self.numbers, self.numbers])
        return np.array(cells, dtype=np.intp)

    def next_layer(self) -> _Layer:
        last = self.layers[-1]
        images = self.dynamics.image(last.boxes, self.dynamics.every_move)
        images = self.dynamics.capped(self.padded(images.reshape(-1, last.boxes.shape[1])))
        labels = self.delta[:, last.labels].ravel()
        needed = np.flatnonzero(labels >= 0)
        images, cells = images[needed], self.cells_of(images[needed], labels[needed])
        excess = (images - self.latest[cells]).max(axis=1)
        held, outside = self.numbers[cells], np.flatnonzero(~(excess <= 0))
        furthest = outside[best_of_each(cells[outside], -excess[outside])]
        grown, origins = cells[furthest], needed[furthest]
        np.maximum.at(self.latest, cells[outside], images[outside])
        self.numbers[grown] = np.arange(self.count, self.count + len(grown))
        self.count += len(grown)
        targets = np.full(len(labels), -1)
        targets[needed] = np.where(excess <= 0, held, self.numbers[cells])
        by_letter = targets.reshape(len(self.delta), -1)
        return _Layer(self.latest[grown], labels[origins], by_letter, origins)

    def word_to(self, box: int) -> Indices:
        """The letters that lead to this box of the last layer."""
        letters = []
        for layer in reversed(self.layers[1:]):
            letter, box = divmod(int(layer.origins[box]), layer.targets.shape[1])
            letters.append(letter)
        return np.array(letters[::-1], dtype=np.intp)


def _rounding_error(problem: SearchProblem) -> float:
    """About the most by which floats get a step wrong. A slow drift can afford little more."""
    gain = 1.0
    for operation in problem.model.step_program.operations:
        if isinstance(operation, Affine):
            sizes = operation.weights.magnitudes.times(np.ones((1, operation.weights.shape[1])))
            gain *= 1 + (sizes + np.abs(operation.bias)).max()
    return min(2.0**-52 * gain, 1e-11)


def _unroll(problem: SearchProblem, proofs: LongestProof, side: float) -> Work[Indices | None]:
    """Offers ever longer proofs. If an output fails after some letters, returns those."""
    unroller, letters = _Unroller(problem, side), len(problem.delta)
    layers, work = unroller.layers, 0.0
    while problem.affords(unroller.count * letters):
        boxes, labels = layers[-1].boxes, layers[-1].labels
        margins = problem.output_margins.box_margins(boxes, labels)
        if not (margins > LEAST_MARGIN).all():
            yield work + 200
            return unroller.word_to(int(margins.argmin())) if len(layers) > 1 else None
        if len(layers) > problem.ignore_empty:
            proofs.offer(UnrolledBoxes(layers, len(layers) - 1, letters, problem.ignore_empty))
        if proofs.reaches_horizon:
            break
        layers.append(unroller.next_layer())
        work += 70 + 4 * problem.dynamics.work(letters * len(labels)) + 0.3 * letters * len(labels)
        if work > 2000:
            yield work
            work = 0
    return None


def search_unrolled(confirmer: Confirmer, proofs: LongestProof) -> Work[Witness | None]:
    """Tries ever finer cells. A counterexample from here is a shortest one."""
    problem, side = confirmer.true_runs.problem, np.inf
    while side > _FINEST and (word := (yield from _unroll(problem, proofs, side))) is not None:
        if witness := (yield from confirmer.confirm(word)):
            return witness
        side = min(side / 2, 2.0)
    return None
