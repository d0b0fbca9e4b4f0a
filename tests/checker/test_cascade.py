import random
from contextlib import nullcontext
from dataclasses import replace
from fractions import Fraction
from itertools import product
from types import SimpleNamespace

import pytest

from rncproof.checker import Rejected
from rncproof.checker.cascade import (
    Cascade,
    check_digits,
    check_homomorphism,
    check_order,
    has_digit,
)
from rncproof.checker.formats.certificate import Header
from rncproof.checker.formats.document import load
from tests.checker.builders import (
    CASCADE,
    FREE,
    LETTERS,
    TWO,
    ULP,
    VERSION_3,
    X,
    automaton,
    cascade_state,
    edit,
    outcome,
    table,
    text,
    theorem,
    unit,
)

FIRST, SECOND = "cascade.states.0", "cascade.states.1"
MIDDLE = cascade_state([2], [[0, 0]], [[0, 0]], [2, 1, 0], 0)
THREE = edit(
    FREE,
    {
        "model.state.x": 0,
        "cascade.states": [
            MIDDLE | {"next": {"e": 0, "set": 2, "reset": 1}},
            cascade_state([1], [[-1, -0.8]], [[-0.96, -0.95]], [1, 2, 1], 0),
            cascade_state([3], [[0.8, 1]], [[0.95, 0.96]], [2, 2, 1], 0),
        ],
    },
)
STATES = CASCADE["cascade"]["states"]
# For w = 25/9 the pivots are ±4/5.
EXACT_PIVOT = edit(FREE, {"model.step.0.weights.x": "25/9", "cascade.pivots.x": ["0.8", "0.8"]})
for state in EXACT_PIVOT["cascade"]["states"]:
    state["fixpoint"] = state["trap"]
NARROW = {f"{SECOND}.trap": [["0.95", "0.96"]]}


