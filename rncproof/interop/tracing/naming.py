"""Naming the units of a traced cell after their parts, as `interop/gates.py` names its own."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from rncproof.interop.gates import in_standard_order
from rncproof.interop.network import ImportedNetwork
from rncproof.network.model import AnyUnit, GateUnit, Unit


def with_gate_names(network: ImportedNetwork) -> ImportedNetwork:
    if not any(isinstance(unit, GateUnit) for unit in network.step):
        return network
    cell, counts = _Cell(network), Counter[str]()
    names: dict[str, str] = {}
    for state in network.state:
        stem = cell.stem(state)
        counts[stem] += 1
        names[state], names[state + "'"] = f"{stem}{counts[stem]}", f"{stem}{counts[stem]}'"
    for state in network.state:
        for part, name in dict(cell.parts(state)).items():
            if name in cell.units:
                names.setdefault(name, f"{names[state]}.{part}")
    others = [name for name in cell.units if name not in names]
    names |= {name: f"f{i}" for i, name in enumerate(others, start=1)}
    return replace(
        network,
        state={names[state]: value for state, value in network.state.items()},
        step=in_standard_order([_renamed(unit, names) for unit in cell.units.values()]),
        readout=tuple(_renamed(unit, names) for unit in network.readout),
        outputs=tuple(names.get(name, name) for name in network.outputs),
    )


class _Cell:
    def __init__(self, network: ImportedNetwork) -> None:
        self.units = {unit.name: unit for unit in network.step}
        # The products of each name, and the units that are a function of just that name.
        self._products: defaultdict[str, list[GateUnit]] = defaultdict(list)
        self._curves: defaultdict[str, list[str]] = defaultdict(list)
        for unit in network.step:
            if isinstance(unit, Unit):
                if len(unit.weights) == 1:
                    self._curves[unit.sources[0]].append(unit.name)
            elif unit.kind == "product":
                first, second = unit.operands
                if self._is_sigmoid(second) and not self._is_sigmoid(first):
                    self.units[unit.name] = replace(unit, operands=(second, first))
                for name in unit.operands:
                    self._products[name].append(unit)

    def stem(self, state: str) -> str:
        update = self.units[state + "'"]
        if isinstance(update, Unit) and not (update.activation == "linear" and self._terms(update)):
            return "x"
        return "c" if any(self._shown(state)) else "h"

    def parts(self, state: str) -> Iterator[tuple[str, str]]:
        update, shown = self.units[state + "'"], [*self._shown(state)]
        if isinstance(update, GateUnit):
            if update.kind == "mix" and state in update.operands[1:]:
                gate, first, second = update.operands
                candidate = second if first == state else first
                yield ("forget" if first == state else "input") if shown else "update", gate
                yield "candidate", candidate
                yield from self._reset(state, candidate)
        elif update.activation == "linear":
            products = self._terms(update)
            kept = [unit for unit in products if state in unit.operands]
            if len(kept) == 1:
                yield from (("kept", kept[0].name), ("forget", _other(kept[0], state)))
                for unit in products:
                    if unit is not kept[0]:
                        yield "written", unit.name
                        yield from zip(("input", "candidate"), unit.operands, strict=True)
        for squashed, product in shown[:1]:
            yield from (("squashed", squashed), ("shown", product.name))
            yield "output", _other(product, squashed)

    def _reset(self, state: str, candidate: str) -> Iterator[tuple[str, str]]:
        unit = self.units.get(candidate)
        products = self._terms(unit) if isinstance(unit, Unit) else []
        own = [product for product in products if state in product.operands]
        if len(own) == 1:
            yield from (("gated", own[0].name), ("reset", _other(own[0], state)))
        elif len(products) == 1:
            yield "gated", products[0].name
            yield from zip(("reset", "recurrent"), products[0].operands, strict=True)

    def _shown(self, state: str) -> Iterator[tuple[str, GateUnit]]:
        """An LSTM squashes its new cell state, and multiplies that by its output gate."""
        if state in self._reach(state + "'"):
            for squashed in self._curves[state + "'"]:
                if not self._is_sigmoid(squashed) and not self._is_linear(squashed):
                    yield from ((squashed, product) for product in self._products[squashed])

    def _reach(self, name: str) -> set[str]:
        """What a mix reads, or the products of a sum."""
        unit = self.units[name]
        if isinstance(unit, GateUnit):
            return set(unit.operands)
        return {operand for product in self._terms(unit) for operand in product.operands}

    def _terms(self, unit: Unit) -> list[GateUnit]:
        found = map(self.units.get, unit.weights)
        return [x for x in found if isinstance(x, GateUnit) and x.kind == "product"]

    def _is_sigmoid(self, name: str) -> bool:
        return getattr(self.units.get(name), "activation", None) == "sigmoid"

    def _is_linear(self, name: str) -> bool:
        return getattr(self.units.get(name), "activation", None) == "linear"


def _other(product: GateUnit, operand: str) -> str:
    first, second = product.operands
    return second if first == operand else first


def _renamed(unit: AnyUnit, names: Mapping[str, str]) -> AnyUnit:
    name = names.get(unit.name, unit.name)
    if isinstance(unit, GateUnit):
        return GateUnit(name, unit.kind, tuple(names.get(x, x) for x in unit.operands))
    weights = {names.get(source, source): weight for source, weight in unit.weights.items()}
    return Unit(name, unit.activation, unit.biases, weights)
