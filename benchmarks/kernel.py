"""The time of an image in the search with carried steps, beside its matrix product alone.

    python benchmarks/kernel.py FOLDER --only '*lstm64*'

The search runs on one core, and all of its time counts. The product is that of the recurrent
weights with a state's generators, in float32 by NumPy, once for all letters.
"""

import argparse
import math
import time
import timeit
from pathlib import Path

import numpy as np
from measure import row
from networks import networks_in
from threadpoolctl import threadpool_limits

import rncproof
from rncproof.network.dynamics import Tolerance, whole_letters
from rncproof.prover.forms.kernel import Kernel, Status
from rncproof.prover.forms.search import SMALL_TREES
from rncproof.prover.problem import SearchProblem

# For each type of cell: its gates, and its coordinates for each unit.
CELLS = {"plain": (1, 1), "GRU": (3, 1), "LSTM": (4, 2)}
DEPTH, TURN = 4, 20_000


def seconds_per_symbol(cell: str, coordinates: int) -> float:
    gates, per_unit = CELLS[cell]
    units, symbols = coordinates // per_unit, DEPTH * coordinates
    weights = np.ones((gates * units, units), np.float32)
    generators = np.ones((units, symbols), np.float32)
    out = weights @ generators
    times = timeit.repeat(lambda: np.matmul(weights, generators, out=out), number=100, repeat=9)
    return min(times) / 100 / symbols


def searched(problem: SearchProblem, seconds: float) -> tuple[Kernel, float]:
    kernel = Kernel(problem, whole_letters(problem.model), SMALL_TREES, seed=0)
    status, start = Status.WORKING, time.process_time()
    while status == Status.WORKING and time.process_time() < start + seconds:
        try:
            turn = kernel.advance(TURN, math.inf)
            while True:
                next(turn)
        except StopIteration as stop:
            status = stop.value
    return kernel, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", metavar="PATTERN", default="*", help="file names")
    parser.add_argument("--seconds", type=float, default=5, help="for each network")
    arguments = parser.parse_args()
    row("network", "images", "ms an image", "ms of its product", "ratio")
    for network in networks_in(arguments.folder):
        if not network.path.match(arguments.only):
            continue
        model, spec = network.model, rncproof.load_specification(network.spec)
        problem = SearchProblem(model, spec, Tolerance(0, float32=True), ignore_empty=True)
        kernel, seconds = searched(problem, arguments.seconds)
        images = kernel.progress.images
        products = kernel.progress.symbols * seconds_per_symbol(network.kind[0], len(model.state))
        figures = 1000 * seconds / images, 1000 * products / images, seconds / products
        row(network.path.stem, round(images), *figures)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
