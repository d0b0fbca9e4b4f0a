import re

import pytest

from rncproof import load_specification
from rncproof.automata.algebra import minimise
from rncproof.automata.files import parse_automaton, write_automaton
from rncproof.automata.moore import Moore
from rncproof.errors import InputError

CLEAN = "2\t0\té\té\n0\t0\tb\tb\n0\n"
MACHINE = Moore(("b", "é"), 0, ((2, 1), (1, 2), (2, 2)), ("0", "1", "0"))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\t", "  ").replace("\n", " \n\n  "),
        "# a title\n// more\n" + CLEAN.replace("\n", "\t# a note\n"),
        CLEAN.replace("\n", " // a note\n"),
        "2 0 é # note\n0\n0 0 b\n0 0 b",
        "2\t0\té\té\t0.000000\n0\t0\tb\tb\t0.000000\n0\t0.000000\n2\tInfinity\n",
        "2 0 é 0\n0 0 b 0\n0 0\n",
    ],
)
def test_ways_to_write_one_automaton(tmp_path, text):
    (tmp_path / "spec.txt").write_bytes(text.encode())
    assert load_specification(tmp_path / "spec.txt") == MACHINE


def test_a_missing_arc_rejects_even_if_every_state_accepts():
    machine = parse_automaton("0 1 a\n1 2 a\n0\n1\n2\n", "m.att")
    assert (minimise(machine).size, machine.output_on("aa"), machine.output_on("aaa")) == (
        4,
        "1",
        "0",
    )


@pytest.mark.parametrize(
    ("columns", "letter"),
    [
        ("#\t#", "#"),
        ("#", "#"),
        ("0\t0", "0"),
        (" \t ", " "),
        ("@_SPACE_@", " "),
        ("a b\ta b", "a b"),
    ],
)
def test_unusual_letters(columns, letter):
    machine = parse_automaton(f"1\t0\t{columns}\n0\n", "m.att")
    assert (machine.letters, machine.output_on([letter])) == ((letter,), "1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 a\n0 2 a", "line 2: the automaton is nondeterministic"),
        ("0 1 <eps>", "silent move"),
        ("0 1 @0@ @0@", "silent move"),
        ("0 1 @_IDENTITY_SYMBOL_@", "wildcard"),
        ("0 1 a b", 'the output or weight "b"'),
        ("0 1 a a\n1 1 a 0", "line 2: the fourth column is 0"),
        ("0 1 a a 0.5", 'the weight "0.5"'),
        ("0 1 a a 0 0", "at most 5 columns"),
        ("0 1 a\n1 2", "an arc needs a letter"),
        ("0 1 a\n1 0\n0", "line 2: this is an arc without its letter"),
        ("0 1 a\n1\n1 Infinity", "both as accepting and as rejecting"),
        ("1\n0 1 a", "line 2: the start is unclear"),
        ("0 1 a\n--\n0 1 b", "a second automaton"),
        ("0,1,a", "expected the number of a state"),
        ("0\n", "no arc"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=f"^m.att: .*{re.escape(message)}"):
        parse_automaton(text, "m.att")


def test_a_sparse_file_cannot_ask_for_a_huge_table():
    with pytest.raises(InputError, match="too large"):
        parse_automaton("".join(f"{q} {q + 1} x{q}\n" for q in range(7100)), "m.att")


def test_it_is_not_written(tmp_path):
    with pytest.raises(InputError, match=r"one of \.json, \.dot, \.gv$"):
        write_automaton(MACHINE, tmp_path / "m.att")
