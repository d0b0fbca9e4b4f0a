"""Finds the gated state that drifts in a counterexample, if that is what makes it wrong."""

from typing import NamedTuple

import numpy as np

from rncproof.certificate.causes import CountingCell, LeakingGate
from rncproof.network.arrays import Floats, to_float
from rncproof.network.evaluate.circuit import CircuitBuilder
from rncproof.network.evaluate.margins import OutputMargins
from rncproof.network.evaluate.sums import InputBoxes
from rncproof.network.lowering import lowered
from rncproof.network.model import GateUnit, Model, Unit
from rncproof.prover.counterexamples.repetition import Repetition
from rncproof.prover.scheduling.schedule import Work

# A state that keeps less than this of itself for each letter only follows the others.
_SLOW = 0.8
_MOST_NAMED = 4
# A shrunk word fails only just, so any nudge mends it. A cause gives back this much of the margin.
_RESTORED = 0.3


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


def find_drift(repetition: Repetition, wanted: str) -> Work[LeakingGate | CountingCell | None]:
    """Slow states are at fault if holding them still, once the quick ones have settled, mends the
    output. Of several that it takes, the one that does the most comes first."""
    model, oracle = repetition.oracle.model, repetition.oracle
    if not (memories := _memories(model)):
        return None
    settling = min(max(1, 4 // len(repetition.block)), repetition.count // 2)
    count = repetition.count - settling
    before = yield from repetition.after(settling)
    kept, after = yield from _kept(repetition, memories, before, count)
    slow = np.flatnonzero(kept > _SLOW)
    if not len(slow):
        return None

    def margins(held: Floats) -> Work[Floats]:
        points = yield from repetition.holding(before, held > 0, count)
        points = yield from oracle.after(points, repetition.tail)
        return OutputMargins(model, [wanted]).margins(points, np.zeros(len(held), dtype=np.intp))

    singles = np.eye(before.size)[[memories[i].coordinate for i in slow]]
    *mending, undrifted = yield from margins(np.vstack([singles, np.ones(before.size)]))
    order = np.argsort(np.negative(mending), kind="stable")[:_MOST_NAMED]
    together = yield from margins(singles[order].cumsum(axis=0))
    enough = np.flatnonzero(together > _RESTORED * undrifted)
    if not (undrifted > 0 and len(enough)):
        return None
    order = order[: enough[0] + 1]
    memory, *others = (memories[i] for i in slow[order])
    keeps, letters = float(kept[slow[order[0]]]), count * len(repetition.block)
    start, end = float(before[0, memory.coordinate]), float(after[0, memory.coordinate])
    # It leaks if the gate alone explains where it ends up, and counts if what is added does.
    counts = keeps >= 1 or (memory.is_cell and (keeps**letters > 0.5 or abs(end) > abs(start) + 1))
    return (CountingCell if counts else LeakingGate)(
        state=model.coordinates[memory.coordinate],
        gate=memory.gate,
        block=repetition.word,
        letters=letters,
        before=start,
        after=end,
        rate=(end - start) / letters if counts else 1 - keeps,
        others=tuple(model.coordinates[other.coordinate] for other in others),
    )
