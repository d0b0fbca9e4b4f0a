"""The maps that words induce on the states of a machine, and the neurons that those call for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from rncproof.automata.algebra import Word
from rncproof.automata.moore import Moore
from rncproof.time_limit import check_time

Map = tuple[int, ...]


def letter_maps(machine: Moore, states: Sequence[int]) -> dict[Map, str]:
    """Each distinct action on `states` but the identity, with the first letter that has it.

    States are numbered by position. One more, the last, stands for all those outside.
    """
    outside = len(states)
    position = {state: i for i, state in enumerate(states)}
    maps: dict[Map, str] = {}
    columns = zip(*(machine.next[state] for state in states), strict=True)
    for letter, column in zip(machine.letters, columns, strict=True):
        maps.setdefault((*(position.get(target, outside) for target in column), outside), letter)
    maps.pop(tuple(range(outside + 1)), None)
    return maps


def elements(generators: dict[Map, str]) -> Iterator[tuple[Map, Word] | None]:
    """Each map that a non-empty word induces, once, with a shortest such word; shortest first.

    A product that is nothing new yields None, so that a limit on the items is one on the work.
    """
    queue: list[tuple[Map, Word]] = [(map_, (letter,)) for map_, letter in generators.items()]
    yield from queue
    seen = set(generators)
    for first, word in queue:
        check_time()
        for second, letter in generators.items():
            product = tuple(map(second.__getitem__, first))
            if product in seen:
                yield None
            else:
                seen.add(product)
                queue.append((product, (*word, letter)))
                yield queue[-1]


def cycled(map_: Map) -> int | None:
    """The least state on a cycle of two or more, if there is one."""
    # After as many steps as there are states, every state is on a cycle or fixed.
    power = map_
    for _ in range(len(map_).bit_length()):
        power, before = tuple(map(power.__getitem__, power)), power
        if power == before:
            break
    return min((state for state in power if map_[state] != state), default=None)


# States that are moved by a letter, in the search for a word that is slow to settle.
_WORK = 1_000_000


@dataclass(frozen=True)
class Bounds:
    """An RNC₊ that implements the machine needs at least this many neurons.

    `corollary_1`: with an output margin, n neurons give at most 3ⁿ states.
    `repetition`: with an output margin, 2n + 1 repetitions of any word act as 2n do. But `word`
    settles only after `repetitions`; no word is slower if `exhaustive`.
    `noise`: if the network tolerates any noise at all, n neurons give at most 2ⁿ states.
    """

    corollary_1: int
    repetition: int
    noise: int
    word: Word
    repetitions: int
    exhaustive: bool


def lower_bounds(minimal: Moore) -> Bounds:
    """For a minimal, aperiodic machine that has an identity letter and no output None."""
    maps = letter_maps(minimal, range(minimal.size))
    budget = max(len(maps), _WORK // minimal.size)
    search = elements(maps)
    repetitions = 0
    slowest: Word = ()
    for map_, word in filter(None, islice(search, budget)):
        if (steps := _steps_to_settle(map_)) > repetitions:
            repetitions, slowest = steps, word
        if repetitions == minimal.size - 1:
            break
    return Bounds(
        corollary_1=_digits(minimal.size, 3),
        repetition=(repetitions + 1) // 2,
        noise=_digits(minimal.size, 2),
        word=slowest,
        repetitions=repetitions,
        exhaustive=repetitions == minimal.size - 1 or not list(islice(search, 1)),
    )


def _digits(states: int, base: int) -> int:
    return next(n for n in count() if base**n >= states)


def _steps_to_settle(map_: Map) -> int:
    """The least k with mapᵏ = mapᵏ⁺¹: the longest way to a fixed state."""
    sources: list[list[int]] = [[] for _ in map_]
    for state, target in enumerate(map_):
        if state != target:
            sources[target].append(state)
    level = [state for state, target in enumerate(map_) if state == target]
    steps = 0
    while level := [source for state in level for source in sources[state]]:
        steps += 1
    return steps
