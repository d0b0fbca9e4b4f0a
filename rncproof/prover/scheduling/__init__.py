"""Divides time and cores among the searches."""

import os

# In a worker, the number of cores that its parent has left to it.
granted_cores: int | None = None


def cores() -> int:
    """How many cores this process may use."""
    if granted_cores is not None:
        return granted_cores
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
