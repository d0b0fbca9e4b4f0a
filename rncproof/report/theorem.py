"""A theorem as lines of text."""

from collections.abc import Iterable
from decimal import ROUND_FLOOR, Context
from fractions import Fraction

from rncproof.checker import Theorem
from rncproof.report.layout import count, paragraph


def theorem_text(theorem: Theorem, subject: str | None = None) -> str:
    """What the checker has established, in its own words."""
    lines = [*claim(theorem), *evidence(theorem), *assumed(theorem.assumptions)]
    head, *details = lines if subject is None else [subject, *lines]
    return paragraph(f"{theorem.verdict.upper()}  {head}", details)


def claim(theorem: Theorem) -> list[str]:
    """The checker's statement, with the sentence on the cascade on a line of its own."""
    return theorem.sentences()


def evidence(theorem: Theorem) -> list[str]:
    if theorem.boxes is None:
        return []
    text = f"Invariant: {count(theorem.boxes, 'box', 'boxes')}"
    if theorem.margin is None:
        return [f"{text}."]
    return [f"{text}, with an output margin of at least {rounded_down(theorem.margin)}."]


def rounded_down(margin: Fraction) -> str:
    return f"{Context(prec=3, rounding=ROUND_FLOOR).divide(*margin.as_integer_ratio()):g}"


def assumed(assumptions: Iterable[str]) -> list[str]:
    return [f"Assumed: {sentence}" for sentence in assumptions]
