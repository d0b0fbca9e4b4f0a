"""Finding out how a program takes a word, and which network it then is."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import summary
from rncproof.interop.network import Array, ImportedNetwork, Runtime
from rncproof.interop.options import ImportOptions, skipped_indices
from rncproof.interop.tracing.circuit import FOREIGN, Traced, TracedGraph, Value
from rncproof.interop.tracing.folding import NoCellError, Trace, WrongShapeError, fold, verify

# The cell is read off the first of these traces, which needs three steps: the first step may have
# its start state folded in, and two others show the recurrence.
_TRACED_LENGTHS = (4, 1, 2, 7)
_COMPARED_LENGTHS: tuple[int, ...] = (1, 2, 3, 5, 8, 13, 40, 300)
_AXES = {"b": "batch", "t": "time", "f": "input"}


@dataclass(frozen=True)
class Feed:
    """A way to pass a word: `axes` orders b(atch), t(ime) and f(eatures). No `width`: indices."""

    axes: str
    width: int | None
    batch: int = 1
    # The only length that the program takes, if it is fixed.
    length: int | None = None

    def arrange(self, word: Array, others: Array) -> Array:
        """The batch of `word`, with `others` in the remaining places."""
        rows = np.stack([word, *[others] * (self.batch - 1)])
        if "f" not in self.axes:
            rows = rows.reshape(self.batch, len(word))
        if "b" not in self.axes:
            return np.asarray(rows[0])
        return rows if self.axes[0] == "b" else np.ascontiguousarray(rows.swapaxes(0, 1))

    def __str__(self) -> str:
        kind = "indices" if self.width is None else "vectors"
        return f"{kind} with the axes ({', '.join(_AXES[axis] for axis in self.axes)})"


class Program(Protocol):
    """Both methods give the outputs by name."""

    def trace(self, circuit: TracedGraph, feed: Feed, word: Traced) -> Mapping[str, Value]: ...

    def run(self, feed: Feed, word: Array) -> Mapping[str, Array]: ...


def recover(
    program: Program, feeds: Iterable[Feed], runtime: str, options: ImportOptions
) -> ImportedNetwork:
    """Under the wrong axes a recurrence runs across words, so at most one order can succeed."""
    refusal: InputError | None = None
    misfits: list[str] = []
    for feed in feeds:
        # Without its batch axis, a program that was refused may do something else altogether.
        if refusal is not None and "b" not in feed.axes:
            continue
        try:
            return _recover(program, feed, runtime, options)
        except WrongShapeError as error:
            misfits.append(f"given {feed}, it {error}")
        except InputError as error:
            refusal = refusal or error
    if refusal is not None:
        raise refusal
    raise NoCellError(
        "does not run a recurrence over a whole word, in any usual shape: "
        + "; ".join(list(dict.fromkeys(misfits))[:2])
    )


def _recover(program: Program, feed: Feed, runtime: str, options: ImportOptions) -> ImportedNetwork:
    def traced(length: int) -> tuple[TracedGraph, Mapping[str, Value]]:
        circuit = TracedGraph(length, skipped_indices(options))
        word = circuit.word(feed.width)
        batch = Traced(feed.arrange(word, np.full_like(word, FOREIGN)))
        try:
            return circuit, program.trace(circuit, feed, batch)
        except InputError:
            raise
        except Exception as error:
            # The program is the user's, and may raise anything on a shape that it does not expect.
            raise WrongShapeError(f"fails at length {length} ({summary(error)})") from None

    lengths = _TRACED_LENGTHS if feed.length is None else (max(feed.length, 3), feed.length)
    circuit, outputs = traced(lengths[0])
    if not circuit.is_recurrent():
        raise WrongShapeError("carries no value from one letter to the next")
    name = _choose(circuit, outputs, options.get("output_name"))
    first = Trace(circuit, feed.width, circuit.lift(outputs[name]), feed.batch)
    network = fold(first)
    verify(network, first)
    for length in sorted(set(lengths) - {lengths[0]}):
        try:
            circuit, more = traced(length)
        except WrongShapeError as error:
            raise NoCellError(f"given {feed}, it {error}") from None
        if name not in more:
            raise InputError(f"has no output {quoted(name)} on a word of length {length}")
        verify(network, Trace(circuit, feed.width, circuit.lift(more[name]), feed.batch))

    last = _last_output(first)

    def forward(word: Array) -> Array:
        return last(program.run(feed, feed.arrange(word, word))[name], len(word))

    if feed.length is None:
        seen, compared = f"on words of up to {max(lengths)} letters", _COMPARED_LENGTHS
    else:
        seen, compared = f"on its fixed length of {feed.length}", (feed.length,) * 4
    assumptions = [f"The source takes {feed}, and does at any length what was traced {seen}."]
    if len(outputs) > 1:
        assumptions.append(f"The label is read from the source's output {quoted(name)}.")
    return replace(
        network, runtime=Runtime(runtime, forward, compared), assumptions=tuple(assumptions)
    )


def _choose(circuit: TracedGraph, outputs: Mapping[str, Value], wanted: str | None) -> str:
    """Many networks return their state beside their logits."""
    listed = ", ".join(map(quoted, outputs))
    if wanted is not None:
        if str(wanted) not in outputs:
            raise InputError(f"--output-name: {quoted(str(wanted))} is not one of {listed}")
        return str(wanted)
    traced = {name: value for name, value in outputs.items() if isinstance(value, Traced)}
    if not traced:
        raise InputError("has no output that is computed from the word by tensor operations")
    heads = [name for name, value in traced.items() if not _is_state(circuit, value)]
    if len(heads) > 1:
        raise InputError(f"has the outputs {listed}; choose one with --output-name")
    return next(iter(heads or traced))


def _is_state(circuit: TracedGraph, value: Traced) -> bool:
    nodes = [circuit.nodes[i] for i in value.nodes.ravel().tolist()]
    return circuit.kinds(value) <= {"tanh", "sigmoid"} and all(
        any(circuit.nodes[source].time < node.time for source, _ in node.terms)
        for node in nodes
        if node.time > 0
    )


def _last_output(trace: Trace) -> Callable[[Array, int], Array]:
    """Finds the word's last output in a result of any length, where the trace has it."""
    positions = trace.positions()

    def last_step(output: Array, length: int) -> Array:
        if len(positions) == 1:
            return output.ravel()
        return output.reshape(-1, length, positions[1][0] - positions[0][0])[:, -1].ravel()

    def select(output: Array, length: int) -> Array:
        own = last_step(trace.output, trace.circuit.length) != FOREIGN
        return np.asarray(last_step(output, length)[own], dtype=np.float64)

    return select
