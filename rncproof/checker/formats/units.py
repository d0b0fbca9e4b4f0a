"""The kinds of unit (section 2), as they are written."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

from ..scales import scale_of
from .node import Node

ACTIVATIONS = ("tanh", "sigmoid", "relu", "linear")


class Unit(ABC):
    name: str

    @abstractmethod
    def sources(self) -> Collection[str]:
        """The names that its value depends on."""

    @abstractmethod
    def canonical(self, positions: Mapping[str, str], float32: bool) -> object:
        """What section 7 compares. Two units are the same if these are equal."""


@dataclass
class WeightedUnit(Unit):
    """activation(Σ bias + Σ weight·source). Zero summands and zero weights are dropped."""

    name: str
    activation: str
    bias: list[Fraction]
    weights: dict[str, Fraction]

    def weight(self, source: str) -> Fraction:
        return self.weights.get(source, Fraction(0))

    def sources(self) -> Collection[str]:
        return self.weights.keys()

    def canonical(self, positions: Mapping[str, str], float32: bool) -> object:
        # In float32 each summand is rounded on its own, so their sum does not say enough.
        bias = sorted(self.bias) if float32 else sum(self.bias)
        weights = {positions[source]: w for source, w in self.weights.items()}
        return self.activation, bias, weights


@dataclass
class GateUnit(Unit):
    """A unit that multiplies its operands."""

    key: ClassVar[str]
    arity: ClassVar[int]
    name: str
    operands: list[str]

    def sources(self) -> Collection[str]:
        return self.operands

    def canonical(self, positions: Mapping[str, str], float32: bool) -> object:
        return [positions[operand] for operand in self.operands]


class ProductUnit(GateUnit):
    """a·b."""

    key, arity = "product", 2


class MixUnit(GateUnit):
    """z·a + (1 − z)·b."""

    key, arity = "mix", 3


def read_weighted(node: Node, known: set[str]) -> WeightedUnit:
    (name,) = node.fields("name", optional=("activation", "bias", "weights"))
    activation = node.get("activation", "linear").among(ACTIVATIONS, "an activation")
    bias = node.get("bias", 0)
    summands = [item.number() for item in bias.items()] if bias.is_list() else [bias.number()]
    scale_of(summands)  # Applies the limit, without which merely adding them could take hours.
    weights = node.get("weights", {}).numbers_by_name()
    if unknown := set(weights) - known:
        node.fail(f"reads {min(unknown)!r}, which is not one of its sources")
    weights = {source: w for source, w in weights.items() if w}
    return WeightedUnit(name.string(), activation, [b for b in summands if b], weights)


def read_unit(node: Node, known: set[str], version: int) -> Unit:
    for gate in ProductUnit, MixUnit:
        if node.has(gate.key):
            if version < 2:
                node.fail(f"is a {gate.key}, which needs version 2 of the model's format")
            name, written = node.fields("name", gate.key)
            operands = [x.among(known, "one of its sources") for x in written.items(gate.arity)]
            return gate(name.string(), operands)
    return read_weighted(node, known)


def read_units(node: Node, sources: Collection[str], version: int) -> list[Unit]:
    """Units that each read `sources` and the units before them."""
    known, units = set(sources), list[Unit]()
    for item in node.items():
        unit = read_unit(item, known, version)
        units.append(unit)
        known.add(unit.name)
    return units
