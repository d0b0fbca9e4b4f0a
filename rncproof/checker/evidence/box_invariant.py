"""The invariant of kind `boxes`: each region is a box, and each step is one image of a piece."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache, partial
from typing import TypeAlias

from ..arithmetic.network import Network
from ..boxes import Bounds, Box
from ..formats.automaton import Automaton
from ..formats.header import Header
from ..formats.node import Node
from ..means import Means
from ..scales import scaled
from .cover import Cover, Target, cut_points, read_target
from .induction import Regions, check_output, check_start, check_step
from .invariant import Findings, Invariant
from .length import Exit
from .trees import OPEN, Open, Tree, is_open, leaves, numbers_in, pieces, read_tree

Steps: TypeAlias = "dict[str, Tree[Target | Open]]"  # The step tree of each letter.


class BoxInvariant(Invariant):
    def __init__(self, node: Node, header: Header, automaton: Automaton) -> None:
        _, start, boxes = node.fields("kind", "start", "boxes")
        self.header, self.automaton, items = header, automaton, boxes.some_items()
        self.size, self.axes = len(items), len(header.coordinates)
        self.inputs = {letter: header.model.alphabet[letter] for letter in automaton.letters}

        # Only one of these two is given. The other covers nothing.
        self.start: Target = None
        self.first_steps: Steps = {}
        if header.ignore_empty:
            self.first_steps = self.read_steps(start, ())
        else:
            self.start = self.read_target(start)

        self.labels: list[int] = []
        self.bounds: list[Bounds] = []
        self.steps: list[Steps] = []
        self.outputs: list[Tree[None]] = []
        for item in items:
            label, bounds, steps = item.fields("label", "bounds", "next", optional=["output"])
            self.labels.append(label.index(len(automaton.output)))
            box = bounds.box(self.axes)
            self.bounds.append(box)
            self.steps.append(self.read_steps(steps, box))
            self.outputs.append(read_tree(item.get("output"), box, (), read_output_leaf))

    def read_target(self, node: Node) -> Target:
        return read_target(node, self.size, self.axes)

    def read_leaf(self, node: Node) -> Target | Open:
        return OPEN if is_open(node, self.header) else self.read_target(node)

    def read_steps(self, node: Node, box: Bounds) -> Steps:
        trees = zip(self.inputs.items(), node.items(len(self.inputs)), strict=True)
        return {
            letter: read_tree(tree, box, inputs, self.read_leaf) for (letter, inputs), tree in trees
        }

    def numbers(self) -> Iterator[Fraction]:
        yield from cut_points(self.start)
        for box in self.bounds:
            yield from box
        for steps in [self.first_steps, *self.steps]:
            for step in steps.values():
                yield from numbers_in(step, cut_points)
        for output in self.outputs:
            yield from numbers_in(output, lambda _: [])

    def exits(self) -> tuple[list[Exit], list[list[Exit]]]:
        def of(steps: Steps) -> list[Exit]:
            return [(1, leaf) for tree in steps.values() for leaf in leaves(tree)]

        return [(0, self.start), *of(self.first_steps)], [of(steps) for steps in self.steps]

    def check(self, network: Callable[[], Network], means: Means) -> Findings:
        regions = BoxRegions(self, network())
        check_start(regions, self.automaton, self.header.ignore_empty)
        check_step(regions, self.automaton)
        margin = check_output(regions, self.automaton)
        return Findings(self.size, margin, regions.images, depth=min(regions.images, 1))


def read_output_leaf(node: Node) -> None:
    node.need(node.is_null(), "null or a split")


class BoxRegions(Regions):
    def __init__(self, invariant: BoxInvariant, network: Network) -> None:
        self.invariant, self.network, self.labels = invariant, network, invariant.labels
        boxes = [network.box(box) for box in invariant.bounds]
        self.cover = Cover(network.names, network.scale, boxes, invariant.labels)
        self.convert = partial(scaled, scale=network.scale)
        self.images = 0
        self.inputs = {letter: network.box(box) for letter, box in invariant.inputs.items()}
        self.start = network.start()
        self.image = lru_cache(1024)(network.image)  # Several letters may have one input box.

    def check_start(self, label: int) -> None:
        self.cover.check(self.invariant.start, self.start, label, "start", "the start")

    def check_first_step(self, letter: str, label: int) -> None:
        tree = self.invariant.first_steps[letter]
        self.check_tree(tree, self.start, letter, label, "start", "the start")

    def check_step(self, region: int, letter: str, label: int) -> None:
        tree = self.invariant.steps[region][letter]
        self.check_tree(tree, self.cover.boxes[region], letter, label, "step", f"box {region}")

    def check_tree(
        self, tree: "Tree[Target | Open]", box: Box, letter: str, label: int, rule: str, name: str
    ) -> None:
        """Each leaf covers the image of its piece of the box under its piece of the inputs."""
        root = f"{name} on {letter[:80]!r}"  # A long letter must not be copied for every box.
        parts = pieces(tree, box, self.inputs[letter], self.convert, root)
        for leaf, piece, inputs, place in parts:
            if not isinstance(leaf, Open):
                self.cover.check(leaf, self.image(piece, inputs), label, rule, place)
                self.images += 1

    def outputs(self, region: int) -> Iterator[tuple[str, str | None, list[Fraction]]]:
        tree, box = self.invariant.outputs[region], self.cover.boxes[region]
        for _, piece, _, place in pieces(tree, box, (), self.convert, f"box {region}"):
            yield place, *self.network.decide(piece, "output", place)
