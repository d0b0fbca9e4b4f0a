"""A model's step and readout on boxes, as functions of the entries that gradients pass through.

A batch of boxes is one tensor, whose first axis holds the low and the high ends.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, zip_longest
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rncproof.network.arrays import to_float
from rncproof.network.lowering import (
    FIRST_STAGE,
    STATE,
    GateStage,
    LoweredUnits,
    Operand,
    SumStage,
    lowered,
)
from rncproof.network.model import Activation, GateKind, Interval, Model
from rncproof.torch.repairing.wiring import Wired, Wiring, pooled

# From the blocks so far to the next one.
_Stage = Callable[[Sequence[Tensor]], Tensor]


def _product(a: Tensor, b: Tensor) -> Tensor:
    return _hull(a[0] * b, a[1] * b)


def _hull(first: Tensor, second: Tensor) -> Tensor:
    """Of two pairs of ends, each in any order."""
    corners = torch.cat([first, second])
    return torch.stack([corners.amin(0), corners.amax(0)])


def _mix(z: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """For z within [0, 1], where the result rises with a and b."""
    ends = torch.lerp(b, a, z[:1]), torch.lerp(b, a, z[1:])
    return torch.stack([torch.minimum(*(x[0] for x in ends)), torch.maximum(*(x[1] for x in ends))])


_ACTIVATIONS: Mapping[Activation, Callable[[Tensor], Tensor]] = {
    "linear": lambda sums: sums,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}
_GATES: Mapping[GateKind, Callable[..., Tensor]] = {"product": _product, "mix": _mix}


def through(weights: Tensor) -> Callable[[Tensor], Tensor]:
    """What a matrix (sources × units) does to boxes."""
    half = weights / 2
    sizes, sides = half.abs(), half.new_tensor([-1, 1])

    def image(boxes: Tensor) -> Tensor:
        low, high = boxes
        radii = (high - low) @ sizes
        return torch.addcmul((low + high) @ half, sides.view(2, *[1] * radii.dim()), radii)

    return image


class _WiredSum:
    """The sums of a stage, before its activation."""

    def __init__(self, stage: SumStage, wiring: Wiring) -> None:
        self._weights = {block: wiring.wire(matrix) for block, matrix in stage.weights.items()}
        summands = zip_longest(*(map(to_float, unit.biases) for unit in stage.units), fillvalue=0)
        self._biases = wiring.wire([[0] * len(stage.units), *summands])
        # An LSTM has several such matrices, and a product with one would be wasted.
        self._identities = {
            block
            for block, matrix in stage.weights.items()
            if np.array_equal(matrix, np.eye(len(matrix)))
        }

    def bound(self, pool: Tensor) -> _Stage:
        biases = self._biases.read(pool).sum(0).expand(2, 1, 1, -1)
        images = {
            block: through(wired.read(pool))
            for block, wired in self._weights.items()
            if block not in self._identities
        }

        def stage(blocks: Sequence[Tensor]) -> Tensor:
            terms = [image(blocks[block]) for block, image in images.items()]
            terms += [blocks[block] for block in self._identities]
            return sum(sorted(terms, key=torch.numel), biases)

        return stage


def _gate(stage: GateStage, blocks: Sequence[Tensor]) -> Tensor:
    operands = (blocks[block][..., columns] for block, columns in stage.operands)
    return _GATES[stage.operator.name](*operands)


def _keeping_gates(units: LoweredUnits) -> Iterator[tuple[Operand, int]]:
    """Sigmoids that say how much of the old state is kept, with the sign of a sum that keeps it."""
    stages = dict(enumerate(units.stages, FIRST_STAGE))
    for stage in units.stages:
        if isinstance(stage, GateStage):
            gate, *others = stage.operands
            if stage.operator.name == "product" and gate.block == STATE:
                gate, others = others[0], [gate]
            if gate.block in stages and stages[gate.block].operator.name == "sigmoid":
                signs = zip(others, (1, -1), strict=False)
                yield from ((gate, sign) for other, sign in signs if other.block == STATE)


class Images(NamedTuple):
    boxes: Tensor
    # For each stage of gates that keep the old state, the most that their sums lean that way.
    keeping: list[Tensor]


class _WiredUnits:
    def __init__(self, units: LoweredUnits, wiring: Wiring) -> None:
        self._stages = [
            _WiredSum(x, wiring) if isinstance(x, SumStage) else x for x in units.stages
        ]
        self._activations = [
            _ACTIVATIONS[x.operator.name if isinstance(x, SumStage) else "linear"]
            for x in units.stages
        ]
        self._keeping = [*_keeping_gates(units)]
        self._results = [
            (block, torch.tensor([place.column for place in places]))
            for block, places in groupby(units.results, key=lambda place: place.block)
        ]

    def bound(self, pool: Tensor) -> Callable[[Tensor, Tensor], Images]:
        stages = [
            x.bound(pool) if isinstance(x, _WiredSum) else partial(_gate, x) for x in self._stages
        ]

        def images(states: Tensor, inputs: Tensor) -> Images:
            # By broadcasting, what depends on only one of the two is computed once for each.
            blocks = [states.unsqueeze(2), inputs.unsqueeze(1)]
            sums = [*blocks]
            for stage, activation in zip(stages, self._activations, strict=True):
                sums.append(stage(blocks))
                blocks.append(activation(sums[-1]))
            shape = (2, states.shape[1], inputs.shape[1], -1)
            parts = [
                blocks[b].index_select(3, columns).expand(shape) for b, columns in self._results
            ]
            keeping = [
                sign * sums[block][int(sign > 0)][..., columns]
                for (block, columns), sign in self._keeping
            ]
            return Images(torch.cat(parts, 3), keeping)

        return images


class WiredModel:
    """A tagged model, whose numbers are looked up in the entries."""

    def __init__(self, model: Model, wiring: Wiring) -> None:
        def boxes(rows: Sequence[Sequence[Interval]]) -> Wired:
            ends = [[[to_float(x[side]) for x in row] for row in rows] for side in (0, 1)]
            return wiring.wire(np.reshape(ends, (2, len(rows), len(model.inputs))))

        self.step = _WiredUnits(lowered(model).step, wiring)
        self.readout = _WiredUnits(lowered(model).readout, wiring)
        self.start = wiring.wire([to_float(model.state[x]) for x in model.coordinates])
        self.letters = boxes([*model.alphabet.values()])
        self.prefix, self.suffix = (
            boxes([[(x, x) for x in vector] for vector in vectors])
            for vectors in (model.prefix, model.suffix)
        )


class BoxNetwork:
    """The network that the entries make now. Boxes have the shape (2, boxes, coordinates)."""

    def __init__(self, model: WiredModel, entries: Tensor, noise: float) -> None:
        self._model, self._pool = model, pooled(entries)
        self._step, self._readout = model.step.bound(self._pool), model.readout.bound(self._pool)
        self._letters = model.letters.read(self._pool)
        self._noise = self._pool.new_tensor([-noise, noise]).view(2, 1, 1, 1)

    def start(self) -> Tensor:
        """One box, which holds the state after the prefix."""
        return self._fed(self._model.start.read(self._pool).expand(2, 1, -1), self._model.prefix)

    def images(self, boxes: Tensor) -> Images:
        """Of each box under each letter, in one batch, with the letter running fastest."""
        images, keeping = self._step(boxes, self._letters)
        return Images((images + self._noise).flatten(1, 2), keeping)

    def outputs(self, boxes: Tensor) -> Tensor:
        """The values that the model's output reads, after the suffix."""
        last = self._fed(boxes, self._model.suffix)
        return self._readout(last, last.new_empty(2, 1, 0)).boxes[:, :, 0]

    def _fed(self, boxes: Tensor, vectors: Wired) -> Tensor:
        for vector in vectors.read(self._pool).unbind(1):
            boxes = (self._step(boxes, vector.unsqueeze(1)).boxes + self._noise)[:, :, 0]
        return boxes
