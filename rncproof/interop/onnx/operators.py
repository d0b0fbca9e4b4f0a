"""Tracing an ONNX graph. Whatever does not depend on the word is left to ONNX's own evaluator."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.network import (
    Array,
    backward,
    gated,
    relu_recurrence,
    unsupported,
)
from rncproof.interop.tracing.circuit import Traced, TracedGraph, Value, require_whole_word

# Operators that only move values, with the inputs that hold those values.
_FIRST = slice(0, 1)
_MOVES = {
    **dict.fromkeys(("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"), _FIRST),
    **dict.fromkeys(("Transpose", "Slice", "Split", "Expand", "Tile"), _FIRST),
    **dict.fromkeys(("Gather", "GatherElements", "GatherND"), _FIRST),
    "Concat": slice(None),
    "Where": slice(1, 3),
}
_ACTIVATIONS = ("Tanh", "Sigmoid", "Relu")
_PRODUCTS = ("MatMul", "Gemm")
_ARITHMETIC = ("Add", "Sum", "Sub", "Neg", "Mul", "Div", "ReduceSum", *_PRODUCTS)
_TRACED = {
    *(*_MOVES, *_ACTIVATIONS, *_ARITHMETIC, "RNN", "Scan", "If", "Softmax", "LogSoftmax"),
    *("ArgMax", "Shape", "Size", "Cast", "CastLike", "Dropout", "OneHot", "Equal"),
}
# These may also prepare shapes and weights.
_FIXED = {
    *("Constant", "ConstantOfShape", "Range", "EyeLike", "Trilu", "Not", "And", "Or", "Less"),
    *("Greater", "LessOrEqual", "GreaterOrEqual", "Abs", "Min", "Max", "Mod", "Floor", "Ceil"),
    *("Sqrt", "Pow", "Exp", "Softplus", "Reciprocal", "ReduceProd", "ReduceL2"),
}
_REALS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)


def needed(graph: GraphProto, outputs: Iterable[str]) -> list[NodeProto]:
    """The nodes on which these outputs depend, in order."""
    wanted, nodes = set(outputs), []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            nodes.append(node)
            wanted.update(name for inner in nested([node]) for name in inner.input if name)
    return nodes[::-1]


def nested(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.type == AttributeProto.GRAPH:
                yield from nested(attribute.g.node)


def require_known(nodes: Iterable[NodeProto]) -> None:
    """Recurrent layers come first, as they explain the operators around them."""
    for node in sorted(nested(nodes), key=lambda node: node.op_type not in ("RNN", "LSTM", "GRU")):
        place = _place(node)
        if node.op_type in ("LSTM", "GRU"):
            raise gated(node.op_type, place)
        if node.domain not in ("", "ai.onnx") or node.op_type not in _TRACED | _FIXED:
            operator = quoted(f"{node.domain}.{node.op_type}".lstrip("."))
            raise unsupported(f"the operator {operator}, in {place},")
        if node.op_type == "RNN":
            attributes = _attributes(node)
            if (direction := _text(attributes.get("direction", b"forward"))) != "forward":
                raise backward(direction, place)
            if "clip" in attributes:
                raise unsupported(f"clipping (the attribute clip of {place})")
            _recurrent_activation(node)


class Tracer:
    def __init__(self, circuit: TracedGraph, opset: int, any_length: bool) -> None:
        self._circuit, self._opset, self._any_length = circuit, opset, any_length

    def graph(
        self, graph: GraphProto, given: Mapping[str, Value], outputs: Sequence[str] = ()
    ) -> list[Value]:
        outputs = outputs or [output.name for output in graph.output]
        values = {**given, **{t.name: numpy_helper.to_array(t) for t in graph.initializer}}
        nodes = needed(graph, outputs)
        reused = _reused_weights(nodes)
        for node in nodes:
            inputs = [values[name] if name else None for name in node.input]
            if node.op_type in _PRODUCTS and node.input[1] in reused:
                # Weights that are used again may be unrolled, and meet the start state here.
                inputs[0] = self._as_start(*inputs[:2])
            results = self._node(node, inputs, values)
            values.update(zip(node.output, results, strict=False))
        return [values[name] for name in outputs]

    def _as_start(self, value: Any, weights: Any) -> Any:
        return value if isinstance(weights, Traced) else Traced(self._circuit.lift(value))

    def _node(self, node: NodeProto, inputs: list[Any], scope: Mapping[str, Value]) -> list[Value]:
        kind, circuit, attributes = node.op_type, self._circuit, _attributes(node)
        traced = [isinstance(value, Traced) for value in inputs]
        if kind == "RNN":
            return self._rnn(node, *inputs)
        if kind == "Scan":
            return self._scan(attributes, inputs, scope)
        if kind == "If" and not any(traced):
            return self.graph(attributes["then_branch" if inputs[0] else "else_branch"], scope)
        if kind == "Dropout":
            if len(inputs) > 2 and inputs[2]:
                raise unsupported(f"dropout in training mode, in {_place(node)},")
            return inputs[:1]
        if not any(traced):
            return self._evaluate(node, inputs)
        if kind in ("Shape", "Size"):
            return self._evaluate(node, [inputs[0].nodes])
        if kind == "Gather" and traced[1] and attributes.get("axis", 0) == 0:
            return [circuit.lookup(*inputs)]
        if kind in _MOVES and sum(traced[_MOVES[kind]]) == sum(traced):
            if kind == "Slice" and self._any_length and self._opset >= 10:
                _require_whole_word(*inputs)
            inputs[_MOVES[kind]] = map(circuit.lift, inputs[_MOVES[kind]])
            return [Traced(np.asarray(nodes)) for nodes in self._evaluate(node, inputs)]
        if kind in _ARITHMETIC:
            return [self._arithmetic(kind, inputs, attributes)]
        return [self._function(node, inputs, attributes)]

    def _evaluate(self, node: NodeProto, inputs: Sequence[Array | None]) -> list[Any]:
        # Fresh names, since one name may be both moved and an index.
        alone = NodeProto()
        alone.CopyFrom(node)
        alone.domain = ""
        alone.input[:] = ["" if x is None else f"input {i}" for i, x in enumerate(inputs)]
        feeds = {name: x for name, x in zip(alone.input, inputs, strict=True) if name}
        function = helper.make_function(
            "", "node", [*feeds], node.output, [alone], [helper.make_opsetid("", self._opset)]
        )
        return [np.asarray(x) for x in ReferenceEvaluator(function).run(None, feeds, {})]

    def _arithmetic(self, kind: str, inputs: list[Any], attributes: Mapping[str, Any]) -> Value:
        circuit = self._circuit
        operands: list[Any] = [*inputs, None, None]
        a, b, c = operands[:3]
        if kind in ("Add", "Sum"):
            summands: list[Value] = inputs
            return reduce(circuit.add, summands)
        if kind == "Neg":
            return circuit.scale(a, -1)
        if kind == "Sub":
            return circuit.add(a, circuit.scale(b, -1))
        if kind == "ReduceSum":
            axes = [*attributes.get("axes", [] if b is None else b.tolist())]
            if not axes:
                raise unsupported("ReduceSum over all axes")
            sums = circuit.total(a, axes)
            return (
                Traced(np.expand_dims(sums.nodes, axes)) if attributes.get("keepdims", 1) else sums
            )
        if kind != "Gemm":
            return {"Mul": circuit.multiply, "Div": circuit.divide, "MatMul": circuit.matmul}[kind](
                a, b
            )
        a = _transposed(a) if attributes.get("transA") else a
        b = _transposed(b) if attributes.get("transB") else b
        product = circuit.scale(circuit.matmul(a, b), attributes.get("alpha", 1))
        if c is None:
            return product
        return circuit.add(product, circuit.scale(c, attributes.get("beta", 1)))

    def _function(self, node: NodeProto, inputs: list[Any], attributes: Mapping[str, Any]) -> Value:
        kind, circuit, a = node.op_type, self._circuit, inputs[0]
        if kind in _ACTIVATIONS:
            return circuit.activate(kind.lower(), a)
        if kind in ("Softmax", "LogSoftmax"):
            nodes, axis = a.nodes, attributes.get("axis", -1 if self._opset >= 13 else 1)
            if self._opset < 13:
                # The older operator takes all axes from `axis` on together.
                nodes, axis = nodes.reshape(*nodes.shape[:axis], -1), -1
            result = circuit.finish(
                "softmax" if kind == "Softmax" else "log_softmax", Traced(nodes), axis
            )
            return Traced(result.nodes.reshape(a.nodes.shape))
        if kind == "ArgMax":
            axis = attributes.get("axis", 0)
            choice = circuit.finish("argmax", a, axis)
            return choice if attributes.get("keepdims", 1) else Traced(choice.nodes.squeeze(axis))
        if kind == "Cast":
            whole = attributes["to"] in (TensorProto.INT32, TensorProto.INT64)
            if attributes["to"] in _REALS or (whole and circuit.is_whole(a)):
                return Traced(a.nodes)
        if kind == "OneHot" and attributes.get("axis", -1) in (-1, np.ndim(circuit.lift(a))):
            off, on = inputs[2].tolist()
            return circuit.lookup(np.where(np.eye(int(inputs[1].item())), on, off), a)
        if kind == "Equal":
            return circuit.equal(*inputs)
        raise unsupported(
            f"the operator {kind} on values that depend on the word, in {_place(node)},"
        )

    def _rnn(
        self,
        node: NodeProto,
        x: Value,
        w: Any,
        r: Any,
        b: Any = None,
        lengths: Any = None,
        h: Any = None,
    ) -> list[Value]:
        """Hₜ = f(Xₜ·Wᵀ + Hₜ₋₁·Rᵀ + Wb + Rb)."""
        circuit, batch_first = self._circuit, _attributes(node).get("layout", 0)
        if any(isinstance(value, Traced) for value in (w, r, b, lengths)):
            raise unsupported(f"{_place(node)}, whose weights or lengths depend on the word,")
        steps = circuit.lift(x).swapaxes(0, 1) if batch_first else circuit.lift(x)
        if lengths is not None and np.any(lengths != len(steps)):
            raise unsupported(f"{_place(node)}, whose sequence_lens stop before the word ends,")
        ((weight,), (recurrent,)), (_, batch, _) = (w, r), steps.shape
        shape = (batch, len(recurrent))
        state = Traced(circuit.lift(np.zeros(shape) if h is None else h).reshape(shape))
        states = []
        for step in steps:
            sums = circuit.add(
                circuit.matmul(Traced(step), weight.T), circuit.matmul(state, recurrent.T)
            )
            for bias in () if b is None else b.reshape(2, len(recurrent)):
                sums = circuit.add(sums, bias)
            state = circuit.activate(_recurrent_activation(node), sums)
            states.append(state.nodes)
        every, last = np.stack(states)[:, None], state.nodes[None]
        if batch_first:
            every, last = every.transpose(2, 0, 1, 3), last.swapaxes(0, 1)
        return [Traced(every), Traced(last)]

    def _scan(
        self, attributes: Mapping[str, Any], inputs: list[Any], scope: Mapping[str, Value]
    ) -> list[Value]:
        if self._opset < 9 or any(any(v) for k, v in attributes.items() if k.startswith("scan_")):
            raise unsupported("a Scan in reverse, or along another axis than the first,")
        body, carried = attributes["body"], len(inputs) - attributes["num_scan_inputs"]
        nodes = [self._circuit.lift(value) for value in inputs]
        state, rows = nodes[:carried], []
        for step in zip(*nodes[carried:], strict=True):
            given = zip((x.name for x in body.input), map(Traced, (*state, *step)), strict=True)
            results = [*map(self._circuit.lift, self.graph(body, {**scope, **dict(given)}))]
            state = results[:carried]
            rows.append(results[carried:])
        return [*map(Traced, (*state, *map(np.stack, zip(*rows, strict=True))))]


def _reused_weights(nodes: Sequence[NodeProto]) -> set[str]:
    # PyTorch gives each step its own name for the weights.
    same = {node.output[0]: node.input[0] for node in nodes if node.op_type == "Identity"}
    weights = [node.input[1] for node in nodes if node.op_type in _PRODUCTS]
    uses = Counter(same.get(name, name) for name in weights)
    return {name for name in weights if uses[same.get(name, name)] > 1}


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _text(value: bytes) -> str:
    return value.decode(errors="replace").lower()


def _place(node: NodeProto) -> str:
    return f"the node {quoted(str(node.name or next(iter(node.output), '')))}"


def _recurrent_activation(node: NodeProto) -> str:
    # The list has an entry for each direction, and some exporters write it in lower case.
    name = _text((_attributes(node).get("activations") or [b"Tanh"])[0])
    if name == "relu":
        raise relu_recurrence()
    if name not in ("tanh", "sigmoid"):
        raise InputError(f"{_place(node)} has the unsupported activation {quoted(name)}")
    return name


def _transposed(value: Value) -> Value:
    return Traced(value.nodes.T) if isinstance(value, Traced) else value.T


def _require_whole_word(
    data: Traced, starts: Array, ends: Array, axes: Any = None, _: Any = None
) -> None:
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        require_whole_word((int(starts[i]), int(ends[i])), data.nodes.shape[axis])
