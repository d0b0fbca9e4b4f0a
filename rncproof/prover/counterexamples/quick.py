"""True steps for large batches, as fast as NumPy can take them."""

from copy import copy
from typing import Any

import numpy as np

from rncproof.network.arrays import Floats, Indices
from rncproof.network.evaluate.dynamics import Dynamics
from rncproof.network.evaluate.sums import FloatSum

# Below this many values in a step, single precision saves little, and might miss a delicate drift.
_WIDE = 30
# Weights outside this range might overflow, or cancel in more bits than there are.
_LARGEST_WEIGHT = 1e3
# Values in one slice of a batch: few enough for the processor's cache.
_SLICE = 120_000


class QuickSteps:
    """Wide networks may run in float32. What that suggests must be tried again in float64."""

    def __init__(self, dynamics: Dynamics, allow_float32: bool):
        circuit = dynamics.circuit
        sums = {b: stage for b, stage in circuit.stages.items() if isinstance(stage, FloatSum)}
        arrays = [a for stage in sums.values() for a in (stage.offsets, *stage.weights.values())]
        self.is_single = (
            allow_float32
            and circuit.cost >= _WIDE
            and all(np.abs(array).max(initial=0) < _LARGEST_WEIGHT for array in arrays)
        )
        self._type: type[Any] = np.float32 if self.is_single else np.float64
        self._dynamics = copy(dynamics)
        self._dynamics.circuit = copy(circuit)
        self._dynamics.circuit.stages = {**circuit.stages, **{b: self._cast(sums[b]) for b in sums}}
        self.start: Floats = dynamics.start.astype(self._type)
        self._rows = max(16, _SLICE // circuit.cost)
        self._call_work = 5.0 * len(circuit.stages) + 2
        weights = sum(array.size for array in arrays)
        self._point_work = (0.0016 * circuit.cost + 2e-5 * weights) * (1 if self.is_single else 3)

    def _cast(self, stage: FloatSum) -> FloatSum:
        weights = {block: matrix.astype(self._type) for block, matrix in stage.weights.items()}
        return FloatSum(
            stage.operator, weights, stage.offsets.astype(self._type), stage.spreads, {}
        )

    def step(self, points: Floats, moves: Indices) -> Floats:
        """Each point takes its own move."""
        if len(points) <= self._rows:
            return self._dynamics.step(points, moves).astype(self._type, copy=False)
        parts = (slice(i, i + self._rows) for i in range(0, len(points), self._rows))
        return np.concatenate([self.step(points[part], moves[part]) for part in parts])

    def successors(self, points: Floats) -> Floats:
        """Row m·len(points) + i is point i after move m."""
        every = self._dynamics.every_move
        reached = np.empty((len(every), *points.shape), self._type)
        rows = max(16, self._rows // len(every))
        for i in range(0, len(points), rows):
            reached[:, i : i + rows] = self._dynamics.step(points[i : i + rows], every)
        return reached.reshape(-1, points.shape[1])

    def work(self, count: int) -> float:
        """Roughly the microseconds that one step of `count` points takes."""
        return self._call_work * (1 + count // self._rows) + self._point_work * count
