"""Whether some word cycles states of the minimal machine. If none does, it is star-free.

The question is PSPACE-complete, and the monoid is often huge. A cycle lies within one strongly
connected component, so each is examined alone, and mostly without listing its monoid.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from rncproof.automata.algebra import minimise, shortest_word
from rncproof.automata.monoid import Map, Word, cycled, elements, letter_maps
from rncproof.automata.moore import Allowed, Moore, labels_of
from rncproof.errors import UndecidedError
from rncproof.time_limit import check_time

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
    found = _search(minimal)
    if found is None:
        return None
    start, word = found
    states = [start]
    while (state := minimal.follow(states[-1], word)) != start:
        states.append(state)
    # Enter the cycle where it is nearest to the initial state.
    entry = states.index(min(states))
    states = states[entry:] + states[:entry]
    access = _path(minimal.next, minimal.letters, minimal.initial, states[0])
    return Cycle(access, word, len(states), _suffix(minimal, states))


def _search(minimal: Moore) -> tuple[int, Word] | None:
    """A state, and a word that leads it round a cycle."""
    if _is_small_and_aperiodic(minimal):
        return None
    components = [sorted(c) for c in strong_components(minimal.next) if len(c) > 1]
    parts = [(states, letter_maps(minimal, states)) for states in sorted(components)]
    # Short words first: they are the commonest witnesses, and the easiest to read.
    if found := _first_cycle(parts, sum(len(maps) for _, maps in parts)):
        return found
    for states, maps in parts:
        word = _permuting_word(maps, len(states))
        if word is not None:
            if found := _first_cycle([(states, maps)], 10 * _QUICK // len(states)):
                return found
            state = cycled(tuple(minimal.follow(q, word) for q in range(minimal.size)))
            assert state is not None, "the word permutes a set of states"
            return state, word
    return None


def _is_small_and_aperiodic(minimal: Moore) -> bool:
    """Listing a small monoid is quicker than loading the library that finds components."""
    products = elements(letter_maps(minimal, range(minimal.size)))
    for number, product in enumerate(products):
        if number * minimal.size >= _QUICK or (product and cycled(product[0]) is not None):
            return False
    return True


def _first_cycle(
    parts: list[tuple[list[int], dict[Map, str]]], budget: int
) -> tuple[int, Word] | None:
    def candidates() -> Iterator[tuple[list[int], tuple[Map, Word] | None]]:
        for states, maps in parts:
            yield from ((states, (map_, (letter,))) for map_, letter in maps.items())
        # The components take turns, so that a large monoid does not use up the budget.
        turns = deque((states, islice(elements(maps), len(maps), None)) for states, maps in parts)
        while turns:
            states, products = turns.popleft()
            for product in islice(products, 1):
                yield states, product
                turns.append((states, products))

    for states, element in islice(candidates(), budget):
        if element and (position := cycled(element[0])) is not None:
            return states[position], element[1]
    return None


def _permuting_word(maps: dict[Map, str], size: int) -> Word | None:
    """A word that permutes some image of a component's states, other than trivially."""
    if _keep_an_order(list(maps), size):
        return None
    images = _Images(maps, size)
    if not images.grow(_QUICK) and _pairs_rule_out_cycles(list(maps), size):
        return None
    limit = _QUICK
    while (word := images.permuting_word()) is None and not images.complete:
        if limit >= _PATIENT or len(images.sets) > _MOST_IMAGES:
            raise UndecidedError(
                f"cannot decide whether the specification is star-free: words map {size} "
                f"connected states onto more than {len(images.sets):,} different sets"
            )
        limit = min(8 * limit, _PATIENT)
        images.grow(limit)
    return word


