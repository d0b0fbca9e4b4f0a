"""What the prover is asked."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Options:
    identity: str | None = None
    ignore_empty: bool = False
    noise: Fraction = Fraction(0)
    float32: bool = False
    require_cascade: bool = False
    timeout: float = 60.0
    seed: int = 0
    # Instead of `noise`, about the largest that can be proved.
    largest_noise: bool = False
