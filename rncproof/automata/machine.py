"""Machines that also read the network's labels: requirements and environments."""

from dataclasses import dataclass
from functools import cached_property

from rncproof.automata.algebra import reachable
from rncproof.automata.moore import Allowed, Moore, allows, checked_outputs, labels_of

# A label, or None for any, and the states from which the run may go on after it.
Case = tuple[str | None, tuple[int, ...]]


@dataclass(frozen=True)
class Machine:
    """`next[q][i]` follows state q on `letters[i]`, or is None if q does not offer that letter.

    On arriving in q, and in `initial` at the start, `output[q]` must allow the network's label;
    the empty tuple allows none. If `then[q]` is None, the next letter is read from q. Otherwise
    it is read from any state of any case that the label matches. The checker validates machines.
    """

    letters: tuple[str, ...]
    initial: int
    next: tuple[tuple[int | None, ...], ...]
    output: tuple[Allowed, ...]
    then: tuple[tuple[Case, ...] | None, ...]
    names: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "output", checked_outputs(self.output))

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
        asking: list[int] = []
        before: list[list[int]] = [[] for _ in self.next]
        for q, row in enumerate(self.next):
            for target in {target for target in row if target is not None}:
                if self.output[target] is not None:
                    asking.append(q)
                for after in (after for _, states in self.cases(target) for after in states):
                    before[after].append(q)
        live = set(reachable(asking, before.__getitem__))
        return tuple(q in live for q in range(self.size))
