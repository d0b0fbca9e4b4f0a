"""The model file: `docs/certificate.md`, section 2.

The reader checks keys and JSON types. `Model` checks names, lengths and order.
"""

import base64
import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_args

from rncproof.errors import InputError, errors_in
from rncproof.exact import format_number, json_string, load_json, parse_number, quoted
from rncproof.network.curves import CURVES
from rncproof.network.faults import counted, did_you_mean, fault, member
from rncproof.network.model import (
    OPERAND_COUNTS,
    AnyLayer,
    Argmax,
    Bits,
    GateKind,
    GateLayer,
    GateUnit,
    Interval,
    Layer,
    Model,
    Output,
    SourceRounding,
    Thresholds,
    Unit,
    Vector,
)
from rncproof.network.signals import SignalAlphabet

if TYPE_CHECKING:  # It loads NumPy, which checking a hand-written model does not need.
    from rncproof.network.tensors import Tensor

_FORMATS = ("rncproof-model/1", "rncproof-model/2", "rncproof-model/3")
FORMAT = _FORMATS[-1]
# The keys and activations that later versions have added.
_SINCE = dict.fromkeys(("signals", "product", "mix"), 2) | dict.fromkeys(
    ("names", "empty_word", "rounding", "float16", "float32", "float64"), 3
)
_FIRST_ACTIVATIONS = ("tanh", "sigmoid", "relu", "linear")
_FLOATS = {"float16": "<f2", "float32": "<f4", "float64": "<f8"}
# A longer letter is written as a tensor, if it is a vector of floats.
_MOST_SPELT_INPUTS = 64

_OTHER_FORMATS = {
    "rncproof-automaton": "a specification",
    "rncproof-environment": "an environment",
    "rncproof-certificate": "a certificate",
}

T = TypeVar("T")
_Reader = Callable[[object, str], T]


def parse_model(text: str | bytes, source: str = "model") -> Model:
    return model_from_document(load_json(text, source), source)


def model_from_document(document: object, source: str = "model") -> Model:
    """The model in parsed JSON. A Python float means the decimal that `json.dumps` writes."""
    with errors_in(source):
        return _model(document)


def model_document(model: Model) -> dict[str, Any]:
    """Ready for `json.dumps`. Non-integers are strings, so that no JSON reader rounds them."""
    document: dict[str, Any] = {"format": FORMAT, "inputs": list(model.inputs)}
    if model.signals is None:
        document["alphabet"] = {x: _box_document(box) for x, box in model.alphabet.items()}
    else:
        document["signals"] = list(model.signals)
    document |= {
        "state": {name: _written(value) for name, value in model.state.items()},
        "step": list(map(_layer_document, model.step)),
        "readout": list(map(_layer_document, model.readout)),
        "output": _output_document(model.output),
    }
    for key, vectors in (("prefix", model.prefix), ("suffix", model.suffix)):
        if vectors:
            document[key] = [_all_written(vector) for vector in vectors]
    if not model.empty_word:
        document["empty_word"] = False
    if model.rounding:
        document["rounding"] = model.rounding
    if model.assumptions:
        document["assumptions"] = list(model.assumptions)
    return document


def model_text(model: Model) -> str:
    """The file's text, with one line for each letter, layer and assumption."""
    entries = []
    for key, value in model_document(model).items():
        if key == "alphabet":
            text = _block(
                "{}", [f"{json_string(k)}: {json_string(v)}" for k, v in value.items()], "  "
            )
        elif key in ("step", "readout", "assumptions") and value:
            text = _block("[]", [json_string(item) for item in value], "  ")
        else:
            text = json_string(value)
        entries.append(f'"{key}": {text}')
    return _block("{}", entries, "") + "\n"


