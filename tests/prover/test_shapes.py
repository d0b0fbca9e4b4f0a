"""Each feature of the model format, through the whole prover."""

import json
from fractions import Fraction

import pytest

from rncproof.automata.moore import Moore
from rncproof.prover.certify import certify
from rncproof.prover.options import Options
from rncproof.words import format_word
from tests.prover.networks import LATCH, network, unit, width

X = unit("x'", {"x": 4, "u": 1})
CHAIN = [unit(f"y{i}'", {f"y{i - 1}" if i else "u": 10 if i else "0.01"}) for i in range(24)]
SOUND = {
    "bits": {"output": {"bits": ["x"]}},
    "bands": {"output": {"value": "x", "thresholds": [-2, 0, 2], "labels": ["1", "0", "1", "0"]}},
    "deep head": {
        "readout": [
            unit("h", {"x": 3}, activation="relu"),
            unit("s", {"h": -2}, 1, "sigmoid"),
            unit("half", {}, "1/2", "linear"),
        ],
        "output": {"argmax": {"0": "s", "1": "half"}},
    },
    "suffix": {"suffix": [["0.5"], ["-0.5"]]},
    "hidden tanh": {"step": [unit("h", {"u": 1}), unit("x'", {"x": 4, "h": 8})]},
    "start near a tie": {"state": {"x": "-0.0000001"}},
    "huge weights": {"step": [unit("x'", {"x": 10**6, "u": 10**6})]},
    "triple zero": {"state": {"x": -1, "y": 1}, "step": [unit("y'", {"y": 1}), X]},
    "long chain": {"state": {"x": -1} | {f"y{i}": 0 for i in range(24)}, "step": [X, *CHAIN]},
}


@pytest.mark.parametrize("name", SOUND)
def test_sound_latches_are_proved_with_a_cascade(name):
    outcome = certify(network(**SOUND[name]), LATCH, Options(require_cascade=True))
    assert outcome.verdict == "proved", outcome.notes
    for state in json.loads(outcome.certificate)["cascade"]["states"]:
        assert max(map(width, state["fixpoint"])) < Fraction(1, 10**12)


@pytest.mark.parametrize("name", ["bits", "bands", "deep head", "suffix", "hidden tanh"])
def test_sound_latches_tolerate_noise_and_float32(name):
    options = Options(noise=Fraction(1, 20), float32=True)
    assert certify(network(**SOUND[name]), LATCH, options).verdict == "proved"


def test_a_relu_state_is_proved_without_a_cascade():
    model = network(state={"x": -1, "y": 0}, step=[X, unit("y'", {"y": "0.5"}, 1, "relu")])
    outcome = certify(model, LATCH, Options())
    assert (outcome.verdict, outcome.theorem.cascade_states) == ("proved", None)


def test_a_state_that_runs_away_is_refuted_when_it_matters():
    step = [unit("x'", {"x": 4, "u": 1, "y": "-0.01"}), unit("y'", {"y": 1}, 1, "linear")]
    assert (
        certify(network(state={"x": -1, "y": 0}, step=step), LATCH, Options()).verdict == "refuted"
    )


def test_a_tie_is_a_counterexample():
    outcome = certify(network(state={"x": 0}), LATCH, Options())
    assert (outcome.words, outcome.theorem.outputs) == (((),), (None,))


def test_a_wide_input_box_is_split():
    # a − b is always 0, but intervals see that only on narrow pieces of the input.
    hidden = [unit(name, {"v": 1}, activation="linear") for name in "ab"]
    model = network(
        inputs=["u", "v"],
        alphabet={"set": [8, 0], "reset": [-8, 0], "e": [0, [-3, 3]]},
        step=[*hidden, unit("x'", {"x": 4, "u": 1, "a": 1, "b": -1})],
    )
    outcome = certify(model, LATCH, Options())
    assert outcome.verdict == "proved"
    assert "split_input" in outcome.certificate


def test_a_refutation_names_its_noise():
    outcome = certify(network(), LATCH, Options(noise=Fraction(3, 5)))
    assert outcome.verdict == "refuted"
    assert "~[" in format_word(outcome.words[0])


def test_two_words_are_found_for_a_network_that_is_no_cascade():
    step = [unit("x'", {"x": -4, "y": 1, "u": 1}), unit("y'", {"x": 1})]
    outcome = certify(network(state={"x": -1, "y": 0}, step=step), None, Options(identities=("e",)))
    assert list(map(format_word, outcome.words)) == ["", "e"]


@pytest.mark.parametrize("identities", [(), ("e",)])
def test_extraction_can_ignore_the_empty_word(identities):
    model = network(state={"x": 0}, step=[unit("x'", {"x": 4, "u": 1}, "-0.5")])
    outcome = certify(model, None, Options(identities=identities, ignore_empty=True))
    assert (outcome.verdict, outcome.automaton) == ("proved", LATCH)


def test_a_specification_that_asks_nothing_is_proved():
    anything = Moore(LATCH.letters, 0, ((0, 0, 0),), (None,))
    assert certify(network(), anything, Options()).verdict == "proved"
