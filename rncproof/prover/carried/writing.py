"""A draft as the prover's finding, and as the `invariant` of a certificate."""

from dataclasses import dataclass

import numpy as np

from rncproof.certificate.boxes import OPEN, Box, BoxInvariant, Tree
from rncproof.certificate.carried import CarriedInvariant
from rncproof.network.arrays import Floats, Indices
from rncproof.network.evaluate.dynamics import padded
from rncproof.prover.carried.draft import ANY_LENGTH, Draft
from rncproof.prover.carried.trees import CARRIED
from rncproof.prover.found import FoundInvariant
from rncproof.prover.invariants.growth import LEAST_MARGIN
from rncproof.prover.invariants.writing import written_bounds
from rncproof.prover.scheduling.schedule import Work


@dataclass(frozen=True)
class CarriedBoxes(FoundInvariant):
    """`trees` name boxes by their rows. The first box is the start, and no tree names it."""

    labels: list[int]
    bounds: Floats
    trees: list[tuple[Tree, ...]]
    length: int | None
    ignore_empty: bool
    needs_forms: bool

    @property
    def max_length(self) -> int | None:
        return self.length

    def compacted(self, budget: float) -> Work["CarriedBoxes"]:
        yield 0
        return self

    def written(self) -> BoxInvariant | CarriedInvariant:
        boxes = list(map(Box, self.labels, map(written_bounds, self.bounds), self.trees))
        first = boxes.pop(0)
        start: Tree = first.next
        if not self.ignore_empty:
            start, boxes = len(boxes), [*boxes, first]
        return (CarriedInvariant if self.needs_forms else BoxInvariant)(start, tuple(boxes))


def finding(draft: Draft) -> CarriedBoxes:
    """What the draft proves now. It stays true when the draft changes."""
    length = draft.length
    anchors, nodes, distances = draft.anchors, draft.forest.nodes, draft.survey.distances
    boxes = np.flatnonzero(distances < length)
    # The start goes last, or is left out.
    numbers = {box: number - 1 for number, box in enumerate(boxes.tolist())}
    targets, first_children = nodes.target, nodes.first_child
    all_open: tuple[Tree, ...] = tuple(OPEN for _ in range(nodes.letters))

    def steps(node: int, letters_left: int) -> tuple[Tree, ...]:
        if not letters_left:
            return all_open
        first = first_children.item(node)
        return tuple(
            steps(child, letters_left - 1) if target == CARRIED else numbers.get(target, all_open)
            for child, target in enumerate(targets[first : first + nodes.letters].tolist(), first)
        )

    trees = [steps(draft.forest.roots[box], length - int(distances[box])) for box in boxes]
    return CarriedBoxes(
        anchors.labels[boxes].tolist(),
        anchors.bounds[boxes],
        trees,
        None if length >= ANY_LENGTH else length,
        draft.problem.ignore_empty,
        needs_forms=not _holds_with_intervals(draft, boxes, trees),
    )


def _holds_with_intervals(draft: Draft, boxes: Indices, trees: list[tuple[Tree, ...]]) -> bool:
    """Then the proof needs no carrying, and older checkers can read it."""
    if not all(isinstance(leaf, int) for tree in trees for leaf in tree):
        return False
    problem, bounds = draft.problem, draft.anchors.bounds[boxes]
    images = problem.dynamics.image(bounds, problem.dynamics.every_move)
    margins = problem.output_margins.box_margins(bounds, draft.anchors.labels[boxes])
    held = problem.dynamics.capped(padded(images)) <= bounds[np.array(trees).T + 1]
    return bool(held.all() and (margins > LEAST_MARGIN).all())
