"""How Mambas, minGRUs and other recent networks are decided, by family.

The folder is as `networks.py` describes it, with files named TASK-FAMILYWIDTH-SEED.safetensors. Its
`models.py` has `build(file name)`, which makes a module with `step`, `start` and a parallel form.
"""

import argparse
import re
import runpy
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import torch
from measure import Measured, rncproof, row
from networks import Network, networks_in
from safetensors.torch import load_file

from rncproof import convert, load_specification, save_model
from rncproof.torch import Stepwise
from rncproof.words import parse_word, steps

VERDICTS = ("proved", "refuted", "unknown")


def is_wrong_in_pytorch(module: torch.nn.Module, network: Network, text: str) -> bool:
    letters, labels = (network.expected[key].split() for key in ("letters", "labels"))
    word = [step.letter for step in steps(parse_word(text))]
    with torch.no_grad():
        logits = module(torch.tensor([list(map(letters.index, word))]))[0, -1]
    return labels[logits.argmax()] != load_specification(network.spec).output_on(word)


def certified(module: torch.nn.Module, network: Network, options: list[str]) -> Measured:
    """The time leaves out the conversion."""
    names = {key: network.expected[key].split() for key in ("letters", "labels")}
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "network.json")
        save_model(convert(Stepwise(module.step, module.start(1), module), **names), model)
        output = model.with_suffix(".cert.json")
        return rncproof("certify", model, "--spec", network.spec, "-o", output, *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to certify.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--known", metavar="VERDICT", help="only those with this known verdict")
    arguments, options = parser.parse_known_args()
    build = runpy.run_path(str(arguments.folder / "models.py"))["build"]
    families: dict[str, list[Measured]] = defaultdict(list)
    row("network", "known", "verdict", "max_length", "letters", "wrong in PyTorch", "seconds")
    for network in networks_in(arguments.folder):
        name, known = network.path.stem, network.expected["verdict"]
        if arguments.known not in (None, known):
            continue
        module = build(network.path.name).eval()
        module.load_state_dict(load_file(network.path))
        run = certified(module, network, options)
        letters = is_wrong = None
        for word in run.answer["words"] or ():
            letters = len(list(steps(parse_word(word))))
            is_wrong = is_wrong_in_pytorch(module, network, word)
        verdict, max_length = run.answer["verdict"], run.answer["max_length"]
        row(name, known, verdict, max_length, letters, is_wrong, run.seconds)
        families[re.split("[0-9]", name.split("-")[1])[0]].append(run)

    row("\nfamily", *VERDICTS, "median seconds", "most")
    everything = [run for runs in families.values() for run in runs]
    for family, runs in [*sorted(families.items()), ("all", everything)]:
        verdicts, seconds = [run.answer["verdict"] for run in runs], [run.seconds for run in runs]
        row(family, *map(verdicts.count, VERDICTS), median(seconds), max(seconds))


if __name__ == "__main__":
    main()
