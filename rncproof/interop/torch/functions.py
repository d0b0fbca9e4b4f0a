"""The calls of PyTorch that take a value out of its tensor, or that no operator shows whole."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from rncproof.errors import InputError
from rncproof.interop.network import unsupported
from rncproof.interop.torch.shadows import Shadows

# The only calls on a traced tensor that may return something other than tensors.
_HARMLESS = {
    *("__get__", "__set__", "__setitem__", "__len__", "__iter__", "__hash__"),
    *("__repr__", "__format__", "size", "dim", "ndimension", "numel", "nelement", "stride"),
    *("storage_offset", "element_size", "type", "result_type", "get_device", "has_names"),
    *("is_contiguous", "is_floating_point", "is_complex", "is_inference", "is_same_size"),
    *("register_hook", "retain_grad"),
}
# These hand each number to a Python function.
_CALLBACKS = ("apply_", "map_", "map2_")
# These read the tensors in a list as plain numbers.
_CONSTRUCTORS = ("tensor", "as_tensor", "asarray", "new_tensor", "new")
_INDEXERS = ("__getitem__", "__setitem__")


class Functions(TorchFunctionMode):
    def __init__(self, shadows: Shadows) -> None:
        super().__init__()
        self._shadows = shadows

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        shadows, name, kwargs = self._shadows, getattr(func, "__name__", ""), kwargs or {}
        if shadows.pauses or not shadows.follows_any((*args, *kwargs.values())):
            return func(*args, **kwargs)
        if name == "one_hot":
            return self._one_hot(func, *args, **kwargs)
        if name in _CALLBACKS or shadows.follows_any(_read_as_numbers(name, args, kwargs)):
            raise escape(name)
        result = func(*args, **kwargs)
        if name not in _HARMLESS and not all(isinstance(x, Tensor) for x in tree_leaves(result)):
            raise escape(name)
        return result

    def _one_hot(self, func: Callable[..., Tensor], input: Tensor, num_classes: int = -1) -> Tensor:
        if num_classes < 0:
            raise unsupported("one_hot without num_classes, whose width depends on the word,")
        shadows = self._shadows
        with shadows.paused():
            result = func(input, num_classes)
        shadows.write(result, shadows.circuit.lookup(np.eye(num_classes), shadows.read(input)))
        return result


def escape(name: str) -> InputError:
    return unsupported(f"taking a value that depends on the word out of its tensor ({name})")


def _read_as_numbers(name: str, args: Any, kwargs: Any) -> list[Any]:
    if name in _CONSTRUCTORS:
        given = [*args, *kwargs.values()]
    elif name in _INDEXERS:
        given = [*args[1]] if isinstance(args[1], tuple) else [args[1]]
    else:
        return []
    return [items for items in given if isinstance(items, list | tuple)]
