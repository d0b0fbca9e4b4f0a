import random
import re
from itertools import product

import pytest

from rncproof.automata import regex, tables
from rncproof.automata.algebra import minimise
from rncproof.automata.regex import parse_regex, regex_automaton
from rncproof.errors import InputError

WORDS = ["".join(word) for n in range(5) for word in product("abc", repeat=n)]
WORDS += [word * times for word in ("a", "b", "ab") for times in range(3, 8)]
COUNTS = ["*", "+", "?", "{0}", "{2}", "{3}", "{2,}", "{,2}", "{1,3}", "{2,4}"]


def automaton(text, *more):
    return regex_automaton(parse_regex(text), *more)


def language(text):
    machine = automaton(text, "abc")
    assert minimise(machine).size == machine.size
    return {word for word in WORDS if machine.output_on(word) == "1"}


def random_regex(rng, depth):
    if depth == 0:
        return rng.choice(["a", "a", "b", "b", "c", ".", "[ab]", "[^a]", "[b-c]", ""])
    left, right = random_regex(rng, depth - 1), random_regex(rng, depth - 1)
    return rng.choice(
        [left + right, f"{left}|{right}", f"({left}){rng.choice(COUNTS)}", f"(?:{left}){right}"]
    )


def test_automata_agree_with_python():
    rng = random.Random(0)
    for _ in range(150):
        one, other = random_regex(rng, 3), random_regex(rng, 2)
        first, second = ({w for w in WORDS if re.fullmatch(text, w)} for text in (one, other))
        assert language(one) == first, one
        assert language(f"({one}) & ~({other})") == first - second, (one, other)
        followed = {w for w in WORDS if w.endswith("a") and not re.fullmatch(other, w[:-1])}
        assert language(f"~({other})a") == followed, other


@pytest.mark.parametrize("body", ["a|aaa", "a|ab|ba", "aa|b?", "a*b", ".a?"])
def test_counts_of_words_that_split_in_several_ways(body):
    for count in COUNTS:
        text = f"({body}){count}"
        assert language(text) == {word for word in WORDS if re.fullmatch(text, word)}, text


@pytest.mark.parametrize(
    ("text", "words"),
    [("a{0}", {""}), ("()", {""}), ("a|", {"a", ""}), ("~(.*)", set()), ("(a&b)*", {""})],
)
def test_the_empty_word_and_the_empty_language(text, words):
    assert language(text) == words


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a|b&c", "a|(b&c)"),
        ("a.&.b", "(a.)&(.b)"),
        ("~a*b", "(~(a*))b"),
        ('\ufeff "a" b {1, 2}\r\n[ ^ a - b ]', "ab{1,2}[^a-b]"),
    ],
)
def test_grouping_and_spelling(text, meaning):
    assert parse_regex(text) == parse_regex(meaning)


@pytest.mark.parametrize(
    ("text", "letters"),
    [
        ("b[^a]", ("a", "b")),
        ("[0-2+-]", ("+", "-", "0", "1", "2")),
        (r'\( "set" é "\"" [.\]]', ('"', "(", ".", "]", "set", "é")),
        ('"{p,q}" "{q, p}"', ("{q, p}",)),
    ],
)
def test_by_default_the_letters_are_those_that_occur(text, letters):
    assert automaton(text).letters == letters


def test_names_and_ranges_are_read_over_the_given_letters():
    machine = automaton('"{q, p}" [a-z]', ["{p,q}", "b", "go"])
    assert [machine.output_on(["{p,q}", last]) for last in ("b", "go")] == ["1", "0"]


@pytest.mark.parametrize("text", ["a.b", "a[^a]b", "a[a-z]b", "a(~a&.)b"])
def test_an_identity_that_is_not_named_is_skipped(text):
    machine = automaton(text, "aeb", ("e",))
    assert [machine.output_on(word) for word in ("aeb", "eaebebe")] == ["0", "1"]


def test_an_identity_that_is_named_must_be_one():
    assert automaton("e*ae*", None, ("e",)) == automaton("a", None, ("e",))
    with pytest.raises(InputError, match='"e" is no identity'):
        automaton("ae*", None, ("e",))


def test_large_counts_and_limits(monkeypatch):
    monkeypatch.setattr(tables, "MAX_STATES", 500)
    assert automaton("0*(10*){200,}").size == 201
    assert automaton("(a|b?){0,300}").size == 302
    with pytest.raises(InputError, match=r"^regex: too large: .* states"):
        automaton(".*a.{30}b")
    monkeypatch.setattr(regex, "MAX_WORK", 5000)
    with pytest.raises(InputError, match=r"^regex: too large: .* steps"):
        automaton(".*a{100}")


@pytest.mark.parametrize(
    ("text", "letters", "message"),
    [
        ("a(b", None, "column 4: the text ends before every ( is closed"),
        ("ab)", None, "column 3, at ')': unexpected"),
        ("*a", None, "column 1, at '*a': there is nothing here to repeat"),
        ("a+?", None, "means something else in other tools"),
        ("^a", None, "there is no ^"),
        (r"\d", None, "write [0-9]"),
        (r"[\d]", None, "write [0-9]"),
        (r"[\w-z]", None, "write [0-9]"),
        ("[][a]", None, "a class has at least one letter"),
        ("[^][a]", None, "a class has at least one letter"),
        ("a|ε", None, "the empty word is written ()"),
        ("'set'", None, "double quotes"),
        ("{p}", None, "a set is quoted"),
        ("a{3,2}", None, "count runs backwards"),
        ("[b-a]", None, "range runs backwards"),
        ("a{1000000000}", None, "at most 100,000"),
        ("[\u0100-\uffee]", None, "a range has more than"),
        (".*", None, "names no letter"),
        ("set e*", ["set", "e"], 'keeps its quotes, as in "set"'),
        ("[0-9]", "ab", 'the alphabet lacks "0"'),
        pytest.param("(" * 2000 + ")" * 2000, None, "nested more than", id="deep"),
    ],
)
def test_refusals(text, letters, message):
    with pytest.raises(InputError, match=f"^regex: .*{re.escape(message)}"):
        automaton(text, letters)
