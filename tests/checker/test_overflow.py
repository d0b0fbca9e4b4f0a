"""NumPy's integers wrap round in silence, so the bounds that exclude it must be true."""

import random
from itertools import product

import numpy as np
import pytest

from rncproof.checker.batched import gates, lines, products, sums
from rncproof.checker.batched.blocks import MAX_ENTRY, Block
from rncproof.checker.batched.products import MAX_RESULT, Term, TooLargeError, times, weighted
from rncproof.checker.batched.states import Batched
from rncproof.checker.forms.fixed import RANGE_BITS, U
from tests.checker.builders import edit, program_of, unit
from tests.checker.cells import carried_proof, cell_model, wild_model
from tests.checker.test_batched import assert_same_forms, random_box


def around_powers(*exponents):
    return [sign * (2**e + d) for e in exponents for d in (-1, 0) for sign in (1, -1)]


def test_the_constants_leave_the_room_that_is_claimed():
    assert np.iinfo(np.int64).max + 1 == products.WORD
    assert 32 * (MAX_RESULT + 2**26) < products.WORD
    assert 4 * MAX_ENTRY <= MAX_RESULT < U << RANGE_BITS


def test_a_product_is_exact_or_refused():
    for a, b in product([0, 3, *around_powers(25, 28, 31, 32, 33, 42, 43, 59)], repeat=2):
        arguments = np.array([a]), np.array([b]), abs(a * b)
        if abs(a * b) < MAX_RESULT * U:
            assert times(*arguments).tolist() == [a * b // U]
        else:
            with pytest.raises(TooLargeError):
                times(*arguments)


def term(weights, x):
    prepared = sums.Weights(np.array(weights))
    return Term(prepared.apply, prepared.norm, prepared.copies, np.array(x), max(map(abs, x)))


@pytest.mark.parametrize("count", [1, 2, 3, 16, 64])
def test_a_sum_is_exact_or_refused(count):
    """All terms have the same sign, so each bound is reached."""
    weights = around_powers(1, 27, 28, 29, 31, 33, 34, 35, 45, 56, 57, 58)
    for w, x in product(weights, around_powers(1, 5, 22, 27, 28, 30, 31, 32, 34, 50, 54)):
        terms = [term([[w] * count], [x] * count), term([w], [x])]
        norm = abs(w) * (count + 1)
        try:
            assert weighted(terms).tolist() == [w * x * (count + 1) // U]
            assert norm * abs(x) < MAX_RESULT * U
        except TooLargeError:
            assert norm * abs(x) >= MAX_RESULT * U or norm >= 2**45


@pytest.mark.parametrize("field", ["low", "high", "centre", "error", "spread"])
def test_each_number_of_a_block_is_bounded(field):
    def block(size):
        arrays = {name: np.array([0, 0]) for name in ("low", "high", "centre", "error", "spread")}
        arrays[field][1] = -size if field in ("low", "centre") else size
        return Block(**arrays, generators=None)

    assert block(MAX_ENTRY - 1).checked().bound == MAX_ENTRY - 1
    with pytest.raises(TooLargeError):
        block(MAX_ENTRY).checked()


@pytest.fixture
def audited(monkeypatch):
    """Each bound that is handed on is compared with the numbers, in Python's integers."""

    def audited_times(a, b, bound):
        assert abs(a.astype(object) * b).max(initial=0) <= bound
        return times(a, b, bound)

    def audited_weighted(terms):
        assert all(abs(term.x).max(initial=0) <= term.bound for term in terms)
        return weighted(terms)

    def audited_block(block, checked=Block.checked):
        if block.generators is not None:
            assert (abs(block.generators.astype(object)).sum(axis=0) <= block.spread).all()
        return checked(block)

    for module in products, gates, lines, sums:
        monkeypatch.setattr(module, "times", audited_times)
    monkeypatch.setattr(sums, "weighted", audited_weighted)
    monkeypatch.setattr(Block, "checked", audited_block)


@pytest.mark.parametrize("seed", range(24))
def test_every_bound_that_is_used_is_true(audited, seed):
    rng = random.Random(seed)
    model = wild_model(rng) if seed > 3 else cell_model(["gru", "lstm"][seed % 2], 2, gain=3)
    certificate = edit(carried_proof(model, 0, 1), {"options.float32": True})
    sizes = [1 << rng.choice([4, 28, 28, 36]) for _ in model["state"]]
    assert_same_forms(certificate, [random_box(rng, sizes) for _ in range(2)])


@pytest.mark.parametrize("kind", gates.GATES)
def test_a_centre_may_lie_opposite_its_interval(audited, kind):
    far, zero = np.array([[[9 * U]]]), np.array([[[0]]])
    astray, opposite = Block(far, far, -far, zero, None, zero), Block(*[-far] * 3, zero, None, zero)
    operands = [astray, astray, opposite][: 2 if kind == "product" else 3]
    centre = {"product": -81 - 162, "mix": -81 + 72 - 324}[kind]
    assert gates.GATES[kind](operands, 0, False).centre == centre * U


@pytest.mark.parametrize("weight", [2**55, -(2**58)])
def test_the_norm_of_large_weights(weight):
    assert sums.Weights(np.array([[0] * 512, [weight] * 512])).norm == 512 * abs(weight)


def test_lines_do_not_depend_on_the_width_of_an_index(monkeypatch):
    ends = np.array([8 * U]), np.array([10 * U])
    expected, search = lines.tanh_line(*ends, 10 * U), np.searchsorted
    monkeypatch.setattr(np, "searchsorted", lambda *a, **k: search(*a, **k).astype(np.int32))
    assert lines.tanh_line(*ends, 10 * U) == expected


def test_a_batch_counts_every_form_that_it_holds():
    model = cell_model("rnn", 2)
    model["readout"] += [unit(f"r{i}", {}) for i in range(22)]
    # 2 inputs, 2 states, 2 units of the step, 24 of the readout, and 2 for leads.
    assert Batched(program_of(carried_proof(model, 0, 1))).capacity(2**10) == 2**21 // 2**15 + 1
