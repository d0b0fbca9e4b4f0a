"""A replayed word as a picture: letters and outputs as strips, and a curve for each neuron."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from xml.etree.ElementTree import Element

import numpy as np

from rncproof.network.arrays import Floats
from rncproof.network.model import Model
from rncproof.network.structure import structure
from rncproof.report.drawing import (
    BAND,
    FONT_SIZE,
    MUTED,
    RULE,
    WRONG,
    colour,
    label,
    picture,
    polyline,
    rectangle,
    text_width,
    tick_text,
    tint,
)
from rncproof.report.markup import clipped, element
from rncproof.report.trace import Trace

MAX_CURVES = 64

_LEFT, _SPAN, _RIGHT = 108, 712, 58
_STRIP, _TOP = 24, 24
_COLUMNS = 240

# The text of a part of a strip, and its colour.
_Cell = tuple[str, str]


@dataclass(frozen=True)
class Window:
    """The steps from `first` to `last`, each with a column of its own."""

    first: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    def left(self, step: float) -> float:
        return _LEFT + _SPAN * (step - self.first) / self.size

    def centre(self, step: float) -> float:
        return self.left(step + 0.5)


@dataclass(frozen=True)
class Curve:
    """A neuron, with its column in a trace."""

    name: str
    column: int
    pivot: float | None
    blamed: bool


def curves_of(model: Model, blamed: Sequence[str] = ()) -> list[Curve]:
    """The neurons to draw, the blamed ones first. Only an RNC₊ has pivots."""
    network = structure(model)
    curves = [
        Curve(
            name, i, math.sqrt(1 - 1 / w) if network.is_rnc_plus and w > 1 else None, name in blamed
        )
        for i, (name, w) in enumerate(network.weights.items())
    ]
    return sorted(curves, key=lambda curve: not curve.blamed)[:MAX_CURVES]


def timeline(
    trace: Trace, window: Window, neurons: Sequence[Curve], reference: str | None
) -> Element:
    """`reference` names what is wanted, if anything is."""
    strips = list(_strips(trace, window, reference))
    height = 110 if len(neurons) <= 2 else 54 if len(neurons) <= 8 else 32
    top = _TOP + len(strips) * _STRIP + 8
    heights = [110 if curve.blamed else height for curve in neurons]
    bottom = top + sum(heights)
    parts = [
        part
        for row, (name, cells) in enumerate(strips)
        for part in _strip(name, cells, window, _TOP + row * _STRIP)
    ]
    for curve, y, own in zip(neurons, accumulate(heights, initial=top), heights, strict=False):
        parts += _curve(curve, trace.values[:, curve.column], window, y, own - 10)
    parts += (label(window.centre(k), bottom + 8, f"{k:,}", fill=MUTED) for k in _ticks(window))
    parts.append(label(_LEFT - 10, bottom + 8, "letters read", anchor="end", fill=MUTED))
    if trace.wrong is not None and window.first <= trace.wrong <= window.last:
        x, text = window.centre(trace.wrong), f"wrong at step {trace.wrong:,}"
        reach = text_width(text) / 2
        middle = min(max(x, reach), _LEFT + _SPAN + _RIGHT - reach)
        parts.append(label(middle, 8, text, fill=WRONG, font_weight="bold"))
        parts += (
            polyline([(x, a), (x, b)], stroke=WRONG, stroke_width=1.5, stroke_dasharray="4 2")
            for a, b in ((17, _TOP), (top - 10, bottom - 4))
        )
    across, down = _LEFT + _SPAN + _RIGHT, bottom + 20
    paper = rectangle(0, 0, across, down, fill="#fff")
    return picture("The neurons along the word", across, down, paper, *parts)


def _strips(
    trace: Trace, window: Window, reference: str | None
) -> Iterator[tuple[str, list[_Cell]]]:
    steps = range(window.first, window.last + 1)
    shades = {letter: tint(i) for i, letter in enumerate(dict.fromkeys(trace.letters))}
    letters = [("start", "#fff"), *((letter, shades[letter]) for letter in trace.letters)]
    yield "letter", letters[window.first : window.last + 1]

    seen = dict.fromkeys([*trace.wanted, *trace.given])
    greys = {output: ("#eef2f7", "#d5dde9", "#bcc8d9")[i % 3] for i, output in enumerate(seen)}

    def wanted(output: str | None) -> _Cell:
        return ("any", "#fff") if output is None else (output, greys[output])

    def given(output: str | None, right: str | None) -> _Cell:
        fill = greys[output] if right in (None, output) else WRONG
        return "tie" if output is None else output, fill

    if reference is not None:
        yield reference, [wanted(trace.wanted[k]) for k in steps]
    yield "network", [given(trace.given[k], trace.wanted[k]) for k in steps]


def _strip(name: str, cells: Sequence[_Cell], window: Window, y: float) -> Iterator[Element]:
    middle = y + _STRIP / 2 - 1
    yield label(_LEFT - 10, middle, name, anchor="end")
    # Where steps share a column, a wrong one shows.
    stride = math.ceil(len(cells) / _COLUMNS)
    columns = (
        max(reversed(cells[k : k + stride]), key=lambda cell: cell[1] == WRONG)
        for k in range(0, len(cells), stride)
    )
    step = window.first
    for (text, fill), run in groupby(columns):
        end = min(step + stride * len(list(run)), window.last + 1)
        x, across = window.left(step), window.left(end) - window.left(step)
        gap = 1 if across > 4 else 0
        tip = element("title", clipped(text))
        yield rectangle(x, y, max(across - gap, 2), _STRIP - 2, tip, fill=fill)
        power = f"^{end - step}" if name == "letter" and stride == 1 and end > step + 1 else ""
        short = clipped(text, 20)
        for shown, size in ((short + power, FONT_SIZE), (short, FONT_SIZE), (short, 9)):
            if text_width(shown) * size / FONT_SIZE + 2 <= across:
                ink = {"fill": "#fff", "font_weight": "bold"} if fill == WRONG else {}
                yield label(x + across / 2, middle, shown, font_size=size, **ink)
                break
        step = end


def _curve(
    curve: Curve, values: Floats, window: Window, y: float, height: float
) -> Iterator[Element]:
    low, high = min(values.min(), -1), max(values.max(), 1)
    pivot, paint = curve.pivot, WRONG if curve.blamed else colour(0)

    emphasis = {"fill": WRONG, "font_weight": "bold"} if curve.blamed else {}

    def down(value: float) -> float:
        return float(y + 2 + (height - 4) * (high - value) / (high - low))

    yield label(_LEFT - 10, y + height / 2, clipped(curve.name, 12), anchor="end", **emphasis)
    yield rectangle(_LEFT, y, _SPAN, height, fill=BAND if pivot else "#fff")
    if pivot:
        yield rectangle(_LEFT, down(pivot), _SPAN, down(-pivot) - down(pivot), fill="#fff")
    yield rectangle(_LEFT, y, _SPAN, height, fill="none", stroke=RULE)
    if height >= 30 or (low, high) != (-1, 1):
        for value, at in ((high, y + 5), (low, y + height - 5)):
            yield label(
                _LEFT + _SPAN + 5, at, tick_text(value), anchor="start", fill=MUTED, font_size=10
            )
    points = [(window.centre(k), down(values[k])) for k in _extremes(values, window)]
    if len(points) == 1:
        yield element("circle", cx=points[0][0], cy=points[0][1], r=3, fill=paint)
    # A point inside a level stretch adds nothing.
    levels = [list(run) for _, run in groupby(points, key=lambda point: round(point[1], 1))]
    corners = dict.fromkeys(point for run in levels for point in (run[0], run[-1]))
    yield polyline(corners, stroke=paint, stroke_width=1.6, stroke_linejoin="round")


def _extremes(values: Floats, window: Window) -> list[int]:
    """The steps to draw: the ends and extremes of each column, so that no spike is lost."""
    stride = math.ceil(2 * window.size / _COLUMNS)
    steps = {window.first, window.last}
    for k in range(window.first, window.last + 1, stride):
        column = values[k : min(k + stride, window.last + 1)]
        steps |= {k, k + int(np.argmin(column)), k + int(np.argmax(column)), k + len(column) - 1}
    return sorted(steps)


def _ticks(window: Window) -> range:
    gap = next(m * 10**e for e in range(9) for m in (1, 2, 5) if window.size <= 10 * m * 10**e + 1)
    return range(-(-window.first // gap) * gap, window.last + 1, gap)
