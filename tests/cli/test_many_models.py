"""`certify` with several models, or a folder."""

import os
import shutil
from pathlib import Path

import pytest

import rncproof
from rncproof.api.outputs import certificate_names
from rncproof.prover import certify as prover

ASK = "--spec examples/latch.dot"
RIGHT, WRONG = "cases/latch-holds.json", "examples/latch.json"


def test_a_table_in_the_order_given(cli):
    ran = cli(f"certify {WRONG} {RIGHT} {ASK} -o new/proofs")
    assert (ran.code, ran.err) == (1, "")
    assert ran.out.splitlines()[:4] == [
        "verdict  model                   length  counterexample",
        'REFUTED  examples/latch.json     -       "set e^42"',
        "PROVED   cases/latch-holds.json  all     -",
        "2 models: 1 proved, 1 refuted, 0 unknown.",
    ]
    assert cli(f"check new/proofs/latch-holds.cert.json --model {RIGHT} {ASK}").code == 0
    assert cli(f"check new/proofs/latch.cert.json --model {WRONG} {ASK}").code == 1


def test_a_bad_file_stops_no_other_and_jobs_change_nothing(cli):
    line = f"certify missing.json {WRONG} examples/good.json {RIGHT} {ASK} --json"
    ran = cli(line)
    results = ran.json["results"]
    assert [result["verdict"] for result in results] == ["error", "refuted", "error", "proved"]
    assert ran.code == 2 and "letters do not match" in results[2]["message"]
    assert ran.err.startswith("rncproof: missing.json: ") and "examples/good.json: " in ran.err
    alone = cli(f"certify {WRONG} {ASK} --json").json
    assert results[1] == {"file": WRONG, **alone, "message": None}
    assert results[0].keys() == results[1].keys()
    assert cli(f"{line} --jobs 2") == ran


def test_a_bug_on_one_file_is_never_a_verdict(cli, monkeypatch):
    monkeypatch.setattr(prover, "certify", lambda *_, **__: 1 / 0)
    ran = cli(f"certify {RIGHT} missing.json {ASK}")
    assert ran.code == 70 and f"{RIGHT}: internal error: ZeroDivisionError" in ran.err


def test_a_folder_gives_its_networks_and_nothing_else(cli):
    Path("runs/b").mkdir(parents=True)
    shutil.copy(RIGHT, "runs/net.json")
    shutil.copy(WRONG, "runs/b/net.json")
    rncproof.save_specification("examples/latch.dot", "runs/spec.json")
    Path("runs/notes.txt").write_text("no network")
    for _ in range(2):  # The second time, it holds certificates too.
        results = cli(f"certify runs {ASK} -o runs --json").json["results"]
        assert [(r["file"], r["verdict"], r["certificate"]) for r in results] == [
            ("runs/b/net.json", "refuted", "runs/b-net.json.cert.json"),
            ("runs/net.json", "proved", "runs/runs-net.json.cert.json"),
        ]


def test_no_two_certificates_collide():
    models = ["a/m.pt", "m.onnx", "x/a/m.pt", "N.json", "b/n.json", "k.pt", "k.refutation.pt"]
    names = [name.removesuffix(".cert.json") for name in certificate_names(models)]
    assert names[:3] == ["a-m.pt", "m.onnx", "a-m.pt-2"]
    assert names[4:] == ["b-n.json", "k", "k.refutation.pt"]


def test_a_folder_does_not_hide_a_certificate():
    names = certificate_names(["m.pt", "../m.pt", ".runs/m.pt"])
    assert names == ["m.pt.cert.json", "m.pt-2.cert.json", "runs-m.pt.cert.json"]


@pytest.mark.parametrize(
    ("rest", "part"),
    [
        (f"{RIGHT} {ASK} -o examples/good.json", "need a folder"),
        (f"{RIGHT} {ASK} --jobs 0", "jobs"),
        (f"{RIGHT} {ASK} --noise -1", "negative"),
        (f"{RIGHT} {ASK} --timeout -1", "timeout"),
        (f"{RIGHT} --spec missing.dot", "missing.dot"),
        (f"{RIGHT} {ASK} --alphabet {os.devnull}", "cannot be a pipe"),
        (f"certificates/latch.cert.json {ASK} -o certificates", "overwrite the input"),
        (f"empty {ASK}", "there is no"),
    ],
)
def test_a_fault_in_the_question_is_one_error(cli, rest, part):
    Path("empty").mkdir()
    assert cli(f"certify {WRONG} {rest}").is_refusal(part)
    assert not list(Path().glob("*.json"))


def test_from_python_only_a_proof_is_true_and_nothing_is_written(cli):
    attempts = rncproof.certify_all([RIGHT, Path(WRONG), "missing.json"], "examples/latch.dot")
    assert [bool(attempt) for attempt in attempts] == [True, False, False]
    assert rncproof.format_word(attempts[1].result.words[0]) == "set e^42"
    assert isinstance(attempts[2].error, rncproof.InputError)
    assert not list(Path().glob("*.json"))
