"""What the repaired network is to remember: one *place*, and so one box, for each situation.

A place is a set of states that the machine may be in, with the last letter and the label to give.
One box for each state would be too few: a layer of tanh neurons cannot send two boxes to
themselves on one letter and swap them on another. A cascade may need still more, since it cannot
bring all its ways of holding a state together. So a state that it reaches far from the places
so far can be given a new one.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from rncproof.api.requirements import Requirements
from rncproof.automata.letters import spelling
from rncproof.automata.machine import Machine
from rncproof.automata.moore import allows, labels_of
from rncproof.errors import InputError
from rncproof.network.arrays import to_float
from rncproof.network.margins import ways_to_give
from rncproof.network.model import Bits, Model
from rncproof.network.structure import structure
from rncproof.torch.repairing.network import Network

_MOST_PLACES, _MOST_MOVES = 2_000, 50_000
# The places of one state and letter, if there are no more moves than this.
_MOST_ALIKE, _AFFORDABLE_MOVES = 6, 2_000

# The states at which the machine may have arrived, as far as the letters and labels tell.
Belief = frozenset[int]
# A label to give, or None for any.
Choice = str | None


class SafetyGame:
    """The network picks labels, and the machine picks states and letters.

    `choices[belief]` has each label after which the network can stay safe for ever, with the
    belief that follows each letter. Of an automaton these are just the labels that it allows.
    """

    def __init__(self, model: Model, machine: Machine, ignore_empty: bool) -> None:
        self.machine, self._bits = machine, isinstance(model.output, Bits)
        self._labels = _labels(model, machine)
        self.choices: dict[Belief, dict[Choice, dict[int, Belief]]] = {}
        # The start is told apart from a return to the same state, as it may ask nothing.
        self.start: Belief = frozenset() if ignore_empty else frozenset([machine.initial])
        pending = [self.start]
        while pending:
            if (belief := pending.pop()) not in self.choices:
                self.choices[belief] = own = self._choices(belief)
                pending += (after for moves in own.values() for after in moves.values())
                _check_size(len(self.choices), machine)
        self._drop_losing_choices()

    def _choices(self, belief: Belief) -> dict[Choice, dict[int, Belief]]:
        machine, bits = self.machine, self._bits
        if not belief:
            return {None: self._moves(q for _, own in machine.cases(machine.initial) for q in own)}
        outputs = {machine.output[q] for q in belief} - {None}
        reads_label = any(label is not None for q in belief for label, _ in machine.cases(q))
        labels: Sequence[Choice] = self._labels
        if len(outputs) < 2 and not reads_label:
            labels = labels_of(next(iter(outputs))) if outputs else [None]
        return {
            label: self._moves(s for q in belief for s in machine.after(q, label, bits=bits))
            for label in labels
            if all(allows(allowed, label, bits=bits) for allowed in outputs)
        }

    def _moves(self, states: Iterable[int]) -> dict[int, Belief]:
        machine, arrivals = self.machine, defaultdict(set)
        for state in states:
            for letter, target in machine.offers(state):
                goes_on = any(machine.live[s] for _, own in machine.cases(target) for s in own)
                if goes_on or machine.output[target] is not None:
                    arrivals[letter].add(target)
        return {letter: frozenset(arrivals[letter]) for letter in sorted(arrivals)}

    def _drop_losing_choices(self) -> None:
        lost: set[Belief] = set()
        while newly := {belief for belief, own in self.choices.items() if not own} - lost:
            lost |= newly
            for belief, own in self.choices.items():
                self.choices[belief] = {x: own[x] for x in own if lost.isdisjoint(own[x].values())}
        if self.start in lost:
            raise InputError(
                "no network can meet this: whatever labels it gives for the letters that it has "
                "read, some run ends badly"
            )


def game_for(
    model: Model, asked: Requirements, identities: Sequence[str], ignore_empty: bool
) -> SafetyGame:
    ignore_empty = ignore_empty or not model.empty_word
    spelt = dict.fromkeys(spelling(letter, model.letters) or letter for letter in identities)
    machine = asked.for_model(model, tuple(spelt), ignore_empty).machine
    if machine is None:
        raise InputError("training needs a specification, a requirement or an environment")
    return SafetyGame(model, Machine.of(machine), ignore_empty)


def _labels(model: Model, machine: Machine) -> tuple[str, ...]:
    if isinstance(model.output, Bits) and (bits := len(model.output.units)) <= 8:
        return tuple(f"{n:0{bits}b}" for n in range(1 << bits))
    return model.labels or machine.labels


def _check_size(places: int, machine: Machine) -> None:
    if places > _MOST_PLACES or places * len(machine.letters) > _MOST_MOVES:
        raise InputError(
            f"the specification, of {machine.size:,} states and {len(machine.letters):,} "
            f"letters, is too large to train on: the limits are {_MOST_PLACES:,} boxes and "
            f"{_MOST_MOVES:,} pairs of a box and a letter"
        )


class LabelMargins:
    """By how much boxes give the labels of a list, of which None asks for nothing."""

    def __init__(self, model: Model, labels: Sequence[Choice]) -> None:
        # Of a label with several bands between thresholds, the first is aimed at.
        conditions = [ways_to_give(model, label)[0] for label in labels]
        sources = model.output.sources
        shape = len(labels), max(1, *map(len, conditions))
        self._signs = torch.zeros(*shape, len(sources), dtype=torch.float32)
        self._constants = torch.full(shape, -torch.inf, dtype=torch.float32)
        for row, own in enumerate(conditions):
            for column, (terms, constant) in enumerate(own):
                self._constants[row, column] = to_float(constant)
                for name, sign in terms:
                    self._signs[row, column, sources.index(name)] += sign

    def __call__(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """A row for each box of outputs, which gives its label if the whole row is positive."""
        low, high = outputs.unsqueeze(2).unbind()
        signs = self._signs[labels]
        return -(signs * high.where(signs > 0, low)).sum(2) - self._constants[labels]


@dataclass(frozen=True)
class Places:
    """Place 0 is the start, to which no letter leads. A *move* is a place and a letter."""

    beliefs: list[Belief]
    margins: LabelMargins
    # Where the network is after a shortest word to each place, and the longest such word.
    points: Tensor
    depth: int
    # The place, the letter and the next place of each move.
    sources: Tensor
    letters: Tensor
    targets: Tensor
    # For each place but the start, the move that ends that word.
    arrivals: Tensor


def reaches(model: Model) -> tuple[float, ...]:
    """The values of `reach` that are worth trying, the likeliest first."""
    return (math.inf, math.inf, 1.0) if structure(model).order is None else (0.6, 0.35, 1.0)


@torch.no_grad()
def places_of(game: SafetyGame, network: Network, reach: float) -> Places:
    """A place takes the points that are within `reach` of its own in every coordinate.

    Of the safe labels, each gets the one that the network is nearest to giving there.
    """
    model, count = network.wired.model, network.wired.letters
    margins_for = cache(lambda labels: LabelMargins(model, labels))

    def choice(belief: Belief, point: Tensor) -> Choice:
        labels = tuple(game.choices[belief])
        if len(labels) == 1:
            return labels[0]
        outputs = network.outputs(point[None]).expand(2, len(labels), -1)
        return labels[int(margins_for(labels)(outputs, torch.arange(len(labels))).amin(1).argmax())]

    start = network.start()[0]
    found = [(game.start, choice(game.start, start), start, 0)]
    moves: list[tuple[int, int, int]] = []
    arrivals: list[int] = []
    most_alike = max(1, min(_MOST_ALIKE, _AFFORDABLE_MOVES // (len(game.choices) * count**2)))
    known: dict[tuple[int, Belief, Choice], list[int]] = defaultdict(list)
    for source, (belief, label, point, depth) in enumerate(found):  # It grows meanwhile.
        images = network.step(point.expand(count, -1), torch.arange(count))
        for letter, after in game.choices[belief][label].items():
            image, chosen = images[letter], choice(after, images[letter])
            alike = known[letter, after, chosen]
            distances = [(float((found[place][2] - image).abs().max()), place) for place in alike]
            distance, target = min(distances, default=(math.inf, 0))
            if not alike or (distance > reach and len(alike) < most_alike):
                alike.append(target := len(found))
                arrivals.append(len(moves))
                found.append((after, chosen, image, depth + 1))
            moves.append((source, letter, target))
        _check_size(len(found), game.machine)
    beliefs, labels, points, depths = map(list, zip(*found, strict=True))
    sources, letters, targets = torch.tensor(moves).unbind(1)
    margins = LabelMargins(model, labels)
    return Places(
        beliefs,
        margins,
        torch.stack(points),
        depths[-1],
        sources,
        letters,
        targets,
        torch.tensor(arrivals),
    )
