"""Compares `rncproof check` with the verified checker of formal/, which `make verified` builds.

    python benchmarks/verified.py FOLDER... [--damaged N] [--seed S]

Both check each certificate as a whole process. The times are CPU seconds, with one job. With
--damaged, both instead judge N copies of the small certificates, each with one random change.
The exit code is 1 if a verdict differs.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measure import row

from rncproof import checker
from rncproof.api.verified import find_verified

sys.path.append(str(Path(__file__).parents[1] / "tests" / "soundness"))
from damage import damage

VERDICTS = {0: "proved", 1: "refuted", 2: "unreadable", 3: "unknown", 4: "rejected"}
SMALL = 30_000  # Bytes.


def timed(*command: object) -> tuple[str, float]:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    code = subprocess.run(list(map(str, command)), capture_output=True, check=False).returncode
    return VERDICTS.get(code, f"exit {code}"), spent() - before


def compare_times(program: str, paths: list[Path]) -> int:
    row("certificate", "check", "verified", "check_seconds", "verified_seconds", "ratio")
    ratios, differences = {}, 0
    for path in paths:
        document = json.loads(path.read_bytes())
        asked = ["--ignore-empty"] if document["options"]["ignore_empty"] else []
        if document.get("max_length") is not None:
            asked += ["--max-length", document["max_length"]]
        ours, seconds = timed(sys.executable, "-m", "rncproof", "check", path, "--jobs", 1, *asked)
        theirs, their_seconds = timed(program, path, *asked)
        ratios[path] = their_seconds / seconds
        differences += ours != theirs
        row(path, ours, theirs, seconds, their_seconds, ratios[path])
    worst = max(ratios, key=ratios.get)
    print(f"{len(paths)} certificates, {differences} differences.")
    print(f"Ratio of times: median {statistics.median(ratios.values()):.2f}, ", end="")
    print(f"worst {ratios[worst]:.1f} ({worst}).")
    return differences


def own_verdict(text: str) -> tuple[str, str]:
    try:
        return checker.validate(text).theorem.verdict, ""
    except checker.Rejected as error:
        return "rejected", str(error)
    except checker.Unreadable as error:
        return "unreadable", str(error)


def without_cascade(document: dict) -> dict:
    """The verified checker does not read a cascade, so it cannot see damage to one."""
    if "cascade" in document:
        del document["cascade"], document["identity"]
    return document


def compare_damaged(program: str, paths: list[Path], copies: int, seed: int) -> int:
    small = [path for path in paths if path.stat().st_size <= SMALL]
    documents = {path: without_cascade(json.loads(path.read_bytes())) for path in small}
    tally, differences = Counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "damaged.json")
        for number in range(seed, seed + copies):
            rng = random.Random(number)
            path = rng.choice(small)
            text = json.dumps(damage(documents[path], rng))
            copy.write_text(text)
            ours, reason = own_verdict(text)
            command = [program, copy, "--as-stated"]
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            theirs = VERDICTS.get(run.returncode, f"exit {run.returncode}")
            tally[ours] += 1
            if ours != theirs:
                differences += 1
                row(f"seed {number}", path, f"{ours} {reason}", (run.stdout + run.stderr).strip())
    verdicts = ", ".join(f"{n} {verdict}" for verdict, n in tally.most_common())
    print(f"{copies} copies of {len(small)} certificates ({verdicts}), {differences} differences.")
    return differences


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--damaged", type=int, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="that of the first copy")
    arguments = parser.parse_args()
    found = sorted(path for folder in arguments.folders for path in folder.rglob("*.cert.json"))
    # Proofs over signals are outside the verified checker.
    paths = [path for path in found if "circuit" not in json.loads(path.read_bytes())]
    if not paths:
        parser.error("there is no certificate without a circuit in these folders")
    if arguments.damaged is None:
        return bool(compare_times(find_verified(), paths))
    return bool(compare_damaged(find_verified(), paths, arguments.damaged, arguments.seed))


if __name__ == "__main__":
    sys.exit(main())
