"""What the kernel has found, as the `invariant` of a certificate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rncproof.automata.machine import Machine
from rncproof.certificate.evidence import (
    OPEN,
    Bounds,
    Box,
    CarriedInvariant,
    Cut,
    InputSplit,
    Slice,
    Then,
    Tree,
)
from rncproof.exact import format_number
from rncproof.network.arrays import Floats, Indices
from rncproof.network.dynamics import Move
from rncproof.network.file import array_document
from rncproof.prover.problem import NOWHERE, FoundInvariant, written_bounds

# In the kernel's trees, a landing is the number of a box or one of these.
_CARRIED, _OPEN, _CUT, _SLICE = -1, -2, -3, -4
# The kernel's stand-ins for absent bounds, as they are written.
_NO_LOW, _NO_HIGH = repr(-1e15), repr(1e15)


@dataclass(frozen=True)
class CarriedProof(FoundInvariant):
    """`numbers` are the boxes as the kernel gives them, with those of the start first."""

    machine: Machine
    delta: Indices
    moves: Sequence[Move]
    coordinates: int
    frames: Floats
    numbers: Floats
    length: int | None

    @property
    def max_length(self) -> int | None:
        return self.length

    def written(self) -> CarriedInvariant:
        return _Reader(self).invariant()


class _Reader:
    def __init__(self, proof: CarriedProof) -> None:
        self._proof, self._numbers = proof, iter(proof.numbers.tolist())
        self._parts: list[list[Move]] = [[] for _ in proof.delta]
        for move in proof.moves:
            self._parts[move.letter].append(move)
        self._used: dict[int, int] = {}  # The number that each frame gets in the certificate.
        self._rows = proof.delta.T.tolist()

    def invariant(self) -> CarriedInvariant:
        starts = [(state, self._landing(state)) for state in self._states()]
        boxes = tuple(map(self._box, self._states()))
        start = self._arrival(self._proof.machine.initial, starts)
        tensors = [
            (array_document(sums.ravel()), array_document(gains.T.ravel()))
            for sums, gains in self._proof.frames[list(self._used)].astype(np.float16)
        ]
        return CarriedInvariant(start, boxes, tuple(tensors))

    def _box(self, state: int) -> Box:
        index = int(next(self._numbers))
        bounds = tuple(
            (None if low == _NO_LOW else low, None if high == _NO_HIGH else high)
            for low, high in self._bounds(self._proof.coordinates)
        )
        frame, sums = None, None
        if len(self._proof.frames):
            frame = self._used.setdefault(index, len(self._used))
            sums = self._bounds(self._proof.frames.shape[2])
        trees = self._landing(state)
        assert isinstance(trees, tuple)
        return Box(state, bounds, trees, frame=frame, sums=sums)

    def _bounds(self, count: int) -> Bounds:
        return written_bounds(np.fromiter(self._numbers, float, 2 * count))

    def _states(self) -> Iterator[int]:
        """A count, and then each of so many states, whose own numbers follow it."""
        return map(int, islice(self._numbers, int(next(self._numbers))))

    def _landing(self, state: int) -> Tree:
        code = int(next(self._numbers))
        if code >= 0:
            return code
        if code == _CUT:
            coordinate, wall = int(next(self._numbers)), repr(next(self._numbers))
            return Cut(coordinate, wall, self._landing(state), self._landing(state))
        if code == _SLICE:
            coordinate, symbol, at = islice(self._numbers, 3)
            low, high = self._landing(state), self._landing(state)
            return Slice(int(coordinate), repr(at), low, high, int(symbol))
        return tuple(
            None if target == NOWHERE else OPEN if code == _OPEN else self._step(parts, target)
            for parts, target in zip(self._parts, self._rows[state], strict=True)
        )

    def _step(self, parts: Sequence[Move], target: int) -> Tree:
        leaves = []
        for move in parts:
            landings = [(state, self._landing(state)) for state in self._states()]
            leaves.append((move, self._arrival(target, landings)))
        return _step_tree(leaves)

    def _arrival(self, state: int, landings: list[tuple[int, Tree]]) -> Tree:
        if not landings:
            return None
        return landings[0][1] if self._proof.machine.then[state] is None else Then(tuple(landings))


def _step_tree(parts: Sequence[tuple[Move, Tree]]) -> Tree:
    """Recovers the halvings that divided a letter's input box into these parts."""
    if len(parts) == 1 or parts[0][1] is None:
        return parts[0][1]
    for i in range(len(parts[0][0].inputs)):
        low, high = parts[0][0].inputs[i][0], parts[-1][0].inputs[i][1]
        at = (low + high) / 2
        count = sum(move.inputs[i][1] <= at for move, _ in parts)
        if 0 < count < len(parts) and all(move.inputs[i][0] >= at for move, _ in parts[count:]):
            sides = _step_tree(parts[:count]), _step_tree(parts[count:])
            return InputSplit(i, format_number(at), *sides)
    raise AssertionError("the parts of a letter come from halving it")
