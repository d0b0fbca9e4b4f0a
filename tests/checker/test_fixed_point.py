"""Section 10's numbers, worked out from the page, for the code that both arithmetics share."""

import random
from fractions import Fraction

import pytest

from rncproof.checker import Rejected
from rncproof.checker.boxes import box_of
from rncproof.checker.forms.fixed import U
from rncproof.checker.forms.form import Form, form_of
from rncproof.checker.forms.lines import LAST_NODE, SPACING, exact_floor
from rncproof.checker.forms.outputs import Judge
from rncproof.checker.forms.packing import combine
from rncproof.checker.forms.program import Rounding, Sum
from rncproof.checker.forms.units import weighted_sum
from tests.checker.builders import SPINNER, edit, program_of, unit

X, Y = 0, 1  # The slots of the states in a readout.
THIRD = (U - 1) // 3  # ⌊U/3⌋, which is also the nearest.


def program(*readout, float32=False, **changes):
    changes |= {"model.readout": list(readout), "options.float32": float32}
    return program_of(edit(SPINNER, changes))


@pytest.mark.parametrize(
    ("activation", "blur"), [("linear", 0), ("relu", 0), ("tanh", 256), ("sigmoid", 256)]
)
def test_a_unit_in_fixed_point(activation, blur):
    written = unit("a", {"x": "-2/3", "y": -2}, activation, ["4/3", -1])
    weights = {X: -2 * THIRD - 1, Y: -2 * U}
    exact = Sum("a", activation, THIRD, THIRD + 1, weights, [X], [], 0)
    assert program(written).readout.units == [exact]
    exact.roundings = [Rounding({X: 2 * THIRD + 2, Y: 2 * U + 1}, 2 * U + THIRD + 1, k=8)]
    exact.blur = blur
    assert program(written, float32=True).readout.units == [exact]


def test_a_start_value_is_widened_for_float32():
    assert program(float32=True, **{"model.state.x": -1}).start == (-U - 65, -U + 65, -1, 1)


def test_the_number_of_roundings_is_limited(monkeypatch):
    monkeypatch.setattr("rncproof.checker.arithmetic.float32.MAX_ROUNDINGS", 5)
    with pytest.raises(Rejected, match="float32"):
        program(float32=True)


@pytest.mark.parametrize(
    ("first", "second", "bias", "weights"),
    [("a", "b", -U, {X: 3 * U, Y: -5 * U}), ("a", "y", 0, {2: U, Y: -U}), ("a", "a", 0, {})],
)
def test_differences(first, second, bias, weights):
    found = program(unit("a", {"x": 3}, bias=1), unit("b", {"y": 5}, bias=2))
    expected = Sum(f"{first} − {second}", "linear", bias, bias, weights, [], [], 0)
    assert found.difference(first, second) == expected


@pytest.mark.parametrize("weight", [-1, 1])
def test_the_least_weights_take_the_right_ends(weight):
    total = weighted_sum(Sum("a", "linear", 0, 0, {0: weight}, [], []), [form_of(-U, U, 0)], 0)
    assert (total.low, total.high) == (-1, 1)


@pytest.mark.parametrize(
    "form",
    [
        lambda x: Form(-x, 0, 0, [], 0),
        lambda x: Form(0, x, 0, [], 0),
        lambda x: Form(0, 0, 6 - x, [1, -2], 3),
    ],
)
def test_the_range_ends_at_2_to_the_30(form):
    assert form(2**30 * U - 1).in_range("it")
    with pytest.raises(Rejected, match="range"):
        form(2**30 * U).in_range("it")


def test_the_tables_have_the_nodes_of_the_page():
    assert (LAST_NODE, SPACING) == (5632, 2**19)


def test_a_floor_that_is_in_doubt_is_never_used():
    assert exact_floor(4, 7, 2) == 1
    with pytest.raises(AssertionError):
        exact_floor(7, 8, 2)


def test_packed_sums_are_exact_at_every_width():
    rng = random.Random(0)
    for bits in range(2, 200):
        # One term is far larger than the others, or its weight is 0 and only its source is large.
        rows = [[rng.choice([-1, 1]) * ((1 << size) - 1), 0] for size in (bits, 1, 1)]
        terms = [(rng.choice([0, 1, -1, -(2**40)]), Form(0, 0, 0, row, 0)) for row in rows]
        rng.shuffle(terms)
        lowest = [(w, Form(0, 0, 0, [g, 0], 0)) for w, g in ((0, -3 << bits), (1, 1), (1, 1))]
        for some in terms, terms[:2], lowest:
            assert combine(some, 2) == [sum(w * form.generators[0] for w, form in some), 0]


def least_slack(output, label, *intervals, float32=True):
    judge = Judge(program(unit("z", {}), float32=float32, **{"model.output": output}), label)
    return min(judge.slacks(box_of(intervals), "here"))


def clearance(units):
    return Fraction(units, U) / 2**22 + Fraction(1, 2**124)


def test_a_value_clears_its_thresholds():
    output = {"value": "x", "thresholds": [-9, 4], "labels": [*"010"]}
    assert least_slack(output, "1", (-8 * U, U)) == 1 - clearance(9 * U)
    assert least_slack(output, "1", (0, 2 * U)) == 2 - clearance(4 * U)


@pytest.mark.parametrize("order", [1, -1])
def test_each_bit_clears_zero(order):
    intervals = [(1, 9), (-9, -5)][::order]
    assert least_slack({"bits": [*"xy"]}, "10"[::order], *intervals, float32=False) * U == 1


@pytest.mark.parametrize("order", [1, -1])
def test_each_lead_clears_the_sizes_of_both_values(order):
    output = {"argmax": {"0": "x", "1": "y", "2": "z"}}
    first, last = [(-7 * U, -U), (0, 0)][::order]
    leads = [(U, 9 * U), (3 * U, 9 * U)][::order]
    assert least_slack(output, "1", first, (-U, 2 * U), last, *leads) == 1 - clearance(9 * U)
