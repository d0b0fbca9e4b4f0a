"""Moved to `evidence`."""

from rncproof.prover.cascade.evidence import unproved_cascade

__all__ = ["unproved_cascade"]
