"""Both backends give the very integers of section 10."""

import random
from fractions import Fraction

import pytest

from rncproof.checker import Rejected
from rncproof.checker.arrays import PLAIN, Shape, U
from rncproof.checker.boxes import outward
from rncproof.checker.curves import CURVES
from rncproof.checker.forms import FormArithmetic, FormDomain, Forms, State, StateBatch, rounded
from rncproof.checker.numpy_matrices import NUMPY
from rncproof.checker.program import Mix
from tests.checker import page
from tests.checker.builders import SPINNER, edit, header_of, unit
from tests.checker.cells import GAINS, carried_proof, cell_model, gate, wild_model

BACKENDS = pytest.mark.parametrize("backend", [PLAIN, NUMPY], ids=["plain", "numpy"])


def forms_in(state):
    forms, m, i = state.batch.forms, state.batch.m, state.position
    numbers = zip(*(x.rows()[i] for x in forms.numbers()), strict=True)
    if m == 0:
        return [page.Form(*own, []) for own in numbers]
    values = forms.generators.values
    if forms.generators.batches:
        generators = values.reshape(-1, *values.shape[2:])[i].tolist()
    else:
        generators = map(list, zip(*values, strict=True))
    return [page.Form(*own, g) for own, g in zip(numbers, generators, strict=True)]


def attempt(compute, *arguments):
    """Of several rules that are broken, any may be named."""
    try:
        return compute(*arguments)
    except (Rejected, page.Broken) as error:
        assert error.args[0] in ("range", "domain")
        return None


def in_batches(compute, states, backend):
    return compute(states) if backend is NUMPY else [x for s in states for x in compute([s])]


def assert_follows_the_page(certificate, boxes, backend, steps=3):
    """Returns the number of steps that stayed in range."""
    header = header_of(certificate)
    arithmetic = FormArithmetic(header, backend)
    inputs = [outward(box, U) for box in header.model.alphabet.values()]
    letters = [inputs] if backend is NUMPY else [[box] for box in inputs]

    def our_images(states, renew):
        def under(some):
            return in_batches(lambda own: arithmetic.images(own, some, renew), states, backend)

        return [image for some in letters for image in under(some)]

    def page_images(states, renew):
        sources = [page.renewed(state) if renew else state for state in states]
        return [page.image(certificate, state, box) for box in inputs for state in sources]

    ours = in_batches(arithmetic.enter, boxes, backend)
    theirs = [page.entered(box, 0) for box in boxes]
    for step in range(steps):
        ours, theirs = (
            attempt(compute, states[:1] + states[:0:-2], step != 2)
            for compute, states in ((our_images, ours), (page_images, theirs))
        )
        if ours is None or theirs is None:
            assert ours is theirs
            return step
        assert [forms_in(state) for state in ours] == theirs
        assert [arithmetic.box(state) for state in ours] == [
            tuple(x[:2] for x in s) for s in theirs
        ]
        assert_reads(certificate, arithmetic, ours, theirs, backend)
    return steps


def assert_reads(certificate, arithmetic, ours, theirs, backend):
    readings = attempt(in_batches, arithmetic.read, ours, backend)
    expected = attempt(lambda: [page.reading(certificate, state) for state in theirs])
    hull = attempt(arithmetic.read_roughly, ours) if backend is NUMPY else None
    if readings is None or expected is None:
        assert readings is expected is hull
        return
    for i, (reading, (values, leads)) in enumerate(zip(readings, expected, strict=True)):
        assert (reading.values, list(map(reading.leads, range(len(leads))))) == (values, leads)
        for rough in (hull(i, i + 1), hull(0, len(ours))) if hull else ():
            pairs = zip(rough.values, values, strict=True)
            assert all(wide[0] <= low and high <= wide[1] for wide, (low, high) in pairs)
            assert all(rough.leads(a)[b] <= x[b] for a, x in enumerate(leads) for b in x)


