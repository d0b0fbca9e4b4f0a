"""Getting a model from a file, a trained network or weight matrices, and saving one."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Unpack, cast

from rncproof.api.outputs import require_writable
from rncproof.api.sources import FilePath, exact_number, is_path
from rncproof.errors import InputError
from rncproof.files import decode, read_bytes, write_atomically
from rncproof.interop.formats import Format, file_format, object_format
from rncproof.interop.options import ImportOptions, flag, given
from rncproof.network.faults import counted, member
from rncproof.network.file import model_from_document, model_text, parse_model
from rncproof.network.model import Argmax, Model, Output, Thresholds, Unit, Vector
from rncproof.words import parse_letters

if TYPE_CHECKING:
    from rncproof.interop.replay import Source


class Module(Protocol):
    """A `torch.nn.Module`, which cannot be named without PyTorch."""

    def state_dict(self) -> Mapping[str, Any]: ...


ModelSource = FilePath | Model | Mapping[str, Any] | Module
# Nested lists of numbers, a NumPy array or a PyTorch tensor.
Array = Any
Names = str | Iterable[str]


@dataclass(frozen=True)
class ModelFile:
    """A path that carries its import options to wherever the model is loaded."""

    path: str
    options: ImportOptions
    # The file's content, for a machine that may not have the file.
    data: bytes | None = field(default=None, repr=False)

    @property
    def companions(self) -> list[FilePath]:
        """The files that its options name."""
        return option_files(self.options)

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path


def option_files(options: ImportOptions) -> list[FilePath]:
    """The files that the options name."""
    files = [options.get("alphabet"), options.get("probe")]
    if isinstance(module := options.get("module"), str):
        files.append(module.rpartition(":")[0])
    return [file for file in files if is_path(file) and file]


def with_absolute_files(options: ImportOptions) -> ImportOptions:
    paths = {key: options.get(key) for key in ("alphabet", "probe", "module")}
    absolute: Any = {key: str(Path(x).absolute()) for key, x in paths.items() if is_path(x)}
    return cast(ImportOptions, options | absolute)


@dataclass(frozen=True)
class Loaded:
    model: Model
    # The content of a JSON file.
    json: str | None = None
    # What the model was imported from, if that can be run.
    source: "Source | None" = None

    def text(self) -> str:
        """JSON for the checker: a file's own, so that our reader need not be trusted."""
        return model_text(self.model) if self.json is None else self.json


def load_model(source: ModelSource) -> Model:
    """The model in a file, or in a dictionary with the file's keys.

    A trained network is imported as `convert` does it without options.
    """
    return load_with_options(source, {}).model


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


def load_with_options(source: ModelSource, options: ImportOptions) -> Loaded:
    return load_read(source, content_of(source), options)


def content_of(source: ModelSource) -> bytes | None:
    """None for a source that is no file."""
    if isinstance(source, ModelFile) and source.data is not None:
        return source.data
    return read_bytes(os.fspath(source)) if is_path(source) else None


def identified(source: ModelSource, data: bytes | None) -> tuple[str, Format | None]:
    """What messages call it, and its format, which is None for a model. `data` is a file's."""
    if is_path(source) and data is not None:
        return os.fspath(source), file_format(os.fspath(source), data)
    kind = object_format(source)
    names = {"module": type(source).__name__, "dictionary": "state dict"}
    return names.get(kind or "", "model"), kind


def load_read(source: ModelSource, data: bytes | None, options: ImportOptions) -> Loaded:
    """For a caller that has read the file already."""
    if isinstance(source, ModelFile):
        options = source.options | options
    name, kind = identified(source, data)
    if kind is not None:
        # NumPy alone would double the time of a small `check`.
        from rncproof.interop.conversion import import_model

        model, runnable = import_model(kind, source if data is None else data, name, options)
        return Loaded(model, source=runnable)

    text = None if data is None else decode(data, name)
    if text is not None:
        model = parse_model(text, name)
    else:
        model = source if isinstance(source, Model) else model_from_document(source)
    if unused := [option for option in given(options) if option != "exact"]:
        raise InputError(
            f"{name}: is an rncproof model already, so {', '.join(map(flag, unused))} "
            "cannot apply: such options are for PyTorch, ONNX and Keras networks"
        )
    return Loaded(model, text)


def needs_float32(model: Model, float32: bool, exact: bool, name: str) -> bool:
    """Whether a proof must cover float32. One about a framework's network must, unless `exact`."""
    if exact and float32:
        raise InputError("--exact cannot go with --float32")
    if model.rounding == "coarser" and not exact:
        raise InputError(
            f"{name}: its source rounds more coarsely than float32, which no proof covers; use "
            "float32 throughout, or give --exact for a claim about real arithmetic alone"
        )
    return float32 or (model.rounding is not None and not exact)


