"""Ending the process when a job cannot be stopped at its time limit.

That happens while it loads a library, waits for a pipe or is in one long call into C.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from rncproof.cli import terminal
from rncproof.cli.exits import Exit
from rncproof.prover.scheduling.limit import TimeLimit, is_watched, when_stuck


def exiting_when_stuck(last_words: Callable[[TimeLimit], None]) -> AbstractContextManager[None]:
    def end(limit: TimeLimit) -> None:
        try:
            terminal.erase_progress()
            last_words(limit)
        finally:
            os._exit(Exit.UNKNOWN)

    return when_stuck(end)


def with_last_words(last_words: Callable[[TimeLimit], None]) -> AbstractContextManager[None]:
    """A command's own words. A program that has called `main` is never ended."""
    return exiting_when_stuck(last_words) if is_watched() else nullcontext()
