"""A model's output in floats: the suffix, the readout, and the inequalities behind each label."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from rncproof.network.arrays import Floats, to_float
from rncproof.network.dynamics import Tolerance, point
from rncproof.network.evaluate.circuit import CircuitBuilder, FloatCircuit
from rncproof.network.evaluate.sums import (
    FLOAT32_ABSOLUTE,
    FLOAT32_RELATIVE,
    FloatSum,
    InputBoxes,
)
from rncproof.network.lowering import STATE, Place, lowered
from rncproof.network.margins import Labeller, OutputMargins, ways_to_give
from rncproof.network.model import Model

__all__ = ["Labeller", "OutputMargins", "ways_to_give"]

# Σ weight·name + constant, which must be negative: its negation is the slack.
Condition = tuple[tuple[tuple[str, int], ...], Fraction]
_ALWAYS: Condition = ((), Fraction(-(10**30)))
_ONLY_MOVE = np.zeros(1, dtype=np.intp)


class _Columns(dict[int, Floats]):
    """Matrices (sources × `count`) by block, which start as zeros."""

    def __init__(self, sizes: Mapping[int, int], count: int) -> None:
        self._sizes, self._count = sizes, count

    def __missing__(self, block: int) -> Floats:
        return self.setdefault(block, np.zeros((self._sizes[block], self._count)))

    def in_order(self) -> dict[int, Floats]:
        return dict(sorted(self.items()))


def _add_suffix(builder: CircuitBuilder, model: Model, noise: float) -> int:
    """Returns the block that holds the state after the suffix."""
    state, size = STATE, len(model.state)
    for vector in model.suffix:
        places = builder.add_units(lowered(model).step, InputBoxes([point(vector)]), state)
        picks = _Columns(builder.sizes, size)
        for column, name in enumerate(model.coordinates):
            block, row = places[name + "'"]
            picks[block][row, column] = 1
        spreads = np.full((1, size), noise)
        state = builder.add_linear(picks.in_order(), np.zeros((1, size)), spreads, {})
    return state


def conditions_circuit(
    model: Model, conditions: Sequence[Condition], tolerance: Tolerance
) -> FloatCircuit:
    """From the state, through the suffix and the readout, to the sum of each condition."""
    builder, count = CircuitBuilder(len(model.state), tolerance.float32), len(conditions)
    state = _add_suffix(builder, model, to_float(tolerance.noise))
    places = builder.add_units(lowered(model).readout, InputBoxes([()]), state)
    linear = {
        block: stage
        for block, stage in builder.stages.items()
        if block > state and isinstance(stage, FloatSum) and stage.operator.name == "linear"
    }
    weights, rounding = _Columns(builder.sizes, count), _Columns(builder.sizes, count)
    offsets = np.array([to_float(constant) for _, constant in conditions])
    spreads = (FLOAT32_RELATIVE * np.abs(offsets) + FLOAT32_ABSOLUTE) * tolerance.float32
    for column, (terms, _) in enumerate(conditions):
        # Two linear units are subtracted weight by weight, as the checker does it.
        merge = len(terms) == 2 and all(places[name].block in linear for name, _ in terms)
        for name, sign in terms:
            block, row = places[name]
            if tolerance.float32 and len(terms) == 2:
                rounding[block][row, column] = FLOAT32_RELATIVE
            if not merge:
                weights[block][row, column] += sign
                continue
            offsets[column] += sign * linear[block].offsets[0, row]
            spreads[column] += linear[block].spreads[0, row]
            for inner, matrix in linear[block].weights.items():
                weights[inner][:, column] += sign * matrix[:, row]
            for inner, matrix in linear[block].rounding.items():
                rounding[inner][:, column] += matrix[:, row]
    last = builder.add_linear(weights.in_order(), offsets[None], spreads[None], rounding.in_order())
    return builder.circuit([Place(last, column) for column in range(count)])
