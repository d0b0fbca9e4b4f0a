"""Moved to `models`."""

from rncproof.api.models import model_from_weights

__all__ = ["model_from_weights"]
