"""The evidence that a certificate may hold, and its keys in the file (`docs/certificate.md`).

Numbers stay text until someone needs a value, since an invariant may hold millions of them. Only
what the checker has accepted is read, so its shape is not tested again.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, Final, Literal, NamedTuple

from rncproof.errors import InternalError
from rncproof.exact import format_number, parse_number
from rncproof.network.model import Interval
from rncproof.words import Word, word_document, word_from_document

# A decimal or a ratio, such as "-0.25" or "1/3". `parse_number` gives its value.
Numeral = str
Ends = tuple[Numeral, Numeral]
# One interval for each of the certificate's coordinates.
Bounds = tuple[Ends, ...]
# In a carried invariant, an end may be absent.
BoxBounds = tuple[tuple[Numeral | None, Numeral | None], ...]
# As `load_json` gives it.
JsonNumber = str | int | Fraction


def numeral(number: JsonNumber) -> Numeral:
    return number if isinstance(number, str) else format_number(Fraction(number))


def ends_of(interval: Sequence[JsonNumber]) -> Ends:
    low, high = interval
    return numeral(low), numeral(high)


def bounds_of(intervals: Iterable[Sequence[JsonNumber]]) -> Bounds:
    return tuple(map(ends_of, intervals))


def interval_of(ends: Ends) -> Interval:
    low, high = ends
    return parse_number(low), parse_number(high)


def intervals_of(bounds: Bounds) -> tuple[Interval, ...]:
    return tuple(map(interval_of, bounds))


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
class Slice(Branch):
    """Divides a carried image along a coordinate, which takes the place of this symbol."""

    key = "slice"
    symbol: int


@dataclass(frozen=True, slots=True)
class Then:
    """At a machine's state with cases: a landing for each state that the run may go on from."""

    landings: tuple[tuple[int, "Tree"], ...]


OPEN: Final = "open"
# A leaf is the index of a box, or `OPEN` in a proof up to a length. It is None in an output tree,
# on a side that no image reaches, and where no box is needed. A tuple has a tree for each letter.
Tree = Branch | Then | int | Literal["open"] | tuple["Tree", ...] | None


@dataclass(frozen=True, slots=True)
class Box:
    """`label` is a state of the automaton, and `next` has a tree for each of its letters.

    With frames, `sums` bounds those of the frame with the index `frame`.
    """

    label: int
    bounds: BoxBounds
    next: tuple[Tree, ...]
    output: Tree = None
    frame: int | None = None
    sums: Bounds | None = None


@dataclass(frozen=True)
class Invariant:
    """Labelled boxes, and trees that lead each box's images into boxes.

    Under `ignore_empty`, `start` has one tree for each letter.
    """

    verdict: ClassVar[str] = "proved"
    kind: ClassVar[str]
    start: Tree
    boxes: tuple[Box, ...]
    # The tensors `sums` and `gains` of each, as JSON.
    frames: tuple[tuple[object, object], ...] = ()

    def members(self) -> dict[str, Any]:
        start, boxes = _written_tree(self.start), list(map(_written_box, self.boxes))
        members = {"kind": self.kind, "start": start, "boxes": boxes}
        frames = [{"sums": sums, "gains": gains} for sums, gains in self.frames]
        return {"invariant": members | {"frames": frames} if frames else members}


class BoxInvariant(Invariant):
    """Each image lands after one letter."""

    kind = "boxes"


class CarriedInvariant(Invariant):
    """A tuple in place of a leaf carries the image on, with one tree for each letter."""

    kind = "carried"


# The wires whose values the checker tries.
Over = tuple[int, ...]


class Tie(NamedTuple):
    """A unit lies in one interval when the literal `wire` is false, and in another when true."""

    wire: int
    false: Ends
    true: Ends
    over: Over


@dataclass(frozen=True)
class WireInvariant:
    """A proof over signals.

    `ties` has step units, among them every x′. `output` has an entry for each bit, or one.
    """

    verdict: ClassVar[str] = "proved"
    ties: Mapping[str, Tie]
    output: tuple[Over, ...]

    def members(self) -> dict[str, Any]:
        ties = {name: tie._asdict() for name, tie in self.ties.items()}
        return {"invariant": {"kind": "wires", "ties": ties, "output": self.output}}


@dataclass(frozen=True)
class Counterexample:
    """A word on which the network does not give the automaton's label.

    The noise of a word follows the certificate's coordinates.
    """

    verdict: ClassVar[str] = "refuted"
    word: Word

    @property
    def words(self) -> tuple[Word]:
        return (self.word,)

    def members(self) -> dict[str, Any]:
        return {"words": [word_document(self.word)]}


@dataclass(frozen=True)
class WordPair:
    """Two words that differ only in `identity`, and on which the network's outputs differ."""

    verdict: ClassVar[str] = "refuted"
    words: tuple[Word, Word]
    identity: str

    def members(self) -> dict[str, Any]:
        return {"words": list(map(word_document, self.words)), "identity": self.identity}


Evidence = Invariant | WireInvariant | Counterexample | WordPair


