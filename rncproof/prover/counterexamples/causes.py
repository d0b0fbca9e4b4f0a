"""Says why a counterexample is wrong."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rncproof.certificate.causes import (
    CarriedAway,
    Cause,
    CountingCell,
    LeakingGate,
    PastTippingPoint,
)
from rncproof.network.arrays import Floats, Indices, Mask, to_float
from rncproof.network.evaluate.circuit import CircuitBuilder
from rncproof.network.evaluate.enclosure import enclose_unit
from rncproof.network.evaluate.margins import OutputMargins
from rncproof.network.evaluate.sums import InputBoxes
from rncproof.network.lowering import lowered
from rncproof.network.model import GateUnit, Model, Unit
from rncproof.network.structure import Structure, structure
from rncproof.neuron import tipping_point
from rncproof.prover.counterexamples.runs import Oracle
from rncproof.prover.scheduling.arithmetic import search_arithmetic
from rncproof.prover.scheduling.schedule import Clock, Work
from rncproof.words import Group, Power, Word, length, steps

# A state that keeps less than this of itself for each letter only follows the others.
_SLOW = 0.8
# The automaton may take this many blocks to come back to a state.
_LONGEST_PERIOD = 4
# A shrunk word fails only just, so any nudge mends it. A cause gives back this much of the margin.
_RESTORED = 0.3

GatedCause = LeakingGate | CountingCell | CarriedAway


class Repetition:
    """The word is `head`, then `count` times `block`, then `tail`; all three are lists of moves."""

    def __init__(self, model: Model, word: Word, place: int):
        item = word[place]
        self.oracle, self.count = Oracle(model, list(steps(word))), item.count
        self.word: Word = (replace(item, count=1),)
        self.head, self.block, self.tail = (
            self.oracle.moves(list(steps(part)))
            for part in (word[:place], self.word, word[place + 1 :])
        )
        if isinstance(item, Group):
            self.word = item.word

    @staticmethod
    def longest_in(model: Model, word: Word) -> "Repetition | None":
        repeated = [(length((item,)), i) for i, item in enumerate(word) if item.count >= 3]
        return Repetition(model, word, max(repeated)[1]) if repeated else None

    def in_rounds(self, period: int) -> "Repetition":
        """The same word, with `period` blocks as one."""
        rounds = copy(self)
        rounds.count, spare = divmod(self.count, period)
        rounds.head, rounds.block = self.head + self.block * spare, self.block * period
        return rounds

    def after(self, count: int) -> Work[Floats]:
        return self.oracle.after(self.oracle.dynamics.start, self.head + self.block * count)

    def holding(self, state: Floats, held: Mask, count: int) -> Work[Floats]:
        """For each row of `held`, the state after `count` more blocks that keep those still."""
        points = np.repeat(state, len(held), axis=0)
        for _ in range(count):
            points = np.where(held, state, (yield from self.oracle.after(points, self.block)))
        return points

    def outputs(self, points: Floats) -> Work[Sequence[str | None]]:
        return self.oracle.outputs(points, self.tail)


class _Memory(NamedTuple):
    """The coordinate keeps offset + factor·gate of itself. What a cell adds is not weighted."""

    coordinate: int
    gate: str
    offset: float
    factor: float
    is_cell: bool


def _memories(model: Model) -> list[_Memory]:
    units = {unit.name: unit for unit in model.step}
    found = []
    for i, name in enumerate(model.coordinates):
        match units[name + "'"]:
            case GateUnit(kind="mix", operands=(gate, first, second)) if name in (first, second):
                found.append(_Memory(i, gate, *((0, 1) if first == name else (1, -1)), False))
            case Unit(activation="linear", weights=weights):
                for source, weight in weights.items():
                    match units.get(source):
                        case GateUnit(kind="product", operands=(a, b)) if name in (a, b):
                            gate = b if a == name else a
                            found.append(_Memory(i, gate, 0, to_float(weight), True))
                            break
    return [
        memory
        for memory in found
        if memory.gate in lowered(model).step.places and memory.gate in units
    ]


def _kept(
    repetition: Repetition, memories: list[_Memory], state: Floats, count: int
) -> Work[tuple[Floats, Floats]]:
    """The geometric mean of what each memory keeps per letter, and the state after the blocks."""
    dynamics = repetition.oracle.dynamics
    path, moves = [state], np.array(repetition.block * count)
    for move in moves.tolist():
        path.append((yield from repetition.oracle.after(path[-1], [move])))
    builder = CircuitBuilder(dynamics.size, float32=False)
    inputs = InputBoxes([move.inputs for move in dynamics.moves])
    places = builder.add_units(lowered(repetition.oracle.model).step, inputs)
    gates = builder.circuit([places[m.gate] for m in memories]).at(np.concatenate(path[:-1]), moves)
    kept = [m.offset for m in memories] + gates * [m.factor for m in memories]
    return np.exp(np.log(np.maximum(kept, 1e-9)).mean(axis=0)), path[-1]


def find_drift(repetition: Repetition, wanted: str) -> Work[GatedCause | None]:
    """States are at fault if holding them still, once the quick ones have settled, mends the
    output. Slow states are suspected first."""
    if not (memories := _memories(repetition.oracle.model)):
        return None
    for period in range(1, 1 + min(_LONGEST_PERIOD, repetition.count // 3)):
        trial = _Trial(repetition.in_rounds(period), memories, wanted)
        if cause := (yield from trial.cause()):
            return cause
    return None


class _Trial:
    """The repetition runs freely for `settling` blocks, and with some states held for `count`."""

    def __init__(self, repetition: Repetition, memories: list[_Memory], wanted: str):
        self.repetition, self.memories = repetition, memories
        self.oracle, self.model = repetition.oracle, repetition.oracle.model
        self.output_margins = OutputMargins(self.model, [wanted])
        self.settling = min(max(1, 4 // len(repetition.block)), repetition.count // 2)
        self.count = repetition.count - self.settling

    def cause(self) -> Work[GatedCause | None]:
        before = yield from self.repetition.after(self.settling)
        [undrifted] = yield from self._final_margins(before)
        if not undrifted > 0:
            return None
        kept, after = yield from _kept(self.repetition, self.memories, before, self.count)
        for suspects in (np.flatnonzero(kept > _SLOW), np.arange(len(kept))):
            if guilty := (yield from self._fewest(suspects, before, _RESTORED * undrifted)):
                return self._described(guilty, float(kept[guilty[0]]), before[0], after[0])
        return None

    def _final_margins(self, points: Floats) -> Work[Floats]:
        points = yield from self.oracle.after(points, self.repetition.tail)
        return self.output_margins.margins(points, np.zeros(len(points), dtype=np.intp))

    def _margins_holding(self, held: Mask, before: Floats) -> Work[Floats]:
        points = yield from self.repetition.holding(before, held, self.count)
        return (yield from self._final_margins(points))

    def _fewest(self, suspects: Indices, before: Floats, margin: float) -> Work[list[int]]:
        """Memories whose holding gives this margin, the one that does the most first; or none."""
        if not len(suspects):
            return []
        singles = np.eye(before.size, dtype=bool)[[self.memories[i].coordinate for i in suspects]]
        order = np.argsort(-(yield from self._margins_holding(singles, before)), kind="stable")
        together = yield from self._margins_holding(singles[order].cumsum(axis=0) > 0, before)
        enough = np.flatnonzero(together > margin)
        return suspects[order[: enough[0] + 1]].tolist() if len(enough) else []

    def _described(
        self, guilty: list[int], keeps: float, before: Floats, after: Floats
    ) -> GatedCause:
        memory, *others = (self.memories[i] for i in guilty)
        start, end = float(before[memory.coordinate]), float(after[memory.coordinate])
        letters = self.count * len(self.repetition.block)
        # It leaks if the gate alone explains where it ends up, and counts if what is added does.
        adds_up = memory.is_cell and (keeps**letters > 0.5 or abs(end) > abs(start) + 1)
        kind: type[GatedCause] = CountingCell if keeps >= 1 or adds_up else LeakingGate
        if keeps <= _SLOW:
            kind = CarriedAway
        return kind(
            state=self.model.coordinates[memory.coordinate],
            gate=memory.gate,
            block=self.repetition.word,
            letters=letters,
            before=start,
            after=end,
            rate=1 - keeps if kind is LeakingGate else (end - start) / letters,
            others=tuple(self.model.coordinates[other.coordinate] for other in others),
        )


def cause_of(model: Model, word: Word, wanted: str | None) -> Cause | None:
    """Why the network does not give `wanted` on the word, if a simple experiment shows it."""
    with search_arithmetic():
        return Clock(float("inf")).finish(diagnose(model, structure(model), word, wanted))


def diagnose(model: Model, shape: Structure, word: Word, wanted: str | None) -> Work[Cause | None]:
    if (repetition := Repetition.longest_in(model, word)) is None:
        return None
    if shape.is_rnc_plus:
        return (yield from _tipped_neuron(repetition, shape, wanted))
    return None if wanted is None else (yield from find_drift(repetition, wanted))


def _tipped_neuron(
    repetition: Repetition, shape: Structure, wanted: str | None
) -> Work[PastTippingPoint | None]:
    """A neuron is at fault if it outlasts two steps of the word's longest power but ends up past
    a tipping point, and holding it still during that power gives the wanted output."""
    if len(repetition.block) > 1:
        return None
    model, power = repetition.oracle.model, repetition.oracle.powers[repetition.block[0]]
    before, early = (yield from repetition.after(0)), (yield from repetition.after(2))
    # Row i holds neuron i still; the last row holds none.
    held = np.eye(before.size + 1, before.size, dtype=bool)
    points = yield from repetition.holding(before, held, repetition.count)
    outputs = yield from repetition.outputs(points)
    for name in shape.order or ():
        i, w = model.coordinates.index(name), shape.weights[name]
        if outputs[i] != wanted or (tip := tipping_point(w, 20)) is None:
            continue
        side = 1 if before[0, i] > 0 else -1
        drive, limit = _input_of(model, name, points[-1], power), -side * to_float(tip[0])
        if side * early[0, i] > 0 and side * drive < side * limit:
            return PastTippingPoint(name, (Power(power.letter),), drive, limit, to_float(w))
    return None


def _input_of(model: Model, name: str, state: Floats, power: Power) -> float:
    """v in tanh(wx + v), at this state and letter."""
    numbers = dict(zip(model.coordinates, map(Fraction, state.tolist()), strict=True))
    numbers.update(zip(model.inputs, power.input or model.midpoint(power.letter), strict=True))
    values = {source: (number, number) for source, number in numbers.items()}
    for unit in model.weighted_step:
        if unit.name == name + "'":
            break
        values[unit.name] = enclose_unit(unit, values, 64)
    values[name] = Fraction(0), Fraction(0)
    return to_float(enclose_unit(replace(unit, activation="linear"), values, 64)[0])
