"""NumPy's arrays and matrices against Python's integers, at the edges of `int64` and `float64`."""

import operator
import random
from array import array
from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest

from rncproof.checker import numpy_arrays, numpy_matrices
from rncproof.checker.arrays import Array, Matrix, Shape, Table, U, product_down, product_up
from rncproof.checker.numpy_arrays import BUFFERS, OPERATIONS, WORD, Batch
from rncproof.checker.numpy_matrices import NUMPY, LongMatrix, plus

SIZES = [0, 1, 3, U - 1, 2**31, 2**35 - 1, 2**35, 2**62 - 1, 2**62, WORD - 1, WORD, 2**70]
EDGES = sorted({sign * size for size in SIZES for sign in (1, -1)})


def batch(values):
    return Batch(np.array(values, object))


def matrix_of(*stack):
    """From the rows of one or more matrices with the same columns."""
    weights = [w for rows in stack for _, row in rows for w in row]
    return NUMPY.stack([columns for columns, _ in stack[0]], Batch.of([weights]))


def assert_holds(found, expected):
    """The right values, a true bound, and `int64` just where the bound says so."""
    assert found.values.tolist() == np.array(expected, object).tolist()
    assert np.abs(found.values.astype(object)).max() <= found.bound
    assert found.values.dtype == (np.int64 if found.bound < WORD else object)


@pytest.mark.parametrize(
    "function", [*OPERATIONS, product_down, product_up], ids=lambda f: f.__name__
)
def test_each_operation_at_the_edges(function):
    arity = {"neg": 1, "abs": 1, "conditional": 3}.get(function.__name__, 2)
    operands = {1: [EDGES], 2: [EDGES, EDGES], 3: [(0, 1), EDGES[::3], EDGES[::3]]}[arity]
    if function is operator.rshift:
        operands = EDGES, (0, 1, 28)
    for i, (first, *others) in enumerate(product(*operands)):
        if function is operator.floordiv and others == [0]:
            continue
        as_arrays = i % 2 and function is not operator.rshift
        given = [Batch.of([[x]]) if as_arrays else x for x in others]
        assert_holds(Batch.of([[first]]).each(function, *given), [[[[function(first, *others)]]]])


def test_a_loose_bound_is_measured_before_anything_is_split():
    loose = Batch(np.full((1, 1, 1, 1), 3), WORD - 1)
    assert_holds(loose + loose, [[[[6]]]])
    assert loose.bound == 3


def drawn(rng, shape, bits):
    """Mostly the largest numbers of so many bits, with one sign: the worst case for a sum."""
    most, sign = (1 << bits) - 1, rng.choice([-1, 1])
    values = np.empty(shape, object)
    values.flat = [
        sign * (most - rng.choice([0, 0, 1, rng.randint(0, 2 * most)])) for _ in values.flat
    ]
    return values


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(numpy_arrays, "CHUNK", 8)
    monkeypatch.setattr("rncproof.checker.numpy_matrices.CHUNK", 30)


@pytest.fixture(params=[0, 1 << 16], ids=["floats", "integers"])
def both_products(request, monkeypatch):
    """Matrices as small as these would otherwise be multiplied only in `int64`."""
    monkeypatch.setattr(numpy_matrices, "MAX_INTEGER_WORK", request.param)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_scaled_generators_and_their_spread(count, small_chunks):
    rng = random.Random(count)
    for of_factor, of_x in product([1, 28, 29, 33, 34, 57], [0, 6, 30, 33, 34, 35, 57, 61, 62]):
        states, columns, rows = rng.choice([(3, 1, 3), (1, 5, 3), (2, 1, 9)])
        terms = [
            (
                drawn(rng, (2, states, columns, 1), of_factor),
                drawn(rng, (1, states, columns, rows), of_x),
            )
            for _ in range(count)
        ]
        expected = sum(a * x >> 28 for a, x in terms)
        found = Batch.scaled([(batch(a), batch(x)) for a, x in terms])
        assert_holds(found, expected)
        assert_holds(found.spread(), np.abs(expected).sum(3, keepdims=True))
        assert_holds(found, expected)


