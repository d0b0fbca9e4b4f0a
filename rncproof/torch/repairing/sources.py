"""Opening the network, whatever its kind, and the specification."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, cast

from rncproof.api.models import ModelFile, ModelSource, identified, load_read
from rncproof.api.sources import FilePath, is_path
from rncproof.api.specifications import Written, specification_for
from rncproof.automata.guarded import Guarded
from rncproof.automata.letters import spelling
from rncproof.automata.moore import Moore
from rncproof.errors import InputError
from rncproof.files import read_bytes
from rncproof.interop.formats import Format, file_format
from rncproof.interop.options import ImportOptions
from rncproof.network.model import Model
from rncproof.torch.repairing.checkpoint import CheckpointWeights
from rncproof.torch.repairing.model_file import ModelWeights
from rncproof.torch.repairing.module import ModuleWeights
from rncproof.torch.repairing.weights import Weights


@dataclass(frozen=True)
class Opened:
    name: str
    model: Model
    weights: Weights
    # The content of its file, if it is one.
    data: bytes | None


def open_source(source: ModelSource, options: ImportOptions, output: FilePath | None) -> Opened:
    if isinstance(source, ModelFile):
        options = source.options | options
    data = read_bytes(source) if is_path(source) else None
    name, kind = identified(source, data)
    if output is not None:
        _require_suffix(output, kind)
    model = load_read(source, data, options).model
    # A probe holds the outputs of the weights as they were.
    options = options | {"probe": None}
    weights: Weights
    match kind:
        case None:
            weights = ModelWeights(model)
        case "module":
            weights = ModuleWeights(cast(Any, source), options)
        case "dictionary" | "pt" | "safetensors":
            weights = CheckpointWeights(kind, data or source, name, options)
        case _:
            raise InputError(
                f"{name}: repair cannot write a file of this type; repair the module or state "
                "dict that it came from, or the model file that `convert` makes of it"
            )
    return Opened(name, model, weights, data)


def automaton_for(
    model: Model, spec: Written | Guarded | Moore, identities: Iterable[str], name: str
) -> Moore:
    """The minimal one, over the model's letters."""
    spelt = (spelling(letter, model.letters) or letter for letter in identities)
    return specification_for(model, spec, tuple(dict.fromkeys(spelt)), name)


def _require_suffix(output: FilePath, kind: Format | None) -> None:
    """A name may say nothing of the type, but must not say another."""
    name = os.fspath(output)
    named = "json" if PurePath(name).suffix.lower() == ".json" else file_format(name, b"")
    written = "pt" if kind in ("module", "dictionary") else kind or "json"
    if named not in (None, written):
        raise InputError(
            f"{name}: the repaired network keeps its file type, so end the name in .{written}"
        )
