"""Getting a model from a file, a trained network or weight matrices, and saving one."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, Protocol, Unpack

from rncproof.api.sources import exact_number, name_of, typed
from rncproof.errors import InputError
from rncproof.files import FilePath, decode, is_path, read_bytes, require_writable, write_atomically
from rncproof.interop.formats import (
    Format,
    file_format,
    object_format,
    require_network,
    require_suffix,
)
from rncproof.interop.options import ImportOptions, flag, given, split_names
from rncproof.network.faults import counted, member
from rncproof.network.file import model_from_document, model_text, parse_model
from rncproof.network.model import Argmax, Model, Output, Thresholds, Unit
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

# The options that may name a file.
FILE_OPTIONS = frozenset({"alphabet", "probe", "module"})
# Before version 3, only these assumptions say that a model was imported, and how its source rounds.
_IMPORTED = "Letters are fed as ", "Letters are one-hot, in ", "Signals are fed as "
_COARSER = "The source has less precision than float32"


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
    return load(source, {}).model


@typed
def convert(source: ModelSource, **options: Unpack[ImportOptions]) -> Model:
    """The model of a PyTorch module or state dict, or of a PyTorch, ONNX or Keras file.

    Weights keep their exact values. `letters` and `labels` are in index order, and default to the
    indices; `docs/importing.md` has the other options. What cannot be read for certain is an
    `InputError`, and what had to be assumed is in the model's `assumptions`.
    """
    return load(source, options).model


@typed
def save_model(model: ModelSource, path: FilePath) -> None:
    """Write the model's JSON file."""
    require_writable(path, inputs=[model])
    require_suffix(path, "json", "a model is JSON, which `export` turns into ONNX or PyTorch")
    write_atomically(path, model_text(load_model(model)))


def option_files(options: ImportOptions) -> list[FilePath]:
    """The files that the options name."""
    files = [options.get("alphabet"), options.get("probe")]
    if isinstance(module := options.get("module"), str):
        files.append(module.rpartition(":")[0])
    return [file for file in files if is_path(file) and file]


def identified(source: ModelSource, data: bytes | None) -> tuple[str, Format | None]:
    """What messages call it, and its format, which is None for a model. `data` is a file's."""
    if data is not None:
        name = name_of(source, "model")
        require_network(name, data, kind := file_format(name, data))
        return name, kind
    kind = object_format(source)
    names = {"module": type(source).__name__, "dictionary": "state dict"}
    return names.get(kind or "", "model"), kind


def load(source: ModelSource, options: ImportOptions, data: bytes | None = None) -> Loaded:
    """`data` is the file's content, if the caller has read it already."""
    if data is None and is_path(source):
        data = read_bytes(source)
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
    for option in options.keys() - ImportOptions.__annotations__.keys():
        raise InputError(f"there is no option {option!r}")
    if unused := [option for option in given(options) if option != "exact"]:
        raise InputError(
            f"{name}: is an rncproof model already, so {', '.join(map(flag, unused))} "
            "cannot apply: such options are for PyTorch, ONNX and Keras networks"
        )
    if model.rounding is None and any(x.startswith(_IMPORTED) for x in model.assumptions):
        is_coarser = any(x.startswith(_COARSER) for x in model.assumptions)
        model = replace(model, rounding="coarser" if is_coarser else "float32")
    return Loaded(model, text)


def needs_float32(model: Model, exact: bool, name: str) -> bool:
    """A proof about a framework's network must cover float32, unless the claim is `exact`."""
    if model.rounding == "coarser" and not exact:
        raise InputError(
            f"{name}: its source rounds more coarsely than float32, which no proof covers; use "
            "float32 throughout, or give --exact for a claim about real arithmetic alone"
        )
    return model.rounding is not None and not exact


