"""A circuit on affine forms. It follows the checker's arithmetic, with a little more room."""

from collections.abc import Mapping
from itertools import groupby
from typing import TypeVar, assert_never

import numpy as np
from numpy.typing import NDArray

from rncproof.network.arrays import Floats, Indices
from rncproof.network.evaluate.circuit import FloatCircuit
from rncproof.network.evaluate.forms import Forms, Generators, Rows, summed
from rncproof.network.evaluate.gates import FloatGate
from rncproof.network.evaluate.sums import FLOAT32_ROOM, FloatSum
from rncproof.network.lowering import STATE

F = TypeVar("F", np.float32, np.float64)

# The checker's numbers are multiples of this.
UNIT = 2.0**-28
# It rounds the weights of inputs too, which are folded into the offsets here.
_FOLDING_ROOM = 1e-6
# Its slopes differ a little from ours, and our generators have only 24 bits.
_RELATIVE_ROOM = 2e-5


class _Reading:
    """What a stage of sums takes from one block."""

    def __init__(self, weights: Floats) -> None:
        used = np.flatnonzero(weights.any(axis=1))
        self.rows = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
        self.weights = np.ascontiguousarray(weights[self.rows].T)
        self.sizes, self._singles = np.abs(self.weights), self.weights.astype(np.float32)
        self.rounded = (self.weights / UNIT % 1 != 0) * (UNIT / 2)
        # A sum that reads one source from the block needs no product of matrices.
        self._sources: Rows | None = None
        if ((self.weights != 0).sum(axis=1) <= 1).all():
            self._sources = _as_rows(self.sizes.argmax(axis=1).tolist())
            self._factors = self.weights.sum(axis=1)[:, None, None]

    def generators(self, read: Forms) -> Generators:
        [generators] = read.generators
        if self._sources is not None:
            return generators.rows(self._sources).times(self._factors)
        return Generators.of(_product(self._singles, generators.multiplied_out()))


class _FormSum:
    def __init__(self, stage: FloatSum) -> None:
        self._stage = stage
        self._readings = {block: _Reading(matrix) for block, matrix in stage.weights.items()}
        self._varies = any((rows != rows[0]).any() for rows in (stage.offsets, stage.spreads))
        self._spreads = stage.spreads + (_FOLDING_ROOM if self._varies else 2 * UNIT)

    def __call__(self, blocks: Mapping[int, Forms], moves: Indices) -> Forms:
        stage, moves = self._stage, moves if self._varies else moves[:1]
        centre = middle = stage.offsets[moves].T[..., None]
        spread = self._spreads[moves].T[..., None]
        error, radius, terms = np.zeros(1), np.zeros(1), []
        for block, reading in self._readings.items():
            read = blocks[block].rows(reading.rows)
            centre = centre + _product(reading.weights, read.centre)
            middle = middle + _product(reading.weights, read.low + read.high) / 2
            radius = radius + _product(reading.sizes, read.high - read.low) / 2
            error = error + _product(reading.sizes, read.error)
            spread = spread + _product(reading.rounded, _size(read))
            terms.append(reading.generators(read))
        for block, factors in stage.rounding.items():
            spread = spread + _product(factors.T, _size(blocks[block]))
        generators, symbols = summed(terms), blocks[STATE].symbols
        radius, error = radius + spread, error + spread + (symbols + 2) * UNIT
        sums = _tightened(middle - radius, middle + radius, centre, error, generators)
        if stage.operator.name == "linear":
            return sums
        line = stage.operator.line(sums.low, sums.high)
        centre = line.slope * centre + line.offset
        error = line.slope * error + line.error + (symbols + 3) * UNIT
        values = Forms(line.low, line.high, centre, error, (generators.times(line.slope),))
        return values.widened(stage.error) if stage.error else values


class _FormGate:
    def __init__(self, stage: FloatGate) -> None:
        self._stage = stage

    def __call__(self, blocks: Mapping[int, Forms], moves: Indices) -> Forms:
        operator = self._stage.operator
        operands = [blocks[block].rows(columns) for block, columns in self._stage.operands]
        middles = [(forms.low + forms.high) / 2 for forms in operands]
        centre = operator.value(middles)
        error = operator.remainder([(forms.high - forms.low) / 2 for forms in operands])
        error = error + len(operands) * (operands[0].symbols + 3) * UNIT
        terms = []
        for forms, middle, slope in zip(
            operands, middles, operator.derivatives(middles), strict=True
        ):
            centre = centre + slope * (forms.centre - middle)
            error = error + np.abs(slope) * forms.error
            terms.append(forms.generators[0].times(slope))
        low, high = operator.extremes([f.low for f in operands], [f.high for f in operands])
        room: Floats | float = 2 * UNIT
        if self._stage.float32:
            room += FLOAT32_ROOM * operator.float32_error(list(map(_size, operands))) + 2 * UNIT
        return _tightened(low - room, high + room, centre, error + room, summed(terms))


class FormCircuit:
    """Maps state forms to the forms of the circuit's results, under each of a list of moves."""

    def __init__(self, circuit: FloatCircuit) -> None:
        self._stages: dict[int, _FormSum | _FormGate] = {}
        for block, stage in circuit.stages.items():
            match stage:
                case FloatSum():
                    self._stages[block] = _FormSum(stage)
                case FloatGate():
                    self._stages[block] = _FormGate(stage)
                case _:
                    assert_never(stage)
        by_block = groupby(circuit.results, key=lambda place: place.block)
        self._results = [(b, _as_rows([place.column for place in run])) for b, run in by_block]

    def __call__(self, states: Forms, moves: Indices) -> Forms:
        blocks = {STATE: states}
        for block, stage in self._stages.items():
            blocks[block] = stage(blocks, moves)
        parts = [blocks[block].rows(rows) for block, rows in self._results]
        shape = len(moves), states.low.shape[2]

        def joined(arrays: list[Floats]) -> Floats:
            return np.concatenate([np.broadcast_to(a, (len(a), *shape)) for a in arrays])

        return Forms(
            joined([part.low for part in parts]),
            joined([part.high for part in parts]),
            joined([part.centre for part in parts]),
            joined([part.error for part in parts]),
            tuple(part.generators[0] for part in parts),
        )


def _tightened(
    low: Floats, high: Floats, centre: Floats, error: Floats, generators: Generators
) -> Forms:
    reach = (generators.radius + error) * (1 + _RELATIVE_ROOM) + 2e-6
    low, high = np.maximum(low, centre - reach), np.minimum(high, centre + reach)
    return Forms(low, high, centre, error, (generators,))


def _size(forms: Forms) -> Floats:
    return np.maximum(forms.high, -forms.low)


def _product(weights: NDArray[F], values: NDArray[F]) -> NDArray[F]:
    """weights @ values, along the axis of units."""
    flat = values.reshape(len(values), values.size // len(values))
    return (weights @ flat).reshape(len(weights), *values.shape[1:])


def _as_rows(columns: list[int]) -> Rows:
    if columns == list(range(columns[0], columns[0] + len(columns))):
        return slice(columns[0], columns[0] + len(columns))
    return np.array(columns, np.intp)
