"""`product` and `mix` units."""

import random
from dataclasses import replace
from fractions import Fraction as F
from itertools import product

import numpy as np
import pytest

from rncproof.errors import InputError, UndecidedError
from rncproof.network.arrays import as_bounds
from rncproof.network.domains.floats import Boxes
from rncproof.network.domains.intervals import IntervalDomain, Intervals
from rncproof.network.dynamics import Dynamics, Tolerance, whole_letters
from rncproof.network.file import model_document, model_from_document, model_text, parse_model
from rncproof.network.margins import OutputMargins
from rncproof.network.model import OPERAND_COUNTS, Argmax, Thresholds
from rncproof.network.runs import run
from rncproof.network.structure import structure
from rncproof.words import Power
from tests.network import models


def document(*step, version=2, start="1/2"):
    return {
        "format": f"rncproof-model/{version}",
        "inputs": ["u"],
        "alphabet": {"a": [3]},
        "state": {unit["name"][:-1]: start for unit in step if unit.get("name", "").endswith("'")},
        "step": list(step),
        "output": {"bits": ["x"]},
    }


SQUARE = {"name": "x'", "product": ["x", "x"]}


def test_a_gate_is_written_as_it_was_read():
    gated = model_from_document(document(SQUARE))
    assert model_document(gated)["step"] == [SQUARE]
    assert parse_model(model_text(gated)) == gated
    assert repr(gated) == "<Model: 1 letter, 1 state, 1 step unit, 0 readout units>"


@pytest.mark.parametrize(
    ("unit", "version", "message"),
    [
        (SQUARE, 1, r'step\[0\].product: needs "format": "rncproof-model/2"'),
        (SQUARE | {"bias": 1}, 2, r"step\[0\].bias: a product unit has only"),
        (SQUARE | {"mix": ["x"] * 3}, 2, r"step\[0\].mix: a product unit has only"),
        ({"name": "x'", "mix": ["x", "u"]}, 2, r"step\[0\].mix: has 2 names, but needs 3"),
        ({"name": "x'", "product": "xx"}, 2, "expected a list"),
        ({"name": "x'", "product": ["x", 2]}, 2, r"product\[1\]: expected a string"),
        ({"name": "x'", "product": ["x", "x'"]}, 2, r"product\[1\]: .* cannot be read here"),
        ({"name": "x'", "prodct": ["x", "x"]}, 2, 'did you mean "product"'),
        ({"product": ["x", "x"]}, 2, 'the key "name" is missing'),
    ],
)
def test_refused_gates(unit, version, message):
    with pytest.raises(InputError, match=message):
        model_from_document(document(unit, version=version))


def test_a_gated_network_is_no_cascade():
    shape = structure(model_from_document(document(SQUARE)))
    assert (shape.order, shape.is_rnc_plus) == (None, False)
    assert shape.reason == "it has gates, such as the product unit x'"


def test_like_gates_share_an_operation():
    step = ({"name": x + "'", "product": [x, "u"]} for x in "xyz")
    (operation,) = model_from_document(document(*step)).step_program.operations
    assert [operand.flat.tolist() for operand in operation.operands] == [[0, 1, 2], [3, 3, 3]]


@pytest.mark.parametrize("kind", OPERAND_COUNTS)
def test_an_enclosure_is_the_hull_of_the_corners(kind):
    rng = random.Random(0)
    for _ in range(200):
        scaled = [
            (*sorted(rng.choices(range(-9, 10), k=2)), rng.choice([1, 3, 4]))
            for _ in range(OPERAND_COUNTS[kind])
        ]
        box = [(F(low, scale), F(high, scale)) for low, high, scale in scaled]
        corners = [models.GATES[kind](*corner) for corner in product(*box)]
        exact = getattr(IntervalDomain(64), kind)(*(Intervals.of([ends]) for ends in box))
        [(low, high)] = exact.fractions()
        assert 0 <= min(corners) - low < F(1, 2**64) > high - max(corners) >= 0
        bounds = getattr(Boxes(), kind)(*(np.array([high, -low], float) for low, high in box))
        assert bounds == pytest.approx([max(corners), -min(corners)])


@pytest.mark.parametrize(
    ("gate", "error"),
    [({"product": ["u", "x"]}, 2**-21 * 3 * 2), ({"mix": ["u", "x", "u"]}, 2**-20 * 4 * 5)],
)
def test_float32_widens_a_gate_by_a_little_more_than_its_bound(gate, error):
    model = model_from_document(document({"name": "x'", **gate}))
    exact, wide = (
        Dynamics(model, whole_letters(model), Tolerance(float32=flag)).image(
            np.array([[1.0, 2.0]]), np.array([0])
        )
        for flag in (False, True)
    )
    assert np.all((error < wide - exact) & (wide - exact < 1.02 * error))


@pytest.mark.parametrize("seed", range(20))
def test_runs_and_margins_agree_with_the_meaning(seed):
    rng = random.Random(seed)
    model = models.random_model(rng, gated=True)
    word, name = rng.choices(model.letters, k=2), model.output.sources[0]
    vectors = [model.midpoint(letter) for letter in word]
    value = models.true_values(model, vectors)[0]
    for offset, label in ((-1e-9, "above"), (1e-9, "below")):
        cut = Thresholds(name, (F(value + offset * (1 + abs(value))),), ("below", "above"))
        assert run(replace(model, output=cut), tuple(map(Power, word))).label == label

    pair = replace(model, output=Argmax({"a": name, "b": model.output.sources[-1]}))
    start = np.array([[float(model.state[x]) for x in model.coordinates]])
    first, second = models.true_values(replace(pair, prefix=()), [])
    margins, label = OutputMargins(pair, ["a"]), np.array([0])
    assert margins.margins(start, label) == pytest.approx([first - second])
    assert margins.box_margins(as_bounds(start) + 0.1, label) <= first - second + 1e-12


def test_repeated_squaring_is_given_up():
    with pytest.raises(UndecidedError, match="grows past"):
        run(model_from_document(document(SQUARE, start=2)), (Power("a", 100),))
