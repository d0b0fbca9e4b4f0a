"""Finding out how a program takes a word, and which network it then is."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.extras import summary
from rncproof.interop.network import ImportedNetwork, Runtime
from rncproof.interop.options import ImportOptions, skipped_indices
from rncproof.interop.tracing.circuit import Shared, TracedGraph
from rncproof.interop.tracing.folding import fold
from rncproof.interop.tracing.nodes import FOREIGN, Traced, Value
from rncproof.interop.tracing.outputs import LastOutput, choose_output
from rncproof.interop.tracing.program import Feed, Program
from rncproof.interop.tracing.starts import Following
from rncproof.interop.tracing.trace import NoCellError, NoRecurrenceError, Trace, WrongShapeError
from rncproof.interop.tracing.turns import LengthError, TurnFinder, TurnFollower
from rncproof.interop.tracing.verification import Verifier

__all__ = ["Feed", "Program", "recover"]

# The cell is read off the first of these traces, which needs three steps: the first step may have
# its start state folded in, and two others show the recurrence.
_TRACED_LENGTHS = (4, 1, 2, 7)


def recover(
    program: Program,
    feeds: Iterable[Feed],
    runtime: str,
    options: ImportOptions,
    turns: TurnFinder | None = None,
) -> ImportedNetwork:
    """Under the wrong axes a recurrence runs across words, so at most one order can succeed.

    `turns` finds the lengths at which the program may start to do something else.
    """
    refusal: InputError | None = None
    misfits: list[str] = []
    for feed in feeds:
        if refusal is not None and not feed.is_usual:
            continue
        try:
            return _Recovery(program, feed, options).network(runtime, turns)
        except WrongShapeError as error:
            misfits.append(f"given {feed}, it {error}")
        except LengthError:
            raise
        except InputError as error:
            refusal = refusal or error
    if refusal is not None:
        raise refusal
    raise NoRecurrenceError(
        "does not run a recurrence over a whole word, in any usual shape: "
        + "; ".join(list(dict.fromkeys(misfits))[:2])
    )


def _length_note(feed: Feed) -> str:
    assumed = ", and is taken to repeat at any length the step that was traced on"
    if feed.length is not None:
        return f"{assumed} its fixed length of {feed.length}"
    return f"{assumed} words of up to {max(_TRACED_LENGTHS)} letters"


class _Recovery:
    def __init__(self, program: Program, feed: Feed, options: ImportOptions) -> None:
        self._program, self._feed, self._options = program, feed, options
        self._shared = Shared()
        self._traced: set[int] = set()

    def network(self, runtime: str, turns: TurnFinder | None) -> ImportedNetwork:
        feed = self._feed
        lengths = _TRACED_LENGTHS if feed.length is None else (max(feed.length, 3), feed.length)
        circuit, outputs = self._run(lengths[0])
        if not circuit.is_recurrent():
            raise WrongShapeError("carries no value from one letter to the next")
        name = choose_output(circuit, outputs, self._options.get("output_name"))
        first = Trace(circuit, feed.width, circuit.lift(outputs[name]), feed.batch)
        network, verifier = self._cell(first, name)

        def verify(length: int) -> None:
            if length not in self._traced:
                verifier.verify(self._trace(length, name))

        for length in sorted(lengths):
            verify(length)
        if turns is not None:
            step = len(circuit.nodes) // circuit.length
            TurnFollower(partial(turns, feed), verify, self._takes, step).follow()

        notes = [f"The source takes {feed}{_length_note(feed)}."]
        if len(outputs) > 1:
            notes.append(f"The label is read from the source's output {quoted(name)}.")
        last = LastOutput(self._program, feed, name, first)
        return replace(
            network,
            runtime=Runtime(runtime, lambda x: np.stack([*map(last.of_word, x)]), feed.length),
            assumptions=tuple(notes),
        )

    def _cell(self, first: Trace, name: str) -> tuple[ImportedNetwork, Verifier]:
        """If the first step does not fit, its start state may have been multiplied out."""
        failure = None
        for following in Following:
            self._shared.operations.following = following
            try:
                trace = first if failure is None else self._trace(first.circuit.length, name)
                network = fold(trace)
                verifier = Verifier(network, trace)
            except InputError:
                if failure is None:
                    raise
                break
            try:
                verifier.verify(trace)
            except NoCellError as error:
                failure = error
            else:
                return network, verifier
        raise NoCellError(str(failure))

    def _takes(self, length: int) -> bool:
        try:
            self._program.run(self._feed, self._feed.filler(length, skipped_indices(self._options)))
        except Exception:
            return False
        return True

    def _trace(self, length: int, name: str) -> Trace:
        try:
            circuit, outputs = self._run(length)
        except WrongShapeError as error:
            raise NoCellError(f"given {self._feed}, it {error}") from None
        if name not in outputs:
            raise InputError(f"has no output {quoted(name)} on a word of length {length}")
        return Trace(circuit, self._feed.width, circuit.lift(outputs[name]), self._feed.batch)

    def _run(self, length: int) -> tuple[TracedGraph, Mapping[str, Value]]:
        circuit = TracedGraph(length, skipped_indices(self._options), self._shared)
        word = circuit.word(self._feed.width)
        batch = Traced(self._feed.arrange(word, np.full_like(word, FOREIGN)))
        try:
            outputs = self._program.trace(circuit, self._feed, batch)
        except InputError:
            raise
        except Exception as error:
            # The program is the user's, and may raise anything on a shape that it does not expect.
            raise WrongShapeError(f"fails at length {length} ({summary(error)})") from None
        self._traced.add(length)
        return circuit, outputs
