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
    activation: str,
) -> str:
    head, lines = f"Neuron x → {activation}(w·x + v) with w = {format_number(w)}", []
    if activation == "sigmoid":
        lines += [
            "In the coordinate 2x − 1 it is a tanh neuron with the weight w/4 and the input",
            "w/4 + v/2. The pivots and tipping points, and w and v beside them, are that neuron's.",
        ]
    if w < 0:
        lines.append("As w < 0, the fixpoints are those of two steps. With three, it swings.")
    if pivot is None or tipping_point is None:
        size = "|w|" if w < 0 else "w"
        lines += [f"No pivots, since {size} ≤ 1: for every v there is one fixpoint, with digit 1."]
    else:
        lines += [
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
