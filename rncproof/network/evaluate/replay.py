"""A word replayed letter by letter, in floats. Nothing here is trusted."""

from collections.abc import Sequence

import numpy as np

from rncproof.network.arrays import LARGEST, Floats
from rncproof.network.evaluate.dynamics import Dynamics, Move, point
from rncproof.network.evaluate.margins import Labeller
from rncproof.network.model import Model
from rncproof.words import Power


def replay(model: Model, steps: Sequence[Power]) -> tuple[Floats, list[str | None]]:
    """The state and the label after each prefix, the empty one first. Each step is one letter."""
    # Hashing a noise vector is slow, and the steps of one power are one object.
    objects = {id(step): step for step in steps}
    distinct = {Power(model.letters[0]): 0}  # The empty word too needs a move.
    moves = {key: [distinct.setdefault(step, len(distinct))] for key, step in objects.items()}
    letters = {letter: index for index, letter in enumerate(model.letters)}
    dynamics = Dynamics(
        model,
        [
            Move(letters[step.letter], point(step.input or model.midpoint(step.letter)), step.noise)
            for step in distinct
        ],
    )
    states = np.repeat(dynamics.start, len(steps) + 1, axis=0)
    # Linear units can outgrow floats. Such values are clipped.
    with np.errstate(all="ignore"):
        for k, move in enumerate(np.array([moves[id(step)] for step in steps], np.intp)):
            states[k + 1] = dynamics.step(states[k : k + 1], move)
        labels = Labeller(model)(states)
    return np.clip(np.nan_to_num(states), -LARGEST, LARGEST), labels
