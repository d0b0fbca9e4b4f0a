"""What the prover is asked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from rncproof.automata.moore import Moore

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Options:
    identities: tuple[str, ...] = ()
    ignore_empty: bool = False
    noise: Fraction = Fraction(0)
    # Instead of `noise`, about the largest that can be proved.
    largest_noise: bool = False
    float32: bool = False
    require_cascade: bool = False
    # The claim is about words of at most this many letters.
    max_length: int | None = None
    # Instead of `max_length`, as far as can be proved.
    largest_length: bool = False
    # An extracted automaton asks only about the words that this accepts.
    assumption: Moore | None = None
    timeout: float = 60.0
    seed: int = 0
    # These go into the certificate as they are.
    source: Mapping[str, Any] | None = None
    question: Mapping[str, str] = field(default_factory=dict)
