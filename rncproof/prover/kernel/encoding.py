"""A search problem as the flat list of numbers that the kernel reads.

Each tuple here has the fields of the kernel's struct of that name, in their order.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rncproof.network.arrays import Floats, Indices, to_float
from rncproof.network.curves import CurveKind
from rncproof.network.dynamics import Dynamics, Move, point
from rncproof.network.program import (
    FIRST_RESULT,
    FLOAT32_ABSOLUTE,
    Affine,
    Curve,
    Elementwise,
    Product,
    Program,
)
from rncproof.prover.problem import NOWHERE, SearchProblem

# The checker's numbers are multiples of this.
UNIT = 2.0**-28
_SUM, _PARTIAL_SUM, _CURVE, _PRODUCT, _MIX = range(5)
# What a value depends on, as bits. A constant counts as depending on the letter.
_STATE, _LETTER, _BOTH = 1, 2, 3
# The checker's tables have their nodes this far apart. Its other curves need none.
_SPACINGS = {"sigmoid": 2.0**-8, "relu": 0.0, "rsqrt": 0.0, "square": 0.0}
_USUAL_SPACING = 2.0**-9
# The kernel's tables have 32 entries to an octave.
_NODES = np.ldexp(1 + np.arange(60 * 32 + 1) % 32 / 32, np.arange(60 * 32 + 1) // 32 - 30)
_NODES[0] = 0


class _Arithmetic(NamedTuple):
    """What the kernel leaves room for. The checker rounds much more if the proof `is_carried`."""

    float32: bool
    is_carried: bool

    @property
    def unit(self) -> float:
        return UNIT if self.is_carried else self.float32 * FLOAT32_ABSOLUTE


def flattened(value: Any) -> Floats:
    """A tuple is its fields. A list is its length and its items, as an array is its rows."""
    return np.concatenate(list(_parts(value)), dtype=np.float64)


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, list | np.ndarray):
        yield [len(value)]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)
    else:
        yield np.ravel(value)


@cache
def _curve_table(kind: CurveKind, arithmetic: _Arithmetic) -> tuple[Any, ...]:
    float32, absolute = arithmetic.float32, kind.float32_error(0.0)
    allowance = float32 * absolute, float32 * (kind.float32_error(1.0) - absolute)
    shape = kind.shape == "convex", kind.name == "relu", kind.turn, *kind.domain
    sides = (_segments(kind, sign, arithmetic.is_carried) for sign in (1, -1))
    if not arithmetic.is_carried:  # Only forms need lines.
        return *shape, *allowance, *sides, 1, []
    return *shape, *allowance, *sides, *_tangents(kind)


def _tangents(kind: CurveKind) -> tuple[float, Floats]:
    """The slope at 0, and a table of where the curve has lesser ones. Only an S has any."""
    if kind.shape not in ("odd", "sigmoid"):
        return 1, np.zeros((len(_NODES) - 1, 3))
    places, step = np.linspace(32, 0, 16_000), 2.0**-12
    slopes = (kind.value(places + step) - kind.value(places - step)) / (2 * step)
    # Near 0, the place is nearly linear in this root.
    roots = np.sqrt(1 - np.maximum.accumulate(slopes) / slopes[-1])
    tangents = np.interp(-np.sqrt(1 / (1 + _NODES)), -roots, places)
    rates = np.diff(tangents) / np.diff(_NODES)
    return slopes[-1], np.column_stack([_NODES[:-1], tangents[:-1], rates])


def _segments(kind: CurveKind, sign: int, is_carried: bool) -> Floats:
    """A cubic through four points of each segment."""
    starts, widths = _NODES[:-1, None], np.diff(_NODES)[:, None]
    nodes, probes = np.array([0, 0.25, 0.75, 1]), np.array([0.1, 0.5, 0.9])
    values = kind.value(sign * (starts + widths * nodes))
    rises = (values - values[:, :1]) @ np.linalg.inv(np.vander(nodes, increasing=True)).T
    # What is below the rounding of the values would give a narrow segment a wild curvature.
    rises[:, 2:] *= np.abs(rises[:, 2:]) > 1e-13 * np.abs(values[:, :1])
    rises[:, 0] = values[:, 0]
    fitted = rises @ np.vander(probes, 4, increasing=True).T
    misfit = np.abs(fitted - kind.value(sign * (starts + widths * probes))).max(axis=1)
    cubics = rises / widths ** np.arange(4)
    if not is_carried:
        return np.column_stack([starts, cubics, 2 * misfit])
    curvature = 2 * np.abs(cubics[:, 2]) + 6 * np.abs(cubics[:, 3]) * widths[:, 0]
    spacing = _SPACINGS.get(kind.name, _USUAL_SPACING)
    # Near 0, where the curvature may vanish, the checker's first nodes still bend.
    slack = 2 * misfit + 1.5 * (curvature + 4 * spacing * np.abs(cubics[:, 1])) * spacing**2
    return np.column_stack([starts, cubics, slack + 3 * UNIT])


class _Sums(NamedTuple):
    """Each is widened by `slack`, and by `slacks` times the sizes of the `sources`."""

    sources: Indices
    weights: Floats
    slacks: Floats
    bias: Floats
    slack: Floats

    @classmethod
    def of(cls, operation: Affine, sources: Indices, arithmetic: _Arithmetic) -> "_Sums":
        weights, rounding = operation.weights.floats, operation.rounding
        slacks = (weights / UNIT % 1 != 0) * (arithmetic.unit / 2)
        slack = np.full(operation.size, operation.spread + 4 * arithmetic.unit)
        if arithmetic.float32 and rounding is not None:
            slacks = slacks + rounding.relative[:, None] * rounding.weights.magnitudes.floats
            slack += rounding.relative * rounding.constant
        return cls(sources, weights, slacks, operation.bias, slack)

    def part(self, columns: Any) -> "_Sums":
        """Those terms alone."""
        zeros = np.zeros_like(self.bias)
        weights, slacks = self.weights[:, columns], self.slacks[:, columns]
        return _Sums(self.sources[columns], weights, slacks, zeros, zeros)

    def rows(self, added: Sequence[Indices] = (), keeps_zeros: bool = False) -> list[Any]:
        """The i-th sum also adds the i-th value of each of `added`."""
        own = np.stack(np.broadcast_arrays(self.sources, self.weights, self.slacks), axis=2)
        more = [np.stack(np.broadcast_arrays(values[:, None], 1, 0), axis=2) for values in added]
        terms = np.concatenate([own, *more], axis=1)
        is_used = (terms[..., 1] != 0) | (terms[..., 2] != 0) | keeps_zeros
        return [(self.bias[i], self.slack[i], row[is_used[i]]) for i, row in enumerate(terms)]

    @property
    def is_dense(self) -> bool:
        """Whether a product of matrices is faster than a pass over each term."""
        count, width = self.weights.shape
        return bool(np.count_nonzero(self.weights) > max(3 * count, (count + 12) * width / 5))


class _Tape:
    """The kernel's operations, grouped by what they depend on."""

    def __init__(self, program: Program, arithmetic: _Arithmetic, count: int) -> None:
        """Takes the first `count` operations. `places` has the new index of each value."""
        self._arithmetic, self._curves = arithmetic, list[CurveKind]()
        self._groups: dict[int, list[tuple[Any, ...]]] = {_STATE: [], _LETTER: [], _BOTH: []}
        self._program = program
        self._depends = np.repeat([_STATE, _LETTER], [program.states, program.inputs])
        self.places = np.arange(program.starts[-1])
        for block, operation in enumerate(program.operations[:count], FIRST_RESULT):
            operands = [self.places[operand.flat] for operand in operation.operands]
            if isinstance(operation, Affine):
                made = self._add_affine(_Sums.of(operation, operands[0], arithmetic), operands[1:])
            else:
                made = self._add_elementwise(operation, operands)
            self.places[slice(*program.starts[block : block + 2])] = made

    def encoded(self, noise: float, results: Indices, moves: list[Floats]) -> tuple[Any, ...]:
        curves = [_curve_table(kind, self._arithmetic) for kind in self._curves]
        sizes = self._program.states, len(self._depends)
        widening = self._arithmetic.float32, noise, self._arithmetic.unit
        return *sizes, *widening, curves, *self._groups.values(), results, moves

    def _add_affine(self, sums: _Sums, offsets: Sequence[Indices]) -> Indices:
        """Of a sum that depends on both, a large part that does not is computed apart."""
        depends, rest = self._depends[sums.sources], np.ones(len(sums.sources), bool)
        parts = list(offsets)
        if self._dependence([sums.sources, *offsets]) == _BOTH:
            for alone in _STATE, _LETTER:
                if (part := sums.part(depends == alone)).is_dense:
                    parts.append(self._add_sums(_PARTIAL_SUM, part))
                    rest &= depends != alone
        if parts and sums.part(rest).is_dense:
            parts.append(self._add_sums(_PARTIAL_SUM, sums.part(rest)))
            rest[:] = False
        return self._add_sums(
            _SUM, sums.part(rest)._replace(bias=sums.bias, slack=sums.slack), parts
        )

    def _add_sums(self, kind: int, sums: _Sums, added: Sequence[Indices] = ()) -> Indices:
        depends = self._dependence([sums.sources, *added])
        is_dense = sums.is_dense and depends != _LETTER
        return self._add(depends, kind, len(sums.bias), 0, [], sums.rows(added, is_dense), is_dense)

    def _add_elementwise(self, operation: Elementwise, operands: list[Indices]) -> Indices:
        kind, curve = _PRODUCT if isinstance(operation, Product) else _MIX, 0
        if isinstance(operation, Curve):
            if operation.kind not in self._curves:
                self._curves.append(operation.kind)
            kind, curve = _CURVE, self._curves.index(operation.kind)
        return self._add(self._dependence(operands), kind, operation.size, curve, operands, [], 0)

    def _dependence(self, operands: Sequence[Indices]) -> int:
        return int(np.bitwise_or.reduce(self._depends[np.concatenate(operands)])) or _LETTER

    def _add(self, depends: int, kind: int, count: int, *fields: Any) -> Indices:
        first = len(self._depends)
        self._groups[depends].append((kind, first, count, *fields))
        self._depends = np.append(self._depends, np.full(count, depends))
        return np.arange(first, first + count)


