"""A one-layer tanh network from its weight matrices."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from rncproof.api.sources import exact_number
from rncproof.errors import InputError
from rncproof.network.faults import counted, member
from rncproof.network.model import Argmax, Model, Output, Thresholds, Unit, Vector
from rncproof.words import parse_letters

# Nested lists of numbers, a NumPy array or a PyTorch tensor.
Array = Any
Names = str | Iterable[str]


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
