"""Boxes with absent ends, and the forms that come of them (section 10, "Absent bounds")."""

import random
from fractions import Fraction

import pytest

from rncproof.checker import CheckError, Rejected, workers
from rncproof.checker.arrays import PLAIN, U
from rncproof.checker.boxes import NO_HIGH, NO_LOW, outward
from rncproof.checker.formats.certificate import Frame
from rncproof.checker.frames import Frames
from rncproof.checker.numpy_matrices import NUMPY
from rncproof.checker.unbounded import UnboundedArithmetic, numbers_of
from tests.checker import page
from tests.checker.builders import (
    HALVER,
    SPINNER,
    VERSION_2,
    VERSION_3,
    automaton,
    edit,
    fork,
    header_of,
    theorem,
    unit,
)
from tests.checker.cells import carried_proof, gate
from tests.checker.test_forms import BACKENDS, forms_in, in_batches
from tests.checker.test_frames import drawn, flat
from tests.checker.test_slices import USE_NUMPY, sliced
from tests.checker.test_workers import checked, elsewhere

UNIT = Fraction(1, U)
BOXES, BOUNDS, TREE = "invariant.boxes", "invariant.boxes.0.bounds", "invariant.boxes.0.next.0"
AT_BOUNDS = "shape: certificate.invariant.boxes[0].bounds[0]"


def box(x, y, *trees, label=0):
    return {"label": label, "bounds": [x, y], "next": list(trees)}


# An LSTM's cell that counts the letters `a`. Its output says whether there has been one.
COUNTER = edit(
    SPINNER,
    VERSION_3
    | {
        "model.alphabet": {"a": [1], "b": [0]},
        "model.state": {"c": 0, "h": 0},
        "model.step": [
            unit("f", {"h": 1}, "sigmoid", 30),
            unit("i", {"u": 60}, "sigmoid", -30),
            unit("g", {}, "tanh", 3),
            unit("o", {"h": 1}, "sigmoid", 5),
            gate("kept", "f", "c"),
            gate("added", "i", "g"),
            unit("c'", {"kept": 1, "added": 1, "u": "-0.01"}, bias="0.01"),
            unit("t", {"c'": 1}, "tanh"),
            gate("h'", "o", "t"),
        ],
        "model.output": {"value": "h", "thresholds": ["0.5"], "labels": ["0", "1"]},
        "automaton": automaton(["a", "b"], [[1, 0], [1, 1]], [None, "1"]),
        "coordinates": ["c", "h"],
        BOXES: [
            box(["-0.001", None], [-1, "1.1"], 1, 0),
            box(["0.9", None], ["0.5", "1.1"], 1, 1, label=1),
        ],
    },
)

# x′ = x + 1 has no bound, and y′ = 0.
RISING = edit(
    SPINNER,
    VERSION_3
    | {
        "model.alphabet": {"a": [1]},
        "model.step": [unit("x'", {"x": 1}, bias=1), unit("y'", {})],
        "model.output.value": "y",
        BOXES: [box([0, None], [-1, 1], 0)],
    },
)
FALLING = {"model.step.0.bias": -1, f"{BOUNDS}.0": [None, 0]}
BOTH = {f"{BOUNDS}.0": [None, None]}
RESET = {"model.step.0.weights": {}}  # The image is bounded, though the box is not.


def with_unit(*units):
    return {"model.step": [*units, *RISING["model"]["step"]]}


def by_input(low, high, *operands):
    return with_unit(gate("p", *operands)) | {"model.alphabet.a": [[low, high]]}


def framed(*sums, gains=(0, 0)):
    """Box 0 gets a frame with this P."""
    k = len(sums) // 2
    frame = {"sums": list(sums), "gains": list(gains) * k}
    return {"invariant.frames": [frame], f"{BOXES}.0.frame": 0, f"{BOXES}.0.sums": [[-1, 1]] * k}


def framed_box(x, frame, tree):
    return box(x, [-1, 1], tree) | {"frame": frame, "sums": [[-99, 99]]}


