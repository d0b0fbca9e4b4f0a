"""The model file: `docs/certificate.md`, section 2.

The reader checks keys and JSON types. `Model` checks names, lengths and order.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, TypeVar, cast

from rncproof.errors import InputError
from rncproof.exact import format_number, json_string, load_json, parse_number, quoted
from rncproof.files import read_bytes
from rncproof.network.faults import counted, did_you_mean, fault, member
from rncproof.network.model import (
    OPERAND_COUNTS,
    Activation,
    AnyUnit,
    Argmax,
    Bits,
    GateKind,
    GateUnit,
    Interval,
    Model,
    Output,
    Thresholds,
    Unit,
    Vector,
)
from rncproof.network.signals import SignalAlphabet

FORMAT = "rncproof-model/1"
# Adds gates and signals, and is written only for a model that has some.
GATED_FORMAT = "rncproof-model/2"

_OTHER_FORMATS = {
    "rncproof-automaton/1": "a specification",
    "rncproof-certificate/1": "a certificate",
    "rncproof-certificate/2": "a certificate",
}

T = TypeVar("T")
_Reader = Callable[[object, str], T]


def read_model(path: str | os.PathLike[str]) -> Model:
    return parse_model(read_bytes(path), str(path))


def parse_model(text: str | bytes, source: str = "model") -> Model:
    return model_from_document(load_json(text, source), source)


def model_from_document(document: object, source: str = "model") -> Model:
    """The model in parsed JSON. A Python float means the decimal that `json.dumps` writes."""
    try:
        return _model(document)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def model_document(model: Model) -> dict[str, Any]:
    """Ready for `json.dumps`. Non-integers are strings, so that no JSON reader rounds them."""
    document: dict[str, Any] = {
        "format": GATED_FORMAT if model.version == 2 else FORMAT,
        "inputs": list(model.inputs),
        **_letters_document(model),
        "state": {name: _written(value) for name, value in model.state.items()},
        "step": [_unit_document(unit) for unit in model.step],
        "readout": [_unit_document(unit) for unit in model.readout],
        "output": _output_document(model.output),
    }
    for key, vectors in (("prefix", model.prefix), ("suffix", model.suffix)):
        if vectors:
            document[key] = [_all_written(vector) for vector in vectors]
    if model.assumptions:
        document["assumptions"] = list(model.assumptions)
    return document


def model_text(model: Model) -> str:
    """The file's text, with one line for each letter, unit and assumption."""
    entries = []
    for key, value in model_document(model).items():
        if key == "alphabet":
            text = _block("{}", [f"{_line(k)}: {_line(v)}" for k, v in value.items()], "  ")
        elif key in ("step", "readout", "assumptions") and value:
            text = _block("[]", [_line(item) for item in value], "  ")
        else:
            text = _line(value)
        entries.append(f'"{key}": {text}')
    return _block("{}", entries, "") + "\n"


def _model(document: object) -> Model:
    _check_format(document)
    fields = _object(document, "")
    required, optional = ["inputs", "alphabet"], ["readout", "prefix", "suffix", "assumptions"]
    if "signals" in fields:
        if fields["format"] != GATED_FORMAT:
            raise fault("signals", f'needs "format": "{GATED_FORMAT}"')
        if "alphabet" in fields:
            raise fault("signals", 'stands in place of "alphabet", so give only one of them')
        required, optional = ["signals"], ["inputs", *optional]
    _fields(fields, "", ("format", *required, "state", "step", "output"), optional)
    signals = _list(fields["signals"], "signals", _string) if "signals" in fields else None
    unit = partial(_unit, gated=fields["format"] == GATED_FORMAT)
    return Model(
        inputs=_list(fields.get("inputs", signals), "inputs", _string),
        alphabet=_table(fields["alphabet"], "alphabet", _box)
        if signals is None
        else SignalAlphabet(signals),
        state=_table(fields["state"], "state", _number),
        step=_list(fields["step"], "step", unit),
        readout=_list(fields.get("readout", []), "readout", unit),
        output=_output(fields["output"], "output"),
        prefix=_list(fields.get("prefix", []), "prefix", _vector),
        suffix=_list(fields.get("suffix", []), "suffix", _vector),
        assumptions=_list(fields.get("assumptions", []), "assumptions", _string),
    )


