"""The counterexample search: expeditions with ever wider beams and ever longer repetitions."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from rncproof.automata.periodicity import find_cycle
from rncproof.network.arrays import Floats, Indices
from rncproof.prover.counterexamples.beams import (
    ByRecentMoves,
    Grid,
    LowMargins,
    Novel,
    Outliers,
    Records,
    Selector,
    States,
    best_of_each,
    in_turns,
)
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.scheduling.schedule import Clock, Work

_MONOID_ELEMENTS = 500
_PERIODS = np.arange(1, 17)
_PERIOD_ODDS = 1 / _PERIODS**1.3 / (1 / _PERIODS**1.3).sum()
# How much less often a block takes a move into a sink of the automaton.
_SINKING = 0.03
_FEWEST_PUMPED = 12
_NARROWEST = 32
# Numbers in the successors of one beam.
_MOST_VALUES = 2_000_000


def search_cycle(confirmer: Confirmer) -> Work[Witness | None]:
    true_runs, problem = confirmer.true_runs, confirmer.true_runs.problem
    cycle = find_cycle(problem.automaton, _MONOID_ELEMENTS)
    if cycle is None:
        return None
    access, word, suffix = (
        np.array([problem.model.letters.index(letter) for letter in part], dtype=np.intp)
        for part in (cycle.access, cycle.word, cycle.suffix)
    )
    point, state = true_runs.after(true_runs.dynamics.start, np.array([problem.initial]), access)
    repeats = 0
    while repeats * len(word) < confirmer.longest:
        reached = []
        for _ in range(max(32, 2 * cycle.period)):
            reached.append((point, state))
            point, state = true_runs.after(point, state, word)
        points, states = (np.concatenate(column) for column in zip(*reached, strict=True))
        wrong = np.flatnonzero(
            true_runs.output_margins.margins(*true_runs.after(points, states, suffix)) <= 0
        )
        if len(wrong):
            trail = np.concatenate([access, np.tile(word, repeats + wrong[0]), suffix])
            return (yield from confirmer.confirm(trail))
        repeats += len(reached)
        # Charged double, since networks that are no RNC₊ may well follow the cycle.
        yield 2 * len(reached) * len(word) * (true_runs.dynamics.work(1) + 3)
    return None


class FoundError(Exception):
    def __init__(self, witness: Witness):
        self.witness = witness


class Expedition:
    """Its methods raise `FoundError` on a counterexample of at most `longest` letters."""

    def __init__(self, confirmer: Confirmer):
        self.true_runs, self.confirmer = confirmer.true_runs, confirmer
        self.random, self.longest = self.true_runs.random, confirmer.longest
        # False alarms may come from float32.
        self.quick = self.true_runs.quick if confirmer.false_alarms < 3 else self.true_runs.precise
        self.moves = len(self.true_runs.delta)
        self._history = self.moves ** (40 // self.moves.bit_length())
        self.records, self.tested = Records(self.moves), 0
        zero, labels = np.zeros(1, dtype=np.intp), np.array([self.true_runs.problem.initial])
        margins = self.true_runs.output_margins.margins(self.true_runs.dynamics.start, labels)
        self.start = States(self.quick.start, labels, margins, zero - 1, zero, zero, zero, zero)

    def inspect(self, states: States) -> Work[None]:
        self.tested += states.size
        yield self.true_runs.margin_work(states.size)
        wrong = np.flatnonzero(states.margins <= 0)
        if len(wrong) and self.confirmer.is_ready():
            # A clear failure comes before a near tie, which may be an artefact of floats.
            best = wrong[np.lexsort((states.depth[wrong], states.margins[wrong] > -1e-9))[0]]
            if witness := (yield from self.confirmer.confirm(self.records.trail(states, best))):
                raise FoundError(witness)

    def descend(self, states: States) -> Work[None]:
        """Starts from the worst few states with one label, so that no label hides the others."""
        label = self.random.choice(states.labels)
        among = np.flatnonzero((states.labels == label) & (states.depth < 100))
        worst = among[np.argsort(states.margins[among], kind="stable")[:4]]
        seeds = [self.records.trail(states, int(i)) for i in worst]
        if witness := (yield from self.confirmer.descend_from(seeds)):
            raise FoundError(witness)

    def beam(self, states: States, selector: Selector, depth: int) -> Work[States]:
        """Returns a sample of all that it reached."""
        reached = [states]
        for _ in range(depth):
            if states.depth.max(initial=0) >= self.longest:
                states = states.only(np.flatnonzero(states.depth < self.longest))
            if not states.size:
                break
            successors = self._successors(states)
            yield from self.inspect(successors)
            states = successors.only(selector.choose(successors))
            yield 50 + self.quick.work(successors.size) + selector.work(successors)
            reached.append(states.only(self.random.permutation(states.size)[:64]))
        return States.joined(reached)

    def _successors(self, states: States) -> States:
        points = self.quick.successors(states.points)
        labels = self.true_runs.delta[:, states.labels].ravel()
        moves, source = np.divmod(np.arange(len(labels)), states.size)
        return States(
            points,
            labels,
            self.true_runs.output_margins.margins(points, labels),
            self.records.add(states)[source],
            moves,
            np.ones_like(moves),
            states.depth[source] + 1,
            states.recent[source] % self._history * self.moves + moves,
        )

    def _blocks(self, labels: Indices) -> tuple[Indices, Indices]:
        """Random walks that mostly keep out of sinks, and how much of each is the block."""
        columns = []
        odds = np.where(self.true_runs.into_sink, _SINKING, 1).cumsum(axis=0)
        for _ in _PERIODS:
            drawn = self.random.random(len(labels)) * odds[-1, labels]
            columns.append((odds[:, labels] < drawn).sum(axis=0))
            labels = self.true_runs.delta[columns[-1], labels]
        return np.stack(columns, axis=1), self.random.choice(_PERIODS, len(labels), p=_PERIOD_ODDS)

    def pump(self, seeds: States, count: int, length: int) -> Work[States]:
        """Repeats a block from `count` seeds, and for longer where the state is still moving.

        Returns snapshots.
        """
        lots = self.random.random(seeds.size)
        picks = np.resize(in_turns(np.arange(seeds.size), seeds.labels, lots, count), count)
        walks, periods = self._blocks(seeds.labels[picks])
        blocks = [_root(walk[:period]) for walk, period in zip(walks, periods, strict=True)]
        periods, numbers = np.array(list(map(len, blocks))), self.records.add_blocks(blocks)
        kinds = np.array([hash(tuple(block.tolist())) for block in blocks])
        states = seeds.only(picks)._replace(parent=self.records.add(seeds)[picks], block=numbers)
        yield 400 + 8 * count
        grid = Grid(seeds.points.shape[1], 0.02, self.random)
        snapshots, done, rows = [seeds], 0, np.arange(count)
        while done < length and states.size:
            stretch = min(len(_PERIODS) + done // 5, max(1, self.longest - int(states.depth.min())))
            schedule = walks[rows, (done + np.arange(stretch))[:, None] % periods[rows]]
            states, speeds = yield from self._follow(states, schedule, periods[rows])
            done += stretch
            states = states._replace(steps=np.full(states.size, done))
            allowed = np.flatnonzero(states.depth <= self.longest)
            if not len(allowed):
                break
            snapshots.append(states.only(allowed))
            yield from self.inspect(snapshots[-1])
            moving = np.flatnonzero((speeds > 1e-12) & (states.depth < self.longest))
            # Runs that have met need to go on only once.
            cells = grid.cells(states.points, states.labels) + kinds[rows]
            moving = moving[best_of_each(cells[moving], states.depth[moving])]
            kept = max(_FEWEST_PUMPED, int(count * min(1, 48 / done) ** 0.7))
            moving = in_turns(moving, states.labels, -speeds, kept)
            states, rows = states.only(moving), rows[moving]
            yield 200 + 0.5 * count
        return States.joined(snapshots)

    def _follow(
        self, states: States, schedule: Indices, periods: Indices
    ) -> Work[tuple[States, Floats]]:
        """The states after these moves, and how far they went in their last period."""
        points, labels, recent = states.points, states.labels, []
        for step, moves in enumerate(schedule):
            if len(schedule) - step <= len(_PERIODS):
                recent.append(points)
            points, labels = self.quick.step(points, moves), self.true_runs.delta[moves, labels]
            if step % 128 == 127:
                yield 128 * (self.quick.work(states.size) + 2)
        yield len(schedule) % 128 * (self.quick.work(states.size) + 2)
        earlier = np.array(recent)[-np.minimum(periods, len(recent)), np.arange(states.size)]
        speeds = (np.abs(points - earlier) / (1 + np.abs(points))).max(axis=1) / periods
        margins = self.true_runs.output_margins.margins(points, labels)
        depth = states.depth + len(schedule)
        return states._replace(points=points, labels=labels, margins=margins, depth=depth), speeds


def _root(block: Indices) -> Indices:
    """The shortest block of which this is a power."""
    moves = block.tolist()
    return block[: next(n for n in range(1, len(moves) + 1) if moves[n:] + moves[:n] == moves)]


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
