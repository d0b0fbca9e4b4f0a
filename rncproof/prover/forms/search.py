"""Searches with carried steps: for a full proof, and for ever longer proofs up to a length."""

from collections.abc import Iterator
from itertools import chain, islice
from math import inf

import numpy as np

from rncproof.network.dynamics import Move, whole_letters
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.forms.kernel import Kernel, Remedy, Settings, Status
from rncproof.prover.forms.sample import NO_SAMPLE, RANGE, Sample, draw_sample
from rncproof.prover.kernel.proof import CarriedProof
from rncproof.prover.problem import Cause, LongestProof, SearchProblem, Shortfall
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work
from rncproof.words import length

# No one setting suits all networks. Small trees give the proofs that are quickest to check.
SMALL_TREES = Settings(nearness=0.7)
# With frames an image lands sooner, so trees are smaller still.
WITH_FRAMES = Settings(nearness=0.7, first_capacity=10, room=0.04, linear_share=0.55)
# For networks with slow units, or whose images stay wide but harmless.
WITH_WALLS = Settings(remedy=Remedy.WALLS, first_capacity=50, stalled_size=2, undecided_scale=inf)
# Near an unstable fixpoint an image spreads however small its box, so it may land as it is.
WITH_SPREADING = WITH_WALLS._replace(spread_size=8)
# Where states draw apart, a smaller box has as large a tree. So few boxes fail by their trees.
WITH_SLICES = WITH_FRAMES._replace(
    remedy=Remedy.SLICES, first_scale=0.4, first_capacity=200, stalled_size=1
)
# A box that fails wastes all that came after it, so these start small and shrink fast.
_UP_TO_A_LENGTH = Settings(is_timed=True, first_scale=0.2, first_capacity=40, shrinking=0.4)
# Rounding errors grow with the number of symbols, so a head that magnifies them needs short paths.
_SHORT_PATHS = Settings(
    is_timed=True, first_scale=1e-9, first_capacity=inf, room=0.005, longest_path=3
)

_TURN = 0.02 * SECOND
# The checker shares a proof between cores, and a search sheds boxes as it closes.
_CHECKING_BUDGETS = 3.5
# A round of pruning takes about as long as it saves of one check, so quick proofs do without. A
# second round saves less, and is for the slowest.
_WORTH_PRUNING = SECOND / 2, 20 * SECOND
_MOST_PARTS = 16
# A unit is slow if it keeps this share for each letter, and large beyond this bound.
_SLOW, _LARGE = 0.97, 30
_TINY = 0.005


def search_carried(
    confirmer: Confirmer,
    settings: Settings,
    seed: int,
    clock: Clock,
    sample: Sample = NO_SAMPLE,
) -> Work[CarriedProof | Witness | None]:
    """Leaves its `Shortfall` on the clock, for an answer of "unknown"."""
    problem = confirmer.true_runs.problem
    yield _set_up_work(problem)
    for kernel in _kernels(problem, settings, seed, sample):
        status, described = Status.WORKING, 0.0
        while status == Status.WORKING:
            status = yield from kernel.advance(_TURN, inf)
            if status == Status.REACHED_HORIZON:
                yield from _prune(kernel, clock)
                return _proof(kernel)
            witness = yield from confirmer.confirm_if_ready(kernel.wrong_word())
            if witness or confirmer.has_given_up():
                return witness
            if _is_too_large(kernel):
                status = Status.GAVE_UP
            progress = kernel.progress
            clock.status["carried"] = f"{progress.boxes:,.0f} boxes with carried steps"
            if status == Status.GAVE_UP or progress.work > 1.2 * described:
                clock.shortfall, described = _shortfall(kernel), progress.work
    return None


def search_framed(
    confirmer: Confirmer, settings: Settings, seed: int, clock: Clock
) -> Work[CarriedProof | Witness | None]:
    sample = yield from draw_sample(confirmer.true_runs)
    return (yield from search_carried(confirmer, settings, seed, clock, sample))


