"""The least boxes that a given routing of images allows, and how they came to be."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rncproof.network.arrays import Floats, Indices, Mask
from rncproof.network.evaluate.dynamics import Dynamics, padded
from rncproof.network.evaluate.margins import OutputMargins
from rncproof.prover.invariants.forest import Forest, Pieces
from rncproof.prover.scheduling.schedule import Work

LEAST_MARGIN = 1e-10
# A box this large belongs to an unbounded (relu or linear) neuron that is running away.
_RUNAWAY = 1e6
# Numbers that one growth may keep in its history.
_HISTORY_LIMIT = 6e7
# Numbers in the pieces of one sweep: few enough for the processor's cache.
_SWEEP_SIZE = 200_000


@dataclass(frozen=True)
class Layout:
    """Labelled places for boxes. The image of box b under move m enters at `roots[m, b]`."""

    dynamics: Dynamics
    output_margins: OutputMargins
    labels: Indices
    forest: Forest
    roots: Indices
    start_root: int
    # Bounds are rounded up to this many decimals, which also makes growth end.
    decimals: int
    least_margin: float = LEAST_MARGIN

    def start_pieces(self) -> Pieces:
        return self.forest.route(self.dynamics.first_box(), np.array([self.start_root]))

    def pieces(self, boxes: Floats, sources: Indices) -> Pieces:
        """Piece origins number the pairs (move, source) with the source running fastest."""
        images = self.dynamics.image(boxes[sources], self.dynamics.every_move)
        images = self.dynamics.capped(padded(images.reshape(-1, boxes.shape[1])))
        return self.forest.route(images, self.roots[:, sources].ravel())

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


def run_starts(values: Indices) -> Mask:
    """Marks the first of each run of equal values."""
    starts = np.ones(len(values), dtype=bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def fails(layout: Layout, boxes: Floats, labels: Indices) -> Mask:
    margins = layout.output_margins.box_margins(boxes, labels)
    return ~(margins > layout.least_margin) | _any_in_row(boxes > _RUNAWAY)


def grow(layout: Layout, boxes: Floats, active: Indices, patience: float = 1.0) -> Work[Growth]:
    """Grows `boxes` in place until they hold the start and the images of all `active` boxes.

    After a failure in generation g it goes on to generation g·`patience`, to find more.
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
    generation, last_generation, stored, batch = 0, np.inf, 0.0, 16
    while len(active := np.flatnonzero(waiting & ~dead)) and stored < _HISTORY_LIMIT:
        if dead.any():
            last_generation = min(last_generation, patience * generation)
        if (generation := generation + 1) > last_generation:
            break
        while len(sources := active[:batch]) and stored < _HISTORY_LIMIT:
            active, waiting[sources] = active[batch:], False
            pieces = layout.pieces(boxes, sources)
            pieces_of[sources] = np.bincount(pieces.origin % len(sources))
            sweep = _absorb(layout, boxes, sources, pieces)
            history.append(sweep._replace(failed=sweep.failed[~dead[sweep.failed]]))
            dead[sweep.failed] = waiting[sweep.grown] = True
            stored += 1.25 * sweep.pieces.size + sweep.before.size + 200
            batch = min(4 * batch, 1 + len(sources) * _SWEEP_SIZE // pieces.bounds.size)
            cutting = (len(pieces.box) - len(pieces.images)) * (0.4 + 0.008 * boxes.shape[1])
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
