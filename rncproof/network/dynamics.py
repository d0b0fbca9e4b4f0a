"""A model's step in floats, for a list of moves. Nothing here is trusted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from rncproof.network.arrays import Floats, Indices, as_bounds, centres, magnitudes, to_float
from rncproof.network.domains.floats import POINTS, Boxes, Points
from rncproof.network.domains.intervals import IntervalDomain, Intervals
from rncproof.network.model import Interval, Model, Vector
from rncproof.network.program import (
    FIRST_RESULT,
    FLOAT32_ABSOLUTE,
    FLOAT32_RELATIVE,
    Affine,
    Curve,
    Program,
    interpret,
)
from rncproof.words import Power

# A sum that is this much smaller than its terms has lost too many bits, and may be an exact 0.
_CANCELLED = 2.0**-16
# A factor this large may have been clipped, or may meet one that has underflowed.
_HUGE = 1e50
# Wider networks are no cascades that could be followed.
_MOST_EXACT_SUMS = 256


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

    def halves(self, i: int) -> list["Move"]:
        """Along input i."""
        (low, high), before, after = self.inputs[i], self.inputs[:i], self.inputs[i + 1 :]
        parts = (low, (low + high) / 2), ((low + high) / 2, high)
        return [replace(self, inputs=(*before, part, *after)) for part in parts]


def padded(bounds: Floats, slack: float = 1e-11) -> Floats:
    """Room for the rounding errors of floats. An exact 0 gets none: only it has the digit 2."""
    room: Floats = slack * (np.abs(bounds) + (bounds != 0))
    return bounds + room


def exact_step_work(model: Model) -> float:
    """Roughly the microseconds that the checker needs for one step."""
    return 12 * sum(len(layer.names) for layer in model.step) + 0.3 * model.weight_count + 5


def point_work(program: Program, count: int) -> float:
    """Roughly the microseconds that the program takes on `count` points."""
    weights = (len(x.weights.values) for x in program.operations if isinstance(x, Affine))
    each = 0.005 * program.starts[-1] + 0.00004 * sum(weights)
    return 3 * len(program.operations) + count * each


def point(vector: Vector) -> tuple[Interval, ...]:
    return tuple((value, value) for value in vector)


def whole_letters(model: Model) -> list[Move]:
    return [Move(index, box) for index, box in enumerate(model.alphabet.values())]


def moves_of(model: Model, steps: Iterable[Power]) -> list[Move]:
    """One move for each step, with any input and noise of its own."""
    index = {letter: i for i, letter in enumerate(model.letters)}
    return [
        Move(index[step.letter], point(step.input or model.midpoint(step.letter)), step.noise)
        for step in steps
    ]


def midpoints(model: Model) -> list[Move]:
    return moves_of(model, map(Power, model.letters))


class Dynamics:
    """Points follow each move's midpoint; boxes cover all of it, and the tolerance.

    Arrays of moves broadcast against the batch of states. `program` is the step without what
    depends on the input alone: its input is a row of `input_points` or of `input_boxes`.
    """

    def __init__(self, model: Model, moves: Sequence[Move], tolerance: Tolerance = EXACT):
        self.model, self.moves, self.tolerance = model, tuple(moves), tolerance
        self.letters = np.array([move.letter for move in moves], dtype=np.intp)
        self.every_move = np.arange(len(moves))[:, None]
        self.size, self.noise = len(model.state), to_float(tolerance.noise)
        self._boxes = Boxes(tolerance.float32)
        inputs = [move.inputs for move in moves] + [point(vector) for vector in model.prefix]
        self.prefix_moves = np.arange(len(moves), len(inputs))
        early, self.program = model.step_program.by_input
        self.input_points, self.input_boxes = _evaluated(early, inputs, self._boxes)
        self._work = point_work(self.program, 0), point_work(self.program, 1)
        self._pushes: Floats | None = None
        if any(move.noise for move in moves):
            self._pushes = np.zeros((len(inputs), self.size))
            for index, move in enumerate(moves):
                self._pushes[index] = [to_float(n) for n in move.noise] if move.noise else 0

        self.start = np.array([[to_float(model.state[name]) for name in model.coordinates]])
        self.box_before_prefix = as_bounds(self.start)
        if tolerance.float32:
            self.box_before_prefix += FLOAT32_RELATIVE * np.abs(self.box_before_prefix)
            self.box_before_prefix += FLOAT32_ABSOLUTE
        for move in self.prefix_moves[:, None]:
            self.start = self.step(self.start, move)

    @cached_property
    def start_box(self) -> Floats:
        box = self.box_before_prefix
        for move in self.prefix_moves[:, None]:
            box = self.image(box, move)
        return box

    def step(self, points: Floats, moves: Indices) -> Floats:
        """In float32 if the points are."""
        inputs = self.input_points[moves].astype(points.dtype, copy=False)
        reached = _for_each(interpret(self.program, POINTS, points, inputs), points, moves)
        if self._pushes is not None:
            reached = reached + self._pushes[moves].astype(points.dtype)
        return reached

    def image(self, boxes: Floats, moves: Indices) -> Floats:
        reached = interpret(self.program, self._boxes, boxes, self.input_boxes[moves])
        reached = _for_each(reached, boxes, moves)
        return reached + self.noise if self.noise else reached

    def capped(self, images: Floats) -> Floats:
        """Takes back padding that lies outside the activation's range."""
        capped: Floats = np.minimum(images, self.ceiling)
        return capped

    @cached_property
    def ceiling(self) -> Floats:
        """The bounds that no image exceeds."""
        step = self.model.step_program
        reach = np.full(step.starts[-1], np.inf)
        for block, operation in enumerate(step.operations, FIRST_RESULT):
            if isinstance(operation, Curve) and self.tolerance == EXACT:
                reach[slice(*step.starts[block : block + 2])] = max(map(abs, operation.kind.range))
        return np.repeat(reach[step.result.flat], 2)

    def first_box(self) -> Floats:
        """Holds the state after the prefix. An integer start needs no padding."""
        model = self.model
        whole = [model.state[name].denominator == 1 for name in model.coordinates]
        is_exact = np.repeat(whole, 2) & (not model.prefix and not self.tolerance.float32)
        return np.where(is_exact, self.start_box, padded(self.start_box))

    def work(self, count: int) -> float:
        """Roughly the microseconds that one step of `count` points takes."""
        fixed, one = self._work
        return fixed + count * (one - fixed)


