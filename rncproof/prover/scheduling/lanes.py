"""A race of two lanes, of which the second moves to another process if the race is long.

The winner is the lane that needs the least work, not the first to report. So the result is the
same with the second process as without it.
"""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from rncproof.prover.scheduling import cores
from rncproof.prover.scheduling.schedule import SECOND, Clock, Work, search_arithmetic

if TYPE_CHECKING:
    from rncproof.prover.scheduling.workers import Report, Worker

T = TypeVar("T")
# A picklable function that starts a search.
Recipe = Callable[[Clock], Work[T | None]]

# Starting a process takes about this long, which a short race should not pay. A fork is quicker.
_HEAD_START, _HEAD_START_OF_A_FORK = 0.15 * SECOND, 0.02 * SECOND
# The worker begins the lane again, and so lags. The lane is charged for that, whether it moves or
# not, or the first lane would have to wait with its result until the worker had caught up.
_LAG = 0.35 * SECOND
_REPORT_EVERY = 0.02 * SECOND
_WAIT_SECONDS = 0.05


@dataclass
class _Standing(Generic[T]):
    """The work that a lane has done, and its result once it has ended."""

    lag: float = 0.0
    work: float = 0.0
    ended: bool = False
    result: T | None = None

    @property
    def spent(self) -> float:
        return self.work + (self.lag if self.work > _HEAD_START else 0)

    def advance(self, search: Work[T | None]) -> None:
        try:
            self.work += next(search)
        except StopIteration as stop:
            self.ended, self.result = True, stop.value


def race_on_two_cores(
    first: Work[T | None], second: Recipe[T], clock: Clock, unrivalled: Callable[[T], bool]
) -> Work[T | None]:
    """The result of the lane that needs less work. It yields the progress of the one behind.

    An `unrivalled` result of the second search shows that the first will find nothing.
    """
    return _Race(first, second, clock, unrivalled).run()


@dataclass
class _Race(Generic[T]):
    first: Work[T | None]
    second: Recipe[T]
    clock: Clock
    unrivalled: Callable[[T], bool]
    own: _Standing[T] = field(default_factory=_Standing)
    reported: float = 0.0

    def run(self) -> Work[T | None]:
        search, may_move = self.second(self.clock), cores() > 1
        other: _Standing[T] = _Standing(_LAG)
        while (leader := self._leader(other)) and not leader.ended:
            if may_move and not other.ended and _is_worth_moving(other.work):
                from rncproof.prover.scheduling.workers import Worker, WorkerLostError

                may_move = False
                # If the worker is lost, the lane goes on here.
                with suppress(WorkerLostError), closing(Worker()) as worker:
                    worker.send(partial(_second_lane, self.second, self.clock.for_worker()))
                    return (yield from self._against(worker, other))
            else:
                leader.advance(self.first if leader is self.own else search)
                yield self._progress(other)
        return leader.result if leader else None

    def _against(self, worker: "Worker", remote: _Standing[T]) -> Work[T | None]:
        """`remote` is the standing that the second lane had reached here."""
        from rncproof.prover.scheduling.workers import Finished

        own = self.own
        while (leader := self._leader(remote)) and not leader.ended:
            patience = _WAIT_SECONDS if own.ended else 0.0
            if not own.ended:
                own.advance(self.first)
            while not remote.ended and (news := worker.receive(patience)):
                standing, status = news.result() if isinstance(news, Finished) else news
                remote = standing if standing.work >= remote.work else remote
                patience = 0.0
                self.clock.status.update(status)
            if remote.result is not None and self.unrivalled(remote.result):
                return remote.result
            # A finding is not given up for want of time to see if it is the first.
            if self.clock.is_nearly_over() and (found := own.result or remote.result):
                return found
            yield self._progress(remote)
        return leader.result if leader else None

    def _leader(self, other: _Standing[T]) -> _Standing[T] | None:
        """Of the lanes that have not given up, the one with the least work."""
        running = [lane for lane in (self.own, other) if not lane.ended or lane.result is not None]
        return min(running, key=lambda lane: lane.spent, default=None)

    def _progress(self, other: _Standing[T]) -> float:
        leader, before = self._leader(other), self.reported
        self.reported = max(before, leader.spent if leader else 0.0)
        return 2 * (self.reported - before)


def _is_worth_moving(work: float) -> bool:
    if _HEAD_START_OF_A_FORK < work <= _HEAD_START:
        from rncproof.prover.scheduling.workers import can_fork

        return can_fork()
    return work > _HEAD_START


def _second_lane(
    recipe: Recipe[T], clock: Clock, report: "Report"
) -> tuple[_Standing[T], dict[str, str]]:
    """The worker's task: the lane from its beginning. It reports its standing and its status."""
    reported = 0.0
    standing: _Standing[T] = _Standing(_LAG)
    with search_arithmetic():
        search = recipe(clock)
        while not standing.ended:
            if standing.spent > reported + _REPORT_EVERY:
                reported = standing.spent
                report((standing, clock.status))
            standing.advance(search)
    return standing, clock.status
