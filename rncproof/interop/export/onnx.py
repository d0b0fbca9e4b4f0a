"""A plan as an ONNX model of standard operators, and such a model as a plan again.

To read one, its weights are picked out of the graph and exported again. Only if that gives the same
graph, node for node, are they accepted. So the graph of a plan must never change. The metadata says
just what the graph cannot: names, the vector of each letter where it reads vectors, the start of a
stream, and whether the empty word counts.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, Literal

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from rncproof.interop.export.plan import Circuit, Form, Matrix, Plan, Stage, model_of, unaltered
from rncproof.interop.network import input_names
from rncproof.network.model import Model

# Old enough for the runtimes that people have; the library's default is often too new for them.
_OPSET, _IR_VERSION = 17, 8
_PRODUCER = "rncproof"
# The operator that gives a curve's value. Reciprocal follows a Sqrt, and Pow has the exponent 2.
_OPERATORS = {
    **{"tanh": "Tanh", "sigmoid": "Sigmoid", "relu": "Relu", "linear": "Identity", "erf": "Erf"},
    **{"exp": "Exp", "softplus": "Softplus", "rsqrt": "Reciprocal", "square": "Pow"},
}
_CURVES = {operator: curve for curve, operator in _OPERATORS.items()}

Shape = Sequence[int | str | None]
# Whole words, as letter indices or as input vectors; or one input vector and a state.
Reads = Literal["letters", "vectors", "step"]
_READS: Mapping[str, Reads] = {"letters": "letters", "inputs": "vectors", "input": "step"}


class _Graph:
    """Collects nodes. Each method returns the name of its result."""

    def __init__(self, plan: Plan, numbers: Iterator[int]) -> None:
        self.plan = plan
        self.real = helper.np_dtype_to_tensor_dtype(np.dtype(plan.precision))
        self.width = len(plan.inputs)
        self.numbers = numbers
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def fresh(self, stem: str) -> str:
        return f"{stem}_{next(self.numbers)}"

    def add(self, operator: str, *inputs: str, outputs: Sequence[str] = (), **options: Any) -> str:
        outputs = outputs or [self.fresh(operator)]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **options))
        return outputs[-1]

    def constant(self, numbers: object, dtype: str | None = None) -> str:
        array = np.array(numbers, dtype or self.plan.precision)
        self._constants.append(numpy_helper.from_array(array, self.fresh("constant")))
        return self._constants[-1].name

    def integers(self, numbers: int | list[int]) -> str:
        return self.constant(numbers, "int64")

    def shape(self, *sizes: int | str) -> str:
        """A shape of numbers, and of tensors that hold sizes."""
        parts = (self.integers([size]) if isinstance(size, int) else size for size in sizes)
        return self.add("Concat", *parts, axis=0)

    def info(self, name: str, shape: Shape, kind: int | None = None) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind or self.real, shape)

    def finish(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.GraphProto:
        return helper.make_graph(self._nodes, self.fresh("graph"), inputs, outputs, self._constants)


def onnx_model(plan: Plan, reads: Reads) -> onnx.ModelProto:
    graph = _Graph(plan, count())
    model = helper.make_model(
        _one_step(graph) if reads == "step" else _whole_words(graph, reads == "vectors"),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name=_PRODUCER,
    )
    metadata = {
        "inputs": plan.inputs,
        "start": plan.start if reads == "step" else None,
        "signals": plan.inputs if plan.signals else None,
        "letters": None if plan.signals else plan.letters,
        "vectors": None if plan.signals or reads == "letters" else plan.midpoints,
        "labels": plan.labels,
        "rules": plan.rules,
        "units": plan.units,
        "empty_word": None if plan.empty_word else False,
    }
    given = {key: json.dumps(value) for key, value in metadata.items() if value is not None}
    helper.set_model_props(model, given)
    return model


def _one_step(graph: _Graph) -> onnx.GraphProto:
    """From an input vector and a state to the next state, with its values and label."""
    plan = graph.plan
    state = _circuit(graph, plan.step, graph.add("Concat", "state", "input", axis=1))
    graph.add("Identity", state, outputs=["next_state"])
    values = _circuit(graph, plan.readout, _after(graph, state, plan.suffix))
    graph.add("Identity", values, outputs=["values"])
    per_state: Shape = ["batch", len(plan.start)]
    return graph.finish(
        [graph.info("input", ["batch", graph.width]), graph.info("state", per_state)],
        [graph.info("next_state", per_state), *_labelled(graph, values, "batch")],
    )


def _whole_words(graph: _Graph, vectors: bool) -> onnx.GraphProto:
    """From letter indices, or input vectors, to the values and label of every prefix."""
    plan = graph.plan
    if vectors:
        source = graph.info("inputs", ["batch", "length", graph.width])
        inputs = source.name
    else:
        source = graph.info("letters", ["batch", "length"], TensorProto.INT64)
        inputs = _midpoints(graph, source.name)
    states = _states(graph, inputs)

    rows = _after(graph, graph.add("Flatten", states, axis=2), plan.suffix)
    shape = graph.shape(graph.add("Shape", states, end=2), len(plan.readout[1]))
    values = graph.add("Reshape", _circuit(graph, plan.readout, rows), shape, allowzero=1)
    graph.add("Transpose", values, perm=[1, 0, 2], outputs=["values"])
    return graph.finish([source], _labelled(graph, "values", "batch", "prefixes"))


def _labelled(graph: _Graph, values: str, *axes: str) -> list[onnx.ValueInfoProto]:
    """The outputs `values` and `labels`, which both have these axes first."""
    graph.add("Identity", _decide(graph, values, axis=len(axes)), outputs=["labels"])
    per_value: Shape = [*axes, len(graph.plan.readout[1])]
    per_label = per_value if graph.plan.form == "bits" else axes
    return [graph.info("values", per_value), graph.info("labels", per_label, TensorProto.INT64)]


def _after(graph: _Graph, states: str, vectors: Matrix) -> str:
    return _scan(graph, states, _for_each_row(graph, vectors, states))[0] if vectors else states


def _midpoints(graph: _Graph, letters: str) -> str:
    # Gather would count a negative index from the end. One past the end is an error.
    negative = graph.add("Less", letters, graph.integers(0))
    indices = graph.add("Where", negative, graph.integers(len(graph.plan.letters)), letters)
    return graph.add("Gather", graph.constant(graph.plan.midpoints), indices)


def _states(graph: _Graph, inputs: str) -> str:
    """The state after each prefix of the words, as (length + 1, batch, state)."""
    plan = graph.plan
    shape = graph.shape(graph.add("Shape", inputs, end=1), len(plan.start))
    start = _after(graph, graph.add("Expand", graph.constant(plan.start), shape), plan.prefix)
    # One more step, whose result is dropped: a Scan must have at least one.
    spare = _for_each_row(graph, [[0.0] * graph.width], start)
    by_time = graph.add("Transpose", inputs, perm=[1, 0, 2])
    return _scan(graph, start, graph.add("Concat", by_time, spare, axis=0))[1]


def _for_each_row(graph: _Graph, vectors: Matrix, states: str) -> str:
    """The same vectors for each row of `states`, as (vectors, rows, inputs)."""
    shape = graph.shape(len(vectors), graph.add("Shape", states, end=1), graph.width)
    return graph.add("Expand", graph.constant([[vector] for vector in vectors]), shape)


def _scan(graph: _Graph, start: str, inputs: str) -> tuple[str, str]:
    """The last state, and the state before each step."""
    body = _Graph(graph.plan, graph.numbers)
    state, vector = body.fresh("state"), body.fresh("input")
    values = body.add("Concat", state, vector, axis=1)
    after, before = _circuit(body, graph.plan.step, values), body.add("Identity", state)
    shape: Shape = [None, len(graph.plan.start)]
    step = body.finish(
        [body.info(state, shape), body.info(vector, [None, graph.width])],
        [body.info(after, shape), body.info(before, shape)],
    )
    outputs = graph.fresh("last"), graph.fresh("states")
    graph.add("Scan", start, inputs, outputs=outputs, body=step, num_scan_inputs=1)
    return outputs


def _circuit(graph: _Graph, circuit: Circuit, values: str) -> str:
    stages, results = circuit
    for stage in stages:
        new = _gates(graph, stage, values) if len(stage) == 2 else _sums(graph, stage, values)
        values = graph.add("Concat", values, new, axis=1)
    return graph.add("Gather", values, graph.integers(results), axis=1)


def _sums(graph: _Graph, stage: Stage, values: str) -> str:
    activation, columns, weights, biases = stage
    # The units run along the last axis of a sparse stage, which runtimes add up fastest.
    read = graph.add("Gather", values, graph.constant(np.transpose(columns), "int64"), axis=1)
    if np.ndim(columns) == 1:
        first, *biases = biases
        sums = graph.add("Gemm", read, graph.constant(weights), graph.constant(first), transB=1)
    else:
        terms = graph.add("Mul", read, graph.constant(np.transpose(weights)))
        sums = graph.add("ReduceSum", terms, graph.integers([1]), keepdims=0)
    for summand in biases:
        sums = graph.add("Add", sums, graph.constant(summand))
    if activation == "rsqrt":
        sums = graph.add("Sqrt", sums)
    exponent = [graph.constant(2)] if activation == "square" else []
    return graph.add(_OPERATORS[activation], sums, *exponent)


def _gates(graph: _Graph, stage: Stage, values: str) -> str:
    kind, operands = stage
    read = [graph.add("Gather", values, graph.integers(columns), axis=1) for columns in operands]
    if kind == "product":
        return graph.add("Mul", *read)
    z, a, b = read
    rest = graph.add("Sub", graph.constant(1), z)
    return graph.add("Add", graph.add("Mul", z, a), graph.add("Mul", rest, b))


def _decide(graph: _Graph, values: str, axis: int) -> str:
    plan, none = graph.plan, graph.integers(-1)
    if plan.form == "bits":
        zero = graph.constant(0)
        otherwise = graph.add("Where", graph.add("Less", values, zero), graph.integers(0), none)
        return graph.add("Where", graph.add("Greater", values, zero), graph.integers(1), otherwise)
    if plan.form == "argmax":
        wins = graph.add("Equal", values, graph.add("ReduceMax", values, axes=[axis]))
    else:
        above = graph.add("Greater", values, graph.constant([-math.inf, *plan.thresholds]))
        below = graph.add("Less", values, graph.constant([*plan.thresholds, math.inf]))
        wins = graph.add("And", above, below)
    flags = graph.add("Cast", wins, to=TensorProto.INT32)
    winners = graph.add("ReduceSum", flags, graph.integers([axis]), keepdims=0)
    alone = graph.add("Equal", winners, graph.constant(1, "int32"))
    return graph.add("Where", alone, graph.add("ArgMax", flags, axis=axis, keepdims=0), none)


def read_own_export(data: bytes) -> Model | None:
    """None if the file does not say that rncproof wrote it."""
    try:
        file = onnx.load_model_from_string(data)
    except DecodeError:
        return None
    if file.producer_name != _PRODUCER:
        return None
    with unaltered("graph or metadata"):
        reads = _READS[file.graph.input[0].name]
        metadata = {entry.key: entry.value for entry in file.metadata_props}
        if len(metadata) < len(file.metadata_props):
            raise ValueError("runtimes may differ on a repeated key")
        plan = _read_plan(_Tensors(file.graph), reads, metadata)
        again = onnx_model(plan, reads)
        if (file.graph, file.opset_import) != (again.graph, again.opset_import) or file.functions:
            raise ValueError
        return model_of(plan, stream=reads == "step", vectors=reads == "vectors")


class _Tensors:
    """Finds what computes a tensor. Making one also brings the graph into a standard form."""

    def __init__(self, graph: GraphProto) -> None:
        self.graph = graph
        self.nodes: dict[str, NodeProto] = {}
        self._constants: dict[str, Any] = {}
        for part in _graphs(graph):
            part.ClearField("value_info")
            self.nodes |= {name: node for node in part.node for name in node.output}
            for tensor in part.initializer:
                if tensor.data_location == TensorProto.EXTERNAL:
                    raise ValueError
                self._constants[tensor.name] = array = numpy_helper.to_array(tensor)
                tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))

    def kind(self, name: str) -> str | None:
        return self.nodes[name].op_type if name in self.nodes else None

    def back(self, name: str, *path: int) -> str:
        """The tensor that is reached by taking these inputs, one after another."""
        for index in path:
            name = self.nodes[name].input[index]
        return name

    def array(self, name: str, *path: int) -> Any:
        return self._constants[self.back(name, *path)]

    def chain(self, name: str, kind: str) -> Iterator[str]:
        """This tensor and its first inputs, as long as nodes of this kind compute them."""
        for _ in self.nodes:  # A damaged graph may have a cycle.
            if self.kind(name) != kind:
                return
            yield name
            name = self.back(name, 0)


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _read_plan(tensors: _Tensors, reads: Reads, metadata: Mapping[str, str]) -> Plan:
    def noted(key: str, default: Any = None) -> Any:
        return json.loads(metadata[key]) if key in metadata else default

    prefix: Matrix = []
    midpoints = noted("vectors", [])
    if reads == "step":
        step, _ = _read_circuit(tensors, tensors.back("next_state", 0), skip=1)
        readout, rows = _read_circuit(tensors, tensors.back("values", 0), skip=0)
        start, suffix = noted("start"), _fed(tensors, rows)[0]
    else:
        readout, rows = _read_circuit(tensors, tensors.back("values", 0, 0), skip=0)
        suffix, rows = _fed(tensors, rows)
        states = tensors.back(rows, 0)
        body = helper.get_node_attr_value(tensors.nodes[states], "body")
        step, _ = _read_circuit(tensors, body.output[0].name, skip=1)
        prefix, first = _fed(tensors, tensors.back(states, 0))
        start = tensors.array(first, 0).tolist()
        if reads == "letters":
            midpoints = tensors.array(states, 1, 0, 0, 0).tolist()
    signals = noted("signals")
    inputs = noted("inputs") if "inputs" in metadata else [*input_names(len(midpoints[0]))]
    if signals is not None and (signals != inputs or reads == "letters"):
        raise ValueError
    form, thresholds = _read_decision(tensors)
    is_double = tensors.graph.output[-2].type.tensor_type.elem_type == TensorProto.DOUBLE
    return Plan(
        precision="float64" if is_double else "float32",
        letters=noted("letters", []),
        midpoints=midpoints,
        start=start,
        prefix=prefix,
        suffix=suffix,
        step=step,
        readout=readout,
        form=form,
        thresholds=thresholds,
        labels=noted("labels"),
        inputs=inputs,
        signals=signals is not None,
        rules=noted("rules"),
        units=noted("units", []),
        empty_word=noted("empty_word", True),
    )


def _fed(tensors: _Tensors, state: str) -> tuple[Matrix, str]:
    """The fixed vectors that were fed last to reach the state, and the state before them."""
    if tensors.kind(state) != "Scan":
        return [], state
    return tensors.array(state, 1, 0)[:, 0].tolist(), tensors.back(state, 0)


def _read_circuit(tensors: _Tensors, result: str, skip: int) -> tuple[Circuit, str]:
    """Also the tensor that it starts from. A step's first Concat joins state and input."""
    joins = list(tensors.chain(tensors.back(result, 0), "Concat"))[::-1]
    stages = [_read_stage(tensors, tensors.back(join, 1)) for join in joins[skip:]]
    first = tensors.back(joins[0] if joins else result, 0)
    return (stages, tensors.array(result, 1).tolist()), first


