"""The whole numbers in a module's code and settings, any of which may be a limit on the length."""

from collections.abc import Iterable, Iterator, Mapping
from types import FrameType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn

# A larger table is a vocabulary or the like.
_MAX_SETTINGS = 50


def numbers_in_frame(frame: FrameType) -> Iterator[int]:
    """Not those of its own local variables, which may hold the length itself, or a position."""
    code = frame.f_code
    given = (*code.co_freevars, *code.co_varnames[: code.co_argcount])
    named = [*map(frame.f_globals.get, code.co_names), *map(frame.f_locals.get, given)]
    return _numbers([*code.co_consts, *named], depth=1)


def numbers_in_layers(module: nn.Module) -> Iterator[int]:
    """A buffer may be a table with a row for each position."""
    for buffer in module.buffers():
        yield from buffer.shape
    for layer in module.modules():
        if isinstance(layer, torch.jit.ScriptModule):
            method = getattr(layer, "forward", None)
            if isinstance(method, torch.ScriptMethod):
                yield from _numbers_in_script(method, layer)
        elif not type(layer).__module__.startswith("torch."):
            yield from _numbers(vars(layer).values(), depth=1)


def _numbers_in_script(function: Any, owner: object) -> list[int]:
    graph = function.inlined_graph
    constants = [node.output().toIValue() for node in graph.findAllNodes("prim::Constant")]
    read = [getattr(owner, node.s("name"), None) for node in graph.findAllNodes("prim::GetAttr")]
    return [*_numbers([*constants, *read], depth=0)]


def _numbers(values: Iterable[object], depth: int) -> Iterator[int]:
    """The whole numbers among these values, in TorchScript, and in settings `depth` levels down."""
    for value in values:
        if type(value) is int or (type(value) is float and value.is_integer()):
            yield abs(int(value))
        elif isinstance(value, torch.ScriptFunction | torch.ScriptMethod):
            yield from _numbers_in_script(value, None)
        elif depth and not callable(value) and not isinstance(value, Tensor | ModuleType):
            settings = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
            inner = value if isinstance(value, tuple) else settings.values()
            if len(inner) <= _MAX_SETTINGS:
                yield from _numbers(inner, depth - 1)
