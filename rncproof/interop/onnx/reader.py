"""Reading an ONNX file, and running it in ONNX Runtime to compare the import with."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    TensorProto,
    external_data_helper,
    helper,
    inliner,
    numpy_helper,
)

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import note_input
from rncproof.interop.extras import blaming_the_file, summary
from rncproof.interop.network import (
    FLOAT32_ROUNDOFF,
    Array,
    ImportedNetwork,
    require_few_weights,
    roundoff,
)
from rncproof.interop.onnx.graph import RECURRENT, Graph, number_types, parse_graph
from rncproof.interop.onnx.inputs import REPEATING, OtherInputs, Port, find_roles
from rncproof.interop.onnx.lengths import TRACED_LENGTHS, LengthRecord, require_any_length
from rncproof.interop.onnx.operators import Constants
from rncproof.interop.onnx.tracer import Tracer, opset_of, require_known
from rncproof.interop.options import ImportOptions, skipped_indices
from rncproof.interop.tracing import graph as tracing
from rncproof.interop.tracing.graph import Traced, Value
from rncproof.interop.tracing.source import Feed, NoCellError, NoRecurrenceError, recover

Tensors = dict[str, Any]


class NoRuntimeError(Exception):
    """Says why not, as what follows "ONNX Runtime, which"."""


def read_onnx(data: bytes, path: str, options: ImportOptions) -> ImportedNetwork:
    with blaming_the_file("is not a valid ONNX file"):
        program = _Program(_load(data, path), options)
    program.settle_masks()
    network = _recovered(program, options)
    with blaming_the_file("depends on the word's length in a way that cannot be followed"):
        program.require_any_length()
    notes = [*network.assumptions, *program.notes()]
    try:
        program.session()
    except NoRuntimeError as obstacle:
        network = replace(network, runtime=None)
        notes.append(f"The import was not compared with ONNX Runtime, which {obstacle}.")
    # The runtime computes a file of float64 in float32.
    error_bound = max(roundoff(program.types), FLOAT32_ROUNDOFF)
    return replace(network, roundoff=error_bound, assumptions=tuple(notes))


def _recovered(program: "_Program", options: ImportOptions) -> ImportedNetwork:
    """Floats may be vectors or indices, and a refusal of one reading says nothing of the other."""
    feeds, errors = program.roles.feeds(), []
    for width in dict.fromkeys(feed.width for feed in feeds):
        try:
            alike = [feed for feed in feeds if feed.width == width]
            return recover(program, alike, "ONNX Runtime", options, TRACED_LENGTHS)
        except InputError as error:
            errors.append(error)
    cause = min(errors, key=lambda error: isinstance(error, NoRecurrenceError))
    raise InputError(f"{cause}{program.advice(cause) if isinstance(cause, NoCellError) else ''}")


def _load(data: bytes, path: str) -> ModelProto:
    model, folder = onnx.load_model_from_string(data), Path(path).absolute().parent
    stored = model.graph.initializer
    require_few_weights(sum(int(np.prod(x.dims)) for x in stored if len(x.dims) > 1))
    for tensor in filter(external_data_helper.uses_external_data, stored):
        note_input(folder / external_data_helper.ExternalDataInfo(tensor).location)
    with blaming_the_file("needs the file of weights that was exported beside it"):
        onnx.load_external_data_for_model(model, str(folder))
    return inliner.inline_local_functions(model) if model.functions else model


class _Program:
    def __init__(self, model: ModelProto, options: ImportOptions) -> None:
        whole = parse_graph(model.graph, opset_of(model))
        self.roles = find_roles(model.graph, whole)
        carried = self.roles.carried.values()
        self._outputs = [x for x in whole.outputs if x not in carried] or [*whole.outputs]
        if (wanted := options.get("output_name")) in whole.outputs:
            self._outputs = [str(wanted)]
        self._graph = whole.leading_to([*dict.fromkeys([*self._outputs, *carried])])
        require_known(self._graph)
        onnx.checker.check_model(model)
        self.types = number_types(model, self._graph)

        self._model, self._constants, self._skipped = model, Constants(), skipped_indices(options)
        self._others = OtherInputs(model, self._graph, self.roles, options)
        self._session: _Session | None = None
        # The way of feeding that was traced last, and its traces by the word's length.
        self._feed: Feed | None = None
        self._records: dict[int, LengthRecord] = {}

    def trace(self, graph: tracing.Graph, feed: Feed, word: Traced) -> Mapping[str, Value]:
        if feed != self._feed:
            self._feed, self._records = feed, {}
        self._records[graph.length] = record = LengthRecord()
        # An earlier trace may have multiplied out a start state, which later ones follow.
        self._constants.approximated.clear()
        tracer = Tracer(graph, self._constants, record)
        given: Tensors = self._others.values(feed, graph.length)
        given |= {start.name: graph.lift(given[start.name]) for start in self.roles.starts}

        def once(inputs: Tensors, letters: Array) -> Tensors:
            inputs = inputs | {self.roles.word.name: Traced(graph, letters)}
            results = tracer.run(self._graph, inputs, {})
            if any(isinstance(result, list) for result in results):
                raise InputError("has an output that is a sequence, and not a tensor")
            return dict(zip(self._graph.outputs, results, strict=True))

        return self._over_the_word(once, given, word.nodes)

    def run(self, feed: Feed, word: Array, changed: Tensors | None = None) -> Mapping[str, Array]:
        def once(inputs: Tensors, letters: Array) -> Tensors:
            own = {self.roles.word.name: letters.astype(self.roles.word.dtype)}
            return self.session().run(self._graph.outputs, inputs | own)

        length = word.shape[feed.axes.index("t")]
        if not length and any(
            node.kind in (*RECURRENT, "Scan") for node in self._graph.every_node()
        ):
            raise ValueError("these operators are not defined on no letters, and may crash")
        given = self._others.values(feed, length)
        return self._over_the_word(once, given | (changed or {}), word)

    def session(self) -> "_Session":
        self._session = self._session or _Session(self._model)
        return self._session

    def settle_masks(self) -> None:
        """A name does not say whether a mask marks letters, padding or new episodes."""
        fills = self._others.fills
        unknown = [flag for flag in self.roles.flags if flag.name not in fills]
        fills |= {flag.name: 0 for flag in unknown}
        read = set().union(*(node.reads for node in self._graph.nodes))
        for flag in (flag for flag in unknown if flag.name in read):
            found = {
                x for feed, x in product(self.roles.feeds(), (0, 1)) if self._pads(flag, feed, x)
            }
            if len(found) != 1 or len(unknown) > 1:
                raise InputError(
                    f"has the input {quoted(flag.name)}, which is not seen to be a mask of "
                    "padding, so its value is not known. Give the inputs of one run with example= "
                    "in Python, or export the network without that input"
                )
            fills[flag.name] = found.pop()

    def _pads(self, mask: Port, feed: Feed, fill: int) -> bool:
        """Whether the last letter matters if the mask has `fill` there, and otherwise does not."""
        length, axis = feed.length or 3, feed.axes.index("t")
        word = feed.filler(length, self._skipped)
        full = np.full_like(self._others.values(feed, length)[mask.name], fill)
        if full.shape[: axis + 1] != word.shape[: axis + 1] or self.roles.carried:
            return False
        cut, others = full.copy(), [word.copy(), word.copy()]
        cut.swapaxes(0, axis)[-1] = 1 - fill
        index = min(set(range(len(self._skipped) + 2)) - self._skipped - {word.flat[0]})
        # One of two opposite vectors gets past a ReLU.
        for other, size in zip(others, (4, -4), strict=True):
            vector = size * np.cos(np.arange(feed.width or 0))
            other.swapaxes(0, axis)[-1] = index if feed.width is None else vector

        def matters(values: Array) -> bool:
            first, *rest = (self.run(feed, x, {mask.name: values}) for x in (word, *others))
            return not all(np.array_equal(first[name], x[name]) for x in rest for name in x)

        try:
            return matters(full) and not matters(cut)
        except Exception:
            return False  # The runtime is missing, or the graph does not run in this shape.

    def require_any_length(self) -> None:
        if self._feed is not None and self._feed.length is None:
            require_any_length(self._records)

    def advice(self, error: NoCellError) -> str:
        kinds = {node.kind for node in self._graph.every_node()}
        if not self.roles.carried and kinds.isdisjoint(REPEATING):
            return (
                ". PyTorch keeps the recurrence of an nn.RNN, nn.GRU or nn.LSTM with "
                "torch.onnx.export(..., dynamo=False); or import the module itself"
            )
        if isinstance(error, NoRecurrenceError) and "carries no value" in str(error):
            return ". Its recurrent layer may lack batch_first=True, or have it wrongly"
        return ""

    def notes(self) -> Iterator[str]:
        yield from self._others.notes()
        yield from _runtime_notes(self._graph)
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
                given = given | {x: results[y] for x, y in self.roles.carried.items()}
        else:
            results = once(given, word)
        return {name: results[name] for name in self._outputs}


class _Session:
    """The runtime has no recurrent layer in float64 or with `layout=1`, so it gets a copy that
    computes in float32 and transposes."""

    def __init__(self, source: ModelProto) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise NoRuntimeError("is not installed") from None
        model = ModelProto()
        model.CopyFrom(source)
        for graph in _graphs(model.graph):
            _narrow(graph)
            _put_time_first(graph)
        # A library writes its own newest version, which the runtime may not know yet.
        needed = helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
        model.ir_version = min(model.ir_version, max(needed, 8))
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level, settings.intra_op_num_threads = 4, 1
        try:
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), settings, providers=["CPUExecutionProvider"]
            )
        except Exception as error:
            cause = summary(error).partition(":")[0]
            raise NoRuntimeError(f"cannot load the file ({cause})") from None

    def run(self, outputs: Sequence[str], inputs: Mapping[str, Array]) -> dict[str, Array]:
        narrow = {
            k: x.astype(np.float32) if x.dtype == np.float64 else x for k, x in inputs.items()
        }
        return dict(zip(outputs, self._session.run(list(outputs), narrow), strict=True))


def _runtime_notes(graph: Graph) -> Iterator[str]:
    """Where the specification leaves a choice, the import follows ONNX Runtime."""
    settings = [node.attributes for node in graph.every_node() if node.kind == "LSTM"]
    if any(x.get("input_forget") for x in settings):
        yield "As in ONNX Runtime, input_forget makes an LSTM's forget gate 1 − its input gate."
    if any("clip" in x for x in settings):
        yield "As in ONNX Runtime, clip bounds the sums of an LSTM's gates, and not its cell state."
    if any(node.kind == "Einsum" and len(node.inputs) > 2 for node in graph.every_node()):
        yield "An Einsum is taken to multiply its operands from left to right."


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == AttributeProto.GRAPH:
                yield from _graphs(attribute.g)


def _narrow(graph: GraphProto) -> None:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in (*graph.initializer, *(attribute.t for attribute in attributes)):
        if tensor.data_type == TensorProto.DOUBLE:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for attribute in attributes:
        if attribute.name in ("to", "dtype") and attribute.i == TensorProto.DOUBLE:
            attribute.i = TensorProto.FLOAT
    for value in (*graph.input, *graph.output, *graph.value_info):
        for declared in (value.type, value.type.sequence_type.elem_type):
            if declared.tensor_type.elem_type == TensorProto.DOUBLE:
                declared.tensor_type.elem_type = TensorProto.FLOAT


def _put_time_first(graph: GraphProto) -> None:
    """The runtime sorts the nodes itself, so new ones may stand last."""
    for node in [node for node in graph.node if node.op_type in RECURRENT]:
        for layout in (x for x in node.attribute if x.name == "layout" and x.i):
            layout.i, stem = 0, "|".join(node.output)
            for i, name in enumerate(node.input):
                # The word and the start states.
                if name and i in (0, 5, 6):
                    node.input[i] = turned = f"{stem} input {i}"
                    graph.node.append(
                        helper.make_node("Transpose", [name], [turned], perm=[1, 0, 2])
                    )
            for i, name in enumerate(node.output):
                if name:
                    node.output[i] = turned = f"{stem} output {i}"
                    order = [1, 0, 2] if i else [2, 0, 1, 3]
                    graph.node.append(helper.make_node("Transpose", [turned], [name], perm=order))
