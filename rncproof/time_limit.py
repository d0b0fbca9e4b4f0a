"""One time limit for a whole job.

Searches end at its `deadline`, in good order. Other long loops call `check_time`. Work that can do
neither runs in a worker process, which is ended at `stop`.
"""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

from rncproof.errors import InputError, UndecidedError

P = ParamSpec("P")
T = TypeVar("T")

# What is left for checking a result that comes at the deadline: seconds, or a share of the limit.
_LEAST_GRACE, _SHARE_OF_GRACE = 0.6, 0.08

_CURRENT: ContextVar["TimeLimit | None"] = ContextVar("time limit", default=None)


class TimeLimitError(UndecidedError):
    """The job was stopped at its time limit."""


class TimeLimit:
    """`seconds` from now, or what is left of an enclosing limit if that is less."""

    def __init__(self, seconds: float) -> None:
        if not 0 <= seconds < math.inf:
            raise InputError(f"timeout: expected a finite number of seconds ≥ 0, not {seconds}")
        self.seconds = seconds
        self.deadline: float = min(time.monotonic() + seconds, current_deadline())
        self.stop: float = self.deadline + max(_LEAST_GRACE, _SHARE_OF_GRACE * seconds)

    def run(self, job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """The job's result, or `TimeLimitError`. It runs in this thread."""
        token = _CURRENT.set(self)
        try:
            return job(*args, **kwargs)
        finally:
            _CURRENT.reset(token)

    def error(self) -> TimeLimitError:
        return TimeLimitError(f"stopped at the limit of {self.seconds:g} s; try a longer --timeout")


def current_limit() -> TimeLimit | None:
    """The innermost limit whose job is running."""
    return _CURRENT.get()


def current_deadline() -> float:
    limit = current_limit()
    return math.inf if limit is None else limit.deadline


def seconds_left() -> float:
    """Until the running job is stopped."""
    limit = current_limit()
    return math.inf if limit is None else limit.stop - time.monotonic()


def check_time() -> None:
    """Raises `TimeLimitError` if the running job is past its limit."""
    limit = current_limit()
    if limit is not None and time.monotonic() > limit.stop:
        raise limit.error()
