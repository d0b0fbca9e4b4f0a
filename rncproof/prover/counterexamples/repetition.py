"""Experiments on the longest repetition in a word: what if some states stood still during it?"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from rncproof.network.arrays import Floats, Mask
from rncproof.network.model import Model
from rncproof.prover.extraction.oracle import Oracle
from rncproof.prover.scheduling.schedule import Work
from rncproof.words import Group, Word, length, steps


class Repetition:
    """The word is `head`, then `count` times `block`, then `tail`; all three are lists of moves."""

    def __init__(self, model: Model, word: Word, place: int):
        item = word[place]
        self.oracle, self.count = Oracle(model, list(steps(word))), item.count
        self.word: Word = (replace(item, count=1),)
        self.head, self.block, self.tail = (
            self.oracle.moves(list(steps(part)))
            for part in (word[:place], self.word, word[place + 1 :])
        )
        if isinstance(item, Group):
            self.word = item.word

    @staticmethod
    def longest_in(model: Model, word: Word) -> "Repetition | None":
        repeated = [(length((item,)), i) for i, item in enumerate(word) if item.count >= 3]
        return Repetition(model, word, max(repeated)[1]) if repeated else None

    def in_rounds(self, period: int) -> "Repetition":
        """The same word, with `period` blocks as one."""
        rounds = copy(self)
        rounds.count, spare = divmod(self.count, period)
        rounds.head, rounds.block = self.head + self.block * spare, self.block * period
        return rounds

    def after(self, count: int) -> Work[Floats]:
        return self.oracle.after(self.oracle.dynamics.start, self.head + self.block * count)

    def holding(self, state: Floats, held: Mask, count: int) -> Work[Floats]:
        """For each row of `held`, the state after `count` more blocks that keep those still."""
        points = np.repeat(state, len(held), axis=0)
        for _ in range(count):
            points = np.where(held, state, (yield from self.oracle.after(points, self.block)))
        return points

    def outputs(self, points: Floats) -> Work[Sequence[str | None]]:
        return self.oracle.outputs(points, self.tail)
