"""Searches with carried steps: for a full proof, and for ever longer proofs up to a length."""

import numpy as np

from rncproof.prover.bounded.ladder import Ladder
from rncproof.prover.carried.anchors import START
from rncproof.prover.carried.closure import Closure
from rncproof.prover.carried.draft import ANY_LENGTH, Draft
from rncproof.prover.carried.layers import Layers
from rncproof.prover.carried.metric import measure
from rncproof.prover.carried.stepping import LEAST_MARGIN
from rncproof.prover.carried.temper import Temper
from rncproof.prover.carried.writing import CarriedBoxes, finding
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Clock, Work
from rncproof.words import length


def search_carried(
    confirmer: Confirmer, temper: Temper, seed: int, clock: Clock
) -> Work[CarriedBoxes | Witness | None]:
    if (draft := (yield from _begin(confirmer.true_runs.problem, seed))) is None:
        return None
    closure = Closure(draft, temper)
    while draft.length < ANY_LENGTH:
        has_hope = yield from closure.turn()
        clock.status["carried"] = f"{len(draft.reached):,} boxes with carried steps"
        witness = yield from _confirmed(draft, confirmer)
        if witness or not has_hope or confirmer.has_given_up():
            return witness
    return finding(draft)


def climb_carried(confirmer: Confirmer, seed: int, ladder: Ladder) -> Work[Witness | None]:
    """Offers proofs to the ladder, and returns a counterexample once none can be shorter."""
    if (draft := (yield from _begin(confirmer.true_runs.problem, seed))) is None:
        return None
    layers, has_hope = Layers(draft), True
    shortest: Witness | None = None
    while has_hope and draft.length < ANY_LENGTH:
        has_hope = yield from layers.turn()
        if has_hope and draft.length > max(ladder.reach, 0):
            ladder.offer(finding(draft))
            yield len(draft.forest.leaves())
        if witness := (yield from _confirmed(draft, confirmer)):
            shortest, confirmer.longest = witness, length(witness.word) - 1
        if shortest and length(shortest.word) <= ladder.reach + 1:
            return shortest
    return None


def _begin(problem: SearchProblem, seed: int) -> Work[Draft | None]:
    """None if the output at the start is in doubt, which no tree can mend."""
    # Freeing one large array makes glibc keep the memory of smaller ones, which halves our time.
    np.empty(31_000_000, np.uint8)
    draft = Draft(problem, (yield from measure(problem, seed)))
    start, label = draft.anchors.bounds[[START]], draft.anchors.labels[[START]]
    return draft if problem.output_margins.box_margins(start, label)[0] > LEAST_MARGIN else None


def _confirmed(draft: Draft, confirmer: Confirmer) -> Work[Witness | None]:
    word, draft.wrong_word = draft.wrong_word, None
    if word is None or len(word) > confirmer.longest or not confirmer.is_ready():
        return None
    return (yield from confirmer.confirm(word))
