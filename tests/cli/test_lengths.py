"""Proofs up to a length, and what is handed over when there is no proof of all words."""

import os
from pathlib import Path

import pytest

import rncproof
from rncproof.certificate.outcome import Outcome
from rncproof.prover import certify as prover

ASK = "--spec examples/latch.dot"
LATCH = f"certify examples/latch.json {ASK}"
CHECK = f"check --model examples/latch.json {ASK}"


def test_a_proof_up_to_a_length_passes_for_no_more(cli):
    answer = cli(f"{LATCH} --max-length 42 --json").json
    assert (answer["verdict"], answer["max_length"], answer["shortest"]) == ("proved", 42, False)
    codes = [cli(f"{CHECK} latch.cert.json {n}").code for n in ("", "--max-length 43")]
    assert codes == [4, 4]
    ran = cli(f"{CHECK} latch.cert.json --max-length 7 --json")
    assert (ran.code, ran.json["results"][0]["max_length"]) == (0, 42)


def test_every_verdict_line_gives_the_length(cli):
    said = cli(f"{LATCH} --max-length 9").out
    checked = cli("check latch.cert.json certificates/since.cert.json --max-length 3").out
    for text in (said, checked, cli("report latch.cert.json").out):
        assert text.startswith("PROVED UP TO LENGTH 9  ")
    assert "only with --max-length 9 or less" in said
    assert checked.endswith("2 proved (1 of them up to a length), 0 refuted, 0 invalid.\n")


def test_a_length_that_is_too_long_is_refuted(cli):
    ran = cli(f"{LATCH} --max-length 43")
    assert ran.code == 1 and '"set e^42"' in ran.out
    assert cli(f"{CHECK} latch.cert.json --max-length 42").code == 4


def test_max_writes_both_certificates(cli):
    ran = cli(f"{LATCH} --max-length max --json")
    answer = ran.json
    assert (ran.code, answer["verdict"]) == (1, "refuted")
    assert (answer["max_length"], answer["shortest"], answer["words"]) == (42, True, ["set e^42"])
    assert answer["refutation_certificate"] == "latch.refutation.cert.json"
    assert cli(f"{CHECK} {answer['certificate']} --max-length 42").code == 0
    assert cli(f"{CHECK} {answer['refutation_certificate']}").code == 1


def test_max_says_that_the_word_is_the_shortest(cli):
    lines = cli(f"{LATCH} --max-length max -o {os.devnull}").out.splitlines()
    assert lines[0].startswith('REFUTED  after "set e^42"')
    assert lines[1] == "  That word has 43 letters and is a shortest counterexample."
    assert lines[3].startswith("  It is right up to length 42. On every word of at most 42 letters")
    row = cli(f"{LATCH} missing.json --max-length max").out.splitlines()[1]
    assert row.split() == ["REFUTED", "examples/latch.json", "42", '"set', 'e^42"', "(shortest)"]


def test_the_second_certificate_is_no_input_either(cli):
    Path("out.refutation.json").symlink_to("examples/latch.dot")
    assert cli(f"{LATCH} --max-length max -o out.json").is_refusal("overwrite the input")


@pytest.mark.parametrize("option", ["", "--timeout 0", "--max-length 99"])
def test_refuted_and_unknown_point_to_it(cli, option):
    assert "\n  --max-length max " in cli(f"{LATCH} {option}").out


def test_after_unknown_the_learned_automaton_is_saved_as_unproved(cli, monkeypatch):
    learned = rncproof.load_specification("examples/latch.dot")
    monkeypatch.setattr(prover, "certify", lambda *_, **__: Outcome("unknown", automaton=learned))
    ran = cli("certify examples/latch.json")
    assert ran.code == 3 and "Learned automaton: latch.unproved.dot (unproved)" in ran.out
    assert Path("latch.unproved.dot").read_text().startswith("// Unproved")
    assert rncproof.load_specification("latch.unproved.dot") == learned
    answer = cli("certify examples/latch.json -o out.json --json").json
    assert (answer["unproved_automaton"], answer["certificate"]) == ("out.unproved.dot", None)
    assert rncproof.certify("examples/latch.json").automaton == learned