def climb_carried(confirmer: Confirmer, seed: int, longest: LongestProof) -> Work[Witness | None]:
    """Offers ever longer proofs, and returns a counterexample once none can be shorter."""
    problem = confirmer.true_runs.problem
    shortest: Witness | None = None
    yield _set_up_work(problem)
    kernels = _kernels(problem, _UP_TO_A_LENGTH, seed)
    for kernel in chain(kernels, islice(_kernels(problem, _SHORT_PATHS, seed), 1)):
        target = 1
        while True:
            if _is_too_large(kernel):
                return None
            limit = inf if longest.horizon is None else longest.horizon
            if shortest:
                limit = min(limit, length(shortest.word) - 1)
            status = yield from kernel.advance(_TURN, min(target, limit))
            if witness := (yield from confirmer.confirm_if_ready(kernel.wrong_word())):
                shortest, confirmer.longest = witness, length(witness.word) - 1
            elif status == Status.GAVE_UP:
                break
            elif status == Status.REACHED_HORIZON:
                if kernel.progress.length > max(longest.reach, 0):
                    longest.offer(proof := _proof(kernel))
                    yield len(proof.numbers) / 50
                if kernel.progress.length == inf:
                    return None
                target = int(kernel.progress.length * 1.1) + 1
            if shortest and length(shortest.word) <= longest.reach + 1:
                return shortest
    return None


def _set_up_work(problem: SearchProblem) -> float:
    """It is counted beforehand, so that a quick refutation of a wide network need not wait."""
    return 2000 + problem.model.weight_count


def _kernels(
    problem: SearchProblem, settings: Settings, seed: int, sample: Sample = NO_SAMPLE
) -> Iterator[Kernel]:
    """With whole letters first. Each later one has the letters' input boxes in smaller parts."""
    if sum(problem.carried_costs()) > problem.checking_budget / 10:
        return
    moves = whole_letters(problem.model)
    while True:
        yield Kernel(problem, moves, settings, seed, sample)
        parts = [part for move in moves for part in _parts(move)]
        if len(parts) == len(moves) or len(parts) > _MOST_PARTS * len(problem.delta):
            return
        moves = parts


def _parts(move: Move) -> list[Move]:
    """Its halves along its widest input, unless it is a point."""
    widths = [high - low for low, high in move.inputs]
    return move.halves(widths.index(max(widths))) if any(widths) else [move]


def _is_too_large(kernel: Kernel) -> bool:
    return kernel.progress.cost > _CHECKING_BUDGETS * kernel.problem.checking_budget


def _prune(kernel: Kernel, clock: Clock) -> Work[None]:
    """It counts as no work, so that a proof never loses a race or a budget by being pruned."""
    rounds = sum(kernel.progress.cost > least for least in _WORTH_PRUNING)
    for _ in range(rounds):
        clock.status["carried"] = "pruning the proof"
        while not clock.is_nearly_over() and kernel.prune(_TURN) == Status.WORKING:
            yield 0


def _proof(kernel: Kernel) -> CarriedProof:
    problem, reach = kernel.problem, kernel.progress.length
    tables = problem.machine, problem.delta, kernel.moves, problem.dynamics.size
    return CarriedProof(
        *tables, kernel.frames(), kernel.proof(), None if reach == inf else int(reach)
    )


def _shortfall(kernel: Kernel) -> Shortfall:
    boxes, progress, names = kernel.boxes(), kernel.progress, kernel.problem.model.coordinates
    open_boxes = np.bincount(boxes.states[~boxes.is_closed], minlength=1)
    rates = boxes.rates.max(axis=0, initial=0)
    sizes = boxes.bounds.max(axis=0, initial=0).reshape(-1, 2).max(axis=1)
    sizes[sizes > RANGE] = inf
    slow = tuple((names[i], float(rates[i])) for i in np.argsort(-rates) if rates[i] >= _SLOW)
    large = tuple((names[i], float(sizes[i])) for i in np.argsort(-sizes) if sizes[i] >= _LARGE)
    # Large boxes leave outputs in doubt even where the margin is wide.
    is_tiny = not len(boxes.states) or boxes.scales.min() < _TINY
    cause: Cause
    if is_tiny and progress.outputs_in_doubt >= progress.failures / 2:
        cause = "margin"
    elif large or slow:
        cause = "slow"
    elif is_tiny:
        cause = "contraction"
    else:
        cause = "size" if _is_too_large(kernel) else "time"
    return Shortfall(
        cause=cause,
        boxes=len(boxes.states),
        closed_boxes=int(boxes.is_closed.sum()),
        open_states=tuple(int(q) for q in np.argsort(-open_boxes, kind="stable") if open_boxes[q]),
        slow_units=slow,
        large_units=large,
    )
