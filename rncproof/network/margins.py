"""A model's output in floats: the suffix, the readout, and the inequalities behind each label."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import cycle

import numpy as np

from rncproof.network.arrays import LARGEST, Floats, Indices, to_float
from rncproof.network.domains.floats import POINTS, Boxes
from rncproof.network.dynamics import EXACT, Dynamics, Tolerance, moves_of, point_work
from rncproof.network.model import Argmax, Bits, Model, Thresholds
from rncproof.network.program import (
    FIRST_RESULT,
    FLOAT32_RELATIVE,
    Affine,
    Program,
    ProgramBuilder,
    Rounding,
    interpret,
)
from rncproof.network.tensors import Tensor
from rncproof.words import Power

# A label, several, or None for any. In a label of bits, "?" is either bit.
Labels = str | tuple[str, ...] | None
# Σ weight·name + constant, which must be negative: its negation is the slack.
Condition = tuple[tuple[tuple[str, int], ...], Fraction]
_ZERO = Fraction(0)
_ALWAYS: Condition = ((), Fraction(-(10**30)))
_NEVER: Condition = ((), Fraction(1))


def ways_to_give(model: Model, allowed: Labels) -> list[list[Condition]]:
    """Only allowed labels are given when all the conditions of one of these lists hold.

    A certificate's automaton may allow labels that the model does not have.
    """
    if allowed is None:
        return [[]]
    labels = (allowed,) if isinstance(allowed, str) else allowed
    ways: list[list[Condition]]
    match model.output:
        case Argmax(units):
            rivals = [unit for other, unit in units.items() if other not in labels]
            winners = [units[label] for label in labels if label in units]
            ways = [[(((x, 1), (winner, -1)), _ZERO) for x in rivals] for winner in winners]
        case Bits(units):
            patterns = [x for x in labels if len(x) == len(units) and set(x) <= set("01?")]
            ways = [_bit_conditions(units, pattern, "1") for pattern in patterns]
        case Thresholds():
            ways = _band_conditions(model.output, labels)
    return ways or [[_NEVER]]


def ways_to_avoid(model: Model, label: str) -> list[list[Condition]]:
    """The label is not given when all the conditions of one of these lists hold."""
    if isinstance(model.output, Bits):
        return [[x] for x in _bit_conditions(model.output.units, label, "0")] or [[_NEVER]]
    return ways_to_give(model, tuple(other for other in model.labels if other != label))


def _bit_conditions(units: Sequence[str], label: str, positive: str) -> list[Condition]:
    fixed = ((unit, bit) for unit, bit in zip(units, label, strict=True) if bit != "?")
    return [(((unit, -1 if bit == positive else 1),), _ZERO) for unit, bit in fixed]


def _band_conditions(output: Thresholds, allowed: Sequence[str]) -> list[list[Condition]]:
    """Neighbouring bands count as one, unless they have one label: between those there is none."""
    runs: list[list[int]] = []
    labels, cuts = output.labels, output.thresholds
    for band in (i for i, label in enumerate(labels) if label in allowed):
        if runs and runs[-1][-1] == band - 1 and labels[band - 1] != labels[band]:
            runs[-1].append(band)
        else:
            runs.append([band])
    ways = []
    for run in runs:
        above: list[Condition] = [(((output.value, -1),), t) for t in cuts[: run[0]][-1:]]
        below: list[Condition] = [(((output.value, 1),), -t) for t in cuts[run[-1] :][:1]]
        ways.append(above + below)
    return ways


def _conditions_program(model: Model, conditions: Sequence[Condition], noise: float) -> Program:
    """From the state, through the suffix and the readout, to the sum of each condition."""
    size = len(model.state)
    builder = ProgramBuilder(size, 0)
    state, step, readout = builder.state, model.step_program, model.readout_program
    for vector in model.suffix:
        constant = Affine((), Tensor.of(np.zeros((len(vector), 0))), (Tensor.of(vector),), None)
        inputs = builder.add(constant, [])
        state = builder.include(step, state, inputs)[step.result.flat]
        if noise:
            identity = Tensor.sparse((size, size), np.arange(size) * (size + 1), np.ones(size))
            state = builder.add(Affine((), identity, (), None, noise), state)
    first_block = len(builder.starts) - 1
    moved = builder.include(readout, state, builder.inputs)
    places = {name: int(moved[readout.places[name]]) for name in model.output.sources}
    sums, read = _condition_sums(builder, first_block, places, conditions)
    return builder.program(builder.add(sums, read))


def _condition_sums(
    builder: ProgramBuilder,
    first_block: int,
    places: dict[str, int],
    conditions: Sequence[Condition],
) -> tuple[Affine, Indices]:
    """One affine map for all the conditions, and what it reads. The readout has `first_block`."""
    linear: dict[str, tuple[Affine, int]] = {}
    for name, place in places.items():
        block = int(builder.block_of(np.array(place)))
        maker = builder.operations[block - FIRST_RESULT] if block >= first_block else None
        if isinstance(maker, Affine):
            linear[name] = maker, place - builder.starts[block]
    reads = (operation.operands[0].flat.tolist() for operation in {x for x, _ in linear.values()})
    read = np.array(sorted(set(places.values()).union(*reads)))
    weights, errors = np.zeros((2, len(conditions), len(read)))
    biases = np.array([to_float(constant) for _, constant in conditions])
    constants = FLOAT32_RELATIVE * np.abs(biases)
    for i, (terms, _) in enumerate(conditions):
        # Two linear units are subtracted weight by weight, as the checker does it.
        merges = len(terms) == 2 and all(name in linear for name, _ in terms)
        for name, sign in terms:
            if not merges:
                weights[i, read.searchsorted(places[name])] += sign
                errors[i, read.searchsorted(places[name])] = FLOAT32_RELATIVE * (len(terms) == 2)
                continue
            operation, row = linear[name]
            assert operation.rounding is not None
            columns = read.searchsorted(operation.operands[0].flat)
            relative = operation.rounding.relative[row] + FLOAT32_RELATIVE
            weights[i, columns] += sign * operation.weights.floats[row]
            errors[i, columns] += relative * np.abs(operation.weights.floats[row])
            biases[i] += sign * operation.bias[row]
            constants[i] += relative * operation.rounding.constant[row]
    used = (weights != 0).any(axis=0) | (errors != 0).any(axis=0)
    rounding = Rounding(np.ones(len(conditions)), Tensor.of(errors[:, used]), constants)
    return Affine((), Tensor.of(weights[:, used]), (Tensor.of(biases),), rounding), read[used]


class OutputMargins:
    """Measures by how much points and boxes give only `allowed[i]`. Below 0 they may not.

    The index len(allowed) + i measures by how much they do not give `avoided[i]`. `program` gives
    the sum of each condition. table[i] has a row of conditions for each way to succeed.
    """

    def __init__(
        self,
        model: Model,
        allowed: Sequence[Labels],
        tolerance: Tolerance = EXACT,
        avoided: Sequence[str] = (),
    ):
        given = {x: ways_to_give(model, x) for x in dict.fromkeys(allowed)}
        goals = [*given.values(), *(ways_to_avoid(model, x) for x in avoided)]
        longest = max(len(way) for ways in goals for way in ways) or 1
        table = np.zeros((len(goals), max(map(len, goals)), longest), dtype=np.intp)
        rows = {_ALWAYS: 0}
        for own, ways in zip(table, goals, strict=True):
            for row, way in zip(own, cycle(ways)):
                row[: len(way)] = [rows.setdefault(condition, len(rows)) for condition in way]
        places = {x: place for place, x in enumerate(given)}
        self.table = table[[*(places[x] for x in allowed), *range(len(given), len(goals))]]
        self.program = _conditions_program(model, list(rows), to_float(tolerance.noise))
        self._boxes = Boxes(tolerance.float32)

    def at(self, points: Floats) -> Floats:
        """The sum of each condition."""
        return interpret(self.program, POINTS, points, points[..., :0])

    def over(self, boxes: Floats) -> Floats:
        """An upper bound on the sum of each condition."""
        return interpret(self.program, self._boxes, boxes, boxes[..., :0])[..., 0::2]

    def work(self, count: int) -> float:
        return point_work(self.program, count)

    def candidates(self, values: Floats, labels: Indices) -> Floats:
        return values[np.arange(len(values))[:, None, None], self.table[labels]]

    def margins_of(self, values: Floats, labels: Indices) -> Floats:
        """The margins, given upper bounds on all the conditions."""
        margins: Floats = -self.candidates(values, labels).max(axis=2).min(axis=1)
        return margins

    def margins(self, points: Floats, labels: Indices) -> Floats:
        return self.margins_of(self.at(points), labels)

    def box_margins(self, boxes: Floats, labels: Indices) -> Floats:
        return self.margins_of(self.over(boxes), labels)


def output_values(model: Model, points: Floats) -> Floats:
    """What the output reads at each point, after the suffix: the logits of an argmax."""
    values: list[Condition] = [(((name, 1),), _ZERO) for name in model.output.sources]
    return interpret(_conditions_program(model, values, 0), POINTS, points, points[..., :0])


class Labeller:
    """The label that each point gives, or None on a tie."""

    def __init__(self, model: Model):
        self._labels = model.labels or ("1" * len(model.output.sources),)
        self._bits = isinstance(model.output, Bits)
        self._margins = OutputMargins(model, self._labels)

    def __call__(self, points: Floats, least_margin: float = 0.0) -> list[str | None]:
        values = self._margins.at(points)
        if self._bits:
            signs = -self._margins.candidates(values, np.zeros(len(points), dtype=np.intp))[:, 0]
            labels = ["".join(row) for row in np.where(signs > 0, "1", "0").tolist()]
            clear = np.abs(signs).min(axis=1) > least_margin
        else:
            every = (np.full(len(points), index) for index in range(len(self._labels)))
            margins = np.array([self._margins.margins_of(values, label) for label in every])
            labels = [self._labels[index] for index in margins.argmax(axis=0)]
            clear = margins.max(axis=0) > least_margin
        return [label if ok else None for label, ok in zip(labels, clear, strict=True)]


def replay(model: Model, steps: Sequence[Power]) -> tuple[Floats, list[str | None]]:
    """The state and the label after each prefix, the empty one first. Each step is one letter."""
    # Hashing a noise vector is slow, and the steps of one power are one object.
    objects = {id(step): step for step in steps}
    distinct = {Power(model.letters[0]): 0}  # The empty word too needs a move.
    moves = {key: [distinct.setdefault(step, len(distinct))] for key, step in objects.items()}
    dynamics = Dynamics(model, moves_of(model, distinct))
    states = np.repeat(dynamics.start, len(steps) + 1, axis=0)
    # Linear units can outgrow floats. Such values are clipped.
    with np.errstate(all="ignore"):
        for k, move in enumerate(np.array([moves[id(step)] for step in steps], np.intp)):
            states[k + 1] = dynamics.step(states[k : k + 1], move)
        labels = Labeller(model)(states)
    return np.clip(np.nan_to_num(states), -LARGEST, LARGEST), labels
