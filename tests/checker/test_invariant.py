from fractions import Fraction

import pytest

from tests.checker.builders import (
    HALVER,
    LATCH,
    NON_EMPTY,
    TWO,
    ULP,
    Network,
    edit,
    fork,
    outcome,
    table,
    theorem,
    unit,
)

BOX, TREE = "invariant.boxes.0", "invariant.boxes.0.next.0"
NOISY = edit(HALVER, {"options.noise": "1/8", f"{BOX}.bounds": [["3/4", "9/4"]]})
FLOAT = edit(HALVER, {"options.float32": True, f"{BOX}.bounds": [["0.9", "2.1"]]})
# The images of [1, 3/2] and [3/2, 2] are [1, 7/4] and [5/4, 2].
CUT = fork("cut", "3/2", 0, 1)
HALVES = edit(
    HALVER,
    {"invariant.boxes": [{"label": 0, "bounds": [b], "next": [CUT]} for b in ([1, 1.5], [1.5, 2])]},
)
# x′ = x − h + u with h = x: only a split shows that the two cancel.
CANCEL = edit(
    HALVER,
    {
        "model.alphabet.a": [1.5],
        "model.step": [unit("h", {"x": 1}, "relu"), unit("x'", {"x": 1, "h": -1, "u": 1})],
    },
)
CANCEL_INPUT = edit(
    HALVER, {"model.step": [unit("h", {"u": 2}), unit("x'", {"u": 2, "h": -1}, bias=1.5)]}
)


@table(
    {
        "on the edge": (HALVER, {}, "proved"),
        "just outside": (HALVER, {"model.state.x": 1 - ULP / 3}, "start"),
        "wrong label": (LATCH, {"automaton.initial": 1}, "start"),
        "prefix leaves": (LATCH, {"model.prefix": [[4]]}, "start"),
        "prefix enters": (LATCH, {"model.state.x": 1, "model.prefix": [[-4]]}, "proved"),
        "prefix has noise": (NOISY, {"model.prefix": [["3/8"]]}, "proved"),
        "prefix noise leaves": (NOISY, {"model.prefix": [[Fraction(3, 8) - ULP]]}, "start"),
        "empty word exempt": (NON_EMPTY, {"model.state.x": "-0.7"}, "proved"),
        "first letter not exempt": (NON_EMPTY, {"model.state.x": 0}, "start"),
        "float32 rounds the start": (FLOAT, {"model.state.x": "0.9000002"}, "start"),
        "float32 start has room": (FLOAT, {"model.state.x": "0.9000003"}, "proved"),
    }
)
def test_start(certificate, expected):
    assert outcome(certificate, ignore_empty=True) == expected


TWIN = {
    "model.alphabet.b": [["1/2", 1]],
    "automaton.letters": ["b", "a"],
    "automaton.next": [[0, 0]],
}


@table(
    {
        "latch": (LATCH, {}, "proved"),
        "one ulp short above": (HALVER, {f"{BOX}.bounds": [[1, 2 - ULP]]}, "step"),
        "far less short below": (HALVER, {"model.step.0.bias": "-1e-100"}, "step"),
        "wrong label": (LATCH, {"automaton.next.0.1": 0}, "step"),
        "leaks": (LATCH, {"model.alphabet.e": [["-0.54", 0]]}, "step"),
        "noise fits": (NOISY, {}, "proved"),
        "too much noise": (NOISY, {"options.noise": Fraction(1, 8) + ULP}, "step"),
        "noise is not clipped": (LATCH, {"options.noise": "0.11"}, "step"),
        "cut": (HALVES, {}, "proved"),
        "gap at a cut": (HALVES, {"invariant.boxes.1.bounds.0.0": Fraction(3, 2) + ULP}, "step"),
        "cut of the first coordinate": (TWO, {TREE: fork("cut", 0, 0, 0)}, "proved"),
        "cut above the image": (HALVER, {TREE: fork("cut", 5, 0, None)}, "proved"),
        "cut below the image": (HALVER, {TREE: fork("cut", -5, None, 0)}, "proved"),
        "cut at the top": (HALVER, {TREE: fork("cut", 2, 0, None)}, "proved"),
        "cut at the bottom": (HALVER, {TREE: fork("cut", 1, None, 0)}, "proved"),
        "null above": (HALVER, {TREE: fork("cut", 2 - ULP, 0, None)}, "step"),
        "null below": (HALVER, {TREE: fork("cut", 1 + ULP, None, 0)}, "step"),
        "point on a cut goes low": (HALVER, {"invariant.start": fork("cut", 1, None, 0)}, "start"),
        "needs a split": (CANCEL, {}, "step"),
        "split": (CANCEL, {TREE: fork("split", 1.5, 0, 0)}, "proved"),
        "split of the second coordinate": (
            TWO,
            {f"{BOX}.next.0": fork("split", 0, 0, 0, axis=1)},
            "proved",
        ),
        "low half too wide": (CANCEL, {TREE: fork("split", 1.6, 0, 0)}, "step"),
        "high half too wide": (CANCEL, {TREE: fork("split", 1.4, 0, 0)}, "step"),
        "input split": (CANCEL_INPUT, {TREE: fork("split_input", 0.75, 0, 0)}, "proved"),
        "uneven input split": (CANCEL_INPUT, {TREE: fork("split_input", 0.7, 0, 0)}, "step"),
        "twin letters": (HALVER, TWIN | {f"{BOX}.next": [0, 0]}, "proved"),
        "twins, one bad tree": (
            HALVER,
            TWIN | {f"{BOX}.next": [fork("cut", 1, 0, None), 0]},
            "step",
        ),
        "twins, two successors": (LATCH, {"model.alphabet.e": [4], TREE: 1}, "step"),
        "float32 needs room": (FLOAT, {f"{BOX}.bounds": [["0.9", 2]]}, "step"),
    }
)
def test_step(certificate, expected):
    assert outcome(certificate) == expected


