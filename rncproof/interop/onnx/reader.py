"""Reading an ONNX file."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, ValueInfoProto, helper, inliner

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import blaming_the_file, summary
from rncproof.interop.layers import start_values
from rncproof.interop.network import Array, ImportedNetwork, roundoff, unsupported
from rncproof.interop.onnx.operators import Tracer, needed, nested, require_known
from rncproof.interop.options import ImportOptions, numbers
from rncproof.interop.tracing.circuit import Traced, TracedGraph, Value
from rncproof.interop.tracing.folding import NoCellError
from rncproof.interop.tracing.recovery import Feed, recover

# Before it, Add and Mul broadcast by other rules.
_OLDEST_OPSET = 7
# The positions of `sequence_lens` and `initial_h` among the inputs of an RNN node.
_LENGTHS, _START = 4, 5


def read_onnx(data: bytes, path: str, options: ImportOptions) -> ImportedNetwork:
    with blaming_the_file("is not a valid ONNX file"):
        program = _Program(_load(data, path), options)
        feeds = list(program.feeds())
    try:
        network = recover(program, feeds, "ONNX Runtime", options)
    except NoCellError as error:
        if any(node.op_type == "RNN" for node in program.nodes):
            raise
        raise InputError(
            f"{error}. PyTorch keeps the recurrence of an nn.RNN with "
            "torch.onnx.export(..., dynamo=False); or import the module itself"
        ) from None
    notes = [program.start_note()] if program.starts else []
    if (obstacle := program.open_session()) is not None:
        network = replace(network, runtime=None)
        notes.append(f"The import was not compared with ONNX Runtime, which {obstacle}.")
    return replace(network, roundoff=program.roundoff(), assumptions=(*network.assumptions, *notes))


def _load(data: bytes, path: str) -> ModelProto:
    model = onnx.load_model_from_string(data)
    with blaming_the_file("needs the file of weights that was exported beside it"):
        onnx.load_external_data_for_model(model, str(Path(path).absolute().parent))
    if model.functions:
        model = inliner.inline_local_functions(model)
    return model


class _Program:
    def __init__(self, model: ModelProto, options: ImportOptions) -> None:
        self._model, graph = model, model.graph
        self._outputs = [output.name for output in graph.output]
        if options.get("output_name") in self._outputs:
            self._outputs = [str(options["output_name"])]
        self.nodes = needed(graph, self._outputs)
        require_known(self.nodes)
        onnx.checker.check_model(model)
        self._opset = max(o.version for o in model.opset_import if o.domain in ("", "ai.onnx"))
        if self._opset < _OLDEST_OPSET:
            raise unsupported(f"opset {self._opset}, which is older than {_OLDEST_OPSET},")

        inputs = [x for x in graph.input if x.name not in {t.name for t in graph.initializer}]
        to_input, to_lengths, to_start = (self._reaching(graph, i) for i in (0, _LENGTHS, _START))
        others = [x for x in inputs if len(inputs) > 1 and x.name not in to_input]
        self._lengths = [x for x in others if x.name in to_lengths]
        self.starts = [x for x in others if x.name in to_start - to_lengths]
        words = [x for x in inputs if x not in self._lengths and x not in self.starts]
        if len(words) != 1:
            raise InputError(
                f"has the inputs {', '.join(quoted(x.name) for x in inputs) or 'none'}, but beside "
                "the word only an RNN node's start state and lengths can be inputs; "
                "PyTorch writes that node with torch.onnx.export(..., dynamo=False)"
            )
        self._word = words[0]
        start = options.get("start")
        if start is not None and not self.starts:
            raise InputError("--start does not apply, as the start state is not one of its inputs")
        self._start = None if start is None else numbers(start, "start")
        self._session: Any = None

    def feeds(self) -> Iterator[Feed]:
        sizes = _sizes(self._word)
        real = _dtype(self._word).kind not in "iu"
        layouts = {1: ["t"], 2: ["bt", "tb"], 3: ["btf", "tbf"]}.get(len(sizes), [])
        ways: list[tuple[str, int | None]] = []
        if real and len(sizes) > 1 and sizes[-1]:
            ways += [(axes, sizes[-1]) for axes in (layouts if len(sizes) == 3 else ["tf"])]
        if len(sizes) < 3:
            # Converters from Keras pass indices as floats.
            ways += [(axes, width) for width in ([None, 1] if real else [None]) for axes in layouts]
        if not ways:
            raise InputError(
                f"its input {quoted(self._word.name)} must hold indices with 1 or 2 axes, "
                "or vectors of a fixed width with 2 or 3"
            )
        for axes, width in ways:
            size = dict(zip(axes, sizes, strict=True))
            yield Feed(axes, width, size.get("b") or 1, size["t"])

    def trace(self, circuit: TracedGraph, feed: Feed, word: Traced) -> Mapping[str, Value]:
        given: dict[str, Value] = {**self._beside(feed, circuit.length), self._word.name: word}
        for start in self.starts:
            given[start.name] = Traced(circuit.lift(given[start.name]))
        tracer = Tracer(circuit, self._opset, any_length=feed.length is None)
        results = tracer.graph(self._model.graph, given, self._outputs)
        return dict(zip(self._outputs, results, strict=True))

    def run(self, feed: Feed, word: Array) -> Mapping[str, Array]:
        given = self._beside(feed, word.shape[feed.axes.index("t")])
        given[self._word.name] = word.astype(_dtype(self._word))
        return dict(zip(self._outputs, self._session.run(self._outputs, given), strict=True))

    def open_session(self) -> str | None:
        """Says why not, if the runtime cannot be had. It lacks RNN in float64, for one."""
        try:
            import onnxruntime
        except ImportError:
            return "is not installed"
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level, settings.intra_op_num_threads = 4, 1
        try:
            self._session = onnxruntime.InferenceSession(
                self._model.SerializeToString(), settings, providers=["CPUExecutionProvider"]
            )
        except Exception as error:
            return f"cannot load the file ({summary(error).partition(':')[0]})"
        if any(node.op_type == "RNN" for node in self.nodes) and self.roundoff() < 2.0**-50:
            return "has no RNN in float64"
        return None

    def roundoff(self) -> float:
        graph = self._model.graph
        kinds = [tensor.data_type for tensor in graph.initializer]
        kinds += (x.type.tensor_type.elem_type for x in (*graph.input, *graph.output))
        kinds += (a.i for node in nested(self.nodes) for a in node.attribute if a.name == "to")
        return roundoff(helper.tensor_dtype_to_np_dtype(kind) for kind in kinds if kind)

    def start_note(self) -> str:
        names = ", ".join(quoted(start.name) for start in self.starts)
        return f"The start state {names} is {'zero' if self._start is None else 'as given'}."

    def _beside(self, feed: Feed, length: int) -> dict[str, Array]:
        """The inputs other than the word."""
        given = {x.name: np.full(feed.batch, length, _dtype(x)) for x in self._lengths}
        shapes = [[size or feed.batch for size in _sizes(start)] for start in self.starts]
        # A start state has the axes (layer, batch, neuron), or lacks some of them.
        own = [[*shape[:-2], 1, shape[-1]] if len(shape) > 1 else shape for shape in shapes]
        counts = [int(np.prod(shape)) for shape in own]
        values = np.array(start_values(self._start, sum(counts)), dtype=np.float64)
        parts = np.split(values, np.cumsum(counts))
        for start, shape, one, part in zip(self.starts, shapes, own, parts, strict=False):
            given[start.name] = np.broadcast_to(part.reshape(one), shape).astype(_dtype(start))
        return given

    def _reaching(self, graph: GraphProto, position: int) -> set[str]:
        """The tensors whose values, and not just shapes, reach this input of an RNN node."""
        recurrent = [node for node in self.nodes if node.op_type == "RNN"]
        found = {name for node in recurrent for name in node.input[position : position + 1]}
        for node in reversed(graph.node):
            if node.op_type not in ("Shape", "Size", "RNN") and found.intersection(node.output):
                found.update(name for name in node.input if name)
        return found


def _sizes(value: ValueInfoProto) -> list[int | None]:
    return [
        dim.dim_value if dim.dim_value > 0 else None for dim in value.type.tensor_type.shape.dim
    ]


def _dtype(value: ValueInfoProto) -> np.dtype[Any]:
    return np.dtype(helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))
