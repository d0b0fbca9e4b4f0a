"""Automaton files: recognising their format, and the JSON format itself."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rncproof.automata.att import parse_att
from rncproof.automata.documents import automaton_document, automaton_from_document
from rncproof.automata.foreign import foreign_format
from rncproof.automata.moore import Moore
from rncproof.errors import InputError
from rncproof.exact import load_json
from rncproof.files import read_text, write_atomically

if TYPE_CHECKING:
    from rncproof.automata.guarded import Guarded

_STRING_OR_COMMENT = re.compile(r'(?s)("(?:[^"\\]|\\.)*+"?)|(?://|#)[^\r\n]*|/\*.*?(?:\*/|\Z)')


def read_automaton(path: str | Path) -> Moore:
    """The machine in a file, as written there, with any guards spelt out as sets of atoms."""
    machine = parse_automaton(read_text(Path(path)), path)
    return machine if isinstance(machine, Moore) else machine.automaton(None)


def holds_rules(text: str, path: str | Path) -> bool:
    """Whether a file is one of named rules, and not an automaton."""
    if _foreign(text, path):
        return False
    if re.match(_RULES_OPENING, text):
        return True
    is_automaton = any(form.opening.match(text) for form in _FORMATS)
    return not is_automaton and Path(path).suffix.lower() in _RULES_SUFFIXES


def parse_automaton(text: str, path: str | Path, finite_words: bool = False) -> "Moore | Guarded":
    """The content decides the format, then the suffix. `finite_words` allows HOA, and only that."""
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    names = ", ".join(form.name for form in _FORMATS)
    if foreign := _foreign(text, path):
        raise InputError(f"{path}: this is {foreign}, which is not read; the formats are {names}")
    form = next((form for form in _FORMATS if form.opening.match(text)), _by_suffix(path))
    if finite_words and form is not _HOA:
        raise InputError(f"{path}: --finite-words (FiniteWords) applies only to HOA")
    if form is None:
        raise InputError(
            f"{path}: not an automaton in any of the formats {names}, "
            "nor rules with one `name: formula` a line"
        )
    if form is _HOA and not finite_words:
        raise InputError(
            f"{path}: HOA describes infinite words. To accept the finite words that end in an "
            "accepting state, say --finite-words, or FiniteWords(path) in Python"
        )
    return form.parse(text, str(path))


def _foreign(text: str, path: str | Path) -> str | None:
    return foreign_format(re.sub(_COMMENTS, "", text, count=1), Path(path).suffix.lower())


def write_automaton(machine: Moore, path: str | Path) -> None:
    """Write the machine in the format that the suffix names."""
    write_atomically(Path(path), writer_for(path)(machine))


def writer_for(path: str | Path) -> Callable[[Moore], str]:
    form = _by_suffix(path)
    if form is None or form.format is None:
        suffixes = ", ".join(suffix for form in _FORMATS if form.format for suffix in form.suffixes)
        raise InputError(f"{path}: the name of an automaton file must end in one of {suffixes}")
    return form.format


def _parse_json(text: str, source: str) -> Moore:
    # Comments are blanked, not removed, so that errors keep their line and column.
    plain = _STRING_OR_COMMENT.sub(lambda match: match[1] or re.sub(r".", " ", match[0]), text)
    return automaton_from_document(load_json(plain, source), source)


def _format_json(machine: Moore) -> str:
    """One line for each key and for each row of the table."""
    document = automaton_document(machine)
    values = {key: json.dumps(value) for key, value in document.items()}
    values["next"] = "[\n" + ",\n".join(f"    {row}" for row in document["next"]) + "\n  ]"
    return "{\n" + ",\n".join(f'  "{key}": {value}' for key, value in values.items()) + "\n}\n"


# These modules are imported on use, so that reading JSON does not pay for a parser generator.
def _parse_dot(text: str, source: str) -> "Moore | Guarded":
    from rncproof.automata.dot.reader import read_dot

    return read_dot(text, source)


def _parse_hoa(text: str, source: str) -> "Guarded":
    from rncproof.automata.hoa import parse_hoa

    return parse_hoa(text, source)


def _parse_reward_machine(text: str, source: str) -> "Guarded":
    from rncproof.automata.reward_machine import parse_reward_machine

    return parse_reward_machine(text, source)


def _parse_jflap(text: str, source: str) -> Moore:
    from rncproof.automata.jflap import parse_jflap

    return parse_jflap(text, source)


def _format_dot(machine: Moore) -> str:
    from rncproof.automata.dot.writer import format_dot

    return format_dot(machine)


@dataclass(frozen=True)
class _Format:
    """`opening` matches the start of any file in this format, and of none in a later one."""

    name: str
    suffixes: tuple[str, ...]
    opening: re.Pattern[str]
    parse: Callable[[str, str], "Moore | Guarded"]
    format: Callable[[Moore], str] | None


_COMMENTS = r"(?is)(?:\s|(?://|#)[^\r\n]*|/\*.*?\*/)*+"
_JSON_OPENING = _COMMENTS + r"[{\[]"
_DOT_OPENING = _COMMENTS + r"(?:strict|digraph|graph)\b"
_ATT_OPENING = _COMMENTS + r"[0-9]+\s"
_RULES_OPENING = _COMMENTS + r'(?!HOA:\s*v[0-9])(?:[\w.-]++|[^\W\d][\w .-]*+|"[^\r\n]*?")[ \t]*:'
_RULES_SUFFIXES = (".ltl", ".rules")
_REWARDS_OPENING = _COMMENTS + r"-?[0-9]+(?:\s|(?://|#)[^\r\n]*)*+[(\[]"
_HOA = _Format("HOA", (".hoa",), re.compile(_COMMENTS + r"HOA:\s*v[0-9]"), _parse_hoa, None)
_FORMATS = (
    _Format("JSON", (".json",), re.compile(_JSON_OPENING), _parse_json, _format_json),
    _Format("DOT", (".dot", ".gv"), re.compile(_DOT_OPENING), _parse_dot, _format_dot),
    _Format("JFLAP", (".jff",), re.compile(r"\s*<"), _parse_jflap, None),
    _HOA,
    _Format("reward machine", (), re.compile(_REWARDS_OPENING), _parse_reward_machine, None),
    _Format("AT&T text", (".att",), re.compile(_ATT_OPENING), parse_att, None),
)


def _by_suffix(path: str | Path) -> _Format | None:
    return next((form for form in _FORMATS if Path(path).suffix.lower() in form.suffixes), None)
