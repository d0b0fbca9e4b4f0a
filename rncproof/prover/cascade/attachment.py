"""Moved to `evidence`."""

from rncproof.prover.cascade.evidence import attach_cascade

__all__ = ["attach_cascade"]
