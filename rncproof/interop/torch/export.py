"""A plan as a Python file that needs only PyTorch, and that file as a plan again.

A pickled module would need rncproof and an unsafe load, and `torch.export` fixes the length.
"""

import ast
from importlib import resources

from rncproof.errors import InputError
from rncproof.interop.export_plan import Plan
from rncproof.interop.export_reading import model_of, unaltered
from rncproof.network.model import Model

_ARGUMENT = " " * 8
_MARK = b"A recurrent network of rncproof"


def torch_source(plan: Plan, stream: bool) -> str:
    classes = resources.files(__package__).joinpath("exported.py").read_text(encoding="utf-8")
    kind = "ExportedStep" if stream else "ExportedNetwork"
    # `ascii` writes floats exactly, and letters and labels as string literals.
    arguments = "".join(f"{_ARGUMENT}{key}={value!a},\n" for key, value in plan._asdict().items())
    return f"{classes}\n\ndef load() -> {kind}:\n    return {kind}(\n{arguments}    )\n"


def read_torch_source(data: bytes) -> Model:
    """Never runs the file. Apart from its numbers, it must be the code that this release writes."""
    if _MARK not in data:
        raise InputError(
            "is Python that `export` did not write: save the module's state dict, or give the "
            "module itself to rncproof.convert"
        )
    with unaltered("code"):
        tree = ast.parse(data)
        match tree.body[-1]:
            case ast.FunctionDef(body=[ast.Return(ast.Call(ast.Name(kind), keywords=keywords))]):
                plan = Plan(**{str(k.arg): ast.literal_eval(k.value) for k in keywords})
            case _:
                raise ValueError
        stream = kind == "ExportedStep"
        if ast.dump(tree) != ast.dump(ast.parse(torch_source(plan, stream))):
            raise ValueError
        return model_of(plan, stream)
