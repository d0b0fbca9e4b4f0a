"""NumPy gives the very integers of the standard library, and so do several processes."""

import pickle
import random
from fractions import Fraction

import numpy as np
import pytest

from rncproof.checker import Question, Rejected, Workers, check
from rncproof.checker.batched import lines as array_lines
from rncproof.checker.batched.states import Batched, as_forms
from rncproof.checker.boxes import axis_outside
from rncproof.checker.evidence import carried_shares
from rncproof.checker.forms import lines
from rncproof.checker.forms.fixed import U, outward
from rncproof.checker.forms.states import Plain
from tests.checker.builders import edit, program_of, text
from tests.checker.cells import GAINS, carried_proof, cell_model, gate, wild_model


def attempt(compute):
    try:
        return compute()
    except Rejected as error:
        return error.rule


def assert_same_forms(certificate, boxes, steps=3):
    """Returns how many batches NumPy computed, and how many it passed on."""
    program = program_of(certificate)
    plain, batched, passed_on = Plain(program), Batched(program), []
    fallback = batched.plain.images
    batched.plain.images = lambda *arguments: passed_on.append(1) or fallback(*arguments)
    inputs = [
        outward([Fraction(end) for x in box for end in (x if isinstance(x, list) else [x, x])])
        for box in certificate["model"]["alphabet"].values()
    ]
    ours, theirs = [plain.enter(box) for box in boxes], [batched.enter(box) for box in boxes]
    for step in range(steps):
        renew = step != 2
        ours = attempt(lambda: plain.images(ours[-3:], inputs, renew))  # noqa: B023
        theirs = attempt(lambda: batched.images(theirs[-3:], inputs, renew))  # noqa: B023
        if "range" in (ours, theirs):
            assert ours == theirs
            break
        assert ours == [as_forms(state) for state in theirs]
        assert list(map(plain.intervals, ours)) == list(map(batched.intervals, theirs))
        readout = program.readout_for("1")
        read = attempt(lambda: plain.read(ours, readout))  # noqa: B023
        assert read == attempt(lambda: batched.read(theirs, readout))  # noqa: B023
        if (rough := batched.read_roughly(theirs, readout)) is not None:
            assert read != "range"
            assert all(axis_outside(*pair) is None for pair in zip(read, rough, strict=True))
    return step + 1 - len(passed_on), len(passed_on)


def random_box(rng, sizes):
    ends = []
    for size in sizes:
        centre, radius = rng.randint(-size, size), rng.choice([0, 1, size // 50, size])
        ends += centre - radius, centre + radius
    return tuple(ends)


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("kind", GAINS)
def test_cells(kind, float32):
    rng, model = random.Random(0), cell_model(kind, 5, letters=3, gain=3)
    options = {"options.float32": float32, "options.noise": "0.001"}
    # A cell state of a million must not send the whole step to Python's integers.
    sizes = [U * 10**6 if name[0] == "c" else U for name in model["state"]]
    boxes = [random_box(rng, sizes) for _ in range(3)]
    assert assert_same_forms(edit(carried_proof(model, 0, 1), options), boxes) == (3, 0)


@pytest.mark.parametrize("operands", ["pq", "pqr"])
def test_gates_at_every_corner(operands):
    step = [gate(f"{x}'", *operands) for x in "pqrs"]
    rng = random.Random(0)
    certificate = carried_proof(wild_model(rng) | {"step": step}, 0, 1)
    for _ in range(15):
        assert_same_forms(certificate, [random_box(rng, [3 * U] * 4) for _ in range(3)], steps=1)


@pytest.mark.parametrize(("letters", "most", "passed_on"), [(2, 9, 0), (2, 8, 3), (4, 11, 3)])
def test_a_large_matrix_is_left_to_the_standard_library(monkeypatch, letters, most, passed_on):
    monkeypatch.setattr("rncproof.checker.batched.sums.MAX_MATRIX", most)
    certificate = carried_proof(cell_model("rnn", 3, letters), 0, 1)
    assert assert_same_forms(certificate, [(0, U) * 3]) == (3 - passed_on, passed_on)


@pytest.mark.parametrize("seeds", [range(20), range(20, 40), range(40, 120)], ids=[1, 2, "later"])
def test_any_model_at_any_magnitude(seeds):
    counts = []
    for seed in seeds:
        rng = random.Random(seed)
        options = {"options.float32": seed % 2 == 0, "options.noise": rng.choice([0, "0.01"])}
        certificate = edit(carried_proof(wild_model(rng), 0, 1), options)
        bits = rng.choice([28, 28, 33, 36, 45, 53, 56])
        boxes = [random_box(rng, [1 << rng.choice([28, bits]) for _ in "pqrs"]) for _ in "12"]
        counts.append(assert_same_forms(certificate, boxes))
    computed, passed_on = map(sum, zip(*counts, strict=True))
    assert computed > 15 and passed_on > 0


@pytest.mark.parametrize("bits", [32, 54])
@pytest.mark.parametrize("activation", lines.LINES)
def test_lines(activation, bits):
    rng, last = random.Random(0), lines.LAST_NODE * lines.SPACING
    ends = [0, 1, 2, lines.SPACING, 2 * lines.SPACING, last - 1, last, last + 1]
    ends += [rng.getrandbits(rng.choice([20, 26, 28, 29, 30, bits])) for _ in range(20)]
    ends += [-x for x in ends]
    pairs = [(low, high) for low in ends for high in ends if low <= high]
    for j in [2248, *range(0, lines.LAST_NODE, 97)]:  # At the first, a peak only just counts.
        node = j * lines.SPACING
        for low, high in (node, node + 1), (node - 1, node), (node, node + lines.SPACING):
            pairs += (low, high), (-high, -low)
    found = array_lines.LINES[activation](*np.array(pairs).T, max(ends))
    assert np.array(found).T.tolist() == [list(lines.LINES[activation](*pair)) for pair in pairs]


PROOF = carried_proof(cell_model("gru", 2), boxes=7, depth=2)


def elsewhere(tasks):
    return [pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(task))())) for task in tasks]


def checked(certificate, run=None, count=2, use_numpy=False):
    workers = None if run is None else Workers(count, run)
    return check(text(certificate), Question(max_length=0), workers, use_numpy=use_numpy)


@pytest.fixture
def small_shares(monkeypatch):
    monkeypatch.setattr(carried_shares, "SHARE_WORK", 1)


def test_the_theorem_does_not_depend_on_the_means(small_shares):
    alone = checked(PROOF)
    assert (alone.boxes, alone.images, alone.depth) == (8, 42, 2)
    assert alone == checked(PROOF, elsewhere) == checked(PROOF, elsewhere, 5, use_numpy=True)


@pytest.mark.parametrize("box", range(7))
def test_a_fault_in_any_share_is_the_first_found(small_shares, box):
    faults = {f"invariant.boxes.{i}.next.1.1": i for i in (box, 6)}
    with pytest.raises(Rejected, match=f"step: box {box} on 'a1' on 'a1'"):
        checked(edit(PROOF, faults), lambda tasks: elsewhere(tasks[::-1])[::-1])


@pytest.mark.parametrize("chosen", [lambda x: x[:-1], lambda x: x[:1] * len(x), lambda x: []])
def test_workers_cannot_skip_a_share(small_shares, chosen):
    with pytest.raises(AssertionError, match="each task once"):
        checked(PROOF, lambda tasks: elsewhere(chosen(tasks)))
