"""What an importer offers for tracing, and the ways in which it may take a word."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rncproof.interop.network import Array
from rncproof.interop.tracing.circuit import TracedGraph
from rncproof.interop.tracing.nodes import Traced, Value

_AXES = {"b": "batch", "t": "time", "f": "input"}


@dataclass(frozen=True)
class Feed:
    """A way to pass a word: `axes` orders b(atch), t(ime) and f(eatures). No `width`: indices."""

    axes: str
    width: int | None
    batch: int = 1
    # The only length that the program takes, if it is fixed.
    length: int | None = None

    @property
    def is_usual(self) -> bool:
        """A program that was refused may do something else altogether when it is fed unusually."""
        return "b" in self.axes

    def arrange(self, word: Array, others: Array) -> Array:
        """The batch of `word`, with `others` in the remaining places."""
        return self.batched(np.stack([word, *[others] * (self.batch - 1)]))

    def filler(self, length: int, skipped: frozenset[int]) -> Array:
        """A batch of words whose letters do not matter, but that no mask takes for padding."""
        index = min(set(range(len(skipped) + 1)) - skipped)
        word = np.full(length, index) if self.width is None else np.ones((length, self.width))
        return self.arrange(word, word)

    def batched(self, words: Array) -> Array:
        if "f" not in self.axes:
            words = words.reshape(words.shape[:2])
        if "b" not in self.axes:
            return np.asarray(words[0])
        return words if self.axes[0] == "b" else np.ascontiguousarray(words.swapaxes(0, 1))

    def __str__(self) -> str:
        kind = "indices" if self.width is None else "vectors"
        return f"{kind} with the axes ({', '.join(_AXES[axis] for axis in self.axes)})"


class Program(Protocol):
    """Both methods give the outputs by name."""

    def trace(self, circuit: TracedGraph, feed: Feed, word: Traced) -> Mapping[str, Value]: ...

    def run(self, feed: Feed, word: Array) -> Mapping[str, Array]: ...
