"""Reading our own ONNX exports back, exactly.

The weights are picked out of the graph, and exported again. Only if that gives the same graph, node
for node, are they accepted. The metadata says just what the graph cannot: names, the vector of each
letter where it reads vectors, and the start of a stream.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import GraphProto, NodeProto, TensorProto, numpy_helper

from rncproof.interop.export_plan import Matrix, Plan, PlannedCircuit, PlannedStage
from rncproof.interop.export_reading import model_of, unaltered
from rncproof.interop.onnx.export import OPERATORS, PRODUCER, Reads, onnx_model
from rncproof.network.model import Model

_READS: Mapping[str, Reads] = {"letters": "letters", "inputs": "vectors", "input": "step"}
_ACTIVATIONS = {operator: activation for activation, operator in OPERATORS.items()}


def read_own_export(data: bytes) -> Model | None:
    """None if the file does not say that rncproof wrote it."""
    try:
        file = onnx.load_model_from_string(data)
    except DecodeError:
        return None
    if file.producer_name != PRODUCER:
        return None
    with unaltered("graph or metadata"):
        reads = _READS[file.graph.input[0].name]
        metadata = {entry.key: entry.value for entry in file.metadata_props}
        if len(metadata) < len(file.metadata_props):
            raise ValueError("runtimes may differ on a repeated key")
        plan = _plan(_Tensors(file.graph), reads, metadata)
        again = onnx_model(plan, reads)
        if (file.graph, file.opset_import) != (again.graph, again.opset_import) or file.functions:
            raise ValueError
        return model_of(plan, stream=reads == "step", vectors=reads == "vectors")


class _Tensors:
    """Finds what computes a tensor. Making one also brings the graph into a standard form."""

    def __init__(self, graph: GraphProto) -> None:
        self.graph = graph
        self._nodes: dict[str, NodeProto] = {}
        self._constants: dict[str, Any] = {}
        for part in _graphs(graph):
            part.ClearField("value_info")
            self._nodes |= {name: node for node in part.node for name in node.output}
            for tensor in part.initializer:
                if tensor.data_location == TensorProto.EXTERNAL:
                    raise ValueError
                self._constants[tensor.name] = array = numpy_helper.to_array(tensor)
                tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))

    def node(self, name: str) -> NodeProto:
        return self._nodes[name]

    def kind(self, name: str) -> str | None:
        return self._nodes[name].op_type if name in self._nodes else None

    def back(self, name: str, *path: int) -> str:
        """The tensor that is reached by taking these inputs, one after another."""
        for index in path:
            name = self._nodes[name].input[index]
        return name

    def array(self, name: str, *path: int) -> Any:
        return self._constants[self.back(name, *path)]

    def chain(self, name: str, kind: str) -> Iterator[str]:
        """This tensor and its first inputs, as long as nodes of this kind compute them."""
        for _ in self._nodes:  # A damaged graph may have a cycle.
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


def _plan(tensors: _Tensors, reads: Reads, metadata: Mapping[str, str]) -> Plan:
    def noted(key: str, default: Any = None) -> Any:
        return json.loads(metadata[key]) if key in metadata else default

    prefix: Matrix = []
    midpoints = noted("vectors", [])
    if reads == "step":
        step, _ = _circuit(tensors, tensors.back("next_state", 0), skip=1)
        readout, rows = _circuit(tensors, tensors.back("values", 0), skip=0)
        start, suffix = noted("start"), _fed(tensors, rows)[0]
    else:
        readout, rows = _circuit(tensors, tensors.back("values", 0, 0), skip=0)
        suffix, rows = _fed(tensors, rows)
        states = tensors.back(rows, 0)
        body = onnx.helper.get_node_attr_value(tensors.node(states), "body")
        step, _ = _circuit(tensors, body.output[0].name, skip=1)
        prefix, first = _fed(tensors, tensors.back(states, 0))
        start = tensors.array(first, 0).tolist()
        if reads == "letters":
            midpoints = tensors.array(states, 1, 0, 0, 0).tolist()
    signals = noted("signals")
    inputs = noted("inputs") if "inputs" in metadata else _numbered(len(midpoints[0]))
    if signals is not None and (signals != inputs or reads == "letters"):
        raise ValueError
    form, thresholds = _decision(tensors)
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
    )


def _numbered(width: int) -> list[str]:
    return [f"u{i + 1}" for i in range(width)]


def _fed(tensors: _Tensors, state: str) -> tuple[Matrix, str]:
    """The fixed vectors that were fed last to reach the state, and the state before them."""
    if tensors.kind(state) != "Scan":
        return [], state
    return tensors.array(state, 1, 0)[:, 0].tolist(), tensors.back(state, 0)


def _circuit(tensors: _Tensors, result: str, skip: int) -> tuple[PlannedCircuit, str]:
    """Also the tensor that it starts from. A step's first Concat joins state and input."""
    joins = list(tensors.chain(tensors.back(result, 0), "Concat"))[::-1]
    stages = [_stage(tensors, tensors.back(join, 1)) for join in joins[skip:]]
    first = tensors.back(joins[0] if joins else result, 0)
    return (stages, tensors.array(result, 1).tolist()), first


def _stage(tensors: _Tensors, new: str) -> PlannedStage:
    def columns(*paths: tuple[int, ...]) -> list[list[int]]:
        return [tensors.array(new, *path, 1).tolist() for path in paths]

    if tensors.kind(new) == "Mul":
        return "product", columns((0,), (1,))
    if tensors.kind(new) == "Add":
        return "mix", columns((0, 0), (0, 1), (1, 1))
    activation: Any = _ACTIVATIONS[tensors.node(new).op_type]
    additions = list(tensors.chain(tensors.back(new, 0), "Add"))[::-1]
    biases = [tensors.array(addition, 1).tolist() for addition in additions]
    sums = tensors.back(additions[0] if additions else new, 0)
    if tensors.kind(sums) == "Gemm":
        read, weights = tensors.array(sums, 0, 1), tensors.array(sums, 1)
        biases.insert(0, tensors.array(sums, 2).tolist())
    else:
        read, weights = tensors.array(sums, 0, 0, 1).T, tensors.array(sums, 0, 1).T
    return activation, read.tolist(), weights.tolist(), biases


def _decision(tensors: _Tensors) -> tuple[Literal["thresholds", "argmax", "bits"], list[float]]:
    if tensors.kind(tensors.back("labels", 0, 1)) != "ArgMax":
        return "bits", []
    wins = tensors.back("labels", 0, 1, 0, 0)
    if tensors.kind(wins) == "Equal":
        return "argmax", []
    return "thresholds", tensors.array(wins, 0, 1)[1:].tolist()
