"""A Python value means what its caller takes it for, or is refused."""

import json
from enum import Flag
from functools import partial
from inspect import isfunction, signature
from pathlib import Path

import numpy as np
import pytest

import rncproof
from rncproof import InputError, Moore

EXAMPLES = Path(__file__).parents[2] / "examples"
LATCH, SPEC = EXAMPLES / "latch.json", EXAMPLES / "latch.dot"


@pytest.mark.parametrize(
    "change",
    [
        {"letters": {"a", "b"}},
        {"letters": {"a": 1, "b": 0}},
        {"next": [{0: 1, 1: 0}, {0: 1, 1: 1}]},
        {"next": {0: [0, 1], 1: [1, 1]}},
        {"next": [0, 1]},
        {"output": {"0", "1"}},
        {"output": {"0": "1", "1": "0"}},
    ],
)
def test_the_tables_of_an_automaton_have_an_order(change):
    tables = {"letters": "ab", "initial": 0, "next": [[0, 1], [1, 1]], "output": "01"}
    with pytest.raises(InputError, match="expected a list"):
        Moore(**tables | change)


@pytest.mark.parametrize("word", [{"set", "reset"}, {"set": 2}, None])
def test_a_word_has_an_order(word):
    with pytest.raises(InputError, match="word: expected a list"):
        rncproof.run(LATCH, word)


@pytest.mark.parametrize("claim", [{"ignore_empty": "false"}, {"exact": "no"}, {"seed": None}])
def test_an_option_of_another_type_is_refused(claim):
    with pytest.raises(InputError, match=f"{next(iter(claim))}: expected"):
        rncproof.certify(LATCH, SPEC, **claim)


@pytest.mark.parametrize(
    ("name", "value"),
    [("timeout", "60"), ("output", True), ("path", None), ("progress", True), ("executor", 2)]
    + [(switch, "false") for switch in ("float32", "float64", "stream", "vectors", "verified")],
)
def test_every_function_names_an_argument_of_the_wrong_type(name, value):
    functions = [x for x in map(partial(getattr, rncproof), rncproof.__all__) if isfunction(x)]
    taking = [x for x in functions if name in signature(x).parameters]
    assert taking
    for function in taking:
        with pytest.raises(InputError, match=f"^{name}: expected"):
            function(LATCH, **{name: value})


def test_none_is_no_timeout_unless_that_is_the_default():
    with pytest.raises(InputError, match="timeout: expected a number of seconds, not None"):
        rncproof.certify(LATCH, SPEC, timeout=None)
    assert rncproof.compile_specification(rncproof.Formula("O p"), timeout=None).neurons == 1


def test_one_value_is_no_list():
    with pytest.raises(InputError, match="letters: expected"):
        rncproof.Regex("a", 2)
    with pytest.raises(InputError, match="expected the path of a certificate, not Model"):
        rncproof.check_all(rncproof.load_model(LATCH))


def test_numpy_s_integers_are_integers():
    neuron = rncproof.describe_neuron(2, digits=np.int64(30))
    assert neuron == rncproof.describe_neuron(2, digits=30)
    result = rncproof.certify(LATCH, SPEC, max_length=np.int64(2), seed=np.int64(1))
    assert rncproof.check(result, max_length=2, jobs=np.int64(1))
    with pytest.raises(InputError, match="not dict"):
        rncproof.check(json.loads(result.certificate))


def test_an_iterator_serves_every_model_of_a_sweep():
    models = [EXAMPLES / "gru.safetensors", EXAMPLES / "forgetful.safetensors"]
    attempts = rncproof.certify_all(
        models, rncproof.Regex("a"), letters=iter("ab"), forward="plain", max_length=1
    )
    assert [attempt.verdict for attempt in attempts] == ["refuted", "refuted"]


def test_names_may_be_a_tensor_or_the_keys_of_a_dictionary():
    def letters(given):
        return rncproof.convert(
            EXAMPLES / "gru.safetensors", letters=given, forward="plain"
        ).letters

    assert letters({"a": 0, "b": 1}.keys()) == letters({"a": [1], "b": [0]}.keys()) == ("a", "b")
    assert rncproof.Regex("a", {"a": 1, "b": 0}).letters == ("b", "a")
    indices = pytest.importorskip("torch").arange(2)
    assert letters(indices) == letters([*indices]) == ("0", "1")
    assert rncproof.expand_word(indices) == ["0", "1"]


def test_an_empty_list_of_requirements_is_no_question():
    result = rncproof.certify(LATCH, SPEC, require=[])
    with pytest.raises(InputError, match="nothing is asked"):
        rncproof.certify(LATCH, require=[])
    with pytest.raises(InputError, match="nothing is asked"):
        rncproof.check(result, require=[])


def test_a_state_may_be_a_flag_without_a_name():
    held = Flag("Held", "KEY")
    world = rncproof.Environment(
        initial=[held(0)], actions=[0], observation=lambda _: "a", next=lambda *_: [held.KEY]
    )
    assert world.states == ["Held(0)", "KEY"]
