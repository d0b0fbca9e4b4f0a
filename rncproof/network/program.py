"""A network as a short program of four operations on vectors, and its one interpreter.

Values come in *blocks*. Block `STATE` is the state, block `INPUT` is the input, and each operation
appends one more. Side by side, the blocks are the *tape*. A *domain* says what the operations do
to its own kind of value, such as points, boxes or the nodes of an ONNX graph.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple, Protocol, TypeVar, assert_never

import numpy as np
from numpy.typing import ArrayLike

from rncproof.network.arrays import Floats, Indices, Mask
from rncproof.network.curves import CURVES, CurveKind
from rncproof.network.model import AnyLayer, GateLayer, GateUnit, Layer, Unit
from rncproof.network.tensors import Tensor

STATE, INPUT, FIRST_RESULT = 0, 1, 2

# The float32 bounds of docs/certificate.md, a little larger so that the checker's fit inside.
FLOAT32_ROOM = 1.01
FLOAT32_RELATIVE = FLOAT32_ROOM * 2.0**-22
FLOAT32_ABSOLUTE = 1e-15

Columns = slice | Indices
Value = TypeVar("Value")


class Operand(NamedTuple):
    """The vector tape[flat]: some columns of each block, joined, and then put in `order`."""

    flat: Indices
    parts: tuple[tuple[int, Columns | None], ...]  # None stands for the whole block.
    order: Indices | None


class Rounding(NamedTuple):
    """A float32 run of a sum of x is off by at most relative·(|weights|·|x| + constant)."""

    relative: Floats
    weights: Tensor
    constant: Floats

    def error(self, sizes: Floats) -> Floats:
        terms = self.weights.magnitudes.times(sizes) + self.constant
        error: Floats = self.relative * terms + FLOAT32_ABSOLUTE
        return error


@dataclass(frozen=True, eq=False)
class Affine:
    """weights·x + Σ biases, give or take `spread`. A second operand is added as it is."""

    operands: tuple[Operand, ...]
    weights: Tensor
    biases: tuple[Tensor, ...]
    rounding: Rounding | None  # None for what a float32 run does not compute.
    spread: float = 0.0

    @property
    def size(self) -> int:
        return self.weights.shape[0]

    @cached_property
    def bias(self) -> Floats:
        """Summed exactly, since the summands may cancel."""
        if len(self.biases) < 2:
            return self.biases[0].floats if self.biases else np.zeros(self.size)
        return Tensor.of(self.exact_bias()).floats

    def exact_bias(self) -> list[Fraction]:
        summands = [bias.fractions() for bias in self.biases]
        return [sum((row[i] for row in summands), Fraction(0)) for i in range(self.size)]


@dataclass(frozen=True, eq=False)
class Elementwise:
    operands: tuple[Operand, ...]

    @property
    def size(self) -> int:
        return len(self.operands[0].flat)


@dataclass(frozen=True, eq=False)
class Curve(Elementwise):
    kind: CurveKind


class Product(Elementwise):
    """a·b."""

    @staticmethod
    def float32_error(a: Any, b: Any) -> Any:
        """Given the largest magnitude of each operand."""
        return FLOAT32_ROOM * 2.0**-21 * a * b + FLOAT32_ABSOLUTE


class Mix(Elementwise):
    """z·a + (1 − z)·b."""

    @staticmethod
    def float32_error(z: Any, a: Any, b: Any) -> Any:
        return FLOAT32_ROOM * 2.0**-20 * (1 + z) * (a + b) + FLOAT32_ABSOLUTE


Operation = Affine | Curve | Product | Mix


class Domain(Protocol[Value]):
    def select(self, value: Value, columns: Columns, /) -> Value: ...
    def join(self, values: Sequence[Value], /) -> Value: ...
    def affine(self, operation: Affine, x: Value, offset: Value | None = None, /) -> Value: ...
    def curve(self, kind: CurveKind, x: Value, /) -> Value: ...
    def product(self, a: Value, b: Value, /) -> Value: ...
    def mix(self, z: Value, a: Value, b: Value, /) -> Value: ...


@dataclass(frozen=True, eq=False)
class Program:
    """Block b is tape[starts[b] : starts[b + 1]]. `places` has the tape's index of each name."""

    starts: tuple[int, ...]
    operations: tuple[Operation, ...]
    result: Operand
    places: Mapping[str, int] = field(default_factory=dict)

    @property
    def states(self) -> int:
        return self.starts[INPUT]

    @property
    def inputs(self) -> int:
        return self.starts[FIRST_RESULT] - self.starts[INPUT]

    @cached_property
    def by_input(self) -> tuple["Program", "Program"]:
        """All that depends on the input alone, and the rest, whose input is the first's result.

        So the first can be evaluated once for each letter.
        """
        return _split_by_input(self)


