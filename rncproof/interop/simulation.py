"""A network's outputs in float64, with a bound on how far rounding may take the source's."""

from collections.abc import Sequence
from typing import NamedTuple, assert_never

import numpy as np

from rncproof.interop.network import FLOAT32_ROUNDOFF, Array, ImportedNetwork
from rncproof.network.arrays import as_bounds, magnitudes
from rncproof.network.lowering import GateStage, LoweredUnits, SumStage, lower
from rncproof.network.operators import ACTIVATIONS


class Estimate(NamedTuple):
    values: Array
    errors: Array

    def admits(self, found: Array, slack: Array | float = 0.0) -> bool:
        if found.shape != self.values.shape:
            return False
        return bool(np.all(np.abs(found - self.values) <= self.errors + slack))


class Simulation:
    def __init__(self, network: ImportedNetwork, roundoff: float) -> None:
        self._roundoff = roundoff
        state = tuple(network.state)
        self._start = np.array([float(x) for x in network.state.values()])
        self._step = lower(state, network.inputs, network.step, [x + "'" for x in state])
        self._readout = lower(state, (), network.readout, network.outputs)

    def run(self, vectors: Array) -> Estimate:
        """The outputs before any final softmax."""
        state = _without_error(self._start)
        with np.errstate(all="ignore"):
            for vector in vectors:
                state = self._evaluate(self._step, state, vector)
            return self._evaluate(self._readout, state, np.zeros(0))

    def finish(self, logits: Estimate, final: str | None) -> Estimate:
        if final is None:
            return logits
        if final == "sigmoid":
            values = ACTIVATIONS["sigmoid"].value(logits.values)
            return Estimate(values, logits.errors + 16 * self._roundoff)
        logs = logits.values - np.logaddexp.reduce(logits.values)
        errors = 2 * logits.errors.max() + 16 * self._roundoff * (len(logs) + np.abs(logs))
        return Estimate(np.exp(logs) if final == "softmax" else logs, errors)

    def _evaluate(self, units: LoweredUnits, state: Estimate, inputs: Array) -> Estimate:
        blocks = [state, _without_error(inputs)]
        for stage in units.stages:
            match stage:
                case SumStage():
                    blocks.append(self._sum(stage, blocks))
                case GateStage():
                    blocks.append(self._gate(stage, blocks))
                case _:
                    assert_never(stage)
        return Estimate(
            np.array([blocks[block].values[column] for block, column in units.results]),
            np.array([blocks[block].errors[column] for block, column in units.results]),
        )

    def _sum(self, stage: SumStage, blocks: Sequence[Estimate]) -> Estimate:
        sums, sizes, spread = stage.biases, stage.bias_sizes, np.zeros(len(stage.units))
        for block, weights in stage.weights.items():
            source, factors = blocks[block], np.abs(weights)
            sums = sums + source.values @ weights
            sizes = sizes + np.abs(source.values) @ factors
            spread += source.errors @ factors
        # Rounding errors of a sum add up like a random walk, or far less: narrow types
        # accumulate in float32. The worst case would make a float16 comparison say nothing.
        spread += sizes * (4 + np.sqrt(stage.terms)) * self._roundoff
        low, values, high = map(stage.operator.value, (sums - spread, sums, sums + spread))
        # The runtimes approximate tanh, by a few units in the last place.
        return Estimate(values, np.maximum(high - values, values - low) + 16 * self._roundoff)

    def _gate(self, stage: GateStage, blocks: Sequence[Estimate]) -> Estimate:
        points = [blocks[block].values[columns] for block, columns in stage.operands]
        boxes = [
            as_bounds(point) + np.repeat(blocks[block].errors[columns], 2)
            for point, (block, columns) in zip(points, stage.operands, strict=True)
        ]
        values = stage.operator.value(points)
        spread = magnitudes(stage.operator.bounds(boxes) - as_bounds(values))
        rounding = stage.operator.float32_error([np.abs(point) for point in points])
        return Estimate(values, spread + rounding * (self._roundoff / FLOAT32_ROUNDOFF))


def _without_error(values: Array) -> Estimate:
    return Estimate(values, np.zeros(len(values)))
