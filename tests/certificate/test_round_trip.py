"""Reading a certificate and writing it again loses nothing."""

import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest

import rncproof
from rncproof.certificate.evidence import (
    OPEN,
    Box,
    BoxInvariant,
    CarriedInvariant,
    Counterexample,
    Cut,
    InputSplit,
    Split,
    Then,
    WordPair,
    intervals_of,
)
from rncproof.certificate.file import format_certificate, parse_certificate
from tests.prover.networks import LATCH, certify_case

STORED = Path(__file__).parents[2] / "certificates"


@pytest.mark.parametrize("path", sorted(STORED.glob("*.cert.json")), ids=lambda path: path.name)
def test_a_stored_certificate_loses_nothing(path):
    text = path.read_text(encoding="utf-8")
    written = json.loads(format_certificate(parse_certificate(text)))
    stored = json.loads(text)
    for document in (written, stored):
        del document["format"], document["model"]["format"]
    assert written == stored


@pytest.mark.parametrize(
    ("name", "options", "kind"),
    [
        ("since", {"ignore_empty": True, "noise": Fraction(1, 30)}, BoxInvariant),
        ("latch-bad-corner", {}, Counterexample),
        ("no-identity", {"identities": ("e",)}, WordPair),
    ],
)
def test_each_kind_of_evidence_keeps_its_bytes(name, options, kind):
    text = certify_case(name, **options).certificate
    certificate = parse_certificate(text)
    assert type(certificate.evidence) is kind
    assert format_certificate(certificate) == text


def test_what_only_another_prover_would_write_is_read():
    document = json.loads(rncproof.compile_specification(LATCH).certificate)
    cut = {"cut": 0, "at": 0, "low": None, "high": 0}
    inputs = {"split_input": 0, "at": "1/3", "low": 0, "high": cut}
    box = {
        "output": {"split": 0, "at": 0.25, "low": None, "high": None},
        "next": [{"split": 0, "at": -0.5, "low": inputs, "high": 0}],
        "bounds": [[-1, 0.1]],
        "label": 1,
    }
    document |= {"words": None, "cascade": None, "identity": None}
    document["invariant"]["boxes"] = [box]
    certificate = parse_certificate(json.dumps(document))
    step = Split(0, "-0.5", InputSplit(0, "1/3", 0, Cut(0, "0", None, 0)), 0)
    [found] = certificate.evidence.boxes
    assert found == Box(1, (("-1", "0.1"),), (step,), Split(0, "0.25", None, None))
    assert intervals_of(found.bounds) == ((-1, Fraction(1, 10)),)
    assert certificate.cascade is None
    assert parse_certificate(format_certificate(certificate)) == certificate


def test_open_leaves_and_the_landings_of_a_machine_are_read():
    plain = parse_certificate((STORED / "latch.cert.json").read_text(encoding="utf-8"))
    trees = OPEN, InputSplit(0, "0", None, OPEN), Then(((0, 0), (1, (0, None, OPEN))))
    evidence = CarriedInvariant(0, (Box(0, (("-1", "0"),), trees),))
    asked = {"max_length": 0, "question": {"env": "a maze"}, "source": {"path": "a", "sha256": "0"}}
    certificate = replace(plain, evidence=evidence, cascade=None, **asked)
    assert parse_certificate(format_certificate(certificate)) == certificate
