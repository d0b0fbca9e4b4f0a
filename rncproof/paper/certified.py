"""A network with its checked certificate, and the states at which the claims are tried."""

from dataclasses import dataclass
from functools import cached_property

from rncproof.api.certify import Result
from rncproof.automata.algebra import access_words
from rncproof.automata.moore import Moore
from rncproof.certificate.evidence import BoxInvariant, intervals_of
from rncproof.certificate.file import parse_certificate
from rncproof.paper.failure import CheckFailedError, require
from rncproof.paper.orbits import Box, Digits, Orbits, meet
from rncproof.paper.small_machines import Word


@dataclass(frozen=True)
class Sample:
    """The state after a word, its limit under the identity, and that limit's digits η."""

    state: Box
    limit: Box
    digits: Digits


class Certified:
    """An RNC₊ with an identity letter, whose certificate has an invariant and a cascade."""

    def __init__(self, name: str, result: Result) -> None:
        certificate = parse_certificate(result.certificate or "", name)
        automaton, invariant = certificate.automaton, certificate.evidence
        cascade, names = certificate.cascade, certificate.coordinates
        if automaton is None or cascade is None or not isinstance(invariant, BoxInvariant):
            raise CheckFailedError(f"{name}: the certificate lacks an invariant or a cascade.")
        self.name, self.model = name, result.model
        self.identity, self.automaton = cascade.identity, automaton
        self.orbits = Orbits(result.model)
        self._samples: dict[Word, Sample] = {}
        self._boxes = [
            (box.label, dict(zip(names, intervals_of(box.bounds), strict=True)))
            for box in invariant.boxes
        ]
        states, letters = cascade.states, automaton.letters
        self.digits: list[Digits] = [
            tuple(state.digits[names.index(x)] for x in self.orbits.order) for state in states
        ]
        self.maps_to = [state.maps_to for state in states]
        self.cascade = Moore(
            letters,
            0,
            tuple(tuple(state.next[letter] for letter in letters) for state in states),
            tuple(automaton.output[q] for q in self.maps_to),
        )

    @property
    def neurons(self) -> int:
        return len(self.model.state)

    @cached_property
    def words(self) -> list[Word]:
        """A word to each cascade state, followed by nothing, any letter, or two identities."""
        tails = [(), *((letter,) for letter in self.model.letters), (self.identity,) * 2]
        heads = access_words(self.cascade).values()
        return list(dict.fromkeys(head + tail for head in heads for tail in tails))

    def sample(self, word: Word) -> Sample:
        if word not in self._samples:
            state = self.orbits.after(word)
            limit = self.orbits.limit(state, self.identity)
            self._samples[word] = Sample(state, limit, self.orbits.digits(limit))
        return self._samples[word]

    def psi(self, enclosure: Box) -> int:
        """The homomorphism ψ that the invariant defines on the union of its boxes, a closed set."""
        labels: set[int] = {label for label, box in self._boxes if meet(enclosure, box)}
        require(len(labels) == 1, f"{self.name}: a state meets boxes of {len(labels)} labels.")
        return labels.pop()
