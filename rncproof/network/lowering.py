"""A model as stages of matrices, which every evaluator and exporter walks.

Values come in *blocks*. Block `STATE` is the state, block `INPUT` is the input, and each stage
appends one more: one operator, applied to a vector that it takes from earlier blocks.
"""

import math
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, assert_never

import numpy as np

from rncproof.network.arrays import Floats, Indices, to_float
from rncproof.network.model import Activation, AnyUnit, GateKind, GateUnit, Model, Unit
from rncproof.network.model import units as spelt
from rncproof.network.operators import ACTIVATIONS, GATES
from rncproof.network.operators.activation import ActivationOperator
from rncproof.network.operators.gate import GateOperator

STATE, INPUT, FIRST_STAGE = 0, 1, 2


class Place(NamedTuple):
    block: int
    column: int


class IntegerSum(NamedTuple):
    """(bias + Σ weights·sources)/denominator, without its zero weights."""

    sources: tuple[str, ...]
    weights: tuple[int, ...]
    bias: int
    denominator: int


class SumStage:
    """operator(biases + Σ blocks[b] @ weights[b]), with a column for each of `units`."""

    def __init__(
        self,
        operator: ActivationOperator,
        units: Sequence[Unit],
        places: Mapping[str, Place],
        sizes: Sequence[int],
    ) -> None:
        self.operator, self.units = operator, tuple(units)
        self._places, self._sizes = places, sizes

    @cached_property
    def weights(self) -> Mapping[int, Floats]:
        """A matrix (sources × units) for each block that is read."""
        matrices: dict[int, Floats] = {}
        for column, unit in enumerate(self.units):
            for source, weight in unit.weights.items():
                if weight:
                    block, row = self._places[source]
                    if block not in matrices:
                        matrices[block] = np.zeros((self._sizes[block], len(self.units)))
                    matrices[block][row, column] = to_float(weight)
        return dict(sorted(matrices.items()))

    @cached_property
    def biases(self) -> Floats:
        return np.array([to_float(unit.bias) for unit in self.units])

    @cached_property
    def bias_sizes(self) -> Floats:
        """Σ |summand| of each bias, on which its rounding error depends."""
        return np.array([sum(abs(to_float(b)) for b in unit.biases) for unit in self.units], float)

    @cached_property
    def terms(self) -> Floats:
        """The number of non-zero weights and bias summands of each unit."""
        numbers = ((*unit.biases, *unit.weights.values()) for unit in self.units)
        return np.array([sum(map(bool, row)) for row in numbers], float)

    @cached_property
    def integer_sums(self) -> tuple[IntegerSum, ...]:
        return tuple(map(_integer_sum, self.units))


class Operand(NamedTuple):
    """The vector blocks[block][columns]. Columns that follow each other are a slice."""

    block: int
    columns: slice | Indices


class GateStage:
    """operator(operands), entry by entry, with a column for each of `units`."""

    def __init__(
        self, operator: GateOperator, units: Sequence[GateUnit], places: Mapping[str, Place]
    ) -> None:
        self.operator, self.units = operator, tuple(units)
        by_position = zip(*(unit.operands for unit in units), strict=True)
        self.operands = tuple(_operand([places[x] for x in names]) for names in by_position)


Stage = SumStage | GateStage


@dataclass(frozen=True)
class LoweredUnits:
    """Stage k computes block `FIRST_STAGE + k`. Units that no result needs are left out."""

    stages: tuple[Stage, ...]
    blocks: tuple[tuple[str, ...], ...]
    places: Mapping[str, Place]
    results: tuple[Place, ...]


@dataclass(frozen=True)
class LoweredModel:
    """The results of `step` are the next state, and those of `readout` what the output reads."""

    step: LoweredUnits
    readout: LoweredUnits


# By identity, since a model holds dictionaries and so has no hash.
_LOWERED: dict[int, LoweredModel] = {}


def lowered(model: Model) -> LoweredModel:
    """Computed once for each model."""
    if id(model) not in _LOWERED:
        state = model.coordinates
        _LOWERED[id(model)] = LoweredModel(
            lower(state, model.inputs, list(spelt(model.step)), [name + "'" for name in state]),
            lower(state, (), list(spelt(model.readout)), model.output.sources),
        )
        weakref.finalize(model, _LOWERED.pop, id(model), None)
    return _LOWERED[id(model)]


def lower(
    state: Sequence[str], inputs: Sequence[str], units: Sequence[AnyUnit], results: Sequence[str]
) -> LoweredUnits:
    """One stage for the units of each depth and operator."""
    blocks: list[tuple[str, ...]] = []
    places: dict[str, Place] = {}
    sizes: list[int] = []

    def add_block(names: Sequence[str]) -> None:
        places.update((name, Place(len(blocks), column)) for column, name in enumerate(names))
        blocks.append(tuple(names))
        sizes.append(len(names))

    add_block(state)
    add_block(inputs)
    stages: list[Stage] = []
    for level in _levels(units, results):
        for stage in _stages(level, places, sizes):
            stages.append(stage)
            add_block([unit.name for unit in stage.units])
    return LoweredUnits(tuple(stages), tuple(blocks), places, tuple(places[x] for x in results))


def _levels(units: Sequence[AnyUnit], results: Sequence[str]) -> list[list[AnyUnit]]:
    """The units that the results need, by depth. A unit reads none of its own level."""
    wanted = set(results)
    needed = []
    for unit in reversed(units):
        if unit.name in wanted:
            needed.append((unit, unit.sources))
            wanted.update(needed[-1][1])
    depth = dict.fromkeys(wanted, 0)
    levels: dict[int, list[AnyUnit]] = {}
    for unit, sources in reversed(needed):
        depth[unit.name] = 1 + max(map(depth.__getitem__, sources), default=0)
        levels.setdefault(depth[unit.name], []).append(unit)
    return [levels[key] for key in sorted(levels)]


def _stages(
    level: Sequence[AnyUnit], places: Mapping[str, Place], sizes: Sequence[int]
) -> list[Stage]:
    """Gates share a stage only if each operand comes from one block."""
    sums: dict[Activation, list[Unit]] = {}
    gates: dict[tuple[GateKind, tuple[int, ...]], list[GateUnit]] = {}
    for unit in level:
        match unit:
            case Unit():
                sums.setdefault(unit.activation, []).append(unit)
            case GateUnit():
                read = tuple(places[name].block for name in unit.operands)
                gates.setdefault((unit.kind, read), []).append(unit)
            case _:
                assert_never(unit)
    return [
        *(SumStage(ACTIVATIONS[name], sums[name], places, sizes) for name in sorted(sums)),
        *(GateStage(GATES[kind], gates[kind, read], places) for kind, read in sorted(gates)),
    ]


def _operand(places: Sequence[Place]) -> Operand:
    block, first = places[0]
    columns = [place.column for place in places]
    if columns == list(range(first, first + len(columns))):
        return Operand(block, slice(first, first + len(columns)))
    return Operand(block, np.array(columns, np.intp))


def _integer_sum(unit: Unit) -> IntegerSum:
    sources, bias = unit.sources, unit.bias
    ratios = [unit.weights[source].as_integer_ratio() for source in sources]
    common = math.lcm(bias.denominator, *{denominator for _, denominator in ratios})
    weights = tuple(numerator * (common // denominator) for numerator, denominator in ratios)
    return IntegerSum(sources, weights, bias.numerator * (common // bias.denominator), common)
