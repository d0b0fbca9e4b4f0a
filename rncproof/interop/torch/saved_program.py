"""A `.pt2` file of `torch.export` as a module.

`torch.export.load` unpickles parts of the file and evaluates others as Python. This reads only its
graph and its tensors, and calls only PyTorch's own operators.
"""

import json
import operator
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.network import unsupported
from rncproof.interop.tensor_files import quantised, unzipped

# By their numbers in the file's schema.
_TYPES = {
    **{1: torch.uint8, 2: torch.int8, 3: torch.int16, 4: torch.int32, 5: torch.int64},
    **{6: torch.float16, 7: torch.float32, 8: torch.float64, 10: torch.complex64},
    **{11: torch.complex128, 12: torch.bool, 13: torch.bfloat16},
}
_STRIDED = 7
_ON_SIZES = ("add", "sub", "mul", "floordiv", "mod", "neg", "eq", "ne", "lt", "le", "gt", "ge")
# These reach outside the program.
_FORBIDDEN = ("from_file", "save", "_print")


class SavedProgram(nn.Module):
    """`example` is the user's, or else a word of the shape that it was exported with."""

    def __init__(self, data: bytes, example: Any) -> None:
        super().__init__()
        with blaming_the_file("is not a valid file of torch.export"):
            members = {name.partition("/")[2]: x for name, x in unzipped(data).items()}
            if "data/weights/model_weights_config.json" not in members:
                raise InputError(
                    "is a file of torch.export that is compiled, or whose weights are pickled. "
                    "If you trust it, give torch.export.load(FILE).module() to rncproof.convert"
                )
            program = json.loads(members["models/model.json"])["graph_module"]
            self._graph, signature = program["graph"], program["signature"]
            self._stored: dict[str, str] = {}
            self._inputs: dict[str, Any] = {}
            self._tables: list[Tensor] = []
            stored = _stored_tensors(members, "weights") | _stored_tensors(members, "constants")
            for entry in signature["input_specs"]:
                ((kind, content),) = entry.items()
                self._add_input(kind, content, stored)
            if any("user_output" not in entry for entry in signature["output_specs"]):
                raise unsupported("a program that changes its own buffers or inputs")
            self._operators = [_operator(node["target"]) for node in self._graph["nodes"]]
            zeros = tuple(
                torch.zeros([*map(_size, x["sizes"])], dtype=_TYPES[x["dtype"]])
                for x in self._inputs.values()
            )
        if example is None and len(zeros) != 1:
            raise InputError(
                f"has the inputs {', '.join(map(quoted, self._inputs))}; give those of one real "
                "call with example= in Python"
            )
        self.example = zeros if example is None else example

    def _add_input(self, kind: str, entry: Any, stored: Mapping[str, Tensor]) -> None:
        if kind == "user_input" and "as_tensor" in entry["arg"]:
            name = entry["arg"]["as_tensor"]["name"]
            self._inputs[name] = self._graph["tensor_values"][name]
        elif kind in ("parameter", "buffer", "tensor_constant"):
            self._stored[entry["arg"]["name"]] = attribute = f"tensor{len(self._stored)}"
            self.register_buffer(attribute, stored[entry[f"{kind}_name"]])
            if kind != "parameter":
                self._tables.append(self.get_buffer(attribute))
        elif kind != "constant_input":
            raise unsupported(f"an input of the kind {quoted(kind)}")

    def constants(self) -> list[object]:
        """Its tensors other than weights, and all that the arguments of its operators hold."""
        arguments = [x["arg"] for node in self._graph["nodes"] for x in node["inputs"]]
        return [*self._tables, *tree_leaves(arguments)]

    def forward(self, *inputs: Tensor) -> Any:
        values = {key: self.get_buffer(attribute) for key, attribute in self._stored.items()}
        for (name, declared), tensor in zip(self._inputs.items(), inputs, strict=True):
            sizes = zip(declared["sizes"], tensor.shape, strict=True)
            if any(size.get("as_int", given) != given for size, given in sizes):
                raise ValueError(
                    f"{name} was exported in the shape {[*map(_size, declared['sizes'])]}"
                )
            values[name] = tensor
        for node, function in zip(self._graph["nodes"], self._operators, strict=True):
            given = [(x["name"], x["kind"], _value(x["arg"], values)) for x in node["inputs"]]
            positional = [value for _, kind, value in given if kind == 1]
            result = function(*positional, **{key: x for key, kind, x in given if kind != 1})
            outputs = node["outputs"]
            for output, value in zip(
                outputs, result if len(outputs) > 1 else [result], strict=False
            ):
                _assign(output, value, values)
        results = tuple(_value(output, values) for output in self._graph["outputs"])
        return results[0] if len(results) == 1 else results


def _stored_tensors(members: Mapping[str, bytearray], folder: str) -> dict[str, Tensor]:
    config = json.loads(members[f"data/{folder}/model_{folder}_config.json"])["config"]
    tensors = {}
    for name, entry in config.items():
        if entry["use_pickle"]:
            raise unsupported(f"{quoted(name)}, which is not a plain tensor,")
        layout, raw = entry["tensor_meta"], members[f"data/{folder}/{entry['path_name']}"]
        dtype = _TYPES[layout["dtype"]]
        flat = torch.frombuffer(raw, dtype=dtype) if raw else torch.empty(0, dtype=dtype)
        sizes, strides = ([*map(_size, layout[key])] for key in ("sizes", "strides"))
        tensors[name] = flat.as_strided(sizes, strides, _size(layout["storage_offset"])).clone()
    return tensors


def _size(size: Any) -> int:
    """A free size has that of the example as its hint."""
    return int(size["as_int"] if "as_int" in size else size["as_expr"]["hint"]["as_int"])


def _operator(target: str) -> Any:
    if "quantize" in target:
        raise quantised()
    match target.split("."):
        case ["torch", "ops", "aten", name, overload] if name not in _FORBIDDEN:
            found = getattr(getattr(torch.ops.aten, name), overload)
            if isinstance(found, torch._ops.OpOverload):
                return found
        case ["_operator", name] if name in _ON_SIZES:
            return getattr(operator, name)
    raise unsupported(f"the operator {quoted(target)}")


def _value(argument: Mapping[str, Any], values: Mapping[str, Any]) -> Any:
    ((kind, content),) = argument.items()
    match kind.removeprefix("as_"):
        case "tensor":
            return values[content["name"]]
        case "name":
            return values[content]
        case "tensors":
            return [values[tensor["name"]] for tensor in content]
        case "sym_int" | "sym_bool" | "sym_float" | "optional_tensor":
            return _value(content, values)
        case "sym_ints" | "optional_tensors":
            return [_value(item, values) for item in content]
        case "int" | "ints" | "bool" | "bools" | "floats" | "string":
            return content
        case "float":
            return float(content)
        case "scalar_type":
            return _TYPES[content]
        case "layout" if content == _STRIDED:
            return torch.strided
        case "memory_format":
            return torch.contiguous_format
        case "device":
            return torch.device("cpu")
        case "none":
            return None
    raise unsupported(f"an argument of the kind {quoted(kind)}")


def _assign(output: Mapping[str, Any], value: Any, values: dict[str, Any]) -> None:
    ((kind, content),) = output.items()
    if kind == "as_tensors":
        values.update(zip((tensor["name"] for tensor in content), value, strict=True))
    elif isinstance(content, dict):
        values[content.get("name") or content.get("as_name", "")] = value
