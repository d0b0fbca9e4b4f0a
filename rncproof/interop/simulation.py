"""A network's outputs in float64, with a bound on how far rounding may take the source's."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rncproof.interop.network import Array, Network
from rncproof.network.model import Unit


class Estimate(NamedTuple):
    values: Array
    errors: Array

    def admits(self, found: Array, slack: Array | float = 0.0) -> bool:
        if found.shape != self.values.shape:
            return False
        return bool(np.all(np.abs(found - self.values) <= self.errors + slack))


class _Block(NamedTuple):
    """Neighbouring units that do not read each other. The last column is the bias."""

    slots: list[int]
    activation: str
    weights: Array
    magnitudes: Array
    terms: Array


class Simulation:
    def __init__(self, network: Network, roundoff: float) -> None:
        self._roundoff = roundoff
        units = (*network.step, *network.readout)
        names = (*network.inputs, *network.state, *(unit.name for unit in units))
        self._slots = {name: i for i, name in enumerate(names)}
        self._state = [self._slots[x] for x in network.state]
        self._updates = [self._slots[x + "'"] for x in network.state]
        self._outputs = [self._slots[x] for x in network.outputs]
        self._start = [float(x) for x in network.state.values()]
        self._step, self._readout = self._blocks(network.step), self._blocks(network.readout)

    def run(self, vectors: Array) -> Estimate:
        """The outputs before any final softmax."""
        values, errors = np.ones(len(self._slots) + 1), np.zeros(len(self._slots) + 1)
        values[self._state] = self._start
        with np.errstate(all="ignore"):
            for vector in vectors:
                values[: len(vector)] = vector
                self._evaluate(self._step, values, errors)
                values[self._state] = values[self._updates]
                errors[self._state] = errors[self._updates]
            self._evaluate(self._readout, values, errors)
        return Estimate(values[self._outputs], errors[self._outputs])

    def finish(self, logits: Estimate, final: str | None) -> Estimate:
        if final is None:
            return logits
        if final == "sigmoid":
            return Estimate(_activate(final, logits.values), logits.errors + 16 * self._roundoff)
        logs = logits.values - np.logaddexp.reduce(logits.values)
        errors = 2 * logits.errors.max() + 16 * self._roundoff * (len(logs) + np.abs(logs))
        return Estimate(np.exp(logs) if final == "softmax" else logs, errors)

    def _evaluate(self, blocks: Sequence[_Block], values: Array, errors: Array) -> None:
        for slots, activation, weights, magnitudes, terms in blocks:
            sums = weights @ values
            spread = magnitudes @ errors + (magnitudes @ np.abs(values)) * terms * self._roundoff
            values[slots] = _activate(activation, sums)
            above = _activate(activation, sums + spread) - values[slots]
            below = values[slots] - _activate(activation, sums - spread)
            # The runtimes approximate tanh, by a few units in the last place.
            errors[slots] = np.maximum(above, below) + 16 * self._roundoff

    def _blocks(self, units: Sequence[Unit]) -> list[_Block]:
        depths: dict[str, int] = {}
        for unit in units:
            depths[unit.name] = 1 + max((depths.get(x, 0) for x in unit.weights), default=0)
        groups = groupby(units, lambda unit: (depths[unit.name], unit.activation))
        return [self._block(list(group)) for _, group in groups]

    def _block(self, units: Sequence[Unit]) -> _Block:
        weights = np.zeros((len(units), len(self._slots) + 1))
        for row, unit in zip(weights, units, strict=True):
            row[[self._slots[x] for x in unit.weights]] = [*map(float, unit.weights.values())]
            row[-1] = unit.bias
        magnitudes = np.abs(weights)
        magnitudes[:, -1] = [float(sum(map(abs, unit.biases))) for unit in units]
        # Rounding errors of a sum add up like a random walk, or far less: narrow types
        # accumulate in float32. The worst case would make a float16 comparison say nothing.
        terms = 4 + np.sqrt([len(unit.weights) for unit in units])
        slots = [self._slots[unit.name] for unit in units]
        return _Block(slots, units[0].activation, weights, magnitudes, terms)


def _activate(activation: str, sums: Array) -> Array:
    if activation == "linear":
        return sums
    if activation == "relu":
        return np.asarray(np.maximum(sums, 0))
    return np.asarray(np.tanh(sums) if activation == "tanh" else (1 + np.tanh(sums / 2)) / 2)
