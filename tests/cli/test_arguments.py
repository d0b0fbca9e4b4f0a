"""The commands `run` and `neuron`, whose values may look like options, and usage errors."""

from fractions import Fraction

import pytest

import rncproof


@pytest.mark.parametrize(
    ("word", "label"),
    [([""], "0"), (["set e^41"], "1"), (["set e^42"], "0"), (["reset", "set", "e"], "1")],
)
def test_run(cli, word, label):
    assert cli("run examples/latch.json", *word).out == f"{label}\n"
    assert cli("run examples/latch.json --json", *word).json == {"label": label}


@pytest.mark.parametrize(
    "word", [["-1"], ["-1^3"], ["+1 -1"], ["+1", "-1"], ["-hold"], ["--", "--json"]]
)
def test_words_may_start_with_a_dash(cli, edit, word):
    alphabet = {"+1": [-9], "-1": [9], "-hold": [9], "--json": [9]}
    edit("examples/latch.json", lambda model: model.update(alphabet=alphabet))
    assert cli("run examples/latch.json", *word).out == "1\n"


def test_a_tie_has_no_output(cli, edit):
    edit("examples/latch.json", lambda model: model.update(state={"x": 0}))
    assert cli("run examples/latch.json", "").out.startswith("no output")
    assert cli("run examples/latch.json --json", "").json == {"label": None}


@pytest.mark.parametrize("v", ["-0.25", "-1/4", "-25e-2", "-.25"])
def test_neuron_takes_negative_numbers(cli, v):
    answer = cli(f"neuron 2 {v} --digits 40 --json").json
    low, high = map(Fraction, answer["pivot"])
    assert low**2 <= Fraction(1, 2) <= high**2 and high - low <= Fraction(1, 10**40)
    assert [point["digit"] for point in answer["fixpoints"]] == [1, 2, 3]
    assert Fraction(answer["fixpoints"][1]["low"]) > 0


def test_neuron_without_pivots_or_input(cli):
    answer = cli("neuron 1 0 --json").json
    assert (answer["pivot"], answer["fixpoints"]) == (None, [{"low": "0", "high": "0", "digit": 1}])
    assert cli("neuron 4/3 --json").json["fixpoints"] == []
    assert "p₊ = −p₋ = 0.5\n" in cli("neuron 4/3").out


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("", "name a command"),
        ("prove", "certify"),
        ("certify", "MODEL"),
        ("certify m.json --float", "--float"),
        ("certify m.json -x", "arguments: -x "),
        ("neuron 2 --activation relu", "sigmoid"),
        ("neuron two", "two"),
        ("neuron 2 1/0", "zero"),
        ("neuron 2 --digits -1", "digits"),
        ("neuron 2 --digits 99999999", "digits"),
        ("run examples/latch.json", "WORD"),
        ("run examples/latch.json sett", "sett"),
    ],
)
def test_bad_usage(cli, line, part):
    assert cli(line).is_refusal(part)


def test_an_error_is_one_json_object_too(cli):
    ran = cli("certify missing.json --json")
    assert ran.code == 2 and "missing.json" in ran.json["error"]


def test_version_and_help(cli):
    assert cli("--version").out == f"rncproof {rncproof.__version__}\n"
    for command in ("certify", "check", "neuron", "report", "run"):
        assert f"\n  {command} " in cli("--help").out
        ran = cli(f"{command} --help")
        assert ran.code == 0 and ran.out.startswith(f"usage: rncproof {command}")
