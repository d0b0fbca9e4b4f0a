"""Train more networks like those of benchmarks/corpus, and keep those that pass the random test.

    python benchmarks/train.py examples/no-aaa.dot tri16-noisy-10 elman8-plain-11 -o DIR

Training: float32, Adam at the rate 0.02 with gradients clipped to norm 1, batches of 64 uniformly
random words of 32 one-hot letters, a zero start, a linear head, and a loss on every prefix, the
empty one too. `noisy` adds Gaussian noise to the state (deviation 0.05; 0.1 below 8 neurons).
A network is kept, as TASK-NETWORK.json, if it is right on every prefix of 2,000 random words of
64 letters. Exits with 1 if none is kept.
"""

import argparse
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

import rncproof
from rncproof.files import write_atomically
from rncproof.network.file import model_text
from rncproof.torch import Cascade

ANY = -100  # The target that `cross_entropy` ignores.
# From a batch of words to the logits of their prefixes, with or without the empty one.
Logits = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Recipe:
    name: str
    architecture: str
    neurons: int
    noise: float
    seed: int


def recipe(name: str) -> Recipe:
    match = re.fullmatch(r"(tri|stack|mlp|elman)([1-9][0-9]*)-(plain|noisy)-([0-9]{1,18})", name)
    if not match:
        raise argparse.ArgumentTypeError(
            f"{name!r} is not like tri16-noisy-10 (tri, stack, mlp or elman; plain or noisy)"
        )
    neurons = int(match[2])
    if match[1] == "stack" and neurons % 2:
        raise argparse.ArgumentTypeError(f"{name!r}: two equal layers need an even size")
    noise = 0.0 if match[3] == "plain" else 0.1 if neurons < 8 else 0.05
    return Recipe(name, match[1], neurons, noise, int(match[4]))


class Layer(nn.Module):
    """tanh(W·u + b + R·x), where R is dense, or diagonal and ≥ 0."""

    def __init__(self, inputs: int, size: int, noise: float, diagonal: bool) -> None:
        super().__init__()
        self.feed, self.noise = nn.Linear(inputs, size), noise
        self.recurrent = nn.Parameter(
            torch.rand(size) + 0.5 if diagonal else (2 * torch.rand(size, size) - 1) / size**0.5
        )

    def matrix(self) -> Tensor:
        return self.recurrent.abs().diag() if self.recurrent.dim() == 1 else self.recurrent

    def forward(self, inputs: Tensor) -> Tensor:
        drives, transposed = self.feed(inputs), self.matrix().T
        state, states = torch.zeros_like(drives[0]), []
        for drive in drives.unbind():
            state = torch.addmm(drive, state, transposed).tanh()
            if self.training and self.noise:
                state = state.add(torch.randn_like(state), alpha=self.noise)
            states.append(state)
        return torch.stack(states)


class Layers(nn.Sequential):
    """Layers that each read the new state of the one before, with the interface of `Cascade`."""

    def forward(self, inputs: Tensor) -> tuple[Tensor, None]:
        return super().forward(inputs), None


class Classifier(nn.Sequential):
    """A recurrent part, and a head on its last output."""

    def forward(self, inputs: Tensor) -> Tensor:
        layer, head = self
        return head(layer(inputs)[0][-1])


def recurrence(recipe: Recipe, inputs: int) -> tuple[nn.Module, int]:
    """The recurrent part, and the number of its outputs."""
    n, noise = recipe.neurons, recipe.noise
    if recipe.architecture == "elman":
        return Layers(Layer(inputs, n, noise, diagonal=False)), n
    if recipe.architecture == "stack":
        return Layers(*(Layer(m, n // 2, noise, diagonal=True) for m in (inputs, n // 2))), n // 2
    return Cascade(inputs, n, relus=4 if recipe.architecture == "mlp" else 0, noise=noise), n


def labels_of(spec: rncproof.Moore) -> list[str]:
    return sorted({label for label in spec.output if label is not None})


def random_words(spec: rncproof.Moore, count: int, length: int) -> tuple[Tensor, Tensor]:
    """With the class of each prefix, the empty one first. The first axis is time."""
    labels, successor = labels_of(spec), torch.tensor(spec.next)
    target_of = torch.tensor([ANY if y is None else labels.index(y) for y in spec.output])
    words = torch.randint(len(spec.letters), (length, count))
    states = [torch.full((count,), spec.initial)]
    for letters in words:
        states.append(successor[states[-1], letters])
    return words, target_of[torch.stack(states)]


def fit(spec: rncproof.Moore, logits: Logits, optimiser: torch.optim.Optimizer, steps: int) -> None:
    words, targets = random_words(spec, 64 * steps, 32)
    for batch, wanted in zip(words.split(64, 1), targets.split(64, 1), strict=True):
        optimiser.zero_grad()
        # With the classes in the middle, the softmax is vectorised along the batch.
        outputs = logits(batch).transpose(1, 2)
        nn.functional.cross_entropy(outputs, wanted[-len(outputs) :]).backward()
        nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], 1.0)
        optimiser.step()


@torch.no_grad()
def passes_random_test(spec: rncproof.Moore, logits: Logits) -> bool:
    words, targets = random_words(spec, 2000, 64)
    answers = logits(words).argmax(2)
    targets = targets[-len(answers) :]
    return not ((answers != targets) & (targets != ANY)).any()


def train(spec: rncproof.Moore, recipe: Recipe, steps: int) -> rncproof.Model | None:
    """The trained network, if it passes the random test."""
    torch.manual_seed(recipe.seed)
    labels, one_hot = labels_of(spec), torch.eye(len(spec.letters))
    layer, width = recurrence(recipe, len(spec.letters))
    head = nn.Linear(width, len(labels))

    def logits(words: Tensor) -> Tensor:
        states = layer(one_hot[words])[0]
        return head(torch.cat([torch.zeros_like(states[:1]), states]))

    optimiser = torch.optim.Adam([*layer.parameters(), *head.parameters()], lr=0.02, fused=True)
    fit(spec, logits, optimiser, steps)
    layer.eval()
    if not passes_random_test(spec, logits):
        return None
    return rncproof.convert(Classifier(layer, head), letters=spec.letters, labels=labels)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("spec", type=Path, help="a specification; its file's stem names the task")
    parser.add_argument("networks", nargs="+", type=recipe, help="such as tri16-noisy-10")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder")
    parser.add_argument("--steps", type=int, default=1500, help="of Adam (default: %(default)s)")
    arguments = parser.parse_args(argv)
    if arguments.steps < 1:
        parser.error("--steps must be at least 1")
    try:
        spec = rncproof.load_specification(arguments.spec)
        arguments.output.mkdir(parents=True, exist_ok=True)
    except (rncproof.InputError, OSError) as error:
        parser.error(str(error))
    if len(set(spec.output) - {None}) < 2:
        parser.error(f"{arguments.spec}: with fewer than two labels there is nothing to learn")

    torch.set_num_threads(1)
    kept = 0
    for network in arguments.networks:
        name, start = f"{arguments.spec.name.split('.')[0]}-{network.name}", time.process_time()
        model = train(spec, network, arguments.steps)
        if model is not None:
            write_atomically(arguments.output / f"{name}.json", model_text(model))
            kept += 1
        verdict = "failed the test" if model is None else "kept"
        print(f"{name}\t{verdict}\t{time.process_time() - start:.1f} s of CPU", flush=True)
    return 0 if kept else 1


if __name__ == "__main__":
    sys.exit(main())
