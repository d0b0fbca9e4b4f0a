"""The model that an export's plan computes. Every weight is the one that a runtime would use."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from itertools import count
from typing import TypeVar

import numpy as np

from rncproof.errors import InputError
from rncproof.interop.export_plan import Plan, PlannedCircuit, PlannedStage
from rncproof.network.model import (
    AnyUnit,
    Argmax,
    Bits,
    GateUnit,
    Interval,
    Model,
    Output,
    Thresholds,
    Unit,
    Vector,
)
from rncproof.network.signals import SignalAlphabet, rule_names

T = TypeVar("T")


@contextmanager
def unaltered(part: str) -> Iterator[None]:
    """Readers of our exports assume our layout. Whatever goes wrong means that it is not ours."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, SyntaxError, TypeError, ValueError):
        raise InputError(
            f"is marked as an export of rncproof, but its {part} is not what this release writes, "
            "or a number is not finite. Another tool may have changed it: export it again"
        ) from None


def model_of(plan: Plan, stream: bool, vectors: bool = False) -> Model:
    """`plan.units` only names and orders the units, which `Model` refuses if that is unsound.

    A `stream` takes one input vector at a time, and an export with `vectors` whole words of them.
    """
    if stream and plan.prefix:
        raise ValueError("a step has no prefix")
    names, places = _names(plan)
    width = len(plan.start) + len(plan.inputs)
    state = [names[column - width].removesuffix("'") for column in plan.step[1]]
    inputs, unit_names = _input_names(plan, names, state), iter(names)
    step, results = _units(plan, plan.step, [*state, *inputs], unit_names)
    readout, read = _units(plan, plan.readout, list(state), unit_names)
    if results != [x + "'" for x in state]:
        raise ValueError("the results of the step are not the next state")
    if plan.rules is not None and rule_names(read) != tuple(plan.rules):
        raise ValueError("the rules have other names than their units")
    return Model(
        inputs=inputs,
        alphabet=_alphabet(plan),
        state=_table(state, _exact(plan, plan.start)),
        step=tuple(sorted(step, key=lambda unit: places[unit.name])),
        readout=tuple(sorted(readout, key=lambda unit: places[unit.name])),
        output=_output(plan, read),
        prefix=tuple(_exact(plan, vector) for vector in plan.prefix),
        suffix=tuple(_exact(plan, vector) for vector in plan.suffix),
        assumptions=tuple(_assumptions(plan, stream, vectors)),
    )


def _assumptions(plan: Plan, stream: bool, vectors: bool) -> Iterator[str]:
    """What the export lists for its user, and does not enforce."""
    if stream:
        yield "The export is run from its own `start`, and fed in the order of its `inputs`."
    if (stream or vectors) and not plan.signals:
        yield "Each letter is fed as the one vector that the export lists for it."


def _names(plan: Plan) -> tuple[list[str], dict[str, int]]:
    if plan.units:
        return [name for name, _ in plan.units], dict(plan.units)
    width = len(plan.start) + len(plan.inputs)
    states = {column - width: f"x{i + 1}'" for i, column in enumerate(plan.step[1])}
    size = sum(map(_size, (*plan.step[0], *plan.readout[0])))
    names = [states.get(i, f"unit {i + 1}") for i in range(size)]
    return names, dict(zip(names, count()))


def _size(stage: PlannedStage) -> int:
    return len(stage[1][0]) if len(stage) == 2 else len(stage[2])


def _input_names(plan: Plan, units: Sequence[str], state: Sequence[str]) -> tuple[str, ...]:
    """A signal may have the name of a unit, which an input may not."""
    clash = not {*units, *state}.isdisjoint(plan.inputs)
    return tuple(f"[{name}]" if clash else name for name in plan.inputs)


def _units(
    plan: Plan, circuit: PlannedCircuit, values: list[str], names: Iterator[str]
) -> tuple[list[AnyUnit], list[str]]:
    """The units, and the names of the results. `values` names the columns, and grows."""
    stages, results = circuit
    units: list[AnyUnit] = []
    for stage in stages:
        named = [replace(unit, name=next(names, "")) for unit in _stage(plan, stage, values)]
        units += named
        values += (unit.name for unit in named)
    return units, [values[column] for column in results]


def _stage(plan: Plan, stage: PlannedStage, values: Sequence[str]) -> Iterator[AnyUnit]:
    if len(stage) == 2:
        kind, operands = stage
        for columns in zip(*operands, strict=True):
            yield GateUnit("", kind, tuple(values[column] for column in columns))
        return
    activation, read, weights, biases = stage
    own = read if np.ndim(read) == 2 else [read] * len(weights)
    for used, row, summands in zip(own, weights, zip(*biases, strict=True), strict=True):
        terms = _table([values[column] for column in np.ravel(used).tolist()], _exact(plan, row))
        nonzero = {source: weight for source, weight in terms.items() if weight}
        yield Unit("", activation, tuple(filter(None, _exact(plan, summands))), nonzero)


def _alphabet(plan: Plan) -> Mapping[str, tuple[Interval, ...]]:
    if plan.signals:
        return SignalAlphabet(plan.inputs)
    boxes = [tuple((x, x) for x in _exact(plan, vector)) for vector in plan.midpoints]
    return _table(plan.letters, boxes)


def _output(plan: Plan, read: Sequence[str]) -> Output:
    match plan.form, read, plan.labels:
        case "thresholds", [value], labels:
            return Thresholds(value, _exact(plan, plan.thresholds), tuple(labels))
        case "argmax", _, labels:
            return Argmax(_table(labels, read))
        case "bits", _, ["0", "1"]:
            return Bits(tuple(read))
        case _:
            raise ValueError("no such output")


def _table(keys: Sequence[str], values: Sequence[T]) -> dict[str, T]:
    table = dict(zip(keys, values, strict=True))
    if len(table) < len(keys):
        raise ValueError("a name is repeated")
    return table


def _exact(plan: Plan, numbers: Iterable[float]) -> Vector:
    with np.errstate(over="ignore"):
        return tuple(map(Fraction, np.array(list(numbers), plan.precision).tolist()))
