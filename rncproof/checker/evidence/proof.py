"""A proof: an invariant which shows that the network follows an automaton."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property
from typing import ClassVar, Literal

from ..arithmetic.float32 import Float32Network
from ..arithmetic.network import Network
from ..binding.claims import ProvedByAutomaton
from ..formats.automaton import Automaton
from ..formats.header import Header
from ..formats.node import Node
from ..formats.outputs import Bits
from ..means import Means
from ..theorem import Theorem
from .base import Evidence
from .box_invariant import BoxInvariant
from .carried_invariant import CarriedInvariant
from .invariant import Invariant
from .length import check_length

INVARIANTS: dict[str, Callable[[Node, Header, Automaton], Invariant]] = {
    "boxes": BoxInvariant,
    "carried": CarriedInvariant,
}


class Proof(Evidence):
    parts: ClassVar[tuple[str, ...]] = "automaton", "invariant"
    optional_parts: ClassVar[tuple[str, ...]] = ("max_length",)

    def __init__(self, certificate: Node, header: Header) -> None:
        self.header = header
        self.automaton = Automaton(certificate.get("automaton"), header.model.alphabet)
        invariant = certificate.get("invariant")
        kind = invariant.get("kind").among(INVARIANTS, " or ".join(INVARIANTS))
        self.invariant = INVARIANTS[kind](invariant, header, self.automaton)

    def numbers(self) -> Iterator[Fraction]:
        return self.invariant.numbers()

    @cached_property
    def scale(self) -> int:
        return self.header.scale_with(self.numbers())

    def network(self) -> Network:
        """The model under the certificate's options."""
        kind = Float32Network if self.header.float32 else Network
        return kind(self.header, self.scale, self.header.noise)

    def check(self, means: Means) -> ProvedByAutomaton:
        header, automaton = self.header, self.automaton
        findings = self.invariant.check(self.network, means)
        if header.max_length is not None:
            check_length(*self.invariant.exits(), header.max_length)
        theorem = Theorem(
            verdict="proved",
            states=len(automaton.output),
            boxes=findings.boxes,
            cascade_states=None,
            margin=findings.margin,
            noise=header.noise,
            float32=header.float32,
            ignore_empty=header.ignore_empty,
            identity=None,
            assumptions=tuple(header.model.assumptions),
            outputs=(),
            expected=None,
            labelled=self.labelled(),
            labels=automaton.named_labels(header.ignore_empty),
            bitwise=isinstance(header.model.output, Bits),
            max_length=header.max_length,
            images=findings.images,
            depth=findings.depth,
        )
        return ProvedByAutomaton(header.model, theorem, automaton)

    def labelled(self) -> Literal["all", "some", "none"]:
        """Which words have a label other than null."""
        labels = self.automaton.labels(self.header.ignore_empty)
        if None not in labels:
            return "all"
        return "none" if labels == {None} else "some"
