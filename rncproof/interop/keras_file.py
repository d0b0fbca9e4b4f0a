"""The configuration and weights in a `.keras` archive or an `.h5` file, without Keras."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import MAX_FILE_BYTES
from rncproof.interop.extras import require
from rncproof.interop.network import require_few_weights, unsupported
from rncproof.interop.tensor_files import Stored, quantised, unzipped

MODELS = ("Sequential", "Functional", "Model")
ARCHIVED_WEIGHTS = "model.weights.h5"
# The attributes under which an archive files the parts of a model or layer.
_HOLDERS = ("layers", "_layer_checkpoint_dependencies", "layer", "cell", "cells")

Path = tuple[str, ...]
# Within a layer of the outermost model, Keras lists weights by (is frozen, place of their layer).
Rank = tuple[bool, tuple[int, ...]]


@dataclass(frozen=True)
class Weights:
    """The datasets of a model, layer or cell. An archive numbers them, and .h5 names them."""

    datasets: Mapping[Path, Any]
    numbered: bool
    # For .h5: its position in each model around it, and whether the outermost layer is frozen.
    place: tuple[int, ...] = ()
    frozen: bool = False
    # The role and rank of each dataset that was read. All parts of a model share this.
    uses: dict[str, tuple[str, Rank]] = field(default_factory=dict)

    def of_parts(self, parts: Sequence[Any]) -> list["Weights"]:
        """Those of each layer of a model, or of each cell of a stack."""
        if self.numbered:
            return [*map(self._in_folder, _folders(parts))]
        return [
            replace(
                self,
                datasets=self._named(part),
                place=(*self.place, position),
                frozen=self.frozen if self.place else is_frozen(part["config"]),
            )
            for position, part in enumerate(parts)
        ]

    def _in_folder(self, folder: str) -> "Weights":
        paths = {(*dropwhile(_HOLDERS.__contains__, path),): x for path, x in self.datasets.items()}
        return Weights({path[1:]: x for path, x in paths.items() if path[0] == folder}, True)

    def _named(self, part: Any) -> Mapping[Path, Any]:
        """The first name in a path is that of a layer of the outermost model."""
        name = layer_name(part)
        outermost = {("", *path[1:]): x for path, x in self.datasets.items() if path[0] == name}
        inner = {path: x for path, x in self.datasets.items() if not path[0] and name in path[:-1]}
        if part["class_name"] in MODELS and not outermost and not inner:
            return self.datasets  # Keras 2 leaves the name of an inner model out of its paths.
        return outermost or inner

    def read(self, roles: Sequence[str], where: str, frozen: bool) -> list[Stored]:
        """`roles` are Keras's names for them, in the order in which it makes them."""
        if (count := len(self.datasets)) != len(roles):
            fault = f"{where} has {count} tensors of weights, and should have {len(roles)}"
            if self.numbered and not count:
                fault += "; a layer that two models share, or a shared cell, can be read from .h5"
            elif not self.numbered:
                fault += "; if two layers have one name, or one was renamed, save as .keras"
            raise InputError(fault)
        # An .h5 file lists trainable weights first, so names tell the roles. TensorFlow adds
        # a number to a name. Backends that had no names had no frozen weights either.
        keys = [str(i) for i in range(len(roles))]
        names = [path[-1].removeprefix("param_") for path in self.datasets]
        if sorted(names) != keys:
            keys = [*roles]
            names = [re.sub(r"^depthwise_|(_\d+)?(:\d+)?$", "", name) for name in names]
        if sorted(names) != sorted(keys):
            listed = ", ".join(quoted(path[-1]) for path in self.datasets)
            raise InputError(
                f"{where} has the weights {listed}, and should have {', '.join(roles)}"
            )
        by_name = dict(zip(names, self.datasets.values(), strict=True))
        for role, key in zip(roles, keys, strict=True):
            use = role, (self.frozen or frozen or role.startswith("moving_"), self.place)
            self.uses[by_name[key].name] = min(use, self.uses.get(by_name[key].name, use))
        return [read_dataset(by_name[key]) for key in keys]

    def require_order(self) -> None:
        """Keras loads .h5 by order. The names are those that the layers had when first built."""
        latest: dict[tuple[str, str], Rank] = {}
        for (layer, *_), dataset in self.datasets.items():
            if not self.numbered and dataset.name in self.uses:
                role, rank = self.uses[dataset.name]
                if rank < latest.get((layer, role), rank):
                    raise InputError(
                        f"the weights in the layer {quoted(layer)} are not in the order of their "
                        "names, as when layers were renamed; save as .keras"
                    )
                latest[layer, role] = rank


