"""Certifies and checks folders of trained networks, beside AALpy, and prints tables.

`networks.py` says what a folder holds. Each network is imported once, here, so that no time
includes loading its framework.
"""

import argparse
import json
import shutil
import statistics
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import peer
import scaling
from measure import Measured, rncproof, row
from networks import CORPUS, Network, networks_in

import rncproof as library
from rncproof.automata.algebra import difference

PARTS = ("peer", "extraction", "float32", "scaling")
VERDICTS = ("proved", "refuted", "unknown")


@dataclass(frozen=True)
class Trial:
    network: Network
    run: Measured
    check: Measured | None
    megabytes: float | None

    @property
    def verdict(self) -> str:
        return self.run.answer["verdict"]


@dataclass(frozen=True)
class Runner:
    timeout: float
    scratch: Path
    kept: Path | None

    @property
    def certificate(self) -> Path:
        return self.scratch / "network.cert.json"

    def certify(self, network: Network, *options: object) -> Measured:
        common = "--timeout", self.timeout, "-o", self.certificate
        return rncproof("certify", network.model_file(self.scratch), *options, *common)

    def trial(self, network: Network) -> Trial:
        run, check, megabytes = self.certify(network, "--spec", network.spec), None, None
        answer = run.answer
        if answer["verdict"] != "unknown":
            question = "--model", network.model_file(self.scratch), "--spec", network.spec
            check = rncproof("check", self.certificate, *question)
            megabytes = self.certificate.stat().st_size / 1e6
            if self.kept:
                shutil.copy(self.certificate, self.kept / f"{network.path.stem}.cert.json")
            if check.answer["results"][0]["verdict"] != answer["verdict"]:
                raise SystemExit(f"{network.path}: check disagrees with certify")
        figures = run.seconds, round(run.megabytes), answer["boxes"], check and check.seconds
        row(network.path.stem, answer["verdict"], *figures, megabytes)
        return Trial(network, run, check, megabytes)

    def yields_its_specification(self, network: Network) -> bool:
        if self.certify(network).answer["verdict"] != "proved":
            return False
        automaton = json.loads(self.certificate.read_text(encoding="utf-8"))["automaton"]
        found, wanted = map(library.load_specification, (automaton, network.spec))
        if network.model.empty_word:
            return difference(found, wanted) is None
        pairs = ((after(found, letter), after(wanted, letter)) for letter in found.letters)
        return all(difference(*pair) is None for pair in pairs)

    def holds_in_float32(self, network: Network) -> bool:
        if network.model.rounding:  # Then its proof was for float32 already.
            return True
        run = self.certify(network, "--spec", network.spec, "--float32")
        return run.answer["verdict"] == "proved"


def after(automaton: library.Moore, letter: str) -> library.Moore:
    return replace(automaton, initial=automaton.step(automaton.initial, letter))


def summarise(trials: list[Trial]) -> None:
    decided = [t for t in trials if t.check]
    proved = [t for t in trials if t.verdict == "proved"]
    known = [t for t in trials if t.network.expected.get("verdict") in VERDICTS[:2]]
    matched = sum(t.verdict == t.network.expected["verdict"] for t in known)
    print()
    row("decided", f"{len(decided)} of {len(trials)}", f"{len(proved)} proved")
    row("open", *(t.network.path.stem for t in trials if not t.check))
    row("known verdicts matched", f"{matched} of {len(known)}")
    row("certify seconds, median", statistics.median(t.run.seconds for t in trials))
    if refuting := [t.run.seconds for t in trials if t.verdict == "refuted"]:
        row("refuting, median and worst seconds", statistics.median(refuting), max(refuting))
    row("under 10 s", sum(t.run.seconds < 10 for t in decided))
    row("slowest decided, seconds", max((t.run.seconds for t in decided), default=None))
    row("largest process, MB", round(max(t.run.megabytes for t in trials)))
    if checks := [t.check.seconds for t in proved]:
        row("check of a proof, median and worst seconds", statistics.median(checks), max(checks))
        row("largest proof, MB", max(t.megabytes for t in proved))
    if listed := [t for t in proved if t.network.expected.get("boxes", "").isdigit()]:
        same = (
            str(t.run.answer["cascade_states"]).lower() == t.network.expected["cascade_states"]
            for t in listed
        )
        row("cascade states matched", f"{sum(same)} of {len(listed)}")
    counts = Counter((t.network.kind, t.verdict) for t in trials)
    row("cell", "units", *VERDICTS)
    for kind in sorted({kind for kind, _ in counts}):
        row(*kind, *(counts[kind, verdict] for verdict in VERDICTS))


def compare_with_peer(wrong: list[Trial]) -> None:
    tasks = [(t.network.model, library.load_specification(t.network.spec)) for t in wrong]
    row("wrong networks exposed by rncproof", len(wrong))
    row("by AALpy at its defaults", sum(peer.exposes(*task) for task in tasks))
    timed = (peer.exposes(*task, t.run.seconds) for task, t in zip(tasks, wrong, strict=True))
    row("by AALpy in the same time", sum(timed))


def measure(networks: list[Network], runner: Runner, skipped: list[str]) -> None:
    row("network", "verdict", "seconds", "MB", "boxes", "check seconds", "certificate MB")
    trials = [runner.trial(network) for network in networks]
    summarise(trials)
    if "peer" not in skipped:
        compare_with_peer([t for t in trials if t.verdict == "refuted"])
    proved = [t.network for t in trials if t.verdict == "proved"]
    parts = {"extraction": runner.yields_its_specification, "float32": runner.holds_in_float32}
    for part, succeeds in parts.items():
        if part not in skipped:
            successes = 0
            for network in proved:
                successes += (success := succeeds(network))
                row(network.path.stem, part, "proved" if success else "not proved")
            row(f"proved by {part}", f"{successes} of {len(proved)}")
    print()


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[CORPUS])
    parser.add_argument("--timeout", type=float, default=60)
    parser.add_argument("--only", nargs="+", metavar="PATTERN", default=["*"], help="file names")
    parser.add_argument("--skip", nargs="+", choices=PARTS, default=[])
    parser.add_argument("--certificates", type=Path, help="an existing folder to keep them in")
    arguments = parser.parse_args()
    runner = Runner(arguments.timeout, scratch, arguments.certificates)
    for folder in arguments.folders:
        listed = networks_in(folder)
        if not (networks := [n for n in listed if any(map(n.path.match, arguments.only))]):
            parser.error(f"{folder} has no such network")
        measure(networks, runner, arguments.skip)
    if "scaling" not in arguments.skip:
        scaling.main(scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
