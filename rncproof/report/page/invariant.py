"""Why a proof holds: its boxes, how letters lead between them, and how far it carries them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from rncproof.automata.machine import Machine
from rncproof.certificate.evidence import (
    OPEN,
    Box,
    BoxInvariant,
    InputSplit,
    Invariant,
    Split,
    Then,
    Tree,
    intervals_of,
)
from rncproof.certificate.file import Certificate
from rncproof.checker import Theorem
from rncproof.network.arrays import Floats, to_float
from rncproof.report.drawing import MUTED, RULE, chip, colour, label, picture, rectangle, tick_text
from rncproof.report.layout import count
from rncproof.report.markup import MAX_ROWS, Content, clipped, element, grid, note, section
from rncproof.report.page.carried import carried_pictures

_BAR = 240
# A path is carried on at most 64 times.
_MOST_DEPTHS = 65

_BOXES = "Each box is a set of network states, and belongs to a state of the automaton."
_PLAIN = (
    "Every run enters the boxes, a letter leads from a box into boxes of the next automaton state, "
    "and throughout a box the output is the one that its state asks for."
)
_CARRIED = (
    "A run need not be in a box after every letter: the proof may carry a set of states through "
    "several letters, keeping track of how the neurons move together, before it lands in boxes of "
    "the right automaton state. The output is checked after each letter on the way."
)
_NO_BOXES = (
    "This proof has no boxes. It carries the start through every word, letter by letter, and "
    "checks the output on the way."
)


def invariant_section(invariant: Invariant, certificate: Certificate, theorem: Theorem) -> Element:
    is_plain = isinstance(invariant, BoxInvariant)
    landed, left_open = _paths(invariant)
    how = f"{_BOXES} {_PLAIN if is_plain else _CARRIED}" if invariant.boxes else _NO_BOXES
    reach = theorem.max_length
    if reach is None:
        title, ending = "Why it holds", "So no word, however long, can lead the network astray."
    else:
        title = f"Why it holds up to length {reach:,}"
        ending = (
            f"The proof leaves {count(left_open, 'step')} unchecked. No word of at most "
            f"{count(reach, 'letter')} takes one, and nothing is claimed about longer words."
        )
    return section(
        title,
        element("p", f"{how} {ending}"),
        *(_pictures(invariant, certificate) if invariant.boxes else ()),
        *(() if is_plain or not landed else _depths(landed)),
    )


def _pictures(invariant: Invariant, certificate: Certificate) -> Iterator[Element]:
    boxes, names, automaton = invariant.boxes, certificate.coordinates, certificate.automaton
    if isinstance(invariant, BoxInvariant) or len(names) == 1 or automaton is None:
        yield from _projections(boxes, names)
    else:
        yield _legend(boxes)
        yield from carried_pictures(certificate.model, Machine.of(automaton), boxes, names)


def _legend(boxes: Sequence[Box]) -> Element:
    sizes = sorted(Counter(box.label for box in boxes).items())
    legend = [element("span", chip(q), " ", count(n, "box", "boxes")) for q, n in sizes[:MAX_ROWS]]
    if len(sizes) > MAX_ROWS:
        legend.append(element("span", f"and {count(len(sizes) - MAX_ROWS, 'more state')}"))
    return element("p", *legend, class_="legend note")


def _paths(invariant: Invariant) -> tuple[Counter[int], int]:
    """How many paths land after each number of letters, and how many are left open."""
    pending: list[tuple[Tree, int]] = [(box.next, 0) for box in invariant.boxes]
    if isinstance(invariant.start, tuple):
        pending.append((invariant.start, 0))
    landed, left_open = Counter[int](), 0
    while pending:
        tree, letters = pending.pop()
        if isinstance(tree, tuple):
            pending += ((step, letters + 1) for step in tree)
        elif isinstance(tree, Split | InputSplit):
            pending += (tree.low, letters), (tree.high, letters)
        elif isinstance(tree, Then):
            pending += ((landing, letters) for _, landing in tree.landings)
        elif tree == OPEN:
            left_open += 1
        elif tree is not None:
            landed[letters] += 1
    return landed, left_open


def _depths(landed: Counter[int]) -> Iterator[Element]:
    most = max(landed.values())

    def row(letters: int, paths: int) -> list[Content]:
        style = f"width:{max(round(_BAR * paths / most), 2)}px"
        return [str(letters), f"{paths:,}", element("span", class_="bar", style=style)]

    yield element("h3", "Carried steps")
    yield note(
        "A path starts in a box, or at the start, and reads letters until it lands in boxes. The "
        "states in between are not drawn, and may lie outside all boxes."
    )
    rows = (row(*entry) for entry in sorted(landed.items()))
    yield grid(["letters read", "paths", None], rows, len(landed), limit=_MOST_DEPTHS)


MAX_BOXES = 400

_SIDE, _MARGIN = 330, 76
_LEAST = 6
# Choosing the views compares each pair of so many boxes in each dimension.
_COMPARED = 100


@dataclass(frozen=True)
class _Axis:
    """Takes [low, high] to the pixels from `first` to `last`."""

    low: float
    high: float
    first: float
    last: float

    @classmethod
    def around(cls, values: Floats, first: float, last: float) -> "_Axis":
        return cls(min(values.min(), -1), max(values.max(), 1), first, last)

    def at(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return self.first + (0.04 + 0.92 * share) * (self.last - self.first)

    def extent(self, ends: Floats) -> tuple[int, int]:
        """The first pixel and the size, which is never too small to see."""
        a, b = self.at(ends[0]), self.at(ends[1])
        size = max(abs(b - a), _LEAST)
        return round((a + b - size) / 2), round(size)

    def ticks(self) -> Iterator[tuple[float, str]]:
        values = [self.low, self.high]
        if min(-self.low, self.high) > 0.15 * (self.high - self.low):
            values.append(0)
        return ((self.at(value), tick_text(value)) for value in values)


def _projections(boxes: Sequence[Box], names: Sequence[str]) -> Iterator[Element]:
    # Taking every n-th box could miss whole states, since their order often has a period.
    picks = np.random.default_rng(0).permutation(len(boxes))[:MAX_BOXES]
    drawn = [boxes[i] for i in sorted(picks)]
    bounds = np.array(
        [[list(map(to_float, ends)) for ends in intervals_of(box.bounds)] for box in drawn]
    )
    states = [box.label for box in drawn]

    remarks = ["A box too small to see is enlarged."]
    if len(drawn) < len(boxes):
        remarks.insert(0, f"A sample of {len(drawn)} of the {len(boxes):,} boxes is drawn.")
    if len(names) == 1:
        pictures = [_line(names[0], bounds[:, 0], states)]
    else:
        compared = np.argsort(np.argsort(picks))[:_COMPARED]
        best = _telling(bounds[compared], [states[i] for i in compared])
        pairs = [best[:2], best[2:]] if len(best) == 4 else [best[:2], best[::2]][: len(best) - 1]
        pictures = [_plane([names[i] for i in pair], bounds[:, pair], states) for pair in pairs]
    if len(names) > 2:
        remarks.append(
            f"The boxes have {len(names):,} dimensions. These views use the neurons that best tell "
            "the states apart, and boxes that overlap here may be apart in others."
        )
    yield element("div", *pictures, class_="pair")
    yield _legend(boxes)
    yield note(" ".join(remarks))


def _telling(bounds: Floats, states: Sequence[int]) -> list[int]:
    """Up to four neurons, each of which separates most of the pairs that those before it do not."""
    low, high = bounds[..., 0], bounds[..., 1]
    gaps = np.maximum(low[:, None] - high, low - high[:, None])[np.not_equal.outer(states, states)]
    scores = np.clip(gaps, 0, 1)
    weights = np.ones(len(scores))
    chosen: list[int] = []
    for _ in range(min(4, bounds.shape[1])):
        gains = weights @ scores
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        weights *= 1 - 0.9 * scores[:, chosen[-1]]
    return chosen


def _box(state: int, across: tuple[int, int], down: tuple[int, int]) -> Element:
    (x, wide), (y, tall), paint = across, down, colour(state)
    tip = element("title", f"q{state}")
    return rectangle(x, y, wide, tall, tip, fill=paint, stroke=paint, fill_opacity=0.16)


def _plane(names: Sequence[str], bounds: Floats, states: Sequence[int]) -> Element:
    xs = _Axis.around(bounds[:, 0], _MARGIN, _MARGIN + _SIDE)
    ys = _Axis.around(bounds[:, 1], _SIDE + 1, 1)
    shapes = {(q, xs.extent(x), ys.extent(y)) for q, (x, y) in zip(states, bounds, strict=True)}
    first, second = (clipped(name, 30) for name in names)
    return picture(
        f"Boxes, projected onto {first} and {second}",
        _MARGIN + _SIDE + 24,
        _SIDE + 44,
        rectangle(_MARGIN, 1, _SIDE, _SIDE, fill="none", stroke=RULE),
        rectangle(xs.at(0), 1, 1, _SIDE, fill="#edf1f6"),
        rectangle(_MARGIN, ys.at(0), _SIDE, 1, fill="#edf1f6"),
        *(label(x, _SIDE + 13, text, fill=MUTED) for x, text in xs.ticks()),
        *(label(_MARGIN - 6, y, text, anchor="end", fill=MUTED) for y, text in ys.ticks()),
        label(_MARGIN + _SIDE / 2, _SIDE + 32, first),
        label(-_SIDE / 2, _MARGIN - 40, second, transform="rotate(-90)"),
        # Small boxes go on top.
        *(_box(*shape) for shape in sorted(shapes, key=lambda s: (-s[1][1] * s[2][1], s))),
    )


def _line(name: str, bounds: Floats, states: Sequence[int]) -> Element:
    rows = {state: row for row, state in enumerate(sorted(set(states)))}
    step = min(28, 400 / len(rows))
    xs, down = _Axis.around(bounds, _MARGIN, _MARGIN + 2 * _SIDE), step * len(rows) + 8
    shapes = {(q, xs.extent(ends)) for q, ends in zip(states, bounds, strict=True)}
    named = rows.items() if step >= 12 else ()
    return picture(
        f"The intervals of {clipped(name)}",
        2 * (_MARGIN + _SIDE),
        down + 44,
        rectangle(_MARGIN, 1, 2 * _SIDE, down, fill="none", stroke=RULE),
        *(label(x, down + 13, text, fill=MUTED) for x, text in xs.ticks()),
        *(label(_MARGIN - 8, 5 + (row + 0.5) * step, f"q{q}", anchor="end") for q, row in named),
        label(_MARGIN + _SIDE, down + 32, clipped(name)),
        *(
            _box(q, across, (round(5 + (rows[q] + 0.15) * step), max(round(0.7 * step), 1)))
            for q, across in sorted(shapes)
        ),
    )
