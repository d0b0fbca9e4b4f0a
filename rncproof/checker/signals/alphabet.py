"""The letters of a model with signals: every set of them, in one spelling."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import compress, product

from ..boxes import Bounds, box_of
from ..formats.document import repeats
from ..formats.node import Node
from ..limits import MAX_LISTED_SIGNALS, MAX_SIGNAL_LENGTH, limit


def read_signals(node: Node) -> tuple[str, ...]:
    signals = []
    for item in node.items():
        name = item.string()
        limit(len(name), MAX_SIGNAL_LENGTH, "the length of a signal's name")
        plain = name != "" and not any(c in ",{}" or c.isspace() for c in name)
        item.need(plain, "a name without commas, braces or white space")
        signals.append(name)
    if again := repeats(signals):
        node.fail(f"repeats {again[0]!r}")
    return tuple(signals)


def spell(signals: Iterable[str]) -> str:
    return "{" + ",".join(sorted(signals)) + "}"


def signals_in(letter: str) -> frozenset[str]:
    """The inverse of `spell`."""
    return frozenset(letter[1:-1].split(",")) - {""}


def letters_over(signals: Sequence[str]) -> Iterator[str]:
    for chosen in product((False, True), repeat=len(signals)):
        yield spell(compress(signals, chosen))


@dataclass(frozen=True)  # So two are compared by their signals, and not letter by letter.
class SignalAlphabet(Mapping[str, Bounds]):
    """Each letter's input box. Any letter can be looked up, but only few can be listed."""

    signals: tuple[str, ...]

    def __getitem__(self, letter: str) -> Bounds:
        present = signals_in(letter)
        if spell(present) != letter or not present.issubset(self.signals):
            raise KeyError(letter)
        values = (Fraction(signal in present) for signal in self.signals)
        return box_of((x, x) for x in values)

    def __iter__(self) -> Iterator[str]:
        return letters_over(self.few_signals())

    def __len__(self) -> int:
        return 1 << len(self.few_signals())

    def few_signals(self) -> tuple[str, ...]:
        limit(len(self.signals), MAX_LISTED_SIGNALS, "with an automaton, the number of signals")
        return self.signals
