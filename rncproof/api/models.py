"""Getting a model from a file or an object."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from rncproof.api.sources import FilePath, is_path
from rncproof.errors import InputError
from rncproof.files import read_bytes
from rncproof.interop.formats import Format, file_format, object_format
from rncproof.interop.options import ImportOptions, flag, given
from rncproof.network.file import model_from_document, model_text, parse_model
from rncproof.network.model import Model

if TYPE_CHECKING:
    from rncproof.interop.replay import Source


class Module(Protocol):
    """A `torch.nn.Module`, which cannot be named without PyTorch."""

    def state_dict(self) -> Mapping[str, Any]: ...


ModelSource = FilePath | Model | Mapping[str, Any] | Module


@dataclass(frozen=True)
class ModelFile:
    """A path that carries its import options to wherever the model is loaded."""

    path: str
    options: ImportOptions

    @property
    def companions(self) -> list[FilePath]:
        """The files that its options name."""
        return option_files(self.options)

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path


def option_files(options: ImportOptions) -> list[FilePath]:
    """The paths among the values of the options that may be files."""
    types = ImportOptions.__annotations__
    return [
        value
        for option, value in options.items()
        if is_path(value) and "PathLike" in str(types.get(option))
    ]


@dataclass(frozen=True)
class Loaded:
    model: Model
    # The content of a JSON file.
    data: bytes | None = None
    # What the model was imported from, if that can be run.
    source: "Source | None" = None

    def text(self) -> str | bytes:
        """JSON for the checker: a file's own, so that our reader need not be trusted."""
        return model_text(self.model) if self.data is None else self.data


def load_model(source: ModelSource) -> Model:
    """The model in a file, or in a dictionary with the file's keys.

    A trained network is imported as `convert` does it without options.
    """
    return load_with_options(source, {}).model


def load_with_options(source: ModelSource, options: ImportOptions) -> Loaded:
    if isinstance(source, ModelFile):
        options = source.options | options
    return load_read(source, read_bytes(os.fspath(source)) if is_path(source) else None, options)


def identified(source: ModelSource, data: bytes | None) -> tuple[str, Format | None]:
    """What messages call it, and its format, which is None for a model. `data` is a file's."""
    if is_path(source) and data is not None:
        return os.fspath(source), file_format(os.fspath(source), data)
    kind = object_format(source)
    names = {"module": type(source).__name__, "dictionary": "state dict"}
    return names.get(kind or "", "model"), kind


def load_read(source: ModelSource, data: bytes | None, options: ImportOptions) -> Loaded:
    """For a caller that has read the file already."""
    name, kind = identified(source, data)
    if kind is not None:
        # NumPy alone would double the time of a small `check`.
        from rncproof.interop.conversion import import_model

        model, runnable = import_model(kind, source if data is None else data, name, options)
        return Loaded(model, source=runnable)

    if data is not None:
        model = parse_model(data, name)
    else:
        model = source if isinstance(source, Model) else model_from_document(source)
    if unused := given(options):
        raise InputError(
            f"{name}: is an rncproof model already, so {', '.join(map(flag, unused))} "
            "cannot apply: such options are for PyTorch, ONNX and Keras networks"
        )
    return Loaded(model, data)