@dataclass(frozen=True)
class Saved:
    model: Any
    # Of the Keras that wrote it, as (major, minor); empty if the file does not say.
    version: tuple[int, ...]
    weights: Weights


def load_keras(data: bytes) -> Saved:
    h5py = require("h5py", "keras")
    if data.startswith(b"PK"):
        members = unzipped(data)
        config, metadata = members["config.json"], json.loads(members.get("metadata.json", "{}"))
        weights = Weights(dict(_archived(h5py.File(io.BytesIO(members[ARCHIVED_WEIGHTS])))), True)
    else:
        file = h5py.File(io.BytesIO(data))
        if "model_config" not in file.attrs:
            raise InputError("holds weights but no model; save it with model.save('model.keras')")
        config, metadata = file.attrs["model_config"], file.attrs
        weights = Weights(dict(_listed(file["model_weights"])), False)
    require_few_weights(sum(x.size for x in weights.datasets.values() if x.ndim > 1))
    version = re.match(r"(\d+)\.(\d+)", _text(metadata.get("keras_version", "")))
    numbers = tuple(map(int, version.groups())) if version else ()
    return Saved(_whole_model(json.loads(config)), numbers, weights)


def read_dataset(dataset: Any) -> Stored:
    if dataset.external or dataset.is_virtual or dataset.nbytes > MAX_FILE_BYTES:
        raise InputError(f"the weights {quoted(dataset.name)} are too large, or in another file")
    values = np.asarray(dataset)
    if dataset.attrs.get("dtype") == "bfloat16":
        return Stored(np.frombuffer(values.tobytes(), "<u2").reshape(values.shape), "bfloat16")
    if values.dtype == np.int8:
        raise quantised()
    if values.dtype.name not in ("float16", "float32", "float64"):
        raise unsupported(f"the type {values.dtype} of the weights {quoted(dataset.name)}")
    return Stored(values, values.dtype.name)


def layer_name(layer: Any) -> str:
    return str(layer.get("name") or layer["config"]["name"])


def is_frozen(config: Any) -> bool:
    return not config.get("trainable", True)


def _whole_model(model: Any) -> Any:
    if model["class_name"] not in MODELS:
        raise InputError(
            f"is of the class {quoted(model['class_name'])}, whose code is not in the file; "
            "only Sequential and Functional models can be read"
        )
    if isinstance(model["config"], list):  # A Sequential model, before Keras 2.2.3.
        return {**model, "config": {"layers": model["config"]}}
    if "layers" not in model["config"]:
        raise unsupported(f"the custom class {quoted(model['class_name'])}, which lists no layers,")
    return model


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _listed(groups: Any) -> Iterator[tuple[Path, Any]]:
    if len(groups.get("top_level_model_weights", ())):
        raise unsupported("a model with weights of its own, outside its layers,")
    for layer in map(_text, groups.attrs.get("layer_names", groups)):
        for name in map(_text, groups[layer].attrs.get("weight_names", ())):
            # Some versions list the state of dropout's random numbers among the weights.
            if not name.endswith("seed_generator_state"):
                yield (layer, *name.split("/")), groups[layer][name]


def _archived(file: Any) -> Iterator[tuple[Path, Any]]:
    if len(file.get("vars", ())):
        raise unsupported("a model with weights of its own, outside its layers,")
    names: list[str] = []
    file.visit(names.append)
    for name in names:
        path = tuple(re.split(r"[/\\]", name))
        if path[0] in _HOLDERS and path[-2:-1] == ("vars",) and "seed_generator" not in path:
            yield path, file[name]


def _folders(layers: Iterable[Any]) -> Iterator[str]:
    """An archive files a layer under its class and its rank in that class, not under its name."""
    seen: Counter[str] = Counter()
    for layer in layers:
        kind = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", layer["class_name"]).lower()
        yield f"{kind}_{seen[kind]}" if seen[kind] else kind
        seen[kind] += 1
