"""Train a cascade on a specification until it is proved right on every word.

    python examples/train.py --formula "p S q" -o since.json
    python examples/train.py --spec examples/no-aaa.dot -o no-aaa.json

A network first learns from random words, and then from `ProofLoss`, which makes it provable.
"""

import argparse
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

import rncproof
from rncproof.api.specifications import Formula, Regex
from rncproof.files import require_writable, write_atomically
from rncproof.network.file import model_text
from rncproof.torch import Cascade, ProofLoss

ANY = -100  # The target that `cross_entropy` ignores, for words without a label.
STEPS, BATCH, LENGTH = 150, 64, 24  # Of one round.
NOISE = 0.1  # Only memories that are stable survive it, and those can be proved.
WORD_ROUNDS, PROOF_ROUNDS = 3, 4  # Of one attempt.


class Student(nn.Module):
    """A cascade with a linear head, and the specification that it learns."""

    def __init__(self, spec: rncproof.Moore, neurons: int, relus: int) -> None:
        super().__init__()
        self.spec = spec
        self.labels = sorted({label for label in spec.output if label is not None})
        self.layer = Cascade(len(spec.letters), neurons, relus=relus, noise=NOISE)
        self.head = nn.Linear(neurons, len(self.labels))

    def forward(self, words: Tensor) -> Tensor:
        """The logits after each letter, for one-hot words of the shape (length, batch, letters)."""
        return self.head(self.layer(words)[0])

    def word_loss(self) -> Tensor:
        """On every prefix of some random words."""
        batch = random_words(len(self.spec.letters))
        logits = self(torch.eye(len(self.spec.letters))[batch])
        return nn.functional.cross_entropy(logits.transpose(1, 2), self.targets(batch))

    def targets(self, batch: Tensor) -> Tensor:
        successor = torch.tensor(self.spec.next)
        first = torch.full(batch.shape[1:], self.spec.initial)
        _, *visited = itertools.accumulate(
            batch, lambda q, letters: successor[q, letters], initial=first
        )
        index = [ANY if label is None else self.labels.index(label) for label in self.spec.output]
        return torch.tensor(index)[torch.stack(visited)]


def random_words(letters: int) -> Tensor:
    """Each word has letter frequencies of its own, so long runs and rare letters both occur."""
    frequencies = torch.rand(BATCH, letters) ** 2 + 1e-3
    return torch.multinomial(frequencies, LENGTH, replacement=True).T


def descend(loss: Callable[[], Tensor], *modules: nn.Module) -> Iterator[float]:
    """Endless rounds of Adam on the modules' parameters, and the last loss of each."""
    parameters = [parameter for module in modules for parameter in module.parameters()]
    optimiser = torch.optim.Adam(parameters, lr=0.03, betas=(0.9, 0.99), fused=True)
    while True:
        for _ in range(STEPS):
            optimiser.zero_grad()
            value = loss()
            value.backward()
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
        yield value.item()


def training(spec: rncproof.Moore, sizes: list[int], relus: int) -> Iterator[tuple[Student, bool]]:
    """After each of endless rounds, the network and whether it is worth certifying."""
    # A small network is quicker to prove, and a larger one more likely to learn.
    for neurons in itertools.chain(sizes, itertools.repeat(sizes[-1])):
        # Gradient descent can settle on a memory that fades, and not find a latch from there.
        student = Student(spec, neurons, relus)
        print(f"new weights for {student.layer}")
        for loss in itertools.islice(descend(student.word_loss, student), WORD_ROUNDS):
            print(f"round on words: loss {loss:.4f}", flush=True)
            yield student, False
        proof_loss = ProofLoss(student, spec, letters=spec.letters, labels=student.labels)
        for loss in itertools.islice(descend(proof_loss, student, proof_loss), PROOF_ROUNDS):
            print(f"round on the proof: loss {loss:.4f}", flush=True)
            yield student, True


def train_until_proved(
    spec: rncproof.Moore, sizes: list[int], relus: int, rounds: int
) -> rncproof.Result:
    """The first proof, or the last round's result."""
    progress = training(spec, sizes, relus)
    for done in range(1, rounds + 1):
        student, is_ready = next(progress)
        if is_ready or done == rounds:
            model = student.layer.to_model(student.head, spec.letters, student.labels)
            if result := rncproof.certify(model, spec, float32=True, timeout=5):
                break
    return result


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("--spec", metavar="FILE", help="an automaton")
    given.add_argument("--formula", metavar="TEXT", help="past LTL")
    given.add_argument("--regex", metavar="TEXT", help="a regular expression")
    parser.add_argument("--letters", help="of a formula or regular expression, such as 'a b'")
    parser.add_argument("--identity", metavar="LETTER", help="a blank to add to the letters")
    parser.add_argument(
        "--neurons", type=int, nargs="+", default=[8, 16], help="in each attempt (default: 8 16)"
    )
    parser.add_argument("--relus", type=int, default=0, help="in each neuron's input function")
    parser.add_argument("--rounds", type=int, default=120, help="at most (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, help="for the proved model")
    arguments = parser.parse_args(argv)
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.spec is not None and arguments.letters is not None:
        parser.error("--letters goes with --formula or --regex; a file has its own letters")
    try:
        return run(arguments)
    except rncproof.InputError as error:
        parser.error(str(error))


def run(arguments: argparse.Namespace) -> int:
    source = arguments.spec
    if arguments.formula is not None:
        source = Formula(arguments.formula, arguments.letters)
    elif arguments.regex is not None:
        source = Regex(arguments.regex, arguments.letters)
    spec = rncproof.load_specification(source, identity=arguments.identity)
    if len(set(spec.output) - {None}) < 2:
        raise rncproof.InputError("with fewer than two labels there is nothing to learn")
    paths = []
    if arguments.output is not None:
        paths = [arguments.output, arguments.output.parent / f"{arguments.output.stem}.cert.json"]
    for path in paths:
        require_writable(path, inputs=[source])

    torch.set_num_threads(1)  # The tensors are too small for more to help.
    torch.manual_seed(arguments.seed)
    result = train_until_proved(spec, arguments.neurons, arguments.relus, arguments.rounds)
    print(result)
    if result and paths:
        write_atomically(paths[0], model_text(result.model))
        write_atomically(paths[1], result.certificate)
        print(f"Wrote {paths[0]} and {paths[1]}.")
    return {"proved": 0, "refuted": 1, "unknown": 3}[result.verdict]


if __name__ == "__main__":
    sys.exit(main())
