"""Compares `rncproof check` with the verified checker of formal/, which `make verified` builds.

    python benchmarks/verified.py FOLDER... [--cap SECONDS] [--damaged N] [--seed S]

Both check each certificate as a whole process. The times are CPU seconds, with one job, and a
process that reaches --cap is cut off. With --damaged, both instead judge N copies of the small
certificates, each with one random change. The exit code is 1 if a verdict differs.
"""

import argparse
import json
import math
import random
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from measure import row

from rncproof import checker
from rncproof.api.verified import find_verified

sys.path.append(str(Path(__file__).parents[1] / "tests" / "soundness"))
from damage import damage

CUT_OFF = "cut off"
VERDICTS = {0: "proved", 1: "refuted", 2: "unreadable", 3: "unknown", 4: "rejected"}
VERDICTS[-signal.SIGXCPU] = CUT_OFF
SMALL = 30_000  # Bytes.


@dataclass(frozen=True)
class Run:
    verdict: str
    seconds: float
    said: str


def run(cap: int, *command: object) -> Run:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (cap, cap + 1))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    before, words = spent(), list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, check=False, preexec_fn=limit)
    verdict = VERDICTS.get(done.returncode, f"exit {done.returncode}")
    return Run(verdict, spent() - before, (done.stdout + done.stderr).strip())


def kind_of(document: dict) -> str:
    return document["invariant"]["kind"] if document["verdict"] == "proved" else "refutation"


def counts(tally: Counter) -> str:
    return ", ".join(f"{n} {what}" for what, n in tally.most_common())


@dataclass(frozen=True)
class Comparison:
    path: Path
    kind: str
    python: Run
    verified: Run

    @property
    def is_cut_off(self) -> bool:
        return CUT_OFF in (self.python.verdict, self.verified.verdict)

    @property
    def differs(self) -> bool:
        return not self.is_cut_off and self.python.verdict != self.verified.verdict

    @property
    def ratio(self) -> float:
        """Infinite if a run was cut off, so that a cap cannot improve a median."""
        return math.inf if self.is_cut_off else self.verified.seconds / self.python.seconds


def compare(program: str, path: Path, cap: int) -> Comparison:
    document = json.loads(path.read_bytes())
    asked = ["--ignore-empty"] if document["options"]["ignore_empty"] else []
    if document.get("max_length") is not None:
        asked += ["--max-length", document["max_length"]]
    python = run(cap, sys.executable, "-m", "rncproof", "check", path, "--jobs", 1, *asked)
    verified = run(cap, program, path, *asked)
    found = Comparison(path, kind_of(document), python, verified)
    verdicts = python.verdict, verified.verdict
    row(path, found.kind, *verdicts, python.seconds, verified.seconds, found.ratio)
    return found


def summarise(kind: str, found: list[Comparison]) -> None:
    finished = [c for c in found if not c.is_cut_off]
    worst = max(finished, key=lambda c: c.ratio, default=None)
    figures = len(found), len(found) - len(finished), sum(c.differs for c in found)
    median = statistics.median(c.ratio for c in found)
    row(kind, *figures, median, worst and worst.ratio, worst and worst.path.name)


def compare_times(program: str, paths: list[Path], cap: int) -> int:
    row("certificate", "kind", "check", "verified", "check seconds", "verified seconds", "ratio")
    found = [compare(program, path, cap) for path in paths]
    print()
    row("kind", "certificates", CUT_OFF, "differences", "median ratio", "worst finished", "which")
    for kind in sorted({c.kind for c in found}):
        summarise(kind, [c for c in found if c.kind == kind])
    summarise("all", found)
    print(f"rncproof check: {counts(Counter(c.python.verdict for c in found))}.")
    return sum(c.differs for c in found)


def python_verdict(text: str) -> tuple[str, str, str]:
    """The verdict, what it is counted as, and the reason."""
    try:
        verdict = checker.validate(text).theorem.verdict
    except checker.Rejected as error:
        return "rejected", f"rejected by {error.rule}", str(error)
    except checker.Unreadable as error:
        return "unreadable", "unreadable", str(error)
    return verdict, verdict, ""


def without_cascade(document: dict) -> dict:
    """The verified checker does not read a cascade, so it cannot see damage to one."""
    if document.get("cascade") is not None:
        del document["cascade"], document["identity"]
    return document


def compare_damaged(program: str, paths: list[Path], seeds: range, cap: int) -> int:
    documents = {path: without_cascade(json.loads(path.read_bytes())) for path in paths}
    kinds, outcomes, differences = Counter(), Counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "damaged.json")
        for seed in seeds:
            rng = random.Random(seed)
            path = rng.choice(paths)
            copy.write_text(text := json.dumps(damage(documents[path], rng)))
            kinds[kind_of(documents[path])] += 1
            verified = run(cap, program, copy, "--as-stated")
            if verified.verdict == CUT_OFF:
                outcomes[CUT_OFF] += 1
                continue
            verdict, outcome, reason = python_verdict(text)
            outcomes[outcome] += 1
            if verdict != verified.verdict:
                differences += 1
                row(f"seed {seed}", path, f"{verdict} {reason}", verified.said)
    print(f"{len(seeds)} copies of {len(paths)} certificates: {counts(kinds)}.")
    print(f"{counts(outcomes)}.\n{differences} differences.")
    return differences


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--cap", type=int, default=3600, metavar="SECONDS", help="for each check")
    parser.add_argument("--damaged", type=int, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="that of the first copy")
    arguments = parser.parse_args()
    paths = sorted(path for folder in arguments.folders for path in folder.rglob("*.cert.json"))
    if arguments.damaged is not None:
        paths = [path for path in paths if path.stat().st_size <= SMALL]
    # Proofs over signals are outside the verified checker.
    paths = [path for path in paths if json.loads(path.read_bytes()).get("circuit") is None]
    if not paths:
        parser.error("these folders have no certificate to compare")
    if arguments.damaged is None:
        return bool(compare_times(find_verified(), paths, arguments.cap))
    seeds = range(arguments.seed, arguments.seed + arguments.damaged)
    return bool(compare_damaged(find_verified(), paths, seeds, arguments.cap))


if __name__ == "__main__":
    sys.exit(main())
