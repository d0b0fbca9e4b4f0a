import multiprocessing
import os
import time
from functools import partial

import pytest

import rncproof
from rncproof.checker.evidence import carried_shares
from rncproof.errors import InternalError
from rncproof.prover.scheduling import pool as workers
from rncproof.prover.scheduling.pool import in_parallel
from tests.checker.builders import text
from tests.checker.cells import carried_proof, cell_model

DIE = partial(os._exit, 0)


def test_results_come_in_order_from_other_processes():
    *squares, worker = in_parallel([*(partial(pow, n, 2) for n in range(20)), os.getpid], 2)
    assert squares == [n * n for n in range(20)] and worker != os.getpid()


def test_a_pool_worker_does_the_tasks_itself(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert in_parallel([os.getpid, os.getpid], 2) == [os.getpid()] * 2


def test_a_worker_that_dies_gives_no_result():
    with pytest.raises(InternalError, match="killed"):
        in_parallel([DIE], 1)


def test_a_worker_that_dies_can_cost_only_its_own_task():
    assert in_parallel([DIE, partial(abs, -3)], 1, lost=lambda index, _: [index]) == [[0], 3]


def test_the_error_of_a_task_is_raised_here():
    with pytest.raises(ValueError, match="many"):
        in_parallel([partial(int, "many")], 1)


def test_an_interrupt_ends_the_workers():
    def tasks():
        yield partial(time.sleep, 600)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_parallel(tasks(), 1)
    assert not multiprocessing.active_children()


def test_check_shares_one_large_proof(monkeypatch, tmp_path):
    shared = []

    def counting(tasks, jobs):
        shared.append((len(tasks), jobs))
        return in_parallel(tasks, jobs)

    monkeypatch.setattr(workers, "in_parallel", counting)
    monkeypatch.setattr(carried_shares, "SHARE_WORK", 1)
    path = tmp_path / "large.cert.json"
    path.write_text(text(carried_proof(cell_model("gru", 2), boxes=7, depth=2)))
    (result,) = rncproof.check_all(path, max_length=0, jobs=2)
    assert result.theorem == rncproof.check(path, max_length=0, jobs=1) and shared == [(6, 2)]
