"""Landings that divide an image in two (section 10, "Slices")."""

import random
from fractions import Fraction

import pytest

from rncproof.checker import CheckError, Rejected, slices, workers
from rncproof.checker.arrays import PLAIN, Array, U
from rncproof.checker.boxes import outward
from rncproof.checker.formats.certificate import Slice
from rncproof.checker.forms import FormArithmetic, Forms, State, StateBatch
from tests.checker import page
from tests.checker.builders import (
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
from tests.checker.test_arrays import batch
from tests.checker.test_forms import BACKENDS, attempt, forms_in
from tests.checker.test_frames import dot, drawn, flat
from tests.checker.test_workers import checked, elsewhere, sizes_of_shares
from tests.soundness.damage import damage

UNIT = Fraction(1, U)
BOXES, START = "invariant.boxes", "invariant.start"
TREE = f"{BOXES}.0.next.0"
AT_TREE = "shape: certificate.invariant.boxes[0].next[0]"
USE_NUMPY = pytest.mark.parametrize("use_numpy", [False, True], ids=["plain", "numpy"])


def sliced(low=0, high=1, at=0, axis=0, symbol=0):
    return {"slice": axis, "symbol": symbol, "at": at, "low": low, "high": high}


def box(side, tree, label=0, **more):
    return {"label": label, "bounds": [side, side], "next": [tree], **more}


def nested(count, inner):
    for _ in range(count):
        inner = sliced(inner, 1)
    return inner


# A step gives x′ = y′ = −x/2 − 1/4. So box 0 becomes a diagonal, which lies in neither square.
# Either half of it does, but a cut along x leaves y as long as it was.
BELOW, ABOVE = [-1, "0.01"], ["-0.01", 1]
DIAGONAL = edit(
    SPINNER,
    VERSION_3
    | {
        "model.step": [unit(name, {"x": "-1/2"}, bias="-1/4") for name in ("x'", "y'")],
        BOXES: [box(BELOW, sliced()), box(ABOVE, 0)],
    },
)
FRAME = {"frame": 0, "sums": [["-0.1", "0.1"]]}
FRAMED = {
    "invariant.frames": [{"sums": [1, -1], "gains": [0, 0]}],
    BOXES: [box(BELOW, sliced(), **FRAME), box(ABOVE, 0, **FRAME)],
}
THEN = {
    "automaton": automaton(["a"], [[1], [1], [1]], ["1"] * 3)
    | {"format": "rncproof-machine/1", "then": [None, [[None, [0, 2]]], None]},
    BOXES: [
        box(BELOW, {"then": [[0, sliced()], [2, sliced(2, 3)]]}),
        box(ABOVE, {"then": [[0, 0], [2, 2]]}),
        box(BELOW, {"then": [[0, sliced()], [2, sliced(2, 3)]]}, 2),
        box(ABOVE, {"then": [[0, 0], [2, 2]]}, 2),
    ],
}
# Box 2 is never left, so it shows what lands there.
INTO = {"max_length": 0, BOXES: [box(BELOW, sliced()), box(ABOVE, 0), box([-9, 9], "open")]}
# y′ = 2²⁰·x has a huge ratio to x′ = x/2²⁰ + u, so the width of u takes it out of range.
STEEP = INTO | {
    "model.step": [unit("x'", {"x": Fraction(1, 2**20), "u": 1}), unit("y'", {"x": 2**20})],
    f"{BOXES}.1.next": ["open"],
    f"{BOXES}.2.bounds": [[-(2**40), 2**40]] * 2,
}

# Each has the rule that fails and a part of its message.
NEAR_MISSES = {
    "a diagonal": ({}, "proved"),
    "needs more than a cut": ({TREE: fork("cut", 0, 0, 1)}, "step: box 0 on 'a', into box 0: 'y'"),
    "along y": ({TREE: sliced(axis=1)}, "proved"),
    "by a symbol that x lacks": (
        {TREE: sliced(symbol=1)},
        "step: box 0 on 'a'.low, into box 0: 'y'",
    ),
    "the low part": ({TREE: sliced(1, 1)}, "step: box 0 on 'a'.low, into box 1: 'x' is in [-0.25"),
    "the high part": ({TREE: sliced(0, 0)}, "step: box 0 on 'a'.high, into box 0: 'x' is in [0, "),
    "too high": ({TREE: sliced(at="0.02")}, "step: box 0 on 'a'.low, into box 0: 'x'"),
    "too low": ({TREE: sliced(at="-0.02")}, "step: box 0 on 'a'.high, into box 1: 'x'"),
    "below the image": (INTO | {TREE: sliced(0, 2, "-1e2000")}, "proved"),
    "its low end still lands": (INTO | {TREE: sliced(1, 2, -5)}, "step: box 0 on 'a'.low, into"),
    "above the image": (INTO | {TREE: sliced(2, 1, "1e2000")}, "proved"),
    "its high end too": (INTO | {TREE: sliced(2, 0, 5)}, "step: box 0 on 'a'.high, into box 0"),
    "a cut in a part": ({TREE: sliced(fork("cut", 1, 0, None), 1)}, "proved"),
    "with its null branch": ({TREE: sliced(0, fork("cut", 1, None, 1))}, "step: box 0 on 'a'.high"),
    "in a split": ({TREE: fork("split", "-0.9", 1, sliced())}, "proved"),
    "twice": ({TREE: sliced(0, sliced(0, 1, axis=1), "-0.1")}, "proved"),
    "the inner parts": (
        {TREE: sliced(0, sliced(1, 1), "-0.1")},
        "step: box 0 on 'a'.high.low, into box 1: 'x'",
    ),
    "float32": ({"options.float32": True}, "proved"),
    # Carrying.
    "a part is carried on": ({TREE: sliced([0], [0])}, "proved"),
    "and is checked there": (
        {TREE: sliced([0], [1])},
        "step: box 0 on 'a'.high on 'a', into box 1: 'x' is in [-0.375",
    ),
    "and judged": (
        INTO
        | {TREE: sliced(2, [2]), f"{BOXES}.1.next": ["open"], "model.output.thresholds": [-0.3]},
        "output: box 0 on 'a'.high on 'a'",
    ),
    "the whole is judged": ({"model.output.thresholds": [-0.1]}, "output: box 0 on 'a' does"),
    "a later symbol": ({TREE: [sliced(0, 0, symbol=3)]}, "proved"),
    "from the start": ({START: [sliced(0, 0)]}, "proved"),
    "is a step": ({START: [sliced(0, 1)]}, "step: the start on 'a'.high, into box 1"),
    # Frames.
    "frames": (FRAMED, "proved"),
    "add a symbol": (
        FRAMED | {TREE: sliced(0, sliced(1, 1, symbol=2)), f"{BOXES}.1.sums": [[-1, 1]]},
        "proved",
    ),
    "only one": (FRAMED | {TREE: sliced(symbol=3)}, f"{AT_TREE}.symbol must be below 3, not 3"),
    "only once": (FRAMED | {TREE: [sliced(symbol=5)]}, f"{AT_TREE}[0].symbol must be below 5"),
    "but not from the start": (
        FRAMED | {START: [sliced(0, 0, symbol=2)]},
        "shape: certificate.invariant.start[0].symbol must be below 2",
    ),
    "the sums are those of the part": (
        FRAMED
        | {
            "invariant.frames.0.sums": [1, 1],
            f"{BOXES}.0.sums": [[-2, "0.01"]],
            f"{BOXES}.1.sums": [["-0.01", 2]],
        },
        "proved",
    ),
    "and are checked": (
        FRAMED | {f"{BOXES}.1.sums": [["0.05", "0.1"]]},
        "step: box 0 on 'a'.high, into box 1: 'sum 0 of frame 0'",
    ),
    # Machines.
    "then": (THEN, "proved"),
    "a part keeps its state": (
        THEN | {f"{TREE}.then.1.1.high": 1},
        "step: box 0 on 'a', from state 2.high: box 1 has the label 0, not 2",
    ),
    "not in place of then": (THEN | {TREE: sliced()}, f"{AT_TREE} has the unknown key"),
    "nor around it": (
        THEN | {f"{TREE}.then.0.1.low": {"then": []}},
        f"{AT_TREE}.then[0][1].low lacks key",
    ),
    # Lengths.
    "a part is as far as its slice": ({"max_length": 1, f"{BOXES}.1.next": ["open"]}, "proved"),
    "and no further": (
        {"max_length": 2, f"{BOXES}.1.next": ["open"]},
        "length: box 1 has an open leaf at distance 2",
    ),
    "an open leaf below a part": ({"max_length": 1, TREE: sliced(["open"], 1)}, "proved"),
    "has its distance": (
        {"max_length": 2, TREE: sliced(["open"], 1)},
        "length: box 0 has an open leaf at distance 2",
    ),
    # Range.
    "a steep image": (STEEP | {TREE: sliced(2, 2, axis=1)}, "proved"),
    "a large low part": (
        STEEP | {TREE: sliced(2, 2)},
        "range: box 0 on 'a'.low: the form of 'y' reaches",
    ),
    "in a later slice of a batch": (
        STEEP | {TREE: sliced(2, 2, axis=1), f"{BOXES}.1.next": [sliced(2, 2)]},
        "range: box 1 on 'a'.low: the form of 'y' reaches",
    ),
    "a large ratio alone": (STEEP | {"model.alphabet.a": [0], TREE: sliced(2, 2)}, "proved"),
    # Shape and limits.
    "version 2": (VERSION_2, f"{AT_TREE} needs version 3"),
    "not among boxes": (
        {"invariant.kind": "boxes"},
        f"{AT_TREE} must be no slice, as the invariant is not carried",
    ),
    "not at the start": (
        {START: sliced(0, 0)},
        "shape: certificate.invariant.start must be no slice, as there is no symbol before the",
    ),
    "nor after a prefix": ({START: sliced(0, 0), "model.prefix": [[0]]}, "shape"),
    "not in a cut": ({TREE: fork("cut", 0, sliced(), 1)}, f"{AT_TREE}.low lacks key 'cut'"),
    "no split in a part": ({TREE: sliced(fork("split", "-0.5", 0, 0))}, f"{AT_TREE}.low lacks"),
    "no split of an input": ({TREE: sliced(fork("split_input", "0.7", 0, 0))}, f"{AT_TREE}.low"),
    "no null part": ({TREE: sliced(None)}, f"{AT_TREE}.low must be a target tree, a list or a"),
    "no open part": (
        {TREE: sliced(0, "open"), "max_length": 0},
        f"{AT_TREE}.high must be a target tree, a list or a slice",
    ),
    "no such box": ({TREE: sliced(0, 2)}, f"{AT_TREE}.high must be below 2"),
    "no such coordinate": ({TREE: sliced(axis=2)}, f"{AT_TREE}.slice must be below 2"),
    "no such symbol": ({TREE: sliced(symbol=2)}, f"{AT_TREE}.symbol must be below 2"),
    "a slice adds none": ({TREE: sliced(sliced(symbol=2))}, f"{AT_TREE}.low.symbol must be below"),
    "a letter adds n": ({TREE: [sliced(symbol=4)]}, f"{AT_TREE}[0].symbol must be below 4"),
    "a negative symbol": ({TREE: sliced(symbol=-1)}, f"{AT_TREE}.symbol must be an integer"),
    "no number": ({TREE: sliced(at=None)}, f"{AT_TREE}.at must be a number"),
    "no symbol": ({TREE: fork("slice", 0, 0, 1)}, f"{AT_TREE} lacks key 'symbol'"),
    "another key": ({TREE: sliced() | {"cut": 0}}, f"{AT_TREE} has the unknown key 'cut'"),
    "64 slices": ({TREE: nested(64, 0)}, "proved"),
    "65": ({TREE: nested(65, 0)}, "limit: the number of times that a path is carried on or sliced"),
    "63 and a list": ({TREE: nested(63, [0])}, "proved"),
    "64 and a list": ({TREE: nested(64, [0])}, "limit"),
    "a list and 64": ({TREE: [nested(64, 0)]}, "limit"),
}


@USE_NUMPY
@pytest.mark.parametrize(("changes", "expected"), NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_near_misses(changes, expected, use_numpy):
    try:
        found = theorem(edit(DIAGONAL, changes), use_numpy, max_length=0).verdict
    except CheckError as error:
        found = str(error)
    assert found.startswith(expected)


@pytest.mark.parametrize(("start", "expected"), [([sliced(0, 0)], "proved"), (sliced(), "shape")])
def test_without_the_empty_word_a_slice_follows_the_first_letter(start, expected):
    changes = {"options.ignore_empty": True, START: start}
    assert outcome(edit(DIAGONAL, changes), ignore_empty=True) == expected


def test_a_slice_is_no_image_and_no_letter():
    found = theorem(edit(DIAGONAL, {TREE: sliced(sliced([0], 0), 1, "-0.005")}))
    assert (found.images, found.depth) == (3, 2)


def test_both_backends_agree_on_damaged_slices():
    rng, found = random.Random(0), set()
    for _ in range(150):
        certificate = DIAGONAL | {"invariant": damage(DIAGONAL["invariant"], rng)}
        found.add(plain := outcome(certificate))
        assert outcome(certificate, use_numpy=True) == plain
    assert found >= {"proved", "shape", "step"}


def random_state(rng, n, m, loudest):
    """Its generators are 0, tiny or large, and each interval is narrower or wider than need be."""

    def number():
        size = rng.choice([0, 1, 3, U // 64, U, U, loudest])
        return rng.randint(-size, size)

    def form():
        centre, error, generators = number(), abs(number()), [number() for _ in range(m)]
        reach = error + sum(map(abs, generators))
        below, above = (reach * rng.choice([0, 1, 4, 4, 5]) // 4 for _ in range(2))
        return page.Form(centre - below, centre + above, centre, error, generators)

    return [form() for _ in range(n)]


def random_slice(rng, state):
    i, j = rng.randrange(len(state)), rng.randrange(len(state[0].generators))
    low, high = state[i][:2]
    at = rng.choice([low - 1, high + 2**70, *[rng.randint(low, high)] * 6])
    return i, j, (at + rng.choice([0, Fraction(2, 3)])) * UNIT


def entered(backend, states):
    """As one batch."""
    numbers = [backend.arrays.of([[x[k] for x in state] for state in states]) for k in range(4)]
    if backend.arrays.batches:
        generators = batch([[[x.generators for x in state] for state in states]])
    else:
        generators = Array(
            [list(row) for row in zip(*(x.generators for x in states[0]), strict=True)]
        )
    whole = StateBatch(Forms(*numbers, generators), len(states[0][0].generators))
    return [State(whole, i) for i in range(len(states))]


def parts_by_checker(backend, states, ways):
    """The two parts of each state."""
    if not backend.arrays.batches and len(states) > 1:
        return [parts_by_checker(backend, [x], [y])[0] for x, y in zip(states, ways, strict=True)]
    header = header_of(carried_proof(cell_model("rnn", len(states[0])), 0, 1))
    pairs = zip(entered(backend, states), [Slice(*way, 0, 0, "") for way in ways], strict=True)
    parts = slices.parts_of(FormArithmetic(header, backend), list(pairs))
    return [list(map(forms_in, pair)) for pair in zip(*parts, strict=True)]


@BACKENDS
@pytest.mark.parametrize("loudest", [U, 2**36, 2**54])
def test_the_parts_are_those_of_the_page(loudest, backend):
    rng, seen = random.Random(loudest), set()
    for _ in range(40):
        n, m = rng.randint(1, 4), rng.randint(1, 5)
        states = [random_state(rng, n, m, loudest) for _ in range(5)]
        cases = [(state, random_slice(rng, state)) for state in states]
        expected = [attempt(page.sliced, state, *way) for state, way in cases]
        kept = [case for case, parts in zip(cases, expected, strict=True) if parts]
        if len(kept) < len(cases):
            seen.add("range")
            assert attempt(parts_by_checker, backend, *zip(*cases, strict=True)) is None
        if kept:
            assert parts_by_checker(backend, *zip(*kept, strict=True)) == list(
                filter(None, expected)
            )
        seen |= {min(abs(state[i].generators[j]), 2) for state, (i, j, _) in kept}
    assert seen >= {0, 1, 2} and ("range" in seen or loudest == U)


@BACKENDS
@pytest.mark.parametrize("sign", [1, -1])
def test_a_ratio_past_int64_may_leave_a_part_in_range(sign, backend):
    """It is 2⁸³ in the first state, whose batch also has large generators under a small ratio."""
    steep = [page.Form(-1, 1, 0, 0, [sign, 0]), page.Form(-(2**56), 2**56, 5, 7, [2**55 + 1, 9])]
    wide = [page.Form(-(2**56), 2**56, 0, 3, [2**55, 2**55 - 1]), page.Form(-9, 9, 0, 0, [4, 5])]
    way = 0, 0, Fraction(0)
    expected = [page.sliced(state, *way) for state in (steep, wide)]
    assert parts_by_checker(backend, [steep, wide], [way] * 2) == expected


@BACKENDS
@pytest.mark.parametrize(("centre", "side"), [(-1, "low"), (1, "high")])
def test_range_names_the_part_that_breaks_it(centre, side, backend):
    """The ratio is 2²⁷, so each part moves the centre of h1 by 2⁵⁶ and has that generator."""
    state = [page.Form(-4 * U, 4 * U, 0, 0, [1]), page.Form(0, 0, centre << 57, 0, [2**27])]
    with pytest.raises(Rejected, match=f"^range: .{side}: the form of 'h1' reaches"):
        parts_by_checker(backend, [state], [(0, 0, Fraction(0))])


def holds(form, value, symbols):
    rest = value - form.centre - dot(form.generators, symbols)
    return form.low <= value <= form.high and abs(rest) <= form.error


@pytest.mark.parametrize("seed", range(40))
def test_each_state_is_held_by_a_part(seed):
    rng = random.Random(seed)
    n, m = rng.randint(2, 4), rng.randint(1, 5)

    def symbol():
        return rng.choice([-1, 1, Fraction(rng.randint(-999, 999), 999)])

    for _ in range(8):
        state, symbols = random_state(rng, n, m, U), [symbol() for _ in range(m)]
        values = [x.centre + dot(x.generators, symbols) + x.error * symbol() for x in state]
        state = [
            x._replace(low=min(x.low, value // 1), high=max(x.high, -(-value // 1)))
            for x, value in zip(state, values, strict=True)
        ]
        i, j, _ = way = random_slice(rng, state)
        (parts,) = attempt(parts_by_checker, PLAIN, [state], [way]) or [None]
        if parts is None:
            continue
        assert all(holds(x, max(x.low, x.centre - x.error), [0] * m) for x in flat(parts))
        part = next(part for part in parts if part[i].low <= values[i] <= part[i].high)
        symbols[j] = Fraction(values[i] - part[i].centre, part[i].generators[j] or 1)
        assert abs(symbols[j]) <= 1
        assert all(holds(x, value, symbols) for x, value in zip(part, values, strict=True))


def tight_proof(seed, framed, sources=3):
    """Parts are sliced again, are carried on, or land in boxes of their own that have no room."""
    rng, n, k = random.Random(seed), 2, 1
    proof = carried_proof(cell_model("gru", n, seed=seed), sources, 1)
    proof["options"] |= {"float32": seed % 2 == 0, "noise": "0.001"}
    proof["model"]["readout"][1]["bias"] = 10**6
    for own in proof["model"]["step"]:
        if "bias" in own and not isinstance(own["bias"], list):
            own["bias"] = [own["bias"]]
    letters = [outward(box, U) for box in header_of(proof).model.alphabet.values()]
    boxes, sums, gains = proof["invariant"]["boxes"], drawn(rng, k, n), drawn(rng, n, k)
    everything = boxes[-1]

    def ends(forms):
        return [[x.low * UNIT, x.high * UNIT] for x in forms]

    def landing(state, room):
        if room == 0:
            frame = {"sums": ends([page.frame_sum(sums[0], state)])} if framed else {}
            boxes.append(everything | {"bounds": ends(state)} | frame)
            return len(boxes) - 1
        if room == 2:
            return trees(page.renewed(state), 1)
        i, j, at = random_slice(rng, state)
        parts = [landing(x, rng.randrange(room)) for x in page.sliced(state, i, j, at)]
        return sliced(*parts, at, i, j)

    def trees(state, room):
        return [landing(page.image(proof, state, letter), room) for letter in letters]

    if framed:
        proof["invariant"]["frames"] = [{"sums": flat(sums), "gains": flat(gains)}]
        for own in boxes:
            own |= {"frame": 0, "sums": [[-1, 1]]}
    for source in boxes[:sources]:
        piece = outward([tuple(map(Fraction, side)) for side in source["bounds"]], U)
        state = page.renewed(page.entered(piece, 0))
        source["next"] = trees(page.leaving(sums, gains, piece, [(-U, U)]) if framed else state, 4)
    return edit(proof, {})


@USE_NUMPY
@pytest.mark.parametrize("framed", [False, True], ids=["boxes", "frames"])
def test_every_part_lands_where_the_page_says(framed, use_numpy):
    proof, rng = tight_proof(framed, framed), random.Random(0)
    assert checked(proof, use_numpy=use_numpy).depth == 2
    targets = list(enumerate(proof["invariant"]["boxes"]))[4:]
    for i, target in rng.sample(targets, 8):
        p, shift = rng.randrange(2), rng.choice([-UNIT, UNIT])
        moved = [Fraction(end) + shift for end in target["bounds"][p]]
        with pytest.raises(Rejected, match=f"(low|high), into box {i}: 'h{p}'"):
            checked(edit(proof, {f"{BOXES}.{i}.bounds.{p}": moved}), use_numpy=use_numpy)


def test_workers_check_slices(monkeypatch):
    monkeypatch.setattr(workers, "SHARE_WORK", 1)
    proof = tight_proof(0, framed=True)
    assert checked(proof, elsewhere) == checked(proof, use_numpy=False)
    last = len(proof["invariant"]["boxes"]) - 1
    with pytest.raises(Rejected, match=f"into box {last}: 'sum 0"):
        checked(edit(proof, {f"{BOXES}.{last}.sums.0": [9, 9]}), elsewhere)


@pytest.mark.parametrize(
    ("tree", "sizes"),
    [
        (0, [4, 4]),
        (sliced(0, 0), [4, 4]),
        (sliced(sliced(0, sliced(0, 0)), sliced(sliced(0, 0), 0)), [3, 5]),
        (sliced([[0]], 0), [3, 5]),
        (sliced(0, [[[[0]]]]), [2, 6]),
    ],
)
def test_slices_and_what_lies_below_them_count_towards_a_share(monkeypatch, tree, sizes):
    """A slice is about half an image here. The first box has the tree, and the others one image."""
    monkeypatch.setattr(workers, "SHARE_WORK", 8 * workers.IMAGE_WORK)
    boxes = [box([-1, 1], tree), *[box([-1, 1], 0)] * 7]
    assert sizes_of_shares(edit(DIAGONAL, {BOXES: boxes})) == sizes


@pytest.mark.parametrize(("capacity", "sizes"), [(1024, [5, 10]), (5, [3, 3, 3, 2, 3, 1])])
def test_slices_are_computed_in_batches_whose_parts_fit_the_capacity(monkeypatch, capacity, sizes):
    found, divided = [], slices.divided

    def counted(arithmetic, some):
        found.append(len(some))
        return divided(arithmetic, some)

    monkeypatch.setattr(slices, "divided", counted)
    monkeypatch.setattr("rncproof.checker.forms.MAX_BATCH", capacity)
    trees = [sliced(sliced(0, 0), sliced(0, 0), axis=i % 2, symbol=i // 3) for i in range(5)]
    boxes = [box([-1, 1], tree) for tree in trees]
    assert checked(edit(DIAGONAL, {BOXES: boxes})).verdict == "proved"
    assert found == sizes


@pytest.mark.parametrize("odd", range(5))
def test_slices_past_one_batch_are_checked(monkeypatch, odd):
    monkeypatch.setattr("rncproof.checker.forms.MAX_BATCH", 5)
    boxes = [box(BELOW, sliced(0, 0 if i == odd else 5)) for i in range(5)]
    with pytest.raises(Rejected, match=f"box {odd} on 'a'.high, into box 0"):
        checked(edit(DIAGONAL, {BOXES: [*boxes, box(ABOVE, 0)]}))
