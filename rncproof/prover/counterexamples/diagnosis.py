"""Moved."""

from rncproof.prover.counterexamples.causes import cause_of, diagnose

__all__ = ["cause_of", "diagnose"]
