"""The operator Einsum on values that depend on the word, as a second-order network has it."""

import re
from collections.abc import Sequence

import numpy as np

from rncproof.exact import quoted
from rncproof.interop.network import unsupported
from rncproof.interop.onnx.graph import Operation
from rncproof.interop.tracing.circuit import TracedGraph
from rncproof.interop.tracing.nodes import Traced, Value


def einsum(circuit: TracedGraph, node: Operation, operands: Sequence[Value]) -> Traced:
    """Multiplies from left to right, and sums over an axis once no later operand has it."""
    equation = node.attributes["equation"].replace(" ", "")
    *terms, wanted = re.split(",|->", equation)
    is_explicit = re.fullmatch("[a-zA-Z,]+->[a-zA-Z]*", equation)
    if not is_explicit or any(len(set(term)) < len(term) for term in terms):
        raise unsupported(f"the Einsum {quoted(equation)}, in {node.place},")
    # Every tensor gets all of these axes, in this order.
    axes = [*dict.fromkeys(wanted + "".join(terms))]
    result: Traced | None = None
    for i, (term, operand) in enumerate(zip(terms, operands, strict=True)):
        ordered = circuit.lift(operand).transpose([term.index(x) for x in axes if x in term])
        factor = Traced(np.expand_dims(ordered, [k for k, x in enumerate(axes) if x not in term]))
        result = factor if result is None else circuit.multiply(result, factor)
        needed = wanted + "".join(terms[i + 1 :])
        if finished := [k for k, x in enumerate(axes) if x not in needed]:
            result = Traced(np.expand_dims(circuit.total(result, finished).nodes, finished))
    assert result is not None
    return Traced(result.nodes.reshape(result.nodes.shape[: len(wanted)]))
