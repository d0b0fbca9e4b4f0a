"""Opening a network of any kind for repair, and writing saved networks back as they were."""

import copy
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rncproof.api.models import ModelSource, identified, load
from rncproof.errors import InputError
from rncproof.files import FilePath, input_digests, is_path, noted_inputs, read_bytes
from rncproof.interop.checkpoints import Checkpoint, array_of, open_checkpoint, trainable, unwrapped
from rncproof.interop.conversion import import_model, read_own
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.formats import Format, is_tensor, require_suffix
from rncproof.interop.options import ImportOptions, rereadable
from rncproof.interop.probes import Probe
from rncproof.interop.state_dict import all_readings, choose_reading, other_heads
from rncproof.interop.tensor_files import Stored, load_pt, load_safetensors, unzipped, zipped
from rncproof.network.model import Model
from rncproof.torch.repairing.weights import ModelWeights, ModuleWeights, Weights

_KERAS_WEIGHTS = "model.weights.h5"

# The keys that lead to a value, through the dictionaries and lists of a checkpoint.
Key = tuple[str, ...]


@dataclass(frozen=True)
class Opened:
    model: Model
    weights: Weights
    # The content of its file, if it is one.
    data: bytes | None
    # The digest of each other file that it was read from, such as that of `--module`.
    others: Mapping[str, str]


def open_source(source: ModelSource, options: ImportOptions, output: FilePath | None) -> Opened:
    data = read_bytes(source) if is_path(source) else None
    name, kind = identified(source, data)
    require_suffix(output, _suffix(kind, data), "the repaired network keeps its file type")
    options = rereadable(options)
    read_before = len(noted_inputs())
    loaded = load(source, options, data)
    others = input_digests(read_before)
    model = loaded.model
    weights = ModelWeights(model) if kind is None else _weights(kind, data or source, name, options)
    if loaded.source is not None:
        weights.other_outputs = loaded.source.network.other_outputs or weights.other_outputs
    return Opened(model, weights, data, others)


def _weights(kind: Format, source: Any, name: str, options: ImportOptions) -> Weights:
    if kind in ("dictionary", "pt", "safetensors"):
        return CheckpointWeights(kind, source, name, options)
    if kind in ("pt2", "sb3"):
        raise InputError(
            f"{name}: cannot be written back; repair the module that it was saved from"
        )
    if kind == "module":
        return ModuleWeights(source, options)
    if kind == "keras":
        return KerasWeights(source, name, options)
    if read_own(kind, source, options) is not None:
        raise InputError(f"{name}: is an export of rncproof; repair its model, and export that")
    return OnnxWeights(source, name, options)


def _suffix(kind: Format | None, data: bytes | None) -> str:
    if kind == "keras" and data is not None and not data.startswith(b"PK"):
        return "h5"
    return "pt" if kind in ("module", "dictionary") else kind or "json"