def random_box(rng, sizes):
    sides = []
    for size in sizes:
        centre, radius = rng.randint(-size, size), rng.choice([0, 1, size // 50, size])
        sides.append((centre - radius, centre + radius))
    return tuple(sides)


def with_lists(model):
    for own in model["step"] + model["readout"]:
        if "bias" in own and not isinstance(own["bias"], list):
            own["bias"] = [own["bias"]]
    return model


@BACKENDS
@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("kind", GAINS)
def test_cells(kind, float32, backend):
    rng, model = random.Random(0), with_lists(cell_model(kind, 3, gain=3))
    options = {"options.float32": float32, "options.noise": "0.001"}
    sizes = [U * 10**6 if name[0] == "c" else U for name in model["state"]]
    boxes = [random_box(rng, sizes) for _ in range(2)]
    assert assert_follows_the_page(edit(carried_proof(model, 0, 1), options), boxes, backend) == 3


@pytest.mark.parametrize("operands", ["pq", "pqr"])
def test_gates_at_every_corner(operands):
    rng, step = random.Random(0), [gate(f"{x}'", *operands) for x in "pqrs"]
    model = wild_model(rng) | {"step": step, "readout": [], "output": {"argmax": {"1": "p"}}}
    boxes = [random_box(rng, [3 * U] * 4) for _ in range(40)]
    assert assert_follows_the_page(carried_proof(model, 0, 1), boxes, NUMPY, steps=1) == 1


@pytest.mark.parametrize(("first", "backend"), [(0, NUMPY), (10, NUMPY), (20, NUMPY), (30, PLAIN)])
def test_any_model_at_any_magnitude(first, backend):
    steps = 0
    for seed in range(first, first + 10):
        rng = random.Random(seed)
        options = {"options.float32": seed % 2 == 0, "options.noise": rng.choice([0, "0.01"])}
        certificate = edit(carried_proof(wild_model(rng), 0, 1), options)
        bits = rng.choice([28, 28, 28, 33, 36, 45, 53, 56])
        boxes = [random_box(rng, [1 << rng.choice([28, bits]) for _ in "pqrs"]) for _ in "12"]
        steps += assert_follows_the_page(certificate, boxes, backend)
    assert steps >= 5


@BACKENDS
@pytest.mark.parametrize("curve", CURVES)
def test_lines(curve, backend):
    rng, last = random.Random(0), page.J * page.SPACING
    ends = [0, 1, 2, page.SPACING, last - 1, last, last + 1, 20 * U - 1, 20 * U, 20 * U + 1, 2**57]
    ends += [rng.getrandbits(rng.choice([20, 26, 28, 29, 30, 32])) for _ in range(6)]
    ends += [19 * U + 1, 120, 124, 170, 174]  # rsqrt's slope reaches its limit at about 160.
    ends += [-x for x in ends]
    pairs = [(low, high) for low in ends for high in ends if low <= high]
    for j in [2248, *range(0, page.J, 500)]:  # At the first, a peak of tanh only just counts.
        node = j * page.SPACING
        for low, high in (node, node + 1), (node - 1, node), (node, node + page.SPACING):
            pairs += (low, high), (-high, -low)
    pairs = [x for x in pairs if {"exp": x[1] < 20 * U, "rsqrt": x[0] > 0}.get(curve, True)]
    found = CURVES[curve].line(*(backend.arrays.of([side]) for side in zip(*pairs, strict=True)))
    lines = list(zip(*(part.rows()[0] for part in found), strict=True))
    assert lines == [page.line(curve, *pair) for pair in pairs]


def test_a_start_value_is_widened_for_float32():
    header = header_of(edit(SPINNER, {"options.float32": True, "model.state.x": -1}))
    arithmetic = FormArithmetic(header, PLAIN)
    assert arithmetic.box(arithmetic.start()) == ((-U - 65, -U + 65), (-1, 1))


@BACKENDS
@pytest.mark.parametrize("weight", [-1, 1])
def test_the_least_weights_take_the_right_ends(weight, backend):
    step = [unit(f"{x}'", {"x": Fraction(weight, U)}) for x in "xy"]
    arithmetic = FormArithmetic(header_of(edit(SPINNER, {"model.step": step})), backend)
    (image,) = arithmetic.images(arithmetic.enter([((-U, U), (0, 0))]), [((0, 0),)])
    assert arithmetic.box(image) == ((-1, 1), (-1, 1))


@BACKENDS
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_range_counts_the_generators(sign, backend):
    """relu(x) on [−r, r] lies in [0, r], and so does its form, but for the last places."""
    step = [unit("x'", {"x": sign}, "relu", [0]), unit("y'", {}, bias=[0])]
    changes = {"model.step": step, "model.readout": [], "model.output": {"argmax": {"1": "x"}}}
    reached = [
        assert_follows_the_page(edit(SPINNER, changes), [((-r, r), (0, 0))], backend, steps=1)
        for r in range(2**58 - 9, 2**58)
    ]
    assert reached == sorted(reached, reverse=True) and set(reached) == {0, 1}


def arithmetic_of(step=None, backend=PLAIN, **changes):
    changes = {key.replace("_", "."): value for key, value in changes.items()}
    changes |= {"model.step": step} if step else {}
    return FormArithmetic(header_of(edit(SPINNER, changes)), backend)


@pytest.mark.parametrize(
    "form",
    [
        lambda x: (-x, 0, 0, 0, 0),
        lambda x: (0, x, 0, 0, 0),
        lambda x: (0, 0, 5 - x, 3, 2),
        lambda x: (0, 0, 0, 1, 1 - x),
        lambda x: (0, 0, 3 - x, 3, None),
    ],
)
def test_the_range_ends_at_2_to_the_30(form):
    def in_range(x):
        forms = Forms(*(n if n is None else PLAIN.arrays.of([[n]]) for n in form(x)))
        return FormDomain(arithmetic_of(), 1, 1, 1).in_range(forms, ["x"])

    assert in_range(2**30 * U - 1)
    with pytest.raises(Rejected, match="range"):
        in_range(2**30 * U)


def test_a_negative_summand_is_out_of_range_too():
    with pytest.raises(Rejected, match="range"):
        arithmetic_of(model_readout=[unit("z", {}, bias=[-(2**30), 2**29, 2**29])])


def test_a_weight_that_is_rounded_by_the_least_amount():
    assert rounded([Fraction(1, 3), Fraction(1, 4)]) == ([U // 3, U // 4], [1, 0])


def test_a_mix_is_least_or_greatest_at_any_corner():
    """Outside [0, 1] a gate turns the effect of an operand round."""
    rng, domain = random.Random(0), FormDomain(arithmetic_of(), 1, 1, 0)
    for _ in range(80):
        box = [sorted(rng.randint(-3 * U, 3 * U) for _ in "lh") for _ in "zab"]
        forms = [page.Form(low, high, 0, 99 * U, []) for low, high in box]
        arrays = [Forms(*(PLAIN.arrays.of([[n]]) for n in x[:4]), None) for x in forms]
        found = domain.mix(Mix(["x"], []), *arrays)
        assert [x.rows()[0][0] for x in found.numbers()] == list(page.mix(*forms, 0, False)[:4])


@pytest.mark.parametrize("m", [1, 4])
def test_a_rough_reading_pays_for_every_floor(m):
    """The weight is one unit, so each generator of −1 stays −1, and all add up to less than 1."""
    readout = [unit("z", {"x": Fraction(1, U)})]
    arithmetic = arithmetic_of(None, NUMPY, model_readout=readout, model_output_value="z")
    low, high, zero = (NUMPY.arrays.of([[x, x]]) for x in (-99 * U, 99 * U, 0))
    generators = NUMPY.arrays.join([zero - 1], Shape(1, 1, m))
    states = [State(StateBatch(Forms(low, high, zero, zero + 1, generators), m), 0)]
    assert arithmetic.read(states)[0].values == ((-2 * m - 3, 2 * m + 3),)
    ((low, high),) = arithmetic.read_roughly(states)(0, 1).values
    assert -low == high == 2 * m + 4


@pytest.mark.parametrize("order", [1, -1])
def test_only_an_affine_readout_is_read_without_symbols(order):
    readout = [gate("z", "x", "y"), unit("w", {"x": 1})][::order]
    arithmetic = arithmetic_of(None, NUMPY, model_readout=readout, model_output_value="z")
    states = arithmetic.images(arithmetic.enter([((U, U), (3 * U, 3 * U + 9))]), [((0, 0),)])
    assert arithmetic.read_roughly(states)(0, 1).values == arithmetic.read(states)[0].values
    assert "without_symbols" not in vars(states[0].batch)
