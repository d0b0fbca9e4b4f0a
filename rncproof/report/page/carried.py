"""A carried proof in one plane: its boxes and arrows, the network's labels, and one path."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from rncproof.automata.machine import Machine
from rncproof.certificate.evidence import Box, Branch, Cut, Invariant, Then, Tree
from rncproof.network.arrays import Floats, widths
from rncproof.network.dynamics import Dynamics, midpoints
from rncproof.network.margins import Labeller, OutputMargins, output_values
from rncproof.network.model import Argmax, Model
from rncproof.report.drawing import (
    INK,
    MUTED,
    chip,
    frame,
    label,
    picture,
    polyline,
    rectangle,
    remark,
)
from rncproof.report.layout import count
from rncproof.report.markup import Content, clipped, code, element, grid, note
from rncproof.report.page.boxes import MAX_BOXES, View, absent_ends, float_bounds

_WIDTH, _HEIGHT, _CELL = 840, 480, 6
_MOST_ARROWS, _SAMPLES = 120, 200
_GREYS = ("#ffffff", "#e4e9f0", "#f4f0e4", "#e5f0ea", "#efe7f2", "#d6dde8")


class Path(NamedTuple):
    """From a box, or None for the start. `arrivals` has the machine's state after each letter."""

    source: int | None
    letters: tuple[int, ...]
    arrivals: tuple[int, ...]
    landing: Tree


def paths_of(invariant: Invariant, machine: Machine) -> Iterator[Path]:
    """Each that lands or is left open. Every piece of a split or a slice has paths of its own."""
    pending = [(box.label, Path(i, (), (), box.next)) for i, box in enumerate(invariant.boxes)]
    pending.append((machine.initial, Path(None, (), (), invariant.start)))
    while pending:
        state, path = pending.pop()
        source, letters, arrivals, tree = path
        if isinstance(tree, tuple):
            for i, after in machine.offers(state):
                pending.append((after, Path(source, (*letters, i), (*arrivals, after), tree[i])))
        elif isinstance(tree, Then):
            pending += ((after, path._replace(landing=own)) for after, own in tree.landings)
        elif isinstance(tree, Branch) and not isinstance(tree, Cut):
            pending += ((state, path._replace(landing=half)) for half in (tree.low, tree.high))
        elif letters and tree is not None:
            yield path


def _targets(landing: Tree) -> list[int]:
    if isinstance(landing, Cut):
        return _targets(landing.low) + _targets(landing.high)
    return [landing] if isinstance(landing, int) else []


class _Plane:
    """The states origin + x·axes[0] + y·axes[1], around some boxes.

    Across is the direction that most moves the output, and down that in which they spread most.
    """

    origin: Floats
    axes: Floats

    def __init__(self, model: Model, centres: Floats, radii: Floats) -> None:
        origin, nudges = centres.mean(axis=0), 1e-3 * np.eye(centres.shape[1])
        slopes = output_values(model, origin + nudges) - output_values(model, origin - nudges)
        if isinstance(model.output, Argmax):
            slopes -= slopes.mean(axis=1, keepdims=True)
        across = np.linalg.svd(np.nan_to_num(slopes.T), full_matrices=False)[2][0]
        # Bounded, so that a cell state which counts does not take the whole axis.
        spread = np.concatenate([np.tanh(centres - origin), nudges])
        down = np.linalg.svd(spread - np.outer(spread @ across, across), full_matrices=False)[2][0]
        self.origin, self.axes = origin, np.stack([across, down])
        self.centres, self.radii = self.projected(centres), radii @ np.abs(self.axes.T)
        # Some states of the automaton may have no box, and be passed only on the way.
        dynamics = Dynamics(model, midpoints(model))
        images = dynamics.step(centres, dynamics.every_move).reshape(-1, len(origin))
        seen = [self.centres - self.radii, self.centres + self.radii, self.projected(images)]
        self.view = View(np.concatenate(seen), (_WIDTH, _HEIGHT))

    def projected(self, states: Floats) -> Floats:
        return (states - self.origin) @ self.axes.T

    def states(self, pixels: Floats) -> Floats:
        return self.origin + (pixels / self.view.scale + self.view.corner) @ self.axes


def carried_pictures(
    model: Model, machine: Machine, boxes: Sequence[Box], names: Sequence[str], paths: list[Path]
) -> Iterator[Element]:
    """`names` are the certificate's coordinates, of which there are at least two."""
    order = [names.index(name) for name in model.coordinates]
    links = [
        (path.source, target, path)
        for path in reversed(paths)
        if path.source is not None and path.source < MAX_BOXES
        for target in _targets(path.landing)
    ]
    worked = max(links, key=lambda x: (len(set(x[2].arrivals)), -len(x[2].letters)), default=None)
    drawn = sorted({*range(min(len(boxes), MAX_BOXES)), *(worked[:2] if worked else ())})
    ends = float_bounds(boxes[i] for i in drawn)[:, order]
    plane = _Plane(model, ends.mean(axis=2), np.ptp(ends, axis=2) / 2)
    places = dict(zip(drawn, plane.view.pixels(plane.centres), strict=True))

    with np.errstate(all="ignore"):
        parts = list(_labels(model, plane))
    tips = (f"box {i}, of q{boxes[i].label}" for i in drawn)
    parts += plane.view.boxes(plane.centres, plane.radii, [boxes[i].label for i in drawn], tips)
    arrows = Counter((source, target) for source, target, _ in links if target in places)
    for (source, target), _ in arrows.most_common(_MOST_ARROWS):
        parts += _arrow(places[source], places[target], MUTED, 0.8)
    if worked is not None:
        source, target, path = worked
        with np.errstate(all="ignore"):
            clouds, rows = _followed(model, machine, path, ends[source])
        parts += _path(path, machine, [plane.view.pixels(plane.projected(x)) for x in clouds])
    yield picture("Boxes, arrows and the network’s labels", _WIDTH, _HEIGHT, *parts)
    yield note(
        f"The boxes have {len(order):,} dimensions. Across is the direction that most moves the "
        "output, and down is that in which they spread most. The background is the network’s label "
        "in this plane, so its edges are the decision boundary. An arrow says that some word leads "
        "from one box into another. "
        f"{count(len(drawn), 'box', 'boxes')} of {len(boxes):,} and the "
        f"{count(min(len(arrows), _MOST_ARROWS), 'most used arrow')} are drawn."
        + absent_ends(boxes[i] for i in drawn)
    )
    if worked is not None:
        yield element("h3", "One path, worked through")
        yield note(
            f"The black line follows box {source} until it lands in box {target}. "
            f"The dots are {_SAMPLES} of its corners, run in floating point. A plain box forgets "
            "how they lie, and so stays wider. The proof carries an affine form, which remembers."
            + (" A frame may cut some corners off the box." if boxes[source].sums else "")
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
    yield frame(0.5, 0.5, _WIDTH - 1, _HEIGHT - 1)
    for name in filter(None, names[: 2 * len(_GREYS)]):
        x, y = np.median(pixels[said == name], axis=0).tolist()
        yield remark(x, y, f"says {clipped(name, 12)}", font_style="italic")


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
