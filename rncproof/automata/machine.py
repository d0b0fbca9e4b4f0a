"""Machines that also read the network's labels: requirements and environments."""

from dataclasses import dataclass
from functools import cached_property

from rncproof.automata.moore import (
    Allowed,
    Moore,
    allows,
    check_state,
    check_table,
    checked_outputs,
    labels_of,
)
from rncproof.errors import InputError

# A label, or None for any, and the states from which the run may go on after it.
Case = tuple[str | None, tuple[int, ...]]


@dataclass(frozen=True)
class Machine:
    """`next[q][i]` follows state q on `letters[i]`, or is None if q does not offer that letter.

    On arriving in q, and in `initial` at the start, `output[q]` must allow the network's label;
    the empty tuple allows none. If `then[q]` is None, the next letter is read from q. Otherwise
    it is read from any state of any case that the label matches.
    """

    letters: tuple[str, ...]
    initial: int
    next: tuple[tuple[int | None, ...], ...]
    output: tuple[Allowed, ...]
    then: tuple[tuple[Case, ...] | None, ...]
    names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "letters", tuple(self.letters))
        object.__setattr__(self, "next", tuple(map(tuple, self.next)))
        object.__setattr__(self, "output", checked_outputs(self.output))
        check_table(self.letters, self.initial, self.next, self.output, partial=True)
        if len(self.then) != self.size:
            raise InputError(
                f"then: expected one entry per state ({self.size}), found {len(self.then)}"
            )
        then = (_cases(cases, self.size, f"then[{q}]") for q, cases in enumerate(self.then))
        object.__setattr__(self, "then", tuple(then))
        if self.names is not None:
            object.__setattr__(self, "names", tuple(self.names))
            if len(self.names) != self.size or set(map(type, self.names)) != {str}:
                raise InputError(f"names: expected one string per state ({self.size})")

    def __repr__(self) -> str:
        return f"<Machine: {self.size:,} states by {len(self.letters):,} letters>"

    @staticmethod
    def of(machine: "Moore | Machine") -> "Machine":
        if isinstance(machine, Machine):
            return machine
        then = (None,) * machine.size
        return Machine(machine.letters, machine.initial, machine.next, machine.output, then)

    @property
    def size(self) -> int:
        return len(self.next)

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that the outputs and the cases name."""
        named = [label for allowed in self.output for label in labels_of(allowed)]
        named += [label for cases in self.then for label, _ in cases or () if label is not None]
        return tuple(dict.fromkeys(named))

    def cases(self, state: int) -> tuple[Case, ...]:
        """`then[state]`, with None spelt out as the one case that it stands for."""
        cases = self.then[state]
        return ((None, (state,)),) if cases is None else cases

    def after(self, state: int, label: str | None, *, bits: bool) -> tuple[int, ...]:
        """The states from which the run may go on, if the network has this label on arriving."""
        matching = (
            states for wanted, states in self.cases(state) if allows(wanted, label, bits=bits)
        )
        return tuple(dict.fromkeys(q for states in matching for q in states))

    def offers(self, state: int) -> list[tuple[int, int]]:
        """The position of each letter that the state offers, and the state that follows."""
        return [(i, target) for i, target in enumerate(self.next[state]) if target is not None]

    @cached_property
    def live(self) -> tuple[bool, ...]:
        """For each state, whether one letter or more can lead from it to a state that asks."""
        offered_by: list[list[int]] = [[] for _ in self.next]
        continues: list[list[int]] = [[] for _ in self.next]
        for q, row in enumerate(self.next):
            for target in set(row):
                if target is not None:
                    offered_by[target].append(q)
            for _, states in self.cases(q):
                for source in states:
                    continues[source].append(q)

        live = [False] * self.size
        arrivals = [q for q, allowed in enumerate(self.output) if allowed is not None]
        seen = set(arrivals)
        for arrival in arrivals:
            for source in offered_by[arrival]:
                if not live[source]:
                    live[source] = True
                    arrivals += [q for q in continues[source] if q not in seen]
                    seen.update(continues[source])
        return tuple(live)


def _cases(cases: object, size: int, place: str) -> tuple[Case, ...] | None:
    if cases is None:
        return None
    checked = []
    for i, case in enumerate(cases if isinstance(cases, list | tuple) else [None]):
        match case:
            case [str() | None as label, [*states]]:
                for state in states:
                    check_state(state, size, f"{place}[{i}]")
                checked.append((label, tuple(states)))
            case _:
                raise InputError(f"{place}: expected null or a list of [label or null, [states]]")
    return tuple(checked)
