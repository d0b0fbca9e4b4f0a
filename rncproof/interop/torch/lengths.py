"""The lengths at which a module may start to do what it does not do on short words."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rncproof.interop.torch.operators import OperatorMode, operator_name
from rncproof.interop.torch.symbolic import ENDLESS, Margins, Size
from rncproof.interop.torch.tally import predicts, tally
from rncproof.interop.tracing.turns import Turn

# One tally is of a word that is longer than any number in the module's code, within these bounds.
_LONG, _LONGEST = 260, 20_000
# A number up to this one is a length to be tallied too, in case the module tests for equality.
_SHORT = 300
# A larger table is a vocabulary or the like.
_MAX_SETTINGS = 50


def turns(module: nn.Module, run: Callable[[int], object], shortest: int) -> Iterator[Turn]:
    """`run` calls the module on a word of some length. It takes `shortest` letters, and more."""
    first, second = _Watch(), _Watch()
    for length, watch in enumerate((first, second), shortest):
        with watch, _Slices(watch.bounds):
            run(length)
    for zero in sorted({*first.margins.zeros(second.margins, shortest)}):
        yield Turn(zero, f"comparing the word's length with {zero:,}")
    for bound in sorted(first.bounds):
        yield Turn(bound, f"cutting the word at {bound:,} letters")

    # `len(x)`, a loop's counter and TorchScript give plain numbers, which note nothing.
    numbers = first.numbers | set(_numbers_in_layers(module))
    numbers -= {size for tensor in module.parameters() for size in tensor.shape}
    suspects = sorted(n for n in numbers if 2 < n <= _LONGEST)
    yield from _irregular(run, shortest, suspects)
    for number in suspects:
        yield Turn(number, f"the number {number:,} in its code", is_certain=False)


def _irregular(run: Callable[[int], object], shortest: int, suspects: list[int]) -> Iterator[Turn]:
    short = [tally(run, shortest + more) for more in range(3)]

    def is_irregular(length: int) -> bool:
        try:
            return not predicts(short, length - shortest, tally(run, length))
        except Exception:
            # A module may have a longest word.
            return False

    longest = max(_LONG, 2 * shortest, *(n + 2 for n in suspects))
    lengths = [n for n in suspects if shortest < n <= _SHORT]
    if is_irregular(longest):
        doubled = (shortest << times for times in range(1, longest.bit_length()))
        lengths += [n for n in (*doubled, *(n + 1 for n in suspects)) if shortest < n < longest]
        lengths.append(longest)
    if (length := next(filter(is_irregular, sorted(lengths)), None)) is not None:
        why = f"running other operators on a word of {length:,} letters"
        # The short runs may be the odd ones.
        yield from (Turn(shortest, why), Turn(length, why))


class _Watch(TorchFunctionMode):
    """Hands out symbolic sizes, and notes slices and the numbers in the code that calls."""

    def __init__(self) -> None:
        super().__init__()
        self.margins = Margins()
        self.bounds: set[int] = set()
        self.numbers: set[int] = set()
        self._seen: set[object] = set()

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self._note_callers()
        name, result = getattr(func, "__name__", ""), func(*args, **(kwargs or {}))
        if name in ("__getitem__", "__setitem__"):
            # PyTorch runs no operator for a slice that leaves the tensor whole.
            self.bounds.update(_bounds_beyond(args[0], args[1]))
        if isinstance(result, torch.Size):
            return torch.Size([Size(size, self.margins) for size in result])
        return Size(result, self.margins) if name in ("size", "numel", "nelement") else result

    def _note_callers(self) -> None:
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame.f_code is not turns.__code__:
            package = frame.f_globals.get("__name__", "").partition(".")[0]
            if package not in ("torch", "rncproof") and frame.f_code not in self._seen:
                code = frame.f_code
                self._seen.add(code)
                # Other local variables may hold the length itself, or a position.
                given = (*code.co_freevars, *code.co_varnames[: code.co_argcount])
                values = [*map(frame.f_globals.get, code.co_names), *map(frame.f_locals.get, given)]
                self.numbers.update(_numbers([*code.co_consts, *values], depth=1))
            frame = frame.f_back


class _Slices(OperatorMode):  # type: ignore[no-untyped-call]
    """Notes the bounds and the sizes of pieces that reach beyond a short word."""

    def __init__(self, bounds: set[int]) -> None:
        super().__init__()
        self._bounds = bounds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operator_name(func)
        if name == "slice" and len(args) > 2:
            self._bounds.update(_beyond(args[2:4], args[0].shape[args[1]]))
        elif name in ("split", "unsafe_split"):
            self._bounds.update(_beyond(args[1:2], args[0].shape[args[2] if args[2:] else 0]))
        return func(*args, **(kwargs or {}))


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


def _numbers_in_layers(module: nn.Module) -> Iterator[int]:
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
        elif depth and not callable(value) and not isinstance(value, Tensor | type(sys)):
            settings = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
            inner = value if isinstance(value, tuple) else settings.values()
            if len(inner) <= _MAX_SETTINGS:
                yield from _numbers(inner, depth - 1)
