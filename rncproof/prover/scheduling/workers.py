"""Worker processes, which can be ended at any moment.

A process with one thread forks its workers, which takes milliseconds. Any other starts them through
loky, which unlike `multiprocessing` does not run the caller's script again.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import Context
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from rncproof.errors import InternalError
from rncproof.prover import scheduling
from rncproof.time_limit import check_time

T = TypeVar("T")
Report = Callable[[Any], None]
# It can be pickled, and may pass news to its argument as it goes.
Task = Callable[[Report], T]

# Read once, as NumPy loads. Idle threads would take another worker's core.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_POLL_SECONDS = 0.05
_STARTING = threading.Lock()
_LISTENER = "rncproof listener"


class WorkerLostError(InternalError):
    """The process could not start, or has died."""


@dataclass(frozen=True)
class Finished:
    """The last message of a task."""

    value: Any = None
    error: Exception | None = None

    def result(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class Worker:
    """A process that runs the tasks that it is sent, in order, and may itself use `cores`."""

    def __init__(self, cores: int = 1) -> None:
        if not _can_start_process():
            raise WorkerLostError("no worker process can start here")
        try:
            self.connection, far_end = multiprocessing.Pipe()
            with far_end:
                self._process = _start(far_end, self.connection, cores)
        except OSError as error:
            raise WorkerLostError(f"a worker process cannot start: {error}") from error

    def send(self, task: Task[object]) -> None:
        with suppress(OSError):  # `receive` will find that it has died.
            self.connection.send(task)

    def receive(self, patience: float) -> Any:
        """A task's next news, or its `Finished`. None if nothing comes in `patience` seconds."""
        try:
            return self.connection.recv() if self.connection.poll(patience) else None
        except (OSError, EOFError):
            raise WorkerLostError("a worker process was killed, perhaps for its memory") from None

    def close(self) -> None:
        self._process.terminate()
        self.connection.close()
        self._process.join()


def in_worker(task: Task[T], hear: Report = lambda _: None) -> T:
    """The result of a task whose worker is ended at the time limit, with `TimeLimitError`.

    `hear` gets its news. Where no process can start, the task runs here.
    """
    try:
        worker = Worker(scheduling.cores())
    except WorkerLostError:
        return task(hear)
    with closing(worker):
        worker.send(task)
        while not isinstance(message := worker.receive(_POLL_SECONDS), Finished):
            if message is None:
                check_time()
            else:
                hear(message)
    result: T = message.result()
    return result


def in_parallel(tasks: Iterable[Callable[[], T]], jobs: int) -> list[T]:
    """The results, in order. The first error ends the other tasks."""
    with closing(as_finished(tasks, jobs)) as answers:
        results = {index: finished.result() for index, finished in answers}
    return [results[index] for index in range(len(results))]


def as_finished(
    tasks: Iterable[Callable[[], object]], jobs: int
) -> Generator[tuple[int, Finished], None, None]:
    """Each task's index and answer, from up to `jobs` workers.

    A task is drawn only when a worker is free, since it may hold a whole file. A worker that dies
    costs only its own task. Where no process can start, the tasks run here.
    """
    idle: list[Worker] = []
    busy: dict[Worker, int] = {}

    def collect() -> tuple[int, Finished]:
        while not (ready := wait([worker.connection for worker in busy], _POLL_SECONDS)):
            check_time()
        worker = next(worker for worker in busy if worker.connection in ready)
        try:
            finished = worker.receive(0)
            idle.append(worker)
        except WorkerLostError as error:
            finished = Finished(error=error)
            worker.close()
        return busy.pop(worker), finished

    try:
        with suppress(WorkerLostError):  # All at once, so that they start side by side.
            idle.extend(Worker() for _ in range(jobs))
        for index, task in enumerate(tasks):
            if len(busy) == jobs:
                yield collect()
            try:
                worker = idle.pop() if idle else Worker()
            except WorkerLostError:
                yield index, _finish(task)
            else:
                busy[worker] = index
                worker.send(partial(without_news, task))
        while busy:
            yield collect()
    finally:
        for worker in (*idle, *busy):
            worker.close()


def without_news(function: Callable[[], T], _: Report) -> T:
    """With `partial`, this makes a task of a plain function."""
    return function()


def can_fork() -> bool:
    """Another thread might hold a lock that the copy needs. Only Linux lists them all."""
    if sys.platform != "linux" or not (threads := Path("/proc/self/task")).is_dir():
        return False
    # A worker's own listener holds none.
    listeners = sum(thread.name == _LISTENER for thread in threading.enumerate())
    return len(list(threads.iterdir())) == 1 + listeners


def _can_start_process() -> bool:
    """A worker of a `multiprocessing.Pool` may have no children, and loky flushes both streams."""
    has_python = bool(sys.executable) and not getattr(sys, "frozen", False)
    is_daemon = multiprocessing.current_process().daemon
    return has_python and not is_daemon and None not in (sys.stdout, sys.stderr)


def _start(far_end: Connection, near_end: Connection, cores: int) -> Any:
    if can_fork():
        arguments = far_end, cores, near_end
        forked = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
        forked.daemon = True
        forked.start()
        return forked
    from loky.backend import get_context

    process = get_context("loky").Process(target=_serve, args=(far_end, cores), env=_ONE_THREAD)
    process.daemon = True
    with _STARTING, _imports_as_here():
        process.start()
    return process


@contextmanager
def _imports_as_here() -> Iterator[None]:
    """New processes import this copy of the package, and nothing from the current folder.

    loky has no option for this: its helpers inherit the environment, and the worker `sys.path`.
    """
    package_home = str(Path(__file__).absolute().parents[3])
    paths = [path for path in sys.path if path and isinstance(path, str)]
    paths = paths if package_home in paths else [package_home, *paths]
    settings = {"PYTHONSAFEPATH": "1", "PYTHONPATH": os.pathsep.join(paths)}
    old_paths = sys.path
    old_settings = {name: os.environ[name] for name in settings if name in os.environ}
    try:
        sys.path = paths
        os.environ.update(settings)
        yield
    finally:
        sys.path = old_paths
        for name in settings.keys() - old_settings.keys():
            os.environ.pop(name, None)
        os.environ.update(old_settings)


def _serve(connection: Connection, cores: int, inherited: Connection | None = None) -> None:
    """Leaves Ctrl-C to the parent, and ends as soon as that has gone, even within a task."""
    tasks: SimpleQueue[Task[object]] = SimpleQueue()

    def listen() -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    tasks.put(connection.recv())
        finally:
            os._exit(1)

    if inherited is not None:
        inherited.close()  # The parent's end, which would keep the pipe open after it has gone.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # It was a daemon so that the parent's exit never waits for it. Its own workers end with it.
    multiprocessing.current_process().daemon = False
    scheduling.granted_cores = cores
    # Tasks make many objects and almost no cycles.
    gc.set_threshold(100_000)
    threading.Thread(target=listen, name=_LISTENER, daemon=True).start()
    with suppress(ConnectionError):
        while True:
            # A fork has its parent's context, with a time limit that is not this task's.
            connection.send(Context().run(_finish, partial(tasks.get(), connection.send)))


def _finish(task: Callable[[], object]) -> Finished:
    try:
        return Finished(task())
    except Exception as error:
        # Its traceback cannot be pickled, and would keep a whole network alive.
        error.add_note("".join(traceback.format_tb(error.__traceback__)).rstrip())
        error.__context__ = error.__cause__ = None
        return Finished(error=error.with_traceback(None))
