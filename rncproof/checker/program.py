"""A list of units as a program of four operations on vectors, and its one interpreter.

A *block* is a vector of values. The inputs are block 0 and the states are block 1, and each
operation makes one more. Units of one kind that read the same blocks are computed together.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Protocol, TypeVar

from .curves import CURVES, Curve
from .formats.certificate import Header
from .formats.document import Number
from .formats.model import Gate, Sum, Unit, primed, sum_of

INPUTS, STATES = 0, 1

Values = TypeVar("Values")  # What a domain knows of the values in one block.


class Selection(NamedTuple):
    block: int
    columns: Sequence[int]


class Row(NamedTuple):
    """The weights of one unit on one block."""

    columns: Sequence[int]
    weights: Sequence[Number]


@dataclass(eq=False)
class Affine:
    """Σ bias + Σ weight·source, for each of the units."""

    units: list[Sum]
    matrices: dict[int, list[Row]]  # For each block that is read, a row for each unit.
    # For differences in an argmax: the sums that a float32 run computes in their place.
    stands_for: "list[Affine] | None" = None

    @property
    def names(self) -> list[str]:
        return [unit.name for unit in self.units]

    def computed_as(self) -> "list[Affine]":
        return [self] if self.stands_for is None else self.stands_for


@dataclass(eq=False)
class Activation:
    names: list[str]
    curve: Curve
    block: int


@dataclass(eq=False)
class Product:
    names: list[str]
    operands: list[Selection]


@dataclass(eq=False)
class Mix:
    names: list[str]
    operands: list[Selection]


Operation = Affine | Activation | Product | Mix


class Domain(Protocol[Values]):
    """What the four operations do to intervals, or to forms."""

    def affine(self, operation: Affine, blocks: Mapping[int, Values]) -> Values: ...

    def curve(self, operation: Activation, x: Values) -> Values: ...

    def product(self, operation: Product, a: Values, b: Values) -> Values: ...

    def mix(self, operation: Mix, z: Values, a: Values, b: Values) -> Values: ...

    def pick(self, x: Values, columns: Sequence[int]) -> Values: ...

    def join(self, parts: Sequence[Values]) -> Values: ...


def apply(operation: Operation, domain: Domain[Values], blocks: Mapping[int, Values]) -> Values:
    if isinstance(operation, Affine):
        return domain.affine(operation, blocks)
    if isinstance(operation, Activation):
        return domain.curve(operation, blocks[operation.block])
    operands = [domain.pick(blocks[block], columns) for block, columns in operation.operands]
    if isinstance(operation, Product):
        return domain.product(operation, *operands)
    return domain.mix(operation, *operands)


def indices(numbers: Sequence[int]) -> Sequence[int]:
    """A range where that is possible, since picking by one is quick."""
    step = max(numbers[1] - numbers[0], 1) if len(numbers) > 1 else 1
    run = range(numbers[0], numbers[0] + step * len(numbers), step)
    return run if list(run) == list(numbers) else tuple(numbers)


def picked(values: Sequence[Values], columns: Sequence[int]) -> Sequence[Values]:
    if isinstance(columns, range):
        return values[columns.start : columns.stop : columns.step]
    return [values[i] for i in columns]


class Program:
    def __init__(
        self,
        inputs: Sequence[str],
        states: Sequence[str],
        units: Sequence[Unit],
        wanted: Sequence[str],
    ) -> None:
        self.states, self.wanted = states, wanted
        self.units = {unit.name: unit for unit in units}
        self.block = dict.fromkeys(inputs, INPUTS) | dict.fromkeys(states, STATES)
        self.column = {name: i for names in (inputs, states) for i, name in enumerate(names)}
        self.splits: dict[tuple[str, ...], dict[int, tuple[Sequence[int], Sequence[int]]]] = {}
        self.differences: dict[int, list[tuple[list[int], Affine]]] = {}

        self.operations: list[Operation] = []
        self.depend_on_state = {STATES}
        self.last_reader: dict[int, int] = {}
        for group in self.grouped(units):
            first, names = group[0], [unit.name for unit in group]
            read = list(self.split(first.sources))
            if isinstance(first, Gate):
                operands = zip(*(unit.sources for unit in group), strict=True)
                gate = Product if first.kind == "product" else Mix
                self.add(gate(names, [self.selection(own) for own in operands]), read)
                continue
            block = self.add(self.affine([unit for unit in group if isinstance(unit, Sum)]), read)
            if first.activation != "linear":
                self.add(Activation(names, CURVES[first.activation], block), [block])

        by_block = self.split(tuple(wanted))
        self.result_parts = [Selection(block, own[1]) for block, own in by_block.items()]
        joined = [i for positions, _ in by_block.values() for i in positions]
        self.result_order = indices(sorted(range(len(joined)), key=joined.__getitem__))
        linear = (x for x in map(self.units.get, wanted) if isinstance(x, Sum) and is_linear(x))
        self.plan_memory(len(states), set(by_block).union(*(self.split(x.sources) for x in linear)))

    def plan_memory(self, states: int, kept: set[int]) -> None:
        """Other blocks are dropped after their last use, so that more images fit in the cache."""
        self.last_read_by: dict[int, list[int]] = {}
        for block in self.last_reader.keys() - kept:
            self.last_read_by.setdefault(self.last_reader[block], []).append(block)
        widths = [0, states, *(len(operation.names) for operation in self.operations)]
        held = self.widest = states  # The most values that are held at one time.
        for block in range(STATES + 1, len(widths)):
            held += widths[block]
            self.widest = max(self.widest, held)
            held -= sum(widths[finished] for finished in self.last_read_by.get(block, ()))

    def interpret(
        self, domain: Domain[Values], state: Values, known: dict[int, Values]
    ) -> dict[int, Values]:
        """The blocks that results and differences read.

        `known` has the inputs, and is given the other blocks that depend on them alone.
        """
        blocks = {INPUTS: known[INPUTS], STATES: state}
        for i, operation in enumerate(self.operations, len(blocks)):
            blocks[i] = known[i] if i in known else apply(operation, domain, blocks)
            if i not in self.depend_on_state:
                known[i] = blocks[i]
            for finished in self.last_read_by.get(i, ()):
                del blocks[finished]
        return blocks

    def results(self, domain: Domain[Values], blocks: Mapping[int, Values]) -> Values:
        """The values of the wanted names."""
        parts = [domain.pick(blocks[block], columns) for block, columns in self.result_parts]
        return domain.pick(domain.join(parts), self.result_order)

    def grouped(self, units: Sequence[Unit]) -> list[list[Unit]]:
        """Gives each unit its block and column. A group comes after all that it reads."""
        groups: dict[Hashable, tuple[int, list[Unit]]] = {}
        last_block = STATES
        for unit in units:
            if isinstance(unit, Gate):
                key: Hashable = unit.kind, tuple(self.block[name] for name in unit.sources)
            else:
                key = unit.activation, frozenset(self.split(unit.sources))
            if key not in groups:
                # A curve takes the block after that of its sum.
                last_block += 2 if isinstance(unit, Sum) and unit.activation != "linear" else 1
                groups[key] = last_block, []
            self.block[unit.name], members = groups[key]
            self.column[unit.name] = len(members)
            members.append(unit)
        return [members for _, members in groups.values()]

    def add(self, operation: Operation, read: list[int]) -> int:
        self.operations.append(operation)
        block = STATES + len(self.operations)
        self.last_reader |= dict.fromkeys(read, block)
        if not self.depend_on_state.isdisjoint(read):
            self.depend_on_state.add(block)
        return block

    def selection(self, names: Sequence[str]) -> Selection:
        """These all lie in one block."""
        return Selection(self.block[names[0]], indices([self.column[name] for name in names]))

    def split(self, names: tuple[str, ...]) -> dict[int, tuple[Sequence[int], Sequence[int]]]:
        """For each block: the positions of the names that lie in it, and their columns there."""
        if (found := self.splits.get(names)) is None:  # The units of a dense layer share one.
            positions: dict[int, list[int]] = {}
            for i, name in enumerate(names):
                positions.setdefault(self.block[name], []).append(i)
            found = self.splits[names] = {
                block: (indices(own), indices([self.column[names[i]] for i in own]))
                for block, own in positions.items()
            }
        return found

    def affine(self, units: list[Sum], stands_for: list[Affine] | None = None) -> Affine:
        matrices: dict[int, list[Row]] = {}
        for i, unit in enumerate(units):
            for block, (positions, columns) in self.split(unit.sources).items():
                if block not in matrices:
                    matrices[block] = [Row((), ())] * len(units)
                matrices[block][i] = Row(columns, picked(unit.weights, positions))
        return Affine(units, matrices, stands_for)

    def differences_from(self, first: int) -> list[tuple[list[int], Affine]]:
        """a − b for one wanted name a and each other b, with the positions of those b."""
        if first not in self.differences:
            a = self.wanted[first]
            linear: dict[int, tuple[Sum, Sum]] = {}
            others: dict[int, Sum] = {}
            for i, b in enumerate(self.wanted):
                x, y = self.units.get(a), self.units.get(b)
                if a == b:
                    others[i] = sum_of(f"{a} − {b}", "linear", [], (), [])
                elif isinstance(x, Sum) and isinstance(y, Sum) and is_linear(x, y):
                    linear[i] = x, y
                else:
                    others[i] = sum_of(f"{a} − {b}", "linear", [], (a, b), [1, -1])
            del others[first]
            found = [(list(others), self.affine(list(others.values()), []))] if others else []
            if linear:
                sides = [self.affine(list(side)) for side in zip(*linear.values(), strict=True)]
                sums = [subtracted(x, y) for x, y in linear.values()]
                found.append((list(linear), self.affine(sums, sides)))
            self.differences[first] = found
        return self.differences[first]


def programs_of(header: Header) -> tuple[Program, Program]:
    """The step and the readout."""
    model, states = header.model, header.coordinates
    step = Program(model.inputs, states, model.step, [primed(x) for x in states])
    return step, Program((), states, model.readout, model.output.names)


def is_linear(*units: Sum) -> bool:
    return all(unit.activation == "linear" for unit in units)


def subtracted(a: Sum, b: Sum) -> Sum:
    """The one sum whose biases and weights are the differences of theirs."""
    weights = a.terms()
    for source, weight in b.terms().items():
        weights[source] = weights.get(source, Fraction(0)) - weight
    bias = a.bias + [-summand for summand in b.bias]
    return sum_of(f"{a.name} − {b.name}", "linear", bias, tuple(weights), list(weights.values()))
