"""Running a network on one word: its label, and the states on the way."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Unpack

from rncproof import words
from rncproof.api.models import ModelSource, convert
from rncproof.automata.letters import spelling
from rncproof.automata.moore import in_order
from rncproof.errors import InputError
from rncproof.exact import shortened
from rncproof.interop.options import ImportOptions, as_name
from rncproof.network import runs
from rncproof.network.arrays import to_float
from rncproof.network.model import Model
from rncproof.neuron import Enclosure
from rncproof.report.layout import count
from rncproof.words import MAX_LENGTH, Group, Power, Word, length, parse_word, steps

# Prefixes times neurons. Each takes about 300 bytes.
MAX_ENCLOSURES = 2_000_000

WordSource = str | Iterable[str | Power | Group]


def run(model: ModelSource, word: WordSource, **options: Unpack[ImportOptions]) -> str | None:
    """The exact network's label on the word, or None on a threshold or a tie.

    A word is text such as `"set e^42"`, a list of letters, or one of `Result.words`. The keywords
    are those of `convert`.
    """
    network = convert(model, **options)
    return runs.run(network, word_for(network, word)).label


def word_for(model: Model, word: WordSource) -> Word:
    """The word, with each set of atoms spelt as the model spells it."""

    @cache
    def letter(name: str) -> str:
        if name in model.alphabet or model.signals is not None:
            return name
        return spelling(name, model.letters) or name

    def spelt(item: Power | Group) -> Power | Group:
        if isinstance(item, Group):
            return Group(tuple(map(spelt, item.word)), item.count)
        return item if item.letter in model.alphabet else replace(item, letter=letter(item.letter))

    return tuple(map(spelt, _word(word)))


def format_word(word: WordSource) -> str:
    """Its text, with powers, as `run` reads it."""
    return words.format_word(_word(word))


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
    items = in_order(word, "word")
    return tuple(x if isinstance(x, Power | Group) else Power(as_name(x)) for x in items)


@dataclass(frozen=True, repr=False)
class TraceEntry:
    """The network after a prefix, which ends in `letter`. A `label` of None is a tie."""

    letter: str | None
    state: Mapping[str, Enclosure]
    label: str | None

    def __repr__(self) -> str:
        return f"<TraceEntry: label {self.label!r}, {state_text(self.state)}>"


class Trace(tuple[TraceEntry, ...]):
    """One entry for each prefix of a word, the empty one first."""

    model: Model

    def __repr__(self) -> str:
        return f"<Trace of {count(len(self) - 1, 'letter')}, ending in label {self[-1].label!r}>"

    def _repr_svg_(self) -> str:
        from rncproof.report.notebook import trace_svg

        letters = [entry.letter for entry in self if entry.letter is not None]
        values = [[to_float(x.low) for x in entry.state.values()] for entry in self]
        return trace_svg(self.model, letters, values, [entry.label for entry in self])


def trace(model: ModelSource, word: WordSource, **options: Unpack[ImportOptions]) -> Trace:
    """Enclosures of the exact network's state, and its label, after each prefix of the word.

    The arguments are those of `run`, which gives the last of these labels.
    """
    network = convert(model, **options)
    spelt = word_for(network, word)
    if length(spelt) > (longest := MAX_ENCLOSURES // len(network.state)):
        raise InputError(
            f"a trace of {count(len(network.state), 'neuron')} takes at most {longest:,} letters, "
            f"not {length(spelt):,}; `run` gives the last label of a longer word"
        )
    letters = [None, *(step.letter for step in steps(spelt))]
    entries = Trace(
        TraceEntry(letter, {name: Enclosure(*ends) for name, ends in state.items()}, label)
        for letter, (state, label) in zip(letters, runs.run_prefixes(network, spelt), strict=True)
    )
    entries.model = network
    return entries


def state_text(state: Mapping[str, Enclosure]) -> str:
    shown = [f"{shortened(name)} in {ends}" for name, ends in list(state.items())[:3]]
    return ", ".join(shown if len(shown) == len(state) else [*shown, "…"])
