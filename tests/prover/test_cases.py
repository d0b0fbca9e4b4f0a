import json
from fractions import Fraction

import pytest

from rncproof.words import format_word, length
from tests.prover.networks import CASES, certify_case, expected_rows, width

ROWS = expected_rows(CASES)


@pytest.mark.parametrize("name", ROWS)
def test_each_case_gets_its_verdict_and_sizes(name):
    row, flags = ROWS[name], ROWS[name]["options"].split()
    outcome = certify_case(
        name,
        identities=(flags[1],) if "--identity" in flags else (),
        ignore_empty="--ignore-empty" in flags,
        timeout=1 if row["verdict"] == "unknown" else 60,
    )
    assert outcome.verdict == row["verdict"]
    if row["states"] != "-":
        assert str(outcome.theorem.states) == row["states"]
        assert str(outcome.theorem.cascade_states).lower() == row["cascade_states"]


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("latch-leaks", {}, ["set e^42"]),
        ("latch-bad-corner", {}, ["set e@[-0.55]^26"]),
        ("end-token", {}, ["set"]),
        ("late-start", {}, [""]),
        ("stuck-start", {"ignore_empty": True}, ["e"]),
        ("no-identity", {"identities": ("e",)}, ["set", "set e^42"]),
    ],
)
def test_the_counterexample_of_each_case(name, options, words):
    assert list(map(format_word, certify_case(name, **options).words)) == words


@pytest.mark.parametrize("name", ["latch-leaks", "latch-bad-corner", "end-token"])
def test_counterexamples_are_as_short_as_can_be(name):
    """A proof covers all shorter words."""
    (word,) = certify_case(name).words
    assert certify_case(name, max_length=length(word)).verdict == "refuted"
    shorter = certify_case(name, max_length=length(word) - 1)
    assert (shorter.verdict, shorter.max_length) == ("proved", length(word) - 1)


def test_the_forgetful_neuron_is_named():
    assert certify_case("latch-leaks").notes == (
        "Neuron x forgets: on e its input is -0.5400, past the tipping point -0.5328 for weight 2.",
    )


def test_no_neuron_is_named_without_a_tipping_point():
    assert certify_case("needle").notes == ()


def test_the_cascade_has_narrow_fixpoints_and_an_exact_middle():
    states = json.loads(certify_case("three-states").certificate)["cascade"]["states"]
    assert [state["digits"] for state in states] == [[2], [3], [1]]
    assert states[0]["fixpoint"] == [["0", "0"]]
    assert all(width(state["fixpoint"][0]) < Fraction(1, 10**13) for state in states)


@pytest.mark.parametrize(("name", "cause"), [("parity", "cycle"), ("even-length", "identity")])
def test_a_missing_cascade_is_explained_and_can_be_required(name, cause):
    assert cause in certify_case(name).notes[0]
    required = certify_case(name, require_cascade=True)
    assert (required.verdict, required.certificate) == ("unknown", None)


def test_any_outputs_get_a_cascade_through_the_extracted_automaton():
    outcome = certify_case("any-output")
    assert (outcome.theorem.states, outcome.theorem.cascade_states) == (2, 2)


def test_unknown_says_how_far_it_got_and_what_to_try():
    notes = certify_case("counter", identities=("0",), timeout=0.5).notes
    assert "0.5 s" in notes[0]
    assert "--timeout" in notes[-1]


@pytest.mark.parametrize(
    ("name", "options", "verdict"),
    [
        ("since", {"noise": Fraction(1, 10)}, "proved"),
        ("three-states", {"noise": Fraction(1, 10**9)}, "refuted"),
        ("latch-holds", {"noise": Fraction(1, 1000)}, "refuted"),
        ("exact-decimals", {"float32": True, "timeout": 1}, "unknown"),
    ],
)
def test_noise_and_float32(name, options, verdict):
    assert certify_case(name, **options).verdict == verdict


def test_the_largest_noise_is_close_to_the_true_limit():
    # Holding needs 4E ≤ v₋(4) = 2.147, so E ≤ 0.537.
    outcome = certify_case("start-token", largest_noise=True)
    assert Fraction(49, 100) <= outcome.theorem.noise <= Fraction(537, 1000)


def test_the_largest_noise_may_be_none():
    outcome = certify_case("three-states", largest_noise=True)
    assert (outcome.verdict, outcome.theorem.noise) == ("proved", 0)
    assert outcome.notes == ("Noise 1e-09 is refuted.",)
