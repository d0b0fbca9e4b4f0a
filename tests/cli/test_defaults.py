"""With no option, the verdict is about what the user runs; and "unknown" says what is known."""

import json
from pathlib import Path

import pytest

import rncproof
from rncproof.prover.decide import Solver
from rncproof.prover.problem import Shortfall
from rncproof.prover.scheduling.schedule import SECOND, within

SINCE = "cases/since.json --spec cases/since.spec.json"


@pytest.fixture
def source(cli, edit):
    """Says of `since.json` what `convert` says of a framework's network."""
    return lambda **keys: edit(
        "cases/since.json", lambda model: model.update(format="rncproof-model/3", **keys)
    )


def write_model(step, thresholds, **keys):
    """One state x, which starts at 1. The label is 1 above the threshold."""
    model = {
        "format": "rncproof-model/3",
        "inputs": ["u"],
        "alphabet": {"a": [1]},
        "state": {"x": 1},
        "step": [{"name": "x'", **step}],
        "output": {"value": "x", "thresholds": thresholds, "labels": ["0", "1"]},
        "rounding": "float32",
    }
    Path("net.json").write_text(json.dumps(model | keys))


def test_only_a_frameworks_network_is_proved_for_float32(cli, source):
    assert cli(f"certify {SINCE} --json").json["float32"] is False
    source(rounding="float32")
    assert cli(f"certify {SINCE} --json").json["float32"] is True
    assert cli(f"certify {SINCE} --exact -o exact.json --json").json["float32"] is False
    ran = cli("check exact.json --model cases/since.json")
    assert ran.code == 0 and "in exact arithmetic," in ran.out
    assert cli("check exact.json --float32").code == 4
    assert cli(f"certify {SINCE} --exact --float32").is_refusal("--exact cannot go with")


def test_a_model_that_was_converted_before_version_3_is_a_frameworks_too(cli, edit):
    notes = ['Letters are one-hot, in the order "a", "b".']
    edit("cases/since.json", lambda model: model.update(assumptions=notes))
    assert cli(f"certify {SINCE} --json").json["float32"] is True
    notes.append("The source has less precision than float32 (float16), and its rounding is …")
    edit("cases/since.json", lambda model: model.update(assumptions=notes))
    assert cli(f"certify {SINCE}").is_refusal("more coarsely")
    stored = Path(__file__).parents[1] / "data/formats/1/imported.model.json"
    assert rncproof.load_model(stored).rounding == "float32"


def test_a_project_demands_what_certify_would_prove(cli, source):
    source(rounding="float32")
    claim = '[[claim]]\nmodel = "cases/since.json"\nformula = "p S q"\ncertificates = "proofs"\n'
    Path("rncproof.toml").write_text(claim + "exact = true")
    assert (cli("certify").code, cli("check").code) == (0, 0)
    Path("rncproof.toml").write_text(claim)
    assert [cli(command).code for command in ("check", "certify", "check")] == [4, 0, 0]


def test_coarser_rounding_needs_exact(cli, source):
    source(rounding="coarser")
    for option in ("", "--float32"):
        assert cli(f"certify {SINCE} {option}").is_refusal("more coarsely", "--exact")
    assert cli(f"certify {SINCE} --exact").code == 0


def test_the_empty_word_does_not_count_where_the_source_cannot_run_it(cli):
    ask = "net.json --regex a+"
    write_model({"weights": {"u": 1}}, [0])
    assert "on the empty word" in cli(f"certify {ask}").out
    write_model({"weights": {"u": 1}}, [0], empty_word=False)
    assert cli(f"certify {ask}").out.startswith("PROVED  On every non-empty word")
    assert cli("check net.cert.json").code == cli(f"check net.cert.json --model {ask}").code == 0
    assert cli(f"certify {ask} --max-length 0").is_refusal("no word")


def test_a_network_that_overflows_is_not_proved(cli):
    write_model({"activation": "relu", "weights": {"x": 2}}, [0])
    line = "certify net.json --regex .* --max-length 140"
    ran = cli(f"{line} --timeout 1 --json")
    assert ran.code == 3 and (ran.json["bounded_length"] or 0) < 128
    assert cli(f"{line} --exact").code == 0


def test_a_margin_below_the_rounding_names_exact(cli, monkeypatch):
    def briefly(solver, *arguments):
        return within(SECOND / 10, decide(solver, *arguments))

    decide = Solver.decide
    monkeypatch.setattr(Solver, "decide", briefly)
    write_model({"weights": {"u": 1}}, ["0.9999999999"])
    ran = cli("certify net.json --regex .*")
    assert ran.code == 3 and "proved in exact arithmetic, but not for float32" in ran.out
    assert "with --exact" in ran.out and not Path("net.cert.json").exists()


def test_a_fault_that_rounding_hides_is_no_refutation(cli):
    write_model({"activation": "tanh", "weights": {"u": 12}}, ["0.99999999999"], empty_word=False)
    ran = cli("certify net.json --regex .*")
    assert ran.code == 3 and 'wrong after "a"' in ran.out and "--exact" in ran.out
    assert cli("certify net.json --regex .* --exact").code == 1


def test_unknown_says_why_and_hands_over_a_proof_up_to_a_length(cli, monkeypatch):
    def fall_short(solver, *_):
        solver.clock.shortfall = Shortfall(
            boxes=9,
            closed_boxes=7,
            open_states=(1,),
            slow_units=(("x", 0.999),),
            large_units=(),
            cause="slow",
        )
        yield 0

    monkeypatch.setattr(Solver, "decide", fall_short)
    ask = "cases/latch-leaks-slowly.json --spec examples/latch.dot"
    ran = cli(f"certify {ask} -o out.cert.json --json")
    answer = ran.json
    assert (ran.code, answer["certificate"]) == (3, None) and answer["bounded_length"] > 10
    assert answer["notes"][1:] == [
        "7 of the search's 9 boxes had closed.",
        "States of the specification that did not close: q1.",
        "Slow units, by their share per letter: x keeps 99.9%.",
        "Slow units may drift on long words: --max-length N proves the words that you need.",
    ]
    check = f"check out.bounded.cert.json --model {ask}"
    assert (cli(check).code, cli(f"{check} --max-length 10").code) == (4, 0)


@pytest.mark.parametrize("file", ["examples/gru.safetensors", "examples/good.json"])
def test_a_network_given_as_the_specification(cli, file):
    assert cli(f"certify examples/good.json --spec {file}").is_refusal(file, "network")


def test_a_model_in_utf_16_gives_the_same_verdict(cli):
    Path("wide.json").write_text(Path("cases/since.json").read_text(), encoding="utf-16")
    assert rncproof.check("certificates/since.cert.json", model="wide.json")