@pytest.mark.parametrize("of_row", [3, 62, 63, 64])
@pytest.mark.parametrize("of_x", [3, 61, 62, 63, 64])
def test_each_state_takes_its_own_column_and_row(of_x, of_row):
    rng, columns, rows = random.Random(0), [1, 0, 1], [3, 3, 0]
    values, row = drawn(rng, (1, 3, 2, 4), of_x), drawn(rng, (1, 3, 2, 1), of_row)
    x, expected = batch(values), values.copy()
    assert_holds(x.column(columns), [[values[0, s, [i]] for s, i in enumerate(columns)]])
    assert_holds(x.row(rows), [[values[0, s][:, [j]] for s, j in enumerate(rows)]])
    for s, j in enumerate(rows):
        expected[0, s, :, j] = row[0, s, :, 0]
    found = x.with_row(rows, batch(row))
    assert_holds(found, expected)
    assert_holds(found.spread(), np.abs(expected).sum(3, keepdims=True))
    assert_holds(x, values)


@pytest.mark.parametrize("entry", EDGES)
def test_a_new_row_at_the_edges(entry):
    assert_holds(batch([[[[1, 2]]]]).with_row([1], Batch.of([[entry]])), [[[[1, entry]]]])


def rows_of(rng, kind, bits):
    """A matrix of 3 rows on 5 columns, or a sparse one of 70 on 140."""
    if kind == "sparse":
        columns = [(2 * i, 2 * i + 1) if i else () for i in range(70)]
    elif kind in ("dense", "whole"):
        columns = rng.choice([[range(5)] * 3, [(3, 0), (), (1, 3)], [range(1, 3)] * 3])
    else:
        columns = rng.choice([[(1,), (2,), (3,)], [(4,), (0,), (4,)]])
    shift = rng.choice([28, 30]) if kind in ("whole", "copy") else rng.choice([0, 0, 5])
    weights = drawn(rng, (len(columns), 5), max(bits - shift, 1)) if kind != "copy" else [[1]] * 3
    return [
        (at, [w << shift for w in row[: len(at)]]) for at, row in zip(columns, weights, strict=True)
    ]


def times_rows(rows, x):
    zero = x[:, :, 0] * 0
    sums = [sum((w * x[:, :, j] for j, w in zip(*row, strict=True)), zero) for row in rows]
    return np.stack(sums, axis=2)


KINDS = ["dense", "diagonal", "sparse", "dense dense", "dense copy", "copy copy", "whole diagonal"]


@pytest.mark.parametrize("symbols", [1, 4])
@pytest.mark.parametrize("kinds", KINDS)
def test_weighted_sums(kinds, symbols, small_chunks, both_products):
    rng, width = random.Random(0), 140 if kinds == "sparse" else 5
    totals = [20, 50, 51, 52, 53, 54, 61, 62, 63, 64, 88, 89, 90, 91, 116]
    for bits, total in product([2, 29, 58] if width == 5 else [29], totals):
        terms = []
        for letters, kind in enumerate(kinds.split(), 1):
            x = drawn(rng, (letters, 3 if width == 5 else 1, width, symbols), max(total - bits, 0))
            x[..., 1::2] >>= rng.choice([0, 20])  # So that only some symbols need parts.
            terms.append((rows_of(rng, kind, bits), x))
        found = NUMPY.weighted([(matrix_of(rows), batch(x)) for rows, x in terms])
        assert_holds(found, sum(times_rows(rows, x) for rows, x in terms) >> 28)