def _check_format(document: object) -> None:
    """Comes first, so that a file of another kind is named as such and not by its keys."""
    if not isinstance(document, Mapping) or "format" not in document:
        raise InputError(f'is not a model, which is a JSON object with "format": "{FORMAT}"')
    found = document["format"]
    if isinstance(found, str) and found in _OTHER_FORMATS:
        raise InputError(f"is {_OTHER_FORMATS[found]} ({found}), not a model ({FORMAT})")
    if found not in (FORMAT, GATED_FORMAT):
        raise _mismatch("format", f"{quoted(FORMAT)} or {quoted(GATED_FORMAT)}", found)


def _unit(value: object, place: str, gated: bool) -> AnyUnit:
    for kind in OPERAND_COUNTS:
        if kind in _object(value, place):
            if not gated:
                raise fault(f"{place}.{kind}", f'needs "format": "{GATED_FORMAT}"')
            return _gate(_object(value, place), place, kind)
    optional = ("activation", "bias", "weights", *(OPERAND_COUNTS if gated else ()))
    fields = _fields(value, place, ("name",), optional)
    activation = _string(fields.get("activation", "linear"), f"{place}.activation")
    bias, at_bias = fields.get("bias", []), f"{place}.bias"
    return Unit(
        name=_string(fields["name"], f"{place}.name"),
        activation=cast(Activation, activation),
        biases=_vector(bias, at_bias) if _is_list(bias) else (_number(bias, at_bias),),
        weights=_numbers(fields.get("weights", {}), f"{place}.weights"),
    )


def _gate(fields: Mapping[str, object], place: str, kind: GateKind) -> GateUnit:
    for key in fields:
        if key not in ("name", kind):
            raise fault(member(place, key), f'a {kind} unit has only the keys "name" and "{kind}"')
    _fields(fields, place, ("name", kind), ())
    name = _string(fields["name"], f"{place}.name")
    return GateUnit(name, kind, _list(fields[kind], f"{place}.{kind}", _string))


def _output(value: object, place: str) -> Output:
    fields = _fields(value, place, (), ("value", "thresholds", "labels", "argmax", "bits"))
    if fields.keys() == {"argmax"}:
        return Argmax(_table(fields["argmax"], f"{place}.argmax", _string))
    if fields.keys() == {"bits"}:
        return Bits(_list(fields["bits"], f"{place}.bits", _string))
    if not fields or "argmax" in fields or "bits" in fields:
        raise fault(
            place, 'needs exactly one of: "value" with "thresholds" and "labels"; "argmax"; "bits"'
        )
    _fields(fields, place, ("value", "thresholds", "labels"), ())
    return Thresholds(
        value=_string(fields["value"], f"{place}.value"),
        thresholds=_vector(fields["thresholds"], f"{place}.thresholds"),
        labels=_list(fields["labels"], f"{place}.labels", _string),
    )


def _box(value: object, place: str) -> tuple[Interval, ...]:
    return _list(value, place, _interval)


def _interval(value: object, place: str) -> Interval:
    ends = _vector(value, place) if _is_list(value) else (_number(value, place),) * 2
    if len(ends) != 2:
        raise fault(place, f"an interval is [low, high], not {counted(len(ends), 'number')}")
    return ends[0], ends[1]


def _vector(value: object, place: str) -> Vector:
    return _list(value, place, _number)


def _number(value: object, place: str) -> Fraction:
    if not isinstance(value, (str, bool)) and isinstance(value, (int, Fraction)):
        return Fraction(value)
    if not isinstance(value, (str, float)):
        raise _mismatch(place, "a number", value)
    try:
        return parse_number(str(value))
    except InputError as error:
        raise fault(place, str(error)) from None


