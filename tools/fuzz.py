"""Fuzz a reader with atheris.

Usage: python tools/fuzz.py {certificate,model} [libFuzzer's options, such as -max_total_time=600].
Anything but a verdict or a refusal ends the run, and its input is saved in build/fuzz/. For models,
so does a disagreement between the checker's reader and the package's.
"""

import json
import random
import sys
from contextlib import suppress
from pathlib import Path

import atheris

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

with atheris.instrument_imports(include=["rncproof"]):
    from rncproof.checker import CheckError, Question, check
    from rncproof.checker.intervals import IntervalArithmetic
    from tests.checker import builders, machines, test_layers
    from tests.checker.cells import carried_proof, cell_model
    from tests.soundness.damage import damage
    from tests.soundness.readers import assert_readers_agree

QUESTION = Question(specification=builders.text(builders.SPEC), ignore_empty=True)


def read_certificate(data):
    with suppress(CheckError, TooLong):
        question = QUESTION if len(data) % 4 == 0 else Question(ignore_empty=True, max_length=0)
        check(data, question, use_numpy=len(data) % 2 == 1).statement()


class TooLong(BaseException):
    """A few bytes can state millions of steps, which is no fault but would stall the search."""


def allow_steps(most):
    image = IntervalArithmetic.image

    def counted(network, *arguments):
        network.taken = getattr(network, "taken", 0) + network.header.precision // 64 + 1
        if network.taken > most:
            raise TooLong
        return image(network, *arguments)

    IntervalArithmetic.image = counted


def mutate(data, size, seed):
    """Most changes to bytes only break the JSON, so most changes are made to the parsed values."""
    rng = random.Random(seed)
    if rng.random() < 0.8:
        with suppress(ValueError, RecursionError):
            return json.dumps(damage(json.loads(data), rng)).encode()[:size]
    return atheris.Mutate(data, size)


def seeds(reader):
    modules = builders, machines, test_layers
    built = [x for module in modules for x in vars(module).values() if isinstance(x, dict)]
    small = [path.read_bytes() for path in sorted(ROOT.glob("certificates/*.cert.json"))]
    documents = [d for d in built if "verdict" in d] + [json.loads(d) for d in small]
    gated = [cell_model(kind, 1) for kind in ("gru", "lstm")]
    documents += [carried_proof(model, boxes=1, depth=2) for model in gated]
    if reader == "model":
        return [document["model"] for document in documents]
    return documents


def main(reader, *options):
    target = {"certificate": read_certificate, "model": assert_readers_agree}[reader]
    corpus = ROOT / "build/fuzz" / reader
    corpus.mkdir(parents=True, exist_ok=True)
    for i, document in enumerate(seeds(reader)):
        if len(text := json.dumps(document)) < 4096:
            (corpus / f"seed-{i}").write_text(text)
    allow_steps(500)
    settings = ["-max_len=4096", "-len_control=0", "-timeout=60", f"-artifact_prefix={corpus}-"]
    atheris.Setup([sys.argv[0], *settings, *options, str(corpus)], target, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    if sys.argv[1:2] not in (["certificate"], ["model"]):
        sys.exit(__doc__)
    main(*sys.argv[1:])
