"""Proposing a recurrent cell from the last step of a trace, and testing it on whole traces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import cast

import numpy as np

from rncproof.errors import InputError
from rncproof.interop.network import Array, Final, unsupported
from rncproof.interop.tracing import fingerprints
from rncproof.interop.tracing.graph import FINALS, KINDS, Graph

NONE = -1


class NoCellError(InputError):
    """The program is recurrent, but not one cell that is repeated."""


@dataclass(frozen=True)
class Cell:
    """The nodes of a trace's last step. They read the nodes `before` of earlier steps."""

    graph: Graph
    nodes: Array
    before: Array
    # For each of those, the node of its next value.
    after: Array
    # The first word's, on the axes (time, output). A program may give only the last step's.
    all_outputs: Array

    @classmethod
    def proposed(cls, graph: Graph, outputs: Array, computed: Sequence[int] = ()) -> "Cell":
        """An earlier node that has no next value, such as `h @ W`, is computed in the step."""
        successors = next_values(graph)
        successors[[*computed]] = NONE
        is_carried, roots = successors != NONE, np.unique(outputs[-1])
        while True:
            reached = graph.ancestors(roots, is_carried)
            before = reached[is_carried[reached]]
            if np.isin(successors[before], roots).all():
                before = before[np.argsort(successors[before])]
                nodes = reached[~is_carried[reached]]
                return cls(graph, nodes, before, successors[before], outputs)
            roots = np.union1d(roots, successors[before])

    def reduced(self, computed: Sequence[int] = ()) -> Iterator["Cell"]:
        """Cells that compute in their step the states whose start is not known.

        `h @ W + b` looks like a state if a head with the same weights gives it a next value.
        """
        if unknown := self.before[self.start == NONE].tolist():
            cell = Cell.proposed(self.graph, self.all_outputs, [*computed, *unknown])
            if cell.lag == self.lag:
                yield cell
                yield from cell.reduced([*computed, *unknown])

    @property
    def outputs(self) -> Array:
        return np.asarray(self.all_outputs[-1])

    @property
    def lag(self) -> int:
        """How many letters the step looks back. It is regular from that position on."""
        last = self.graph.length - 1
        return max(last - int(self.graph["time"][self.before].min(initial=last)), self.graph.reach)

    def why_irregular(self) -> InputError:
        """For a cell that looks back to the start of the word, however long that is."""
        graph = self.graph
        earlier = self.nodes[graph["time"][self.nodes] == graph.length - 2]
        earlier = earlier[graph.is_kind("sum", "difference", "product", "mix")[earlier]]
        if graph.length - 3 in graph["time"][graph.operands(earlier)]:
            return NoCellError("does not use the same weights for every letter of a word")
        return unsupported("reading earlier steps, as pooling, attention or a reverse layer does,")

    @cached_property
    def start(self) -> Array:
        """For each state, the constant to which it leads back, step by step.

        It is `NONE`, and taken for 0, where the first step has multiplied that constant out.
        """
        graph, values = self.graph, self.before
        is_before = np.zeros(len(graph), bool)
        is_before[self.before] = True
        for time in reversed(range(graph.length - 1)):
            # For each node of the cell, the one that plays its part at this time.
            earlier = np.full(len(graph), NONE)
            ours, theirs = self.after[values != NONE], values[values != NONE]
            if len(self.all_outputs) > 1:
                ours, theirs = np.r_[ours, self.outputs], np.r_[theirs, self.all_outputs[time]]
            while ours.size:
                ours, first = np.unique(ours, return_index=True)
                is_new = earlier[ours] == NONE
                ours, theirs = ours[is_new], theirs[first][is_new]
                earlier[ours] = theirs
                is_alike = ~is_before[ours]
                for column in ("kind", "arity", "data"):
                    is_alike &= graph[column][ours] == graph[column][theirs]
                ours, theirs = graph.operands(ours[is_alike]), graph.operands(theirs[is_alike])
            values = earlier[self.before]
        is_known = (values != NONE) & graph.is_kind("constant", "rational")[values]
        return np.where(is_known, values, NONE)

    def lengths_that_show_start(self) -> list[int]:
        """Those at which the last output reads start values that it forgets by the trace's end.

        After the last recurrent layer, a shift by n letters shows its start only up to length n.
        """
        first_read = np.zeros(len(self.before), int)
        for length, is_read in enumerate(self._read_starts(), start=1):
            first_read[is_read & (first_read == 0)] = length
            if length == self.graph.length:
                is_forgotten = ~is_read
            # Each state leads to the output, in no more steps than there are states.
            if length >= self.graph.length and (first_read.all() or length >= len(self.before)):
                break
        return sorted({*first_read[is_forgotten].tolist()} - {0})

    def _read_starts(self) -> Iterator[Array]:
        """After each letter, the states whose start value the output reads."""
        is_before, roots = np.zeros(len(self.graph), bool), self.outputs
        is_before[self.before] = True
        while True:
            is_read = np.isin(self.before, self.graph.ancestors(roots, is_before))
            yield is_read
            roots = self.after[is_read]

    def gives(self, graph: Graph, outputs: Array) -> bool:
        """Whether these are its outputs in exact arithmetic, on the axes (word, time, output).

        A step such as (x + 512) − 512 is the same function, but rounds in another way. So each
        operation of the later steps must also be one that our own trace has.
        """
        ours = self._residues(self.outputs, graph.length)[-outputs.shape[1] :]
        if not np.all(graph["residue"][outputs] == ours):
            return False
        theirs = _patterns(graph, outputs[0], since=2 * self.lag)
        return bool(np.isin(theirs, self._own_patterns).all())

    def fits_shorter_words(self) -> bool:
        """Whether its own trace shows that, for a program that takes no other length.

        What it computes at every letter, it would also compute at the end of a shorter word. That
        shows the padding which the last output has forgotten. The rest must read no earlier letter.
        """
        graph, successors = self.graph, next_values(self.graph)
        repeated = np.flatnonzero(graph["time"] == self.lag)
        for _ in range(self.lag + 1, graph.length):
            repeated = np.setdiff1d(successors[repeated], NONE)
        is_repeated = np.isin(np.arange(len(graph)), repeated)
        times = graph["time"][graph.ancestors(self.outputs, is_repeated)]
        if np.any((times >= 0) & (times < graph.length - 1)):
            return False
        ours = self._residues(np.intersect1d(repeated, self.nodes), graph.length)
        return bool(np.isin(fingerprints.joined(ours), fingerprints.joined(graph["residue"])).all())

    def _residues(self, wanted: Array, length: int) -> Array:
        """Those of these nodes after each letter of a word."""
        graph, values = self.graph, self.graph["residue"].copy()
        values[self.before] = np.where(self.start[:, None] == NONE, 0, values[self.start])
        calls, found = [*graph.calls(self.nodes)], []
        for time in range(length):
            for kind, nodes, operands in calls:
                data = graph["data"][nodes]
                if kind == "input":
                    values[nodes] = fingerprints.of_input(np.full(len(nodes), time), data)
                elif operands.size:
                    values[nodes] = fingerprints.residues(kind, data, values[operands])
            found.append(values[wanted])
            values[self.before] = values[self.after]
        return np.array(found)

    @cached_property
    def _own_patterns(self) -> Array:
        return _patterns(self.graph, self.outputs, since=self.lag)

    def logits(self) -> tuple[Array, Final | None]:
        """The outputs, without a final softmax or argmax."""
        graph, outputs = self.graph, self.outputs
        if graph.is_kind("logsumexp")[outputs].any():
            raise unsupported("a logsumexp as the output")
        if graph.is_kind("greater", "token", "unknown")[outputs].any():
            raise unsupported("an output that is a comparison or a letter, in place of logits,")
        if not graph.is_kind(*FINALS)[outputs].any():
            return outputs, None
        kinds, vectors = np.unique(graph["kind"][outputs]), np.unique(graph.operands(outputs))
        kind, logits = KINDS[kinds[0]], graph.operands(vectors)
        coordinates = np.arange(1 if kind == "argmax" else len(logits))
        if len(kinds) * len(vectors) > 1 or not np.array_equal(graph["data"][outputs], coordinates):
            raise unsupported("a softmax or argmax that is not over exactly one step's outputs")
        return logits, cast(Final, kind)


def next_values(graph: Graph) -> Array:
    """For each node of the first word, the one of the same pattern and rank a step later."""
    successors = np.full(len(graph), NONE)
    is_eligible = (graph["word"] <= 0) & ~graph.is_kind("vector", "token")

    def keyed(time: int) -> tuple[Array, Array]:
        nodes = np.flatnonzero(is_eligible & (graph["time"] == time))
        nodes = nodes[np.argsort(graph["pattern"][nodes], kind="stable")]
        patterns = graph["pattern"][nodes]
        ranks = np.arange(len(nodes)) - np.searchsorted(patterns, patterns)
        return nodes, patterns + ranks.astype(np.uint64)

    for (nodes, keys), (later, later_keys) in pairwise(map(keyed, range(graph.length))):
        _, ours, theirs = np.intersect1d(keys, later_keys, return_indices=True)
        successors[nodes[ours]] = later[theirs]
    return successors


def _patterns(graph: Graph, outputs: Array, since: int) -> Array:
    is_early = graph["time"] < since
    needed = graph.ancestors(outputs, is_early)
    return np.unique(graph["pattern"][needed[~is_early[needed]]])