def _string(value: object, place: str) -> str:
    if not isinstance(value, str):
        raise _mismatch(place, "a string in double quotes", value)
    return value


def _is_list(value: object) -> bool:
    return isinstance(value, (list, tuple))


def _list(value: object, place: str, read: _Reader[T]) -> tuple[T, ...]:
    if not isinstance(value, (list, tuple)):
        raise _mismatch(place, "a list", value)
    return tuple(read(item, f"{place}[{i}]") for i, item in enumerate(value))


def _object(value: object, place: str) -> Mapping[str, object]:
    if not isinstance(value, Mapping):
        raise _mismatch(place, "an object", value)
    for key in value:
        if not isinstance(key, str):
            raise _mismatch(place, "strings as keys", key)
    return value


def _table(value: object, place: str, read: _Reader[T]) -> dict[str, T]:
    return {key: read(item, member(place, key)) for key, item in _object(value, place).items()}


def _numbers(value: object, place: str) -> dict[str, Fraction]:
    """A table of numbers. Spelling out the place of each would take as long as reading it."""
    try:
        return {key: _number(item, place) for key, item in _object(value, place).items()}
    except InputError:
        return _table(value, place, _number)


def _fields(
    value: object, place: str, required: Sequence[str], optional: Sequence[str]
) -> Mapping[str, object]:
    fields = _object(value, place)
    known = (*required, *optional)
    for key in fields:
        if key not in known:
            hint = did_you_mean(key, known) or f"; the keys are {', '.join(known)}"
            raise fault(member(place, key), f"unknown key{hint}")
    for key in required:
        if key not in fields:
            raise fault(place, f'the key "{key}" is missing')
    return fields


def _mismatch(place: str, expected: str, value: object) -> InputError:
    if value is None or isinstance(value, bool):
        found = "null" if value is None else str(value).lower()
    elif isinstance(value, str):
        found = quoted(value)
    elif isinstance(value, (int, float, Fraction)):
        found = "a number"
    elif isinstance(value, Mapping):
        found = "an object"
    else:
        found = "a list" if _is_list(value) else type(value).__name__
    return fault(place, f"expected {expected}, found {found}")


def _letters_document(model: Model) -> dict[str, object]:
    if model.signals is not None:
        return {"signals": list(model.signals)}
    alphabet = {
        letter: [_written(low) if low == high else _all_written((low, high)) for low, high in box]
        for letter, box in model.alphabet.items()
    }
    return {"alphabet": alphabet}


def _unit_document(unit: AnyUnit) -> dict[str, object]:
    if isinstance(unit, GateUnit):
        return {"name": unit.name, unit.kind: list(unit.operands)}
    document: dict[str, object] = {"name": unit.name, "activation": unit.activation}
    if biases := _all_written(unit.biases):
        document["bias"] = biases[0] if len(biases) == 1 else biases
    document["weights"] = {source: _written(weight) for source, weight in unit.weights.items()}
    return document


def _output_document(output: Output) -> dict[str, object]:
    if isinstance(output, Argmax):
        return {"argmax": dict(output.units)}
    if isinstance(output, Bits):
        return {"bits": list(output.units)}
    thresholds = _all_written(output.thresholds)
    return {"value": output.value, "thresholds": thresholds, "labels": list(output.labels)}


def _written(number: Fraction) -> int | str:
    # An integer such as 1e2000 is within the limits only with its exponent.
    text = format_number(number)
    return number.numerator if text.removeprefix("-").isdigit() else text


def _all_written(numbers: Vector) -> list[int | str]:
    return [_written(number) for number in numbers]


def _line(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_line(k)}: {_line(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_line, value)) + "]"
    if isinstance(value, str) and value.isascii() and "\x7f" not in value:
        return json.dumps(value)  # The same text as below, several times faster.
    return json_string(value) if isinstance(value, str) else str(value)


def _block(brackets: str, lines: list[str], indent: str) -> str:
    body = ",\n".join(f"{indent}  {line}" for line in lines)
    return f"{brackets[0]}\n{body}\n{indent}{brackets[1]}"
