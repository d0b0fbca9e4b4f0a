"""The lengths at which a module may start to do what it does not do on short words."""

from collections.abc import Callable, Iterator
from functools import cache

from torch import nn

from rncproof.interop.torch.suspects import numbers_in_layers
from rncproof.interop.torch.tally import Tally, calls, predicts, tally
from rncproof.interop.torch.watching import watch
from rncproof.interop.tracing.turns import Turn

# One tally is of a word that is longer than any number in the module's code, within these bounds.
_LONG, _LONGEST = 260, 20_000
# A module with few weights and no loop of its own is quick, and gets a longer word.
_FEW_WEIGHTS, _LONGEST_IF_QUICK = 10_000, 131_072
# A number up to this one is a length to be tallied too, in case the module tests for equality.
_SHORT = 300


def turns(module: nn.Module, run: Callable[[int], object], shortest: int) -> Iterator[Turn]:
    """`run` calls the module on a word of some length. It takes `shortest` letters, and 2 more."""
    first, second = watch(run, shortest), watch(run, shortest + 1)
    for zero in sorted({*first.margins.zeros(second.margins, shortest)}):
        yield Turn(zero, f"comparing the word's length with {zero:,}")
    for bound in sorted(first.bounds):
        yield Turn(bound, f"cutting the word at {bound:,} letters")

    # `len(x)`, a loop's counter and TorchScript give plain numbers, which note nothing.
    numbers = first.numbers | set(numbers_in_layers(module))
    numbers -= {size for tensor in module.parameters() for size in tensor.shape}
    short = [tally(run, shortest + more) for more in range(3)]
    is_small = sum(tensor.numel() for tensor in module.parameters()) <= _FEW_WEIGHTS
    reach = _LONGEST_IF_QUICK if is_small and calls(short[0]) == calls(short[1]) else _LONGEST
    suspects = sorted(n for n in numbers if 2 < n <= reach)
    yield from _irregular(run, shortest, short, suspects)
    for number in suspects:
        yield Turn(number, f"the number {number:,} in its code", is_certain=False)


def _irregular(
    run: Callable[[int], object], shortest: int, short: list[Tally], suspects: list[int]
) -> Iterator[Turn]:
    """The first length found whose tally is not the one that the `short` ones predict."""

    @cache
    def is_irregular(length: int) -> bool | None:
        """None if the module does not take so long a word."""
        try:
            return not predicts(short, length - shortest, tally(run, length))
        except Exception:
            return None

    beyond = {_LONG, 2 * shortest, *(n + more for n in suspects for more in (-1, 2))}
    taken = (n for n in sorted(beyond, reverse=True) if is_irregular(n) is not None)
    longest = max(next(taken, 0), shortest)
    lengths = [n for n in suspects if shortest < n <= _SHORT]
    if is_irregular(longest):
        doubled = (shortest << times for times in range(1, longest.bit_length()))
        lengths += [n for n in (*doubled, *(n + 1 for n in suspects)) if shortest < n < longest]
        lengths.append(longest)
    if (length := next(filter(is_irregular, sorted(lengths)), None)) is not None:
        why = f"running other operators on a word of {length:,} letters"
        # The short runs may be the odd ones.
        yield from (Turn(shortest, why), Turn(length, why))
