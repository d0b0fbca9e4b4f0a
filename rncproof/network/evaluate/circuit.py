"""Feedforward units as float matrices, evaluated on batches of points and of boxes.

A box is one vector of *bounds*, (high₀, −low₀, high₁, −low₁, …). In that form interval arithmetic
is a monotone map with non-negative matrices, a hull is a maximum, and containment is ≤.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from rncproof.network.model import Activation

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Sums of products of such numbers stay finite.
_LARGEST = Fraction(10) ** 100


def to_float(number: Fraction) -> float:
    return float(max(-_LARGEST, min(number, _LARGEST)) if abs(number) > 1000 else number)


def as_bounds(points: Floats) -> Floats:
    """Points as boxes of no width."""
    bounds = np.empty((*points.shape[:-1], 2 * points.shape[-1]))
    bounds[..., 0::2] = points
    np.negative(points, out=bounds[..., 1::2])
    return bounds


def magnitudes(bounds: Floats) -> Floats:
    return np.maximum(bounds[..., 0::2], bounds[..., 1::2])


def centres(bounds: Floats) -> Floats:
    return (bounds[..., 0::2] - bounds[..., 1::2]) / 2


def widths(bounds: Floats) -> Floats:
    return bounds[..., 0::2] + bounds[..., 1::2]


def bound_pairs(box: Floats) -> list[list[str]]:
    """A box as a certificate writes it. `repr` is the shortest decimal that rounds to the float."""
    return [[repr(0.0 - low), repr(0.0 + high)] for high, low in box.reshape(-1, 2).tolist()]


def bound_matrix(weights: Floats) -> Floats:
    """The matrix that does to bounds what `weights` (sources × units) does to points."""
    matrix = np.empty((2 * weights.shape[0], 2 * weights.shape[1]))
    matrix[0::2, 0::2] = matrix[1::2, 1::2] = np.maximum(weights, 0)
    matrix[0::2, 1::2] = matrix[1::2, 0::2] = np.maximum(-weights, 0)
    return matrix


def activate(activation: Activation, sums: Floats) -> Floats:
    if activation == "tanh":
        return np.tanh(sums)
    if activation == "sigmoid":
        return 0.5 + 0.5 * np.tanh(0.5 * sums)
    return np.maximum(sums, 0) if activation == "relu" else sums


def activate_bounds(activation: Activation, sums: Floats) -> Floats:
    if activation in ("tanh", "linear"):
        return activate(activation, sums)
    signs = np.tile([1.0, -1.0], sums.shape[-1] // 2)
    values: Floats = signs * activate(activation, signs * sums)
    return values


@dataclass(frozen=True)
class Gate:
    """A unit whose inputs are folded into one offset for each move."""

    name: str
    activation: Activation
    weights: Mapping[str, float]
    offsets: Floats
    # What widens the sum: a constant for each move, and a factor on each source's magnitude.
    spreads: Floats
    rounding: Mapping[str, float] = field(default_factory=dict)


class Layer:
    """Gates of one depth and activation. Its sources are blocks: the state, and earlier layers."""

    def __init__(self, gates: Sequence[Gate], blocks: Sequence[Sequence[str]], error: float):
        self.activation = gates[0].activation
        self.error = error if self.activation in ("tanh", "sigmoid") else 0.0
        self.offsets = np.stack([gate.offsets for gate in gates], axis=-1)
        self.spreads = np.stack([gate.spreads for gate in gates], axis=-1)
        self.offset_bounds = as_bounds(self.offsets) + np.repeat(self.spreads, 2, axis=-1)
        self.weights = _matrices([gate.weights for gate in gates], blocks) or {
            0: np.zeros((len(blocks[0]), len(gates)))
        }
        self.bound_weights = {block: bound_matrix(w) for block, w in self.weights.items()}
        self.rounding = {
            block: np.repeat(matrix, 2, axis=-1)
            for block, matrix in _matrices([gate.rounding for gate in gates], blocks).items()
        }

    def sums(self, blocks: Sequence[Floats], moves: Indices) -> Floats:
        total: Floats = self.offsets[moves]
        for block, weights in self.weights.items():
            total = total + blocks[block] @ weights
        return total

    def sum_bounds(self, blocks: Sequence[Floats], moves: Indices) -> Floats:
        total: Floats = self.offset_bounds[moves]
        for block, weights in self.bound_weights.items():
            total = total + blocks[block] @ weights
        for block, factors in self.rounding.items():
            total = total + magnitudes(blocks[block]) @ factors
        return total

    def value_bounds(self, sums: Floats) -> Floats:
        values = activate_bounds(self.activation, sums)
        return values + self.error if self.error else values


def _matrices(
    columns: Sequence[Mapping[str, float]], blocks: Sequence[Sequence[str]]
) -> dict[int, Floats]:
    place = {name: (b, row) for b, names in enumerate(blocks) for row, name in enumerate(names)}
    matrices: dict[int, Floats] = {}
    for column, weights in enumerate(columns):
        for name, weight in weights.items():
            block, row = place[name]
            if block not in matrices:
                matrices[block] = np.zeros((len(blocks[block]), len(columns)))
            matrices[block][row, column] = weight
    return dict(sorted(matrices.items()))


class Circuit:
    """Maps `sources` to `results`. Arrays of moves broadcast against the batch of arguments."""

    def __init__(
        self, sources: Sequence[str], gates: Sequence[Gate], results: Sequence[str], error: float
    ):
        depth = dict.fromkeys(sources, 0)
        groups: dict[tuple[int, str], list[Gate]] = {}
        for gate in _needed(gates, results):
            reads = (*gate.weights, *gate.rounding)
            depth[gate.name] = 1 + max((depth[name] for name in reads), default=0)
            groups.setdefault((depth[gate.name], gate.activation), []).append(gate)
        blocks = [list(sources)]
        self.layers: list[Layer] = []
        for _, group in sorted(groups.items()):
            self.layers.append(Layer(group, blocks, error))
            blocks.append([gate.name for gate in group])
        self.cost = sum(len(names) for names in blocks)
        position = {name: i for i, name in enumerate(n for names in blocks[1:] for n in names)}
        self.picks = np.array([position[name] for name in results], dtype=np.intp)
        self._bound_picks = (2 * self.picks[:, None] + np.arange(2)).ravel()
        self._plain = len(self.layers) == 1 and blocks[1] == list(results)

    def _results(self, blocks: Sequence[Floats], picks: Indices) -> Floats:
        return blocks[1] if self._plain else np.concatenate(blocks[1:], axis=-1)[..., picks]

    def at(self, points: Floats, moves: Indices) -> Floats:
        blocks = [points]
        for layer in self.layers:
            blocks.append(activate(layer.activation, layer.sums(blocks, moves)))
        return self._results(blocks, self.picks)

    def over(self, bounds: Floats, moves: Indices) -> Floats:
        blocks = [bounds]
        for layer in self.layers:
            blocks.append(layer.value_bounds(layer.sum_bounds(blocks, moves)))
        return self._results(blocks, self._bound_picks)

    def trace_back(
        self, bounds: Floats, points: Floats, moves: Indices, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Carries weights on the results' bounds back to the sources' bounds.

        Slopes are secants between the box and a point in it, so the weighted excess of the results
        over the point's equals that of the sources, plus the second result: the moves' own spread.
        """
        outer, inner, slopes = [bounds], [points], []
        for layer in self.layers:
            wide, exact = layer.sum_bounds(outer, moves), layer.sums(inner, moves)
            outer.append(activate_bounds(layer.activation, wide))
            inner.append(activate(layer.activation, exact))
            rise = np.maximum(outer[-1] - as_bounds(inner[-1]), 0)
            slopes.append(rise / np.maximum(wide - as_bounds(exact), 1e-13))
        ends = np.cumsum([block.shape[-1] for block in outer])
        flow = np.zeros((len(weights), ends[-1]))
        flow[:, ends[0] + self._bound_picks] = weights
        flows = np.split(flow, ends[:-1], axis=-1)
        spread = np.zeros(len(weights))
        for index, layer in reversed(list(enumerate(self.layers))):
            on_sums = flows[index + 1] * slopes[index]
            spread += ((on_sums[:, 0::2] + on_sums[:, 1::2]) * layer.spreads[moves]).sum(axis=-1)
            for block, matrix in layer.bound_weights.items():
                flows[block] += on_sums @ matrix.T
        return flows[0], spread


def _needed(gates: Sequence[Gate], results: Sequence[str]) -> list[Gate]:
    wanted = set(results)
    for gate in reversed(gates):
        if gate.name in wanted:
            wanted.update(gate.weights, gate.rounding)
    return [gate for gate in gates if gate.name in wanted]
