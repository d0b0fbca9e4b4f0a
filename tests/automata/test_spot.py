from pathlib import Path

import pytest

from rncproof import Formula, InputError, load_specification
from rncproof.api.specifications import own_machine
from rncproof.automata.algebra import difference
from rncproof.automata.files import parse_automaton

DATA = Path(__file__).parents[1] / "data" / "specifications"
BUCHI = 'label="[Büchi]"'
WAIT = '0 -> 0 [label="!a"] 0 -> 1 [label="a"] 1 -> 1 [label="1"]'


def read(body):
    text = f'digraph "" {{ I [label="", style=invis, width=0] I -> 0 {body} }}'
    return own_machine(parse_automaton(text, "s.dot"), (), "s.dot")


def means(machine, formula):
    return difference(machine, load_specification(Formula(formula))) is None


@pytest.mark.parametrize(
    ("name", "formula", "states"),
    [
        ("spot-true-edge.dot", "O goal", 2),
        ("spot-true-edge-two-atoms.dot", "O(goal & key)", 2),
        ("spot-html-guards.dot", "O goal & H !lava", 3),
    ],
)
def test_files_as_spot_writes_them(name, formula, states):
    machine = load_specification(DATA / name)
    assert means(machine, formula)
    assert machine.size == states


def test_a_comma_in_a_second_bracket():
    assert load_specification(DATA / "comma-in-second-bracket.dot").letters == ("PING(1)[A,B]",)


@pytest.mark.parametrize(
    ("body", "formula"),
    [
        ("0 [peripheries=2] 0 -> 0 [label=a]", "H a"),
        (r'label="t\n[all]" 0 -> 0 [label="!a"]', "H !a"),
        ("label=<Ga<br/>t> 0 -> 0 [label=<a>]", "H a"),
        (BUCHI + WAIT, "a & !a"),
        (BUCHI + '0 [label="Fa | a"] 1 [label="1 | 0", peripheries=2]' + WAIT, "O a"),
        (r'label="Inf(0)\n[Büchi]" 1 [label="1\n{0}"]' + WAIT, "O a"),
        (
            'label=<Inf(<font color="#1F78B4">⓿</font>)<br/>[Büchi]> '
            'subgraph cluster_0 { label="" 1 [label=<1<br/><font color="#1F78B4">⓿</font>>] }'
            + WAIT,
            "O a",
        ),
        (r'0 [peripheries=2] 0 -> 0 [label="\"x / 2 > 3\""]', 'H "x / 2 > 3"'),
        ("0 [peripheries=2] 0 -> 0 [label=<!&quot;x &gt; 3&quot;>]", 'H !"x > 3"'),
        ("1 [peripheries=2] 1 -> 0 [label=0]" + WAIT, "O a"),
    ],
)
def test_styles(body, formula):
    assert means(read(body), formula)


@pytest.mark.parametrize("letters", [("0", "1"), ("a", "b")])
def test_a_copy_of_the_header_keeps_plain_letters(letters):
    body = "1 [peripheries=2] 0 -> 0 [label={}] 0 -> 1 [label={}]".format(*letters)
    assert read(body).letters == letters


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('label="[co-Büchi]" 1 [peripheries=2]' + WAIT, "co-Büchi.* no meaning on finite words"),
        (r'label="Fin(0) & Inf(1)\n[Rabin 1]" 1 [label="1\n{1}"]' + WAIT, "Rabin 1"),
        ('label="Inf(0)&Inf(1)"' + WAIT, "no meaning on finite words"),
        (r'1 [label="1\n{0}"]' + WAIT, "condition is not shown"),
        ('0 -> 0 [label="!a"]', "condition is not shown"),
        (BUCHI + r'0 -> 0 [label="a\n{0}"]', "state-based"),
        (BUCHI + '0 -> 0 [label=<a<br/><font color="#1F78B4">⓿</font>>]', "state-based"),
        (BUCHI + "1 [peripheries=2] 0 -> 0 [label=a] 0 -> 1 [label=b]", "nondeterministic"),
        (BUCHI + "0 -> T1T0 [label=a]", "option u"),
        (BUCHI + WAIT + "1 -> u1 [style=dashed]", "left out"),
        (BUCHI + "0 -> -1 [label=a] -1 -> 0", "alternating"),
        (BUCHI + '0 -> 0 [label="(label too long)"]', "not a guard"),
        (BUCHI + r'0 -> 0 [label="\"f(a,b)\""]', "cannot stand in a set"),
    ],
)
def test_refusals(body, message):
    with pytest.raises(InputError, match=f"^s.dot: .*{message}"):
        read(body)
