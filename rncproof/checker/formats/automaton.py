"""The automaton (section 3)."""

from collections.abc import Collection, Iterable

from .document import read_version
from .node import Node


class Automaton:
    def __init__(self, node: Node, alphabet: Collection[str] | None = None) -> None:
        """Its letters must be those of `alphabet`, or without one, any that are distinct."""
        keys = "format", "letters", "initial", "next", "output"
        form, letters, initial, rows, labels = node.fields(*keys)
        read_version(form, "automaton")
        if alphabet is None:
            alphabet = sorted({item.string() for item in letters.items()} - {""})
        self.letters = letters.permutation(alphabet)
        self.output = [None if item.is_null() else item.string() for item in labels.items()]
        size = len(self.output)
        self.initial = initial.index(size)
        self.next: list[dict[str, int]] = []
        for row in rows.items(size):
            successors = [item.index(size) for item in row.items(len(self.letters))]
            self.next.append(dict(zip(self.letters, successors, strict=True)))

    def label(self, word: Iterable[str]) -> str | None:
        state, table = self.initial, self.next
        for letter in word:
            state = table[state][letter]
        return self.output[state]

    def moved_by(self, letter: str) -> list[int]:
        """The states that the letter does not fix: all of them, if it is no letter."""
        return [state for state, row in enumerate(self.next) if row.get(letter) != state]

    def labels(self, ignore_empty: bool) -> set[str | None]:
        """Those that it gives to some word; with `ignore_empty`, to some non-empty word."""
        return {self.output[q] for q, _ in self.product(self, ignore_empty)}

    def named_labels(self, ignore_empty: bool) -> tuple[str, ...]:
        """Those of `labels` that are not null, sorted."""
        return tuple(sorted(label for label in self.labels(ignore_empty) if label is not None))

    def product(self, other: "Automaton", ignore_empty: bool) -> set[tuple[int, int]]:
        """The pairs of states that words lead to; with `ignore_empty`, that non-empty words do."""
        pending = [(self.initial, other.initial)]
        seen = set() if ignore_empty else set(pending)
        while pending:
            q, s = pending.pop()
            new = {(self.next[q][a], other.next[s][a]) for a in self.letters} - seen
            pending += new
            seen |= new
        return seen
