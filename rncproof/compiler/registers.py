"""A decomposition under way, and the two methods that find its next flip-flops."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rncproof.automata.algebra import Table, explore
from rncproof.time_limit import check_time

States = frozenset[int]


@dataclass(frozen=True)
class Register:
    """Flip-flops that are written together, as one number.

    In state c of the stage before it, letter a stores `writes[c][a]`, or holds if that is None.
    """

    width: int
    initial: int
    writes: Sequence[Sequence[int | None]]


@dataclass(frozen=True)
class Stage:
    """A cascade of `width` flip-flops, run beside a machine. Both start in state 0.

    Bit i of `codes[c]` is flip-flop i in state c, where the machine can be in any of `fibres[c]`.
    """

    moves: Table  # `moves[a][q]` follows the machine's state q on letter a.
    width: int
    codes: Sequence[int]
    next: Table
    fibres: Sequence[States]

    @classmethod
    def empty(cls, letters: int) -> "Stage":
        """No flip-flops, beside the machine with one state."""
        return cls([[0]] * letters, 0, [0], [[0] * letters], [frozenset([0])])

    def beside(self, moves: Table) -> "Stage":
        """The same cascade, run beside another machine."""
        nothing = Register(0, 0, [[None] * len(moves)] * len(self.codes))
        return replace(self, moves=moves).followed_by(nothing)

    @cached_property
    def unresolved(self) -> list[int]:
        return [c for c, fibre in enumerate(self.fibres) if len(fibre) > 1]

    @cached_property
    def images(self) -> list[list[States]]:
        """`images[c][a]` is the fibre of c after letter a."""
        rows = {f: [self.image(f, a) for a in range(len(self.moves))] for f in set(self.fibres)}
        return [rows[fibre] for fibre in self.fibres]

    def image(self, states: States | set[int], letter: int) -> States:
        return frozenset(map(self.moves[letter].__getitem__, states))

    def followed_by(self, register: Register) -> "Stage":
        """The reachable part of the longer cascade."""

        def successors(pair: tuple[int, int]) -> list[tuple[int, int]]:
            c, held = pair
            values = (held if written is None else written for written in register.writes[c])
            return list(zip(self.next[c], values, strict=True))

        pairs, rows = zip(*explore([(0, register.initial)], successors), strict=True)
        fibres, fresh = [{0}, *(set[int]() for _ in rows[1:])], {0: {0}}
        while fresh:
            check_time()
            arrived = fresh.pop(source := next(iter(fresh)))
            for move, target in zip(self.moves, rows[source], strict=True):
                if new := set(map(move.__getitem__, arrived)) - fibres[target]:
                    fibres[target] |= new
                    fresh.setdefault(target, set()).update(new)
        codes = [self.codes[c] | value << self.width for c, value in pairs]
        width = self.width + register.width
        return Stage(self.moves, width, codes, rows, list(map(frozenset, fibres)))


# A set of the machine's states in some states of the stage, closed under the letters that hold.
Tile = dict[int, States]


def tile_register(stage: Stage) -> Register | None:
    """One level of the holonomy decomposition (Zeiger's proof of Krohn–Rhodes), if it has one.

    Fibres are covered by smaller sets, their *tiles*, and a register names a tile that holds the
    machine's state. A letter that maps one fibre onto the next carries the tiles along, and the
    register holds. Any other letter lands inside one tile, whose number it writes.

    Among the largest fibres, take a group that letters map onto each other and that no other fibre
    is mapped onto. In an aperiodic machine every round trip through the group fixes each state, so
    a tile comes back as itself and never fills its fibre. Hence each level shrinks some fibres and
    enlarges none, until all are single states.
    """
    tiles = _tiles(stage)
    filled = {c for tile in tiles for c, part in tile.items() if part == stage.fibres[c]}
    divided = set(stage.unresolved) - filled
    if not divided:
        return None
    values = _share_values([{c: t[c] for c in t if c in divided} for t in tiles])

    def value_for(c: int, states: States) -> int | None:
        if c not in divided:
            return 0
        if states == stage.fibres[c]:
            return None
        return next(i for i, tile in enumerate(values) if c in tile and states <= tile[c])

    writes = [
        list(map(value_for, targets, images))
        for targets, images in zip(stage.next, stage.images, strict=True)
    ]
    return Register((len(values) - 1).bit_length(), value_for(0, frozenset([0])) or 0, writes)


def _tiles(stage: Stage) -> list[Tile]:
    """Enough tiles to hold the start, and every image that is less than a whole fibre."""
    landings = {(0, frozenset([0])): None} | {
        (target, image): None
        for targets, images in zip(stage.next, stage.images, strict=True)
        for target, image in zip(targets, images, strict=True)
        if image != stage.fibres[target]
    }
    tiles: list[Tile] = []
    parts: dict[int, list[States]] = defaultdict(list)
    for c, image in sorted(landings, key=lambda landing: -len(landing[1])):
        if not any(image <= part for part in parts[c]):
            tiles.append(_carried(stage, c, image))
            for reached, part in tiles[-1].items():
                parts[reached].append(part)
    return tiles


def _carried(stage: Stage, start: int, states: States) -> Tile:
    tile, pending = {start: states}, [start]
    while pending:
        check_time()
        c = pending.pop()
        for letter, target in enumerate(stage.next[c]):
            fibre = stage.fibres[target]
            if len(fibre) > 1 and stage.images[c][letter] == fibre:
                image, known = stage.image(tile[c], letter), tile.get(target, frozenset())
                if not image <= known:
                    tile[target] = known | image
                    pending.append(target)
    return tile


def _share_values(tiles: list[Tile]) -> list[Tile]:
    """Tiles can have the same number if, wherever both occur, one contains the other."""
    values: list[Tile] = []
    for tile in filter(None, tiles):
        for value in values:
            if all(
                c not in value or part <= value[c] or part >= value[c] for c, part in tile.items()
            ):
                value.update({c: part | value.get(c, part) for c, part in tile.items()})
                break
        else:
            values.append(tile)
    return values


Marks = dict[int, set[int]]
_NONE: States = frozenset()
# The search for a more even division ends after so many attempts in a row have failed.
_PATIENCE = 12


def earliness(moves: Table) -> list[int]:
    """How many states each state can reach. No letter increases that."""
    reach = [1 << q for q in range(len(moves[0]))]
    while True:
        check_time()
        before = list(reach)
        for q in reversed(range(len(reach))):
            for move in moves:
                reach[q] |= reach[move[q]]
        if reach == before:
            return [states.bit_count() for states in reach]


def partition_register(stage: Stage, early: Sequence[int]) -> Register | None:
    """A flip-flop that divides fibres in two without overlap, and so duplicates no state.

    It is on exactly in some *marked* states. That is a flip-flop if each letter either takes a
    whole fibre to one side, or takes every state to the side that it was on. Not every machine has
    one. A machine whose only cycles are self-loops always does: mark its earliest unresolved state.

    Early states are marked first, and a mark is kept if it tells more pairs of states apart.
    """
    closure = _Closure(stage)
    seeds = [(c, q) for c in stage.unresolved for q in sorted(stage.fibres[c])]
    marks: Marks = {}
    best = failures = 0
    for c, q in sorted(seeds, key=lambda seed: -early[seed[1]]):
        if q in marks.get(c, _NONE):
            continue
        check_time()
        tried = closure.adding(marks, c, q)
        separated = sum(len(on) * (len(stage.fibres[d]) - len(on)) for d, on in tried.items())
        if separated > best:
            marks, best, failures = tried, separated, 0
        elif (failures := failures + 1) > _PATIENCE:
            break
    if not marks:
        return None

    def written(target: int, image: States) -> int | None:
        on = marks.get(target, _NONE)
        return 0 if on.isdisjoint(image) else 1 if image <= on else None

    writes = [list(map(written, *row)) for row in zip(stage.next, stage.images, strict=True)]
    return Register(1, int(0 in marks.get(0, _NONE)), writes)


class _Closure:
    """Adds marks until every letter that reaches both sides holds the flip-flop."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.arrivals: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.origins: dict[tuple[int, int, int], list[int]] = defaultdict(list)
        for c in stage.unresolved:
            for letter, target in enumerate(stage.next[c]):
                if len(stage.images[c][letter]) > 1:
                    self.arrivals[target].append((c, letter))
                    for q in stage.fibres[c]:
                        self.origins[c, letter, stage.moves[letter][q]].append(q)

    def adding(self, given: Marks, start: int, state: int) -> Marks:
        stage, pending = self.stage, [(start, state)]
        marks = defaultdict(set, {c: set(on) for c, on in given.items()})
        holding: set[tuple[int, int]] = set()
        while pending:
            c, q = pending.pop()
            if q in marks[c]:
                continue
            marks[c].add(q)
            for letter, target in enumerate(stage.next[c]):
                if not marks[target].isdisjoint(stage.images[c][letter]):
                    pending.append((target, stage.moves[letter][q]))
            for source, letter in self.arrivals[c]:
                origins = self.origins.get((source, letter, q))
                if origins and not stage.images[source][letter] <= marks[c]:
                    pending += [(source, p) for p in origins]
                    if (source, letter) not in holding:
                        holding.add((source, letter))
                        pending += [(c, p) for p in stage.image(marks[source], letter)]
        return marks
