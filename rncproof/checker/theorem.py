"""The facts that a valid certificate establishes."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal


@dataclass(frozen=True)
class Theorem:
    """What a valid certificate establishes. The three options are the certificate's."""

    verdict: Literal["proved", "refuted"]
    states: int | None
    boxes: int | None
    cascade_states: int | None
    margin: Fraction | None
    noise: Fraction
    float32: bool
    ignore_empty: bool
    identity: str | None
    assumptions: tuple[str, ...]
    outputs: tuple[str | None, ...]  # The network's, on each witness word.
    expected: str | None  # The automaton's label on a single witness word.
    labelled: Literal["all", "some", "none"] = "all"  # The words whose label is not null.
    noise_used: Fraction = Fraction(0)  # The most that a witness word moves a coordinate by.

    def sentences(self) -> list[str]:
        from .wording import sentences  # Here, so that no rule depends on it.

        return sentences(self)

    def statement(self) -> str:
        return " ".join(self.sentences())
