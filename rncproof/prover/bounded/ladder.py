"""The longest proof so far, which the searches for proofs up to a length share."""

from rncproof.prover.found import FoundInvariant
from rncproof.prover.scheduling.schedule import Clock


class Ladder:
    """A proof need not go beyond `horizon`, which may come closer while the searches run."""

    def __init__(self, horizon: int | None, clock: Clock):
        self.horizon, self._clock = horizon, clock
        self.best: FoundInvariant | None = None

    @property
    def reach(self) -> float:
        """The length that `best` proves: −1 without one, and ∞ for a full proof."""
        if self.best is None:
            return -1
        return float("inf") if self.best.max_length is None else self.best.max_length

    @property
    def is_high_enough(self) -> bool:
        return self.reach >= (float("inf") if self.horizon is None else self.horizon)

    def offer(self, found: FoundInvariant) -> None:
        if found.max_length is None or found.max_length > self.reach:
            self.best = found
        if found.max_length == self.reach:
            self._clock.status["length"] = f"an unchecked proof up to length {self.reach:,}"
