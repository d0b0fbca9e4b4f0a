"""A model's output in floats: the suffix, the readout, and the inequalities behind each label."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from rncproof.network.arrays import Floats, Indices, to_float
from rncproof.network.evaluate.circuit import CircuitBuilder, FloatCircuit
from rncproof.network.evaluate.dynamics import EXACT, Tolerance, point
from rncproof.network.evaluate.sums import (
    FLOAT32_ABSOLUTE,
    FLOAT32_RELATIVE,
    FloatSum,
    InputBoxes,
)
from rncproof.network.lowering import STATE, Place, lowered
from rncproof.network.model import Argmax, Bits, Model, Thresholds

# Σ weight·name + constant, which must be negative: its negation is the slack.
Condition = tuple[tuple[tuple[str, int], ...], Fraction]
_ALWAYS: Condition = ((), Fraction(-(10**30)))
_ONLY_MOVE = np.zeros(1, dtype=np.intp)


def ways_to_give(model: Model, label: str | None) -> list[list[Condition]]:
    """The label is given when all the conditions of one of these lists hold."""
    if label is None:
        return [[]]
    zero = Fraction(0)
    match model.output:
        case Argmax(units):
            rivals = [unit for other, unit in units.items() if other != label]
            return [[(((rival, 1), (units[label], -1)), zero) for rival in rivals]]
        case Bits(units):
            signs = [-1 if bit == "1" else 1 for bit in label]
            return [[(((unit, sign),), zero) for unit, sign in zip(units, signs, strict=True)]]
        case Thresholds(value, cuts, labels):
            ways = []
            for band in (i for i, name in enumerate(labels) if name == label):
                above: list[Condition] = [(((value, -1),), t) for t in cuts[:band][-1:]]
                below: list[Condition] = [(((value, 1),), -t) for t in cuts[band:][:1]]
                ways.append(above + below)
            return ways


class _Columns(dict[int, Floats]):
    """Matrices (sources × `count`) by block, which start as zeros."""

    def __init__(self, sizes: Mapping[int, int], count: int) -> None:
        self._sizes, self._count = sizes, count

    def __missing__(self, block: int) -> Floats:
        return self.setdefault(block, np.zeros((self._sizes[block], self._count)))

    def in_order(self) -> dict[int, Floats]:
        return dict(sorted(self.items()))


def _add_suffix(builder: CircuitBuilder, model: Model, noise: float) -> int:
    """Returns the block that holds the state after the suffix."""
    state, size = STATE, len(model.state)
    for vector in model.suffix:
        places = builder.add_units(lowered(model).step, InputBoxes([point(vector)]), state)
        picks = _Columns(builder.sizes, size)
        for column, name in enumerate(model.coordinates):
            block, row = places[name + "'"]
            picks[block][row, column] = 1
        spreads = np.full((1, size), noise)
        state = builder.add_linear(picks.in_order(), np.zeros((1, size)), spreads, {})
    return state


def _conditions_circuit(
    model: Model, conditions: Sequence[Condition], tolerance: Tolerance
) -> FloatCircuit:
    """From the state, through the suffix and the readout, to the sum of each condition."""
    builder, count = CircuitBuilder(len(model.state), tolerance.float32), len(conditions)
    state = _add_suffix(builder, model, to_float(tolerance.noise))
    places = builder.add_units(lowered(model).readout, InputBoxes([()]), state)
    linear = {
        block: stage
        for block, stage in builder.stages.items()
        if block > state and isinstance(stage, FloatSum) and stage.operator.name == "linear"
    }
    weights, rounding = _Columns(builder.sizes, count), _Columns(builder.sizes, count)
    offsets = np.array([to_float(constant) for _, constant in conditions])
    spreads = (FLOAT32_RELATIVE * np.abs(offsets) + FLOAT32_ABSOLUTE) * tolerance.float32
    for column, (terms, _) in enumerate(conditions):
        # Two linear units are subtracted weight by weight, as the checker does it.
        merge = len(terms) == 2 and all(places[name].block in linear for name, _ in terms)
        for name, sign in terms:
            block, row = places[name]
            if tolerance.float32 and len(terms) == 2:
                rounding[block][row, column] = FLOAT32_RELATIVE
            if not merge:
                weights[block][row, column] += sign
                continue
            offsets[column] += sign * linear[block].offsets[0, row]
            spreads[column] += linear[block].spreads[0, row]
            for inner, matrix in linear[block].weights.items():
                weights[inner][:, column] += sign * matrix[:, row]
            for inner, matrix in linear[block].rounding.items():
                rounding[inner][:, column] += matrix[:, row]
    last = builder.add_linear(weights.in_order(), offsets[None], spreads[None], rounding.in_order())
    return builder.circuit([Place(last, column) for column in range(count)])


class OutputMargins:
    """Measures by how much points and boxes give `labels[i]`; negative means that they do not."""

    def __init__(self, model: Model, labels: Sequence[str | None], tolerance: Tolerance = EXACT):
        ways = {label: ways_to_give(model, label) for label in labels}
        rows = {_ALWAYS: 0}
        most_ways = max(len(options) for options in ways.values())
        longest = max(len(way) for options in ways.values() for way in options) or 1
        tables = {}
        for label, options in ways.items():
            table = np.zeros((most_ways, longest), dtype=np.intp)
            for index in range(most_ways):
                way = options[index % len(options)]
                table[index, : len(way)] = [rows.setdefault(row, len(rows)) for row in way]
            tables[label] = table
        self._table = np.stack([tables[label] for label in labels])
        self.circuit = _conditions_circuit(model, list(rows), tolerance)

    def candidates(self, values: Floats, labels: Indices) -> Floats:
        return values[np.arange(len(values))[:, None, None], self._table[labels]]

    def margins_of(self, values: Floats, labels: Indices) -> Floats:
        """The margins, given upper bounds on all the conditions."""
        margins: Floats = -self.candidates(values, labels).max(axis=2).min(axis=1)
        return margins

    def tightest(self, values: Floats, labels: Indices) -> Indices:
        """The condition that sets each margin."""
        candidates = self.candidates(values, labels)
        batch = np.arange(len(values))
        way = candidates.max(axis=2).argmin(axis=1)
        rows: Indices = self._table[labels, way, candidates[batch, way].argmax(axis=1)]
        return rows

    def margins(self, points: Floats, labels: Indices) -> Floats:
        return self.margins_of(self.circuit.at(points, _ONLY_MOVE), labels)

    def box_margins(self, boxes: Floats, labels: Indices) -> Floats:
        return self.margins_of(self.circuit.over(boxes, _ONLY_MOVE)[:, 0::2], labels)

    def trace_back(self, boxes: Floats, points: Floats, labels: Indices) -> Floats:
        """Weights on each box's bounds, under which its excess over the point is 1 in all."""
        wide = self.circuit.over(boxes, _ONLY_MOVE)[:, 0::2]
        batch, rows = np.arange(len(boxes)), self.tightest(wide, labels)
        excess = wide[batch, rows] - self.circuit.at(points, _ONLY_MOVE)[batch, rows]
        weights = np.zeros((len(boxes), 2 * wide.shape[1]))
        weights[batch, 2 * rows] = 1 / np.maximum(excess, 1e-12)
        return self.circuit.trace_back(boxes, points, _ONLY_MOVE, weights)[0]


class Labeller:
    """The label that each point gives, or None on a tie."""

    def __init__(self, model: Model):
        self._labels: tuple[str, ...]
        match model.output:
            case Argmax(units):
                self._labels = tuple(units)
            case Thresholds(_, _, labels):
                self._labels = tuple(dict.fromkeys(labels))
            case Bits(units):
                self._labels = ("1" * len(units),)
        self._bits = isinstance(model.output, Bits)
        self._margins = OutputMargins(model, self._labels)

    def __call__(self, points: Floats, least_margin: float = 0.0) -> list[str | None]:
        values = self._margins.circuit.at(points, _ONLY_MOVE)
        if self._bits:
            signs = -self._margins.candidates(values, np.zeros(len(points), dtype=np.intp))[:, 0]
            labels = ["".join(row) for row in np.where(signs > 0, "1", "0").tolist()]
            clear = np.abs(signs).min(axis=1) > least_margin
        else:
            every = (np.full(len(points), index) for index in range(len(self._labels)))
            margins = np.array([self._margins.margins_of(values, label) for label in every])
            labels = [self._labels[index] for index in margins.argmax(axis=0)]
            clear = margins.max(axis=0) > least_margin
        return [label if ok else None for label, ok in zip(labels, clear, strict=True)]
