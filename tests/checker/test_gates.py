import itertools
import random
from fractions import Fraction

import pytest

from rncproof.checker import Rejected
from tests.checker.builders import (
    CASCADE,
    DROP,
    HALVER,
    LEAK,
    ULP,
    VERSION_2,
    Network,
    edit,
    flat,
    outcome,
    table,
    unit,
    word,
)

Z, K = unit("z", {"u": 1}), unit("k", {}, bias=2)
# With z in [1/2, 1], x′ = z·x + (1 − z)·2 keeps x in [1, 2]. As two products it would not.
MIXER = edit(HALVER, VERSION_2 | {"model.step": [Z, K, {"name": "x'", "mix": ["z", "x", "k"]}]})
# x′ = u·x maps [0, 2] onto itself.
FADER = edit(
    MIXER,
    {
        "model.step": [{"name": "x'", "product": ["u", "x"]}],
        "model.output.thresholds": [-1],
        "invariant.boxes.0.bounds": [[0, 2]],
    },
)
FADED = edit(
    FADER,
    {
        "verdict": "refuted",
        "invariant": DROP,
        "model.output.thresholds": ["1/2"],
        "words": [word(("a", 3))],
    },
)
BOX, SQUARE = "invariant.boxes.0.bounds", {"name": "y", "product": ["x", "x"]}
FLOAT = {"options.float32": True}


@table(
    {
        "mix": (MIXER, {}, "proved"),
        "mix, a last place short": (MIXER, {BOX: [[1, 2 - ULP]]}, "step"),
        "gate past 1": (MIXER, {"model.alphabet.a": [[0, 1 + ULP]]}, "step"),
        "gate down to 0": (MIXER, {"model.alphabet.a": [[0, 1]]}, "proved"),
        "gate below 0": (MIXER, {"model.alphabet.a": [[-ULP, 1]]}, "step"),
        "mix in float32": (MIXER, FLOAT | {BOX: [["0.9", 3]]}, "step"),
        "with room": (
            MIXER,
            FLOAT | {BOX: [["0.9", 3]], "model.alphabet.a": [[0, "0.9"]]},
            "proved",
        ),
        "product": (FADER, {}, "proved"),
        "product, a last place short": (FADER, {BOX: [[ULP, 2]]}, "step"),
        "negative factor": (FADER, {"model.alphabet.a": [[-ULP, 1]]}, "step"),
        "a repeated operand chooses anew": (
            FADER,
            {BOX: [[-1, 1]], "model.readout": [SQUARE], "model.output.value": "y"},
            "output",
        ),
        "gate in the readout": (
            FADER,
            {"model.readout": [SQUARE], "model.output.value": "y"},
            "proved",
        ),
        "refutation": (FADED, {}, "refuted"),
        "one letter short": (FADED, {"words.0.0.count": 2}, "witness"),
        "cascade with a gate": (
            CASCADE,
            VERSION_2 | {"model.step": [SQUARE, *CASCADE["model"]["step"]]},
            "structure",
        ),
        "version 2 that needs nothing": (LEAK, VERSION_2, "refuted"),
        "model of version 1": (MIXER, {"model.format": "rncproof-model/1"}, "shape"),
        "certificate of version 1": (MIXER, {"format": "rncproof-certificate/1"}, "shape"),
        "three factors": (FADER, {"model.step.0.product": ["u", "x", "x"]}, "shape"),
        "two to mix": (MIXER, {"model.step.2.mix": ["z", "x"]}, "shape"),
        "reads itself": (FADER, {"model.step.0.product.0": "x'"}, "shape"),
        "number as operand": (FADER, {"model.step.0.product.0": 1}, "shape"),
        "gate with a bias": (FADER, {"model.step.0.bias": 0}, "shape"),
        "both kinds": (FADER, {"model.step.0.mix": ["u", "x", "x"]}, "shape"),
        "readout reads an input": (
            FADER,
            {"model.readout": [{"name": "y", "product": ["u", "x"]}]},
            "shape",
        ),
    }
)
def test_near_misses(certificate, expected):
    assert outcome(certificate) == expected


@pytest.mark.parametrize(
    "gate", [{"mix": ["z", "k", "x"]}, {"mix": ["u", "x", "k"]}, {"product": ["z", "x"]}]
)
def test_operands_are_compared(gate):
    assert outcome(MIXER, model=MIXER["model"]) == "proved"
    other = edit(MIXER["model"], {"step.2": {"name": "x'"} | gate})
    assert outcome(MIXER, model=other) == "binding"


