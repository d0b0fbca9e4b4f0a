"""A word replayed letter by letter, in floats, and its picture."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress, groupby, islice
from xml.etree.ElementTree import Element

import numpy as np

from rncproof.automata.machine import Machine
from rncproof.automata.moore import Allowed, Moore, allows
from rncproof.checker import Theorem
from rncproof.errors import UndecidedError
from rncproof.network.arrays import LARGEST, Floats
from rncproof.network.margins import OutputMargins, output_values, replay
from rncproof.network.model import Argmax, Bits, Model
from rncproof.network.runs import run
from rncproof.network.structure import structure
from rncproof.report.drawing import (
    BAND,
    FONT_SIZE,
    WRONG,
    colour,
    frame,
    label,
    picture,
    polyline,
    rectangle,
    remark,
    text_width,
    tick_text,
    tint,
)
from rncproof.report.layout import allowed_text
from rncproof.report.markup import clipped, element
from rncproof.words import Power, Word, length, steps
from rncproof.words import compress as with_powers

MAX_STEPS = 100_000

Label = str | None


@dataclass(frozen=True)
class Trace:
    """Entry k of `values`, `given` and `wanted` is for the first k letters."""

    length: int  # Of the whole word, which may go on after `letters`.
    letters: Sequence[str]
    values: Floats  # A column for each of the model's coordinates.
    given: Sequence[Label]
    wanted: Sequence[Allowed]
    wrong: int | None  # A step at which the two differ in exact arithmetic too.
    faithful: bool  # Floats and exact arithmetic agree wherever they were compared.
    bits: bool = False

    def is_right(self, step: int) -> bool:
        return allows(self.wanted[step], self.given[step], bits=self.bits)


def against_automaton(
    model: Model, word: Word, machine: Moore | Machine, theorem: Theorem
) -> Trace:
    """Of a machine's many runs on the word, only the last step of the failing one is known."""
    powers, values, given, faithful = _followed(model, word, theorem.outputs[0])
    letters, bits = [power.letter for power in powers], isinstance(model.output, Bits)
    wanted: list[Allowed] = [None] * len(given)
    if isinstance(machine, Moore):
        wanted = [
            machine.output[q] for q in accumulate(letters, machine.step, initial=machine.initial)
        ]
    elif len(powers) == length(word):
        wanted[-1] = theorem.allowed
    if theorem.ignore_empty:
        wanted[0] = None
    wrong = next((k for k, x in enumerate(wanted) if not allows(x, given[k], bits=bits)), None)
    if (
        wrong is not None
        and wrong < length(word)
        and not _gives(model, powers[:wrong], given[wrong])
    ):
        faithful, wrong = False, len(powers) if len(powers) == length(word) else None
    return Trace(length(word), letters, values, given, wanted, wrong, faithful, bits)


def against_itself(
    model: Model, word: Word, output: Label, identity: str, ignore_empty: bool
) -> Trace:
    """What is wanted is the network's own output on the same letters without the identity."""
    powers, values, given, faithful = _followed(model, word, output)
    letters = [power.letter for power in powers]
    kept = [letter != identity for letter in letters]
    bare, counts = list(compress(powers, kept)), list(accumulate(kept, initial=0))
    plain = given if all(kept) else replay(model, bare)[1]
    if ignore_empty:
        plain = [None, *plain[1:]]
    wanted = [plain[n] for n in counts]
    wrong = next((k for k, label in enumerate(wanted) if label not in (None, given[k])), None)
    if wrong is not None and not (
        _gives(model, powers[:wrong], given[wrong])
        and _gives(model, bare[: counts[wrong]], wanted[wrong])
    ):
        faithful, wrong = False, None
    return Trace(length(word), letters, values, given, wanted, wrong, faithful)


def _followed(
    model: Model, word: Word, output: Label
) -> tuple[list[Power], Floats, list[Label], bool]:
    powers = list(islice(steps(word), MAX_STEPS))
    values, given = replay(model, powers)
    if len(powers) < length(word):
        return powers, values, given, True
    return powers, values, [*given[:-1], output], given[-1] == output


def _gives(model: Model, powers: Sequence[Power], label: Label) -> bool:
    try:
        return run(model, with_powers(powers), max_precision=512).label == label
    except UndecidedError:
        return False


MAX_CURVES = 64
_MOST_LINES = 8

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
    """A panel of the picture: a neuron, the margin, or the logits, with a column for each line."""

    name: str
    values: Floats
    pivot: float | None = None
    blamed: bool = False
    # The name of each line, if there are several.
    legend: Sequence[str] = ()
    # Whether the output is wrong below 0.
    is_margin: bool = False


