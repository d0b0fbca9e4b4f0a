"""Choosing among a program's outputs, and reading the chosen one when the program really runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.network import Array
from rncproof.interop.tracing.circuit import TracedGraph
from rncproof.interop.tracing.nodes import FOREIGN, Traced, Value, ancestors
from rncproof.interop.tracing.program import Feed, Program
from rncproof.interop.tracing.shapes import twins
from rncproof.interop.tracing.trace import Trace


def choose_output(circuit: TracedGraph, outputs: Mapping[str, Value], wanted: str | None) -> str:
    """Many networks return their state beside their logits."""
    listed = ", ".join(map(quoted, outputs))
    if wanted is not None:
        if str(wanted) not in outputs:
            raise InputError(f"--output-name: {quoted(str(wanted))} is not one of {listed}")
        return str(wanted)
    nodes, last = circuit.nodes, circuit.length - 1
    latest = {
        name: {i for i in value.nodes.ravel().tolist() if nodes[i].time == last}
        for name, value in outputs.items()
        if isinstance(value, Traced)
    }
    if not latest:
        raise InputError("has no output that is computed from the word by tensor operations")
    if len(latest) == 1:
        return next(iter(latest))
    next_value = twins(nodes, last)
    read = ancestors(nodes, set().union(*latest.values()), lambda i: nodes[i].time >= last - 1)
    states = {next_value[i] for i in read if i in next_value}
    heads = [name for name, own in latest.items() if not own or not own <= states]
    if len(heads) > 1:
        raise InputError(f"has the outputs {listed}; choose one with --output-name")
    # A head may be fed back as well. Unlike a state, it is a plain sum.
    sums = [name for name, own in latest.items() if _is_plain_sum(circuit, min(own, default=0))]
    return next(iter(heads or sums or latest))


def _is_plain_sum(circuit: TracedGraph, index: int) -> bool:
    node = circuit.nodes[index]
    if node.kind == "linear" and node.row.merges:
        summands = (i for i in node.sources if circuit.nodes[i].kind != "constant")
        return all(_is_plain_sum(circuit, i) for i in summands)
    return node.kind == "linear" and all(circuit.nodes[i].kind != "product" for i in node.sources)


@dataclass(frozen=True)
class LastOutput:
    """Finds a word's last output in a result of any length, where the trace has it."""

    program: Program
    feed: Feed
    name: str
    trace: Trace

    def of_word(self, word: Array) -> Array:
        output = self.program.run(self.feed, self.feed.arrange(word, word))[self.name]
        own = self._last_step(self.trace.output, self.trace.circuit.length) != FOREIGN
        return np.asarray(self._last_step(output, len(word))[own], dtype=np.float64)

    def of_batch(self, words: Array) -> Array:
        """A guess: the trace does not show where a larger batch has each word."""
        feed, (count, length) = replace(self.feed, batch=len(words)), words.shape[:2]
        output = self.program.run(feed, feed.batched(words))[self.name]
        if len(self.trace.positions) > 1:
            by_word = feed.axes[0] == "b"
            output = (
                output.reshape(count, length, -1)[:, -1]
                if by_word
                else output.reshape(length, -1)[-1]
            )
        return np.asarray(output, dtype=np.float64).reshape(count, -1)

    def _last_step(self, output: Array, length: int) -> Array:
        positions = self.trace.positions
        if len(positions) == 1:
            return output.ravel()
        return output.reshape(-1, length, positions[1][0] - positions[0][0])[:, -1].ravel()
