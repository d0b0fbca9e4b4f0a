"""Moved."""

from rncproof.prover.found import LongestProof as Ladder

__all__ = ["Ladder"]
