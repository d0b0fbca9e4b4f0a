"""Writing a model for PyTorch and ONNX."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from rncproof.api.models import ModelSource, load_model
from rncproof.api.outputs import require_writable
from rncproof.api.sources import FilePath, name_of
from rncproof.errors import InputError, missing_extra
from rncproof.files import write_atomically
from rncproof.interop.export_plan import Plan, plan
from rncproof.interop.torch.export import torch_source

if TYPE_CHECKING:
    from onnx import ModelProto

    from rncproof.interop.torch.exported import ExportedNetwork


def to_torch(
    model: ModelSource, output: FilePath | None = None, *, float64: bool = False
) -> "ExportedNetwork":
    """The model as a PyTorch module, in float32 unless `float64`.

    `output` gets a Python file that needs only PyTorch, and whose `load()` gives the same module.
    """
    matrices = _prepare(model, output, float64, "torch")
    from rncproof.interop.torch.exported import ExportedNetwork

    if output is not None:
        write_atomically(output, torch_source(matrices))
    return ExportedNetwork(*matrices)


def to_onnx(
    model: ModelSource,
    output: FilePath | None = None,
    *,
    vectors: bool = False,
    float64: bool = False,
) -> "ModelProto":
    """The model in ONNX. It reads letter indices, or with `vectors` input vectors."""
    matrices = _prepare(model, output, float64, "onnx")
    from rncproof.interop.onnx.export import onnx_model

    exported = onnx_model(matrices, vectors)
    if output is not None:
        write_atomically(output, exported.SerializeToString())
    return exported


def _prepare(model: ModelSource, output: FilePath | None, float64: bool, framework: str) -> Plan:
    if find_spec(framework) is None:
        raise missing_extra("this export", framework, framework)
    network = load_model(model)
    if output is not None:
        require_writable(output, inputs=[model])
    try:
        return plan(network, "float64" if float64 else "float32")
    except InputError as error:
        raise InputError(f"{name_of(model, 'model')}: {error}") from None
