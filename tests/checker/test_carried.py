from fractions import Fraction

import pytest

from rncproof import checker
from rncproof.checker import CheckError, check
from rncproof.checker.formats.certificate import MAX_GENERATORS
from tests.checker.builders import (
    CARRIED,
    CASCADE,
    HALVER,
    LATCH,
    SPINNER,
    automaton,
    edit,
    fork,
    outcome,
    table,
    text,
    theorem,
    unit,
)
from tests.checker.cells import gate
from tests.checker.test_length import LADDER

UNIT = Fraction(1, 2**28)
BOX, TREE, START = "invariant.boxes.0.bounds", "invariant.boxes.0.next.0", "invariant.start"
CUT = "model.output.thresholds"
# x′ = x/2 + u maps [1, 2] onto itself, and these numbers need no rounding.
HALF = edit(HALVER, CARRIED)
SWITCH = edit(LATCH, CARRIED)
RUNGS = edit(LADDER, CARRIED)
TWO_BOXES = {
    "invariant.boxes": [
        {"label": 0, "bounds": [[1, "3/2"]], "next": [fork("cut", "3/2", 0, 1)]},
        {"label": 0, "bounds": [["3/2", 2]], "next": [fork("cut", "3/2", 0, 1)]},
    ]
}
LATE = {"options.ignore_empty": True}
FLOAT = {"options.float32": True, BOX: [["0.9", "2.1"]]}
# y − z is 1 at every x, although their intervals overlap.
LEAD = {
    "model.readout": [unit("y", {"x": 9}, bias=1), unit("z", {"x": 9})],
    "model.output": {"argmax": {"1": "y", "0": "z"}},
}
BITS = {"model.readout": [unit("y", {"x": 1}, bias=-3)], "model.output": {"bits": ["x", "y"]}}
# Three steps gather the error (1 + 5/4 + 25/16)/8, which is 0.477. Symbols would make it 0.379.
SPUN = {
    "options.noise": "1/8",
    "model.prefix": [[0]] * 3,
    "max_length": 0,
    "invariant": {"kind": "carried", "start": ["open"], "boxes": []},
}
SILENT = {"automaton.output": [None]}


def carried(times):
    return 0 if times == 0 else [carried(times - 1)]


