"""How a check may be sped up. No verdict depends on these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Workers:
    """`count` processes. `run` takes functions that can be pickled, and lists their results."""

    count: int
    run: Callable[[list[Callable[[], Any]]], list[Any]]


@dataclass(frozen=True)
class Means:
    workers: Workers | None
    use_numpy: bool
