"""A carried proof in one plane: its boxes and arrows, the network's labels, and one path."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from rncproof.automata.machine import Machine
from rncproof.certificate.evidence import Box, Branch, Cut, Then, Tree, intervals_of
from rncproof.network.arrays import Floats, to_float, widths
from rncproof.network.dynamics import Dynamics, midpoints
from rncproof.network.margins import Labeller, OutputMargins, output_values
from rncproof.network.model import Argmax, Model
from rncproof.report.drawing import (
    INK,
    MUTED,
    RULE,
    chip,
    colour,
    label,
    picture,
    polyline,
    rectangle,
)
from rncproof.report.layout import count
from rncproof.report.markup import Content, clipped, code, element, grid, note

_WIDTH, _HEIGHT, _CELL = 840, 480, 6
_MOST_BOXES, _MOST_ARROWS, _SAMPLES = 400, 120, 200
_GREYS = ("#ffffff", "#e4e9f0", "#f4f0e4", "#e5f0ea", "#efe7f2", "#d6dde8")


class Path(NamedTuple):
    """From a box to a box. `arrivals` has the machine's state after each of the letters."""

    source: int
    letters: tuple[int, ...]
    arrivals: tuple[int, ...]
    target: int


def paths_of(boxes: Sequence[Box], machine: Machine) -> Iterator[Path]:
    """Those that start from a whole box, or from any piece of one."""
    for source, box in enumerate(boxes):
        pending: list[tuple[Tree, int, tuple[int, ...], tuple[int, ...]]]
        pending = [(box.next, box.label, (), ())]
        while pending:
            tree, state, letters, arrivals = pending.pop()
            if isinstance(tree, tuple):
                for i, after in machine.offers(state):
                    pending.append((tree[i], after, (*letters, i), (*arrivals, after)))
            elif isinstance(tree, Then):
                pending += ((own, after, letters, arrivals) for after, own in tree.landings)
            elif isinstance(tree, Branch):
                halves = (tree.low, tree.high) if isinstance(tree, Cut) else (tree.low,)
                pending += ((half, state, letters, arrivals) for half in halves)
            elif isinstance(tree, int):
                yield Path(source, letters, arrivals, tree)


@dataclass(frozen=True)
class _Plane:
    """The states origin + x·axes[0] + y·axes[1], from `low` to `high`, as pixels."""

    origin: Floats
    axes: Floats
    low: Floats
    high: Floats

    @classmethod
    def through(cls, model: Model, centres: Floats, radii: Floats) -> "_Plane":
        """Across: the direction that most moves the output. Down: where the boxes spread most."""
        origin, nudges = centres.mean(axis=0), 1e-3 * np.eye(centres.shape[1])
        slopes = output_values(model, origin + nudges) - output_values(model, origin - nudges)
        if isinstance(model.output, Argmax):
            slopes -= slopes.mean(axis=1, keepdims=True)
        across = np.linalg.svd(np.nan_to_num(slopes.T), full_matrices=False)[2][0]
        # Bounded, so that a cell state which counts does not take the whole axis.
        spread = np.concatenate([np.tanh(centres - origin), nudges])
        down = np.linalg.svd(spread - np.outer(spread @ across, across), full_matrices=False)[2][0]
        axes, dynamics = np.stack([across, down]), Dynamics(model, midpoints(model))
        # Some states of the automaton may have no box, and be passed only on the way.
        images = dynamics.step(centres, dynamics.every_move).reshape(-1, len(origin))
        middles, reaches = (centres - origin) @ axes.T, radii @ np.abs(axes.T)
        seen = np.concatenate([middles - reaches, middles + reaches, (images - origin) @ axes.T])
        low, high = seen.min(axis=0), seen.max(axis=0)
        room = 0.08 * (high - low) + 0.01
        return cls(origin, axes, low - room, high + room)

    @property
    def scale(self) -> Floats:
        scale: Floats = np.array([_WIDTH, _HEIGHT]) / (self.high - self.low)
        return scale

    def pixels(self, states: Floats) -> Floats:
        pixels: Floats = ((states - self.origin) @ self.axes.T - self.low) * self.scale
        return pixels

    def states(self, pixels: Floats) -> Floats:
        return self.origin + (pixels / self.scale + self.low) @ self.axes


def carried_pictures(
    model: Model, machine: Machine, boxes: Sequence[Box], coordinates: Sequence[str]
) -> Iterator[Element]:
    """`coordinates` are the certificate's, of which there are at least two."""
    order = [coordinates.index(name) for name in model.coordinates]
    paths = list(paths_of(boxes[:_MOST_BOXES], machine))
    worked = max(paths, key=lambda x: (len(set(x.arrivals)), -len(x.letters)), default=None)
    drawn = sorted({*range(min(len(boxes), _MOST_BOXES)), *([worked.target] if worked else [])})
    exact = (intervals_of(boxes[i].bounds) for i in drawn)
    ends = np.array([[list(map(to_float, box[k])) for k in order] for box in exact])
    centres, radii = ends.mean(axis=2), (ends[..., 1] - ends[..., 0]) / 2
    plane = _Plane.through(model, centres, radii)
    places = dict(zip(drawn, plane.pixels(centres), strict=True))

    with np.errstate(all="ignore"):
        parts = list(_labels(model, plane))
        if worked is not None:
            clouds, rows = _followed(model, machine, worked, ends[drawn.index(worked.source)])
    for index, size in zip(drawn, radii @ np.abs(plane.axes.T) * plane.scale, strict=True):
        parts.append(_box(index, boxes[index].label, places[index], np.maximum(size, 3)))
    arrows = Counter((x.source, x.target) for x in paths if x.target in places)
    for (source, target), _ in arrows.most_common(_MOST_ARROWS):
        parts += _arrow(places[source], places[target], MUTED, 0.8)
    if worked is not None:
        parts += _path(worked, machine, [plane.pixels(cloud) for cloud in clouds])
    yield picture("Boxes, arrows and the network’s labels", _WIDTH, _HEIGHT, *parts)
    yield note(
        f"The boxes have {len(order):,} dimensions. Across is the direction that most moves the "
        "output, and down is that in which they spread most. The background is the network’s label "
        "in this plane, so its edges are the decision boundary. An arrow says that some word leads "
        "from one box into another. "
        f"{count(len(drawn), 'box', 'boxes')} of {len(boxes):,} and the "
        f"{count(min(len(arrows), _MOST_ARROWS), 'most used arrow')} are drawn."
    )
    if worked is not None:
        yield element("h3", "One path, worked through")
        yield note(
            f"The black line follows box {worked.source} until it lands in box {worked.target}. "
            f"The dots are {_SAMPLES} of its corners, run in floating point. A plain box forgets "
            "how they lie, and so stays wider. The proof carries an affine form, which remembers."
        )
        header = ["after", "state", "mean width of the dots", "of a plain box", "least margin"]
        yield grid(header, rows, len(rows), limit=len(rows))


