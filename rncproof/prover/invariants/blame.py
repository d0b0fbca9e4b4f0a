"""Follows failed outputs back through a growth, to find which bounds they rest on."""

from dataclasses import dataclass

import numpy as np

from rncproof.network.arrays import Floats, Indices, centres
from rncproof.prover.invariants.growth import Growth, Sweep, run_starts
from rncproof.prover.scheduling.schedule import Work

MOST_DECIMALS = 10
_NEGLIGIBLE = 1e-5


@dataclass
class Blame:
    """Each failure counts 1, shared among its causes."""

    failures: int
    # For each box: the weights on its bounds, and the box and sweep of their latest use.
    weights: Floats
    boxes: Floats
    sweep: Indices
    # For each move and source: what is lost between its anchor's image and the target's anchor.
    mismatch: Floats
    # For each move and source: all the weight that passes along that edge.
    traffic: Floats
    # What each move's own width costs, and what rounding to decimals costs.
    spread: Floats
    rounding: float = 0.0

    def finer_decimals(self, decimals: int) -> int:
        return decimals + (self.rounding > 0.03 * self.failures and decimals < MOST_DECIMALS)


def assign_blame(growth: Growth, anchors: Floats | None = None) -> Work[Blame]:
    """Slopes are taken towards `anchors`, or else the centres. Rewinds the growth's boxes."""
    layout, boxes = growth.layout, growth.boxes
    blame = Blame(
        failures=sum(len(sweep.failed) for sweep in growth.history),
        weights=np.zeros_like(boxes),
        boxes=boxes.copy(),
        sweep=np.full(len(boxes), -1),
        mismatch=np.zeros(layout.roots.shape),
        traffic=np.zeros(layout.roots.shape),
        spread=np.zeros(len(layout.roots)),
    )
    pending = np.zeros_like(boxes)

    def inner(which: Indices) -> Floats:
        return centres(boxes[which]) if anchors is None else anchors[which]

    def charge(which: Indices, weights: Floats, time: int) -> None:
        np.add.at(pending, which, weights)
        np.add.at(blame.weights, which, weights)
        new = which[blame.sweep[which] < 0]
        blame.sweep[new], blame.boxes[new] = time, boxes[new]

    for time, sweep in reversed(list(enumerate(growth.history))):
        if len(failed := sweep.failed):
            found = layout.output_margins.trace_back(
                boxes[failed], inner(failed), layout.labels[failed]
            )
            charge(failed, found, time)
        boxes[sweep.grown] = sweep.before
        pieces, flow = _hand_over(sweep, np.flatnonzero(blame.sweep[sweep.target] >= 0), pending)
        if len(pieces):
            move, source = sweep.move[pieces], sweep.source[pieces]
            blame.rounding += float(flow.sum()) * 0.5 * 10.0**-layout.decimals
            if anchors is not None:
                blame.traffic[move, source] += flow.sum(axis=1)
                gap = layout.dynamics.step(anchors[source], move) - anchors[sweep.target[pieces]]
                blame.mismatch[move, source] += ((flow[:, 0::2] - flow[:, 1::2]) * gap).sum(axis=1)
            back, spread = layout.dynamics.circuit.trace_back(
                boxes[source], inner(source), move, flow
            )
            np.add.at(blame.spread, move, spread)
            charge(source, back, time - 1)
        yield layout.dynamics.work(len(pieces)) * 6 + 60
    return blame


def _hand_over(sweep: Sweep, pieces: Indices, pending: Floats) -> tuple[Indices, Floats]:
    """Moves the pending weight of each raised bound to the pieces that raised it."""
    target, raised = sweep.target[pieces], sweep.raised[pieces]
    starts = run_starts(target)
    sharers = np.add.reduceat(raised, np.flatnonzero(starts), dtype=np.int32)
    # A bound that is a wall owes nothing to the image that was cut there.
    flow = pending[target] * (raised & ~sweep.clipped[pieces])
    flow /= np.maximum(sharers, 1)[np.cumsum(starts) - 1]
    pending[target[starts]] *= sharers == 0
    matters = flow.sum(axis=1) > _NEGLIGIBLE
    return pieces[matters], flow[matters]


def most_blamed(scores: Floats, size: int) -> Indices:
    """The few entries that carry most of the score; a layout grows by a fifth at most."""
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] > 1e-9]
    if not len(order):
        return order
    total = np.cumsum(scores[order])
    return order[: 1 + min(int(np.searchsorted(total, 0.8 * total[-1])), size // 5)]
