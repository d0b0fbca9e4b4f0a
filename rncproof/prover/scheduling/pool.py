"""Running independent tasks in other processes."""

import gc
import os
import signal
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from queue import SimpleQueue
from typing import Any, TypeVar

from rncproof.errors import InternalError
from rncproof.prover.scheduling.worker import Helper, WorkerLostError

T = TypeVar("T")


def in_parallel(
    tasks: Iterable[Callable[[], T]],
    jobs: int,
    lost: Callable[[int, InternalError], T] | None = None,
    done: Callable[[int], None] = lambda _: None,
) -> list[T]:
    """The results, in order. Few tasks are drawn ahead, since each may hold a whole file.

    If a process dies, `lost` gives a result in place of the task with that index, and the others
    go on. `done` hears how many have finished. Where no process can start, the tasks run here.
    """
    results: dict[int, T] = {}
    idle: list[Helper] = []
    busy: dict[object, tuple[Helper, int]] = {}

    def collect() -> None:
        for ready in wait([helper.connection for helper, _ in busy.values()]):
            helper, index = busy[ready]
            try:
                results[index], error = helper.connection.recv()
                idle.append(helper)
            except (OSError, EOFError):
                error = InternalError("a worker process was killed, perhaps for its memory")
                if lost is not None:
                    results[index], error = lost(index, error), None
                helper.close()
                idle.extend(_started(1))
            del busy[ready]
            if error is not None:
                raise error
            done(len(results))

    try:
        idle.extend(_started(jobs))
        for index, task in enumerate(tasks):
            while busy and not idle:
                collect()
            if idle:
                busy[idle[-1].connection] = idle[-1], index
                with suppress(OSError):  # `collect` will find that it has died.
                    idle.pop().connection.send(task)
            else:
                results[index] = task()
                done(len(results))
        while busy:
            collect()
    finally:
        for helper in (*idle, *(helper for helper, _ in busy.values())):
            helper.close()
    return [results[index] for index in range(len(results))]


def _started(number: int) -> Iterable[Helper]:
    with suppress(WorkerLostError):
        for _ in range(number):
            yield Helper(_serve)


def _serve(connection: Connection) -> None:
    """Leaves Ctrl-C to the parent, and ends as soon as that has gone, even within a task."""
    tasks: SimpleQueue[Callable[[], Any]] = SimpleQueue()

    def listen() -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    tasks.put(connection.recv())
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Tasks make many objects and almost no cycles.
    gc.set_threshold(100_000)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        answer: tuple[object, Exception | None]
        try:
            answer = tasks.get()(), None
        except Exception as error:
            answer = None, error
        connection.send(answer)
