"""Compare `analyse` with the recorded answers for other people's automata and formulas.

Usage: python benchmarks/analyse.py FOLDER. The folder holds mlregtest/ and dot/, each with an
expected.tsv, and formulas.tsv. Exits with 1 if any answer differs.
"""

import csv
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rncproof import Analysis, analyse
from rncproof.api.specifications import Formula
from rncproof.errors import InputError

# These kinds of DOT file do not say what they mean, so a refusal is a right answer.
MAY_BE_REFUSED = {"moore-label", "dfa-green"}
MUST_BE_REFUSED = {"nfa", "no-start", "bits"}

Row = dict[str, str]


def rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def differences(analysis: Analysis, row: Row) -> Iterator[str]:
    machine = analysis.automaton
    found = {
        "states": str(analysis.states),
        "letters": str(len(machine.letters)),
        "identity_letters": " ".join(analysis.identity_letters) or "-",
        "aperiodic": "yes" if analysis.aperiodic else "no",
        "accepts_empty": "yes" if machine.output_on(()) == "1" else "no",
    }
    for key in found.keys() & row.keys():
        if sorted(found[key].split()) != sorted(row[key].split()):
            yield f"{key} is {found[key]}, not {row[key]}"
    if cycle := analysis.cycle:
        words = (cycle.access + cycle.word * k + cycle.suffix for k in range(2 * cycle.period))
        outputs = list(map(machine.output_on, words))
        if len(set(outputs)) < 2 or outputs[: cycle.period] != outputs[cycle.period :]:
            yield f"the periodic word gives the outputs {outputs}"


def judge(name: str, spec: Path | Formula, row: Row) -> str:
    kind = row.get("kind")
    try:
        analysis = analyse(spec)
    except InputError as error:
        if kind in MAY_BE_REFUSED | MUST_BE_REFUSED:
            return "refused"
        faults = [str(error)]
    else:
        if kind in MUST_BE_REFUSED:
            faults = ["it should be refused"]
        elif row["states"] == "-":
            return "read, with no recorded answer"
        else:
            faults = list(differences(analysis, row))
    for fault in faults:
        print(f"  {name}: {fault}")
    return "wrong" if faults else "agree"


def main(folder: Path) -> int:
    att, dot = folder / "mlregtest", folder / "dot"
    suites = {
        "MLRegTest": [(r["name"], att / f"{r['name']}.att", r) for r in rows(att / "expected.tsv")],
        "DOT": [(r["file"], dot / r["file"], r) for r in rows(dot / "expected.tsv")],
        "formulas": [(r["name"], Formula(r["formula"]), r) for r in rows(folder / "formulas.tsv")],
    }
    failed = False
    for title, cases in suites.items():
        start = time.process_time()
        tally = Counter(judge(*case) for case in cases)
        seconds = time.process_time() - start
        parts = "; ".join(f"{number:,} {outcome}" for outcome, number in tally.most_common())
        print(f"{title}: {len(cases):,} in {seconds:.1f} s of CPU: {parts}")
        failed |= not cases or "wrong" in tally
    return int(failed)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], "formulas.tsv").is_file():
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    sys.exit(main(Path(sys.argv[1])))
