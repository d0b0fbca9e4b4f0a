"""One time limit for a whole job, which the job need not look at.

Searches watch the `deadline` and end in good order. Whatever still runs a little after it (an
import, an automaton's construction, the checker) is stopped from outside, as Ctrl-C would stop it.
"""

import ctypes
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from types import FrameType
from typing import TypeVar

from rncproof.errors import InputError, UndecidedError

T = TypeVar("T")

# What is left for checking a result that comes at the deadline: seconds, or a share of the limit.
_LEAST_GRACE, _SHARE_OF_GRACE = 0.6, 0.08
# The job may catch the exception, or be in a place where it is lost, such as a `__del__`.
_REPEAT_SECONDS = 0.3
_POLL_SECONDS = 0.02
_STUCK_SECONDS = 0.25

_CURRENT: ContextVar["TimeLimit | None"] = ContextVar("time limit", default=None)
_WHEN_STUCK: ContextVar[Callable[["TimeLimit"], None] | None] = ContextVar("stuck", default=None)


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
        # What the job last said that it was doing, and what it wants returned if it is stopped.
        self.stage = ""
        self.kept: object = None

    def run(self, job: Callable[[], T]) -> T:
        """The job's result, or `TimeLimitError`. It runs in this thread, and should write no file.

        Only Python code can be stopped: one long call into C, or a blocked read, ends first.
        """
        handler = _WHEN_STUCK.get()
        alarm = _Alarm(self.stop, None if handler is None else partial(handler, self))
        try:
            return copy_context().run(self._under, alarm, job)
        except alarm.signal:
            raise self.error() from None
        finally:
            alarm.cancel()  # Again, as an exception may have cut the first one short.

    def error(self) -> TimeLimitError:
        return TimeLimitError(f"stopped at the limit of {self.seconds:g} s; try a longer --timeout")

    def _under(self, alarm: "_Alarm", job: Callable[[], T]) -> T:
        _CURRENT.set(self)
        _WHEN_STUCK.set(None)  # Only the outermost limit may end more than its job.
        try:
            alarm.start(sys._getframe())
            return job()
        finally:
            alarm.cancel()


@contextmanager
def when_stuck(handler: Callable[[TimeLimit], None] | None) -> Iterator[None]:
    """Another thread calls `handler` if a job of this block is late and cannot be stopped."""
    token = _WHEN_STUCK.set(handler)
    try:
        yield
    finally:
        _WHEN_STUCK.reset(token)


def is_watched() -> bool:
    return _WHEN_STUCK.get() is not None


def current_limit() -> TimeLimit | None:
    """The innermost limit whose job is running."""
    return _CURRENT.get()


def current_deadline() -> float:
    limit = current_limit()
    return math.inf if limit is None else limit.deadline


class _Alarm:
    """Raises `signal` in the thread that made it.

    SIGALRM would serve only the main thread, not on Windows, and may be the caller's own.
    """

    def __init__(self, when: float, stuck: Callable[[], None] | None) -> None:
        # No `except Exception` of the job catches it, nor the handler of a limit within the job.
        self.signal: type[BaseException] = type("TimeIsUp", (BaseException,), {})
        self._when, self._stuck, self._target = when, stuck, threading.get_ident()
        self._cancelled, self._firing = threading.Event(), threading.Lock()

    def start(self, base: FrameType) -> None:
        threading.Thread(target=self._watch, args=(base,), daemon=True).start()

    def cancel(self) -> None:
        """Afterwards nothing more is raised. What was under way is raised here at the latest."""
        with self._firing:
            self._cancelled.set()

    def _watch(self, base: FrameType) -> None:
        wait = self._when - time.monotonic()
        while not self._cancelled.wait(min(wait, threading.TIMEOUT_MAX)):
            with self._firing:
                if self._cancelled.is_set():
                    return
                if self._stuck is not None and time.monotonic() > self._when + _STUCK_SECONDS:
                    self._stuck()
                wait = _POLL_SECONDS
                if self._can_stop(base):
                    wait, signal = _REPEAT_SECONDS, ctypes.py_object(self.signal)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._target), signal)

    def _can_stop(self, base: FrameType) -> bool:
        """Whether the job runs, and loads no library: a half-loaded one stays broken."""
        frame = sys._current_frames().get(self._target)
        while frame is not None and frame is not base:
            if frame.f_code.co_filename.startswith("<frozen importlib"):
                return False
            frame = frame.f_back
        return frame is base