NEAR_MISSES = {
    "lands at once": (HALF, {}, "proved"),
    "a unit short above": (HALF, {BOX: [[1, 2 - UNIT]]}, "step"),
    "a unit short below": (HALF, {BOX: [[1 + UNIT, 2]], "model.state.x": 2}, "step"),
    "a box is rounded outward": (HALF, {BOX: [[1 + UNIT / 2, 2 - UNIT / 2]]}, "proved"),
    "so is an input": (HALF, {"model.alphabet.a": [["1/2", 1 + UNIT / 8]]}, "step"),
    "and the noise": (HALF, {"options.noise": UNIT / 8}, "step"),
    "and the start": (HALF, {"model.state.x": 1 - UNIT / 8}, "start"),
    "a weight that is rounded": (HALF, {"model.step.0.weights.x": "0.5000000000001"}, "step"),
    "a bias that is rounded": (HALF, {"model.step.0.bias": "-1e-30"}, "step"),
    "noise with room": (HALF, {"options.noise": "1/8", BOX: [["3/4", "9/4"]]}, "proved"),
    "precision plays no part": (HALF, {"precision": 1}, "proved"),
    # Trees.
    "turning needs two steps": (SPINNER, {}, "proved"),
    "one is too few": (SPINNER, {TREE: 0}, "step"),
    "so are boxes": (SPINNER, {TREE: 0, "invariant.kind": "boxes"}, "step"),
    "noise is carried too": (SPINNER, {"options.noise": "0.1"}, "step"),
    "a little of it": (SPINNER, {"options.noise": "0.05"}, "proved"),
    "letters in their order": (SWITCH, {TREE: [0, 1, 0]}, "proved"),
    "and not reversed": (SWITCH, {"invariant.boxes.1.next.0": [0, 1, 1]}, "step"),
    "the label follows the path": (SWITCH, {"invariant.boxes.0.next.1": [1, 1, 0]}, "proved"),
    "and does not stay": (SWITCH, {"invariant.boxes.0.next.1": [0, 1, 0]}, "step"),
    "wrong label at the start": (
        SWITCH,
        {"automaton.initial": 1, "automaton.output.1": None},
        "start",
    ),
    "cuts": (HALF, TWO_BOXES, "proved"),
    "a cut is rounded down": (HALF, TWO_BOXES | {f"{TREE}.at": "1.500000001"}, "proved"),
    "and not up": (HALF, TWO_BOXES | {f"{TREE}.at": "1.499999999"}, "step"),
    "null branch": (HALF, {TREE: fork("cut", "3/2", 0, None)}, "step"),
    "split": (HALF, TWO_BOXES | {TREE: fork("split", "5/4", [fork("cut", 1.5, 0, 1)], 1)}, "step"),
    "split input": (HALF, TWO_BOXES | {TREE: fork("split_input", "3/4", 0, 1)}, "step"),
    "each piece has its own image": (
        HALF,
        TWO_BOXES | {TREE: fork("split_input", "3/4", 0, fork("cut", "3/2", 0, 1))},
        "proved",
    ),
    "each piece of a box has its own": (
        HALF,
        TWO_BOXES | {"model.alphabet.a": ["7/8"], TREE: fork("split", "5/4", 0, 1)},
        "proved",
    ),
    "carried input is split": (HALF, {TREE: [fork("split_input", "2/3", 0, [0])]}, "proved"),
    "carried start": (HALF, {"model.state.x": 3, START: [[0]], BOX: [[1, "9/4"]]}, "proved"),
    "not far enough": (HALF, {"model.state.x": 3, START: [0], BOX: [[1, "9/4"]]}, "step"),
    "prefix": (HALF, {"model.state.x": 3, "model.prefix": [[0]]}, "proved"),
    "a prefix renews nothing": (SPINNER, SPUN | {CUT: ["-0.47"]}, "output"),
    "and so needs room": (SPINNER, SPUN | {CUT: ["-0.48"]}, "proved"),
    "with a cascade": (CASCADE, CARRIED, "proved"),
    "whose rules still apply": (CASCADE, CARRIED | {"cascade.pivots.x": None}, "pivots"),
    # Outputs.
    "a margin of one unit": (HALF, {CUT: [1 - UNIT]}, "proved"),
    "a margin of 0": (HALF, {CUT: [1], "model.state.x": 2}, "output"),
    "from below": (HALF, {CUT: [2], "automaton.output": ["0"]}, "output"),
    "just from below": (HALF, {CUT: [2 + UNIT], "automaton.output": ["0"]}, "proved"),
    "another label": (HALF, {"automaton.output": ["0"]}, "output"),
    "the middle label": (HALF, {CUT: [0, 3], "model.output.labels": [*"010"]}, "proved"),
    "across a threshold": (HALF, {CUT: [0, "3/2"], "model.output.labels": [*"011"]}, "output"),
    "the form decides, not its box": (HALF, {BOX: [[-1, 2]], CUT: ["-1/8"]}, "proved"),
    "at the start too": (HALF, {"model.state.x": 0, START: [[0]], BOX: [[0.5, 2]]}, "output"),
    "unless the empty word is ignored": (
        HALF,
        LATE | {"model.state.x": 0, START: [[0]], BOX: [[0.5, 2]]},
        "proved",
    ),
    "in the middle of a path": (SPINNER, {CUT: ["-1.2"]}, "output"),
    "just there": (SPINNER, {CUT: ["-1.26"]}, "proved"),
    "null asks nothing": (HALF, SILENT | {CUT: ["3/2"]}, "proved"),
    "suffix": (HALF, {"model.suffix": [[-1]]}, "output"),
    "suffix with room": (HALF, {"model.suffix": [[-1], [1]]}, "proved"),
    "lead": (HALF, LEAD, "proved"),
    "no lead": (HALF, LEAD | {"model.readout.0.bias": 0}, "output"),
    "the loser": (HALF, LEAD | {"automaton.output": ["0"]}, "output"),
    "no such label": (HALF, LEAD | {"automaton.output": ["2"]}, "output"),
    "a third label wins": (
        HALF,
        LEAD
        | {
            "model.readout.0.weights.x": 0,
            "model.readout.1": unit("z", {}),
            "model.output.argmax.2": "x",
        },
        "output",
    ),
    "forms keep the lead of a curve": (
        HALF,
        LEAD | {"model.readout.0.activation": "relu", "model.alphabet.a": [1]},
        "proved",
    ),
    "one name twice": (HALF, LEAD | {"model.output.argmax.0": "y"}, "output"),
    "bits": (HALF, BITS | {"automaton.output": ["10"]}, "proved"),
    "other bits": (HALF, BITS | {"automaton.output": ["11"]}, "output"),
    "a bit that touches 0": (
        HALF,
        BITS | {"automaton.output": ["10"], "model.readout.0.bias": -2},
        "output",
    ),
    # Float32.
    "float32": (HALF, FLOAT, "proved"),
    "float32 needs room": (HALF, FLOAT | {BOX: [["0.9", "2.0000001"]]}, "step"),
    "at the start": (HALF, FLOAT | {"model.state.x": "0.9"}, "start"),
    "for biases that cancel": (
        HALF,
        FLOAT | SILENT | {"model.step.0.bias": [10**6, -(10**6)]},
        "step",
    ),
    "and a clearance": (HALF, FLOAT | {"model.suffix": [], CUT: ["0.9499994"]}, "output"),
    "a lead pays for its first sum": (
        HALF,
        FLOAT | LEAD | {"model.readout.0.bias": [2 * 10**6, 1 - 2 * 10**6]},
        "output",
    ),
    "and for its second": (
        HALF,
        FLOAT | LEAD | {"model.readout.1.bias": [2 * 10**6, -2 * 10**6]},
        "output",
    ),
    "a threshold that overflows": (HALF, FLOAT | {CUT: [-(2**126)]}, "float32"),
    # Range.
    "large weight": (HALF, {"model.readout": [unit("y", {"x": -(2**30)})]} | SILENT, "range"),
    "just below": (HALF, {"model.readout": [unit("y", {"x": 2**30 - UNIT})]} | SILENT, "proved"),
    "which is evaluated": (HALF, {"model.readout": [unit("y", {"x": 2**30 - UNIT})]}, "range"),
    "large summand": (HALF, {"model.step.0.bias": [2**30, -(2**30)]}, "range"),
    "large box": (HALF, SILENT | {BOX: [[0, 2**30]]}, "range"),
    "a box just below": (HALF, SILENT | {BOX: [[0, 2**30 - 2 * UNIT]]}, "proved"),
    "a large box without an image": (
        HALF,
        {"max_length": 0, BOX: [[0, 2**30]], TREE: "open"},
        "proved",
    ),
    "large input": (HALF, {"model.alphabet.a": [2**30], "model.step.0.weights.u": 0}, "range"),
    "an input far below": (SWITCH, {"model.alphabet.e": [["-1e40", 0]]}, "range"),
    "an input far above": (SWITCH, {"model.alphabet.reset": [[0, "1e40"]]}, "range"),
    "a box far below": (HALF, SILENT | {BOX: [["-1e40", 2]]}, "range"),
    "summands that add up": (SPINNER, {"model.step.0.bias": [-(2**29)] * 99}, "range"),
    "large noise": (HALF, {"options.noise": "1e40"}, "range"),
    "large sum under tanh": (SWITCH, {"model.step.0.weights.u": 2**29}, "range"),
    "large product": (
        HALF,
        {"model.readout": [unit("y", {"x": 2**15}), gate("z", "y", "y")]},
        "range",
    ),
    # Lengths.
    "up to a length": (RUNGS, {}, "proved"),
    "one letter more": (RUNGS, {"max_length": 3}, "length"),
    "no box at all": (RUNGS, {START: [[["open"]]], "invariant.boxes": []}, "proved"),
    "open too early": (RUNGS, {START: [["open"]], "invariant.boxes": []}, "length"),
    "open too late": (RUNGS, {START: [[[["open"]]]], "invariant.boxes": []}, "output"),
    "a path counts its letters": (RUNGS, {TREE: [2]}, "proved"),
    "and no more": (RUNGS, {TREE: [2], "max_length": 3}, "length"),
    "also from the start": (RUNGS, {START: [[2]]}, "proved"),
    "no more there either": (RUNGS, {START: [[2]], "max_length": 3}, "length"),
    "an open leaf excuses no other": (
        HALF,
        {"max_length": 0, TREE: fork("split", "3/2", "open", fork("cut", 0, None, None))},
        "step",
    ),
    # Shape and limits.
    "version 1": (HALVER, {"invariant.kind": "carried"}, "shape"),
    "a list among boxes": (HALF, {"invariant.kind": "boxes", TREE: [0]}, "shape"),
    "an output tree": (HALF, {"invariant.boxes.0.output": None}, "shape"),
    "too few trees": (SWITCH, {TREE: [0, 1]}, "shape"),
    "a split after carrying": (HALF, {TREE: [fork("split", "3/2", 0, 0)]}, "shape"),
    "a split at the start": (HALF, {START: [fork("split", "3/2", 0, 0)]}, "shape"),
    "a list under a cut": (HALF, {TREE: fork("cut", 9, [0], 0)}, "shape"),
    "no list without the empty word": (HALF, LATE, "shape"),
    "open without a length": (HALF, {TREE: ["open"]}, "shape"),
    "open start": (RUNGS, {START: "open"}, "shape"),
    "no such box": (HALF, {TREE: [1]}, "shape"),
    "no such label of a box": (HALF, {"invariant.boxes.0.label": 1}, "shape"),
    "denominators of a bias": (
        HALF,
        {"model.step.0.bias": [f"1/{10**1900 + i}" for i in range(6)]},
        "limit",
    ),
    "carried 64 times": (HALF, {TREE: carried(64), BOX: [[0.9, 2.1]]}, "proved"),
    "65 times": (HALF, {TREE: carried(65)}, "limit"),
    "64 times from the start": (HALF, {START: carried(64), BOX: [[0.9, 2.1]]}, "proved"),
    "65 times from the start": (HALF, {START: carried(65)}, "limit"),
}


