"""The operators, opsets and attributes that are understood. Others are refused by name."""

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, TensorProto, defs, helper

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.network import unsupported
from rncproof.interop.onnx.graph import MEASURES, Graph, Operation
from rncproof.interop.onnx.moves import MOVES
from rncproof.interop.onnx.recurrent import RECURRENT, require_supported

# Before the first, Add and Mul broadcast by other rules. The last is the newest whose
# specification of the operators below has been read.
_OLDEST_OPSET, _NEWEST_OPSET = 7, 29
SEQUENCES = (
    *("SequenceEmpty", "SequenceConstruct", "SequenceInsert", "SequenceAt", "SequenceLength"),
    *("SplitToSequence", "ConcatFromSequence"),
)
COMPARISONS = ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
_KNOWN = {
    *(*MOVES, *MEASURES, *RECURRENT, *SEQUENCES, *COMPARISONS, "Scan", "Loop", "If"),
    *("Add", "Sum", "Sub", "Neg", "Mul", "Div", "ReduceSum", "MatMul", "Gemm", "Einsum"),
    *("Tanh", "Sigmoid", "Relu", "HardSigmoid", "Clip", "Min", "Max"),
    *("Softmax", "LogSoftmax", "ArgMax", "Identity", "Cast", "CastLike", "Dropout", "OneHot"),
    # These may only prepare shapes and weights.
    *("Constant", "ConstantOfShape", "Range", "EyeLike", "Trilu", "Not", "And", "Or", "Abs"),
    *("Mod", "Floor", "Ceil", "Sqrt", "Pow", "Exp", "Softplus", "Reciprocal"),
    *("ReduceProd", "ReduceL2", "ReduceMax"),
}
REALS = ("FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16")
_TYPES = {*REALS, "BOOL", *(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))}


def opset_of(model: ModelProto) -> int:
    versions = {entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")}
    if len(versions) != 1:
        raise InputError(f"names {len(versions)} versions of the standard opset, in place of one")
    (opset,) = versions
    if opset < _OLDEST_OPSET:
        raise unsupported(f"opset {opset}, which is older than {_OLDEST_OPSET},")
    if opset > max(_NEWEST_OPSET, defs.onnx_opset_version()):
        raise unsupported(f"opset {opset}, which is newer than {_NEWEST_OPSET},")
    return int(opset)


def require_known(graph: Graph, opset: int) -> None:
    """Recurrent layers come first, as they explain the operators around them."""
    for node in sorted(graph.every_node(), key=lambda node: node.kind not in RECURRENT):
        if node.domain or node.kind not in _KNOWN:
            operator = quoted(f"{node.domain}.{node.kind}".lstrip("."))
            raise unsupported(f"the operator {operator}, in {node.place},")
        schema = defs.get_schema(node.kind, opset)
        if schema.since_version > _NEWEST_OPSET or (node.kind, opset) == ("Scan", 8):
            raise unsupported(f"{node.kind} as opset {schema.since_version} defines it")
        for key in node.written:
            if key not in schema.attributes:
                raise unsupported(f"the attribute {quoted(key)} of {node.place}, in opset {opset},")
        if node.kind in RECURRENT:
            require_supported(node)


def number_types(model: ModelProto, graph: Graph) -> set[str]:
    """The types of all tensors on which the graph's outputs depend."""
    used = graph.free | {*graph.outputs}.union(*(node.reads for node in graph.nodes))
    ends = [x for x in (*model.graph.input, *model.graph.output) if x.name in used]
    found = [(x.type.tensor_type.elem_type, f"the tensor {quoted(x.name)}") for x in ends]
    names = set()
    for code, place in (*found, *_made_types(graph)):
        name = TensorProto.DataType.Name(code)
        if name not in _TYPES:
            raise unsupported(f"the type {name.lower()}, of {place},")
        names.add({"FLOAT": "float32", "DOUBLE": "float64"}.get(name, name.lower()))
    return names


def _made_types(graph: Graph) -> Iterator[tuple[int, str]]:
    """Every other tensor has the type of one of these, or holds indices or truth values."""
    for name, value in graph.constants.items():
        if "\0" not in name:
            yield helper.np_dtype_to_tensor_dtype(value.dtype), f"the tensor {quoted(name)}"
    for node in graph.nodes:
        yield from ((code, node.place) for code in _named_types(node))
        for body in node.bodies:
            yield from _made_types(body)


def _named_types(node: Operation) -> Iterator[int]:
    for key, value in node.attributes.items():
        if key in ("to", "dtype"):
            yield value
        elif key in ("value_float", "value_floats"):
            yield TensorProto.FLOAT
        elif isinstance(value, np.ndarray):
            yield helper.np_dtype_to_tensor_dtype(value.dtype)
