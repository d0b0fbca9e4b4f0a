"""The compiled search with carried steps, as Python calls it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rncproof.network.arrays import Floats, Indices, Mask
from rncproof.network.dynamics import Move
from rncproof.network.model import Model
from rncproof.prover.forms.sample import FAR, NO_SAMPLE, SATURATED, Sample
from rncproof.prover.kernel.encoding import encoded_carried_run, flattened
from rncproof.prover.kernel.library import NativeSearch
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Work

# No path is carried further than this, nor so far that its generators need more bytes.
_DEEPEST, _MOST_BYTES = 40, 400_000_000
# A frame has one sum for every two coordinates, within these limits.
_FEWEST_SUMS, _MOST_SUMS = 6, 12


class Remedy(IntEnum):
    """Against a width that carrying does not lessen."""

    CEILINGS, WALLS, SLICES = range(3)


class Settings(NamedTuple):
    """`native/forms/boxes.hpp` says what they mean."""

    is_timed: bool = False
    remedy: Remedy = Remedy.CEILINGS
    first_scale: float = 0.5
    first_capacity: float = 20
    nearness: float = 1
    shrinking: float = 0.7
    stalled_size: float = 1.5
    spread_size: float = 0
    undecided_scale: float = 0.02
    room: float = 0.06
    linear_share: float = 0.7
    longest_path: float = np.inf


class Status(IntEnum):
    WORKING, REACHED_HORIZON, GAVE_UP = range(3)


class Progress(NamedTuple):
    """`length` is what the boxes prove so far, and `cost` is the checker's work for them."""

    work: float = 0
    length: float = 0
    cost: float = 0
    boxes: float = 0
    images: float = 0
    symbols: float = 0
    failures: float = 0
    outputs_in_doubt: float = 0


class Boxes(NamedTuple):
    """Those that words reach. `rates` is the most that each coordinate keeps for one letter."""

    states: Indices
    is_closed: Mask
    scales: Floats
    bounds: Floats
    rates: Floats


class Kernel:
    """One search on one problem. Its `moves` are the letters, or parts of their input boxes.

    It fits a frame to each cluster of the `sample`.
    """

    def __init__(
        self,
        problem: SearchProblem,
        moves: Sequence[Move],
        settings: Settings,
        seed: int,
        sample: Sample = NO_SAMPLE,
    ) -> None:
        self.problem, self.moves = problem, moves
        self._letters = [move.letter for move in moves]
        self._sums = min(max(_FEWEST_SUMS, problem.dynamics.size // 2), _MOST_SUMS)
        numbers = flattened(
            (
                encoded_carried_run(problem, moves),
                _deepest(problem),
                seed % 2**31,
                problem.carried_costs(),
                settings,
                _last_bounds(problem.model, settings, sample),
                [(*points.shape, points.ravel()) for points in sample.clusters],
                self._sums,
            )
        )
        self._search = NativeSearch("forms", numbers)
        self.progress = Progress()

    def advance(self, budget: float, horizon: float) -> Work[Status]:
        """Works on a proof up to `horizon`, and brings `progress` up to date."""
        status = Status(self._search.status("advance", budget, horizon))
        before = self.progress.work
        self.progress = Progress(*self._search.numbers("progress").tolist())
        yield 100 + 1.25 * (self.progress.work - before)
        return status

    def prune(self, budget: float) -> Status:
        """Works on making a proof for all lengths quicker to check."""
        return Status(self._search.status("prune", budget))

    def wrong_word(self) -> Indices:
        """The letters on which the last advance saw a true run go wrong, or none."""
        moves = self._search.numbers("wrong_word").astype(np.intp)
        return np.array(self._letters)[moves]

    def proof(self) -> Floats:
        return self._search.numbers("proof")

    def frames(self) -> Floats:
        """P and Gᵀ of each frame."""
        numbers = self._search.numbers("frames")
        return numbers.reshape(-1, 2, self._sums, self.problem.dynamics.size)

    def boxes(self) -> Boxes:
        size = self.problem.dynamics.size
        rows = self._search.numbers("boxes").reshape(-1, 3 + 3 * size)
        states, is_closed, scales = rows[:, :3].T
        bounds, rates = np.split(rows[:, 3:], [2 * size], axis=1)
        return Boxes(states.astype(np.intp), is_closed > 0, scales, bounds, rates)


def _last_bounds(model: Model, settings: Settings, sample: Sample) -> Floats:
    """For each coordinate, how far a bound may leap before it becomes absent.

    That is a last resort, since a closing gate can bring back only a finite bound.
    """
    bounds = np.full(len(model.coordinates), np.inf)
    if settings.remedy == Remedy.WALLS and not sample.clusters:
        bounds[:] = FAR
    if settings.remedy != Remedy.SLICES:
        bounds[list(sample.counters)] = SATURATED
    read = {name for part in (*model.readout, model.output) for name in part.sources}
    bounds[[name in read for name in model.coordinates]] = np.inf
    return bounds


def _deepest(problem: SearchProblem) -> int:
    """Each depth d keeps d·states generators of four bytes for each value of the step."""
    per_depth = 4 * problem.dynamics.size * problem.model.step_program.starts[-1]
    return max(1, min(_DEEPEST, int((2 * _MOST_BYTES / per_depth) ** 0.5)))
