"""A second process that does one job and reports as it goes.

loky starts it, and unlike `multiprocessing` does not run the caller's script again. It is a plain
process and no pool, since the loser of a race must stop at once. A worker that fails says why on
the standard error that it shares with its parent.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Generic, TypeVar

from loky.backend import get_context

R = TypeVar("R")
# Read once, as NumPy loads. Idle threads would take the other lane's core.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_STARTING = threading.Lock()


class WorkerLostError(Exception):
    """The process could not start, or has died."""


class Helper:
    """A process that runs `serve` on the far end of `connection`."""

    def __init__(self, serve: Callable[[Connection], None]):
        if not _can_start_process():
            raise WorkerLostError
        try:
            self.connection, far_end = Pipe()
            with far_end, _imports_as_here():
                self._process = get_context("loky").Process(
                    target=serve, args=(far_end,), env=_ONE_THREAD, daemon=True
                )
                self._process.start()
        except OSError as error:
            raise WorkerLostError from error

    def close(self) -> None:
        self._process.terminate()
        self.connection.close()
        self._process.join()


class Worker(Helper, Generic[R]):
    """Runs `job`, which must be picklable, and passes on the reports that it yields."""

    def __init__(self, job: Callable[[], Iterator[R]]):
        super().__init__(_serve)
        self._unsent: Callable[[], Iterator[R]] | None = job

    def report(self, patience: float) -> R | None:
        """The next report, if it comes within `patience` seconds."""
        try:
            if not self.connection.poll(patience):
                return None
            report: R | None = self.connection.recv()
            # The worker has asked for its job. To send it earlier would mean to wait for it.
            if self._unsent is not None:
                self.connection.send(self._unsent)
                self._unsent = None
        except (OSError, EOFError) as error:
            raise WorkerLostError from error
        return report


def _can_start_process() -> bool:
    """A worker of a `multiprocessing.Pool` may have no children, and loky flushes both streams."""
    has_python = bool(sys.executable) and not getattr(sys, "frozen", False)
    return has_python and not current_process().daemon and None not in (sys.stdout, sys.stderr)


@contextmanager
def _imports_as_here() -> Iterator[None]:
    """New processes import this copy of the package, and nothing from the current folder.

    loky has no option for this: its helpers inherit the environment, and the worker `sys.path`.
    """
    package_home = str(Path(__file__).absolute().parents[3])
    with _STARTING:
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


def _serve(connection: Connection) -> None:
    """Leaves Ctrl-C to the parent. If that has gone, the next report fails and ends the worker."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(ConnectionError, EOFError):
        connection.send(None)
        job = connection.recv()
        for report in job():
            connection.send(report)