class CheckpointWeights(Weights):
    """The tensors of the network's layers. All else in the checkpoint is passed on as it is."""

    def __init__(self, kind: Format, source: Any, name: str, options: ImportOptions) -> None:
        self._given, self._file = options, None
        if kind != "dictionary":
            self._file = (load_pt if kind == "pt" else load_safetensors)(source)
        # A lazy dictionary, such as NumPy's for an archive, is read only once.
        self._content = (
            _mapped(source, lambda _, x: x) if self._file is None else self._file.content
        )
        checkpoint = open_checkpoint(self._content, options)
        found = checkpoint.tensors
        if options.get("module") is None:
            reading = choose_reading(checkpoint, options)
            self.other_outputs = dict(other_heads(checkpoint, reading, options))
            options = options | reading.options
            used = {
                x + end for part in reading.parts for x in part.tensors for end in ("", "_orig")
            }
        else:
            used = trainable(checkpoint, options["module"])
            self.widest = torch.float32  # Loading rounds them to the module's own type.
        super().__init__(name, options)
        self._leaves: dict[Key, Any] = {}
        _mapped(self._content, self._leaves.setdefault)
        trained = self._keys(found[name] for name in used if name in found)
        self._positions, self.tensors = self._moving(trained, checkpoint)

    def _moving(
        self, trained: Sequence[Key], checkpoint: Checkpoint
    ) -> tuple[dict[Key, int], list[Tensor]]:
        """One tensor for each tie that may move, and its position for each key that holds it."""
        found = checkpoint.tensors
        shapes = {tuple(self._leaves[key].shape) for key in trained}
        tensors = {key: x for key, x in self._leaves.items() if is_tensor(x)}
        ties = _ties({key: x for key, x in tensors.items() if tuple(x.shape) in shapes})
        # A module shows its own ties as it is loaded.
        shown = [] if self._options.get("module") is None else self._keys(found.values())
        unread = {*self._keys([*found.values(), *checkpoint.ignored.values()])} - {*shown}
        own = {key: ties[key] for key in trained}
        others = {key: ties.get(key) for key in tensors if key not in shown}
        unread.update(self._copies(own, others, _matrices({**found, **checkpoint.ignored})))
        own |= {key: ties[key] for key in unread if ties.get(key) in own.values()}
        held = {*self._held(own, others)}
        moving = [*dict.fromkeys(tie for tie in own.values() if tie not in held)]
        positions = {key: moving.index(tie) for key, tie in own.items() if tie not in held}
        return positions, [_as_torch(self._leaves[key]) for key in moving]

    def checkpoint(self, tensors: Sequence[Tensor]) -> Any:
        def new(key: Key, old: Any) -> Any:
            return tensors[self._positions[key]] if key in self._positions else old

        return _mapped(self._content, new)

    def model(self, tensors: Sequence[Tensor], options: ImportOptions | None = None) -> Model:
        chosen = self._options | (options or {})
        return import_model("dictionary", self.checkpoint(tensors), self._name, chosen)[0]

    def file(self, tensors: Sequence[Tensor]) -> bytes:
        if self._file is None:
            with blaming_the_file(f"{self._name}: cannot be saved"):
                torch.save(self.checkpoint(tensors), buffer := io.BytesIO())
            return buffer.getvalue()
        for key, position in self._positions.items():
            self._leaves[key].write(array_of("", tensors[position]))
        return self._file.to_bytes()

    def written_model(self, tensors: Sequence[Tensor]) -> Model:
        is_probed = self._given.get("probe") is not None and self._given.get("module") is None
        if is_probed and (lost := self._lookalikes(self.tensors) - self._lookalikes(tensors)):
            raise InputError(
                f"{self._name}: the probe also fits {min(lost)}, which differs after the repair; "
                "give --module FILE.py:NAME, or --forward plain with its activations and --layers"
            )
        return self.model(tensors) if self._file is None else super().model(tensors)

    def _lookalikes(self, tensors: Sequence[Tensor]) -> set[str]:
        checkpoint = open_checkpoint(self.checkpoint(tensors), self._given)
        ours = choose_reading(checkpoint, self._options)
        networks = {x: x.network() for x in all_readings(checkpoint, self._given)[1]}
        return Probe(self._given).lookalikes(ours.network(), networks, ours.variants(self._given))

    def _keys(self, tensors: Iterable[Any]) -> list[Key]:
        """Those within the network's entry. Another entry may hold the very same objects."""
        own, entry = {*map(id, tensors)}, self._options.get("entry")
        within = (key for key in self._leaves if not entry or ".".join(key).startswith(f"{entry}."))
        return [key for key in within if id(self._leaves[key]) in own]

    def _copies(
        self, own: Mapping[Key, Key], others: Mapping[Key, Key | None], names: Sequence[str]
    ) -> Iterator[Key]:
        """The keys in each entry that has the network's tensors, and one matrix for each name.

        It may be the network itself under another name, and so must move with it.
        """
        around = {key[:end] for key in own for end in range(len(key))}
        entries = defaultdict[Key, list[Key]](list)
        for key in others:
            for entry in {key[:end] for end in range(1, len(key) + 1)} - around:
                entries[entry].append(key)
        for keys in entries.values():
            matrices = _matrices({".".join(key): self._leaves[key] for key in keys})
            met = [{x for x in names if key.endswith(f".{x}")} for key in matrices]
            has_the_names = len(met) == len(names) and all(met) and set().union(*met) == {*names}
            if has_the_names and {*own.values()} <= {others[key] for key in keys}:
                yield from keys

    def _held(self, own: Mapping[Key, Key], others: Mapping[Key, Key | None]) -> Iterator[Key]:
        """The ties that must not move, since loading a tensor that stays would move them back."""
        leaves = self._leaves
        numbers = {key: _numbers_in(leaves[key]) for key in (*own, *others)}
        for x, y in product(own, others):
            is_alike = own[x] == others[y] or (numbers[x] and numbers[x] == numbers[y])
            if own[x] != own.get(y) and (is_alike or _overlap(leaves[x], leaves[y])):
                yield own[x]


def _ties(tensors: Mapping[Key, Any]) -> dict[Key, Key]:
    """The first tensor that each is equal to. They may be one parameter, which is loaded twice.

    A constant vector may be equal by chance, so the rest of its layer must be equal too.
    """
    values, layers, constants = {}, defaultdict(set), {}
    for key, tensor in tensors.items():
        with suppress(InputError):  # It is no plain array.
            array = array_of("", tensor)
            values[key] = str(tensor.dtype), array.shape, array.tobytes()
            layer, _, role = ".".join(key).rpartition(".")
            layers[layer].add(values[key])
            if array.ndim != 2 and len(np.unique(array)) <= 1:
                constants[key] = layer, role
    context = {key: (frozenset(layers[layer]), role) for key, (layer, role) in constants.items()}
    first: dict[object, Key] = {}
    return {key: first.setdefault((x, context.get(key)), key) for key, x in values.items()}


