"""The tables of a cascade: its fixpoints under the identity, and how letters move between them.

A letter leads from a fixpoint to the limit of the identity steps that follow it. Each fixpoint is
named by its κ digits, and has a trap: a box round it that the identity maps into itself. With a
negative weight, all this is said of two identity steps. Sigmoid neurons are rescaled to tanh.
"""

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from rncproof.automata.moore import Moore
from rncproof.network.arrays import Floats, Indices, Mask, as_bounds, centres, magnitudes, to_float
from rncproof.network.dynamics import Dynamics, exact_step_work, midpoints, padded
from rncproof.network.model import Model
from rncproof.network.structure import Structure, as_tanh
from rncproof.prover.scheduling.schedule import SECOND, Work

_MOST_SETTLE_STEPS = 1 << 17
_LONGEST_CHECK = 30 * SECOND
Digits = tuple[int, ...]
_SLACK = 1e-13
_RADII = 2 * 0.5 ** np.arange(0, 44, 1.5)[:, None]
_SHARES = 0.5 ** np.arange(40)
# It may take many steps to enter a trap that is narrower than this.
_NARROW = 1e-3
_DIFFERENCE = 1e-6


class NoCascadeError(Exception):
    """The message completes "No cascade: …"."""


@dataclass
class Fixpoint:
    digits: Digits
    limit: Floats
    trap: Floats
    # For each letter: the next state, and the identity steps into its trap.
    next: list[tuple[int, int]] = field(default_factory=list)


