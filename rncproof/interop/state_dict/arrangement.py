"""The order of a state dict's layers, which their shapes and names must leave in no doubt.

The order of the keys is no evidence: it is that of `__init__`, or alphabetical.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.state_dict.parts import Part
from rncproof.network.faults import did_you_mean

_EMBEDDING = re.compile(r"(?:^|[._])(?:emb|wte|lookup)", re.IGNORECASE)
_MAX_PARTS = 8
_SHOWN = 6


Order = tuple[Part, ...]


def arrange(parts: Sequence[Part], wanted: Sequence[str]) -> Order:
    orders = _as_wanted(parts, wanted) if wanted else _by_shapes(parts)
    if len(orders) == 1:
        return orders[0]
    if not orders:
        shapes = ", ".join(
            f"{quoted(p.name)} ({p.layers[0].weight.shape[1]} to {p.layers[-1].size})"
            for p in parts
        )
        raise InputError(
            f"its layers {shapes} do not form one chain"
            + " in that order" * bool(wanted)
            + "; name those that lead to the output with --layers, or import the live module"
        )
    options = (" ".join(_written(part, orders) for part in order) for order in orders[:_SHOWN])
    candidates = " or ".join(f'--layers "{text}"' for text in options)
    raise InputError(f"its layers fit together in several ways; choose with {candidates}")


def _written(part: Part, orders: Sequence[Order]) -> str:
    """With its kind, if it could be of either."""
    kinds = {order[0].is_embedding for order in orders if order[0].name == part.name}
    if len(kinds) < 2:
        return part.name
    return f"{part.name}:{'embedding' if part.is_embedding else 'linear'}"


def _as_wanted(parts: Sequence[Part], wanted: Sequence[str]) -> list[Order]:
    by_name = {part.name: part for part in parts}
    chosen: list[Part] = []
    kinds = []
    for text in wanted:
        name, _, kind = text.partition(":")
        if name not in by_name or kind not in ("", "linear", *["embedding"] * (not chosen)):
            hint = did_you_mean(name, by_name) or f"; there are {', '.join(map(quoted, by_name))}"
            raise InputError(f"--layers: {quoted(text)} is not one of its layers{hint}")
        chosen.append(by_name[name])
        kinds.append(kind)
    if not any(part.is_recurrent for part in chosen):
        raise InputError("--layers: names no recurrent layer")
    orders = [(first, *chosen[1:]) for first in _readings(chosen[0], kinds[0])]
    return [order for order in orders if all(map(Part.feeds, order, order[1:]))]


def _by_shapes(parts: Sequence[Part]) -> list[Order]:
    if len(parts) > _MAX_PARTS:
        raise InputError(f"has more than {_MAX_PARTS} layers; give their order with --layers")
    orders = [
        order
        for part in parts
        for first in _readings(part, "")
        for order in _chains((first,), [other for other in parts if other is not part])
        if not any(map(_is_named_embedding, order[1:])) and _numbers_ascend(order)
    ]
    # A classifier has a head, if any order gives it one.
    return [order for order in orders if not order[-1].is_recurrent] or orders


def _readings(part: Part, kind: str) -> list[Part]:
    """What a first layer may be. The next layer's size decides, unless it is square."""
    embedding = part.as_embedding()
    square = len(set(part.layers[0].weight.shape)) == 1
    if kind == "embedding" or (not kind and square and _is_named_embedding(part)):
        return [] if embedding is None else [embedding]
    return [part] if embedding is None or kind else [embedding, part]


def _is_named_embedding(part: Part) -> bool:
    return bool(_EMBEDDING.search(part.name)) and part.as_embedding() is not None


def _chains(begun: Order, rest: Sequence[Part]) -> Iterator[Order]:
    if not rest:
        yield begun
    for part in rest:
        if begun[-1].feeds(part):
            yield from _chains((*begun, part), [other for other in rest if other is not part])


def _numbers_ascend(order: Order) -> bool:
    """`head.0` comes before `head.2`, and `fc1` before `fc2`."""
    keys = [
        (re.sub(r"[0-9]+", "#", part.name), [*map(int, re.findall(r"[0-9]{1,9}", part.name))])
        for part in order
    ]
    return not any(a[0] == b[0] and a[1] > b[1] for a, b in combinations(keys, 2))
