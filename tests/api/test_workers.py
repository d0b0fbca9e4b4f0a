import multiprocessing
import os
import time
from functools import partial

import pytest

from rncproof.api.workers import in_parallel
from rncproof.errors import InternalError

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
