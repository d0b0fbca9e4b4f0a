"""The theorems that the claims and the docs name exist, and `make formal` checks their axioms.

These tests only read the sources, so they need no Coq.
"""

import re
from pathlib import Path

from rncproof.paper.claims import CLAIMS

ROOT = Path(__file__).resolve().parents[2]


def code_of(path):
    return re.sub(r"\(\*.*?\*\)", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)


SOURCES = {path.name: code_of(path) for path in (ROOT / "formal/paper").glob("*.v")}
# Each theorem, with the name of its statement.
THEOREMS = dict(re.findall(r"^Theorem (\w+) : (\w+)\.$", "\n".join(SOURCES.values()), re.MULTILINE))


def test_each_theorem_that_a_claim_names_exists():
    named = {name for claim in CLAIMS for name in claim.formal}
    assert named and named - THEOREMS.keys() == set()


def test_the_theorems_are_those_of_the_statements():
    statements = re.findall(r"^Definition ([A-Z]\w+) :=", SOURCES["Statements.v"], re.MULTILINE)
    assert {statement.lower(): statement for statement in statements} == THEOREMS


def test_make_formal_reads_the_assumptions_of_each():
    ending = r"Definition results := \((.*)\)\.\s+Print Assumptions results\.\s*$"
    results = re.search(ending, SOURCES["Examples.v"], re.DOTALL)[1]
    assert dict(re.findall(r"(\w+) : (\w+)", results)) == THEOREMS
    assert "paper/Examples.v" in (ROOT / "formal/Makefile").read_text(encoding="utf-8")


def test_the_docs_name_each_theorem_and_no_other():
    page = (ROOT / "docs/paper.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`([a-z]+(?:_[a-z0-9]+)+)`", page)) == THEOREMS.keys()