# Frame 0 reads x, and frame 1 does not.
TWO_FRAMES = {"invariant.frames": [{"sums": p, "gains": [0, 0]} for p in ([1, 0], [0, 1])]}


def y_is(activation, *side):
    step = unit("y'", {"x": 1}, activation)
    return {"model.step.1": step, f"{BOUNDS}.1": side, "model.state.y": side[0]}


def from_unit(cause, name="p"):
    return f"range: box 0 on 'a': unit {name!r} {cause}"


WEIGHT = from_unit("gives an unbounded form a rounded weight outside (0, 1]")
FACTOR = from_unit("multiplies an unbounded form by a value that may leave (0, 1]")
READ = "range: box 0 on 'a': the readout or output reads 'x', which is unbounded"
LEAVES = "step: box 0 on 'a', into box 0: "
FAR = [box([0, 9], [-1, 1], fork("cut", 9, 0, 1)), box([9, None], [-1, 1], 1)]
FRAME = "a sum of frame 0 reads 'x', which is unbounded"
LEAVING, LANDING = f"range: box 0: {FRAME}", f"range: box 0 on 'a', into box 1: {FRAME}"
FLOAT32 = {"options.float32": True, "model.state.x": 1}
SIGMOID = unit("s", {}, "sigmoid", 30)  # Under float32, its form reaches past 1.
CASES = {
    "above": ({}, "proved"),
    "below": (FALLING, "proved"),
    "both ways": (BOTH, "proved"),
    "no inputs": ({"model.inputs": [], "model.alphabet.a": []}, "proved"),
    "noise": ({"options.noise": 1, f"{BOUNDS}.1": ["-1.5", "1.5"]}, "proved"),
    "too much noise": ({"options.noise": 1 + UNIT}, f"{LEAVES}'x' is in [-3.7"),
    "the end that is there": (
        {"model.step.0.bias": -1},
        f"{LEAVES}'x' is in [-1, ∞], which leaves [0, ∞] by 1",
    ),
    "the upper end that is there": (
        FALLING | {"model.step.0.bias": 2},
        f"{LEAVES}'x' is in [-∞, 2], which leaves [-∞, 0] by 2",
    ),
    # Shape.
    "version 2": (VERSION_2, f"{AT_BOUNDS} needs version 3"),
    "not carried": ({"invariant.kind": "boxes"}, f"{AT_BOUNDS} must be two numbers, as the inv"),
    "no pair": ({f"{BOUNDS}.0": None}, f"{AT_BOUNDS} must be a list"),
    "three ends": ({f"{BOUNDS}.0": [0, None, None]}, f"{AT_BOUNDS} must be of length 2"),
    "no low number": ({f"{BOUNDS}.0": ["-inf", None]}, f"{AT_BOUNDS}[0] must be a number"),
    "no high number": ({f"{BOUNDS}.0": [None, True]}, f"{AT_BOUNDS}[1] must be a number"),
    "a bad end is no absent one": (
        VERSION_2 | {f"{BOUNDS}.0": [0, "inf"]},
        f"{AT_BOUNDS}[1] must be a number",
    ),
    "an input": ({"model.alphabet.a": [[0, None]]}, "shape: certificate.model.alphabet.a[0][1]"),
    # Splits, cuts and targets.
    "split": ({TREE: fork("split", 10**6, 0, 0)}, "proved"),
    "split both ways": (BOTH | {TREE: fork("split", -5, 0, fork("split", 5, 0, 0))}, "proved"),
    "split at the end": (
        {TREE: fork("split", 0, 0, 0)},
        "shape: certificate.invariant.boxes[0].next[0].at is 0, not strictly inside [0, ∞]",
    ),
    "split out of range": ({TREE: fork("split", 2**30, 0, 0)}, "range: the form of 'x'"),
    "only one half is unbounded": (
        with_unit(unit("p", {"x": 2})) | {TREE: fork("split", 1, 0, 0)},
        WEIGHT.replace("'a'", "'a'.high"),
    ),
    "a bounded box beside": ({BOXES: FAR}, "proved"),
    "cut in two": ({BOXES: [*FAR, box([0, None], [-1, 1], fork("cut", 9, 0, 1))]}, "proved"),
    "cut below": ({TREE: fork("cut", "1/2", None, 0)}, "proved"),
    "cut far above": (
        {TREE: fork("cut", "1e2000", 0, None)},
        "step: box 0 on 'a': [1e2000, ∞] × [0, 0] reaches a null branch",
    ),
    "cut far below": (FALLING | {TREE: fork("cut", "-1e2000", None, 0)}, "step: box 0 on 'a': [-∞"),
    "into a large box": (
        {BOXES: [box([0, None], [-1, 1], 1), box([0, 10**8], [-1, 1], 0)]},
        "step: box 0 on 'a', into box 1: 'x' is in [1, ∞], which leaves [0, 1e8] by ∞",
    ),
    "into the wrong half": (
        {BOXES: [box([None, None], [-1, 1], 1), box([-9, None], [-1, 1], 1)]},
        "step: box 0 on 'a', into box 1: 'x' is in [-∞, ∞], which leaves [-9, ∞] by ∞",
    ),
    "carried": ({TREE: [[0]]}, "proved"),
    "carried into a large box": (
        {BOXES: [box([0, None], [-1, 1], [[1]]), box([0, 99], [-1, 1], 0)]},
        "step: box 0 on 'a' on 'a' on 'a', into box 1: 'x' is in [3, ∞]",
    ),
    # Sums.
    "the least weight": (with_unit(unit("p", {"x": UNIT / 2})), "proved"),
    "a weight that rounds to 0": (with_unit(unit("p", {"x": UNIT / 3})), WEIGHT),
    "a weight of 0": (with_unit(unit("p", {"x": 0, "y": -7})), "proved"),
    "a negative weight": (with_unit(unit("p", {"x": -UNIT})), WEIGHT),
    "a weight that rounds to 1": (with_unit(unit("p", {"x": 1 + UNIT / 3})), "proved"),
    "a weight above 1": (with_unit(unit("p", {"x": 1 + UNIT / 2})), WEIGHT),
    "any weight on the others": (with_unit(unit("p", {"x": 1, "y": -7, "u": 7})), "proved"),
    "the second unit of a layer": (with_unit(unit("q", {"y": 2}), unit("p", {"x": 2})), WEIGHT),
    "two sources": (
        with_unit(unit("q", {"x": 1}), unit("p", {"x": "1/4", "q": "1/4"})),
        from_unit("adds more than one unbounded form"),
    ),
    "two states": (
        with_unit(unit("p", {"x": 1, "y": 1})) | {f"{BOUNDS}.1": [None, 1]},
        from_unit("adds more than one unbounded form"),
    ),
    # Curves.
    **{
        curve: (with_unit(unit("p", {"x": 1}, curve, 1)), from_unit("has an unbounded sum"))
        for curve in ("relu", "exp", "softplus", "rsqrt", "square")
    },
    "relu of a bounded sum": (with_unit(unit("p", {"y": 1}, "relu")), "proved"),
    "tanh reaches 1": (y_is("tanh", 0, 1), "proved"),
    "tanh may be 1": (y_is("tanh", 0, 1 - UNIT), f"{LEAVES}'y' is in [0, 1]"),
    "erf reaches -1": (FALLING | y_is("erf", -1, UNIT), "proved"),
    "erf may be -1": (FALLING | y_is("erf", UNIT - 1, UNIT), f"{LEAVES}'y' is in [-1, "),
    "sigmoid reaches 0": (BOTH | y_is("sigmoid", 0, 1), "proved"),
    "sigmoid may be 0": (BOTH | y_is("sigmoid", UNIT, 1), f"{LEAVES}'y' is in [0, 1]"),
    # Gates.
    "the widest gate": (by_input(UNIT, 1, "u", "x"), "proved"),
    "the widest gate, second": (by_input(UNIT, 1, "x", "u"), "proved"),
    "a gate of 0": (by_input(0, 1, "u", "x"), FACTOR),
    "a gate of 0, second": (by_input(0, 1, "x", "u"), FACTOR),
    "a gate too high": (by_input(1, 1 + UNIT, "u", "x"), FACTOR),
    "a gate too high, second": (by_input(1, 1 + UNIT, "x", "u"), FACTOR),
    "a sigmoid past 1": (FLOAT32 | with_unit(SIGMOID, gate("p", "s", "x")), "proved"),
    "a sigmoid past 1, second": (FLOAT32 | with_unit(SIGMOID, gate("p", "x", "s")), "proved"),
    "a sigmoid that may be 0": (with_unit(SIGMOID | {"bias": -30}, gate("p", "s", "x")), FACTOR),
    "a tanh past 1": (
        FLOAT32 | with_unit(SIGMOID, unit("t", {}, "tanh", 30), gate("p", "t", "x")),
        FACTOR,
    ),
    "a copy of a sigmoid": (
        FLOAT32 | with_unit(SIGMOID, unit("t", {"s": 1}), gate("p", "t", "x")),
        FACTOR,
    ),
    **{
        f"a sigmoid as the next state, read as {name}": (
            FLOAT32
            | {
                "model.step": [
                    unit("x'", {}, bias=1),
                    SIGMOID | {"name": "y'"},
                    gate("p", name, "x"),
                ],
                "model.state.y": 1,
                f"{BOUNDS}.1": ["0.9", 1 + 512 * UNIT],
            },
            expected,
        )
        for name, expected in (("y'", "proved"), ("y", FACTOR))
    },
    "a negative gate": (by_input(-1, -1, "x", "u"), FACTOR),
    "any gate on a bounded form": (by_input(-9, 9, "u", "y"), "proved"),
    "two operands": (
        with_unit(gate("p", "x", "x")) | {f"{BOUNDS}.0": [1, None], "model.state.x": 1},
        from_unit("multiplies two unbounded forms"),
    ),
    **{
        f"mix {operands}": (by_input(0, 1, *operands), from_unit("mixes an unbounded form"))
        for operands in ("xuy", "uxy", "uyx")
    },
    "a mix of bounded forms": (by_input(0, 1, *"uyy"), "proved"),
    # Frames.
    "a frame": (framed(0, 1), "proved"),
    "a frame, below": (FALLING | framed(0, 1), "proved"),
    "any gain": (framed(0, 1, gains=(-7, 1)), "proved"),
    "an entry": (framed(1, 1), LEAVING),
    "an entry, below": (FALLING | framed(-1, 1), LEAVING),
    "an entry that rounds to 0": (framed(UNIT / 3, 1), LEAVING),
    "an entry in the second row": (framed(0, 1, 1, 0), LEAVING),
    "zeros in both rows": (framed(0, 1, 0, -1), "proved"),
    "an entry for the second coordinate": (
        framed(0, 1) | {f"{BOUNDS}.1": [None, 1]},
        LEAVING.replace("'x'", "'y'"),
    ),
    "no absent end in sums": (
        framed(0, 1) | {f"{BOXES}.0.sums.0": [0, None]},
        "shape: certificate.invariant.boxes[0].sums[0][1] must be a number",
    ),
    "the sums still count": (
        framed(0, 1) | {"model.step.1.bias": "1/2", f"{BOXES}.0.sums.0": [0, "0.4"]},
        f"{LEAVES}'sum 0 of frame 0'",
    ),
    "a frame is left unbounded": (framed(0, 1) | {"model.output.value": "x"}, READ),
    "and only that way": (framed(0, 1) | {"model.step.0.bias": -1}, f"{LEAVES}'x' is in [-1, ∞]"),
    "an unbounded half that has no image": (
        RESET | framed(1, 0) | {TREE: fork("split", 1, 0, "open"), "max_length": 0},
        "proved",
    ),
    "a landing by the target's frame": (
        TWO_FRAMES
        | {BOXES: [framed_box([0, None], 1, 1), framed_box([0, None], 0, 0)]}
        | {"max_length": 0, f"{BOXES}.1.next.0": "open"},
        LANDING,
    ),
    "a cut does not bound the sums": (
        TWO_FRAMES
        | {BOXES: [framed_box([0, None], 1, fork("cut", 9, 1, 0)), framed_box([0, 9], 0, 0)]},
        LANDING,
    ),
    "a cut that leads elsewhere": (
        TWO_FRAMES
        | {BOXES: [framed_box([0, None], 1, fork("cut", 0, 1, 0)), framed_box([0, 9], 0, 0)]},
        "proved",
    ),
    # The readout, and slices.
    "the output": ({"model.output.value": "x"}, READ),
    "an argmax": ({"model.output": {"argmax": {"1": "x"}}}, READ),
    "a readout that nothing reads": ({"model.readout": [unit("r", {"x": 1}, "tanh")]}, READ),
    "an operand in the readout": ({"model.readout": [gate("r", "y", "x")]}, READ),
    "a readout weight of 0": ({"model.readout": [unit("r", {"x": 0, "y": 1})]}, "proved"),
    "an output that is not asked": (
        {"model.output.value": "x", "automaton.output": [None]},
        "proved",
    ),
    "an output that is bounded again": (RESET | {"model.output.value": "x"}, "proved"),
    "a suffix": ({"model.suffix": [[0], [0]]}, "proved"),
    "a suffix keeps it unbounded": ({"model.suffix": [[0]], "model.output.value": "x"}, READ),
    "a suffix passes it on": (
        {
            "model.step": [unit("x'", {}), unit("y'", {"x": 1})],
            "model.suffix": [[0]],
            BOXES: [box([0, None], [0, None], 0)],
        },
        "proved",
    ),
    "a slice of another coordinate": (
        {TREE: sliced(0, 0, axis=1)},
        "range: box 0 on 'a' is a slice, but 'x' is unbounded",
    ),
    "a slice that is bounded again": (RESET | {TREE: sliced([0], 0)}, "proved"),
}


