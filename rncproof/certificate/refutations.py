"""Evidence for a refutation. The noise of a word follows the certificate's coordinates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from rncproof.words import Word, word_document, word_from_document


@dataclass(frozen=True)
class Counterexample:
    """A word on which the network does not give the automaton's label."""

    verdict: ClassVar[str] = "refuted"
    word: Word

    @property
    def words(self) -> tuple[Word]:
        return (self.word,)

    def members(self) -> dict[str, Any]:
        return {"words": [word_document(self.word)]}

    @classmethod
    def found_in(cls, document: Mapping[str, Any]) -> Self | None:
        match document:
            case {"words": [word]}:
                return cls(word_from_document(word))
        return None


@dataclass(frozen=True)
class WordPair:
    """Two words that differ only in `identity`, and on which the network's outputs differ."""

    verdict: ClassVar[str] = "refuted"
    words: tuple[Word, Word]
    identity: str

    def members(self) -> dict[str, Any]:
        return {"words": list(map(word_document, self.words)), "identity": self.identity}

    @classmethod
    def found_in(cls, document: Mapping[str, Any]) -> Self | None:
        match document:
            case {"words": [first, second], "identity": identity}:
                return cls((word_from_document(first), word_from_document(second)), identity)
        return None
