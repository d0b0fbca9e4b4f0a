"""How much each coordinate matters in each state of the automaton, found by nudging true runs."""

import numpy as np

from rncproof.network.arrays import Floats, Indices, widths
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Work

_RUNS, _RUN_LENGTH = 64, 40
_SAMPLES, _STEPS = 12, 4
_NUDGE = 0.05


def squashed(values: Floats) -> Floats:
    """A cell state may count to thousands, but the further out it is, the less that matters."""
    return values / (1 + np.abs(values) / 2)


def squashing_slope(values: Floats) -> Floats:
    return 1 / (1 + np.abs(values) / 2) ** 2


class Metric:
    """Both arrays have a row for each state of the automaton, and a column for each coordinate.

    `weights` is how far a nudge moves the other coordinates, and `retention` is the largest
    share of it that is left in its own after a few steps.
    """

    def __init__(self, weights: Floats, retention: Floats) -> None:
        self.weights, self.retention = weights, retention

    def places(self, points: Floats, labels: Indices) -> Floats:
        """Points, scaled so that their plain distance is the one that matters."""
        return squashed(points) * self.weights[labels]

    def radii(self, boxes: Floats, labels: Indices) -> Floats:
        return widths(squashed(boxes)) / 2 * self.weights[labels]

    def sizes(self, boxes: Floats, labels: Indices) -> Floats:
        sizes: Floats = np.linalg.norm(self.radii(boxes, labels), axis=1)
        return sizes


def measure(problem: SearchProblem, seed: int) -> Work[Metric]:
    dynamics, random = problem.dynamics, np.random.default_rng(seed)
    points, labels = _true_states(problem, random)
    yield _RUN_LENGTH * dynamics.work(_RUNS)
    weights, retention = np.ones((2, len(problem.outputs), dynamics.size))
    retention[:] = 0
    seen = np.unique(labels)
    for label in seen:
        sample = points[random.choice(np.flatnonzero(labels == label), _SAMPLES)]
        weights[label], retention[label] = _effects(problem, sample, random)
        yield 2 * _STEPS * dynamics.work(_SAMPLES * dynamics.size)
    # A few samples may miss what a coordinate does, so none counts for nothing.
    overall = weights[seen].mean(axis=0)
    weights += 0.2 * overall + 1e-3 * overall.mean() + 1e-9
    return Metric(weights / np.sqrt(np.square(weights).mean(axis=1, keepdims=True)), retention)


def _true_states(problem: SearchProblem, random: np.random.Generator) -> tuple[Floats, Indices]:
    points = [np.repeat(problem.dynamics.start, _RUNS, axis=0)]
    labels = [np.full(_RUNS, problem.initial)]
    for letters in random.integers(len(problem.delta), size=(_RUN_LENGTH, _RUNS)):
        points.append(problem.dynamics.step(points[-1], letters))
        labels.append(problem.delta[letters, labels[-1]])
    return np.concatenate(points), np.concatenate(labels)


def _effects(
    problem: SearchProblem, points: Floats, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Follows each point beside one copy for each coordinate, in which that one is nudged."""
    size = points.shape[1]
    nudges = _NUDGE / squashing_slope(points) * random.choice([-1, 1], size=points.shape)
    nudges = np.clip(nudges, -0.5 - np.abs(points) / 2, 0.5 + np.abs(points) / 2)
    runs = np.concatenate([points[:, None], points[:, None] + nudges[..., None] * np.eye(size)], 1)
    first = np.abs(squashed(points + nudges) - squashed(points))[..., None]
    effect, own = np.zeros(size), np.zeros_like(points)
    words = random.integers(len(problem.delta), size=(_STEPS, len(points), 1))
    # A unit is often slow under one letter only.
    words[:, ::2] = (np.arange(0, len(points), 2) // 2 % len(problem.delta))[:, None]
    for letters in words:
        runs = problem.dynamics.step(runs, letters)
        gaps = np.nan_to_num((squashed(runs[:, 1:]) - squashed(runs[:, :1])) / first)
        own = np.abs(gaps.diagonal(axis1=1, axis2=2))
        effect += np.sqrt(np.maximum(np.square(gaps).sum(axis=2) - own * own, 0)).mean(axis=0)
    return effect, np.minimum(own.max(axis=0), 1)
