"""Moved."""

from rncproof.prover.counterexamples.search import search_counterexample

__all__ = ["search_counterexample"]