@table(NEAR_MISSES)
def test_near_misses(certificate, expected):
    assert outcome(certificate, ignore_empty=True, max_length=0) == expected


@pytest.mark.parametrize(("base", "changes", "expected"), NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_near_misses_with_numpy(base, changes, expected):
    certificate = edit(base, changes)
    assert outcome(certificate, use_numpy=True, ignore_empty=True, max_length=0) == expected


def test_the_number_of_generators_is_limited(monkeypatch):
    name = "rncproof.checker.formats.certificate.MAX_GENERATORS"
    certificate = edit(SPINNER, {"model.readout": [unit("y0", {})]})
    assert MAX_GENERATORS == 2**26
    monkeypatch.setattr(name, 2 * 2 * 6)  # Two letters deep, two coordinates, and six slots.
    assert outcome(certificate) == "proved"
    monkeypatch.setattr(name, 2 * 2 * 6 - 1)
    assert outcome(certificate) == "limit"


def test_the_theorem_counts_the_work():
    deep = theorem(edit(SWITCH, {TREE: [0, [1, 1, 0], 0]}))
    assert (deep.boxes, deep.images, deep.depth) == (2, 12, 3)
    assert (theorem(LATCH).images, theorem(LATCH).depth) == (6, 1)
    assert theorem(edit(HALF, {"model.state.x": 2, CUT: ["1/3"]})).margin == Fraction(2, 3)


def test_letters_past_one_batch_are_checked():
    letters = [f"a{i}" for i in range(40)]
    changes = {
        "model.alphabet": {letter: [1] for letter in letters},
        "automaton": automaton(letters, [[0] * 40], ["1"]),
        "invariant.boxes.0.next": [0] * 40,
    }
    assert theorem(edit(HALF, changes)).images == 40
    assert outcome(edit(HALF, changes | {"model.alphabet.a39": [2]})) == "step"


def test_a_rejection_names_the_path_and_the_numbers():
    message = r"box 0 on 'a' on 'a', into box 0: 'x' is in \[-1.00.*which leaves \[-1, 1\]"
    with pytest.raises(CheckError, match=message):
        theorem(edit(SPINNER, {"options.noise": "0.098"}))
    with pytest.raises(CheckError, match=r"the start does not decide '0': .*'y' − 'z' ≥ 1$"):
        theorem(edit(HALF, LEAD | {"automaton.output": ["0"]}))


@pytest.mark.parametrize("stage", ["check", "validate"])
def test_numpy_is_used_just_when_it_is_asked_for(monkeypatch, stage):
    stage = getattr(checker, stage)
    monkeypatch.setattr("rncproof.checker.numpy_matrices.NUMPY", None)
    stage(text(HALF))
    with pytest.raises(AttributeError):
        stage(text(HALF), use_numpy=True)


def test_an_image_that_was_skipped_is_noticed(monkeypatch):
    monkeypatch.setattr("rncproof.checker.induction.Induction.finish", lambda self: None)
    with pytest.raises(AssertionError, match="not every image"):
        check(text(HALF), use_numpy=True)
