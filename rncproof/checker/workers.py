"""Dividing the paths of an invariant into shares, which other processes may check.

The shares do not depend on the number of processes, so neither does the first fault that is found.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from .boxes import Box
from .errors import CheckError
from .formats.certificate import Onward, Slice, Step
from .formats.model import Sum
from .induction import Induction, Pieces, Setting

SHARE_WORK = 1 << 33  # In multiplications: under a second with NumPy. More takes more memory.
IMAGE_WORK, UNIT_WORK = 500_000, 100  # The other work on an image, and on a unit's generator.
SLICE_WORK = 250_000  # Besides its n coordinates, each of which costs as much as a unit.
ENCLOSURE_WORK = 100_000  # On a unit in exact intervals, which are not batched.

Outputs = list[tuple[int, Box, str]]


@dataclass(frozen=True)
class Workers:
    """`count` processes. `run` takes functions that can be pickled, and lists their results."""

    count: int
    run: Callable[[Sequence[Callable[[], Any]]], list[Any]]


class Share(NamedTuple):
    start: Step | None
    pieces: Pieces
    outputs: Outputs


class Receipt(NamedTuple):
    task: int
    margin: Fraction | None
    images: int
    fault: CheckError | None


def check_in_shares(
    setting: Setting, whole: Share, workers: Workers | None, use_numpy: bool
) -> tuple[Fraction | None, int]:
    """The margin, and the number of images that were accepted."""
    shares = [Share(None, pieces, []) for pieces in divide(whole.pieces, setting)]
    shares[0] = shares[0]._replace(start=whole.start)
    shares[-1] = shares[-1]._replace(outputs=whole.outputs)
    if workers is None or workers.count < 2 or len(shares) < 2:
        count, receipts = 1, [check_shares(0, setting, shares, use_numpy)]
    else:
        count = min(len(shares), workers.count)  # A task must first make its matrices and buffers.
        tasks = []
        for i in range(count):
            own = shares[i * len(shares) // count : (i + 1) * len(shares) // count]
            tasks.append(partial(check_shares, i, setting, own, use_numpy))
        receipts = workers.run(tasks)
    if [receipt.task for receipt in receipts] != list(range(count)):
        raise AssertionError("the workers did not answer each task once")
    for receipt in receipts:
        if receipt.fault is not None:
            raise receipt.fault
    margins = [receipt.margin for receipt in receipts if receipt.margin is not None]
    return min(margins, default=None), sum(receipt.images for receipt in receipts)


def check_shares(task: int, setting: Setting, shares: Sequence[Share], use_numpy: bool) -> Receipt:
    try:
        induction = Induction(setting, setting.arithmetic(use_numpy))
        for start, pieces, outputs in shares:
            if start is not None:
                induction.check_start(start)
            induction.check_steps(pieces)
            for output in outputs:
                induction.check_output(*output)
    except CheckError as fault:
        return Receipt(task, None, 0, fault)
    return Receipt(task, induction.judge.margin, induction.images, None)


def divide(pieces: Pieces, setting: Setting) -> list[Pieces]:
    """Every piece, in order, in one or more runs of about equal work."""
    units, n = setting.header.model.step, len(setting.header.coordinates)
    weights = sum(len(unit.weights) for unit in units if isinstance(unit, Sum))
    per_depth = n * (weights + UNIT_WORK * len(units))
    per_image = IMAGE_WORK + (0 if setting.is_carried else ENCLOSURE_WORK * len(units))

    def work_of(way: Onward, depth: int) -> int:
        """That on a state which has read `depth` letters, and on all that comes of it."""
        work = 0
        if isinstance(way, list):
            work = len(way) * (per_image + (depth + 1) * per_depth)
            for step in way:
                for onward in step.landing.values():
                    work += work_of(onward, depth + 1)
        elif isinstance(way, Slice):
            work = SLICE_WORK + depth * n * n * UNIT_WORK
            work += work_of(way.low, depth) + work_of(way.high, depth)
        return work

    works = [work_of(steps, 0) for _, _, steps in pieces]
    total, done = sum(works), 0
    count = 2 * ((total + SHARE_WORK) // (2 * SHARE_WORK))  # An even number suits two cores.
    runs: list[Pieces] = [[]]
    for piece, work in zip(pieces, works, strict=True):
        if done * count >= len(runs) * total:
            runs.append([])
        runs[-1].append(piece)
        done += work
    return runs
