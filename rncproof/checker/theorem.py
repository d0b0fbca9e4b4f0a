"""The facts that a valid certificate establishes."""

import warnings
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
    same_letters: bool = False  # The two witness words are two runs on one word.
    # For a proof: those that the specification, or without one the automaton, gives to some word.
    labels: tuple[str, ...] = ()
    bitwise: bool = False  # The output of a proof's model is `bits`.
    max_length: int | None = None  # A proof covers words of at most so many letters; None is all.
    images: int | None = None  # The leaves of a proof's step trees, open ones apart.
    depth: int | None = None  # The most letters that it reads without landing in a box.
    # With a circuit in place of the automaton, `states` and `boxes` are None, and these are not.
    latches: int | None = None
    rules: int | None = None  # The circuit's outputs.

    @property
    def only_label(self) -> str | None:
        """If the specification is constant over the model's letters, its label."""
        return self.labels[0] if len(self.labels) == 1 else None

    def __repr__(self) -> str:
        length = "" if self.max_length is None else f" up to length {self.max_length}"
        return f"<Theorem {self.verdict}{length}>"

    def __bool__(self) -> bool:
        if self.verdict == "refuted":
            message = 'a refutation is true as a Boolean; test `verdict == "proved"` instead'
            warnings.warn(message, stacklevel=2)
        return True

    def sentences(self) -> list[str]:
        from .wording import sentences  # Here, so that no rule depends on it.

        return sentences(self)

    def statement(self) -> str:
        return " ".join(self.sentences())
