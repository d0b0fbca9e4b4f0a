"""Proofs over signals (section 12): ties between neurons and wires, and comparing circuits."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Any, Generic, NamedTuple

from .boxes import End, Interval, outward, scale_of
from .errors import Rejected, interval, limit
from .float32 import check_overflow
from .formats.certificate import Header
from .formats.circuit import Circuit, Cone, Latch, Values, holds, label_of, letters_over
from .formats.document import Node
from .formats.machine import Allowed, Machine, implies, output_text, reachable
from .formats.model import Model, Output, Unit, primed
from .intervals import IntervalArithmetic, Intervals
from .outputs import judge_of
from .program import Program

MAX_OVER = 12
MAX_SEARCH = 1 << 22

Over = tuple[int, ...]
ZERO, ONE = (Fraction(0), Fraction(0)), (Fraction(1), Fraction(1))


@dataclass
class Tie(Generic[End]):
    """A name lies in one interval when the literal is false, and in another when it is true."""

    literal: int
    false: tuple[End, End]
    true: tuple[End, End]

    def enclosure(self, row: Values) -> tuple[End, End]:
        """Where the name lies in a row, if the tie is right."""
        if abs(self.literal) not in row:
            return min(self.false + self.true), max(self.false + self.true)  # The hull.
        return self.true if holds(self.literal, row) else self.false

    def demands(self, row: Values) -> list[tuple[End, End]]:
        """Where the name must lie in a row, for the tie to be right."""
        if abs(self.literal) not in row:
            return [self.false, self.true]
        return [self.enclosure(row)]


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

    def tie_of_state(self, state: str, ties: Node) -> Tie[Fraction]:
        """x is tied to a latch's old wire as x′ is to its new wire."""
        if primed(state) not in self.overs:
            ties.fail(f"lacks key {primed(state)!r}")
        tie = self.ties[primed(state)]
        latch = self.circuit.gates.get(abs(tie.literal))
        if not isinstance(latch, Latch):
            ties.get(primed(state)).get("wire").fail("must be a latch's new wire or its negation")
        return Tie(latch.old if tie.literal > 0 else -latch.old, tie.false, tie.true)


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


class Rules:
    def __init__(self, header: Header, invariant: WireInvariant) -> None:
        self.header, self.invariant, self.circuit = header, invariant, invariant.circuit
        written = scale_of((tie.false, tie.true) for tie in invariant.ties.values())
        self.scale = header.scale_with(written)
        self.ties = {
            name: Tie(tie.literal, *outward((tie.false, tie.true), self.scale))
            for name, tie in invariant.ties.items()
        }
        self.network = IntervalArithmetic(header, self.scale)
        self.units = {unit.name: unit for unit in header.model.step + header.model.readout}
        self.positions = {name: i for i, name in enumerate(self.units)}
        self.next_states = set(map(primed, header.model.state))

    def fragment(self, names: Iterable[str], wanted: list[str], *then: Unit) -> Program:
        """The untied units that these names need, and then some more. Its states are tied names."""
        needed = reachable(names, lambda x: () if x in self.ties else self.units[x].sources)
        untied = sorted((x for x in needed if x not in self.ties), key=self.positions.__getitem__)
        units = [*(self.units[x] for x in untied), *then]
        return Program((), [x for x in needed if x in self.ties], units, wanted)

    def literals(self, fragment: Program) -> list[int]:
        return [self.ties[name].literal for name in fragment.states]

    def state(self, fragment: Program, row: Values) -> Intervals:
        """What the fragment's states are read as."""
        return Intervals(tuple([self.ties[x].enclosure(row) for x in fragment.states]), self.scale)

    def check_inside(self, found: Interval, tie: Interval, rule: str, place: str) -> None:
        if found[0] < tie[0] or found[1] > tie[1]:
            inner, outer = interval(*found, self.scale), interval(*tie, self.scale)
            raise Rejected(rule, f"{place}: {inner} leaves its tie's {outer}")

    def check_untied(self) -> None:
        """`float32` and `domain`, for units read or not: in a matrix product, 0·∞ spoils every sum.

        The rule `step` computes each tied unit, and so tests that one.
        """
        if self.header.float32:
            for name, tie in self.ties.items():
                check_overflow(max(map(abs, tie.enclosure({}))), self.scale, f"the tie of {name!r}")
        if names := [name for name in self.units if name not in self.ties]:
            untied = self.fragment(names, names)
            self.network.evaluate(untied, self.state(untied, {}))

    def check_start(self) -> None:
        """X₀ is faithful to latches that all hold false."""
        row = dict.fromkeys(self.circuit.new, False)
        for x, found in zip(self.header.coordinates, self.network.start().box, strict=True):
            self.check_inside(found, self.ties[x].enclosure(row), "start", f"the start of {x!r}")

    def check_step(self, unit: Unit) -> None:
        """In each row, if the earlier ties are right then so is this unit's."""
        tie, over, network = self.ties[unit.name], self.invariant.overs[unit.name], self.network
        fragment = self.fragment(unit.sources, [unit.name], unit)
        for row in rows(self.circuit, over, [tie.literal, *self.literals(fragment)]):
            blocks = network.evaluate(fragment, self.state(fragment, row))
            value = fragment.results(network.domain, blocks)
            if unit.name in self.next_states:
                value = network.next_state(value)
            (found,) = value.over(self.scale)  # That of the ties, so rounding leaves none of them.
            for demanded in tie.demands(row):
                place = f"unit {unit.name!r} {row_text(over, row)}"
                self.check_inside(found, demanded, "step", place)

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
        fragment = self.fragment(output.names, output.names)
        judge = judge_of(output, self.header.float32)
        for row in rows(self.circuit, over, literals + self.literals(fragment)):
            reading = self.network.reading(fragment, self.state(fragment, row))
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