def _model(document: object) -> Model:
    version = _version(document)
    fields = _object(document, "")
    _check_version(fields, "", version)
    required = ["inputs", "alphabet"]
    optional = ["readout", "prefix", "suffix", "assumptions", "empty_word", "rounding"]
    if "signals" in fields:
        if "alphabet" in fields:
            raise fault("signals", 'stands in place of "alphabet", so give only one of them')
        required, optional = ["signals"], ["inputs", *optional]
    _fields(fields, "", ("format", *required, "state", "step", "output"), optional)
    signals = _names(fields["signals"], "signals") if "signals" in fields else None
    if not isinstance(empty_word := fields.get("empty_word", True), bool):
        raise _mismatch("empty_word", "true or false", empty_word)
    if fields.get("rounding", "float32") not in get_args(SourceRounding):
        raise _mismatch("rounding", '"float32" or "coarser"', fields["rounding"])
    layer = partial(_layer, version=version)
    return Model(
        inputs=_names(fields.get("inputs", signals), "inputs"),
        alphabet=_table(fields["alphabet"], "alphabet", partial(_box, version=version))
        if signals is None
        else SignalAlphabet(signals),
        state=_table(fields["state"], "state", _number),
        step=_list(fields["step"], "step", layer),
        readout=_list(fields.get("readout", []), "readout", layer),
        output=_output(fields["output"], "output"),
        prefix=_list(fields.get("prefix", []), "prefix", _vector),
        suffix=_list(fields.get("suffix", []), "suffix", _vector),
        assumptions=_names(fields.get("assumptions", []), "assumptions"),
        empty_word=empty_word,
        rounding=cast(SourceRounding | None, fields.get("rounding")),
    )


def _version(document: object) -> int:
    """Comes first, so that a file of another kind is named as such and not by its keys."""
    if not isinstance(document, Mapping) or "format" not in document:
        raise InputError(f'is not a model, which is a JSON object with "format": "{FORMAT}"')
    found = document["format"]
    if other := _OTHER_FORMATS.get(str(found).partition("/")[0]):
        raise InputError(f"is {other} ({found}), not a model ({FORMAT})")
    if found not in _FORMATS:
        raise _mismatch("format", f"{quoted(FORMAT)} or an earlier version", found)
    return _FORMATS.index(found) + 1


def _check_version(fields: Mapping[str, object], place: str, version: int) -> None:
    for key in fields:
        if _SINCE.get(key, 1) > version:
            raise fault(member(place, key), f'needs "format": "{_FORMATS[_SINCE[key] - 1]}"')


def _layer(value: object, place: str, version: int) -> AnyLayer:
    fields = _object(value, place)
    _check_version(fields, place, version)
    for kind in OPERAND_COUNTS:
        if kind in fields:
            return _gate(fields, place, kind)
    activation = _string(fields.get("activation", "linear"), f"{place}.activation")
    if version < 3 and activation in CURVES and activation not in _FIRST_ACTIVATIONS:
        raise fault(f"{place}.activation", f'{quoted(activation)} needs "format": "{FORMAT}"')
    bias, at_bias, at_weights = fields.get("bias", []), f"{place}.bias", f"{place}.weights"
    if "names" in fields:
        _fields(fields, place, ("names", "sources", "weights"), ("activation", "bias"))
        names, sources = (_names(fields[key], f"{place}.{key}") for key in ("names", "sources"))
        weights = _tensor(fields["weights"], at_weights, (len(names), len(sources)))
        biases = _list(bias, at_bias, partial(_tensor, shape=(len(names),)))
        return Layer(names, activation, sources, weights, biases)
    _fields(fields, place, ("name",), ("activation", "bias", "weights", *OPERAND_COUNTS))
    return Unit(
        name=_string(fields["name"], f"{place}.name"),
        activation=activation,
        biases=_vector(bias, at_bias) if _is_list(bias) else (_number(bias, at_bias),),
        weights=_numbers(fields.get("weights", {}), at_weights),
    )


def _gate(fields: Mapping[str, object], place: str, kind: GateKind) -> GateUnit | GateLayer:
    naming = "names" if "names" in fields else "name"
    for key in fields:
        if key not in (naming, kind):
            cause = f'a {kind} unit has only the keys "{naming}" and "{kind}"'
            raise fault(member(place, key), cause)
    _fields(fields, place, (naming, kind), ())
    at_names, at_operands = f"{place}.{naming}", f"{place}.{kind}"
    if naming == "name":
        return GateUnit(_string(fields[naming], at_names), kind, _names(fields[kind], at_operands))
    operands = _list(fields[kind], at_operands, _names)
    return GateLayer(_names(fields[naming], at_names), kind, operands)


def _tensor(value: object, place: str, shape: tuple[int, ...]) -> "Tensor":
    from rncproof.network.tensors import Tensor

    size = math.prod(shape)
    if len(shape) == 1 or _is_list(value) or "at" not in _object(value, place):
        return Tensor(shape, _array(value, place, size))
    fields = _fields(value, place, ("at", "values"), ())
    at = fields["at"]
    if not isinstance(at, list) or any(type(position) is not int for position in at):
        raise _mismatch(f"{place}.at", "a list of integers", at)
    if any(before >= after for before, after in pairwise([-1, *at, size])):
        raise fault(f"{place}.at", f"the positions must increase, from 0 to at most {size - 1}")
    return Tensor.sparse(shape, at, _array(fields["values"], f"{place}.values", len(at)))


