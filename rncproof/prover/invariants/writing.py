"""Moved."""

from rncproof.prover.boxes.invariant import written_bounds

__all__ = ["written_bounds"]
