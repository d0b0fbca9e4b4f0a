"""Moved."""

from rncproof.prover.lengths import decide_up_to
from rncproof.prover.lengths import until_horizon as until_high_enough

__all__ = ["decide_up_to", "until_high_enough"]
