"""The anchor search: each box grows round a true state, and each image goes whole to one box.

An image is aimed at the anchor nearest to its own anchor's image. The gaps between the two are the
only source of width, so the most blamed images become anchors. Without walls this scales to many
neurons; and since anchors are true states drawn towards failures, it finds counterexamples too.
"""

import numpy as np

from rncproof.network.arrays import Floats, Indices, as_bounds, widths
from rncproof.prover.boxes.growth import (
    MOST_DECIMALS,
    Blame,
    Forest,
    Layout,
    assign_blame,
    grow,
    most_blamed,
    setup_work,
)
from rncproof.prover.boxes.invariant import GrownBoxes
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Clock, Work, slowed

_MEMORY = 0.7
_PATIENCE = 1.7


class _Anchors:
    """Distances weigh each coordinate by its past blame, at that anchor and in its whole state."""

    def __init__(self, problem: SearchProblem):
        self.problem, self.dynamics = problem, problem.dynamics
        size = self.dynamics.size
        self.points, self.labels = self.dynamics.start, np.array([problem.initial])
        self.images = self.dynamics.step(self.points, self.dynamics.every_move)
        self.parents = [(-1, -1)]
        self.state_weights = np.full((len(problem.outputs), size), 1 / size)
        self.weights = self.state_weights[:1].copy()
        known = 0
        while known < len(self.labels):
            labels, first = np.unique(problem.delta[:, self.labels[known:]], return_index=True)
            new = first[(labels >= 0) & ~np.isin(labels, self.labels)]
            move, source = np.divmod(new, len(self.labels) - known)
            source, known = source + known, len(self.labels)
            self.add(move, source, self.weights[source])

    def add(self, move: Indices, source: Indices, weights: Floats) -> None:
        points = self.images[move, source]
        self.parents += zip(source.tolist(), move.tolist(), strict=True)
        self.labels = np.concatenate([self.labels, self.problem.delta[move, self.labels[source]]])
        self.points = np.concatenate([self.points, points])
        self.weights = np.concatenate([self.weights, weights])
        images = self.dynamics.step(points, self.dynamics.every_move)
        self.images = np.concatenate([self.images, images], axis=1)

    def word(self, anchor: int) -> Indices:
        moves = []
        while anchor:
            anchor, move = self.parents[anchor]
            moves.append(move)
        return np.array(moves[::-1], dtype=np.intp)

    def metric(self) -> Floats:
        blended: Floats = (self.weights + self.state_weights[self.labels]) / 2
        return np.square(blended + 0.05 / self.dynamics.size)

    def aim(self) -> Work[Indices]:
        """The nearest anchor for each move and anchor, or −1 where the image needs no box."""
        wanted, metric = self.problem.delta[:, self.labels].ravel(), self.metric()
        images = self.images.reshape(-1, self.dynamics.size)
        targets = np.full(len(images), -1)
        for label in np.unique(wanted[wanted >= 0]):
            anchors, edges = np.flatnonzero(self.labels == label), np.flatnonzero(wanted == label)
            scale, points = metric[anchors], self.points[anchors]
            terms = np.hstack([scale, -2 * scale * points]).T
            constant = (scale * points * points).sum(axis=1)
            for batch in np.array_split(edges, 1 + len(edges) // 256):
                distances = np.hstack([images[batch] ** 2, images[batch]]) @ terms + constant
                targets[batch] = anchors[distances.argmin(axis=1)]
                yield 40 + distances.size * (0.002 + 0.0001 * self.dynamics.size)
        return targets.reshape(-1, len(self.labels))

    def learn(self, blame: Blame) -> None:
        weights = widths(blame.weights)
        by_state = np.zeros_like(self.state_weights)
        np.add.at(by_state, self.labels, weights)
        for known, new in ((self.weights, weights), (self.state_weights, by_state)):
            total = new.sum(axis=1, keepdims=True)
            hit = total[:, 0] > 0
            known[hit] = _MEMORY * known[hit] + (1 - _MEMORY) * new[hit] / total[hit]

    def refine(self, blame: Blame, targets: Indices) -> int:
        """Anchors the most blamed images, except those that an earlier one will serve."""
        move, source = np.divmod(
            most_blamed(blame.mismatch.ravel(), len(self.labels)), len(self.labels)
        )
        target, points = targets[move, source], self.images[move, source]
        metric, labels = self.metric()[target], self.labels[target]
        gap = (metric * (points - self.points[target]) ** 2).sum(axis=1)
        keep = np.ones(len(target), dtype=bool)
        for i in range(len(target)):
            if keep[i]:
                later = slice(i + 1, None)
                distances = (metric[later] * (points[later] - points[i]) ** 2).sum(axis=1)
                keep[later] &= (distances >= gap[later] / 4) | (labels[later] != labels[i])
        self.add(move[keep], source[keep], self.weights[target[keep]])
        return int(keep.sum())


def search_anchors(confirmer: Confirmer, clock: Clock) -> Work[GrownBoxes | Witness | None]:
    true_runs, problem = confirmer.true_runs, confirmer.true_runs.problem
    anchors, decimals, drag = _Anchors(problem), 3, 1.0
    yield setup_work(problem)
    while problem.affords((size := len(anchors.labels)) * len(problem.delta)):
        clock.status["anchors"] = f"{size:,} boxes around reached states"
        margins = true_runs.margins(anchors.points, anchors.labels)
        if not margins.min() > 0:
            return (yield from confirmer.confirm(anchors.word(int(margins.argmin()))))
        targets = yield from anchors.aim()
        layout = Layout(
            problem, problem.dynamics, anchors.labels, Forest.of_leaves(size), targets, 0, decimals
        )
        seed_boxes = layout.rounded(as_bounds(anchors.points))
        growth = yield from slowed(drag, grow(layout, seed_boxes, np.arange(size), _PATIENCE))
        if growth.closed:
            return GrownBoxes(growth)
        # Long growth means slow drift, which the other searches are better at.
        drag = min(1 + len(growth.history) / (200 + size), 8)
        blame = yield from slowed(drag, assign_blame(growth, anchors.points))
        decimals = blame.finer_decimals(decimals)
        anchors.learn(blame)
        if not anchors.refine(blame, targets):
            if layout.decimals == MOST_DECIMALS:
                break
            decimals = layout.decimals + 1
    return None
