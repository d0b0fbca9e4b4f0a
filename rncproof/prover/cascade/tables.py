"""The cascade of an RNC₊: its fixpoints under the identity, and how letters move between them.

A letter leads from a fixpoint to the limit of the identity steps that follow it. Each fixpoint is
named by its κ digits, and has a trap: a box round it that the identity maps into itself.
"""

from dataclasses import dataclass, field

import numpy as np

from rncproof.automata.moore import Moore
from rncproof.network.arrays import Floats, as_bounds, centres, to_float
from rncproof.network.evaluate.dynamics import Dynamics, exact_step_work, midpoints, padded
from rncproof.network.model import Model
from rncproof.network.structure import Structure
from rncproof.prover.cascade.traps import SLACK, Digits, IdleMap
from rncproof.prover.scheduling.schedule import SECOND, Work

_MOST_SETTLE_STEPS = 1 << 17
_LONGEST_CHECK = 30 * SECOND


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
        self.model, self.structure, self.identity = model, structure, identity
        self.dynamics = Dynamics(model, midpoints(model))
        self._idle = np.array([model.letters.index(identity)])
        weights = [structure.weights[name] for name in model.coordinates]
        pivots = np.sqrt([to_float(1 - 1 / w) if w > 1 else 0.0 for w in weights])
        order = [model.coordinates.index(name) for name in structure.order or ()]
        self._map = IdleMap(self.dynamics, self._idle, pivots, order)
        self.states: list[Fixpoint] = []
        self._numbers: dict[Digits, int] = {}
        self.first_settle = 0

    def build(self) -> Work[None]:
        [(_, self.first_settle)] = yield from self._settle(padded(self.dynamics.start_box, SLACK))
        done, steps, most_steps = 0, 0, _LONGEST_CHECK / exact_step_work(self.model)
        while done < len(self.states):
            batch = self.states[done : done + 64]
            limits = padded(as_bounds(np.array([state.limit for state in batch])), 10 * SLACK)
            images = self.dynamics.image(limits, self.dynamics.every_move).swapaxes(0, 1)
            arrivals = yield from self._settle(images.reshape(-1, limits.shape[1]))
            for index, state in enumerate(batch):
                count = len(self.model.letters)
                state.next = arrivals[index * count : (index + 1) * count]
            done += len(batch)
            steps += sum(1 + settle for _, settle in arrivals)
            if steps > most_steps:
                raise NoCascadeError(
                    f"its {len(self.states):,} or more states are too slow to check"
                )

    def _settle(self, boxes: Floats) -> Work[list[tuple[int, int]]]:
        """The state whose trap each box enters, and after how many identity steps."""
        arrivals = [(0, 0)] * len(boxes)
        waiting = np.arange(len(boxes))
        boxes = self.dynamics.capped(padded(boxes, SLACK))
        steps = 0
        while steps <= _MOST_SETTLE_STEPS:
            points = centres(boxes)
            speed = np.abs(self._map.step(points) - points).max(axis=1)
            arrived = np.zeros(len(boxes), dtype=bool)
            for index, digits in enumerate(self._map.digits(points)):
                if digits not in self._numbers and speed[index] < 1e-7:
                    yield from self._discover(digits, points[index], boxes[index])
                number = self._numbers.get(digits)
                if number is not None and (boxes[index] <= self.states[number].trap).all():
                    arrivals[waiting[index]], arrived[index] = (number, steps), True
            waiting, boxes = waiting[~arrived], boxes[~arrived]
            if not len(waiting):
                return arrivals
            for _ in range(1 + steps // 4):
                boxes, steps = self._map.image(boxes), steps + 1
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
        limit = self._map.limit(near)
        trap = yield from self._map.trap(digits, limit)
        if trap is not None and (box <= trap).all():
            self._numbers[digits] = len(self.states)
            self.states.append(Fixpoint(digits, limit, trap))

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