class CascadeTables:
    """Built in floats with room to spare; the checker has the last word."""

    def __init__(self, model: Model, structure: Structure, identity: str):
        if structure.order is None:
            raise NoCascadeError(f"the network is no cascade, since {structure.reason}")
        self.model, self.structure, self.identity = as_tanh(model, structure), structure, identity
        self.dynamics = Dynamics(self.model, midpoints(model))
        self._idle = np.array([model.letters.index(identity)])
        self._identity_step = _IdentityStep(self.dynamics, self._idle, structure)
        self.states: list[Fixpoint] = []
        self._numbers: dict[Digits, int] = {}
        self.first_settle = 0

    def build(self) -> Work[None]:
        [(_, self.first_settle)] = yield from self.settle(padded(self.dynamics.start_box, _SLACK))
        # A letter and so many identity steps make up a period.
        filling = self.structure.period - 1
        done, steps, most_steps = 0, 0, _LONGEST_CHECK / exact_step_work(self.model)
        while done < len(self.states):
            batch = self.states[done : done + 64]
            limits = padded(as_bounds(np.array([state.limit for state in batch])), 10 * _SLACK)
            images = self.dynamics.image(limits, self.dynamics.every_move).swapaxes(0, 1)
            images = images.reshape(-1, limits.shape[1])
            if filling:
                images = self.dynamics.image(padded(images, _SLACK), self._idle)
            arrivals = [(to, filling + count) for to, count in (yield from self.settle(images))]
            for index, state in enumerate(batch):
                count = len(self.model.letters)
                state.next = arrivals[index * count : (index + 1) * count]
            done += len(batch)
            steps += sum(1 + settle for _, settle in arrivals)
            if steps > most_steps:
                raise NoCascadeError(
                    f"its {len(self.states):,} or more states are too slow to check"
                )

    def settle(self, boxes: Floats) -> Work[list[tuple[int, int]]]:
        """The state whose trap each box enters, and after how many identity steps."""
        arrivals = [(0, 0)] * len(boxes)
        waiting = np.arange(len(boxes))
        boxes = self.dynamics.capped(padded(boxes, _SLACK))
        steps = 0
        while steps <= _MOST_SETTLE_STEPS:
            points = centres(boxes)
            speed = np.abs(self._identity_step.step(points) - points).max(axis=1)
            arrived = np.zeros(len(boxes), dtype=bool)
            for index, digits in enumerate(self._identity_step.digits(points)):
                if digits not in self._numbers and speed[index] < 1e-7:
                    yield from self._discover(digits, points[index], boxes[index])
                number = self._numbers.get(digits)
                if number is not None and (boxes[index] <= self.states[number].trap).all():
                    arrivals[waiting[index]], arrived[index] = (number, steps), True
            waiting, boxes = waiting[~arrived], boxes[~arrived]
            if not len(waiting):
                return arrivals
            for _ in range(1 + steps // 4):
                boxes, steps = self._identity_step.image(boxes), steps + self.structure.period
                yield 2 * self.dynamics.work(len(boxes)) + 10
        raise NoCascadeError(
            f"{_MOST_SETTLE_STEPS:,} steps of the identity lead into no box that it maps into "
            "itself; a neuron may be at a tipping point, or tend to an unstable fixpoint"
        )

    def _discover(self, digits: Digits, near: Floats, box: Floats) -> Work[None]:
        """Adds the state, if `box` lies in a trap with these digits: only then is it reached."""
        middle = np.array(digits) == 2
        if near[middle].any():
            return
        limit = self._identity_step.limit(near)
        trap = yield from self._identity_step.trap(digits, limit)
        if trap is not None and (box <= trap).all():
            self._numbers[digits] = len(self.states)
            self.states.append(Fixpoint(digits, limit, trap))

    def limits(self) -> Floats:
        """Each state's fixpoint, in the network's own coordinates."""
        limits = np.array([state.limit for state in self.states])
        is_sigmoid = [name in self.structure.sigmoids for name in self.model.coordinates]
        return np.where(is_sigmoid, (limits + 1) / 2, limits)

    def machine(self, outputs: list[str | None]) -> Moore:
        rows = tuple(tuple(target for target, _ in state.next) for state in self.states)
        return Moore(self.model.letters, 0, rows, tuple(outputs))

    def homomorphism(self, automaton: Moore) -> list[int] | None:
        """ψ′, if the cascade maps onto the automaton."""
        idle = int(self._idle[0])
        if any(row[idle] != state for state, row in enumerate(automaton.next)):
            return None
        maps_to, queue = {0: automaton.initial}, [0]
        for state in queue:
            successors = zip(self.states[state].next, automaton.next[maps_to[state]], strict=True)
            for (target, _), expected in successors:
                if target not in maps_to:
                    maps_to[target] = expected
                    queue.append(target)
                elif maps_to[target] != expected:
                    return None
        return [maps_to[state] for state in range(len(self.states))]


class _IdentityStep:
    """One period of steps on the move `idle`."""

    def __init__(self, dynamics: Dynamics, idle: Indices, structure: Structure):
        self.dynamics, self._idle, self._period = dynamics, idle, structure.period
        names, exact = dynamics.model.coordinates, structure.tanh_weights
        self._order = [names.index(name) for name in structure.order or ()]
        self._weights = np.array([to_float(exact[name]) for name in names])
        # 0 where a neuron has none.
        self._pivots = np.sqrt([to_float(1 - 1 / max(abs(exact[x]), Fraction(1))) for x in names])

    def step(self, points: Floats) -> Floats:
        for _ in range(self._period):
            points = self.dynamics.step(points, self._idle)
        return points

    def image(self, boxes: Floats) -> Floats:
        for _ in range(self._period):
            boxes = self._one_image(boxes)
        return boxes

    def _one_image(self, boxes: Floats) -> Floats:
        return self.dynamics.capped(padded(self.dynamics.image(boxes, self._idle), _SLACK))

    def digits(self, points: Floats) -> list[Digits]:
        if self._period == 1:
            digits = 1 + (points > -self._pivots).astype(int) + (points >= self._pivots)
        else:  # The side of the two steps' point of inflection.
            w, between = self._weights, self.dynamics.step(points, self._idle)
            side = w * (between + w * self.step(points) * (1 - between**2))
            digits = 2 + np.sign(side).astype(int)
        return [tuple(row) for row in np.where(self._pivots > 0, digits, 1).tolist()]

    def _contracts(self, boxes: Floats) -> Mask:
        """Of each box. With one step in a period, the κ regions see to that."""
        if self._period == 1:
            return np.ones(len(boxes), bool)
        slopes = self._weights**2 * (self._pivots > 0) * (magnitudes(boxes) > 0)
        for box in (boxes, self._one_image(boxes)):
            nearest_zero = np.maximum(-np.minimum(box[:, 0::2], box[:, 1::2]), 0)
            slopes = slopes * (1 - nearest_zero**2)
        return np.asarray((slopes < 1 - 1e-9).all(axis=1))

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
        if self._period == 1:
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
            contracts = self._contracts(boxes)
            closed = np.flatnonzero(~outside.any(axis=1) & contracts)
            alive = np.asarray((images <= region).all(axis=1) & contracts)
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
                closed = np.flatnonzero(
                    (self.image(boxes) <= boxes).all(axis=1) & self._contracts(boxes)
                )
                if len(closed) > reserve:
                    trap = boxes[closed[reserve if closed[0] else 0]]
                yield 2 * self.dynamics.work(len(boxes)) + 30
        return trap
