"""A recurrent network with exact numbers, as `docs/certificate.md`, section 2, defines it."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Literal, get_args

from rncproof.exact import MAX_BITS, format_number, quoted
from rncproof.network.faults import counted, did_you_mean, fault, member
from rncproof.network.signals import SignalAlphabet

Activation = Literal["tanh", "sigmoid", "relu", "linear"]
GateKind = Literal["product", "mix"]
OPERAND_COUNTS: Mapping[GateKind, int] = {"product": 2, "mix": 3}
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
    def bias(self) -> Fraction:
        return sum(self.biases, Fraction(0))

    @property
    def sources(self) -> tuple[str, ...]:
        """The names that its value depends on."""
        return tuple(source for source, weight in self.weights.items() if weight)


@dataclass(frozen=True)
class GateUnit:
    """A `product` of (a, b), which is a·b, or a `mix` of (z, a, b), which is z·a + (1 − z)·b."""

    name: str
    kind: GateKind
    operands: tuple[str, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return self.operands


AnyUnit = Unit | GateUnit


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
    step: tuple[AnyUnit, ...]
    readout: tuple[AnyUnit, ...]
    output: Output
    prefix: tuple[Vector, ...] = ()
    suffix: tuple[Vector, ...] = ()
    assumptions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_names(self)
        _check_vectors(self)
        _check_units(self, "step", self.step, {*self.inputs, *self.state})
        _check_units(self, "readout", self.readout, set(self.state))
        _check_output(self)

    def __repr__(self) -> str:
        """Only the sizes: the weights of a trained network would fill many screens."""
        sizes = (
            counted(len(self.alphabet), "letter")
            if self.signals is None
            else counted(len(self.signals), "signal"),
            counted(len(self.state), "state"),
            counted(len(self.step), "step unit"),
            counted(len(self.readout), "readout unit"),
        )
        return f"<Model: {', '.join(sizes)}>"

    @property
    def signals(self) -> tuple[str, ...] | None:
        """The Boolean signal of each input, or None if the model has an alphabet of its own."""
        return self.alphabet.signals if isinstance(self.alphabet, SignalAlphabet) else None

    @property
    def version(self) -> int:
        """The first version of the format that can hold it."""
        return 2 if self.gates or self.signals is not None else 1

    @property
    def letters(self) -> tuple[str, ...]:
        return tuple(self.alphabet)

    @property
    def coordinates(self) -> tuple[str, ...]:
        """The state names in the order of their units, which no order of JSON keys affects."""
        names = (unit.name[:-1] for unit in self.step if unit.name.endswith("'"))
        return tuple(name for name in names if name in self.state)

    def midpoint(self, letter: str) -> Vector:
        box = self.alphabet[letter]
        return tuple(Fraction(low) if low == high else Fraction(low + high, 2) for low, high in box)

    @property
    def weighted_step(self) -> tuple[Unit, ...]:
        """The step units that have weights and an activation."""
        return tuple(unit for unit in self.step if isinstance(unit, Unit))

    @property
    def weighted_readout(self) -> tuple[Unit, ...]:
        return tuple(unit for unit in self.readout if isinstance(unit, Unit))

    @property
    def gates(self) -> tuple[GateUnit, ...]:
        return tuple(unit for unit in (*self.step, *self.readout) if isinstance(unit, GateUnit))

    def has_label(self, label: str) -> bool:
        if isinstance(self.output, Thresholds):
            return label in self.output.labels
        if isinstance(self.output, Argmax):
            return label in self.output.units
        return len(label) == len(self.output.units) and set(label) <= {"0", "1"}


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
        *((f"step[{i}].name", unit.name) for i, unit in enumerate(model.step)),
        *((f"readout[{i}].name", unit.name) for i, unit in enumerate(model.readout)),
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


def _check_units(model: Model, key: str, units: Sequence[AnyUnit], readable: set[str]) -> None:
    rule = {
        "step": "a step unit reads inputs, states and earlier step units",
        "readout": "a readout unit reads states and earlier readout units",
    }[key]
    for i, unit in enumerate(units):
        if isinstance(unit, GateUnit):
            _check_gate(f"{key}[{i}]", unit)
            for j, source in enumerate(unit.operands):
                if source not in readable:
                    place = f"{key}[{i}].{unit.kind}[{j}]"
                    raise fault(place, _why_unreadable(model, str(source), readable, rule))
        else:
            _check_sum(f"{key}[{i}]", unit)
            for source in unit.weights:
                if source not in readable:
                    place = member(f"{key}[{i}].weights", str(source))
                    raise fault(place, _why_unreadable(model, str(source), readable, rule))
        readable.add(unit.name)


def _check_gate(place: str, unit: GateUnit) -> None:
    if unit.kind not in OPERAND_COUNTS:
        raise fault(place, f"{quoted(str(unit.kind))} is not one of {', '.join(OPERAND_COUNTS)}")
    if len(unit.operands) != OPERAND_COUNTS[unit.kind]:
        has = counted(len(unit.operands), "name")
        raise fault(f"{place}.{unit.kind}", f"has {has}, but needs {OPERAND_COUNTS[unit.kind]}")


def _check_sum(place: str, unit: Unit) -> None:
    activations = get_args(Activation)
    if unit.activation not in activations:
        raise fault(
            f"{place}.activation",
            f"{quoted(str(unit.activation))} is not one of {', '.join(activations)}"
            + did_you_mean(str(unit.activation), activations),
        )
    _check_exact(f"{place}.bias", unit.biases)
    _check_exact(f"{place}.weights", unit.weights.values())
    _check_denominator(place, (*unit.biases, *unit.weights.values()))


def _check_output(model: Model) -> None:
    output = model.output
    if isinstance(output, Thresholds):
        _check_thresholds(output)
        sources = [("output.value", output.value)]
    elif isinstance(output, Argmax):
        _check_labels("output.argmax", output.units)
        sources = [(member("output.argmax", label), name) for label, name in output.units.items()]
    else:
        sources = [(f"output.bits[{i}]", name) for i, name in enumerate(output.units)]
    if not sources:
        form = "argmax" if isinstance(output, Argmax) else "bits"
        raise fault(f"output.{form}", "needs at least one name")
    readable = {*model.state, *(unit.name for unit in model.readout)}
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
    if name in model.inputs or any(unit.name == name for unit in (*model.step, *model.readout)):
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
