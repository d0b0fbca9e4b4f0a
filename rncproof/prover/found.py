"""What a search hands over when it has a proof, and when it has none."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf
from typing import Literal

from rncproof.certificate.evidence import Invariant
from rncproof.prover.scheduling.schedule import Clock, Work


class FoundInvariant(ABC):
    """An invariant that holds in floats. It must be picklable, as it may come from a worker."""

    @property
    def max_length(self) -> int | None:
        """The length up to which it holds, or None if it has no open leaf."""
        return None

    @property
    def precision(self) -> int:
        """The bits that the checker needs for it."""
        return 64

    @abstractmethod
    def compacted(self, budget: float) -> Work["FoundInvariant"]:
        """A smaller one that proves as much, for about `budget` of work."""

    @abstractmethod
    def written(self) -> Invariant: ...


class LongestProof:
    """What the searches for proofs up to a length share.

    A proof need not go beyond `horizon`, which may come closer while they run.
    """

    def __init__(self, horizon: int | None, clock: Clock):
        self.horizon, self._clock = horizon, clock
        self.best: FoundInvariant | None = None

    @property
    def reach(self) -> float:
        """The length that `best` proves: −1 without one, and ∞ for a full proof."""
        if self.best is None:
            return -1
        return inf if self.best.max_length is None else self.best.max_length

    @property
    def reaches_horizon(self) -> bool:
        return self.reach >= (inf if self.horizon is None else self.horizon)

    def offer(self, found: FoundInvariant) -> None:
        if found.max_length is None or found.max_length > self.reach:
            self.best = found
        if found.max_length == self.reach:
            self._clock.status["length"] = f"an unchecked proof up to length {self.reach:,}"


# The boxes were converging; their proof would take too long to check; units are slow or count;
# outputs stay in doubt; or nearby states do not draw together.
Cause = Literal["time", "size", "slow", "margin", "contraction"]


@dataclass(frozen=True)
class Shortfall:
    """How near a search came to a proof, and what held it back. Each list has the worst first."""

    cause: Cause
    boxes: int
    closed_boxes: int
    open_states: tuple[int, ...]
    # Each with the share that it keeps for a letter, or with the bound that it has reached.
    slow_units: tuple[tuple[str, float], ...]
    large_units: tuple[tuple[str, float], ...]
