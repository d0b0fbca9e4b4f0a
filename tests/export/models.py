"""Moved to `tests.network.models`."""

from tests.network.models import true_values as values_after

__all__ = ["values_after"]
