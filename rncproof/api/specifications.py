"""Specifications from files, texts and objects: reading, analysing, converting and saving them."""

import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from rncproof.api.sources import Identities, identity_tuple, name_of, typed
from rncproof.automata.algebra import align, identity_letters, listing, minimise, with_identities
from rncproof.automata.documents import automaton_from_document
from rncproof.automata.files import (
    holds_rules,
    parse_automaton,
    text_unless_network,
    write_automaton,
    writer_for,
)
from rncproof.automata.letters import comma_advice, spelling
from rncproof.automata.moore import Moore
from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.files import FilePath, is_path, require_writable
from rncproof.interop.options import by_index, letters_were_guessed
from rncproof.words import parse_letters

# The parsers are imported on use, so that `check` does not pay for a parser generator.
if TYPE_CHECKING:
    from rncproof.automata.formula import Rule, Term
    from rncproof.automata.guards import Guarded
    from rncproof.automata.monoid import Bounds
    from rncproof.automata.periodicity import Cycle
    from rncproof.automata.regex import Pattern
    from rncproof.network.model import Model

_FILE_SUFFIX = re.compile(r"\.[A-Za-z]{2,}$")


@dataclass(frozen=True, init=False)
class Written(ABC):
    """A specification as text, whose meaning depends on the alphabet that it is read over."""

    text: str
    letters: tuple[str, ...] | None

    def __init__(self, text: str, letters: str | Iterable[str] | None = None) -> None:
        if not isinstance(text, str):
            raise InputError(f"{self.name}: expected text, not {type(text).__name__}")
        # An unset shell variable must not become a claim about the empty word.
        if not text.strip():
            raise InputError(f"{self.name}: the text is empty")
        object.__setattr__(self, "text", text)
        object.__setattr__(self, "letters", None if letters is None else _alphabet(letters))
        _ = self.tree  # A syntax error is raised here, where the text is given.

    def __getstate__(self) -> dict[str, object]:
        """A deep tree may be too much for pickle, and is quickly parsed again."""
        return {key: value for key, value in vars(self).items() if key != "tree"}

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    @abstractmethod
    def tree(self) -> object:
        """The syntax tree."""

    @abstractmethod
    def automaton(self, letters: Sequence[str] | None, identity: Identities) -> Moore:
        """The minimal acceptor over its own letters, or else these, or else those it implies."""


class Formula(Written):
    """Past LTL, such as `Formula("p S q")`, over `letters`, the model's, or all sets of atoms."""

    @cached_property
    def tree(self) -> "Term":
        from rncproof.automata.formula import parse_formula

        return parse_formula(self.text)

    def automaton(self, letters: Sequence[str] | None, identity: Identities) -> Moore:
        from rncproof.automata.monitors import formula_automaton

        return formula_automaton(self.tree, self.letters or letters, identity_tuple(identity))


class Rules(Written):
    """Named formulas, one `name: formula` a line. A label has one bit for each, in order."""

    def __init__(
        self, text: str, letters: str | Iterable[str] | None = None, *, name: str = "rules"
    ) -> None:
        self._name = name
        super().__init__(text, letters)

    @property
    def name(self) -> str:
        return self._name

    @cached_property
    def tree(self) -> tuple["Rule", ...]:
        from rncproof.automata.formula import parse_rules

        return parse_rules(self.text, self.name)

    def automaton(self, letters: Sequence[str] | None, identity: Identities) -> Moore:
        from rncproof.automata.monitors import formula_automaton

        formulas = [rule.formula for rule in self.tree]
        return formula_automaton(
            formulas, self.letters or letters, identity_tuple(identity), self.name
        )


class Regex(Written):
    """A regular expression, such as `Regex("a.*")`, over `letters`, the model's, or those in it."""

    @cached_property
    def tree(self) -> "Pattern":
        from rncproof.automata.regex import parse_regex

        return parse_regex(self.text)

    def automaton(self, letters: Sequence[str] | None, identity: Identities) -> Moore:
        from rncproof.automata.regex import regex_automaton

        return regex_automaton(self.tree, self.letters or letters, identity_tuple(identity))