@pytest.mark.parametrize("symbols", [1, 4, "renewed"])
@pytest.mark.parametrize("kind", ["dense", "diagonal", "sparse", "whole"])
def test_each_state_takes_its_own_matrix_of_a_stack(kind, symbols, small_chunks, both_products):
    """Only one matrix has large weights, so the bounds must be those of the whole stack."""
    rng, width, which = random.Random(0), 140 if kind == "sparse" else 5, [2, 0, 1, 1, 2]
    for bits, of_x in product([2, 29, 58], [5, 24, 35, 57]):
        stack = [rows_of(rng, kind, bits)]
        for _ in range(2):
            small = [(at, [rng.randint(-9, 9) for _ in at]) for at, _ in stack[0]]
            stack.insert(rng.randint(0, len(stack)), small)
        if symbols == "renewed":
            errors, old = (
                np.abs(drawn(rng, (1, 5, width, 1), of_x)),
                drawn(rng, (1, 5, width, 2), 30),
            )
            x = batch(errors).renewed(batch(old))
        else:
            x = batch(drawn(rng, (2, 5, width, symbols), of_x) >> np.arange(symbols) * 8)
        found, values = NUMPY.weighted([(matrix_of(*stack), x)], which), x.values.astype(object)
        expected = [times_rows(stack[i], values[:, [s]]) for s, i in enumerate(which)]
        assert_holds(found, np.concatenate(expected, axis=1) >> 28)


