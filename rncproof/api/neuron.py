"""One neuron's pivots, tipping points and fixpoints."""

from dataclasses import dataclass
from fractions import Fraction

from rncproof.api.sources import Number, exact_number
from rncproof.errors import InputError
from rncproof.exact import format_number, shortened
from rncproof.neuron import Enclosure, Fixpoint, fixpoints, pivot, tipping_point
from rncproof.report.layout import count
from rncproof.report.neuron import neuron_text

MAX_DIGITS = 1000


@dataclass(frozen=True)
class Neuron:
    """x ↦ tanh(wx + v). `str` gives what the command prints.

    `pivot` encloses p₊ = −p₋ and `tipping_point` encloses v₋ = −v₊; both are None for w ≤ 1.
    `fixpoints` increase, and there are none without `v`.
    """

    w: Fraction
    v: Fraction | None
    pivot: Enclosure | None
    tipping_point: Enclosure | None
    fixpoints: tuple[Fixpoint, ...]

    def __str__(self) -> str:
        return neuron_text(self.w, self.v, self.pivot, self.tipping_point, self.fixpoints)

    def __repr__(self) -> str:
        head = f"Neuron w = {shortened(format_number(self.w))}"
        if self.v is None:
            return f"<{head}>"
        found = count(len(self.fixpoints), "fixpoint")
        return f"<{head}, v = {shortened(format_number(self.v))}: {found}>"

    def _repr_svg_(self) -> str:
        from rncproof.report.neuron_picture import neuron_svg

        return neuron_svg(self.w, self.v, self.pivot, self.tipping_point, self.fixpoints)


def describe_neuron(w: Number, v: Number | None = None, *, digits: int = 20) -> Neuron:
    """Rigorous enclosures, none wider than 10^-digits, for the weight w ≥ 0 and the input v."""
    if not 0 <= digits <= MAX_DIGITS:
        raise InputError(f"digits: expected an integer from 0 to {MAX_DIGITS:,}, not {digits}")
    weight = exact_number(w, "w")
    drive = None if v is None else exact_number(v, "v")
    points = () if drive is None else fixpoints(weight, drive, digits)
    return Neuron(weight, drive, pivot(weight, digits), tipping_point(weight, digits), points)
