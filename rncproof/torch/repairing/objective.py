"""The loss: how far one learned box for each place is from being a proof.

It is a proof when each box gives its state's label, and each letter maps it into the next box.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rncproof.automata.moore import Moore
from rncproof.network.model import Model
from rncproof.torch.repairing.intervals import BoxNetwork, WiredModel
from rncproof.torch.repairing.labels import LabelMargins
from rncproof.torch.repairing.places import places_of

_FIRST_RADIUS, _LEAST_RADIUS = 0.05, 0.02
# The share of each radius that images should leave free, so that the step contracts.
_ROOM = 0.1
_LABEL_MARGIN = 1.0
# The distance between the places of different states, which would otherwise merge.
_APART = 3.0
# A gate with this sum keeps 82% of the old state. One that keeps nearly all counts or drifts.
_MOST_KEEPING = 1.5
# The emphasis on a condition grows at the first rate while it fails, and else falls at the second.
_RISE, _FALL, _MOST_EMPHASIS = 1.006, 0.9985, 20.0
# `closes` rounds outwards as the prover does, and gives up on boxes that settle slowly.
_PADDING, _MOST_SWEEPS, _LEAST_MARGIN = 1e-3, 60, 0.01


@dataclass(frozen=True)
class Goal:
    """`model` is tagged, and `automaton` is over its letters."""

    model: Model
    wired: WiredModel
    automaton: Moore
    ignore_empty: bool
    noise: float


class Objective(nn.Module):
    """Its parameters are the boxes, which begin small, where these entries make the network go."""

    def __init__(self, goal: Goal, entries: Tensor, reach: float) -> None:
        super().__init__()
        model, automaton = goal.model, goal.automaton
        self._model, self._noise = goal.wired, goal.noise
        self._places = places = places_of(automaton, BoxNetwork(goal.wired, entries, 0), reach)
        first, *labels = (automaton.output[state] for state in places.states)
        self._margins = LabelMargins(model, [None if goal.ignore_empty else first, *labels])
        # What the labels are asked of: each place's box, and then each move's image.
        self._labelled = torch.cat([torch.arange(len(places.states)), places.targets])

        # From here on the start is left out, since its box is not learned.
        self._targets = places.targets - 1
        self._shares = 1 / self._targets.bincount()[self._targets, None].float()
        states = torch.tensor(places.states[1:])
        self._differ = states[:, None] != states
        # An LSTM's cell states are in no sum, so a distance between them would tell nothing apart.
        summed = {source for unit in model.weighted_step for source in unit.sources}
        size = len(model.state)
        self._seen = [i for i, x in enumerate(model.coordinates) if x in summed] or [*range(size)]
        self._apart = min(_APART, math.sqrt(len(self._seen)))

        self.centres = nn.Parameter(places.points[1:].clone())
        self.log_radii = nn.Parameter(torch.full_like(self.centres, math.log(_FIRST_RADIUS)))
        self._sides = self.centres.new_tensor([-1, 1]).view(2, 1, 1)
        self._move_emphasis = self.centres.new_ones(2, len(self._targets), size)
        self._label_emphasis = self.centres.new_ones(len(self._labelled))
        self._calls = 0

    def scatter(self, deviation: float, generator: torch.Generator) -> None:
        self.centres.data += torch.empty_like(self.centres).normal_(
            0, deviation, generator=generator
        )

    def forward(self, entries: Tensor) -> Tensor:
        network = BoxNetwork(self._model, entries, self._noise)
        radii = self.log_radii.exp() + _LEAST_RADIUS + self._noise
        boxes = torch.cat([network.start(), self.centres + self._sides * radii], 1)
        images, keeping = network.images(boxes)

        room = _ROOM * radii[self._targets]
        outside = self._sides * (images - self.centres[self._targets]) - radii[self._targets]
        excess = (outside + room).relu()
        # Squares share out a large fault, and the linear part removes a small one.
        closure = (self._move_emphasis * excess * (3 * excess + 0.1)).sum() / len(self._targets)

        margins = self._margins(network.outputs(torch.cat([boxes, images], 1)), self._labelled)
        labels = (self._label_emphasis * (_LABEL_MARGIN - margins).relu().sum(1)).mean()

        # Not between the centres, which a wide box lets stray from where the network goes.
        means = torch.zeros_like(radii).index_add(0, self._targets, self._shares * images.mean(0))
        seen = means[:, self._seen]
        nearness = (self._apart - torch.cdist(seen, seen)).relu()
        merging = (nearness * self._differ).sum() / len(self.centres)
        slowness = sum((sums - _MOST_KEEPING).relu().sum(-1).mean() for sums in keeping)

        if self.training:
            self._calls += 1
            self._move_emphasis = _adapted(self._move_emphasis, outside > 0)
            self._label_emphasis = _adapted(self._label_emphasis, margins.amin(1) < 0.1)
        return closure + labels + merging + 0.3 * (1 + self._calls / 100) * slowness

    @torch.no_grad()
    def closes(self, entries: Tensor) -> bool:
        """Whether boxes that grow from true states soon hold their images, with right labels.

        This is a test in floats, which says that the prover is worth asking.
        """
        network = BoxNetwork(self._model, entries, self._noise)
        boxes = self._first_visits(BoxNetwork(self._model, entries, 0))
        boxes[:, :1] = network.start()
        targets = self._places.targets.view(1, -1, 1).expand(2, -1, boxes.shape[2])
        for _ in range(_MOST_SWEEPS):
            margins = self._margins(network.outputs(boxes), self._labelled[: boxes.shape[1]])
            if not (margins > _LEAST_MARGIN).all():
                return False
            # With the low ends negated, a hull is a maximum.
            bounds, images = self._sides * boxes, self._sides * network.images(boxes).boxes
            if (images <= bounds.gather(1, targets)).all():
                return True
            boxes = self._sides * bounds.scatter_reduce(1, targets, images + _PADDING, "amax")
        return False

    def _first_visits(self, network: BoxNetwork) -> Tensor:
        """The state after a shortest word to each place."""
        start = network.start()
        boxes = start.expand(2, len(self._places.states), -1)
        for _ in range(self._places.depth):
            boxes = torch.cat([start, network.images(boxes).boxes[:, self._places.arrivals]], 1)
        return boxes


def _adapted(emphasis: Tensor, fails: Tensor) -> Tensor:
    return (emphasis * _RISE).where(fails, emphasis * _FALL).clamp(1, _MOST_EMPHASIS)
