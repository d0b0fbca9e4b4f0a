"""Every construction gives a cascade of flip-flops that maps onto the machine."""

import pickle
from itertools import product
from random import Random

import pytest

from rncproof import InputError, Moore
from rncproof.api.compile import NotStarFreeError, decompose
from rncproof.api.specifications import Formula, Regex
from rncproof.automata.algebra import minimise
from rncproof.compiler import decomposition
from rncproof.compiler.decomposition import pruned
from tests.compiler.machines import counter, grid, random_formula, random_machine


def assert_decomposes(cascade):
    machine = cascade.machine
    assert cascade.maps_to(cascade.initial) == machine.initial
    assert len(set(cascade.states)) == len(cascade.states)
    assert set(map(cascade.maps_to, cascade.states)) == set(range(machine.size))
    for state, letter in product(cascade.states, machine.letters):
        # Each flip-flop is told only the letter and the flip-flops before it.
        after = tuple(
            {"set": 1, "reset": 0, "hold": bit}[cascade.action(state[:i], letter)]
            for i, bit in enumerate(state)
        )
        assert cascade.step(state, letter) == after
        assert cascade.maps_to(after) == machine.step(cascade.maps_to(state), letter)


@pytest.mark.parametrize("construction", ["holonomy", "partition", "quotients"])
def test_each_construction(construction):
    random, built = Random(1), 0
    for machine in [grid(3), *(random_machine(random) for _ in range(60))]:
        if cascade := decomposition._from_machine(machine, construction, lambda *_: True):
            assert_decomposes(cascade)
            built += 1
    assert built > 10


def test_the_flip_flops_of_a_formula_before_and_after_pruning():
    random, removed = Random(2), 0
    for _ in range(40):
        formula = Formula(random_formula(random, 3))
        machine = formula.automaton(None, None)
        cascade = decomposition._from_formula(formula.tree, machine, (), lambda *_: True)
        assert_decomposes(cascade)
        assert_decomposes(smaller := pruned(cascade))
        removed += cascade.flip_flops - smaller.flip_flops
    assert removed > 10


def test_a_machine_with_only_self_loops_needs_no_more_states_than_its_own():
    random = Random(3)
    for _ in range(20):
        rows = [[random.randint(q, min(q + 4, 19)) for _ in "abc"] for q in range(20)]
        machine = minimise(Moore("abc", 0, rows, list(map(str, range(20)))))
        cascade = decomposition._from_machine(machine, "partition", lambda *_: True)
        assert len(cascade.states) == machine.size


def test_the_axes_of_a_grid_stay_apart():
    cascade = decompose(grid(4))
    assert (cascade.flip_flops, len(cascade.states)) == (6, 64)


def test_the_machine_is_minimised_first():
    cascade = decompose(Moore("a", 0, [[1], [0]], ["1", "1"]))
    assert (cascade.flip_flops, cascade.initial, cascade.step((), "a")) == (0, (), ())


@pytest.mark.parametrize("pattern", ["(aa)*", "(abab)*", "b(aaa)*c", "(b*ab*a)*b*"])
def test_the_witness_of_a_periodic_machine(pattern):
    spec = Regex(pattern)
    with pytest.raises(NotStarFreeError) as caught:
        decompose(spec)
    error, machine = pickle.loads(pickle.dumps(caught.value)), spec.automaton(None, None)
    words = [error.access + error.word * k + error.suffix for k in range(3 * len(error.outputs))]
    assert tuple(map(machine.output_on, words)) == 3 * error.outputs
    assert set(error.outputs) == {"0", "1"}


def test_wrong_states_and_letters_are_refused():
    cascade = decompose(counter(2, exactly=False))
    with pytest.raises(InputError, match="not a reachable state"):
        cascade.step((0, 0, 0), "1")
    with pytest.raises(InputError, match="not a letter"):
        cascade.step(cascade.initial, "2")
    with pytest.raises(InputError, match="no flip-flop after"):
        cascade.action(cascade.initial, "1")


@pytest.mark.parametrize(("limit", "value"), [("MAX_STATES", 40), ("MAX_ENTRIES", 400)])
def test_limits(monkeypatch, limit, value):
    monkeypatch.setattr(decomposition, limit, value)
    with pytest.raises(InputError, match="too large to compile"):
        decompose(grid(4))
