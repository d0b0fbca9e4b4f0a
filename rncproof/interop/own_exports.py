"""Telling our own exports from other networks, which go through an importer."""

from collections.abc import Mapping
from typing import Any

from rncproof.errors import InputError
from rncproof.interop.extras import require
from rncproof.interop.formats import Format
from rncproof.interop.options import ImportOptions, flag, given, split_names
from rncproof.network.model import Argmax, Bits, Model


def read_own(kind: Format, data: bytes, options: ImportOptions) -> Model | None:
    """The exact model of a file that `export` wrote, or None for any other."""
    model = _read(kind, data)
    if model is not None:
        for option in given(options):
            if not _repeats(model, option, options):
                raise InputError(
                    "is an export of rncproof, which names its own inputs and labels, and "
                    f"{flag(option)} does not repeat them: leave it out"
                )
    return model


def _read(kind: Format, data: bytes) -> Model | None:
    if kind == "python":
        from rncproof.interop.torch.export import read_torch_source

        return read_torch_source(data)
    if kind == "onnx":
        require("onnx", "onnx")
        from rncproof.interop.onnx.own import read_own_export

        return read_own_export(data)
    return None


def _repeats(model: Model, option: str, options: Mapping[str, Any]) -> bool:
    output = model.output
    match option:
        case "bits":
            return isinstance(output, Bits)
        case "signals":
            own = model.signals
        case "letters" if model.signals is None:
            own = model.letters
        case "labels" if not isinstance(output, Bits):
            own = tuple(output.units if isinstance(output, Argmax) else output.labels)
        case _:
            return False
    return split_names(options[option], option) == own
