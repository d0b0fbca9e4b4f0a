"""Building a machine from a start and a successor function, within limits."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from rncproof.automata.algebra import minimise, require_identity
from rncproof.automata.moore import Moore
from rncproof.errors import InputError

MAX_STATES = 100_000
MAX_TRANSITIONS = 4_000_000

State = TypeVar("State", bound=Hashable)


def minimal_reachable(
    letters: Sequence[str],
    start: State,
    successors: Callable[[State], Iterable[State]],
    output: Callable[[State], str | None],
    most_states: int | None = None,
) -> Moore:
    """The minimal machine of the states that `start` reaches; one successor for each letter."""
    number = {start: 0}
    states = [start]
    rows = []
    for state in states:
        targets = list(successors(state))
        for target in dict.fromkeys(targets):
            if target not in number:
                number[target] = len(states)
                states.append(target)
        _require_size(len(states), len(letters), most_states)
        rows.append(tuple(map(number.__getitem__, targets)))
    return minimise(Moore(tuple(letters), 0, tuple(rows), tuple(map(output, states))))


def _require_size(states: int, letters: int, most_states: int | None = None) -> None:
    most = MAX_STATES if most_states is None else min(most_states, MAX_STATES)
    if states > most or states * letters > MAX_TRANSITIONS:
        raise InputError(
            f"too large: building its automaton takes more than {most:,} states "
            f"or {MAX_TRANSITIONS:,} transitions"
        )


def by_classes(
    letters: Sequence[str],
    kinds: Mapping[str, Hashable],
    build: Callable[[list[str]], Moore],
    identities: Sequence[str],
    source: str,
) -> Moore:
    """The machine over `letters`, which `build` makes over just one letter of each kind.

    A letter without a kind fixes every state, and so must `identities`.
    """
    if not kinds:
        raise InputError(f"{source}: there is no letter besides the identity")
    first: dict[Hashable, str] = {}
    stand_ins = {letter: first.setdefault(kind, letter) for letter, kind in kinds.items()}
    try:
        small = build(list(first.values()))
        _require_size(small.size, len(letters))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    columns = [small.column(stand_ins[x]) if x in stand_ins else -1 for x in letters]
    rows = tuple(tuple(map((*row, q).__getitem__, columns)) for q, row in enumerate(small.next))
    machine = Moore(tuple(letters), small.initial, rows, small.output)
    for identity in identities:
        require_identity(machine, identity, source)
    return machine
