"""Tracing a layer that states its own units, such as an ONNX `GRU` node."""

from collections.abc import Mapping, Sequence

import numpy as np

from rncproof.interop.layers import Layer, LayerWriter
from rncproof.interop.network import Array, input_names
from rncproof.interop.tracing.circuit import TracedGraph
from rncproof.interop.tracing.nodes import FOREIGN, NO_ROW, Value
from rncproof.network.model import AnyUnit, GateUnit


def run_layer(
    circuit: TracedGraph, layer: Layer, steps: Array, starts: Sequence[Value | None] = ()
) -> tuple[Array, list[Array]]:
    """From the nodes (time, batch, input) to every output, and to the last value of each state.

    `starts` has the axes (batch, neuron) for h and then for an LSTM's c. What is absent is zero.
    """
    writer, inputs = LayerWriter(keep_zeros=True), input_names(steps.shape[-1])
    names = writer.recurrent(layer, inputs)
    sizes = [*layer.state_sizes.values()]
    first = [
        circuit.lift(np.zeros(shape) if start is None else start).reshape(shape)
        for start, size in zip([*starts, None, None], sizes, strict=False)
        for shape in [(steps.shape[1], size)]
    ]
    states = run_units(circuit, writer.units, inputs, names, names, steps, np.hstack(first))
    return states[..., : layer.size], np.split(states[-1], np.cumsum(sizes[:-1], dtype=int), -1)


def run_units(
    circuit: TracedGraph,
    units: Sequence[AnyUnit],
    inputs: Sequence[str],
    state: Sequence[str],
    outputs: Sequence[str],
    steps: Array,
    starts: Array,
) -> Array:
    """The nodes (time, batch, output) of a step that is run from `starts` (batch, state)."""
    shared = circuit.shared
    lowered = [
        (unit.name, unit.kind, unit.operands, NO_ROW)
        if isinstance(unit, GateUnit)
        else (
            unit.name,
            unit.activation,
            (*unit.weights,),
            shared.row([*unit.weights.values()], unit.biases),
        )
        for unit in units
    ]

    def step(before: Mapping[str, int], letter: Sequence[int]) -> dict[str, int]:
        values = {**before, **dict(zip(inputs, letter, strict=True))}
        time = max(circuit.nodes[i].time for i in letter)
        read: dict[tuple[str, ...], tuple[int, ...]] = {}
        for name, kind, sources, row in lowered:
            if sources not in read:
                read[sources] = tuple(values[source] for source in sources)
            values[name] = circuit.node(kind, read[sources], row, time)
        return values | {name: values[name + "'"] for name in state}

    results = np.full((*steps.shape[:2], len(outputs)), FOREIGN)
    for word, start in enumerate(starts.tolist()):
        values = dict(zip(state, start, strict=True))
        for time, letter in enumerate(steps[:, word].tolist()):
            if FOREIGN in letter:
                break
            values = step(values, letter)
            results[time, word] = [values[name] for name in outputs]
    return results