Pair = tuple[Any, Any]  # A state of the certificate's side, and one of the user's.


def compare(
    certified: Circuit | Machine,
    asked: Circuit | Machine,
    signals: Sequence[str],
    ignore_empty: bool,
    bits: bool,
) -> None:
    """Two circuits rule by rule, or a circuit and an automaton over all of the model's signals."""
    if isinstance(certified, Circuit) and isinstance(asked, Circuit):
        compare_circuits(certified, asked, ignore_empty)
    else:
        Search(ignore_empty, bits).compare(side_of(certified), side_of(asked), signals, "the label")


def compare_circuits(certified: Circuit, asked: Circuit, ignore_empty: bool) -> None:
    if len(certified.outputs) != len(asked.outputs):
        counts = f"the certificate has {len(certified.outputs)}, and yours {len(asked.outputs)}"
        raise Rejected("binding", f"the rules differ in number: {counts}")
    descriptions, search = dict[Hashable, int](), Search(ignore_empty, bits=False)
    own_numbers, asked_numbers = numbered(certified, descriptions), numbered(asked, descriptions)
    for own, wanted, name in zip(certified.outputs, asked.outputs, asked.names, strict=True):
        if own_numbers[own] != asked_numbers[wanted]:
            first, second = Cone(certified, [own]), Cone(asked, [wanted])
            signals = sorted({*first.signals.values(), *second.signals.values()})
            search.compare(side_of(first), side_of(second), signals, name)


def numbered(circuit: Circuit, descriptions: dict[Hashable, int]) -> dict[int, int]:
    """A number for each literal. Literals with the same number always have the same value."""
    numbers: dict[int, int] = {}

    def describe(wire: int, *description: Hashable) -> None:
        number = descriptions.setdefault(description, len(descriptions) + 1)
        numbers[wire], numbers[-wire] = number, -number

    for wire, name in enumerate(circuit.signals, 1):
        describe(wire, "signal", name)
    for wire, gate in circuit.gates.items():
        if isinstance(gate, Latch):
            describe(gate.old, "old", numbers[gate.set], numbers[gate.keep])
            describe(wire, "new", numbers[gate.set], numbers[gate.keep])
        else:
            describe(wire, "and", frozenset(numbers[literal] for literal in gate.operands))
    return numbers


class Side(NamedTuple):
    """One side of a search."""

    initial: Any
    size: int  # Its wires.
    successor: Callable[[Any, str], Any]
    output: Callable[[Any], Allowed]


def side_of(specification: Circuit | Cone | Machine) -> Side:
    if isinstance(specification, Machine):
        if not specification.is_automaton:
            raise Rejected("binding", "a machine cannot be compared with a circuit")
        table, outputs = specification.next, specification.output
        return Side(specification.initial, 0, lambda q, a: table[q][a], outputs.__getitem__)
    if isinstance(specification, Circuit):
        return side_of(Cone(specification, specification.outputs))
    cone = specification
    return Side(cone.initial, cone.size, cone.successor, lambda x: frozenset([cone.label_at(x)]))


class Search:
    """The searches of one binding, which share a budget."""

    def __init__(self, ignore_empty: bool, bits: bool) -> None:
        self.ignore_empty, self.bits, self.spent = ignore_empty, bits, 0

    def compare(self, certified: Side, asked: Side, signals: Sequence[str], what: str) -> None:
        """Judges every pair of states that a word reaches, the shortest words first."""
        start = certified.initial, asked.initial
        reached_by: dict[Pair, tuple[Pair, str]] = {}  # By a non-empty word: its last step.

        def judge(pair: Pair, last_step: tuple[Pair, str] | None) -> None:
            found, wanted = certified.output(pair[0]), asked.output(pair[1])
            if not implies(found, wanted, self.bits):
                word = word_text(last_step, reached_by, start)
                both = f"{output_text(found)} in the certificate and {output_text(wanted)} in yours"
                raise Rejected("binding", f"the rules differ: on {word}, {what} is {both}")

        if not self.ignore_empty:
            judge(start, None)
        pending = deque([start])
        while pending:
            pair = pending.popleft()
            self.spend((certified.size + asked.size) << len(signals), what)
            for letter in letters_over(signals):
                after = certified.successor(pair[0], letter), asked.successor(pair[1], letter)
                if after not in reached_by:
                    reached_by[after] = pair, letter
                    judge(after, (pair, letter))
                    if after != start:
                        pending.append(after)

    def spend(self, cost: int, what: str) -> None:
        self.spent += cost
        if self.spent > MAX_SEARCH:
            raise Rejected(
                "binding",
                f"the checker cannot tell whether {what} means the same in the certificate as in "
                "your specification, since it is spelt differently and too large to search; "
                "certify the model against these very rules",
            )


def word_text(
    step: tuple[Pair, str] | None, reached_by: dict[Pair, tuple[Pair, str]], start: Pair
) -> str:
    """The word that ends with this step, for a message."""
    letters = []
    while step is not None:
        pair, letter = step
        letters.append(letter)
        step = None if pair == start else reached_by[pair]
    return f"the word {' '.join(reversed(letters))!r}" if letters else "the empty word"
