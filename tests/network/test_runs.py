import random
from dataclasses import replace
from fractions import Fraction as F
from pathlib import Path

import mpmath
import pytest

from rncproof import load_model
from rncproof.errors import InputError, UndecidedError
from rncproof.network import runs
from rncproof.network.model import Argmax, Bits, Model, Thresholds, Unit
from rncproof.network.runs import Run, enclose_unit, run
from rncproof.words import Group, Power, steps

CASES = Path(__file__).parents[1] / "data" / "cases"
ACTIVATIONS = {
    "tanh": mpmath.tanh,
    "sigmoid": mpmath.sigmoid,
    "relu": lambda x: max(x, 0),
    "linear": lambda x: x,
}


def real(value):
    return mpmath.mpf(value.numerator) / value.denominator


def unit(name, activation="linear", bias=0, **weights):
    return Unit(name, activation, (F(bias),), {source: F(w) for source, w in weights.items()})


def cut_at(threshold, value="x"):
    return Thresholds(value, (F(threshold),), ("below", "above"))


def network(*step, start=0, readout=(), output=None):
    alphabet = {"a": ((F(0), F(0)),), "b": ((F(1), F(1)),)}
    state = {u.name[:-1]: F(start) for u in step if u.name.endswith("'")}
    return Model(("u",), alphabet, state, step, readout, output or cut_at(0))


def simulate(model, word):
    """The final states and readout units, by mpmath."""

    def evaluate(units, values):
        for u in units:
            total = real(u.bias) + sum(real(w) * values[s] for s, w in u.weights.items())
            values[u.name] = ACTIVATIONS[u.activation](total)
        return values

    state = {name: real(value) for name, value in model.state.items()}
    moves = [(power.input or model.midpoint(power.letter), power.noise) for power in steps(word)]
    moves = [(v, None) for v in model.prefix] + moves + [(v, None) for v in model.suffix]
    for vector, noise in moves:
        inputs = dict(zip(model.inputs, map(real, vector), strict=True))
        values = evaluate(model.step, state | inputs)
        shifts = zip(model.coordinates, noise or [0] * len(state), strict=True)
        state = {name: values[name + "'"] + real(shift) for name, shift in shifts}
    return evaluate(model.readout, state)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
@pytest.mark.parametrize("precision", [1, 2, 10, 64, 300])
def test_activations_are_enclosed_tightly(activation, precision):
    rng = random.Random(precision)
    points = [F(rng.uniform(-1, 1)) * F(10) ** rng.randint(-30, 2) for _ in range(40)]
    with mpmath.workprec(2500):
        for x in (*points, F(0), F(precision), F(-precision - 1)):
            low, high = enclose_unit(unit("y", activation, x=1), {"x": (x, x)}, precision)
            assert real(low) <= ACTIVATIONS[activation](real(x)) <= real(high)
            assert high - low <= F(2, 2**precision)
            assert (low * 2**precision).denominator == (high * 2**precision).denominator == 1


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_intervals_are_enclosed_to_a_tiny_part_of_their_width(activation):
    rng, function = random.Random(0), ACTIVATIONS[activation]
    with mpmath.workprec(700):
        for _ in range(300):
            x = F(rng.uniform(-1, 1)) * F(10) ** rng.choice([-90, -30, -1, 0, 1, 2])
            width = F(1, 3 ** rng.randint(0, 200))
            low, high = enclose_unit(unit("y", activation, x=1), {"x": (x, x + width)}, 300)
            slack = real(width / 2**60 + F(2, 2**300))
            assert 0 <= function(real(x)) - real(low) <= slack
            assert 0 <= real(high) - function(real(x + width)) <= slack


def test_sums_are_exact_and_tanh_keeps_its_sign_and_range():
    values = {"x": (F(0), F(1)), "y": (F(1, 3), F(2))}
    assert enclose_unit(unit("z", "linear", 1, x=1, y=-1), values, 8) == (-1, F(5, 3))
    assert enclose_unit(unit("z", "relu", 1, x=1, y=-1), values, 8) == (0, F(5, 3))
    assert enclose_unit(unit("z", "tanh", x="1e2000"), values, 8) == (0, 1)
    assert enclose_unit(unit("z", "tanh", x="-1e-2000"), values, 8) == (F(-1, 256), 0)


