import json
from dataclasses import replace

import pytest

import rncproof
from rncproof.errors import InputError
from rncproof.network.file import model_document, model_from_document, model_text, parse_model
from rncproof.network.signals import SignalAlphabet


def monitor(**changes):
    """`move` has never been on without `shut`."""
    document = {
        "format": "rncproof-model/2",
        "signals": ["shut", "move"],
        "state": {"x": -1},
        "step": [
            {"name": "g", "activation": "relu", "weights": {"move": 1, "shut": -1}},
            {"name": "x'", "activation": "tanh", "weights": {"x": 4, "g": 8}},
        ],
        "readout": [{"name": "ok", "weights": {"x": -1}}],
        "output": {"bits": ["ok"]},
    }
    return model_from_document(document | changes)


def test_the_letters_are_the_sets_of_signals():
    model = monitor()
    assert model.inputs == model.signals == ("shut", "move")
    assert model.letters == ("{}", "{shut}", "{move}", "{move,shut}")
    assert model.midpoint("{move}") == (0, 1)
    assert rncproof.run(model, "{} {shut,move}^5") == "1"
    assert rncproof.run(model, "{move} {}^5") == "0"


def test_the_file_keeps_the_signals():
    model = monitor()
    assert parse_model(model_text(model)) == model
    assert json.loads(model_text(model))["signals"] == list(model.signals)
    assert replace(model, alphabet=SignalAlphabet(["move", "shut"])) != model


def test_many_signals_are_never_listed():
    model = monitor(signals=["shut", "move", *(f"s{i}" for i in range(98))])
    assert "100 signals" in repr(model)
    assert "alphabet" not in model_document(model)
    assert rncproof.run(model, "{s97,move}") == "0"
    with pytest.raises(InputError, match="has 100 signals, and this lists every set"):
        _ = model.letters


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "rncproof-model/1"}, "signals: needs"),
        ({"alphabet": {"a": [0, 0]}}, "only one of them"),
        ({"signals": ["move", "move"]}, '"move" is given twice'),
        ({"signals": ["move", "a,b"]}, "has a comma"),
        ({"signals": ["move", ""]}, "not empty"),
        ({"signals": None}, "signals: expected a list"),
        ({"inputs": ["shut", "move", "third"]}, "signals: has 2 values, but the model has 3"),
    ],
)
def test_faults_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        monitor(**changes)


@pytest.mark.parametrize(
    ("word", "message"),
    [("{mvoe}", 'no signal "mvoe"; did you mean "move"'), ("move", "between braces")],
)
def test_a_wrong_letter_is_explained(word, message):
    with pytest.raises(InputError, match=message):
        rncproof.run(monitor(), word)
