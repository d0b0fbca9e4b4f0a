"""Runs a search in a second process, so that a long race uses two cores.

The winner of a race is the search that needs the least work, not the first to report. So the
result is the same with the second process as without it.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from rncproof.prover.scheduling.schedule import SECOND, Clock, Work

T = TypeVar("T")
# A picklable function that starts a search.
Recipe = Callable[[Clock], Work[T | None]]
# The work done, the status, whether the search has ended, and its result.
_Report = tuple[float, dict[str, str], bool, T | None]

# Starting a process takes about this long, which a short race should not pay.
_HEAD_START = 0.15 * SECOND
_REPORT_EVERY = 0.02 * SECOND


class _Lane(Generic[T]):
    """A search, the work that it has done, and its result once it has ended."""

    def __init__(self, search: Work[T | None]):
        self.search = search
        self.spent, self.ended = 0.0, False
        self.result: T | None = None

    def advance(self) -> float:
        try:
            done = next(self.search)
        except StopIteration as stop:
            self.ended, self.result = True, stop.value
            return 0.0
        self.spent += done
        return done


class _Worker(Generic[T]):
    def __init__(self, recipe: Recipe[T]):
        # The worker must import this copy of the package, and nothing from the current folder.
        paths = [str(Path(__file__).absolute().parents[2]), *filter(None, sys.path)]
        settings = {"PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | settings,
        )
        self._reports: queue.Queue[_Report[T] | None] = queue.Queue()
        self._reader = threading.Thread(target=self._converse, args=(recipe,), daemon=True)
        self._reader.start()

    def _converse(self, recipe: Recipe[T]) -> None:
        requests, reports = self._process.stdin, self._process.stdout
        assert requests and reports
        with suppress(OSError, EOFError, pickle.PickleError), requests, reports:
            pickle.dump(recipe, requests)
            requests.flush()
            while True:
                self._reports.put(pickle.load(reports))
        self._reports.put(None)

    def update(self, lane: _Lane[T], clock: Clock, wait: bool) -> bool:
        """Takes in the reports so far. False if the process has died."""
        with suppress(queue.Empty):
            while not lane.ended:
                if (report := self._reports.get(wait, 0.05)) is None:
                    return False
                lane.spent, status, lane.ended, lane.result = report
                clock.status.update(status)
                wait = False
        return True

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._reader.join()


def _leader(lanes: tuple[_Lane[T], _Lane[T]]) -> _Lane[T] | None:
    """Of the lanes that have not given up, the one with the least work."""
    running = [lane for lane in lanes if not lane.ended or lane.result is not None]
    return min(running, key=lambda lane: lane.spent, default=None)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def race_on_two_cores(
    first: Work[T | None], second: Recipe[T], clock: Clock, unrivalled: Callable[[T], bool]
) -> Work[T | None]:
    """As `race([first, second(clock)])`. It yields the progress of the lane that is behind.

    An `unrivalled` result of the second search shows that the first will find nothing.
    """
    own, other = lanes = _Lane(first), _Lane(second(clock))
    may_move = cores() > 1 and bool(sys.executable) and not getattr(sys, "frozen", False)
    reported = 0.0

    def progress() -> float:
        nonlocal reported
        leader, before = _leader(lanes), reported
        reported = max(reported, leader.spent if leader else 0.0)
        return 2 * (reported - before)

    while (leader := _leader(lanes)) and not leader.ended:
        if may_move and not other.ended and other.spent > _HEAD_START:
            may_move, remote = False, _Lane(other.search)
            with suppress(OSError), closing(_Worker(second)) as worker:
                lanes = own, remote
                while (leader := _leader(lanes)) and not leader.ended:
                    if busy := not own.ended:
                        own.advance()
                    if not worker.update(remote, clock, wait=not busy):
                        break
                    if remote.result is not None and unrivalled(remote.result):
                        return remote.result
                    # A finding is not given up for want of time to see if it is the first.
                    if clock.is_nearly_over() and (found := own.result or remote.result):
                        return found
                    yield progress()
                else:
                    break
            lanes = own, other
        else:
            leader.advance()
            yield progress()
    return leader.result if leader else None


def _serve() -> None:
    clock = Clock(float("inf"))
    lane, reported = _Lane(pickle.load(sys.stdin.buffer)(clock)), 0.0
    while not lane.ended:
        lane.advance()
        if lane.ended or lane.spent > reported + _REPORT_EVERY:
            reported = lane.spent
            # This fails, and so ends the process, if the parent has gone.
            pickle.dump((lane.spent, clock.status, lane.ended, lane.result), sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        _serve()
