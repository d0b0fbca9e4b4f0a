"""Learns a network's automaton: Angluin's L*, with Rivest and Schapire's use of counterexamples."""

from collections.abc import Sequence

import numpy as np

from rncproof.automata.moore import Moore
from rncproof.network.arrays import Floats
from rncproof.prover.extraction.oracle import Oracle
from rncproof.prover.scheduling.schedule import Work

MOST_STATES = 1000
_TEST_WORDS, _TEST_LETTERS = 256, 16


class Learner:
    """A state is a true state of the network; its row is its outputs after each suffix."""

    def __init__(self, oracle: Oracle, root: Sequence[int], exempt_root: bool):
        self.oracle, self.root, self.exempt_root = oracle, list(root), exempt_root
        self.suffixes: list[list[int]] = [[]]
        self.access: list[list[int]] = [self.root]
        self.points = oracle.dynamics.start
        self.rows: list[tuple[str | None, ...]] = []
        self.next: list[tuple[int, ...]] = []

    def _rows(self, points: Floats) -> Work[list[tuple[str | None, ...]]]:
        columns = []
        for suffix in self.suffixes:
            columns.append((yield from self.oracle.outputs(points, suffix)))
        return list(zip(*columns, strict=True))

    def hypothesis(self) -> Work[Moore | None]:
        """Closes the table. None if that takes too many states."""
        dynamics, letters = self.oracle.dynamics, self.oracle.model.letters
        if not self.rows:
            self.points = yield from self.oracle.after(self.points, self.root)
        self.rows = yield from self._rows(self.points)
        first = int(self.exempt_root)
        numbers = {row: state for state, row in enumerate(self.rows) if state >= first}
        self.next = []
        while (done := len(self.next)) < len(self.rows):
            if len(self.rows) > MOST_STATES:
                return None
            images = dynamics.step(self.points[done:], dynamics.every_move).swapaxes(0, 1)
            images = images.reshape(-1, dynamics.size)
            targets, new = [], []
            for index, row in enumerate((yield from self._rows(images))):
                if row not in numbers:
                    numbers[row] = len(self.rows)
                    source, letter = divmod(index, len(letters))
                    self.rows.append(row)
                    self.access.append([*self.access[done + source], letter])
                    new.append(index)
                targets.append(numbers[row])
            self.points = np.concatenate([self.points, images[new]])
            self.next += map(tuple, np.reshape(targets, (-1, len(letters))).tolist())
        outputs = [None] * first + [row[0] for row in self.rows[first:]]
        return Moore(letters, 0, tuple(self.next), tuple(outputs))

    def word_without_output(self) -> list[int] | None:
        states = range(self.exempt_root, len(self.rows))
        return next((self.access[state] for state in states if self.rows[state][0] is None), None)

    def words_told_apart(self, letter: int) -> list[list[int]]:
        """Two words with different outputs that differ in this letter only, if there are any."""
        for state, successors in enumerate(self.next):
            rows = zip(self.suffixes, self.rows[state], self.rows[successors[letter]], strict=True)
            for suffix, without, with_letter in rows:
                if without != with_letter:
                    return [[*self.access[state], *middle, *suffix] for middle in ([], [letter])]
        return []

    def random_test(self, random: np.random.Generator) -> Work[list[int] | None]:
        """A word on which the hypothesis is wrong, among random walks from all its states."""
        dynamics, table = self.oracle.dynamics, np.array(self.next)
        outputs = np.array([row[0] for row in self.rows], dtype=object)
        first = np.resize(np.arange(len(table)), max(_TEST_WORDS, len(table)))
        walks = random.integers(table.shape[1], size=(_TEST_LETTERS, len(first)))
        points, states = self.points[first], first
        for done, moves in enumerate(walks, 1):
            points, states = dynamics.step(points, moves), table[states, moves]
            wrong = np.flatnonzero(outputs[states] != np.array(self.oracle.label(points), object))
            yield dynamics.work(len(points)) + len(points)
            if len(wrong):
                access = self.access[first[wrong[0]]][len(self.root) :]
                return [*access, *walks[:done, wrong[0]].tolist()]
        return None

    def refine(self, word: Sequence[int]) -> Work[bool]:
        """Adds the suffix at which the hypothesis goes wrong. False if floats see no difference."""
        states = [0]
        for letter in word:
            states.append(self.next[states[-1]][letter])

        def resumed(i: int) -> Work[list[str | None]]:
            return self.oracle.outputs(self.points[states[i]][None], word[i:])

        low, high = 0, len(word)
        truth = yield from resumed(low)
        if truth == (yield from resumed(high)):
            return False
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if (yield from resumed(middle)) == truth else (low, middle)
        if (suffix := list(word[high:])) in self.suffixes:
            return False
        self.suffixes.append(suffix)
        return True