@pytest.mark.parametrize("seed", range(25))
def test_random_networks_agree_with_mpmath_to_sixty_digits(seed):
    rng = random.Random(seed)

    def number():
        return F(rng.randint(-9, 9), rng.randint(7, 12))

    def random_unit(name, *sources):
        weights = {source: number() for source in sources}
        return Unit(name, rng.choice(list(ACTIVATIONS)), (number(), number()), weights)

    model = Model(
        inputs=("u",),
        alphabet={"a": ((F(-2), F(7, 3)),), "b": ((F(1, 13), F(1, 13)),)},
        state={"y": number(), "x": number()},
        step=(
            random_unit("c"),
            random_unit("h", "u", "x", "c"),
            random_unit("x'", "h", "x", "y"),
            random_unit("y'", "x'", "y", "u"),
        ),
        readout=(random_unit("r", "x", "y"), unit("s", r=1, x=2, y=3)),
        output=cut_at(0, "s"),
        prefix=((number(),),),
        suffix=((number(),),),
    )
    noisy = Power("a", 2, input=(number(),), noise=(number(), number()))
    word = (Power("b", 3), Group((Power("a"), noisy), 3), noisy)
    with mpmath.workdps(150):
        value = F(int(simulate(model, word)["s"] * 10**70), 10**70)
    for offset, label in ((F("-1e-60"), "above"), (F("1e-60"), "below")):
        assert run(replace(model, output=cut_at(value + offset, "s")), word).label == label


def test_the_leaking_latch_forgets_when_mpmath_does():
    model = load_model(CASES / "latch-leaks.json")
    words = [(Power("set"), Power("e", n)) for n in range(60)]
    labels = [run(model, word).label for word in words]
    assert labels == ["1" if simulate(model, word)["x"] > 0 else "0" for word in words]
    assert set(labels) == {"0", "1"}


def test_decimals_cancel_exactly_at_an_unstable_fixpoint():
    model = replace(load_model(CASES / "exact-decimals.json"), output=cut_at(0))
    assert run(model, (Power("e", 10**6),)) == Run(None, 64)


def test_recurring_enclosures_are_skipped(monkeypatch):
    monkeypatch.setattr(runs, "MAX_STEPS", 2000)
    flipper = network(unit("x'", "tanh", x=-4), start=1)
    for extra, label in enumerate(("above", "below")):
        assert run(flipper, (Power("a", 10**18 + extra),)).label == label
        assert run(flipper, (Group((Power("a", 3),), 10**18 + extra),)).label == label
    with pytest.raises(UndecidedError, match="2,000 steps"):
        run(network(unit("x'", x=1, bias=1)), (Power("a", 10**18),))


def test_the_precision_doubles_until_it_decides():
    model = network(unit("x'", "tanh", x=2), start="1e-100")
    word = (Power("a", 1000),)
    assert run(model, word) == Run("above", 512)
    assert run(model, word, max_precision=400) == Run("above", 400)
    with pytest.raises(UndecidedError, match="256 bits"):
        run(model, word, max_precision=256)


def test_an_enclosure_that_blew_up_can_recover():
    model = network(unit("x'", "tanh", x=2, u=-9), start="1e-100")
    assert run(model, (Power("a", 1000), Power("b"))) == Run("below", 64)


def test_a_state_that_explodes_is_given_up():
    with pytest.raises(UndecidedError, match="grows past"):
        run(network(unit("x'", x=10**100), start=1), (Power("a", 10**7),))


@pytest.mark.parametrize(
    ("output", "label"),
    [
        (Thresholds("x", (), ("only",)), "only"),
        (Thresholds("x", (F(0), F(1, 2), F(1)), tuple("abcd")), "c"),
        (cut_at("1/3", "third"), None),
        (Bits(("x", "minus")), "10"),
        (Bits(("x", "zero")), None),
        (Argmax({"a": "minus", "b": "x", "c": "zero"}), "b"),
        (Argmax({"a": "x"}), "a"),
        (Argmax({"a": "x", "b": "x", "c": "zero"}), None),
        (Argmax({"a": "zero", "b": "zero", "c": "x"}), "c"),
        (Argmax({"a": "copy", "b": "twin"}), None),
        (Argmax({"a": "copy", "b": "more"}), "b"),
    ],
)
def test_outputs_and_ties(output, label):
    readout = (
        unit("zero"),
        unit("third", bias="1/3"),
        unit("minus", x=-1),
        unit("copy", x=1),
        unit("twin", x=1),
        unit("more", x=1, bias="1e-99"),
    )
    model = network(unit("x'", "tanh", u=1), readout=readout, output=output)
    assert run(model, (Power("b"),)) == Run(label, 64)


def test_a_tie_between_irrationals_is_undecided():
    twins = unit("x'", "tanh", u=1), unit("y'", "tanh", u=1)
    with pytest.raises(UndecidedError, match="8192 bits"):
        run(network(*twins, output=Argmax({"a": "x", "b": "y"})), (Power("b"),))


@pytest.mark.parametrize(
    ("power", "message"),
    [
        (Power("sett"), '"sett" is not a letter .* did you mean "set"'),
        (Power("e", input=(F(1),)), r"u1 = 1 is outside \[-0.5, 0.5\]"),
        (Power("e", input=()), "has 0 values, but the model has 1 input"),
        (Power("e", noise=(F(0), F(0))), "has 2 values, but the model has 1 state"),
        (Power("e", -1), "cannot be negative"),
    ],
)
def test_refused_words(power, message):
    with pytest.raises(InputError, match=message):
        run(load_model(CASES / "latch-noisy-input.json"), (Group((power,), 2),))