def _read_stage(tensors: _Tensors, new: str) -> Stage:
    def columns(*paths: tuple[int, ...]) -> list[list[int]]:
        return [tensors.array(new, *path, 1).tolist() for path in paths]

    if tensors.kind(new) == "Mul":
        return "product", columns((0,), (1,))
    if tensors.kind(new) == "Add":
        return "mix", columns((0, 0), (0, 1), (1, 1))
    activation = _CURVES[tensors.nodes[new].op_type]
    if activation == "rsqrt":
        new = tensors.back(new, 0)
    additions = list(tensors.chain(tensors.back(new, 0), "Add"))[::-1]
    biases = [tensors.array(addition, 1) for addition in additions]
    sums = tensors.back(additions[0] if additions else new, 0)
    if tensors.kind(sums) == "Gemm":
        read, weights = tensors.array(sums, 0, 1), tensors.array(sums, 1)
        biases.insert(0, tensors.array(sums, 2))
    else:
        read, weights = tensors.array(sums, 0, 0, 1).T, tensors.array(sums, 0, 1).T
    return activation, read, weights, biases


def _read_decision(tensors: _Tensors) -> tuple[Form, list[float]]:
    if tensors.kind(tensors.back("labels", 0, 1)) != "ArgMax":
        return "bits", []
    wins = tensors.back("labels", 0, 1, 0, 0)
    if tensors.kind(wins) == "Equal":
        return "argmax", []
    return "thresholds", tensors.array(wins, 0, 1)[1:].tolist()