@table(
    {
        "latch": (CASCADE, {}, "proved"),
        "options do not apply": (
            CASCADE,
            {"options.noise": 0.05, "options.float32": True},
            "proved",
        ),
        "letters at their midpoints": (CASCADE, {"model.alphabet.e": [[-0.1, 0.1]]}, "proved"),
        "two neurons": (TWO, {}, "proved"),
        "middle digit": (THREE, {}, "proved"),
        "reads an earlier x'": (TWO, {"model.step.1.weights": {"x'": 0.1}}, "proved"),
        "zero weight on a later one": (TWO, {"model.step.0.weights.y": 0}, "proved"),
        "sigmoid": (FREE, {"model.step.0.activation": "sigmoid"}, "structure"),
        "negative weight": (FREE, {"model.step.0.weights.x": "-1e-9"}, "structure"),
        "wrong order": (TWO, {"cascade.order": ["y", "x"]}, "structure"),
        "reads a later y'": (
            TWO,
            {"model.step": [unit("y'", {}, "tanh"), X], "model.step.1.weights.y'": "1e-9"},
            "structure",
        ),
        "indirect loop": (
            FREE,
            {"model.step": [unit("h", {"x": 1}), X], "model.step.1.weights.h": "1e-9"},
            "structure",
        ),
        "identity moves a state": (CASCADE, {"identity": "set"}, "structure"),
        "a first neuron that reads nothing else": (
            TWO,
            {"model.step.1.weights": {"y": "0.5"}, "cascade.order": ["y", "x"]},
            "proved",
        ),
        "w = 1": (TWO, {"model.step.1.weights.y": 1}, "proved"),
        "digit 3 with w = 1": (
            TWO,
            {"model.step.1.weights.y": 1, f"{FIRST}.digits.0": 3},
            "digits",
        ),
        "widest pivot": (CASCADE, {"cascade.pivots.x": [0, 1]}, "proved"),
        "traps that end on the pivots": (EXACT_PIVOT, {}, "proved"),
        "one ulp across the upper pivot": (
            EXACT_PIVOT,
            {f"{SECOND}.trap.0.0": Fraction(4, 5) - ULP},
            "trap",
        ),
        "one ulp across the lower pivot": (
            EXACT_PIVOT,
            {f"{FIRST}.trap.0.1": ULP - Fraction(4, 5)},
            "trap",
        ),
        "start in another trap": (FREE, {"model.state.x": 1}, "settle"),
        "start stuck between the traps": (
            FREE,
            {"model.state.x": 0, "cascade.settle": 5},
            "settle",
        ),
        "start settles": (FREE, {"model.state.x": "-0.5", "cascade.settle": 2}, "proved"),
        "start one step short": (FREE, {"model.state.x": "-0.5", "cascade.settle": 1}, "settle"),
        "wrong successor under the first letter": (FREE, {f"{FIRST}.next.e": 1}, "settle"),
        "no pivot": (CASCADE, {"cascade.pivots.x": None}, "pivots"),
        "pivot too low": (CASCADE, {"cascade.pivots.x": [0, "0.7071"]}, "pivots"),
        "pivot too high": (CASCADE, {"cascade.pivots.x": ["0.7072", 1]}, "pivots"),
        "negative pivot": (CASCADE, {"cascade.pivots.x": ["-0.1", 1]}, "pivots"),
        "pivot at w = 1": (
            TWO,
            {"model.step.1.weights.y": 1, "cascade.pivots.y": [0, 0]},
            "pivots",
        ),
        "duplicate digits": (CASCADE, {f"{SECOND}.digits": [1]}, "digits"),
        "digit 3 with small w": (TWO, {f"{FIRST}.digits.0": 3}, "digits"),
        "unreachable": (CASCADE, {"cascade.states": [*STATES, MIDDLE]}, "digits"),
        "wrong digit": (CASCADE, {f"{SECOND}.digits": [2]}, "trap"),
        "trap up to the pivot": (CASCADE, {f"{SECOND}.trap.0.0": "0.7072"}, "proved"),
        "trap across the pivot": (CASCADE, {f"{SECOND}.trap.0.0": "0.7071"}, "trap"),
        "trap across both pivots": (CASCADE, {f"{SECOND}.trap": [[-1, 1]]}, "trap"),
        "trap not closed": (CASCADE, {f"{SECOND}.trap": [["0.8", "0.95"]]}, "trap"),
        "not a fixpoint": (CASCADE, {f"{SECOND}.fixpoint": [["0.96", "0.97"]]}, "trap"),
        "another fixpoint": (CASCADE, {f"{SECOND}.fixpoint": [[0, 0]]}, "trap"),
        "start outside": (CASCADE, {f"{FIRST}.trap.0.0": "-0.99"}, "settle"),
        "too few steps": (CASCADE, NARROW, "settle"),
        "enough steps": (
            CASCADE,
            NARROW | {f"{FIRST}.settle.set": 9, f"{SECOND}.settle.set": 9},
            "proved",
        ),
        "wrong successor": (FREE, {f"{SECOND}.next.reset": 1}, "settle"),
        "cascade of another network": (FREE, {"model.alphabet.set": [1]}, "settle"),
        "wrong start": (CASCADE, {f"{FIRST}.maps_to": 1}, "homomorphism"),
        "does not commute": (CASCADE, {f"{SECOND}.maps_to": 0}, "homomorphism"),
        "not onto": (
            FREE,
            {"automaton": automaton(LETTERS, [[0] * 3, [1] * 3], [None] * 2)},
            "homomorphism",
        ),
    }
)
def test_cascade(certificate, expected):
    assert outcome(certificate) == expected


def expecting(rule, accepted):
    return nullcontext() if accepted else pytest.raises(Rejected, match=f"^{rule}:")


@pytest.mark.parametrize(
    ("digits", "successors", "accepted"),
    [
        ([(1, 1), (3, 1)], [1, 1], True),
        ([(1, 1), (3, 1)], [1, 0], False),
        ([(1, 1), (1, 3), (3, 1)], [0, 2, 2], False),
        ([(1, 1), (1, 3), (3, 1)], [2, 0, 2], False),
        ([(1, 1), (1, 3)], [1, 0], False),
        ([(1, 1), (3, 3), (3, 1), (1, 3)], [3, 2, 2, 3], True),
    ],
)
def test_order(digits, successors, accepted):
    """True tables are always monotone, so no certificate reaches this rule and breaks it."""
    states = [
        SimpleNamespace(digits=dict(zip("xy", d, strict=True)), next={"a": j})
        for d, j in zip(digits, successors, strict=True)
    ]
    with expecting("order", accepted):
        check_order(SimpleNamespace(order="xy", states=states))


