"""Searches with carried steps: for a full proof, and for ever longer proofs up to a length."""

import numpy as np

from rncproof.prover.bounded.ladder import Ladder
from rncproof.prover.carried.anchors import START
from rncproof.prover.carried.closure import ANY_LENGTH, Closure, Turn
from rncproof.prover.carried.metric import measure
from rncproof.prover.carried.temper import HASTY, Temper
from rncproof.prover.carried.writing import CarriedBoxes, finding
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Clock, Work
from rncproof.words import length


def search_carried(
    confirmer: Confirmer, temper: Temper, seed: int, clock: Clock
) -> Work[CarriedBoxes | Witness | None]:
    if (closure := (yield from _begin(confirmer.true_runs.problem, temper, seed))) is None:
        return None
    while (turn := (yield from closure.turn(ANY_LENGTH))) is not Turn.CLOSED:
        clock.status["carried"] = closure.summary()
        witness = yield from _confirmed(closure, confirmer)
        if witness or turn is Turn.HOPELESS or confirmer.has_given_up():
            return witness
    return finding(closure, ANY_LENGTH)


def climb_carried(confirmer: Confirmer, seed: int, ladder: Ladder) -> Work[Witness | None]:
    """Offers proofs to the ladder, and returns a counterexample once none can be shorter."""
    if (closure := (yield from _begin(confirmer.true_runs.problem, HASTY, seed))) is None:
        return None
    shortest: Witness | None = None
    proved = 0
    while proved < ANY_LENGTH:
        limits = [proved + 1 + proved // 16, ladder.horizon, shortest and length(shortest.word) - 1]
        horizon = min(limit for limit in limits if isinstance(limit, int))
        turn = yield from closure.turn(horizon)
        if turn is Turn.CLOSED:
            proved = ANY_LENGTH if closure.length >= ANY_LENGTH else horizon
            if proved > ladder.reach and proved:
                ladder.offer(finding(closure, proved))
            yield 1000 + 0.5 * closure.forest.images.sum()
        if closure.wrong_word is not None and len(closure.wrong_word) > 2 * horizon + 8:
            closure.wrong_word = None
        witness = yield from _confirmed(closure, confirmer)
        if witness and (shortest is None or length(witness.word) < length(shortest.word)):
            shortest, confirmer.longest = witness, length(witness.word) - 1
        if shortest and length(shortest.word) <= ladder.reach + 1:
            return shortest
        if turn is Turn.HOPELESS:
            break
    return None


def _begin(problem: SearchProblem, temper: Temper, seed: int) -> Work[Closure | None]:
    """None if the output at the start is in doubt, which no tree can mend."""
    # Freeing one large array makes glibc keep the memory of smaller ones, which halves our time.
    np.empty(31_000_000, np.uint8)
    closure = Closure(problem, (yield from measure(problem, seed)), temper)
    start, label = closure.anchors.bounds[[START]], closure.anchors.labels[[START]]
    return closure if problem.output_margins.box_margins(start, label)[0] > 1e-5 else None


def _confirmed(closure: Closure, confirmer: Confirmer) -> Work[Witness | None]:
    word, closure.wrong_word = closure.wrong_word, None
    return (
        (yield from confirmer.confirm(word)) if word is not None and confirmer.is_ready() else None
    )
