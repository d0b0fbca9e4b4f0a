"""A model as rounded matrices, which every exporter evaluates in the same way.

Each unit is still one sum of its own terms, and of exact zeros. Nothing is merged across units, and
the prefix is not folded into the start. So in float32 a plan makes what `docs/certificate.md`,
section 5, calls a float32 run.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from rncproof.exact import quoted
from rncproof.network.faults import fault, member
from rncproof.network.model import Activation, Argmax, Model, Thresholds, Unit

Precision = Literal["float32", "float64"]
Matrix = list[list[float]]
# Appends activation(weights·values[columns] + biases) to the values.
Stage = tuple[Activation, list[int], Matrix, list[float]]
# Stages, and the columns that hold their result.
Circuit = tuple[list[Stage], list[int]]


class Plan(NamedTuple):
    """Plain data, so that it can be written as a literal.

    The values of `step` begin with the state and the input, and those of `readout` with the state.
    """

    precision: Precision
    letters: list[str]
    midpoints: Matrix
    start: list[float]
    prefix: Matrix
    suffix: Matrix
    step: Circuit
    readout: Circuit
    form: Literal["thresholds", "argmax", "bits"]
    thresholds: list[float]
    labels: list[str]


def plan(model: Model, precision: Precision) -> Plan:
    states, output = model.coordinates, model.output
    form: Literal["thresholds", "argmax", "bits"]
    thresholds: list[float] = []
    if isinstance(output, Thresholds):
        form, results, labels = "thresholds", [output.value], list(output.labels)
        thresholds = _rounded(output.thresholds, precision, "output.thresholds")
    elif isinstance(output, Argmax):
        form, results, labels = "argmax", list(output.units.values()), list(output.units)
    else:
        form, results, labels = "bits", list(output.units), ["0", "1"]
    return Plan(
        precision=precision,
        letters=list(model.letters),
        midpoints=[
            _rounded(model.midpoint(letter), precision, member("alphabet", letter))
            for letter in model.letters
        ],
        start=_rounded((model.state[x] for x in states), precision, "state"),
        prefix=[_rounded(vector, precision, "prefix") for vector in model.prefix],
        suffix=[_rounded(vector, precision, "suffix") for vector in model.suffix],
        step=_circuit((*states, *model.inputs), model.step, [x + "'" for x in states], precision),
        readout=_circuit(states, model.readout, results, precision),
        form=form,
        thresholds=thresholds,
        labels=labels,
    )


def _circuit(
    given: Sequence[str], units: Sequence[Unit], results: Sequence[str], precision: Precision
) -> Circuit:
    """One stage for the units of each depth and activation."""
    depth = dict.fromkeys(given, 0)
    groups: dict[tuple[int, Activation], list[Unit]] = {}
    for unit in units:
        depth[unit.name] = 1 + max((depth[source] for source in _sources(unit)), default=0)
        groups.setdefault((depth[unit.name], unit.activation), []).append(unit)
    column = {name: i for i, name in enumerate(given)}
    stages: list[Stage] = []
    for (_, activation), group in sorted(groups.items()):
        # Constants read a state with weight 0, since not every runtime multiplies empty matrices.
        read = {source for unit in group for source in _sources(unit)} or {given[0]}
        sources = sorted(read, key=column.__getitem__)
        weights, biases = [], []
        for unit in group:
            place = f"the unit {quoted(unit.name)}"
            row = (unit.weights.get(source, 0) for source in sources)
            weights.append(_rounded(row, precision, place))
            bias = sum(map(Fraction, _rounded(unit.biases, precision, place)))
            biases += _rounded([bias], precision, place)
            column[unit.name] = len(column)
        stages.append((activation, [column[source] for source in sources], weights, biases))
    return stages, [column[name] for name in results]


def _sources(unit: Unit) -> list[str]:
    return [source for source, weight in unit.weights.items() if weight]


def _rounded(numbers: Iterable[Fraction | int], precision: Precision, place: str) -> list[float]:
    try:
        doubles = [float(number) for number in numbers]
    except OverflowError:
        doubles = [math.inf]
    with np.errstate(over="ignore"):
        rounded: list[float] = np.array(doubles, precision).tolist()
    if not all(map(math.isfinite, rounded)):
        hint = "; export in float64" if all(map(math.isfinite, doubles)) else ""
        raise fault(place, f"has a number that is too large for {precision}{hint}")
    return rounded
