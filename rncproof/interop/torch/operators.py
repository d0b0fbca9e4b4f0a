"""Tracing PyTorch's operators while a module really runs.

Each storage that depends on the word has a shadow, which holds a node for each of its numbers. A
view of the storage is the same view of the shadow, so views and writes in place need no rules.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from rncproof.errors import InputError
from rncproof.interop.network import Array, unsupported
from rncproof.interop.tracing.circuit import Traced, TracedGraph, Value, require_whole_word

# Operators that only move values, with the arguments that hold those values.
_FIRST = slice(0, 1)
_MOVES = {
    **dict.fromkeys(("clone", "cat", "stack", "repeat", "flip", "roll"), _FIRST),
    **dict.fromkeys(("index", "index_select", "gather", "_pack_padded_sequence"), _FIRST),
    "where": slice(1, 3),
}
_RESHAPES = (
    *("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes"),
    *("t", "transpose", "squeeze", "unsqueeze", "detach"),
)
# These read only the shape of their first argument.
_BLANKS = (
    *("zeros_like", "ones_like", "empty_like", "full_like", "fill", "zero"),
    *("new_zeros", "new_ones", "new_empty", "new_full", "new_empty_strided"),
)
_ESCAPES = ("item", "tolist", "numpy", "__array__", "__bool__", "_local_scalar_dense")


def as_array(tensor: Tensor) -> Array:
    """Exactly: float64 holds every narrower float."""
    tensor = tensor.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


class Shadows:
    def __init__(self, circuit: TracedGraph) -> None:
        self.circuit = circuit
        self.pauses = 0
        self.types: set[torch.dtype] = set()
        # A tensor is kept with each shadow, so that its address is not used again.
        self._storages: dict[int, tuple[Tensor, Array]] = {}

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.pauses += 1
        try:
            yield
        finally:
            self.pauses -= 1

    def follows(self, value: object) -> bool:
        return (
            isinstance(value, Tensor)
            and value.layout == torch.strided
            and value.numel() > 0
            and value.untyped_storage().data_ptr() in self._storages
        )

    def read(self, tensor: Tensor) -> Value:
        with self.paused():
            return Traced(self._view(tensor).copy()) if self.follows(tensor) else as_array(tensor)

    def write(self, tensor: Tensor, value: Value) -> None:
        if tensor.numel() == 0 or not (isinstance(value, Traced) or self.follows(tensor)):
            return
        with self.paused():
            if not self.follows(tensor):
                storage = tensor.untyped_storage()
                size = storage.nbytes() // tensor.element_size()
                if size == tensor.numel() and tensor.is_contiguous():
                    nodes = np.zeros(size, dtype=np.int64)
                else:
                    nodes = self.circuit.lift(as_array(tensor.as_strided((size,), (1,), 0)))
                self._storages[storage.data_ptr()] = tensor.detach(), nodes
            self._view(tensor)[...] = self.circuit.lift(value)
        self.types.add(tensor.dtype)

    def _view(self, tensor: Tensor) -> Array:
        owner, nodes = self._storages[tensor.untyped_storage().data_ptr()]
        strides = [stride * nodes.itemsize for stride in tensor.stride()]
        offset = int(tensor.storage_offset())
        last = offset + sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True))
        if owner.dtype != tensor.dtype or last >= len(nodes):
            raise unsupported("resizing a tensor in place, or viewing its bits as another type,")
        return as_strided(nodes[offset:], tuple(tensor.shape), strides)


class Functions(TorchFunctionMode):
    """The calls that lose their meaning once PyTorch has broken them into operators."""

    def __init__(self, shadows: Shadows) -> None:
        super().__init__()
        self._shadows = shadows

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        shadows, name, kwargs = self._shadows, getattr(func, "__name__", ""), kwargs or {}
        if shadows.pauses:
            return func(*args, **kwargs)
        if args and shadows.follows(args[0]):
            if name in _ESCAPES:
                raise _escape(name)
            if name == "__getitem__":
                _require_whole_word(*args)
            if name == "one_hot":
                return self._one_hot(func, *args, **kwargs)
        return func(*args, **kwargs)

    def _one_hot(
        self, func: Callable[..., Tensor], tokens: Tensor, num_classes: int = -1
    ) -> Tensor:
        if num_classes < 0:
            raise unsupported("one_hot without num_classes, whose width depends on the word,")
        shadows = self._shadows
        with shadows.paused():
            result = func(tokens, num_classes)
        shadows.write(result, shadows.circuit.lookup(np.eye(num_classes), shadows.read(tokens)))
        return result


class Operators(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first operator imports the compiler, which takes seconds.
        return False

    def __init__(self, shadows: Shadows) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._shadows = shadows

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        shadows, kwargs = self._shadows, kwargs or {}
        name = func.overloadpacket.__name__.removesuffix("_")
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise unsupported(f"randomness in evaluation mode (the operator {name})")
        if shadows.pauses or func.is_view or name in _RESHAPES:
            return func(*args, **kwargs)
        followed = any(map(shadows.follows, tree_leaves((args, kwargs))))
        if not followed and not shadows.circuit.shared.operations.follows(name):
            return func(*args, **kwargs)
        if name in _ESCAPES:
            raise _escape("item")
        # Read first, as the operator may write in place.
        values = tree_map(lambda x: shadows.read(x) if isinstance(x, Tensor) else x, args)
        if name not in (*_BLANKS, *_MOVES, "copy", "_to_copy"):
            values = shadows.circuit.with_start(name, values)
        result = func(*args, **kwargs)
        if not followed and not _any_traced(values):
            return result
        target = result[0] if name == "_pack_padded_sequence" else result
        if name in _BLANKS and not _any_traced(values[1:]):
            value: Value = as_array(target)
        elif name in _MOVES:
            value = self._move(func, name, args, values, kwargs)
        elif name in ("copy", "_to_copy"):
            value = self._convert(values[name == "copy"], target.dtype)
        else:
            value = self._compute(name, values, kwargs)
        shadows.write(target, value)
        return result

    def _move(
        self, func: Any, name: str, args: Sequence[Any], values: Sequence[Any], kwargs: Any
    ) -> Traced:
        circuit, data = self._shadows.circuit, _MOVES[name]
        if name in ("index", "index_select") and _any_traced(values[1:]):
            indices: list[Any] = values[1] if name == "index" else [None] * values[1] + [values[2]]
            if len(indices) == 1:
                return circuit.lookup(values[0], indices[0])
        if _any_traced([*values[: data.start], *values[data.stop :]]) or "out" in kwargs:
            raise unsupported(f"the operator {name} with a choice that depends on the word")
        moved = list(args)
        moved[data] = tree_map(lambda x: torch.from_numpy(circuit.lift(x)), list(values[data]))
        return Traced(tree_leaves(func(*moved, **kwargs))[0].numpy())

    def _convert(self, value: Value, dtype: torch.dtype) -> Value:
        if not isinstance(value, Traced):
            return as_array(torch.from_numpy(value).to(dtype))
        whole = dtype in (torch.int32, torch.int64) and self._shadows.circuit.is_whole(value)
        if not whole and not dtype.is_floating_point:
            raise unsupported(f"converting a value that depends on the word to {dtype}")
        return value

    def _compute(self, name: str, values: Sequence[Any], kwargs: Mapping[str, Any]) -> Value:
        circuit = self._shadows.circuit
        operands: list[Any] = [*values, None, None]
        a, b, c = operands[:3]
        if name in ("tanh", "sigmoid", "relu"):
            return circuit.activate(name, a)
        if name in ("add", "sub", "rsub"):
            alpha = kwargs.get("alpha", 1 if c is None else c) * (1 if name == "add" else -1)
            a, b = (b, a) if name == "rsub" else (a, b)
            return circuit.add(a, circuit.scale(b, alpha))
        if name == "neg":
            return circuit.scale(a, -1)
        if name == "mul":
            return circuit.multiply(a, b)
        if name == "div" and kwargs.get("rounding_mode") is None:
            return circuit.divide(a, b)
        if name in ("mm", "bmm", "mv", "dot"):
            return circuit.matmul(a, b)
        if name in ("addmm", "addmv", "baddbmm", "addcmul"):
            product = circuit.multiply(c, b) if name == "addcmul" else circuit.matmul(b, c)
            alpha, beta = kwargs.get("alpha", kwargs.get("value", 1)), kwargs.get("beta", 1)
            return circuit.add(circuit.scale(product, alpha), circuit.scale(a, beta))
        if name == "sum" and b:
            sums = circuit.total(a, b)
            return Traced(np.expand_dims(sums.nodes, b)) if c else sums
        if name in ("_softmax", "_log_softmax"):
            return circuit.finish("softmax" if name == "_softmax" else "log_softmax", a, b)
        if name == "argmax" and b is not None:
            choice = circuit.finish("argmax", a, b)
            return choice if c else Traced(choice.nodes.squeeze(b))
        if name == "embedding":
            return circuit.lookup(a, b)
        if name in ("eq", "ne"):
            same = circuit.equal(a, b)
            if name == "eq":
                return same
            if not isinstance(same, Traced):
                return ~same
        raise unsupported(f"the operator {name.strip('_')}")


def _any_traced(values: Sequence[Any]) -> bool:
    return any(isinstance(leaf, Traced) for leaf in tree_leaves(values))


def _escape(name: str) -> InputError:
    return unsupported(f"taking a value that depends on the word out of its tensor ({name})")


def _require_whole_word(tensor: Tensor, index: Any) -> None:
    items = [item for item in (index if isinstance(index, tuple) else (index,)) if item is not None]
    axis = 0
    for position, item in enumerate(items):
        if isinstance(item, slice) and axis < tensor.dim():
            bounds = (int(bound) for bound in (item.start, item.stop) if bound is not None)
            require_whole_word(bounds, tensor.shape[axis])
        axis = tensor.dim() - len(items) + position + 1 if item is Ellipsis else axis + 1
