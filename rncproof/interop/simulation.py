"""A network's outputs in float64, with a bound on how far rounding may take the source's."""

from collections.abc import Sequence
from typing import NamedTuple, assert_never

import numpy as np

from rncproof.interop.network import FLOAT32_ROUNDOFF, Array, ImportedNetwork
from rncproof.network.arrays import as_bounds, magnitudes
from rncproof.network.lowering import GateStage, LoweredUnits, SumStage, lower
from rncproof.network.operators import ACTIVATIONS

# An input, or one for each of several words, and how many times in a row it is fed.
Run = tuple[Array, int]

# Shaken runs that part by more than this share of a value may end anywhere.
_SCATTERED = 0.05
# The source's error is allowed to be this many times that of the shaken runs.
_SAFETY = 8


class Estimate(NamedTuple):
    """An error that is not finite allows anything, as after an overflow."""

    values: Array
    errors: Array

    def admits(self, found: Array, slack: Array | float = 0.0) -> bool:
        if found.shape != self.values.shape:
            return False
        with np.errstate(invalid="ignore"):
            close = np.abs(found - self.values) <= self.errors + slack
        return bool(np.all(close | ~np.isfinite(self.errors)))

    def may_choose(self, index: int) -> bool:
        """Whether this may be the largest value."""
        with np.errstate(invalid="ignore"):
            return not np.any(self.values - self.errors > (self.values + self.errors)[index])


class _Units:
    def __init__(self, lowered: LoweredUnits) -> None:
        self.stages = lowered.stages
        offsets = np.cumsum([0, *map(len, lowered.blocks)])
        self._columns = np.array([offsets[block] + column for block, column in lowered.results])

    def results(self, blocks: Sequence[Array]) -> Array:
        return np.concatenate(blocks, axis=-1)[..., self._columns]