@pytest.mark.parametrize("symbols", [1, 2])
def test_a_sum_just_short_of_a_multiple_is_not_rounded_up(symbols, both_products):
    """(k·U + 1)·(U − 1) − U·y is one less than a multiple of U, which rounding would hide."""
    for bits in range(20, 33):
        weights, x = [U - 1, 2**bits - 1], [(2**bits // U) * U + 1, 0]
        for rows, values in ([weights], x), ([[2**28 + 1, -2]], [2**bits - 1, 2**bits // 2]):
            rows = [(range(2), row) for row in rows * 2]
            values = np.array([[[[v] * symbols for v in values]]], object)
            found = NUMPY.weighted([(matrix_of(rows), batch(values))])
            assert_holds(found, times_rows(rows, values) >> 28)


@pytest.mark.parametrize(("which", "symbols"), [([0, 0], 2), ([1, 0], 1)])
def test_parts_keep_each_symbol_and_each_matrix(which, symbols, both_products):
    rng = random.Random(0)
    stack = [[(range(5), list(row)) for row in drawn(rng, (3, 5), 40)] for _ in set(which)]
    x = drawn(rng, (1, 2, 5, symbols), 57)
    expected = [times_rows(stack[i], x[:, [s]]) for s, i in enumerate(which)]
    found = NUMPY.weighted([(matrix_of(*stack), batch(x))], which)
    assert_holds(found, np.concatenate(expected, axis=1) >> 28)


def test_a_row_whose_weights_add_up_past_int64(both_products):
    rows, x = [(range(64), [2**58 - 1] * 64)] * 2, np.full((1, 1, 64, 1), 3, object)
    assert_holds(NUMPY.weighted([(matrix_of(rows), batch(x))]), times_rows(rows, x) >> 28)


@pytest.mark.parametrize("old", [0, 1, 2])
def test_renewed_generators(old, both_products):
    rng = random.Random(old)
    for bits in [3, 28, 40, 57] * 3:
        errors, generators = np.abs(drawn(rng, (1, 2, 5, 1), bits)), drawn(rng, (1, 2, 5, old), 30)
        expected = np.concatenate([generators, errors * np.eye(5, dtype=object)], axis=3)
        renewed = batch(errors).renewed(batch(generators) if old else None)
        assert_holds(renewed, expected)
        rows = rows_of(rng, "dense", rng.choice([29, 58]))
        assert_holds(NUMPY.weighted([(matrix_of(rows), renewed)]), times_rows(rows, expected) >> 28)


@pytest.mark.parametrize("bits", [5, 70])
def test_moving_entries_keeps_their_bound_and_spread(bits, small_chunks):
    rng = random.Random(0)
    small, large = drawn(rng, (1, 2, 2, 3), 2), drawn(rng, (2, 2, 3, 3), bits)
    both = np.concatenate([np.broadcast_to(small, (2, 2, 2, 3)), large], axis=2)
    parts = [batch(small), batch(large)]
    for part in parts:
        joined = Batch.join(parts, Shape(2, 2, 3))
        assert_holds(joined, both)
        part.spread()
    for whole, columns in product(
        [joined, Batch.join(parts, Shape(2, 2, 3))], [range(0, 5, 2), (4, 0)]
    ):
        picked = both[:, :, list(columns)]
        assert_holds(whole.pick(columns), picked)
        assert_holds(whole.pick(columns).spread(), np.abs(picked).sum(3, keepdims=True))
    gathered = Batch.gather([(batch(small), range(1, 2)), (joined.pick(range(3, 5)), (3, 0))])
    assert_holds(gathered, [[small[0, 1], large[1, 1, 1:], large[0, 0, 1:]]])


@pytest.mark.parametrize("row", [[2**70, 1], [1, 2**70]])
def test_joining_keeps_an_entry_past_int64(row):
    assert Batch.join([Batch.of([[x]]) for x in row], Shape(1, 1, 1)).rows() == [row]


def test_tables():
    table, x = Table([-9, 2, 2, 5]), Batch.of([[0, 2, 3]])
    assert_holds(x.look_up(table), [[[[-9], [2], [5]]]])
    assert_holds((x * 2).rank(table), [[[[1], [3], [4]]]])


def test_a_buffer_is_not_used_again_while_a_view_of_it_lives():
    shape = (4, numpy_arrays.CHUNK)
    view = np.broadcast_to(BUFFERS.empty(shape)[1:].T, (2, shape[1], 3))
    address = view.ctypes.data - 8 * shape[1]
    assert not np.shares_memory(view, BUFFERS.empty(shape))
    del view
    assert BUFFERS.empty(shape).ctypes.data == address


@pytest.mark.parametrize("bits", [1, 15, 16, 31, 47, 62, 63, 64, 100])
def test_exact_products_with_long_integers(bits):
    rng = random.Random(bits)
    rows = [(range(1, 4), list(row)) for row in drawn(rng, (16, 3), bits)]
    ragged = [*rows, ((), []), ((3, 0), rows[0][1][:2])]
    sizes = [1, 2**24 - 1, 2**24 - 1 << max(bits - 24, 0)]
    floats = [(at, [rng.choice(sizes) * (1 if w > 0 else -1) for w in row]) for at, row in ragged]
    eighths = [(at, array("f", [w / 8 for w in row])) for at, row in floats]
    matrices = Matrix(rows), Matrix(ragged), LongMatrix(eighths, 4, 8)
    for own, matrix in zip((rows, ragged, floats), matrices, strict=True):
        absolute = matrix.absolute()
        for size in [
            *range(0, 100, 7),
            15,
            16,
            29,
            30,
            31,
            32,
            300,
        ] * 2:  # Packing begins after some.
            x = list(drawn(rng, 5, size))
            terms = [[(w, x[j]) for j, w in zip(*row, strict=True)] for row in own]
            assert matrix.product(x) == [sum(w * y for w, y in row) for row in terms]
            assert absolute.product(x) == [sum(abs(w) * y for w, y in row) for row in terms]


def test_plain_arrays():
    row, rows = Array([[1, -2, 3]]), Array([[4, 5, -6], [7, -8, 9]])
    assert (rows + row).values == (row + rows).values == [[5, 3, -3], [8, -10, 12]]
    assert (rows.largest(), rows.bound, Array([[]]).bound) == ([7, 5, 9], 9, 0)
    assert row.renewed(rows).values == [*rows.values, [1, 0, 0], [0, -2, 0], [0, 0, 3]]
    for columns in (), (2,), (2, 0), range(0, 3, 2):
        assert row.pick(columns).rows() == [[row.values[0][i] for i in columns]]


@pytest.mark.parametrize("odd", [0, 1, 16])
def test_a_packed_product_allows_for_every_row(odd):
    """One row has much larger weights than the rest, or other columns."""
    large, moved = ((0, 1), [2**70, 1]), ((2, 1), [1, 1])
    for row, value in (large, 3 * 2**70 + 5), (moved, 12):
        matrix = Matrix([row if i == odd else ((0, 1), [1, 1]) for i in range(17)])
        for _ in range(20):
            assert matrix.product([3, 5, 7]) == [value if i == odd else 8 for i in range(17)]
        assert bool(matrix.packed) == (row is large)


def test_results_of_exactly_2_to_the_63():
    half = batch([[[[2**62, 2**62]]]])
    assert_holds(Batch.of([[WORD + 1, -1]]), [[[[WORD + 1], [-1]]]])
    assert_holds(half.spread(), [[[[WORD]]]])
    assert_holds(plus(half, half), [[[[WORD, WORD]]]])
    assert_holds(Batch.scaled([(batch([[[[2]]]]), half)]), [[[[2**35, 2**35]]]])
    assert_holds(Batch.scaled([(batch([[[[0]]]]), batch([[[[2**70]]]]))]), [[[[0]]]])
    doubling = matrix_of([((0,), (1,)), ((0,), (2,))])
    assert_holds(NUMPY.weighted([(doubling, batch([[[[2**62]]]]))]), [[[[2**34], [2**35]]]])


@pytest.mark.parametrize("size", [2**33, 2**33 - 1])
def test_a_spread_of_many_symbols_that_overflows(size):
    term = batch([[[[2**29]]]]), batch([[[[size << 20] * 512]]])
    found = Batch.scaled([term, term]).spread()
    assert_holds(found, [[[[size << 31]]]])


def test_rows_without_weights():
    x = batch([[[[5 * U]]]])
    assert_holds(NUMPY.weighted([(matrix_of([((), ()), ((0,), (0,))]), x)]), [[[[0], [0]]]])
    assert_holds(NUMPY.weighted([(matrix_of([((0,), (3,)), ((), ())]), x)]), [[[[15], [0]]]])


def test_floats_are_not_trusted_near_their_limit(monkeypatch):
    """The estimate of a sum is itself a float, so it must leave room."""
    exact = Mock(wraps=numpy_matrices.in_parts)
    monkeypatch.setattr(numpy_matrices, "in_parts", exact)
    x = batch([[[[3 * 2**21] * 2, [0, 0]]]])
    NUMPY.weighted([(matrix_of([((0, 1), (2**30, 1))]), x)])
    assert exact.called


def test_a_renewed_state_beside_another_block():
    renewed, other = batch([[[[U], [2 * U]]]]).renewed(None), batch([[[[U, U], [U, U]]]])
    matrix = matrix_of([((0, 1), (1, 3))])
    assert_holds(NUMPY.weighted([(matrix, renewed), (matrix, other)]), [[[[5, 10]]]])


def test_a_dense_matrix_does_not_write_renewed_generators_out():
    renewed = batch([[[[U], [2 * U]]]]).renewed(batch([[[[U], [U]]]]))
    assert_holds(NUMPY.weighted([(matrix_of([((0, 1), (1, 3))]), renewed)]), [[[[4, 1, 6]]]])
    assert "values" not in vars(renewed)


def test_a_sum_has_one_floor():
    x, matrix = batch([[[[1, 1]]]]), matrix_of([((0,), (U // 2,))])
    assert_holds(NUMPY.weighted([(matrix, x), (matrix, x)]), [[[[1, 1]]]])


def test_a_state_with_more_generators_than_a_chunk(small_chunks):
    x, matrix = batch([[[[U] * 40, [U] * 40]]]), matrix_of([((0, 1), (1, 3))])
    assert_holds(NUMPY.weighted([(matrix, x)]), [[[[4] * 40]]])
