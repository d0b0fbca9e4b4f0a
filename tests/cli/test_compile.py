"""The command `compile`."""

import threading
from pathlib import Path

import pytest

from rncproof.api import compile as compiling
from rncproof.cli import terminal


@pytest.mark.parametrize(
    ("spec", "neurons"),
    [(["--formula", "p S q"], 1), (["--regex", ".*ab"], 2), (["--spec", "examples/latch.dot"], 1)],
)
def test_the_files_pass_check(cli, spec, neurons):
    claim = "--identity e --noise 0.1 --float32"
    ran = cli(f"compile -o m.json --certificate m.cert.json --json {claim}", *spec)
    assert (ran.code, ran.json["neurons"], ran.json["identity"]) == (0, neurons, "e")
    assert cli(f"check m.cert.json --model m.json --require-cascade {claim}", *spec).code == 0


def test_the_model_runs_and_is_the_same_every_time(cli):
    ran = cli("compile --regex .*ab -o m.json --letters", "a b c")
    assert ran.code == 0 and ran.out.startswith("COMPILED  an RNC₊ with 2 neurons, 3 inputs")
    assert "Model: m.json" in ran.out and not Path("m.cert.json").exists()
    assert [cli("run m.json", word).out for word in ("c^99 a b", "a b c")] == ["1\n", "0\n"]
    cli("compile --regex .*ab -o again.json --letters", "a b c")
    assert Path("again.json").read_bytes() == Path("m.json").read_bytes()


def test_not_star_free(cli):
    ran = cli("compile --regex (abab)* -o m.json")
    assert ran.code == 1 and '"(a b)^k" depends on k modulo 2' in ran.out
    ran = cli("compile --regex (abab)* -o m.json --json")
    assert (ran.code, ran.json["neurons"], ran.json["periodic_word"]) == (1, None, "a b")
    assert not Path("m.json").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-o m.json", "give a specification"),
        ("--regex a", "-o"),
        ("--regex a -o m.json --noise 0.5", "at most 0.4"),
        ("--regex a -o m.json --certificate ./m.json", "cannot hold both"),
        ("--regex a -o m.json --certificate missing/c.json", "folder does not exist"),
        ("--spec examples/latch.dot -o examples/latch.dot", "overwrite the input"),
        ("--spec examples/latch.dot -o m.json --identity set", "no identity"),
    ],
)
def test_refusals(cli, arguments, cause):
    assert cli(f"compile {arguments}").is_refusal(cause)
    assert not Path("m.json").exists()


def test_a_long_job_shows_progress_in_a_log_too(cli, monkeypatch):
    seen, write, decompose = threading.Event(), terminal._write, compiling.decompose_machine

    def watching(stream, text):
        write(stream, text)
        if "decomposing" in text:
            seen.set()

    monkeypatch.setattr(terminal, "_write", watching)
    monkeypatch.setattr(terminal, "_FIRST_PAUSE", 0)
    monkeypatch.setattr(terminal, "_LOG_PAUSE", 0.01)
    monkeypatch.setattr(compiling, "decompose_machine", lambda *x: seen.wait(60) and decompose(*x))
    ran = cli("compile --regex a{3}a* -o m.json --json")
    assert ran.json["neurons"] and " s  decomposing 4 states into flip-flops\n" in ran.err