def argmax(first, second, base=HALVER):
    return edit(
        base, {"model.readout": [first, second], "model.output": {"argmax": {"0": "p", "1": "q"}}}
    )


CLOSE = argmax(unit("p", {"x": 1}), unit("q", {"x": 1}, bias="0.6"))
CUTS = "model.output.thresholds"


@table(
    {
        "margin one ulp": (HALVER, {CUTS: [1 - ULP]}, "proved"),
        "margin 0": (HALVER, {CUTS: [1]}, "output"),
        "margin 0 above": (HALVER, {CUTS: [2], "automaton.output": ["0"]}, "output"),
        "wrong label": (HALVER, {"automaton.output": ["0"]}, "output"),
        "label never given": (HALVER, {"automaton.output": ["z"]}, "output"),
        "null label": (HALVER, {CUTS: [1.5], "automaton.output": [None]}, "proved"),
        "wrong label after a null one": (LATCH, {"automaton.output": [None, "0"]}, "output"),
        "between equal labels": (HALVER, {CUTS: [1.5], "model.output.labels": [*"11"]}, "output"),
        "no thresholds": (HALVER, {CUTS: [], "model.output.labels": ["1"]}, "proved"),
        "suffix": (LATCH, {"model.suffix": [[-4]]}, "output"),
        "suffix has noise": (NOISY, {"model.suffix": [["-1/4"]]}, "output"),
        "suffix has room": (NOISY, {"model.suffix": [["-0.24"]]}, "proved"),
        "float32 without thresholds": (FLOAT, {CUTS: [], "model.output.labels": ["1"]}, "proved"),
        "float32 argmax of negatives": (
            argmax(unit("p", {"x": -1}), unit("q", {"x": -1}, bias="2.3e-6"), FLOAT),
            {},
            "output",
        ),
        "bits": (LATCH, {"model.output": {"bits": ["x"]}}, "proved"),
        "too many bits": (LATCH, {"model.output": {"bits": ["x", "x"]}}, "output"),
        "linear difference": (CLOSE, {}, "proved"),
        "other difference": (CLOSE, {"model.readout.0.activation": "relu"}, "output"),
        "output tree": (
            CLOSE,
            {"model.readout.0.activation": "relu", f"{BOX}.output": fork("split", 1.5, None, None)},
            "proved",
        ),
        "tie": (CLOSE, {"model.readout.1.bias": 0}, "output"),
        "one name twice": (CLOSE, {"model.output.argmax.0": "q"}, "output"),
        "float32 clears": (FLOAT, {CUTS: ["0.8999997"]}, "proved"),
        "float32 too close": (FLOAT, {CUTS: ["0.8999998"]}, "output"),
        # Errors of 6.3e-7 and 7.5e-7, and a clearance of 1.0e-6.
        "float32 argmax": (
            argmax(unit("p", {"x": 1}), unit("q", {"x": 1}, bias="2.4e-6"), FLOAT),
            {},
            "proved",
        ),
        "float32 argmax close": (
            argmax(unit("p", {"x": 1}), unit("q", {"x": 1}, bias="2.3e-6"), FLOAT),
            {},
            "output",
        ),
    }
)
def test_output(certificate, expected):
    assert outcome(certificate) == expected


