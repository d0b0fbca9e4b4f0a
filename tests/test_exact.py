import random
from fractions import Fraction

import pytest

from rncproof.errors import InputError
from rncproof.exact import decimal_bound, format_number, load_json, parse_number


@pytest.mark.parametrize(
    "text", ["0", "-0", "+7", "007", "0.1", "1.", "-.5", "1E+3", "1.e-2", "-6/4", "1e2000"]
)
def test_numbers_mean_what_is_written(text):
    assert parse_number(text) == Fraction(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (text, "not a number")
            for text in ("", ".", "e5", " 1", "1\n", "1_0", "0,5", "١", "nan", "1/-2", "1.5/2")
        ),
        ("1/0", "divides by zero"),
        ("1e999999999", "exponent"),
        ("0e-2001", "exponent"),
        pytest.param("1" * 2001, "2,001 characters", id="long"),
    ],
)
def test_refused_numbers(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_number(text)


@pytest.mark.parametrize("text", ["0", "100", "-0.05", "12.5", "-1/3", "1e2000", "-25e-2000"])
def test_canonical_text_is_kept(text):
    assert format_number(parse_number(text)) == text


def test_formatted_numbers_read_back():
    rng = random.Random(0)
    values = [Fraction(rng.uniform(-9, 9)) for _ in range(200)]
    values += [Fraction(5e-324), Fraction(1, 2**3000), Fraction(1, 10**3900), Fraction(10**3900)]
    for value in values:
        assert parse_number(format_number(value)) == value


def test_numbers_past_every_limit_can_still_be_shown():
    assert format_number(Fraction(1, 3 * 10**5000)) == "1/3" + "0" * 5000


@pytest.mark.parametrize(
    ("value", "digits", "down", "up"),
    [
        ("2/3", 3, "0.666", "0.667"),
        ("-2/3", 3, "-0.667", "-0.666"),
        ("-1e-9", 2, "-0.01", "0.00"),
        ("-0.54", 4, "-0.5400", "-0.5400"),
        ("9.5", 0, "9", "10"),
    ],
)
def test_decimal_bounds_round_outward(value, digits, down, up):
    assert decimal_bound(Fraction(value), digits, up=False) == down
    assert decimal_bound(Fraction(value), digits, up=True) == up


def test_json_numbers_are_exact_and_integers_are_told_apart():
    document = load_json(b"\xef\xbb\xbf[0.1, 1, 1.0, 1e400]", "f")
    assert document == [Fraction(1, 10), 1, 1, 10**400]
    assert [type(number) for number in document] == [Fraction, int, Fraction, Fraction]


def test_json_at_the_nesting_limit():
    assert load_json("[" * 200 + "]" * 200, "f")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ('{"a": {"b": "{"}, "b": 1,\n "\\u0061": 2}', 'line 2, column 2: the key "a" is repeated'),
        ('["NaN",\n  NaN]', 'line 2, column 3: "NaN" is not a number'),
        ("[-Infinity]", 'line 1, column 2: "-Infinity" is not'),
        ("[1e999999999]", "line 1, column 2: the exponent"),
        pytest.param("1" * 5000, "line 1, column 1: a number of 5,000", id="long"),
        pytest.param("[" * 201 + "]" * 201, "line 1, column 201: nested deeper", id="deep"),
        pytest.param("[" * 100_000, "line 1, column 201: nested deeper", id="very deep"),
        ('{"a": [1', "line 1, column 9: not valid JSON: the text ends too early"),
        ("[1,]", "line 1, .* a comma cannot come last"),
        ("// weights\n{}", "line 1, .* no comments"),
        ("{'a': 1}", "line 1, .* double quotes"),
        ("[1 2]", "line 1, column 4: .* delimiter"),
        (b'[\n"\xe9"]', "line 2, column 2: the byte 0xe9 is not UTF-8"),
    ],
)
def test_refused_json(text, message):
    with pytest.raises(InputError, match=f"^f.json: {message}"):
        load_json(text, "f.json")
