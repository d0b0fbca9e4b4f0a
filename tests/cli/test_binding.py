"""From `certify` to `check`: a certificate passes only for the question that it answers."""

import json
from pathlib import Path

import pytest

import rncproof

CASES = Path(__file__).parents[1] / "data/cases"
MODEL, SPEC = "cases/since.json", "cases/since.spec.json"
ASK = f"check proof.json --model {MODEL} --spec {SPEC}"
# p S q with a copy of its accepting state, a state that is never reached, and guards for letters.
REDRAWN = """digraph {
  start [shape=point]; start -> no; yes, still, lost [shape=doublecircle];
  no -> no [label="~q"]; no -> yes [label="q"];
  yes -> still [label="p | q"]; yes -> no [label="~p & ~q"];
  still -> yes [label="p | q"]; still -> no [label="~p & ~q"];
  lost -> lost [label="true"];
}"""


@pytest.fixture(scope="module")
def proofs():
    files = CASES / "since.json", CASES / "since.spec.json"
    claims = {"plain": {}, "noise": {"noise": "0.1"}, "float32": {"float32": True}}
    return {name: rncproof.certify(*files, **claim).certificate for name, claim in claims.items()}


@pytest.fixture
def ask(cli, proofs):
    def verdict(line, proof="plain"):
        Path("proof.json").write_text(proofs[proof], encoding="utf-8")
        ran = cli(f"{line} --json")
        [result] = ran.json["results"]
        return ran.code, result.get("rule", result["verdict"])

    return verdict


ACCEPTED, REJECTED = (0, "proved"), (4, "binding")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ('"x": 4', '"x": "8/2"', ACCEPTED),
        ('"x', '"memory', ACCEPTED),
        ('"bias": -6', '"bias": [994, -1000]', ACCEPTED),
        ('"readout": []', '"assumptions": ["no dropout"]', ACCEPTED),
        ('"x": 4', '"x": 4.00000000000000000001', REJECTED),  # The same float64.
        ('["u1", "u2"]', '["u2", "u1"]', REJECTED),
        ('"{p}": [1, 0]', '"{p}": [[0.9, 1], 0]', REJECTED),
        ('["0", "1"]', '["1", "0"]', REJECTED),
        ('"readout": []', '"suffix": [[1, 0]]', REJECTED),
    ],
)
def test_a_changed_model(ask, before, after, expected):
    text = Path(MODEL).read_text()
    assert before in text
    Path(MODEL).write_text(text.replace(before, after))
    assert ask(ASK) == expected


def test_float32_tells_apart_biases_with_one_sum(ask, edit):
    edit(MODEL, lambda model: model["step"][0].update(bias=[994, -1000]))
    assert ask(f"{ASK} --float32", "float32") == REJECTED


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("", "", ACCEPTED),
        ("lost -> lost", "lost -> no", ACCEPTED),
        ("still -> no", "still -> yes", REJECTED),
        ("still -> yes", "still -> lost", REJECTED),
        ("start -> no", "start -> yes", REJECTED),
        ("q", "r", REJECTED),
    ],
)
def test_a_redrawn_specification(ask, before, after, expected):
    Path("spec.dot").write_text(REDRAWN.replace(before, after))
    assert ask("check proof.json --spec spec.dot") == expected


def test_a_proof_that_claims_nothing_answers_no_specification(ask, proofs):
    vacuous = json.loads(proofs["plain"]) | {"cascade": None, "identity": None}
    vacuous["automaton"]["output"] = [None, None]
    Path("vacuous.json").write_text(json.dumps(vacuous))
    assert ask("check vacuous.json") == (2, "unreadable")
    assert ask(f"check vacuous.json --spec {SPEC}") == REJECTED


@pytest.mark.parametrize(
    ("proof", "demand", "expected"),
    [
        ("plain", "--noise 0", ACCEPTED),
        ("plain", "--noise 1e-2000", REJECTED),
        ("plain", "--float32", REJECTED),
        ("noise", "", ACCEPTED),
        ("noise", "--noise 1/10", ACCEPTED),
        ("noise", "--noise 0.10000000000000000001", REJECTED),
        ("noise", "--noise 0.1 --float32", REJECTED),
        ("float32", "--float32", ACCEPTED),
        ("float32", "--float32 --noise 1e-9", REJECTED),
    ],
)
def test_a_proof_must_promise_what_is_asked(ask, proof, demand, expected):
    assert ask(f"{ASK} {demand}", proof) == expected


@pytest.mark.parametrize(
    ("proof", "words"), [("noise", "noise up to 0.1"), ("float32", "float32 arithmetic")]
)
def test_the_theorem_names_its_options(cli, proofs, proof, words):
    Path("proof.json").write_text(proofs[proof], encoding="utf-8")
    assert words in cli(ASK).out


def test_a_refutation_that_needs_noise_says_so(cli):
    question = "cases/latch-holds.json --spec cases/latch-holds.spec.json"
    ran = cli(f"certify {question} --noise 0.001 -o noisy.json")
    assert ran.code == 1 and "~[-0.001]" in ran.out
    ran = cli(f"check noisy.json --model {question} --noise 0.001")
    assert ran.code == 1 and "noise" in ran.out.splitlines()[1]
    assert cli(f"check noisy.json --model {question} --noise 0").code == 4
    for asked in (
        f"--model {question}",
        "--model cases/latch-holds.json",
        question.split(" ", 1)[1],
    ):
        assert cli(f"check noisy.json {asked}").code == 4
