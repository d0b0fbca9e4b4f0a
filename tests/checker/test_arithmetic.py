import random
from contextlib import nullcontext
from fractions import Fraction
from itertools import product

import pytest
from flint import arb, ctx

from rncproof.checker import Rejected, Unreadable
from rncproof.checker.curves import CURVES
from rncproof.checker.outputs import judge_of
from tests.checker.builders import HALVER, VERSION_3, Network, edit, flat, unit


@pytest.fixture(autouse=True)
def fine_arb(monkeypatch):
    monkeypatch.setattr(ctx, "prec", 1000)


def reference(units, values, float32):
    """Section 5 in fractions, without rounding, for linear and relu units."""
    for u in units:
        terms = [(b, (1, 1)) for b in u["bias"] if b]
        terms += [(w, values[s]) for s, w in u["weights"].items() if w]
        low, high = (sum(pick(w * s[0], w * s[1]) for w, s in terms) for pick in (min, max))
        if float32:
            sizes, k = [(abs(w), max(map(abs, s))) for w, s in terms], len(terms) + 4
            error = sum(w * s for w, s in sizes) * Fraction(k, 2**24 - k)
            error += Fraction(sum(w + s + 2 for w, s in sizes), 2**124)
            low, high = low - error, high + error
        values[u["name"]] = (
            (max(low, 0), max(high, 0)) if u["activation"] == "relu" else (low, high)
        )
    return values


@pytest.mark.parametrize("float32", [False, True])
def test_images_follow_the_formulas(float32):
    rng = random.Random(0)

    def number():
        return Fraction(rng.randint(-9, 9), rng.choice([1, 3, 7, 10, 64]))

    for _ in range(40):
        sources, units = ["u", "x", "y"], []
        for name in ["g", "x'", "h", "y'"]:
            weights = {s: number() for s in rng.sample(sources, rng.randint(0, 3))}
            units.append(unit(name, weights, rng.choice(["linear", "relu"]), [number(), number()]))
            sources.append(name)
        values = {name: sorted([number(), number()]) for name in "uxy"}
        changes = {
            "model.step": units,
            "model.state.y": 0,
            "model.alphabet.a": [values["u"]],
            "coordinates": ["y", "x"],
            "precision": 200,
            "options.float32": float32,
            "invariant.boxes.0.bounds": [values["y"], values["x"]],
        }
        network = Network(edit(HALVER, changes))
        image = network.image(network.box(values["y"] + values["x"]), network.box(values["u"]))
        true = reference(units, values, float32)
        for end, exact, sign in zip(image, true["y'"] + true["x'"], [-1, 1] * 2, strict=True):
            excess = sign * (Fraction(end, network.scale) - exact) * 2**200
            assert 0 <= excess < (10_000 if float32 else 1)


@pytest.mark.parametrize("p", [8, 64])
def test_float32_widens_curves(p):
    changes = {"model.step": [unit("x'", {}, "tanh")], "options.float32": True, "precision": p}
    network = Network(edit(HALVER, changes))
    blur = network.scale >> min(p, 20)
    assert network.image((0, 0), (0, 0)) == (-blur, blur)


@pytest.mark.parametrize("w", [Fraction(1, 2), Fraction(-1, 2)], ids=str)
def test_a_weight_of_the_least_size_has_a_sign(w):
    """Over the denominators of this sum, a state's weight is the integer 1 or −1."""
    network = Network(edit(HALVER, {"model.step": [unit("x'", {"x": w})]}))
    assert network.image(network.box((0, 2)), (0, 0)) == network.box(sorted((0, 2 * w)))


def test_relu_and_the_limit_on_size_are_exact():
    network = Network(edit(HALVER, {"model.step": [unit("x'", {"x": 1})]}))
    edge = network.scale << 32768
    assert network.image((1 - edge, edge - 1), (0, 0)) == (1 - edge, edge - 1)
    for box in (-edge, 0), (0, edge):
        with pytest.raises(Unreadable, match=r"^limit: "):
            network.image(box, (0, 0))
    network = Network(edit(HALVER, {"model.step": [unit("x'", {"x": 1}, "relu")]}))
    assert network.image((-1, 1), (0, 0)) == (0, 1)


