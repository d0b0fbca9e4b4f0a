"""Moved."""

from rncproof.prover.extraction import Pair

__all__ = ["Pair"]
