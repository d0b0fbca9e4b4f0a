"""Exact numbers in text and in JSON, within the limits of `docs/certificate.md`, section 8."""

import json
import math
import re
from decimal import Decimal
from fractions import Fraction
from typing import Any, NoReturn

from rncproof.errors import InputError
from rncproof.files import decode

MAX_NUMBER_CHARACTERS = 2000
MAX_EXPONENT = 2000
MAX_NESTING = 200
MAX_BITS = 32768

_DECIMAL = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]+))?")
_RATIO = re.compile(r"([+-]?[0-9]+)/([0-9]+)")
_TOKEN = re.compile(
    r'(?P<string>"[^"\\]*(?:\\.[^"\\]*)*")(?P<colon>\s*:)?|(?P<open>[\[{])|(?P<close>[\]}])'
    r"|(?P<number>NaN|-?Infinity|-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)"
)


def parse_number(text: str) -> Fraction:
    """The decimal as written, never the nearest float; or a fraction such as `1/3`."""
    _check_length(text)
    if ratio := _RATIO.fullmatch(text):
        if int(ratio[2]) == 0:
            raise InputError(f"{quoted(text)} divides by zero")
        return Fraction(int(ratio[1]), int(ratio[2]))
    decimal = _DECIMAL.fullmatch(text)
    if not decimal:
        raise InputError(f"{quoted(text)} is not a number such as 2, -0.25, 1e-3 or 1/3")
    sign, whole, places, exponent = decimal.groups("")
    power = int(exponent or 0)
    if abs(power) > MAX_EXPONENT:
        raise InputError(f"the exponent of {quoted(text)} is past the limit of ±{MAX_EXPONENT:,}")
    power -= len(places)
    return Fraction(int(sign + whole + places) * 10 ** max(power, 0), 10 ** max(-power, 0))


def format_number(value: Fraction) -> str:
    """The exact decimal, if there is one that `parse_number` accepts; otherwise `a/b`."""
    numerator, denominator = value.numerator, value.denominator
    twos = (denominator & -denominator).bit_length() - 1
    fives = round(math.log(denominator >> twos, 5))
    if 5**fives << twos == denominator:
        places = max(twos, fives)
        scaled = numerator * (10**places // denominator)
        plain = _with_point(scaled, places)
        if len(plain) <= MAX_NUMBER_CHARACTERS:
            return plain
        if places:
            exponent = -min(places, MAX_EXPONENT)
            mantissa = _with_point(scaled, places + exponent)
        else:
            exponent = min(len(plain) - len(plain.rstrip("0")), MAX_EXPONENT)
            mantissa = plain[: len(plain) - exponent]
        if len(scientific := f"{mantissa}e{exponent}") <= MAX_NUMBER_CHARACTERS:
            return scientific
    return f"{_with_point(numerator, 0)}/{_with_point(denominator, 0)}"


def decimal_bound(value: Fraction, digits: int, up: bool) -> str:
    """The nearest decimal with `digits` places that is ≥ `value` if `up`, and ≤ it otherwise."""
    scaled = value * 10**digits
    return _with_point(math.ceil(scaled) if up else math.floor(scaled), digits)


def quoted(text: str) -> str:
    """A piece of the user's input, fit for a message of one line."""
    return json_string(shortened(text))


def shortened(text: str) -> str:
    return text if len(text) <= 60 else text[:57] + "..."


def json_string(value: object) -> str:
    """Readable JSON. Lone surrogates, which JSON allows and UTF-8 does not, stay escaped."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def load_json(text: str | bytes, source: str) -> Any:
    """Strict JSON, in which an integer becomes an `int` and any other number a `Fraction`."""
    text = decode(text, source) if isinstance(text, bytes) else text.removeprefix("\ufeff")
    if not text.strip():
        raise InputError(f"{source}: is empty, and should hold JSON")
    try:
        document = json.loads(
            text,
            parse_int=_parse_integer,
            parse_float=parse_number,
            parse_constant=parse_number,
            object_pairs_hook=_without_repeats,
        )
        _check_nesting(document)
    except json.JSONDecodeError as error:
        _refuse(text, source, error.pos, f"not valid JSON: {_syntax_cause(error)}")
    except (InputError, RecursionError):
        _refuse(text, source, *_first_fault(text))
    return document


def _with_point(scaled: int, places: int) -> str:
    # `str` refuses integers of more than 4,300 digits.
    digits = str(Decimal(abs(scaled))).rjust(places + 1, "0")
    sign = "-" if scaled < 0 else ""
    return f"{sign}{digits[:-places]}.{digits[-places:]}" if places else sign + digits


def _check_length(text: str) -> None:
    if len(text) > MAX_NUMBER_CHARACTERS:
        raise InputError(
            f"a number of {len(text):,} characters is past the limit of {MAX_NUMBER_CHARACTERS:,}"
        )


def _parse_integer(text: str) -> int:
    _check_length(text)
    return int(text)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise InputError("a key is repeated")
    return members


def _check_nesting(document: object) -> None:
    level = [document]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            if isinstance(parent, (list, dict))
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (list, dict))
        ]
        if not level:
            return
    raise InputError("nested too deeply")


def _first_fault(text: str) -> tuple[int, str]:
    """The offset and cause of a refusal. The hooks of `json` are not told where they are."""
    open_keys: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        if token["open"]:
            open_keys.append(set())
            if len(open_keys) > MAX_NESTING:
                return token.start(), f"nested deeper than the limit of {MAX_NESTING}"
        elif token["close"]:
            open_keys.pop()
        elif token["colon"]:
            key = json.loads(token["string"])
            if key in open_keys[-1]:
                return token.start(), f"the key {quoted(key)} is repeated"
            open_keys[-1].add(key)
        elif token["number"]:
            try:
                parse_number(token["number"])
            except InputError as error:
                return token.start(), str(error)
    return 0, "nested too deeply"


def _syntax_cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    if not rest:
        return "the text ends too early"
    if "trailing comma" in error.msg or (before.endswith(",") and rest[0] in "]}"):
        return "a comma cannot come last in a list or an object"
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if rest[0] in "'‘’“”":
        return 'strings need straight double quotes (")'
    cause = error.msg[0].lower() + error.msg[1:]
    if cause.endswith(" at"):
        return cause.removesuffix("at") + "here"
    return f"{cause}, found {quoted(rest[:20].splitlines()[0])}"


def _refuse(text: str, source: str, offset: int, cause: str) -> NoReturn:
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    raise InputError(f"{source}: line {line}, column {column}: {cause}") from None
