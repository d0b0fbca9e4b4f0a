"""From the text of a file to its JSON value, with exact numbers (section 1)."""

import json
from collections.abc import Iterable
from typing import Any, NoReturn

from ..errors import Rejected, Unreadable
from ..limits import MAX_BYTES, MAX_NESTING, limit
from .node import Node
from .numbers import decimal_value, integer_value

# The versions of each format, from version 1 on.
FORMATS = {
    "certificate": ("rncproof-certificate/1", "rncproof-certificate/2"),
    "model": ("rncproof-model/1", "rncproof-model/2"),
    "automaton": ("rncproof-automaton/1",),
    "circuit": ("rncproof-circuit/1",),
}
FORMATS["specification"] = FORMATS["automaton"] + FORMATS["circuit"]


def read_version(node: Node, kind: str) -> int:
    forms = FORMATS[kind]
    return forms.index(node.among(forms, " or ".join(forms))) + 1


def load(text: str | bytes, kind: str) -> Node:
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
