"""Moved."""

from rncproof.prover.counterexamples.search import search_cycle

__all__ = ["search_cycle"]
