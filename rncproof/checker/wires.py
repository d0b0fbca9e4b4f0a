"""Proofs over signals (section 12): ties between neurons and the wires of a circuit."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from .boxes import Interval, outward, scale_of
from .errors import Rejected, interval, limit
from .float32 import check_overflow
from .formats.certificate import Header
from .formats.circuit import Circuit, Latch, Values, holds, label_of
from .formats.document import Node
from .formats.model import Model, Output, Unit, primed
from .intervals import IntervalArithmetic, Intervals
from .outputs import judge_of
from .program import Program, results

MAX_OVER = 12

Range = tuple[Fraction, Fraction]
Over = tuple[int, ...]
ZERO, ONE = (Fraction(0), Fraction(0)), (Fraction(1), Fraction(1))


class Tie(NamedTuple):
    """A name lies in one interval when the literal is false, and in another when it is true."""

    literal: int
    false: Range
    true: Range


class WireInvariant:
    def __init__(self, node: Node, model: Model, circuit: Circuit) -> None:
        node.get("kind").among(["wires"], "wires, as the certificate has a circuit")
        _, ties, output = node.fields("kind", "ties", "output")
        self.circuit = circuit
        # Of the inputs, the tied units and the states.
        self.ties = {name: Tie(wire, ZERO, ONE) for wire, name in enumerate(model.inputs, 1)}
        self.overs: dict[str, Over] = {}  # Of the tied units.

        step_units = {unit.name for unit in model.step}
        for name, entry in ties.entries().items():
            entry.need(name in step_units, "the tie of a `step` unit")
            literal, false, true, over = entry.fields("wire", "false", "true", "over")
            self.ties[name] = Tie(circuit.read_literal(literal), false.interval(), true.interval())
            self.overs[name] = self.read_over(over)
        for state in model.state:
            self.ties[state] = self.tie_of_state(state, ties)

        count = 1
        if model.output.kind == "bits":
            count = len(circuit.outputs)
            if len(model.output.names) != count:
                output.fail(f"is for {count} outputs, but the model has another number of bits")
        self.output_overs = [self.read_over(over) for over in output.items(count)]

    def read_over(self, node: Node) -> Over:
        wires = tuple(map(self.circuit.read_literal, node.items()))
        node.need(all(wire > 0 for wire in wires), "a list of wires, without negations")
        node.need(len(set(wires)) == len(wires), "a list of distinct wires")
        limit(len(wires), MAX_OVER, "the number of wires in an over")
        return wires

    def tie_of_state(self, state: str, ties: Node) -> Tie:
        """x is tied to a latch's old wire as x′ is to its new wire."""
        if primed(state) not in self.overs:
            ties.fail(f"lacks key {primed(state)!r}")
        tie = self.ties[primed(state)]
        latch = self.circuit.gates.get(abs(tie.literal))
        if not isinstance(latch, Latch):
            ties.get(primed(state)).get("wire").fail("must be a latch's new wire or its negation")
        return Tie(latch.old if tie.literal > 0 else -latch.old, tie.false, tie.true)


class ScaledTie:
    """A tie, over the scale of the states."""

    def __init__(self, tie: Tie, scale: int) -> None:
        self.literal = tie.literal
        self.false, self.true = outward((tie.false, tie.true), scale)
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


class Fragment(NamedTuple):
    """A program whose states are tied names."""

    program: Program
    sources: list[str]


