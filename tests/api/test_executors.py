"""Sweeps on an executor, whose workers need not see the caller's files."""

import os
import shutil
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

import rncproof

ROOT = Path(__file__).resolve().parents[2]
VERDICTS = ["proved", "refuted", "proved", "refuted"]


@pytest.fixture(autouse=True)
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    shutil.copy(ROOT / "examples/latch.dot", "spec.dot")
    for number, case in enumerate(["latch-holds", "latch-leaks"] * 2):
        shutil.copy(ROOT / f"tests/data/cases/{case}.json", f"models/{number}.json")


def verdicts(executor):
    attempts = rncproof.certify_all("models", "spec.dot", output="proofs", executor=executor)
    checked = rncproof.check_all("proofs", spec="spec.dot", executor=executor)
    return [attempt.verdict for attempt in attempts], [result.verdict for result in checked]


def test_threads_give_the_same_certificates():
    with ThreadPoolExecutor(2) as executor:
        assert verdicts(executor) == (VERDICTS, VERDICTS)
    for attempt in rncproof.certify_all("models", "spec.dot", output="here"):
        shared = Path("proofs", attempt.result.path.name)
        assert shared.read_text(encoding="utf-8") == attempt.result.certificate


class Elsewhere(Executor):
    """Runs its first three tasks without the caller's files, and then breaks."""

    left = 3

    def submit(self, task):
        if not self.left:
            raise BrokenExecutor("no worker is left")
        self.left -= 1
        future = Future()
        for name in ("models", "spec.dot"):
            Path(name).rename(f"{name}.away")
        future.set_result(task())
        for name in ("models", "spec.dot"):
            Path(f"{name}.away").rename(name)
        return future


def test_the_files_are_sent_and_a_lost_task_is_an_error():
    attempts = rncproof.certify_all("models", "spec.dot", output="proofs", executor=Elsewhere())
    assert [attempt.verdict for attempt in attempts] == [*VERDICTS[:3], "error"]
    shutil.copy("models/1.json", "models/0.json")
    checked = rncproof.check_all("proofs", spec="spec.dot", executor=Elsewhere())
    assert [result.verdict for result in checked] == ["invalid", "refuted", "proved"]


def test_a_dask_worker_is_killed_midway():
    distributed = pytest.importorskip("distributed")
    killed = Path("killed").absolute()

    def dying_once(task):
        if not killed.exists():
            killed.touch()
            os._exit(1)
        return task()

    class Unreliable(Executor):
        submitted = 0

        def submit(self, task):
            self.submitted += 1
            return remote.submit(partial(dying_once, task) if self.submitted == 3 else task)

    cluster = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **cluster) as client:
        remote = client.get_executor()
        assert verdicts(Unreliable()) == (VERDICTS, VERDICTS)
    assert killed.exists()
