"""Moved."""

from rncproof.prover.boxes.anchors import search_anchors

__all__ = ["search_anchors"]
