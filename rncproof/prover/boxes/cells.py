"""The cell search: one k-d tree for each automaton state, refined where outputs fail.

Cutting images at the walls copes with slow drift and with neurons that cross an unstable fixpoint.
"""

from dataclasses import dataclass

import numpy as np

from rncproof.network.arrays import Floats, Indices, as_bounds, centres, widths
from rncproof.network.dynamics import Move
from rncproof.prover.boxes.growth import Forest, Growth, Layout, Sweep, grow, run_starts
from rncproof.prover.boxes.invariant import GrownBoxes, halves
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Clock, Work

_LEEWAY = 0.1
_MOST_PARTS_OF_A_LETTER = 32
_MOST_DECIMALS = 10
_NEGLIGIBLE = 1e-5


def search_cells(problem: SearchProblem, clock: Clock) -> Work[GrownBoxes | None]:
    labels = np.arange(len(problem.outputs))
    forest = Forest.of_leaves(len(labels))
    dynamics, decimals, images, pieces = problem.dynamics, 3, 0, 0
    # Boxes need large matrices of their own. Charged first, so a counterexample need not wait.
    yield 0.5 * problem.model.weight_count
    while problem.affords(images, pieces):
        roots = problem.delta[dynamics.letters][:, labels]
        layout = Layout(problem, dynamics, labels, forest, roots, decimals)
        growth = yield from grow(layout, layout.empty_boxes(), labels[:0])
        if growth.closed:
            return GrownBoxes(growth)
        size = len(growth.reached)
        images, pieces = size * len(dynamics.moves), growth.pieces
        clock.status["cells"] = f"{size:,} boxes by halving"
        blame = yield from _assign_blame(growth)
        decimals = blame.finer_decimals(decimals)

        blamed = np.flatnonzero(blame.sweep >= 0)
        if problem.ignore_empty:
            blamed = blamed[labels[blamed] != problem.initial]
        gains = yield from _gains(growth, blame, blamed)
        moves = _split_letters(layout, blame, float(gains.max(initial=0)))
        chosen = _most_blamed(gains.max(axis=1), size)
        if len(moves) > len(dynamics.moves):
            dynamics = problem.with_moves(moves)
        elif not len(chosen):
            if layout.decimals == _MOST_DECIMALS:
                break
            decimals = layout.decimals + 1
        forest = _cut(forest, blame.boxes, blamed[chosen], gains[chosen].argmax(axis=1))
        labels = np.concatenate([labels, labels[blamed[chosen]]])
    return None


@dataclass
class _Blame:
    """Each failure counts 1, shared among its causes."""

    failures: int
    # For each box: the weights on its bounds, and the box and sweep of their latest use.
    weights: Floats
    boxes: Floats
    sweep: Indices
    # What each move's own width costs, and what rounding to decimals costs.
    spread: Floats
    rounding: float = 0.0

    def finer_decimals(self, decimals: int) -> int:
        return decimals + (self.rounding > 0.03 * self.failures and decimals < _MOST_DECIMALS)


def _assign_blame(growth: Growth) -> Work[_Blame]:
    """Slopes are taken towards the centres. Rewinds the growth's boxes."""
    layout, boxes = growth.layout, growth.boxes
    blame = _Blame(
        failures=sum(len(sweep.failed) for sweep in growth.history),
        weights=np.zeros_like(boxes),
        boxes=boxes.copy(),
        sweep=np.full(len(boxes), -1),
        spread=np.zeros(len(layout.roots)),
    )
    pending = np.zeros_like(boxes)

    def charge(which: Indices, weights: Floats, time: int) -> None:
        np.add.at(pending, which, weights)
        np.add.at(blame.weights, which, weights)
        new = which[blame.sweep[which] < 0]
        blame.sweep[new], blame.boxes[new] = time, boxes[new]

    for time, sweep in reversed(list(enumerate(growth.history))):
        if len(failed := sweep.failed):
            found = layout.problem.output_margins.trace_back(
                boxes[failed], centres(boxes[failed]), layout.labels[failed]
            )
            charge(failed, found, time)
        boxes[sweep.grown] = sweep.before
        pieces, flow = _hand_over(sweep, np.flatnonzero(blame.sweep[sweep.target] >= 0), pending)
        if len(pieces):
            move, source = sweep.move[pieces], sweep.source[pieces]
            blame.rounding += float(flow.sum()) * 0.5 * 10.0**-layout.decimals
            sources = boxes[source]
            back, spread = layout.dynamics.trace_back(sources, centres(sources), move, flow)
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


