"""Finding out how a program takes a batch of words, and which network it then is."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import NamedTuple, Protocol

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import summary
from rncproof.interop.network import Array, ImportedNetwork, Runtime
from rncproof.interop.options import ImportOptions, skipped_indices
from rncproof.interop.tracing.cell import Cell, NoCellError, next_values
from rncproof.interop.tracing.graph import LONGEST_REACH, Following, Graph, Shared, Traced, Value
from rncproof.interop.tracing.layers import network_of_cell

# The cell is read off the first of these lengths that is over twice as long as it looks back.
_CELL_LENGTHS = (4, 10, 22)
_OTHER_LENGTHS = (1, 2, 7)
# A larger batch is left out of the claim, since long words cannot be tested in it. A difference is
# still looked for on a short word, if that takes no more nodes than this.
_MAX_BATCH, _NODES_FOR_A_BATCH = 512, 2_000_000
_TOO_SHORT = "was exported for words too short to show its step; export it with a longer example"
_AXES = {"b": "batch", "t": "time", "f": "input"}


class NoRecurrenceError(NoCellError):
    """The program is not recurrent in any shape that it was given."""


class WrongShapeError(InputError):
    """The program does not take words in this shape. It may take them in another."""


class EarlierOutputError(InputError):
    """The program's output is that of some earlier step."""


class MixedWordsError(InputError):
    """The program runs on a batch in this shape, but a word does not get its own output."""


@dataclass(frozen=True)
class Feed:
    """A way to pass words: `axes` orders b(atch), t(ime) and f(eatures). No `width`: indices."""

    axes: str
    width: int | None
    batch: int = 2
    # The only length that the program takes, if it is fixed.
    length: int | None = None

    def __post_init__(self) -> None:
        if "b" not in self.axes:
            object.__setattr__(self, "batch", 1)

    def filler(self, length: int, skipped: frozenset[int]) -> Array:
        """A batch of words whose letters do not matter, but that no mask takes for padding."""
        index = min(set(range(len(skipped) + 1)) - skipped)
        shape = self.batch, length
        words = np.full(shape, index) if self.width is None else np.ones((*shape, self.width))
        return self.batched(words)

    def batched(self, words: Array) -> Array:
        """From the axes (batch, time), or (batch, time, input), to its own."""
        if "f" not in self.axes:
            words = words.reshape(words.shape[:2])
        own = [axis for axis in "btf" if axis in self.axes]
        words = words if "b" in self.axes else words[0]
        return np.ascontiguousarray(words.transpose([*map(own.index, self.axes)]))

    def __str__(self) -> str:
        kind = "indices" if self.width is None else "vectors"
        return f"{kind} with the axes ({', '.join(_AXES[axis] for axis in self.axes)})"


Trace = Callable[[Graph, Feed, Traced], Mapping[str, Value]]


class Program(Protocol):
    """`trace` and `run` give the outputs by name. `inspect` may refuse the cell that is found."""

    name: str

    def trace(self, graph: Graph, feed: Feed, word: Traced) -> Mapping[str, Value]: ...

    def run(self, feed: Feed, word: Array) -> Mapping[str, Array]: ...

    def inspect(self, recovery: "Recovery") -> None: ...

    def batch_limits(self, recovery: "Recovery") -> Iterable[int]:
        """The sizes of batches that the program may treat otherwise."""


def recover(program: Program, feeds: Iterable[Feed], options: ImportOptions) -> ImportedNetwork:
    """Under the wrong axes a recurrence runs across words, so at most one order can succeed.

    A batch of one word would hide that, and is tried only if no larger one has run.
    """
    refusals: list[tuple[Feed, InputError]] = []
    misfits: list[str] = []
    is_too_short = False
    for feed in feeds:
        # Floats may be vectors or indices, and a refusal of one reading says nothing of the other.
        if feed.batch == 1 and any(other.width == feed.width for other, _ in refusals):
            continue
        try:
            recovery = Recovery(program.trace, feed, options)
            for length in _OTHER_LENGTHS if feed.length is None else (feed.length,):
                recovery.verify(length)
        except WrongShapeError as error:
            misfits.append(f"given {feed}, it {error}")
            is_too_short |= feed.length in (1, 2)
        except InputError as error:
            refusals.append((feed, error))
        else:
            recovery.verify_in_any_batch(program)
            return recovery.with_runtime(program)
    if refusals:
        raise min((error for _, error in refusals), key=lambda x: isinstance(x, MixedWordsError))
    if is_too_short:
        raise NoRecurrenceError(_TOO_SHORT)
    raise NoRecurrenceError(
        "does not run a recurrence over a whole word, in any usual shape: "
        + "; ".join(list(dict.fromkeys(misfits))[:2])
    )