def result_of(certificate, use_numpy):
    try:
        return theorem(certificate, use_numpy, max_length=certificate.get("max_length")).verdict
    except CheckError as error:
        return str(error)


@USE_NUMPY
@pytest.mark.parametrize("name", CASES)
def test_each_condition(name, use_numpy):
    changes, expected = CASES[name]
    assert result_of(edit(RISING, changes), use_numpy).startswith(expected)


@pytest.mark.parametrize("float32", [False, True])
def test_a_cell_that_counts_without_limit(float32, monkeypatch):
    counter = edit(COUNTER, {"options.float32": float32})
    alone = theorem(counter)
    assert (alone.verdict, alone.float32) == ("proved", float32)
    assert alone == theorem(counter, use_numpy=True)
    bounded = edit(counter, {f"{BOXES}.1.bounds.0.1": 1000})
    assert result_of(bounded, use_numpy=True).startswith("step: ")
    monkeypatch.setattr(workers, "SHARE_WORK", 1)
    assert checked(counter, elsewhere) == checked(counter)
    with pytest.raises(Rejected, match=r"^range: box 0 on 'a': unit \"c'\" gives"):
        checked(edit(counter, {"model.step.6.weights.kept": 2}), elsewhere)


@USE_NUMPY
@pytest.mark.parametrize("letter", "ab")
@pytest.mark.parametrize("odd", range(3))
def test_a_fault_in_a_batch_names_its_own_place(odd, letter, use_numpy):
    """Only one box is unbounded, and only one letter closes the gate."""
    changes = {
        "model.alphabet": {a: [int(a != letter)] for a in "ab"},
        "model.step": [gate("p", "u", "x"), unit("x'", {}), unit("y'", {})],
        "automaton": automaton(["a", "b"], [[0, 0]], ["1"]),
        BOXES: [box([0, None if i == odd else 1], [-1, 1], 0, 0) for i in range(3)],
    }
    expected = FACTOR.replace("box 0 on 'a'", f"box {odd} on {letter!r}")
    assert result_of(edit(RISING, changes), use_numpy) == expected