def _labels(model: Model, plane: _Plane) -> Iterator[Element]:
    xs, ys = np.meshgrid(np.arange(0, _WIDTH, _CELL), np.arange(0, _HEIGHT, _CELL))
    pixels = np.stack([xs.ravel(), ys.ravel()], axis=1).astype(float) + _CELL / 2
    said = np.array([name or "" for name in Labeller(model)(plane.states(pixels))])
    names = [name for name, _ in Counter(said.tolist()).most_common()]
    for y, row in zip(ys[:, 0].tolist(), said.reshape(xs.shape), strict=True):
        x = 0
        for name, cells in groupby(row):
            across = _CELL * len(list(cells))
            if (fill := _GREYS[names.index(name) % len(_GREYS)]) != _GREYS[0]:
                yield rectangle(x, y, across, _CELL, fill=fill, shape_rendering="crispEdges")
            x += across
    yield rectangle(0.5, 0.5, _WIDTH - 1, _HEIGHT - 1, fill="none", stroke=RULE)
    for name in filter(None, names[: 2 * len(_GREYS)]):
        x, y = np.median(pixels[said == name], axis=0).tolist()
        yield label(x, y, f"says {clipped(name, 12)}", fill=MUTED, font_style="italic")


def _box(index: int, state: int, centre: Floats, radii: Floats) -> Element:
    paint, tip = colour(state), element("title", f"box {index}, of q{state}")
    x, y, across, down = np.concatenate([centre - radii, 2 * radii]).tolist()
    return rectangle(x, y, across, down, tip, fill=paint, stroke=paint, fill_opacity=0.14)


def _arrow(source: Floats, target: Floats, paint: str, weight: float) -> Iterator[Element]:
    start, tip = complex(*source), complex(*target)
    if abs(tip - start) > 8:
        back = (start - tip) / abs(start - tip) * (5 + 2 * weight)
        for line in ((start, tip), (tip + back * (1 + 0.4j), tip, tip + back * (1 - 0.4j))):
            points = [(z.real, z.imag) for z in line]
            yield polyline(points, stroke=paint, stroke_width=weight, stroke_opacity=weight / 2)


def _path(path: Path, machine: Machine, clouds: Sequence[Floats]) -> Iterator[Element]:
    middles = [cloud.mean(axis=0) for cloud in clouds]
    for cloud in clouds:
        dots = {(round(x), round(y)) for x, y in np.nan_to_num(cloud).tolist()}
        yield from (element("circle", cx=x, cy=y, r=1, fill=INK) for x, y in sorted(dots))
    for step, letter in enumerate(path.letters):
        source, target = middles[step : step + 2]
        yield from _arrow(source, target, INK, 2)
        x, y = (0.6 * source + 0.4 * target).tolist()
        text = f"{step + 1}: {clipped(machine.letters[letter], 12)}"
        yield label(
            x, y - 9, text, font_weight="bold", stroke="#fff", stroke_width=4, paint_order="stroke"
        )


def _followed(
    model: Model, machine: Machine, path: Path, box: Floats
) -> tuple[list[Floats], list[list[Content]]]:
    """Some corners of the box after each letter of the path, and a row of the table for each."""
    dynamics = Dynamics(model, midpoints(model))
    margins = OutputMargins(model, [machine.output[q] for q in path.arrivals])
    is_low = np.random.default_rng(0).random((_SAMPLES, len(box))) < 0.5
    points: Floats = np.where(is_low, box[:, 0], box[:, 1])
    bounds = np.stack([box[:, 1], -box[:, 0]], axis=1).reshape(1, -1)

    def sizes() -> list[Content]:
        return [f"{np.ptp(points, axis=0).mean():.2g}", f"{widths(bounds).mean():.2g}"]

    clouds, rows = [points], [[f"box {path.source}", None, *sizes(), None]]
    for step, (letter, state) in enumerate(zip(path.letters, path.arrivals, strict=True)):
        move = np.array([model.letters.index(machine.letters[letter])])
        points, bounds = dynamics.step(points, move), dynamics.image(bounds, move)
        margin = margins.margins(points, np.full(_SAMPLES, step)).min()
        least = "any label will do" if machine.output[state] is None else f"{margin:.3g}"
        clouds.append(points)
        rows.append([code(machine.letters[letter]), chip(state), *sizes(), least])
    return clouds, rows
