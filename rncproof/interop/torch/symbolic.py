"""Sizes that note each comparison that a module makes with them.

PyTorch's own symbolic sizes are fixed at their example by any Python loop over the word. These
stay real numbers, and so pass through loops. A comparison is the sign of a difference, its
*margin*. If a margin differs between two lengths, it shows where the comparison will turn.
"""

import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any

# Programs write numbers from here on for "no limit".
ENDLESS = 2**31 - 1


class Margins:
    """The first and the last margin of each comparison in the code, in one run."""

    def __init__(self) -> None:
        self._first: dict[Hashable, float] = {}
        self._last: dict[Hashable, float] = {}

    def note(self, place: Hashable, margin: float) -> None:
        self._first.setdefault(place, margin)
        self._last[place] = margin

    def zeros(self, longer: "Margins", length: int) -> Iterator[int]:
        """The lengths at which a margin reaches 0. `longer` is from `length` + 1 letters."""
        for ours, theirs in ((self._first, longer._first), (self._last, longer._last)):
            for place in ours.keys() & theirs.keys():
                slope = theirs[place] - ours[place]
                if slope and 0 < (zero := length - ours[place] / slope) < ENDLESS:
                    yield int(zero)


class Size(int):
    margins: Margins

    def __new__(cls, value: int, margins: Margins) -> "Size":
        size = super().__new__(cls, value)
        size.margins = margins
        return size

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)


def _method(name: str, compares: bool) -> Callable[..., Any]:
    def method(size: Size, *others: Any) -> Any:
        result = getattr(int, name)(size, *others)
        if compares and isinstance(others[0], int | float):
            caller = sys._getframe(1)
            size.margins.note((caller.f_code, caller.f_lasti), float(size) - float(others[0]))
        return Size(result, size.margins) if type(result) is int else result

    return method


# A quotient or a remainder first turns where the size reaches the divisor.
for _name in ("lt", "le", "eq", "ne", "ge", "gt", "mod", "floordiv", "truediv", "divmod"):
    setattr(Size, f"__{_name}__", _method(f"__{_name}__", compares=True))
for _name in ("add", "radd", "sub", "rsub", "mul", "rmul", "neg"):
    setattr(Size, f"__{_name}__", _method(f"__{_name}__", compares=False))
