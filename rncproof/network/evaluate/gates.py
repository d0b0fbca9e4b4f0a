"""A stage of gates in floats."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from rncproof.network.arrays import Floats, Indices, as_bounds, ends, magnitudes
from rncproof.network.evaluate.sums import FLOAT32_ABSOLUTE, FLOAT32_ROOM, PullBack, secants
from rncproof.network.lowering import STATE, Operand
from rncproof.network.operators.gate import GateOperator


class FloatGate:
    """operator(blocks[b][columns] for each operand), widened on boxes if `float32`."""

    def __init__(
        self, operator: GateOperator, operands: Sequence[Operand], size: int, float32: bool
    ) -> None:
        self.operator, self.operands, self.size, self.float32 = operator, operands, size, float32
        self.reads = {operand.block for operand in operands}
        self._bound_operands = [Operand(block, _doubled(columns)) for block, columns in operands]

    def at(self, blocks: Mapping[int, Floats], moves: Indices) -> Floats:
        return self._for_each_move(self.operator.value(_taken(self.operands, blocks)), moves)

    def over(self, blocks: Mapping[int, Floats], moves: Indices) -> Floats:
        boxes = _taken(self._bound_operands, blocks)
        bounds = self.operator.bounds(boxes)
        if self.float32:
            error = self.operator.float32_error([magnitudes(box) for box in boxes])
            bounds += np.repeat(FLOAT32_ROOM * error + FLOAT32_ABSOLUTE, 2, axis=-1)
        return self._for_each_move(bounds, moves)

    def linearised(
        self, outer: Mapping[int, Floats], inner: Mapping[int, Floats], moves: Indices
    ) -> tuple[Floats, Floats, PullBack]:
        """The image of the boxes `outer`, that of the points `inner`, and the way back."""
        boxes, points = _taken(self._bound_operands, outer), _taken(self.operands, inner)

        def pull_back(weights: Floats, flows: dict[int, Floats]) -> Floats:
            shares = self._shares(boxes, points, weights)
            for (block, columns), share in zip(self._bound_operands, shares, strict=True):
                if isinstance(columns, slice):
                    flows[block][:, columns] += share
                else:  # Columns may repeat.
                    np.add.at(flows[block].T, columns, share.T)
            return np.zeros(len(weights))

        return self.operator.bounds(boxes), self.operator.value(points), pull_back

    def _shares(
        self, boxes: Sequence[Floats], points: Sequence[Floats], weights: Floats
    ) -> list[Floats]:
        """The weights on each operand's bounds.

        A bound is met at a corner. The degree is 2, so the derivatives halfway to that corner split
        its excess over the point exactly. Operands that lessen it get no blame, the others less.
        """
        signs = np.tile([1.0, -1.0], self.size)
        corners = list(product(*map(ends, boxes)))
        values = np.array([signs * self.operator.value(corner) for corner in corners])
        corner = np.take_along_axis(np.array(corners), values.argmax(axis=0)[None, None], 0)[0]
        point = np.repeat(points, 2, axis=-1)
        way = corner - point
        halfway = self.operator.derivatives(list(point + way / 2))
        slopes = np.maximum(signs * np.sign(way) * halfway, 0)
        rise = values.max(axis=0) - as_bounds(self.operator.value(points))
        slopes *= weights * secants(rise, (slopes * np.abs(way)).sum(axis=0))
        shares = np.empty_like(slopes)
        for side, blamed in enumerate((slopes * (way > 0), slopes * (way < 0))):
            shares[..., side::2] = blamed[..., 0::2] + blamed[..., 1::2]
        return list(shares)

    def _for_each_move(self, values: Floats, moves: Indices) -> Floats:
        """Every block but the state has been broadcast against the moves already."""
        return values + np.zeros((*np.shape(moves), 1)) if self.reads == {STATE} else values


def _taken(operands: Sequence[Operand], blocks: Mapping[int, Floats]) -> list[Floats]:
    return [blocks[block][..., columns] for block, columns in operands]


def _doubled(columns: slice | Indices) -> slice | Indices:
    """The columns of the bounds of these values."""
    if isinstance(columns, slice):
        return slice(2 * columns.start, 2 * columns.stop)
    return (2 * columns[:, None] + np.arange(2)).ravel()
