"""The former home of `load`."""

from .formats.document import load

__all__ = ["load"]