@table(
    {
        "latch": (LATCH, {"options.float32": True}, "proved"),
        "summands that cancel": (FLOAT, {"model.step.0.bias": ["1e9", "-1e9"]}, "step"),
        "sum": (FLOAT, {"model.step.0.bias": [2**125, -(2**125)]}, "float32"),
        "weight": (FLOAT, {"model.readout": [unit("y", {}), unit("z", {"y": 2**126})]}, "float32"),
        "largest sum": (FLOAT, {"model.readout": [unit("y", {}, bias=2**126 - 1)]}, "proved"),
        "one negative weight of two": (
            FLOAT,
            {"model.readout": [unit("y", {}), unit("z", {"y": -(2**126), "x": 1})]},
            "float32",
        ),
        "one positive weight of two": (
            FLOAT,
            {"model.readout": [unit("y", {}), unit("z", {"y": 2**126, "x": 1})]},
            "float32",
        ),
        "one threshold of two": (
            FLOAT,
            {CUTS: [0, 2**126], "model.output.labels": [*"012"]},
            "float32",
        ),
        "threshold": (FLOAT, {CUTS: [-(2**126)]}, "float32"),
        "unread input": (
            FLOAT,
            {"model.step.0.weights": {}, "model.alphabet.a": [2**126]},
            "float32",
        ),
        "state": (FLOAT, {"model.step.0.weights.x": 0, f"{BOX}.bounds.0.0": -(2**126)}, "float32"),
        "exact never overflows": (HALVER, {"model.step.0.bias": [2**200, -(2**200)]}, "proved"),
    }
)
def test_float32(certificate, expected):
    assert outcome(certificate) == expected


@pytest.mark.parametrize("cuts", [["0.7", "1.2"], ["0.6", "1.15"], ["-0.75", 2]], ids=str)
def test_the_margin_is_the_least_slack(cuts):
    found = theorem(edit(LATCH, {CUTS: cuts, "model.output.labels": [*"012"]}))
    assert found.margin == Fraction(1, 10 if cuts[0] == "0.7" else 20)


def test_theorem():
    found = theorem(LATCH)
    assert (found.states, found.boxes, found.margin) == (2, 2, Fraction(4, 5))
    found = theorem(
        edit(NON_EMPTY, {"options.noise": "0.01", "options.float32": True}), ignore_empty=True
    )
    assert found.statement() == (
        "On every non-empty word, in exact and float32 arithmetic with noise up to 0.01, "
        "the network gives the label of the 2-state automaton."
    )
    assert "except" in theorem(edit(LATCH, {"automaton.output.0": None})).statement()
    assert (found.labelled, found.noise_used) == ("all", 0)
    exempt = {"automaton.next": [[1], [1]], "automaton.output": [None, "1"], f"{BOX}.label": 1}
    exempt |= {"options.ignore_empty": True, "invariant.start": [0]}
    assert theorem(edit(HALVER, exempt), ignore_empty=True).labelled == "all"
    unreachable = {"automaton.next": [[0], [1]], "automaton.output": [None, "1"]}
    assert "only null" in theorem(edit(HALVER, unreachable)).statement()


@pytest.mark.parametrize("kind", ["split", "split_input"])
@pytest.mark.parametrize("side", ["low", "high"])
def test_each_half_of_a_split_meets_its_own_tree(kind, side):
    nothing = fork("cut", 0, None, None)
    tree = fork(kind, {"split": "3/2", "split_input": "3/4"}[kind], 0, 0)
    assert outcome(edit(HALVER, {TREE: tree})) == "proved"
    assert outcome(edit(HALVER, {TREE: tree | {side: nothing}})) == "step"


def test_a_cut_in_either_branch_may_have_its_own_denominator():
    tree = fork("cut", "3/2", fork("cut", "8/7", 0, 0), fork("cut", "20/11", 0, 0))
    assert Network(edit(HALVER, {TREE: tree})).scale % 77 == 0
    assert Network(edit(NON_EMPTY, {"invariant.start.0": tree})).scale % 77 == 0


def test_noise_counts_under_float32_too():
    assert outcome(edit(FLOAT, {"options.noise": "0.04"})) == "proved"
    assert outcome(edit(FLOAT, {"options.noise": "0.05"})) == "step"


@pytest.mark.parametrize("letter", range(3))
def test_without_the_empty_word_each_first_letter_is_checked(letter):
    def with_tree(tree):
        return outcome(edit(NON_EMPTY, {f"invariant.start.{letter}": tree}), ignore_empty=True)

    box = NON_EMPTY["invariant"]["start"][letter]
    assert with_tree(box) == "proved"
    assert with_tree(1 - box) == "start"
