"""True runs in floats: the moves that they use, and the records that lead back to their words."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from rncproof.network.arrays import Floats, Indices
from rncproof.network.evaluate.dynamics import EXACT, Dynamics, Move, midpoints, point
from rncproof.network.evaluate.margins import OutputMargins
from rncproof.prover.problem import SearchProblem
from rncproof.words import Power, Word, compress

_CORNERS_OF_A_LETTER = 16


def _corners(problem: SearchProblem, letter: int, random: np.random.Generator) -> list[Move]:
    """Extreme inputs and noise: all the combinations if they are few, or else a sample."""
    box = problem.model.alphabet[problem.model.letters[letter]]
    noise = problem.tolerance.noise
    choices = [sorted(set(ends)) for ends in box]
    choices += [[-noise, noise]] * len(problem.model.state) if noise else []
    free = sum(len(choice) > 1 for choice in choices)
    corners: Sequence[tuple[Fraction, ...]]
    if 2**free <= _CORNERS_OF_A_LETTER:
        corners = list(product(*choices)) if free else []
    else:
        picks = random.integers(2, size=(_CORNERS_OF_A_LETTER, len(choices)))
        picks[:2] = [[0], [1]]
        corners = [tuple(c[-pick] for c, pick in zip(choices, row, strict=True)) for row in picks]
    return [Move(letter, point(c[: len(box)]), c[len(box) :] or None) for c in corners]


def as_table(trails: Sequence[Indices]) -> Indices:
    """One trail in each row, padded with at least one −1."""
    table = np.full((len(trails), 1 + max(map(len, trails))), -1)
    for row, trail in zip(table, trails, strict=True):
        row[: len(trail)] = trail
    return table


class TrueRuns:
    """Runs the exact network on concrete moves. Move i < |Σ| is letter i at its midpoint."""

    def __init__(self, problem: SearchProblem, seed: int):
        self.problem, self.random = problem, np.random.default_rng(seed)
        moves = midpoints(problem.model)
        moves += [move for i in range(len(moves)) for move in _corners(problem, i, self.random)]
        self.dynamics, self.output_margins = problem.dynamics, problem.output_margins
        if problem.tolerance != EXACT or len(moves) > len(problem.model.letters):
            self.dynamics = Dynamics(problem.model, moves)
            self.output_margins = OutputMargins(problem.model, problem.outputs)
        self.delta = problem.delta[self.dynamics.letters]

    def after(self, points: Floats, states: Indices, trail: Indices) -> tuple[Floats, Indices]:
        for move in trail[:, None]:
            points, states = self.dynamics.step(points, move), self.delta[move, states]
        return points, states

    def margins_along(self, words: Indices) -> Floats:
        """margins[t, w]: that after t steps of word w. The move −1 pads a word and does nothing."""
        points = np.repeat(self.dynamics.start, len(words), axis=0)
        states = np.full(len(words), self.problem.initial)
        margins, waiting = [], [(points, states)]
        for moves in words.T:
            points = np.where(moves[:, None] < 0, points, self.dynamics.step(points, moves))
            states = np.where(moves < 0, states, self.delta[moves, states])
            if len(waiting) * len(words) > 4096:
                margins.append(self._margins(waiting))
                waiting = []
            waiting.append((points, states))
        return np.concatenate([*margins, self._margins(waiting)]).reshape(-1, len(words))

    def _margins(self, batches: Sequence[tuple[Floats, Indices]]) -> Floats:
        points, states = zip(*batches, strict=True)
        return self.output_margins.margins(np.concatenate(points), np.concatenate(states))

    def word(self, trail: Indices) -> Word:
        model = self.problem.model
        powers = []
        for index, move in enumerate(self.dynamics.moves):
            letter, vector = model.letters[move.letter], tuple(low for low, _ in move.inputs)
            plain = index < len(model.letters) or vector == model.midpoint(letter)
            powers.append(Power(letter, 1, None if plain else vector, move.noise))
        return compress([powers[move] for move in trail])


class States(NamedTuple):
    """Each is its `parent` record after `steps` moves that cycle through `block`."""

    points: Floats
    labels: Indices
    margins: Floats
    parent: Indices
    block: Indices
    steps: Indices
    depth: Indices

    def only(self, which: Indices) -> "States":
        return States(*(column[which] for column in self))  # type: ignore[arg-type]

    @staticmethod
    def joined(batches: Sequence["States"]) -> "States":
        return States(*(np.concatenate(column) for column in zip(*batches, strict=True)))


class Records:
    """The way back from recorded states to the start, whose parent is −1."""

    def __init__(self) -> None:
        self._batches: list[tuple[Indices, Indices, Indices]] = []
        self._count = 0

    def add(self, states: States) -> Indices:
        self._batches.append((states.parent, states.block, states.steps))
        self._count += len(states.parent)
        return np.arange(self._count - len(states.parent), self._count)

    def trail(self, states: States, which: int) -> Indices:
        parent, block, steps = (np.concatenate(c) for c in zip(*self._batches, strict=True))
        parts = [np.resize(states.block[which], states.steps[which])]
        record = states.parent[which]
        while record >= 0:
            parts.append(np.resize(block[record], steps[record]))
            record = parent[record]
        return np.concatenate(parts[::-1])