def output_curves(model: Model, trace: Trace) -> list[Curve]:
    """What the output reads, and how far that is from a label that is not allowed."""
    output, allowed = model.output, list(dict.fromkeys(trace.wanted))
    names = list(output.units) if isinstance(output, Argmax) else output.sources
    with np.errstate(all="ignore"):
        values = output_values(model, trace.values)[:, :_MOST_LINES]
        which = np.array(list(map(allowed.index, trace.wanted)))
        margins = OutputMargins(model, allowed).margins(trace.values, which)
    title = "logits" if isinstance(output, Argmax) else "output"
    curves = [Curve(title, _finite(values), legend=names[:_MOST_LINES])]
    asks = np.array([wanted is not None for wanted in trace.wanted])
    if asks.sum() > 1:  # Where nothing is asked, the line runs straight on.
        margins = np.interp(np.arange(len(asks)), np.flatnonzero(asks), margins[asks])
        curves.append(Curve("margin", _finite(margins[:, None]), is_margin=True))
    return curves


def _finite(values: Floats) -> Floats:
    return np.clip(np.nan_to_num(values), -LARGEST, LARGEST)


def neuron_curves(model: Model, trace: Trace, blamed: Sequence[str] = ()) -> list[Curve]:
    """The neurons to draw, the blamed ones first. Only an RNC₊ has pivots."""
    network, curves = structure(model), []
    for i, (name, w) in enumerate(network.weights.items()):
        pivot = math.sqrt(1 - 1 / w) if network.is_rnc_plus and w > 1 else None
        curves.append(Curve(name, trace.values[:, i : i + 1], pivot, name in blamed))
    return sorted(curves, key=lambda curve: not curve.blamed)[:MAX_CURVES]


def timeline(
    trace: Trace, window: Window, neurons: Sequence[Curve], reference: str | None
) -> Element:
    """`reference` names what is wanted, if anything is."""
    strips = list(_strips(trace, window, reference))
    height = 110 if len(neurons) <= 2 else 54 if len(neurons) <= 8 else 32
    top = _TOP + len(strips) * _STRIP + 8
    heights = [
        110 if curve.blamed or curve.legend or curve.is_margin else height for curve in neurons
    ]
    bottom = top + sum(heights)
    parts = [
        part
        for row, (name, cells) in enumerate(strips)
        for part in _strip(name, cells, window, _TOP + row * _STRIP)
    ]
    for curve, y, own in zip(neurons, accumulate(heights, initial=top), heights, strict=False):
        parts += _curve(curve, window, y, own - 10)
    parts += (remark(window.centre(k), bottom + 8, f"{k:,}") for k in _ticks(window))
    parts.append(remark(_LEFT - 10, bottom + 8, "letters read", anchor="end"))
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

    def wanted(allowed: Allowed) -> _Cell:
        return ("any", "#fff") if allowed is None else (allowed_text(allowed), greys[allowed])

    def given(step: int) -> _Cell:
        output = trace.given[step]
        return "tie" if output is None else output, greys[output] if trace.is_right(step) else WRONG

    if reference is not None:
        yield reference, [wanted(trace.wanted[k]) for k in steps]
    yield "network", list(map(given, steps))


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
    for (text, fill), alike in groupby(columns):
        end = min(step + stride * len(list(alike)), window.last + 1)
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


def _curve(curve: Curve, window: Window, y: float, height: float) -> Iterator[Element]:
    low, high, pivot = min(curve.values.min(), -1), max(curve.values.max(), 1), curve.pivot
    emphasis = {"fill": WRONG, "font_weight": "bold"} if curve.blamed else {}
    beside = _LEFT + _SPAN + 5

    def down(value: float) -> float:
        return float(y + 2 + (height - 4) * (high - value) / (high - low))

    yield label(_LEFT - 10, y + height / 2, clipped(curve.name, 12), anchor="end", **emphasis)
    yield rectangle(_LEFT, y, _SPAN, height, fill=BAND if pivot else "#fff")
    if pivot:
        yield rectangle(_LEFT, down(pivot), _SPAN, down(-pivot) - down(pivot), fill="#fff")
    if curve.is_margin:
        yield rectangle(_LEFT, down(0), _SPAN, y + height - down(0), fill="#fbe9e9")
    yield frame(_LEFT, y, _SPAN, height)
    if height >= 30 or (low, high) != (-1, 1):
        for value, at in ((high, y + 5), (low, y + height - 5)):
            yield remark(beside, at, tick_text(value), anchor="start", font_size=10)
    for line, values in enumerate(curve.values.T):
        points = [(window.centre(k), down(values[k])) for k in _extremes(values, window)]
        yield from _line(points, WRONG if curve.blamed else colour(line))
    if len(curve.legend) > 1:
        for line, name in enumerate(curve.legend):
            at = y + 18 + line * (height - 28) / len(curve.legend)
            text = clipped(name, 7)
            yield label(beside, at, text, anchor="start", fill=colour(line), font_size=10)


def _line(points: Sequence[tuple[float, float]], paint: str) -> Iterator[Element]:
    if len(points) == 1:
        yield element("circle", cx=points[0][0], cy=points[0][1], r=3, fill=paint)
    # A point inside a level stretch adds nothing.
    levels = [list(level) for _, level in groupby(points, key=lambda point: round(point[1], 1))]
    corners = dict.fromkeys(point for level in levels for point in (level[0], level[-1]))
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
