"""Float enclosures of units in rows, a little wider than the checker's."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from rncproof.network.arrays import Floats, to_float
from rncproof.network.model import AnyUnit, GateUnit, Unit
from rncproof.network.operators import ACTIVATIONS, GATES
from rncproof.prover.wires.rows import Rows

# Covers the checker's rounding, and our own.
_SLACK = 1e-9
_SIGNS = np.array([1.0, -1.0])


class Tied(NamedTuple):
    """`bounds` has a row (high, −low) for the wire's value false, and one for true."""

    wire: int
    bounds: Floats

    @property
    def gap(self) -> float:
        """The distance between the two intervals, which is negative if they overlap."""
        (false_high, minus_false_low), (true_high, minus_true_low) = self.bounds.tolist()
        return float(max(-minus_true_low - false_high, -minus_false_low - true_high))

    @property
    def spread(self) -> float:
        """The distance between their centres."""
        false, true = self.bounds @ _SIGNS / 2
        return float(abs(true - false))


class Encloser:
    """`tied` may grow and change between calls."""

    def __init__(self, units: Iterable[AnyUnit], tied: Mapping[str, Tied], float32: bool) -> None:
        self._units = {unit.name: (i, unit) for i, unit in enumerate(units)}
        self._tied, self._float32 = tied, float32

    def enclose(self, unit: AnyUnit, rows: Rows) -> Floats:
        """(high, −low) in each row."""
        known: dict[str, Floats] = {}
        needed, pending = {}, list(unit.sources)
        while pending:
            name = pending.pop()
            if (tied := self._tied.get(name)) is not None:
                determined = tied.wire in rows.tables
                bounds = tied.bounds[rows.values(tied.wire)] if determined else tied.bounds.max(0)
                known[name] = bounds.reshape(-1, 2)
            elif name not in needed:
                needed[name] = self._units[name]
                pending += needed[name][1].sources
        for _, untied in sorted(needed.values()):
            known[untied.name] = self._unit(untied, known)
        return self._unit(unit, known) + np.zeros((rows.size, 2))

    def _unit(self, unit: AnyUnit, known: Mapping[str, Floats]) -> Floats:
        return self._gate(unit, known) if isinstance(unit, GateUnit) else self._sum(unit, known)

    def _sum(self, unit: Unit, known: Mapping[str, Floats]) -> Floats:
        total = to_float(unit.bias) * _SIGNS[None]
        size = 1 + sum(abs(to_float(bias)) for bias in unit.biases)
        for source in unit.sources:
            weight, bounds = to_float(unit.weights[source]), known[source]
            total = total + abs(weight) * (bounds if weight > 0 else bounds[:, ::-1])
            size += abs(weight) * float(bounds.max())
        operator, roundings = ACTIVATIONS[unit.activation], len(unit.weights) + len(unit.biases) + 4
        error = size * (_SLACK + self._float32 * roundings * 2.0**-23)
        own_error = operator.rounds * _SLACK + self._float32 * operator.float32_error
        return operator.bounds(total + error) + own_error

    def _gate(self, unit: GateUnit, known: Mapping[str, Floats]) -> Floats:
        operator = GATES[unit.kind]
        operands = np.broadcast_arrays(*(known[name] for name in unit.operands))
        error = operator.float32_error([bounds.max(1, keepdims=True) for bounds in operands])
        return operator.bounds(operands) + error + _SLACK
