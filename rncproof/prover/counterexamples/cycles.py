"""Counterexamples from a specification that is not star-free.

Under repetitions of any word the state of an RNC₊ converges, so its output cannot follow a cycle
of the specification for ever.
"""

import numpy as np

from rncproof.automata.periodicity import find_cycle
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.scheduling.schedule import Work

_MONOID_ELEMENTS = 500


def search_cycle(confirmer: Confirmer) -> Work[Witness | None]:
    true_runs, problem = confirmer.true_runs, confirmer.true_runs.problem
    cycle = find_cycle(problem.automaton, _MONOID_ELEMENTS)
    if cycle is None:
        return None
    access, word, suffix = (
        np.array([problem.model.letters.index(letter) for letter in part], dtype=np.intp)
        for part in (cycle.access, cycle.word, cycle.suffix)
    )
    point, state = true_runs.after(true_runs.dynamics.start, np.array([problem.initial]), access)
    repeats = 0
    while repeats * len(word) < confirmer.longest:
        reached = []
        for _ in range(max(32, 2 * cycle.period)):
            reached.append((point, state))
            point, state = true_runs.after(point, state, word)
        points, states = (np.concatenate(column) for column in zip(*reached, strict=True))
        wrong = np.flatnonzero(
            true_runs.output_margins.margins(*true_runs.after(points, states, suffix)) <= 0
        )
        if len(wrong):
            trail = np.concatenate([access, np.tile(word, repeats + wrong[0]), suffix])
            return (yield from confirmer.confirm(trail))
        repeats += len(reached)
        # Charged double, since networks that are no RNC₊ may well follow the cycle.
        yield 2 * len(reached) * len(word) * (true_runs.dynamics.work(1) + 3)
    return None
