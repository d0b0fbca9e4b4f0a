"""The configuration and weights in a `.keras` archive or an `.h5` file, without Keras."""

import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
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
class Weights:
    """The datasets of a layer or cell, by path. An archive numbers them, and .h5 names them."""

    datasets: dict[PurePosixPath, Any]
    numbered: bool

    def of_parts(self, parts: Sequence[Any]) -> list["Weights"]:
        """Those of each cell of a stack, or of each layer of a model within the model."""
        folders = _folders(parts) if self.numbered else map(layer_name, parts)
        return [
            Weights({p: x for p, x in self.datasets.items() if folder in p.parts}, self.numbered)
            for folder in folders
        ]

    def find(self, roles: Sequence[str], where: str) -> list[Any]:
        """`roles` are Keras's names for them, in the order in which it makes them."""
        if len(self.datasets) != len(roles):
            raise InputError(
                f"{where} has {len(self.datasets)} tensors of weights, and should have {len(roles)}"
            )
        # An .h5 file lists trainable weights first, so its order says nothing. TensorFlow adds
        # a number to a name. Backends that had no names had no frozen weights either.
        keys = [str(i) for i in range(len(roles))]
        names = [path.name.removeprefix("param_") for path in self.datasets]
        if sorted(names) != keys:
            keys, names = [*roles], [re.sub(r"(_\d+)?(:\d+)?$", "", name) for name in names]
        if sorted(names) != sorted(keys):
            listed = ", ".join(quoted(path.name) for path in self.datasets)
            raise InputError(
                f"{where} has the weights {listed}, and should have {', '.join(roles)}"
            )
        by_name = dict(zip(names, self.datasets.values(), strict=True))
        return [by_name[key] for key in keys]


@dataclass(frozen=True)
class Saved:
    model: Any
    # Of the Keras that wrote it, as (major, minor); empty if the file does not say.
    version: tuple[int, ...]
    # By the layer's name.
    weights: dict[str, Weights]
    is_archive: bool


def load_keras(data: bytes) -> Saved:
    h5py = require("h5py", "keras")
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        model = _whole_model(json.loads(_member(archive, "config.json")))
        described = "metadata.json" in archive.namelist()
        metadata = json.loads(_member(archive, "metadata.json")) if described else {}
        file = h5py.File(io.BytesIO(_member(archive, "model.weights.h5")))
        return Saved(model, _version(metadata), _archived_weights(model, file), is_archive=True)
    file = h5py.File(io.BytesIO(data))
    if "model_config" not in file.attrs:
        raise InputError("holds weights but no model; save it with model.save('model.keras')")
    model = _whole_model(json.loads(file.attrs["model_config"]))
    weights = {name: _named_weights(group) for name, group in _layer_groups(file, model)}
    return Saved(model, _version(file.attrs), weights, is_archive=False)


def read_dataset(dataset: Any) -> tuple[Array, str]:
    """Its values, and the name of their type."""
    if dataset.external or dataset.is_virtual or dataset.nbytes > MAX_FILE_BYTES:
        raise InputError(f"the weights {quoted(dataset.name)} are too large, or in another file")
    values = np.asarray(dataset)
    if dataset.attrs.get("dtype") == "bfloat16":
        wide = widen_bfloat16(values.tobytes()).reshape(values.shape)
        return wide.astype(np.float64), "bfloat16"
    if values.dtype.name not in ("float16", "float32", "float64"):
        raise unsupported(f"the type {values.dtype} of the weights {quoted(dataset.name)}")
    return values.astype(np.float64), values.dtype.name


def layer_name(layer: Any) -> str:
    return str(layer.get("name") or layer["config"]["name"])


def _whole_model(model: Any) -> Any:
    if model["class_name"] not in ("Sequential", "Functional", "Model"):
        raise InputError(
            f"is of the class {quoted(model['class_name'])}, whose code is not in the file; "
            "only Sequential and Functional models can be read"
        )
    if isinstance(model["config"], list):  # A Sequential model, before Keras 2.2.3.
        return {**model, "config": {"layers": model["config"]}}
    if "layers" not in model["config"]:
        raise unsupported(f"the custom class {quoted(model['class_name'])}, which lists no layers,")
    return model


def _version(metadata: Any) -> tuple[int, ...]:
    found = re.match(r"(\d+)\.(\d+)", _text(metadata.get("keras_version", "")))
    return tuple(map(int, found.groups())) if found else ()


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_FILE_BYTES:
        raise InputError(f"its {name} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return archive.read(name)


def _layer_groups(file: Any, model: Any) -> Iterator[tuple[str, Any]]:
    groups = file["model_weights"]
    if len(groups.get("top_level_model_weights", ())):
        raise unsupported("a model with weights of its own, outside its layers,")
    names = map(layer_name, model["config"]["layers"])
    return ((name, groups[name]) for name in names if name in groups)


def _named_weights(group: Any) -> Weights:
    listed = map(_text, group.attrs.get("weight_names", ()))
    # Some versions list the state of dropout's random numbers among the weights.
    names = (name for name in listed if not name.endswith("seed_generator_state"))
    return Weights({PurePosixPath(name): group[name] for name in names}, numbered=False)


def _archived_weights(model: Any, file: Any) -> dict[str, Weights]:
    if len(file.get("vars", ())):
        raise unsupported("a model with weights of its own, outside its layers,")
    paths: list[str] = []
    file.visit(paths.append)
    by_folder: dict[str, dict[PurePosixPath, Any]] = {}
    for path in paths:
        parts = re.split(r"[/\\]", path)
        if len(parts) > 3 and parts[0] in _FOLDERS and parts[-2] == "vars":
            if "seed_generator" in parts:
                continue
            by_folder.setdefault(parts[1], {})[PurePosixPath(*parts[2:])] = file[path]
    layers = model["config"]["layers"]
    return {
        layer_name(layer): Weights(by_folder.get(folder, {}), numbered=True)
        for layer, folder in zip(layers, _folders(layers), strict=True)
    }


def _folders(layers: Iterable[Any]) -> Iterator[str]:
    """An archive files a layer under its class and its rank in that class, not under its name."""
    seen: Counter[str] = Counter()
    for layer in layers:
        kind = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", layer["class_name"]).lower()
        yield f"{kind}_{seen[kind]}" if seen[kind] else kind
        seen[kind] += 1
