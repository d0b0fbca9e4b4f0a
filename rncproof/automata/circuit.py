"""A circuit of gates and latches, its runs and its JSON: `docs/certificate.md`, section 12."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rncproof.automata.algebra import reachable

FORMAT = "rncproof-circuit/1"

# The number of a wire, from 1, or minus that number for its negation.
Literal = int


class And(NamedTuple):
    operands: tuple[Literal, ...]


class Latch(NamedTuple):
    """Makes two wires: `old`, which it holds, and then new = set or (keep and old)."""

    set: Literal
    keep: Literal


Gate = And | Latch


@dataclass(frozen=True, repr=False)
class Circuit:
    """Its wires are the signals, and then those of the gates. Every latch starts false.

    Values of wires are integers with one bit for each of many runs, so true is −1.
    """

    signals: tuple[str, ...]
    gates: tuple[Gate, ...]
    outputs: tuple[Literal, ...]
    names: tuple[str, ...] | None = None

    def __repr__(self) -> str:
        return f"<Circuit: {len(self.signals)} signals, {len(self.latches)} latches>"

    @cached_property
    def computed(self) -> Mapping[int, Gate]:
        """The gate of each `and` wire and of each new wire, in order. A new wire is old + 1."""
        wire, gates = len(self.signals), {}
        for gate in self.gates:
            wire += 2 if isinstance(gate, Latch) else 1
            gates[wire] = gate
        return gates

    @cached_property
    def latches(self) -> tuple[int, ...]:
        """The old wires."""
        return tuple(wire - 1 for wire, gate in self.computed.items() if isinstance(gate, Latch))

    def operands(self, wire: int) -> tuple[int, ...]:
        """The wires that this one is computed from: none for a signal or an old wire."""
        match self.computed.get(wire):
            case And(operands):
                return tuple(map(abs, operands))
            case Latch(sets, keeps):
                return abs(sets), abs(keeps), wire - 1
            case _:
                return ()

    def cone(self, literals: Iterable[Literal]) -> set[int]:
        """The wires on which these depend, at any step, and their own."""

        def sources(wire: int) -> tuple[int, ...]:
            is_old = isinstance(self.computed.get(wire + 1), Latch)
            return (wire + 1,) if is_old else self.operands(wire)

        return set(reachable(map(abs, literals), sources))

    def value(self, wire: int, values: Mapping[int, int]) -> int:
        """That of a computed wire, from those of its operands."""
        gate = self.computed[wire]
        if isinstance(gate, Latch):
            return signed(gate.set, values) | signed(gate.keep, values) & values[wire - 1]
        result = -1
        for operand in gate.operands:
            result &= signed(operand, values)
        return result

    @property
    def start(self) -> dict[int, int]:
        return dict.fromkeys(self.latches, 0)

    def step(self, held: Mapping[int, int], signals: Sequence[int]) -> dict[int, int]:
        """What the latches hold next, by their old wires."""
        values = self._values(held, signals)
        return {old: values[old + 1] for old in held}

    def read(self, held: Mapping[int, int]) -> list[int]:
        """The outputs."""
        direct = all(abs(output) in held for output in self.outputs)
        values = held if direct else self._values(held, [0] * len(self.signals))
        return [signed(output, values) for output in self.outputs]

    def _values(self, held: Mapping[int, int], signals: Sequence[int]) -> dict[int, int]:
        values = {**dict(enumerate(signals, start=1)), **held}
        for wire in self.computed:
            values[wire] = self.value(wire, values)
        return values


def signed(literal: Literal, values: Mapping[int, int]) -> int:
    return values[literal] if literal > 0 else ~values[-literal]


def transposed(rows: Sequence[int], width: int) -> list[int]:
    """For each of `width` bits, an integer whose bit i is that bit of `rows[i]`."""
    texts = (format(row % (1 << width), f"0{width}b") for row in reversed(rows))
    return [int("".join(column), 2) for column in zip(*texts, strict=True)][::-1]


def circuit_document(circuit: Circuit) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "signals": list(circuit.signals),
        "gates": [
            gate._asdict() if isinstance(gate, Latch) else {"and": list(gate.operands)}
            for gate in circuit.gates
        ],
        "outputs": list(circuit.outputs),
        **({} if circuit.names is None else {"names": list(circuit.names)}),
    }


def circuit_from_document(document: Mapping[str, Any]) -> Circuit:
    """Only for a circuit that the checker has accepted."""
    names = document.get("names")
    return Circuit(
        signals=tuple(document["signals"]),
        gates=tuple(
            And(tuple(gate["and"])) if "and" in gate else Latch(gate["set"], gate["keep"])
            for gate in document["gates"]
        ),
        outputs=tuple(document["outputs"]),
        names=None if names is None else tuple(names),
    )
