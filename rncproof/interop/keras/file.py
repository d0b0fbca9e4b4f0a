"""The configuration and weights in a `.keras` archive or an `.h5` file, without Keras."""

import io
import json
import re
import zipfile
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import MAX_FILE_BYTES
from rncproof.interop.extras import require
from rncproof.interop.network import Array, unsupported, widen_bfloat16

# Keras 2 has its own name for the folder of layers in an archive.
_FOLDERS = ("layers", "_layer_checkpoint_dependencies")


@dataclass(frozen=True)
class Saved:
    """The model's configuration, and each layer's datasets in Keras's order, by its name."""

    model: Any
    datasets: dict[str, list[Any]]


def load_keras(data: bytes) -> Saved:
    h5py = require("h5py", "keras")
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        model = _whole_model(json.loads(_member(archive, "config.json")))
        weights = h5py.File(io.BytesIO(_member(archive, "model.weights.h5")))
        return Saved(model, _archived_datasets(model, weights))
    file = h5py.File(io.BytesIO(data))
    if "model_config" not in file.attrs:
        raise InputError("holds weights but no model; save it with model.save('model.keras')")
    groups = file["model_weights"]
    datasets = {
        name: [group[weight] for weight in group.attrs.get("weight_names", ())]
        for name, group in groups.items()
    }
    return Saved(_whole_model(json.loads(file.attrs["model_config"])), datasets)


def read_dataset(dataset: Any) -> Array:
    if dataset.external or dataset.is_virtual or dataset.nbytes > MAX_FILE_BYTES:
        raise InputError(f"the weights {quoted(dataset.name)} are too large, or in another file")
    values = np.asarray(dataset)
    if dataset.attrs.get("dtype") == "bfloat16":
        values = widen_bfloat16(values.tobytes()).reshape(values.shape)
    if values.dtype.kind != "f":
        raise unsupported(f"the type {values.dtype} of the weights {quoted(dataset.name)}")
    return values.astype(np.float64)


def _whole_model(model: Any) -> Any:
    if model["class_name"] not in ("Sequential", "Functional", "Model"):
        raise InputError(
            f"is of the class {quoted(model['class_name'])}, whose code is not in the file; "
            "only Sequential and Functional models can be read"
        )
    return model


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_FILE_BYTES:
        raise InputError(f"its {name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return archive.read(name)


def _archived_datasets(model: Any, weights: Any) -> dict[str, list[Any]]:
    """An archive files a layer under its class and its rank in that class, not under its name."""
    paths: list[str] = []
    weights.visit(paths.append)
    by_folder: dict[str, list[tuple[list[str], int, str]]] = {}
    for path in paths:
        parts = re.split(r"[/\\]", path)
        if len(parts) > 3 and parts[0] in _FOLDERS and parts[-2] == "vars":
            by_folder.setdefault(parts[1], []).append((parts[2:-1], int(parts[-1]), path))
    seen: Counter[str] = Counter()
    datasets = {}
    for layer in model["config"]["layers"]:
        kind = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", layer["class_name"]).lower()
        folder = f"{kind}_{seen[kind]}" if seen[kind] else kind
        seen[kind] += 1
        found = sorted(by_folder.get(folder, []))
        datasets[layer_name(layer)] = [weights[path] for _, _, path in found]
    return datasets


def layer_name(layer: Any) -> str:
    return str(layer.get("name") or layer["config"]["name"])
