"""The exact values of written numbers (section 1)."""

import re
from fractions import Fraction
from functools import lru_cache

from ..limits import MAX_EXPONENT, MAX_NUMBER_LENGTH, limit

DECIMAL = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
RATIO = re.compile(r"([+-]?\d+)/0*([1-9]\d*)", re.ASCII)


def check_length(text: str) -> None:
    limit(len(text), MAX_NUMBER_LENGTH, "the length of a number")


def integer_value(text: str) -> int:
    check_length(text)
    return int(text)


@lru_cache(maxsize=1 << 12)
def decimal_value(text: str) -> Fraction:
    """The value of a text that matches DECIMAL, as every JSON number does."""
    check_length(text)
    mantissa, _, exponent = text.lower().partition("e")
    whole, _, places = mantissa.partition(".")
    digits, power = int(whole + places), -len(places)
    if exponent:
        limit(abs(int(exponent)), MAX_EXPONENT, "a decimal exponent")
        power += int(exponent)
    return Fraction(digits, 10**-power) if power < 0 else Fraction(digits * 10**power)


@lru_cache(maxsize=1 << 12)
def parse_number(text: str) -> Fraction | None:
    """The value of a JSON string, or None if it is no number."""
    check_length(text)
    if DECIMAL.fullmatch(text):
        return decimal_value(text)
    if ratio := RATIO.fullmatch(text):
        return Fraction(int(ratio[1]), int(ratio[2]))
    return None


def number_in(value: object) -> Fraction | None:
    """What a JSON value means, or None if it is no number."""
    if type(value) is str:
        return parse_number(value)
    if type(value) is int:
        return Fraction(value)
    return value if type(value) is Fraction else None
