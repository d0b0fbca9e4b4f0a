"""What a forward pass takes beside the word, told by the names of its arguments."""

import inspect
import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from rncproof.errors import InputError

_LENGTHS = re.compile(r"(\w+_)?(lengths?|lens?)")
_MASK = re.compile(r"(\w+_)?masks?")
# PyTorch's own masks of this name are true where there is no letter.
_PADDING_MASK = re.compile(r"(\w+_)?padding_masks?")
_STATE = re.compile(
    r"((prev|previous|last|old|init|initial|rnn)_?)?"
    r"(h|c|s|hx|cx|hc|hid|hidden|cell|state|carry|memory|mem)"
    r"(_?state)?s?(_?(0|t|tm1|in|prev|init))?"
)


@dataclass(frozen=True)
class Arguments:
    """The required ones; and those for a state, which are either all required or all optional."""

    lengths: tuple[str, ...]
    masks: tuple[str, ...]
    states: tuple[str, ...]
    needs_state: bool


def is_padding_mask(name: str) -> bool:
    return _PADDING_MASK.fullmatch(name) is not None


def arguments_of(module: nn.Module) -> Arguments:
    is_required = dict(_signature(module)[1:])
    required = [name for name in is_required if is_required[name]]
    for name in required:
        if not any(role.fullmatch(name) for role in (_LENGTHS, _MASK, _STATE)):
            raise InputError(
                f"its forward pass needs the argument {name}; wrap it in a module that takes "
                "only the word"
            )
    lengths, masks, states = (
        tuple(filter(role.fullmatch, required)) for role in (_LENGTHS, _MASK, _STATE)
    )
    optional = tuple(filter(_STATE.fullmatch, is_required))
    return Arguments(lengths, masks, states or optional, needs_state=bool(states))


def innermost(module: nn.Module) -> nn.Module:
    """The module inside any wrappers of `torch.compile` and `DataParallel`."""
    return module if (inner := wrapped(module)) is None else innermost(inner)


def wrapped(module: nn.Module) -> nn.Module | None:
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        inner: nn.Module = module.module
        return inner
    return dict(module.named_children()).get("_orig_mod")


def _signature(module: nn.Module) -> list[tuple[str, bool]]:
    """Each named argument, and whether it is required. A wrapper may pass on all that it gets."""
    if isinstance(module, torch.jit.ScriptModule):
        method: Any = module.forward
        return [(x.name, not x.has_default_value()) for x in method.schema.arguments[1:]]
    inner = wrapped(module)
    forward = module.forward if inner is None else type(module).forward.__get__(module)
    named = [
        (name, argument.default is argument.empty)
        for name, argument in inspect.signature(forward).parameters.items()
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    ]
    return _signature(inner) if inner is not None and not named else named
