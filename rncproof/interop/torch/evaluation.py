"""Running a user's module in one fixed setting, and leaving it as it was."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import nn

from rncproof.interop.network import unsupported


@contextmanager
def evaluating(module: nn.Module, default_type: torch.dtype) -> Iterator[None]:
    """Evaluation mode, whatever the caller's autocast, default type and gradient mode are."""
    with ExitStack() as stack:
        for layer in module.modules():
            # A frozen TorchScript module has no mode.
            if hasattr(layer, "training"):
                stack.callback(setattr, layer, "training", layer.training)
        module.eval()
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(default_type)
        # With oneDNN an LSTM is one opaque operator, and a product may be rounded to bfloat16.
        stack.callback(setattr, torch.backends.mkldnn, "enabled", torch.backends.mkldnn.enabled)
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
        stack.enter_context(torch.autocast("cpu", enabled=False))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch.jit.optimized_execution(False))  # type: ignore[attr-defined]
        # Without the compiler nothing is compiled, and importing it takes seconds.
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        yield


@contextmanager
def without_randomness() -> Iterator[None]:
    """That of Python and NumPy. PyTorch's own shows in its operators."""
    before = _generator_states()
    yield
    if _generator_states() != before:
        raise unsupported("randomness in evaluation mode (from random or numpy.random)")


def _generator_states() -> object:
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), position


@contextmanager
def restoring(module: nn.Module) -> Iterator[None]:
    """Takes back what the module changes in itself: a last state, or weights merged by `eval`."""
    tables = [table for layer in module.modules() for table in (vars(layer), layer._buffers)]
    saved = [(table, dict(table)) for table in tables if isinstance(table, dict)]
    own = (*module.parameters(), *module.buffers())
    tensors = [(x, x.detach().clone()) for x in own if x.layout == torch.strided]
    try:
        yield
    finally:
        for table, entries in saved:
            table.clear()
            table.update(entries)
        for tensor, values in tensors:
            if not torch.equal(tensor, values):
                tensor.detach().copy_(values)
