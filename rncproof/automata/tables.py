"""Building Moore machines within limits: from tables with named states, and from functions."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from rncproof.automata.algebra import State, explore, minimise, require_identity
from rncproof.automata.moore import Allowed, Moore
from rncproof.errors import InputError

# A short file can describe a huge table, by leaving most of it out.
MAX_ENTRIES = 50_000_000
# For a machine that is found by exploring.
MAX_STATES = 100_000
MAX_TRANSITIONS = 4_000_000


def from_partial(
    letters: Sequence[str],
    start: State,
    rows: Mapping[State, Mapping[str, State]],
    outputs: Mapping[State, str | None],
    source: str,
) -> Moore:
    """Missing arcs lead to one more state, which rejects."""
    require_room(len(rows), letters, source)
    index = {state: q for q, state in enumerate(rows)}
    sink = len(index)
    table = [tuple(index[row[x]] if x in row else sink for x in letters) for row in rows.values()]
    labels = [outputs[state] for state in rows]
    if any(sink in row for row in table):
        table.append((sink,) * len(letters))
        labels.append("0")
    return Moore(tuple(letters), index[start], tuple(table), tuple(labels))


def from_mealy(
    letters: Sequence[str],
    start: State,
    rows: Mapping[State, Mapping[str, tuple[State, str | None]]],
    source: str,
) -> Moore:
    """A state for each pair of a Mealy state and the last output, which is None at the start."""

    def successors(pair: tuple[State, str | None]) -> Iterable[tuple[State, str | None]]:
        return map(rows[pair[0]].__getitem__, letters)

    first: tuple[State, str | None] = start, None
    table, outputs = [], []
    for (_, output), row in explore(first, successors):
        table.append(row)
        outputs.append(output)
        require_room(len(table), letters, source)
    return Moore(tuple(letters), 0, tuple(table), tuple(outputs))


def require_room(states: int, letters: Sequence[str], source: str) -> None:
    if states * len(letters) > MAX_ENTRIES:
        raise InputError(
            f"{source}: too large: {states:,} states and {len(letters):,} letters "
            f"make more than {MAX_ENTRIES:,} transitions"
        )


def minimal_reachable(
    letters: Sequence[str],
    start: State,
    successors: Callable[[State], Iterable[State]],
    output: Callable[[State], Allowed],
    most_states: int | None = None,
) -> Moore:
    """The minimal machine of the states that `start` reaches; one successor for each letter."""
    rows, outputs = [], []
    for state, row in explore(start, successors):
        require_size(max(row) + 1, len(letters), most_states)
        rows.append(row)
        outputs.append(output(state))
    return minimise(Moore(tuple(letters), 0, tuple(rows), tuple(outputs)))


def restricted(machine: Moore, acceptor: Moore, otherwise: Allowed = None) -> Moore:
    """The machine's outputs on the acceptor's words. Both have the same letters, in one order."""
    return minimal_reachable(
        machine.letters,
        (machine.initial, acceptor.initial),
        lambda pair: zip(machine.next[pair[0]], acceptor.next[pair[1]], strict=True),
        lambda pair: machine.output[pair[0]] if acceptor.output[pair[1]] == "1" else otherwise,
    )


def require_size(states: int, letters: int, most_states: int | None = None) -> None:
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
        require_size(small.size, len(letters))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    columns = [small.column(stand_ins[x]) if x in stand_ins else -1 for x in letters]
    rows = tuple(tuple(map((*row, q).__getitem__, columns)) for q, row in enumerate(small.next))
    machine = Moore(tuple(letters), small.initial, rows, small.output)
    for identity in identities:
        require_identity(machine, identity, source)
    return machine
