import random
from fractions import Fraction as F
from itertools import pairwise

import mpmath
import pytest

from rncproof.neuron import Fixpoint, fixpoints, kappa, pivot, tipping_point

NEAR_ONE = 1 + F("1e-40")


def real(value):
    return mpmath.mpf(value.numerator) / value.denominator


def true_tipping_point(w):
    p = mpmath.sqrt(1 - 1 / real(w))
    return real(w) * p - mpmath.atanh(p)


def checked_digits(w, v, digits=30):
    """The κ digits of `fixpoints`, after checking all that it promises against mpmath."""
    points = fixpoints(w, v, digits)
    assert all(left.high < right.low for left, right in pairwise(points))
    with mpmath.workdps(max(2 * digits, 800)):
        assert len(points) == (3 if w > 1 and abs(real(v)) < true_tipping_point(w) else 1)
        for point in points:
            assert -1 <= point.low <= point.high <= 1
            assert point.high - point.low <= F(1, 10**digits)
            assert kappa(w, point.low) == kappa(w, point.high) == point.digit
            low, high = (real(w * x + v) - mpmath.atanh(real(x)) for x in (point.low, point.high))
            assert low * high < 0 or point.low == point.high == v == 0
    return [point.digit for point in points]


def is_near(interval, reference):
    return all(abs(end - F(reference)) <= F("1e-29") for end in interval)


@pytest.mark.parametrize(
    ("w", "p", "v"),
    [
        ("1.01", "0.0995037190209989135665273753739", "0.000664677312001339374889524422826"),
        ("2", "0.707106781186547524400844362105", "0.532839975353552023569079399230"),
        ("4", "0.866025403784438646763723170753", "2.14714371821293787842984633570"),
        ("10", "0.948683298050513799599668063330", "7.66838652127307117251298166974"),
    ],
)
def test_reference_pivots_and_tipping_points(w, p, v):
    assert is_near(pivot(F(w)), p)
    assert is_near(tipping_point(F(w)), v)


@pytest.mark.parametrize(
    ("w", "v", "expected"),
    [
        ("2", "0", "-0.957504024077268740676501530502 0 0.957504024077268740676501530502"),
        (
            "2",
            "1/2",
            "-0.801759483512929166823953624786 -0.585063762876399291347403750523 "
            "0.985839758818871270644230879506",
        ),
        ("2", "27/50", "0.986980483697845671183919490951"),
        ("1/2", "3/10", "0.500831887669865027193494898836"),
    ],
)
def test_reference_fixpoints(w, v, expected):
    for point, reference in zip(fixpoints(F(w), F(v)), expected.split(), strict=True):
        assert is_near((point.low, point.high), reference)


@pytest.mark.parametrize("w", [NEAR_ONE, F("1.01"), F(4, 3), F(1000), F(10**100)])
@pytest.mark.parametrize("digits", [0, 30, 200])
def test_pivots_and_tipping_points_are_enclosed(w, digits):
    low, high = pivot(w, digits)
    assert 0 < low**2 <= 1 - 1 / w <= high**2 <= 1
    assert high - low <= F(1, 10**digits)
    low, high = tipping_point(w, digits)
    assert high - low <= F(1, 10**digits)
    with mpmath.workdps(600):
        assert 0 < real(low) < true_tipping_point(w) < real(high)


@pytest.mark.parametrize("w", [F(0), F(1, 2), F(1)])
def test_a_contractive_neuron_has_no_pivots_and_one_digit(w):
    assert pivot(w) is None
    assert tipping_point(w) is None
    assert kappa(w, F(1)) == 1
    assert fixpoints(w, F(0)) == (Fixpoint(F(0), F(0), 1),)


def test_a_pivot_belongs_to_the_outer_region():
    assert pivot(F(4, 3)) == (F(1, 2), F(1, 2))
    inside = F(1, 2) - F("1e-99")
    assert [kappa(F(4, 3), x) for x in (F(-1, 2), -inside, inside, F(1, 2))] == [1, 2, 2, 3]


@pytest.mark.parametrize("w", [F(0), F(1), NEAR_ONE, F("1.01"), F(4, 3), F(1000), F(10**100)])
@pytest.mark.parametrize("v", ["0", "1e-300", "-1e-45", "0.3", "-1e2000"])
def test_extreme_neurons(w, v):
    checked_digits(w, F(v))
    checked_digits(w, F(v), digits=0)


@pytest.mark.parametrize("w", [NEAR_ONE, F("1.01"), F(4, 3), F(2), F(1000)])
@pytest.mark.parametrize("closeness", [30, 300])
def test_both_sides_of_a_tipping_point(w, closeness):
    below, above = tipping_point(w, closeness)
    assert checked_digits(w, below) == checked_digits(w, -below) == [1, 2, 3]
    assert checked_digits(w, above) == [3]
    assert checked_digits(w, -above) == [1]


@pytest.mark.parametrize(("w", "v"), [("2", "1/2"), ("1", "1e-300"), ("1000", "1")])
def test_a_thousand_digits(w, v):
    checked_digits(F(w), F(v), digits=1000)


def test_random_neurons():
    rng = random.Random(0)
    for _ in range(60):
        checked_digits(F(rng.uniform(0, 6)), F(rng.uniform(-3, 3)), rng.randrange(50))
