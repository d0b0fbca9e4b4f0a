"""Complete deterministic Moore machines."""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from rncproof.errors import InputError

_MOST_SHOWN_TRANSITIONS = 40


@dataclass(frozen=True)
class Moore:
    """`next[q][i]` follows state q on `letters[i]`; an output of None means "any"."""

    letters: tuple[str, ...]
    initial: int
    next: tuple[tuple[int, ...], ...]
    output: tuple[str | None, ...]

    def __post_init__(self) -> None:
        # A list would leave the machine mutable, and unequal to the same machine made of tuples.
        object.__setattr__(self, "letters", tuple(self.letters))
        object.__setattr__(self, "next", tuple(map(tuple, self.next)))
        object.__setattr__(self, "output", tuple(self.output))
        self._check_letters()
        self._check_transitions()
        self._check_outputs()

    def __repr__(self) -> str:
        """A small machine in full, and of a large one only the sizes."""
        if self.size * len(self.letters) > _MOST_SHOWN_TRANSITIONS:
            return f"<Moore: {self.size:,} states by {len(self.letters):,} letters>"
        return (
            f"Moore(letters={self.letters!r}, initial={self.initial}, next={self.next}, "
            f"output={self.output!r})"
        )

    @property
    def size(self) -> int:
        return len(self.next)

    @property
    def is_acceptor(self) -> bool:
        return set(self.output) <= {"0", "1"}

    def column(self, letter: str) -> int:
        """The letter's position in `letters`, and so in each row of `next`."""
        try:
            return self._columns[letter]
        except KeyError:
            raise InputError(f"{letter!r} is not a letter of the automaton") from None

    def step(self, state: int, letter: str) -> int:
        return self.next[state][self.column(letter)]

    def follow(self, state: int, letters: Iterable[str]) -> int:
        for letter in letters:
            state = self.step(state, letter)
        return state

    def state_after(self, letters: Iterable[str]) -> int:
        return self.follow(self.initial, letters)

    def output_on(self, letters: Iterable[str]) -> str | None:
        return self.output[self.state_after(letters)]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {letter: i for i, letter in enumerate(self.letters)}

    def _check_letters(self) -> None:
        if not self.letters:
            raise InputError("letters: an automaton needs at least one letter")
        for i, letter in enumerate(self.letters):
            if not isinstance(letter, str) or not letter:
                raise InputError(
                    f"letters[{i}]: a letter is a non-empty string, not {_shown(letter)}"
                )
        for i, letter in enumerate(self.letters):
            if self._columns[letter] != i:
                raise InputError(f"letters[{i}]: {letter!r} is listed more than once")

    def _check_transitions(self) -> None:
        if not self.next:
            raise InputError("next: an automaton needs at least one state")
        self._check_state(self.initial, "initial")
        for q, row in enumerate(self.next):
            if len(row) != len(self.letters):
                raise InputError(
                    f"next[{q}]: expected one state per letter ({len(self.letters)}), "
                    f"found {len(row)}"
                )
            # Whole rows first: tables can have millions of entries.
            if set(map(type, row)) != {int} or min(row) < 0 or max(row) >= self.size:
                for i, target in enumerate(row):
                    self._check_state(target, f"next[{q}][{i}]")

    def _check_state(self, state: object, place: str) -> None:
        if type(state) is not int or not 0 <= state < self.size:
            raise InputError(
                f"{place}: a state is an integer from 0 to {self.size - 1}, not {_shown(state)}"
            )

    def _check_outputs(self) -> None:
        if len(self.output) != self.size:
            raise InputError(
                f"output: expected one label per state ({self.size}), found {len(self.output)}"
            )
        for q, label in enumerate(self.output):
            if label is not None and not isinstance(label, str):
                raise InputError(f"output[{q}]: a label is a string or null, not {_shown(label)}")


def _shown(value: object) -> str:
    """A wrong value in the words of JSON, which is where such values come from."""
    if isinstance(value, Fraction):
        return "a number with a point or an exponent"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return reprlib.repr(value)
