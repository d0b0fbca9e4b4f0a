"""Looking for lengths at which a module starts to do what it does not do on short words.

1. Symbolic sizes note each comparison with the length, and each bound of a slice.
2. A loop's counter, a list and TorchScript give plain numbers, which note nothing. So any whole
   number that the module's code holds, names or computes may be a limit, and a longer word must run
   the operators that short words predict.

The same two tests find the sizes of batches at which it may act otherwise.
"""

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from numbers import Real
from typing import Any
from unittest.mock import patch
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, UntypedStorage, nn
from torch.utils._pytree import tree_leaves

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import blaming_the_file
from rncproof.interop.torch.saved_program import SavedProgram
from rncproof.interop.torch.tracer import BLANKS, OnFunctions, OnOperators, operator_name
from rncproof.interop.torch.variables import Variables
from rncproof.interop.tracing.source import Recovery

# Calls the module on words of some length, or on a batch of some size.
Run = Callable[[int], object]
# By the operator with its weights, and by what is counted.
Counts = Counter[tuple[tuple[Hashable, ...], str]]

_len = len
# Programs write numbers from here on for "no limit".
_ENDLESS = 2**31 - 1
# Comparisons are watched on words of this length, and once more beyond each limit that they show.
_WATCHED = 5
# A limit is traced if that takes at most so many letters and nodes. A mere number is worth fewer
# nodes, and fewer letters too if the counts of operators have shown no limit.
_MAX_TRACED, _MAX_NODES, _MAX_NODES_FOR_A_NUMBER, _MAX_IF_REGULAR = 1_100, 2_000_000, 100_000, 64
# Each number below this is traced, and each up to the second is counted, in case `==` tests it.
_ALWAYS_TRACED, _ALWAYS_COUNTED = 8, 300
# The longest word that is run: by a loop of the module's own, or by stock layers alone.
_MAX_LOOPED, _MAX_RUN = 20_000, 131_072
# A run may take so many multiplications, and one that no number calls for takes the second.
_MULTIPLICATIONS, _LONG, _MULTIPLICATIONS_IF_LONG = 10**11, 260, 10**8
_COMPARISONS = (
    *("lt", "le", "eq", "ne", "ge", "gt", "minimum", "maximum"),
    *("clamp", "clamp_min", "clamp_max", "remainder", "fmod", "floor_divide"),
)
# Cutting gradients every so many steps changes no value.
_WITHOUT_EFFECT = ("detach", "clone", "alias", "contiguous")
_PICKING = ("slice", "select", "index", "index_select", "embedding")
# On reals, their values depend on the weights.
_CHOICES = ("argmax", "max", "min", "topk", "gt", "ge", "lt", "le")


class LengthError(InputError):
    """The module repeats a cell on short words, but may not do so on all."""


def require_any_length(
    module: nn.Module, run: Run, recovery: Recovery, variables: Callable[[int], Variables]
) -> None:
    search = _Search(module, run, recovery)
    if search.takes(_WATCHED + 2):
        with blaming_the_file(f"fails on a word of about {_WATCHED} letters"):
            search.follow_comparisons()
            # On so short a word, the length and the positions are too small to count as numbers.
            first, longer = variables(2), variables(3)
            moving = [x for x in longer.numbers if first.floats(x) != longer.floats(x)]
            _require_no_fade(moving, first, longer)
            search.follow_numbers(first, has_moving_floats=bool(moving))


