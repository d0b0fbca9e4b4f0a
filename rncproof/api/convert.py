"""Importing a trained network, and writing a model's file."""

from typing import Unpack

from rncproof.api.models import ModelSource, load_model, load_with_options
from rncproof.api.outputs import require_writable
from rncproof.api.sources import FilePath
from rncproof.files import write_atomically
from rncproof.interop.options import ImportOptions
from rncproof.network.file import model_text
from rncproof.network.model import Model


def convert(source: ModelSource, **options: Unpack[ImportOptions]) -> Model:
    """The model of a PyTorch module or state dict, or of a PyTorch, ONNX or Keras file.

    Weights keep their exact values. `letters` and `labels` are in index order, and default to the
    indices; `docs/importing.md` has the other options. What cannot be read for certain is an
    `InputError`, and what had to be assumed is in the model's `assumptions`.
    """
    return load_with_options(source, options).model


def save_model(model: ModelSource, path: FilePath) -> None:
    """Write the model's JSON file."""
    require_writable(path, inputs=[model])
    write_atomically(path, model_text(load_model(model)))
