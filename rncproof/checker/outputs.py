"""Which answers the enclosures of a readout exclude, meet and show (section 6)."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction
from itertools import chain, pairwise
from typing import NamedTuple

from .boxes import Box, Interval
from .errors import Rejected, decimal, interval
from .float32 import FLUSHING_BITS, STORING_BITS, storing_error
from .formats.machine import output_text
from .formats.model import Output

Slack = tuple[int, int]  # What an inequality has left: a numerator and a positive denominator.
Slacks = list[Slack] | None  # Those of the inequalities that show something. None if none do.


class Reading(NamedTuple):
    """The enclosures of the output's names and of their differences, by position, over `scale`."""

    scale: int
    values: Box
    leads: Callable[[int], dict[int, int]]  # For a name a, the lower end of a − b for each other b.


# (i, j) ↦ enclosures that contain those of each of the states i to j − 1 in a list.
Hulls = Callable[[int, int], Reading]


class Shown(NamedTuple):
    """What the enclosures of one run decide."""

    label: str | None  # None for an exact tie.
    answers: Sequence[str | None]  # None is the answer "no label".


class Judge(ABC):
    """Applies one form of output, and keeps the least slack that it has relied on."""

    def __init__(self, output: Output, float32: bool) -> None:
        self.names, self.labels, self.float32 = output.names, output.labels, float32
        self.least: Slack | None = None
        # For each threshold, what a value must be above to clear it, and what below.
        self.thresholds = output.thresholds if output.kind == "value" else [Fraction(0)]
        clearances = [(t, storing_error(t) if float32 else 0) for t in self.thresholds]
        self.above = [(t + clearance).as_integer_ratio() for t, clearance in clearances]
        self.below = [(t - clearance).as_integer_ratio() for t, clearance in clearances]

    @abstractmethod
    def meeting(self, reading: Reading, allowed: Collection[str]) -> Slacks:
        """What shows that the enclosures meet an output with these labels."""

    @abstractmethod
    def excluding(self, reading: Reading, label: str) -> Slacks:
        """What excludes all answers that match the label."""

    @abstractmethod
    def shown(self, reading: Reading) -> Shown | None:
        """In exact arithmetic. None if the enclosures decide neither a label nor a tie."""

    def describe(self, reading: Reading) -> str:
        values = zip(self.names, reading.values, strict=True)
        return ", ".join(f"{name!r} is in {interval(*x, reading.scale)}" for name, x in values)

    def check(self, reading: Reading, allowed: Collection[str], place: str) -> None:
        """The rule `output`."""
        if not self.relies_on(self.meeting(reading, allowed)):
            wanted = output_text(frozenset(allowed))
            raise Rejected("output", f"{place} does not decide {wanted}: {self.describe(reading)}")

    def has_seen_worse(self, reading: Reading, allowed: Collection[str]) -> bool:
        """Whether `check` would pass these enclosures, and leave the margin as it is."""
        slacks = self.meeting(reading, allowed)
        if slacks is None or self.least is None:
            return False
        least, scale = self.least
        return all(n * scale >= least * d for n, d in slacks)

    def excludes(self, reading: Reading, label: str) -> bool:
        return self.relies_on(self.excluding(reading, label))

    def relies_on(self, slacks: Slacks) -> bool:
        for n, d in slacks or ():
            if self.least is None or n * self.least[1] < self.least[0] * d:
                self.least = n, d
        return slacks is not None

    @property
    def margin(self) -> Fraction | None:
        return None if self.least is None else Fraction(*self.least)

    def bands(self, value: Interval, scale: int) -> tuple[int, int, list[Slack]]:
        """The first and last band between thresholds that a value may lie in, and the slacks."""
        low, high = value
        first = bisect_left(self.above, True, key=lambda bar: low * bar[1] <= bar[0] * scale)
        last = bisect_left(self.below, True, key=lambda bar: high * bar[1] < bar[0] * scale)
        slacks = []
        if first > 0:
            n, d = self.above[first - 1]
            slacks.append((low * d - n * scale, scale * d))
        if last < len(self.below):
            n, d = self.below[last]
            slacks.append((n * scale - high * d, scale * d))
        return first, last, slacks


