"""Watching a run on a short word for all that it compares the length with."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rncproof.interop.torch.operators import OperatorMode, operator_name
from rncproof.interop.torch.suspects import numbers_in_frame
from rncproof.interop.torch.symbolic import ENDLESS, Margins, Size

_COMPARISONS = (
    *("lt", "le", "eq", "ne", "ge", "gt", "minimum", "maximum"),
    *("clamp", "clamp_min", "clamp_max", "remainder", "fmod", "floor_divide"),
)


@dataclass(frozen=True)
class Seen:
    margins: Margins = field(default_factory=Margins)
    # The ends of slices, and the sizes of pieces, that reach beyond their tensors.
    bounds: set[int] = field(default_factory=set)
    # Those in the code that ran.
    numbers: set[int] = field(default_factory=set)


def watch(run: Callable[[int], object], length: int) -> Seen:
    seen = Seen()
    with _Functions(seen), _Operators(seen):
        run(length)
    return seen


class _Functions(TorchFunctionMode):
    """Hands out symbolic sizes, and notes slices and the numbers in the code that calls."""

    def __init__(self, seen: Seen) -> None:
        super().__init__()
        self._seen = seen
        self._read: set[object] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self._note_callers()
        name, result = getattr(func, "__name__", ""), func(*args, **(kwargs or {}))
        if name in ("__getitem__", "__setitem__"):
            # PyTorch runs no operator for a slice that leaves the tensor whole.
            self._seen.bounds.update(_bounds_beyond(args[0], args[1]))
        if isinstance(result, torch.Size):
            return torch.Size([Size(size, self._seen.margins) for size in result])
        return Size(result, self._seen.margins) if name in ("size", "numel", "nelement") else result

    def _note_callers(self) -> None:
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_code is not watch.__code__:
            package = frame.f_globals.get("__name__", "").partition(".")[0]
            if package not in ("torch", "rncproof") and frame.f_code not in self._read:
                self._read.add(frame.f_code)
                self._seen.numbers.update(numbers_in_frame(frame))
            frame = frame.f_back


class _Operators(OperatorMode):  # type: ignore[no-untyped-call]
    """Notes slices, pieces, and comparisons of tensors such as `lengths` or `arange(length)`."""

    def __init__(self, seen: Seen) -> None:
        super().__init__()
        self._seen = seen

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, seen = operator_name(func), self._seen
        if name == "slice" and len(args) > 2:
            seen.bounds.update(_beyond(args[2:4], args[0].shape[args[1]]))
        elif name in ("split", "unsafe_split"):
            seen.bounds.update(_beyond(args[1:2], args[0].shape[args[2] if args[2:] else 0]))
        elif name in _COMPARISONS and _holds_whole_numbers(args[0]):
            for other in args[1:]:
                if isinstance(other, int | float) or _holds_whole_numbers(other):
                    margins = args[0] - torch.as_tensor(other, dtype=torch.float64)
                    limit = None if isinstance(other, Tensor | Size) else other
                    seen.margins.note((name, limit), float(margins.max()))
        return func(*args, **(kwargs or {}))


def _holds_whole_numbers(value: object) -> bool:
    is_filled = isinstance(value, Tensor) and value.numel() > 0
    return is_filled and getattr(value, "dtype", None) in (torch.int32, torch.int64)


def _bounds_beyond(tensor: Tensor, index: Any) -> Iterator[int]:
    items = [item for item in (index if isinstance(index, tuple) else (index,)) if item is not None]
    axis = 0
    for position, item in enumerate(items):
        if isinstance(item, slice) and axis < tensor.dim():
            yield from _beyond((item.start, item.stop), tensor.shape[axis])
        axis = tensor.dim() - len(items) + position + 1 if item is Ellipsis else axis + 1


def _beyond(bounds: Iterable[Any], size: int) -> list[int]:
    reaches = (abs(int(bound)) for bound in bounds if bound is not None)
    return [reach for reach in reaches if int(size) < reach < ENDLESS]
