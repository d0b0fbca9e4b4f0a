"""Dividing the paths of a carried invariant into shares, which other processes may check.

The shares do not depend on the number of processes, so neither does the first fault that is found.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from ..errors import CheckError
from ..forms.program import Program, Sum
from ..forms.states import Arithmetic, Plain
from ..means import Means
from .carried_walk import Edge, Landing, Origin, Setting, Walk

SHARE_WORK = 1 << 30  # In multiplications: a few tenths of a second with NumPy.
MIN_SHARES = 4  # Fewer do not pay for starting a process.
TASKS_PER_WORKER = 3
IMAGE_WORK, UNIT_WORK = 100_000, 40  # The other work on an image, and on a unit's generator.

Share = Edge | list[Origin]  # The start, or some pieces of boxes.


class Receipt(NamedTuple):
    task: int
    margin: Fraction | None
    images: int
    fault: CheckError | None


def check_in_shares(
    setting: Setting, start: Edge, origins: list[Origin], means: Means
) -> tuple[Fraction | None, int]:
    """The margin, and the number of images that were accepted."""
    shares: list[Share] = [start, *divide(origins, setting.program)]
    workers = means.workers
    if workers is None or workers.count < 2 or len(shares) <= MIN_SHARES:
        count, receipts = 1, [check_shares(0, setting, shares, means.use_numpy)]
    else:
        count = min(len(shares), TASKS_PER_WORKER * workers.count)
        tasks: list[Callable[[], Any]] = []
        for i in range(count):
            own = shares[i * len(shares) // count : (i + 1) * len(shares) // count]
            tasks.append(partial(check_shares, i, setting, own, means.use_numpy))
        receipts = workers.run(tasks)
    if [receipt.task for receipt in receipts] != list(range(count)):
        raise AssertionError("the workers did not answer each task once")
    for receipt in receipts:
        if receipt.fault is not None:
            raise receipt.fault
    margins = [receipt.margin for receipt in receipts if receipt.margin is not None]
    return min(margins, default=None), sum(receipt.images for receipt in receipts)


def check_shares(task: int, setting: Setting, shares: Sequence[Share], use_numpy: bool) -> Receipt:
    walk = Walk(setting, arithmetic_for(setting.program, use_numpy))
    try:
        for share in shares:
            if isinstance(share, Edge):
                walk.from_start(share)
            else:
                walk.from_boxes(share)
    except CheckError as fault:
        return Receipt(task, None, 0, fault)
    return Receipt(task, walk.margin, walk.images, None)


def arithmetic_for(program: Program, use_numpy: bool) -> Arithmetic[Any]:
    if not use_numpy:
        return Plain(program)
    from ..batched.states import Batched

    return Batched(program)


def divide(origins: list[Origin], program: Program) -> list[list[Origin]]:
    """Every origin, in order, in runs of about equal work."""
    units = program.step.units
    weights = sum(len(unit.weights) for unit in units if isinstance(unit, Sum))
    per_depth = len(program.names) * (weights + UNIT_WORK * len(units))

    def work_of(landing: Landing, depth: int) -> int:
        if not isinstance(landing, list):
            return 0
        return sum(IMAGE_WORK + depth * per_depth + work_of(e.landing, depth + 1) for e in landing)

    shares: list[list[Origin]] = []
    work = SHARE_WORK
    for origin in origins:
        if work >= SHARE_WORK:
            shares.append([])
            work = 0
        shares[-1].append(origin)
        work += work_of(origin.edges, 1)
    return shares
