"""What a search with carried steps learns from random runs before it starts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rncproof.network.arrays import Floats
from rncproof.prover.counterexamples.runs import TrueRuns
from rncproof.prover.scheduling.schedule import Work

# Beyond the first, a tanh has saturated. A cell state that reaches the second has a gate so near 1
# that float32's rounding may undo its decay.
SATURATED, FAR = 8, 2.0**20
# The checker takes no larger number.
RANGE = 2.0**30
_CLUSTERS = 80
# A narrower state gains nothing from frames, and a wider one waits too long for them.
_FRAMED_SIZES = range(7, 257)


class Sample(NamedTuple):
    """True states, in one cluster for each frame, and the coordinates that count without limit."""

    clusters: Sequence[Floats] = ()
    counters: Sequence[int] = ()


NO_SAMPLE = Sample()


def draw_sample(runs: TrueRuns) -> Work[Sample]:
    if runs.dynamics.size not in _FRAMED_SIZES:
        return NO_SAMPLE
    points, _ = yield from runs.sample()
    points = points[np.abs(points).max(axis=1) < RANGE]
    if not len(points):
        return NO_SAMPLE
    yield _CLUSTERS * points.size / 2000
    return Sample(_clusters(points, runs.random), _counters(points, runs))


def _clusters(points: Floats, random: np.random.Generator) -> list[Floats]:
    """The points that are nearest to each of some centres, drawn as k-means++ draws them."""
    # As in the kernel: the further out a cell state is, the less its value matters.
    places = points / (1 + np.abs(points) / 2)
    lengths, least = np.square(places).sum(axis=1), np.full(len(points), 1e9)
    nearest = np.zeros(len(points), np.intp)
    for index in range(_CLUSTERS):
        centre = random.choice(places, p=least / least.sum())
        squares = np.maximum(lengths - 2 * (places @ centre) + centre @ centre, 1e-12)
        nearest[squares < least] = index
        least = np.minimum(least, squares)
    return [points[nearest == index] for index in sorted(set(nearest.tolist()))]


def _counters(points: Floats, runs: TrueRuns) -> list[int]:
    """The large coordinates of which some letter keeps all, even at a far value."""
    found = []
    for i in np.flatnonzero(np.abs(points).max(axis=0) > 2).tolist():
        furthest = points[[np.abs(points[:, i]).argmax()]].astype(float)
        far = furthest[0, i] = np.copysign(FAR, furthest[0, i])
        after = runs.dynamics.step(furthest, runs.dynamics.every_move)[..., i]
        if np.any(np.abs(after - far) < SATURATED):
            found.append(i)
    return found
