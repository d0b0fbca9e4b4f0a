"""From the text of a file to JSON values with exact numbers, and their types (section 1)."""

import binascii
import json
import re
import struct
import sys
from array import array
from collections.abc import Callable, Collection, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from math import isfinite
from typing import Any, NoReturn

from ..boxes import Bounds, Range, ceil_div, point
from ..errors import Rejected, Unreadable, first_few, interval, limit

MAX_BYTES = 128 << 20
MAX_NESTING = 200
MAX_NUMBER_LENGTH = 2000
MAX_EXPONENT = 2000

# The versions of each format, from version 1 on.
FORMATS = {
    "certificate": ("rncproof-certificate/1", "rncproof-certificate/2", "rncproof-certificate/3"),
    "model": ("rncproof-model/1", "rncproof-model/2", "rncproof-model/3"),
    "automaton": ("rncproof-automaton/1", "rncproof-automaton/2"),
    "machine": ("rncproof-machine/1",),
    "circuit": ("rncproof-circuit/1",),
}
FORMATS["specification"] = FORMATS["automaton"] + FORMATS["machine"] + FORMATS["circuit"]
FLOAT_CODES = {"float16": "e", "float32": "f", "float64": "d"}  # As `struct` names them.

DECIMAL = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
RATIO = re.compile(r"([+-]?\d+)/0*([1-9]\d*)", re.ASCII)

# A float stands for its exact value. It is compared and converted, and never computed with.
Number = Fraction | float


def load(text: str | bytes, kind: str) -> "Node":
    """The object in a file of one of the kinds in FORMATS."""
    try:
        value, repeated = decode(text)
    except ValueError as error:
        raise Unreadable("unreadable", f"the {kind} is not UTF-8 JSON: {error}") from None
    limit(nesting(value), MAX_NESTING, "the nesting")
    if type(value) is not dict or value.get("format") not in FORMATS[kind]:
        form = " or ".join(FORMATS[kind])
        raise Unreadable("unreadable", f"the {kind} is not an object with the format {form}")
    if repeated:
        raise Rejected("shape", f"an object in the {kind} repeats the key {repeated[0]!r}")
    return Node(value, kind)


def decode(text: str | bytes) -> tuple[Any, list[str]]:
    """The JSON value, and the keys that one of its objects repeats."""
    repeated: list[str] = []

    def make_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries = dict(pairs)
        if len(entries) < len(pairs):
            repeated.extend(repeats(key for key, _ in pairs))
        return entries

    data = text.encode() if isinstance(text, str) else text
    limit(len(data), MAX_BYTES, "the size in bytes")
    decoder = json.JSONDecoder(
        object_pairs_hook=make_object,
        parse_float=decimal_value,
        parse_int=integer_value,
        parse_constant=refuse_constant,
    )
    return decoder.decode(data.decode("utf-8-sig")), repeated


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def repeats(names: Iterable[str]) -> list[str]:
    seen, again = set(), []
    for name in names:
        if name in seen:
            again.append(name)
        seen.add(name)
    return again


def nesting(value: object) -> int:
    """The most lists and objects that lie one inside another."""
    depth, level = 0, [value]
    while containers := [x for x in level if isinstance(x, (list, dict))]:
        depth, level = depth + 1, []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    return depth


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