@pytest.mark.parametrize("odd", range(3))
@pytest.mark.parametrize("tree", [0, sliced(0, 0)], ids=["output", "slice"])
def test_one_unbounded_state_is_not_hidden_by_its_batch(tree, odd):
    """y′ = x, so one box's image is unbounded in y, and is then read roughly or sliced."""
    boxes = [box([0, None if i == odd else 1], [-9, None], tree) for i in range(3)]
    changes = {"model.step": [unit("x'", {}), unit("y'", {"x": 1})], BOXES: boxes}
    changes |= {"model.output.value": "x" if tree else "y"}
    assert result_of(edit(RISING, changes), use_numpy=True).startswith(f"range: box {odd} on 'a'")


@USE_NUMPY
@pytest.mark.parametrize("odd", range(3))
@pytest.mark.parametrize("fault", [None, "leaving", "landing"])
def test_each_state_of_a_batch_meets_its_own_frame(fault, odd, use_numpy):
    """x′ = x. Only one box is unbounded, and the others have a frame that reads x."""
    boxes = [framed_box([0, 1], 0, 3) for _ in range(3)]
    boxes[odd] = framed_box([0, None], int(fault != "leaving"), 3 if fault == "landing" else 4)
    boxes += [framed_box([-1, None], frame, "open") for frame in range(2)]
    changes = {BOXES: boxes, "model.step.0.bias": 0, "max_length": 0}
    expected = {
        None: "proved",
        "leaving": f"range: box {odd}: {FRAME}",
        "landing": f"range: box {odd} on 'a', into box 3: {FRAME}",
    }
    assert result_of(edit(RISING, TWO_FRAMES | changes), use_numpy) == expected[fault]


