"""Moved."""

from rncproof.prover.counterexamples.runs import Oracle

__all__ = ["Oracle"]
