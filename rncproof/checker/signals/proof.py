"""A proof that goes neuron by neuron: its ties show that the network follows a circuit."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product

from ..arithmetic.decision import decide
from ..arithmetic.float32 import check_overflow
from ..binding.claims import ProvedByCircuit
from ..boxes import Box, Interval, box_of, sides
from ..errors import Rejected
from ..evidence.base import Evidence
from ..formats.header import Header
from ..formats.node import Node
from ..formats.outputs import Bits, Output
from ..formats.units import Unit
from ..means import Means
from ..numerals import interval
from ..scales import scaled
from ..theorem import Theorem
from .circuit import Circuit, Values, holds
from .cone import label_of
from .fragments import CutNetwork
from .ties import Over, Tie, WireInvariant, read_own_circuit


class WireProof(Evidence):
    parts = "circuit", "invariant"

    def __init__(self, certificate: Node, header: Header) -> None:
        self.header = header
        self.circuit = read_own_circuit(certificate, header)
        self.invariant = WireInvariant(certificate.get("invariant"), header.model, self.circuit)
        suffix = certificate.get("model").get("suffix")
        suffix.need(not header.model.suffix, "empty in a proof with a circuit")
        ignore_empty = certificate.get("options").get("ignore_empty")
        ignore_empty.need(not header.ignore_empty, "false in a proof with a circuit")

    def check(self, means: Means) -> ProvedByCircuit:
        header, rules = self.header, Rules(self.header, self.invariant)
        if header.float32:
            rules.check_float32()
        rules.check_start()
        for unit in header.model.step:
            if unit.name in self.invariant.overs:
                rules.check_step(unit)
        theorem = Theorem(
            verdict="proved",
            states=None,
            boxes=None,
            cascade_states=None,
            margin=min(rules.output_slacks(), default=None),
            noise=header.noise,
            float32=header.float32,
            ignore_empty=False,
            identity=None,
            assumptions=tuple(header.model.assumptions),
            outputs=(),
            expected=None,
            bitwise=isinstance(header.model.output, Bits),
            latches=len(self.circuit.new),
            rules=len(self.circuit.outputs),
        )
        return ProvedByCircuit(header.model, theorem, self.circuit)


class ScaledTie:
    """A tie, over the scale of the states."""

    def __init__(self, tie: Tie, scale: int) -> None:
        self.literal = tie.literal
        self.false = scaled(tie.false[0], scale), scaled(tie.false[1], scale)
        self.true = scaled(tie.true[0], scale), scaled(tie.true[1], scale)
        self.hull = min(self.false + self.true), max(self.false + self.true)

    def enclosure(self, row: Values) -> Interval:
        """Where the name lies in a row, if the tie is right."""
        if abs(self.literal) not in row:
            return self.hull
        return self.true if holds(self.literal, row) else self.false

    def demands(self, row: Values) -> list[Interval]:
        """Where the name must lie in a row, for the tie to be right."""
        if abs(self.literal) not in row:
            return [self.false, self.true]
        return [self.enclosure(row)]


def rows(circuit: Circuit, over: Over, literals: Sequence[int]) -> Iterator[Values]:
    """Each row of the over, with the value of every one of these literals that it determines."""
    gates = set[int]()
    for literal in literals:
        gates.update(circuit.derivation(literal, over) or ())
    in_order = sorted(gates)
    for choice in product((False, True), repeat=len(over)):
        yield circuit.compute(in_order, dict(zip(over, choice, strict=True)))


def row_text(over: Over, row: Values) -> str:
    return f"in the row {[wire if row[wire] else -wire for wire in over]}"


def lies_in(inner: Interval, outer: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


class Rules:
    def __init__(self, header: Header, invariant: WireInvariant) -> None:
        self.header, self.invariant, self.circuit = header, invariant, invariant.circuit
        self.scale = header.scale_with(invariant.numbers())
        self.ties = {name: ScaledTie(tie, self.scale) for name, tie in invariant.ties.items()}
        self.network = CutNetwork(header, self.scale, self.ties)

    def literals(self, names: Sequence[str]) -> list[int]:
        return [self.ties[name].literal for name in names]

    def box(self, names: Sequence[str], row: Values) -> Box:
        return box_of([self.ties[name].enclosure(row) for name in names])

    def outside(self, rule: str, place: str, found: Interval, tie: Interval) -> Rejected:
        numbers = f"{interval(*found, self.scale)} leaves its tie's {interval(*tie, self.scale)}"
        return Rejected(rule, f"{place}: {numbers}")

    def check_float32(self) -> None:
        """Nothing overflows, read or not: in a matrix product, 0·∞ would spoil every sum.

        The rule `step` computes each tied unit, and so tests that one.
        """
        for name, tie in self.ties.items():
            check_overflow(max(map(abs, tie.hull)), self.scale, f"the tie of {name!r}")
        names = [unit.name for unit in self.network.units if unit.name not in self.ties]
        untied = self.network.fragment(names)
        untied.layer.enclose((), self.box(untied.sources, {}))

    def check_start(self) -> None:
        """X₀ is faithful to latches that all hold false."""
        row = dict.fromkeys(self.circuit.new, False)
        start = sides(self.network.whole.start())
        for state, found in zip(self.header.coordinates, start, strict=True):
            demanded = self.ties[state].enclosure(row)
            if not lies_in(found, demanded):
                raise self.outside("start", f"the start of {state!r}", found, demanded)

    def check_step(self, unit: Unit) -> None:
        """In each row, if the earlier ties are right then so is this unit's."""
        tie, over = self.ties[unit.name], self.invariant.overs[unit.name]
        fragment = self.network.fragment_of(unit)
        for row in rows(self.circuit, over, [tie.literal, *self.literals(fragment.sources)]):
            found = self.network.enclose(unit.name, fragment, self.box(fragment.sources, row))
            for demanded in tie.demands(row):
                if not lies_in(found, demanded):
                    place = f"unit {unit.name!r} {row_text(over, row)}"
                    raise self.outside("step", place, found, demanded)

    def output_slacks(self) -> Iterator[Fraction]:
        """The rule `output`: for `bits` one bit at a time, and otherwise the whole label."""
        output, circuit, overs = self.header.model.output, self.circuit, self.invariant.output_overs
        if isinstance(output, Bits):
            for i, name in enumerate(output.names):
                bit, what = circuit.outputs[i], circuit.names[i]
                yield from self.slacks(Bits([name]), [bit], overs[i], what)
        else:
            yield from self.slacks(output, circuit.outputs, overs[0], "the label")

    def slacks(
        self, output: Output, literals: list[int], over: Over, what: str
    ) -> Iterator[Fraction]:
        """In each row, the model's output is the label that these literals spell."""
        if any(self.circuit.derivation(literal, over) is None for literal in literals):
            raise Rejected("output", f"the wires {list(over)} do not determine {what}")
        fragment = self.network.fragment(output.names)
        for row in rows(self.circuit, over, literals + self.literals(fragment.sources)):
            place, expected = f"{what} {row_text(over, row)}", label_of(literals, row)
            reading = self.network.read(fragment, self.box(fragment.sources, row))
            found, slacks = decide(output, reading, "output", place)
            if found != expected:
                gives = "no output" if found is None else repr(found)
                raise Rejected("output", f"{place}: the network gives {gives}, not {expected!r}")
            yield from slacks