def model_from_weights(
    recurrent: Array,
    inputs: Array,
    *,
    letters: Names | Mapping[str, Array],
    bias: Array | None = None,
    start: Array | None = None,
    readout: Array | None = None,
    readout_bias: Array | None = None,
    labels: Names | None = None,
) -> Model:
    """x′ = tanh(recurrent·x + inputs·u + bias), with the neurons x1, x2, … as rows.

    `letters` names the columns of `inputs`, or maps each letter to its vector u. The label is
    that of the largest entry of readout·x + readout_bias, or for one row, of its sign. Without
    `readout` that row is the last neuron. `bias`, `start` and `readout_bias` default to zeros.
    Arrays keep their exact values; a float in a list means the decimal that it prints as.
    """
    size = len(_entries(recurrent, "recurrent"))
    neurons = _numbered("x", size)
    columns, alphabet = _alphabet(letters)
    sources = _numbered("u", columns)
    rows = zip(
        neurons,
        _matrix(recurrent, "recurrent", size, size),
        _matrix(inputs, "inputs", size, columns),
        _or_zeros(bias, "bias", size),
        strict=True,
    )
    step = tuple(
        Unit(f"{x}'", "tanh", (b,), _weights((*neurons, *sources), own + fed))
        for x, own, fed, b in rows
    )
    if readout is None:
        readout = [[int(x == neurons[-1]) for x in neurons]]
    scores = _scores(readout, readout_bias, neurons)
    return Model(
        inputs=sources,
        alphabet={letter: tuple((u, u) for u in vector) for letter, vector in alphabet.items()},
        state=dict(zip(neurons, _or_zeros(start, "start", size), strict=True)),
        step=step,
        readout=scores,
        output=_output([unit.name for unit in scores], labels),
    )


def _alphabet(letters: Names | Mapping[str, Array]) -> tuple[int, dict[str, Vector]]:
    """The number of inputs, and each letter's vector."""
    if not isinstance(letters, Mapping):
        names = _names(letters, "letters")
        return len(names), {a: tuple(Fraction(a == b) for b in names) for a in names}
    if not letters:
        raise InputError("letters: there must be at least one")
    places = {letter: member("letters", str(letter)) for letter in letters}
    first = next(iter(letters))
    size = len(_entries(letters[first], places[first]))
    return size, {letter: _vector(u, places[letter], size) for letter, u in letters.items()}


def _scores(readout: Array, bias: Array | None, neurons: Sequence[str]) -> tuple[Unit, ...]:
    size = len(_entries(readout, "readout"))
    rows = _matrix(readout, "readout", size, len(neurons))
    biases = _or_zeros(bias, "readout_bias", size)
    return tuple(
        Unit(name, "linear", (b,), _weights(neurons, row))
        for name, row, b in zip(_numbered("y", size), rows, biases, strict=True)
    )


def _output(scores: Sequence[str], labels: Names | None) -> Output:
    needed = max(len(scores), 2)
    names = tuple(map(str, range(needed))) if labels is None else _names(labels, "labels")
    if len(names) != needed:
        rows = counted(len(scores), "row")
        raise InputError(f"labels: a readout of {rows} needs {needed}, not {len(names)}")
    if len(scores) == 1:
        return Thresholds(scores[0], (Fraction(0),), names)
    return Argmax(dict(zip(names, scores, strict=True)))


def _names(names: Names, place: str) -> tuple[str, ...]:
    listed = parse_letters(names) if isinstance(names, str) else tuple(map(str, names))
    if not listed or len(set(listed)) < len(listed):
        raise InputError(f"{place}: there must be at least one, and none may be given twice")
    return listed


def _numbered(stem: str, size: int) -> tuple[str, ...]:
    return tuple(f"{stem}{i + 1}" for i in range(size))


def _weights(sources: Sequence[str], row: Vector) -> dict[str, Fraction]:
    return {source: weight for source, weight in zip(sources, row, strict=True) if weight}


def _matrix(array: Array, place: str, rows: int, columns: int) -> list[Vector]:
    entries = _entries(array, place, rows)
    return [_vector(row, f"{place}[{i}]", columns) for i, row in enumerate(entries)]


def _or_zeros(array: Array | None, place: str, size: int) -> Vector:
    return (Fraction(0),) * size if array is None else _vector(array, place, size)


def _vector(array: Array, place: str, size: int) -> Vector:
    return tuple(_number(x, f"{place}[{i}]") for i, x in enumerate(_entries(array, place, size)))


def _entries(array: Array, place: str, size: int | None = None) -> list[Array]:
    if not isinstance(array, list | tuple) and getattr(array, "ndim", 0) == 0:
        raise InputError(f"{place}: expected a list or an array, not {type(array).__name__}")
    if not len(array):
        raise InputError(f"{place}: is empty")
    if size not in (None, len(array)):
        raise InputError(f"{place}: its length is {len(array)}, but must be {size}")
    return list(array)


def _number(entry: Array, place: str) -> Fraction:
    if getattr(entry, "ndim", None) == 0:
        entry = entry.item()
        if isinstance(entry, float) and math.isfinite(entry):
            return Fraction(entry)
    return exact_number(entry, place)
