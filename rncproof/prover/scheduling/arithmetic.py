"""Moved to `schedule`."""

from rncproof.prover.scheduling.schedule import search_arithmetic

__all__ = ["search_arithmetic"]
