"""Fixpoints of the identity letter, and their traps: boxes that it maps into themselves."""

import numpy as np

from rncproof.network.arrays import Floats, Indices, as_bounds
from rncproof.network.evaluate.dynamics import Dynamics, padded
from rncproof.prover.scheduling.schedule import Work

Digits = tuple[int, ...]
SLACK = 1e-13
_RADII = 2 * 0.5 ** np.arange(0, 44, 1.5)[:, None]
_SHARES = 0.5 ** np.arange(40)
# It may take many steps to enter a trap that is narrower than this.
_NARROW = 1e-3
_DIFFERENCE = 1e-6


class IdleMap:
    """The step on the move `idle`. `pivots` is 0 where a neuron has none; `order` has indices."""

    def __init__(self, dynamics: Dynamics, idle: Indices, pivots: Floats, order: list[int]):
        self.dynamics, self._idle, self._pivots, self._order = dynamics, idle, pivots, order

    def step(self, points: Floats) -> Floats:
        return self.dynamics.step(points, self._idle)

    def image(self, boxes: Floats) -> Floats:
        return self.dynamics.capped(padded(self.dynamics.image(boxes, self._idle), SLACK))

    def digits(self, points: Floats) -> list[Digits]:
        digits = 1 + (points > -self._pivots).astype(int) + (points >= self._pivots)
        return [tuple(row) for row in np.where(self._pivots > 0, digits, 1).tolist()]

    def limit(self, near: Floats) -> Floats:
        """Close to a pivot the orbit creeps, and Newton's method takes over."""
        for _ in range(200):
            before, near = near, self.step(near[None]).ravel()
            if np.abs(near - before).max() < 1e-15:
                return near
        point, identity = near, np.eye(len(near))
        for _ in range(40):
            excess = self.step(point[None])[0] - point
            if np.abs(excess).max() < 1e-15:
                return point if self.digits(point[None]) == self.digits(near[None]) else near
            change = np.linalg.lstsq(identity - self._jacobian(point), excess, rcond=None)[0]
            point = np.clip(point + change * (near != 0), -1, 1)
        return near

    def _jacobian(self, point: Floats) -> Floats:
        moves = _DIFFERENCE * np.eye(len(point))
        slopes: Floats = (self.step(point + moves) - self.step(point - moves)).T / (2 * _DIFFERENCE)
        return slopes

    def trap(self, digits: Digits, limit: Floats) -> Work[Floats | None]:
        """A wide trap round the fixpoint `limit` that keeps its κ digits."""
        kind = np.array(digits)
        region = np.ones(2 * len(digits))
        region[0::2] = np.where((self._pivots > 0) & (kind == 1), -self._pivots - 1e-12, 1)
        region[1::2] = np.where(kind == 3, -self._pivots - 1e-12, 1)
        region[np.repeat(kind == 2, 2)] = 0
        # A neuron stays on the middle fixpoint only while its input is exactly 0.
        shapes = [np.ones(len(digits))] + [1.0 * (limit != 0)] * int((kind == 2).any())
        trap = yield from self._widest(limit, shapes, region)
        if trap is None:
            trap = yield from self._widest(limit, [self._spread(limit, s) for s in shapes], region)
        elif (trap - as_bounds(limit))[(trap < region)].min(initial=1) > _NARROW:
            return trap
        return None if trap is None else (yield from self._widened(trap, region))

    def _spread(self, limit: Floats, shape: Floats) -> Floats:
        """The radii r = shape + |J|·r: a neuron's grows with its slowness and with its inputs'."""
        slopes, radii = np.abs(self._jacobian(limit)), np.zeros(len(limit))
        for i in self._order:
            radii[i] = shape[i] * (1 + slopes[i] @ radii) / max(1 - slopes[i, i], 1e-8)
        return radii

    def _widest(self, limit: Floats, shapes: list[Floats], region: Floats) -> Work[Floats | None]:
        """Closes boxes of these shapes and many sizes, and takes the widest within the region."""
        radii = np.concatenate([_RADII * np.repeat(shape, 2) for shape in shapes])
        centre = as_bounds(limit)
        boxes = centre + np.minimum(radii, 0.9 * (region - centre) + (region == 1))
        boxes = np.minimum(boxes, region)
        best = None
        for _ in range(100 + 4 * len(limit)):
            images = self.image(boxes)
            yield 2 * self.dynamics.work(len(boxes)) + 30
            outside = images > boxes
            closed = np.flatnonzero(~outside.any(axis=1))
            alive = np.asarray((images <= region).all(axis=1))
            if len(closed):
                best, alive[closed[0] :] = boxes[closed[0]], False
            grown = np.minimum(images + 0.01 * radii * (images != 0), region)
            boxes, radii = np.where(outside, grown, boxes)[alive], radii[alive]
            if not len(boxes):
                break
        return best

    def _widened(self, trap: Floats, region: Floats) -> Work[Floats]:
        """Moves each bound outward while the box stays a trap.

        Later neurons go first, since their room is what lets earlier ones have any. Each takes only
        a part of what it could, except in the last pass.
        """
        bounds = [2 * i + side for i in reversed(self._order) for side in (0, 1)]
        for reserve in (2, 1, 0):
            for bound in bounds:
                boxes = np.repeat(trap[None], len(_SHARES), axis=0)
                boxes[:, bound] = region[bound] - (1 - _SHARES) * (region[bound] - trap[bound])
                closed = np.flatnonzero((self.image(boxes) <= boxes).all(axis=1))
                if len(closed) > reserve:
                    trap = boxes[closed[reserve if closed[0] else 0]]
                yield 2 * self.dynamics.work(len(boxes)) + 30
        return trap