def _matrices(tensors: Mapping[str, Any]) -> list[str]:
    return [unwrapped(name) for name, tensor in tensors.items() if len(tensor.shape) > 1]


def _numbers_in(tensor: Any) -> bytes:
    """Those of a matrix, in order of size, so that its transpose has the same."""
    with suppress(InputError):  # It is no plain array.
        return np.sort(array_of("", tensor), None).tobytes() if len(tensor.shape) > 1 else b""
    return b""


def _as_torch(stored: Any) -> Tensor:
    dtype = getattr(torch, str(stored.dtype).removeprefix("torch."))
    return torch.tensor(array_of("", stored)).to(dtype)


def _overlap(a: object, b: object) -> bool:
    """Whether both are tensors, and may share memory."""
    if isinstance(a, Tensor) and isinstance(b, Tensor) and a.layout == b.layout:
        return -b.nbytes < b.data_ptr() - a.data_ptr() < a.nbytes
    a, b = (x.raw if isinstance(x, Stored) else x for x in (a, b))
    return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.may_share_memory(a, b)


def _mapped(
    tree: Any, new: Callable[[Key, Any], Any], path: Key = (), around: tuple[int, ...] = ()
) -> Any:
    """A copy in which each leaf is `new(its key, it)`. A cycle is not followed."""
    if id(tree) in around:
        return tree

    def child(key: object, value: Any) -> Any:
        return _mapped(value, new, (*path, str(key)), (*around, id(tree)))

    if isinstance(tree, Mapping):
        # `copy` keeps a state dict's class, and the versions of its layers.
        changed = copy.copy(tree) if isinstance(tree, dict) else dict(tree)
        changed.update({key: child(key, x) for key, x in tree.items()})
        return changed
    if type(tree) in (list, tuple):
        return type(tree)(child(i, x) for i, x in enumerate(tree))
    return new(path, tree)


class OnnxWeights(Weights):
    """Its float32 initialisers. One with a single number is a constant, such as the 1 in 1 − z."""

    widest = torch.float32

    def __init__(self, data: bytes, name: str, options: ImportOptions) -> None:
        import onnx

        super().__init__(name, options)
        self._file = onnx.load_model_from_string(data)
        stored = self._file.graph.initializer
        if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in stored):
            raise InputError(
                f"{name}: keeps its weights in another file, and repair writes only one; "
                "export it with external_data=False"
            )
        floats = (x for x in stored if x.data_type == onnx.TensorProto.FLOAT)
        self._stored = [x for x in floats if list(x.dims) not in ([], [1])]
        self.tensors = [torch.tensor(onnx.numpy_helper.to_array(x)) for x in self._stored]

    def file(self, tensors: Sequence[Tensor]) -> bytes:
        for stored, tensor in zip(self._stored, tensors, strict=True):
            stored.ClearField("float_data")
            stored.raw_data = tensor.numpy().astype("<f4").tobytes()
        return bytes(self._file.SerializeToString())


class KerasWeights(Weights):
    """Its float32 datasets, but for those of the optimiser."""

    widest = torch.float32

    def __init__(self, data: bytes, name: str, options: ImportOptions) -> None:
        import h5py

        from rncproof.interop.keras_file import read_dataset
        from rncproof.interop.keras_model import read_keras

        super().__init__(name, options)
        self.other_outputs = read_keras(data, self._options).other_outputs
        self._members = unzipped(data) if data.startswith(b"PK") else {}
        self._datasets = self._members.get(_KERAS_WEIGHTS, data)
        with h5py.File(io.BytesIO(self._datasets)) as file:
            paths: list[str] = []
            file.visit(paths.append)
            arrays = {
                (*path.split("/"),): read_dataset(file[path]).values
                for path in paths
                if getattr(file[path], "dtype", None) == np.float32
                and not path.startswith("optimizer")
            }
        self._ties = _ties(arrays)
        self._firsts = [*dict.fromkeys(self._ties.values())]
        self.tensors = [torch.tensor(arrays[key]) for key in self._firsts]

    def file(self, tensors: Sequence[Tensor]) -> bytes:
        import h5py

        with h5py.File(datasets := io.BytesIO(self._datasets), "r+") as file:
            for key, first in self._ties.items():
                file["/".join(key)][...] = tensors[self._firsts.index(first)].numpy()
        content = datasets.getvalue()
        return zipped({**self._members, _KERAS_WEIGHTS: content}) if self._members else content
