"""Whatever the checker accepts, from the prover or after damage, agrees with simulation."""

import json
import random
from collections import Counter
from functools import cache

import pytest

import rncproof
from tests.checker import machines
from tests.checker.builders import edit, outcome, text, unit
from tests.checker.test_layers import LAYERS, SPARSE
from tests.checker.test_slices import DIAGONAL, FRAMED, THEN
from tests.soundness.damage import damage
from tests.soundness.effort import THOROUGH
from tests.soundness.networks import guessed_automaton, random_claim, random_model, with_gates
from tests.soundness.simulation import assert_true

SEEDS = range(400 if THOROUGH else 24)


@cache
def certificate_for(seed):
    rng = random.Random(seed)
    model, claim = random_model(rng), random_claim(rng)
    if seed % 6 == 5:
        model = with_gates(model, rng)
    result = rncproof.certify(model, guessed_automaton(model, rng), **claim, timeout=20)
    if result.certificate is None:
        return None
    # The checker, not the simulation, confirms that this answers the question.
    assert rncproof.check(result, model=model, **claim).verdict == result.verdict
    return json.loads(result.certificate)


def certificates():
    return {seed: found for seed in SEEDS if (found := certificate_for(seed))}


def test_verdicts_agree_with_simulation():
    for seed, certificate in certificates().items():
        print("seed", seed)
        assert_true(certificate, random.Random(seed), *((5, 500) if THOROUGH else (3, 60)))


def test_a_damaged_certificate_is_rejected_or_true():
    verdicts = Counter()
    for seed, certificate in certificates().items():
        rng = random.Random(seed)
        if len(json.dumps(certificate)) > 20_000:
            continue
        for _ in range(100 if THOROUGH else 25):
            damaged = damage(certificate, rng)
            verdicts[
                verdict := outcome(damaged, ignore_empty=damaged.get("verdict") == "proved")
            ] += 1
            if verdict in ("proved", "refuted") and damaged != certificate:
                print("seed", seed, verdicts.total())
                assert_true(damaged, rng, 2, 10)
    print(verdicts)
    assert {"proved", "refuted", "shape", "step", "witness"} <= verdicts.keys()


CURVED = edit(
    machines.BANDS,
    {
        "model.readout": [
            unit("p", {"x": 1}, "square", -1.5),
            unit("q", {"p": 1}, "rsqrt", 0.5),
            unit("r", {"q": -1}, "exp"),
            unit("s", {"r": 2, "x": -0.25}, "erf"),
            unit("y", {"s": 1}, "softplus"),
        ],
        "model.output": {"value": "y", "thresholds": [0.6, 0.9, 1.1], "labels": [*"abcd"]},
    },
)
NAMES = "BANDS", "RIVALS", "BITS", "ENDING", "THERMOSTAT", "STUCK"
BUILT = {name: getattr(machines, name) for name in NAMES}
BUILT |= {"LAYERS": LAYERS, "SPARSE": SPARSE, "CURVED": CURVED}
BUILT["CARRIED CURVES"] = edit(CURVED, {"invariant.kind": "carried"})
BUILT |= {"SLICE": DIAGONAL, "FRAMED": edit(DIAGONAL, FRAMED), "THEN": edit(DIAGONAL, THEN)}


@pytest.mark.parametrize("name", sorted(BUILT))
def test_damage_to_version_3_is_rejected_or_true(name):
    rng, verdicts = random.Random(0), Counter()
    for trial in range(5000 if THOROUGH else 80):
        damaged = damage(BUILT[name], rng) if trial else BUILT[name]
        verdicts[verdict := outcome(damaged, max_length=0 if "invariant" in damaged else None)] += 1
        assert trial > 0 or verdict == damaged["verdict"]
        if verdict in ("proved", "refuted"):
            assert_true(damaged, rng, 2, 6)
    assert len(verdicts) > 2


def carried_on(proof, rng):
    """A proof by boxes in which some leaves go on along their box's trees, and some are open."""
    invariant, bounded = proof["invariant"], rng.random() < 0.3 and not proof.get("cascade")

    def grown(tree, depth):
        if isinstance(tree, list):
            return [grown(branch, depth) for branch in tree]
        if type(tree) is not int or rng.random() < 0.4 or depth == 2:
            return "open" if bounded and depth == 2 and rng.random() < 0.2 else tree
        onward = invariant["boxes"][tree]["next"]
        return tree if '"split"' in text(onward) else grown(onward, depth + 1)

    boxes = [
        {"label": box["label"], "bounds": box["bounds"], "next": grown(box["next"], 0)}
        for box in invariant["boxes"]
    ]
    invariant = {"kind": "carried", "start": grown(invariant["start"], 0), "boxes": boxes}
    return proof | {"invariant": invariant} | ({"max_length": 2} if bounded else {})


def test_carried_steps_are_rejected_or_true():
    verdicts = Counter()
    for seed, proof in certificates().items():
        rng = random.Random(seed)
        if proof["verdict"] != "proved" or len(json.dumps(proof)) > 5000:
            continue
        carried = carried_on(proof, rng)
        for trial in range(100 if THOROUGH else 8):
            damaged = damage(carried, rng) if trial else carried
            verdicts[verdict := outcome(damaged, ignore_empty=True, max_length=0)] += 1
            if verdict == "proved":
                print("seed", seed, trial)
                assert_true(damaged, rng, 2, 10)
    print(verdicts)
    assert verdicts["proved"] > 10 and {"shape", "step"} <= verdicts.keys()


def test_the_proofs_use_every_feature():
    proofs = [c for c in certificates().values() if c["verdict"] == "proved"]
    models = [proof["model"] for proof in proofs]
    assert 0 < len(proofs) < len(certificates())
    for option in ("float32", "ignore_empty"):
        assert any(proof["options"][option] for proof in proofs)
    assert any(float(proof["options"]["noise"]) for proof in proofs)
    assert any("mix" in unit for c in certificates().values() for unit in c["model"]["step"])
    assert any(proof.get("cascade") for proof in proofs)
    assert {"prefix", "suffix"} <= {key for model in models for key in model}
    assert {"value", "argmax", "bits"} <= {key for model in models for key in model["output"]}
    assert any(len(model["step"]) > len(model["state"]) for model in models)
    assert any(type(x) is list for m in models for box in m["alphabet"].values() for x in box)


@pytest.mark.parametrize("verdict", ["proved", "refuted"])
def test_the_simulation_notices_a_false_claim(verdict):
    true = next(c for c in certificates().values() if c["verdict"] == verdict)
    labels = ["wrong" if verdict == "proved" else None] * len(true["automaton"]["output"])
    false = true | {"automaton": true["automaton"] | {"output": labels}}
    with pytest.raises(AssertionError):
        assert_true(false, random.Random(0), 1, 2)
