"""A layer with `rncproof_step`, which is called like `nn.RNN`, states its own units."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from rncproof.interop.torch.shadows import Shadows
from rncproof.interop.tracing.circuit import Traced
from rncproof.interop.tracing.recurrence import run_units

# A subclass may replace these, and still compute what its `rncproof_step` says.
_INERT = ("__init__", "__getstate__", "reset_parameters", "extra_repr")


@contextmanager
def own_steps(module: nn.Module, shadows: Shadows) -> Iterator[None]:
    """Only `forward` is replaced, so that the layer's hooks are traced."""
    with ExitStack() as replaced:
        for layer in filter(_states_its_step, module.modules()):
            vars(layer)["forward"] = partial(_forward, layer, shadows)
            replaced.callback(vars(layer).pop, "forward")
        yield


def _states_its_step(layer: nn.Module) -> bool:
    """One with a method replaced is traced like any other module."""
    owner = next((c for c in type(layer).__mro__ if "rncproof_step" in vars(c)), None)
    return owner is not None and all(
        inspect.getattr_static(layer, name) is method
        for name, method in vars(owner).items()
        if inspect.isfunction(method) and name not in _INERT
    )


def _forward(
    layer: Any, shadows: Shadows, inputs: Tensor, start: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    circuit = shadows.circuit
    with shadows.paused():
        every, last = type(layer).forward(layer, inputs, start)
        input_names, own_start, units, outputs = layer.rncproof_step()
    # A state must be seen to be carried, even where its weight is zero.
    carried = dict.fromkeys(own_start, Fraction(0))
    units = [replace(unit, weights={**carried, **unit.weights}) for unit in units]
    batch_first = inputs.dim() == 3 and layer.batch_first
    steps = circuit.lift(shadows.read(inputs))
    steps = steps.swapaxes(0, 1) if batch_first else steps.reshape(len(steps), -1, steps.shape[-1])
    if start is None:
        starts = np.tile([*map(circuit.constant, own_start.values())], (steps.shape[1], 1))
    else:
        starts = circuit.lift(shadows.read(start)).reshape(steps.shape[1], -1)
    states = run_units(circuit, units, input_names, [*own_start], outputs, steps, starts)
    shadows.write(
        every, Traced((states.swapaxes(0, 1) if batch_first else states).reshape(every.shape))
    )
    shadows.write(last, Traced(states[-1].reshape(last.shape)))
    return every, last
