"""One neuron as text."""

from collections.abc import Sequence
from fractions import Fraction

from rncproof.exact import format_number
from rncproof.neuron import Enclosure, Fixpoint
from rncproof.report.layout import count, paragraph


def neuron_text(
    w: Fraction,
    v: Fraction | None,
    pivot: Enclosure | None,
    tipping_point: Enclosure | None,
    fixpoints: Sequence[Fixpoint],
) -> str:
    head = f"Neuron x → tanh(w·x + v) with w = {format_number(w)}"
    if pivot is None or tipping_point is None:
        lines = ["No pivots, since w ≤ 1: for every v there is one fixpoint, with digit 1."]
    else:
        lines = [
            f"Pivots:          p₊ = −p₋ {_enclosed(*pivot)}",
            f"Tipping points:  v₋ = −v₊ {_enclosed(*tipping_point)}",
            "There are three fixpoints for v₊ < v < v₋, and one for v outside [v₊, v₋].",
        ]
    if v is None:
        return paragraph(head, lines)
    rows = (f"κ = {point.digit}  x {_enclosed(point.low, point.high)}" for point in fixpoints)
    found = f"{count(len(fixpoints), 'fixpoint')} for v = {format_number(v)}"
    return f"{paragraph(head, lines)}\n{paragraph(found, rows)}"


def _enclosed(low: Fraction, high: Fraction) -> str:
    if low == high:
        return f"= {format_number(low)}"
    return f"in [{format_number(low)}, {format_number(high)}]"
