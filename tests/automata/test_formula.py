import random
import re
from itertools import product

import pytest

from rncproof.automata import tables
from rncproof.automata.algebra import identity_letters, minimise
from rncproof.automata.formula import parse_formula
from rncproof.automata.letters import set_letter
from rncproof.automata.monitors import formula_automaton, formula_circuit
from rncproof.errors import InputError

SETS = [frozenset(atoms) for atoms in ("", "a", "b", "ab")]
LETTERS = [set_letter(atoms) for atoms in SETS]


def automaton(text, *more):
    return formula_automaton(parse_formula(text), *more)


def holds(formula, trace):
    """The definitions by quantifiers, at the last position."""
    prefixes = [trace[:i] for i in range(1, len(trace) + 1)]
    match formula:
        case "true" | "false":
            return formula == "true"
        case "start":
            return len(trace) <= 1
        case str(atom):
            return bool(trace) and atom in trace[-1]
        case (("O" | "H" as sign, low, high), f):
            return {"O": any, "H": all}[sign](holds(f, p) for p in within(prefixes, low, high))
        case (f, ("S", low, high), g):
            return any(
                holds(g, p) and all(holds(f, later) for later in prefixes[len(p) :])
                for p in within(prefixes, low, high)
            )
        case ("!", f):
            return not holds(f, trace)
        case ("Y", f):
            return len(trace) > 1 and holds(f, trace[:-1])
        case ("WY", f):
            return len(trace) <= 1 or holds(f, trace[:-1])
        case ("O", f):
            return any(holds(f, p) for p in prefixes)
        case ("H", f):
            return all(holds(f, p) for p in prefixes)
        case (f, "S", g):
            return any(
                holds(g, p) and all(holds(f, later) for later in prefixes[len(p) :])
                for p in prefixes
            )
        case (f, "P", g):
            return not holds((("!", f), "S", ("!", g)), trace)
        case (f, sign, g):
            x, y = holds(f, trace), holds(g, trace)
            return {"&": x and y, "|": x or y, "->": y or not x, "<->": x == y}[sign]


def within(prefixes, low, high):
    return prefixes[::-1][low : high + 1 if high != "" else None]


def windowed(rng, sign):
    if sign not in ("O", "H", "S") or rng.random() < 0.5:
        return sign
    low = rng.randint(0, 2)
    return sign, low, rng.choice([low, low + 1, low + 2, ""])


def random_formula(rng, depth):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(["a", "b"] * 4 + ["true", "false", "start"])
    if rng.random() < 0.45:
        sign = rng.choice(["!", "Y", "Y", "WY", "WY", "O", "H"])
        return windowed(rng, sign), random_formula(rng, depth - 1)
    sign = rng.choice(["&", "&", "|", "|", "->", "<->", "S", "P"])
    return random_formula(rng, depth - 1), windowed(rng, sign), random_formula(rng, depth - 1)


def text_of(formula):
    if isinstance(formula[-1], int) or formula[-1] == "":
        return "{}[{},{}]".format(*formula)
    return formula if isinstance(formula, str) else f"({' '.join(map(text_of, formula))})"


def test_automata_agree_with_the_definitions():
    rng = random.Random(0)
    short = [trace for n in range(3) for trace in product(SETS, repeat=n)]
    for _ in range(200):
        formula = random_formula(rng, 4)
        machine = automaton(text_of(formula), [*LETTERS, "pad"], ("pad",))
        assert minimise(machine).size == machine.size
        for trace in short + [rng.choices(SETS, k=rng.randint(3, 6)) for _ in range(15)]:
            word = [set_letter(atoms) for atoms in trace]
            padded = [x for letter in word for x in (letter, "pad")]
            expected = str(int(holds(formula, trace)))
            assert machine.output_on(word) == machine.output_on(padded) == expected, formula


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a -> b -> c", "a -> (b -> c)"),
        ("a S b S c", "a S (b S c)"),
        ("a P b P c", "a P (b P c)"),
        ("a P b S c", "(a P b) S c"),
        ("a & b S c | d", "(a & (b S c)) | d"),
        ("!a S Y b", "(!a) S (Y b)"),
        ("a | b -> c <-> d", "((a | b) -> c) <-> d"),
        ("~a && b || c => d <=> e", "!a & b | c -> d <-> e"),
        ("start -> True", "WY false -> true"),
        ("once[1:2] a since[:3] historically[2:] b", "O[1,2] a S[0,3] H[2,inf] b"),
        ("not pre(a) and b or c implies P{d}", "!Y a & b | c -> O d"),
        ("O[0:] {Door: false, 'a b', c: true}", 'O(!"Door" & "a b" & c)'),
        ("once S pre & not | historically", '"once" S "pre" & "not" | "historically"'),
        ("since since and or or", '"since" S "and" | "or"'),
        ("once since pre P (not)", '"once" S "pre" P "not"'),
        ("once # why\n once once", 'O O "once"'),
        ("YO(a)", 'Y (O "a")'),
        ("\ufeffa  # first\r\n\r\n\t& b\r\n", "a & b"),
    ],
)
def test_grouping_and_spelling(text, meaning):
    assert parse_formula(text) == parse_formula(meaning)


