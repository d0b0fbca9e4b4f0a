"""The counterexample search: expeditions with ever wider beams and ever longer repetitions."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from rncproof.network.arrays import Floats
from rncproof.prover.counterexamples.expedition import Expedition, FoundError
from rncproof.prover.counterexamples.records import States
from rncproof.prover.counterexamples.selection import (
    ByRecentMoves,
    Grid,
    LowMargins,
    Novel,
    Outliers,
    Selector,
)
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.scheduling.schedule import Clock, Work

_NARROWEST = 32
# Numbers in the successors of one beam.
_MOST_VALUES = 2_000_000


class _Round:
    """An expedition that tries each selector, from the start and after repetitions."""

    def __init__(self, confirmer: Confirmer, level: int, widest: int):
        self.trip = Expedition(confirmer)
        self.random, self.level = self.trip.random, level
        self.dimension, self.labels = (
            self.trip.start.points.size,
            confirmer.true_runs.delta.shape[1],
        )
        widest = min(widest, _MOST_VALUES // (self.dimension * self.trip.moves))
        self.width = max(_NARROWEST, min(_NARROWEST << min(level, 20), widest))
        self.usual: Floats = np.zeros((self.labels, self.dimension), self.trip.start.points.dtype)

    def grid(self) -> Grid:
        return Grid(self.dimension, 0.5 ** self.random.uniform(1, 5), self.random)

    def learn_usual(self, states: States) -> None:
        np.add.at(self.usual, states.labels, states.points)
        self.usual /= np.maximum(np.bincount(states.labels, minlength=self.labels), 1)[:, None]

    def selectors(self) -> Iterator[Selector]:
        yield Outliers(self.width, self.grid(), self.usual)
        yield Novel(min(self.width, 64 + 32 * (self.level % 4)), self.dimension, self.random)
        yield ByRecentMoves(2 * self.width, self.trip.moves, self.labels)
        yield LowMargins(self.width, self.grid())

    def from_the_start(self, depth: int) -> Work[States]:
        trip = self.trip
        yield from trip.inspect(trip.start)
        fresh = LowMargins(2 * self.width, self.grid(), fresh=True)
        reached = [(yield from trip.beam(trip.start, fresh, depth))]
        self.learn_usual(reached[0])
        for selector in self.selectors():
            # Only novelty keeps finding new states as words grow long.
            further = min(1 + 3 * self.level, 8) if isinstance(selector, Novel) else 1
            reached.append((yield from trip.beam(trip.start, selector, further * depth)))
        return States.joined(reached)

    def after_repetitions(self, seeds: States, length: int) -> Work[States]:
        """What has drifted may show only on the letters that follow."""
        pumped = yield from self.trip.pump(seeds, 3 * min(self.width, 512), length)
        reached = []
        for selector in self.selectors():
            first = pumped.only(selector.choose(pumped))
            yield selector.work(pumped)
            reached.append(
                (yield from self.trip.beam(first, selector, 10 + 2 * min(self.level, 8)))
            )
        return States.joined(reached)

    def along_a_drift(self, seeds: States, depth: int) -> Work[States]:
        """Pushes on in the direction of an outlier, with whatever letters serve best."""
        offsets = seeds.points - self.usual[seeds.labels]
        odds = np.nan_to_num(np.square(offsets, dtype=float).sum(axis=1), posinf=0) + 1e-9
        direction = -offsets[self.random.choice(seeds.size, p=odds / odds.sum())]
        selector = ByRecentMoves(
            64, self.trip.moves, self.labels, np.tile(direction, (self.labels, 1))
        )
        return (yield from self.trip.beam(self.trip.start, selector, depth))

    def run(self) -> Work[None]:
        level = min(self.level, 8)
        reached = yield from self.from_the_start(20 + 10 * level)
        if self.trip.longest > 20:
            length = 250 * 4**level
            reached = yield from self.after_repetitions(reached, length)
            if level:
                drifted = yield from self.along_a_drift(reached, 100 * level)
                seeds = States.joined([reached, drifted])
                reached = yield from self.after_repetitions(seeds, length // 4)
        if level >= 2:
            yield from self.trip.descend(reached)


def search_counterexample(
    confirmer: Confirmer, clock: Clock, widest: int = 2048
) -> Work[Witness | None]:
    tested = 0
    for level in count():
        if confirmer.has_given_up():
            break
        expedition = _Round(confirmer, level, widest)
        try:
            yield from expedition.run()
        except FoundError as found:
            return found.witness
        tested += expedition.trip.tested
        clock.status["words"] = f"{tested:,} states tested"
    return None
