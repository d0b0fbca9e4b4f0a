"""A stage of sums in floats, for a list of moves whose inputs are folded in."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from rncproof.network.arrays import (
    Floats,
    Indices,
    as_bounds,
    bound_matrix,
    magnitudes,
    to_float,
    widths,
)
from rncproof.network.lowering import INPUT, SumStage
from rncproof.network.model import Interval, Unit
from rncproof.network.operators.activation import ActivationOperator

# The float32 bounds of docs/certificate.md, a little larger so that the checker's fit inside.
FLOAT32_ROOM = 1.01
FLOAT32_RELATIVE = FLOAT32_ROOM * 2.0**-22
FLOAT32_ABSOLUTE = 1e-15

# A sum that is this much smaller than its terms has lost too many bits, and may be an exact 0.
_CANCELLED = 2.0**-16
# A factor this large may have been clipped, or may meet one that has underflowed.
_HUGE = 1e50
_HALF = Fraction(1, 2)

# Adds weights on a stage's bounds to those on each block's, and returns the moves' own share.
PullBack = Callable[[Floats, dict[int, Floats]], Floats]


class InputBoxes:
    """The input box of each move, as rows of floats."""

    def __init__(self, boxes: Sequence[Sequence[Interval]]) -> None:
        self.exact = boxes
        self.centres = np.array([[to_float(low) for low, _ in box] for box in boxes])
        self.radii = np.zeros_like(self.centres)
        for move, box in enumerate(boxes):
            for column, (low, high) in enumerate(box):
                if low is not high and low != high:
                    self.centres[move, column] = to_float((low + high) * _HALF)
                    self.radii[move, column] = to_float((high - low) * _HALF)


class FloatSum:
    """operator(offsets[move] + Σ blocks[b] @ weights[b]).

    On boxes the sum is widened by `spreads[move]` and by Σ |blocks[b]| @ rounding[b], and the
    value by `error`.
    """

    def __init__(
        self,
        operator: ActivationOperator,
        weights: Mapping[int, Floats],
        offsets: Floats,
        spreads: Floats,
        rounding: Mapping[int, Floats],
        error: float = 0.0,
    ) -> None:
        self.operator, self.weights, self.rounding, self.error = operator, weights, rounding, error
        self.offsets, self.spreads = offsets, spreads
        self.size: int = offsets.shape[1]
        self.reads = {*weights, *rounding}

    @cached_property
    def _offset_bounds(self) -> Floats:
        return as_bounds(self.offsets) + np.repeat(self.spreads, 2, axis=-1)

    @cached_property
    def _bound_weights(self) -> dict[int, Floats]:
        return {block: bound_matrix(matrix) for block, matrix in self.weights.items()}

    @cached_property
    def _bound_rounding(self) -> dict[int, Floats]:
        return {block: np.repeat(matrix, 2, axis=-1) for block, matrix in self.rounding.items()}

    def sums(self, blocks: Mapping[int, Floats], moves: Indices) -> Floats:
        total: Floats = self.offsets[moves]
        for block, weights in self.weights.items():
            total = total + blocks[block] @ weights
        return total

    def sum_bounds(self, blocks: Mapping[int, Floats], moves: Indices) -> Floats:
        total: Floats = self._offset_bounds[moves]
        for block, weights in self._bound_weights.items():
            total = total + blocks[block] @ weights
        for block, factors in self._bound_rounding.items():
            total = total + magnitudes(blocks[block]) @ factors
        return total

    def at(self, blocks: Mapping[int, Floats], moves: Indices) -> Floats:
        return self.operator.value(self.sums(blocks, moves))

    def over(self, blocks: Mapping[int, Floats], moves: Indices) -> Floats:
        values = self.operator.bounds(self.sum_bounds(blocks, moves))
        return values + self.error if self.error else values

    def linearised(
        self, outer: Mapping[int, Floats], inner: Mapping[int, Floats], moves: Indices
    ) -> tuple[Floats, Floats, PullBack]:
        """The image of the boxes `outer`, that of the points `inner`, and the way back."""
        wide, sums = self.sum_bounds(outer, moves), self.sums(inner, moves)
        bounds, values = self.operator.bounds(wide), self.operator.value(sums)

        def pull_back(weights: Floats, flows: dict[int, Floats]) -> Floats:
            on_sums = weights * secants(bounds - as_bounds(values), wide - as_bounds(sums))
            for block, matrix in self._bound_weights.items():
                flows[block] += on_sums @ matrix.T
            spread: Floats = (widths(on_sums) * self.spreads[moves]).sum(axis=-1)
            return spread

        return bounds, values, pull_back


def secants(rise: Floats, run: Floats) -> Floats:
    slopes: Floats = np.maximum(rise, 0) / np.maximum(run, 1e-13)
    return slopes


def folded(
    stage: SumStage, inputs: InputBoxes, names: Sequence[str]
) -> tuple[Floats, Floats, Floats]:
    """For each move and unit: the sum of the bias and inputs, its radius, and Σ |term|."""
    weights = stage.weights.get(INPUT, np.zeros((len(names), len(stage.units))))
    sizes, centres = np.abs(weights), np.abs(inputs.centres)
    offsets = stage.biases + inputs.centres @ weights
    spreads = inputs.radii @ sizes
    terms = centres @ sizes
    doubtful = np.abs(offsets) < _CANCELLED * terms
    doubtful |= (sizes > _HUGE).any(axis=0)
    doubtful |= (centres + inputs.radii > _HUGE).any(axis=1, keepdims=True)
    for move in np.flatnonzero(doubtful.any(axis=1)).tolist():
        box = {x: ends for x, ends in zip(names, inputs.exact[move], strict=True) if any(ends)}
        for column in np.flatnonzero(doubtful[move]):
            offsets[move, column], spreads[move, column] = _folded_exactly(stage.units[column], box)
    return offsets, spreads, stage.bias_sizes + terms + spreads


def _folded_exactly(unit: Unit, box: Mapping[str, Interval]) -> tuple[float, float]:
    read = [(unit.weights[name], *box[name]) for name in box if name in unit.weights]
    offset = unit.bias + _HALF * sum(w * (low + high) for w, low, high in read)
    spread = _HALF * sum(abs(w) * (high - low) for w, low, high in read if low != high)
    return to_float(offset), to_float(spread)
