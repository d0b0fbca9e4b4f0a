"""Recurrent layers in every variant that PyTorch, ONNX and Keras have, and chains of layers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import zip_longest

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop import decompositions as ops
from rncproof.interop.decompositions import Activation
from rncproof.interop.network import Array, ImportedNetwork, Weight
from rncproof.interop.tracing.graph import Graph, Traced, Value
from rncproof.interop.tracing.source import Feed, Recovery, WrongShapeError
from rncproof.network.model import Vector


@dataclass(frozen=True)
class Dense:
    """activation(weight·input + bias), with one row for each unit."""

    name: str
    weight: Array
    bias: Array | None = None
    activation: Activation = ops.linear

    def __post_init__(self) -> None:
        is_matrix = self.weight.ndim == 2 and self.weight.size > 0
        if not is_matrix or not _has_shape(self.bias, self.size):
            raise _misfit(self.name)

    @property
    def size(self) -> int:
        return len(self.weight)

    def __call__(self, x: Traced) -> Traced:
        if (width := self.weight.shape[1]) != x.shape[-1]:
            raise InputError(
                f"the layer {quoted(self.name)} reads {width} values, but is given {x.shape[-1]}"
            )
        sums = x @ self.weight.T
        return self.activation(sums if self.bias is None else sums + self.bias)


@dataclass(frozen=True, kw_only=True)
class Recurrent(ABC):
    """Each array has a block of rows for each letter of `order`. `g` is the candidate."""

    name: str
    order: str
    weight: Array
    recurrent: Array
    input_bias: Array | None = None
    recurrent_bias: Array | None = None
    # The curves of the candidate and of the gates, whose sums are first clipped to ±clip.
    activation: Activation = ops.tanh
    gate_curve: Activation = ops.sigmoid
    clip: Weight | None = None

    def __post_init__(self) -> None:
        matrices = self.weight.ndim == self.recurrent.ndim == 2 and self.weight.size > 0
        if not matrices or not self._fits(self.neurons):
            raise _misfit(self.name)

    @property
    def neurons(self) -> int:
        return len(self.weight) // len(self.order)

    @property
    def size(self) -> int:
        """The number of its outputs, which are the first part of its state."""
        return int(self.recurrent.shape[1])

    @property
    def state_sizes(self) -> tuple[int, ...]:
        return (self.size,)

    @abstractmethod
    def step(self, x: Traced, state: Sequence[Traced]) -> list[Traced]: ...

    def run(self, word: Traced, starts: Sequence[Value | None] = ()) -> tuple[Traced, list[Traced]]:
        """From the axes (time, batch, input) to every output, and to the last state.

        `starts` has a tensor (batch, neuron) for each part of the state. What is absent is zero.
        """
        state, outputs = [], []
        for size, start in zip_longest(self.state_sizes, starts[: len(self.state_sizes)]):
            given = np.zeros((word.shape[1], size)) if start is None else start
            state.append(word.graph.lift(given).reshape(word.shape[1], size))
        for time in range(word.shape[0]):
            state = self.step(word[time], state)
            outputs.append(state[0])
        return ops.stack(outputs, 0), state

    def _fits(self, outputs: int) -> bool:
        rows = self.neurons * len(self.order)
        has_rows = len(self.weight) == rows and self.recurrent.shape == (rows, outputs)
        return has_rows and all(_has_shape(x, rows) for x in (self.input_bias, self.recurrent_bias))

    def _gate(
        self, gate: str, x: Traced, h: Traced, more: Traced | None = None, r: Traced | None = None
    ) -> Traced:
        """curve(Wx + b + r·(Rh + b′) + more), with the rows of one gate or of the candidate."""
        first = self.order.index(gate) * self.neurons
        rows = slice(first, first + self.neurons)

        def affine(vector: Traced, weight: Array, bias: Array | None) -> Traced:
            return Dense(self.name, weight[rows], None if bias is None else bias[rows])(vector)

        sums = affine(x, self.weight, self.input_bias)
        from_state = affine(h, self.recurrent, self.recurrent_bias)
        sums += from_state if r is None else r * from_state
        if more is not None:
            sums += more
        curve = self.activation if gate == "g" else self.gate_curve
        return curve(sums if self.clip is None else ops.clip(sums, -self.clip, self.clip))


@dataclass(frozen=True)
class Relus:
    """Each neuron's own ReLUs of the input and the state. Arrays are indexed [neuron, ReLU]."""

    weight: Array
    recurrent: Array
    bias: Array
    output: Array

    def __call__(self, x: Traced, state: Traced) -> Traced:
        sums = x[:, None, None] @ self.weight.mT + state[:, None, None] @ self.recurrent.mT
        return ops.total(ops.relu(sums[:, :, 0] + self.bias) * self.output, [-1])


