"""Finds the wire that each unit stands for, and its two intervals.

Units are taken in order. A unit's *support* is the wires of the tied names that it reads, directly
or through untied units. Its own wire can only be one that those determine, so each unit tries a few
candidates, however large the circuit is. Whether the result is a proof is for the checker to say.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from rncproof.automata.circuit import Circuit, Latch
from rncproof.certificate.evidence import Ends, Over, Tie, WireInvariant, ends_of
from rncproof.network.arrays import LARGEST, Floats, Indices, to_float
from rncproof.network.curves import CURVES
from rncproof.network.domains.floats import Boxes
from rncproof.network.model import AnyUnit, Bits, GateUnit, Model, units
from rncproof.network.program import Program, compile_layers, interpret

# Covers the checker's rounding, and our own.
_SLACK = 1e-9
_SIGNS = np.array([1.0, -1.0])
# A unit is checked over its most influential wires. The others are only known to be either value.
_MOST_WIRES, _LEAST_SHARE = 9, 1 / 50
_GRID = 10**6
_MOST_ROUNDS = 60
_LEAST_GAP = 0.01
# Room beyond an activation's range for its error in float32.
_HEADROOM = 1e-5
_SIGNAL = np.array([[0.0, 0.0], [1.0, -1.0]])
_NO_WIRE = 0


class Rows:
    """In row r, the i-th wire of `over` has bit i of r. `tables` has one bit for each row."""

    def __init__(self, over: Sequence[int], tables: Mapping[int, int]) -> None:
        self.over, self.tables, self.size = tuple(over), tables, 1 << len(over)

    def values(self, wire: int) -> Indices:
        """0 or 1 for each row."""
        return _unpacked(self.tables[wire], self.size)


class Wiring:
    """Finds what a set of wires determines, without looking at the rest of the circuit."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._constants = {wire for wire in circuit.computed if not circuit.operands(wire)}
        # Each gate waits for its last operand, and each latch for the later of set and keep.
        self._gates: dict[int, list[int]] = defaultdict(list)
        self._latches: dict[int, list[int]] = defaultdict(list)
        for wire, gate in circuit.computed.items():
            self._gates[max(self.reads(wire), default=0)].append(wire)
            if isinstance(gate, Latch):
                self._latches[max(self.reads(wire) - {wire - 1}, default=0)].append(wire)

    def reads(self, wire: int) -> set[int]:
        """Its operands, other than constants."""
        return set(self.circuit.operands(wire)) - self._constants

    def rows(self, over: Sequence[int]) -> Rows:
        tables = {wire: _column(i, len(over)) for i, wire in enumerate(over)}
        tables |= dict.fromkeys(self._constants - tables.keys(), -1)
        pending = sorted(over)
        while pending:
            for wire in self._gates.get(heappop(pending), ()):
                if wire not in tables and all(x in tables for x in self.circuit.operands(wire)):
                    tables[wire] = self.circuit.value(wire, tables)
                    heappush(pending, wire)
        return Rows(over, tables)

    def driven(self, rows: Rows) -> Iterator[int]:
        """The new wires of the latches whose set and keep the rows determine."""
        for known in (0, *rows.tables):
            for new in self._latches.get(known, ()):
                if all(x in rows.tables for x in self.reads(new) - {new - 1}):
                    yield new


@lru_cache(maxsize=128)
def _column(bit: int, width: int) -> int:
    return sum(1 << row for row in range(1 << width) if row >> bit & 1)


