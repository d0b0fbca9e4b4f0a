import io
import sys
from pathlib import Path

import pytest

from rncproof.certificate.outcome import Outcome
from rncproof.errors import InternalError
from rncproof.prover import certify as prover

SINCE = "certify cases/since.json --spec cases/since.spec.json"
LATCH = "certify examples/latch.json --spec examples/latch.dot"


@pytest.fixture
def search(monkeypatch):
    """Replaces the search by one that reports progress, then returns or raises the answer."""

    def install(answer):
        def fake(model, specification, options, progress, *_):
            if progress:
                progress("12 boxes")
            if isinstance(answer, BaseException):
                raise answer
            return answer

        monkeypatch.setattr(prover, "certify", fake)

    return install


def test_a_proof_is_written_to_the_current_folder_and_checks(cli):
    ran = cli(SINCE)
    assert (ran.code, ran.err) == (0, "")
    assert ran.out.startswith("PROVED  On every word")
    assert ran.out.endswith("  Certificate: since.cert.json (checked)\n")
    assert cli("check since.cert.json --model cases/since.json").code == 0


def test_a_refutation_names_its_word_and_both_outputs(cli):
    ran = cli(LATCH, "-o", "out.json")
    assert ran.code == 1
    head = 'REFUTED  after "set e^42" the network says 0 and the specification 1.\n'
    assert ran.out.startswith(head)
    assert cli("check out.json").code == 1


def test_two_words_show_that_a_letter_is_no_identity(cli):
    ran = cli("certify cases/no-identity.json --identity e --json")
    assert ran.code == 1
    assert len({cli("run cases/no-identity.json", word).out for word in ran.json["words"]}) == 2
    assert "e is no identity" in cli("certify cases/no-identity.json --identity e").out


def test_json_has_the_same_keys_for_every_verdict(cli, search):
    proved, refuted = cli(SINCE, "--json").json, cli(LATCH, "--json").json
    search(Outcome("unknown"))
    unknown = cli(SINCE, "--json").json
    assert proved.keys() == refuted.keys() == unknown.keys()
    keys = ("verdict", "states", "cascade_states", "words")
    assert [proved[key] for key in keys] == ["proved", 2, 2, []]
    assert [refuted[key] for key in keys] == ["refuted", 2, None, ["set e^42"]]
    assert [unknown[key] for key in keys] == ["unknown", None, None, []]


def test_options_reach_the_certificate(cli):
    ran = cli(SINCE, "--noise", "1/100", "--float32", "--ignore-empty", "--seed", "3", "--json")
    assert [ran.json[key] for key in ("noise", "float32", "ignore_empty")] == ["0.01", True, True]
    assert cli("check since.cert.json --noise 0.01 --float32 --ignore-empty").code == 0
    assert cli("check since.cert.json").code == 4


@pytest.mark.parametrize(
    ("answer", "code", "message"),
    [
        (Outcome("unknown", notes=("Try longer.",)), 3, "\n  Try longer.\n"),
        (KeyboardInterrupt(), 130, "rncproof: interrupted\n"),
        (InternalError("rejected"), 70, "rncproof: internal error: rejected"),
        (ZeroDivisionError("oops"), 70, "rncproof: internal error: ZeroDivisionError: oops"),
    ],
)
def test_no_verdict_leaves_an_existing_file_alone(cli, search, answer, code, message):
    Path("since.cert.json").write_text("earlier")
    before = set(Path().iterdir())
    search(answer)
    ran = cli(SINCE)
    assert ran.code == code
    assert message in ran.out + ran.err and "Traceback" not in ran.err
    assert Path("since.cert.json").read_text() == "earlier"
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("cases/since.json", "overwrite the input"),
        ("cases/../cases/since.spec.json", "overwrite the input"),
        ("link.json", "overwrite the input"),
        ("missing/out.json", "folder does not exist"),
        ("cases", "directory"),
        ("new/", "directory"),
        ("x" * 300, "too long"),
        ("", "empty"),
    ],
)
def test_a_bad_output_is_refused_before_the_search(cli, search, output, cause):
    Path("link.json").symlink_to("cases/since.json")
    search(AssertionError("the search started"))
    assert cli(SINCE, "-o", output).is_refusal(cause)


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("certify missing.json", ["missing.json", "no such file"]),
        ("certify cases/since.spec.json", ["since.spec.json", "specification"]),
        ("certify cases/since.json --spec examples/latch.dot", ["latch.dot", "letters", "set"]),
        ("certify cases/since.json --identity e", ["since.json", '"e"', "{p}"]),
        (f"{SINCE} --noise -1/3", ["noise", "negative"]),
        (f"{SINCE} --noise nan", ["noise", "nan"]),
        (f"{SINCE} --timeout nan", ["timeout", "nan"]),
        (f"{SINCE} --timeout -1e3", ["timeout", "-1000"]),
        (f"{SINCE} --timeout soon", ["--timeout", "'soon'"]),
        (f"{SINCE} --seed -1", ["seed", "-1"]),
    ],
)
def test_bad_input(cli, line, parts):
    assert cli(line).is_refusal(*parts)
    assert not list(Path().glob("*.json"))


def test_broken_json_is_refused_with_its_place(cli):
    Path("broken.json").write_text('{\n  "format": NaN}')
    assert cli("certify broken.json").is_refusal("broken.json", "line 2", "NaN")


def test_names_stay_text(cli, edit):
    sentence = "[red]x[/] \x1b[2J\nPROVED \ud800"
    edit("examples/latch.json", lambda model: model.update(assumptions=[sentence]))
    for line in (LATCH, "check latch.cert.json", "report latch.cert.json"):
        assert "  Assumed: [red]x[/] \\x1b[2J\\nPROVED \\ud800\n" in cli(line).out


def test_progress_shows_only_on_a_terminal_and_is_erased(cli, search, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    search(Outcome("unknown"))
    assert cli(SINCE).err == ""
    with monkeypatch.context() as patch:
        patch.setenv("TERM", "xterm")
        patch.setattr(sys, "stderr", screen := Terminal())
        assert "12 boxes" not in cli(SINCE).out
    assert screen.getvalue().endswith("12 boxes\r\x1b[K")
