"""The trainable RNC₊ layer, and its model together with a head."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import torch
from torch import Tensor, nn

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

# The names of the inputs, the start state, the step's units, and the names of the layer's outputs.
Step = tuple[tuple[str, ...], dict[str, Fraction], tuple[Unit, ...], tuple[str, ...]]

_ACTIVATIONS: dict[type, Activation] = {nn.Tanh: "tanh", nn.Sigmoid: "sigmoid", nn.ReLU: "relu"}


class Cascade(nn.Module):
    """A recurrent layer that is an RNC₊ for all values of its parameters, called like `nn.RNN`.

    Neuron i computes xᵢ′ = tanh(|wᵢ|·xᵢ + βᵢ(u, x₁, …, xᵢ₋₁)). Its input function βᵢ is affine, or,
    with `relus` > 0, affine in the input u and in that many ReLUs of its own, which read u and
    the earlier neurons. In training mode each step adds Gaussian noise of deviation `noise`.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        relus: int = 0,
        noise: float = 0.0,
        batch_first: bool = False,
    ) -> None:
        super().__init__()
        for name, size, least in (
            ("input_size", input_size, 1),
            ("hidden_size", hidden_size, 1),
            ("relus", relus, 0),
        ):
            if not isinstance(size, int) or size < least:
                raise InputError(f"{name}: expected an integer ≥ {least}, not {size!r}")
        if not 0 <= noise < math.inf:
            raise InputError(f"noise: expected a finite deviation ≥ 0, not {noise}")
        self.input_size, self.hidden_size, self.relus = input_size, hidden_size, relus
        self.noise, self.batch_first = noise, batch_first

        # The absolute value keeps this ≥ 0. Unlike softplus it is exact, on every device.
        self.recurrent = nn.Parameter(torch.empty(hidden_size))
        self.input_weight = nn.Parameter(torch.empty(hidden_size, input_size))
        self.bias = nn.Parameter(torch.empty(hidden_size))
        # Of the ReLUs if there are any, else of the neurons. Only earlier neurons' columns count.
        self.state_weight = nn.Parameter(torch.empty(hidden_size, max(relus, 1), hidden_size))
        if relus:
            self.relu_input_weight = nn.Parameter(torch.empty(hidden_size, relus, input_size))
            self.relu_bias = nn.Parameter(torch.empty(hidden_size, relus))
            self.relu_output_weight = nn.Parameter(torch.empty(hidden_size, relus))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -0.5, 0.5)
        bound = 0.5 / math.sqrt(self.hidden_size)
        nn.init.uniform_(self.state_weight, -bound, bound)
        # On both sides of 1, above which a neuron can remember.
        nn.init.uniform_(self.recurrent, 0.5, 1.5)

    def forward(self, inputs: Tensor, start: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The state after each step, and the last state with the shape (1, batch, hidden_size).

        `inputs` is (length, batch, input_size), or has the batch first, or has no batch.
        """
        if inputs.dim() not in (2, 3) or inputs.shape[-1] != self.input_size:
            raise InputError(
                f"inputs: expected 2 or 3 dimensions, the last of size {self.input_size}, "
                f"not the shape {tuple(inputs.shape)}"
            )
        swapped = self.batch_first and inputs.dim() == 3
        if swapped:
            inputs = inputs.transpose(0, 1)
        shape = (1, *inputs.shape[1:-1], self.hidden_size)
        if start is None:
            start = inputs.new_zeros(shape)
        elif start.shape != shape:
            raise InputError(f"start: expected the shape {shape}, not {tuple(start.shape)}")
        if inputs.dim() == 2:
            states = self._states(inputs.unsqueeze(1), start).squeeze(1)
        else:
            states = self._states(inputs, start[0])
        return states[1:].transpose(0, 1) if swapped else states[1:], states[-1:]

    def _states(self, inputs: Tensor, state: Tensor) -> Tensor:
        """The start, and the state after each step."""
        n = self.hidden_size
        earlier = torch.ones(n, n, dtype=torch.bool, device=state.device).tril(-1)
        coupling = self.state_weight.where(earlier.unsqueeze(1), 0).flatten(0, 1).T
        recurrent = self.recurrent.abs()
        # What does not depend on the state is done for all steps at once.
        drives = nn.functional.linear(inputs, self.input_weight, self.bias).unbind()
        if self.relus:
            relu_drives = nn.functional.linear(
                inputs, self.relu_input_weight.flatten(0, 1), self.relu_bias.flatten()
            ).unbind()
        else:
            coupling = coupling + recurrent.diag()
        states = [state]
        for t, drive in enumerate(drives):
            if self.relus:
                hidden = torch.addmm(relu_drives[t], state, coupling).relu()
                feed = (hidden.view(len(state), n, self.relus) * self.relu_output_weight).sum(2)
                state = torch.addcmul(drive + feed, recurrent, state).tanh()
            else:
                state = torch.addmm(drive, state, coupling).tanh()
            if self.training and self.noise:
                state = state.add(torch.randn_like(state), alpha=self.noise)
            states.append(state)
        return torch.stack(states)

    def rncproof_step(self) -> Step:
        """One step in evaluation mode, from the zero state, with the exact present weights."""
        inputs, states = numbered("u", self.input_size), numbered("x", self.hidden_size)
        units: list[Unit] = []
        for i, state in enumerate(states):
            hidden = numbered("h", self.relus, first=i * self.relus + 1)
            for j, name in enumerate(hidden):
                from_inputs = inputs, self.relu_input_weight[i, j]
                from_earlier = states[:i], self.state_weight[i, j, :i]
                units.append(
                    exact_unit(name, "relu", self.relu_bias[i, j], from_inputs, from_earlier)
                )
            units.append(
                exact_unit(
                    state + "'",
                    "tanh",
                    self.bias[i],
                    (inputs, self.input_weight[i]),
                    (hidden, self.relu_output_weight[i])
                    if self.relus
                    else (states[:i], self.state_weight[i, 0, :i]),
                    ((state,), self.recurrent[i : i + 1].abs()),
                )
            )
        return inputs, dict.fromkeys(states, Fraction(0)), tuple(units), states

    def to_model(
        self,
        head: nn.Module,
        letters: Sequence[str] | None = None,
        labels: Sequence[str] | None = None,
        *,
        signals: str | Sequence[str] | None = None,
    ) -> Model:
        """The network of one-hot `letters` or 0/1 `signals`, this layer and `head`, in evaluation.

        The label is that of the largest logit. A single logit is cut at 0, into two labels.
        Without `labels`, each logit is cut at 0 and gives one bit, as for a file of rules.
        """
        require_no_hooks(self, "layer")
        if type(self).forward is not Cascade.forward:
            raise InputError(f"layer: {type(self).__name__} has a forward pass of its own")
        return model_with_head(self.rncproof_step(), head, letters, labels, signals)

    def extra_repr(self) -> str:
        return (
            f"{self.input_size}, {self.hidden_size}, relus={self.relus}, noise={self.noise}, "
            f"batch_first={self.batch_first}"
        )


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


def numbered(stem: str, count: int, first: int = 1) -> tuple[str, ...]:
    return tuple(f"{stem}{i}" for i in range(first, first + count))


def exact_unit(
    name: str, activation: Activation, bias: Tensor, *parts: tuple[Sequence[str], Tensor]
) -> Unit:
    """Each part is some sources with their weights. A float is a rational, so none is rounded."""

    def exact(value: float) -> Fraction:
        if not math.isfinite(value):
            raise InputError(f"the unit {name} has the weight {value}; has training diverged?")
        return Fraction(value)

    weights = {
        source: exact(weight)
        for sources, row in parts
        for source, weight in zip(sources, row.tolist(), strict=True)
        if weight
    }
    return Unit(name, activation, (exact(bias.item()),), weights)
