"""Repair the networks of a folder, check each written file, and print how it went.

    python benchmarks/repair.py FOLDER --verdict refuted --every 2

`networks.py` says what a folder holds. The change is that of the centred logits on random words of
up to 12 letters, over their mean size, measured here on words that training has not seen.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import row
from networks import networks_in

import rncproof
from rncproof.network.domains.floats import POINTS
from rncproof.network.dynamics import Dynamics, midpoints
from rncproof.network.program import interpret
from rncproof.torch import repair


def centred_logits(model: rncproof.Model) -> np.ndarray:
    dynamics, logits = Dynamics(model, midpoints(model)), []
    points = np.repeat(dynamics.start, 500, axis=0)
    for letters in np.random.default_rng(1).integers(len(model.letters), size=(12, 500)):
        points = dynamics.step(points, letters)
        logits.append(interpret(model.readout_program, POINTS, points, points[:, :0]))
    return np.array(logits) - np.mean(logits, axis=-1, keepdims=True)


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verdict", help="only those with this verdict in expected.tsv")
    parser.add_argument("--only", nargs="+", metavar="PATTERN", default=["*"], help="file names")
    parser.add_argument("--every", type=int, default=1, help="take every so many, from the first")
    parser.add_argument("--timeout", type=float, default=300)
    arguments = parser.parse_args()
    chosen = [
        network
        for network in networks_in(arguments.folder)
        if arguments.verdict in (None, network.expected.get("verdict"))
        and any(map(network.path.match, arguments.only))
    ][:: arguments.every]

    times, changes = [], []
    row("network", "verdict", "seconds", "steps", "change")
    for network in chosen:
        output, proof = scratch / network.path.name, scratch / "proof"
        start, options = time.monotonic(), network.import_options
        files = {"output": output, "certificate": proof}
        result = repair(network.path, network.spec, **options, **files, timeout=arguments.timeout)
        times.append(time.monotonic() - start)
        if result:
            written = rncproof.convert(output, **options)
            rncproof.check(proof, model=written, spec=network.spec)
            old, new = centred_logits(network.model), centred_logits(written)
            changes.append(np.abs(new - old).mean() / np.abs(old).mean())
        change = f"{changes[-1]:.1%}" if result else None
        row(network.path.stem, result.verdict, times[-1], result.steps, change)
    row("proved", f"{len(changes)} of {len(chosen)}")
    row("seconds, median and most", statistics.median(times), max(times))
    if changes:
        row("change, median and most", f"{statistics.median(changes):.1%}", f"{max(changes):.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
