"""Boxes that also bound sums of the coordinates (section 10, "Frames")."""

import base64
import random
import struct
from collections import defaultdict
from fractions import Fraction
from math import ceil, floor
from unittest.mock import Mock

import pytest

from rncproof.checker import CheckError, Rejected, workers
from rncproof.checker.arrays import PLAIN, U
from rncproof.checker.boxes import outward
from rncproof.checker.formats.certificate import Frame
from rncproof.checker.forms import FormArithmetic
from rncproof.checker.frames import Frames, operations_of, together
from tests.checker import page
from tests.checker.builders import (
    DROP,
    SPINNER,
    VERSION_2,
    VERSION_3,
    automaton,
    edit,
    fork,
    header_of,
    outcome,
    theorem,
    unit,
)
from tests.checker.cells import carried_proof, cell_model
from tests.checker.test_forms import BACKENDS, attempt, forms_in
from tests.checker.test_workers import checked, elsewhere
from tests.soundness.damage import damage

UNIT = Fraction(1, U)
FRAMES, BOXES, START = "invariant.frames", "invariant.boxes", "invariant.start"
P, G = f"{FRAMES}.0.sums", f"{FRAMES}.0.gains"
FRAME, BOUNDS, SUMS, TREE = (f"{BOXES}.0.{key}" for key in ("frame", "bounds", "sums", "next.0"))
DIFFERENCE = {"sums": [1, -1], "gains": ["1/2", "-1/2"]}
TOTAL = {"sums": [1, 1], "gains": [0, 0]}


def box(sums=(-1, 1), tree=0, frame=0, bounds=((-2, 2), (-2, 2)), label=0):
    return {"label": label, "bounds": bounds, "frame": frame, "sums": [sums], "next": [tree]}


def packed(*values, kind="float16"):
    data = struct.pack(f"<{len(values)}{'e' if kind == 'float16' else 'd'}", *values)
    return {kind: base64.b64encode(data).decode()}


# With t = x − y, a step gives x′ = t and y′ = t/2. So t is halved, but every box grows.
SHEAR = edit(
    SPINNER,
    VERSION_3
    | {
        "model.step": [unit("x'", {"x": 1, "y": -1}), unit("y'", {"x": "1/2", "y": "-1/2"})],
        "model.output.thresholds": [-9],
        FRAMES: [DIFFERENCE],
        BOXES: [box()],
    },
)
UNFRAMED = {FRAMES: DROP, FRAME: DROP, SUMS: DROP}
# Box 1 is never left, so it shows what lands there from box 0, or from the start.
INTO = {"max_length": 0, BOXES: [box(tree=1), box(tree="open")]}
TARGET = f"{BOXES}.1.sums"
AT_START = INTO | {START: 1, "model.state.x": "1/2"}
PREFIXED = AT_START | {"model.prefix": [[0]], TREE: "open"}
SUFFIXED = INTO | {"model.suffix": [[0]]}
SILENT = {"automaton.output": [None]}
FORKED = INTO | {
    BOXES: [box(tree=None), box(("-0.1", "0.6"), "open"), box(("-0.6", "0.1"), "open")]
}
WIDE = {TARGET: [[-1, 1]], f"{BOXES}.2.sums": [[-1, 1]]}
THEN = {
    "automaton": automaton(["a"], [[0], [0]], ["1", None])
    | {"format": "rncproof-machine/1", "then": [[[None, [0, 1]]], None]},
    FRAMES: [DIFFERENCE, TOTAL],
    START: {"then": [[0, 0], [1, 1]]},
    BOXES: [
        box(tree={"then": [[0, 0], [1, 1]]}),
        box((-2, 2), "open", frame=1, label=1),
    ],
    "max_length": 0,
}

