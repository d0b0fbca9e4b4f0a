import json
import re
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest

from rncproof import load_model
from rncproof.api.requirements import vocabulary_of
from rncproof.errors import InputError
from rncproof.network.file import (
    model_document,
    model_from_document,
    model_text,
    parse_model,
)
from rncproof.network.model import Argmax, Bits

CASES = Path(__file__).parents[1] / "data" / "cases"
ABSENT = object()

TEXT = """{
  "format": "rncproof-model/1",
  "inputs": ["u1"],
  "alphabet": {"{p,q}": [0.1], "κ\\ud800": [["-1/3", 1e2000]]},
  "state": {"x": -1},
  "step": [
    {"name": "h", "bias": [1, "0.5"], "weights": {"u1": 0}},
    {"name": "x'", "activation": "tanh", "bias": -6, "weights": {"x": 4, "h": 6}}
  ],
  "readout": [{"name": "y"}],
  "output": {"value": "x", "thresholds": [0, 1], "labels": ["0", "", "0"]},
  "prefix": [[1]],
  "suffix": [[2.5]],
  "assumptions": ["No dropout."]
}"""


def edited(path, value):
    document = json.loads(TEXT, parse_float=str)
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("/"))
    target = document
    for key in parents:
        target = target[key]
    if value is ABSENT:
        del target[last]
    else:
        target[last] = value
    return document


def test_numbers_are_exact_and_defaults_apply():
    model = parse_model(TEXT)
    assert model.midpoint("{p,q}") == (Fraction(1, 10),)
    assert model.step[0].biases == (1, Fraction(1, 2))
    (y,) = model.readout
    assert (y.activation, y.bias, y.weights) == ("linear", 0, {})


@pytest.mark.parametrize("output", [None, Argmax({"a": "x", "b": "y"}), Bits(("x", "y"))])
def test_written_models_read_back(output):
    model = parse_model(TEXT)
    model = replace(model, output=output or model.output)
    assert parse_model(model_text(model).encode()) == model
    assert json.loads(model_text(model)) == model_document(model)
    line = '    {"name": "h", "activation": "linear", "bias": [1, "0.5"], "weights": {"u1": 0}},'
    assert line in model_text(model).splitlines()


def test_all_cases_read_back():
    paths = [path for path in CASES.glob("*.json") if ".spec." not in path.name]
    assert paths
    for path in paths:
        model = load_model(path)
        assert parse_model(json.dumps(model_document(model), sort_keys=True)) == model


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("format", ABSENT, "is not a model"),
        ("format", "rncproof-automaton/1", "is a specification"),
        ("format", "rncproof-model/4", 'format: expected "rncproof-model/3"'),
        ("inputs", ABSENT, 'the key "inputs" is missing'),
        ("readouts", [], 'readouts: unknown key; did you mean "readout"?'),
        ("readout", None, "readout: expected a list, found null"),
        ("inputs/0", "", "inputs[0]: a name must be"),
        ("inputs/0", "x", 'state.x: the name "x" is already used at inputs[0]'),
        ("alphabet", {}, "alphabet: needs at least one letter"),
        ("alphabet", {"": [0]}, "alphabet: a letter must be"),
        ("alphabet/{p,q}", [0, 1], 'alphabet["{p,q}"]: has 2 values, but the model has 1 input'),
        ("alphabet/a", [[1, 0]], "alphabet.a[0]: the low end 1 is above the high end 0"),
        ("alphabet/a", [[1]], "alphabet.a[0]: an interval is [low, high]"),
        ("state", {}, "state: needs at least one"),
        ("state/x", True, "state.x: expected a number, found true"),
        ("state/x", float("nan"), 'state.x: "nan" is not a number'),
        ("state/z", 0, 'state.z: no step unit "z\'"'),
        ("step/1/activation", "Tanh", 'step[1].activation: "Tanh" is not one of'),
        ("step/1/bias", [[1]], "step[1].bias[0]: expected a number, found a list"),
        (
            "step/1/weights/u11",
            0,
            'step[1].weights.u11: no input, state or unit is named "u11"; did you mean "u1"?',
        ),
        ("step/0/weights/x'", 1, "step[0].weights.x': \"x'\" cannot be read here"),
        ("step/0/weights/h", 1, 'step[0].weights.h: "h" cannot be read here'),
        (
            "step/0/bias",
            [f"1/{10**1900 + i}" for i in range(9)],
            "step[0]: the common denominator is past the limit",
        ),
        ("readout/0/weights", {"u1": 1}, 'readout[0].weights.u1: "u1" cannot be read here'),
        ("output/value", "x'", 'output.value: "x\'" cannot be read here'),
        ("output/thresholds", [1, 1], "output.thresholds[1]: thresholds must increase"),
        ("output/thresholds", ABSENT, 'output: the key "thresholds" is missing'),
        ("output/labels", ["0"], "output.labels: has 1 label, but needs 3"),
        ("output/labels/0", 0, "output.labels[0]: expected a string"),
        ("output/bits", ["x"], "output: needs exactly one of"),
        ("output", {"bits": []}, "output.bits: needs at least one"),
        ("output", {"argmax": {}}, "output.argmax: needs at least one"),
        ("output", {"argmax": {"a": "z"}}, "output.argmax.a: no input, state or unit"),
        ("prefix/0", [], "prefix[0]: has 0 values"),
        ("suffix/0/0", [0, 1], "suffix[0][0]: expected a number"),
        ("assumptions", "none", "assumptions: expected a list"),
    ],
)
def test_a_fault_names_file_place_and_cause(path, value, message):
    with pytest.raises(InputError, match="^" + re.escape(f"m.json: {message}")):
        model_from_document(edited(path, value), "m.json")


def test_any_value_anywhere_is_read_or_refused():
    def paths(node, path):
        if isinstance(node, (dict, list)):
            for key in node if isinstance(node, dict) else range(len(node)):
                yield f"{path}{key}"
                yield from paths(node[key], f"{path}{key}/")

    for path in paths(json.loads(TEXT), ""):
        for value in (ABSENT, None, True, 1, "", "x", [], [[]], {}, {"x": {}}):
            try:
                model = model_from_document(edited(path, value))
            except InputError:
                continue
            assert parse_model(model_text(model)) == model


def test_a_model_made_in_python_is_validated():
    model = parse_model(TEXT)
    with pytest.raises(InputError, match=r"state: 0\.1 is not exact"):
        replace(model, state={"x": 0.1})
    with pytest.raises(InputError, match=r"step\[0\]\.weights\.h"):
        replace(model, step=model.step[::-1])


def test_has_label():
    model = parse_model(TEXT)
    assert [vocabulary_of(model).has_label(label) for label in ("0", "", "1")] == [
        True,
        True,
        False,
    ]
    argmax = replace(model, output=Argmax({"a": "x"}))
    assert [vocabulary_of(argmax).has_label(label) for label in "ax"] == [True, False]
    bits = replace(model, output=Bits(("x",) * 100))
    assert [vocabulary_of(bits).has_label(label * 50) for label in ("01", "0", "02")] == [
        True,
        False,
        False,
    ]
