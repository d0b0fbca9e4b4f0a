"""Worker processes: how they start, fail and end."""

import multiprocessing
import os
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import rncproof
from rncproof.errors import InternalError
from rncproof.prover.scheduling import cores, lanes
from rncproof.prover.scheduling.workers import as_finished, in_parallel, in_worker, without_news
from rncproof.time_limit import TimeLimit, TimeLimitError

ROOT = Path(__file__).resolve().parents[2]
LATCH = ROOT / "examples/latch.json", ROOT / "examples/latch.dot"
DIE, SLEEP = partial(os._exit, 0), partial(time.sleep, 600)

# It has no `__main__` guard, and is killed while its worker is busy.
SCRIPT = """
import functools, os, pathlib, sys, threading, time
sys.path[:0] = [{root!r}, pathlib.Path("elsewhere")]
from rncproof.prover.scheduling import workers
del sys.path[0]
os.chdir("folder")
if {threaded}:
    threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
    assert not workers.can_fork()
before = dict(os.environ), list(sys.path)
worker = workers.Worker()
worker.send(callable)
worker.send(functools.partial(workers.without_news, functools.partial(time.sleep, 600)))
print(worker.receive(60).result(), before == (dict(os.environ), sys.path), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("threaded", [False, True])
def test_a_plain_script_gets_a_worker_that_ends_with_it(tmp_path, threaded):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "signal.py").write_text("raise SystemExit('the wrong signal')")
    (tmp_path / "script.py").write_text(SCRIPT.format(root=str(ROOT), threaded=threaded))
    # The pipes close only when every process that shares them has ended.
    process = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert (process.stdout, process.stderr) == ("True True\n", "")


def test_results_come_in_order_from_processes_with_one_core_each():
    tasks = [*(partial(pow, n, 2) for n in range(20)), cores, os.getpid]
    *squares, own_cores, worker = in_parallel(tasks, 2)
    assert (squares, own_cores) == ([n * n for n in range(20)], 1) and worker != os.getpid()


def test_a_pool_worker_does_the_work_itself(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert in_parallel([os.getpid, os.getpid], 2) == [os.getpid()] * 2
    assert in_worker(partial(without_news, os.getpid)) == os.getpid()
    monkeypatch.setattr(lanes, "_HEAD_START", 0)
    monkeypatch.setattr(lanes, "cores", lambda: 2)
    assert rncproof.certify(*LATCH).verdict == "refuted"


def test_a_failure_costs_only_its_own_task():
    with closing(as_finished([DIE, partial(int, "many"), partial(abs, -3)], 1)) as answers:
        died, failed, done = (finished for _, finished in answers)
    assert isinstance(died.error, InternalError) and "killed" in str(died.error)
    assert isinstance(failed.error, ValueError) and done.result() == 3


def test_an_interrupt_ends_the_workers():
    def tasks():
        yield SLEEP
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_parallel(tasks(), 1)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    "job", [partial(in_worker, partial(without_news, SLEEP)), partial(in_parallel, [SLEEP], 1)]
)
def test_the_time_limit_ends_the_workers(job, monkeypatch):
    monkeypatch.setattr("rncproof.time_limit._LEAST_GRACE", 0)
    with pytest.raises(TimeLimitError, match="limit of 0 s"):
        TimeLimit(0).run(job)
    assert not multiprocessing.active_children()


def test_a_search_has_one_blas_thread_and_gives_the_others_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen = []
    with threadpool_limits(2, "blas"):
        before = threads()
        rncproof.certify(*LATCH, progress=lambda _: seen.append(threads()))
        assert threads() == before
    assert 1 in seen[-1]
