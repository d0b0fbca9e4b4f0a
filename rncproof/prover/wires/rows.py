"""The rows of a few wires, and the values of the wires that they determine."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from heapq import heappop, heappush

import numpy as np

from rncproof.automata.circuits.circuit import Circuit, Latch
from rncproof.network.arrays import Indices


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
