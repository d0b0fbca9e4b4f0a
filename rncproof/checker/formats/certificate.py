"""A certificate (section 4): its model, its claim, and the paths that its invariant states."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from ..boxes import NO_HIGH, NO_LOW, Bounds, Range, common, halves, point, scale_of
from ..errors import decimal, interval, limit
from .circuit import Circuit
from .document import Node, Number
from .machine import Machine
from .model import Model

MAX_PRECISION = 8192
MAX_CARRIES = 64
MAX_FRAMES = 1024
MAX_GENERATORS = 1 << 26

PARTS = "automaton", "circuit", "identity", "invariant", "cascade", "words", "max_length"
SINCE = {"circuit": 2, "max_length": 2, "source": 3, "question": 3}  # The version with each key.
QUESTIONS = "assume", "require", "env"
NESTED = "the number of times that a path is carried on or sliced"


def parts_needed(node: Node) -> list[str]:
    """Those of PARTS that a certificate has, by its kind of evidence."""
    verdict = node.get("verdict").among(("proved", "refuted"), "proved or refuted")
    given = [key for key in PARTS if not node.get(key).is_null()]
    if verdict == "proved":
        if "circuit" in given:
            return ["circuit", "invariant"]
        if "cascade" in given:
            return ["automaton", "invariant", "cascade", "identity"]
        return ["automaton", "invariant", *(["max_length"] if "max_length" in given else [])]
    words = node.get("words")
    if "circuit" in given:
        words.need(len(words.items()) == 1, "one word, as the certificate has a circuit")
        return ["circuit", "words"]
    words.need(len(words.items()) in (1, 2), "one or two words")
    return ["automaton" if len(words.items()) == 1 else "identity", "words"]


class Header:
    """All of a certificate but its `invariant`, `cascade` and `words`."""

    def __init__(self, node: Node) -> None:
        keys = "format", "verdict", "model", "options", "precision", "coordinates"
        fields = node.fields(*keys, optional=[*PARTS, "source", "question"])
        _, _, model, options, precision, coordinates = fields
        self.version = node.version("certificate")
        self.model = Model(model)
        model.since(self.model.version, self.version)
        self.precision = limit(precision.natural(1), MAX_PRECISION, "the precision")
        self.coordinates = coordinates.permutation(self.model.state)

        noise, float32, ignore_empty = options.fields("noise", "float32", "ignore_empty")
        self.noise, self.float32 = noise.number(), float32.boolean()
        noise.need(self.noise >= 0, "at least 0")
        self.ignore_empty = ignore_empty.boolean()
        ignore_empty.need(self.ignore_empty or self.model.empty_word, "true, by `empty_word`")

        for key in filter(node.has, SINCE):
            node.get(key).since(SINCE[key], self.version)
        self.parts = parts_needed(node)
        for key in PARTS:
            needed = key in self.parts
            node.get(key).need(node.get(key).is_null() != needed, "given" if needed else "absent")

        self.max_length = node.get("max_length").natural() if "max_length" in self.parts else None
        self.identity: str | None = None
        if "identity" in self.parts:
            self.identity = node.get("identity").among(self.model.alphabet, "a letter")
        self.specification = self.read_specification(node)
        self.sources = read_sources(node.get("source"))
        self.question = read_question(node.get("question"))

    def read_specification(self, node: Node) -> Machine | Circuit | None:
        if "automaton" in self.parts:
            machine = Machine(node.get("automaton"), self.model.alphabet)
            if machine.version > 1:
                node.get("automaton").since(3, self.version)
            return machine
        if "circuit" in self.parts:
            circuit, signals = Circuit(node.get("circuit")), node.get("circuit").get("signals")
            same = circuit.signals == self.model.signals
            signals.need(same, "the model's `signals`, in the same order")
            return circuit
        return None

    def start(self) -> Bounds:
        return point(self.model.state[x] for x in self.coordinates)

    def scale_with(self, denominator: int) -> int:
        """The common denominator of the states (section 8), given that of the evidence."""
        written = common([self.model.scale, self.noise.denominator, denominator])
        return common([1 << self.precision, 2 * written])  # The 2 is for midpoints.


def read_sources(node: Node) -> list[tuple[str, str]]:
    """The path and digest of each file."""
    if node.is_null():
        return []
    files = [node.fields("path", "sha256", optional=["others"])]
    if not node.get("others").is_null():
        files += [other.fields("path", "sha256") for other in node.get("others").items()]
    return [(path.string(), digest.string()) for path, digest in files]


def read_question(node: Node) -> dict[str, str]:
    if node.is_null():
        return {}
    node.fields(optional=QUESTIONS)
    return {key: node.get(key).string() for key in QUESTIONS if not node.get(key).is_null()}


class Cut(NamedTuple):
    axis: int
    at: Fraction
    low: "Target"
    high: "Target"


Target: TypeAlias = Cut | int | None  # An integer is the index of a box.


class Slice(NamedTuple):
    axis: int
    symbol: int
    at: Fraction
    low: "Onward"
    high: "Onward"
    place: str


# The boxes to land in, the steps to carry the image through, or the slice that divides it.
Onward: TypeAlias = "Cut | int | list[Step] | Slice"
Landing: TypeAlias = dict[int, Onward]  # By the states that it names.


class Step(NamedTuple):
    """A leaf of a step tree that has an image."""

    inputs: int  # Its piece of the letter's input box, in `Invariant.inputs`.
    arrival: int  # δ(s, σ).
    landing: Landing
    place: str


class Exit(NamedTuple):
    """A target tree or an open leaf, and the letters on the path to it."""

    letters: int
    boxes: list[int] | None  # Those that the tree names, on any branch. None for an open leaf.


class Frame(NamedTuple):
    """P and G, row by row."""

    sums: Sequence[Number]
    gains: Sequence[Number]


def read_frames(node: Node, n: int) -> list[Frame]:
    items = node.some_items()
    limit(len(items), MAX_FRAMES, "the number of frames")
    first = items[0].get("sums")
    k, rest = divmod(len(first.tensor()), n)
    first.need(1 <= k <= n and rest == 0, f"1 to {n} rows of {n} numbers")
    matrices = [item.fields("sums", "gains") for item in items]
    return [Frame(sums.tensor(k * n), gains.tensor(n * k)) for sums, gains in matrices]


class Invariant:
    """Of the kind `boxes` (section 4) or `carried` (section 10)."""

    def __init__(self, node: Node, header: Header, machine: Machine) -> None:
        self.header, self.machine = header, machine
        kinds = "boxes", "carried"
        self.is_carried = node.get("kind").among(kinds, "boxes or carried") == "carried"
        optional = ["frames"] if self.is_carried else []
        kind, start, boxes = node.fields("kind", "start", "boxes", optional=optional)
        if self.is_carried:
            kind.since(2, header.version)
        else:
            kind.need(machine.is_automaton, "carried, as the certificate has a machine")
        items = boxes.items() if self.is_carried else boxes.some_items()
        self.size, self.axes = len(items), len(header.coordinates)
        self.frames: list[Frame] = []
        if node.has("frames"):
            node.get("frames").since(3, header.version)
            self.frames = read_frames(node.get("frames"), self.axes)

        entries: dict[Bounds, int] = {}  # Letters with equal input boxes have one entry.
        alphabet = header.model.alphabet
        self.letters = {a: entries.setdefault(alphabet[a], len(entries)) for a in machine.letters}
        self.inputs = list(entries)

        self.images = self.depth = 0
        self.frame_symbols = 0  # The k of the box whose paths are being read.
        self.denominators = set[int]()  # Of the places of cuts and splits.
        self.exits: list[list[Exit]] = [[]]  # Those from the start, and then those from each box.
        landing = self.read_landing(start, machine.initial, "the start", 0, 0)
        self.start = Step(0, machine.initial, landing, "the start")

        self.labels: list[int] = []
        self.boxes: list[Bounds] = []
        self.has_absent_bounds = False
        self.sums: list[tuple[int, Bounds]] = []  # With frames: each box's frame and `sums`.
        self.pieces: list[tuple[Bounds, int, list[Step]]] = []  # Each with its box and its leaves.
        self.outputs: list[tuple[int, Bounds, str]] = []  # Each output leaf: label, piece, place.
        for item in items:
            self.read_box(item)
        if self.is_carried:
            model = header.model
            forms = len(model.inputs) + self.axes + len(model.step) + len(model.readout)
            symbols = (self.depth + bool(self.frames)) * self.axes
            limit(symbols * forms, MAX_GENERATORS, "the number of generators")

    def denominator(self) -> int:
        return common([scale_of(self.boxes), *self.denominators])

    def read_box(self, node: Node) -> None:
        optional = [] if self.is_carried else ["output"]
        keys = ["label", "bounds", "next", *(["frame", "sums"] if self.frames else [])]
        label, bounds, trees, *_ = node.fields(*keys, optional=optional)
        s, box = label.index(self.machine.size), bounds.box(self.axes, self.read_absent)
        index, place = len(self.boxes), f"box {len(self.boxes)}"
        self.labels.append(s)
        self.boxes.append(box)
        self.exits.append([])
        if self.frames:
            frame = node.get("frame").index(len(self.frames))
            self.frame_symbols = len(self.frames[frame].sums) // self.axes
            self.sums.append((frame, node.get("sums").box(self.frame_symbols)))

        whole: list[Step] = []  # Letters that have the same piece share work.
        parts: dict[Bounds, list[Step]] = {}
        for piece, step in self.read_steps(trees, box, s, place, 1, 0):
            (whole if piece is box else parts.setdefault(piece, [])).append(step)
        self.pieces += [(x, index, steps) for x, steps in [(box, whole), *parts.items()] if steps]

        if not self.is_carried:
            for leaf, piece, _, where in self.leaves(node.get("output"), box, (), place):
                leaf.need(leaf.is_null(), "null or a split")
                self.outputs.append((s, piece, where))

    def read_absent(self, node: Node) -> Range:
        """An interval of `bounds` with one or two absent ends."""
        node.need(self.is_carried, "two numbers, as the invariant is not carried")
        node.since(3, self.header.version)
        self.has_absent_bounds = True
        first, last = node.items()
        low = NO_LOW if first.is_null() else first.number()
        high = NO_HIGH if last.is_null() else last.number()
        return low, high

    def leaves(
        self, tree: Node, box: Bounds, inputs: Bounds, place: str
    ) -> Iterator[tuple[Node, Bounds, Bounds, str]]:
        """Each leaf, with its pieces of the box and of the inputs. Together they hold every pair.

        A `box` or `inputs` that may not be split is given as (), which has no axis.
        """
        pending = [(tree, box, inputs, place)]
        while pending:
            tree, box, inputs, place = pending.pop()
            if tree.has("split"):
                for branch, half, side in self.read_split(tree, "split", box):
                    pending.append((branch, half, inputs, f"{place}.{side}"))
            elif tree.has("split_input"):
                for branch, half, side in self.read_split(tree, "split_input", inputs):
                    pending.append((branch, box, half, f"{place}.{side}"))
            else:
                yield tree, box, inputs, place

    def read_split(self, node: Node, key: str, piece: Bounds) -> list[tuple[Node, Bounds, str]]:
        written_axis, written_at, low, high = node.fields(key, "at", "low", "high")
        axis, at = written_axis.index(len(piece)), self.read_place(written_at)
        if not piece[axis][0] < at < piece[axis][1]:
            written_at.fail(f"is {decimal(at)}, not strictly inside {interval(*piece[axis])}")
        below, above = halves(piece, axis, at)
        return [(high, above, "high"), (low, below, "low")]

    def read_place(self, node: Node) -> Fraction:
        at = node.number()
        self.denominators.add(at.denominator)
        return at

    def read_steps(
        self, node: Node, box: Bounds, s: int, place: str, depth: int, carries: int
    ) -> Iterator[tuple[Bounds, Step]]:
        """The steps that go on from s, with their pieces of `box`. Each is letter `depth`."""
        trees = node.items(len(self.letters))
        for (letter, entry), tree in zip(self.letters.items(), trees, strict=True):
            q = self.machine.next[s].get(letter)
            if q is None:
                tree.need(tree.is_null(), f"null, as state {s} does not offer {letter!r}")
                continue
            root = f"{place} on {letter[:80]!r}"  # A long letter must not be copied many times.
            for leaf, piece, inputs, where in self.leaves(tree, box, self.inputs[entry], root):
                if leaf.value == "open" and self.header.max_length is not None:
                    self.exits[-1].append(Exit(depth, None))
                    continue
                landing = self.read_landing(leaf, q, where, depth, carries)
                if leaf.is_null() and not self.machine.matters(q):
                    continue
                self.images, self.depth = self.images + 1, max(self.depth, depth)
                if inputs is self.inputs[entry]:
                    yield piece, Step(entry, q, landing, where)
                else:
                    self.inputs.append(inputs)
                    yield piece, Step(len(self.inputs) - 1, q, landing, where)

    def read_landing(self, node: Node, q: int, place: str, depth: int, carries: int) -> Landing:
        """That of an image which arrives at q after `depth` letters.

        It stands inside `carries` lists and slices.
        """
        if node.is_null():
            node.since(3, self.header.version)
            return {}
        if self.machine.then[q] is None:
            return {q: self.read_onward(node, q, place, depth, carries)}
        (entries,) = node.fields("then")
        pairs = [entry.items(2) for entry in entries.items()]
        onward = {state.index(self.machine.size): way for state, way in pairs}
        entries.need(len(onward) == len(pairs), "for distinct states")
        return {
            s: self.read_onward(way, s, f"{place}, from state {s}", depth, carries)
            for s, way in onward.items()
            if not way.is_null()
        }

    def read_onward(self, node: Node, s: int, place: str, depth: int, carries: int) -> Onward:
        if node.has("slice"):
            return self.read_slice(node, s, place, depth, carries)
        skips_start = depth == 0 and self.header.ignore_empty
        if skips_start or (self.is_carried and node.is_list()):
            limit(carries + 1, MAX_CARRIES, NESTED)
            return [step for _, step in self.read_steps(node, (), s, place, depth + 1, carries + 1)]
        named: list[int] = []
        self.exits[-1].append(Exit(depth, named))
        return self.read_target(node, named)

    def read_slice(self, node: Node, s: int, place: str, depth: int, carries: int) -> Slice:
        node.since(3, self.header.version)
        node.need(self.is_carried, "no slice, as the invariant is not carried")
        node.need(depth > 0, "no slice, as there is no symbol before the first letter")
        limit(carries + 1, MAX_CARRIES, NESTED)
        axis, symbol, at, low, high = node.fields("slice", "symbol", "at", "low", "high")
        i, j = axis.index(self.axes), symbol.index(depth * self.axes + self.frame_symbols)

        def read_part(part: Node) -> Onward:
            part.need(part.value not in (None, "open"), "a target tree, a list or a slice")
            return self.read_onward(part, s, f"{place}.{part.key}", depth, carries + 1)

        return Slice(i, j, at.number(), read_part(low), read_part(high), place)

    def read_target(self, node: Node, named: list[int]) -> Cut | int:
        if not node.is_object():
            named.append(node.index(self.size))
            return named[-1]
        axis, at, *branches = node.fields("cut", "at", "low", "high")
        low, high = [None if x.is_null() else self.read_target(x, named) for x in branches]
        return Cut(axis.index(self.axes), self.read_place(at), low, high)