@dataclass(frozen=True)
class FiniteWords:
    """A HOA file, read as accepting the finite words that end in an accepting state."""

    path: FilePath

    def __post_init__(self) -> None:
        if not is_path(self.path):
            raise InputError(f"FiniteWords: expected a path, not {type(self.path).__name__}")

    def __fspath__(self) -> str:
        return os.fspath(self.path)


@dataclass(frozen=True)
class RewardMachine:
    """A reward machine's file, read as it is "written" or as the "library" reward_machines does."""

    path: FilePath
    reading: Literal["written", "library"]

    def __post_init__(self) -> None:
        if not is_path(self.path) or self.reading not in ("written", "library"):
            raise InputError('RewardMachine: expected a path, and "written" or "library"')

    def __fspath__(self) -> str:
        return os.fspath(self.path)


class LibraryAutomaton(Protocol):
    """A DFA of automata-lib, or a Dfa, MooreMachine or MealyMachine of AALpy."""

    @property
    def initial_state(self) -> Any: ...


SpecificationSource = FilePath | Written | Moore | Mapping[str, Any] | LibraryAutomaton
Specification: TypeAlias = "Written | Guarded | Moore"


def load_specification(source: SpecificationSource, *, identity: Identities = None) -> Moore:
    """The Moore machine of a file, `Formula`, `Regex`, JSON dictionary or library's automaton.

    `identity` is a letter or several. Each is added as a letter that changes nothing; if it is
    there already, it must be one.
    """
    identities = identity_tuple(identity)
    return own_machine(read_specification(source), identities, specification_name(source))


def own_machine(read: Specification, identities: Sequence[str], name: str) -> Moore:
    """The machine over the specification's own letters, and the identities."""
    if not isinstance(read, Moore):
        return read.automaton(None, identities)
    return with_identities(read, identities, name)


@typed
def save_specification(source: SpecificationSource, path: FilePath) -> None:
    """Write the machine as DOT (`.dot`, `.gv`) or JSON (`.json`)."""
    require_writable(path, inputs=[source])
    write_automaton(load_specification(source), os.fspath(path))


def specification_over(
    letters: Sequence[str],
    read: Specification,
    identities: Sequence[str],
    name: str,
    has_label: Callable[[str], bool] = lambda _: True,
) -> Moore:
    """The minimal specification over a model's letters."""
    machine = read if isinstance(read, Moore) else read.automaton(letters, identities)
    return align(machine, letters, has_label, identities, name)


def naming_advice(model: "Model") -> str:
    """The end of a message about a letter that the model lacks."""
    if letters_were_guessed(model.assumptions):
        return ". Those are guesses: name each input or embedding row, in order, with --letters"
    return comma_advice(model.letters) if model.signals is None else ""


def identity_letter(model: "Model", identity: str, name: str) -> str:
    """The letter as the model spells it."""
    if (letter := spelling(identity, model.letters)) is None:
        raise InputError(
            f"{name}: the identity {quoted(identity)} is not one of its letters, which are "
            f"{listing(model.letters)}{naming_advice(model)}"
        )
    return letter


def specification_name(source: object, otherwise: str = "specification") -> str:
    """What messages call it."""
    return source.name if isinstance(source, Written) else name_of(source, otherwise)


def read_specification(source: SpecificationSource, prefix: str = "--") -> Specification:
    """What the source holds. No automaton is built, so a file of rules may have any size.

    `prefix` starts the options that would give it as text.
    """
    if isinstance(source, Written | Moore):
        return source
    if is_path(source):
        path = os.fspath(source)
        # A string is always a path, but one that names no file may have been meant as a regex.
        if path and path is source and not os.path.lexists(path) and not _FILE_SUFFIX.search(path):
            raise InputError(
                f"{path}: cannot be read: no such file. Give a regular expression or a formula "
                f"as rncproof.Regex(…) or rncproof.Formula(…), or with {prefix}regex or "
                f"{prefix}formula"
            )
        text = text_unless_network(path, "a specification")
        rewards = source.reading if isinstance(source, RewardMachine) else None
        finite_words = isinstance(source, FiniteWords)
        if holds_rules(text, path) and not finite_words and not rewards:
            return Rules(text, name=path)
        return parse_automaton(text, path, finite_words, rewards)
    if isinstance(source, Mapping):
        return automaton_from_document(dict(source), "specification")
    from rncproof.automata.objects import from_object

    return from_object(source)


