"""The values of a graph's inputs beside the word: start states, lengths and masks."""

import json
from collections.abc import Iterator, Mapping
from fractions import Fraction

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.layers import start_values
from rncproof.interop.network import Array
from rncproof.interop.onnx.constants import Constants
from rncproof.interop.onnx.graph import Graph
from rncproof.interop.onnx.inputs import Roles, start_inputs
from rncproof.interop.onnx.lengths import LengthRecord
from rncproof.interop.onnx.tracer import Tracer
from rncproof.interop.options import ImportOptions, numbers, skipped_indices
from rncproof.interop.tracing.circuit import Shared, TracedGraph
from rncproof.interop.tracing.nodes import Traced
from rncproof.interop.tracing.program import Feed

# Entry k of the start states is followed through the graph as this number plus k.
_MARK = 4096.5


class OtherInputs:
    def __init__(
        self,
        graph: Graph,
        roles: Roles,
        constants: Constants,
        metadata: Mapping[str, str],
        options: ImportOptions,
    ) -> None:
        self._graph, self._roles, self._constants = graph, roles, constants
        self._skipped = skipped_indices(options)
        self._start, self._origin = None, "zero"
        if (start := options.get("start")) is not None:
            if not roles.starts:
                raise InputError(
                    "--start does not apply, as the start state is not one of its inputs"
                )
            self._start, self._origin = numbers(start, "start"), "as given"
        elif roles.carried and "start" in metadata:
            self._start = tuple(map(Fraction, json.loads(metadata["start"])))
            self._origin = "that of the file's metadata"
        self._states: dict[Feed, dict[str, Array]] = {}

    def values(self, feed: Feed, length: int) -> dict[str, Array]:
        if feed not in self._states:
            self._states[feed] = self._start_states(feed)
        return self._extents(feed, length) | self._states[feed]

    def notes(self) -> Iterator[str]:
        if names := ", ".join(quoted(start.name) for start in self._roles.starts):
            yield f"The start state {names} is {self._origin}."
        yield from (
            f"The input {quoted(x.name)} is the word's length." for x in self._roles.lengths
        )
        yield from (f"The input {quoted(x.name)} is 1 at each letter." for x in self._roles.masks)

    def _extents(self, feed: Feed, length: int) -> dict[str, Array]:
        """The inputs that say where the word ends."""
        sizes = [{"b": feed.batch, "t": length, "f": 1}[axis] for axis in feed.axes]
        masks = {x.name: np.ones((*sizes, 1)[: len(x.sizes)], x.dtype) for x in self._roles.masks}
        lengths = {
            x.name: np.full(x.shape(feed.batch), length, x.dtype) for x in self._roles.lengths
        }
        return lengths | masks

    def _start_states(self, feed: Feed) -> dict[str, Array]:
        starts = self._roles.starts
        shapes = [start.shape(feed.batch) for start in starts]
        # A start state has the axes (layer, batch, neuron), or lacks some of them.
        of_one_word = [(*shape[:-2], 1, shape[-1]) if len(shape) > 1 else shape for shape in shapes]
        counts = [int(np.prod(shape)) for shape in of_one_word]

        def filled(values: Array) -> dict[str, Array]:
            parts = np.split(values, np.cumsum(counts))
            return {
                start.name: np.broadcast_to(parts[i].reshape(of_one_word[i]), shapes[i])
                for i, start in enumerate(starts)
            }

        values = np.array(start_values(self._start, sum(counts)), dtype=np.float64)
        if len(set(values)) > 1:
            marks = filled(_MARK + np.arange(len(values), dtype=np.float32))
            if len(order := self._layer_order(feed, marks, len(values))) == len(values):
                values[order] = values.copy()
            elif len(starts) > 1:
                raise InputError(
                    "--start can only be one number here, as the graph does not show "
                    "which layer each entry of its start states belongs to"
                )
        states = filled(values)
        return {start.name: states[start.name].astype(start.dtype) for start in starts}

    def _layer_order(self, feed: Feed, marks: Mapping[str, Array], count: int) -> list[int]:
        """The entries of the start states as the layers take them, an LSTM's h before its c."""
        names = [name for node in self._graph.nodes for name in start_inputs(node) if name]
        if not names:
            return []
        circuit = TracedGraph(feed.length or 1, self._skipped, Shared())
        word = circuit.word(feed.width)
        letters = feed.arrange(word, word)
        if self._roles.carried:
            letters = letters.reshape(self._roles.word.shape(feed.batch))
        given = {**self._extents(feed, circuit.length), **marks}
        tracer = Tracer(circuit, self._constants, LengthRecord())
        graph = self._graph.leading_to(names)
        taken = tracer.run(graph, {**given, self._roles.word.name: Traced(letters)}, {})
        met = (x - _MARK for part in taken if isinstance(part, np.ndarray) for x in part.flat)
        return [int(k) for k in dict.fromkeys(met) if k in range(count)]