class _Layout(NamedTuple):
    """How a result orders the axes (word, time, output), and whether it has every step's."""

    order: tuple[int, ...]
    has_every_step: bool
    outputs: int

    def arranged(self, result: Array, batch: int, length: int) -> Array:
        sizes = batch, length if self.has_every_step else 1, self.outputs
        return result.reshape(np.take(sizes, self.order)).transpose(np.argsort(self.order))


class Recovery:
    """The cell of a program that is fed in one way."""

    def __init__(self, trace: Trace, feed: Feed, options: ImportOptions) -> None:
        self.feed, self._traced = feed, trace
        self._shared = Shared(skipped_indices(options))
        # The furthest that any trace has looked back.
        self._reach = 0
        # The sizes of batches that the program may treat otherwise, and that are too large to test.
        self._untested: list[int] = []
        graph, outputs = self.run(_CELL_LENGTHS[0] if feed.length is None else max(feed.length, 3))
        self._heads = _heads(graph, outputs)
        self._name = _chosen_output(outputs, self._heads, options.get("output_name"))
        self._has_others = len(outputs) > 1
        result = graph.lift(outputs[self._name]).nodes
        try:
            self._layout, first = _layout(graph, result, feed)
            self._cell = self._with_start(*self._regular(Cell.proposed(graph, first[0]), first))
        except InputError:
            # A longer word than its own may not fit the sizes that an export has built in.
            needed = 2 * graph.reach + 1
            if graph.reach and feed.length is not None and feed.length < needed:
                raise InputError(f"{_TOO_SHORT}, of {needed} letters") from None
            raise
        self._verified = {self._cell.graph.length}
        if feed.length is None:
            lengths = self._cell.lengths_that_show_start()
            for length in lengths[-1:] if self._layout.has_every_step else lengths:
                self.verify(length)
        elif not self._cell.fits_shorter_words():
            raise InputError(
                "has a shift or a convolution whose padding is no start state, or is not shown, "
                "so it may not repeat one cell on words below its fixed length; export it with a "
                "free length, or import the module itself"
            )

    @property
    def nodes_per_letter(self) -> int:
        return len(self._cell.graph) // self._cell.graph.length

    def verify(self, length: int) -> None:
        if length not in self._verified and not self._cell.gives(*self._trace(length)):
            raise _no_cell(length)
        self._verified.add(length)

    def verify_in_any_batch(self, program: Program) -> None:
        """Each other size that is tried gets all the tests, as a window may be in its code only."""
        lengths = sorted(self._verified) if self.feed.length is None else [self.feed.length]
        program.inspect(self)
        self.verify_delays()
        if self.feed.batch != 2:
            return  # It takes no other size.
        for batch in sorted({1, *program.batch_limits(self)} - {0, 2}):
            other = self.with_batch(batch)
            try:
                if batch > _MAX_BATCH:
                    self._untested.append(batch)
                    other._verify_briefly(program)
                    continue
                for length in lengths:
                    if other.is_taken_by(program, length):
                        other.verify(length)
                if other._verified:
                    program.inspect(other)
                    other.verify_delays()
            except InputError as error:
                cause = f"may depend on the size of the batch; in a batch of {batch:,}"
                raise InputError(f"{cause}: {error}") from None

    def _verify_briefly(self, program: Program) -> None:
        length = self.feed.length or 2
        nodes = self.nodes_per_letter * length * self.feed.batch // 2
        if nodes <= _NODES_FOR_A_BATCH and self.is_taken_by(program, length):
            self.verify(length)

    def verify_delays(self) -> None:
        """Shifts in a row may give nothing but their padding on every word traced so far.

        Tracing further by each delay that is seen brings the next shift into sight.
        """
        length, delay = max(self._verified) + 1, 0
        while self.feed.length is None and self._reach > delay:
            delay = self._reach
            try:
                self.verify(length + delay)
            except InputError as error:
                raise InputError(f"delays the word by {delay:,} letters or more: {error}") from None

    def with_batch(self, batch: int) -> "Recovery":
        """The same cell, which is yet to be verified on batches of this size."""
        other = copy(self)
        other.feed, other._verified = replace(self.feed, batch=batch), set()
        return other

    def is_taken_by(self, program: Program, length: int) -> bool:
        try:
            program.run(self.feed, self.feed.filler(length, self._shared.skipped))
        except Exception:
            return False
        return True

    def run(self, length: int) -> tuple[Graph, Mapping[str, Value]]:
        graph, feed = Graph(length, self._shared), self.feed
        words = graph.words(feed.batch, feed.width).moved(feed.batched)
        try:
            outputs = self._traced(graph, feed, words)
        except InputError:
            raise
        except Exception as error:
            # The program is the user's, and may raise anything on a shape that it does not expect.
            raise WrongShapeError(f"fails at length {length} ({summary(error)})") from None
        self._reach = max(self._reach, graph.reach)
        return graph, outputs

    def network(self) -> ImportedNetwork:
        table = self._shared.embedding
        return network_of_cell(
            self._cell, self.feed.width or (0 if table is None else table.shape[1])
        )

    def with_runtime(self, program: Program) -> ImportedNetwork:
        feed = self.feed
        traced = f"words of up to {max(self._verified):,} letters"
        notes = [
            f"The source takes {feed}, and is taken to repeat at any length the step that was "
            f"traced on {traced if feed.length is None else f'its fixed length of {feed.length}'}."
        ]
        if self._untested:
            notes.append(f"It is run on batches of fewer than {min(self._untested):,} words.")
        if self._has_others:
            notes.append(f"The label is read from the source's output {quoted(self._name)}.")
        return replace(
            self.network(),
            runtime=Runtime(program.name, partial(self._forward, program), feed.length),
            other_outputs={x: {"output_name": x} for x in self._heads if x != self._name},
            assumptions=tuple(notes),
        )

    def _regular(self, cell: Cell, outputs: Array) -> tuple[Cell, Array]:
        """A step that looks back, as a convolution does, needs a longer word to show itself."""
        cell.logits()
        while 2 * cell.lag >= cell.graph.length:
            longer = (n for n in _CELL_LENGTHS if n > cell.graph.length)
            length = max(next(longer, 0), 2 * min(cell.graph.reach, LONGEST_REACH) + 2)
            if length <= cell.graph.length:
                raise cell.why_irregular()
            try:
                graph, outputs = self._trace(length)
            except NoCellError:
                if self.feed.length is None:
                    raise
                raise cell.why_irregular() from None
            cell = Cell.proposed(graph, outputs[0])
        return cell, outputs

    def _with_start(self, cell: Cell, outputs: Array) -> Cell:
        """If the first step does not fit, its start state may have been multiplied out."""
        length, misfits = cell.graph.length, []
        for following in Following:
            if following is not Following.NONE:
                self._shared.following = following
                try:
                    graph, outputs = self._trace(length)
                except InputError:
                    break
                cell = Cell.proposed(graph, outputs[0])
            if cell.gives(cell.graph, outputs):
                return cell
            misfits.append((following, cell, outputs))
        for following, cell, outputs in misfits:
            self._shared.following = following
            for reduced in cell.reduced():
                if reduced.gives(cell.graph, outputs):
                    return reduced
        if cell.graph.reach:
            raise NoCellError(f"{_no_cell(length)}; a convolution or a shift may not be causal")
        raise _no_cell(length)

    def _trace(self, length: int) -> tuple[Graph, Array]:
        try:
            graph, outputs = self.run(length)
        except WrongShapeError as error:
            raise NoCellError(f"given {self.feed}, it {error}") from None
        if self._name not in outputs:
            raise InputError(f"has no output {quoted(self._name)} on a word of length {length}")
        result = graph.lift(outputs[self._name]).nodes
        try:
            result = self._layout.arranged(result, self.feed.batch, length)
        except ValueError:
            raise _no_cell(length) from None
        if not _keeps_words_apart(graph, result):
            raise _mixed_words(self.feed)
        return graph, result

    def _forward(self, program: Program, words: Array) -> Array:
        """The last outputs, from one batch if the program takes that many words."""
        size = self.feed.batch
        if size > 1 and len(words) != size:
            with suppress(Exception):
                return self._last_outputs(program, words)
        filled = words[np.arange(len(words) + -len(words) % size) % len(words)]
        batches = np.split(filled, len(filled) // size)
        return np.concatenate([self._last_outputs(program, x) for x in batches])[: len(words)]

    def _last_outputs(self, program: Program, words: Array) -> Array:
        feed = replace(self.feed, batch=len(words))
        result = program.run(feed, feed.batched(words))[self._name]
        return self._layout.arranged(result, *words.shape[:2])[:, -1].astype(np.float64)


def _layout(graph: Graph, result: Array, feed: Feed) -> tuple[_Layout, Array]:
    """Also the result, arranged by it."""
    batch = feed.batch
    layouts = [
        _Layout(order, has_every_step, result.size // (batch * steps))
        for has_every_step, steps in ((False, 1), (True, graph.length))
        if result.size and result.size % (batch * steps) == 0
        for order in permutations(range(3))
    ]
    arranged = [(layout, layout.arranged(result, batch, graph.length)) for layout in layouts]
    arranged = [(layout, nodes) for layout, nodes in arranged if _keeps_words_apart(graph, nodes)]
    if not arranged:
        raise _mixed_words(feed)
    times = graph["time"][graph.operands(np.arange(len(graph)))]
    if not np.any((times >= 0) & (times < np.repeat(graph["time"], graph["arity"]))):
        raise WrongShapeError("carries no value from one letter to the next")
    for layout, nodes in arranged:
        times = graph["time"][nodes]
        is_own = times == np.arange(graph.length)[-times.shape[1] :, None]
        # An output may be a constant, as that of a label which is ruled out is.
        if np.all(is_own | (times < 0)) and is_own.any(axis=2).all():
            return layout, nodes
    raise EarlierOutputError("has an output that is neither the last step's nor one for each step")


def _keeps_words_apart(graph: Graph, outputs: Array) -> bool:
    words = graph["word"][outputs]
    return bool(np.all((words == np.arange(len(words))[:, None, None]) | (words < 0)))


def _heads(graph: Graph, outputs: Mapping[str, Value]) -> list[str]:
    """The outputs that may be logits. Many networks return their state beside those."""
    traced = {name: x.nodes for name, x in outputs.items() if isinstance(x, Traced)}
    if len(traced) <= 1:
        return [*traced]
    is_latest = (graph["time"] == graph.length - 1) & (graph["word"] <= 0)
    latest = {name: {*nodes[is_latest[nodes]].tolist()} for name, nodes in traced.items()}
    roots = np.array([*set().union(*latest.values())], np.int64)
    if not roots.size:
        # These axes are wrong, as any of the outputs will show.
        return [*traced][:1]
    is_earlier = graph["time"] < graph.length - 2
    states = {*next_values(graph)[graph.ancestors(roots, is_earlier)].tolist()}
    if heads := [name for name, own in latest.items() if not own or not own <= states]:
        return heads
    # All are states, as a bare layer's are. The output is the one that is computed last.
    read = {*graph.ancestors(graph.operands(roots), ~is_latest).tolist()}
    heads = [name for name, own in latest.items() if own.isdisjoint(read)] or [*latest]
    return heads[:1] if all(latest[name] == latest[heads[0]] for name in heads) else heads


def _chosen_output(outputs: Collection[str], heads: Sequence[str], wanted: str | None) -> str:
    listed = ", ".join(map(quoted, outputs))
    if wanted is not None:
        if str(wanted) not in outputs:
            raise InputError(f"--output-name: {quoted(str(wanted))} is not one of {listed}")
        return str(wanted)
    if not heads:
        raise InputError("has no output that is computed from the word by tensor operations")
    if len(heads) > 1:
        raise InputError(f"has the outputs {listed}; choose one with --output-name")
    return heads[0]


def _no_cell(length: int) -> NoCellError:
    return NoCellError(
        f"on a word of length {length:,}, does not repeat one cell from a known start state"
    )


def _mixed_words(feed: Feed) -> MixedWordsError:
    return MixedWordsError(
        f"mixes the words of a batch: given {feed}, a word does not keep its own output. "
        "A recurrent layer may lack batch_first=True or have it wrongly, or a view or reshape "
        "may stand where a transpose is meant"
    )
