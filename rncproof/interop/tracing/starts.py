"""Keeping a start state from being multiplied out.

The first step's `h₀ @ W` reads no letter, so a program computes it as it does any constant, and h₀
is lost in a rounded product. But the later steps apply the same operation, with the same weights,
to the state. One trace notes those operations, and the next follows them on constants too.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np

from rncproof.interop.tracing.nodes import Traced

# For each operand: whether it is traced, and its shape if so, or else what identifies its value.
Signature = tuple[tuple[bool, Hashable], ...]


class Following(Enum):
    """The operations on constants that are traced, in the order in which to try them."""

    NONE = auto()
    # Those that another operand identifies, as its weights do a matrix product.
    IDENTIFIED = auto()
    # Also those such as `tanh(h₀)`, which are known only by their shape.
    ALL = auto()


class StateOperations:
    def __init__(self) -> None:
        self.following = Following.NONE
        self._seen: defaultdict[str, set[Signature]] = defaultdict(set)

    def follows(self, name: str) -> bool:
        return self.following is not Following.NONE and name in self._seen

    def starts(self, name: str, operands: Sequence[Any]) -> set[int]:
        """The positions of the constants that stand where the state will."""
        traced = [isinstance(x, Traced) for x in operands]
        if self.following is Following.NONE:
            if any(traced):
                self._seen[name].add(tuple(map(_described, operands)))
            return set()
        ours, found = [*map(_described, operands)], set()
        for theirs in self._seen.get(name, ()):
            if len(theirs) == len(ours):
                differing = {i for i, part in enumerate(theirs) if part != ours[i]}
                identified = len(differing) < len(ours) or self.following is Following.ALL
                if identified and all(_stands_for(operands[i], theirs[i]) for i in differing):
                    found |= differing
        return found


def _described(operand: object) -> tuple[bool, Hashable]:
    if isinstance(operand, Traced):
        return True, operand.nodes.shape
    if isinstance(operand, np.ndarray):
        return False, (operand.shape, hash(operand.tobytes()))
    return False, repr(operand)


def _stands_for(operand: object, part: tuple[bool, Hashable]) -> bool:
    if not isinstance(operand, np.ndarray):
        return False
    return operand.dtype.kind == "f" and part == (True, operand.shape)
