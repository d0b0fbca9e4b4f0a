"""The counterexample search: a beam over true states, fed by long repetitions of short blocks."""

import numpy as np

from rncproof.network.arrays import Floats, Indices
from rncproof.prover.counterexamples.trails import Records, States
from rncproof.prover.counterexamples.witness import Confirmer, Witness
from rncproof.prover.scheduling.schedule import Clock, Work

# Blocks of 1, 2, 3 and 6 moves all fill this length.
_BLOCK = 6
_BEAM_DEPTH = 24
_WIDEST = 2048


class _FoundError(Exception):
    def __init__(self, witness: Witness):
        self.witness = witness


class _Explorer:
    def __init__(self, confirmer: Confirmer):
        self.true_runs, self.confirmer = confirmer.true_runs, confirmer
        self.dynamics, self.random = self.true_runs.dynamics, self.true_runs.random
        self.records = Records()
        self.salt = self.random.integers(1, 2**40, size=self.dynamics.size + 1)
        self.longest = self.true_runs.problem.longest_word
        self.steps = self.deepest = 0

    def start(self) -> States:
        zero, labels = np.zeros(1, dtype=np.intp), np.array([self.true_runs.problem.initial])
        margins = self.true_runs.output_margins.margins(self.dynamics.start, labels)
        block = np.zeros((1, _BLOCK), dtype=np.intp)
        states = States(self.dynamics.start, labels, margins, zero - 1, block, zero, zero)
        self.records.add(states)
        return states

    def inspect(self, states: States) -> Work[None]:
        """Raises `_FoundError` on a counterexample."""
        self.steps += len(states.labels)
        self.deepest = max(self.deepest, int(states.depth.max()))
        yield 3 * self.dynamics.work(len(states.labels)) + 30
        wrong = np.flatnonzero(states.margins <= 0)
        if len(wrong) and self.confirmer.is_ready():
            # A clear failure comes before a near tie, which may be an artefact of floats.
            best = wrong[np.lexsort((states.depth[wrong], states.margins[wrong] > -1e-9))[0]]
            trail = self.records.trail(states, int(best))
            if witness := (yield from self.confirmer.confirm(trail)):
                raise _FoundError(witness)

    def descend(self, states: States) -> Work[None]:
        """Starts from the worst few states with one label, so that no label hides the others."""
        label = self.random.choice(states.labels)
        among = np.flatnonzero((states.labels == label) & (states.depth < 100))
        worst = among[np.argsort(states.margins[among], kind="stable")[:4]]
        seeds = [self.records.trail(states, int(i)) for i in worst]
        if witness := (yield from self.confirmer.descend_from(seeds)):
            raise _FoundError(witness)

    def cells(self, points: Floats, labels: Indices, size: float) -> Indices:
        grid = np.floor(np.clip(points / size, -1e9, 1e9)).astype(np.int64)
        keys: Indices = grid @ self.salt[1:] + labels * self.salt[0]
        return keys

    def select(self, states: States, width: int, size: float, seen: set[int]) -> States:
        """One state from each unseen cell: those with the least margins, and some at random."""
        order = np.argsort(states.margins, kind="stable")
        keys, first = np.unique(self.cells(states.points, states.labels, size)[order], True)
        fresh = np.array([key not in seen for key in keys.tolist()], dtype=bool)
        ranked = np.argsort(first[fresh])
        if len(ranked) > width:
            others = self.random.choice(ranked[width // 2 :], width // 2, replace=False)
            ranked = np.concatenate([ranked[: width // 2], others])
        seen.update(keys[fresh][ranked].tolist())
        return states.only(order[first[fresh][ranked]])

    def beam(self, states: States, width: int, depth: int, size: float) -> Work[States]:
        """Returns a sample of all that it reached."""
        seen: set[int] = set()
        reached = [states]
        count = len(self.dynamics.moves)
        for _ in range(depth):
            points = self.dynamics.step(states.points, self.dynamics.every_move)
            points = points.reshape(-1, self.dynamics.size)
            labels = self.true_runs.delta[:, states.labels].ravel()
            moves = np.repeat(np.arange(count), len(states.labels))
            successors = States(
                points,
                labels,
                self.true_runs.output_margins.margins(points, labels),
                np.tile(self.records.add(states), count),
                np.broadcast_to(moves[:, None], (len(moves), _BLOCK)),
                np.ones_like(moves),
                np.tile(states.depth + 1, count),
            )
            yield from self.inspect(successors)
            states = self.select(successors, width, size, seen)
            yield 100 + 0.4 * len(labels)
            if not len(states.labels):
                break
            reached.append(states)
        return self.select(States.joined(reached), width, size, set())

    def blocks(self, count: int) -> Indices:
        periods = self.random.choice([1, 2, 3, 6], size=(count, 1), p=[0.4, 0.25, 0.25, 0.1])
        moves = self.random.integers(len(self.dynamics.moves), size=(count, _BLOCK))
        return np.take_along_axis(moves, np.arange(_BLOCK) % periods, axis=1)

    def pump(self, seeds: States, count: int, length: int) -> Work[States]:
        """Repeats a block from each of `count` seeds until it settles. Returns snapshots."""
        picks = self.random.integers(len(seeds.labels), size=count)
        states = seeds.only(picks)._replace(
            parent=self.records.add(seeds)[picks],
            block=self.blocks(count),
            steps=np.zeros(count, dtype=np.intp),
        )
        snapshots, done = [seeds], 0
        while done < length and len(states.labels):
            points, labels = states.points, states.labels
            stretch = _BLOCK * (1 + done // 24)
            for step in range(stretch):
                if step == stretch - _BLOCK:
                    earlier = points
                moves = states.block[:, step % _BLOCK]
                points, labels = (
                    self.dynamics.step(points, moves),
                    self.true_runs.delta[moves, labels],
                )
                if step % 256 == 255:
                    yield 256 * (self.dynamics.work(len(labels)) + 3)
            yield stretch % 256 * (self.dynamics.work(len(labels)) + 3)
            done += stretch
            states = states._replace(
                points=points,
                labels=labels,
                margins=self.true_runs.output_margins.margins(points, labels),
                steps=states.steps + stretch,
                depth=states.depth + stretch,
            )
            yield from self.inspect(states)
            snapshots.append(states)
            moving = np.flatnonzero(np.abs(points - earlier).max(axis=1) > 1e-12)
            # Runs that have met need to go on only once.
            keys = self.cells(points, labels, 1e-3) + states.block @ np.resize(self.salt, _BLOCK)
            states = states.only(moving[np.unique(keys[moving], return_index=True)[1]])
        reached = States.joined(snapshots)
        return reached.only(np.flatnonzero(reached.depth <= self.longest))


def search_counterexample(confirmer: Confirmer, clock: Clock) -> Work[Witness | None]:
    explorer = _Explorer(confirmer)
    start = pool = explorer.start()
    width, length = 32, 200
    widest = max(32, min(_WIDEST, 16 * _WIDEST // len(explorer.dynamics.moves)))
    try:
        yield from explorer.inspect(start)
        while not confirmer.has_given_up():
            size = 0.5 ** explorer.random.uniform(1, 6)
            seeds = yield from explorer.beam(pool, width, _BEAM_DEPTH, size)
            pumped = yield from explorer.pump(seeds, 2 * width, length)
            if width >= 128:
                yield from explorer.descend(pumped)
            pool = States.joined([start, explorer.select(pumped, width, size, set())])
            width, length = min(2 * width, widest), min(8 * length, explorer.longest)
            clock.status["words"] = (
                f"{explorer.steps:,} states tested, on words of up to {explorer.deepest:,} letters"
            )
    except _FoundError as found:
        return found.witness
    return None
