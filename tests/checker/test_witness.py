from fractions import Fraction

import pytest

from tests.checker.builders import LEAK, PAIR, ULP, edit, outcome, table, theorem, unit, word

IDLE = "words.0.1"
RANGE = {"model.alphabet.e": [["-0.54", "0.54"]]}
PUSHED = edit(LEAK, {"model.alphabet.e": [0], "options.noise": "0.5", f"{IDLE}.noise": ["-0.5"]})
ZERO = edit(LEAK, {"model.state.x": 0, "words": [[]]})
ARGMAX = {
    "model.readout": [unit("y", {}, bias=-1)],
    "model.output": {"argmax": {"0": "x", "1": "x", "2": "y"}},
}
# x is about 0 after one step, but its enclosure is not a point.
NEAR = edit(ZERO, {"model.alphabet.e": ["1e-30"], "words": [word(("e", 1))]})


@table(
    {
        "first wrong word": (LEAK, {}, "refuted"),
        "both sides agree": (LEAK, {f"{IDLE}.count": 41}, "witness"),
        "long power": (LEAK, {f"{IDLE}.count": 10**4}, "refuted"),
        "group": (LEAK, {IDLE: {"group": word(("e", 3), ("e", 4)), "count": 6}}, "refuted"),
        "short group": (LEAK, {IDLE: {"group": word(("e", 4), ("e", 4)), "count": 5}}, "witness"),
        "null label": (LEAK, {"automaton.output.1": None}, "witness"),
        "exact despite float32": (LEAK, {"options.float32": True}, "refuted"),
        "midpoint by default": (LEAK, RANGE, "witness"),
        "midpoint finer than the precision": (
            ZERO,
            {
                "precision": 1,
                "model.step": [unit("x'", {"u": 4})],
                "model.alphabet.e": [[0, "1/2"]],
                "words": [word(("e", 1))],
            },
            "refuted",
        ),
        "input on the upper edge": (LEAK, {"words.0.0.input": [4]}, "refuted"),
        "input above": (LEAK, {"words.0.0.input": [4 + ULP]}, "witness"),
        "noise too large on the first item": (LEAK, {"words.0.0.noise": [ULP]}, "witness"),
        "a word that is not ignored": (LEAK, {"options.ignore_empty": True}, "refuted"),
        "second word ignored": (
            PAIR,
            {"options.ignore_empty": True, "model.alphabet.e": [4], "words": [word(("e", 1)), []]},
            "witness",
        ),
        "differ in the first letter": (
            PAIR,
            {"words.1": word(("reset", 1), ("set", 1))},
            "witness",
        ),
        "differ in their only letter": (
            PAIR,
            {"words": [word(("reset", 1)), word(("set", 1))]},
            "witness",
        ),
        "input on the edge": (LEAK, RANGE | {f"{IDLE}.input": ["-0.54"]}, "refuted"),
        "input outside": (LEAK, RANGE | {f"{IDLE}.input": ["-0.5400001"]}, "witness"),
        "noise": (PUSHED, {}, "refuted"),
        "noise too large": (PUSHED, {"options.noise": (1 / ULP - 2) * ULP / 2}, "witness"),
        "noise inside a group": (
            LEAK,
            {IDLE: {"group": [{"letter": "e", "count": 1, "noise": [-1]}], "count": 42}},
            "witness",
        ),
        "prefix": (LEAK, {"model.prefix": [[4]], "words": [[]]}, "refuted"),
        "suffix": (LEAK, {"model.suffix": [[4]]}, "witness"),
        "exact tie": (ZERO, {}, "refuted"),
        "zero bit": (ZERO, {"model.output": {"bits": ["x"]}}, "refuted"),
        "argmax tie": (ZERO, ARGMAX, "refuted"),
        "tie below the winner": (
            ZERO,
            ARGMAX | {"model.readout.0.bias": 1, "automaton.output.0": "2"},
            "witness",
        ),
        "undecided": (NEAR, {}, "witness"),
        "decided with more bits": (NEAR, {"precision": 128}, "refuted"),
        "ignored empty word": (ZERO, {"options.ignore_empty": True}, "witness"),
        "two words": (PAIR, {}, "refuted"),
        "two words agree": (PAIR, {f"{IDLE}.count": 41}, "witness"),
        "differ in another letter": (PAIR, {"words.1": word(("set", 2))}, "witness"),
        "two ties": (PAIR, {"model.state.x": 0, "words": [[], []]}, "witness"),
    }
)
def test_witness(certificate, expected):
    assert outcome(certificate) == expected


def test_the_theorem_names_the_noise_that_is_used():
    allowed = {"options.noise": 7}
    assert "with noise up to 0.5," in theorem(edit(PUSHED, allowed)).statement()
    assert "noise" not in theorem(edit(LEAK, allowed)).statement()


def test_theorem():
    one, two, tie = theorem(LEAK), theorem(PAIR), theorem(ZERO)
    assert (one.outputs, one.expected, one.boxes) == (("0",), "1", None)
    assert (two.outputs, two.expected, two.states, two.identity) == (("0", "1"), None, None, "e")
    assert "differ only in 'e'" in two.statement()
    assert tie.outputs == (None,) and "no output" in tie.statement()


@pytest.mark.parametrize("item", range(2))
def test_each_item_may_have_its_own_denominator(item):
    changes = {"options.noise": 1, f"words.0.{item}.noise": ["-1/70001"]}
    assert outcome(edit(LEAK, changes)) == "refuted"


def test_a_word_without_letters_uses_no_noise():
    assert theorem(edit(LEAK, {"model.state.x": 1, "words": [[]]})).noise_used == 0


# x′ = u, so one step on `e` leaves x at the input, plus the noise.
COPY = edit(
    LEAK,
    {
        "model.step": [unit("x'", {"u": 1})],
        "model.alphabet.e": [[-1, 1]],
        "options.noise": 1,
        "automaton.output": ["0", "0"],
    },
)


@pytest.mark.parametrize(("sign", "label"), [(1, "0"), (-1, "1")])
def test_noise_moves_both_ends_of_an_enclosure(sign, label):
    """1/3 is rounded outward, so the enclosure lies across the threshold."""
    item = {"letter": "e", "count": 1, "input": [Fraction(sign, 3)], "noise": [sign]}
    changes = {"words": [[item]], "model.output.thresholds": [Fraction(4 * sign, 3)]}
    for output in label, "01".replace(label, ""):
        assert outcome(edit(COPY, changes | {"automaton.output": [output] * 2})) == "witness"


@pytest.mark.parametrize("position", range(2))
def test_the_noise_of_each_item_is_exact(position):
    items = [{"letter": "e", "count": 1, "input": [0]} for _ in range(2)]
    items[position]["noise"] = ["1/7"]
    step = [unit("x'", {"x": 7}) if position == 0 else unit("x'", {"x": 1})]
    value = 1 if position == 0 else "1/7"
    changes = {"words": [items], "model.step": step, "model.state.x": 0}
    assert theorem(edit(COPY, changes | {"model.output.thresholds": [value]})).outputs == (None,)


def test_a_refutation_needs_no_clearance_for_float32():
    item = {"letter": "e", "count": 1, "input": [1]}
    changes = {"words": [[item]], "options.float32": True, "model.output.thresholds": [1 - ULP]}
    assert theorem(edit(COPY, changes)).outputs == ("1",)
