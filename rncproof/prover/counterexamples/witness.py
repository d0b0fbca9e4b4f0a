"""Turns a run that fails in floats into a short counterexample that the checker can confirm."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rncproof.automata.moore import Allowed, allows
from rncproof.errors import UndecidedError
from rncproof.network.arrays import Indices, as_bounds, run_starts, widths
from rncproof.network.dynamics import exact_step_work
from rncproof.network.model import Bits, Model
from rncproof.network.runs import Run, run
from rncproof.prover.counterexamples.runs import (
    CLEAR_IN_FLOAT32,
    CLEAR_IN_FLOAT64,
    TrueRuns,
    as_table,
)
from rncproof.prover.scheduling.schedule import SECOND, Work, slowed
from rncproof.words import Word, length

# The checker may round twice as far as Arb does.
SPARE_BITS = 16
_MOST_FALSE_ALARMS = 16
_LONGEST_WORD = 500_000
_LEAST_BITS, _MOST_BITS = 64, 4096
# The time of a rigorous step grows with about this power of its precision.
_COST_OF_BITS = 1.2
_SHRINKING_BUDGET = 0.25 * SECOND


@dataclass(frozen=True)
class Witness:
    """A word after which the network does not give `wanted`, and the bits that a check needs.

    `survives_rounding` is false if the claim covers float32, and a run in float32 is right.
    """

    word: Word
    precision: int
    wanted: Allowed
    survives_rounding: bool = True


def rigorous_run(model: Model, word: Word) -> Run | None:
    """By Arb. More bits cost more, so a long word or a wide network gets fewer."""
    spare = 100 * SECOND / ((1 + length(word)) * exact_step_work(model))
    bits = min(_MOST_BITS, int(_LEAST_BITS * max(1, spare) ** (1 / _COST_OF_BITS)))
    try:
        return run(model, word, max_precision=bits)
    except UndecidedError:
        return None


def _letter_work(model: Model, precision: int) -> float:
    """Roughly the microseconds that the checker needs for one letter of a counterexample."""
    in_arrays = 5 * sum(len(layer.names) for layer in model.step) + 0.01 * model.weight_count + 300
    factor: float = (precision / _LEAST_BITS) ** _COST_OF_BITS
    return factor * min(in_arrays, exact_step_work(model))


class Confirmer:
    """Each false alarm doubles the number of further alarms that are passed over.

    A word of more than `longest` letters is outside the claim, or would take too long to check.
    `fallback` is a counterexample that is slow to check, or that does not survive rounding.
    """

    def __init__(self, true_runs: TrueRuns):
        self.true_runs, problem = true_runs, true_runs.problem
        self._budget = 3 * problem.checking_budget
        affordable = int(self._budget / _letter_work(problem.model, _LEAST_BITS))
        asked = _LONGEST_WORD if problem.max_length is None else problem.max_length
        self.longest = min(affordable, asked, _LONGEST_WORD)
        self.false_alarms = self._skips = 0
        self.fallback: Witness | None = None

    def is_ready(self) -> bool:
        self._skips -= 1
        return self._skips < 0

    def has_given_up(self) -> bool:
        return self.false_alarms > _MOST_FALSE_ALARMS

    def confirm(self, moves: Indices) -> Work[Witness | None]:
        """A counterexample of at most `longest` letters, if these moves lead to one."""
        runs = self.true_runs
        margin = yield from _margin(runs, moves)
        if margin <= CLEAR_IN_FLOAT64:
            # The race is as good as won, so the other searches need not have their share.
            candidates = yield from slowed(0.05, self._improved(moves, margin))
            if len(candidates[0]) > self.longest:
                yield SECOND / 10
                return None
            for candidate in (word for word in candidates if len(word) <= self.longest):
                if (witness := (yield from _witness(runs, candidate))) is None:
                    continue
                if len(candidate) * _letter_work(runs.model, witness.precision) > 2 * self._budget:
                    self.longest = len(candidate) * 3 // 4
                elif witness.survives_rounding:
                    return witness
                self.fallback = self.fallback or witness
        self.false_alarms += 1
        self._skips = 2**self.false_alarms
        return None

    def confirm_if_ready(self, moves: Indices) -> Work[Witness | None]:
        """For an alarm that a proof search has raised. An empty word is no alarm."""
        if not 0 < len(moves) <= self.longest or not self.is_ready():
            return None
        return (yield from self.confirm(moves))

    def _improved(self, moves: Indices, margin: float) -> Work[list[Indices]]:
        """Words to confirm, the best first: short, and wrong by enough for float32 if possible."""
        runs, clearance = self.true_runs, self.true_runs.clearance
        if margin >= -clearance:
            words = [word[: max(self.longest, len(moves))] for word in _lengthened(runs, moves)]
            if (clear := (yield from _best_cut(runs, words, clearance))) is not None:
                moves, margin = clear, -math.inf
        if margin >= -clearance:
            clearance = CLEAR_IN_FLOAT64 if margin < -CLEAR_IN_FLOAT64 else 0
        shrunk = yield from _shrunk(runs, moves, clearance)
        return [moves] if shrunk is moves else [shrunk, moves]


def _margin(runs: TrueRuns, moves: Indices, float32: bool = False) -> Work[float]:
    margins = yield from slowed(0.05, runs.margins_along(moves[:, None], float32))
    return float(margins[-1, 0])


def _witness(runs: TrueRuns, moves: Indices) -> Work[Witness | None]:
    """Floats are believed if float32 and float64 clearly agree. Otherwise Arb decides."""
    points, states = runs.start(1, float32=False)
    radii, lost_bits = np.zeros_like(points), 0.0
    for done, move in enumerate(moves[:, None], 1):
        # Intervals widen with each step. Scaling them back counts the bits that a check loses.
        radii += 1e-15 * (1 + np.abs(points))
        box = as_bounds(points) + np.repeat(radii, 2, axis=1)
        radii = widths(runs.dynamics.image(box, move)) / 2
        if not (excess := radii.max() / 1e-7) <= 1:
            radii, lost_bits = radii / excess, lost_bits + math.log2(excess)
        states = runs.targets(points, states)[:, move[0]]
        points = runs.dynamics.step(points, move)
        if done % 256 == 0:
            yield 40 * runs.work(1)
    [margin], wanted = runs.margins(points, states), runs.wanted(points, states)
    if margin > CLEAR_IN_FLOAT64:
        return None
    word = runs.word(moves)
    bits = _LEAST_BITS + 1.05 * lost_bits
    precision = math.ceil(bits) if bits <= _MOST_BITS else 0
    rounded = yield from _margin(runs, moves, float32=True)
    # Intervals may widen in coordinates that do not matter. Arb finds out, where it is cheap.
    may_need_fewer = bits > 1024 and len(moves) * runs.problem.exact_step_work < SECOND
    if precision and max(margin, rounded) < -CLEAR_IN_FLOAT32 / 10 and not may_need_fewer:
        return Witness(word, precision, wanted)
    outcome = rigorous_run(runs.model, word)
    if outcome and not allows(wanted, outcome.label, bits=isinstance(runs.model.output, Bits)):
        # Arb has decided only the last label, and a machine may read them all.
        earlier = precision if runs.automaton.reads_labels else 0
        survives = rounded <= 0 or not runs.problem.tolerance.float32
        return Witness(word, max(outcome.precision + SPARE_BITS, earlier), wanted, survives)
    yield 4 * len(moves) * runs.problem.exact_step_work
    return None


def _repetitions(runs: TrueRuns, moves: Indices) -> Iterator[tuple[int, int, int]]:
    """The start, the length of the block, and the count of each power in the word."""
    start = 0
    for item in runs.word(moves):
        period = length((replace(item, count=1),))
        yield start, period, item.count
        start += period * item.count


def _lengthened(runs: TrueRuns, moves: Indices) -> Iterator[Indices]:
    """The word, and the same with more of each of its longest repetitions."""
    yield moves
    longest = sorted(_repetitions(runs, moves), key=lambda power: -power[1] * power[2])[:4]
    for start, period, count in longest:
        for more in (1, 2 + count // 16, 3 + count // 4, 4 + count):
            yield np.insert(moves, start, np.tile(moves[start : start + period], more))


def _variants(runs: TrueRuns, moves: Indices, count: int) -> list[Indices]:
    """Shorter words; then words with fewer special inputs, or with fewer changes of letter."""
    states = runs.states_along(moves)
    starts = np.flatnonzero(run_starts(moves)).tolist()
    stretches = list(zip(starts, [*starts[1:], len(moves)], strict=False))
    if len(starts) > 64:
        starts = starts[:24] + starts[24 : -24 : len(starts) // 16] + starts[-24:]
    sizes = {1, 2, 3, 4, 5, 6} | {6 << k for k in range(len(moves).bit_length())}
    deletions = {(start, start + size) for start in starts for size in sizes}
    deletions |= {(0, end) for end in starts[1:]}
    deletions |= {(start, end) for i, start in enumerate(starts) for end in starts[i + 1 : i + 9]}
    # A deletion that is a loop of the automaton is the likeliest to leave the word wrong.
    odds = {(i, j): 1 if states[i] == states[j] else 0.1 for i, j in deletions if j <= len(moves)}
    for start, period, repeats in _repetitions(runs, moves):
        fewer = (repeats >> k for k in range(repeats.bit_length()) if repeats > 3)
        odds |= {(start, start + period * blocks): 5 for blocks in fewer}
    spans = sorted(odds)
    if len(spans) > count:
        chances = np.array([odds[span] for span in spans])
        picks = runs.random.choice(len(spans), count, replace=False, p=chances / chances.sum())
        spans = [spans[i] for i in picks]
    words = [np.concatenate([moves[:start], moves[end:]]) for start, end in spans]
    for start, end in stretches[: min(32, count // 8)]:
        for move in (runs.letters[moves[start]], moves[start - 1], moves[end % len(moves)]):
            if move != moves[start]:
                words.append(moves.copy())
                words[-1][start:end] = move
    return words


def _size(runs: TrueRuns, moves: Indices) -> tuple[int, int, int]:
    return len(moves), int((moves != runs.letters[moves]).sum()), int(run_starts(moves).sum())


def _best_cut(runs: TrueRuns, words: Sequence[Indices], clearance: float) -> Work[Indices | None]:
    """The shortest and plainest prefix of these words that is wrong by at least `clearance`."""
    margins = yield from runs.margins_along(as_table(words), clearance == CLEAR_IN_FLOAT32)
    wrong = (margins <= -clearance).T
    cuts = [word[: at.argmax()] for word, at in zip(words, wrong, strict=True) if at.any()]
    return min(cuts, key=lambda cut: _size(runs, cut), default=None)


def _shrunk(runs: TrueRuns, moves: Indices, clearance: float) -> Work[Indices]:
    """Greedy: tries many variants side by side. Each letter saved is one less to check."""
    budget = _SHRINKING_BUDGET
    while budget > 0:
        count = max(16, int(budget / 5 / (runs.work(1000) / 1000 * (len(moves) + 1))))
        words = [moves, *_variants(runs, moves, count)]
        best = yield from _best_cut(runs, words, clearance)
        budget -= len(moves) * runs.work(len(words)) + 10 * len(words)
        if best is not None and _size(runs, best) < _size(runs, moves):
            # A word that still shrinks fast is worth more effort.
            budget += (len(moves) - len(best)) * runs.work(len(words)) * 4
            moves = best
        elif len(words) <= count or (budget := budget / 2) < _SHRINKING_BUDGET / 4:
            break
    return moves
