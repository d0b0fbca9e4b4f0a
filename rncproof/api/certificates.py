"""Moved to `check`."""

from rncproof.api.check import Speller

__all__ = ["Speller"]
