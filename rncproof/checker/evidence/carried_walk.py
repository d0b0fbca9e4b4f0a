"""The rules of section 10: following each path, and asking that every landing accepts its form."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import Generic, NamedTuple, TypeAlias

from ..boxes import Box
from ..forms.outputs import Judge
from ..forms.program import Program
from ..forms.states import Arithmetic, State
from .cover import Cover, Target

LETTERS_AT_ONCE = 16  # At least so many share the work on a state, however large it is.


class Edge(NamedTuple):
    """A leaf of a step tree that is not open."""

    inputs: Box  # Its piece of the letter's input box.
    label: int  # δ(q, σ).
    landing: "Landing"
    place: str


Landing: TypeAlias = Target | list[Edge]


class Origin(NamedTuple):
    """A piece of a box, and the leaves that have this piece."""

    box: Box
    edges: list[Edge]


class Setting(NamedTuple):
    program: Program
    cover: Cover
    outputs: list[str | None]  # Of each state of the automaton.
    ignore_empty: bool


class Walk(Generic[State]):
    """Forms that are carried on wait until enough of the same depth make a batch."""

    def __init__(self, setting: Setting, arithmetic: Arithmetic[State]) -> None:
        self.setting, self.arithmetic = setting, arithmetic
        self.judges: dict[str, Judge] = {}
        self.waiting: dict[int, list[tuple[State, list[Edge]]]] = defaultdict(list)
        self.margin: Fraction | None = None
        self.images = 0

    def from_start(self, start: Edge) -> None:
        program = self.setting.program
        states = self.after([self.arithmetic.enter(program.start)], program.prefix)
        if not self.setting.ignore_empty:
            self.check_outputs(states, [start])
        self.land(states[0], start, 0, "start")
        self.finish()

    def from_boxes(self, origins: Sequence[Origin]) -> None:
        for box, edges in origins:
            self.carry(self.arithmetic.enter(box), edges, 1)
        self.finish()

    def after(self, states: list[State], vectors: Sequence[Box]) -> list[State]:
        for vector in vectors:
            states = self.arithmetic.images(states, [vector], renew=False)
        return states

    def capacity(self, depth: int) -> int:
        return self.arithmetic.capacity(depth * len(self.setting.program.names))

    def carry(self, state: State, edges: list[Edge], depth: int) -> None:
        """Each edge is to accept an image of renew(state), as letter `depth` of its path."""
        self.waiting[depth].append((state, edges))
        if len(self.waiting[depth]) * len(edges) >= self.capacity(depth):
            self.advance(depth)

    def finish(self) -> None:
        while self.waiting:
            self.advance(min(self.waiting))

    def advance(self, depth: int) -> None:
        """Takes the images of all that wait at this depth."""
        most = max(self.capacity(depth), LETTERS_AT_ONCE)
        batches: dict[tuple[Box, ...], tuple[list[State], list[Edge]]] = {}
        for state, own in self.waiting.pop(depth):
            for i in range(0, len(own), most):
                some = own[i : i + most]
                states, edges = batches.setdefault(tuple(e.inputs for e in some), ([], []))
                states.append(state)
                edges += some
        for inputs, (states, edges) in batches.items():
            images = self.arithmetic.images(states, inputs, renew=True)
            self.check_outputs(images, edges)
            for image, edge in zip(images, edges, strict=True):
                self.land(image, edge, depth, "step")
            self.images += len(images)

    def check_outputs(self, states: list[State], edges: list[Edge]) -> None:
        """Part 1 of "accepts"."""
        groups: dict[str, list[int]] = defaultdict(list)
        for i, edge in enumerate(edges):
            if (label := self.setting.outputs[edge.label]) is not None:
                groups[label].append(i)
        for label, members in groups.items():
            if label not in self.judges:
                self.judges[label] = Judge(self.setting.program, label)
            last = self.after([states[i] for i in members], self.setting.program.suffix)
            self.judge(self.judges[label], last, [edges[i].place for i in members])

    def judge(self, judge: Judge, states: list[State], places: list[str]) -> None:
        """Most states are so far from a tie that a rough reading shows they change nothing."""
        if (rough := self.arithmetic.read_roughly(states, judge.readout)) is not None:
            doubtful = [i for i, results in enumerate(rough) if not judge.has_seen_worse(results)]
            if not doubtful:
                return
            states, places = [states[i] for i in doubtful], [places[i] for i in doubtful]
        for results, place in zip(self.arithmetic.read(states, judge.readout), places, strict=True):
            for slack in judge.slacks(results, place):
                if self.margin is None or slack < self.margin:
                    self.margin = slack

    def land(self, state: State, edge: Edge, depth: int, rule: str) -> None:
        """Part 2 of "accepts"."""
        if isinstance(edge.landing, list):
            self.carry(state, edge.landing, depth + 1)
        else:
            intervals = self.arithmetic.intervals(state)
            self.setting.cover.check(edge.landing, intervals, edge.label, rule, edge.place)
