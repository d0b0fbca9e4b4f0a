"""Running a network on one word."""

from collections.abc import Iterable

from rncproof.api.models import ModelSource, load_model
from rncproof.network.evaluate import enclosure
from rncproof.words import Group, Power, parse_word


def run(model: ModelSource, word: str | Iterable[str | Power | Group]) -> str | None:
    """The exact network's label on the word, or None on a threshold or a tie.

    A word is text such as `"set e^42"`, a list of letters, or one of `Result.words`.
    """
    network = load_model(model)
    if isinstance(word, str):
        items = parse_word(word)
    else:
        items = tuple(
            item if isinstance(item, Power | Group) else Power(str(item)) for item in word
        )
    return enclosure.run(network, items).label
