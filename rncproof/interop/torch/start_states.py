"""The start states that a module may want as its arguments."""

import inspect
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.network import Array
from rncproof.interop.state_dict.start import is_start
from rncproof.interop.torch.arguments import Arguments
from rncproof.interop.torch.shadows import storages
from rncproof.network.model import Vector

_METHOD = re.compile(
    r"_?(get_)?(init|initial|initiali[sz]e|zero|begin|start)_?(hidden|state|carry)(_?state)?s?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class StartState:
    """`make` takes the size of the batch, and gives the values of the state's arguments."""

    text: str
    make: Callable[[int], Sequence[Any]]


def own_starts(module: nn.Module, arguments: Arguments, stepwise: bool) -> Iterator[StartState]:
    """Those that the module chooses itself."""
    count = len(arguments.states)
    if arguments.needs_state or stepwise:
        for name in _start_methods(module):
            yield StartState(f"what {name} gives", partial(_made, getattr(module, name), count))
    yield StartState("None", lambda _: [None] * count) if arguments.needs_state else _DEFAULT


_DEFAULT = StartState("its default", lambda _: [])


def filled_starts(
    module: nn.Module, arguments: Arguments, values: Vector | None, dtype: torch.dtype
) -> Iterator[StartState]:
    """The given values, or else zeros, in each usual shape."""
    count = len(arguments.states)
    if values is None and (not arguments.needs_state or _start_methods(module)):
        return
    numbers = np.array(values or [0], dtype=np.float64)
    dimensions = {size for tensor in module.parameters() for size in tensor.shape}
    dimensions |= {getattr(x, "hidden_size", 1) for x in module.modules()}
    # A width of 1 comes last, since it would be broadcast to any other.
    widths = sorted((n for n in dimensions if isinstance(n, int)), reverse=True)
    depths = {1, *(x.num_layers for x in module.modules() if isinstance(x, nn.RNNBase))}
    layouts = [("bn", 1), *(("lbn", depth) for depth in sorted(depths)), ("n", 1)]
    cells = tuple(x.hidden_size for x in module.modules() if isinstance(x, nn.RNNCellBase))
    lstms = (x for x in module.modules() if isinstance(x, nn.LSTM) and x.proj_size)
    stock = [cells, *((x.proj_size, x.hidden_size) for x in lstms)]
    # One argument may be an LSTM's pair.
    for parts, (axes, depth) in product([1, 2] if count == 1 else [count], layouts):
        for sizes in [*(x for x in stock if len(x) == parts), *((n,) * parts for n in widths)]:
            if len(numbers) in (1, depth * sum(sizes)):
                rows = np.resize(numbers, (depth, sum(sizes)))
                blocks = np.split(rows, np.cumsum(sizes[:-1], dtype=int), axis=1)
                make = partial(_filled, blocks, axes, count, dtype)
                yield StartState("as given" if values else "zero", make)


def require_no_other_start(module: nn.Module, start: Collection[Fraction], read: set[int]) -> None:
    """That a forward pass runs from `None` or from zeros does not show that its user starts there.

    `start` is the one that was imported, and `read` has the storages that the forward pass read.
    """
    others = [
        quoted(name)
        for name, tensor in (*module.named_parameters(), *module.named_buffers())
        if read.isdisjoint(storages([tensor])) and _may_be_start(name, tensor, len(start))
    ]
    if not any(start):
        methods = _start_methods(module)
        others += [f"what {x} gives" for x in methods if _gives_nonzero(getattr(module, x))]
    if others:
        raise InputError(
            f"takes its state as an argument, and {others[0]} may be the start state; "
            "give the start state with start="
        )


def _may_be_start(name: str, tensor: Tensor, neurons: int) -> bool:
    """By its name; or by its size, which is half the state's if it is an LSTM's h or c."""
    is_free = isinstance(tensor, nn.Parameter) and not re.search("weight|bias", name)
    fits = is_free and tensor.dim() > 0 and neurons in (tensor.numel(), 2 * tensor.numel())
    return (fits or is_start(name, tensor.shape)) and bool(tensor.any())


def _gives_nonzero(method: Callable[..., Any]) -> bool:
    try:
        parts = tree_leaves(_made(method, count=1, batch=1))
    except Exception:
        # It wants other arguments.
        return False
    return any(isinstance(part, Tensor) and part.any() for part in parts)


def _start_methods(module: nn.Module) -> list[str]:
    names = filter(_METHOD.fullmatch, dir(type(module)))
    return [name for name in names if inspect.isroutine(getattr(module, name))]


def _made(method: Callable[..., Any], count: int, batch: int) -> Sequence[Any]:
    """The method's first argument is the size of the batch, unless it is the device."""
    parameters = inspect.signature(method).parameters
    device = {"device": torch.device("cpu")} if "device" in parameters else {}
    state = method(*[batch][: len(parameters) - len(device)], **device)
    return [state] if count == 1 else list(state)


def _filled(
    blocks: Sequence[Array], axes: str, count: int, dtype: torch.dtype, batch: int
) -> Sequence[Any]:
    """Each block has a row for each layer. `axes` has some of l(ayer), b(atch) and n(euron)."""
    parts = [torch.tensor(block, dtype=dtype)[:, None].repeat(1, batch, 1) for block in blocks]
    parts = [part.reshape(part.shape[-len(axes) :] if "b" in axes else -1) for part in parts]
    return parts if len(parts) == count else [tuple(parts)]
