"""A model as a differentiable function of its source's parameters, on points and on boxes.

The *entries* are all the numbers of the source's tensors. The importers are not asked which entry
each weight of the model is. Each entry is nudged to a size that no other has, its *tag*, and the
tagged source is imported: a number of that model which has a tag's size is that entry.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from rncproof.interop.export.module import CURVES
from rncproof.network.arrays import Indices, to_float
from rncproof.network.curves import CurveKind
from rncproof.network.model import Model
from rncproof.network.program import (
    FIRST_RESULT,
    Affine,
    Columns,
    Curve,
    Mix,
    Product,
    Program,
    ProgramBuilder,
    interpret,
)

# The size that a zero is given, so that it shows in the model.
_LEAST_TAG = 2.0**-20


def flattened(tensors: Sequence[Tensor]) -> Tensor:
    """All entries in one vector, which gradients pass through."""
    parts = [tensor.flatten().to("cpu", torch.float64) for tensor in tensors]
    return torch.cat([torch.empty(0, dtype=torch.float64), *parts])


def shaped_like(entries: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    parts = torch.split(entries, [tensor.numel() for tensor in tensors])
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def tagged(entries: Tensor, chosen: Tensor, kind: torch.dtype) -> Tensor:
    """The chosen entries move to nearby values of this type, all of different sizes.

    Their last bit is 1, so that none is a round constant of the network, such as 1 or 1/2.
    """
    sizes, order = entries[chosen].abs().clamp(min=_LEAST_TAG).to(kind).sort(stable=True)
    # Positive floats are ordered as their bits are.
    bits = sizes.view(torch.int64 if kind == torch.float64 else torch.int32)
    rank = torch.arange(len(bits), dtype=bits.dtype)
    halves = (bits // 2 - rank).cummax(0).values + rank
    bits[order] = 2 * halves + 1
    return entries.masked_scatter(chosen, sizes.double().copysign(entries[chosen]))


@dataclass(frozen=True)
class Wired:
    """An array of numbers, each an entry times a factor. Index 0 stands for the constant 1."""

    index: Tensor
    factor: Tensor

    def read(self, pool: Tensor) -> Tensor:
        """`pool` is the constant 1, and then the entries."""
        return pool.index_select(0, self.index.flatten()).view_as(self.factor) * self.factor


class Wiring:
    def __init__(self, tags: Tensor, chosen: Tensor) -> None:
        self._tags = torch.cat([tags.new_ones(1), tags])
        sizes = torch.cat([tags.new_tensor([torch.inf]), tags.abs().where(chosen, torch.inf)])
        self._sizes, self._order = sizes.sort()

    def with_tagged_signs(self, entries: Tensor, mask: Tensor) -> Tensor:
        """The entries, of which those in `mask` are mirrored if they have crossed zero."""
        return entries.copysign(self._tags[1:]).where(mask, entries)

    def wire(self, numbers: ArrayLike) -> Wired:
        """Numbers of the tagged model. One that is no entry is a constant."""
        values = torch.tensor(np.array(numbers, dtype=np.float64, order="C"))
        place = torch.searchsorted(self._sizes, values.abs())
        index = self._order[place].where(self._sizes[place] == values.abs(), 0)
        return Wired(index, (values / self._tags[index]).float())


class _WiredAffine:
    """With one weight in each row, as in an LSTM's sums of two terms, it needs no matrix."""

    def __init__(self, operation: Affine, wiring: Wiring) -> None:
        matrix, self.columns = operation.weights.floats, None
        if matrix.size and operation.weights.terms.max() <= 1:
            self.columns = torch.tensor(np.abs(matrix).argmax(axis=1))
            self.weights = wiring.wire(matrix.sum(axis=1))
        else:
            self.weights = wiring.wire(matrix.T)
        self.biases = wiring.wire([np.zeros(operation.size), *(x.floats for x in operation.biases)])

    def times(self, x: Tensor, weights: Tensor) -> Tensor:
        return x @ weights if self.columns is None else x.index_select(-1, self.columns) * weights