def test_order_agrees_with_comparing_all_pairs():
    rng = random.Random(0)
    for _ in range(500):
        digits = rng.sample([*product((1, 2, 3), repeat=2)], rng.randint(2, 5))
        successors = [rng.randrange(len(digits)) for _ in digits]
        moves = [(d, digits[j]) for d, j in zip(digits, successors, strict=True)]
        accepted = all(
            a[i] <= b[i]
            for (d, a), (e, b), i in product(moves, moves, (0, 1))
            if d[:i] == e[:i] and d[i] <= e[i]
        )
        test_order(digits, successors, accepted)


def test_the_rule_order_is_applied(monkeypatch):
    def refuse(_):
        raise Rejected("order", "")

    monkeypatch.setattr("rncproof.checker.cascade.check_order", refuse)
    assert outcome(CASCADE) == "order"


def test_digits_on_random_tables():
    rng, vectors = random.Random(0), [(1, 1, 1), (1, 2, 1), (1, 3, 1), (3, 1, 1), (3, 3, 1)]
    for trial in range(100):
        rows = [{a: rng.randrange(5) for a in "abc"} for _ in vectors]
        digits = [dict(zip("xyz", d, strict=True)) for d in rng.sample(vectors, 5)]
        if wrong := trial % 10 == 0:
            rng.choice(digits)["z"] = 2
        reached = {0}
        for _ in rows:
            reached |= {j for i in reached for j in rows[i].values()}
        states = [SimpleNamespace(digits=d, next=row) for d, row in zip(digits, rows, strict=True)]
        with expecting("digits", accepted=len(reached) == 5 and not wrong):
            check_digits(SimpleNamespace(states=states), {"x": 2, "y": 2, "z": 1})


def test_homomorphism_on_all_small_tables():
    """A toggle has a symmetry, so ψ′ can commute with every letter and still start wrong."""
    toggle = SimpleNamespace(initial=0, next=[{"a": 0, "b": 1}, {"a": 1, "b": 0}], size=2)
    for psi, targets in product(product((0, 1), repeat=2), product((0, 1), repeat=4)):
        rows = [dict(zip("ab", pair, strict=True)) for pair in (targets[:2], targets[2:])]
        states = [SimpleNamespace(maps_to=q, next=row) for q, row in zip(psi, rows, strict=True)]
        with expecting("homomorphism", accepted=psi == (0, 1) and rows == toggle.next):
            check_homomorphism(SimpleNamespace(states=states), toggle)


def test_theorem():
    found = theorem(CASCADE)
    assert (found.cascade_states, found.identity) == (2, "e")
    assert "form a 2-state cascade" in found.statement()
    for size, article in {8: "an", 11: "an", 18: "an", 81: "an", 110: "a", 11_000: "an"}.items():
        assert f"form {article} {size}-state" in replace(found, cascade_states=size).statement()


@pytest.mark.parametrize(("state", "end"), [(0, "-8/7"), (1, "8/7")])
def test_each_trap_may_have_its_own_denominator(state, end):
    assert outcome(edit(CASCADE, {f"cascade.states.{state}.trap.0.{state}": end})) == "proved"