@lru_cache(maxsize=1024)
def _unpacked(table: int, size: int) -> Indices:
    return np.array([table >> row & 1 for row in range(size)], np.intp)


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
    """Encloses a little more widely than the checker does. `tied` may change between calls."""

    def __init__(self, step: Sequence[AnyUnit], tied: Mapping[str, Tied], float32: bool) -> None:
        self._units = {unit.name: (i, unit) for i, unit in enumerate(step)}
        self._tied, self._boxes = tied, Boxes(float32)
        self._programs: dict[str, tuple[list[str], Program]] = {}

    def enclose(self, unit: AnyUnit, rows: Rows) -> Floats:
        """(high, −low) in each row."""
        if unit.name not in self._programs:
            self._programs = {unit.name: self._program(unit)}
        sources, program = self._programs[unit.name]
        boxes = np.empty((rows.size, len(sources), 2))
        for i, (wire, bounds) in enumerate(map(self._tied.__getitem__, sources)):
            boxes[:, i] = bounds[rows.values(wire)] if wire in rows.tables else bounds.max(0)
        state = boxes.reshape(rows.size, 2 * len(sources))
        bounds = interpret(program, self._boxes, state, state[:, :0])
        wider: Floats = bounds + _SLACK * (1 + np.abs(bounds))
        return wider

    def _program(self, unit: AnyUnit) -> tuple[list[str], Program]:
        """The tied names that the unit reads through untied ones, and its program on those."""
        names = list(dict.fromkeys(unit.sources))
        for name in names:
            if name not in self._tied:
                names += [source for source in self._units[name][1].sources if source not in names]
        tied = [name for name in names if name in self._tied]
        untied = [x for _, x in sorted(self._units[name] for name in set(names).difference(tied))]
        return tied, compile_layers(tied, (), [*untied, unit], [unit.name])


def find_ties(model: Model, circuit: Circuit, noise: Fraction, float32: bool) -> WireInvariant:
    """The model has the circuit's signals, and no `prefix` or `suffix`."""
    with np.errstate(all="ignore"):
        search = _Search(model, circuit, to_float(noise), float32)
        for unit in search.step:
            search.add(unit)
        return WireInvariant(search.ties, search.output_overs())


