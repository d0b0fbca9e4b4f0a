"""The cell search: one k-d tree for each automaton state, refined where outputs fail.

Cutting images at the walls copes with slow drift and with neurons that cross an unstable fixpoint.
The boxes grow in the kernel. Here it is decided how finely they are rounded, which letters are
halved, and when to give up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from rncproof.certificate.evidence import BoxInvariant, Invariant
from rncproof.network.arrays import Floats, Indices, magnitudes
from rncproof.network.dynamics import EXACT, Dynamics, Move
from rncproof.network.model import Model
from rncproof.network.program import Affine, Curve, Operation
from rncproof.network.structure import structure
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.kernel.encoding import encoded_carried_run, encoded_plain_run, flattened
from rncproof.prover.kernel.library import NativeSearch
from rncproof.prover.kernel.proof import CarriedProof
from rncproof.prover.problem import LEAST_MARGIN, FoundInvariant, SearchProblem
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work, within

_TURN = 0.005 * SECOND
_MOST_PARTS_OF_A_LETTER = 32
_FEWEST_DECIMALS, _FIRST_DECIMALS, _MOST_DECIMALS = 2, 3, 10
# Bounds get one more decimal when their rounding is to blame for this share of the failures.
_COSTLY_ROUNDING = 0.01
# The gain of a wall in the last neuron of a cascade counts for this share.
_LAST_NEURON = 0.2
# Plain boxes that would take longer to check are written as carried steps of one letter.
_SLOW_CHECK = SECOND
_LARGEST_CARRIED_WEIGHT = 1000


class _Status(IntEnum):
    GROWING, CLOSED, FAILED, HOPELESS = range(4)


class _Progress(NamedTuple):
    work: float = 0
    boxes: float = 0
    images: float = 0
    pieces: float = 0


class _Refinement(NamedTuple):
    """The best new wall's gain, the move whose own width costs most, and what rounding costs."""

    gain: float
    move: float
    cost_of_move: float
    cost_of_rounding: float


@dataclass(frozen=True)
class Cells(FoundInvariant):
    """The walls and boxes that the kernel has written in `partition`, for these `moves`."""

    problem: SearchProblem
    preferences: Floats
    moves: Sequence[Move]
    is_carried: bool
    decimals: int
    partition: Floats

    def compacted(self, budget: float) -> Work["Cells"]:
        kernel = _Kernel(self)
        yield from within(budget, kernel.merge())
        decimals = self.decimals
        while decimals > _FEWEST_DECIMALS and (yield from kernel.shorten(budget / 4)):
            decimals -= 1
        return replace(self, decimals=decimals, partition=kernel.partition())

    def written(self) -> Invariant:
        problem, no_frames = self.problem, np.zeros((0, 2, 0, 0))
        tables = problem.machine, problem.delta, self.moves, problem.dynamics.size
        carried = CarriedProof(*tables, no_frames, _Kernel(self).proof(), None).written()
        return carried if self.is_carried else BoxInvariant(carried.start, carried.boxes)


class _Kernel:
    def __init__(self, cells: Cells) -> None:
        problem, dynamics = cells.problem, cells.problem.with_moves(cells.moves)
        given = (
            encoded_carried_run(problem, cells.moves)
            if cells.is_carried
            else encoded_plain_run(problem, dynamics),
            dynamics.ceiling,
            cells.preferences,
            not cells.is_carried and _is_exact(dynamics),
            problem.ignore_empty,
            LEAST_MARGIN,
            cells.decimals,
        )
        self._search = NativeSearch("cells", np.concatenate([flattened(given), cells.partition]))
        self._letters, self.progress = dynamics.letters, _Progress()

    def grow(self, decimals: int) -> Work[_Status]:
        """From the start."""
        status = self._search.status("restart", decimals)
        while status == _Status.GROWING:
            status = self._search.status("grow", _TURN)
            yield self._new_work()
        return _Status(status)

    def refine(self) -> Work[_Refinement]:
        refinement = _Refinement(*self._search.numbers("refine").tolist())
        yield self._new_work()
        return refinement

    def wrong_word(self) -> Indices:
        """The letters on which the last refinement saw a true run go wrong, or none."""
        return self._letters[self._search.numbers("wrong_word").astype(np.intp)]

    def merge(self) -> Work[None]:
        while self._search.status("merge", _TURN):
            yield self._new_work()

    def shorten(self, budget: float) -> Work[bool]:
        closes = bool(self._search.status("shorten", budget))
        yield self._new_work()
        return closes

    def partition(self) -> Floats:
        return self._search.numbers("partition")

    def proof(self) -> Floats:
        return self._search.numbers("proof")

    def _new_work(self) -> float:
        before = self.progress.work
        self.progress = _Progress(*self._search.numbers("progress").tolist())
        return 30 + self.progress.work - before


