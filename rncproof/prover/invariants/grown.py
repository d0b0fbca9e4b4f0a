"""A closed growth as the prover's finding."""

from dataclasses import dataclass, replace

from rncproof.certificate.boxes import BoxInvariant
from rncproof.prover.found import FoundInvariant
from rncproof.prover.invariants.compaction import compact
from rncproof.prover.invariants.growth import Growth
from rncproof.prover.invariants.writing import box_invariant
from rncproof.prover.scheduling.schedule import Work


@dataclass(frozen=True)
class GrownBoxes(FoundInvariant):
    growth: Growth
    ignore_empty: bool

    def compacted(self, budget: float) -> Work["GrownBoxes"]:
        return replace(self, growth=(yield from compact(self.growth, self.ignore_empty, budget)))

    def written(self) -> BoxInvariant:
        return box_invariant(self.growth, self.ignore_empty)
