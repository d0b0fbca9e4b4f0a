"""Moved."""

from rncproof.prover.lengths import LargestLength as Meeting

__all__ = ["Meeting"]
