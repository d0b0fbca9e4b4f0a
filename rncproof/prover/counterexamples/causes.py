"""Says why a counterexample is wrong, by experiments on the word's longest repetition.

Coordinates of the state are at fault if holding them still during it mends the output.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rncproof.automata.moore import Allowed
from rncproof.certificate.outcome import Cause, CountingCell, Decay, Drift, Driven, PastTippingPoint
from rncproof.network.arrays import Floats, Indices, Mask, to_float
from rncproof.network.margins import OutputMargins
from rncproof.network.model import Model
from rncproof.network.program import Mix, Product
from rncproof.network.structure import Structure, structure
from rncproof.neuron import tipping_point
from rncproof.prover.counterexamples.runs import Oracle
from rncproof.prover.scheduling.schedule import Clock, Work, search_arithmetic
from rncproof.words import Group, Power, Word, length, steps

# A coordinate that keeps less than this of itself for each letter only follows the others.
_SLOW = 0.8
# The automaton may take this many blocks to come back to a state.
_LONGEST_PERIOD = 4
# A shrunk word fails only just, so any nudge mends it. A cause gives back this much of the margin.
_RESTORED = 0.3
_MOST_CANDIDATES = 256
_NUDGE = 1e-6


def cause_of(model: Model, word: Word, wanted: Allowed) -> Cause | None:
    """Why the network does not give `wanted` on the word, if a simple experiment shows it."""
    with search_arithmetic():
        return Clock().finish(diagnose(model, word, wanted))


def diagnose(model: Model, word: Word, wanted: Allowed) -> Work[Cause | None]:
    repeated = [(length((item,)), i) for i, item in enumerate(word) if item.count >= 3]
    if not repeated or not wanted:
        return None
    place = max(repeated)[1]
    item, oracle = word[place], Oracle(model, list(steps(word)))
    once = item.word if isinstance(item, Group) else (replace(item, count=1),)
    head, block, tail = (
        oracle.moves(list(steps(part))) for part in (word[:place], once, word[place + 1 :])
    )
    output_margins = OutputMargins(model, [wanted])
    repetition = _Repetition(oracle, output_margins, head, block, item.count, tail)
    if (shape := structure(model)).is_rnc_plus:
        return (yield from _tipped_neuron(repetition, shape))
    for period in range(1, 1 + min(_LONGEST_PERIOD, item.count // 3)):
        if cause := (yield from _drift(repetition.in_rounds(period), once)):
            return cause
    return None


class _Repetition(NamedTuple):
    """The word is `head`, then `blocks` times `block`, then `tail`. Each is a list of moves."""

    oracle: Oracle
    output_margins: OutputMargins
    head: list[int]
    block: list[int]
    blocks: int
    tail: list[int]

    def in_rounds(self, period: int) -> "_Repetition":
        """The same word, with `period` blocks as one."""
        blocks, spare = divmod(self.blocks, period)
        head = self.head + self.block * spare
        return self._replace(head=head, block=self.block * period, blocks=blocks)

    def after(self, blocks: int) -> Work[Floats]:
        return self.oracle.after(self.oracle.dynamics.start, self.head + self.block * blocks)

    def holding(self, state: Floats, held: Mask, blocks: int) -> Work[Floats]:
        """For each row of `held`, the state after more blocks that keep those coordinates still."""
        points = np.repeat(state, len(held), axis=0)
        for _ in range(blocks):
            points = np.where(held, state, (yield from self.oracle.after(points, self.block)))
        return points

    def final_margins(self, points: Floats) -> Work[Floats]:
        points = yield from self.oracle.after(points, self.tail)
        return self.output_margins.margins(points, np.zeros(len(points), dtype=np.intp))


def _tipped_neuron(repetition: _Repetition, shape: Structure) -> Work[PastTippingPoint | None]:
    """A neuron of an RNC₊ that outlasts two steps of a letter, but ends up past a tipping point."""
    if len(repetition.block) > 1:
        return None
    oracle, power = repetition.oracle, repetition.oracle.powers[repetition.block[0]]
    before, early = (yield from repetition.after(0)), (yield from repetition.after(2))
    # Row i holds neuron i still; the last row holds none.
    held = np.eye(before.size + 1, before.size, dtype=bool)
    points = yield from repetition.holding(before, held, repetition.blocks)
    margins = yield from repetition.final_margins(points)
    for name in shape.order or ():
        i, w = oracle.model.coordinates.index(name), shape.weights[name]
        if not margins[i] > 0 or (tip := tipping_point(w, 20)) is None:
            continue
        side = 1 if before[0, i] > 0 else -1
        # At this x, tanh(wx + v) tells how far the neuron's input v is from the tipping point.
        limit, probe = -side * to_float(tip[0]), points[-1:].copy()
        probe[0, i] = -limit / to_float(w)
        reached = yield from oracle.after(probe, repetition.block)
        past = np.arctanh(reached[0, i] - (to_float(power.noise[i]) if power.noise else 0))
        if side * early[0, i] > 0 and -np.inf < side * past < 0:
            drive = limit + float(past)
            return PastTippingPoint(name, (Power(power.letter),), drive, limit, to_float(w))
    return None


def _drift(repetition: _Repetition, block: Word) -> Work[Drift | None]:
    """Holds coordinates still once the quick ones have settled. Slow ones are tried first."""
    settling = min(max(1, 4 // len(repetition.block)), repetition.blocks // 2)
    blocks = repetition.blocks - settling
    path = [before := (yield from repetition.after(settling))]
    [undrifted] = yield from repetition.final_margins(before)
    if not undrifted > 0:
        return None
    for _ in range(blocks):
        path.append((yield from repetition.oracle.after(path[-1], repetition.block)))
    candidates = np.argsort(-np.abs(path[-1] - before)[0], kind="stable")[:_MOST_CANDIDATES]
    jacobians = yield from _jacobians(repetition, path[: -1 : 1 + blocks // 4], candidates)
    slopes = np.abs(np.diagonal(jacobians, axis1=1, axis2=2)) + 1e-300
    keeps = np.exp(np.log(slopes).mean(axis=0) / len(repetition.block))
    for among in (np.flatnonzero(keeps > _SLOW), np.arange(len(keeps))):
        needed = yield from _fewest(repetition, candidates[among], before, blocks, undrifted)
        if len(guilty := among[needed]):
            break
    else:
        return None
    kept = float(keeps[guilty[0]])
    if kept <= _SLOW:
        # Coordinates that turn into each other, as a complex pair does, decay only together.
        modulus = _slowest_mode(jacobians[len(jacobians) // 2], guilty[0])
        kept = modulus ** (1 / len(repetition.block))
    model, letters = repetition.oracle.model, blocks * len(repetition.block)
    first, *others = candidates[guilty].tolist()
    gate, is_mix = _gate_of(model, first)
    start, end = float(before[0, first]), float(path[-1][0, first])
    lost = (1 - min(kept, 1) ** letters) * max(abs(start), abs(end))
    kind: type[Drift] = Decay if _SLOW < kept < 1 - _NUDGE else Driven
    if not is_mix and kept > _SLOW and lost < abs(end - start) / 2:
        # It loses too little to explain the change, so what is added to it does.
        kind = CountingCell
    return kind(
        state=model.coordinates[first],
        gate=gate,
        block=block,
        letters=letters,
        before=start,
        after=end,
        kept=kept,
        others=tuple(model.coordinates[i] for i in others),
    )


def _jacobians(repetition: _Repetition, states: list[Floats], coordinates: Indices) -> Work[Floats]:
    """At each state, the Jacobian of one block among these coordinates."""
    nudges = np.zeros((len(coordinates) + 1, states[0].size))
    nudges[np.arange(len(coordinates)), coordinates] = _NUDGE
    jacobians = []
    for state in states:
        reached = yield from repetition.oracle.after(state + nudges, repetition.block)
        jacobians.append((reached[:-1] - reached[-1])[:, coordinates].T / _NUDGE)
    finite: Floats = np.nan_to_num(np.array(jacobians))
    return finite


def _slowest_mode(jacobian: Floats, coordinate: int) -> float:
    """The largest modulus of an eigenvalue in whose mode the coordinate has a fair share."""
    values, vectors = np.linalg.eig(jacobian)
    shares = np.abs(vectors[coordinate] * np.linalg.pinv(vectors)[:, coordinate])
    return float(np.abs(values[shares > shares.max() / 2]).max(initial=0))


def _fewest(
    repetition: _Repetition, coordinates: Indices, before: Floats, blocks: int, undrifted: float
) -> Work[Indices]:
    """Which of the coordinates must be held, the one that does the most first; or none."""

    def margins(held: Mask) -> Work[Floats]:
        # The last block is free, or a state that only carries the output would seem at fault.
        points = yield from repetition.holding(before, held, blocks - 1)
        points = yield from repetition.oracle.after(points, repetition.block)
        return (yield from repetition.final_margins(points))

    if not len(coordinates):
        return coordinates
    singles = coordinates[:, None] == np.arange(before.size)
    order = np.argsort(-(yield from margins(singles)), kind="stable")
    enough = (yield from margins(singles[order].cumsum(axis=0) > 0)) > _RESTORED * undrifted
    return order[: enough.argmax() + 1] if enough.any() else order[:0]


def _gate_of(model: Model, coordinate: int) -> tuple[str | None, bool]:
    """The unit that the step multiplies the coordinate by, and whether it does so in a mix."""
    program = model.step_program
    names = {place: name for name, place in program.places.items()}
    for operation in reversed(program.operations):
        if isinstance(operation, Product | Mix):
            operands = np.array([operand.flat for operand in operation.operands])
            for reads in operands.T[(operands == coordinate).any(axis=0)].tolist():
                reads.remove(coordinate)
                return names.get(reads[0]), isinstance(operation, Mix)
    return None, False
