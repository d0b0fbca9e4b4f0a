"""Repair the networks of a folder, check each written file, and print how it went.

    python benchmarks/repair.py FOLDER --every 3

FOLDER has the networks, their specifications in specs/, and expected.tsv with the columns
file, spec, letters and labels. The empty word is ignored. Times are of the processor, in one
process, so they leave out loading PyTorch; run it on one core, where the prover starts no other.
"""

import argparse
import csv
import statistics
import tempfile
import time
from pathlib import Path

import rncproof
from rncproof.torch import repair


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every so many, from the first")
    parser.add_argument("--timeout", type=float, default=300)
    arguments = parser.parse_args()
    folder = arguments.folder
    with (folder / "expected.tsv").open(encoding="utf-8") as table:
        rows = [*csv.DictReader(table, delimiter="\t")][:: arguments.every]

    times, results = [], []
    for row in rows:
        names = {"letters": row["letters"], "labels": row["labels"]}
        claim = {"spec": folder / "specs" / row["spec"], "ignore_empty": True}
        with tempfile.TemporaryDirectory() as scratch:
            files = {"output": Path(scratch, row["file"]), "certificate": Path(scratch, "proof")}
            start = time.process_time()
            result = repair(
                folder / row["file"], **claim, **names, **files, timeout=arguments.timeout
            )
            times.append(time.process_time() - start)
            if result:
                written = rncproof.convert(files["output"], **names)
                rncproof.check(files["certificate"], model=written, **claim)
                results.append(result)
        outcome = f"{result.verdict}\t{times[-1]:.1f} s\t{result.steps} steps"
        print(f"{row['file']}\t{outcome}\tmoved {result.moved or 0:.0%}", flush=True)

    moves = [result.moved for result in results if result.steps]
    print(f"proved: {len(results)} of {len(rows)}, {len(results) - len(moves)} as they were")
    print(f"seconds: median {statistics.median(times):.1f}, longest {max(times):.1f}")
    if moves:
        print(f"the others' weights moved by a median of {statistics.median(moves):.0%}")


if __name__ == "__main__":
    main()