def search_cells(confirmer: Confirmer, clock: Clock) -> Work[Cells | Witness | None]:
    problem = confirmer.true_runs.problem
    # Charged first, so a counterexample need not wait for the kernel's matrices.
    yield 1000 + 0.5 * problem.model.weight_count
    no_walls, is_carried = flattened(([], [], [])), _is_better_carried(problem, problem.delta.size)
    preferences = _preferences(problem.model)
    cells = Cells(
        problem, preferences, problem.dynamics.moves, is_carried, _FIRST_DECIMALS, no_walls
    )
    kernel, decimals = _Kernel(cells), cells.decimals
    while (status := (yield from kernel.grow(decimals))) == _Status.FAILED:
        progress = kernel.progress
        clock.status["cells"] = f"{progress.boxes:,.0f} boxes by halving"
        is_carried = is_carried or _is_better_carried(problem, progress.images)
        if not problem.affords(progress.images, progress.pieces, is_carried):
            return None
        refinement = yield from kernel.refine()
        if witness := (yield from confirmer.confirm_if_ready(kernel.wrong_word())):
            return witness
        moves = _with_halved_move(problem, cells.moves, refinement)
        is_stuck = not refinement.gain and moves is cells.moves
        if is_stuck and decimals == _MOST_DECIMALS:
            return None
        if is_stuck or refinement.cost_of_rounding > _COSTLY_ROUNDING:
            decimals = min(decimals + 1, _MOST_DECIMALS)
        if moves is not cells.moves or is_carried != cells.is_carried:
            cells = Cells(problem, preferences, moves, is_carried, decimals, kernel.partition())
            kernel = _Kernel(cells)
            yield 1000 + 0.5 * problem.model.weight_count
    if status == _Status.HOPELESS:
        return None
    return replace(cells, decimals=decimals, partition=kernel.partition())


def _preferences(model: Model) -> Floats:
    """A wall in an early neuron of a cascade also narrows all the later ones, step after step."""
    order = structure(model).order or ()
    ranks = {name: rank / len(order) for rank, name in enumerate(order)}
    return np.array([_LAST_NEURON ** ranks.get(name, 0) for name in model.coordinates])


def _is_exact(dynamics: Dynamics) -> bool:
    """Whether floats compute the images of boxes with short binary bounds without rounding."""
    numbers = [dynamics.input_boxes]
    for operation in dynamics.model.step_program.operations:
        if isinstance(operation, Curve) and operation.kind.shape != "exact":
            return False
        numbers += _numbers_of(operation)
    return dynamics.tolerance == EXACT and all((x * 1024 % 1 == 0).all() for x in numbers)


def _is_better_carried(problem: SearchProblem, images: float) -> bool:
    """Whether carried steps would be much quicker to check, and prove as much."""
    plain_work = problem.exact_step_work
    if images * plain_work <= _SLOW_CHECK or sum(problem.carried_costs()) >= plain_work:
        return False
    dynamics, margins = problem.dynamics, problem.output_margins
    # The checker would judge whole images, which is as good only if the output is linear.
    if len(margins.program.operations) > 1 or margins.table.shape[1] > 1:
        return False
    # Its rounding would lose an exact 0 or an exact count, and its numbers have a smaller range.
    first_images = dynamics.image(dynamics.first_box(), dynamics.every_move)
    operations = (*problem.model.step_program.operations, *problem.model.readout_program.operations)
    numbers = [x for operation in operations for x in _numbers_of(operation)]
    is_in_range = all(np.abs(x).max(initial=0) < _LARGEST_CARRIED_WEIGHT for x in numbers)
    return is_in_range and magnitudes(first_images).all().item() and not _is_exact(dynamics)


def _numbers_of(operation: Operation) -> list[Floats]:
    return [operation.weights.floats, operation.bias] if isinstance(operation, Affine) else []


def _with_halved_move(
    problem: SearchProblem, moves: Sequence[Move], refinement: _Refinement
) -> Sequence[Move]:
    """Halves a letter's input box if its width costs more than any wall would gain."""
    worst = int(refinement.move)
    move = moves[worst]
    parts = sum(other.letter == move.letter for other in moves)
    if refinement.cost_of_move <= 2 * refinement.gain * parts or parts >= _MOST_PARTS_OF_A_LETTER:
        return moves
    halvings = [move.halves(i) for i, (low, high) in enumerate(move.inputs) if low < high]
    if not halvings:
        return moves
    # The best halving is the one with the narrowest images of the start.
    trial = problem.with_moves([half for pair in halvings for half in pair])
    images = trial.image(trial.start_box, trial.every_move).reshape(len(halvings), -1)
    return [*moves[:worst], *halvings[int(images.sum(axis=1).argmin())], *moves[worst + 1 :]]
