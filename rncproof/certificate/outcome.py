"""What the prover answers, and a report describes."""

from dataclasses import dataclass, field
from typing import Literal

from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.certificate.causes import Cause
from rncproof.checker import Theorem
from rncproof.words import Word

Verdict = Literal["proved", "refuted", "unknown"]


@dataclass(frozen=True)
class Outcome:
    """Unless the verdict is unknown, `certificate` is JSON text that the checker has accepted."""

    verdict: Verdict
    certificate: str | None = field(default=None, repr=False)
    theorem: Theorem | None = None
    # After "unknown" without a specification: the one that was learned, which is not proved.
    automaton: Moore | Machine | None = None
    words: tuple[Word, ...] = ()
    # Sentences for the user: the neuron at fault, why there is no cascade, what to try next.
    notes: tuple[str, ...] = ()
    # Why the last of `words` is wrong, where that is known. `notes` has its sentence.
    cause: Cause | None = None
    # The length that a proof reaches, or None for all lengths.
    max_length: int | None = None
    # Where `certificate` is a proof that goes as far as it can: the counterexample beyond it.
    refutation: "Outcome | None" = None
    # After "unknown": the best proof up to a length.
    bounded: "Outcome | None" = None
    # After "unknown": `notes` gives the cause, and the one next step that fits it.
    is_diagnosed: bool = False
    # No counterexample is shorter than the one in `words`.
    shortest: bool = False
    # False if the search found `words` to be right in its own float32 run.
    survives_rounding: bool = True
    # Whether the framework's own run of an imported network fails on `words` too; None if untried.
    holds_in_source: bool | None = None