def interpret(program: Program, domain: Domain[Value], state: Value, inputs: Value) -> Value:
    return fetch(domain, all_blocks(program, domain, state, inputs), program.result)


def all_blocks(program: Program, domain: Domain[Value], state: Value, inputs: Value) -> list[Value]:
    blocks = [state, inputs]
    for operation in program.operations:
        operands = [fetch(domain, blocks, operand) for operand in operation.operands]
        match operation:
            case Affine():
                blocks.append(domain.affine(operation, *operands))
            case Curve():
                blocks.append(domain.curve(operation.kind, *operands))
            case Product():
                blocks.append(domain.product(*operands))
            case Mix():
                blocks.append(domain.mix(*operands))
            case _:
                assert_never(operation)
    return blocks


def fetch(domain: Domain[Value], blocks: Sequence[Value], operand: Operand) -> Value:
    parts = [
        blocks[block] if columns is None else domain.select(blocks[block], columns)
        for block, columns in operand.parts
    ]
    joined = parts[0] if len(parts) == 1 else domain.join(parts)
    return joined if operand.order is None else domain.select(joined, operand.order)


class ProgramBuilder:
    """Its methods take and give indices into the tape."""

    def __init__(self, states: int, inputs: int) -> None:
        self.starts = [0, states, states + inputs]
        self.operations: list[Operation] = []
        self.state, self.inputs = np.arange(states), np.arange(states, states + inputs)

    def block_of(self, flat: Indices) -> Indices:
        return np.searchsorted(self.starts, flat, side="right") - 1

    def operand(self, indices: ArrayLike) -> Operand:
        flat = np.asarray(indices, np.intp)
        if not len(flat):  # Still a part of some block, which gives it the shape of the batch.
            return Operand(flat, ((STATE, slice(0, 0)),), None)
        blocks = self.block_of(flat)
        parts = tuple(
            (block, self._columns(block, flat[blocks == block]))
            for block in sorted(set(blocks.tolist()))
        )
        in_order = (np.diff(blocks) >= 0).all()
        return Operand(flat, parts, None if in_order else blocks.argsort(kind="stable").argsort())

    def _columns(self, block: int, flat: Indices) -> Columns | None:
        columns = flat - self.starts[block]
        if (np.diff(columns) != 1).any():
            return columns
        whole = len(flat) == self.starts[block + 1] - self.starts[block]
        return None if whole else slice(int(columns[0]), int(columns[-1]) + 1)

    def add(self, operation: Operation, *operands: ArrayLike) -> Indices:
        """Appends the operation, with these operands in place of its own."""
        operation = replace(operation, operands=tuple(map(self.operand, operands)))
        self.operations.append(operation)
        self.starts.append(self.starts[-1] + operation.size)
        return np.arange(*self.starts[-2:])

    def include(self, program: Program, state: Indices, inputs: Indices) -> Indices:
        """Appends what the program's result needs, and gives the new index of each of its own."""
        moved = np.full(program.starts[-1], -1)
        moved[: program.starts[FIRST_RESULT]] = np.concatenate([state, inputs])
        for block, operation in _needed(program):
            own = slice(*program.starts[block : block + 2])
            moved[own] = self.add(operation, *(moved[x.flat] for x in operation.operands))
        return moved

    def program(self, result: ArrayLike) -> Program:
        """Without the operations that the result does not need."""
        whole = Program(tuple(self.starts), tuple(self.operations), self.operand(result))
        if len(_needed(whole)) == len(self.operations):
            return whole
        pruned = ProgramBuilder(len(self.state), len(self.inputs))
        return pruned.program(pruned.include(whole, self.state, self.inputs)[whole.result.flat])


def _needed(program: Program) -> list[tuple[int, Operation]]:
    """The operations that the result depends on, each with its block."""
    wanted = {block for block, _ in program.result.parts}
    numbered = list(enumerate(program.operations, FIRST_RESULT))
    for block, operation in reversed(numbered):
        if block in wanted:
            wanted.update(read for operand in operation.operands for read, _ in operand.parts)
    return [(block, operation) for block, operation in numbered if block in wanted]


def compile_layers(
    state: Sequence[str], inputs: Sequence[str], layers: Sequence[AnyLayer], results: Sequence[str]
) -> Program:
    """The program that gives the values of the names `results`."""
    builder = ProgramBuilder(len(state), len(inputs))
    places = {name: index for index, name in enumerate((*state, *inputs))}

    def indices(names: Iterable[str]) -> list[int]:
        return [places[name] for name in names]

    for layer in _gathered(layers, results):
        if isinstance(layer, GateLayer):
            gate = Product(()) if layer.kind == "product" else Mix(())
            made = builder.add(gate, *map(indices, layer.operands))
        else:
            made = builder.add(_affine(layer), indices(layer.sources))
            if layer.activation != "linear":
                made = builder.add(Curve((), CURVES[layer.activation]), made)
        places.update(zip(layer.names, made.tolist(), strict=True))
    result = builder.operand(indices(results))
    return Program(tuple(builder.starts), tuple(builder.operations), result, places)