def encoded_carried_run(problem: SearchProblem, moves: Sequence[Move]) -> tuple[Any, ...]:
    """With room for the checker's rounding of carried steps."""
    inputs = [move.inputs for move in moves] + list(map(point, problem.model.prefix))
    ends = [np.array([to_float(end) for interval in box for end in interval]) for box in inputs]
    start = problem.dynamics.box_before_prefix + 2 * UNIT
    return _encoded_run(problem, problem.model.step_program, moves, ends, start, is_carried=True)


def encoded_plain_run(problem: SearchProblem, dynamics: Dynamics) -> tuple[Any, ...]:
    """What depends on the input alone is taken from `dynamics`, where an exact 0 stays one."""
    moves, start = dynamics.moves, dynamics.first_box()
    bounds = dynamics.input_boxes[: len(moves)]
    ends = [np.column_stack([-box[1::2], box[0::2]]).ravel() for box in bounds]
    return _encoded_run(problem, dynamics.program, moves, ends, start, is_carried=False)


def _encoded_run(
    problem: SearchProblem,
    program: Program,
    moves: Sequence[Move],
    ends: list[Floats],
    start: Floats,
    is_carried: bool,
) -> tuple[Any, ...]:
    """The step, the machine, the start's bounds, and the moves of the prefix that follow it.

    `ends` has the program's input for each move, and then for each step of that prefix.
    """
    tolerance = problem.tolerance
    arithmetic = _Arithmetic(tolerance.float32, is_carried)
    tape = _Tape(program, arithmetic, len(program.operations))
    noise = to_float(tolerance.noise) + 2 * arithmetic.unit if tolerance.noise else 0.0
    step = tape.encoded(noise, tape.places[program.result.flat], ends)
    machine = _encoded_machine(problem, [move.letter for move in moves], arithmetic)
    return step, machine, start.ravel(), np.arange(len(moves), len(ends))


