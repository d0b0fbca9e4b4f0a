"""A verdict or a refusal says what to try next, where that applies."""

from pathlib import Path

import pytest

import rncproof
from rncproof.prover.decide import Solver

LEAKY = "examples/latch.json --spec examples/latch.dot"
EMPTY = "never gets an empty sequence, use --ignore-empty (`ignore_empty=True`)"


@pytest.mark.parametrize("options", ["", "--max-length 3", "--max-length max"])
def test_a_fault_on_the_empty_word_points_to_the_option(cli, options):
    line = f"certify cases/since.json --formula H(p|q) {options}"
    ran = cli(line)
    assert "on the empty word" in ran.out and EMPTY in ran.out
    assert EMPTY not in cli(f"{line} --ignore-empty").out


@pytest.mark.parametrize(
    ("question", "applies"),
    [
        (LEAKY, True),
        (f"{LEAKY} --max-length max", True),
        (f"{LEAKY} --max-length 5", False),
        ("examples/latch.json --identity e", False),
        ("cases/parity.json --spec cases/parity.spec.json --require-cascade", False),
    ],
)
def test_repair_is_named_where_it_applies(cli, question, applies):
    ran = cli(f"certify {question}")
    assert ran.out and ("`repair`" in ran.out) == applies


@pytest.mark.parametrize("length", ["", "--max-length 50"])
def test_a_linear_recurrence_is_not_sent_to_a_repair_that_is_refused(cli, edit, length):
    step = {"name": "x'", "weights": {"x": "1/2", "u": 1}}
    edit("examples/latch.json", lambda model: model.update(inputs=["u"], step=[step]))
    ran = cli(f"certify {LEAKY} {length}")
    assert ran.code == 1 and ("`repair` retrains" in ran.out) == bool(length)
    assert ('across any number of "e"' in ran.out) != bool(length)


def test_searches_that_give_up_claim_no_tie(cli, monkeypatch):
    def give_up(*_):
        yield 0

    monkeypatch.setattr(Solver, "decide", give_up)
    monkeypatch.setattr("rncproof.prover.certify.climb", give_up)
    ran = cli(f"certify {LEAKY}")
    assert ran.code == 3 and "`repair`" in ran.out
    assert "may come too near a tie" in ran.out and "or a proof may be larger" in ran.out


def test_only_the_notes_say_why_a_proof_has_no_cascade(cli):
    line = "certify cases/parity.json --spec cases/parity.spec.json"
    ran = cli(line)
    assert ran.code == 0 and "cascade" not in ran.out
    assert "The proof needs no cascade, and has none: " in cli(f"{line} --json").out
    assert "No cascade: " in cli(f"{line} --require-cascade").out


@pytest.mark.parametrize(
    "options",
    [
        ["--letters", "a,b"],
        ["--letters", "a, b"],
        ["--letters", "a b", "--labels", "0,1"],
        ["--letters", "a b", "--skip-letters", "a,b"],
    ],
)
def test_commas_between_names(cli, options):
    ran = cli("certify examples/gru.safetensors --forward plain --regex .*aba", *options)
    assert ran.is_refusal("separated by spaces")


@pytest.mark.parametrize(
    "question", ["--regex .*aba", "--formula login", "--spec examples/no-aaa.dot", "--identity e"]
)
def test_letters_that_were_never_named(cli, question):
    line = f"certify examples/gru.safetensors --forward plain {question}"
    assert cli(line).is_refusal("in order, with --letters")
    assert not cli(f"{line} --letters", "x y").is_refusal("guesses")


@pytest.mark.parametrize("function", [rncproof.certify, rncproof.certify_all])
@pytest.mark.usefixtures("cli")
def test_a_regex_given_as_a_plain_string(function):
    with pytest.raises(rncproof.InputError, match=r"no such file\. .*rncproof\.Regex"):
        function("examples/good.json", "~(.*aaa.*)")
    for path in "missing.dot", Path("missing"):
        with pytest.raises(rncproof.InputError, match=r"no such file$"):
            function("examples/good.json", path)


def test_repair_in_python_names_its_module():
    with pytest.raises(AttributeError, match=r"`import rncproof\.torch`"):
        _ = rncproof.repair