class Thresholds(Judge):
    def answers(self, reading: Reading) -> tuple[list[str | None], list[Slack]]:
        """Those that are not excluded."""
        first, last, slacks = self.bands(reading.values[0], reading.scale)
        labels = self.labels[first : last + 1]
        return [*labels, *(None for a, b in pairwise(labels) if a == b)], slacks

    def meeting(self, reading: Reading, allowed: Collection[str]) -> Slacks:
        answers, slacks = self.answers(reading)
        return slacks if all(answer in allowed for answer in answers) else None

    def excluding(self, reading: Reading, label: str) -> Slacks:
        answers, slacks = self.answers(reading)
        return None if label in answers else slacks

    def shown(self, reading: Reading) -> Shown | None:
        (answers, _), (low, high) = self.answers(reading), reading.values[0]
        if len(answers) == 1:
            return Shown(answers[0], answers)
        return Shown(None, answers) if low == high else None


class Bits(Judge):
    def characters(self, reading: Reading) -> list[tuple[str, list[Slack]]]:
        """For each bit, the character that its value shows, or `?`."""
        spans = (self.bands(value, reading.scale) for value in reading.values)
        return [(str(first) if first == last else "?", slacks) for first, last, slacks in spans]

    def meeting(self, reading: Reading, allowed: Collection[str]) -> Slacks:
        bits = self.characters(reading)
        for label in sorted(label for label in allowed if len(label) == len(bits)):
            asked = [i for i, wanted in enumerate(label) if wanted != "?"]
            if all(label[i] == bits[i][0] for i in asked):
                return [slack for i in asked for slack in bits[i][1]]
        return None

    def excluding(self, reading: Reading, label: str) -> Slacks:
        if len(label) != len(self.names) or not set(label) <= set("01?"):
            return []  # No answer matches it.
        for wanted, (found, slacks) in zip(label, self.characters(reading), strict=True):
            if {wanted, found} == {"0", "1"}:
                return slacks
        return None

    def shown(self, reading: Reading) -> Shown | None:
        if (0, 0) in reading.values:
            return Shown(None, [])
        label = "".join(character for character, _ in self.characters(reading))
        return None if "?" in label else Shown(label, [label])


class Argmax(Judge):
    def leader(self, reading: Reading) -> int:
        """The name with the highest middle, which is the likeliest to lie above another."""
        middles = list(map(sum, reading.values))
        return middles.index(max(middles))

    def leads(self, reading: Reading, a: int) -> tuple[dict[int, int], int]:
        """By how much a − b lies above its clearance, for each other b, and the scale of that."""
        leads = reading.leads(a)
        if not self.float32:
            return leads, reading.scale
        sizes = [max(-low, high) << FLUSHING_BITS - STORING_BITS for low, high in reading.values]
        own = sizes[a] + reading.scale
        slacks = {b: (low << FLUSHING_BITS) - own - sizes[b] for b, low in leads.items()}
        return slacks, reading.scale << FLUSHING_BITS

    def beating(self, reading: Reading, losers: Sequence[int]) -> Slacks:
        """For each of these names, some other lies wholly above it."""
        slacks: list[Slack] = []
        for a in chain([self.leader(reading)], range(len(self.names))):
            if not losers:
                break
            leads, scale = self.leads(reading, a)
            slacks += [(leads[b], scale) for b in losers if b != a and leads[b] > 0]
            losers = [b for b in losers if b == a or leads[b] <= 0]
        return None if losers else slacks

    def meeting(self, reading: Reading, allowed: Collection[str]) -> Slacks:
        return self.beating(reading, [i for i, x in enumerate(self.labels) if x not in allowed])

    def excluding(self, reading: Reading, label: str) -> Slacks:
        return self.beating(reading, [i for i, x in enumerate(self.labels) if x == label])

    def shown(self, reading: Reading) -> Shown | None:
        # In intervals, the middle of a difference is the difference of the middles.
        a = self.leader(reading)
        leads = reading.leads(a)
        tied = [self.labels[b] for b, low in leads.items() if low == 0 == reading.leads(b)[a]]
        if tied and min(leads.values()) >= 0:
            return Shown(None, [self.labels[a], *tied])
        decided = self.meeting(reading, [self.labels[a]]) is not None
        return Shown(self.labels[a], [self.labels[a]]) if decided else None

    def describe(self, reading: Reading) -> str:
        a, found = self.leader(reading), [super().describe(reading)]
        for b, low in sorted(reading.leads(a).items()):
            found.append(f"{self.names[a]!r} − {self.names[b]!r} ≥ {decimal(low, reading.scale)}")
        return ", ".join(found)


def judge_of(output: Output, float32: bool) -> Judge:
    kinds: dict[str, Callable[[Output, bool], Judge]]
    kinds = {"value": Thresholds, "bits": Bits, "argmax": Argmax}
    return kinds[output.kind](output, float32)
