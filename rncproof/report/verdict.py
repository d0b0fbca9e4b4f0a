"""Verdicts: what is now known, and what to do next."""

from collections.abc import Sequence
from pathlib import Path

from rncproof.certificate.outcome import Outcome
from rncproof.checker import Theorem
from rncproof.report.layout import paragraph
from rncproof.report.theorem import assumed, claim, evidence
from rncproof.words import Word, format_word


def outcome_text(outcome: Outcome, assumptions: Sequence[str], path: Path | None) -> str:
    """What `certify` says."""
    head, *details = *outcome_lines(outcome), *assumed(assumptions)
    if path is not None:
        details.append(f"Certificate: {path} (checked)")
    return paragraph(f"{outcome.verdict.upper()}  {head}", details)


def outcome_lines(outcome: Outcome) -> list[str]:
    """The finding, and then its details."""
    theorem = outcome.theorem
    if theorem is None:
        return ["neither a proof nor a counterexample was found.", *outcome.notes]
    if theorem.verdict == "proved":
        return [*claim(theorem), *evidence(theorem), *outcome.notes]
    return [*_refutation(theorem, outcome.words), *outcome.notes]


def _refutation(theorem: Theorem, words: Sequence[Word]) -> list[str]:
    said = [
        f"{_after(word)} the network {'has no output' if label is None else f'says {label}'}"
        for word, label in zip(words, theorem.outputs, strict=True)
    ]
    if len(said) == 2:
        return [f"{theorem.identity} is no identity letter:", f"{said[0]},", f"{said[1]}."]
    verb = " says" if theorem.outputs[0] is None else ""
    return [f"{said[0]} and the specification{verb} {theorem.expected}."]


def _after(word: Word) -> str:
    return f'after "{format_word(word)}"' if word else "on the empty word"
