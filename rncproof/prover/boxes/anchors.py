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
)
from rncproof.prover.boxes.invariant import GrownBoxes
from rncproof.prover.counterexamples.runs import as_table
from rncproof.prover.counterexamples.witness import SHORTEST, Confirmer, Witness
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Clock, Work, slowed

_MEMORY = 0.7
_PATIENCE = 1.7
_REPLAYS = 64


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
            move, source = np.divmod(first[~np.isin(labels, self.labels)], len(self.labels) - known)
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

    def trail(self, anchor: int) -> Indices:
        moves = []
        while anchor:
            anchor, move = self.parents[anchor]
            moves.append(move)
        return np.array(moves[::-1], dtype=np.intp)

    def replays(
        self, blame: Blame, targets: Indices, failed: Indices, random: np.random.Generator
    ) -> list[Indices]:
        """Words that lead to failed boxes along the edges that carried the blame."""
        order = np.argsort(targets, axis=None, kind="stable")
        total = np.concatenate([[0], np.cumsum(blame.traffic.ravel()[order])])
        first = np.searchsorted(targets.ravel()[order], np.arange(len(self.labels) + 1))
        at = random.choice(failed, _REPLAYS)
        depth, moves = 2 ** random.uniform(1, 5.5, _REPLAYS), []
        for step in range(int(depth.max())):
            low, high = total[first[at]], total[first[at + 1]]
            drawn = np.searchsorted(total, low + (high - low) * random.random(_REPLAYS), "right")
            move, source = np.divmod(order[np.minimum(drawn, len(order)) - 1], len(self.labels))
            goes_on = (high > low) & (step < depth)
            moves.append(np.where(goes_on, move, -1))
            at = np.where(goes_on, source, at)
        tails = zip(at.tolist(), np.array(moves[::-1]).T, strict=True)
        return [np.concatenate([self.trail(anchor), tail[tail >= 0]]) for anchor, tail in tails]

    def metric(self) -> Floats:
        blended: Floats = (self.weights + self.state_weights[self.labels]) / 2
        return np.square(blended + 0.05 / self.dynamics.size)

    def aim(self) -> Work[Indices]:
        wanted, metric = self.problem.delta[:, self.labels].ravel(), self.metric()
        images = self.images.reshape(-1, self.dynamics.size)
        targets = np.zeros(len(images), dtype=np.intp)
        for label in np.unique(wanted):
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
                near = (metric[later] * (points[later] - points[i]) ** 2).sum(axis=1) < gap[
                    later
                ] / 4
                keep[later] &= ~(near & (labels[later] == labels[i]))
        self.add(move[keep], source[keep], self.weights[target[keep]])
        return int(keep.sum())


def search_anchors(confirmer: Confirmer, clock: Clock) -> Work[GrownBoxes | Witness | None]:
    true_runs, problem = confirmer.true_runs, confirmer.true_runs.problem
    anchors, decimals, least_margin, drag = _Anchors(problem), 3, np.inf, 1.0
    while problem.affords((size := len(anchors.labels)) * len(problem.delta)):
        clock.status["anchors"] = f"{size:,} boxes around reached states"
        margins = true_runs.output_margins.margins(anchors.points, anchors.labels)
        if not margins.min() > 0:
            return (yield from confirmer.confirm(anchors.trail(int(margins.argmin()))))
        targets = yield from anchors.aim()
        layout = Layout(
            problem.dynamics,
            problem.output_margins,
            anchors.labels,
            Forest.of_leaves(size),
            targets,
            0,
            decimals,
        )
        seed_boxes = layout.rounded(as_bounds(anchors.points))
        growth = yield from slowed(drag, grow(layout, seed_boxes, np.arange(size), _PATIENCE))
        if growth.closed:
            return GrownBoxes(growth, problem.ignore_empty)
        # Long growth means slow drift, which the other searches are better at.
        drag = min(1 + len(growth.history) / (200 + size), 8)
        blame = yield from slowed(drag, assign_blame(growth, anchors.points))
        decimals = blame.finer_decimals(decimals)
        if size > 40:
            failed = np.concatenate([sweep.failed for sweep in growth.history])
            words = anchors.replays(blame, targets, failed, true_runs.random)
            lows = true_runs.margins_along(as_table(words))[SHORTEST:].min(axis=0, initial=np.inf)
            yield 1500 + max(map(len, words)) * (2 * true_runs.dynamics.work(len(words)) + 20)
            if lows.min() < 0.9 * least_margin:
                least_margin = lows.min()
                seeds = [words[i] for i in np.argsort(lows, kind="stable")[:8]]
                if witness := (yield from confirmer.descend_from(seeds)):
                    return witness
        anchors.learn(blame)
        if not anchors.refine(blame, targets):
            if layout.decimals == MOST_DECIMALS:
                break
            decimals = layout.decimals + 1
    return None
