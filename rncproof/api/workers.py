"""Running independent tasks in other processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import TypeVar

from rncproof.errors import InternalError

T = TypeVar("T")


def in_parallel(tasks: Iterable[Callable[[], T]], jobs: int) -> list[T]:
    """The results, in order. Few tasks are drawn ahead, since each may hold a whole file."""
    # A worker of a `multiprocessing.Pool` may have no children.
    if multiprocessing.current_process().daemon:
        return [task() for task in tasks]
    futures: list[Future[T]] = []
    running: set[Future[T]] = set()
    stopped, stop = multiprocessing.Pipe(duplex=False)
    pool = ProcessPoolExecutor(jobs, initializer=_follow_parent, initargs=(stopped,))
    with stopped, stop, pool:
        try:
            for task in tasks:
                futures.append(pool.submit(task))
                running.add(futures[-1])
                if len(running) >= 2 * jobs:
                    running = wait(running, return_when=FIRST_COMPLETED).not_done
            return [future.result() for future in futures]
        except BrokenProcessPool:
            raise InternalError("a worker process was killed, perhaps for its memory") from None
        except BaseException:
            # Otherwise leaving the pool would wait for every task that has begun.
            stop.send(None)
            raise


def _follow_parent(stopped: Connection) -> None:
    """A worker leaves Ctrl-C to its parent, and ends when that tells it to or is gone."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        multiprocessing.connection.wait([stopped, parent.sentinel] if parent else [stopped])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
