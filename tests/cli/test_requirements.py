"""Assumptions, requirements and environments, from the options to the verdict and back."""

import json
from pathlib import Path

import pytest

import rncproof

LEAKY, LATCH = "examples/latch.json", "--spec examples/latch.dot"
NO_WAITING = "--assume-formula", "H(!e)"
DOOR = {
    "format": "rncproof-environment/1",
    "initial": ["opened"],
    "bad": ["crash"],
    "observation": {"opened": "set", "open": "e"},
    "next": {"opened": {"0": ["crash"], "1": ["open"]}, "open": {"0": ["crash"], "1": ["open"]}},
}


@pytest.mark.parametrize("spec", [LATCH, ""])
def test_a_proof_under_an_assumption_never_passes_for_one_without(cli, spec):
    ran = cli(f"certify {LEAKY} {spec}", *NO_WAITING)
    assert ran.code == 0 and "\n  Assuming: the formula H(!e)\n" in ran.out
    checked = cli(f"check latch.cert.json {spec}", *NO_WAITING)
    assert checked.code == 0 and "H(!e)" in checked.out
    assert "H(!e)" in cli("report latch.cert.json").out
    assert cli(f"check latch.cert.json {spec}").code == 4


def test_a_formula_in_place_of_a_file_is_sent_to_the_option_for_assumptions(cli):
    assert cli(f"certify {LEAKY} --assume H(!e)").is_refusal("--assume-formula")


def test_a_length_within_which_nothing_is_asked(cli):
    ran = cli(f"certify {LEAKY} {LATCH} --assume-regex .{{45}} --max-length 3")
    assert ran.is_refusal("nothing is asked")


def test_a_requirement_is_refuted_with_a_trace(cli):
    ask = "--require", "(!reset S set) -> says(1)"
    answer = cli(f"certify {LEAKY} --json", *ask).json
    assert (answer["verdict"], answer["question"]) == ("refuted", {"require": ask[1]})
    assert answer["trace"]["steps"][-1]["action"] == "0"
    assert cli("check latch.cert.json", *ask).code == 1
    assert cli("certify cases/latch-noisy-input.json --noise 1e-5", *ask).code == 0


def test_a_policy_is_safe_up_to_a_length_and_then_crashes(cli):
    Path("door.json").write_text(json.dumps(DOOR))
    ran = cli(f"certify {LEAKY} --env door.json --max-length max")
    assert ran.code == 1 and "or takes a forbidden action within 42 steps." in ran.out
    assert "\n    43    open    e       0\n" in ran.out and 'bad state "crash"' in ran.out
    assert cli("check latch.cert.json --env door.json --max-length 42").code == 0
    assert cli("check latch.refutation.cert.json --env door.json").code == 1
    assert cli(f"certify {LEAKY} --env door.json -o door.json").is_refusal("overwrite the input")
    assert cli(f"certify {LEAKY} --env door.json --require-cascade").is_refusal("cannot go with")


def test_many_models_and_a_project_take_them_too(cli):
    models = ["cases/latch-holds.json", LEAKY]
    attempts = rncproof.certify_all(models, env=DOOR, output="proofs")
    assert [x.verdict for x in attempts] == ["proved", "refuted"] and attempts[1].result.trace
    assert [bool(x) for x in rncproof.check_all("proofs", env=DOOR)] == [True, False]
    Path("rncproof.toml").write_text(
        f'[[claim]]\nmodel = {json.dumps(models)}\ncertificates = "kept"\n'
        'require = ["set -> says(1)", "reset -> says(0)"]\nassume-formula = "H(!e)"\n'
    )
    assert (cli("certify").code, cli("check").code) == (0, 0)


def test_a_letter_named_start_is_not_taken_for_the_keyword(cli):
    Path("m.json").write_text(Path(LEAKY).read_text().replace('"set"', '"start"'))
    text = "(start & Y e -> says(0)) & (reset -> says(0))"
    assert cli("certify m.json --require", text).is_refusal('write "start"')
    assert cli("certify m.json --require", text.replace("start", '"start"')).code == 1
