"""True runs in floats: the moves that they use, and their words."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import product

import numpy as np

from rncproof.network.arrays import Floats, Indices, Mask
from rncproof.network.evaluate.dynamics import EXACT, Dynamics, Move, midpoints, point
from rncproof.network.evaluate.margins import OutputMargins
from rncproof.prover.counterexamples.quick import QuickSteps
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Work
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

    @cached_property
    def quick(self) -> QuickSteps:
        return QuickSteps(self.dynamics, allow_float32=True)

    @cached_property
    def precise(self) -> QuickSteps:
        return QuickSteps(self.dynamics, allow_float32=False)

    @cached_property
    def into_sink(self) -> Mask:
        """For each move and state of the automaton, whether it enters a state that none leaves."""
        sinks = (self.delta == np.arange(self.delta.shape[1])).all(axis=0)
        enters: Mask = sinks[self.delta] & ~sinks
        return enters

    def margin_work(self, count: int) -> float:
        circuit = self.output_margins.circuit
        return 15 + 5 * len(circuit.stages) + count * (0.1 + 0.001 * circuit.cost)

    def after(self, points: Floats, states: Indices, trail: Indices) -> tuple[Floats, Indices]:
        for move in trail[:, None]:
            points, states = self.dynamics.step(points, move), self.delta[move, states]
        return points, states

    def margins_along(self, words: Indices) -> Floats:
        """margins[t, w]: that after t steps of word w. The move −1 pads a word and does nothing."""
        work = self.margins_in_turns(words, self.precise)
        while True:
            try:
                next(work)
            except StopIteration as stop:
                margins: Floats = stop.value
                return margins

    def margins_in_turns(self, words: Indices, quick: QuickSteps) -> Work[Floats]:
        """As `margins_along`, for a search that shares the time."""
        points = np.repeat(quick.start, len(words), axis=0)
        states = np.full(len(words), self.problem.initial)
        margins, waiting = [], [(points, states)]
        shortest = int((words >= 0).cumprod(axis=1).sum(axis=1).min())
        for place, moves in enumerate(words.T):
            if len(waiting) * len(words) > 1024:
                margins.append(self._margins(waiting))
                yield len(waiting) * (quick.work(len(words)) + 6) + self.margin_work(
                    len(margins[-1])
                )
                waiting = []
            reached, successors = quick.step(points, moves), self.delta[moves, states]
            if place >= shortest:
                idle = moves < 0
                reached[idle], successors[idle] = points[idle], states[idle]
            points, states = reached, successors
            waiting.append((points, states))
        yield len(waiting) * (quick.work(len(words)) + 6)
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
