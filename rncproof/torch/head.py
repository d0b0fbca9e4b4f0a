"""A step, a PyTorch head, letters and labels, joined into a model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from torch import nn

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.options import Names, split_names
from rncproof.network.faults import counted
from rncproof.network.model import (
    Activation,
    Argmax,
    Bits,
    Interval,
    Model,
    Output,
    Thresholds,
    Unit,
)
from rncproof.network.signals import SignalAlphabet
from rncproof.torch.units import exact_unit, numbered

# The names of the inputs, the start state, the step's units, and the names of the layer's outputs.
Step = tuple[tuple[str, ...], dict[str, Fraction], tuple[Unit, ...], tuple[str, ...]]

_ACTIVATIONS: dict[type, Activation] = {nn.Tanh: "tanh", nn.Sigmoid: "sigmoid", nn.ReLU: "relu"}


def model_with_head(
    step: Step,
    head: nn.Module,
    letters: Sequence[str] | None,
    labels: Sequence[str] | None,
    signals: Names | None = None,
) -> Model:
    """Letter i is the i-th one-hot vector, or signal i the i-th input. Label i is logit i's."""
    inputs, state, units, outputs = step
    alphabet = _alphabet(len(inputs), letters, signals)
    readout, logits = _readout(head, outputs)
    return Model(
        inputs=inputs,
        alphabet=alphabet,
        state=state,
        step=units,
        readout=readout,
        output=_output(logits, labels),
    )


def require_no_hooks(module: nn.Module, place: str) -> None:
    if module._forward_hooks or module._forward_pre_hooks:
        raise InputError(
            f"{place}: has a forward hook, which may change what it computes; remove the hook "
            "(after pruning, with torch.nn.utils.prune.remove)"
        )


def _alphabet(
    width: int, letters: Sequence[str] | None, signals: Names | None
) -> Mapping[str, tuple[Interval, ...]]:
    if letters is None and signals is not None:
        return SignalAlphabet(_one_for_each(width, "signals", split_names(signals, "signals")))
    if letters is None or signals is not None:
        raise InputError("give either letters, which are one-hot, or signals, which are 0 or 1")
    zero, one = (Fraction(0), Fraction(0)), (Fraction(1), Fraction(1))
    return {
        letter: tuple(one if other == letter else zero for other in letters)
        for letter in _one_for_each(width, "letters", letters)
    }


def _one_for_each(width: int, place: str, names: Sequence[str]) -> Sequence[str]:
    _require_distinct(place, names)
    if len(names) != width:
        raise InputError(
            f"{place}: the layer has {counted(width, 'input')}, so it needs as many "
            f"{place}, not {len(names)}"
        )
    return names


def _require_distinct(place: str, names: Sequence[str]) -> None:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise InputError(f'{place}: expected a list of strings, such as ["0", "1"]')
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{place}: {quoted(name)} is listed more than once")


def _layers(module: nn.Module, place: str) -> Iterator[tuple[str, nn.Module]]:
    # Types are compared exactly, here and below, since a subclass may compute anything.
    require_no_hooks(module, place)
    if type(module) is nn.Sequential:
        for i, child in enumerate(module):
            yield from _layers(child, f"{place}[{i}]")
    elif type(module) not in (nn.Identity, nn.Dropout):
        yield place, module


def _readout(head: nn.Module, sources: tuple[str, ...]) -> tuple[tuple[Unit, ...], tuple[str, ...]]:
    """The head's units, and the names of the last layer's."""
    units: list[Unit] = []
    after_linear = False
    for place, layer in _layers(head, "head"):
        if type(layer) is nn.Linear:
            if layer.in_features != len(sources):
                raise InputError(
                    f"{place}: reads {counted(layer.in_features, 'value')}, "
                    f"but is given {len(sources)}"
                )
            names = numbered("y", layer.out_features, first=len(units) + 1)
            biases = layer.weight.new_zeros(len(names)) if layer.bias is None else layer.bias
            units += (
                exact_unit(name, "linear", bias, (sources, row))
                for name, bias, row in zip(names, biases, layer.weight, strict=True)
            )
            sources, after_linear = names, True
        elif type(layer) in _ACTIVATIONS and after_linear:
            activation, last = _ACTIVATIONS[type(layer)], -len(sources)
            units[last:] = [replace(unit, activation=activation) for unit in units[last:]]
            after_linear = False
        else:
            raise InputError(
                f"{place}: {type(layer).__name__} cannot stand here; a head is a Linear, or a "
                "Sequential of them with one Tanh, Sigmoid or ReLU between each two"
            )
    if not after_linear:
        raise InputError("head: must end in a Linear, whose outputs are the logits")
    return tuple(units), sources


def _output(logits: tuple[str, ...], labels: Sequence[str] | None) -> Output:
    if labels is None:
        return Bits(logits)
    _require_distinct("labels", labels)
    needed = max(len(logits), 2)
    if len(labels) != needed:
        raise InputError(
            f"labels: a head with {counted(len(logits), 'logit')} needs {needed} labels, "
            f"not {len(labels)}"
        )
    if len(logits) == 1:
        return Thresholds(logits[0], (Fraction(0),), tuple(labels))
    return Argmax(dict(zip(labels, logits, strict=True)))
