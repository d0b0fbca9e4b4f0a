"""Evidence for a proof: labelled boxes, and trees that lead each box's images into boxes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from rncproof.certificate.numerals import Bounds, Numeral, bounds_of, numeral


@dataclass(frozen=True, slots=True)
class Branch:
    """An inner node of a tree: it divides a box at `at` along the axis with this index."""

    key: ClassVar[str]
    index: int
    at: Numeral
    low: "Tree"
    high: "Tree"


class Cut(Branch):
    """Divides an image along a coordinate."""

    __slots__ = ()
    key = "cut"


class Split(Branch):
    """Divides a box along a coordinate, before the step."""

    __slots__ = ()
    key = "split"


class InputSplit(Branch):
    """Divides a letter's input box along an input."""

    __slots__ = ()
    key = "split_input"


# A leaf is the index of a box. It is None in an output tree, and on a side that no image reaches.
Tree = Branch | int | None
_BRANCHES = (Cut, Split, InputSplit)


@dataclass(frozen=True, slots=True)
class Box:
    """`label` is a state of the automaton, and `next` has a tree for each of its letters."""

    label: int
    bounds: Bounds
    next: tuple[Tree, ...]
    output: Tree = None


@dataclass(frozen=True)
class BoxInvariant:
    """Under `ignore_empty`, `start` has one tree for each letter."""

    verdict: ClassVar[str] = "proved"
    start: Tree | tuple[Tree, ...]
    boxes: tuple[Box, ...]

    def members(self) -> dict[str, Any]:
        start = self.start
        invariant = {
            "kind": "boxes",
            "start": list(map(_written, start)) if isinstance(start, tuple) else _written(start),
            "boxes": list(map(_written_box, self.boxes)),
        }
        return {"invariant": invariant}

    @classmethod
    def found_in(cls, document: Mapping[str, Any]) -> Self | None:
        invariant = document.get("invariant")
        if invariant is None or invariant["kind"] != "boxes":
            return None
        start = invariant["start"]
        return cls(
            tuple(map(_tree, start)) if isinstance(start, list) else _tree(start),
            tuple(map(_box, invariant["boxes"])),
        )


def _written_box(box: Box) -> dict[str, Any]:
    members = {"label": box.label, "bounds": box.bounds, "next": list(map(_written, box.next))}
    return members if box.output is None else members | {"output": _written(box.output)}


def _written(tree: Tree) -> object:
    if not isinstance(tree, Branch):
        return tree
    low, high = _written(tree.low), _written(tree.high)
    return {tree.key: tree.index, "at": tree.at, "low": low, "high": high}


def _box(members: Mapping[str, Any]) -> Box:
    trees = tuple(map(_tree, members["next"]))
    return Box(members["label"], bounds_of(members["bounds"]), trees, _tree(members.get("output")))


def _tree(node: dict[str, Any] | int | None) -> Tree:
    if not isinstance(node, dict):
        return node
    [kind] = (kind for kind in _BRANCHES if kind.key in node)
    return kind(node[kind.key], numeral(node["at"]), _tree(node["low"]), _tree(node["high"]))
