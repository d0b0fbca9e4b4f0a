"""The cascade that may come with a proof: the fixpoints under an identity, and their tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from rncproof.certificate.numerals import Bounds, Ends, bounds_of, ends_of


@dataclass(frozen=True)
class CascadeState:
    """For each letter, `next` is a cascade state and `settle` the identity steps into its trap."""

    digits: tuple[int, ...]
    fixpoint: Bounds
    trap: Bounds
    next: Mapping[str, int]
    settle: Mapping[str, int]
    maps_to: int


@dataclass(frozen=True)
class Cascade:
    """`pivots` encloses p₊ for each neuron that has one. The start `settle`s into state 0."""

    identity: str
    order: tuple[str, ...]
    pivots: Mapping[str, Ends | None]
    settle: int
    states: tuple[CascadeState, ...]
    # The states are the fixpoints of so many identity steps.
    period: int = 1

    def members(self) -> dict[str, Any]:
        tables = {
            "order": self.order,
            "pivots": self.pivots,
            "settle": self.settle,
            **({"period": self.period} if self.period > 1 else {}),
            "states": list(map(vars, self.states)),
        }
        return {"identity": self.identity, "cascade": tables}

    @classmethod
    def found_in(cls, document: Mapping[str, Any]) -> Self | None:
        if (tables := document.get("cascade")) is None:
            return None
        return cls(
            document["identity"],
            tuple(tables["order"]),
            {name: ends and ends_of(ends) for name, ends in tables["pivots"].items()},
            tables["settle"],
            tuple(map(_state, tables["states"])),
            tables.get("period") or 1,
        )


def _state(members: Mapping[str, Any]) -> CascadeState:
    return CascadeState(
        digits=tuple(members["digits"]),
        fixpoint=bounds_of(members["fixpoint"]),
        trap=bounds_of(members["trap"]),
        next=members["next"],
        settle=members["settle"],
        maps_to=members["maps_to"],
    )
