"""Recovering the recurrent cell from a trace.

`fold` only proposes a cell, from the trace's last step. `verify` unrolls the proposal and requires
the very expressions that the program computed, in exact arithmetic.
"""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import cast

import numpy as np

from rncproof.errors import InputError
from rncproof.interop.network import (
    Array,
    Final,
    ImportedNetwork,
    Weight,
    exact,
    input_names,
    make_unit,
    relu_recurrence,
    unsupported,
)
from rncproof.interop.tracing.circuit import FINALS, FOREIGN, Node, TracedGraph
from rncproof.network.model import Activation, Unit


class WrongShapeError(InputError):
    """The program does not take a word in this shape. It may take it in another."""


class NoCellError(InputError):
    """The program is recurrent, but not one cell that is repeated."""


@dataclass(frozen=True)
class Trace:
    """A program's run on one word, which is one of `batch`. `width` is None for indices."""

    circuit: TracedGraph
    width: int | None
    output: Array
    batch: int = 1

    def positions(self) -> dict[int, list[int]]:
        """The flat positions in `output` of the word's outputs, by the last letter they read."""
        found: dict[int, list[int]] = {}
        for position, index in enumerate(self.output.ravel().tolist()):
            if index != FOREIGN:
                found.setdefault(self.circuit.nodes[index].time, []).append(position)
        if sum(map(len, found.values())) * self.batch != self.output.size:
            raise unsupported("an output that mixes the words of a batch")
        length = self.circuit.length
        if sorted(found) not in ([length - 1], list(range(length))):
            raise unsupported("an output that is neither the last step's nor one for each step")
        return found

    def outputs(self, time: int) -> tuple[list[int], Final | None]:
        """The nodes that are read after the letter at `time`, without a final softmax."""
        indices = self.output.ravel()[self.positions()[time]].tolist()
        nodes = [self.circuit.nodes[i] for i in indices]
        if not any(node.kind in FINALS for node in nodes):
            return indices, None
        kind, terms = nodes[0].kind, nodes[0].terms
        size = 1 if kind == "argmax" else len(terms)
        if [(n.kind, n.terms, n.value) for n in nodes] != [(kind, terms, i) for i in range(size)]:
            raise unsupported("a softmax or argmax that is not over exactly one step's outputs")
        return [source for source, _ in terms], cast(Final, kind)

    @property
    def input_count(self) -> int:
        table = self.circuit.embedding
        return self.width or (0 if table is None else table.shape[1])


def fold(trace: Trace) -> ImportedNetwork:
    nodes, last = trace.circuit.nodes, trace.circuit.length - 1
    outputs, final = trace.outputs(last)
    twins = _Twins(nodes)
    updates, early = _updates(nodes, outputs, twins, last)
    states = sorted(set(updates.values()))
    if any(nodes[i].kind == "relu" for i in states):
        raise relu_recurrence()
    step = _ancestors(nodes, states, last, early=early)
    readout = sorted(set(_ancestors(nodes, outputs, last, stop=states)) - set(states))
    read = {i for unit in readout for i, _ in nodes[unit].terms} | set(outputs)
    if any(nodes[i].kind in ("input", "token") or 0 <= nodes[i].time < last for i in read):
        raise unsupported("an output that reads anything but the last state, such as a pooling,")

    inputs = input_names(trace.input_count)
    state_names = _numbered("x", states)
    in_step = {i: inputs[int(nodes[i].value)] for i in step if nodes[i].kind == "input"}
    step = [i for i in step if i not in in_step]
    in_step |= _numbered("f", (i for i in step if i not in state_names))
    in_step |= {i: name + "'" for i, name in state_names.items()}
    in_step |= {before: state_names[after] for before, after in updates.items()}
    in_readout = state_names | _numbered("y", (i for i in dict.fromkeys(outputs) if i in readout))
    in_readout |= _numbered("r", [i for i in readout if i not in in_readout])
    start = {updates[i]: value for i, value in _start(nodes, step, twins, updates).items()}
    if not all(i in in_readout for i in outputs):
        raise unsupported("an output that does not depend on the word")
    return ImportedNetwork(
        inputs=inputs,
        state={name: start.get(i, Fraction(0)) for i, name in state_names.items()},
        step=tuple(_unit(nodes, i, in_step) for i in step),
        readout=tuple(_unit(nodes, i, in_readout) for i in readout),
        outputs=tuple(in_readout[i] for i in outputs),
        final=final,
        embedding=trace.circuit.embedding,
    )


def verify(network: ImportedNetwork, trace: Trace) -> None:
    circuit, wanted = trace.circuit, trace.positions()
    differs = NoCellError(
        f"on a word of length {circuit.length}, does not repeat one cell from a known start state"
    )
    if not np.array_equal(np.asarray(network.embedding), np.asarray(circuit.embedding)):
        raise differs
    state = {name: circuit.constant(value) for name, value in network.state.items()}
    expressions = _Expressions(circuit.nodes)
    for time in range(circuit.length):
        inputs = circuit.inputs(time, range(len(network.inputs)))
        values = state | dict(zip(network.inputs, inputs, strict=True))
        circuit.apply(network.step, values, time)
        state = {name: values[name + "'"] for name in state}
        if time in wanted:
            values = dict(state)
            circuit.apply(network.readout, values, time)
            theirs, final = trace.outputs(time)
            ours = [values[name] for name in network.outputs]
            if final != network.final or expressions.of(ours) != expressions.of(theirs):
                raise differs


