import json
import random
import subprocess
import sys
from fractions import Fraction

import pytest

from rncproof.errors import InputError
from rncproof.exact import load_json
from rncproof.words import (
    MAX_DEPTH,
    MAX_LENGTH,
    Group,
    Power,
    compress,
    format_word,
    length,
    parse_word,
    steps,
    word_document,
    word_from_document,
)

LETTERS = ["a", "{p,q}", "+1", "<pad>", "[", "é", " ", "a b", "(", '"', "\\", "x^2", "@", "~", "\n"]


def random_word(rng, depth=0):
    def vector():
        if rng.random() < 0.7:
            return None
        return tuple(
            Fraction(rng.randint(-9, 9), rng.randint(1, 8)) for _ in range(rng.randint(0, 3))
        )

    return tuple(
        Group(random_word(rng, depth + 1), rng.randint(1, 4))
        if depth < 2 and rng.random() < 0.3
        else Power(rng.choice(LETTERS), rng.randint(1, 4), vector(), vector())
        for _ in range(rng.randint(1, 4))
    )


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("", ()),
        (
            "set e^293 (a b)^40",
            (Power("set"), Power("e", 293), Group((Power("a"), Power("b")), 40)),
        ),
        ("{p,q} +1 <pad>^2", (Power("{p,q}"), Power("+1"), Power("<pad>", 2))),
        ('"(" "a b"^2', (Power("("), Power("a b", 2))),
        ("e@[-0.55]^26", (Power("e", 26, input=(Fraction(-55, 100),)),)),
        ("e~[0.001,0]^3", (Power("e", 3, noise=(Fraction(1, 1000), Fraction(0))),)),
        ("e@[1/3]~[1]", (Power("e", 1, (Fraction(1, 3),), (Fraction(1),)),)),
    ],
)
def test_canonical_text(text, word):
    assert parse_word(text) == word
    assert format_word(word) == text


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        (" \t\r\n", ""),
        ("  a\u00a0 ( b\tc )^02\n", "a (b c)^2"),
        ("a(b)(c)^2 (d)e", "a (b) (c)^2 (d) e"),
        ('"a" e~[ 1e-3, 0 ]@[.5]', "a e@[0.5]~[0.001,0]"),
        ("a^0 b (c^0)^3", "b"),
    ],
)
def test_other_spellings(text, canonical):
    assert format_word(parse_word(text)) == canonical


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("a (b", 3, "never closed"),
        ("a b)", 4, "closes nothing"),
        ("a ( )", 3, "empty"),
        ("a^", 3, "whole number"),
        ("a^-1", 3, "whole number"),
        ("a^1e3", 3, "whole number"),
        ("a^1,000", 3, "whole number"),
        ("a ^2", 3, "expected a letter"),
        ("a^2^3", 4, "expected a space"),
        ('a"b"', 2, "expected a space"),
        ('a "b', 3, "never closed"),
        ('""', 1, "empty"),
        ('"a\\q"', 3, "JSON"),
        ("e@0.5", 3, "brackets"),
        ("e@[1, nan]", 7, "not a number"),
        ("e@[1]@[2]", 6, "only one"),
        ("a b^10000000", 3, "10,000,000"),
        ("(a^9999)^9999", 1, "10,000,000"),
        pytest.param("a^" + "9" * 5000, 3, "10,000,000", id="huge count"),
        pytest.param("(" * 5000, MAX_DEPTH + 1, "nested", id="deep"),
    ],
)
def test_errors_point_at_the_column(text, column, cause):
    with pytest.raises(InputError, match=f"column {column}: .*{cause}"):
        parse_word(text)


def test_words_at_the_limits_are_read():
    assert length(parse_word(f"a^{MAX_LENGTH}")) == MAX_LENGTH
    deepest = parse_word("(" * MAX_DEPTH + "a" + ")" * MAX_DEPTH)
    assert word_from_document(load_json(json.dumps(word_document(deepest)), "w")) == deepest


def test_round_trips():
    rng = random.Random(1)
    for _ in range(200):
        word = random_word(rng)
        assert parse_word(format_word(word)) == word
        assert word_from_document(load_json(json.dumps(word_document(word)), "w")) == word
        assert list(steps(compress(list(steps(word))))) == list(steps(word))


def test_document_has_fractions_as_strings():
    assert word_document(parse_word("(e@[0.5,2]~[1/3])^2")) == [
        {"group": [{"letter": "e", "count": 1, "input": ["0.5", 2], "noise": ["1/3"]}], "count": 2}
    ]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a b c",
        "set e^293 (a b)^40",
        "((a b)^3 c)^5",
        "(a^2 b c d e f g h)^9 x",
        "e@[1]^2 e^3 e~[1]",
        "x (a b c)^100000 y",
    ],
)
def test_compress_finds_the_structure(text):
    assert format_word(compress(list(steps(parse_word(text))))) == text


def test_compress_keeps_every_step():
    rng = random.Random(2)
    for _ in range(200):
        flat = [Power(rng.choice("ab")) for _ in range(rng.randint(0, 80))]
        assert list(steps(compress(flat))) == flat
    assert compress([Power("a", 2), Power("a", 3)]) == (Power("a", 5),)


def test_words_and_json_automata_load_no_heavy_package():
    code = (
        "import sys, rncproof.words, rncproof.automata.algebra, rncproof.automata.files; "
        "assert not {'lark', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