@dataclass(frozen=True, kw_only=True)
class Rnn(Recurrent):
    """x′ = activation(Wu + b + Rx + b′ + relus(u, x))."""

    order: str = "g"
    relus: Relus | None = None

    def step(self, x: Traced, state: Sequence[Traced]) -> list[Traced]:
        (h,) = state
        return [self._gate("g", x, h, None if self.relus is None else self.relus(x, h))]


@dataclass(frozen=True, kw_only=True)
class Gru(Recurrent):
    """h′ = z·h + (1 − z)·g, where `order` is a permutation of `zrg`.

    With `reset_after`, g = curve(Wx + b + r·(Rh + b′)). Otherwise g = curve(Wx + b + R(r·h) + b′).
    """

    reset_after: bool = True

    def step(self, x: Traced, state: Sequence[Traced]) -> list[Traced]:
        (h,) = state
        r, z = self._gate("r", x, h), self._gate("z", x, h)
        g = self._gate("g", x, h, r=r) if self.reset_after else self._gate("g", x, r * h)
        return [ops.mix(z, h, g)]


@dataclass(frozen=True, kw_only=True)
class Lstm(Recurrent):
    """c′ = f·c + i·g and h′ = projection·(o·curve(c′)). `order` is a permutation of `ifgo`."""

    cell_curve: Activation = ops.tanh
    projection: Array | None = None
    # The rows i, f and o. The first two weigh the old cell state, and the last the new one.
    peepholes: Array | None = None
    # f = 1 − i, and f's weights are not used.
    coupled: bool = False

    @property
    def state_sizes(self) -> tuple[int, ...]:
        return self.size, self.neurons

    def _fits(self, outputs: int) -> bool:
        peeps = _has_shape(self.peepholes, 3, self.neurons)
        projects = _has_shape(self.projection, self.size, self.neurons)
        outputs = outputs if self.projection is None else self.size
        return peeps and projects and super()._fits(outputs)

    def step(self, x: Traced, state: Sequence[Traced]) -> list[Traced]:
        h, c = state

        def gate(letter: str, cell: Traced) -> Traced:
            peephole = None if self.peepholes is None else self.peepholes["ifo".index(letter)]
            return self._gate(letter, x, h, None if peephole is None else cell * peephole)

        i, g = gate("i", c), self._gate("g", x, h)
        c = ops.mix(i, g, c) if self.coupled else gate("f", c) * c + i * g
        shown = gate("o", c) * self.cell_curve(ops.unmerged(c))
        return [shown if self.projection is None else shown @ self.projection.T, c]


def chain(
    layers: Sequence[Recurrent | Activation], start: Vector | None, embedding: Array | None
) -> ImportedNetwork:
    """The layers one after the other, each on the axes (time, batch, feature).

    `start` has the first layer first, and an LSTM's h before its c.
    """
    recurrent = [layer for layer in layers if isinstance(layer, Recurrent)]
    sizes = [size for layer in recurrent for size in layer.state_sizes]
    values = np.array([start_values(start, sum(sizes))], object if start else float)

    def forward(x: Traced) -> Traced:
        starts = iter(np.split(values, np.cumsum(sizes), axis=1))
        for layer in layers:
            if isinstance(layer, Recurrent):
                x, _ = layer.run(x, [next(starts) for _ in layer.state_sizes])
            else:
                x = layer(x)
        return x

    width = layers[0].weight.shape[1] if isinstance(layers[0], Dense | Recurrent) else None
    return network_of(forward, width, embedding)


def network_of(
    forward: Callable[[Traced], Traced], width: int | None, embedding: Array | None = None
) -> ImportedNetwork:
    """`forward` takes the axes (time, batch, feature), and gives every output or the last.

    With neither a width nor an embedding, it takes the letters' indices.
    """
    feed = Feed("tbf", width, 1) if width and embedding is None else Feed("tb", None, 1)

    def trace(graph: Graph, feed: Feed, word: Traced) -> Mapping[str, Value]:
        return {"0": forward(word if embedding is None else graph.lookup(embedding, word))}

    try:
        recovery = Recovery(trace, feed, {})
        recovery.verify_delays()
        return recovery.network()
    except WrongShapeError as error:
        raise InputError(f"does not run a recurrence over a whole word: it {error}") from None


def start_values(start: Vector | None, size: int) -> Vector:
    """One number stands for every neuron."""
    start = (Fraction(0),) if start is None else start
    if len(start) not in (1, size):
        raise InputError(f"the start state has {len(start)} values, for {size} neurons")
    return start if len(start) == size else start * size


def _misfit(name: str) -> InputError:
    return InputError(f"the tensors of the layer {quoted(name)} do not fit together")


def _has_shape(optional: Array | None, *shape: int) -> bool:
    return optional is None or optional.shape == shape
