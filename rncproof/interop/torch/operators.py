"""Tracing PyTorch's operators. One that reads the word and has no rule is refused by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from rncproof.interop.network import unsupported
from rncproof.interop.torch.arithmetic import compute
from rncproof.interop.torch.functions import escape
from rncproof.interop.torch.shadows import Shadows, as_array, storages
from rncproof.interop.tracing.circuit import Traced, Value

# Operators that only move values, with the positions of the arguments that hold those values.
_MOVES = {
    **dict.fromkeys(("clone", "cat", "stack", "repeat", "flip", "roll"), (0,)),
    **dict.fromkeys(("index", "index_select", "gather", "_pack_padded_sequence"), (0,)),
    **dict.fromkeys(("masked_fill", "index_put"), (0, 2)),
    "where": (1, 2),
}
# These share the storage of their argument, although they are not declared as views.
_RESHAPES = (
    *("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes"),
    *("t", "transpose", "squeeze", "unsqueeze", "detach"),
)
# These read only the shape of their first argument.
_BLANKS = (
    *("zeros_like", "ones_like", "empty_like", "full_like", "fill", "zero"),
    *("new_zeros", "new_ones", "new_empty", "new_full", "new_empty_strided"),
)
# The position of the argument that each of these copies.
_COPIES = {"_to_copy": 0, "copy": 1, "fill": 1}
_INDICES = (torch.int32, torch.int64)
# These give whole numbers or truth values by rules of their own.
_DISCRETE = ("argmax", "eq", "ne", "gt", "embedding", "scatter")


class OperatorMode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first operator imports the compiler, which takes seconds.
        return False

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]


def operator_name(func: Any) -> str:
    """The same for the variant that works in place. Only PyTorch's own have a bare name."""
    name: str = func.overloadpacket.__name__.removesuffix("_")
    return name if func.namespace == "aten" else f"{func.namespace}::{name}"


class Operators(OperatorMode):  # type: ignore[no-untyped-call]
    def __init__(self, shadows: Shadows) -> None:
        super().__init__()
        self._shadows, self._circuit = shadows, shadows.circuit
        # The addresses of the parameters and other tensors that any operator was given.
        self.storages_read: set[int] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with self._shadows.paused():
            self.storages_read.update(storages(args))
        if self._shadows.pauses:
            return func(*args, **kwargs)
        if torch.is_inference_mode_enabled():
            # In this mode PyTorch passes on operators that it otherwise breaks into parts.
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
        with self._shadows.paused():
            return self._trace(func, args, kwargs)

    def _trace(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        shadows, name = self._shadows, operator_name(func)
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise unsupported(f"randomness in evaluation mode (the operator {name})")
        is_view = func.is_view and func.namespace == "aten" and name != "_neg_view"
        followed = shadows.follows_any((*args, *kwargs.values()))
        if is_view or name in _RESHAPES or not (followed or self._may_read_start(name)):
            return func(*args, **kwargs)
        if followed and name == "_local_scalar_dense":
            raise escape("item")
        # Read first, as the operator may write in place.
        values = tree_map(lambda x: shadows.read(x) if isinstance(x, Tensor) else x, list(args))
        if not any(name in group for group in (_BLANKS, _MOVES, _COPIES)):
            values = self._circuit.with_start(name, values)
        result = func(*args, **kwargs)
        if followed or _any_traced(values):
            target = result[0] if name == "_pack_padded_sequence" else result
            shadows.write(target, self._value(func, args, values, kwargs, target))
        return result

    def _may_read_start(self, name: str) -> bool:
        return self._circuit.shared.operations.follows(name)

    def _value(
        self, func: Any, args: Sequence[Any], values: list[Any], kwargs: Any, result: Any
    ) -> Value:
        name = operator_name(func)
        if name in _BLANKS and not _any_traced(values[1:]):
            return as_array(result)
        if name in _COPIES:
            return self._convert(values[_COPIES[name]], result.dtype)
        if name in _MOVES:
            return self._move(func, args, values, kwargs)
        value = compute(self._circuit, name, values, kwargs)
        if name not in _DISCRETE and not result.is_floating_point():
            reads_reals = any(isinstance(x, Tensor) and x.is_floating_point() for x in args)
            if reads_reals or result.dtype not in _INDICES:
                raise unsupported(f"computing with the word in {result.dtype}")
        return value

    def _move(self, func: Any, args: Sequence[Any], values: list[Any], kwargs: Any) -> Traced:
        name = operator_name(func)
        data = _MOVES[name]
        if name in ("index", "index_select") and _any_traced(values[1:]):
            *passed, tokens = values[1] if name == "index" else [values[2]]
            if all(index is None for index in passed):
                axis = len(passed) if name == "index" else args[1]
                return self._circuit.lookup(values[0], tokens, axis)
        if _any_traced([x for i, x in enumerate(values) if i not in data]):
            raise unsupported(f"the operator {name} with a choice that depends on the word")
        if name == "index_put" and any(args[3:]):
            raise unsupported("the operator index_put with accumulate")
        moved = [
            tree_map(lambda x: torch.from_numpy(self._circuit.lift(x)), value) if i in data else arg
            for i, (arg, value) in enumerate(zip(args, values, strict=True))
        ]
        settings = {key: value for key, value in kwargs.items() if key != "out"}
        return Traced(tree_leaves(func.overloadpacket(*moved, **settings))[0].numpy())

    def _convert(self, value: Value, dtype: torch.dtype) -> Value:
        if not isinstance(value, Traced):
            return as_array(torch.from_numpy(value).to(dtype))
        if dtype.is_floating_point:
            # A narrow float cannot hold every index.
            fits = dtype.itemsize >= 4 or "token" not in self._circuit.kinds(value)
        else:
            fits = dtype in _INDICES and self._circuit.is_whole(value)
        if not fits:
            raise unsupported(f"converting a value that depends on the word to {dtype}")
        return value


def _any_traced(values: Sequence[Any]) -> bool:
    return any(isinstance(leaf, Traced) for leaf in tree_leaves(values))