def test_workers_check_frames_beside_absent_bounds(monkeypatch):
    monkeypatch.setattr(workers, "SHARE_WORK", 1)
    boxes = [framed_box([0, None], 1, 0) for _ in range(3)]
    proof = edit(RISING, TWO_FRAMES | {BOXES: boxes})
    assert checked(proof, elsewhere) == checked(proof)
    with pytest.raises(Rejected, match=f"^range: box 2: {FRAME}"):
        checked(edit(proof, {f"{BOXES}.2.frame": 0}), elsewhere)


def test_other_proofs_keep_the_plain_arithmetic(monkeypatch):
    monkeypatch.setattr(UnboundedArithmetic, "__init__", None)
    assert theorem(SPINNER).verdict == theorem(HALVER).verdict == "proved"


@BACKENDS
@pytest.mark.parametrize(
    ("side", "numbers"),
    [((5, NO_HIGH), (5, 5)), ((NO_LOW, 5), (5, 5)), ((NO_LOW, NO_HIGH), (0, 0)), ((1, 5), (1, 5))],
)
def test_an_interval_as_a_form(side, numbers, backend):
    arithmetic = UnboundedArithmetic(header_of(RISING), backend)
    (state,) = arithmetic.enter([(side, (2, 4))])
    assert forms_in(state) == page.entered([numbers, (2, 4)], 0)
    assert arithmetic.box(state) == (side, (2, 4))


