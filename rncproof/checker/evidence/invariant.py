"""What each kind of invariant provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

from ..arithmetic.network import Network
from ..means import Means
from .length import Exit


class Findings(NamedTuple):
    """The fields of `Theorem` with these names."""

    boxes: int
    margin: Fraction | None
    images: int
    depth: int


class Invariant(ABC):
    """An invariant as it is written."""

    @abstractmethod
    def numbers(self) -> Iterator[Fraction]:
        """All that the scale of the states must express."""

    @abstractmethod
    def exits(self) -> tuple[list[Exit], list[list[Exit]]]:
        """Where the paths from the start end, and those from each box."""

    @abstractmethod
    def check(self, network: Callable[[], Network], means: Means) -> Findings:
        """The rules `start`, `step` and `output`. `network` makes the arithmetic of section 5."""
