"""Moved."""

from rncproof.prover.counterexamples.runs import TrueRuns

__all__ = ["TrueRuns"]
