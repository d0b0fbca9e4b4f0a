"""Searches with carried steps: for a full proof, and for ever longer proofs up to a length."""

from collections.abc import Iterator
from math import inf

import numpy as np

from rncproof.network.dynamics import Move, whole_letters
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.forms.kernel import Kernel, Settings, Status, checking_costs
from rncproof.prover.forms.proof import CarriedProof
from rncproof.prover.found import LongestProof, Shortfall
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work
from rncproof.words import length


def _x(**changes: float) -> np.ndarray:
    d = dict(
        hull=0,
        hsmall=0.85,
        hsettled=0.5,
        hpen=0,
        near=1,
        small=0.85,
        settled=0.6,
        new=0.6,
        cap=1.3,
        rrad=0.06,
        rscale=0.015,
        wait=2,
        leap=0.2,
        k=4,
        full=0,
        all=0,
        rrise=0,
        maxleap=6,
        lin=0.7,
        slow=0.8,
        local=0,
        floor=0.2,
        mode=1,
        fresh=0,
        debug=0,
        a=0,
        b=0,
        c=0,
        d=0,
        e=0,
        f=0,
        g=0,
        h=0,
    )
    return np.array(list((d | changes).values()), float)


# No one limit on trees suits all networks. Small trees give the proofs that are quickest to check.
SMALL_TREES = Settings(False, 20, 1.2, 0.7, 0.07, 0.5, 0.02, _x())
# For networks whose images stay wide but harmless.
LARGE_TREES = Settings(False, 80, 1.2, 0.7, 0.07, 0.5, inf, _x(cap=1e9))
_UP_TO_A_LENGTH = Settings(True, 40, 1.5, 0.4, 0.07, 0.2, 0.02, _x())

_TURN = 0.02 * SECOND
# The checker shares a proof between cores, and a search sheds boxes as it closes.
_CHECKING_BUDGETS = 3
_MOST_PARTS = 16
# A unit is slow if it keeps this share for each letter, and large beyond this bound.
_SLOW, _LARGE = 0.97, 30


def search_carried(
    confirmer: Confirmer, settings: Settings, seed: int, clock: Clock
) -> Work[CarriedProof | Witness | None]:
    """Leaves its `Shortfall` on the clock, for an answer of "unknown"."""
    problem = confirmer.true_runs.problem
    for kernel in _kernels(problem, settings, seed):
        status, described = Status.WORKING, 0.0
        while status == Status.WORKING:
            status = yield from kernel.advance(_TURN, inf)
            if status == Status.REACHED_HORIZON:
                return _proof(kernel)
            if (witness := (yield from _confirmed(kernel, confirmer))) or confirmer.has_given_up():
                return witness
            if _is_too_large(kernel):
                status = Status.GAVE_UP
            progress = kernel.progress
            clock.status["carried"] = f"{progress.boxes:,.0f} boxes with carried steps"
            if status == Status.GAVE_UP or progress.work > 1.2 * described:
                clock.shortfall, described = _shortfall(kernel, status), progress.work
    return None


def climb_carried(confirmer: Confirmer, seed: int, longest: LongestProof) -> Work[Witness | None]:
    """Offers ever longer proofs, and returns a counterexample once none can be shorter."""
    shortest: Witness | None = None
    for kernel in _kernels(confirmer.true_runs.problem, _UP_TO_A_LENGTH, seed):
        target = 1
        while not _is_too_large(kernel):
            limit = inf if longest.horizon is None else longest.horizon
            if shortest:
                limit = min(limit, length(shortest.word) - 1)
            status = yield from kernel.advance(_TURN, min(target, limit))
            if witness := (yield from _confirmed(kernel, confirmer)):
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


def _kernels(problem: SearchProblem, settings: Settings, seed: int) -> Iterator[Kernel]:
    """With whole letters first. Each later one has the letters' input boxes in smaller parts."""
    if sum(checking_costs(problem)) > problem.checking_budget / 10:
        return
    moves = whole_letters(problem.model)
    while True:
        yield Kernel(problem, moves, settings, seed)
        halves = [half for move in moves for half in _halves(move)]
        if len(halves) == len(moves) or len(halves) > _MOST_PARTS * len(problem.delta):
            return
        moves = halves


def _halves(move: Move) -> list[Move]:
    """Along its widest input, unless it is a point."""
    widths = [high - low for low, high in move.inputs]
    if not any(widths):
        return [move]
    i = widths.index(max(widths))
    (low, high), before, after = move.inputs[i], move.inputs[:i], move.inputs[i + 1 :]
    middle = (low + high) / 2
    return [Move(move.letter, (*before, half, *after)) for half in ((low, middle), (middle, high))]


def _is_too_large(kernel: Kernel) -> bool:
    return kernel.progress.cost > _CHECKING_BUDGETS * kernel.problem.checking_budget


def _confirmed(kernel: Kernel, confirmer: Confirmer) -> Work[Witness | None]:
    word = kernel.wrong_word()
    if not 0 < len(word) <= confirmer.longest or not confirmer.is_ready():
        return None
    return (yield from confirmer.confirm(word))


def _proof(kernel: Kernel) -> CarriedProof:
    problem, reach = kernel.problem, kernel.progress.length
    tables = problem.machine, problem.delta, kernel.moves, problem.dynamics.size
    return CarriedProof(*tables, kernel.proof(), None if reach == inf else int(reach))


def _shortfall(kernel: Kernel, status: Status) -> Shortfall:
    boxes, progress, names = kernel.boxes(), kernel.progress, kernel.problem.model.coordinates
    open_boxes = np.bincount(boxes.states[~boxes.is_closed], minlength=1)
    rates = boxes.rates.max(axis=0, initial=0)
    sizes = boxes.bounds.max(axis=0, initial=0).reshape(-1, 2).max(axis=1)
    slow = tuple((names[i], float(rates[i])) for i in np.argsort(-rates) if rates[i] >= _SLOW)
    large = tuple((names[i], float(sizes[i])) for i in np.argsort(-sizes) if sizes[i] >= _LARGE)
    if progress.outputs_in_doubt > progress.trees_too_large + progress.out_of_range:
        cause = "margin"
    elif large or slow:
        cause = "slow"
    elif boxes.scales.min(initial=inf) < 0.005:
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
