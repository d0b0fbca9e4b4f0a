"""The rule `length`: no word of up to `max_length` letters reaches an open leaf (section 11)."""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from typing import TypeAlias

from ..errors import Rejected
from .cover import Target, boxes_named
from .trees import Open

# A leaf that ends a path, and the letters read on that path from its box or from the start.
Exit: TypeAlias = tuple[int, Target | Open]


def check_length(start: Iterable[Exit], boxes: Sequence[Iterable[Exit]], max_length: int) -> None:
    """Dijkstra's algorithm, which meets the boxes in the order of their distances."""
    pending: list[tuple[int, int]] = []

    def follow(exits: Iterable[Exit], distance: int, place: str) -> None:
        for letters, leaf in exits:
            if not isinstance(leaf, Open):
                for box in boxes_named(leaf):
                    heappush(pending, (distance + letters, box))
            elif distance + letters <= max_length:
                found = f"an open leaf at distance {distance + letters}"
                raise Rejected("length", f"{place} has {found}, not above {max_length}")

    follow(start, 0, "the start")
    met = set()
    while pending:
        distance, box = heappop(pending)
        if box not in met:
            met.add(box)
            follow(boxes[box], distance, f"box {box}")
