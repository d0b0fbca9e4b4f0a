"""The tensors in `.safetensors` files and in those of `torch.save`, read without PyTorch.

`torch.save` writes a pickle, which may name any function. None is ever called here: all that is
not a tensor or plain data becomes an `Opaque` record of its attributes.
"""

import ast
import io
import json
import math
import pickle
import re
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import MAX_FILE_BYTES
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.network import Array, unsupported

# Each type, with its name in safetensors and that of its storage in PyTorch.
_TYPES = [
    ("float64", "F64", "DoubleStorage"),
    ("float32", "F32", "FloatStorage"),
    ("float16", "F16", "HalfStorage"),
    ("bfloat16", "BF16", "BFloat16Storage"),
    ("complex64", "C64", "ComplexFloatStorage"),
    ("complex128", "C128", "ComplexDoubleStorage"),
    ("int64", "I64", "LongStorage"),
    ("int32", "I32", "IntStorage"),
    ("int16", "I16", "ShortStorage"),
    ("int8", "I8", "CharStorage"),
    ("uint8", "U8", "ByteStorage"),
    ("bool", "BOOL", "BoolStorage"),
]
_TYPE_NAMED = {name: kind for kind, *names in _TYPES for name in names}
# They would not run here either, but whoever loads such a file in PyTorch should know.
_SYSTEM_MODULES = ("os", "posix", "nt", "subprocess", "shutil", "runpy")
_SYSTEM_FUNCTIONS = ("open", "eval", "exec", "__import__")
# Their objects say where and when a network was trained.
_RECORDS = ("logging.", "pathlib.", "datetime.")
# Python's parser needs hundreds of bytes for each character.
_MAX_LITERAL = 2**18
# As Hugging Face names the parts of a state dict.
_SHARD = re.compile(r"-\d{5}-of-(?!00001)\d{5}(\.\w+)?$")


def require_whole(name: str) -> None:
    """Nothing in its content tells a shard from the state dict of a smaller network."""
    if _SHARD.search(name):
        raise InputError("was saved as one shard of several; save the whole state dict in one file")


def require_unlisted(path: str, tensors: Collection[str]) -> None:
    """The index of a sharded checkpoint knows a renamed shard by the names of its tensors."""
    for index in Path(path).parent.glob("*.index*.json"):
        shards: dict[str, set[str]] = {}
        with suppress(Exception):  # Such a file need not be an index.
            for name, shard in json.loads(index.read_bytes())["weight_map"].items():
                shards.setdefault(shard, set()).add(name)
        if len(shards) > 1 and {*tensors} in shards.values():
            raise InputError(
                f"is one shard of several, as {index.name} shows; "
                "save the whole state dict in one file"
            )


def quantised() -> InputError:
    return InputError(
        "is quantised, and a quantised network rounds to integers between its layers; "
        "certify it as it was before quantisation"
    )


@dataclass(frozen=True)
class Stored:
    """A tensor as it lies in its file. `raw` is a view of the file's bytes."""

    raw: Array
    dtype: str

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raw.shape

    @property
    def values(self) -> Array:
        """A bfloat16 is the upper half of the float32 with the same value."""
        if self.dtype == "bfloat16":
            return np.asarray(self.raw.astype("<u4") << 16).view("<f4")
        return self.raw

    def write(self, values: Array) -> None:
        """`values` must be numbers of its type."""
        self.raw[...] = (
            values.astype("<f4").view("<u4") >> 16 if self.dtype == "bfloat16" else values
        )


@dataclass(frozen=True)
class Unreadable:
    """A tensor of another kind. It is an error only if the network needs it."""

    dtype: str
    shape: tuple[int, ...] = ()

    def __setstate__(self, state: object) -> None:
        """NumPy pickles the content of an array as its state."""


@dataclass(frozen=True)
class TensorFile:
    # Dictionaries and lists, with `Stored` tensors among their values.
    content: Any
    # The file again, with whatever has been written to its tensors.
    to_bytes: Callable[[], bytes]