def _encoded_machine(
    problem: SearchProblem, letters: Sequence[int], arithmetic: _Arithmetic
) -> tuple[Any, ...]:
    """`letters` has the letter of each move."""
    program = problem.output_margins.program
    # The last operation has all the conditions, of which a state needs only a few.
    tape, last = _Tape(program, arithmetic, -1), program.operations[-1]
    assert isinstance(last, Affine)
    conditions = _Sums.of(last, tape.places[last.operands[0].flat], arithmetic).rows()
    readout = tape.encoded(0.0, np.zeros(0, np.intp), [np.zeros(0)])
    states = [_encoded_state(problem, state, letters) for state in range(problem.machine.size)]
    return problem.initial, states, readout, conditions


def _encoded_state(problem: SearchProblem, state: int, letters: Sequence[int]) -> tuple[Any, ...]:
    machine, tests = problem.machine, problem.output_margins.table
    cases = [
        ([] if label is None else list(tests[problem.exclusion(label)]), live)
        for label, states in machine.cases(state)
        if (live := [after for after in states if machine.live[after]])
    ]
    reads_output = machine.output[state] is not None or any(test for test, _ in cases)
    offers = np.column_stack([np.arange(len(letters)), problem.delta[letters, state]])
    offers = offers[offers[:, 1] != NOWHERE]
    is_sink = machine.then[state] is None and (offers[:, 1] == state).all()
    return reads_output, is_sink, list(tests[state]), cases, offers