# x′ = σ(8x − 4 + 2u) is the latch in the coordinate 2x − 1. Its pivots are 0.1464 and 0.8536.
SIGMOID = edit(
    FREE,
    VERSION_3
    | {
        "model.step": [unit("x'", {"x": 8, "u": 2}, "sigmoid", -4)],
        "model.state.x": 0,
        "cascade.states": [
            cascade_state([1], [[0, "0.14"]], [["0.02", "0.03"]], [0, 1, 0], 0),
            cascade_state([3], [["0.86", 1]], [["0.97", "0.98"]], [1, 1, 0], 0),
        ],
    },
)
ODD = dict.fromkeys(LETTERS, 1)
# x′ = tanh(−2x + u) alternates. After `set` and one more step it is low, and after `reset` high.
SWINGING = edit(
    FREE,
    VERSION_3
    | {
        "model.step.0.weights.x": -2,
        "cascade.period": 2,
        "cascade.states": [
            STATES[0] | {"settle": ODD, "next": {"e": 0, "set": 0, "reset": 1}},
            STATES[1] | {"settle": ODD, "next": {"e": 1, "set": 0, "reset": 1}, "maps_to": 0},
        ],
    },
)
AT_REST = edit(
    SWINGING,
    {
        "model.state.x": 0,
        "cascade.states": [
            MIDDLE | {"settle": ODD, "next": {"e": 0, "set": 1, "reset": 2}},
            SWINGING["cascade"]["states"][0] | {"next": {"e": 1, "set": 1, "reset": 2}},
            SWINGING["cascade"]["states"][1] | {"next": {"e": 2, "set": 1, "reset": 2}},
        ],
    },
)
WEAK = {
    "cascade.pivots.x": None,
    "cascade.states": [cascade_state([1], [[-1, 1]], [[-1, 1]], [0, 0, 0], 0) | {"settle": ODD}],
}
LOW_SIGMOID = {"model.step.0.weights.x": 4, "cascade.pivots.x": None}
ONE_STATE = {"cascade.states": [cascade_state([1], [[0, 1]], [[0, 1]], [0, 0, 0], 0)]}
OLDER = {"format": "rncproof-certificate/2", "model.format": "rncproof-model/2"}


@table(
    {
        "sigmoid": (SIGMOID, {}, "proved"),
        "in version 2": (SIGMOID, OLDER, "structure"),
        "another curve": (SIGMOID, {"model.step.0.activation": "erf"}, "structure"),
        "a negative weight": (SIGMOID, {"model.step.0.weights.x": -8}, "structure"),
        "the pivot of its own weight": (SIGMOID, {"cascade.pivots.x": ["0.93", "0.94"]}, "pivots"),
        "a trap past the lower pivot": (SIGMOID, {f"{FIRST}.trap.0.1": "0.147"}, "trap"),
        "a trap past the upper pivot": (SIGMOID, {f"{SECOND}.trap.0.0": "0.853"}, "trap"),
        "w = 4 has one fixpoint": (SIGMOID, LOW_SIGMOID | ONE_STATE, "proved"),
        "and more has not": (
            SIGMOID,
            LOW_SIGMOID | ONE_STATE | {"model.step.0.weights.x": "4.01"},
            "pivots",
        ),
        "period 2": (SWINGING, {}, "proved"),
        "period 1": (SWINGING, {"cascade.period": 1}, "structure"),
        "a null period is 1": (SIGMOID, {"cascade.period": None}, "proved"),
        "period 3": (SWINGING, {"cascade.period": 3}, "shape"),
        "period 0": (SWINGING, {"cascade.period": 0}, "shape"),
        "a period in version 2": (CASCADE, OLDER | {"cascade.period": 1}, "shape"),
        "a negative weight has pivots": (SWINGING, {"cascade.pivots.x": None}, "pivots"),
        "w = −1 has none": (SWINGING, WEAK | {"model.step.0.weights.x": -1}, "proved"),
        "just past it": (
            SWINGING,
            WEAK | {"model.step.0.weights.x": "-1.1", "cascade.pivots.x": [0, 1]},
            "trap",
        ),
        "an odd start": (SWINGING, {"cascade.settle": 1, "model.state.x": 1}, "settle"),
        "an even count": (SWINGING, {f"{FIRST}.settle.set": 0, f"{FIRST}.next.set": 1}, "settle"),
        "many pairs": (
            SWINGING,
            {"cascade.settle": 10**6, f"{FIRST}.settle.set": 10**6 - 1},
            "proved",
        ),
        "the start needs a pair": (SWINGING, {"model.state.x": "-0.5"}, "settle"),
        "and has it": (SWINGING, {"model.state.x": "-0.5", "cascade.settle": 2}, "proved"),
        "a trap that two steps leave": (SWINGING, {f"{FIRST}.trap": [[-1, "-0.96"]]}, "trap"),
        "a fixpoint that they leave": (
            SWINGING,
            {f"{FIRST}.fixpoint": [["-0.95", "-0.9"]]},
            "trap",
        ),
        "a trap that contracts": (SWINGING, {f"{FIRST}.trap.0.1": "-0.6"}, "proved"),
        "one that does not": (SWINGING, {f"{FIRST}.trap.0.1": "-0.5"}, "trap"),
        "a fixpoint outside its trap": (SWINGING, {f"{FIRST}.fixpoint.0.1": "-0.7"}, "trap"),
        "digits exchanged": (SWINGING, {f"{FIRST}.digits": [3], f"{SECOND}.digits": [1]}, "trap"),
        "digit 2 away from 0": (SWINGING, {f"{FIRST}.digits": [2]}, "trap"),
        "at rest": (AT_REST, {}, "proved"),
        "a trap round 0": (AT_REST, {f"{FIRST}.trap": [[-1, 1]]}, "trap"),
    }
)
def test_sigmoids_and_negative_weights(certificate, expected):
    assert outcome(certificate) == expected


