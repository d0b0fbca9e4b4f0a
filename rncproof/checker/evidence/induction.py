"""The induction of section 9.

An invariant is a list of regions of states, each labelled with a state of the automaton. The
induction says which label each obligation is about. The invariant shows that it is met.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction

from ..errors import Rejected
from ..formats.automaton import Automaton


class Regions(ABC):
    """An invariant in the arithmetic of one network. A method rejects what it cannot show."""

    labels: list[int]

    @abstractmethod
    def check_start(self, label: int) -> None:
        """The regions with this label hold X₀."""

    @abstractmethod
    def check_first_step(self, letter: str, label: int) -> None:
        """The regions with this label hold the image of X₀ under the letter."""

    @abstractmethod
    def check_step(self, region: int, letter: str, label: int) -> None:
        """The regions with this label hold the image of `region` under the letter."""

    @abstractmethod
    def outputs(self, region: int) -> Iterator[tuple[str, str | None, list[Fraction]]]:
        """For pieces whose union is the region: the place, the output, and its slacks."""


def check_start(regions: Regions, automaton: Automaton, ignore_empty: bool) -> None:
    """The empty word leads into q₀; under `ignore_empty`, each letter σ leads into δ(q₀, σ)."""
    if ignore_empty:
        for letter, successor in automaton.next[automaton.initial].items():
            regions.check_first_step(letter, successor)
    else:
        regions.check_start(automaton.initial)


def check_step(regions: Regions, automaton: Automaton) -> None:
    """Under σ, each region labelled q maps into the regions labelled δ(q, σ)."""
    for region, label in enumerate(regions.labels):
        for letter, successor in automaton.next[label].items():
            regions.check_step(region, letter, successor)


def check_output(regions: Regions, automaton: Automaton) -> Fraction | None:
    """Each region gives its label's output. Returns the margin, if any inequality was needed."""
    return min(output_slacks(regions, automaton), default=None)


def output_slacks(regions: Regions, automaton: Automaton) -> Iterator[Fraction]:
    for region, label in enumerate(regions.labels):
        expected = automaton.output[label]
        if expected is None:
            continue
        for place, found, slacks in regions.outputs(region):
            if found != expected:
                gives = "no output" if found is None else repr(found)
                raise Rejected("output", f"{place} gives {gives}, not {expected!r}")
            yield from slacks
