"""How recurrent policies are decided in their environments, and whether traces replay in PyTorch.

The folder holds ENVIRONMENT-….safetensors, ENVIRONMENT.env.json, ENVIRONMENT.alphabet.json, and a
`models.py`. That has `load(path)`, which makes a module from (time, batch, inputs) to the last
logits and value, and `ACTIONS`, the labels of each environment.
"""

import argparse
import json
import runpy
import tempfile
from pathlib import Path

import torch
from measure import rncproof, row

from rncproof import convert, save_model
from rncproof.words import parse_word


def replays(
    policy: torch.nn.Module, trace: dict, world: dict, alphabet: dict, actions: list
) -> bool:
    """Whether the module takes each action, and the environment can make each move and fail."""
    possible, inputs = world["initial"], []
    for step in trace["steps"]:
        (power,) = parse_word(step["letter"])
        vector = power.input or [torch.tensor(x).double().mean() for x in alphabet[power.letter]]
        for _ in range(step["times"]):
            inputs.append([list(map(float, vector))])
            with torch.no_grad():
                action = actions[policy(torch.tensor(inputs))[0].argmax()]
            state = step["state"]
            if state not in possible or world["observation"][state] != power.letter:
                return False
            if action != step["action"]:
                return False
            possible = world["next"][state].get(action, [])
    return not possible or trace["bad"] in set(possible) & set(world["bad"])


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to certify.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", metavar="PATTERN", default="*", help="file names")
    parser.add_argument("--models", type=Path, default=scratch, help="keep the models here")
    parser.add_argument("--certificates", type=Path, default=scratch, help="keep the proofs here")
    arguments, options = parser.parse_known_args()
    models = runpy.run_path(str(arguments.folder / "models.py"))
    row("policy", "verdict", "steps", "replays in PyTorch", "seconds")
    for path in sorted(arguments.folder.glob(f"{arguments.only}.safetensors")):
        name = path.stem.partition("-")[0]
        env, alphabet = (arguments.folder / f"{name}.{kind}.json" for kind in ("env", "alphabet"))
        policy, actions = models["load"](path), models["ACTIONS"][name]
        model = arguments.models / f"{path.stem}.json"
        save_model(convert(policy, alphabet=alphabet, labels=actions, output_name="0"), model)
        output = arguments.certificates / f"{path.stem}.cert.json"
        run = rncproof("certify", model, "--env", env, "-o", output, *options)
        steps = replayed = None
        if trace := run.answer.get("trace"):
            steps = sum(step["times"] for step in trace["steps"])
            documents = (json.loads(file.read_text()) for file in (env, alphabet))
            replayed = replays(policy, trace, *documents, actions)
        row(path.stem, run.answer["verdict"], steps, replayed, run.seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