def _array(value: object, place: str, size: int | None = None) -> Any:
    import numpy as np

    if _is_list(value):
        numbers = np.array(_vector(value, place), object)
    elif len(fields := _fields(value, place, (), tuple(_FLOATS))) != 1:
        raise fault(place, f"needs exactly one of the keys {', '.join(_FLOATS)}")
    else:
        [(kind, text)] = fields.items()
        try:
            data = base64.b64decode(_string(text, f"{place}.{kind}"), validate=True)
            numbers = np.frombuffer(data, _FLOATS[kind])
        except ValueError:
            raise fault(f"{place}.{kind}", f"is not {kind} numbers in base64") from None
        if not np.isfinite(numbers).all():
            raise fault(f"{place}.{kind}", "holds a number that is infinite or NaN")
    if size not in (None, len(numbers)):
        raise fault(place, f"has {counted(len(numbers), 'number')}, but needs {size}")
    return numbers


def _output(value: object, place: str) -> Output:
    fields = _fields(value, place, (), ("value", "thresholds", "labels", "argmax", "bits"))
    if fields.keys() == {"argmax"}:
        return Argmax(_table(fields["argmax"], f"{place}.argmax", _string))
    if fields.keys() == {"bits"}:
        return Bits(_names(fields["bits"], f"{place}.bits"))
    if not fields or "argmax" in fields or "bits" in fields:
        raise fault(
            place, 'needs exactly one of: "value" with "thresholds" and "labels"; "argmax"; "bits"'
        )
    _fields(fields, place, ("value", "thresholds", "labels"), ())
    return Thresholds(
        value=_string(fields["value"], f"{place}.value"),
        thresholds=_vector(fields["thresholds"], f"{place}.thresholds"),
        labels=_names(fields["labels"], f"{place}.labels"),
    )


def _box(value: object, place: str, version: int) -> tuple[Interval, ...]:
    if isinstance(value, Mapping) and value.keys() & _FLOATS:
        _check_version(value, place, version)
        return tuple((x, x) for x in map(Fraction, _array(value, place).tolist()))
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


def _names(value: object, place: str) -> tuple[str, ...]:
    return _list(value, place, _string)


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


def _box_document(box: Sequence[Interval]) -> object:
    if len(box) > _MOST_SPELT_INPUTS and all(low == high for low, high in box):
        import numpy as np

        from rncproof.network.arrays import to_float

        with np.errstate(over="ignore"):
            singles = np.array([to_float(low) for low, _ in box], np.float32)
        if singles.tolist() == [low for low, _ in box]:
            return array_document(singles)
    return [_written(low) if low == high else _all_written((low, high)) for low, high in box]


def _layer_document(layer: AnyLayer) -> dict[str, object]:
    match layer:
        case GateUnit():
            return {"name": layer.name, layer.kind: list(layer.operands)}
        case GateLayer():
            return {"names": list(layer.names), layer.kind: list(map(list, layer.operands))}
        case Layer():
            weights, at = array_document(layer.weights.values), layer.weights.at
            return {
                "names": list(layer.names),
                "activation": layer.activation,
                "sources": list(layer.sources),
                "bias": [array_document(bias.dense) for bias in layer.biases],
                "weights": weights if at is None else {"at": at.tolist(), "values": weights},
            }
    document: dict[str, object] = {"name": layer.name, "activation": layer.activation}
    if biases := _all_written(layer.biases):
        document["bias"] = biases[0] if len(biases) == 1 else biases
    document["weights"] = {source: _written(weight) for source, weight in layer.weights.items()}
    return document


def array_document(numbers: Any) -> object:
    kind = numbers.dtype.name
    if kind not in _FLOATS:
        return _all_written(tuple(map(Fraction, numbers)))
    return {kind: base64.b64encode(numbers.astype(_FLOATS[kind]).tobytes()).decode()}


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


def _block(brackets: str, lines: list[str], indent: str) -> str:
    body = ",\n".join(f"{indent}  {line}" for line in lines)
    return f"{brackets[0]}\n{body}\n{indent}{brackets[1]}"
