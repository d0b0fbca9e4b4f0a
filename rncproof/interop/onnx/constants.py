"""Computing what does not depend on the word: shapes, indices and prepared weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import defs, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from rncproof.interop.network import Array, unsupported
from rncproof.interop.onnx.graph import Operation
from rncproof.interop.onnx.moves import flatten

# From here on, all that `parse_graph` makes an input is one.
_EVALUATED_OPSET = 18
_CONSTANT_TYPES = {
    "value": None,
    **dict.fromkeys(("value_float", "value_floats"), np.float32),
    **dict.fromkeys(("value_int", "value_ints"), np.int64),
}
# Their last bits depend on the order of a sum, or on a library's approximation.
_APPROXIMATE = (
    *("MatMul", "Gemm", "Einsum", "Sum", "ReduceSum", "ReduceProd", "ReduceL2", "Pow", "Exp"),
    *("Tanh", "Sigmoid", "HardSigmoid", "Softplus", "Softmax", "LogSoftmax"),
)


class Constants:
    """ONNX's own evaluator, but for the operators on which it departs from the specification."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        # The operators whose results a runtime may round in another way.
        self.approximated: set[str] = set()
        self._evaluators: dict[Operation, ReferenceEvaluator] = {}

    def evaluate(self, node: Operation, inputs: Sequence[Any]) -> Array:
        if node.kind == "Constant":
            ((key, value),) = node.attributes.items()
            if key not in _CONSTANT_TYPES:
                raise unsupported(f"the attribute {key} of {node.place}")
            return np.asarray(value, _CONSTANT_TYPES[key])
        if node.kind == "Div" and inputs[0].dtype.kind in "iu":
            # The quotient of integers is cut towards zero.
            a, b = inputs
            return np.asarray((a - np.fmod(a, b)) // b)
        if node.kind in ("Softmax", "LogSoftmax"):
            rows, axis = softmax_axis(node, inputs[0], self.opset)
            return self._by_onnx(node, [rows], {"axis": axis}).reshape(inputs[0].shape)
        return self._by_onnx(node, inputs, dict(node.attributes))

    def _by_onnx(self, node: Operation, inputs: Sequence[Any], attributes: dict[str, Any]) -> Array:
        names = ["" if value is None else f"input {i}" for i, value in enumerate(inputs)]
        feeds = {name: value for name, value in zip(names, inputs, strict=True) if name}
        if node not in self._evaluators:
            # Later attributes concern only types below float32.
            known = defs.get_schema(node.kind, _EVALUATED_OPSET).attributes
            written: dict[str, Any] = {
                key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                for key, value in attributes.items()
                if key in known
            }
            alone = helper.make_node(node.kind, names, ["result"], **written)
            opsets = [helper.make_opsetid("", _EVALUATED_OPSET)]
            function = helper.make_function("", "node", [*feeds], ["result"], [alone], opsets)
            self._evaluators[node] = ReferenceEvaluator(function)
        with np.errstate(all="ignore"):
            (result,) = self._evaluators[node].run(None, feeds, {})
            # Whole numbers count letters, or come from a start state of zero.
            if node.kind in _APPROXIMATE and np.any(np.asarray(result) % 1):
                self.approximated.add(node.kind)
        return np.asarray(result)


def softmax_axis(node: Operation, values: Array, opset: int) -> tuple[Array, int]:
    """Before opset 13, a softmax takes all axes from its own on together."""
    if opset >= 13:
        return values, node.attributes.get("axis", -1)
    return flatten(values, node.attributes.get("axis", 1)), -1
