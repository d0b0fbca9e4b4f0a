"""The least boxes that a routing of images allows, with the history of their growth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rncproof.network.arrays import Floats, Indices, Mask
from rncproof.network.dynamics import EXACT, Dynamics, padded
from rncproof.network.program import Affine, Curve
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Work

LEAST_MARGIN = 1e-10
# A box this large belongs to an unbounded (relu or linear) neuron that is running away.
_RUNAWAY = 1e6
# Numbers that one growth may keep in its history.
_HISTORY_LIMIT = 6e7
# Numbers in the pieces of one sweep: few enough for the processor's cache.
_SWEEP_SIZE = 200_000


class Pieces(NamedTuple):
    """For each piece: its bounds, which of `images` it is cut from, and its box."""

    bounds: Floats
    origin: Indices
    box: Indices
    images: Floats


@dataclass(frozen=True)
class Forest:
    """Node t is a leaf for box `link[t]` if `coordinate[t]` is −1, or else a wall at `at[t]`.

    A wall's children are `link[t]` and `link[t] + 1`. An image that reaches no more than
    `leeway[t]` past a wall goes whole to one side: boxes may overlap, and pieces stay few.
    """

    coordinate: Indices
    at: Floats
    leeway: Floats
    link: Indices

    @staticmethod
    def of_leaves(count: int) -> "Forest":
        return Forest(np.full(count, -1), np.zeros(count), np.zeros(count), np.arange(count))

    def with_walls(
        self, leaves: Indices, coordinate: Indices, at: Floats, leeway: Floats, high_boxes: Indices
    ) -> "Forest":
        """The low side of each new wall keeps its leaf's box."""
        children = np.stack([self.link[leaves], high_boxes], axis=1).ravel()
        blank = np.zeros(len(children))
        grown = Forest(
            np.concatenate([self.coordinate, np.full(len(children), -1)]),
            np.concatenate([self.at, blank]),
            np.concatenate([self.leeway, blank]),
            np.concatenate([self.link, children]),
        )
        grown.coordinate[leaves], grown.at[leaves], grown.leeway[leaves] = coordinate, at, leeway
        grown.link[leaves] = len(self.link) + 2 * np.arange(len(leaves))
        return grown

    def renumbered(self, box_of: Indices) -> "Forest":
        link = self.link.copy()
        leaves = self.coordinate < 0
        link[leaves] = box_of[link[leaves]]
        return Forest(self.coordinate, self.at, self.leeway, link)

    def route(self, images: Floats, roots: Indices) -> Pieces:
        """Sends each image down its tree, unless its root is −1."""
        origin = np.flatnonzero(roots >= 0)
        bounds, node = images[origin], roots[origin]
        count, size = bounds.shape
        moving = np.flatnonzero(self.coordinate[node] >= 0)
        while len(moving):
            wall = node[moving]
            column, at = 2 * self.coordinate[wall], self.at[wall]
            flat, place = bounds.reshape(-1), moving * size + column
            above, below = flat[place] - at, flat[place + 1] + at
            both = np.minimum(above, below) > self.leeway[wall]
            node[moving] = self.link[wall] + ((above > below) & ~both)
            if len(straddling := np.flatnonzero(both)):
                cut, column, at = moving[straddling], column[straddling], at[straddling]
                fresh, count = slice(count, count + len(cut)), count + len(cut)
                if count > len(bounds):
                    bounds, origin, node = (_enlarged(a, 3 * count) for a in (bounds, origin, node))
                bounds[fresh], origin[fresh] = bounds.take(cut, axis=0), origin[cut]
                node[fresh] = node[cut] + 1
                added = np.arange(fresh.start, fresh.stop)
                bounds[cut, column], bounds[added, column + 1] = at, -at
                moving = np.concatenate([moving, added])
            moving = moving[self.coordinate[node[moving]] >= 0]
        return Pieces(bounds[:count], origin[:count], self.link[node[:count]], images)


def _enlarged(array: NDArray[Any], length: int) -> NDArray[Any]:
    larger = np.empty((length, *array.shape[1:]), dtype=array.dtype)
    larger[: len(array)] = array
    return larger


@dataclass(frozen=True)
class Layout:
    """Labelled places for boxes. The image of box b under move m enters at `roots[m, b]`.

    A root of −1 drops the image, since nothing more is asked of it.
    """

    problem: SearchProblem
    dynamics: Dynamics
    labels: Indices
    forest: Forest
    roots: Indices
    # Bounds are rounded up to this many decimals, which also makes growth end.
    decimals: int
    least_margin: float = LEAST_MARGIN

    def start_pieces(self) -> Pieces:
        return self.forest.route(self.dynamics.first_box(), np.array([self.problem.initial]))

    @cached_property
    def _is_exact(self) -> bool:
        """Whether floats compute the images of boxes with short binary bounds without rounding."""
        numbers = [self.dynamics.input_boxes]
        for operation in self.problem.model.step_program.operations:
            if isinstance(operation, Curve) and operation.kind.shape != "exact":
                return False
            if isinstance(operation, Affine):
                numbers += [operation.weights.floats, operation.bias]
        return self.problem.tolerance == EXACT and all(_is_short(x).all() for x in numbers)

    def images(self, boxes: Floats) -> Floats:
        """Row m·len(boxes) + i is the image of box i under move m."""
        images = self.dynamics.image(boxes, self.dynamics.every_move)
        wider = self.dynamics.capped(padded(images))
        if self._is_exact:
            # With any padding, a counter that goes up and down again would leave its own box.
            wider = np.where(_is_short(boxes).all(axis=1, keepdims=True), images, wider)
        return wider.reshape(-1, boxes.shape[1])

    def pieces(self, boxes: Floats, sources: Indices) -> Pieces:
        return self.forest.route(self.images(boxes[sources]), self.roots[:, sources].ravel())

    def rounded(self, bounds: Floats) -> Floats:
        scale = 10.0**self.decimals
        nearest = np.rint(bounds * scale)
        rounded: Floats = (nearest + (nearest / scale < bounds)) / scale
        return rounded

    def empty_boxes(self) -> Floats:
        return np.full((len(self.labels), 2 * self.dynamics.size), -np.inf)


