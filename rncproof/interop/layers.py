"""A network from a plain stack of layers, as a state dict or a Keras file has it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import count

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.gates import Curve, GruLayer, LstmLayer, Terms, UnitList, in_standard_order
from rncproof.interop.network import Array, ImportedNetwork, Weight, input_names
from rncproof.network.model import Vector


@dataclass(frozen=True)
class Relus:
    """Each neuron's own ReLUs of the input and the state. Arrays are indexed [neuron, ReLU]."""

    weight: Array
    recurrent: Array
    bias: Array
    output: Array


@dataclass(frozen=True)
class StackedLayer:
    """activation(weight·input + Σ biases + recurrent·state), with one row for each unit."""

    name: str
    weight: Array
    biases: tuple[Array, ...]
    activation: Curve = "linear"
    recurrent: Array | None = None
    relus: Relus | None = None
    # The sum is clipped to ±clip.
    clip: Weight | None = None

    def __post_init__(self) -> None:
        size = self.weight.shape[:1]
        fits = self.weight.ndim == 2 and self.weight.size > 0
        fits = fits and all(bias.shape == size for bias in self.biases)
        if not fits or (self.recurrent is not None and self.recurrent.shape != size * 2):
            raise InputError(f"the tensors of the layer {quoted(self.name)} do not fit together")

    @property
    def size(self) -> int:
        return len(self.weight)

    @property
    def state_sizes(self) -> dict[str, int]:
        return {} if self.recurrent is None else {"x": self.size}


# `size` counts a layer's outputs. `state_sizes` has the stem and the size of each part of its
# state, of which the first is the output.
Layer = StackedLayer | GruLayer | LstmLayer


class LayerWriter(UnitList):
    """Writes layers as units, and numbers their neurons throughout."""

    def __init__(self, keep_zeros: bool = False) -> None:
        super().__init__(keep_zeros)
        self._numbers: dict[str, Iterator[int]] = {}

    def names(self, stem: str, size: int) -> list[str]:
        numbers = self._numbers.setdefault(stem, count(1))
        return [f"{stem}{next(numbers)}" for _ in range(size)]

    def recurrent(self, layer: Layer, sources: Sequence[str]) -> list[str]:
        """Returns the layer's state. The unit `x'` gives the next value of `x`."""
        state = [x for stem, size in layer.state_sizes.items() for x in self.names(stem, size)]
        _require_width(layer, sources)
        if isinstance(layer, StackedLayer):
            self._rows(layer, [x + "'" for x in state], (*sources, *state))
        else:
            layer.write(self, sources, state)
        return state

    def dense(self, layer: StackedLayer, sources: Sequence[str], stem: str) -> list[str]:
        _require_width(layer, sources)
        names = self.names(stem, layer.size)
        self._rows(layer, names, sources)
        return names

    def _rows(self, layer: StackedLayer, names: Sequence[str], sources: Sequence[str]) -> None:
        for i, name in enumerate(names):
            row = layer.weight[i].tolist()
            if layer.recurrent is not None:
                row += layer.recurrent[i].tolist()
            biases: list[Weight] = [float(bias[i]) for bias in layer.biases]
            terms = [*zip(sources, row, strict=True)]
            if layer.relus:
                terms += self._relus(layer.relus, i, sources)
            if layer.clip is not None:
                biases, terms = self.clipped(f"{name}.clip", biases, terms, -layer.clip, layer.clip)
            self.sum(name, layer.activation, biases, terms)

    def _relus(self, relus: Relus, neuron: int, sources: Sequence[str]) -> Terms:
        outputs = relus.output[neuron].tolist()
        names = self.names("f", len(outputs))
        for j, name in enumerate(names):
            row = relus.weight[neuron, j].tolist() + relus.recurrent[neuron, j].tolist()
            self.sum(
                name, "relu", [float(relus.bias[neuron, j])], [*zip(sources, row, strict=True)]
            )
        return [*zip(names, outputs, strict=True)]


def stack(
    layers: Sequence[Layer], start: Vector | None, embedding: Array | None
) -> ImportedNetwork:
    """The layers up to the last recurrent one are the step, and the others the readout.

    `start` has the first layer first, and an LSTM's h before its c.
    """
    last = max((i for i, layer in enumerate(layers) if layer.state_sizes), default=None)
    if last is None:
        raise InputError("has no recurrent layer")
    inputs = input_names(layers[0].weight.shape[1] if embedding is None else embedding.shape[1])
    sources: Sequence[str] = inputs
    state: list[str] = []
    step, readout = LayerWriter(), LayerWriter()
    for i, layer in enumerate(layers):
        if not isinstance(layer, StackedLayer) or layer.recurrent is not None:
            own = step.recurrent(layer, sources)
            state += own
            sources = [x if i == last else x + "'" for x in own[: layer.size]]
        elif i < last:
            sources = step.dense(layer, sources, "f")
        else:
            sources = readout.dense(layer, sources, "y" if i == len(layers) - 1 else "r")
    values = dict(zip(state, start_values(start, len(state)), strict=True))
    return ImportedNetwork(
        inputs,
        values,
        in_standard_order(step.units),
        tuple(readout.units),
        tuple(sources),
        embedding=embedding,
    )


def start_values(start: Vector | None, size: int) -> Vector:
    """One number stands for every neuron."""
    start = (Fraction(0),) if start is None else start
    if len(start) not in (1, size):
        raise InputError(f"the start state has {len(start)} values, for {size} neurons")
    return start if len(start) == size else start * size


def _require_width(layer: Layer, sources: Sequence[str]) -> None:
    if layer.weight.shape[1] != len(sources):
        raise InputError(
            f"the layer {quoted(layer.name)} reads {layer.weight.shape[1]} values, "
            f"but is given {len(sources)}"
        )
