"""Evidence for a proof: labelled boxes, and trees that lead each box's images into boxes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Final, Literal, Self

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


@dataclass(frozen=True, slots=True)
class Then:
    """At a machine's state with cases: a landing for each state that the run may go on from."""

    landings: tuple[tuple[int, "Tree"], ...]


OPEN: Final = "open"
# A leaf is the index of a box, or `OPEN` in a proof up to a length. It is None in an output tree,
# on a side that no image reaches, and where no box is needed. A tuple has a tree for each letter.
Tree = Branch | Then | int | Literal["open"] | tuple["Tree", ...] | None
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
    start: Tree
    boxes: tuple[Box, ...]

    def members(self) -> dict[str, Any]:
        invariant = {
            "kind": "boxes",
            "start": written_tree(self.start),
            "boxes": list(map(written_box, self.boxes)),
        }
        return {"invariant": invariant}

    @classmethod
    def found_in(cls, document: Mapping[str, Any]) -> Self | None:
        invariant = document.get("invariant")
        if invariant is None or invariant["kind"] != "boxes":
            return None
        return cls(read_tree(invariant["start"]), tuple(map(read_box, invariant["boxes"])))


def written_box(box: Box) -> dict[str, Any]:
    members = {"label": box.label, "bounds": box.bounds, "next": written_tree(box.next)}
    return members if box.output is None else members | {"output": written_tree(box.output)}


def written_tree(tree: Tree) -> object:
    if isinstance(tree, tuple):
        return list(map(written_tree, tree))
    if isinstance(tree, Then):
        return {"then": [[state, written_tree(landing)] for state, landing in tree.landings]}
    if not isinstance(tree, Branch):
        return tree
    low, high = written_tree(tree.low), written_tree(tree.high)
    return {tree.key: tree.index, "at": tree.at, "low": low, "high": high}


def read_box(members: Mapping[str, Any]) -> Box:
    trees = tuple(map(read_tree, members["next"]))
    return Box(
        members["label"], bounds_of(members["bounds"]), trees, read_tree(members.get("output"))
    )


def read_tree(node: dict[str, Any] | list[Any] | int | Literal["open"] | None) -> Tree:
    if isinstance(node, list):
        return tuple(map(read_tree, node))
    if not isinstance(node, dict):
        return node
    if "then" in node:
        return Then(tuple((state, read_tree(landing)) for state, landing in node["then"]))
    [kind] = (kind for kind in _BRANCHES if kind.key in node)
    return kind(
        node[kind.key], numeral(node["at"]), read_tree(node["low"]), read_tree(node["high"])
    )
