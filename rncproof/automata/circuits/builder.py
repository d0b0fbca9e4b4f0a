"""Building a circuit in which equal gates are one, and no gate is wide."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b

from rncproof.automata.circuits.circuit import And, Circuit, Gate, Latch, Literal
from rncproof.errors import InputError

# The checker tries every value of a gate's operands.
MAX_OPERANDS = 4
MAX_LATCHES = 100_000
# Up to this many operands, `(a & b) & c` is built as `a & b & c` is.
_MOST_MERGED = 8


class CircuitBuilder:
    """The checker compares circuits by structure.

    So the shape of a wire depends neither on the order of the operands or signals, nor on which
    other wires are built.
    """

    def __init__(self, signals: Sequence[str]) -> None:
        self.signals = {name: wire for wire, name in enumerate(signals, start=1)}
        self._wires: dict[Gate, int] = {}
        self._latches: set[int] = set()
        self._conjuncts: dict[Literal, set[Literal]] = {}
        # For each wire, a hash of its structure.
        self._digests = [b"", *(_digest(ascii(name).encode()) for name in signals)]
        self.true = self._wire(And(()))
        self.false = -self.true

    def all_of(self, literals: Iterable[Literal]) -> Literal:
        distinct = set(literals) - {self.true}
        merged = set[Literal]().union(*(self._conjuncts.get(x, [x]) for x in distinct))
        operands = merged if len(merged) <= _MOST_MERGED else distinct
        if self.false in operands or any(-literal in operands for literal in operands):
            return self.false
        result = self._tree(operands)
        if operands is merged:
            self._conjuncts[result] = merged
        return result

    def any_of(self, literals: Iterable[Literal]) -> Literal:
        return -self.all_of(-literal for literal in literals)

    def since(self, keep: Literal, sets: Literal) -> Literal:
        """True if `sets` has been, and `keep` ever after."""
        if keep in (self.false, sets) or sets in (self.false, self.true):
            return sets
        return self._wire(Latch(sets, self.true if keep == -sets else keep)) + 1

    def previous(self, literal: Literal) -> Literal:
        """Its value one step ago, which is false at the first step."""
        return literal if literal == self.false else self._held(literal)

    def output(self, literal: Literal, at_start: bool) -> Literal:
        """What a latch holds: `at_start`, and then the literal's value at the latest step."""
        return -self._held(-literal) if at_start else self._held(literal)

    def circuit(self, outputs: Sequence[Literal], names: Sequence[str] | None) -> Circuit:
        """Without the gates that no output needs."""
        whole = Circuit(tuple(self.signals), tuple(self._wires), tuple(outputs))
        kept = sorted(whole.cone(outputs).union(self.signals.values()))
        number = {sign * old: sign * new for new, old in enumerate(kept, 1) for sign in (1, -1)}
        gates = tuple(
            Latch(number[gate.set], number[gate.keep])
            if isinstance(gate, Latch)
            else And(tuple(number[operand] for operand in gate.operands))
            for gate, wire in self._wires.items()
            if wire in number
        )
        renumbered = tuple(number[output] for output in outputs)
        return Circuit(whole.signals, gates, renumbered, None if names is None else tuple(names))

    def _tree(self, literals: Iterable[Literal]) -> Literal:
        operands = sorted(set(literals), key=self._key)
        if len(operands) > MAX_OPERANDS:
            starts = range(0, len(operands), MAX_OPERANDS)
            return self._tree([self._tree(operands[i : i + MAX_OPERANDS]) for i in starts])
        return operands[0] if len(operands) == 1 else self._wire(And(tuple(operands)))

    def _held(self, literal: Literal) -> int:
        if literal - 1 in self._latches:
            return literal - 1
        return self._wire(Latch(literal, self.false))

    def _key(self, literal: Literal) -> bytes:
        return self._digests[abs(literal)] + bytes([literal > 0])

    def _wire(self, gate: Gate) -> int:
        """The first wire that the gate makes."""
        if gate not in self._wires:
            self._wires[gate] = wire = len(self._digests)
            if isinstance(gate, Latch):
                self._latches.add(wire)
                kinds, operands = [b"old", b"new"], tuple[int, ...](gate)
            else:
                kinds, operands = [b"and"], gate.operands
            described = b"".join(map(self._key, operands))
            self._digests += (_digest(kind + described) for kind in kinds)
            if len(self._latches) > MAX_LATCHES:
                raise InputError(
                    f"too large: it needs more than {MAX_LATCHES:,} latches: "
                    "a bounded operator takes one for each step of its bound"
                )
        return self._wires[gate]


def _digest(description: bytes) -> bytes:
    return blake2b(description, digest_size=8).digest()