class Sweep(NamedTuple):
    """One batch of images: the boxes that grew, and the pieces that grew them, sorted by box."""

    grown: Indices
    before: Floats
    failed: Indices
    pieces: Floats
    target: Indices
    move: Indices
    source: Indices
    # The bounds of its target that each piece raised, and those of its own that are walls.
    raised: Mask
    clipped: Mask


@dataclass(frozen=True)
class Growth:
    """Unless `closed`, the boxes are no invariant. A box that was never reached is −∞."""

    layout: Layout
    boxes: Floats
    history: list[Sweep]
    closed: bool
    # Into how many pieces the latest images of the boxes were cut.
    pieces: int

    @property
    def reached(self) -> Indices:
        return np.flatnonzero(self.boxes[:, 0] > -np.inf)


def _is_short(numbers: Floats) -> Mask:
    """Marks the multiples of 2⁻¹⁰."""
    short: Mask = numbers * 1024 % 1 == 0
    return short


def run_starts(values: Indices) -> Mask:
    """Marks the first of each run of equal values."""
    starts = np.ones(len(values), dtype=bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def fails(layout: Layout, boxes: Floats, labels: Indices) -> Mask:
    margins = layout.problem.output_margins.box_margins(boxes, labels)
    return ~(margins > layout.least_margin) | _any_in_row(boxes > _RUNAWAY)


def grow(layout: Layout, boxes: Floats, active: Indices) -> Work[Growth]:
    """Grows `boxes` in place until they hold the start and the images of all `active` boxes.

    It stops after the first failure, since what grows later is mostly spurious.
    """
    start = layout.start_pieces()
    before = boxes[start.box]
    np.maximum.at(boxes, start.box, layout.rounded(start.bounds))
    active = np.union1d(active, start.box[(boxes[start.box] > before).any(axis=1)])
    dead, waiting = np.zeros((2, len(boxes)), dtype=bool)
    dead[active], waiting[active] = fails(layout, boxes[active], layout.labels[active]), True
    history = [_first_sweep(active, boxes[active], active[dead[active]])]
    overhead = 130 + 25 * np.log2(1 + (layout.forest.coordinate >= 0).sum())
    pieces_of = np.zeros(len(boxes), dtype=np.intp)
    stored, batch = 0.0, 16
    while len(active := np.flatnonzero(waiting)) and not dead.any() and stored < _HISTORY_LIMIT:
        while len(sources := active[:batch]) and stored < _HISTORY_LIMIT:
            active, waiting[sources] = active[batch:], False
            pieces = layout.pieces(boxes, sources)
            pieces_of[sources] = np.bincount(pieces.origin % len(sources), minlength=len(sources))
            sweep = _absorb(layout, boxes, sources, pieces)
            history.append(sweep._replace(failed=sweep.failed[~dead[sweep.failed]]))
            dead[sweep.failed] = waiting[sweep.grown] = True
            stored += 1.25 * sweep.pieces.size + sweep.before.size + 200
            swept = max(pieces.bounds.size, pieces.images.size)
            batch = min(4 * batch, 1 + len(sources) * _SWEEP_SIZE // swept)
            cutting = (swept - pieces.images.size) / boxes.shape[1] * (0.4 + 0.008 * boxes.shape[1])
            yield overhead + 4 * layout.dynamics.work(len(pieces.images)) + cutting
    closed = not (dead.any() or waiting.any())
    return Growth(layout, boxes, [] if closed else history, closed, int(pieces_of.sum()))


def _first_sweep(seeds: Indices, boxes: Floats, failed: Indices) -> Sweep:
    none, no_mask = seeds[:0], np.zeros((0, boxes.shape[1]), dtype=bool)
    return Sweep(seeds, boxes, failed, boxes[:0], none, none, none, no_mask, no_mask)


def _absorb(layout: Layout, boxes: Floats, sources: Indices, pieces: Pieces) -> Sweep:
    outside = np.flatnonzero(_any_in_row(pieces.bounds > boxes.take(pieces.box, axis=0)))
    outside = outside[np.argsort(pieces.box[outside], kind="stable")]
    bounds, starts = pieces.bounds.take(outside, axis=0), run_starts(pieces.box[outside])
    grown = pieces.box[outside[starts]]
    hull, before = np.maximum.reduceat(bounds, np.flatnonzero(starts)), boxes[grown]
    rises = hull > before
    boxes[grown] = after = np.where(rises, layout.rounded(hull), before)
    raised = bounds == np.where(rises, hull, np.nan).take(np.cumsum(starts) - 1, axis=0)
    kept = np.flatnonzero(_any_in_row(raised))
    bounds, origin = bounds[kept], pieces.origin[outside[kept]]
    move, source = np.divmod(origin, len(sources))
    return Sweep(
        grown=grown,
        before=before,
        failed=grown[fails(layout, after, layout.labels[grown])],
        pieces=bounds,
        target=pieces.box[outside[kept]],
        move=move,
        source=sources[source],
        raised=raised[kept],
        clipped=bounds < pieces.images[origin],
    )


def _any_in_row(mask: Mask) -> Mask:
    """`mask.any(axis=1)`, which is slow on short rows, by reading each row as a string of bytes."""
    found: Mask = np.ascontiguousarray(mask).view(np.dtype((np.bytes_, mask.shape[1])))[:, 0] != b""
    return found
