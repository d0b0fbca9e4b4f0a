"""A model as rounded matrices, which every exporter evaluates in the same way.

Each unit is still one sum of its own terms, and of exact zeros. Nothing is merged across units. So
in float32 a plan makes what `docs/certificate.md`, section 5, calls a float32 run.
"""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import zip_longest
from typing import Literal, NamedTuple, assert_never

import numpy as np

from rncproof.exact import quoted
from rncproof.network.evaluate.sparse import SparseNetwork, columns_of, padded
from rncproof.network.faults import fault, member
from rncproof.network.lowering import GateStage, LoweredUnits, SumStage, lowered
from rncproof.network.model import Activation, Argmax, GateKind, Model, Thresholds
from rncproof.network.signals import rule_names

Precision = Literal["float32", "float64"]
Matrix = list[list[float]]
# Appends activation(weights·values[columns] + Σ biases) to the values. `weights` has a row for each
# unit, and `biases` for each summand. In a sparse stage, each unit has its own list of columns.
PlannedSum = tuple[Activation, list[int] | list[list[int]], Matrix, Matrix]
# Appends the gate of values[columns], with one list of columns for each operand.
PlannedGate = tuple[GateKind, list[list[int]]]
PlannedStage = PlannedSum | PlannedGate
# Stages, and the columns that hold their result.
PlannedCircuit = tuple[list[PlannedStage], list[int]]

# A stage is sparse if its full matrix would be larger than both of these: entries, and a factor.
_MOST_DENSE, _MOST_WASTE = 4096, 8


class Plan(NamedTuple):
    """Plain data, so that it can be written as a literal.

    The values of `step` begin with the state and the input, and those of `readout` with the state.
    A model with `signals` has those as its `inputs`, and no `letters` or `midpoints`.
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
    inputs: list[str]
    signals: bool
    rules: list[str] | None
    # For each unit in the order of the stages: its name, and its place among the model's units.
    units: list[tuple[str, int]]


def plan(model: Model, precision: Precision, stream: bool = False) -> Plan:
    """A `stream` takes one step at a time, so its start is the state after the prefix."""
    output, stages = model.output, lowered(model)
    form: Literal["thresholds", "argmax", "bits"]
    thresholds: list[float] = []
    if isinstance(output, Thresholds):
        form, labels = "thresholds", list(output.labels)
        thresholds = _rounded(output.thresholds, precision, "output.thresholds")
    elif isinstance(output, Argmax):
        form, labels = "argmax", list(output.units)
    else:
        form, labels = "bits", ["0", "1"]
    start, prefix = [model.state[x] for x in model.coordinates], model.prefix
    if stream and prefix:
        with np.errstate(all="ignore"):
            start, prefix = SparseNetwork(model).start(1)[:, 0].tolist(), ()
    letters = model.letters if model.signals is None else ()
    rules = rule_names(output.sources) if form == "bits" else None
    places = {unit.name: i for i, unit in enumerate((*model.step, *model.readout))}
    return Plan(
        precision=precision,
        letters=list(letters),
        midpoints=[
            _rounded(model.midpoint(letter), precision, member("alphabet", letter))
            for letter in letters
        ],
        start=_rounded(start, precision, "state"),
        prefix=[_rounded(vector, precision, "prefix") for vector in prefix],
        suffix=[_rounded(vector, precision, "suffix") for vector in model.suffix],
        step=_circuit(stages.step, precision),
        readout=_circuit(stages.readout, precision),
        form=form,
        thresholds=thresholds,
        labels=labels,
        inputs=list(model.inputs if model.signals is None else model.signals),
        signals=model.signals is not None,
        rules=None if rules is None else list(rules),
        units=[
            (unit.name, places[unit.name])
            for stage in (*stages.step.stages, *stages.readout.stages)
            for unit in stage.units
        ],
    )


def _circuit(units: LoweredUnits, precision: Precision) -> PlannedCircuit:
    columns = columns_of(units)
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
    widest = max(len(unit.sources) for unit in stage.units)
    used: list[int] | list[list[int]]
    if len(sources) * len(stage.units) > _MOST_DENSE and len(sources) > _MOST_WASTE * widest:
        used, rows = padded(stage.units, columns)
    else:
        used = [columns[source] for source in sources]
        rows = [[unit.weights.get(x, Fraction(0)) for x in sources] for unit in stage.units]
    weights, biases = [], []
    for unit, row in zip(stage.units, rows, strict=True):
        place = f"the unit {quoted(unit.name)}"
        weights.append(_rounded(row, precision, place))
        biases.append(_rounded(filter(None, unit.biases), precision, place) or [0.0])
        _rounded([sum(map(Fraction, biases[-1]))], precision, place)  # It must not overflow.
    summands = [list(row) for row in zip_longest(*biases, fillvalue=0.0)]
    return stage.operator.name, used, weights, summands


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
