"""A model as rounded matrices, which every exporter evaluates in the same way.

Each unit is still one sum of its own terms, and of exact zeros. Nothing is merged across units, and
the prefix is not folded into the start. So in float32 a plan makes what `docs/certificate.md`,
section 5, calls a float32 run.
"""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Literal, NamedTuple, assert_never

import numpy as np

from rncproof.exact import quoted
from rncproof.network.faults import fault, member
from rncproof.network.lowering import GateStage, LoweredUnits, SumStage, lowered
from rncproof.network.model import Activation, Argmax, GateKind, Model, Thresholds

Precision = Literal["float32", "float64"]
Matrix = list[list[float]]
# Appends activation(weights·values[columns] + biases) to the values.
PlannedSum = tuple[Activation, list[int], Matrix, list[float]]
# Appends the gate of values[columns], with one list of columns for each operand.
PlannedGate = tuple[GateKind, list[list[int]]]
PlannedStage = PlannedSum | PlannedGate
# Stages, and the columns that hold their result.
PlannedCircuit = tuple[list[PlannedStage], list[int]]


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
    step: PlannedCircuit
    readout: PlannedCircuit
    form: Literal["thresholds", "argmax", "bits"]
    thresholds: list[float]
    labels: list[str]


def plan(model: Model, precision: Precision) -> Plan:
    states, output = model.coordinates, model.output
    form: Literal["thresholds", "argmax", "bits"]
    thresholds: list[float] = []
    if isinstance(output, Thresholds):
        form, labels = "thresholds", list(output.labels)
        thresholds = _rounded(output.thresholds, precision, "output.thresholds")
    elif isinstance(output, Argmax):
        form, labels = "argmax", list(output.units)
    else:
        form, labels = "bits", ["0", "1"]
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
        step=_circuit(lowered(model).step, precision),
        readout=_circuit(lowered(model).readout, precision),
        form=form,
        thresholds=thresholds,
        labels=labels,
    )


def _circuit(units: LoweredUnits, precision: Precision) -> PlannedCircuit:
    names = [name for block in units.blocks for name in block]
    columns = {name: i for i, name in enumerate(names)}
    stages: list[PlannedStage] = []
    for stage in units.stages:
        match stage:
            case SumStage():
                stages.append(_sum(stage, columns, precision))
            case GateStage():
                operands = zip(*(unit.operands for unit in stage.units), strict=True)
                stages.append(
                    (stage.operator.name, [[columns[x] for x in row] for row in operands])
                )
            case _:
                assert_never(stage)
    return stages, [columns[units.blocks[block][column]] for block, column in units.results]


def _sum(stage: SumStage, columns: Mapping[str, int], precision: Precision) -> PlannedSum:
    # Constants read a state with weight 0, since not every runtime multiplies empty matrices.
    read = {source for unit in stage.units for source in unit.sources} or {next(iter(columns))}
    sources = sorted(read, key=columns.__getitem__)
    weights, biases = [], []
    for unit in stage.units:
        place = f"the unit {quoted(unit.name)}"
        row = (unit.weights.get(source, 0) for source in sources)
        weights.append(_rounded(row, precision, place))
        bias = sum(map(Fraction, _rounded(unit.biases, precision, place)))
        biases += _rounded([bias], precision, place)
    return stage.operator.name, [columns[source] for source in sources], weights, biases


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
