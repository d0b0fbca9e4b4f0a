"""Moved."""

from rncproof.prover.extraction import Extraction, Obstacle

__all__ = ["Extraction", "Obstacle"]