class _Twins:
    """Finds the node that plays the same part in another step: same weights, same rank."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        shapes: dict[Hashable, int] = {}
        seen: Counter[tuple[int, int]] = Counter()
        self._parts: list[tuple[int, int]] = []
        self._nodes: dict[tuple[int, tuple[int, int]], int] = {}
        for index, node in enumerate(nodes):
            terms = tuple(
                (self._parts[i][0] if nodes[i].time == node.time else None, weight)
                for i, weight in node.terms
            )
            shape = shapes.setdefault((node.kind, node.value, node.biases, terms), len(shapes))
            self._parts.append((shape, seen[node.time, shape]))
            seen[node.time, shape] += 1
            self._nodes[node.time, self._parts[index]] = index

    def at(self, time: int, index: int) -> int | None:
        return self._nodes.get((time, self._parts[index]))


class _Expressions:
    """Numbers the nodes so that two get one number only if they are the same function."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._numbers: list[int] = []
        self._forms: dict[Hashable, int] = {}
        self._constants: dict[int, Weight] = {}

    def of(self, indices: Iterable[int]) -> list[int]:
        for node in self._nodes[len(self._numbers) :]:
            form = self._form(node)
            self._numbers.append(self._forms.setdefault(form, len(self._forms)))
            if isinstance(form, float | Fraction):
                self._constants[self._numbers[-1]] = form
        return [self._numbers[i] for i in indices]

    def _form(self, node: Node) -> Hashable:
        """A number, if the node has a rational value that no letter changes."""
        if node.kind == "constant":
            return node.value
        if node.kind in ("foreign", "token", "input"):
            return node
        bias = sum(map(exact, node.biases), Fraction(0))
        weights: dict[int, Weight] = {}
        for source, weight in node.terms:
            number = self._numbers[source]
            if not weight:
                continue
            if number in self._constants:
                bias += exact(weight) * exact(self._constants[number])
            elif number in weights:
                weights[number] = exact(weights[number]) + exact(weight)
            else:
                weights[number] = weight
        terms = frozenset((n, w.as_integer_ratio()) for n, w in weights.items() if w)
        if not terms and (node.kind in ("linear", "relu") or (node.kind == "tanh" and not bias)):
            return max(bias, Fraction(0)) if node.kind == "relu" else bias
        return node.kind, bias, terms


def _ancestors(
    nodes: Sequence[Node],
    roots: Iterable[int],
    time: int,
    stop: Iterable[int] = (),
    early: Container[int] = (),
) -> list[int]:
    """The nodes of one step that the roots read, in the order in which they were computed."""
    found, pending = set(stop), list(roots)
    while pending:
        index = pending.pop()
        if index not in found and (nodes[index].time == time or index in early):
            found.add(index)
            pending += (source for source, _ in nodes[index].terms)
    return sorted(found)


def _updates(
    nodes: Sequence[Node], outputs: list[int], twins: _Twins, last: int
) -> tuple[dict[int, int], set[int]]:
    """For each value that the last step takes from the one before, the node of its next value.

    Also the last step's early units, which read only the old state and so bear its time.
    """
    updates: dict[int, int] = {}
    early: set[int] = set()
    while True:
        step = _ancestors(nodes, [*outputs, *updates.values()], last, early=early)
        read = {i for unit in step for i, _ in nodes[unit].terms if 0 <= nodes[i].time < last}
        if not read:
            raise unsupported("an output that does not read the recurrent state")
        if read <= updates.keys() | early:
            return updates, early
        for index in read:
            if nodes[index].time != last - 1 or nodes[index].kind == "input":
                raise unsupported("reading earlier steps, as pooling or a reverse layer does,")
            sources = [nodes[i] for i, _ in nodes[index].terms]
            if (twin := twins.at(last, index)) is not None:
                updates[index] = twin
            elif all(x.time in (-1, last - 1) and x.kind != "input" for x in sources):
                early.add(index)
            else:
                raise NoCellError("does not use the same weights for every letter of a word")


def _start(
    nodes: Sequence[Node], step: Iterable[int], twins: _Twins, carried: Container[int]
) -> dict[int, Fraction]:
    """The constants that the first step reads where the last one reads a carried value."""
    start = {}
    pairs = {(index, first) for index in step if (first := twins.at(0, index)) is not None}
    while pairs:
        late, first = pairs.pop()
        if late in carried and nodes[first].kind == "constant":
            start[late] = exact(nodes[first].value)
        for (source, _), (twin, _) in zip(nodes[late].terms, nodes[first].terms, strict=False):
            if nodes[twin].time < 0:
                pairs.add((source, twin))
    return start


def _numbered(prefix: str, indices: Iterable[int]) -> dict[int, str]:
    return {index: f"{prefix}{n}" for n, index in enumerate(indices, start=1)}


def _unit(nodes: Sequence[Node], index: int, names: Mapping[int, str]) -> Unit:
    node = nodes[index]
    biases, terms = list(node.biases), []
    for source, weight in node.terms:
        if nodes[source].kind == "constant":
            biases.append(exact(weight) * exact(nodes[source].value))
        elif source in names:
            terms.append((names[source], weight))
        else:
            raise NoCellError("has a layer that reads neither the letter nor the state")
    return make_unit(names[index], cast(Activation, node.kind), biases, terms)
