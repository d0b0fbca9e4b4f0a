import random
from itertools import repeat

import networkx as nx
import pytest

from rncproof.automata import periodicity
from rncproof.automata.algebra import minimise
from rncproof.automata.monoid import lower_bounds
from rncproof.automata.moore import Moore
from rncproof.automata.periodicity import Cycle, find_cycle, strong_components
from rncproof.automata.regex import parse_regex, regex_automaton
from rncproof.errors import UndecidedError


def regex(text):
    return regex_automaton(parse_regex(text))


def then(first, second):
    return tuple(second[q] for q in first)


def settling_time(map_):
    """The least k for which the powers k and k + 1 are equal, or None."""
    power = tuple(range(len(map_)))
    for k in range(len(map_)):
        if then(power, map_) == power:
            return k
        power = then(power, map_)
    return None


def monoid(machine):
    found = {tuple(range(machine.size))}
    new = found
    while new := {then(x, y) for x in new for y in zip(*machine.next, strict=True)} - found:
        found |= new
    return found


def random_machines(number):
    """No single letter is periodic, which would be too easy."""
    rng = random.Random(0)
    for _ in range(number):
        size, columns = rng.randint(2, 5), []
        while len(columns) < 2:
            column = rng.choices(range(size), k=size)
            if settling_time(column) is not None:
                columns.append(column)
        rows = zip(*columns, range(size), strict=True)
        yield minimise(Moore(("a", "b", "e"), 0, rows, rng.choices("012", k=size)))


def monotone(size):
    """Letters that move one state to a neighbour. Their monoid has about 4^size elements."""
    moves = [(q, q + step) for q in range(size) for step in (1, -1) if 0 <= q + step < size]
    rows = [[to if q == state else state for q, to in moves] for state in range(size)]
    return Moore([f"{q}>{to}" for q, to in moves], 0, rows, map(str, range(size)))


# With no allowance for the quick searches, the test of pairs and the image sets do all the work.
@pytest.mark.parametrize("quick", [True, False])
def test_agrees_with_the_whole_monoid(monkeypatch, quick):
    if not quick:
        monkeypatch.setattr(periodicity, "_QUICK", 1)
        monkeypatch.setattr(periodicity, "elements", lambda _: repeat(None))
    periodic = 0
    for machine in random_machines(500):
        times = {settling_time(map_) for map_ in monoid(machine)}
        cycle = find_cycle(machine)
        assert (cycle is not None) == (None in times)
        if cycle is None:
            bounds = lower_bounds(machine)
            assert (bounds.repetitions, bounds.exhaustive) == (max(times), True)
            continue
        periodic += 1
        words = [cycle.access + cycle.word * k for k in range(cycle.period + 1)]
        *states, last = map(machine.state_after, words)
        assert len(set(states)) == cycle.period and last == states[0]
        assert len({machine.output_on(word + cycle.suffix) for word in words}) > 1
    assert 50 < periodic < 450


def test_the_shortest_word():
    assert find_cycle(regex("(ab)*")) is None
    assert find_cycle(regex("c(abab)*d")) == Cycle(("c",), ("a", "b"), 2, ("d",))


def test_only_the_minimal_machine_counts():
    assert find_cycle(Moore(("a",), 0, ((1,), (0,)), ("1", "1"))) is None


def test_a_suffix_shows_two_labels_where_it_can():
    rows = ((1, 2), (0, 3), (2, 2), (3, 3))
    assert find_cycle(Moore(("a", "b"), 0, rows, ("0", None, "0", "1"))).suffix == ("b",)
    assert find_cycle(Moore(("a", "b"), 0, rows, ("0", None, "0", "0"))).suffix == ()


def test_a_huge_monoid_is_decided_or_refused_but_never_guessed(monkeypatch):
    monkeypatch.setattr(periodicity, "_keep_an_order", lambda *_: False)
    assert find_cycle(monotone(24)) is None
    monkeypatch.setattr(periodicity, "_MOST_PAIR_STEPS", 0)
    monkeypatch.setattr(periodicity, "_MOST_IMAGES", 100)
    with pytest.raises(UndecidedError, match="cannot decide"):
        find_cycle(monotone(24))


def test_a_long_counter_needs_neither_its_pairs_nor_its_images(monkeypatch):
    monkeypatch.setattr(periodicity, "explore", None)
    rows = [(min(q + 1, 1999), max(q - 1, 0), 0) for q in range(2000)]
    outputs = ["1"] + ["0"] * 1999
    assert find_cycle(Moore(("up", "down"), 700, [row[:2] for row in rows], outputs)) is None
    assert find_cycle(Moore(("up", "down", "reset"), 0, rows, outputs)) is None
    wrapping = Moore(("up",), 0, [((q + 1) % 2000,) for q in range(2000)], outputs)
    assert find_cycle(wrapping) == Cycle((), ("up",), 2000, ())


def test_a_bound_from_part_of_the_monoid_says_so(monkeypatch):
    monkeypatch.setattr("rncproof.automata.monoid._WORK", 1)
    bounds = lower_bounds(monotone(6))
    assert (bounds.repetitions, bounds.exhaustive) == (1, False)


def test_components_agree_with_networkx():
    for seed in range(100):
        graph = nx.gnm_random_graph(12, 18, seed=seed, directed=True)
        found = strong_components([list(graph[node]) for node in range(12)])
        assert sorted(map(sorted, found)) == sorted(
            map(sorted, nx.strongly_connected_components(graph))
        )
