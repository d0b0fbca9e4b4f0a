"""How Mambas, minGRUs and other recent networks are decided, by family.

The folder is as `networks.py` describes it, with files named TASK-FAMILYWIDTH-SEED.safetensors. Its
`models.py` has `build(file name)`, which makes a module with `step`, `start` and a parallel form.
An import compares the step with that form. A network of two letters is also certified up to a
length. Times are of whole `certify` commands on the imported model. The exit code is 1 if a verdict
contradicts PyTorch or the table.
"""

import argparse
import re
import runpy
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch
from measure import rncproof, row
from networks import Network, networks_in
from safetensors.torch import load_file

from rncproof import convert, load_specification, save_model
from rncproof.torch import Stepwise
from rncproof.words import parse_word, steps

VERDICTS = ("proved", "refuted", "unknown")


class Result(NamedTuple):
    """`is_enough` says whether the proof reaches the length that was asked, or the first fault."""

    network: str
    known: str
    verdict: str
    seconds: float
    letters: int | None = None
    wrong_in_pytorch: bool | None = None
    right_up_to: int | str | None = None
    is_enough: bool | None = None
    cause: str | None = None

    @property
    def family(self) -> str:
        return re.split("[0-9]", self.network.split("-")[1])[0]


def is_wrong_in_pytorch(module: torch.nn.Module, network: Network, word: list[str]) -> bool:
    """By the parallel form, which the import has not read."""
    letters, labels = (network.expected[key].split() for key in ("letters", "labels"))
    with torch.no_grad():
        logits = module(torch.tensor([list(map(letters.index, word))]))[0, -1]
    return labels[logits.argmax()] != load_specification(network.spec).output_on(word)


def letters_of(answer: dict) -> list[str]:
    return [step.letter for text in answer["words"] or () for step in steps(parse_word(text))]


def result_of(module: torch.nn.Module, network: Network, model: Path, length: int, options: list):
    names = {key: network.expected[key].split() for key in ("letters", "labels")}
    save_model(convert(Stepwise(module.step, module.start(1), module), **names), model)
    command = "certify", model, "--spec", network.spec, *options
    run = rncproof(*command, "-o", model.with_suffix(".cert.json"))
    command += "-o", model.with_suffix(".short.cert.json")
    verdict = run.answer["verdict"]
    result = Result(network.path.stem, network.expected["verdict"], verdict, run.seconds)
    if word := letters_of(run.answer):
        is_wrong, cause = is_wrong_in_pytorch(module, network, word), run.answer["notes"][0]
        result = result._replace(letters=len(word), wrong_in_pytorch=is_wrong, cause=cause)
    if len(names["letters"]) > 2:
        return result
    if verdict == "proved":
        return result._replace(right_up_to="all", is_enough=True)
    while (answer := rncproof(*command, "--max-length", length).answer)["verdict"] == "refuted":
        length = len(letters_of(answer)) - 1
    is_proved = answer["verdict"] == "proved"
    return result._replace(right_up_to=length if is_proved else None, is_enough=is_proved)


def summarise(results: list[Result], length: int) -> None:
    row("\nfamily", *VERDICTS, "median seconds", "most")
    for family in [*sorted({result.family for result in results}), "all"]:
        own = [result for result in results if family in ("all", result.family)]
        verdicts, seconds = [result.verdict for result in own], [result.seconds for result in own]
        row(family, *map(verdicts.count, VERDICTS), median(seconds), max(seconds))
    print(f"\nImported, and in agreement with the parallel form: {len(results)}")
    if wrong := [result for result in results if result.known == "refuted"]:
        count, seconds = sum(bool(x.wrong_in_pytorch) for x in wrong), [x.seconds for x in wrong]
        times = f"in a median of {median(seconds):.1f} s and at most {max(seconds):.1f} s"
        print(f"Known to be wrong, and refuted in PyTorch too: {count} of {len(wrong)}, {times}")
    others = [result.verdict != "unknown" for result in results if result.known != "refuted"]
    print(f"Of the others, decided: {sum(others)} of {len(others)}")
    bounded = [result.is_enough for result in results if result.is_enough is not None]
    print(f"Of two letters, proved up to {length} or to a fault: {sum(bounded)} of {len(bounded)}")


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to certify.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="PATTERN", default=["*"], help="file names")
    parser.add_argument("--length", type=int, default=12, help="for networks of two letters")
    parser.add_argument("--keep", type=Path, default=scratch, help="for models and certificates")
    arguments, options = parser.parse_known_args()
    build, results = runpy.run_path(str(arguments.folder / "models.py"))["build"], []
    row(*Result._fields)
    for network in networks_in(arguments.folder):
        if any(map(network.path.match, arguments.only)):
            module = build(network.path.name).eval()
            model = arguments.keep / f"{network.path.stem}.json"
            module.load_state_dict(load_file(network.path))
            results.append(result_of(module, network, model, arguments.length, options))
            row(*results[-1])
    summarise(results, arguments.length)
    contradictions = (
        x.wrong_in_pytorch is False or (x.known, x.verdict) == ("refuted", "proved")
        for x in results
    )
    return int(any(contradictions))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
