"""A cheap account of what a module does on a word, which shows a window or a reset.

If a module repeats one step, then each operator's count, sizes and whole-number arguments add up
to a polynomial in the length. It is of degree 2 at most, as the sum of all positions is. Three
short runs then predict the tally of a long one, whatever the weights are.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from rncproof.interop.torch.operators import OperatorMode, operator_name

# By the operator with its weights, and by what is counted.
Tally = Counter[tuple[Hashable, str]]

# Cutting gradients every so many steps changes no value.
_WITHOUT_EFFECT = ("detach", "clone", "alias", "contiguous")
# Their values depend on the weights, or on nothing at all.
_IRREGULAR = ("argmax", "empty", "empty_like", "new_empty")


def tally(run: Callable[[int], object], length: int) -> Tally:
    # Below autograd, a layer such as `nn.GRU` is one operator.
    counting = _Counting()
    with torch._C._AutoDispatchBelowAutograd(), counting:
        run(length)
    return counting.tally


def calls(counts: Tally) -> int:
    return sum(count for (_, counted), count in counts.items() if counted == "calls")


def predicts(short: Sequence[Tally], steps: int, found: Tally) -> bool:
    """Whether tallies at three lengths in a row lead to `found`, `steps` after the first one."""
    for key in found.keys() | set().union(*short):
        a, b, c = (counts[key] for counts in short)
        if found[key] != a + steps * (b - a) + steps * (steps - 1) // 2 * (c - 2 * b + a):
            return False
    return True


class _Counting(OperatorMode):  # type: ignore[no-untyped-call]
    def __init__(self) -> None:
        super().__init__()
        self.tally: Tally = Counter()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **(kwargs or {})), operator_name(func)
        if name in _WITHOUT_EFFECT:
            return result
        weights = (id(x) for x in args if isinstance(x, nn.Parameter))
        reals = (x.hex() for x in args if isinstance(x, float))
        key = (name, *weights, *reals)
        self.tally[key, "calls"] += 1
        self.tally[key, "arguments"] += sum(x for x in args if isinstance(x, int))
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if isinstance(tensor, Tensor):
                self.tally[key, "sizes"] += tensor.numel()
                if not tensor.is_floating_point() and name not in _IRREGULAR:
                    self.tally[key, "values"] += int(tensor.sum())
        return result