class WiredModel:
    """A tagged model, whose numbers are looked up in the entries.

    `early` is what depends on the letter alone. `step` gives the next state and after it, for each
    gate that says how much of the old state is kept, its sum. `keeping` has the signs that keep.
    """

    def __init__(self, model: Model, wiring: Wiring) -> None:
        self.model, self.size = model, len(model.state)
        step, builder = model.step_program, ProgramBuilder(self.size, len(model.inputs))
        gates = list(_keeping_gates(step))
        self.keeping = torch.tensor([sign for sums, sign in gates for _ in sums])
        results = np.concatenate([step.result.flat, *(sums for sums, _ in gates)])
        builder.operations, builder.starts = list(step.operations), list(step.starts)
        self.early, self.step = builder.program(results).by_input
        self.readout = model.readout_program
        operations = self.early.operations + self.step.operations + self.readout.operations
        self.affines = {x: _WiredAffine(x, wiring) for x in operations if isinstance(x, Affine)}
        self.start = wiring.wire([to_float(model.state[x]) for x in model.coordinates])

        # The letters come first among the inputs, and then the prefix and the suffix.
        vectors = ([(x, x) for x in vector] for vector in model.prefix + model.suffix)
        boxes = [*model.alphabet.values(), *vectors]
        ends = [[[to_float(x[side]) for x in box] for box in boxes] for side in (0, 1)]
        self.inputs = wiring.wire(np.reshape(ends, (2, len(boxes), len(model.inputs))))
        self.letters = len(model.alphabet)
        self.prefix = range(self.letters, self.letters + len(model.prefix))
        self.suffix = range(self.prefix.stop, len(boxes))


def _keeping_gates(step: Program) -> Iterator[tuple[Indices, int]]:
    """The sums of sigmoids that multiply the old state, with the sign that keeps more of it."""
    sum_of = np.full(step.starts[-1], -1)
    for block, operation in enumerate(step.operations, FIRST_RESULT):
        read = [operand.flat for operand in operation.operands]
        if isinstance(operation, Curve) and operation.kind.name == "sigmoid":
            sum_of[slice(*step.starts[block : block + 2])] = read[0]
        elif isinstance(operation, Product | Mix):
            roles = (
                ((0, 1, 1), (0, 2, -1)) if isinstance(operation, Mix) else ((0, 1, 1), (1, 0, 1))
            )
            for gate, kept, sign in roles:
                sums = sum_of[read[gate]]
                yield sums[(sums >= 0) & (read[kept] < step.states)], sign


@dataclass(frozen=True)
class _Points:
    # With the weights and the bias that each has now.
    affines: Mapping[Affine, tuple[_WiredAffine, Tensor, Tensor]]

    def select(self, value: Tensor, columns: Columns) -> Tensor:
        if isinstance(columns, slice):
            return value[..., columns]
        return value.index_select(-1, torch.from_numpy(columns))

    def join(self, values: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(values), -1)

    def affine(self, operation: Affine, x: Tensor, offset: Tensor | None = None) -> Tensor:
        wired, weights, bias = self.affines[operation]
        return self._shifted(operation, wired.times(x, weights), bias, offset)

    def curve(self, kind: CurveKind, x: Tensor) -> Tensor:
        if kind.shape == "convex":
            x = x.clamp(kind.domain[0] + 1e-8, kind.domain[1])
        return CURVES[kind.name](x)

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        return a * b

    def mix(self, z: Tensor, a: Tensor, b: Tensor) -> Tensor:
        return torch.lerp(b, a, z)

    def _shifted(self, sums: Affine, x: Tensor, bias: Tensor, offset: Tensor | None) -> Tensor:
        x = x + bias if sums.biases else x
        return x if offset is None else x + offset


