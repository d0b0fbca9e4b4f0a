"""True runs in floats: the moves that they use, and their words."""

from collections.abc import Sequence
from copy import copy
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from rncproof.network.arrays import Floats, Indices, Mask
from rncproof.network.evaluate.dynamics import EXACT, Dynamics, Move, midpoints, point
from rncproof.network.evaluate.margins import Labeller, OutputMargins
from rncproof.network.evaluate.sums import FloatSum
from rncproof.network.model import Model
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Work
from rncproof.words import Power, Word, compress

# Below this many values in a step, single precision saves little, and might miss a delicate drift.
_WIDE = 30
# Weights outside this range might overflow, or cancel in more bits than there are.
_LARGEST_WEIGHT = 1e3
# Values in one slice of a batch: few enough for the processor's cache.
_SLICE = 120_000
_CORNERS_OF_A_LETTER = 16


class QuickSteps:
    """Wide networks may run in float32. What that suggests must be tried again in float64."""

    def __init__(self, dynamics: Dynamics, allow_float32: bool):
        circuit = dynamics.circuit
        sums = {b: stage for b, stage in circuit.stages.items() if isinstance(stage, FloatSum)}
        arrays = [a for stage in sums.values() for a in (stage.offsets, *stage.weights.values())]
        self.is_single = (
            allow_float32
            and circuit.cost >= _WIDE
            and all(np.abs(array).max(initial=0) < _LARGEST_WEIGHT for array in arrays)
        )
        self._type: type[Any] = np.float32 if self.is_single else np.float64
        self._dynamics = copy(dynamics)
        self._dynamics.circuit = copy(circuit)
        self._dynamics.circuit.stages = {**circuit.stages, **{b: self._cast(sums[b]) for b in sums}}
        self.start: Floats = dynamics.start.astype(self._type)
        self._rows = max(16, _SLICE // circuit.cost)
        self._call_work = 5.0 * len(circuit.stages) + 2
        weights = sum(array.size for array in arrays)
        self._point_work = (0.0016 * circuit.cost + 2e-5 * weights) * (1 if self.is_single else 3)

    def _cast(self, stage: FloatSum) -> FloatSum:
        weights = {block: matrix.astype(self._type) for block, matrix in stage.weights.items()}
        return FloatSum(
            stage.operator, weights, stage.offsets.astype(self._type), stage.spreads, {}
        )

    def step(self, points: Floats, moves: Indices) -> Floats:
        """Each point takes its own move."""
        if len(points) <= self._rows:
            return self._dynamics.step(points, moves).astype(self._type, copy=False)
        parts = (slice(i, i + self._rows) for i in range(0, len(points), self._rows))
        return np.concatenate([self.step(points[part], moves[part]) for part in parts])

    def successors(self, points: Floats) -> Floats:
        """Row m·len(points) + i is point i after move m."""
        every = self._dynamics.every_move
        reached = np.empty((len(every), *points.shape), self._type)
        rows = max(16, self._rows // len(every))
        for i in range(0, len(points), rows):
            reached[:, i : i + rows] = self._dynamics.step(points[i : i + rows], every)
        return reached.reshape(-1, points.shape[1])

    def work(self, count: int) -> float:
        """Roughly the microseconds that one step of `count` points takes."""
        return self._call_work * (1 + count // self._rows) + self._point_work * count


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


class Oracle:
    """Knows each letter at its midpoint, and the special inputs and noise of `steps`."""

    def __init__(self, model: Model, steps: Sequence[Power] = ()):
        self.model = model
        self.powers = list(dict.fromkeys([*map(Power, model.letters), *steps]))
        special = [
            Move(model.letters.index(p.letter), point(p.input or model.midpoint(p.letter)), p.noise)
            for p in self.powers[len(model.letters) :]
        ]
        self.dynamics = Dynamics(model, midpoints(model) + special)
        self.label = Labeller(model)

    def moves(self, steps: Sequence[Power]) -> list[int]:
        index = {power: move for move, power in enumerate(self.powers)}
        return [index[step] for step in steps]

    def after(self, points: Floats, moves: Sequence[int]) -> Work[Floats]:
        trail = np.array(moves, dtype=np.intp)[:, None]
        for first in range(0, len(trail), 256):
            for move in trail[first : first + 256]:
                points = self.dynamics.step(points, move)
            yield len(trail[first : first + 256]) * self.dynamics.work(len(points))
        return points

    def outputs(self, points: Floats, moves: Sequence[int]) -> Work[list[str | None]]:
        return self.label((yield from self.after(points, moves)))

    def output(self, moves: Sequence[int]) -> Work[str | None]:
        return (yield from self.outputs(self.dynamics.start, moves))[0]
