"""An ONNX graph as plain values, in which an operator reads alike in every opset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, NodeProto, defs, helper, numpy_helper

from rncproof.exact import quoted
from rncproof.interop.network import Array, unsupported

REDUCTIONS = (
    *("ReduceSum", "ReduceMean", "ReduceProd", "ReduceL2", "ReduceSumSquare"),
    *("ReduceMax", "ReduceMin"),
)
# Older opsets have these inputs, from the second on, as attributes.
_FORMER_ATTRIBUTES = {
    **dict.fromkeys(("Squeeze", "Unsqueeze", *REDUCTIONS), ("axes",)),
    "Pad": ("pads", "value"),
    "Slice": ("starts", "ends", "axes"),
    "Split": ("split",),
    "Clip": ("min", "max"),
}
# These read the shape of their input, and none of its values.
MEASURES = ("Shape", "Size")
RECURRENT = ("RNN", "GRU", "LSTM")
COMPARISONS = ("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
_CONSTANT_TYPES = {
    "value": None,
    **dict.fromkeys(("value_float", "value_floats"), np.float32),
    **dict.fromkeys(("value_int", "value_ints"), np.int64),
}


@dataclass(frozen=True, eq=False)
class Operation:
    """A node. An input or output that is left out has the name ""."""

    kind: str
    domain: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]
    opset: int

    def __getitem__(self, key: str) -> Any:
        """An attribute, or its default."""
        if key in self.attributes:
            return self.attributes[key]
        schema = defs.get_schema(self.kind, self.opset)
        return _attribute(schema.attributes[key].default_value, self.opset)

    @property
    def place(self) -> str:
        return f"the node {quoted(self.name)}"

    @property
    def bodies(self) -> list["Graph"]:
        return [value for value in self.attributes.values() if isinstance(value, Graph)]

    @property
    def reads(self) -> set[str]:
        """Its inputs, and what its bodies take from the graph around them."""
        return set(self.inputs).union(*(body.free for body in self.bodies)) - {""}


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    constants: Mapping[str, Array]
    nodes: tuple[Operation, ...]

    @property
    def free(self) -> set[str]:
        """The names that it reads and does not define."""
        made = {name for node in self.nodes for name in node.outputs}
        read = set(self.outputs).union(*(node.reads for node in self.nodes))
        return read - made - {*self.inputs, *self.constants}

    def leading_to(self, outputs: Sequence[str]) -> "Graph":
        """Without the nodes and constants on which these outputs do not depend."""
        wanted, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if wanted.intersection(node.outputs):
                nodes.append(node)
                wanted |= node.reads
        constants = {name: value for name, value in self.constants.items() if name in wanted}
        return replace(self, outputs=tuple(outputs), constants=constants, nodes=(*nodes[::-1],))

    def every_node(self) -> Iterator[Operation]:
        for node in self.nodes:
            yield node
            for body in node.bodies:
                yield from body.every_node()


def padded(inputs: Sequence[Any], count: int) -> list[Any]:
    """A node may leave out its last inputs."""
    return [*inputs, *[None] * (count - len(inputs))]


def parse_graph(graph: GraphProto, opset: int) -> Graph:
    if graph.sparse_initializer:
        raise unsupported(f"the sparse tensor {quoted(graph.sparse_initializer[0].values.name)}")
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = tuple(filter(None, (_operation(node, constants, opset) for node in graph.node)))
    inputs, outputs = (tuple(x.name for x in ends) for ends in (graph.input, graph.output))
    return Graph(inputs, outputs, constants, nodes).leading_to(outputs)


def _operation(node: NodeProto, constants: dict[str, Array], opset: int) -> Operation | None:
    """What is fixed is added to `constants`, and so a Constant is no operation."""
    attributes = {attribute.name: _attribute(attribute, opset) for attribute in node.attribute}
    if node.op_type == "Constant" and attributes.keys() <= _CONSTANT_TYPES.keys():
        ((key, value),) = attributes.items()
        constants[node.output[0]] = np.asarray(value, _CONSTANT_TYPES[key])
        return None
    inputs = list(node.input)
    former = _FORMER_ATTRIBUTES.get(node.op_type, ())
    if attributes.keys() & former:
        for key in former:
            # No name in a file holds a null character.
            inputs.append(f"{node.output[0]}\0{key}" if key in attributes else "")
            if key in attributes:
                constants[inputs[-1]] = np.array(attributes.pop(key))
    domain = "" if node.domain == "ai.onnx" else node.domain
    name = node.name or next(filter(None, node.output), "")
    return Operation(node.op_type, domain, name, (*inputs,), (*node.output,), attributes, opset)


def _attribute(attribute: AttributeProto, opset: int) -> Any:
    match attribute.type:
        case AttributeProto.GRAPH:
            return parse_graph(attribute.g, opset)
        case AttributeProto.TENSOR:
            return numpy_helper.to_array(attribute.t)
        case AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        case AttributeProto.STRINGS:
            return [text.decode(errors="replace") for text in attribute.strings]
        case _:
            return helper.get_attribute_value(attribute)