# Each has the rule that fails and a part of its message.
NEAR_MISSES = {
    "a shear": ({}, "proved"),
    "needs its frame": (UNFRAMED, "step: box 0 on 'a', into box 0: 'x' is in [-4, 4]"),
    "and its gains": ({G: [0, 0]}, "step: box 0 on 'a', into box 0: 'x'"),
    "in their order": ({G: ["-1/2", "1/2"]}, "step"),
    "as float16": ({P: packed(1, -1), G: packed(0.5, -0.5)}, "proved"),
    "as float64": ({P: packed(1, -1, kind="float64")}, "proved"),
    "two sums": (
        {P: [1, 1, 1, -1], G: [0, "1/2", 0, "-1/2"], SUMS: [[-2, 2], [-1, 1]]},
        "proved",
    ),
    "the first of them": (
        {P: [1, 1, 1, -1], G: [0, "1/2", 0, "-1/2"], SUMS: [[-1, 2], [-1, 1]]},
        "step: box 0 on 'a', into box 0: 'sum 0 of frame 0'",
    ),
    "the second": (
        {P: [1, -1, 1, 1], G: ["1/2", 0, "-1/2", 0], SUMS: [[-1, 1], [-2, 1]]},
        "step: box 0 on 'a', into box 0: 'sum 1 of frame 0'",
    ),
    "a frame of zeros": (INTO | {P: [0, 0], G: [0, 0], BOUNDS: [[0, 1]] * 2}, "proved"),
    "has the sum 0": (
        INTO | {P: [0, 0], G: [0, 0], BOUNDS: [[0, 1]] * 2, TARGET: [[UNIT, 1]]},
        "step: box 0 on 'a', into box 1: 'sum 0 of frame 0' is in [0, 0]",
    ),
    # Landings.
    "room for the sum": (INTO | {TARGET: [["-0.501", "0.501"]]}, "proved"),
    "none above": (INTO | {TARGET: [[-1, "0.499"]]}, "step: box 0 on 'a', into box 1: 'sum 0"),
    "none below": (INTO | {TARGET: [["-0.499", 1]]}, "step: box 0 on 'a', into box 1: 'sum 0"),
    "bounds still count": (INTO | {f"{BOXES}.1.bounds.0": [0, 2]}, "step"),
    "the frame is the target's": (
        INTO | {FRAMES: [DIFFERENCE, TOTAL], f"{BOXES}.1.frame": 1},
        "step: box 0 on 'a', into box 1: 'sum 0 of frame 1' is in [-1.5",
    ),
    "a box leaves by its own": ({FRAMES: [TOTAL, DIFFERENCE], FRAME: 1}, "proved"),
    "the start lands exactly": (AT_START | {TARGET: [["1/2", "1/2"]], TREE: "open"}, "proved"),
    "a unit short": (
        AT_START | {TARGET: [[-1, Fraction(1, 2) - UNIT]], TREE: "open"},
        "start: the start, into box 1: 'sum 0 of frame 0' is in [0.5, 0.5], which leaves",
    ),
    "sums are rounded outward": (
        AT_START | {TARGET: [[Fraction(1, 2) + UNIT / 2] * 2], TREE: "open"},
        "proved",
    ),
    "a carried start": ({"model.state.x": "1.9", START: [0]}, "proved"),
    "not far enough": (
        {"model.state.x": "1.9", START: [0], SUMS: [["-0.9", "0.9"]]},
        "step: the start on 'a', into box 0: 'sum 0",
    ),
    "carried on": (INTO | {TREE: [1], TARGET: [["-0.26", "0.26"]]}, "proved"),
    "carried too little": (
        INTO | {TREE: [1], TARGET: [["-0.24", "0.26"]]},
        "step: box 0 on 'a' on 'a', into box 1: 'sum 0",
    ),
    # The prefix comes before a landing, and the suffix after it. Each of their steps halves t.
    "after the prefix": (PREFIXED | {TARGET: [["0.24", "0.26"]]}, "proved"),
    "not before it": (
        PREFIXED | {TARGET: [["0.49", "0.51"]]},
        "start: the start, into box 1: 'sum 0",
    ),
    "before the suffix": (SUFFIXED | {TARGET: [["-0.51", "0.51"]]}, "proved"),
    "not after it": (
        SUFFIXED | {TARGET: [["-0.26", "0.26"]]},
        "step: box 0 on 'a', into box 1: 'sum 0",
    ),
    # Cuts and splits. x′ ≤ 0 means t′ ≤ 0, but a cut does not know.
    "a cut": (FORKED | WIDE | {TREE: fork("cut", 0, 2, 1)}, "proved"),
    "narrows no sum below": (
        FORKED | {TREE: fork("cut", 0, 2, 1), TARGET: [[-1, 1]]},
        "step: box 0 on 'a', into box 2: 'sum 0",
    ),
    "nor above": (
        FORKED | {TREE: fork("cut", 0, 2, 1), f"{BOXES}.2.sums": [[-1, 1]]},
        "step: box 0 on 'a', into box 1: 'sum 0",
    ),
    "a branch that is not visited": (FORKED | {TREE: fork("cut", 5, 0, 1)}, "proved"),
    "on either side": (FORKED | {TREE: fork("cut", -5, 1, 0)}, "proved"),
    "a split keeps the sums": ({TREE: fork("split", 1, 0, 0)}, "proved"),
    "and narrows the piece": (
        FORKED | {G: [0, 0], BOUNDS: [[-1, 1], [0, 0]], TREE: fork("split", 0, 2, 1)},
        "proved",
    ),
    "to its own half": (
        FORKED | {G: [0, 0], BOUNDS: [[-1, 1], [0, 0]], TREE: fork("split", 0, 2, 2)},
        "step: box 0 on 'a'.high, into box 2: 'sum 0",
    ),
    "no cut along a sum": ({TREE: fork("cut", 0, 0, 0, 2)}, "shape"),
    "no split either": ({TREE: fork("split", 0, 0, 0, 2)}, "shape"),
    "then": (THEN, "proved"),
    "each entry lands": (
        THEN | {TARGET: [[-1, 2]]},
        "step: box 0 on 'a', into box 1: 'sum 0 of frame 1'",
    ),
    # Noise and float32.
    "noise": ({"options.noise": "0.24"}, "proved"),
    "too much": ({"options.noise": "0.26"}, "step: box 0 on 'a', into box 0: 'sum 0"),
    "float32": ({"options.float32": True}, "proved"),
    "no room is needed without": (INTO | {TARGET: [["-0.5000005", "0.5000005"]]}, "proved"),
    "but the step needs it": (
        INTO | {TARGET: [["-0.5000005", "0.5000005"]], "options.float32": True},
        "step: box 0 on 'a', into box 1: 'sum 0",
    ),
    # No state of box 1 has x − y ≥ 7. It is left all the same, from t = 7.
    "an empty box": ({BOXES: [box(), box((7, 7), None)], **SILENT}, "proved"),
    "has an image": ({BOXES: [box(), box((7, 7))]}, "step: box 1 on 'a', into box 0: 'x'"),
    "which may land": (
        INTO | {BOXES: [box((7, 7), 1), box((-4, 4), "open", 0, [[-8, 8]] * 2)], START: 1},
        "proved",
    ),
    # Range.
    "a large entry": (
        {FRAMES: [DIFFERENCE, TOTAL | {"sums": [0, -(2**30)]}]},
        "range: frame 1 has an entry that reaches 2^30",
    ),
    "a large gain": (
        {FRAMES: [TOTAL | {"gains": [2**30, 0]}, DIFFERENCE], FRAME: 1},
        "range: frame 0 has an entry",
    ),
    "just below, and not used": (
        {FRAMES: [DIFFERENCE, {"sums": [2**30 - UNIT] * 2, "gains": [UNIT - 2**30] * 2}]},
        "proved",
    ),
    "a large x": ({BOUNDS: [[0, 2**30], [0, 0]]}, "range: the form of 'x'"),
    "a large t": ({SUMS: [[0, 2**30]]}, "range: the form of 'sum 0 of frame 0'"),
    "without an image": (INTO | {TARGET: [[-(2**40), 2**40]]}, "proved"),
    "a large d": ({P: [2**29, 0]}, "range: the form of 'd0 of frame 0'"),
    "a large y": ({G: [0, 2**29]}, "range: the form of 'y1 of frame 0'"),
    "a large t in a later box": (
        {FRAMES: [DIFFERENCE] * 2, BOXES: [box(), box((0, 2**30), frame=1)]},
        "range: the form of 'sum 0 of frame 1'",
    ),
    "a large y in a later box": (
        {FRAMES: [DIFFERENCE, DIFFERENCE | {"gains": [0, 2**29]}], BOXES: [box(), box(frame=1)]},
        "range: the form of 'y1 of frame 1'",
    ),
    "a large sum of an image": (
        INTO
        | {
            FRAMES: [DIFFERENCE, TOTAL | {"sums": [2**30 - 1] * 2}],
            f"{BOXES}.1.frame": 1,
            TARGET: [[-(2**40), 2**40]],
        },
        "range: the form of 'sum 0 of frame 1'",
    ),
    "that reaches no such box": (
        INTO
        | {
            FRAMES: [DIFFERENCE, TOTAL | {"sums": [2**30 - 1] * 2}],
            f"{BOXES}.1.frame": 1,
            TREE: fork("cut", 5, 0, 1),
        },
        "proved",
    ),
    # Shape and limits.
    "version 2": (VERSION_2, "shape: certificate.invariant.frames needs version 3"),
    "not among boxes": ({"invariant.kind": "boxes"}, "shape: certificate.invariant has the unk"),
    "null": (UNFRAMED | {FRAMES: None}, "shape: certificate.invariant.frames must be a list"),
    "no frame": (UNFRAMED | {FRAMES: []}, "shape: certificate.invariant.frames must be non-empty"),
    "no box": ({BOXES: [], START: ["open"], "max_length": 0}, "proved"),
    "a frame is an object": ({FRAMES: [[1, -1]]}, "shape: certificate.invariant.frames[0] must"),
    "no sums": ({P: DROP}, "shape: certificate.invariant.frames[0]"),
    "no gains": ({G: DROP}, "shape: certificate.invariant.frames[0] lacks key 'gains'"),
    "another key": ({f"{FRAMES}.0.k": 1}, "shape: certificate.invariant.frames[0] has the unk"),
    "no row": ({P: [], G: [], SUMS: []}, "shape: certificate.invariant.frames[0].sums must be 1"),
    "half a row": ({P: [1, -1, 0]}, "shape: certificate.invariant.frames[0].sums must be 1 to 2"),
    "too many rows": (
        {P: [1, -1] * 3, G: [0] * 6, SUMS: [[-1, 1]] * 3},
        "shape: certificate.invariant.frames[0].sums must be 1 to 2 rows of 2 numbers",
    ),
    "half a number": ({P: {"float16": "ADwAvAA="}}, "shape: certificate.invariant.frames[0].sums"),
    "not finite": ({G: packed(0, float("inf"))}, "shape: certificate.invariant.frames[0].gains"),
    "few gains": ({G: [1]}, "shape: certificate.invariant.frames[0].gains must be of length 2"),
    "many gains": ({G: packed(0, 0, 0, 0)}, "shape: certificate.invariant.frames[0].gains.float16"),
    "another k": (
        {FRAMES: [DIFFERENCE, TOTAL | {"sums": [0] * 4}]},
        "shape: certificate.invariant.frames[1].sums must be of length 2",
    ),
    "a box without its frame": ({FRAME: DROP}, "shape: certificate.invariant.boxes[0] lacks key"),
    "or its sums": ({SUMS: DROP}, "shape: certificate.invariant.boxes[0] lacks key 'sums'"),
    "a frame without frames": (
        {FRAMES: DROP, SUMS: DROP},
        "shape: certificate.invariant.boxes[0] has the unknown key 'frame'",
    ),
    "sums without frames": (
        {FRAMES: DROP, FRAME: DROP},
        "shape: certificate.invariant.boxes[0] has the unknown key 'sums'",
    ),
    "no such frame": ({FRAME: 1}, "shape: certificate.invariant.boxes[0].frame must be below 1"),
    "too many sums": ({SUMS: [[-1, 1]] * 2}, "shape: certificate.invariant.boxes[0].sums must be"),
    "an inverted sum": ({SUMS: [[1, -1]]}, "shape: certificate.invariant.boxes[0].sums[0] is inv"),
    "1,024 frames": ({FRAMES: [DIFFERENCE] * 1024}, "proved"),
    "1,025": ({FRAMES: [DIFFERENCE] * 1025}, "limit: the number of frames"),
}