def _for_each(values: Floats, states: Floats, moves: Indices) -> Floats:
    """A step that ignores the state or the input still has a result for each."""
    shape = (*np.broadcast(states[..., 0], moves).shape, values.shape[-1])
    return values if values.shape == shape else np.broadcast_to(values, shape).copy()


def _evaluated(
    program: Program, inputs: Sequence[Sequence[Interval]], domain: Boxes
) -> tuple[Floats, Floats]:
    """A program that reads no state, at the centre of each input box and over all of it."""
    bounds = np.array(list(map(_bounds, inputs))).reshape(len(inputs), 2 * program.inputs)
    no_state = np.zeros((len(inputs), program.states))
    points = interpret(program, POINTS, no_state, centres(bounds)).copy()
    boxes = interpret(program, domain, as_bounds(no_state), bounds).copy()
    if not domain.float32:
        for move in _doubtful(program, magnitudes(bounds), points):
            state = Intervals.at([Fraction(0)] * program.states)
            exact = interpret(program, IntervalDomain(128), state, Intervals.of(inputs[move]))
            boxes[move] = _bounds(exact.fractions())
            points[move] = centres(boxes[move])
    return points, boxes


def _bounds(box: Iterable[Interval]) -> list[float]:
    return [end for low, high in box for end in (to_float(high), -to_float(low))]


def _doubtful(program: Program, sizes: Floats, points: Floats) -> list[int]:
    """The moves on which a sum of inputs may have cancelled, overflowed or underflowed.

    Whether such a sum is exactly 0 decides a digit of the cascade.
    """
    sums = [operation for operation in program.operations if isinstance(operation, Affine)]
    if len(sums) < len(program.operations) or len(program.result.flat) > _MOST_EXACT_SUMS:
        return []
    terms = interpret(program, _Magnitudes(), np.zeros((len(sizes), program.states)), sizes)
    cancelled = (np.abs(points) < _CANCELLED * terms).any(axis=1)
    largest = max((x.weights.magnitudes.values.max(initial=0) for x in sums), default=0)
    return np.flatnonzero(cancelled | (sizes.max(axis=1, initial=largest) > _HUGE)).tolist()


class _Magnitudes(Points):
    def affine(self, operation: Affine, x: Floats, offset: Floats | None = None) -> Floats:
        return operation.weights.magnitudes.times(x)
