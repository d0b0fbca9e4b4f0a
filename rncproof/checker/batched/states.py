"""State forms as arrays, and their images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..boxes import Box
from ..forms.form import Form
from ..forms.program import Layer, Program, Sum
from ..forms.states import Arithmetic, Plain
from .blocks import MAX_ENTRY, Block, mid_rad
from .products import Array, TooLargeError
from .stages import Stages, slots_read

BATCH_GENERATORS = 1 << 21  # In all the blocks of a batch together.
MAX_BATCH = 1024
LOW, HIGH, CENTRE, ERROR, SPREAD = range(5)


@dataclass(eq=False)
class Batch:
    """State forms that were computed together. The last axes are (input box, state, coordinate)."""

    numbers: Array  # The first axis has LOW to SPREAD.
    generators: Array  # The first axis has the symbols.


class State(NamedTuple):
    batch: Batch
    row: int  # Its input box.
    column: int  # The state that it is an image of.


class Batched(Arithmetic[State]):
    def __init__(self, program: Program) -> None:
        self.program, self.plain = program, Plain(program)
        self.stages, self.inputs = cache(Stages), lru_cache(64)(input_block)
        self.is_linear = cache(is_linear)
        # Once glibc has freed an array this large, it reuses the memory of smaller ones instead of
        # asking the system for new pages each time, which would take most of the time.
        np.empty(30 << 20, np.int8)

    def capacity(self, symbols: int) -> int:
        step, readout = self.program.step, self.program.readout
        leads = len(readout.results)
        forms = step.inputs + step.states + len(step.units) + len(readout.units) + leads
        return min(MAX_BATCH, BATCH_GENERATORS // (symbols * forms) + 1)

    def enter(self, box: Box) -> State:
        if max(map(abs, box)) >= MAX_ENTRY:
            return self.from_forms(self.plain.enter(box))
        low, high = np.array(box, np.int64).reshape(-1, 2).T
        numbers = np.array([low, high, *mid_rad(low, high), np.zeros_like(low)])[:, None, None]
        return State(Batch(numbers, numbers[:0]), 0, 0)

    def intervals(self, state: State) -> Box:
        batch, row, column = state
        return tuple(batch.numbers[LOW : HIGH + 1, row, column].T.ravel().tolist())

    def images(self, states: Sequence[State], inputs: Sequence[Box], renew: bool) -> list[State]:
        try:
            return self.array_images(states, inputs, renew)
        except TooLargeError:
            images = self.plain.images([as_forms(state) for state in states], inputs, renew)
            return [self.from_forms(image) for image in images]

    def read(self, states: Sequence[State], readout: Layer) -> list[Box]:
        try:
            return self.array_read(state_block(states, False), symbols_of(states), readout)
        except TooLargeError:
            return self.plain.read([as_forms(state) for state in states], readout)

    def read_roughly(self, states: Sequence[State], readout: Layer) -> list[Box] | None:
        """Moves each state's Σ |gᵢ| into its error, where the readout is linear in the states.

        Before tightening, a sum then has the same interval and centre. Its e is at least the true
        e + Σ |gᵢ|, as the extra m + 1 pays for the m floors of the gᵢ and the ceiling of e.
        That extra is passed as a number of symbols, which a linear sum only adds to its e.
        """
        if not self.is_linear(readout):
            return None
        low, high, centre, error, spread = numbers_of(states)
        rough = Block(low, high, centre, error + spread, None, np.zeros_like(spread))
        try:
            return self.array_read(rough.checked(), 2 * symbols_of(states) + 1, readout)
        except TooLargeError:
            return None

    def from_forms(self, forms: list[Form]) -> State:
        """They are in range, and so they fit."""
        numbers = np.array([(x.low, x.high, x.centre, x.error, x.spread) for x in forms], np.int64)
        generators = np.array([x.generators for x in forms], np.int64)
        return State(Batch(numbers.T[:, None, None], generators.T[:, None, None]), 0, 0)

    def array_images(
        self, states: Sequence[State], inputs: Sequence[Box], renew: bool
    ) -> list[State]:
        step, noise = self.program.step, self.program.noise
        m = symbols_of(states) + (step.states if renew else 0)
        parts = self.stages(step).run(self.inputs(tuple(inputs)), state_block(states, renew), m)
        numbers = np.empty((5, len(inputs), len(states), step.states), np.int64)
        generators = np.empty((m, *numbers.shape[1:]), np.int64)
        for places, block in parts:
            if block.bound + noise >= MAX_ENTRY:
                raise TooLargeError
            rows = block.low - noise, block.high + noise, block.centre, block.error + noise
            for row, values in zip(numbers, (*rows, block.spread), strict=True):
                row[..., places] = values
            generators[..., places] = 0 if block.generators is None else block.generators
        batch = Batch(numbers, generators)
        return [State(batch, j, i) for i in range(len(states)) for j in range(len(inputs))]

    def array_read(self, states: Block, m: int, readout: Layer) -> list[Box]:
        parts = self.stages(readout).run(self.inputs(((),)), states, m)
        ends = np.empty((*states.low.shape[:-1], len(readout.results), 2), np.int64)
        for places, block in parts:
            ends[..., 0][..., places], ends[..., 1][..., places] = block.low, block.high
        return list(map(tuple, ends.reshape(-1, 2 * len(readout.results)).tolist()))


def is_linear(readout: Layer) -> bool:
    """Whether each unit is a linear sum of states alone."""
    return all(
        isinstance(unit, Sum)
        and unit.activation == "linear"
        and all(slot < readout.states for slot in slots_read(unit))
        for unit in readout.units
    )


def symbols_of(states: Sequence[State]) -> int:
    return len(states[0].batch.generators)


def as_forms(state: State) -> list[Form]:
    batch, row, column = state
    arrays = (array[:, row, column].T.tolist() for array in (batch.numbers, batch.generators))
    return [Form(x[LOW], x[HIGH], x[CENTRE], g, x[ERROR]) for x, g in zip(*arrays, strict=True)]


def input_block(boxes: tuple[Box, ...]) -> Block:
    if any(abs(end) >= MAX_ENTRY for box in boxes for end in box):
        raise TooLargeError
    ends = np.array(boxes, np.int64)[:, None]
    low, high = ends[..., ::2], ends[..., 1::2]
    return Block(low, high, *mid_rad(low, high), None, np.zeros_like(low)).checked()


def runs_in(states: Sequence[State]) -> Iterator[tuple[Batch, Array]]:
    """Each run of states from one batch, with their places among its (input box, state) pairs."""
    for batch, run in groupby(states, key=lambda state: state.batch):
        columns = batch.numbers.shape[2]
        yield batch, np.array([row * columns + column for _, row, column in run], np.int64)


def taken(array: Array, places: Array) -> Array:
    """These states of one of a batch's arrays, with the axes of a block."""
    first, rows, columns, n = array.shape
    return array.reshape(first, 1, rows * columns, n).take(places, axis=2)


def numbers_of(states: Sequence[State]) -> Array:
    return np.concatenate([taken(x.numbers, places) for x, places in runs_in(states)], axis=2)


def state_block(states: Sequence[State], renew: bool) -> Block:
    low, high, centre, error, spread = numbers_of(states)
    m, n = symbols_of(states), low.shape[-1]
    generators = np.empty((m + n if renew else m, *low.shape), np.int64)
    parts = [taken(batch.generators, places) for batch, places in runs_in(states)]
    np.concatenate(parts, axis=2, out=generators[:m])
    if not renew:
        return Block(low, high, centre, error, generators, spread).checked()
    symbols = np.arange(m, m + n)
    generators[m:] = 0
    generators[symbols, 0, :, np.arange(n)] = error[0].T
    zero = np.zeros_like(error)
    return Block(low, high, centre, zero, generators, spread + error, (m, symbols)).checked()
