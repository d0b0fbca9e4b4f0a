"""The types of section 1. A value of another type breaks the rule `shape`."""

from collections.abc import Collection
from fractions import Fraction
from typing import Any, NoReturn

from ..boxes import Bounds, box_of
from ..errors import Rejected
from ..numerals import first_few, interval
from .numbers import number_in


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

    def get(self, key: str, default: object = None) -> "Node":
        self.need(type(self.value) is dict, "an object")
        return Node(self.value.get(key, default), key, self)

    def entries(self) -> dict[str, "Node"]:
        self.need(type(self.value) is dict, "an object")
        return {key: Node(value, key, self) for key, value in self.value.items()}

    def fields(self, *required: str, optional: Collection[str] = ()) -> list["Node"]:
        """The values of the required keys, in an object that has no key unaccounted for."""
        self.need(type(self.value) is dict, "an object")
        if wrong := (self.value.keys() ^ required).difference(optional):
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
        self.need(type(self.value) is dict, "an object")
        return {
            name: x if type(x) is Fraction else Node(x, name, self).number()
            for name, x in self.value.items()
        }

    def interval(self) -> tuple[Fraction, Fraction]:
        """Large certificates are mostly these, so the ends get nodes only to name a fault."""
        is_pair = type(self.value) is list and len(self.value) == 2
        low, high = map(number_in, self.value) if is_pair else (None, None)
        if low is None or high is None:
            low, high = map(Node.number, self.items(2))
        if low.numerator * high.denominator > high.numerator * low.denominator:
            self.fail(f"is inverted: {interval(low, high)}")
        return low, high

    def singleton(self) -> tuple[Fraction, Fraction]:
        """A number, as the interval that holds nothing else."""
        x = self.number()
        return x, x

    def box(self, length: int) -> Bounds:
        return box_of(map(Node.interval, self.items(length)))

    def point(self, length: int) -> Bounds:
        """A vector, as the box that holds nothing else."""
        return box_of(map(Node.singleton, self.items(length)))
