"""Moved."""

from rncproof.prover.boxes.cells import search_cells

__all__ = ["search_cells"]
