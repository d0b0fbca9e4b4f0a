"""Searches that share the time, in an order that does not depend on the clock.

A search is a generator that yields the work it has just done, in roughly microseconds, as
estimated from array sizes. So the same input gives the same result on any machine.
"""

import math
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from rncproof.prover.options import Progress
from rncproof.time_limit import current_deadline

T = TypeVar("T")
Work = Generator[float, None, T]
SECOND = 1e6


class OutOfTimeError(Exception):
    """The deadline has passed."""


@dataclass
class _Record:
    """What the copies of a clock share: when the user last had news, and the search so far."""

    reported: float
    work: float = 0.0
    shortfall: Any = None


class Clock:
    """The deadline, and the line that tells the user what is going on.

    Within a `TimeLimit`, whose time may have begun earlier, the deadline is no later than its.
    """

    def __init__(self, timeout: float = math.inf, progress: Progress | None = None):
        self._record = _Record(time.monotonic())
        # What each search says of itself.
        self.status: dict[str, str] = {}
        self._deadline = min(self._record.reported + timeout, current_deadline())
        self._timeout, self._progress = timeout, progress

    @property
    def work(self) -> float:
        return self._record.work

    @property
    def shortfall(self) -> Any:
        """What the search for a proof still lacks, as it last said; or None."""
        return self._record.shortfall

    @shortfall.setter
    def shortfall(self, shortfall: Any) -> None:
        self._record.shortfall = shortfall

    def sparing(self, share: float) -> "Clock":
        """A clock that leaves this share of the remaining time. Its work counts here too."""
        return self.until(self._deadline - share * (self._deadline - time.monotonic()))

    def until(self, deadline: float) -> "Clock":
        """A clock with another deadline, in `time.monotonic`. Its work counts here too."""
        other = copy(self)
        other._deadline = deadline
        return other

    def for_worker(self) -> "Clock":
        """A new clock with the same deadline, which can be sent to another process."""
        return Clock(self._timeout).until(self._deadline)

    def tick(self) -> None:
        now = time.monotonic()
        if now > self._deadline:
            raise OutOfTimeError
        if self._progress and self.status and now > self._record.reported + 0.2:
            self._record.reported = now
            self._progress(self.summary())

    def is_nearly_over(self) -> bool:
        return time.monotonic() > self._deadline - self._timeout / 5

    def announce(self, text: str) -> None:
        if self._progress:
            self._progress(text)

    def summary(self) -> str:
        return "; ".join(self.status.values())

    def finish(self, work: Work[T]) -> T:
        with closing(work):
            while True:
                self.tick()
                try:
                    self._record.work += next(work)
                except StopIteration as stop:
                    result: T = stop.value
                    return result


def slowed(factor: float, work: Work[T]) -> Work[T]:
    """Overstates the work, which gives a search less of a race."""
    while True:
        try:
            yield factor * next(work)
        except StopIteration as stop:
            result: T = stop.value
            return result


def within(budget: float, work: Work[T]) -> Work[T | None]:
    """The result of `work`, or None once it has used its budget."""
    with closing(work):
        while budget > 0:
            try:
                done = next(work)
            except StopIteration as stop:
                result: T = stop.value
                return result
            budget -= done
            yield done
    return None


def race(searches: Sequence[Work[T | None]], delays: Sequence[float] = ()) -> Work[T | None]:
    """Gives each search an equal share until one finds something, or all give up.

    A search with a delay counts as having done that much work already.
    """
    spent = dict.fromkeys(range(len(searches)), 0.0) | dict(enumerate(delays))
    while spent:
        turn = min(spent, key=spent.__getitem__)
        try:
            done = next(searches[turn])
        except StopIteration as stop:
            if stop.value is not None:
                result: T = stop.value
                return result
            del spent[turn]
        else:
            spent[turn] += done
            yield done
    return None


@contextmanager
def search_arithmetic() -> Iterator[None]:
    """The settings of NumPy under which every search runs, in any process.

    Our matrices are too small to gain from threads, whose number could also change a sum.
    An unbounded neuron may overflow; the searches treat what results as a failure.
    """
    with _thread_pools().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