@dataclass(frozen=True)
class CascadeState:
    """For each letter, `next` is a cascade state and `settle` the identity steps into its trap."""

    digits: tuple[int, ...]
    fixpoint: Bounds
    trap: Bounds
    next: Mapping[str, int]
    settle: Mapping[str, int]
    maps_to: int


@dataclass(frozen=True)
class Cascade:
    """The fixpoints under an identity, which may come with a proof.

    `pivots` encloses p₊ for each neuron that has one. The start `settle`s into state 0.
    """

    identity: str
    order: tuple[str, ...]
    pivots: Mapping[str, Ends | None]
    settle: int
    states: tuple[CascadeState, ...]
    # The states are the fixpoints of so many identity steps.
    period: int = 1

    def members(self) -> dict[str, Any]:
        tables = {
            "order": self.order,
            "pivots": self.pivots,
            "settle": self.settle,
            **({"period": self.period} if self.period > 1 else {}),
            "states": list(map(vars, self.states)),
        }
        return {"identity": self.identity, "cascade": tables}


def read_evidence(document: Mapping[str, Any]) -> Evidence:
    match document:
        case {"invariant": {"kind": "wires", "ties": ties, "output": output}}:
            ties = {name: _read_tie(tie) for name, tie in ties.items()}
            return WireInvariant(ties, tuple(map(tuple, output)))
        case {"invariant": {"kind": "boxes" | "carried" as kind, "start": start, "boxes": boxes}}:
            invariant = BoxInvariant if kind == "boxes" else CarriedInvariant
            frames = tuple(map(_read_frame, document["invariant"].get("frames", ())))
            return invariant(_read_tree(start), tuple(map(_read_box, boxes)), frames)
        case {"words": [word]}:
            return Counterexample(word_from_document(word))
        case {"words": [first, second], "identity": identity}:
            return WordPair((word_from_document(first), word_from_document(second)), identity)
    raise InternalError("this certificate's kind of evidence has no reader")


def read_cascade(document: Mapping[str, Any]) -> Cascade | None:
    if (tables := document.get("cascade")) is None:
        return None
    return Cascade(
        document["identity"],
        tuple(tables["order"]),
        {name: ends and ends_of(ends) for name, ends in tables["pivots"].items()},
        tables["settle"],
        tuple(map(_read_state, tables["states"])),
        tables.get("period") or 1,
    )


def _read_state(members: Mapping[str, Any]) -> CascadeState:
    return CascadeState(
        digits=tuple(members["digits"]),
        fixpoint=bounds_of(members["fixpoint"]),
        trap=bounds_of(members["trap"]),
        next=members["next"],
        settle=members["settle"],
        maps_to=members["maps_to"],
    )


def _read_tie(tie: Mapping[str, Any]) -> Tie:
    return Tie(tie["wire"], ends_of(tie["false"]), ends_of(tie["true"]), tuple(tie["over"]))


def _written_box(box: Box) -> dict[str, Any]:
    members = {"label": box.label, "bounds": box.bounds, "next": _written_tree(box.next)}
    optional = {"output": _written_tree(box.output), "frame": box.frame, "sums": box.sums}
    return members | {key: value for key, value in optional.items() if value is not None}


def _written_tree(tree: Tree) -> object:
    if isinstance(tree, tuple):
        return list(map(_written_tree, tree))
    if isinstance(tree, Then):
        return {"then": [[state, _written_tree(landing)] for state, landing in tree.landings]}
    if not isinstance(tree, Branch):
        return tree
    low, high = _written_tree(tree.low), _written_tree(tree.high)
    symbol = {"symbol": tree.symbol} if isinstance(tree, Slice) else {}
    return {tree.key: tree.index, **symbol, "at": tree.at, "low": low, "high": high}


def _read_end(end: JsonNumber | None) -> Numeral | None:
    return None if end is None else numeral(end)


def _read_box(members: Mapping[str, Any]) -> Box:
    trees = tuple(map(_read_tree, members["next"]))
    bounds = tuple((_read_end(low), _read_end(high)) for low, high in members["bounds"])
    output = _read_tree(members.get("output"))
    sums = bounds_of(members.get("sums", ())) or None
    return Box(members["label"], bounds, trees, output, members.get("frame"), sums)


def _read_frame(members: Mapping[str, Any]) -> tuple[object, object]:
    tensors = members["sums"], members["gains"]
    sums, gains = (list(map(numeral, x)) if isinstance(x, list) else x for x in tensors)
    return sums, gains


def _read_tree(node: dict[str, Any] | list[Any] | int | Literal["open"] | None) -> Tree:
    if isinstance(node, list):
        return tuple(map(_read_tree, node))
    if not isinstance(node, dict):
        return node
    if "then" in node:
        return Then(tuple((state, _read_tree(landing)) for state, landing in node["then"]))
    at, low, high = numeral(node["at"]), _read_tree(node["low"]), _read_tree(node["high"])
    if Slice.key in node:
        return Slice(node[Slice.key], at, low, high, node["symbol"])
    [kind] = (kind for kind in (Cut, Split, InputSplit) if kind.key in node)
    return kind(node[kind.key], at, low, high)
