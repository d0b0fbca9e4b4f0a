"""Reading a live PyTorch module, by tracing what its forward pass does."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.network import (
    Array,
    ImportedNetwork,
    backward,
    roundoff,
    unsupported,
)
from rncproof.interop.options import ImportOptions, names, skipped_indices
from rncproof.interop.torch.operators import Functions, Operators, Shadows, as_array
from rncproof.interop.tracing.circuit import Traced, TracedGraph, Value
from rncproof.interop.tracing.recovery import Feed, recover
from rncproof.interop.tracing.recurrence import run_units

# What a forward pass may require beside the word.
_LENGTHS = ("lengths", "length", "lens", "seq_lens", "seq_lengths", "x_lens", "text_lengths")
_STATES = ("h", "h0", "h_0", "hx", "hidden", "hidden_state", "state")


def read_module(module: nn.Module, options: ImportOptions) -> ImportedNetwork:
    while isinstance(inner := _wrapped(module), nn.Module):
        module = inner
    _require_plain_layers(module)
    program = _Program(module, options)
    network = recover(program, program.feeds(), "the module", options)
    notes = [f"The module is in evaluation mode{program.arguments_note()}."]
    return replace(
        network, roundoff=roundoff(program.types), assumptions=(*notes, *network.assumptions)
    )


def _wrapped(module: nn.Module) -> object:
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return module.module
    return getattr(module, "_orig_mod", None)


def _require_plain_layers(module: nn.Module) -> None:
    for name, layer in module.named_modules():
        place = f"the layer {quoted(name)}" if name else "the module"
        if isinstance(layer, nn.RNNBase) and layer.bidirectional:
            raise backward("bidirectional", place)
        if isinstance(layer, nn.Embedding) and layer.max_norm is not None:
            raise unsupported(f"max_norm, with which {place} changes its own weights,")
    for name, tensor in (*module.named_parameters(), *module.named_buffers()):
        if nn.parameter.is_lazy(tensor):
            raise InputError(f"{quoted(name)} has no values yet; run the module once")
        if tensor.device.type != "cpu":
            raise InputError(f"{quoted(name)} is on {tensor.device}; pass module.cpu()")


class _Program:
    def __init__(self, module: nn.Module, options: ImportOptions) -> None:
        self._module, self._options = module, options
        reals = [
            t.dtype for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()
        ]
        self._real = reals[0] if reals else torch.float32
        self.types = {self._real, *reals}
        self._required = _required_arguments(module)

    def feeds(self) -> Iterator[Feed]:
        """The likeliest first, since its failure is the one to report."""
        layers = list(self._module.modules())
        sizes = [getattr(layer, "input_size", getattr(layer, "in_features", 0)) for layer in layers]
        sizes.append(len(names(self._options, "letters")))
        sizes += [size for tensor in self._module.parameters() for size in tensor.shape[::-1]]
        widths: list[int | None] = [n for n in dict.fromkeys(sizes) if isinstance(n, int) and n]
        embeds = any(isinstance(layer, nn.Embedding) for layer in layers)
        widths.insert(0 if embeds else 1, None)
        orders = ["bt", "tb"]
        if not next((x.batch_first for x in layers if hasattr(x, "batch_first")), True):
            orders.reverse()
        # A module that calls squeeze() loses a batch axis of size 1.
        for batch, layouts in ((1, orders), (2, orders), (1, ["t"])):
            for width in widths:
                for features in {None: [""], 1: ["f", ""]}.get(width, ["f"]):
                    yield from (Feed(axes + features, width, batch) for axes in layouts)

    def trace(self, circuit: TracedGraph, feed: Feed, word: Traced) -> Mapping[str, Value]:
        shadows, skipped = Shadows(circuit), skipped_indices(self._options)
        # The numbers that really flow matter only where the module tests them for padding.
        filler = min(set(range(len(skipped) + 1)) - skipped)
        tensor = self._tensor(feed, np.full(word.nodes.shape, filler))
        shadows.write(tensor, word)
        own_steps = _own_steps(self._module, shadows)
        with self._evaluating(), own_steps, Functions(shadows), Operators(shadows):
            outputs = self._call(feed, tensor)
        self.types |= shadows.types
        return {name: shadows.read(output) for name, output in outputs.items()}

    def run(self, feed: Feed, word: Array) -> Mapping[str, Array]:
        with self._evaluating():
            outputs = self._call(feed, self._tensor(feed, word))
        return {name: as_array(output) for name, output in outputs.items()}

    def arguments_note(self) -> str:
        return "".join(
            f"; its argument {name} is " + ("the word's length" if name in _LENGTHS else "None")
            for name in self._required
        )

    def _tensor(self, feed: Feed, word: Array) -> Tensor:
        return torch.tensor(word, dtype=torch.int64 if feed.width is None else self._real)

    def _call(self, feed: Feed, word: Tensor) -> dict[str, Tensor]:
        if isinstance(self._module, nn.RNNCellBase):
            state = None
            for letter in word.unbind(feed.axes.index("t")):
                state = self._module(letter, state)
            return dict(_named(state, ""))
        lengths = torch.full((feed.batch,), word.shape[feed.axes.index("t")])
        beside = {name: lengths if name in _LENGTHS else None for name in self._required}
        return dict(_named(self._module(word, **beside), ""))

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """The module is left in the mode that it was in."""
        modes = {layer: layer.training for layer in self._module.modules()}
        fused = torch.backends.mkldnn.enabled
        try:
            self._module.eval()
            torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
            with torch.inference_mode(False), torch.no_grad():
                yield
        finally:
            torch.backends.mkldnn.enabled = fused
            for layer, training in modes.items():
                layer.training = training


def _required_arguments(module: nn.Module) -> list[str]:
    if isinstance(module, torch.jit.ScriptModule):
        return []
    required = [
        name
        for name, argument in list(inspect.signature(module.forward).parameters.items())[1:]
        if argument.default is argument.empty
        and argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    ]
    for name in required:
        if name not in (*_LENGTHS, *_STATES):
            raise InputError(
                f"its forward pass needs the argument {name}; wrap it in a module that takes "
                "only the word"
            )
    return required


def _named(result: object, name: str) -> Iterator[tuple[str, Tensor]]:
    """The tensors in a result, by their keys or positions."""
    if isinstance(result, Tensor):
        yield name or "0", result
    elif isinstance(result, tuple | list):
        yield from _named(dict(enumerate(result)), name)
    elif isinstance(result, Mapping):
        for key, item in result.items():
            yield from _named(item, f"{name}.{key}" if name else str(key))


@contextmanager
def _own_steps(module: nn.Module, shadows: Shadows) -> Iterator[None]:
    """A layer with `rncproof_step`, which is called like `nn.RNN`, states its own units."""

    def pause(*_: object) -> None:
        shadows.pauses += 1

    def resume(layer: Any, args: Any, kwargs: Any, result: tuple[Tensor, Tensor]) -> None:
        _unroll(layer, shadows, result, *args, **kwargs)
        shadows.pauses -= 1

    with ExitStack() as hooks:
        for layer in module.modules():
            # A subclass that changes the forward pass is traced like any other module.
            owner = next((c for c in type(layer).__mro__ if "rncproof_step" in vars(c)), None)
            if owner is not None and type(layer).forward is vars(owner).get("forward"):
                hooks.enter_context(layer.register_forward_pre_hook(pause))
                hooks.enter_context(
                    layer.register_forward_hook(resume, prepend=True, with_kwargs=True)
                )
        yield


def _unroll(
    layer: Any,
    shadows: Shadows,
    result: tuple[Tensor, Tensor],
    inputs: Tensor,
    start: Tensor | None = None,
) -> None:
    circuit = shadows.circuit
    input_names, own_start, units, outputs = layer.rncproof_step()
    # A state must be seen to be carried, even where its weight is zero.
    carried = dict.fromkeys(own_start, Fraction(0))
    units = [replace(unit, weights={**carried, **unit.weights}) for unit in units]
    swapped = inputs.dim() == 3 and not layer.batch_first
    words = circuit.lift(shadows.read(inputs))
    words = words.swapaxes(0, 1) if swapped else words.reshape(-1, *words.shape[-2:])
    first = np.array([*map(circuit.constant, own_start.values())] * len(words))
    starts = (first if start is None else circuit.lift(shadows.read(start))).reshape(len(words), -1)
    steps = words.swapaxes(0, 1)
    states = run_units(circuit, units, input_names, [*own_start], outputs, steps, starts)
    every = states if swapped else states.swapaxes(0, 1)
    shadows.write(result[0], Traced(every.reshape(result[0].shape)))
    shadows.write(result[1], Traced(states[-1].reshape(result[1].shape)))
