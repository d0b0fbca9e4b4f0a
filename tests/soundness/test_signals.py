"""Whatever the checker accepts about signals agrees with running the network and the circuits."""

import random
import re
from collections import Counter
from functools import partial, reduce

import pytest

from rncproof.checker import CheckError, Question, bind, validate
from tests.checker.builders import edit, outcome, text
from tests.checker.circuits import ALARM, all_of
from tests.soundness.damage import damage, nearby, places
from tests.soundness.effort import THOROUGH
from tests.soundness.monitors import (
    after,
    agree,
    assert_follows,
    label_at,
    random_proof,
)

SEEDS = range(400 if THOROUGH else 16)
PROOFS = [random_proof(random.Random(seed)) for seed in SEEDS]


def nudged(document, rng):
    """A copy with one number moved or negated. Unlike most damage, this is usually well formed."""
    document = edit(document, {})
    node, key = rng.choice([(n, k) for n, k in places(document) if type(n[k]) is int])
    node[key] = rng.choice([-node[key], nearby(node[key], rng)])
    return document


def test_a_proof_is_rejected_or_true_before_and_after_damage():
    verdicts = Counter()
    for seed, proof in enumerate(PROOFS):
        rng = random.Random(seed)
        for trial in range(100 if THOROUGH else 24):
            damaged = rng.choice([damage, nudged])(proof, rng) if trial else proof
            verdicts[verdict := outcome(damaged)] += 1
            if verdict == "proved":
                print("seed", seed, trial)
                assert_follows(damaged, rng, visits=3 if THOROUGH else 1)
            elif trial == 0:
                break
    print(verdicts)
    assert verdicts["proved"] > len(SEEDS)
    assert {"shape", "start", "step", "output"} <= verdicts.keys()


@pytest.mark.parametrize(
    "changes", [{"model.step.0.weights.reset": -32}, {"invariant.ties.x'.true.1": "0.99"}]
)
def test_the_simulation_notices_a_false_claim(changes):
    assert_follows(ALARM, random.Random(0), visits=1)
    with pytest.raises(AssertionError):
        assert_follows(edit(ALARM, changes), random.Random(0), visits=1)


def respelt(specification):
    """The same rules, with no description in common."""
    size = len(specification["signals"]) + sum(map(len, specification["gates"]))
    gates = [*specification["gates"], *map(all_of, specification["outputs"])]
    outputs = [size + i for i, _ in enumerate(specification["outputs"], 1)]
    return specification | {"gates": gates, "outputs": outputs}


def test_binding_accepts_exactly_the_circuits_that_mean_the_same():
    verdicts = Counter()
    for seed, proof in enumerate(PROOFS):
        if outcome(proof) != "proved":
            continue
        rng, claim, own = random.Random(seed), validate(text(proof)), proof["circuit"]
        for _ in range(100 if THOROUGH else 24):
            asked, ignore_empty = nudged(rng.choice([own, respelt(own)]), rng), rng.random() < 0.3
            try:
                bind(claim, Question(specification=text(asked), ignore_empty=ignore_empty))
                verdicts["same"] += 1
                assert agree(own, asked, ignore_empty)
            except CheckError as error:
                verdicts[error.rule] += 1
                if error.rule == "binding":
                    letters = [x.split(",") for x in re.findall("{(.*?)}", error.message)]
                    assert letters or not ignore_empty
                    assert label_of(own, letters) != label_of(asked, letters)
    print(verdicts)
    assert min(verdicts["same"], verdicts["binding"]) > len(SEEDS)


def label_of(specification, word):
    return label_at(specification, reduce(partial(after, specification), word, frozenset()))
