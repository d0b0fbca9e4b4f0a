"""Running the file in ONNX Runtime, to compare the import with."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, TensorProto, helper, numpy_helper

from rncproof.interop.extras import summary
from rncproof.interop.network import Array
from rncproof.interop.onnx.graph import Graph
from rncproof.interop.onnx.recurrent import RECURRENT


class NoRuntimeError(Exception):
    """Says why not, as what follows "ONNX Runtime, which"."""


class Session:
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


def runtime_notes(graph: Graph) -> Iterator[str]:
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