@typed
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
    activation: Literal["tanh", "sigmoid"] = "tanh",
) -> Model:
    """x′ = activation(recurrent·x + inputs·u + bias), with the neurons x1, x2, … as rows.

    `letters` names the columns of `inputs`, or maps each letter to its vector u. The label is
    that of the largest entry of readout·x + readout_bias, or for one row, of its sign. Without
    `readout` that row is the last neuron, less ½ for a sigmoid. Other defaults are zeros.
    Arrays keep their exact values; a float in a list means the decimal that it prints as.
    """
    size = len(_entries(recurrent, "recurrent"))
    alphabet = _alphabet(letters)
    neurons, sources = _numbered("x", size), _numbered("u", len(next(iter(alphabet.values()))))
    own = _tensor(recurrent, "recurrent", size, size)
    fed = _tensor(inputs, "inputs", size, len(sources))
    biases = _tensor([0] * size if bias is None else bias, "bias", size)
    first = _tensor([0] * size if start is None else start, "start", size)
    step = tuple(
        _unit(f"{x}'", activation, biases[i], (*neurons, *sources), own[i] + fed[i])
        for i, x in enumerate(neurons)
    )
    if readout is None:
        readout = [[int(x == neurons[-1]) for x in neurons]]
        if readout_bias is None and activation == "sigmoid":
            readout_bias = ["-1/2"]
    scores = _numbered("y", len(_entries(readout, "readout")))
    rows = _tensor(readout, "readout", len(scores), size)
    offsets = [0] * len(scores) if readout_bias is None else readout_bias
    offsets = _tensor(offsets, "readout_bias", len(scores))
    return Model(
        inputs=sources,
        alphabet={letter: tuple((u, u) for u in vector) for letter, vector in alphabet.items()},
        state=dict(zip(neurons, first, strict=True)),
        step=step,
        readout=tuple(
            _unit(y, "linear", offsets[i], neurons, rows[i]) for i, y in enumerate(scores)
        ),
        output=_output(scores, labels),
    )


def _alphabet(letters: Names | Mapping[str, Array]) -> dict[str, Array]:
    """Each letter's vector."""
    if not isinstance(letters, Mapping):
        names = _names(letters, "letters")
        return {a: [Fraction(a == b) for b in names] for a in names}
    first, *_ = places = [member("letters", name) for name in _names([*letters], "letters")]
    size = len(_entries(next(iter(letters.values())), first))
    return {a: _tensor(letters[a], place, size) for a, place in zip(letters, places, strict=True)}


def _unit(name: str, activation: Any, bias: Fraction, sources: Sequence[str], row: Array) -> Unit:
    return Unit(name, activation, (bias,), {x: w for x, w in zip(sources, row, strict=True) if w})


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
    listed = parse_letters(names) if isinstance(names, str) else split_names(names, place)
    if not listed or len(set(listed)) < len(listed):
        raise InputError(f"{place}: there must be at least one, and none may be given twice")
    return listed


def _numbered(stem: str, size: int) -> tuple[str, ...]:
    return tuple(f"{stem}{i + 1}" for i in range(size))


def _tensor(array: Array, place: str, *shape: int) -> Array:
    """Nested lists of fractions."""
    if shape:
        entries = _entries(array, place, shape[0])
        return [_tensor(x, f"{place}[{i}]", *shape[1:]) for i, x in enumerate(entries)]
    if getattr(array, "ndim", None) == 0:
        array = array.item()
        if isinstance(array, float) and math.isfinite(array):
            return Fraction(array)
    return exact_number(array, place)


def _entries(array: Array, place: str, size: int | None = None) -> list[Array]:
    if not isinstance(array, list | tuple) and getattr(array, "ndim", 0) == 0:
        raise InputError(f"{place}: expected a list or an array, not {type(array).__name__}")
    if not len(array):
        raise InputError(f"{place}: is empty")
    if size not in (None, len(array)):
        raise InputError(f"{place}: its length is {len(array)}, but must be {size}")
    return list(array)