class Opaque(dict[Any, Any]):
    """An object of a class that is not loaded, with its attributes and items."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    # What else it was made from, such as the value of an enum.
    recipe: dict[str, Any]

    def __new__(cls, *arguments: object, **keywords: object) -> "Opaque":
        self = super().__new__(cls)
        has_effect = arguments and not cls.__name__.startswith(_RECORDS)
        self.recipe = {"__arguments__": arguments} if has_effect else {}
        return self

    def __init__(self, *arguments: object, **keywords: object) -> None:
        super().__init__()

    def __call__(self, *arguments: object) -> "Opaque":
        return self

    def __setstate__(self, state: object) -> None:
        self.update(state if isinstance(state, dict) else {"__state__": state})

    def append(self, item: object) -> None:
        self[len(self)] = item


def load_safetensors(data: bytes) -> TensorFile:
    buffer, tensors = bytearray(data), dict[str, object]()
    with blaming_the_file("is not a valid safetensors file"):
        end = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(data[8:end])
        metadata = header.pop("__metadata__", None) or {}
        _require_covered([x["data_offsets"] for x in header.values()], len(data) - end)
        for name, entry in header.items():
            if (kind := _TYPE_NAMED.get(entry["dtype"])) is None:
                raise unsupported(f"the type {entry['dtype']} of the tensor {quoted(name)}")
            first, last = entry["data_offsets"]
            raw = np.frombuffer(memoryview(buffer)[end:][first:last], _raw_type(kind))
            tensors[name] = Stored(raw.reshape(entry["shape"]), kind)
        # Of tied tensors `save_model` stores one, and notes its name under those of the others.
        tied = {key: tensors[text] for key, text in metadata.items() if text in tensors}
        notes = {key: parsed(text) for key, text in metadata.items() if key not in tied}
    return TensorFile(tied | tensors | {"metadata": notes}, lambda: bytes(buffer))


def _require_covered(spans: list[list[int]], size: int) -> None:
    """The format has no checksum, so only this shows that bytes were lost or added."""
    bounds = [0, *(bound for span in sorted(spans) for bound in span), size]
    if bounds[0::2] != bounds[1::2]:
        raise InputError(
            "is a safetensors file whose tensors do not fill it exactly; "
            "it may have been cut short, or copied as text"
        )


def parsed(text: Any) -> Any:
    """A setting may be saved as text, by `json.dumps` or `str`."""
    if not isinstance(text, str):
        return text
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        # Text such as "3,4" parses too, but `str` writes no tuple like that.
        if len(text) <= _MAX_LITERAL and str(value := ast.literal_eval(text)) == text:
            return value
    return text


def load_pt(data: bytes) -> TensorFile:
    with blaming_the_file("is not a valid PyTorch file"):
        return _load_archive(data) if data.startswith(b"PK") else _load_stream(data)


def unpickled(data: bytes) -> Any:
    """The plain data in a pickle. A class stands as a subclass of `Opaque` with its dotted name."""
    return _Unpickler(io.BytesIO(data), lambda key, size: bytearray()).load()


def unzipped(data: bytes) -> dict[str, bytearray]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
        raise InputError(f"unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MiB")
    members = {}
    for member in archive.infolist():
        if member.CRC == 0:
            # PyTorch can be told to leave the checksums out.
            del member.CRC
        members[member.filename] = bytearray(archive.read(member))
    return members


def zipped(members: Mapping[str, bytes | bytearray]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def _load_archive(data: bytes) -> TensorFile:
    members = unzipped(data)
    folder = next(iter(members)).partition("/")[0]
    if f"{folder}/constants.pkl" in members:
        raise InputError(
            "is TorchScript, whose code would run. If you trust it, give "
            "torch.jit.load(FILE) to rncproof.convert, or export it to ONNX"
        )
    if all(name.endswith(".npy") for name in members):
        raise InputError(
            "holds NumPy arrays. If they are a state dict, give dict(numpy.load(FILE)) to "
            "rncproof.convert; for other weights, use rncproof.model_from_weights"
        )
    if f"{folder}/data.pkl" not in members:
        listed = ", ".join(map(quoted, [*members][:3]))
        raise InputError(f"is a zip archive with {listed}, and no saved network; unpack it first")
    # The folder keeps the name under which the file was saved.
    require_whole(folder)
    if members.get(f"{folder}/byteorder", b"little") != b"little":
        raise unsupported("a big-endian file")
    stream = io.BytesIO(members[f"{folder}/data.pkl"])
    content = _Unpickler(stream, lambda key, size: members[f"{folder}/data/{key}"]).load()
    # This mark lets PyTorch compute where each tensor lies, by the layout of its own writer.
    members.pop(f"{folder}/.format_version", None)
    return TensorFile(content, lambda: zipped(members))


def _load_stream(data: bytes) -> TensorFile:
    """Before PyTorch 1.6: five pickles, and then each storage after its length."""
    stream, storages = io.BytesIO(data), dict[str, bytearray]()

    def storage(key: str, size: int) -> bytearray:
        if key not in storages:
            if size + sum(map(len, storages.values())) > len(data):
                raise EOFError("it ends before its tensors do")
            storages[key] = bytearray(size)
        return storages[key]

    if not isinstance(_Unpickler(stream, storage).load(), int):
        raise InputError("is a pickle that torch.save did not write")
    _, _, content, keys = (_Unpickler(stream, storage).load() for _ in range(4))
    head, lengths = data[: stream.tell()], []
    for key in keys:
        lengths.append(stream.read(8))
        if stream.readinto(storages[key]) < len(storages[key]):
            raise EOFError("it ends before its tensors do")
    pairs = [*zip(lengths, map(storages.__getitem__, keys), strict=True)]
    return TensorFile(content, lambda: head + b"".join(map(b"".join, pairs)))


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, storage: Callable[[str, int], bytearray]) -> None:
        super().__init__(stream, encoding="latin1")
        self._storage = storage

    def find_class(self, module: str, name: str) -> Any:
        if module in _SYSTEM_MODULES or name in _SYSTEM_FUNCTIONS:
            raise InputError(f"calls {module}.{name}, so loading it in PyTorch could run code")
        if module.startswith("torch") and ("qtensor" in name or name == "ScriptObject"):
            raise quantised()
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "__builtin__" | "builtins", "set" | "frozenset":
                return set if name == "set" else frozenset
            case "__builtin__" | "builtins", "getattr":  # A function such as `torch.relu`.
                return lambda _, attribute: type(attribute, (Opaque,), {})
            case "_codecs", "encode":
                return lambda text, _: text.encode("latin1")
            case _, "scalar" if module.startswith("numpy"):
                return _scalar
            case "torch" | "torch.cuda", _ if name in _TYPE_NAMED:
                return _TYPE_NAMED[name]
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return _tensor
            case "torch._utils", "_rebuild_parameter" | "_rebuild_parameter_with_state":
                return lambda tensor, *_: tensor
            case "torch._tensor", "_rebuild_from_type_v2":
                return _with_attributes
            case "torch._utils" | "torch._tensor", _:
                return lambda *_: Unreadable(name.removeprefix("_rebuild_"))
            case _, "_reconstruct" | "_frombuffer" if module.startswith("numpy"):
                return lambda *_: Unreadable("NumPy array")
        return type(f"{module}.{name}", (Opaque,), {})

    def persistent_load(self, identifier: Any) -> Any:
        if identifier[0] == "module":
            return identifier[1]  # Old files hold the source of a module's class beside it.
        _, kind, key, _, count, *view = identifier
        if not isinstance(kind, str) or any(view):
            return None
        return self._storage(key, count * _raw_type(kind).itemsize), kind


def _raw_type(kind: str) -> np.dtype[Any]:
    return np.dtype("uint16" if kind == "bfloat16" else kind).newbyteorder("<")


def _tensor(storage: Any, offset: int, shape: Any, strides: Any, *more: Any) -> Stored | Unreadable:
    """The third of `more` says that the tensor is negated or conjugated."""
    if storage is None or any(more[2:]):
        return Unreadable("tensor of another type")
    buffer, kind = storage
    if kind not in _TYPE_NAMED.values() or math.prod(shape) > MAX_FILE_BYTES:
        return Unreadable("tensor that is larger than its file")
    size = _raw_type(kind).itemsize
    steps = [size * stride for stride in strides]
    # NumPy checks that the view stays within the buffer.
    return Stored(np.ndarray(shape, _raw_type(kind), buffer, size * offset, steps), kind)


def _scalar(kind: Opaque, data: Any) -> object:
    """NumPy pickles a number as its type and its bytes."""
    with suppress(TypeError, ValueError):
        return np.frombuffer(data, kind.recipe["__arguments__"][0]).item()
    return data


def _with_attributes(rebuild: Any, kind: type, arguments: Any, attributes: object) -> Any:
    """A subclass of tensors may compute anything."""
    return rebuild(*arguments) if kind.__name__ == "torch.Tensor" else Unreadable(kind.__name__)
