"""Moved to `certify`."""

from rncproof.api.certify import search_options

__all__ = ["search_options"]
