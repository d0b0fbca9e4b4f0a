"""A claim and its checks. A check returns a sentence on what it saw, or raises."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rncproof.paper.instances import PaperNetworks
from rncproof.paper.results import Description, Role

Check = Callable[[PaperNetworks], str]


@dataclass(frozen=True, kw_only=True)
class Claim(Description):
    """`checks` test the claim's own conclusion, and each other field the role that it names."""

    checks: tuple[Check, ...] = ()
    counterexample: tuple[Check, ...] = ()
    replacement: tuple[Check, ...] = ()
    illustrations: tuple[Check, ...] = ()

    def roles(self) -> Iterator[tuple[Check, Role]]:
        for role, checks in (
            (Role.CLAIM, self.checks),
            (Role.COUNTEREXAMPLE, self.counterexample),
            (Role.REPLACEMENT, self.replacement),
            (Role.ILLUSTRATION, self.illustrations),
        ):
            yield from ((check, role) for check in checks)
