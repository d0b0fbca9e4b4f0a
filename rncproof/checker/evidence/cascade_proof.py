"""A proof that also states the cascade of the network's fixpoints."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from ..arithmetic.network import Network
from ..binding.claims import ProvedByAutomaton
from ..formats.header import Header
from ..formats.node import Node
from ..means import Means
from .cascade import check_cascade
from .cascade_tables import Cascade
from .proof import Proof


class CascadeProof(Proof):
    parts = *Proof.parts, "identity", "cascade"
    optional_parts = ()

    def __init__(self, certificate: Node, header: Header) -> None:
        self.identity = certificate.get("identity").among(header.model.alphabet, "a letter")
        super().__init__(certificate, header)
        self.cascade = Cascade(certificate.get("cascade"), header.coordinates, self.automaton)

    def numbers(self) -> Iterator[Fraction]:
        yield from super().numbers()
        yield from self.cascade.numbers()

    def check(self, means: Means) -> ProvedByAutomaton:
        proved = super().check(means)
        exact = Network(self.header, self.scale)  # The options do not apply to a cascade.
        check_cascade(self.cascade, exact, self.automaton, self.identity)
        size = len(self.cascade.states)
        theorem = replace(proved.theorem, identity=self.identity, cascade_states=size)
        return ProvedByAutomaton(proved.model, theorem, proved.automaton)
