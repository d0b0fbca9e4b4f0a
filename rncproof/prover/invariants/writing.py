"""Writes a closed growth as the `invariant` of a certificate."""

from collections.abc import Sequence

from rncproof.certificate.boxes import Box, BoxInvariant, Cut, InputSplit, Tree
from rncproof.certificate.numerals import Bounds
from rncproof.exact import format_number
from rncproof.network.arrays import Floats
from rncproof.network.evaluate.dynamics import Move, padded
from rncproof.prover.invariants.growth import Growth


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
        dynamics = self.layout.dynamics
        images = dynamics.image(self.boxes[box : box + 1], dynamics.every_move)[:, 0]
        parts: dict[int, list[tuple[Move, Tree]]] = {}
        for move, image, root in zip(
            dynamics.moves, dynamics.capped(padded(images)), self.layout.roots[:, box], strict=True
        ):
            parts.setdefault(move.letter, []).append((move, self.target(image, int(root))))
        return tuple(map(_step_tree, parts.values()))


def _step_tree(parts: Sequence[tuple[Move, Tree]]) -> Tree:
    """Recovers the halvings that divided a letter's input box into these parts."""
    if len(parts) == 1:
        return parts[0][1]
    for i in range(len(parts[0][0].inputs)):
        low, high = parts[0][0].inputs[i][0], parts[-1][0].inputs[i][1]
        at = (low + high) / 2
        count = sum(move.inputs[i][1] <= at for move, _ in parts)
        if 0 < count < len(parts) and all(move.inputs[i][0] >= at for move, _ in parts[count:]):
            sides = _step_tree(parts[:count]), _step_tree(parts[count:])
            return InputSplit(i, format_number(at), *sides)
    raise AssertionError("the parts of a letter come from halving it")


def box_invariant(growth: Growth, ignore_empty: bool) -> BoxInvariant:
    writer, layout = _Writer(growth), growth.layout
    start: Tree | tuple[Tree, ...]
    if ignore_empty:
        start = writer.steps(int(layout.start_pieces().box[0]))
    else:
        start = writer.target(layout.dynamics.first_box()[0], layout.start_root)
    boxes = tuple(
        Box(int(layout.labels[box]), written_bounds(growth.boxes[box]), writer.steps(box))
        for box in writer.order  # Grows while it is read.
    )
    return BoxInvariant(start, boxes)
