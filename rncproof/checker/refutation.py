"""The words of a refutation (section 4), and the rule `witness`."""

from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import repeat

from .boxes import Box, midpoint, outward, scale_of
from .errors import Rejected, decimal, interval, limit
from .formats.certificate import Header
from .formats.circuit import Circuit
from .formats.document import Node
from .formats.machine import Allowed, Machine, allows, is_single, matches, output_text
from .intervals import IntervalArithmetic, Intervals
from .outputs import Reading, Shown, judge_of

MAX_WORD_LENGTH = 10_000_000


class Item:
    """A letter, with its input and its noise as points."""

    def __init__(self, node: Node, header: Header) -> None:
        alphabet, axes = header.model.alphabet, len(header.coordinates)
        self.letter = node.get("letter").among(alphabet, "a letter")
        box, given, noise = alphabet[self.letter], node.get("input"), node.get("noise")
        self.given = () if given.is_null() else given.point(len(box))
        self.noise = () if noise.is_null() else noise.point(axes)
        self.noise_size = max((abs(x) for x, _ in self.noise), default=Fraction(0))

    def check_allowed(self, header: Header, place: str) -> None:
        """The input lies in the letter's box, and the noise is at most `noise`."""
        box = header.model.alphabet[self.letter]
        for (x, _), (low, high) in zip(self.given, box, strict=False):
            if not low <= x <= high:
                found = f"input {decimal(x)} leaves {interval(low, high)}"
                raise Rejected("witness", f"{place}: {found}")
        if self.noise_size > header.noise:
            found = f"noise {decimal(self.noise_size)} > {decimal(header.noise)}"
            raise Rejected("witness", f"{place}: {found}")


class Word:
    def __init__(self, node: Node, header: Header) -> None:
        self.items: list[Item] = []  # Each item with a letter, once.
        self.steps: list[Item] = []  # With the powers written out.
        self.write_out(node, header)
        self.letters = [item.letter for item in self.steps]

    def write_out(self, node: Node, header: Header) -> None:
        """Extends one list, so that nesting makes no copies."""
        for item in node.items():
            start = len(self.steps)
            if item.has("group"):
                group, count = item.fields("group", "count")
                self.write_out(group, header)
                group.need(len(self.steps) > start, "non-empty")
            else:
                _, count = item.fields("letter", "count", optional=("input", "noise"))
                self.items.append(Item(item, header))
                self.steps.append(self.items[-1])
            exponent, length = count.natural(1), len(self.steps) - start
            limit(start + exponent * length, MAX_WORD_LENGTH, "the length of a word")
            if exponent > 1:
                self.steps += self.steps[start:] * (exponent - 1)


class Run:
    """The run that a word states. It is exact, whatever `float32` says."""

    def __init__(self, word: Word, network: IntervalArithmetic, place: str) -> None:
        self.word, self.network, self.place = word, network, place
        self.judge = judge_of(network.header.model.output, float32=False)
        self.bits = network.header.model.output.kind == "bits"
        self.shown = lru_cache(256)(lambda box: self.judge.shown(self.read(box)))

    def boxes(self) -> Iterator[Box]:
        """The enclosure of the state after `prefix`, and after each letter."""
        network, alphabet = self.network, self.network.header.model.alphabet
        centre = lru_cache(None)(lambda letter: outward(midpoint(alphabet[letter]), network.scale))

        @lru_cache(256)  # A long power soon repeats its boxes.
        def advance(box: Box, item: Item) -> Box:
            inputs = outward(item.given, network.scale) or centre(item.letter)
            image = network.image(Intervals(box, network.scale), inputs).box
            if not item.noise:
                return image
            moves = zip(image, outward(item.noise, network.scale), strict=True)
            return tuple([(low + x, high + x) for (low, high), (x, _) in moves])

        box = network.start().box
        yield box
        for item in self.word.steps:
            yield (box := advance(box, item))

    def read(self, box: Box) -> Reading:
        return self.network.read(self.network.enter([box]))[0]

    @cached_property
    def end(self) -> Shown:
        """The enclosures decide the run's output."""
        (box,) = deque(self.boxes(), maxlen=1)
        if (shown := self.shown(box)) is None:
            found = self.judge.describe(self.read(box))
            raise Rejected("witness", f"{self.place}: the output is undecided: {found}")
        return shown

    def arrivals(self, machine: Machine, ignore_empty: bool) -> set[int]:
        """Where the word can end, by cases that apply to the answers that are shown on the way."""
        reads_answers = any(map(machine.reads_answers, range(machine.size)))
        boxes = self.boxes() if reads_answers else repeat(())
        states = {machine.initial}
        for i, (letter, box) in enumerate(zip(self.word.letters, boxes, strict=False)):
            is_judged = i > 0 or not ignore_empty
            sources = [
                s
                for q in states
                for label, own in machine.cases(q)
                if label is None or not is_judged or self.shows(box, label)
                for s in own
            ]
            states = {machine.next[s][letter] for s in sources if letter in machine.next[s]}
        return states

    def shows(self, box: Box, label: str) -> bool:
        shown = self.shown(box)
        return shown is not None and any(matches(x, label, self.bits) for x in shown.answers)

    def asked(self, specification: Machine | Circuit, ignore_empty: bool) -> list[Allowed]:
        """The output of each state at which the word can end."""
        if isinstance(specification, Circuit):
            return [frozenset([specification.label(self.word.letters)])]
        if not specification.has_then:
            return [specification.output_on(self.word.letters)]
        return [specification.output[q] for q in sorted(self.arrivals(specification, ignore_empty))]

    def broken(
        self, specification: Machine | Circuit, ignore_empty: bool, rule: str
    ) -> frozenset[str]:
        """An output that the run breaks."""
        label, answers = self.end
        asked = [x for x in self.asked(specification, ignore_empty) if x is not None]
        for allowed in asked:
            if not all(allows(allowed, answer, self.bits) for answer in answers):
                return allowed
            if label is None and is_single(allowed, self.bits):  # A tie has two answers.
                return allowed
        gives = "no output" if label is None else repr(label)
        found = f"allows {output_text(asked[0])}" if asked else "asks nothing"
        whose = "your specification" if rule == "binding" else "the specification"
        raise Rejected(rule, f"on {self.place} the network gives {gives}, and {whose} {found}")


def read_runs(node: Node, header: Header, use_numpy: bool) -> list[Run]:
    """The stated runs, which are all allowed."""
    words = [Word(item, header) for item in node.items()]
    items = [item for word in words for item in word.items]
    scale = header.scale_with(scale_of(item.given + item.noise for item in items))
    for i, item in enumerate(items):
        item.check_allowed(header, f"letter item {i} ({item.letter!r})")
    for i, word in enumerate(words):
        if header.ignore_empty and not word.steps:
            raise Rejected("witness", f"word {i} is empty, and the empty word is ignored")
    network = IntervalArithmetic(header, scale, use_numpy=use_numpy, options=False)
    return [Run(word, network, f"word {i}") for i, word in enumerate(words)]


def check_pair(first: Run, second: Run, identity: str | None) -> None:
    """The letters are equal once `identity` is deleted, and the outputs differ."""
    words = first.word.letters, second.word.letters
    one, other = ([letter for letter in word if letter != identity] for word in words)
    if one != other:
        raise Rejected("witness", f"the words differ in more than {identity!r}")
    if first.end.label == second.end.label:
        raise Rejected("witness", f"the network gives {first.end.label!r} on both words")
