"""How far the networks of a folder are proved up to a length, and which get a shortest word."""

import argparse
import tempfile
from pathlib import Path

from measure import rncproof, row
from networks import networks_in


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--max-length", default="max")
    parser.add_argument("--only", nargs="+", metavar="PATTERN", default=["*"], help="file names")
    arguments = parser.parse_args()
    row("network", "verdict", "max_length", "shortest", "seconds", "MB")
    for network in networks_in(arguments.folder):
        if any(map(network.path.match, arguments.only)):
            question = "--spec", network.spec, "--max-length", arguments.max_length
            output = "-o", scratch / "network.cert.json"
            run = rncproof("certify", network.model_file(scratch), *question, *output)
            answer = map(run.answer.get, ("verdict", "max_length", "shortest"))
            row(network.path.stem, *answer, run.seconds, round(run.megabytes))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
