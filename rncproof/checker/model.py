"""The former home of `Model`."""

from .formats.model import Model

__all__ = ["Model"]
