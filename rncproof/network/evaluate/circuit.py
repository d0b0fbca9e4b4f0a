"""Stages in floats, joined up and evaluated on batches of points and of boxes."""

from collections.abc import Mapping, Sequence
from typing import assert_never

import numpy as np

from rncproof.network.arrays import Floats, Indices
from rncproof.network.evaluate.gates import FloatGate
from rncproof.network.evaluate.sums import (
    FLOAT32_ABSOLUTE,
    FLOAT32_ROOM,
    FloatSum,
    InputBoxes,
    folded,
)
from rncproof.network.lowering import (
    FIRST_STAGE,
    INPUT,
    STATE,
    GateStage,
    LoweredUnits,
    Operand,
    Place,
    SumStage,
)
from rncproof.network.operators import ACTIVATIONS

FloatStage = FloatSum | FloatGate


class FloatCircuit:
    """Maps the state to `results`. Arrays of moves broadcast against the batch of arguments.

    `stages` gives the stage of each block. Inputs are folded in, so block `INPUT` is unused.
    """

    def __init__(self, size: int, stages: Mapping[int, FloatStage], results: Sequence[Place]):
        self.stages, self.results = stages, tuple(results)
        self.cost = size + sum(stage.size for stage in stages.values())
        self._last = sorted({place.block for place in results})
        starts, total = {}, 0
        for block in self._last:
            starts[block], total = total, total + stages[block].size
        self._picks = np.array([starts[block] + column for block, column in results], np.intp)
        self._bound_picks = (2 * self._picks[:, None] + np.arange(2)).ravel()
        self._plain = len(self._last) == 1 and self._picks.tolist() == list(range(total))

    def _results(self, blocks: Mapping[int, Floats], picks: Indices) -> Floats:
        if self._plain:
            return blocks[self._last[0]]
        return np.concatenate([blocks[block] for block in self._last], axis=-1)[..., picks]

    def at(self, points: Floats, moves: Indices) -> Floats:
        blocks = {STATE: points}
        for block, stage in self.stages.items():
            blocks[block] = stage.at(blocks, moves)
        return self._results(blocks, self._picks)

    def over(self, bounds: Floats, moves: Indices) -> Floats:
        blocks = {STATE: bounds}
        for block, stage in self.stages.items():
            blocks[block] = stage.over(blocks, moves)
        return self._results(blocks, self._bound_picks)

    def trace_back(
        self, bounds: Floats, points: Floats, moves: Indices, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Carries weights on the results' bounds back to the state's bounds.

        Slopes are secants between the box and a point in it, so the weighted excess of the results
        over the point's equals that of the state, plus the second result: the moves' own spread.
        """
        outer, inner, pull_backs = {STATE: bounds}, {STATE: points}, {}
        for block, stage in self.stages.items():
            outer[block], inner[block], pull_backs[block] = stage.linearised(outer, inner, moves)
        flows = {block: np.zeros((len(weights), box.shape[-1])) for block, box in outer.items()}
        ends = np.cumsum([outer[block].shape[-1] for block in self._last])
        last = np.zeros((len(weights), ends[-1]))
        last[:, self._bound_picks] = weights
        flows.update(zip(self._last, np.split(last, ends[:-1], axis=-1), strict=True))
        spread = np.zeros(len(weights))
        for block, pull_back in reversed(pull_backs.items()):
            spread += pull_back(flows[block], flows)
        return flows[STATE], spread


class CircuitBuilder:
    """Collects stages for a state of `size` coordinates."""

    def __init__(self, size: int, float32: bool) -> None:
        self.stages: dict[int, FloatStage] = {}
        self.sizes = {STATE: size}
        self._float32 = float32

    def add(self, stage: FloatStage) -> int:
        block = FIRST_STAGE + len(self.stages)
        self.stages[block], self.sizes[block] = stage, stage.size
        return block

    def add_linear(
        self,
        weights: Mapping[int, Floats],
        offsets: Floats,
        spreads: Floats,
        rounding: Mapping[int, Floats],
    ) -> int:
        weights = self._reading_something(weights, offsets.shape[1])
        return self.add(FloatSum(ACTIVATIONS["linear"], weights, offsets, spreads, rounding))

    def add_units(
        self, units: LoweredUnits, inputs: InputBoxes, state: int = STATE
    ) -> dict[str, Place]:
        """Adds the stages, which read the block `state`, and returns the place of each name."""
        blocks = {STATE: state}
        for block, stage in enumerate(units.stages, FIRST_STAGE):
            match stage:
                case SumStage():
                    blocks[block] = self.add(self._sum(stage, blocks, inputs, units.blocks[INPUT]))
                case GateStage():
                    if INPUT not in blocks and any(b == INPUT for b, _ in stage.operands):
                        blocks[INPUT] = self.add_linear({}, inputs.centres, inputs.radii, {})
                    operands = [Operand(blocks[b], columns) for b, columns in stage.operands]
                    gate = FloatGate(stage.operator, operands, len(stage.units), self._float32)
                    blocks[block] = self.add(gate)
                case _:
                    assert_never(stage)
        return {
            name: Place(blocks[block], column)
            for name, (block, column) in units.places.items()
            if block != INPUT
        }

    def circuit(self, results: Sequence[Place]) -> FloatCircuit:
        """Without the stages that no result needs."""
        wanted = {place.block for place in results}
        for block, stage in reversed(self.stages.items()):
            if block in wanted:
                wanted |= stage.reads
        stages = {block: stage for block, stage in self.stages.items() if block in wanted}
        return FloatCircuit(self.sizes[STATE], stages, results)

    def _sum(
        self, stage: SumStage, blocks: Mapping[int, int], inputs: InputBoxes, names: Sequence[str]
    ) -> FloatSum:
        offsets, spreads, sizes = folded(stage, inputs, names)
        weights = {blocks[b]: matrix for b, matrix in stage.weights.items() if b != INPUT}
        rounding, error = {}, 0.0
        if self._float32:
            relative = FLOAT32_ROOM * (stage.terms + 4) * 2.0**-24
            spreads = spreads + (relative * sizes + FLOAT32_ABSOLUTE)
            rounding = {block: relative * np.abs(matrix) for block, matrix in weights.items()}
            error = FLOAT32_ROOM * stage.operator.float32_error
        read = self._reading_something(weights, len(stage.units))
        return FloatSum(stage.operator, read, offsets, spreads, rounding, error)

    def _reading_something(self, weights: Mapping[int, Floats], size: int) -> Mapping[int, Floats]:
        """Constants read the state with weight 0, which gives them the shape of the batch."""
        return weights or {STATE: np.zeros((self.sizes[STATE], size))}
