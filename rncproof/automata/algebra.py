"""Exploring, minimising and comparing Moore machines, and fitting them to a model."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from rncproof.automata.letters import UnknownLettersError, spellings
from rncproof.automata.moore import Moore
from rncproof.errors import InputError, errors_in
from rncproof.exact import json_string
from rncproof.time_limit import check_time

_MOST_NAMES_SHOWN = 20

State = TypeVar("State", bound=Hashable)
Table = Sequence[Sequence[int]]
Word = tuple[str, ...]


def explore(
    starts: Iterable[State], successors: Callable[[State], Iterable[State]]
) -> Iterator[tuple[State, tuple[int, ...]]]:
    """Each state that `starts` reach, breadth first, with its successors' places in that order."""
    states = list(dict.fromkeys(starts))
    number = {state: i for i, state in enumerate(states)}
    for state in states:
        check_time()
        targets = list(successors(state))
        for target in dict.fromkeys(targets):
            if target not in number:
                number[target] = len(states)
                states.append(target)
        yield state, tuple(map(number.__getitem__, targets))


def reachable(
    starts: Iterable[State], successors: Callable[[State], Iterable[State]]
) -> list[State]:
    """The `starts` and all that they lead to, breadth first."""
    return [state for state, _ in explore(starts, successors)]


def shortest_word(
    letters: Sequence[str],
    start: State,
    successors: Callable[[State], Iterable[State]],
    is_goal: Callable[[State], bool],
) -> Word | None:
    """The first word in breadth-first order that leads to a goal."""
    came_from: dict[int, tuple[int, str]] = {}
    for number, (state, row) in enumerate(explore([start], successors)):
        if is_goal(state):
            backwards = []
            while number:
                number, letter = came_from[number]
                backwards.append(letter)
            return tuple(reversed(backwards))
        for letter, target in zip(letters, row, strict=False):
            came_from.setdefault(target, (number, letter))
    return None


def word_between(letters: Sequence[str], rows: Table, start: int, end: int) -> Word:
    word = shortest_word(letters, start, rows.__getitem__, end.__eq__)
    assert word is not None, "the end is reachable"
    return word


def minimise(machine: Moore) -> Moore:
    """The smallest machine with the same outputs, None counting as an output of its own.

    States are numbered breadth-first, so equivalent machines with the same `letters` give
    equal results.
    """
    block = _equivalence_classes(machine)
    member = {number: state for state, number in enumerate(block)}
    rows = dict(
        explore([block[machine.initial]], lambda b: map(block.__getitem__, machine.next[member[b]]))
    )
    outputs = tuple(machine.output[member[b]] for b in rows)
    return Moore(machine.letters, 0, tuple(rows.values()), outputs)


def _equivalence_classes(machine: Moore) -> list[int]:
    """A number for each state, the same exactly for equivalent states.

    Moore's refinement by rows, with Hopcroft's rule that the largest part of a block keeps its
    number. So a state moves at most log n times, and only its predecessors are looked at again.
    """
    predecessors: list[list[int]] = [[] for _ in machine.next]
    for state, row in enumerate(machine.next):
        for target in set(row):
            predecessors[target].append(state)

    block = [0] * machine.size
    members = [set(range(machine.size))]
    signatures: dict[int, Hashable] = dict(enumerate(machine.output))
    while signatures:
        check_time()
        parts: dict[int, dict[Hashable, set[int]]] = defaultdict(lambda: defaultdict(set))
        for state, signature in signatures.items():
            parts[block[state]][signature].add(state)
        stale: set[int] = set()
        for old, by_signature in parts.items():
            # What remains has no successor that moved, so it differs from every other part.
            remainder = members[old]
            remainder.difference_update(*by_signature.values())
            *smaller, members[old] = sorted([remainder, *by_signature.values()], key=len)
            for part in filter(None, smaller):
                for state in part:
                    block[state] = len(members)
                    stale.update(predecessors[state])
                members.append(part)
        signatures = {q: tuple(map(block.__getitem__, machine.next[q])) for q in stale}
    return block


def identity_letters(machine: Moore) -> tuple[str, ...]:
    """The letters that fix every state of the minimal machine."""
    minimal = minimise(machine)
    return tuple(
        letter
        for i, letter in enumerate(minimal.letters)
        if all(row[i] == state for state, row in enumerate(minimal.next))
    )