class Rules:
    def __init__(self, header: Header, invariant: WireInvariant) -> None:
        self.header, self.invariant, self.circuit = header, invariant, invariant.circuit
        written = scale_of((tie.false, tie.true) for tie in invariant.ties.values())
        self.scale = header.scale_with(written)
        self.ties = {name: ScaledTie(tie, self.scale) for name, tie in invariant.ties.items()}
        self.network = IntervalArithmetic(header, self.scale)
        self.units = header.model.step + header.model.readout
        self.positions = {unit.name: i for i, unit in enumerate(self.units)}
        self.next_states = set(map(primed, header.model.state))

    def fragment(
        self, names: Iterable[str], wanted: list[str], then: Iterable[Unit] = ()
    ) -> Fragment:
        """The untied units that these names need, and then some more."""
        needed, sources = set[int](), dict[str, None]()
        pending = list(names)
        for name in pending:  # The list grows.
            if name in self.ties:
                sources[name] = None
            elif self.positions[name] not in needed:
                needed.add(self.positions[name])
                pending += self.units[self.positions[name]].sources
        units = [*(self.units[i] for i in sorted(needed)), *then]
        return Fragment(Program((), list(sources), units, wanted), list(sources))

    def literals(self, fragment: Fragment) -> list[int]:
        return [self.ties[name].literal for name in fragment.sources]

    def state(self, fragment: Fragment, row: Values) -> Intervals:
        """What the fragment's sources are read as."""
        return Intervals(tuple([self.ties[x].enclosure(row) for x in fragment.sources]), self.scale)

    def check_inside(self, found: Interval, tie: Interval, rule: str, place: str) -> None:
        if found[0] < tie[0] or found[1] > tie[1]:
            numbers = (
                f"{interval(*found, self.scale)} leaves its tie's {interval(*tie, self.scale)}"
            )
            raise Rejected(rule, f"{place}: {numbers}")

    def check_untied(self) -> None:
        """`float32` and `domain`, for units read or not: in a matrix product, 0·∞ spoils every sum.

        The rule `step` computes each tied unit, and so tests that one.
        """
        if self.header.float32:
            for name, tie in self.ties.items():
                check_overflow(max(map(abs, tie.hull)), self.scale, f"the tie of {name!r}")
        if names := [unit.name for unit in self.units if unit.name not in self.ties]:
            untied = self.fragment(names, names)
            self.network.evaluate(untied.program, self.state(untied, {}))

    def check_start(self) -> None:
        """X₀ is faithful to latches that all hold false."""
        row = dict.fromkeys(self.circuit.new, False)
        for x, found in zip(self.header.coordinates, self.network.start().box, strict=True):
            self.check_inside(found, self.ties[x].enclosure(row), "start", f"the start of {x!r}")

    def check_step(self, unit: Unit) -> None:
        """In each row, if the earlier ties are right then so is this unit's."""
        tie, over, network = self.ties[unit.name], self.invariant.overs[unit.name], self.network
        fragment = self.fragment(unit.sources, [unit.name], then=[unit])
        for row in rows(self.circuit, over, [tie.literal, *self.literals(fragment)]):
            blocks = network.evaluate(fragment.program, self.state(fragment, row))
            value = results(fragment.program, network.domain, blocks)
            if unit.name in self.next_states:
                value = network.next_state(value)
            (found,) = value.over(self.scale)  # That of the ties, so rounding leaves none of them.
            for demanded in tie.demands(row):
                self.check_inside(
                    found, demanded, "step", f"unit {unit.name!r} {row_text(over, row)}"
                )

    def check_outputs(self) -> list[Fraction | None]:
        """For `bits` one bit at a time, and otherwise the whole label. Returns the margins."""
        output, circuit, overs = self.header.model.output, self.circuit, self.invariant.output_overs
        if output.kind != "bits":
            return [self.check_output(output, circuit.outputs, overs[0], "the label")]
        bits = zip(output.names, circuit.outputs, overs, circuit.names, strict=True)
        return [
            self.check_output(Output("bits", [name], [], []), [literal], over, what)
            for name, literal, over, what in bits
        ]

    def check_output(
        self, output: Output, literals: list[int], over: Over, what: str
    ) -> Fraction | None:
        """In each row, the model's output is the label that these literals spell."""
        if any(self.circuit.derivation(literal, over) is None for literal in literals):
            raise Rejected("output", f"the wires {list(over)} do not determine {what}")
        fragment, judge = (
            self.fragment(output.names, output.names),
            judge_of(output, self.header.float32),
        )
        for row in rows(self.circuit, over, literals + self.literals(fragment)):
            reading = self.network.reading(fragment.program, self.state(fragment, row))
            judge.check(reading, [label_of(literals, row)], f"{what} {row_text(over, row)}")
        return judge.margin


def check_wires(certificate: Node, header: Header, circuit: Circuit) -> Fraction | None:
    """All rules of a proof with a circuit. Returns its margin."""
    invariant = WireInvariant(certificate.get("invariant"), header.model, circuit)
    suffix = certificate.get("model").get("suffix")
    suffix.need(not header.model.suffix, "empty in a proof with a circuit")

    rules = Rules(header, invariant)
    rules.check_untied()
    rules.check_start()
    for unit in header.model.step:
        if unit.name in invariant.overs:
            rules.check_step(unit)
    return min((margin for margin in rules.check_outputs() if margin is not None), default=None)
