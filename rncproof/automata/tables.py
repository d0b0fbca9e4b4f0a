"""From the transition tables of files and libraries, with states of any name, to Moore machines."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from rncproof.automata.moore import Moore
from rncproof.errors import InputError

# A short file can describe a huge table, by leaving most of it out.
MAX_ENTRIES = 50_000_000

State = TypeVar("State", bound=Hashable)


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
    pairs: list[tuple[State, str | None]] = [(start, None)]
    index = {pairs[0]: 0}
    table = []
    for state, _ in pairs:
        targets = [rows[state][letter] for letter in letters]
        for pair in targets:
            if pair not in index:
                index[pair] = len(pairs)
                pairs.append(pair)
        require_room(len(pairs), letters, source)
        table.append(tuple(index[pair] for pair in targets))
    return Moore(tuple(letters), 0, tuple(table), tuple(output for _, output in pairs))


def require_room(states: int, letters: Sequence[str], source: str) -> None:
    if states * len(letters) > MAX_ENTRIES:
        raise InputError(
            f"{source}: too large: {states:,} states and {len(letters):,} letters "
            f"make more than {MAX_ENTRIES:,} transitions"
        )