def relettered(machine: Moore, acts_as: Mapping[str, str | None]) -> Moore:
    """Over new letters, each of which acts as an old one, or with None fixes every state."""
    if tuple(acts_as) == machine.letters == tuple(acts_as.values()):
        return machine
    columns = [-1 if old is None else machine.column(old) for old in acts_as.values()]
    rows = tuple(tuple(map((*row, q).__getitem__, columns)) for q, row in enumerate(machine.next))
    return replace(machine, letters=tuple(acts_as), next=rows)


def with_identities(machine: Moore, letters: Iterable[str], source: str) -> Moore:
    """With these letters, which fix every state. Any that the machine has already must do so."""
    added: dict[str, None] = {}
    for name, letter in spellings(letters, machine.letters).items():
        if letter is None:
            added[name] = None
        else:
            with errors_in(source):
                require_identity(minimise(machine), letter)
    return relettered(machine, {letter: letter for letter in machine.letters} | added)


def difference(a: Moore, b: Moore) -> Word | None:
    """A shortest word on which the outputs differ, None counting as an output of its own."""
    if set(a.letters) != set(b.letters):
        raise InputError(f"the letters differ: {listing(a.letters)} against {listing(b.letters)}")
    b = relettered(b, {letter: letter for letter in a.letters})
    return shortest_word(
        a.letters,
        (a.initial, b.initial),
        lambda pair: zip(a.next[pair[0]], b.next[pair[1]], strict=True),
        lambda pair: a.output[pair[0]] != b.output[pair[1]],
    )


def distinguishing_word(minimal: Moore, first: int, second: int) -> Word:
    word = difference(replace(minimal, initial=first), replace(minimal, initial=second))
    assert word is not None, "distinct states of a minimal machine differ on some word"
    return word


def align(
    machine: Moore,
    letters: Sequence[str],
    has_label: Callable[[str], bool],
    identities: Sequence[str],
    source: str,
) -> Moore:
    """The minimal specification over a model's `letters`, in the model's order and spelling.

    `identities` are added where the specification never names them. Errors start with `source`.
    """
    if strangers := [letter for letter in identities if letter not in letters]:
        raise UnknownLettersError(
            f"{source}: the identity {listing(strangers[:1])} is not a letter of the model, "
            f"which has {listing(letters)}"
        )
    acts_as: dict[str, str | None] = dict.fromkeys(identities)
    respelt = {spelt or own: own for own, spelt in spellings(machine.letters, letters).items()}
    # Two spellings of one set must not hide each other.
    acts_as |= respelt if len(respelt) == len(machine.letters) else {x: x for x in machine.letters}
    if set(acts_as) != set(letters):
        lacking = [letter for letter in acts_as if letter not in letters]
        raise UnknownLettersError(f"{source}: {_letter_mismatch(list(acts_as), letters)}", lacking)
    machine = minimise(relettered(machine, {letter: acts_as[letter] for letter in letters}))

    if foreign := [label for label in machine.labels if not has_label(label)]:
        raise UnknownLettersError(
            f"{source}: the labels do not match: the specification has {listing(machine.labels)}, "
            f"and the model lacks {listing(foreign)}"
        )
    with errors_in(source):
        for letter in identities:
            require_identity(machine, letter)
    return machine


def _letter_mismatch(ours: Sequence[str], theirs: Sequence[str]) -> str:
    shared = set(ours) & set(theirs)
    only_ours = [letter for letter in ours if letter not in shared]
    only_theirs = [letter for letter in theirs if letter not in shared]
    message = "the letters do not match: " + "; ".join(
        f"only the {side} has {listing(names)}"
        for side, names in (("specification", only_ours), ("model", only_theirs))
        if names
    )
    if shared:
        message += f"; both have {listing([letter for letter in theirs if letter in shared])}"
    if not only_ours and len(only_theirs) == 1:
        message += f". If {listing(only_theirs)} should change nothing, name it with --identity"
    return message


def require_identity(minimal: Moore, letter: str) -> None:
    moved = next((q for q in range(minimal.size) if minimal.step(q, letter) != q), None)
    if moved is None:
        return
    before = word_between(minimal.letters, minimal.next, minimal.initial, moved)
    after = distinguishing_word(minimal, moved, minimal.step(moved, letter))
    without, including = (
        listing([" ".join(word)]) if word else "the empty word"
        for word in ((*before, *after), (*before, letter, *after))
    )
    raise InputError(
        f"{listing([letter])} is no identity of the specification, "
        f"whose outputs on {without} and on {including} differ"
    )


def listing(names: Iterable[str]) -> str:
    quoted = [json_string(name) for name in names]
    hidden = len(quoted) - _MOST_NAMES_SHOWN
    return ", ".join(quoted[:_MOST_NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")
