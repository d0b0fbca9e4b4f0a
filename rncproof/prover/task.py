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
    identities: tuple[str, ...] = ()
    # The claim is about words of at most this many letters.
    max_length: int | None = None
    # Instead of `max_length`, as far as can be proved.
    largest_length: bool = False

    def __post_init__(self) -> None:
        if self.identity is not None and not self.identities:
            object.__setattr__(self, "identities", (self.identity,))
