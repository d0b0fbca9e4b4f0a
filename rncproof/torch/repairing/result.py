"""What `repair` answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from rncproof.api.certify import Result
from rncproof.report.layout import printable
from rncproof.torch.repairing.wiring import flattened


@dataclass(frozen=True, kw_only=True, repr=False)
class Repaired(Result):
    """Proved, with `model` the repaired network; or unknown, with nothing changed or written."""

    # Of training. With 0 the network was proved as it was.
    steps: int = 0
    # The Euclidean length of the change of all weights over that of the old ones, if proved.
    moved: float | None = None
    largest_change: float | None = None
    # The repaired network's file.
    output: Path | None = None
    # For a state dict or checkpoint that was given as an object: its repaired copy.
    state_dict: Any = None

    def __str__(self) -> str:
        text = super().__str__()
        return text if self.output is None else f"{text}\nWrote {printable(str(self.output))}."


def distances(old: Sequence[Tensor], new: Sequence[Tensor]) -> tuple[float, float]:
    """`moved` and `largest_change`."""
    entries = flattened(old)
    change = flattened(new) - entries
    return float(change.norm()) / (float(entries.norm()) or 1), max(
        change.abs().tolist(), default=0.0
    )