class _Images:
    """The sets onto which words map a component, and the letters that lead between them.

    If w cycles states, it permutes the image of a high power of w. There are far fewer images than
    maps, and the words that lead from a set back to it need not be listed to see if one moves it.
    """

    def __init__(self, maps: dict[Map, str], size: int) -> None:
        self.maps, self.letters, self.outside = list(maps), list(maps.values()), size
        self.sets = [tuple(range(size))]
        self.number = {self.sets[0]: 0}
        self.next: list[list[int]] = []
        self.work = 0

    @property
    def complete(self) -> bool:
        return len(self.next) == len(self.sets)

    def grow(self, limit: int) -> bool:
        while not self.complete and self.work < limit and len(self.sets) <= _MOST_IMAGES:
            check_time()
            members = self.sets[len(self.next)]
            row = []
            for map_ in self.maps:
                states = set(map(map_.__getitem__, members))
                states.discard(self.outside)
                # A single state cannot be permuted, so all of those count as the empty set.
                image = tuple(sorted(states)) if len(states) > 1 else ()
                if image not in self.number:
                    self.number[image] = len(self.sets)
                    self.sets.append(image)
                row.append(self.number[image])
            self.next.append(row)
            self.work += len(self.maps) * (len(members) + 8)
        return self.complete

    def permuting_word(self) -> Word | None:
        graph: list[Sequence[int]] = [*self.next, *[()] * (len(self.sets) - len(self.next))]
        for component in strong_components(graph):
            # Carry one ordering of the root's members to every set that leads back to the root.
            root = min(component)
            orderings = {root: self.sets[root]}
            queue = [root]
            for source in queue:
                for map_, target, letter in zip(
                    self.maps, graph[source], self.letters, strict=False
                ):
                    if target not in component:
                        continue
                    ordering = tuple(map(map_.__getitem__, orderings[source]))
                    if target not in orderings:
                        orderings[target] = ordering
                        queue.append(target)
                    elif ordering != orderings[target]:
                        return self._loop(graph, root, source, letter, target)
        return None

    def _loop(
        self, graph: list[Sequence[int]], root: int, source: int, letter: str, target: int
    ) -> Word:
        """Two ways to `target` order it differently, so one of them, closed up, moves the root."""
        back = _path(graph, self.letters, target, root)
        word = (*_path(graph, self.letters, root, source), letter, *back)
        members = self.sets[root]
        for step in word:
            members = tuple(map(self.maps[self.letters.index(step)].__getitem__, members))
        if members != self.sets[root]:
            return word
        return (*_path(graph, self.letters, root, target), *back)


def _keep_an_order(maps: list[Map], size: int) -> bool:
    """A sufficient test, in linear time, that passes counters which stop or fail at their ends.

    If no letter reverses two states of some linear order, no word does, and so none has a cycle.
    The orders tried are by distance: from the first state, and from the one farthest from it.
    """
    from_first = _by_distance(maps, 0, size)
    for order in (from_first, _by_distance(maps, from_first[-1], size)):
        rank = {state: i for i, state in enumerate(order)}
        images = ([rank[m[state]] for state in order if m[state] != size] for m in maps)
        if all(a <= b for image in images for a, b in pairwise(image)):
            return True
    return False


def _by_distance(maps: list[Map], start: int, size: int) -> list[int]:
    """All states of a component, breadth first."""
    order, seen = [start], {start, size}
    for state in order:
        fresh = [to for to in dict.fromkeys(m[state] for m in maps) if to not in seen]
        order += fresh
        seen.update(fresh)
    return order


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


def _path(graph: Sequence[Sequence[int]], letters: Sequence[str], start: int, end: int) -> Word:
    word = shortest_word(letters, start, graph.__getitem__, lambda node: node == end)
    assert word is not None, "the end is reachable"
    return word


def _suffix(minimal: Moore, states: list[int]) -> Word:
    """A shortest word after which the states differ in output, in labels if that can be found."""
    words: dict[frozenset[int], Word] = {frozenset(states): ()}
    queue = list(words)
    fallback = None
    for group in queue:
        outputs = {minimal.output[state] for state in group}
        if conflict(outputs):
            return words[group]
        if fallback is None and len(outputs) > 1:
            fallback = words[group]
        if fallback is not None and len(queue) * len(states) > _QUICK:
            break
        columns = zip(*(minimal.next[state] for state in group), strict=True)
        for letter, image in zip(minimal.letters, map(frozenset, columns), strict=True):
            if len(image) > 1 and image not in words:
                words[image] = (*words[group], letter)
                queue.append(image)
    assert fallback is not None, "distinct states of a minimal machine differ on some word"
    return fallback


def strong_components(successors: Sequence[Iterable[int]]) -> list[set[int]]:
    import networkx  # Takes 0.2 s, which only those who need components should pay.

    targets = list(map(set, successors))
    groups, group_of = _joined_both_ways(targets)
    graph: networkx.DiGraph[int] = networkx.DiGraph()
    graph.add_nodes_from(range(len(groups)))
    for i, group in enumerate(groups):
        reached = {group_of[to] for node in group for to in targets[node]}
        graph.add_edges_from((i, j) for j in reached)
    components = networkx.strongly_connected_components(graph)
    return [{node for i in component for node in groups[i]} for component in components]


def _joined_both_ways(targets: list[set[int]]) -> tuple[list[list[int]], list[int]]:
    """Nodes that lead to each other in one step, as a counter's do, go to NetworkX as one."""
    groups: list[list[int]] = []
    group_of = [-1] * len(targets)
    for first in range(len(targets)):
        if group_of[first] < 0:
            group_of[first] = len(groups)
            groups.append([first])
            for node in groups[-1]:
                for to in targets[node]:
                    if group_of[to] < 0 and node in targets[to]:
                        group_of[to] = group_of[first]
                        groups[-1].append(to)
    return groups, group_of