def test_an_atom_may_begin_with_a_keyword():
    assert parse_formula("started S true_1 & falsely").atoms == ("falsely", "started", "true_1")


def test_since_recovers_after_a_gap():
    machine = automaton("a S b")
    assert machine.output_on(["{b}", "{}", "{b}", "{a}"]) == "1"
    assert machine.output_on(["{b}", "{}"]) == "0"
    assert identity_letters(machine) == ("{a}",)


def test_a_bare_letter_is_its_own_atom_and_sets_have_any_spelling():
    machine = automaton('a & Y "B"', ["a", "B", "{ B , a }", "other"])
    words = [["B", "a"], ["{ B , a }"] * 2, ["B", "other", "a"]]
    assert [machine.output_on(word) for word in words] == ["1", "1", "0"]


def test_an_identity_is_skipped_unless_the_formula_names_it():
    assert automaton("Y a", None, ("{}",)).output_on(["{a}", "{}", "{a}", "{}"]) == "1"
    assert automaton("p S q", None, ("p",)) == automaton("p S q")
    with pytest.raises(InputError, match='"e" is no identity'):
        automaton("Y e", ["a", "e"], ("e",))


def test_a_long_window_needs_few_states(monkeypatch):
    monkeypatch.setattr(tables, "MAX_STATES", 200)
    assert automaton(" & ".join("Y " * i + "a" for i in range(40))).size == 41
    with pytest.raises(InputError, match=r"^formula: too large"):
        automaton("Y " * 40 + "a")


def test_a_window_from_now_needs_a_state_for_each_age():
    assert automaton("O[0,200] a").size == 202


def test_the_limit_on_atoms_is_for_all_their_sets():
    atoms = [f"a{i}" for i in range(11)]
    assert len(automaton(" | ".join(atoms[:10])).letters) == 1024
    assert automaton(" | ".join(atoms), [*atoms, "e"]).size == 2
    with pytest.raises(InputError, match="11 atoms are too many"):
        automaton(" | ".join(atoms))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a S & b", "column 5, at '& b': an operand is missing"),
        ("a b", "column 3, at 'b': an operator is missing"),
        ("H(a", "column 4: the text ends before every ( is closed"),
        ("a &\n  b)", "line 2, column 4, at ')': unexpected"),
        ("O[3,2] a", "column 2, at '[3,2] a': this window is empty"),
        ("O[0.5,2] a", "whole numbers"),
        ("H[0,100001] a", "at most 100,000 letters back"),
        ("once[0:0] a", "Reelay takes an end of 0 for no end"),
        ("Y[1,2] a", "only O, H and S take a window"),
        ("a P[1,2] b", "only O, H and S take a window"),
        ("{speed > 3}", "name the comparison"),
        ("G a", "G speaks of the future"),
        ("Open", "column 1, at 'Open': put a space"),
        ("a <-> b <-> c", "column 9, at '<-> c': a chain of <-> needs parentheses"),
        ('O "a', "never closed"),
        ('O "\\q"', "valid JSON string"),
        ('O "a,b"', "cannot stand in a set"),
        pytest.param("!" * 2000 + "a", "nested more than", id="deep"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=f"^formula: .*{re.escape(message)}"):
        automaton(text)


def test_an_atom_that_no_letter_has_is_refused():
    with pytest.raises(InputError, match='no letter makes "alram" true'):
        automaton("H !alram", ["alarm", "e"])


@pytest.mark.parametrize("word", ["start", "START", "true", "False"])
def test_a_keyword_that_names_an_input_is_refused(word):
    formula = parse_formula(f"WY false & true & (!stop S {word})")
    for letters in ([word, "stop"], [f"{{{word},stop}}", "{}"]):
        with pytest.raises(InputError, match=f'write "{word}".* or {word.swapcase()} for'):
            formula_automaton(formula, letters)
    with pytest.raises(InputError, match="both a keyword"):
        formula_circuit([formula], signals=[word, "stop"])


def test_an_input_and_the_keyword_of_its_name_can_both_be_said():
    machine = automaton('"start" & !START', ["start", "stop"])
    words = ["start"], ["stop", "start"], ["start", "stop"]
    assert [machine.output_on(word) for word in words] == ["0", "1", "0"]
