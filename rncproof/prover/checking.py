"""Running the checker on several cores, and within the time limit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rncproof import checker
from rncproof.prover.scheduling import cores


def checker_workers(jobs: int) -> checker.Workers:
    def run(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        from rncproof.prover.scheduling.workers import in_parallel

        return in_parallel(tasks, min(jobs, len(tasks)))

    return checker.Workers(jobs, run)


def checked(text: str, question: checker.Question, may_be_late: bool = False) -> checker.Theorem:
    """The checker never looks at the clock, so a check that may be late runs in a worker."""
    if not may_be_late:
        return checker.check(text, question, checker_workers(cores()), use_numpy=True)
    from rncproof.prover.scheduling.workers import in_worker, without_news

    return in_worker(partial(without_news, partial(checked, text, question)))
