"""Moved: import these from `rncproof`."""

from rncproof.api.models import convert, save_model

__all__ = ["convert", "save_model"]