def batch_limits(run: Run, variables: Variables, length: int) -> set[int]:
    """The sizes on both sides of each comparison, and the first that runs other operators.

    `run` takes the size of a batch of words of this length.
    """
    if not _takes(run, _WATCHED + 2):
        return set()
    largest = max(_ALWAYS_TRACED, 2 * _MAX_TRACED // length)
    sizes = {n + more for n in _turns(_Watch(run, 2), _Watch(run, 3), 2) for more in (0, 1)}
    short = [_counts(run, _WATCHED + more) for more in range(3)]
    numbers = {n + more for n in _limits_in(variables) if n <= largest for more in (0, 1)}
    for size in sorted({*range(2, _WATCHED), *numbers}):
        if _is_irregular(run, short, size):
            # The watched batches may be the odd ones.
            return sizes | {size, _WATCHED}
    return sizes


def _takes(run: Run, size: int) -> bool:
    try:
        run(size)
    except Exception:
        return False
    return True


def _limits_in(variables: Variables) -> list[int]:
    found = set[float]().union(*variables.numbers.values())
    # A large negative float is no length, but what a mask fills with.
    return sorted({int(x) for x in found if 2 < x < _ENDLESS and x % 1 == 0})


def _require_no_fade(moving: list[object], first: Variables, longer: Variables) -> None:
    """A float that changes with each letter may begin to matter where no whole number says so."""
    for name in sorted(moving, key=str):
        if len(longer.floats(name)) > len(first.floats(name)) or not longer.is_local(name):
            place = quoted(str(getattr(name, "co_name", name)))
            raise LengthError(
                f"has a float that changes as it runs, in {place}, and may act "
                "otherwise on long words; remove it, or give the step with rncproof.torch.Stepwise"
            )


@dataclass(frozen=True)
class _Search:
    module: nn.Module
    run: Run
    recovery: Recovery

    def takes(self, length: int) -> bool:
        return _takes(self.run, length)

    def follow_comparisons(self) -> None:
        passed = [n for n, why in _limits(self.run, _WATCHED) if self._passes(n, why)]
        for length in (n for n in passed if n >= _WATCHED and self.takes(n + 2)):
            for limit, why in _limits(self.run, length + 1):
                self._passes(limit, why)

    def follow_numbers(self, variables: Variables, has_moving_floats: bool) -> None:
        numbers = _limits_in(variables)
        short = [_counts(self.run, _WATCHED + more) for more in range(3)]
        if any(counted == "int16" for _, counted in short[1] - short[0]):
            raise LengthError("may count the letters in int16, which overflows; use int64")
        weights = 1 + sum(tensor.numel() for tensor in self.module.parameters())
        has_loop = _calls(short[0]) != _calls(short[1])
        longest = min(_MAX_RUN, _MULTIPLICATIONS // weights) // self._pairs
        reach = min(longest, _MAX_LOOPED) if has_loop else longest
        tested = [n for n in numbers if n <= reach]
        rows = [min(n, reach) for n in _table_sizes(self.module, *short[:2]) if n > _LONG]
        # A table may as well hold a vocabulary or counts, so a large one is not refused.
        rows += [n for n in variables.extents() if _LONG < n <= reach]
        long = max(2 * _WATCHED, min(_LONG, _MULTIPLICATIONS_IF_LONG // weights))
        if has_moving_floats or any(key[0] == "arange" for key, _ in short[0]):
            # A function of the position may bend where no number in the code says so.
            long = max(long, min(reach, _MAX_LOOPED))
        if (length := self._first_irregular(short, sorted(tested + rows), long)) is not None:
            why = f"running other operators on a word of {length:,} letters"
            # The short runs may be the odd ones.
            self._passes(_WATCHED, why)
            self._passes(length, why)
        if len(tested) < len(numbers):
            raise LengthError(
                f"has the number {numbers[len(tested)]:,} in its code or settings, which could "
                f"be a limit on the length, and only words of up to {reach:,} letters can be "
                "tested; remove it, or give the step with rncproof.torch.Stepwise"
            )
        traced = [n for n in numbers if n <= self._reach(_MAX_NODES_FOR_A_NUMBER)]
        if length is None:
            traced = [n for n in traced if n <= _MAX_IF_REGULAR]
        for number in traced:
            why = f"the number {number:,} in its code"
            if number < _ALWAYS_TRACED:
                self._verify(filter(self.takes, [number]), why)
            elif number == traced[-1]:
                self._verify([*filter(self.takes, (number + 2, number))][:1], why)

    def _first_irregular(self, short: list[Counts], numbers: list[int], long: int) -> int | None:
        """The first length found whose counts are not those that the `short` ones predict."""
        is_irregular = cache(partial(_is_irregular, self.run, short))
        beyond = {long, 2 * _WATCHED, *(n + more for n in numbers for more in (-1, 2))}
        taken = (n for n in sorted(beyond, reverse=True) if is_irregular(n) is not None)
        longest = max(next(taken, 0), _WATCHED)
        lengths = [n for n in numbers if _WATCHED < n <= _ALWAYS_COUNTED]
        if is_irregular(longest):
            doubled = (_WATCHED << times for times in range(1, longest.bit_length()))
            lengths += [n for n in (*doubled, *(n + 1 for n in numbers)) if _WATCHED < n < longest]
            lengths.append(longest)
        return next(filter(is_irregular, sorted(lengths)), None)

    def _passes(self, limit: int, why: str) -> bool:
        """Verifies both sides of a limit. False if the module takes no longer word."""
        if limit <= _MAX_RUN // self._pairs and not self.takes(limit + 1):
            return False
        if limit > self._reach(_MAX_NODES):
            raise LengthError(
                f"may depend on the word's length, by {why}; that is too long to trace"
            )
        self._verify((limit + 1, limit), why)
        return True

    def _verify(self, lengths: Iterable[int], why: str) -> None:
        try:
            for length in filter(None, lengths):
                self.recovery.verify(length)
        except InputError as error:
            raise LengthError(f"depends on the word's length, by {why}: {error}") from None

    def _reach(self, nodes: int) -> int:
        letters = nodes // (self.recovery.nodes_per_letter * self._pairs)
        return max(_ALWAYS_TRACED, min(_MAX_TRACED, letters))

    @property
    def _pairs(self) -> int:
        """The limits on the work are those of a batch of two."""
        return max(1, self.recovery.feed.batch // 2)


# Comparisons with the length. Each is the sign of a difference, its *margin*. If a margin differs
# between two lengths, it shows where the comparison will change.


class _Watch:
    def __init__(self, run: Run, length: int) -> None:
        # The first and the last margin of each comparison in the code.
        self.margins: dict[Hashable, float] = {}
        # The ends of slices, and the sizes of pieces, that reach beyond their tensors.
        self.bounds: set[int] = set()
        functions, operators = OnFunctions(self._on_function), OnOperators(self._on_operator)
        with functions, operators, patch("builtins.len", self._len):
            run(length)

    def _len(self, sized: Any) -> int:
        """Python turns what `Tensor.__len__` returns into a plain number."""
        return _SymbolicSize(_len(sized), self) if isinstance(sized, Tensor) else _len(sized)

    def note_margin(self, place: Hashable, margin: float) -> None:
        self.margins.setdefault((place, "first"), margin)
        self.margins[place, "last"] = margin

    def note_bounds(self, bounds: Iterable[Any], size: int) -> None:
        reaches = (abs(int(bound)) for bound in bounds if bound is not None)
        self.bounds.update(reach for reach in reaches if int(size) < reach < _ENDLESS)

    def _on_function(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name, result = getattr(func, "__name__", ""), func(*args, **kwargs)
        if name in ("__getitem__", "__setitem__"):
            # PyTorch runs no operator for a slice that leaves the tensor whole.
            self._note_slices(args[0], args[1] if isinstance(args[1], tuple) else (args[1],))
        if isinstance(result, torch.Size):
            return torch.Size([_SymbolicSize(size, self) for size in result])
        is_size = name in ("size", "numel", "nelement")
        return _SymbolicSize(result, self) if is_size else result

    def _note_slices(self, tensor: Tensor, index: Sequence[Any]) -> None:
        items, axis = [item for item in index if item is not None], 0
        for position, item in enumerate(items):
            if isinstance(item, slice) and axis < tensor.dim():
                self.note_bounds((item.start, item.stop), tensor.shape[axis])
            axis = tensor.dim() - len(items) + position + 1 if item is Ellipsis else axis + 1

    def _on_operator(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Notes slices, pieces, and comparisons of tensors such as `lengths` or `arange(n)`."""
        name = operator_name(func)
        if name == "slice" and len(args) > 2:
            self.note_bounds(args[2:4], args[0].shape[args[1]])
        elif name in ("split", "unsafe_split"):
            self.note_bounds(args[1:2], args[0].shape[args[2] if args[2:] else 0])
        elif name in _COMPARISONS and _holds_whole_numbers(args[0]):
            for other in args[1:]:
                if isinstance(other, int | float) or _holds_whole_numbers(other):
                    margins = args[0] - torch.as_tensor(other, dtype=torch.float64)
                    limit = None if isinstance(other, Tensor | _SymbolicSize) else other
                    self.note_margin((name, limit), float(margins.max()))
        return func(*args, **kwargs)


def _limits(run: Run, length: int) -> list[tuple[int, str]]:
    """The lengths at which a comparison changes or a slice begins to cut, each with its cause."""
    ours, longer = _Watch(run, length), _Watch(run, length + 1)
    return [
        *((n, f"comparing the word's length with {n:,}") for n in _turns(ours, longer, length)),
        *((n, f"cutting the word at {n:,} letters") for n in sorted(ours.bounds)),
    ]


def _turns(ours: _Watch, larger: _Watch, size: int) -> list[int]:
    """Where a margin reaches zero, from its values at this size and at the next."""
    zeros = set()
    for place in ours.margins.keys() & larger.margins.keys():
        slope = larger.margins[place] - ours.margins[place]
        if slope and 0 < (zero := size - ours.margins[place] / slope) < _ENDLESS:
            zeros.add(int(zero))
    return sorted(zeros)


class _SymbolicSize(int):
    """PyTorch's own are fixed at their example by any Python loop. These pass through loops."""

    watch: _Watch

    def __new__(cls, value: int, watch: _Watch) -> "_SymbolicSize":
        size = super().__new__(cls, value)
        size.watch = watch
        return size

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)


def _size_method(name: str, compares: bool) -> Callable[..., Any]:
    def method(size: _SymbolicSize, *others: Any) -> Any:
        result = getattr(int, name)(size, *others)
        if compares and isinstance(others[0], Real):
            caller = sys._getframe(1)
            size.watch.note_margin((caller.f_code, caller.f_lasti), float(size) - float(others[0]))
        return _SymbolicSize(result, size.watch) if type(result) is int else result

    return method


# A quotient or a remainder first changes its course where the size reaches the divisor.
for _name in ("lt", "le", "eq", "ne", "ge", "gt", "mod", "floordiv", "truediv", "divmod"):
    setattr(_SymbolicSize, f"__{_name}__", _size_method(f"__{_name}__", compares=True))
for _name in ("add", "radd", "sub", "rsub", "mul", "rmul", "neg"):
    setattr(_SymbolicSize, f"__{_name}__", _size_method(f"__{_name}__", compares=False))


def _holds_whole_numbers(value: object) -> bool:
    is_filled = isinstance(value, Tensor) and value.numel() > 0
    return is_filled and getattr(value, "dtype", None) in (torch.int32, torch.int64)


# Counts of operators. If a module repeats one step, then each operator's calls, sizes and whole
# arguments add up to a polynomial in the length. Its degree is 2 at most, as that of the sum of all
# positions is. So do the bits of the constants that meet the word, such as a factor for each
# position, and the origins of the operands, which show what each operator is applied to. Three
# short runs then predict a long one, whatever the weights are.


def _counts(run: Run, length: int) -> Counts:
    counts: Counts = Counter()
    flow = _Flow()

    def count(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result, name = func(*args, **kwargs), operator_name(func)
        origins, met = flow.follow(name, args, result)
        if name in _WITHOUT_EFFECT:
            return result
        weights = (id(x) for x in args if isinstance(x, nn.Parameter))
        key = (name, *weights, *(x.hex() for x in args if isinstance(x, float)))
        counts[key, "calls"] += 1
        counts[key, "arguments"] += sum(x for x in args if isinstance(x, int))
        counts[key, "origins"] += sum(origins) + sum(origins[:1])  # The first one's place matters.
        counts[key, "constants"] += sum(x.numel() for x in met)
        counts[key, "bits"] += sum(int(x.float().view(torch.int32).sum()) for x in met)
        is_regular = _holds_whole_numbers(args[0]) if name in _CHOICES else "empty" not in name
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if isinstance(tensor, Tensor):
                counts[key, "sizes"] += tensor.numel()
                if is_regular and not (tensor.is_floating_point() or tensor.is_complex()):
                    kind = "int16" if tensor.dtype == torch.int16 else "values"
                    counts[key, kind] += int(tensor.sum())
        return result

    # Below autograd, a layer such as `nn.GRU` is one operator.
    with torch._C._AutoDispatchBelowAutograd(), OnOperators(count):
        run(length)
    return counts


class _Flow:
    """Tells constants from what is computed from the word, which a run's first operator makes."""

    def __init__(self) -> None:
        self._operators = 0
        # For each storage that depends on the word, the number of the operator that last gave it.
        self._origins: WeakKeyDictionary[UntypedStorage, int] = WeakKeyDictionary()

    def follow(self, name: str, args: Any, result: Any) -> tuple[list[int], list[Tensor]]:
        """Where its varying operands come from, and the constants that meet them.

        Whole parameters do not count as constants.
        """
        given = _dense(args[1:] if name in BLANKS else args)
        varying = [x for x in given if x.untyped_storage() in self._origins]
        fixed = [x for x in given if x.untyped_storage() not in self._origins]
        sources = [self._origins[x.untyped_storage()] for x in varying]
        is_copy = name in _WITHOUT_EFFECT
        if varying or not self._operators or "empty" in name:
            origin = sources[0] if is_copy and sources else self._operators
            self._origins.update((x.untyped_storage(), origin) for x in _dense(result))
        self._operators += not is_copy
        origins = [n + int(x.storage_offset()) for n, x in zip(sources, varying, strict=True)]
        reals = [x for x in fixed if x.is_floating_point() and not isinstance(x, nn.Parameter)]
        return origins, reals if varying else []


def _dense(values: Any) -> list[Tensor]:
    return [x for x in tree_leaves(values) if isinstance(x, Tensor) and x.layout == torch.strided]


def _table_sizes(module: nn.Module, short: Counts, longer: Counts) -> Iterator[int]:
    """A parameter of which a longer word picks more may have a row for each position."""
    shapes: dict[Hashable, torch.Size] = {id(x): x.shape for x in module.parameters()}
    picks = [weights for (name, *weights), _ in longer - short if name in _PICKING]
    if picks and isinstance(module, SavedProgram):
        # Its weights are buffers, which the counts do not tell apart.
        yield from (size for tensor in module.buffers() for size in tensor.shape)
    for weight in chain(*picks):
        yield from shapes.get(weight, ())


def _calls(counts: Counts) -> int:
    return sum(count for (_, counted), count in counts.items() if counted == "calls")


def _is_irregular(run: Run, short: Sequence[Counts], size: int) -> bool | None:
    """Whether the `short` counts fail to predict this size's. None if the module rejects it."""
    try:
        found, steps = _counts(run, size), size - _WATCHED
    except Exception:
        return None
    for key in found.keys() | set().union(*short):
        a, b, c = (counts[key] for counts in short)
        if found[key] != a + steps * (b - a) + steps * (steps - 1) // 2 * (c - 2 * b + a):
            return True
    return False
