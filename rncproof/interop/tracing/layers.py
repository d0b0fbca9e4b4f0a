"""From a cell to a network: its step and readout, the names of its units, and their layers.

Stored certificates depend on which units a network gets and on the order of its states.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import count, zip_longest
from typing import Any, NamedTuple, cast

import numpy as np

from rncproof.interop.network import Array, ImportedNetwork, exact, input_names
from rncproof.interop.tracing.cell import NONE, Cell
from rncproof.interop.tracing.units import GATES, Merger, Unit, affine, as_array
from rncproof.network.model import GateLayer, Layer
from rncproof.network.tensors import Tensor


class _State(NamedTuple):
    # The node of its old value, if a unit reads that, and the unit of its new one.
    before: int
    after: int
    start: Fraction


def network_of_cell(cell: Cell, inputs: int) -> ImportedNetwork:
    graph, (logits, final) = cell.graph, cell.logits()
    held = _held_outputs(cell, logits)
    starts = (Fraction(0) if i == NONE else exact(graph.number(i)) for i in cell.start.tolist())
    states = [*map(_State, cell.before.tolist(), cell.after.tolist(), starts)]
    states += [_State(NONE, node, Fraction(0)) for node in held]
    # A readout reads a state by the node of its new value.
    seen = [state.after for state in states]

    letters = cell.nodes[graph.is_kind("input")[cell.nodes]]
    names = {i: f"u{int(graph['data'][i]) + 1}" for i in letters.tolist()}
    step = _units(cell, seen, given=cell.before, kept=set(seen))
    states = _with_own_units(states, step, len(graph))
    step = {index: _without_zeros(unit) for index, unit in step.items()}
    state_names, step_names = _step_names(states, step)
    names |= {state.before: name for state, name in zip(states, state_names, strict=True)}
    names |= step_names

    readout = _units(cell, logits.tolist(), given=np.array(seen), kept=set())
    readout = {index: _without_zeros(unit) for index, unit in readout.items()}
    # The outputs make layers of their own, so that a last sigmoid can be dropped from them.
    for i in readout.keys() & logits.tolist():
        readout[i] = readout[i]._replace(family=(*readout[i].family, "output"))
    own = dict(zip(seen, state_names, strict=True))
    own |= _numbered("y", [i for i in dict.fromkeys(logits.tolist()) if i in readout])
    own |= _numbered("r", [i for i in readout if i not in own])
    state = dict(zip(state_names, (state.start for state in states), strict=True))
    return ImportedNetwork(
        inputs=input_names(inputs),
        state=state,
        step=_layers(_in_standard_order(step, names), names, [*input_names(inputs), *state]),
        readout=_layers(readout, own, [*state]),
        outputs=tuple(own[i] for i in logits.tolist()),
        final=final,
        embedding=graph.shared.embedding,
    )


def _held_outputs(cell: Cell, logits: Array) -> list[int]:
    """A readout reads only the new state. So an output that reads more is kept as a state.

    That adds few states, and leaves all that depends on the letter in the step, where it is known.
    """
    graph = cell.graph
    reads_more = graph.is_kind("input")
    reads_more[cell.before] = True
    reads_more[cell.after] = False
    for _, nodes, operands in graph.calls(np.setdiff1d(cell.nodes, cell.after)):
        reads_more[nodes] |= reads_more[operands].any(axis=1)
    held = logits[reads_more[logits]]
    # A last sigmoid stays in the readout, from which the labels may drop it.
    if graph.is_kind("sigmoid")[held].all():
        held = graph.operands(held)
    return [*dict.fromkeys(held.tolist())]


def _units(cell: Cell, results: Sequence[int], given: Array, kept: set[int]) -> dict[int, Unit]:
    graph = cell.graph
    is_given = np.zeros(len(graph), bool)
    is_given[given] = True
    reached = graph.ancestors(np.array(results), is_given)
    return Merger(cell, reached[~is_given[reached]], kept).units(results)


def _with_own_units(states: Sequence[_State], units: dict[int, Unit], size: int) -> list[_State]:
    """Changes `units` so that each state has a unit, and so that none is a needless copy."""
    has_gates = any(unit.kind in GATES for unit in units.values())
    is_read, taken = np.zeros(max([size, *units]) + 1, bool), {state.after for state in states}
    for unit in units.values():
        is_read[unit.sources] = True
    unused, own = count(len(is_read)), []
    for state in states:
        after = state.after
        if after not in units:
            # A delay register takes an input, or the old value of another one.
            after = next(unused)
            units[after] = affine([state.after], [1])
        elif has_gates and not is_read[after]:
            # A mask of ones makes each new state a copy of the unit that matters.
            original = _copied(_without_zeros(units[after]))
            if original in units and original not in taken:
                del units[after]
                taken.add(after := original)
        own.append(state._replace(after=after))
    return own


def _copied(unit: Unit) -> int:
    is_copy = unit.kind == "linear" and unit.weights.tolist() == [1] and not any(unit.biases)
    return int(unit.sources[0]) if is_copy else NONE


def _without_zeros(unit: Unit) -> Unit:
    if unit.weights.all():
        return unit
    is_read = unit.weights != 0
    return unit._replace(sources=unit.sources[is_read], weights=unit.weights[is_read])


def _step_names(
    states: Sequence[_State], units: dict[int, Unit]
) -> tuple[list[str], dict[int, str]]:
    """Those of the states, and of the units. A gate is named by its part, as `h3.update` is."""
    parts, counts = _Parts(units), Counter[str]()
    has_gates = any(unit.kind in GATES for unit in units.values())
    state_names = []
    for state in states:
        stem = "out" if state.before == NONE else parts.stem(state) if has_gates else "x"
        counts[stem] += 1
        state_names.append(f"{stem}{counts[stem]}")
    names = {state.after: f"{name}'" for state, name in zip(states, state_names, strict=True)}
    for state, name in zip(states, state_names, strict=True):
        for part, index in dict(parts.of(state)).items():
            if index in units:
                names.setdefault(index, f"{name}.{part}")
    return state_names, names | _numbered("f", [i for i in units if i not in names])


class _Parts:
    """Recognises the parts of GRUs and LSTMs. It puts the gate first in each product."""

    def __init__(self, units: dict[int, Unit]) -> None:
        self._units = units
        # The products of each node, and the units that are a function of just that node.
        self._products: defaultdict[int, list[int]] = defaultdict(list)
        self._curves: defaultdict[int, list[int]] = defaultdict(list)
        self._is_product = np.zeros(max(units) + 1, bool)
        for index, unit in units.items():
            if unit.kind == "product":
                self._is_product[index] = True
                first, second = self._operands(index)
                if self._kind(second) == "sigmoid" and self._kind(first) != "sigmoid":
                    units[index] = unit._replace(sources=unit.sources[::-1])
                self._products[first].append(index)
                self._products[second].append(index)
            elif len(unit.sources) == 1:
                self._curves[int(unit.sources[0])].append(index)

    def stem(self, state: _State) -> str:
        kind = self._kind(state.after)
        if kind not in GATES and not (kind == "linear" and self._terms(state.after)):
            return "x"
        return "c" if any(self._shown(state)) else "h"

    def of(self, state: _State) -> Iterator[tuple[str, int]]:
        (old, new, _), shown = state, [*self._shown(state)]
        if self._kind(new) == "mix" and old in self._operands(new)[1:]:
            gate, first, second = self._operands(new)
            candidate = second if first == old else first
            yield ("forget" if first == old else "input") if shown else "update", gate
            yield "candidate", candidate
            yield from self._reset(old, candidate)
        elif self._kind(new) == "linear":
            products = self._terms(new)
            kept = [product for product in products if old in self._operands(product)]
            if len(kept) == 1:
                yield from (("kept", kept[0]), ("forget", self._other(kept[0], old)))
                for product in products:
                    if product != kept[0]:
                        yield "written", product
                        yield from zip(("input", "candidate"), self._operands(product), strict=True)
        for squashed, product in shown[:1]:
            yield from (("squashed", squashed), ("shown", product))
            yield "output", self._other(product, squashed)

    def _reset(self, old: int, candidate: int) -> Iterator[tuple[str, int]]:
        products = [] if self._kind(candidate) in (None, *GATES) else self._terms(candidate)
        own = [product for product in products if old in self._operands(product)]
        if len(own) == 1:
            yield from (("gated", own[0]), ("reset", self._other(own[0], old)))
        elif len(products) == 1:
            yield "gated", products[0]
            yield from zip(("reset", "recurrent"), self._operands(products[0]), strict=True)

    def _shown(self, state: _State) -> Iterator[tuple[int, int]]:
        """An LSTM squashes its new cell state, and multiplies that by its output gate."""
        gates = [state.after] if self._kind(state.after) in GATES else self._terms(state.after)
        if any(state.before in self._operands(gate) for gate in gates):
            for squashed in self._curves[state.after]:
                if self._kind(squashed) not in ("sigmoid", "linear"):
                    yield from ((squashed, product) for product in self._products[squashed])

    def _terms(self, index: int) -> list[int]:
        """The products that a sum reads."""
        sources = self._units[index].sources
        sources = sources[sources < len(self._is_product)]
        return cast(list[int], sources[self._is_product[sources]].tolist())

    def _kind(self, index: int) -> str | None:
        return self._units[index].kind if index in self._units else None

    def _operands(self, index: int) -> list[int]:
        return cast(list[int], self._units[index].sources.tolist())

    def _other(self, product: int, operand: int) -> int:
        first, second = self._operands(product)
        return second if first == operand else first


def _in_standard_order(units: dict[int, Unit], names: Mapping[int, str]) -> dict[int, Unit]:
    """Gated units by depth and then by name, so that each format of a network gives one model."""
    if not any(unit.kind in GATES for unit in units.values()):
        return units
    depth = np.zeros(max(names) + 1, int)
    for index, unit in units.items():
        depth[index] = 1 + depth[unit.sources].max(initial=0)

    def place(index: int) -> tuple[int, list[str], list[int]]:
        numbers = re.findall("[0-9]+", names[index])
        return depth[index], re.split("[0-9]+", names[index]), [*map(int, numbers)]

    return {index: units[index] for index in sorted(units, key=place)}


def _layers(
    units: Mapping[int, Unit], names: Mapping[int, str], given: Sequence[str]
) -> tuple[Layer | GateLayer, ...]:
    """Like units of one depth make a layer. The units `x'` keep their order."""
    depth = np.zeros(max(names) + 1, int)
    groups: defaultdict[tuple[Any, ...], list[int]] = defaultdict(list)
    last_depth, last_family = 0, None
    for index, unit in units.items():
        depth[index] = 1 + depth[unit.sources].max(initial=0)
        family = unit.kind, unit.weights.dtype == object, *unit.family
        if names[index].endswith("'"):
            depth[index] = max(depth[index], last_depth + (family != last_family))
            last_depth, last_family = depth[index], family
        groups[int(depth[index]), *family].append(index)
    ordered = [groups[key] for key in sorted(groups, key=lambda key: key[0])]

    # Each layer lists its sources in the order in which the model defines them.
    every = [*given, *(names[index] for group in ordered for index in group)]
    positions = {name: position for position, name in enumerate(every)}
    position = np.zeros(len(depth), int)
    for index, name in names.items():
        if index != NONE:
            position[index] = positions[name]
    layers: list[Layer | GateLayer] = []
    for group in ordered:
        own, members = tuple(names[i] for i in group), [units[i] for i in group]
        if members[0].kind in GATES:
            columns = np.array([unit.sources for unit in members]).T.tolist()
            operands = tuple(tuple(names[i] for i in column) for column in columns)
            layers.append(GateLayer(own, cast(Any, members[0].kind), operands))
        else:
            layers.append(_sum_layer(own, members, position, every))
    return tuple(layers)


def _sum_layer(
    own: tuple[str, ...], units: Sequence[Unit], position: Array, every: Sequence[str]
) -> Layer:
    read = position[np.concatenate([unit.sources for unit in units])]
    is_source = np.zeros(len(every), bool)
    is_source[read] = True
    shape = len(units), int(is_source.sum())
    rows = np.repeat(np.arange(len(units)), [len(unit.sources) for unit in units])
    at = rows * shape[1] + (np.cumsum(is_source) - 1)[read]
    values = _narrowest(np.concatenate([unit.weights for unit in units]))
    if shape[0] * shape[1] > 8 * len(at):
        weights = Tensor.sparse(shape, at, values)
    else:
        matrix = np.zeros(shape, values.dtype)
        matrix.ravel()[at] = values
        weights = Tensor.of(matrix)
    summands = zip_longest(*(unit.biases for unit in units), fillvalue=0.0)
    biases = tuple(Tensor.of(_narrowest(as_array(row))) for row in summands if any(row))
    sources = tuple(every[i] for i in np.flatnonzero(is_source).tolist())
    return Layer(own, cast(Any, units[0].kind), sources, weights, biases)


def _narrowest(numbers: Array) -> Array:
    if numbers.dtype == object:
        return numbers
    with np.errstate(over="ignore"):
        narrower = (numbers.astype(dtype) for dtype in (np.float16, np.float32))
        return next((x for x in narrower if np.array_equal(x, numbers)), numbers)


def _numbered(prefix: str, indices: Iterable[int]) -> dict[int, str]:
    return {index: f"{prefix}{n}" for n, index in enumerate(indices, start=1)}
