import pytest

from tests.checker.builders import (
    CASCADE,
    HALVER,
    LATCH,
    LEAK,
    NON_EMPTY,
    PAIR,
    VERSION_2,
    edit,
    fork,
    outcome,
    table,
    theorem,
    unit,
)


def rung(at, *successors):
    return {"label": 0, "bounds": [[at, at]], "next": list(successors)}


# x counts down from 3, and the output is right while it is positive.
LADDER = edit(
    HALVER,
    VERSION_2
    | {
        "model.alphabet.a": [[-1, -1]],
        "model.state.x": 3,
        "model.step": [unit("x'", {"x": 1, "u": 1})],
        "max_length": 2,
        "invariant.boxes": [rung(3, 1), rung(2, 2), rung(1, "open")],
    },
)
BOXES = LADDER["invariant"]["boxes"]
BOUNDED = VERSION_2 | {"max_length": 1}
LATE = {"options.ignore_empty": True, "invariant.start": [1]}


@table(
    {
        "up to the last rung": (LADDER, {}, "proved"),
        "less than it could": (LADDER, {"max_length": 0}, "proved"),
        "one letter more": (LADDER, {"max_length": 3}, "length"),
        "without the empty word": (LADDER, LATE, "proved"),
        "and one letter more": (LADDER, LATE | {"max_length": 3}, "length"),
        "open at the start": (LADDER, LATE | {"invariant.start": ["open"]}, "length"),
        "no word at all": (LADDER, LATE | {"invariant.start": ["open"], "max_length": 0}, "proved"),
        "a branch that is not visited counts": (
            LADDER,
            {"invariant.start": fork("cut", 0, 2, 0)},
            "length",
        ),
        "on either side": (LADDER, {"invariant.start": fork("cut", 9, 0, 2)}, "length"),
        "a null branch does not": (LADDER, {"invariant.start": fork("cut", 0, None, 0)}, "proved"),
        "a box that nothing names": (
            LADDER,
            {"invariant.boxes": [*BOXES, rung(7, "open")]},
            "proved",
        ),
        "is still checked": (LADDER, {"invariant.boxes": [*BOXES, rung(-7, "open")]}, "output"),
        "open low half": (
            HALVER,
            BOUNDED | {"invariant.boxes.0.next.0": fork("split", "3/2", "open", 0)},
            "length",
        ),
        "open high half of the input": (
            HALVER,
            BOUNDED | {"invariant.boxes.0.next.0": fork("split_input", "3/4", 0, "open")},
            "length",
        ),
        "cycles": (LATCH, BOUNDED | {"invariant.boxes.1.next.2": "open"}, "proved"),
        "the last letter is open": (
            LATCH,
            BOUNDED | {"invariant.boxes.1.next.2": "open", "max_length": 2},
            "length",
        ),
        "nothing open": (NON_EMPTY, BOUNDED | {"max_length": 10**30}, "proved"),
        "open without a length": (LADDER, {"max_length": None}, "shape"),
        "open start": (LADDER, {"invariant.start": "open"}, "shape"),
        "open under a cut": (
            LADDER,
            {"invariant.boxes.2.next.0": fork("cut", 9, "open", "open")},
            "shape",
        ),
        "negative length": (LADDER, {"max_length": -1}, "shape"),
        "version 1": (LATCH, {"max_length": 1}, "shape"),
        "version 1 and null": (LATCH, {"max_length": None}, "shape"),
        "with a cascade": (CASCADE, BOUNDED, "shape"),
        "in a refutation": (LEAK, BOUNDED, "shape"),
    }
)
def test_near_misses(certificate, expected):
    assert outcome(certificate, max_length=0, ignore_empty=True) == expected


@pytest.mark.parametrize(
    ("certificate", "asked", "expected"),
    [
        (LADDER, None, "binding"),
        (LADDER, 3, "binding"),
        (LADDER, 2, "proved"),
        (edit(LADDER, {"max_length": 0}), None, "binding"),
        (LATCH, 1000, "proved"),
        (LEAK, 43, "refuted"),
        (LEAK, 42, "binding"),
        (LEAK, 0, "binding"),
        (PAIR, 42, "binding"),
    ],
)
def test_binding(certificate, asked, expected):
    assert outcome(certificate, max_length=asked) == expected


def test_the_statement_gives_the_length():
    proved = theorem(LADDER, max_length=1)
    assert proved.max_length == 2
    assert proved.statement().startswith("On every word of at most 2 letters,")
    assert theorem(LATCH, max_length=1).max_length is None
