"""A counterexample as a trace: the states, letters and actions of a run that goes wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from rncproof.automata.algebra import listing
from rncproof.automata.machine import Machine
from rncproof.automata.moore import allows, labels_of
from rncproof.words import Power, format_letters, format_word

_FIRST_SHOWN, _LAST_SHOWN = 5, 15


class Step(NamedTuple):
    """`times` steps in a row. Only an environment has a `state`, and only a tie has no `action`.

    `letter` is written as in a word, with any input and noise of its own.
    """

    state: str | None
    letter: str
    action: str | None
    times: int = 1


@dataclass(frozen=True)
class ErrorTrace:
    """The last action is not among the `allowed` ones. It can lead to the state `bad`, if any."""

    steps: tuple[Step, ...]
    allowed: tuple[str, ...]
    bad: str | None = None

    @property
    def ending(self) -> str:
        if self.bad is not None:
            return f"The last action can lead to the bad state {listing([self.bad])}."
        if not self.allowed:
            return "No label is allowed at the last step."
        return f"Only {listing(self.allowed)} is allowed at the last step."

    def rows(self) -> list[tuple[str, ...]]:
        """A heading and a row for each step, as text."""
        has_states = any(step.state is not None for step in self.steps)
        rows = [("step", "state", "letter", "action" if has_states else "label")]
        done = 0
        for state, letter, action, times in self.steps:
            span = f"{done + 1}" if times == 1 else f"{done + 1}–{done + times}"
            name = format_letters([state]) if state and not state.isprintable() else state or ""
            rows.append(
                (span, name, letter, "(a tie)" if action is None else format_letters([action]))
            )
            done += times
        return [row if has_states else (row[0], *row[2:]) for row in rows]

    def __str__(self) -> str:
        rows = self.rows()
        if len(rows) > _FIRST_SHOWN + _LAST_SHOWN + 2:
            rows[_FIRST_SHOWN + 1 : -_LAST_SHOWN] = [("…",) * len(rows[0])]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join((*lines, self.ending))

    def document(self) -> dict[str, Any]:
        steps = [step._asdict() for step in self.steps]
        return {"steps": steps, "allowed": list(self.allowed), "bad": self.bad}


def failing_trace(
    machine: Machine, word: Sequence[Power], answers: Sequence[Sequence[str]], bits: bool
) -> ErrorTrace | None:
    """A run on the word's single steps that ends with an answer that is not allowed.

    `answers` has the network's labels after each prefix, the empty one first: several at a tie.
    """
    column = {letter: i for i, letter in enumerate(machine.letters)}
    shown: list[Sequence[str | None]] = [given or [None] for given in answers]
    # For each prefix, the states of arrival, each with the arrival and the answer before it.
    arrivals: list[dict[int, tuple[int, str | None]]] = [{machine.initial: (0, None)}]
    for power, given in zip(word, shown, strict=False):
        arrivals.append({})
        for state in arrivals[-2]:
            for answer in given:
                for source in machine.after(state, answer, bits=bits):
                    if (target := machine.next[source][column[power.letter]]) is not None:
                        arrivals[-1].setdefault(target, (state, answer))
    failures = [
        (state, answer)
        for state in arrivals[-1]
        for answer in shown[-1]
        if not allows(machine.output[state], answer, bits=bits)
    ]
    if not failures:
        return None

    last = state, answer = failures[0]
    backwards = []
    for power, came_from in zip(reversed(word), reversed(arrivals), strict=False):
        backwards.append((machine.names[state] if machine.names else None, power, answer))
        state, answer = came_from[state]
    steps = tuple(
        Step(name, format_word((power,)), action, len(list(run)))
        for (name, power, action), run in groupby(reversed(backwards))
    )
    allowed = labels_of(machine.output[last[0]])
    if machine.names and machine.then[last[0]]:
        for bad in machine.after(*last, bits=bits):
            return ErrorTrace(steps, allowed, machine.names[bad])
    return ErrorTrace(steps, allowed)
