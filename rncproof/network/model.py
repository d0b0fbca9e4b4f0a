"""A recurrent network with exact numbers, as `docs/certificate.md`, section 2, defines it."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, Literal

from rncproof.exact import MAX_BITS, format_number, quoted
from rncproof.network.curves import CURVES
from rncproof.network.faults import counted, did_you_mean, fault, member
from rncproof.network.signals import SignalAlphabet

if TYPE_CHECKING:  # They load NumPy, which checking a hand-written model does not need.
    from rncproof.network.program import Program
    from rncproof.network.tensors import Tensor

MAX_WEIGHTS = 2**24

Activation = str  # A key of `CURVES`.
GateKind = Literal["product", "mix"]
OPERAND_COUNTS: Mapping[GateKind, int] = {"product": 2, "mix": 3}
SourceRounding = Literal["float32", "coarser"]
Interval = tuple[Fraction, Fraction]
Vector = tuple[Fraction, ...]


@dataclass(frozen=True)
class Unit:
    """activation(Σ biases + Σ weight·source)."""

    name: str
    activation: Activation
    biases: Vector
    weights: Mapping[str, Fraction]

    @property
    def names(self) -> tuple[str]:
        return (self.name,)

    @property
    def bias(self) -> Fraction:
        return sum(self.biases, Fraction(0))

    @property
    def sources(self) -> tuple[str, ...]:
        """The names that its value depends on."""
        if not isinstance(self.weights, dict):  # A row of a layer lists no zeros.
            return tuple(self.weights)
        return tuple(source for source, weight in self.weights.items() if weight)


@dataclass(frozen=True)
class GateUnit:
    """A `product` of (a, b), which is a·b, or a `mix` of (z, a, b), which is z·a + (1 − z)·b."""

    name: str
    kind: GateKind
    operands: tuple[str, ...]

    @property
    def names(self) -> tuple[str]:
        return (self.name,)

    @property
    def sources(self) -> tuple[str, ...]:
        return self.operands


@dataclass(frozen=True)
class Layer:
    """A `Unit` for each name, which has its row of `weights` and its entry of each bias."""

    names: tuple[str, ...]
    activation: Activation
    sources: tuple[str, ...]
    weights: "Tensor"
    biases: tuple["Tensor", ...] = ()

    def units(self) -> Iterator[Unit]:
        from rncproof.network.tensors import Row

        index = {name: column for column, name in enumerate(self.sources)}
        summands = [bias.fractions() for bias in self.biases]
        for i, row in enumerate(self.weights.rows()):
            biases = tuple(bias[i] for bias in summands)
            yield Unit(self.names[i], self.activation, biases, Row(self.sources, index, *row))


@dataclass(frozen=True)
class GateLayer:
    """A `GateUnit` for each name, which has its entry of each operand."""

    names: tuple[str, ...]
    kind: GateKind
    operands: tuple[tuple[str, ...], ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(chain(*self.operands))

    def units(self) -> Iterator[GateUnit]:
        for name, *operands in zip(self.names, *self.operands, strict=True):
            yield GateUnit(name, self.kind, tuple(operands))


AnyUnit = Unit | GateUnit
# A unit is a layer of width one.
AnyLayer = AnyUnit | Layer | GateLayer


def units(layers: Iterable[AnyLayer]) -> Iterator[AnyUnit]:
    """Reading all their weights takes a microsecond for each, so wide layers stay matrices."""
    for layer in layers:
        yield from layer.units() if isinstance(layer, Layer | GateLayer) else (layer,)


@dataclass(frozen=True)
class Thresholds:
    """One value, cut by increasing thresholds into labels."""

    value: str
    thresholds: Vector
    labels: tuple[str, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.value,)


@dataclass(frozen=True)
class Argmax:
    """The label of the strictly largest unit."""

    units: Mapping[str, str]

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(self.units.values())


@dataclass(frozen=True)
class Bits:
    """A `1` or `0` for the sign of each unit."""

    units: tuple[str, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return self.units


Output = Thresholds | Argmax | Bits


@dataclass(frozen=True)
class Model:
    """A network together with the grounding of its letters and labels.

    The `alphabet` of a model with signals is a `SignalAlphabet`. Making one that breaks a rule of
    the format raises `InputError`.
    """

    inputs: tuple[str, ...]
    alphabet: Mapping[str, tuple[Interval, ...]]
    state: Mapping[str, Fraction]
    step: tuple[AnyLayer, ...]
    readout: tuple[AnyLayer, ...]
    output: Output
    prefix: tuple[Vector, ...] = ()
    suffix: tuple[Vector, ...] = ()
    assumptions: tuple[str, ...] = ()
    # False if the source cannot be run on no letters.
    empty_word: bool = True
    # How the source computes; None for a hand-written model, which means real numbers.
    rounding: SourceRounding | None = None

    def __post_init__(self) -> None:
        check_weight_count(self.weight_count)
        _check_names(self)
        _check_vectors(self)
        _check_units(self, "step", self.step, {*self.inputs, *self.state})
        _check_units(self, "readout", self.readout, set(self.state))
        _check_output(self)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out what is cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        """Only the sizes: the weights of a trained network would fill many screens."""
        sizes = (
            counted(len(self.alphabet), "letter")
            if self.signals is None
            else counted(len(self.signals), "signal"),
            counted(len(self.state), "state"),
            counted(sum(len(layer.names) for layer in self.step), "step unit"),
            counted(sum(len(layer.names) for layer in self.readout), "readout unit"),
        )
        return f"<Model: {', '.join(sizes)}>"

    @property
    def signals(self) -> tuple[str, ...] | None:
        """The Boolean signal of each input, or None if the model has an alphabet of its own."""
        return self.alphabet.signals if isinstance(self.alphabet, SignalAlphabet) else None

    @property
    def letters(self) -> tuple[str, ...]:
        return tuple(self.alphabet)

    @property
    def labels(self) -> tuple[str, ...]:
        """The distinct labels. Strings of bits may be too many, so none is listed."""
        if isinstance(self.output, Thresholds):
            return tuple(dict.fromkeys(self.output.labels))
        return tuple(self.output.units) if isinstance(self.output, Argmax) else ()

    @cached_property
    def coordinates(self) -> tuple[str, ...]:
        """The state names in the order of their units, which no order of JSON keys affects."""
        primed = (name for layer in self.step for name in layer.names if name.endswith("'"))
        return tuple(name[:-1] for name in primed if name[:-1] in self.state)

    @property
    def weight_count(self) -> int:
        """The weights that are written, which for a dense layer includes its zeros."""
        return sum(
            len(layer.weights) if isinstance(layer, Unit) else len(layer.weights.values)
            for layer in self.step + self.readout
            if isinstance(layer, Unit | Layer)
        )

    @cached_property
    def step_program(self) -> "Program":
        """From the state and the input to the next state."""
        from rncproof.network.program import compile_layers

        updates = [name + "'" for name in self.coordinates]
        return compile_layers(self.coordinates, self.inputs, self.step, updates)

    @cached_property
    def readout_program(self) -> "Program":
        """From the state to what the output reads. It has no input."""
        from rncproof.network.program import compile_layers

        return compile_layers(self.coordinates, (), self.readout, self.output.sources)

    def midpoint(self, letter: str) -> Vector:
        box = self.alphabet[letter]
        return tuple(Fraction(low) if low == high else Fraction(low + high, 2) for low, high in box)

    @cached_property
    def weighted_step(self) -> tuple[Unit, ...]:
        """The step units that have weights and an activation."""
        return tuple(unit for unit in units(self.step) if isinstance(unit, Unit))

    @property
    def gates(self) -> tuple[GateUnit, ...]:
        layers = (x for x in self.step + self.readout if isinstance(x, GateUnit | GateLayer))
        return tuple(unit for unit in units(layers) if isinstance(unit, GateUnit))


def check_weight_count(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise fault("", f"the network has {count:,} weights, past the limit of {MAX_WEIGHTS:,}")


def _own_letters(model: Model) -> Mapping[str, tuple[Interval, ...]]:
    """Sets of signals need no checking, and may be too many to list."""
    return model.alphabet if model.signals is None else {}


def _check_names(model: Model) -> None:
    if not model.alphabet:
        raise fault("alphabet", "needs at least one letter")
    if not all(isinstance(letter, str) and letter for letter in _own_letters(model)):
        raise fault("alphabet", "a letter must be a string that is not empty")
    if not model.state:
        raise fault("state", "needs at least one name with its start value")
    places: dict[str, str] = {}
    for place, name in (
        *((f"inputs[{i}]", name) for i, name in enumerate(model.inputs)),
        *((member("state", str(name)), name) for name in model.state),
        *_placed_names("step", model.step),
        *_placed_names("readout", model.readout),
    ):
        if not isinstance(name, str) or not name:
            raise fault(place, "a name must be a string that is not empty")
        if name in places:
            raise fault(place, f"the name {quoted(name)} is already used at {places[name]}")
        places[name] = place
    updated = set(model.coordinates)
    for name in model.state:
        if name not in updated:
            primed = quoted(name + "'")
            raise fault(member("state", name), f"no step unit {primed} gives its next value")


def _placed_names(key: str, layers: Sequence[AnyLayer]) -> Iterator[tuple[str, str]]:
    for i, layer in enumerate(layers):
        if isinstance(layer, AnyUnit):
            yield f"{key}[{i}].name", layer.name
        elif not layer.names:
            raise fault(f"{key}[{i}].names", "needs at least one name")
        else:
            yield from ((f"{key}[{i}].names[{j}]", name) for j, name in enumerate(layer.names))


def _check_vectors(model: Model) -> None:
    _check_exact("state", model.state.values())
    _check_denominator("state", model.state.values())
    if model.signals is not None:
        _check_length(model, "signals", len(model.signals))
    for letter, box in _own_letters(model).items():
        place = member("alphabet", letter)
        _check_length(model, place, len(box))
        for i, interval in enumerate(box):
            if not isinstance(interval, (tuple, Sequence)) or len(interval) != 2:
                raise fault(f"{place}[{i}]", "must be an interval (low, high)")
            _check_exact(f"{place}[{i}]", interval)
            if interval[0] is not interval[1] and interval[0] > interval[1]:
                low, high = map(format_number, interval)
                raise fault(f"{place}[{i}]", f"the low end {low} is above the high end {high}")
    for key, vectors in (("prefix", model.prefix), ("suffix", model.suffix)):
        for i, vector in enumerate(vectors):
            _check_length(model, f"{key}[{i}]", len(vector))
            _check_exact(f"{key}[{i}]", vector)


def _check_length(model: Model, place: str, length: int) -> None:
    if length != len(model.inputs):
        inputs = counted(len(model.inputs), "input")
        raise fault(place, f"has {counted(length, 'value')}, but the model has {inputs}")


def _check_units(model: Model, key: str, layers: Sequence[AnyLayer], readable: set[str]) -> None:
    rule = {
        "step": "a step unit reads inputs, states and earlier step units",
        "readout": "a readout unit reads states and earlier readout units",
    }[key]
    for i, layer in enumerate(layers):
        place = f"{key}[{i}]"
        if isinstance(layer, GateUnit | GateLayer):
            _check_gate(place, layer)
        else:
            _check_sum(place, layer)
        for j, source in enumerate(layer.weights if isinstance(layer, Unit) else layer.sources):
            if source not in readable:
                cause = _why_unreadable(model, str(source), readable, rule)
                raise fault(_place_of_source(place, layer, j, str(source)), cause)
        readable.update(layer.names)


def _place_of_source(place: str, layer: AnyLayer, index: int, name: str) -> str:
    match layer:
        case Unit():
            return member(f"{place}.weights", name)
        case Layer():
            return f"{place}.sources[{index}]"
    return f"{place}.{layer.kind}[{index // len(layer.names)}]"


def _check_gate(place: str, gate: GateUnit | GateLayer) -> None:
    if gate.kind not in OPERAND_COUNTS:
        raise fault(place, f"{quoted(str(gate.kind))} is not one of {', '.join(OPERAND_COUNTS)}")
    place += f".{gate.kind}"
    if len(gate.operands) != OPERAND_COUNTS[gate.kind]:
        has = counted(len(gate.operands), "name" if isinstance(gate, GateUnit) else "list")
        raise fault(place, f"has {has}, but needs {OPERAND_COUNTS[gate.kind]}")
    if isinstance(gate, GateLayer) and set(map(len, gate.operands)) != {len(gate.names)}:
        raise fault(place, f"each list needs {counted(len(gate.names), 'name')}")


def _check_sum(place: str, layer: Unit | Layer) -> None:
    if layer.activation not in CURVES:
        raise fault(
            f"{place}.activation",
            f"{quoted(str(layer.activation))} is not one of {', '.join(CURVES)}"
            + did_you_mean(str(layer.activation), CURVES),
        )
    if isinstance(layer, Unit):
        _check_exact(f"{place}.bias", layer.biases)
        _check_exact(f"{place}.weights", layer.weights.values())
        _check_denominator(place, (*layer.biases, *layer.weights.values()))
        return
    if len(set(layer.sources)) < len(layer.sources):
        raise fault(f"{place}.sources", "names a source twice")
    _check_tensor(f"{place}.weights", layer.weights, (len(layer.names), len(layer.sources)))
    for i, bias in enumerate(layer.biases):
        _check_tensor(f"{place}.bias[{i}]", bias, (len(layer.names),))


def _check_tensor(place: str, tensor: "Tensor", shape: tuple[int, ...]) -> None:
    if tensor.shape != shape:
        raise fault(place, f"has the shape {tensor.shape}, but needs {shape}")
    if tensor.values.dtype == object:
        _check_denominator(place, tensor.values)
    elif not (abs(tensor.values) < math.inf).all():
        raise fault(place, "holds a number that is infinite or NaN")


def _check_output(model: Model) -> None:
    output = model.output
    if isinstance(output, Thresholds):
        _check_thresholds(output)
        sources = [("output.value", output.value)]
    elif not output.units:
        raise fault(f"output.{type(output).__name__.lower()}", "needs at least one name")
    elif isinstance(output, Argmax):
        _check_labels("output.argmax", output.units)
        sources = [(member("output.argmax", label), name) for label, name in output.units.items()]
    else:
        sources = [(f"output.bits[{i}]", name) for i, name in enumerate(output.units)]
    readable = {*model.state, *(name for layer in model.readout for name in layer.names)}
    for place, name in sources:
        if name not in readable:
            rule = "the output reads states and readout units"
            raise fault(place, _why_unreadable(model, str(name), readable, rule))


def _check_thresholds(output: Thresholds) -> None:
    _check_exact("output.thresholds", output.thresholds)
    for i, (before, after) in enumerate(pairwise(output.thresholds), start=1):
        if before >= after:
            raise fault(
                f"output.thresholds[{i}]",
                f"thresholds must increase, but {format_number(after)} "
                f"follows {format_number(before)}",
            )
    _check_labels("output.labels", output.labels)
    if len(output.labels) != len(output.thresholds) + 1:
        raise fault(
            "output.labels",
            f"has {counted(len(output.labels), 'label')}, but needs {len(output.thresholds) + 1} "
            f"for {counted(len(output.thresholds), 'threshold')}",
        )


def _check_labels(place: str, labels: Iterable[object]) -> None:
    for label in labels:
        if not isinstance(label, str):
            raise fault(place, f"the label {label!r} must be a string")


def _why_unreadable(model: Model, name: str, readable: Collection[str], rule: str) -> str:
    if name in model.inputs or any(name in layer.names for layer in model.step + model.readout):
        return f"{quoted(name)} cannot be read here: {rule}"
    return f"no input, state or unit is named {quoted(name)}" + did_you_mean(name, sorted(readable))


def _check_exact(place: str, numbers: Iterable[object]) -> None:
    for number in numbers:
        if isinstance(number, bool) or not isinstance(number, (Fraction, int)):
            raise fault(place, f"{number!r} is not exact; use a Fraction")


def _check_denominator(place: str, numbers: Iterable[Fraction]) -> None:
    common = 1
    for denominator in {number.denominator for number in numbers}:
        common = math.lcm(common, denominator)
        if common.bit_length() > MAX_BITS:
            raise fault(place, f"the common denominator is past the limit of {MAX_BITS:,} bits")
