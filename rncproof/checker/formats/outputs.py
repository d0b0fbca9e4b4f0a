"""The three forms of `output` (section 2), as they are written."""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from .node import Node


@dataclass
class Thresholds:
    names: list[str]  # Just one.
    thresholds: list[Fraction]
    labels: list[str]


@dataclass
class Argmax:
    names: list[str]
    labels: list[str]  # One for each name. They are sorted, so the order of keys does not show.


@dataclass
class Bits:
    names: list[str]


Output = Thresholds | Argmax | Bits


def read_output(node: Node, sources: Collection[str]) -> Output:
    def read_names(items: list[Node]) -> list[str]:
        node.need(len(items) > 0, "read from at least one name")
        return [item.among(sources, "a state or a readout unit") for item in items]

    if node.has("argmax"):
        (argmax,) = node.fields("argmax")
        entries = argmax.entries()
        return Argmax(read_names([entries[label] for label in sorted(entries)]), sorted(entries))
    if node.has("bits"):
        (bits,) = node.fields("bits")
        return Bits(read_names(bits.items()))
    value, cuts, texts = node.fields("value", "thresholds", "labels")
    thresholds = [item.number() for item in cuts.items()]
    cuts.need(all(a < b for a, b in pairwise(thresholds)), "strictly increasing")
    labels = [item.string() for item in texts.items(len(thresholds) + 1)]
    return Thresholds(read_names([value]), thresholds, labels)
