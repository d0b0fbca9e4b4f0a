"""Moved."""

from rncproof.prover.boxes.growth import LEAST_MARGIN

__all__ = ["LEAST_MARGIN"]
