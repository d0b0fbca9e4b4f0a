"""The specification's states, told apart by the last letter. Each such *place* gets one box.

One box for each state would be too few: a layer of tanh neurons cannot send two boxes to
themselves on one letter and swap them on another.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from rncproof.automata.moore import Moore
from rncproof.errors import InputError

_MOST_PLACES, _MOST_MOVES = 2_000, 50_000


@dataclass(frozen=True)
class Places:
    """Place 0 is the start, to which no letter leads. A *move* is a place and a letter."""

    states: list[int]
    # The place after each move, with the letter running fastest.
    targets: Tensor
    # For each place but the start, the move that ends a shortest word to it.
    arrivals: Tensor


def places_of(automaton: Moore) -> Places:
    states, arrivals = [automaton.initial], []
    targets: list[int] = []
    numbers: dict[tuple[int, int], int] = {}
    for state in states:  # Grows while it is read.
        for letter, successor in enumerate(automaton.next[state]):
            if (letter, successor) not in numbers:
                numbers[letter, successor] = len(states)
                states.append(successor)
                arrivals.append(len(targets))
            targets.append(numbers[letter, successor])
        if len(states) > _MOST_PLACES or len(states) * len(automaton.letters) > _MOST_MOVES:
            raise InputError(
                f"the specification, of {automaton.size:,} states and {len(automaton.letters):,} "
                f"letters, is too large to train on: the limits are {_MOST_PLACES:,} boxes and "
                f"{_MOST_MOVES:,} pairs of a box and a letter"
            )
    return Places(states, torch.tensor(targets), torch.tensor(arrivals))
