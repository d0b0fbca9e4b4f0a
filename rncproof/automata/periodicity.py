"""Whether some word cycles states of the minimal machine. If none does, it is star-free.

The question is PSPACE-complete, and the monoid is often huge. A cycle lies within one strongly
connected component, so each is examined alone, and mostly without listing its monoid.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice, pairwise

from rncproof.automata.algebra import (
    Table,
    Word,
    distinguishing_word,
    explore,
    minimise,
    reachable,
    shortest_word,
    word_between,
)
from rncproof.automata.monoid import Map, cycled, elements, letter_maps
from rncproof.automata.moore import Allowed, Moore, labels_of
from rncproof.errors import UndecidedError

# Limits on work, counted in states that are moved by a letter.
_QUICK = 200_000
_PATIENT = 100_000_000
_MOST_PAIR_STEPS = 3_000_000
_MOST_IMAGES = 500_000


@dataclass(frozen=True)
class Cycle:
    """The output on `access word^k suffix` depends on k modulo `period`, and is not constant.

    Where a suffix can show outputs that `conflict`, this one does.
    """

    access: Word
    word: Word
    period: int
    suffix: Word

    def outputs(self, machine: Moore) -> tuple[Allowed, ...]:
        """For k from 0 to `period` − 1."""
        state, outputs = machine.state_after(self.access), []
        for _ in range(self.period):
            outputs.append(machine.output[machine.follow(state, self.suffix)])
            state = machine.follow(state, self.word)
        return tuple(outputs)


def conflict(outputs: Iterable[Allowed]) -> bool:
    """Whether no one label is allowed by all of them."""
    asked = [set(labels_of(allowed)) for allowed in outputs if allowed is not None]
    if any(re.fullmatch(r"[01?]{2,}", x) and "?" in x for labels in asked for x in labels):
        return False  # A network with bits might meet them all.
    return bool(asked) and not set.intersection(*asked)


def find_cycle(machine: Moore) -> Cycle | None:
    """A cycle, or None if there is none. Past the limits on work, raises `UndecidedError`."""
    minimal = minimise(machine)
    cycles = ((cycled(map_), word) for map_, word in _candidates(minimal))
    start, word = next((cycle for cycle in cycles if cycle[0] is not None), (None, ()))
    if start is None:
        return None
    states = [start]
    while (state := minimal.follow(states[-1], word)) != start:
        states.append(state)
    # Enter the cycle where it is nearest to the initial state.
    entry = states.index(min(states))
    states = states[entry:] + states[:entry]
    access = word_between(minimal.letters, minimal.next, minimal.initial, states[0])
    return Cycle(access, word, len(states), _suffix(minimal, states))


def _candidates(minimal: Moore) -> Iterator[tuple[Map, Word]]:
    """Words with their maps. If any word cycles states, so does one of these."""
    # Short words first: they are the commonest witnesses, and the easiest to read.
    whole = letter_maps(minimal, range(minimal.size))
    products = elements(whole)
    yield from filter(None, islice(products, max(len(whole), _QUICK // minimal.size)))
    if not list(islice(products, 1)):
        return
    for states in sorted(sorted(c) for c in strong_components(minimal.next) if len(c) > 1):
        maps = letter_maps(minimal, states)
        if words := _permuting_words(maps, len(states)):
            shorter = filter(None, islice(elements(maps), 10 * _QUICK // len(states)))
            for word in chain((word for map_, word in shorter if cycled(map_) is not None), words):
                yield tuple(minimal.follow(q, word) for q in range(minimal.size)), word


def _permuting_words(maps: dict[Map, str], size: int) -> list[Word]:
    """Some words, of which one cycles states of a component; or none, if no word does.

    If w cycles states, it permutes the image of a high power of w. There are far fewer images than
    maps, and the words that lead from a set back to it need not be listed to see if one moves it.
    """
    if _keep_an_order(list(maps), size):
        return []

    def images(members: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        for map_ in maps:
            states = set(map(map_.__getitem__, members)) - {size}
            # A single state cannot be permuted, so all of those count as the empty set.
            yield tuple(sorted(states)) if len(states) > 1 else ()

    sets, graph, work, limit = [], [], 0, _QUICK
    for members, row in explore([tuple(range(size))], images):
        sets.append(members)
        graph.append(row)
        work += len(maps) * (len(members) + 8)
        if work < limit and max(row) < _MOST_IMAGES:
            continue
        if limit == _QUICK and _pairs_rule_out_cycles(list(maps), size):
            return []
        if words := _loops(maps, sets, graph):
            return words
        if limit >= _PATIENT or max(row) >= _MOST_IMAGES:
            raise UndecidedError(
                f"cannot decide whether the specification is star-free: words map {size} "
                f"connected states onto more than {len(sets):,} different sets"
            )
        limit = min(8 * limit, _PATIENT)
    return _loops(maps, sets, graph)


def _loops(maps: dict[Map, str], sets: Sequence[Map], rows: Table) -> list[Word]:
    """Two ways round from a set that order it differently, so that one of them moves it."""
    letters = list(maps.values())
    graph = [*rows, *[()] * (max(map(max, rows)) + 1 - len(rows))]
    for component in strong_components(graph):
        # Carry one ordering of the root's members to every set that leads back to the root.
        queue = [root := min(component)]
        orderings = {root: sets[root] if root < len(sets) else ()}
        for source in queue:
            for (map_, letter), target in zip(maps.items(), graph[source], strict=False):
                if target not in component:
                    continue
                ordering = tuple(map(map_.__getitem__, orderings[source]))
                if target not in orderings:
                    orderings[target] = ordering
                    queue.append(target)
                elif ordering != orderings[target]:
                    way = partial(word_between, letters, graph)
                    back = way(target, root)
                    return [(*way(root, source), letter, *back), (*way(root, target), *back)]
    return []


def _keep_an_order(maps: list[Map], size: int) -> bool:
    """A sufficient test, in linear time, that passes counters which stop or fail at their ends.

    If no letter reverses two states of some linear order, no word does, and so none has a cycle.
    The orders tried are by distance: from the first state, and from the one farthest from it.
    """

    def by_distance(start: int) -> list[int]:
        return reachable([start], lambda state: (m[state] for m in maps if m[state] != size))

    from_first = by_distance(0)
    for order in (from_first, by_distance(from_first[-1])):
        rank = {state: i for i, state in enumerate(order)}
        images = ([rank[m[state]] for state in order if m[state] != size] for m in maps)
        if all(a <= b for image in images for a, b in pairwise(image)):
            return True
    return False


def _pairs_rule_out_cycles(maps: list[Map], size: int) -> bool:
    """A sufficient test, in polynomial time, that passes counters and other ordered machines.

    If a word cycles q₀, q₁, …, then the pairs (q₀, q₁), (q₁, q₂), … all lead to each other. So some
    component of the graph of pairs, read as a relation on states, has a cycle.
    """
    if size * size * len(maps) > _MOST_PAIR_STEPS:
        return False
    graph = [
        [m[p] * size + m[q] for m in maps if size != m[p] != m[q] != size]
        for p in range(size)
        for q in range(size)
    ]
    for component in strong_components(graph):
        if len(component) > 1:
            pairs = [divmod(pair, size) for pair in component]
            number = {state: i for i, state in enumerate({p for p, _ in pairs})}
            relation: list[list[int]] = [[] for _ in number]
            for p, q in pairs:
                if q in number:
                    relation[number[p]].append(number[q])
            if len(strong_components(relation)) < len(relation):
                return False
    return True


def _suffix(minimal: Moore, states: list[int]) -> Word:
    """A short word after which the states differ in output, in labels if that can be found."""
    expanded = count()

    def images(group: frozenset[int]) -> Iterable[frozenset[int]]:
        if len(group) == 1 or next(expanded) * len(states) > _QUICK:
            return ()
        return map(frozenset, zip(*(minimal.next[state] for state in group), strict=True))

    def conflicts(group: frozenset[int]) -> bool:
        return conflict({minimal.output[state] for state in group})

    word = shortest_word(minimal.letters, frozenset(states), images, conflicts)
    return distinguishing_word(minimal, *states[:2]) if word is None else word


def strong_components(successors: Sequence[Iterable[int]]) -> list[set[int]]:
    import networkx  # Takes 0.2 s, which only those who need components should pay.

    # Nodes that lead to each other in one step, as a counter's do, go to NetworkX as one.
    targets = list(map(set, successors))
    groups: dict[int, list[int]] = {}
    first: dict[int, int] = {}
    for node in range(len(targets)):
        if node not in first:
            groups[node] = reachable([node], lambda p: (q for q in targets[p] if p in targets[q]))
            first |= dict.fromkeys(groups[node], node)
    graph: networkx.DiGraph[int] = networkx.DiGraph()
    graph.add_nodes_from(groups)
    graph.add_edges_from({(first[p], first[q]) for p, row in enumerate(targets) for q in row})
    components = networkx.strongly_connected_components(graph)
    return [{node for i in component for node in groups[i]} for component in components]