class Node:
    """A JSON value that knows its place in the file. Reading it changes nothing."""

    __slots__ = ("key", "parent", "value")

    def __init__(self, value: Any, key: str | int, parent: "Node | None" = None) -> None:
        self.value, self.key, self.parent = value, key, parent

    def place(self) -> str:
        if self.parent is None:
            return str(self.key)
        step = f".{self.key}" if str(self.key).isidentifier() else f"[{self.key!r}]"
        return self.parent.place() + step

    def fail(self, message: str) -> NoReturn:
        raise Rejected("shape", f"{self.place()} {message}")

    def need(self, condition: bool, expected: str) -> None:
        if not condition:
            self.fail(f"must be {expected}")

    def is_null(self) -> bool:
        return self.value is None

    def is_list(self) -> bool:
        return type(self.value) is list

    def is_object(self) -> bool:
        return type(self.value) is dict

    def has(self, key: str) -> bool:
        return type(self.value) is dict and key in self.value

    def mapping(self) -> dict[str, Any]:
        if type(self.value) is not dict:
            self.fail("must be an object")
        return self.value

    def get(self, key: str, default: object = None) -> "Node":
        return Node(self.mapping().get(key, default), key, self)

    def entries(self) -> dict[str, "Node"]:
        return {key: Node(value, key, self) for key, value in self.mapping().items()}

    def fields(self, *required: str, optional: Collection[str] = ()) -> list["Node"]:
        """The values of the required keys, in an object that has no key unaccounted for."""
        if wrong := (self.mapping().keys() ^ required).difference(optional):
            key = min(wrong)
            self.fail(f"has the unknown key {key!r}" if self.has(key) else f"lacks key {key!r}")
        return [Node(self.value[key], key, self) for key in required]

    def items(self, length: int | None = None) -> list["Node"]:
        self.need(type(self.value) is list, "a list")
        if length is not None and len(self.value) != length:
            self.fail(f"must be of length {length}, not {len(self.value)}")
        return [Node(value, i, self) for i, value in enumerate(self.value)]

    def some_items(self) -> list["Node"]:
        items = self.items()
        self.need(len(items) > 0, "non-empty")
        return items

    def boolean(self) -> bool:
        self.need(type(self.value) is bool, "Boolean")
        return bool(self.value)

    def string(self) -> str:
        self.need(type(self.value) is str, "a string")
        return str(self.value)

    def among(self, names: Collection[str], what: str) -> str:
        name = self.string()
        if name not in names:
            self.fail(f"must be {what}, not {name!r}")
        return name

    def permutation(self, names: Collection[str]) -> tuple[str, ...]:
        """`names` are distinct, and may be too many to list."""
        found = tuple(item.string() for item in self.items())
        present = set(found)
        if len(found) != len(names) or not all(name in present for name in names):
            self.fail(f"must be {first_few(names)} in some order")
        return found

    def natural(self, least: int = 0) -> int:
        if type(self.value) is not int or self.value < least:  # `true` has the type bool.
            self.fail(f"must be an integer ≥ {least}")
        return int(self.value)

    def index(self, length: int) -> int:
        i = self.natural()
        if i >= length:
            self.fail(f"must be below {length}, not {i}")
        return i

    def number(self) -> Fraction:
        x = number_in(self.value)
        if x is None:
            self.fail("must be a number")
        return x

    def numbers_by_name(self) -> dict[str, Fraction]:
        """An object of numbers. Wide models are mostly these, so a decimal gets no node."""
        items = self.mapping().items()
        return {key: x if type(x) is Fraction else self.get(key).number() for key, x in items}

    def interval(self, with_null: "Callable[[Node], Range] | None" = None) -> Range:
        """Large certificates are mostly these, so the ends get nodes only to name a fault.

        `with_null` reads a pair that has a `null`, which is otherwise refused.
        """
        is_pair = type(self.value) is list and len(self.value) == 2
        low, high = map(number_in, self.value) if is_pair else (None, None)
        if low is None or high is None:
            if with_null and is_pair and None in self.value:
                return with_null(self)
            low, high = map(Node.number, self.items(2))
        if low.numerator * high.denominator > high.numerator * low.denominator:
            self.fail(f"is inverted: {interval(low, high)}")
        return low, high

    def box(self, length: int, with_null: "Callable[[Node], Range] | None" = None) -> Bounds:
        return tuple([item.interval(with_null) for item in self.items(length)])

    def point(self, length: int) -> Bounds:
        return point(map(Node.number, self.items(length)))

    def tensor(self, length: int | None = None) -> Sequence[Number]:
        if not self.is_object():
            return [item.number() for item in self.items(length)]
        kind = next(filter(self.has, FLOAT_CODES), "float32")
        (text,), code = self.fields(kind), FLOAT_CODES[kind]
        try:
            data = binascii.a2b_base64(text.string(), strict_mode=True)
        except ValueError as error:
            text.fail(f"is not base64: {error}")
        size = struct.calcsize(code)
        length = len(data) // size if length is None else length
        fits = len(data) == length * size and len(text.value) == 4 * ceil_div(len(data), 3)
        text.need(fits, f"{length} numbers in base64")
        values = floats_in(data, code)
        text.need(all(map(isfinite, values)), "finite")
        return values

    def version(self, kind: str) -> int:
        """That of an object in one of the FORMATS."""
        forms = FORMATS[kind]
        return forms.index(self.get("format").among(forms, " or ".join(forms))) + 1

    def since(self, needed: int, version: int) -> None:
        """This value is part of a file's format from the version `needed` on."""
        if version < needed:
            self.fail(f"needs version {needed} of the format")


def floats_in(data: bytes, code: str) -> "array[float]":
    if code == "e":  # `array` has no float16, but float32 holds each one exactly.
        return array("f", struct.unpack(f"<{len(data) // 2}e", data))
    values: array[float] = array(code, data)
    if sys.byteorder == "big":
        values.byteswap()
    return values
