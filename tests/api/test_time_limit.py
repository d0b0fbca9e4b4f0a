"""Each job here would run for ever, so a test that ends shows that it was stopped."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import rncproof
from rncproof import checker
from rncproof.certificate.outcome import Outcome
from rncproof.prover import certify as prover
from rncproof.prover.scheduling import limit
from rncproof.prover.scheduling.limit import TimeLimit, TimeLimitError
from rncproof.prover.scheduling.schedule import Clock, OutOfTimeError

ROOT = Path(__file__).resolve().parents[2]
MODEL, SPEC = ROOT / "tests/data/cases/since.json", ROOT / "tests/data/cases/since.spec.json"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(limit, "_LEAST_GRACE", 0.01)
    monkeypatch.setattr(limit, "_REPEAT_SECONDS", 0.05)


def for_ever(*_, **__):
    while True:
        threading.Event().wait(0.002)


@pytest.fixture
def stall(monkeypatch):
    """Stops a job only once it has reached the function that `stall` makes endless."""
    reached, can_stop = threading.Event(), limit._Alarm._can_stop
    monkeypatch.setattr(limit._Alarm, "_can_stop", lambda *a: reached.is_set() and can_stop(*a))
    monkeypatch.setattr("rncproof.prover.scheduling.schedule.current_deadline", lambda: 1e18)
    monkeypatch.setattr(Clock, "tick", lambda _: None)
    return lambda *_, **__: reached.set() or for_ever()


def test_a_job_in_time_gives_its_result_or_its_error():
    assert TimeLimit(1e300).run(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        TimeLimit(600).run(lambda: 1 / 0)


def test_a_job_is_stopped_in_any_thread_whatever_it_catches():
    def stubborn():
        with suppress(BaseException):
            for_ever()
        while True:
            with suppress(Exception):
                for_ever()

    with ThreadPoolExecutor(1) as pool, pytest.raises(TimeLimitError, match="limit of 0 s"):
        pool.submit(TimeLimit(0).run, stubborn).result()


def test_an_inner_limit_cannot_outlast_the_outer_one():
    def rounds():
        while True:
            with suppress(TimeLimitError):
                TimeLimit(600).run(for_ever)

    with pytest.raises(TimeLimitError, match="limit of 0 s"):
        TimeLimit(0).run(rounds)


def test_a_search_counts_the_time_spent_before_it(monkeypatch):
    monkeypatch.setattr(limit, "_LEAST_GRACE", 600)
    with pytest.raises(OutOfTimeError):
        TimeLimit(0).run(lambda: Clock(600).tick())


def test_a_library_is_never_left_half_loaded(tmp_path, monkeypatch):
    (tmp_path / "slow_library.py").write_text("import time\ntime.sleep(0.1)\nloaded = True")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(limit, "_LEAST_GRACE", 0.05)
    with pytest.raises(TimeLimitError):
        TimeLimit(0).run(lambda: for_ever(__import__("slow_library")))
    assert sys.modules.pop("slow_library").loaded


@pytest.mark.parametrize(
    ("place", "note"),
    [
        ("rncproof.api.certify.load_with_options", "while reading the network"),
        ("rncproof.api.certify.specification_for", "while reading the specification"),
        ("rncproof.prover.certify.Investigation", "while searching"),
        ("rncproof.checker.check", "found, but the time ran out before it was checked"),
    ],
)
def test_every_stage_of_certify_is_bounded(place, note, stall, monkeypatch, tmp_path):
    monkeypatch.setattr(place, stall)
    result = rncproof.certify(MODEL, SPEC, timeout=0, output=tmp_path / "out.json")
    assert (result.verdict, result.certificate, list(tmp_path.iterdir())) == ("unknown", None, [])
    assert note in str(result) and "UNKNOWN" in result._repr_html_().upper()


def test_what_was_checked_before_the_stop_is_kept(stall, monkeypatch, tmp_path):
    text = (ROOT / "certificates/since.cert.json").read_text(encoding="utf-8")
    proof = Outcome("proved", text, checker.check(text))
    monkeypatch.setattr(prover, "certify", lambda *_, **__: Clock(0).keep(proof) or stall())
    result = rncproof.certify(MODEL, SPEC, timeout=0, output=tmp_path / "out.json")
    assert result and result.path.read_text(encoding="utf-8") == text


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a pipe with a name")
def test_the_command_ends_even_where_python_cannot_be_stopped(tmp_path):
    os.mkfifo(tmp_path / "silent.json")
    line = [sys.executable, "-m", "rncproof", "certify", tmp_path / "silent.json", "--timeout", "0"]
    process = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (process.returncode, process.stderr) == (3, "")
    assert process.stdout.startswith("UNKNOWN  ") and "The time ran out" in process.stdout
