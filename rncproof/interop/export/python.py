"""A plan as a Python file that needs only PyTorch, and that file as a model again.

A pickled module would need rncproof and an unsafe load, and `torch.export` fixes the length.
"""

import ast
import base64
import hashlib
from importlib import resources
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.interop.export.plan import Circuit, Plan, model_of, unaltered
from rncproof.network.model import Model

MARK = b"A recurrent network of rncproof"
# The digests of `module.py` as earlier releases wrote it. Add one whenever that file changes.
_RELEASED = ("2ca62e868cb36a9acdecd9bfcda697caa4ce61fb29c4f23fcc645672f0cd50c0",)
# Python takes about a kilobyte to parse each number of a list.
_MOST_LISTED = 10_000


def python_source(plan: Plan, stream: bool) -> str:
    kind = "ExportedStep" if stream else "ExportedNetwork"
    values = plan._asdict() | {"step": _written(plan.step), "readout": _written(plan.readout)}
    # `ascii` writes floats exactly, and letters and labels as string literals.
    arguments = "".join(f"        {key}={value!a},\n" for key, value in values.items())
    return f"{_classes()}\n\ndef load() -> {kind}:\n    return {kind}(\n{arguments}    )\n"


def read_python(data: bytes) -> Model:
    """Never runs the file. Apart from its numbers, it must be code that a release writes."""
    if MARK not in data:
        raise InputError(
            "is Python that `export` did not write. Give the file of weights as the model, "
            "and this one as --module FILE.py:NAME"
        )
    with unaltered("code"):
        *classes, load = ast.parse(data).body
        match load:
            case ast.FunctionDef(body=[ast.Return(ast.Call(ast.Name(kind)) as call)]):
                plan = Plan(**{str(x.arg): ast.literal_eval(x.value) for x in call.keywords})
                call.keywords = []
            case _:
                raise ValueError
        is_known = _digest(classes) in (_digest(ast.parse(_classes()).body), *_RELEASED)
        is_plain = ast.unparse(load) == f"def load() -> {kind}:\n    return {kind}()"
        if not is_known or not is_plain or kind not in ("ExportedStep", "ExportedNetwork"):
            raise ValueError
        step, readout = (_read(x, plan.precision) for x in (plan.step, plan.readout))
        return model_of(plan._replace(step=step, readout=readout), kind == "ExportedStep")


def _classes() -> str:
    return resources.files(__package__).joinpath("module.py").read_text(encoding="utf-8")


def _digest(code: list[ast.stmt]) -> str:
    """Of the syntax, without the empty fields that differ between versions of Python."""

    def plain(node: object) -> object:
        if isinstance(node, ast.AST):
            fields = [(key, plain(x)) for key, x in ast.iter_fields(node) if x not in (None, [])]
            return type(node).__name__, fields
        return [*map(plain, node)] if isinstance(node, list) else node

    return hashlib.sha256(ascii(plain(code)).encode()).hexdigest()


def _written(circuit: Circuit) -> Circuit:
    def literal(array: Any) -> Any:
        if array.size <= _MOST_LISTED:
            return array.tolist()
        return base64.b64encode(array.astype(array.dtype.newbyteorder("<")).tobytes()).decode()

    stages, results = circuit
    return [
        (kind, columns.tolist(), *map(literal, numbers[:1]), *(x.tolist() for x in numbers[1:]))
        for kind, columns, *numbers in stages
    ], results


def _read(circuit: Circuit, precision: str) -> Circuit:
    stages, results = circuit
    arrays = []
    for kind, columns, *numbers in stages:
        if numbers and isinstance(numbers[0], str):
            raw = base64.b64decode(numbers[0], validate=True)
            weights = np.frombuffer(raw, np.dtype(precision).newbyteorder("<"))
            numbers[0] = weights.reshape(-1, np.shape(columns)[-1])
        arrays.append((kind, columns, *numbers))
    return arrays, results
