"""Reading the invariant of kind `carried` (section 10), as the paths that it states."""

from collections.abc import Callable, Iterator
from fractions import Fraction

from ..arithmetic.network import Network
from ..boxes import Bounds, Box
from ..formats.automaton import Automaton
from ..formats.header import Header
from ..formats.node import Node
from ..forms.fixed import U, outward
from ..forms.program import Program
from ..limits import MAX_CARRIES, MAX_GENERATORS, limit
from ..means import Means
from .carried_shares import check_in_shares
from .carried_walk import Edge, Landing, Origin, Setting
from .cover import Cover, read_target
from .invariant import Findings, Invariant
from .length import Exit
from .trees import OPEN, Tree, is_open, pieces, read_tree


class CarriedInvariant(Invariant):
    def __init__(self, node: Node, header: Header, automaton: Automaton) -> None:
        kind, start, boxes = node.fields("kind", "start", "boxes")
        header.need_version(2, kind)
        self.header, self.automaton, items = header, automaton, boxes.items()
        self.size, self.axes = len(items), len(header.coordinates)
        self.inputs = {letter: header.model.alphabet[letter] for letter in automaton.letters}
        self.rounded_inputs = {letter: outward(box) for letter, box in self.inputs.items()}

        start.need(start.is_list() or not header.ignore_empty, "a list")
        self.paths = [Paths()]  # Those from the start, and then those from each box.
        self.start = self.read_landing(start, automaton.initial, "the start", 0, 0)

        self.labels: list[int] = []
        self.boxes: list[Box] = []
        self.origins: list[Origin] = []
        for item in items:
            self.read_box(item)

        self.depth = max(paths.depth for paths in self.paths)
        slots = len(header.model.inputs) + self.axes + len(header.model.step + header.model.readout)
        limit(self.depth * self.axes * slots, MAX_GENERATORS, "the number of generators")

    def read_box(self, node: Node) -> None:
        label, bounds, steps = node.fields("label", "bounds", "next")
        q, box = label.index(len(self.automaton.output)), bounds.box(self.axes)
        place = f"box {len(self.boxes)}"
        self.labels.append(q)
        self.boxes.append(outward(box))
        self.paths.append(Paths())
        edges: dict[Box, list[Edge]] = {}  # Letters that have the same piece share work.
        for piece, edge in self.read_steps(steps, box, q, place, 1, 0):
            edges.setdefault(self.boxes[-1] if piece is box else outward(piece), []).append(edge)
        self.origins += [Origin(piece, own) for piece, own in edges.items()]

    def read_steps(
        self, node: Node, box: Bounds, label: int, place: str, depth: int, carries: int
    ) -> Iterator[tuple[Bounds, Edge]]:
        """Each leaf that is not open, with its piece of `box`. Its path has `depth` letters."""
        paths, trees = self.paths[-1], node.items(len(self.inputs))
        for (letter, whole), written in zip(self.inputs.items(), trees, strict=True):
            successor = self.automaton.next[label][letter]
            tree: Tree[Node] = read_tree(written, box, whole, lambda leaf: leaf)
            root = f"{place} on {letter[:80]!r}"  # A long letter must not be copied many times.
            for leaf, piece, inputs, where in pieces(tree, box, whole, Fraction, root):
                if is_open(leaf, self.header):
                    paths.exits.append((depth, OPEN))
                    continue
                paths.images += 1
                paths.depth = max(paths.depth, depth)
                rounded = self.rounded_inputs[letter] if inputs is whole else outward(inputs)
                landing = self.read_landing(leaf, successor, where, depth, carries)
                yield piece, Edge(rounded, successor, landing, where)

    def read_landing(self, node: Node, label: int, place: str, depth: int, carries: int) -> Landing:
        if node.is_list():
            limit(carries + 1, MAX_CARRIES, "the number of times that a path is carried on")
            return [e for _, e in self.read_steps(node, (), label, place, depth + 1, carries + 1)]
        target = read_target(node, self.size, self.axes)
        self.paths[-1].exits.append((depth, target))
        return target

    def numbers(self) -> Iterator[Fraction]:
        return iter(())  # Its own are rounded to multiples of 1/U.

    def exits(self) -> tuple[list[Exit], list[list[Exit]]]:
        start, *boxes = (paths.exits for paths in self.paths)
        return start, boxes

    def check(self, network: Callable[[], Network], means: Means) -> Findings:
        header, automaton = self.header, self.automaton
        cover = Cover(header.coordinates, U, self.boxes, self.labels)
        setting = Setting(Program(header), cover, automaton.output, header.ignore_empty)
        start = Edge((), automaton.initial, self.start, "the start")
        margin, images = check_in_shares(setting, start, self.origins, means)
        if images != sum(paths.images for paths in self.paths):
            raise AssertionError("not every image was checked")
        return Findings(self.size, margin, images, self.depth)


class Paths:
    """What reading has found of the paths from one box, or from the start."""

    def __init__(self) -> None:
        self.exits: list[Exit] = []
        self.images = self.depth = 0