def test_a_model_is_the_same_in_either_version():
    assert outcome(edit(HALVER, VERSION_2), model=HALVER["model"]) == "proved"


def enclosure(kind, ends, float32, precision=200):
    """Of a gate on inputs, which are the last of z, a and b."""
    names = ["z", "a", "b"][-len(ends) :]
    changes = {
        "model.inputs": names,
        "model.alphabet.a": ends,
        "model.step": [{"name": "x'", kind: names}],
        "options.float32": float32,
        "precision": precision,
    }
    network = Network(edit(FADER, changes))
    inputs = network.box(flat(network.model.alphabet["a"]))
    return [Fraction(end, network.scale) for end in network.image(network.start(), inputs)]


FORMULAS = {
    "product": (2, lambda a, b: a * b, lambda a, b: a * b / 2**21 + (a + b + 2) / 2**124),
    "mix": (
        3,
        lambda z, a, b: z * a + (1 - z) * b,
        lambda z, a, b: (1 + z) * (a + b) / 2**20 + (z + a + b + 2) / 2**122,
    ),
}


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("kind", FORMULAS)
def test_enclosures_are_those_of_the_page(kind, float32):
    arity, value, error = FORMULAS[kind]
    rng, last_place = random.Random(1), Fraction(1, 2**200)
    for _ in range(25):
        ends = [sorted(Fraction(rng.randint(-30, 30), 7) for _ in "lh") for _ in range(arity)]
        values = [value(*corner) for corner in itertools.product(*ends)]
        room = error(*(max(-low, high) for low, high in ends)) if float32 else 0
        low, high = enclosure(kind, ends, float32)
        assert 0 <= min(values) - room - low < last_place
        assert 0 <= high - max(values) - room < last_place


@pytest.mark.parametrize(
    ("kind", "operands"),
    [("product", [-(2**63), 2**63]), ("mix", [1 - 2**63, 2**62, 1 - 2**62])],
)
def test_overflow(kind, operands):
    with pytest.raises(Rejected, match="float32"):
        enclosure(kind, [[x, x] for x in operands], True)
    operands = [operands[0] + 1, *operands[1:]]
    low, high = enclosure(kind, [[x, x] for x in operands], True)
    assert low < FORMULAS[kind][1](*operands) < high


@pytest.mark.parametrize("position", range(3))
def test_each_operand_is_compared(position):
    proof = edit(HALVER, VERSION_2 | {"model.format": "rncproof-model/2"})
    proof["model"]["readout"] = [unit("y", {}), {"name": "z", "mix": ["x", "x", "x"]}]
    other = edit(proof["model"], {f"readout.1.mix.{position}": "y"})
    assert (outcome(proof), outcome(proof, model=other)) == ("proved", "binding")


def test_the_least_product_is_rounded_up():
    step = [{"name": "a", "product": ["u", "u"]}, {"name": "x'", "product": ["a", "a"]}]
    changes = {"model.step": step, "model.alphabet.a": ["1/8"], "precision": 4}
    network = Network(edit(FADER, changes))
    assert network.image(network.start(), (2, 2)) == (0, 1)  # In sixteenths.


def test_gates_whose_first_operands_come_from_different_layers():
    gates = [{"name": name, "product": [first, "x"]} for name, first in (("a", "u"), ("b", "k"))]
    step = [K, *gates, unit("x'", {"a": 1, "b": 10})]
    network = Network(edit(HALVER, VERSION_2 | {"model.step": step}))
    assert network.image(network.box([3, 3]), network.box([1, 1])) == network.box([63, 63])


@pytest.mark.parametrize("large", ["y", "z"])
@pytest.mark.parametrize(("float32", "expected"), [(True, "float32"), (False, "limit")])
def test_one_large_unit_of_a_layer_is_enough(large, float32, expected):
    """In float32 it overflows at once. Otherwise it is squared until it is past the limit."""
    step, names = [unit(y, {"x": 2**125 if y == large else 0.5}) for y in "yz"], "yz"
    for i in range(0 if float32 else 12):
        step += [{"name": f"{y}{i}", "product": [x, x]} for y, x in zip("yz", names, strict=True)]
        names = f"y{i}", f"z{i}"
    changes = {"model.step": step + HALVER["model"]["step"], "options.float32": float32}
    changes["invariant.boxes.0.bounds"] = [["0.9", "2.1"]]
    assert outcome(edit(HALVER, VERSION_2 | changes)) == expected
