"""Reading an ONNX file."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
from onnx import ModelProto, external_data_helper, inliner

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import note_input
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.network import FLOAT32_ROUNDOFF, Array, ImportedNetwork, roundoff
from rncproof.interop.onnx.constants import Constants
from rncproof.interop.onnx.graph import parse_graph
from rncproof.interop.onnx.inputs import REPEATING, find_roles
from rncproof.interop.onnx.known import number_types, opset_of, require_known
from rncproof.interop.onnx.lengths import LengthRecord, require_any_length
from rncproof.interop.onnx.runtime import NoRuntimeError, Session, runtime_notes
from rncproof.interop.onnx.starts import OtherInputs
from rncproof.interop.onnx.tracer import Tracer
from rncproof.interop.options import ImportOptions
from rncproof.interop.tracing.circuit import TracedGraph
from rncproof.interop.tracing.nodes import Traced, Value
from rncproof.interop.tracing.program import Feed
from rncproof.interop.tracing.recovery import recover
from rncproof.interop.tracing.trace import NoCellError

Tensors = dict[str, Any]


def read_onnx(data: bytes, path: str, options: ImportOptions) -> ImportedNetwork:
    with blaming_the_file("is not a valid ONNX file"):
        program = _OnnxProgram(_load(data, path), options)
    try:
        network = recover(program, program.roles.feeds(), "ONNX Runtime", options)
    except NoCellError as error:
        if not program.is_unrolled:
            raise
        raise InputError(
            f"{error}. PyTorch keeps the recurrence of an nn.RNN, nn.GRU or nn.LSTM with "
            "torch.onnx.export(..., dynamo=False); or import the module itself"
        ) from None
    with blaming_the_file("depends on the word's length in a way that cannot be followed"):
        program.require_any_length()
    notes = [*network.assumptions, *program.notes()]
    try:
        program.open_session()
    except NoRuntimeError as obstacle:
        network = replace(network, runtime=None)
        notes.append(f"The import was not compared with ONNX Runtime, which {obstacle}.")
    # The runtime computes a file of float64 in float32.
    error_bound = max(roundoff(program.types), FLOAT32_ROUNDOFF)
    return replace(network, roundoff=error_bound, assumptions=tuple(notes))


def _load(data: bytes, path: str) -> ModelProto:
    model, folder = onnx.load_model_from_string(data), Path(path).absolute().parent
    for tensor in filter(external_data_helper.uses_external_data, model.graph.initializer):
        note_input(folder / external_data_helper.ExternalDataInfo(tensor).location)
    with blaming_the_file("needs the file of weights that was exported beside it"):
        onnx.load_external_data_for_model(model, str(folder))
    if model.functions:
        model = inliner.inline_local_functions(model)
    return model


class _OnnxProgram:
    def __init__(self, model: ModelProto, options: ImportOptions) -> None:
        opset, whole = opset_of(model), parse_graph(model.graph)
        self.roles = find_roles(model.graph, whole)
        carried = self.roles.carried.values()
        self._outputs = [x for x in whole.outputs if x not in carried] or [*whole.outputs]
        if (wanted := options.get("output_name")) in whole.outputs:
            self._outputs = [str(wanted)]
        self._graph = whole.leading_to([*dict.fromkeys([*self._outputs, *carried])])
        require_known(self._graph, opset)
        onnx.checker.check_model(model)
        self.types = number_types(model, self._graph)

        self._model, self._constants = model, Constants(opset)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        self._others = OtherInputs(self._graph, self.roles, self._constants, metadata, options)
        # The way of feeding that was traced last, and its traces by the word's length.
        self._feed: Feed | None = None
        self._records: dict[int, LengthRecord] = {}

    @property
    def is_unrolled(self) -> bool:
        kinds = {node.kind for node in self._graph.every_node()}
        return not self.roles.carried and kinds.isdisjoint(REPEATING)

    def trace(self, circuit: TracedGraph, feed: Feed, word: Traced) -> Mapping[str, Value]:
        if feed != self._feed:
            self._feed, self._records = feed, {}
        self._records[circuit.length] = record = LengthRecord()
        # An earlier trace may have multiplied out a start state, which later ones follow.
        self._constants.approximated.clear()
        tracer = Tracer(circuit, self._constants, record)
        given: Tensors = self._others.values(feed, circuit.length)
        for start in self.roles.starts:
            given[start.name] = Traced(circuit.lift(given[start.name]))

        def once(inputs: Tensors, letters: Array) -> Tensors:
            results = tracer.run(self._graph, {**inputs, self.roles.word.name: Traced(letters)}, {})
            if any(isinstance(result, list) for result in results):
                raise InputError("has an output that is a sequence, and not a tensor")
            return dict(zip(self._graph.outputs, results, strict=True))

        return self._over_the_word(once, given, word.nodes)

    def open_session(self) -> None:
        self._session = Session(self._model)

    def run(self, feed: Feed, word: Array) -> Mapping[str, Array]:
        def once(inputs: Tensors, letters: Array) -> Tensors:
            own = {self.roles.word.name: letters.astype(self.roles.word.dtype)}
            return self._session.run(self._graph.outputs, inputs | own)

        given = self._others.values(feed, word.shape[feed.axes.index("t")])
        return self._over_the_word(once, given, word)

    def require_any_length(self) -> None:
        if self._feed is not None and self._feed.length is None:
            require_any_length(self._records)

    def notes(self) -> Iterator[str]:
        yield from self._others.notes()
        if self.roles.carried:
            pairs = (f"{quoted(y)} as {quoted(x)}" for x, y in self.roles.carried.items())
            yield f"The source takes one letter at a time, and gets back {', '.join(pairs)}."
        yield from runtime_notes(self._graph)
        if kinds := ", ".join(sorted(self._constants.approximated)):
            yield (
                f"The weights that the graph computes ({kinds}) are taken as the import rounds "
                "them; a runtime may differ in their last bits."
            )

    def _over_the_word(
        self, once: Callable[[Tensors, Array], Tensors], given: Tensors, word: Array
    ) -> Tensors:
        """`once` runs the graph, which takes the whole word or one letter."""
        if self.roles.carried:
            for letter in word:
                results = once(given, letter.reshape(self.roles.word.shape(len(letter))))
                given = {x: results[y] for x, y in self.roles.carried.items()}
        else:
            results = once(given, word)
        return {name: results[name] for name in self._outputs}
