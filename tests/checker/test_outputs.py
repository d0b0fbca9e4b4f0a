"""What enclosures exclude, meet and show, against the words of section 6."""

from fractions import Fraction
from itertools import combinations, product

import pytest

from rncproof.checker.formats.model import Output
from rncproof.checker.outputs import Reading, judge_of

SCALE = 3 << 130
SIDES = [(-2, -1), (-1, 0), (0, 0), (-1, 3), (0, 1), (2, 3)]


def reading(*sides):
    box = tuple((int(low * SCALE), int(high * SCALE)) for low, high in sides)
    return Reading(SCALE, box, lambda a: {b: box[a][0] - x[1] for b, x in enumerate(box) if b != a})


def clearance(size):
    return Fraction(abs(size), 2**22) + Fraction(1, 2**124)


def margin_of(output, sides, allowed, float32=False):
    judge = judge_of(output, float32)
    return judge.margin if judge.relies_on(judge.meeting(reading(*sides), allowed)) else None


BANDS = Output("value", ["x"], [*"abc"], [Fraction(-9), Fraction(4, 3)])
BITS = Output("bits", [*"xy"], [], [])
ARGMAX = Output("argmax", [*"xyz"], [*"abc"], [])


@pytest.mark.parametrize(
    ("output", "sides", "allowed", "slack", "size"),
    [
        (BANDS, [(-8, -5)], ["b"], 1, 9),
        (BANDS, [(-5, 1)], ["b"], Fraction(1, 3), Fraction(4, 3)),
        (BANDS, [(2, 9)], ["c"], Fraction(2, 3), Fraction(4, 3)),
        (BANDS, [(-20, -11)], ["a"], 2, 9),
        (BITS, [(1, 9), (-9, -5)], ["10"], 1, 0),
        (BITS, [(5, 9), (-9, -2)], ["10"], 2, 0),
        (BITS, [(1, 9), (-9, -2)], ["?0"], 2, 0),
        (ARGMAX, [(-7, -1), (1, 2), (-9, -5)], ["b"], 2, 2 + 7),
        (ARGMAX, [(-9, -5), (1, 3), (-1, 0)], ["b"], 1, 3 + 1),
        (ARGMAX, [(-2, -1), (-9, -6), (-7, -3)], ["a"], 1, 2 + 7),
    ],
)
def test_the_margin_is_the_least_slack(output, sides, allowed, slack, size):
    assert margin_of(output, sides, allowed) == slack
    assert margin_of(output, sides, allowed, float32=True) == slack - clearance(size)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_clearance_must_be_exceeded(sign):
    edge = clearance(0)
    for value, meets in (edge, False), (edge + Fraction(1, SCALE), True):
        sides, label = [(sign * value,) * 2, (1, 1)], "11" if sign > 0 else "01"
        assert (margin_of(BITS, sides, [label], float32=True) is not None) == meets


def test_bands():
    output = Output("value", ["x"], [*"abbc"], [Fraction(t) for t in (-1, 0, 2)])
    judge, ends = judge_of(output, False), [Fraction(n, 2) for n in range(-3, 6)]
    bands = [(-9, -1), (-1, 0), (0, 2), (2, 9)]
    for low, high in [*combinations(ends, 2), *zip(ends, ends, strict=True)]:
        found = reading((low, high))
        answers = {
            x for x, band in zip("abbc", bands, strict=True) if low <= band[1] and high >= band[0]
        }
        answers |= {None} if low <= 0 <= high else set()
        assert {x for x in "abcd" if not judge.excludes(found, x)} == answers - {None}
        for allowed in "a", "b", "ab", "bc", "abc":
            assert (judge.meeting(found, set(allowed)) is not None) == (answers <= set(allowed))
        shown = judge.shown(found)
        assert (shown is not None) == (len(answers) == 1 or low == high)
        assert shown is None or set(shown.answers) == answers
        assert shown is None or shown.label == (answers.pop() if len(answers) == 1 else None)


def test_bits():
    judge = judge_of(BITS, False)
    for sides in product(SIDES, repeat=2):
        found = reading(*sides)
        can = [{"0"} if high < 0 else {"1"} if low > 0 else {"0", "1"} for low, high in sides]
        for label in map("".join, product("01?", repeat=2)):
            pairs = [(x, own) for x, own in zip(label, can, strict=True) if x != "?"]
            assert judge.excludes(found, label) == any(x not in own for x, own in pairs)
            assert (judge.meeting(found, [label]) is not None) == all(
                {x} == own for x, own in pairs
            )
        assert all(judge.excludes(found, label) for label in ("?", "???", "?X", "x?"))
        decided = "".join(map(min, can)) if all(len(own) == 1 for own in can) else None
        expected = (None, []) if (0, 0) in sides else decided and (decided, [decided])
        assert judge.shown(found) == expected


def test_argmax():
    judge = judge_of(ARGMAX, False)
    for sides in product(SIDES[1:], repeat=3):
        found, best = reading(*sides), max(low for low, _ in sides)
        answers = {x for x, (_, high) in zip("abc", sides, strict=True) if high >= best}
        assert {x for x in "abcd" if not judge.excludes(found, x)} == answers
        for allowed in "a", "c", "ab", "bc":
            assert (judge.meeting(found, set(allowed)) is not None) == (answers <= set(allowed))
        zeros = {x for x, side in zip("abc", sides, strict=True) if side == (0, 0)}
        is_tie = len(zeros) > 1 and max(high for _, high in sides) == 0
        shown = judge.shown(found)
        expected = (
            (None, zeros) if is_tie else (min(answers), answers) if len(answers) == 1 else None
        )
        assert (shown and (shown.label, set(shown.answers))) == expected


def test_only_what_leaves_the_margin_alone_has_been_seen_before():
    judge = judge_of(BANDS, False)
    assert not judge.has_seen_worse(reading((-5, -5)), ["b"])
    judge.check(reading((-7, -5)), ["b"], "")
    sides = [(-7, -1), (-8, -1), (-7, 0), (-7, 2)]
    assert [judge.has_seen_worse(reading(x), ["b"]) for x in sides] == [True, False, False, False]
    assert judge.margin == 2


def with_leads(middles, leads):
    """In the least units. A lead that is not listed is −9."""
    box = tuple((x, x) for x in middles)
    return Reading(1, box, lambda a: {b: leads.get((a, b), -9) for b in range(3) if b != a})


def test_any_other_name_may_exclude_an_answer():
    judge = judge_of(ARGMAX, False)
    assert judge.meeting(with_leads([9, 0, 0], {(0, 1): 0, (2, 1): 1}), "ac") == [(1, 1)]
    assert judge.meeting(with_leads([9, 0, 0], {(0, 1): 0, (2, 1): 0}), "ac") is None
    assert judge.meeting(with_leads([9, 0, 0], {(0, 2): 2, (2, 1): 3}), "a") == [(2, 1), (3, 1)]


def test_a_tie_is_exact_to_the_last_place():
    judge, tie = judge_of(ARGMAX, False), {(0, 1): 0, (1, 0): 0}
    assert judge.shown(with_leads([0, 0, 0], tie | {(0, 2): 0})) == (None, ["a", "b"])
    assert judge.shown(with_leads([0, 0, 0], tie | {(0, 2): -1})) is None
