"""Finds about the largest noise under which a proof still goes through."""

import math
import time
from dataclasses import replace
from fractions import Fraction

from rncproof.prover.invariants.growth import Growth
from rncproof.prover.scheduling.schedule import SECOND, OutOfTimeError, Work, within
from rncproof.prover.subject import Investigation, Proof

_SMALLEST = Fraction(1, 10**9)
_LARGEST = Fraction(1000)
_CLOSE_ENOUGH = Fraction(21, 20)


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


def largest_noise(subject: Investigation, proof: Proof) -> tuple[Proof, str]:
    """Bisects, and sets the subject's noise to the best. Also returns a sentence on the bound."""
    clock, noiseless = subject.clock, subject.options
    proved, failed, refuted = Fraction(0), None, False
    budget = 0.6 * SECOND + 2 * clock.work
    # Some time must be left for the cascade.
    deadline = clock.deadline
    clock.deadline -= 0.15 * (deadline - time.monotonic())
    try:
        while (attempt := _next_attempt(proved, failed)) is not None:
            subject.options = replace(noiseless, noise=attempt)
            clock.status["noise"] = f"noise {float(attempt):g}"
            search: Work[object] = subject.decide(proof.automaton)
            found = clock.finish(within(budget, search))
            if isinstance(found, Growth):
                proved, proof = attempt, replace(proof, growth=found)
            else:
                failed, refuted = attempt, found is not None
        note = "More noise was not tried."
        if failed is not None:
            note = f"Noise {float(failed):g} is {'refuted' if refuted else 'not proved'}."
    except OutOfTimeError:
        note = "The time ran out, so more noise may be provable."
    clock.deadline, subject.options = deadline, replace(noiseless, noise=proved)
    return proof, note