def _alphabet(letters: str | Iterable[str]) -> tuple[str, ...]:
    if isinstance(letters, str):
        letters = parse_letters(letters)
    elif isinstance(vocabulary := getattr(letters, "mapping", letters), Mapping):
        letters = by_index(vocabulary) or letters  # `compile` orders its inputs so.
    elif isinstance(letters, set | frozenset):
        letters = sorted(letters, key=str)
    names = tuple(letters) if isinstance(letters, Iterable) else ()
    if not names or not all(isinstance(name, str) and name for name in names):
        raise InputError('letters: expected one or more non-empty names, as in "a b e"')
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"letters: {listing(repeated)} may be listed only once")
    return names


@dataclass(frozen=True, repr=False)
class Analysis:
    """`automaton` is minimal and complete. `str` gives what the command prints.

    There are `bounds` on neurons only where their hypotheses hold: the specification is star-free,
    has an identity letter, and gives every word a label.
    """

    automaton: Moore
    identity_letters: tuple[str, ...]
    cycle: "Cycle | None"
    bounds: "Bounds | None"
    path: Path | None = None

    @property
    def states(self) -> int:
        return self.automaton.size

    @property
    def aperiodic(self) -> bool:
        """Whether the specification is star-free."""
        return self.cycle is None

    @property
    def periodic_word(self) -> tuple[str, ...] | None:
        return None if self.cycle is None else self.cycle.word

    def __str__(self) -> str:
        from rncproof.report.analysis import analysis_text

        return analysis_text(
            self.automaton, self.identity_letters, self.cycle, self.bounds, self.path
        )

    def __repr__(self) -> str:
        return (
            f"<Analysis states={self.states} identity_letters={self.identity_letters} "
            f"periodic_word={self.periodic_word}>"
        )


@typed
def analyse(
    spec: SpecificationSource, *, identity: Identities = None, output: FilePath | None = None
) -> Analysis:
    """Minimise `spec`, decide whether it is star-free, and bound the neurons that it needs.

    `identity` adds letters that change nothing. `output` gets the automaton as DOT or JSON.
    """
    from rncproof.automata.monoid import lower_bounds
    from rncproof.automata.periodicity import find_cycle

    if output is not None:
        require_writable(output, inputs=[spec])
        writer_for(os.fspath(output))
    machine = minimise(load_specification(spec, identity=identity))
    identities = identity_letters(machine)
    cycle = find_cycle(machine)
    is_labelled = all(isinstance(allowed, str) for allowed in machine.output)
    bounded = identities and cycle is None and is_labelled
    bounds = lower_bounds(machine) if bounded else None
    if output is not None:
        write_automaton(machine, os.fspath(output))
    return Analysis(machine, identities, cycle, bounds, None if output is None else Path(output))


def to_automata_lib(source: SpecificationSource) -> Any:
    """An acceptor as a complete `automata.fa.dfa.DFA`, whose states are integers."""
    machine = load_specification(source)
    if not machine.is_acceptor:
        raise InputError(
            f"{specification_name(source)}: automata-lib has only acceptors, "
            'so every output must be "0" or "1"'
        )
    rows = [dict(zip(machine.letters, row, strict=True)) for row in machine.next]
    return _library("automata.fa.dfa", "automata-lib").DFA(
        states=set(range(machine.size)),
        input_symbols=set(machine.letters),
        transitions=dict(enumerate(rows)),
        initial_state=machine.initial,
        final_states={q for q, label in enumerate(machine.output) if label == "1"},
    )


def to_aalpy(source: SpecificationSource) -> Any:
    """An acceptor as an AALpy `Dfa`, and any other machine as a `MooreMachine`."""
    machine = load_specification(source)
    aalpy = _library("aalpy.automata", "aalpy")
    if machine.is_acceptor:
        kind = aalpy.Dfa
        states = [aalpy.DfaState(f"s{q}", label == "1") for q, label in enumerate(machine.output)]
    else:
        kind = aalpy.MooreMachine
        states = [aalpy.MooreState(f"s{q}", label) for q, label in enumerate(machine.output)]
    for state, row in zip(states, machine.next, strict=True):
        state.transitions.update(zip(machine.letters, map(states.__getitem__, row), strict=True))
    return kind(states[machine.initial], states)


def _library(module: str, package: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f"this needs {package} ({error}): pip install {package}") from None
