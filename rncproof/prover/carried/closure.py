"""Unfolds boxes until every image has landed, or every image within a number of letters."""

from enum import Enum, auto

import numpy as np

from rncproof.network.arrays import Indices
from rncproof.prover.carried.anchors import START, Anchors
from rncproof.prover.carried.metric import Metric
from rncproof.prover.carried.room import Room
from rncproof.prover.carried.stepping import Stepper
from rncproof.prover.carried.temper import Temper
from rncproof.prover.carried.trees import UNREACHED, Forest
from rncproof.prover.carried.unfolding import Unfolding
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Work

ANY_LENGTH = UNREACHED - 1
# A carried proof may take this many checking budgets, since the checker shares it between cores.
_CHECKING_BUDGETS = 2.8
_LEAST_SCALE = 1e-5
_MOST_NODES = 12_000_000
# A turn takes this share of the boxes, so that the later ones see which of them failed.
_SHARE_OF_A_TURN, _FEWEST_IN_A_TURN = 0.25, 32


class Turn(Enum):
    GOES_ON = auto()
    CLOSED = auto()
    HOPELESS = auto()


class Closure:
    """`wrong_word` is the latest word on which floats saw the network itself fail, if any."""

    def __init__(self, problem: SearchProblem, metric: Metric, temper: Temper) -> None:
        self.problem, self._stepper, self._temper = problem, Stepper(problem), temper
        self.anchors = Anchors(problem, metric, self._stepper.start())
        self.forest, self._room = Forest(len(problem.delta)), Room(self.anchors)
        self._turns, self._last_turns = 0, np.zeros(0, np.intp)
        self.wrong_word: Indices | None = None
        self._survey()

    @property
    def reached(self) -> Indices:
        return np.flatnonzero(self.survey.distances < UNREACHED)

    @property
    def length(self) -> int:
        """The length up to which the boxes and trees are a proof, or `ANY_LENGTH`."""
        unsettled = self.survey.distances[~self.anchors.settled[: self.anchors.count]]
        first_open = self.survey.pending_distances.min(initial=UNREACHED)
        return int(min(unsettled.min(initial=UNREACHED), first_open - 1))

    def turn(self, horizon: int) -> Work[Turn]:
        """Works on the boxes that have waited longest, for words of up to `horizon` letters."""
        if self.length >= horizon:
            return Turn.CLOSED
        if self._is_hopeless():
            return Turn.HOPELESS
        anchors, forest = self.anchors, self.forest
        boxes = self._next_boxes(horizon)
        grown = boxes[~anchors.settled[boxes]]
        self._room.give(grown)
        anchors.settled[grown] = True
        forest.replant(grown)
        pending = self.survey.pending[self.survey.pending_distances <= horizon]
        unfolding = Unfolding(self.problem, self._stepper, anchors, forest, self._temper)
        yield from unfolding.run(boxes, pending, horizon - self.survey.distances)
        if unfolding.wrong is not None:
            self.wrong_word = self._word(unfolding.wrong)
        if unfolding.failed[START]:
            return Turn.HOPELESS
        if len(failed := np.flatnonzero(unfolding.failed)):
            anchors.shrink(failed, self._temper.shrinking)
            self._room.forget(failed)
            forest.drop(failed)
            forest.evict(failed)
        self._survey()
        yield 1000 + 0.1 * forest.images.sum()
        return Turn.GOES_ON

    def summary(self) -> str:
        images = self.forest.images[self.reached].sum()
        return f"{len(self.reached):,} boxes with {images:,} carried images"

    def _survey(self) -> None:
        self.forest.cover(self.anchors.count)
        self.survey = self.forest.survey(START)

    def _next_boxes(self, horizon: int) -> Indices:
        survey, count = self.survey, self.anchors.count
        waits = ~self.anchors.settled[:count] & (survey.distances < horizon)
        waits[self.forest.nodes.owner[survey.pending[survey.pending_distances <= horizon]]] = True
        self._last_turns = np.pad(self._last_turns, (0, count - len(self._last_turns)))
        boxes = np.flatnonzero(waits)
        most = max(_FEWEST_IN_A_TURN, int(_SHARE_OF_A_TURN * len(self.reached)))
        boxes = boxes[np.argsort(self._last_turns[boxes], kind="stable")[:most]]
        self._turns += 1
        self._last_turns[boxes] = self._turns
        return boxes

    def _is_hopeless(self) -> bool:
        reached = self.reached
        return bool(
            self.forest.checking[reached].sum() > _CHECKING_BUDGETS * self.problem.checking_budget
            or self.anchors.scales[reached].min() < _LEAST_SCALE
            or self.forest.nodes.count > _MOST_NODES
        )

    def _word(self, node: int) -> Indices:
        """The word that leads to the node's true state."""
        nodes, parts = self.forest.nodes, []
        while True:
            parts.append(nodes.word(node))
            if (box := nodes.owner[node]) == START:
                return np.concatenate(parts[::-1]).astype(np.intp)
            node = int(self.anchors.origins[box])
