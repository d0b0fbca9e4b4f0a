"""Moved."""

from rncproof.prover.lengths import decide_up_to, until_high_enough

__all__ = ["decide_up_to", "until_high_enough"]
