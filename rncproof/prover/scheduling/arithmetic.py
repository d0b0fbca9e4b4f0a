"""The settings of NumPy under which every search runs, in either process."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController


@contextmanager
def search_arithmetic() -> Iterator[None]:
    """Our matrices are too small to gain from threads, whose number could also change a sum.

    An unbounded neuron may overflow; the searches treat what results as a failure.
    """
    with _thread_pools().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