@BACKENDS
@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("curve", ["tanh", "erf", "sigmoid"])
def test_the_line_is_flat_only_where_the_sum_is_unbounded(curve, float32, backend):
    step = [unit("x'", {"x": 1, "y": 1}, curve, [0]), unit("y'", {"y": 1}, curve, [0])]
    certificate = edit(RISING, {"model.step": step, "options.float32": float32})
    arithmetic, y = UnboundedArithmetic(header_of(certificate), backend), (U // 4, U // 2)
    flat, sloped = page.image(certificate, page.renewed(page.entered([(0, 0), y], 0)), [(0, 0)])
    slack, least = 256 * float32, 0 if curve == "sigmoid" else -U
    for x, (a, b) in [
        ((0, NO_HIGH), (flat.low + slack, U)),
        ((NO_LOW, 0), (least, flat.high - slack)),
        ((NO_LOW, NO_HIGH), (least, U)),
    ]:
        (image,) = arithmetic.images(arithmetic.enter([(x, y)]), [((0, 0),)])
        mid, rad = page.mid_rad(a, b)
        expected = page.widened(page.Form(a, b, mid, rad + 3, [0, 0]), slack)
        assert forms_in(image) == [expected, sloped]


def counting_model(rng):
    """Two cells that may be unbounded, and one bounded state that depends on both."""

    def weight():
        return Fraction(rng.randint(-999, 999), 500)

    def fraction():
        return rng.choice([1, 1, Fraction(rng.randint(1, 999), 1000)])

    step = []
    for x in "pq":
        step += [unit(f"f{x}", {"h": weight(), "u": weight()}, "sigmoid", [rng.choice([0, 30])])]
        step += [gate(f"k{x}", *rng.sample([f"f{x}", rng.choice("pq")], 2))]
        step += [unit(f"{x}'", {f"k{x}": fraction(), "h": weight(), "u": weight()}, bias=[0])]
    curve = rng.choice(["tanh", "erf", "sigmoid"])
    step += [unit(f"t{x}", {f"{x}'": fraction(), "h": weight()}, curve, [0]) for x in "pq"]
    return {
        "format": "rncproof-model/3",
        "inputs": ["u"],
        "alphabet": {a: [sorted([weight(), weight()])] for a in "ab"},
        "state": dict.fromkeys("phq", 0),
        "step": [*step, gate("h'", "tp", "tq")],
        "output": {"argmax": {"1": "h"}},
    }


def counting_box(rng):
    def side(may_be_absent):
        low, high = sorted(rng.randint(-U, U) for _ in "lh")
        if not may_be_absent:
            return low, high
        return rng.choice([low, NO_LOW]), rng.choice([high, NO_HIGH])

    return tuple(side(name != "h") for name in "phq")


def frame_for(box, rng):
    """P and G with two sums, as lists of rows. P reads only what the box bounds."""
    is_bounded = [low != NO_LOW and high != NO_HIGH for low, high in box]
    sums = [[w * keep for w, keep in zip(row, is_bounded, strict=True)] for row in drawn(rng, 2, 3)]
    return sums, drawn(rng, 3, 2)


@BACKENDS
@pytest.mark.parametrize("seed", range(6))
def test_boxes_with_frames_are_left_as_the_page_says(seed, backend):
    rng = random.Random(seed)
    arithmetic = UnboundedArithmetic(header_of(carried_proof(counting_model(rng), 0, 1)), backend)
    boxes, sums = [counting_box(rng) for _ in range(3)], ((-U, U), (0, U // 3))
    matrices = [frame_for(box, rng) for box in boxes]
    written = [Frame(flat(p), flat(g)) for p, g in matrices]
    frames = Frames(arithmetic, written, [(i, sums) for i in range(3)])
    states = in_batches(
        lambda some: frames.enter([boxes[i] for i in some], some), [0, 1, 2], backend
    )
    for state, box, (p, g) in zip(states, boxes, matrices, strict=True):
        assert forms_in(state) == page.leaving(p, g, [numbers_of(*side) for side in box], sums)
        for (low, high), (floor, ceiling) in zip(arithmetic.box(state), box, strict=True):
            assert (low == NO_LOW, high == NO_HIGH) == (floor == NO_LOW, ceiling == NO_HIGH)


@pytest.mark.parametrize("seed", range(6))
def test_the_backends_agree(seed):
    rng = random.Random(seed)
    options = {"options.float32": seed % 2 == 0, "options.noise": "0.001"}
    header = header_of(edit(carried_proof(counting_model(rng), 0, 1), options))
    inputs = [outward(own, U) for own in header.model.alphabet.values()]
    boxes = [counting_box(rng) for _ in range(3)]

    def images_in(backend):
        arithmetic = UnboundedArithmetic(header, backend)
        states = in_batches(arithmetic.enter, boxes, backend)
        for _ in range(2):
            if backend is NUMPY:
                states = arithmetic.images(states[::-1], inputs)
            else:
                states = [arithmetic.images([x], [a])[0] for a in inputs for x in states[::-1]]
        return [(forms_in(state), arithmetic.box(state)) for state in states]

    assert images_in(PLAIN) == images_in(NUMPY)
