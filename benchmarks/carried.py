"""Time the check of carried steps, with NumPy and without.

Usage: python benchmarks/carried.py. Prints milliseconds of CPU time for each image, on random
dense cells with two letters and full trees of depth 4.
"""

import json
import sys
import time
import timeit
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from rncproof.checker import Question, check
from tests.checker.cells import carried_proof, cell_model

SIZES = 16, 32, 64


def milliseconds(kind, size, boxes, use_numpy):
    text = json.dumps(carried_proof(cell_model(kind, size), boxes, depth=4))
    run = partial(check, text, Question(max_length=0), use_numpy=use_numpy)
    images = 30 * boxes  # 2 + 4 + 8 + 16.
    return 1000 * timeit.timeit(run, timer=time.process_time, number=1) / images


def main():
    milliseconds("rnn", 1, 1, use_numpy=True)  # Loads NumPy, and makes the tables of tanh.
    print(f"{'units':<22}", *(f"{size:8}" for size in SIZES))
    for kind in "rnn", "gru", "lstm":
        for name, use_numpy, work in ("NumPy", True, 3200), ("standard library", False, 64):
            times = [milliseconds(kind, size, work // size, use_numpy) for size in SIZES]
            print(f"{kind.upper()}, {name}".ljust(22), *(f"{t:8.2f}" for t in times), flush=True)


if __name__ == "__main__":
    main()
