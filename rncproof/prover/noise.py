"""Finds about the largest noise under which a proof still goes through."""

import math
from dataclasses import replace
from fractions import Fraction

from rncproof.prover.found import FoundInvariant
from rncproof.prover.investigation import Investigation, Proof
from rncproof.prover.scheduling.schedule import SECOND, OutOfTimeError, Work, within

_SMALLEST = Fraction(1, 10**9)
_LARGEST = Fraction(1000)
_CLOSE_ENOUGH = Fraction(21, 20)
_SHARE_FOR_THE_CASCADE = 0.15


def _two_digits(value: float) -> Fraction:
    return Fraction(f"{value:.1e}")


def _next_attempt(proved: Fraction, failed: Fraction | None) -> Fraction | None:
    if failed is None:
        attempt = 4 * proved if proved else Fraction(1, 10)
        return attempt if attempt <= _LARGEST else None
    if not proved:
        return failed / 10 if failed > _SMALLEST else None
    attempt = _two_digits(math.sqrt(proved * failed))
    return attempt if proved < attempt < failed and failed > _CLOSE_ENOUGH * proved else None


def largest_noise(investigation: Investigation, proof: Proof) -> tuple[Proof, str]:
    """Bisects from a proof without noise. Gives the best proof, and a sentence on its bound."""
    clock = investigation.clock.sparing(_SHARE_FOR_THE_CASCADE)
    failed, refuted = None, False
    budget = 0.6 * SECOND + 2 * clock.work
    try:
        while (attempt := _next_attempt(proof.noise, failed)) is not None:
            clock.status["noise"] = f"noise {float(attempt):g}"
            search: Work[object] = investigation.decide(proof.automaton, attempt, clock)
            found = clock.finish(within(budget, search))
            if isinstance(found, FoundInvariant):
                proof = replace(proof, invariant=found, noise=attempt)
            else:
                failed, refuted = attempt, found is not None
        note = "More noise was not tried."
        if failed is not None:
            note = f"Noise {float(failed):g} is {'refuted' if refuted else 'not proved'}."
    except OutOfTimeError:
        note = "The time ran out, so more noise may be provable."
    return proof, note