@pytest.mark.parametrize("extra", [0, 1])
def test_float32_refuses_a_sum_of_too_many_terms(extra, monkeypatch):
    """Reading a real one would take a minute."""
    monkeypatch.setattr("rncproof.checker.float32.roundings", lambda _: 2**22 + extra)
    with pytest.raises(Rejected, match=r"^float32: ") if extra else nullcontext():
        Network(edit(HALVER, {"options.float32": True}))


def test_float32_errors_are_rounded_up():
    """At one bit of precision every error is less than the last place."""
    for step in (unit("x'", {"x": 1}), unit("x'", {"u": 1}, bias=1)):
        changes = {"model.step": [step], "options.float32": True, "precision": 1}
        network = Network(edit(HALVER, changes))
        one = network.scale
        low, high = network.image((one, one), (0, 0))
        assert low < one < high
        assert network.start() == (one - 1, one + 1)
    flushed = Network(edit(HALVER, changes | {"model.step": [unit("x'", {"x": 1})]}))
    assert flushed.image((0, 0), (0, 0)) == (-one // 2, one // 2)


@pytest.mark.parametrize("x", [0, 3, -3])
def test_float32_widens_the_start(x):
    changes = {"model.state.x": x, "options.float32": True, "precision": 200}
    network, error = Network(edit(HALVER, changes)), clearance(abs(x))
    assert network.start() == network.box((x - error, x + error))


def clearance(size):
    return Fraction(size, 2**22) + Fraction(1, 2**124)


def slacks_for(label, model, values, float32):
    """Each inequality that `label` needs: its slack, by the formulas of section 5."""
    output, units = model["output"], {u["name"]: u for u in model["readout"]}
    wide = reference(model["readout"], dict(values), float32)

    def size(name):
        return max(map(abs, wide[name]))

    def clear(size):
        return clearance(size) if float32 else 0

    def least_difference(a, b):
        if a == b:
            return 0
        if not all(x in units and units[x]["activation"] == "linear" for x in (a, b)):
            return wide[a][0] - wide[b][1]
        p, q = units[a], units[b]
        weights = {s: p["weights"].get(s, 0) - q["weights"].get(s, 0) for s in wide}
        joint = unit("", weights, bias=[sum(p["bias"]) - sum(q["bias"])])
        errors = sum(reference([u], dict(wide), False)[u["name"]][0] for u in (p, q))
        errors -= wide[a][0] + wide[b][0]
        return reference([joint], dict(wide), False)[""][0] - errors

    if "argmax" in output:
        a, others = output["argmax"][label], [b for k, b in output["argmax"].items() if k != label]
        return [least_difference(a, b) - clear(size(a) + size(b)) for b in others]
    if "bits" in output:
        pairs = zip(output["bits"], label, strict=True)
        return [(wide[x][0] if bit == "1" else -wide[x][1]) - clear(0) for x, bit in pairs]
    (low, high), cuts, i = wide[output["value"]], output["thresholds"], int(label)
    below = [low - t - clear(abs(t)) for t in cuts[:i][-1:]]
    return below + [t - high - clear(abs(t)) for t in cuts[i:][:1]]


@pytest.mark.parametrize("float32", [False, True])
def test_outputs_follow_the_formulas(float32):
    rng, decided = random.Random(0), 0

    def number():
        return Fraction(rng.randint(-99, 99), rng.choice([29, 31, 37]))

    for trial in range(60):
        sources, readout = ["x"], []
        for name in "pqr":
            weights = {s: number() for s in rng.sample(sources, rng.randint(1, len(sources)))}
            activation = rng.choice(["linear", "linear", "relu"])
            readout.append(unit(name, weights, activation, [number(), number()]))
            sources.append(name)
        names, cuts = rng.sample(sources, 3), sorted({number(), number(), number()})
        digits = [*"0123"][: len(cuts) + 1]
        output, labels = [
            ({"argmax": dict(zip("012", names, strict=True))}, "012"),
            ({"bits": names[:2]}, ["00", "01", "10", "11"]),
            ({"value": names[0], "thresholds": cuts, "labels": digits}, digits),
        ][max(trial % 4 - 1, 0)]
        box = [low := number(), low + abs(number()) / 4]
        changes = {
            "model.readout": readout,
            "model.output": output,
            "precision": 200,
            "options.float32": float32,
            "invariant.boxes.0.bounds": [box],
        }
        network, model = Network(edit(HALVER, changes)), {"readout": readout, "output": output}
        reading, judge = network.reading(network.box(box)), judge_of(network.model.output, float32)
        for label in labels:
            true, found = (
                slacks_for(label, model, {"x": box}, float32),
                judge.meeting(reading, [label]),
            )
            assert (min(true) > 0) == (found is not None)
            for ours, exact in zip(found, true, strict=True) if found else ():
                assert 0 <= exact - Fraction(*ours) <= Fraction(1000 * float32, 2**200)
            decided += found is not None
    assert 20 < decided < 60


def true_output(output, point):
    if "argmax" in output:
        winners = [str(i) for i, value in enumerate(point) if value == max(point)]
        return winners[0] if len(winners) == 1 else None
    if "bits" in output:
        return None if 0 in point[:2] else "".join(str(int(value > 0)) for value in point[:2])
    cuts = output["thresholds"]
    return None if point[0] in cuts else str(sum(point[0] > cut for cut in cuts))


@pytest.mark.parametrize(
    ("output", "width"),
    [
        ({"value": "x", "thresholds": [-1, 1], "labels": [*"012"]}, 1),
        ({"bits": ["x", "y"]}, 2),
        ({"argmax": {"0": "x", "1": "y", "2": "z"}}, 3),
        ({"argmax": {"0": "+x", "1": "+y", "2": "+z"}}, 3),
    ],
    ids=["value", "bits", "argmax", "linear argmax"],
)
def test_ties_are_exact(output, width):
    """A box gets an output, or "no output", exactly when all of its points have that one."""
    changes = {
        "model.state": dict.fromkeys("xyz", 0),
        "model.step": [unit(f"{x}'", {}) for x in "xyz"],
        "model.readout": [unit(f"+{x}", {x: 1}) for x in "xyz"],
        "model.output": output,
        "coordinates": [*"xyz"],
        "invariant.boxes.0.bounds": [[0, 0]] * 3,
    }
    network = Network(edit(HALVER, changes))
    intervals = [(1, 1), (1, 2), (0, 1), (-1, 2)] + [(-1, -1), (-1, 1), (0, 0)] * (width < 3)
    for box in product(*[intervals] * width, *[[(0, 0)]] * (3 - width)):
        grid = product(*((low, (low + high) / 2, high) for low, high in box))
        true = {true_output(output, point) for point in grid}
        shown = judge_of(network.model.output, False).shown(network.reading(network.box(flat(box))))
        assert shown is None if len(true) > 1 else {shown.label} == true


def image_of_one_unit(activation, inputs, **changes):
    """Of x′ = activation(u), in last places."""
    step = {"model.step": [unit("x'", {"u": 1}, activation)], "model.alphabet.a": [inputs]}
    network = Network(edit(HALVER, step | changes))
    image = network.image(network.start(), network.box(flat(network.model.alphabet["a"])))
    return [Fraction(end << network.precision, network.scale) for end in image]


def test_sigmoid_takes_each_end_outward():
    low, high = image_of_one_unit("sigmoid", [-1, 2])
    true_low, true_high = (2**64 / (1 + arb(-x).exp()) for x in (-1, 2))
    assert true_low - 2 < int(low) < true_low and true_high < int(high) < true_high + 2


@pytest.mark.parametrize(
    ("curve", "x", "value", "allowance"),
    [
        ("relu", 0, 0, 0),
        ("sigmoid", 0, 1 / 2, 1),
        ("erf", 0, 0, 1),
        ("exp", 0, 1, 2),
        ("square", 3, 9, 10),
    ],
)
def test_float32_widens_each_curve_by_its_allowance(curve, x, value, allowance):
    bare = VERSION_3 | {"model.step": [unit("x'", {}, curve, x)], "options.float32": True}
    low, high = (Fraction(end, 2**64) for end in image_of_one_unit(curve, [0, 0], **bare))
    of_sum = Fraction(2 * x * x * 5, 2**24) + Fraction(1, 2**32)  # What the sum's error adds.
    for reach in Fraction(value) - low, high - Fraction(value):
        assert 0 <= reach - Fraction(allowance, 2**20) <= of_sum


def test_relu_keeps_the_least_positive_number():
    assert CURVES["relu"].enclose(((1, 1), (-1, -1)), 1, 1) == (((1, 1), (0, 0)), 1)
