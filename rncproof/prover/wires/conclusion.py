"""Moved."""

from rncproof.prover.signals.certify import CircuitProver

__all__ = ["CircuitProver"]
