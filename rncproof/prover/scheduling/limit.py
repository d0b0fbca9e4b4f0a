"""Moved to `rncproof.time_limit`."""

from rncproof.time_limit import TimeLimit, TimeLimitError, current_deadline, current_limit

__all__ = ["TimeLimit", "TimeLimitError", "current_deadline", "current_limit"]
