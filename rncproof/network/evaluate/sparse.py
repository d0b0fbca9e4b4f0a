"""Stages whose size is that of their non-zero weights, for networks of thousands of neurons."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import count, islice
from typing import assert_never

import numpy as np

from rncproof.network.arrays import Floats, Indices, to_float
from rncproof.network.lowering import GateStage, LoweredUnits, SumStage, lowered
from rncproof.network.model import Model, Unit, Vector


def columns_of(units: LoweredUnits) -> dict[str, int]:
    """The place of each name when the blocks stand side by side."""
    return {name: i for i, name in enumerate(name for block in units.blocks for name in block)}


def padded(
    units: Sequence[Unit], columns: Mapping[str, int]
) -> tuple[list[list[int]], list[list[Fraction]]]:
    """For each unit, equally many distinct columns and their weights, some of which may be 0."""
    rows = [{columns[x]: unit.weights[x] for x in unit.sources} for unit in units]
    width = max(1, *map(len, rows))
    for row in rows:
        unused = (column for column in count() if column not in row)
        row.update(dict.fromkeys(islice(unused, width - len(row)), Fraction(0)))
    return [list(row) for row in rows], [list(row.values()) for row in rows]


class SparseNetwork:
    """Untrusted runs in floats. Arrays have a row for each name, and a column for each run."""

    def __init__(self, model: Model) -> None:
        self._model, stages = model, lowered(model)
        self._step, self._readout = _Stages(stages.step), _Stages(stages.readout)

    def start(self, runs: int) -> Floats:
        """The state after `prefix`."""
        model = self._model
        state = _repeated([model.state[x] for x in model.coordinates], runs)
        return self._after(state, model.prefix)

    def step(self, state: Floats, inputs: Floats) -> Floats:
        return self._step(np.concatenate([state, inputs]))

    def values(self, state: Floats) -> Floats:
        """What the output reads, after `suffix`."""
        return self._readout(self._after(state, self._model.suffix))

    def _after(self, state: Floats, vectors: Sequence[Vector]) -> Floats:
        for vector in vectors:
            state = self.step(state, _repeated(vector, state.shape[1]))
        return state


class _Stages:
    def __init__(self, units: LoweredUnits) -> None:
        columns = columns_of(units)
        self._size = len(columns)
        self._results = [columns[units.blocks[block][column]] for block, column in units.results]
        self._stages = [(stage, *_arrays(stage, columns)) for stage in units.stages]

    def __call__(self, given: Floats) -> Floats:
        values, known = np.empty((self._size, given.shape[1])), len(given)
        values[:known] = given
        for stage, columns, weights in self._stages:
            if isinstance(stage, SumStage):
                sums = np.einsum("ut,utr->ur", weights, values[columns]) + stage.biases[:, None]
                new = stage.operator.value(sums)
            else:
                new = stage.operator.value(list(values[columns.T]))
            values[known : known + len(new)] = new
            known += len(new)
        return values[self._results]


def _arrays(stage: SumStage | GateStage, columns: Mapping[str, int]) -> tuple[Indices, Floats]:
    match stage:
        case SumStage():
            read, weights = padded(stage.units, columns)
            return np.array(read), np.array([list(map(to_float, row)) for row in weights])
        case GateStage():
            return np.array([[columns[x] for x in u.operands] for u in stage.units]), np.empty(0)
        case _:
            assert_never(stage)


def _repeated(vector: Sequence[Fraction], runs: int) -> Floats:
    return np.repeat(np.array(list(map(to_float, vector)), float)[:, None], runs, axis=1)