@pytest.mark.parametrize("use_numpy", [False, True], ids=["plain", "numpy"])
@pytest.mark.parametrize(("changes", "expected"), NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_near_misses(changes, expected, use_numpy):
    try:
        found = theorem(edit(SHEAR, changes), use_numpy, max_length=0).verdict
    except CheckError as error:
        found = str(error)
    assert found.startswith(expected)


@pytest.mark.parametrize("use_numpy", [False, True], ids=["plain", "numpy"])
@pytest.mark.parametrize(("x", "expected"), [("1.9", "proved"), ("2.01", "step")])
def test_the_first_letter_lands_in_the_sums_without_the_empty_word(x, expected, use_numpy):
    changes = {"options.ignore_empty": True, "model.state.x": x, START: [0], BOUNDS: [[-3, 3]] * 2}
    assert outcome(edit(SHEAR, changes), use_numpy=use_numpy, ignore_empty=True) == expected


def test_both_backends_agree_on_damaged_frames():
    rng, found = random.Random(0), set()
    for _ in range(150):
        certificate = SHEAR | {"invariant": damage(SHEAR["invariant"], rng)}
        found.add(plain := outcome(certificate))
        assert outcome(certificate, use_numpy=True) == plain
    assert found >= {"proved", "shape", "step"}


def test_frames_count_as_a_letter_towards_the_generators(monkeypatch):
    name = "rncproof.checker.formats.certificate.MAX_GENERATORS"
    monkeypatch.setattr(name, 2 * 2 * 5)  # One letter and one more, two coordinates, five slots.
    assert outcome(SHEAR) == "proved"
    monkeypatch.setattr(name, 2 * 2 * 5 - 1)
    assert outcome(SHEAR) == "limit"


def drawn(rng, height, width, loudest=1):
    """Rows of zeros, of numbers that are exact in units, and of others."""
    size = rng.choice([0, *[Fraction(1, 2**30), 1, 1, 1, loudest] * 2])

    def number():
        return size * Fraction(rng.randint(-999, 999), rng.choice([1024, 1001]))

    return [
        [rng.choice([0, 1, *[number()] * 6]) * bool(size) for _ in range(width)]
        for _ in range(height)
    ]


def flat(rows):
    return [x for row in rows for x in row]


def dot(row, x):
    return sum(w * value for w, value in zip(row, x, strict=True))


def around(rng, value):
    below, above = (rng.choice([0, 1, rng.randint(0, U)]) for _ in range(2))
    return floor(value) - below, ceil(value) + above


def left_by_checker(backend, sums, gains, piece, intervals, float32):
    proof = carried_proof(cell_model("rnn", len(piece)), 0, 1)
    arithmetic = FormArithmetic(header_of(edit(proof, {"options.float32": float32})), backend)
    own = Frames(arithmetic, [Frame(flat(sums), flat(gains))], [(0, intervals)])
    return forms_in(own.enter([piece], [0])[0])


@BACKENDS
@pytest.mark.parametrize("seed", range(60))
def test_a_box_is_left_as_the_page_says(seed, backend):
    """Most of these boxes are empty, and some are out of range."""
    rng = random.Random(seed)
    n = rng.randint(1, 5)
    k, loudest = rng.randint(1, n), rng.choice([1, 2**14, 2**29])
    sums, gains = drawn(rng, k, n, loudest), drawn(rng, n, k, loudest)
    piece, intervals = (tuple(around(rng, rng.randint(-U, U)) for _ in range(x)) for x in (n, k))
    ours = attempt(left_by_checker, backend, sums, gains, piece, intervals, seed % 2 == 0)
    assert ours == attempt(page.leaving, sums, gains, piece, intervals)
    assert all(x.low <= x.centre <= x.high for x in ours or ())


@pytest.mark.parametrize("seed", range(60))
def test_the_form_that_leaves_a_box_holds_its_states(seed):
    rng = random.Random(seed)
    n = rng.randint(1, 5)
    k = rng.randint(1, n)
    sums, gains = drawn(rng, k, n, 99), drawn(rng, n, k, 99)
    x = [Fraction(rng.randint(-9 * U, 9 * U), rng.choice([1, 7])) for _ in range(n)]
    values = x + [dot(row, x) for row in sums]
    sides = tuple(around(rng, value) for value in values)
    symbols = [
        Fraction(value - mid, radius or 1)
        for value, (mid, radius) in zip(values, (page.mid_rad(*s) for s in sides), strict=True)
    ]
    assert all(abs(symbol) <= 1 for symbol in symbols)
    forms = left_by_checker(PLAIN, sums, gains, sides[:n], sides[n:], float32=False)
    for value, form in zip(x, forms, strict=True):
        assert form.low <= value <= form.high
        assert abs(value - form.centre - dot(form.generators, symbols)) <= form.error


def tight_proof(seed, sources=5):
    """Each path, of one or two letters, lands in a box of its own whose sums have no room."""
    rng, n, k = random.Random(seed), 3, 2
    proof = carried_proof(cell_model("rnn", n, seed=seed), sources, 1)
    proof["options"] |= {"float32": seed % 2 == 0, "noise": "0.001"}
    matrices = [(drawn(rng, k, n), drawn(rng, n, k)) for _ in range(3)]
    letters = [outward(box, U) for box in header_of(proof).model.alphabet.values()]
    boxes = proof["invariant"]["boxes"]
    everything = boxes.pop()

    def landing(state, frame):
        sums = [page.frame_sum(row, state) for row in matrices[frame][0]]
        ends = [[x.low * UNIT, x.high * UNIT] for x in sums]
        boxes.append(everything | {"frame": frame, "sums": ends})
        return len(boxes) - 1

    def trees(state, carried):
        images = [page.image(proof, state, letter) for letter in letters]
        return [
            trees(page.renewed(y), None) if i == carried else landing(y, rng.randrange(3))
            for i, y in enumerate(images)
        ]

    for i, source in enumerate(boxes[:]):
        source |= {"frame": i % 3, "sums": [[Fraction(-i, 16), Fraction(1, 16)]] * k}
        piece = outward([tuple(map(Fraction, side)) for side in source["bounds"]], U)
        source["next"] = trees(
            page.leaving(*matrices[i % 3], piece, outward(source["sums"], U)), i % 3
        )
    start = page.entered([(-1, 1) if proof["options"]["float32"] else (0, 0)] * n, 0)
    proof["invariant"]["start"] = trees(page.renewed(start), 0)
    proof["invariant"]["frames"] = [{"sums": flat(p), "gains": flat(g)} for p, g in matrices]
    return edit(proof, {})


@pytest.mark.parametrize("use_numpy", [False, True], ids=["plain", "numpy"])
@pytest.mark.parametrize("seed", range(2))
def test_every_landing_has_the_sums_of_the_page(seed, use_numpy):
    proof, rng = tight_proof(seed), random.Random(seed)
    assert checked(proof, use_numpy=use_numpy).verdict == "proved"
    for i, target in list(enumerate(proof["invariant"]["boxes"]))[5:]:
        j, shift = rng.randrange(2), rng.choice([-UNIT, UNIT])
        moved = {f"{BOXES}.{i}.sums.{j}": [Fraction(end) + shift for end in target["sums"][j]]}
        with pytest.raises(Rejected, match=f"into box {i}: 'sum {j} of frame {target['frame']}'"):
            checked(edit(proof, moved), use_numpy=use_numpy)


def test_workers_check_frames(monkeypatch):
    monkeypatch.setattr(workers, "SHARE_WORK", 1)
    proof = tight_proof(0)
    assert checked(proof, elsewhere) == checked(proof, use_numpy=False)
    for i in (5, 10, 15):
        with pytest.raises(Rejected, match=f"into box {i}: 'sum 1"):
            checked(edit(proof, {f"{BOXES}.{i}.sums.1": [9, 9]}), elsewhere)


@pytest.mark.parametrize("odd", range(5))
def test_landings_past_one_batch_are_checked(monkeypatch, odd):
    monkeypatch.setattr("rncproof.checker.forms.MAX_BATCH", 2)
    boxes = [box((-1, 3) if i == odd else (-1, 1), 5) for i in range(5)]
    boxes.append(box(tree="open", bounds=[[-9, 9]] * 2))
    with pytest.raises(Rejected, match=f"box {odd} on 'a', into box 5: 'sum 0"):
        checked(edit(SHEAR, INTO | {BOXES: boxes}))


@pytest.fixture
def batches(monkeypatch):
    """By the name of an operation, the frames of the states in each of its batches."""
    found, apply = defaultdict(list), Frames.apply

    def counted(self, sums, name, blocks, frames, m):
        found[name].append(frames)
        return apply(self, sums, name, blocks, frames, m)

    monkeypatch.setattr(Frames, "apply", counted)
    return found


def test_boxes_of_all_frames_are_left_together(batches):
    frames = [1, 0, 1, 0, 1]
    boxes = [box(frame=i) for i in frames]
    assert checked(edit(SHEAR, {FRAMES: [DIFFERENCE] * 3, BOXES: boxes})).verdict == "proved"
    assert batches == {"d": [frames], "y": [frames], "sum ": [[1], [1] * 5]}


def test_the_landings_of_a_batch_are_checked_together(batches):
    """There are batches of one image and of two, which land in both frames."""
    both = fork("cut", 0, 0, 1)
    changes = {
        FRAMES: [DIFFERENCE] * 2,
        "model.alphabet.a": [[0, 3]],
        "max_length": 0,
        BOXES: [
            box(tree=fork("split", 0, both, fork("split_input", 1, both, both))),
            box(tree="open", frame=1),
        ],
    }
    assert checked(edit(SHEAR, changes)).verdict == "proved"
    assert batches["sum "] == [[0], [0, 1], [0, 1, 0, 1]]


@pytest.mark.parametrize("use_numpy", [False, True], ids=["plain", "numpy"])
def test_only_the_frames_of_boxes_become_matrices(monkeypatch, use_numpy):
    """The others would cost time and memory. A frame keeps its own index in messages."""
    made = Mock(wraps=operations_of)
    monkeypatch.setattr("rncproof.checker.frames.operations_of", made)
    changes = INTO | {FRAMES: [TOTAL] * 8 + [DIFFERENCE], FRAME: 8, f"{BOXES}.1.frame": 3}
    with pytest.raises(Rejected, match=r"into box 1: 'sum 0 of frame 3' is in \[-1.5"):
        checked(edit(SHEAR, changes), use_numpy=use_numpy)
    assert made.call_count == 2
    roomy = edit(SHEAR, changes | {TARGET: [["-1.51", "1.51"]]})
    assert checked(roomy, use_numpy=use_numpy).verdict == "proved"


@pytest.mark.parametrize(("items", "named"), [([1, 2], "1"), ([0, 2], "2"), ([0, 0], "batch")])
def test_a_batch_that_is_rejected_stays_so_and_names_its_first_fault(items, named):
    def compute(some):
        if len(some) > 1 or some[0]:
            raise Rejected("range", f"at {'batch' if len(some) > 1 else some[0]}")

    with pytest.raises(Rejected, match=f"at {named}"):
        together(compute, items)
