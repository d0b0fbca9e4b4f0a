"""Writing a model for PyTorch and ONNX."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal, Unpack, overload

from rncproof.api.models import ModelSource, convert
from rncproof.api.sources import name_of, typed
from rncproof.errors import errors_in, missing_extra
from rncproof.files import FilePath, protecting_inputs, require_writable, write_atomically
from rncproof.interop.export.plan import Plan, plan
from rncproof.interop.export.python import python_source
from rncproof.interop.formats import require_suffix
from rncproof.interop.options import ImportOptions

if TYPE_CHECKING:
    from onnx import ModelProto

    from rncproof.interop.export.module import ExportedNetwork, ExportedStep


@overload
def to_torch(
    model: ModelSource,
    output: FilePath | None = None,
    *,
    float64: bool = False,
    stream: Literal[False] = False,
    **options: Unpack[ImportOptions],
) -> "ExportedNetwork": ...


@overload
def to_torch(
    model: ModelSource,
    output: FilePath | None = None,
    *,
    float64: bool = False,
    stream: Literal[True],
    **options: Unpack[ImportOptions],
) -> "ExportedStep": ...


@typed
def to_torch(
    model: ModelSource,
    output: FilePath | None = None,
    *,
    float64: bool = False,
    stream: bool = False,
    **options: Unpack[ImportOptions],
) -> "ExportedNetwork | ExportedStep":
    """The model as a PyTorch module, in float32 unless `float64`. A `stream` takes one step.

    `output` gets a Python file that needs only PyTorch, and whose `load()` gives the same module.
    """
    matrices = _prepare(model, output, float64, stream, "torch", options)
    from rncproof.interop.export.module import ExportedNetwork, ExportedStep

    if output is not None:
        write_atomically(output, python_source(matrices, stream))
    return ExportedStep(*matrices) if stream else ExportedNetwork(*matrices)


@typed
def to_onnx(
    model: ModelSource,
    output: FilePath | None = None,
    *,
    vectors: bool = False,
    float64: bool = False,
    stream: bool = False,
    **options: Unpack[ImportOptions],
) -> "ModelProto":
    """The model in ONNX. It reads words of letter indices, or with `vectors` of input vectors.

    A model with signals always reads vectors. A `stream` reads one vector and a state.
    """
    matrices = _prepare(model, output, float64, stream, "onnx", options)
    from rncproof.interop.export.onnx import onnx_model

    as_vectors = vectors or matrices.signals
    exported = onnx_model(matrices, "step" if stream else "vectors" if as_vectors else "letters")
    if output is not None:
        write_atomically(output, exported.SerializeToString())
    return exported


def _prepare(
    model: ModelSource,
    output: FilePath | None,
    float64: bool,
    stream: bool,
    framework: str,
    options: ImportOptions,
) -> Plan:
    if find_spec(framework) is None:
        raise missing_extra("this export", framework, framework)
    with protecting_inputs():
        network = convert(model, **options)
        require_writable(output)
    suffix, language = ("py", "Python") if framework == "torch" else ("onnx", "ONNX")
    require_suffix(output, suffix, f"to_{framework} writes {language}")
    with errors_in(name_of(model, "model")):
        return plan(network, "float64" if float64 else "float32", stream)
