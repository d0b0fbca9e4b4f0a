"""The second process: how it starts, fails and ends."""

import multiprocessing
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from rncproof.prover.certify import certify
from rncproof.prover.scheduling import lanes
from rncproof.prover.scheduling.worker import Worker, WorkerLostError
from rncproof.prover.task import Options
from tests.prover.networks import LATCH, ROOT, network, trained

# It has no `__main__` guard, and is killed while its worker reports without end.
SCRIPT = """
import itertools, os, pathlib, sys
sys.path[:0] = [{root!r}, pathlib.Path("elsewhere")]
from rncproof.prover.scheduling.worker import Worker
del sys.path[0]
os.chdir("folder")
before = dict(os.environ), list(sys.path)
worker = Worker(itertools.count)
while (report := worker.report(1)) is None:
    pass
print(report, before == (dict(os.environ), sys.path), flush=True)
os._exit(0)
"""


def test_a_plain_script_gets_a_worker_that_ends_with_it(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "signal.py").write_text("raise SystemExit('the wrong signal')")
    (tmp_path / "script.py").write_text(SCRIPT.format(root=str(ROOT)))
    # The pipes close only when every process that shares them has ended.
    process = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert (process.stdout, process.stderr) == ("0 True\n", "")


def test_a_worker_that_fails_says_why(capfd):
    with closing(Worker(partial(int, "many"))) as worker, pytest.raises(WorkerLostError):
        while True:
            worker.report(1)
    assert "invalid literal for int() with base 10: 'many'" in capfd.readouterr().err


def test_closing_ends_a_busy_worker():
    worker = Worker(partial(map, int, range(10**12)))
    while worker.report(1) is None:
        pass
    worker.close()
    assert not multiprocessing.active_children()


def test_a_pool_worker_races_on_its_own_core(monkeypatch):
    monkeypatch.setattr(lanes, "_HEAD_START", 0)
    monkeypatch.setattr(lanes, "cores", lambda: 2)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert certify(*trained("dyck2-mlp8-noisy-1"), Options()).verdict == "refuted"


def test_a_search_has_one_blas_thread_and_gives_the_others_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen = []
    with threadpool_limits(2, "blas"):
        before = threads()
        certify(network(), LATCH, Options(), progress=lambda _: seen.append(threads()))
        assert threads() == before
    assert 1 in seen[-1]
