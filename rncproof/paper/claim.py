"""A claim and its checks. A check returns a sentence on what it saw, or raises."""

from collections.abc import Callable
from dataclasses import dataclass

from rncproof.paper.instances import PaperNetworks
from rncproof.paper.results import Description


@dataclass(frozen=True, kw_only=True)
class Claim(Description):
    checks: tuple[Callable[[PaperNetworks], str], ...]
