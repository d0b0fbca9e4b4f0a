"""The edge cases, the trained corpus, and small networks made on the spot."""

import csv
from fractions import Fraction
from pathlib import Path

from rncproof import load_model, load_specification
from rncproof.api.requirements import vocabulary_of
from rncproof.automata.algebra import align
from rncproof.automata.moore import Moore
from rncproof.network.file import model_from_document
from rncproof.prover.certify import certify
from rncproof.prover.options import Options

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests" / "data" / "cases"
CORPUS = ROOT / "benchmarks" / "corpus"
LATCH = Moore(("set", "reset", "e"), 0, ((1, 0, 0), (1, 0, 1)), ("0", "1"))


def expected_rows(folder):
    with (folder / "expected.tsv").open(encoding="utf-8") as file:
        return {row["name"]: row for row in csv.DictReader(file, delimiter="\t")}


def aligned(model, path, identity=None):
    identities, has_label = () if identity is None else (identity,), vocabulary_of(model).has_label
    return align(load_specification(path), model.letters, has_label, identities, str(path))


def certify_case(name, **options):
    model, path = load_model(CASES / f"{name}.json"), CASES / f"{name}.spec.json"
    identity, *_ = options.get("identities") or [None]
    specification = aligned(model, path, identity) if path.exists() else None
    return certify(model, specification, Options(**options))


def trained(name):
    model = load_model(CORPUS / f"{name}.json")
    return model, aligned(model, CORPUS / "specs" / f"{expected_rows(CORPUS)[name]['spec']}.dot")


def unit(name, weights, bias=0, activation="tanh"):
    return {"name": name, "activation": activation, "bias": bias, "weights": weights}


def network(**changes):
    """A sound latch, with any keys replaced."""
    document = {
        "format": "rncproof-model/1",
        "inputs": ["u"],
        "alphabet": {"set": [8], "reset": [-8], "e": [0]},
        "state": {"x": -1},
        "step": [unit("x'", {"x": 4, "u": 1})],
        "output": {"value": "x", "thresholds": [0], "labels": ["0", "1"]},
    }
    return model_from_document(document | changes, "test network")


def width(interval):
    return Fraction(interval[1]) - Fraction(interval[0])
