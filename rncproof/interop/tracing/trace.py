"""A program's run on one word, and where its outputs are."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

from rncproof.errors import InputError
from rncproof.interop.network import Array, Final, unsupported
from rncproof.interop.tracing.circuit import TracedGraph
from rncproof.interop.tracing.nodes import FINALS, FOREIGN


class WrongShapeError(InputError):
    """The program does not take a word in this shape. It may take it in another."""


class NoCellError(InputError):
    """The program is recurrent, but not one cell that is repeated."""


class NoRecurrenceError(NoCellError):
    """The program is not recurrent in any shape that it was given."""


@dataclass(frozen=True)
class Trace:
    """A program's run on one word, which is one of `batch`. `width` is None for indices."""

    circuit: TracedGraph
    width: int | None
    output: Array
    batch: int = 1

    @cached_property
    def positions(self) -> dict[int, list[int]]:
        """The flat positions in `output` of the word's outputs, by the last letter they read."""
        found: dict[int, list[int]] = {}
        for position, index in enumerate(self.output.ravel().tolist()):
            if index != FOREIGN:
                found.setdefault(self.circuit.nodes[index].time, []).append(position)
        if sum(map(len, found.values())) * self.batch != self.output.size:
            raise unsupported("an output that mixes the words of a batch")
        length = self.circuit.length
        if sorted(found) not in ([length - 1], list(range(length))):
            raise unsupported("an output that is neither the last step's nor one for each step")
        return found

    def outputs(self, time: int) -> tuple[list[int], Final | None]:
        """The nodes that are read after the letter at `time`, without a final softmax."""
        indices = self.output.ravel()[self.positions[time]].tolist()
        nodes = [self.circuit.nodes[i] for i in indices]
        if not any(node.kind in FINALS for node in nodes):
            return indices, None
        kind, sources = nodes[0].kind, nodes[0].sources
        size = 1 if kind == "argmax" else len(sources)
        wanted = [(kind, sources, i) for i in range(size)]
        if [(node.kind, node.sources, node.value) for node in nodes] != wanted:
            raise unsupported("a softmax or argmax that is not over exactly one step's outputs")
        return list(sources), cast(Final, kind)

    @property
    def input_count(self) -> int:
        table = self.circuit.embedding
        return self.width or (0 if table is None else table.shape[1])