def _most_blamed(scores: Floats, size: int) -> Indices:
    """The few entries that carry most of the score; a layout grows by a fifth at most."""
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] > 1e-9]
    if not len(order):
        return order
    total = np.cumsum(scores[order])
    return order[: 1 + min(int(np.searchsorted(total, 0.8 * total[-1])), size // 5)]


def _cut(forest: Forest, boxes: Floats, cells: Indices, coordinate: Indices) -> Forest:
    leaves = np.flatnonzero(forest.coordinate < 0)
    leaf_of = np.empty(len(boxes), dtype=np.intp)
    leaf_of[forest.link[leaves]] = leaves
    rows = np.arange(len(cells))
    at, width = centres(boxes[cells])[rows, coordinate], widths(boxes[cells])[rows, coordinate]
    # Short decimals keep the certificate readable.
    scale = 10.0 ** np.ceil(-np.log10(width / 20))
    return forest.with_walls(
        leaf_of[cells], coordinate, np.round(at * scale) / scale, _LEEWAY * width, len(boxes) + rows
    )


def _gains(growth: Growth, blame: _Blame, cells: Indices) -> Work[Floats]:
    """For each cell and coordinate, how much halving there would lower the weighted bounds.

    Each half would be the hull of the pieces that reach it. The score is the geometric mean of
    what the two halves gain, plus a little of the weighted width, which breaks ties.
    """
    boxes, weights = blame.boxes[cells], blame.weights[cells]
    width, middle = widths(boxes), centres(boxes)
    smear = widths(weights) * width / 2
    gains = 0.1 * smear
    index = np.full(len(blame.boxes), -1)
    index[cells] = np.arange(len(cells))
    used = [
        (index[sweep.target] >= 0) & (blame.sweep[sweep.target] >= time)
        for time, sweep in enumerate(growth.history)
    ]
    owner = np.concatenate([index[s.target[u]] for s, u in zip(growth.history, used, strict=True)])
    pieces = np.concatenate([s.pieces[u] for s, u in zip(growth.history, used, strict=True)])
    order = np.argsort(owner, kind="stable")
    owner, pieces = owner[order], pieces[order]
    starts = np.flatnonzero(run_starts(owner))
    owners, total = owner[starts], smear.sum(axis=1)
    room = (boxes[owner] - pieces) * weights[owner]
    for i in range(width.shape[1]):
        halves = []
        for bound, wall in ((2 * i, middle[owner, i]), (2 * i + 1, -middle[owner, i])):
            half = room.copy()
            cut_off = (boxes[owner, bound] - wall) * weights[owner, bound]
            half[:, bound] = np.maximum(room[:, bound], cut_off)
            half[pieces[:, bound ^ 1] <= -wall] = np.inf
            gain = np.minimum.reduceat(half, starts).sum(axis=1)
            halves.append(np.clip(gain, 0, 4 * width.shape[1] * total[owners]))
        gains[owners, i] += np.minimum(np.sqrt(halves[0] * halves[1]), total[owners])
        yield 60 + 0.01 * room.size
    usable: Floats = gains * (width > 2 * 10.0**-growth.layout.decimals)
    return usable


def _split_letters(layout: Layout, blame: _Blame, best_gain: float) -> list[Move]:
    """Halves a letter's input box when its width costs more than any cut would gain."""
    moves, worst = list(layout.dynamics.moves), int(blame.spread.argmax())
    move = moves[worst]
    parts = int((layout.dynamics.letters == move.letter).sum())
    if blame.spread[worst] <= 2 * best_gain * parts or parts >= _MOST_PARTS_OF_A_LETTER:
        return moves
    halvings = [halves(move, i) for i, (low, high) in enumerate(move.inputs) if low < high]
    if halvings:
        # The best halving is the one with the narrowest images of the blamed boxes' centres.
        trial = layout.problem.with_moves([half for pair in halvings for half in pair])
        points = as_bounds(centres(blame.boxes[blame.sweep >= 0][:16]))
        images = trial.image(points, trial.every_move).reshape(len(halvings), -1)
        moves[worst : worst + 1] = halvings[int(images.sum(axis=1).argmin())]
    return moves
