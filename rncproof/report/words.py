"""The words of a refutation, as `run` takes them."""

from dataclasses import replace

from rncproof.certificate.contents import Certificate
from rncproof.certificate.refutations import Counterexample, WordPair
from rncproof.words import Group, Power, Word


def certificate_words(
    certificate: Certificate, refutation: Counterexample | WordPair
) -> list[Word]:
    """A certificate's noise follows its own `coordinates`, and a run's those of the model."""
    places = [certificate.coordinates.index(name) for name in certificate.model.coordinates]

    def reordered(item: Power | Group) -> Power | Group:
        if isinstance(item, Group):
            return Group(tuple(map(reordered, item.word)), item.count)
        return replace(item, noise=item.noise and tuple(item.noise[i] for i in places))

    return [tuple(map(reordered, word)) for word in refutation.words]
