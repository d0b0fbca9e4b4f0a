"""A proof's boxes in a plane, and seen along the neurons that best tell its states apart."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from rncproof.certificate.evidence import Box
from rncproof.exact import parse_number
from rncproof.network.arrays import Floats, to_float
from rncproof.report.drawing import (
    chip,
    colour,
    frame,
    label,
    picture,
    rectangle,
    remark,
    tick_text,
)
from rncproof.report.layout import count
from rncproof.report.markup import MAX_ROWS, clipped, element, note

MAX_BOXES = 400

_SIDE, _MARGIN = 330, 76
_LEAST = 6
# Choosing the views compares each pair of so many boxes in each dimension.
_COMPARED = 100


class View:
    """A part of a plane around some points, as the pixels from (0, 0) to `size`."""

    def __init__(self, points: Floats, size: tuple[float, float]) -> None:
        extent = np.ptp(points, axis=0)
        room = 0.06 * extent + 0.01
        self.corner: Floats = points.min(axis=0) - room
        self.scale: Floats = size / (extent + 2 * room)

    def pixels(self, points: Floats) -> Floats:
        return (points - self.corner) * self.scale

    def boxes(
        self, centres: Floats, radii: Floats, states: Sequence[int], tips: Iterable[str]
    ) -> Iterator[Element]:
        """None is too small to see, and small ones go on top."""
        sizes = np.maximum(2 * radii * np.abs(self.scale), _LEAST)
        places = np.hstack([self.pixels(centres) - sizes / 2, sizes]).round().tolist()
        shapes = dict.fromkeys(zip(map(tuple, places), map(colour, states), tips, strict=True))
        for (x, y, wide, tall), paint, tip in sorted(shapes, key=lambda s: -s[0][2] * s[0][3]):
            title = element("title", tip)
            yield rectangle(x, y, wide, tall, title, fill=paint, stroke=paint, fill_opacity=0.15)


def float_bounds(boxes: Iterable[Box]) -> Floats:
    """For each box and coordinate, its two ends. An absent one lies beyond all that are present."""
    texts = np.array([box.bounds for box in boxes], object)
    ends = np.vectorize(lambda end: np.nan if end is None else to_float(parse_number(end)))(texts)
    far = 1 + 1.5 * np.nan_to_num(np.abs(ends)).max(axis=(0, 2))
    return np.where(np.isnan(ends), np.outer(far, [-1, 1]), ends)


def absent_ends(boxes: Iterable[Box]) -> str:
    """A sentence to follow a picture, if it needs one."""
    is_unbounded = any(None in ends for box in boxes for ends in box.bounds)
    return " Some boxes are unbounded, and are drawn cut off." if is_unbounded else ""


def legend(boxes: Sequence[Box]) -> Element:
    sizes = sorted(Counter(box.label for box in boxes).items())
    parts = [element("span", chip(q), " ", count(n, "box", "boxes")) for q, n in sizes[:MAX_ROWS]]
    if len(sizes) > MAX_ROWS:
        parts.append(element("span", f"and {count(len(sizes) - MAX_ROWS, 'more state')}"))
    return element("p", *parts, class_="legend note")


def projections(boxes: Sequence[Box], names: Sequence[str]) -> Iterator[Element]:
    # Taking every n-th box could miss whole states, since their order often has a period.
    drawn = [boxes[i] for i in np.random.default_rng(0).permutation(len(boxes))[:MAX_BOXES]]
    bounds, states = float_bounds(drawn), [box.label for box in drawn]

    remarks = ["A box too small to see is enlarged."]
    if len(drawn) < len(boxes):
        remarks.insert(0, f"A sample of {len(drawn)} of the {len(boxes):,} boxes is drawn.")
    if len(names) == 1:
        pictures = [_line(clipped(names[0]), bounds[:, 0], states)]
    else:
        best = _telling(bounds[:_COMPARED], states[:_COMPARED])
        pairs = [best[:2], best[2:]] if len(best) == 4 else [best[:2], best[::2]][: len(best) - 1]
        pictures = [_plane([names[i] for i in pair], bounds[:, pair], states) for pair in pairs]
    if len(names) > 2:
        remarks.append(
            f"The boxes have {len(names):,} dimensions. These views use the neurons that best tell "
            "the states apart, and boxes that overlap here may be apart in others."
        )
    yield element("div", *pictures, class_="pair")
    yield legend(boxes)
    yield note(" ".join(remarks) + absent_ends(drawn))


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


def _plane(names: Sequence[str], bounds: Floats, states: Sequence[int]) -> Element:
    first, second = (clipped(name, 30) for name in names)
    title = f"Boxes, projected onto {first} and {second}"
    return _plot(title, (first, second), (_SIDE, _SIDE), _ticks(bounds[:, 1]), bounds, states)


def _line(name: str, bounds: Floats, states: Sequence[int]) -> Element:
    """With a row for each state in place of a second neuron."""
    present = sorted(set(states))
    heights = dict(zip(present, range(0, -len(present), -1), strict=True))
    rows = np.array([(heights[q] - 0.35, heights[q] + 0.35) for q in states])
    ticks = {float(y): f"q{q}" for q, y in heights.items()} if len(present) <= MAX_ROWS else {}
    size = 2 * _SIDE, min(28 * len(present), 400) + 8
    boxes = np.stack([bounds, rows], axis=1)
    return _plot(f"The intervals of {name}", (name, ""), size, ticks, boxes, states)


def _ticks(values: Floats) -> dict[float, str]:
    low, high = min(values.min(), -1), max(values.max(), 1)
    zero = [0] if min(-low, high) > 0.15 * (high - low) else []
    return {value: tick_text(value) for value in (low, high, *zero)}


def _plot(
    title: str,
    names: tuple[str, str],
    size: tuple[float, float],
    upward: Mapping[float, str],
    bounds: Floats,
    states: Sequence[int],
) -> Element:
    """`upward` has the ticks of the second axis. The pixel (0, 0) is the frame's lower left."""
    (wide, tall), across = size, _ticks(bounds[:, 0])
    ends = [(min(across), max(across)), (min(upward, default=0), max(upward, default=0))]
    view = View(np.hstack([*bounds, ends]).T, (wide, -tall))
    parts = [frame(0, -tall, wide, tall), label(wide / 2, 32, names[0])]
    parts.append(label(tall / 2, -40, names[1], transform="rotate(-90)"))
    for value, text in across.items():
        x, _ = view.pixels(np.full(2, value))
        parts += rectangle(x, -tall, 1, tall, fill="#edf1f6"), remark(x, 13, text)
    for value, text in upward.items():
        _, y = view.pixels(np.full(2, value))
        parts += rectangle(0, y, wide, 1, fill="#edf1f6"), remark(-6, y, text, anchor="end")
    tips = (f"q{state}" for state in states)
    parts += view.boxes(bounds.mean(axis=2), np.ptp(bounds, axis=2) / 2, states, tips)
    return picture(title, _MARGIN + wide + 24, tall + 44, *parts, x=-_MARGIN, y=-tall - 1)
