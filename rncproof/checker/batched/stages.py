"""A layer as a list of stages. A stage is units of one kind that read the same earlier blocks."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from ..forms.program import Gate, Layer, Sum
from .blocks import Block, Columns, columns_at
from .gates import GATES
from .sums import Source, Sums

INPUTS, STATES = 0, 1  # The first two blocks. Each stage makes one more.


class Stage(NamedTuple):
    reads: list[tuple[int, Columns]]  # Blocks, and which of their columns.
    compute: Callable[[Sequence[Block], int], Block]


def slots_read(unit: Sum) -> set[int]:
    return set(unit.weights).union(*(rounding.weights for rounding in unit.roundings))


class Stages:
    def __init__(self, layer: Layer) -> None:
        # For each slot: its block, and its column there.
        self.block = [INPUTS] * layer.inputs + [STATES] * layer.states
        self.column = [*range(layer.inputs), *range(layer.states)]
        # A group is made after those that it reads, so their order is one to compute them in.
        groups: dict[Hashable, tuple[int, list[Sum | Gate]]] = {}
        for unit in layer.units:
            block, members = groups.setdefault(self.kind(unit), (STATES + 1 + len(groups), []))
            self.block.append(block)
            self.column.append(len(members))
            members.append(unit)
        self.stages = [self.stage(members) for _, members in groups.values()]

        wanted: dict[int, list[int]] = defaultdict(list)
        for i, slot in enumerate(layer.results):
            wanted[self.block[slot]].append(i)
        self.results = [
            (columns_at(places), self.locate([layer.results[i] for i in places]))
            for places in wanted.values()
        ]

    def kind(self, unit: Sum | Gate) -> Hashable:
        if isinstance(unit, Gate):
            return unit.kind, unit.float32, tuple(self.block[slot] for slot in unit.operands)
        blocks = frozenset(map(self.block.__getitem__, slots_read(unit)))
        return unit.activation, unit.blur, len(unit.roundings), blocks

    def locate(self, slots: Sequence[int]) -> tuple[int, Columns]:
        """These all lie in one block."""
        return self.block[slots[0]], columns_at([self.column[slot] for slot in slots])

    def stage(self, units: Sequence[Sum | Gate]) -> Stage:
        if gates := [unit for unit in units if isinstance(unit, Gate)]:
            operands = zip(*(gate.operands for gate in gates), strict=True)
            compute = partial(gate_block, gates[0])
            return Stage([self.locate(slots) for slots in operands], compute)
        sums = [unit for unit in units if isinstance(unit, Sum)]
        read: dict[int, list[int]] = defaultdict(list)
        for unit in sums:
            for slot in slots_read(unit):
                read[self.block[slot]].append(slot)
        # Every unit reads each of these blocks, so as many slots as units means one for each.
        sources: list[Source] = [
            (slots, True) if len(slots) == len(sums) else (sorted(set(slots)), False)
            for slots in read.values()
        ]
        return Stage([self.locate(slots) for slots, _ in sources], Sums(sums, sources))

    def run(self, inputs: Block, states: Block, m: int) -> list[tuple[Columns, Block]]:
        """The layer's results in parts, each with its places among them."""
        blocks = [inputs, states]
        for reads, compute in self.stages:
            blocks.append(compute([blocks[i].pick(columns) for i, columns in reads], m))
        return [(places, blocks[i].pick(columns)) for places, (i, columns) in self.results]


def gate_block(like: Gate, operands: Sequence[Block], m: int) -> Block:
    return GATES[like.kind](operands, m, like.float32)
