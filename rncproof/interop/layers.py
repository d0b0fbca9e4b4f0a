"""A network from a plain stack of layers, as a state dict or a Keras file has it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import count

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.network import (
    Array,
    ImportedNetwork,
    Weight,
    input_names,
    make_unit,
    relu_recurrence,
)
from rncproof.network.model import Activation, Unit, Vector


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
    activation: Activation = "linear"
    recurrent: Array | None = None
    relus: Relus | None = None
    always_tanh: bool = False

    def __post_init__(self) -> None:
        size = self.weight.shape[:1]
        fits = self.weight.ndim == 2 and self.weight.size > 0
        fits = fits and all(bias.shape == size for bias in self.biases)
        if not fits or (self.recurrent is not None and self.recurrent.shape != size * 2):
            raise InputError(f"the tensors of the layer {quoted(self.name)} do not fit together")


def stack(
    layers: Sequence[StackedLayer], start: Vector | None, embedding: Array | None
) -> ImportedNetwork:
    """The layers up to the last recurrent one are the step, and the others the readout."""
    recurrent = [i for i, layer in enumerate(layers) if layer.recurrent is not None]
    if not recurrent:
        raise InputError("has no recurrent layer")
    if any(layers[i].activation == "relu" for i in recurrent):
        raise relu_recurrence()
    states, hidden, head, outputs = map(_numbered, "xfry")
    inputs = input_names(layers[0].weight.shape[1] if embedding is None else embedding.shape[1])
    sources: Sequence[str] = inputs
    state: list[str] = []
    step: list[Unit] = []
    readout: list[Unit] = []
    for i, layer in enumerate(layers):
        in_step, rows = i <= recurrent[-1], range(len(layer.weight))
        if layer.recurrent is not None:
            own = [next(states) for _ in rows]
            state += own
            units = _units(layer, [x + "'" for x in own], sources, own)
            if layer.relus:
                units = _with_relus(units, layer.relus, (*sources, *own), hidden)
        else:
            supply = hidden if in_step else outputs if i == len(layers) - 1 else head
            units = _units(layer, [next(supply) for _ in rows], sources, [])
        (step if in_step else readout).extend(units)
        sources = state[-len(rows) :] if i == recurrent[-1] else [unit.name for unit in units]
    values = dict(zip(state, start_values(start, len(state)), strict=True))
    return ImportedNetwork(
        inputs, values, tuple(step), tuple(readout), tuple(sources), embedding=embedding
    )


def start_values(start: Vector | None, size: int) -> Vector:
    """One number stands for every neuron."""
    start = (Fraction(0),) if start is None else start
    if len(start) not in (1, size):
        raise InputError(f"the start state has {len(start)} values, for {size} neurons")
    return start if len(start) == size else start * size


def _numbered(prefix: str) -> Iterator[str]:
    return (f"{prefix}{i}" for i in count(1))


def _units(
    layer: StackedLayer, names: Sequence[str], sources: Sequence[str], own: Sequence[str]
) -> list[Unit]:
    if layer.weight.shape[1] != len(sources):
        raise InputError(
            f"the layer {quoted(layer.name)} reads {layer.weight.shape[1]} values, "
            f"but is given {len(sources)}"
        )
    units = []
    for i, name in enumerate(names):
        row = layer.weight[i].tolist()
        if layer.recurrent is not None:
            row += layer.recurrent[i].tolist()
        biases = [float(bias[i]) for bias in layer.biases]
        terms = zip((*sources, *own), row, strict=True)
        units.append(make_unit(name, layer.activation, biases, terms))
    return units


def _with_relus(
    neurons: Sequence[Unit], relus: Relus, sources: Sequence[str], names: Iterator[str]
) -> list[Unit]:
    units = []
    for i, neuron in enumerate(neurons):
        terms: list[tuple[str, Weight]] = list(neuron.weights.items())
        for j, output in enumerate(relus.output[i].tolist()):
            row = relus.weight[i, j].tolist() + relus.recurrent[i, j].tolist()
            bias = float(relus.bias[i, j])
            units.append(make_unit(next(names), "relu", [bias], zip(sources, row, strict=True)))
            terms.append((units[-1].name, output))
        units.append(make_unit(neuron.name, neuron.activation, neuron.biases, terms))
    return units
