"""Words with powers, written out and measured."""

from rncproof.api.run import WordSource
from rncproof.errors import InputError
from rncproof.words import MAX_LENGTH, Group, Power, Word, length, parse_word, steps


def word_length(word: WordSource) -> int:
    """The number of letters: 43 for `set e^42`, whose `len` as one of `Result.words` is 2."""
    return length(_word(word))


def expand_word(word: WordSource) -> list[str]:
    """The letters, one for each step, without any inputs or noise that the word gives them."""
    parsed = _word(word)
    if length(parsed) > MAX_LENGTH:
        raise InputError(f"the word is past the limit of {MAX_LENGTH:,} letters")
    return [step.letter for step in steps(parsed)]


def _word(word: WordSource) -> Word:
    if isinstance(word, str):
        return parse_word(word)
    return tuple(item if isinstance(item, Power | Group) else Power(str(item)) for item in word)
