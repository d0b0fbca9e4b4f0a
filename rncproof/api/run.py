"""Running a network on one word."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Unpack

from rncproof.api.models import ModelSource, load_with_options
from rncproof.api.sources import require_import_options
from rncproof.automata.letters import spelling
from rncproof.interop.options import ImportOptions
from rncproof.network.evaluate import enclosure
from rncproof.network.model import Model
from rncproof.words import Group, Power, Word, parse_word

WordSource = str | Iterable[str | Power | Group]


def run(
    model: ModelSource, word: WordSource, **import_options: Unpack[ImportOptions]
) -> str | None:
    """The exact network's label on the word, or None on a threshold or a tie.

    A word is text such as `"set e^42"`, a list of letters, or one of `Result.words`. The keywords
    are those of `convert`.
    """
    require_import_options("run", import_options)
    network = load_with_options(model, import_options).model
    return enclosure.run(network, word_for(network, word)).label


def word_for(model: Model, word: WordSource) -> Word:
    """The word, with each set of atoms spelt as the model spells it."""

    @cache
    def letter(name: str) -> str:
        if name in model.alphabet or model.signals is not None:
            return name
        return spelling(name, model.letters) or name

    def spelt(item: str | Power | Group) -> Power | Group:
        if isinstance(item, Group):
            return Group(tuple(map(spelt, item.word)), item.count)
        if isinstance(item, Power):
            return (
                item if item.letter in model.alphabet else replace(item, letter=letter(item.letter))
            )
        return Power(letter(str(item)))

    return tuple(map(spelt, parse_word(word) if isinstance(word, str) else word))