class _Boxes(_Points):
    """A batch of boxes is one tensor, whose first axis holds the low and the high ends."""

    def affine(self, operation: Affine, x: Tensor, offset: Tensor | None = None) -> Tensor:
        wired, weights, bias = self.affines[operation]
        low, high = x / 2
        centres, radii = wired.times(low + high, weights), wired.times(high - low, weights.abs())
        sums = torch.stack([centres - radii, centres + radii])
        return self._shifted(operation, sums, bias, offset)

    def curve(self, kind: CurveKind, x: Tensor) -> Tensor:
        ends = super().curve(kind, x)
        if kind.turn == -np.inf:
            return ends
        least = super().curve(kind, x[1].clamp(max=kind.turn).maximum(x[0]))
        return torch.stack([least, ends.amax(0)])

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        corners = torch.cat([a[0] * b, a[1] * b])
        return torch.stack([corners.amin(0), corners.amax(0)])

    def mix(self, z: Tensor, a: Tensor, b: Tensor) -> Tensor:
        """For z within [0, 1], where the result rises with a and b."""
        first, second = torch.lerp(b, a, z[:1]), torch.lerp(b, a, z[1:])
        return torch.stack([first[0].minimum(second[0]), first[1].maximum(second[1])])


class Images(NamedTuple):
    boxes: Tensor
    # For each gate that keeps the old state, the most that its sum leans that way.
    keeping: Tensor


class Network:
    """The network that the entries make now.

    Points have the shape (points, coordinates), and boxes (2, boxes, coordinates).
    """

    def __init__(self, model: WiredModel, entries: Tensor, noise: float = 0.0) -> None:
        self.wired, self.noise = model, noise
        pool = torch.cat([entries.new_ones(1), entries]).float()
        affines = {
            operation: (wired, wired.weights.read(pool), wired.biases.read(pool).sum(0))
            for operation, wired in model.affines.items()
        }
        self._points, self._boxes = _Points(affines), _Boxes(affines)
        self._start = model.start.read(pool)
        self._noise = pool.new_tensor([-noise, noise]).view(2, 1, 1)
        inputs = model.inputs.read(pool)
        no_state = inputs.new_zeros(2, inputs.shape[1], model.size)
        self._inputs = interpret(model.early, self._boxes, no_state, inputs)
        self._midpoints = self._inputs.mean(0)

    def start(self, count: int = 1) -> Tensor:
        """The state after the prefix, so many times."""
        points = self._start.expand(count, -1)
        for index in self.wired.prefix:
            points = self.step(points, torch.full((count,), index))
        return points

    def step(self, points: Tensor, letters: Tensor) -> Tensor:
        inputs = self._midpoints.index_select(0, letters)
        return interpret(self.wired.step, self._points, points, inputs)[:, : self.wired.size]

    def outputs(self, points: Tensor) -> Tensor:
        """The values that the model's output reads, after the suffix."""
        for index in self.wired.suffix:
            points = self.step(points, torch.full((len(points),), index))
        return interpret(self.wired.readout, self._points, points, points[:, :0])

    def start_box(self) -> Tensor:
        return self._fed(self._start.expand(2, 1, -1), self.wired.prefix)

    def images(self, boxes: Tensor, letters: Tensor) -> Images:
        """Of each box under its letter."""
        size, signs = self.wired.size, self.wired.keeping
        results = interpret(
            self.wired.step, self._boxes, boxes, self._inputs.index_select(1, letters)
        )
        return Images(results[..., :size] + self._noise, (signs * results[..., size:]).amax(0))

    def output_boxes(self, boxes: Tensor) -> Tensor:
        last = self._fed(boxes, self.wired.suffix)
        return interpret(self.wired.readout, self._boxes, last, last[..., :0])

    def _fed(self, boxes: Tensor, inputs: range) -> Tensor:
        for index in inputs:
            boxes = self.images(boxes, torch.full((boxes.shape[1],), index)).boxes
        return boxes
