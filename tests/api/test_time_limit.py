"""What remains of a job that is stopped at its time limit."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import rncproof
from rncproof import time_limit
from rncproof.prover import certify as prover
from rncproof.prover.scheduling import workers
from rncproof.prover.scheduling.schedule import Clock, OutOfTimeError
from rncproof.time_limit import TimeLimit, TimeLimitError, check_time, current_limit

ROOT = Path(__file__).resolve().parents[2]
LATCH = ROOT / "examples/latch.json", ROOT / "examples/latch.dot"


def stopped(*_, **__):
    raise current_limit().error()


def for_ever():
    while True:
        check_time()


def test_a_job_in_time_gives_its_result_or_its_error():
    assert TimeLimit(1e300).run(lambda: check_time() or 7) == 7
    with pytest.raises(ZeroDivisionError):
        TimeLimit(600).run(lambda: 1 / 0)


def test_an_inner_limit_cannot_outlast_the_outer_one_in_any_thread(monkeypatch):
    def rounds():
        with suppress(TimeLimitError):
            TimeLimit(600).run(for_ever)
        for_ever()

    monkeypatch.setattr(time_limit, "_LEAST_GRACE", 0)
    monkeypatch.setattr(time_limit, "_SHARE_OF_GRACE", 0)
    with ThreadPoolExecutor(1) as pool, pytest.raises(TimeLimitError, match="limit of 0 s"):
        pool.submit(TimeLimit(0).run, rounds).result()


def test_a_search_counts_the_time_spent_before_it():
    with pytest.raises(OutOfTimeError):
        TimeLimit(0).run(lambda: Clock(600).tick())


@pytest.mark.parametrize(
    ("place", "note"),
    [
        ("rncproof.api.models.load", "while reading the network"),
        ("rncproof.prover.certify.Solver", "while searching"),
        ("rncproof.prover.certify.checked", "found, but the time ran out before it was checked"),
    ],
)
def test_a_stopped_job_says_where_it_was(place, note, monkeypatch, tmp_path):
    monkeypatch.setattr(place, stopped)
    result = rncproof.certify(*LATCH, output=tmp_path / "out.json")
    assert (result.verdict, result.certificate, list(tmp_path.iterdir())) == ("unknown", None, [])
    assert note in str(result) and "UNKNOWN" in result._repr_html_().upper()


def test_a_check_that_may_be_long_runs_in_a_worker(monkeypatch):
    tasks = []
    monkeypatch.setattr(workers, "in_worker", lambda task: tasks.append(task) or task(None))
    assert rncproof.certify(*LATCH).verdict == "refuted" and not tasks
    monkeypatch.setattr(prover, "_CHECK_PER_CHARACTER", 1)
    assert rncproof.certify(*LATCH).verdict == "refuted" and len(tasks) == 1


def test_the_counterexample_outlives_a_proof_that_is_checked_too_late(monkeypatch, tmp_path):
    monkeypatch.setattr(prover.Certifier, "proof", stopped)
    result = rncproof.certify(*LATCH, max_length="max", output=tmp_path / "out.json")
    assert result.verdict == rncproof.check(result.path).verdict == "refuted"


@pytest.mark.skipif(sys.platform != "linux", reason="only there does the command fork its job")
def test_the_command_ends_even_where_python_cannot_be_stopped(tmp_path):
    os.mkfifo(tmp_path / "silent.json")
    line = [sys.executable, "-m", "rncproof", "certify", tmp_path / "silent.json", "--timeout", "0"]
    process = subprocess.run(line, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (process.returncode, process.stderr) == (3, "")
    assert process.stdout.startswith("UNKNOWN  ") and "The time ran out" in process.stdout