class _Search:
    def __init__(self, model: Model, circuit: Circuit, noise: float, float32: bool) -> None:
        self.model, self.circuit, self.noise = model, circuit, noise
        self.wiring, self.step = Wiring(circuit), list(units(model.step))
        self.ties: dict[str, Tie] = {}
        self.tied = {name: Tied(wire, _SIGNAL) for wire, name in enumerate(model.inputs, start=1)}
        self.encloser = Encloser(self.step, self.tied, float32)
        # For each untied unit, about how far each wire can move it.
        self.supports: dict[str, dict[int, float]] = {}
        self.states = {x + "'": x for x in model.state}
        for unit in self.step:
            if unit.name in self.states:
                self.tied[self.states[unit.name]] = Tied(_NO_WIRE, self._whole_range(unit))

    def add(self, unit: AnyUnit) -> None:
        support = self._support(unit)
        rows = self.wiring.rows(_most_influential(support))
        if unit.name in self.states:
            self._add_neuron(unit, rows)
        elif tied := self._two_valued(unit, rows):
            self._tie(unit.name, tied, rows.over)
        else:
            self.supports[unit.name] = support

    def output_overs(self) -> tuple[Over, ...]:
        for unit in units(self.model.readout):
            self.supports[unit.name] = self._support(unit)
        output, wires = self.model.output, [abs(literal) for literal in self.circuit.outputs]
        overs = [_most_influential(self._influence(name)) for name in output.sources]
        if isinstance(output, Bits):
            return tuple(tuple(sorted({w, *over})) for w, over in zip(wires, overs, strict=True))
        return (tuple(sorted(set(wires).union(*overs))),)

    def _influence(self, name: str) -> dict[int, float]:
        if (tied := self.tied.get(name)) is None:
            return self.supports[name]
        return {} if tied.wire == _NO_WIRE else {tied.wire: tied.spread}

    def _support(self, unit: AnyUnit) -> dict[int, float]:
        support: dict[int, float] = {}
        for source in unit.sources:
            weight = 1.0 if isinstance(unit, GateUnit) else abs(to_float(unit.weights[source]))
            for wire, influence in self._influence(source).items():
                support[wire] = support.get(wire, 0.0) + weight * influence
        return support

    def _two_valued(self, unit: AnyUnit, rows: Rows) -> Tied | None:
        """A tie that loses little: its intervals are further apart than either is wide."""
        bounds = self.encloser.enclose(unit, rows)
        if len(rows.over) == 1:
            return Tied(rows.over[0], _rounded(bounds))
        for wire in self._likeliest_first(rows.tables, rows):
            true = rows.values(wire) == 1
            if true.any() and not true.all():
                tied = Tied(wire, _rounded(np.array([bounds[~true].max(0), bounds[true].max(0)])))
                if tied.gap > tied.bounds.sum(1).max():
                    return tied
        return None

    def _add_neuron(self, unit: AnyUnit, rows: Rows) -> None:
        x = self.states[unit.name]
        whole = self.tied[x].bounds
        # A neuron that follows no latch may not matter. Any latch will then do for it.
        new, bounds, over = self.circuit.latches[0] + 1, whole, tuple[int, ...]()
        for candidate in self._likeliest_first(self.wiring.driven(rows), rows):
            own = self.wiring.rows(sorted({*rows.over, candidate - 1} - {candidate}))
            if candidate in own.tables:
                found = self._closed_intervals(unit, candidate, own, whole)
                if found is not None:
                    new, bounds, over = candidate, found, own.over
                    break
        self.tied[x] = Tied(new - 1, bounds)
        self._tie(unit.name, Tied(new, bounds), over)

    def _likeliest_first(self, wires: Iterable[int], rows: Rows) -> list[int]:
        """Those whose operands are just the wires that the unit reads come first."""
        over = set(rows.over)
        return sorted(wires, key=lambda wire: (len(self.wiring.reads(wire) ^ over), wire))

    def _closed_intervals(
        self, unit: AnyUnit, new: int, rows: Rows, whole: Floats
    ) -> Floats | None:
        """Grows two intervals from the start value until a step stays in them, or they meet."""
        x = self.states[unit.name]
        start = to_float(self.model.state[x])
        bounds = _rounded(np.array([[start, -start]] * 2) + _HEADROOM / 2)
        was_true, is_true = rows.values(new - 1) == 1, rows.values(new) == 1
        if not is_true.any():
            # No step sets this latch, but the checker reads the output in that row too.
            bounds[1] = bounds[0, ::-1]
        for round_ in range(_MOST_ROUNDS):
            self.tied[x] = Tied(new - 1, bounds)
            image = self.encloser.enclose(unit, rows) + self.noise
            if round_ == 0 and (first := is_true & ~was_true).any():
                bounds[1] = _rounded(image[first].max(0))
                continue
            reached = [image[side].max(0, initial=-np.inf) for side in (~is_true, is_true)]
            growth = np.array(reached) - bounds
            if is_true.any() and not Tied(new, bounds).gap > _LEAST_GAP:
                return None
            if (growth <= 0).all():
                return bounds
            # Going a little too far ends an iteration that would only converge.
            wider = np.where(growth > 0, bounds + 1.25 * growth + 1e-4, bounds)
            bounds = np.minimum(_rounded(wider), np.maximum(whole, bounds))
        return None

    def _whole_range(self, unit: AnyUnit) -> Floats:
        low, high = (-LARGEST, LARGEST)
        if not isinstance(unit, GateUnit):
            low, high = CURVES[unit.activation].range
        start = to_float(self.model.state[self.states[unit.name]])
        bounds = np.maximum(np.array([high, -low]) + self.noise, [start, -start]) + _HEADROOM
        return _rounded(np.array([bounds, bounds]))

    def _tie(self, name: str, tied: Tied, over: Over) -> None:
        self.tied[name] = tied
        false, true = map(_ends, tied.bounds)
        self.ties[name] = Tie(tied.wire, false, true, over)


def _most_influential(support: dict[int, float]) -> Over:
    least = _LEAST_SHARE * max(support.values(), default=0)
    ranked = sorted(support, key=lambda wire: -support[wire])[:_MOST_WIRES]
    return tuple(sorted(wire for wire in ranked if support[wire] > least))


def _rounded(bounds: Floats) -> Floats:
    """Outward, to numbers that are short in a certificate."""
    steps: Floats = np.ceil(np.fmin(bounds, LARGEST) * _GRID)
    return steps / _GRID


def _ends(bounds: Floats) -> Ends:
    high, minus_low = (Fraction(round(bound * _GRID), _GRID) for bound in bounds.tolist())
    return ends_of((-minus_low, high))