def test_the_theorem_names_the_period():
    assert "under two steps of 'e' form" in replace(theorem(CASCADE), period=2).statement()
    assert (theorem(CASCADE).period, theorem(SWINGING).period) == (1, 2)


def test_the_digits_of_period_2_at_corners():
    """With every operation exact, the interval's ends are reached at independent corners."""
    rng, found = random.Random(0), set()
    for _ in range(400):
        w = Fraction(rng.choice([-8, -5, 5, 8]), 4)
        x, y = (tuple(sorted(Fraction(rng.randint(-5, 5), 4) for _ in "lh")) for _ in "xy")
        rests = [[1 - t * t for t in (*ends, *[0] * (ends[0] < 0 < ends[1]))] for ends in (x, y)]
        slopes = [w * w * max(a, 0) * max(b, 0) for a, b in product(*rests)]
        bends = [w * (b + w * a * rest) for a, b, rest in product(x, y, rests[1])]
        expected = [
            max(slopes) < 1,
            x == y == (0, 0),
            max(slopes) < 1,
            max(bends) < 0,
            True,
            min(bends) > 0,
        ]
        cases = list(product(["trap", "fixpoint"], [1, 2, 3]))
        assert [has_digit(digit, w, x, y, kind) for kind, digit in cases] == expected
        found.update(enumerate(expected))
    assert len(found) >= 10
    assert not has_digit(2, w, (0, 0), (0, 1), "trap") and not has_digit(
        2, w, (0, 1), (0, 0), "trap"
    )


def test_the_digits_of_period_2_need_strict_inequalities():
    w, at_rest, rising = Fraction(5, 3), (0, 0), (0, Fraction(1, 2))
    assert not has_digit(1, w, at_rest, (Fraction(4, 5), 1), "trap")  # w²·1·(1 − 0.8²) = 1.
    assert has_digit(1, w, at_rest, (Fraction(5, 6), 1), "trap")
    assert not has_digit(3, w, rising, rising, "fixpoint")


def test_with_period_1_a_trap_holds_its_very_next_image():
    """After one step y is within ±tanh 1, and after two within ±tanh tanh 1."""
    step = [unit("x'", {"x": 1}, "tanh"), unit("y'", {"x": 1}, "tanh")]
    for radius, expected in ("0.77", "proved"), ("0.7", "trap"):
        box = [[f"-{radius}", radius], [-1, 1]]
        changes = {"model.step": step, "model.state.x": 0, "cascade.pivots.x": None}
        changes["cascade.states"] = [cascade_state([1, 1], box, box, [0, 0, 0], 0)]
        assert outcome(edit(TWO, changes)) == expected


@pytest.mark.parametrize("state", [0, 1])
@pytest.mark.parametrize("key", ["trap", "fixpoint"])
def test_no_box_of_a_cascade_is_rounded(state, key):
    node = load(text(edit(CASCADE, {f"cascade.states.{state}.{key}.0.0": "-8/7"})), "certificate")
    header = Header(node)
    assert Cascade(node.get("cascade"), header, header.specification).denominator() % 7 == 0
