"""ONNX Runtime, on a whole file or on one node: one that reads no letter, or only moves values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, NodeProto, defs, helper, numpy_helper, version_converter
from onnx.reference import ReferenceEvaluator

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import summary
from rncproof.interop.network import Array, unsupported
from rncproof.interop.onnx.graph import Operation

# The inputs that hold the values of each operator that only moves them. The others say where to.
MOVES = {
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"), slice(1)),
    **dict.fromkeys(("Slice", "Split", "Expand", "Tile"), slice(1)),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND"), slice(1)),
    **dict.fromkeys(("ScatterElements", "ScatterND", "Pad"), slice(0, 3, 2)),
    "Concat": slice(None),
    "Where": slice(1, 3),
}
# From here on, all that `parse_graph` makes an input is one.
_EVALUATED_OPSET = 18


def session(model: ModelProto) -> Any:
    """What the runtime lacks, such as a recurrent layer in float64, is run by ONNX's reference."""
    # A library writes its own newest version, which the runtime may not know yet.
    needed = helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
    model.ir_version = min(model.ir_version, max(needed, 8))
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    try:
        data = model.SerializeToString()
        return onnxruntime.InferenceSession(data, settings, providers=["CPUExecutionProvider"])
    except Exception:
        # The reference departs from the specification of the opsets before 13.
        is_old = any(not x.domain and x.version < 13 for x in model.opset_import)
        return ReferenceEvaluator(version_converter.convert_version(model, 13) if is_old else model)


def evaluate(node: Operation, inputs: Sequence[Any]) -> list[Array]:
    if node.kind == "Cast":
        # The runtime cannot take or give an array of bfloat16.
        return [inputs[0].astype(helper.tensor_dtype_to_np_dtype(node["to"]))]
    opset = max(defs.get_schema(node.kind, node.opset).since_version, _EVALUATED_OPSET)
    # A softmax had other axes before opset 13.
    opset = node.opset if "Softmax" in node.kind else opset
    known = defs.get_schema(node.kind, opset).attributes
    attributes: dict[str, Any] = {
        key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for key, value in node.attributes.items()
        if key in known
    }
    names = ["" if value is None else f"input {i}" for i, value in enumerate(inputs)]
    feeds = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    results = [f"result {i}" for i in range(len(node.outputs))]
    alone = helper.make_node(node.kind, names, results, **attributes).SerializeToString()
    try:
        runner = _node_session(alone, opset, *(x.dtype for x in feeds.values()))
        return [*map(np.asarray, runner.run(None, feeds))]
    except Exception as error:
        raise ValueError(summary(error)) from None


@lru_cache(maxsize=256)
def _node_session(serialised: bytes, opset: int, *types: np.dtype[Any]) -> Any:
    node = NodeProto.FromString(serialised)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(kind), None)
        for name, kind in zip(filter(None, node.input), types, strict=True)
    ]
    outputs = [*map(helper.make_empty_tensor_value_info, node.output)]
    graph = helper.make_graph([node], "node", inputs, outputs)
    return session(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]))


def move(node: Operation, inputs: Sequence[Any]) -> list[Array]:
    """The runtime moves the values' positions, so numbers of any type and nodes move alike."""
    for key, plain in (("mode", "constant"), ("reduction", "none")):
        if node.attributes.get(key, plain) != plain:
            raise unsupported(f"the {key} {quoted(node[key])} of {node.place}")
    if node.kind == "Split" and all(sizes is None for sizes in inputs[1:]):
        node = replace(node, attributes={**node.attributes, "num_outputs": len(node.outputs)})
    given, parts = [*inputs], inputs[MOVES[node.kind]]
    values = np.concatenate(parts, axis=None, dtype=parts[0].dtype, casting="unsafe")
    positions = np.split(np.arange(values.size), np.cumsum([x.size for x in parts[:-1]], dtype=int))
    given[MOVES[node.kind]] = (at.reshape(x.shape) for at, x in zip(positions, parts, strict=True))
    results = evaluate(node, given)
    if "Scatter" in node.kind and not np.isin(positions[1], results[0]).all():
        raise unsupported("scattering twice to one place, which has no defined result,")
    return [np.asarray(values[at]) for at in results]


def require_stable_variance() -> None:
    """Old versions take it as a difference of squares, which loses more than a proof allows."""
    node = Operation("LayerNormalization", "", "", (), ("y",), {}, _EVALUATED_OPSET)
    (normalised,) = evaluate(
        node, [np.array([[40_000, 40_001]], np.float32), np.ones(2, np.float32)]
    )
    if not np.allclose(normalised, [-1, 1], atol=0.01):
        raise InputError(
            f"has a LayerNorm, which ONNX Runtime {onnxruntime.__version__} computes less exactly "
            "than a proof allows; upgrade onnxruntime, here and where the network runs"
        )
