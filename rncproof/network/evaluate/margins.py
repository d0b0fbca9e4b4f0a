"""A model's output in floats: the suffix, the readout, and the inequalities behind each label."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from rncproof.network.evaluate.circuit import Circuit, Floats, Gate, Indices, to_float
from rncproof.network.evaluate.dynamics import (
    EXACT,
    FLOAT32_ABSOLUTE,
    FLOAT32_ACTIVATION,
    FLOAT32_RELATIVE,
    Tolerance,
    point,
    unit_gates,
)
from rncproof.network.model import Argmax, Bits, Model, Thresholds

# Σ weight·name + constant, which must be negative: its negation is the slack.
Condition = tuple[tuple[tuple[str, int], ...], Fraction]
_ALWAYS: Condition = ((), Fraction(-(10**30)))
_ONLY_MOVE = np.zeros(1, dtype=np.intp)


def _ways(model: Model, label: str | None) -> list[list[Condition]]:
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


def _renamed(gate: Gate, name: str, sources: Mapping[str, str]) -> Gate:
    return replace(
        gate,
        name=name,
        weights={sources[source]: weight for source, weight in gate.weights.items()},
        rounding={sources[source]: factor for source, factor in gate.rounding.items()},
    )


def _readout_gates(model: Model, tolerance: Tolerance) -> tuple[list[Gate], dict[str, str]]:
    """The suffix steps and the readout as one list, and the gate that holds each model name."""
    names = {name: f"state {name}" for name in model.coordinates}
    gates: list[Gate] = []

    def add(gate: Gate, name: str) -> None:
        gates.append(_renamed(gate, f"gate {len(gates)}", names))
        names[name] = gates[-1].name

    noise = np.array([to_float(tolerance.noise)])
    for vector in model.suffix:
        for gate in unit_gates(model, model.step, [point(vector)], tolerance.float32):
            add(gate, gate.name)
        for name in model.coordinates:
            add(Gate(name, "linear", {name + "'": 1.0}, np.zeros(1), noise), name)
    no_input = point((Fraction(0),) * len(model.inputs))
    for gate in unit_gates(model, model.readout, [no_input], tolerance.float32):
        add(gate, gate.name)
    return gates, names


def _condition_gate(
    name: str,
    terms: Sequence[tuple[str, int]],
    constant: float,
    linear: Mapping[str, Gate],
    float32: bool,
) -> Gate:
    """Two linear units are subtracted weight by weight, as the checker does it."""
    weights: dict[str, float] = {}
    rounding: dict[str, float] = {}
    spread = FLOAT32_RELATIVE * abs(constant) + FLOAT32_ABSOLUTE if float32 else 0.0
    merge = len(terms) == 2 and all(source in linear for source, _ in terms)
    for source, sign in terms:
        if float32 and len(terms) == 2:
            rounding[source] = FLOAT32_RELATIVE
        if not merge:
            weights[source] = weights.get(source, 0.0) + sign
            continue
        gate = linear[source]
        constant += sign * gate.offsets[0]
        spread += gate.spreads[0]
        for inner, weight in gate.weights.items():
            weights[inner] = weights.get(inner, 0.0) + sign * weight
        for inner, factor in gate.rounding.items():
            rounding[inner] = rounding.get(inner, 0.0) + factor
    return Gate(name, "linear", weights, np.array([constant]), np.array([spread]), rounding)


class OutputMargins:
    """Measures by how much points and boxes give `labels[i]`; negative means that they do not."""

    def __init__(self, model: Model, labels: Sequence[str | None], tolerance: Tolerance = EXACT):
        ways = {label: _ways(model, label) for label in labels}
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

        gates, names = _readout_gates(model, tolerance)
        readout = {names[unit.name] for unit in model.readout if unit.activation == "linear"}
        linear = {gate.name: gate for gate in gates if gate.name in readout}
        conditions = [
            _condition_gate(
                f"condition {row}",
                [(names[source], sign) for source, sign in terms],
                to_float(constant),
                linear,
                tolerance.float32,
            )
            for (terms, constant), row in rows.items()
        ]
        self.circuit = Circuit(
            [f"state {name}" for name in model.coordinates],
            gates + conditions,
            [gate.name for gate in conditions],
            FLOAT32_ACTIVATION if tolerance.float32 else 0.0,
        )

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
        self._observer = OutputMargins(model, self._labels)

    def __call__(self, points: Floats, least_margin: float = 0.0) -> list[str | None]:
        observer = self._observer
        values = observer.circuit.at(points, _ONLY_MOVE)
        if self._bits:
            signs = -observer.candidates(values, np.zeros(len(points), dtype=np.intp))[:, 0]
            labels = ["".join(row) for row in np.where(signs > 0, "1", "0").tolist()]
            clear = np.abs(signs).min(axis=1) > least_margin
        else:
            every = (np.full(len(points), index) for index in range(len(self._labels)))
            margins = np.array([observer.margins_of(values, label) for label in every])
            labels = [self._labels[index] for index in margins.argmax(axis=0)]
            clear = margins.max(axis=0) > least_margin
        return [label if ok else None for label, ok in zip(labels, clear, strict=True)]
