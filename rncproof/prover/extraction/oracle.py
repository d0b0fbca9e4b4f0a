"""The network's outputs on words, in floats, for the searches that have no specification."""

from collections.abc import Sequence

import numpy as np

from rncproof.network.arrays import Floats
from rncproof.network.evaluate.dynamics import Dynamics, Move, midpoints, point
from rncproof.network.evaluate.margins import Labeller
from rncproof.network.model import Model
from rncproof.prover.scheduling.schedule import Work
from rncproof.words import Power


class Oracle:
    """Knows each letter at its midpoint, and the special inputs and noise of `steps`."""

    def __init__(self, model: Model, steps: Sequence[Power] = ()):
        self.model = model
        self.powers = list(dict.fromkeys([*map(Power, model.letters), *steps]))
        special = [
            Move(model.letters.index(p.letter), point(p.input or model.midpoint(p.letter)), p.noise)
            for p in self.powers[len(model.letters) :]
        ]
        self.dynamics = Dynamics(model, midpoints(model) + special)
        self.label = Labeller(model)

    def moves(self, steps: Sequence[Power]) -> list[int]:
        index = {power: move for move, power in enumerate(self.powers)}
        return [index[step] for step in steps]

    def after(self, points: Floats, moves: Sequence[int]) -> Work[Floats]:
        trail = np.array(moves, dtype=np.intp)[:, None]
        for first in range(0, len(trail), 256):
            for move in trail[first : first + 256]:
                points = self.dynamics.step(points, move)
            yield len(trail[first : first + 256]) * self.dynamics.work(len(points))
        return points

    def outputs(self, points: Floats, moves: Sequence[int]) -> Work[list[str | None]]:
        return self.label((yield from self.after(points, moves)))

    def output(self, moves: Sequence[int]) -> Work[str | None]:
        return (yield from self.outputs(self.dynamics.start, moves))[0]