def _affine(layer: Layer) -> Affine:
    summands = np.array([bias.floats for bias in layer.biases]).reshape(-1, len(layer.names))
    terms = layer.weights.terms + np.count_nonzero(summands, axis=0)
    relative = FLOAT32_ROOM * (terms + 4) * 2.0**-24
    rounding = Rounding(relative, layer.weights, np.abs(summands).sum(axis=0))
    return Affine((), layer.weights, layer.biases, rounding)


def _gathered(layers: Sequence[AnyLayer], results: Sequence[str]) -> list[Layer | GateLayer]:
    """What the results need, with the single units of each depth and kind as one layer."""
    wanted, needed = set(results), []
    for layer in reversed(layers):
        if not wanted.isdisjoint(layer.names):
            needed.append(layer)
            wanted.update(layer.sources)
    depths = dict.fromkeys(wanted, 0)
    groups: dict[tuple[int, str, int], list[Any]] = {}
    for position, layer in enumerate(reversed(needed), 1):
        depth = 1 + max(map(depths.__getitem__, layer.sources), default=0)
        depths.update(dict.fromkeys(layer.names, depth))
        kind = layer.activation if isinstance(layer, Unit | Layer) else layer.kind
        apart = 0 if isinstance(layer, Unit | GateUnit) else position
        groups.setdefault((depth, kind, apart), []).append(layer)
    return [_as_layer(groups[key]) for key in sorted(groups)]


def _as_layer(group: Sequence[Any]) -> Layer | GateLayer:
    first = group[0]
    if isinstance(first, Layer | GateLayer):
        return first
    names = tuple(unit.name for unit in group)
    if isinstance(first, GateUnit):
        return GateLayer(names, first.kind, tuple(zip(*(u.operands for u in group), strict=True)))
    sources = tuple(dict.fromkeys(name for unit in group for name in unit.sources))
    column = {name: index for index, name in enumerate(sources)}
    weights = {
        row * len(sources) + column[name]: weight
        for row, unit in enumerate(group)
        for name, weight in unit.weights.items()
        if weight
    }
    values = np.array(list(weights.values()), object)
    matrix = Tensor.sparse((len(names), len(sources)), list(weights), values)
    summands = zip_longest(*(unit.biases for unit in group), fillvalue=0)
    biases = tuple(Tensor.of(np.array(row, object)) for row in summands)
    return Layer(names, first.activation, sources, matrix, biases)


def _split_by_input(program: Program) -> tuple[Program, Program]:
    early = ProgramBuilder(program.states, program.inputs)
    is_early = np.zeros(program.starts[-1], bool)
    is_early[early.inputs] = True
    moved = np.arange(program.starts[-1])
    # Each late operation, with its operands: their indices in `program`, or else in `early`.
    late: list[tuple[slice, Operation, list[Indices], Indices]] = []
    for block, operation in enumerate(program.operations, FIRST_RESULT):
        own, read = slice(*program.starts[block : block + 2]), [x.flat for x in operation.operands]
        offset = read[0][:0]
        if all(is_early[flat].all() for flat in read):
            is_early[own], moved[own] = True, early.add(operation, *(moved[x] for x in read))
            continue
        if isinstance(operation, Affine) and (chosen := is_early[read[0]]).any():
            offset = early.add(_part(operation, chosen, True), moved[read[0][chosen]])
            operation, read = _part(operation, ~chosen, False), [read[0][~chosen]]
        late.append((own, operation, read, offset))

    reads = np.concatenate([program.result.flat, *(x for _, _, read, _ in late for x in read)])
    crossing = sorted(set(reads[is_early[reads]].tolist()))
    handed = np.concatenate([*(offset for *_, offset in late), moved[crossing]])
    rest = ProgramBuilder(program.states, len(handed))
    moved[crossing], used = rest.inputs[len(handed) - len(crossing) :], 0
    for own, operation, read, offset in late:
        operands = [moved[flat] for flat in read]
        if len(offset):
            operands.append(rest.inputs[used : used + len(offset)])
            used += len(offset)
        moved[own] = rest.add(operation, *operands)
    return early.program(handed), rest.program(moved[program.result.flat])


def _part(operation: Affine, chosen: Mask, with_bias: bool) -> Affine:
    """The terms of the chosen columns. The two parts of a sum share its float32 error."""
    weights, rounding = operation.weights.columns(chosen), operation.rounding
    if rounding is not None:
        shared = rounding.weights is operation.weights
        sizes = weights if shared else rounding.weights.columns(chosen)
        rounding = Rounding(rounding.relative, sizes, rounding.constant * with_bias)
    biases = operation.biases if with_bias else ()
    return Affine((), weights, biases, rounding, operation.spread * with_bias)
