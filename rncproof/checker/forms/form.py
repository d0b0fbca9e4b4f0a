"""Affine forms, and the operations on one form."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import Rejected
from ..numerals import decimal
from .fixed import RANGE_BITS, U, mid_rad


@dataclass(slots=True)
class Form:
    """Holds v when low ≤ v·U ≤ high and |v·U − centre − Σ generatorᵢ·εᵢ| ≤ error."""

    low: int
    high: int
    centre: int
    generators: Sequence[int]
    error: int
    size: int = field(init=False)
    spread: int = field(init=False)  # Σ |generatorᵢ|.
    packed: dict[int, int] = field(default_factory=dict, compare=False)  # See `packing.py`.

    def __post_init__(self) -> None:
        self.size = max(-self.low, self.high)
        self.spread = sum(map(abs, self.generators))

    def widened(self, by: int) -> "Form":
        if by == 0:
            return self
        return Form(self.low - by, self.high + by, self.centre, self.generators, self.error + by)

    def tightened(self) -> "Form":
        radius = self.error + self.spread
        low, high = max(self.low, self.centre - radius), min(self.high, self.centre + radius)
        return Form(low, high, self.centre, self.generators, self.error)

    def in_range(self, what: str) -> "Form":
        """The rule `range`."""
        reach = max(self.size, abs(self.centre) + self.spread + self.error)
        if reach >= U << RANGE_BITS:
            raise Rejected("range", f"the form of {what} reaches {decimal(reach, U)} ≥ 2^30")
        return self


def form_of(low: int, high: int, symbols: int) -> Form:
    """An interval as a form."""
    centre, error = mid_rad(low, high)
    return Form(low, high, centre, [0] * symbols, error)


def renewed(state: Sequence[Form]) -> list[Form]:
    """Each coordinate's error becomes the generator of a symbol of its own."""
    forms = []
    for i, form in enumerate(state):
        fresh = [0] * len(state)
        fresh[i] = form.error
        forms.append(Form(form.low, form.high, form.centre, [*form.generators, *fresh], 0))
    return forms
