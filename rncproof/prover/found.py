"""What a search hands over when it has a proof."""

from abc import ABC, abstractmethod

from rncproof.certificate.contents import Invariant
from rncproof.prover.scheduling.schedule import Work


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