class Simulation:
    def __init__(self, network: ImportedNetwork, roundoff: float) -> None:
        self._roundoff = roundoff
        self._largest = float(
            np.finfo(np.float32 if roundoff <= FLOAT32_ROUNDOFF else np.float16).max
        )
        state = tuple(network.state)
        self._start = np.array([float(x) for x in network.state.values()])
        self._step = _Units(lower(state, network.inputs, network.step, [x + "'" for x in state]))
        self._readout = _Units(lower(state, (), network.readout, network.outputs))

    def run(self, vectors: Array) -> Estimate:
        """The outputs before any final softmax."""
        state = _without_error(self._start)
        with np.errstate(all="ignore"):
            for vector in vectors:
                state = self._evaluate(self._step, state, vector)
            return self._evaluate(self._readout, state, np.zeros(0))

    def values(self, runs: Sequence[Run]) -> Array:
        """The outputs on several words, without their errors."""
        states = np.tile(self._start, (len(runs[0][0]), 1))
        with np.errstate(all="ignore"):
            for vectors, count in runs:
                for _ in range(count):
                    before, states = states, _values(self._step, states, vectors)
                    if np.abs(states - before).max() < self._roundoff / count:
                        break
            return _values(self._readout, states, states[:, :0])

    def shaken(self, runs: Sequence[Run]) -> Estimate:
        """The outputs on a long word, where the bound of `run` would soon say nothing.

        Copies of the state are pushed by one step's rounding error at each step, each in its own
        direction. How far they stray from the true state is an estimate of the source's error.
        """
        random = np.random.default_rng(0).choice([-1.0, 1.0], (2, len(self._start)))
        ones = np.ones((1, len(self._start)))
        pushes = np.vstack([0 * ones, ones, -ones, random, -random])
        states = np.tile(self._start, (len(pushes), 1))
        with np.errstate(all="ignore"):
            for vector in (vector for vector, count in runs for _ in range(count)):
                states, errors = self._evaluate(self._step, _without_error(states), vector)
                states = states + np.where(pushes, pushes * errors, 0)
                strayed = np.abs(states - states[0]).max(axis=0)
                if not np.all(strayed <= _SCATTERED * (1 + np.abs(states[0]))):
                    strayed = np.full_like(strayed, np.inf)
                    break
            state = Estimate(states[0], _SAFETY * strayed)
            outputs = self._evaluate(self._readout, state, np.zeros(0))
        return (
            outputs
            if np.isfinite(strayed).all()
            else outputs._replace(errors=outputs.errors + np.inf)
        )

    def finish(self, logits: Estimate, final: str | None) -> Estimate:
        if final is None:
            return logits
        if final == "sigmoid":
            values = ACTIVATIONS["sigmoid"].value(logits.values)
            return Estimate(values, logits.errors + 16 * self._roundoff)
        with np.errstate(invalid="ignore"):
            logs = logits.values - np.logaddexp.reduce(logits.values)
        errors = 2 * logits.errors.max() + 16 * self._roundoff * (len(logs) + np.abs(logs))
        return Estimate(np.exp(logs) if final == "softmax" else logs, errors)

    def _evaluate(self, units: _Units, state: Estimate, inputs: Array) -> Estimate:
        words = state.values.shape[:-1]
        blocks = [state, _without_error(np.broadcast_to(inputs, words + inputs.shape))]
        for stage in units.stages:
            match stage:
                case SumStage():
                    blocks.append(self._sum(stage, blocks))
                case GateStage():
                    blocks.append(self._gate(stage, blocks))
                case _:
                    assert_never(stage)
        values, errors = zip(*blocks, strict=True)
        return Estimate(units.results(values), units.results(errors))

    def _sum(self, stage: SumStage, blocks: Sequence[Estimate]) -> Estimate:
        spread = np.zeros((*blocks[0].values.shape[:-1], len(stage.units)))
        sums, sizes = stage.biases + spread, stage.bias_sizes
        for block, weights in stage.weights.items():
            source, factors = blocks[block], np.abs(weights)
            sums = sums + source.values @ weights
            sizes = sizes + np.abs(source.values) @ factors
            spread = spread + source.errors @ factors
        # Rounding errors of a sum add up like a random walk, or far less: narrow types
        # accumulate in float32. The worst case would make a float16 comparison say nothing.
        spread = spread + sizes * (4 + np.sqrt(stage.terms)) * self._roundoff
        spread = np.where(sizes < self._largest, spread, np.nan)
        low, values, high = map(stage.operator.value, (sums - spread, sums, sums + spread))
        # The runtimes approximate tanh, by a few units in the last place.
        return Estimate(values, np.maximum(high - values, values - low) + 16 * self._roundoff)

    def _gate(self, stage: GateStage, blocks: Sequence[Estimate]) -> Estimate:
        points = [blocks[block].values[..., columns] for block, columns in stage.operands]
        boxes = [
            as_bounds(point) + np.repeat(blocks[block].errors[..., columns], 2, axis=-1)
            for point, (block, columns) in zip(points, stage.operands, strict=True)
        ]
        values = stage.operator.value(points)
        spread = magnitudes(stage.operator.bounds(boxes) - as_bounds(values))
        rounding = stage.operator.float32_error([np.abs(point) for point in points])
        return Estimate(values, spread + rounding * (self._roundoff / FLOAT32_ROUNDOFF))


def _values(units: _Units, states: Array, inputs: Array) -> Array:
    blocks = [states, inputs]
    for stage in units.stages:
        match stage:
            case SumStage():
                terms = (blocks[block] @ weights for block, weights in stage.weights.items())
                biases = np.tile(stage.biases, (len(states), 1))
                blocks.append(stage.operator.value(sum(terms, biases)))
            case GateStage():
                operands = [blocks[block][:, columns] for block, columns in stage.operands]
                blocks.append(stage.operator.value(operands))
            case _:
                assert_never(stage)
    return units.results(blocks)


def _without_error(values: Array) -> Estimate:
    return Estimate(values, np.zeros_like(values))
