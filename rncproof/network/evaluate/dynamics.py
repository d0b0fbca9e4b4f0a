"""A model's step in floats, for a list of moves. Nothing here is trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from rncproof.network.arrays import Floats, Indices, as_bounds, to_float
from rncproof.network.evaluate.circuit import CircuitBuilder
from rncproof.network.evaluate.sums import FLOAT32_ABSOLUTE, FLOAT32_RELATIVE, InputBoxes
from rncproof.network.lowering import FIRST_STAGE, lowered
from rncproof.network.model import Interval, Model, Vector


@dataclass(frozen=True)
class Tolerance:
    """What a proof must allow for."""

    noise: Fraction = Fraction(0)
    float32: bool = False


EXACT = Tolerance()


@dataclass(frozen=True)
class Move:
    """A letter with a part of its input box and, in a counterexample, the noise that follows."""

    letter: int
    inputs: tuple[Interval, ...]
    noise: Vector | None = None


def padded(bounds: Floats, slack: float = 1e-11) -> Floats:
    """Room for the rounding errors of floats. An exact 0 gets none: only it has the digit 2."""
    room: Floats = slack * (np.abs(bounds) + (bounds != 0))
    return bounds + room


def exact_step_work(model: Model) -> float:
    """Roughly the microseconds that the checker needs for one step."""
    weights = sum(len(unit.weights) for unit in model.weighted_step)
    return 12 * len(model.step) + 0.3 * weights + 5


def point(vector: Vector) -> tuple[Interval, ...]:
    return tuple((value, value) for value in vector)


def whole_letters(model: Model) -> list[Move]:
    return [Move(index, box) for index, box in enumerate(model.alphabet.values())]


def midpoints(model: Model) -> list[Move]:
    return [Move(i, point(model.midpoint(letter))) for i, letter in enumerate(model.letters)]


class Dynamics:
    """Points follow each move's midpoint; boxes cover all of it, and the tolerance."""

    def __init__(self, model: Model, moves: Sequence[Move], tolerance: Tolerance = EXACT):
        self.moves = tuple(moves)
        self.letters = np.array([move.letter for move in moves], dtype=np.intp)
        self.every_move = np.arange(len(moves))[:, None]
        self.size = len(model.state)
        self.noise = to_float(tolerance.noise)
        inputs = [move.inputs for move in moves] + [point(vector) for vector in model.prefix]
        step, builder = lowered(model).step, CircuitBuilder(self.size, tolerance.float32)
        places = builder.add_units(step, InputBoxes(inputs))
        self.circuit = builder.circuit([places[name + "'"] for name in model.coordinates])
        ranges = [step.stages[block - FIRST_STAGE].operator.range for block, _ in step.results]
        reach = np.repeat(np.abs(ranges).max(axis=1), 2)
        self._ceiling = reach if tolerance == EXACT else np.full_like(reach, np.inf)
        self._pushes: Floats | None = None
        if any(move.noise for move in moves):
            self._pushes = np.zeros((len(inputs), self.size))
            for index, move in enumerate(moves):
                self._pushes[index] = [to_float(n) for n in move.noise] if move.noise else 0

        self.start = np.array([[to_float(model.state[name]) for name in model.coordinates]])
        self.start_box = as_bounds(self.start)
        if tolerance.float32:
            self.start_box += FLOAT32_RELATIVE * np.abs(self.start_box) + FLOAT32_ABSOLUTE
        self.box_before_prefix = self.start_box
        self.prefix_moves = np.arange(len(moves), len(inputs))
        whole = [model.state[name].denominator == 1 for name in model.coordinates]
        self._exact_start = np.repeat(whole, 2) & (not model.prefix and not tolerance.float32)
        for move in self.prefix_moves[:, None]:
            self.start = self.step(self.start, move)
            self.start_box = self.image(self.start_box, move)

    def step(self, points: Floats, moves: Indices) -> Floats:
        reached = self.circuit.at(points, moves)
        return reached if self._pushes is None else reached + self._pushes[moves]

    def image(self, boxes: Floats, moves: Indices) -> Floats:
        reached = self.circuit.over(boxes, moves)
        return reached + self.noise if self.noise else reached

    def capped(self, images: Floats) -> Floats:
        """Takes back padding that lies outside the activation's range."""
        capped: Floats = np.minimum(images, self._ceiling)
        return capped

    def first_box(self) -> Floats:
        """Holds the state after the prefix. An integer start needs no padding."""
        return np.where(self._exact_start, self.start_box, padded(self.start_box))

    def work(self, count: int) -> float:
        """Roughly the microseconds that one step of `count` points takes."""
        return 5 * len(self.circuit.stages) + 0.01 * count * self.circuit.cost
