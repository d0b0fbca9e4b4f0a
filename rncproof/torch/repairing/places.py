"""The specification's states, told apart by the last letter. Each such *place* gets one box.

One box for each state would be too few: a layer of tanh neurons cannot send two boxes to
themselves on one letter and swap them on another. A cascade may need still more, since it cannot
bring all its ways of holding a state together. So a state that it reaches far from the places
so far can be given a new one.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from rncproof.automata.moore import Moore
from rncproof.errors import InputError
from rncproof.network.model import Model
from rncproof.network.structure import structure
from rncproof.torch.repairing.intervals import BoxNetwork

_MOST_PLACES, _MOST_MOVES = 2_000, 50_000
# The places of one state and letter, if there are no more moves than this.
_MOST_ALIKE, _AFFORDABLE_MOVES = 6, 2_000


@dataclass(frozen=True)
class Places:
    """Place 0 is the start, to which no letter leads. A *move* is a place and a letter."""

    states: list[int]
    # Where the network is after a shortest word to each place, and the longest such word.
    points: Tensor
    depth: int
    # The place after each move, with the letter running fastest.
    targets: Tensor
    # For each place but the start, the move that ends that word.
    arrivals: Tensor


def reaches(model: Model) -> tuple[float, ...]:
    """The values of `reach` that are worth trying, the likeliest first."""
    return (math.inf, math.inf, 1.0) if structure(model).order is None else (0.6, 0.35, 1.0)


@torch.no_grad()
def places_of(automaton: Moore, network: BoxNetwork, reach: float) -> Places:
    """A place takes the points that are within `reach` of its own in every coordinate."""
    states, points, depths, arrivals = [automaton.initial], [network.start().mean(0)[0]], [0], []
    targets: list[int] = []
    moves = automaton.size * len(automaton.letters) ** 2
    most_alike = max(1, min(_MOST_ALIKE, _AFFORDABLE_MOVES // moves))
    known: dict[tuple[int, int], list[int]] = defaultdict(list)
    for state, point, depth in zip(states, points, depths, strict=True):  # They grow meanwhile.
        images = network.images(point.expand(2, 1, -1)).boxes.mean(0)
        for letter, (successor, image) in enumerate(
            zip(automaton.next[state], images, strict=True)
        ):
            alike = known[letter, successor]
            nearest = [(float((points[place] - image).abs().max()), place) for place in alike]
            if alike and (min(nearest)[0] <= reach or len(alike) == most_alike):
                targets.append(min(nearest)[1])
                continue
            arrivals.append(len(targets))
            targets.append(len(states))
            alike.append(len(states))
            states.append(successor)
            points.append(image)
            depths.append(depth + 1)
        if len(states) > _MOST_PLACES or len(states) * len(automaton.letters) > _MOST_MOVES:
            raise InputError(
                f"the specification, of {automaton.size:,} states and {len(automaton.letters):,} "
                f"letters, is too large to train on: the limits are {_MOST_PLACES:,} boxes and "
                f"{_MOST_MOVES:,} pairs of a box and a letter"
            )
    return Places(
        states, torch.stack(points), depths[-1], torch.tensor(targets), torch.tensor(arrivals)
    )
