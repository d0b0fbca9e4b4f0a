"""Automaton files: recognising their format, reading them and writing them."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rncproof.automata.documents import automaton_document, automaton_from_document
from rncproof.automata.moore import Moore
from rncproof.errors import InputError, errors_in
from rncproof.exact import load_json
from rncproof.files import read_text, write_atomically

if TYPE_CHECKING:
    from rncproof.automata.guards import Guarded


class _Format(NamedTuple):
    """Any file in this format, and none in a later one, has `opening` after its comments.

    The function `parse_MODULE` reads it, with `\\n` for every line end. Modules are imported on
    use, so that reading JSON does not pay for a parser generator.
    """

    name: str
    suffixes: tuple[str, ...]
    opening: str
    module: str


_JSON = _Format("JSON", (".json",), r"[{\[]", "documents")
_DOT = _Format("DOT", (".dot", ".gv"), r"(?:strict|digraph|graph)\b", "dot")
_HOA = _Format("HOA", (".hoa",), r"HOA:\s*v[0-9]", "hoa")
_REWARDS = _Format(
    "reward machine", (), r"-?[0-9]+(?:\s|(?://|#)[^\r\n]*)*+[(\[]", "reward_machine"
)
_FORMATS = (
    _JSON,
    _DOT,
    _Format("JFLAP", (".jff",), "<", "jflap"),
    _HOA,
    _REWARDS,
    _Format("AT&T text", (".att",), r"[0-9]+\s", "att"),
)
_COMMENTS = r"(?is)(?:\s|(?://|#)[^\r\n]*|/\*.*?\*/)*+"
_RULES_OPENING = r'(?!HOA:\s*v[0-9])(?:[\w.-]++|[^\W\d][\w .-]*+|"[^\r\n]*?")[ \t]*:'
_RULES_SUFFIXES = (".ltl", ".rules")
_STRING_OR_COMMENT = re.compile(r'(?s)("(?:[^"\\]|\\.)*+"?)|(?://|#)[^\r\n]*|/\*.*?(?:\*/|\Z)')
_XML = r"(?:<\?.*?\?>\s*|<!--.*?-->\s*|<!DOCTYPE[^>]*>\s*)*+"

# How the formats of other tools begin, after any comments, so that they are refused by name.
_FOREIGN = {
    "a never claim of Spin": r"never\b[^\n{:]*\s*\{",
    "ltl2dstar's format": r"(?:DRA|DSA|NBA) v2 explicit",
    "LBTT's format": r"[0-9]+ +[0-9]+[st]*\s+[0-9]+ +[01](?: +[0-9]+)*(?: +-1)?[ \t]*[\r\n]"
    r"(?:.*?[\r\n])?-1[ \t]*(?:[\r\n]|\Z)",
    "the BA format of RABIT": r"(?:\[[^\s\"\[\]]+\]\s+)?[^\s,\"{]+, *\[?[\w ]+\]? *-> *\[?\w",
    "Timbuk's format": r"Ops\s[^\r\n]*\s+Automaton\s",
    "the format of Mata or FAdo": r"@(?:[DNA]FA|Transducer)",
    "Grail's format": r"\(START\)\s*\|-",
    "Aldebaran's format": r"des\s*\(",
    "AIGER": r"a[ai]g [0-9]+ [0-9]",
    "KISS2": r"\.(?:i|model|start_kiss)\s",
    "a model of NuSMV": r"MODULE\s+\w+\s*[\r\n(]",
    "TLSF": r"INFO\s*\{",
    "MONA's text": r"MONA (?:DFA|v[0-9])|DFA for formula",
    "a Mermaid diagram": r"stateDiagram|flowchart [A-Z]{2}\s|graph (?:LR|RL|T[BD]|BT)\s++[^{]",
    "PlantUML": r"@startuml",
    "GML": r"graph\s*\[",
    "TikZ": r"\\(?:documentclass|begin\{tikzpicture)",
    "YAML": r"%YAML|---\s",
    "GraphML": _XML + "<graphml",
    "SCXML": _XML + "<scxml",
    "a model of UPPAAL": _XML + "<nta",
    "PNML": _XML + "<pnml",
    "an SVG picture": _XML + "<svg",
    "GOAL's format": _XML + r"<[sS]tructure[^>]*(?i:label-?on)=",
    "the format of JFLAP 8": _XML + r"<structure\s+type=",
}
# How the files of networks begin.
_NETWORKS = {
    "a network in safetensors": rb".{4}\0{4}\{",
    "a network in ONNX": rb"\x08",
    "a network in HDF5, as Keras saves one": rb"\x89HDF",
    "a zip archive, as PyTorch, Keras and stable-baselines3 save networks": rb"PK\x03\x04",
    "a pickle, as PyTorch saves networks": rb"\x80[\x02-\x05]",
}

# The attribute by which a DOT graph says that each edge label is one letter, as it stands.
VERBATIM = ("letters", "verbatim")
ANY_OUTPUT = "?"
ENTITY = r"&(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]*);"


def text_unless_network(path: str | Path, expected: str) -> str:
    """The text of a file that should hold the `expected` thing."""
    start = b""
    with suppress(OSError, ValueError):  # `read_text` says why a file cannot be read.
        if Path(path).is_file():  # A pipe can be read only once.
            with Path(path).open("rb") as file:
                start = file.read(9)
    for kind, opening in _NETWORKS.items():
        if re.match(opening, start, re.DOTALL):
            raise InputError(f"{path}: this is {kind}, not {expected}")
    return read_text(path)


def holds_rules(text: str, path: str | Path) -> bool:
    """Whether a file is one of named rules, and not an automaton."""
    if _foreign(text, path):
        return False
    if re.match(_COMMENTS + _RULES_OPENING, text):
        return True
    return not _by_opening(text) and Path(path).suffix.lower() in _RULES_SUFFIXES


def parse_automaton(
    text: str, path: str | Path, finite_words: bool = False, rewards: str | None = None
) -> "Moore | Guarded":
    """The content decides the format, then the suffix.

    `finite_words` allows HOA, and only that. `rewards` chooses the reading of a reward machine.
    """
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    names = ", ".join(form.name for form in _FORMATS)
    if foreign := _foreign(text, path):
        raise InputError(f"{path}: this is {foreign}, which is not read; the formats are {names}")
    form = _by_opening(text) or _by_suffix(path)
    if finite_words and form is not _HOA:
        raise InputError(f"{path}: --finite-words (FiniteWords) applies only to HOA")
    if rewards and form is not _REWARDS:
        raise InputError(f"{path}: --rewards (RewardMachine) applies only to a reward machine")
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
    if form is _JSON:
        return automaton_from_document(commented_json(text, str(path)), str(path))
    parse = getattr(import_module(f"{__package__}.{form.module}"), f"parse_{form.module}")
    with errors_in(str(path)):
        read: Moore | Guarded = parse(re.sub(r"\r\n?", "\n", text), *filter(None, [rewards]))
    return read if isinstance(read, Moore) else replace(read, source=str(path))


def commented_json(text: str, source: str) -> object:
    # Comments are blanked, not removed, so that errors keep their line and column.
    plain = _STRING_OR_COMMENT.sub(lambda match: match[1] or re.sub(r".", " ", match[0]), text)
    return load_json(plain, source)


def write_automaton(machine: Moore, path: str | Path) -> None:
    """Write the machine in the format that the suffix names."""
    write = writer_for(path)
    if write is not _format_json and tuple in map(type, machine.output):
        raise InputError(f"{path}: DOT cannot hold lists of labels; write a .json file")
    write_atomically(Path(path), write(machine))


def writer_for(path: str | Path) -> Callable[[Moore], str]:
    if _by_suffix(path) is _JSON:
        return _format_json
    if _by_suffix(path) is not _DOT:
        suffixes = ", ".join(_JSON.suffixes + _DOT.suffixes)
        raise InputError(f"{path}: the name of an automaton file must end in one of {suffixes}")
    return format_dot


def _format_json(machine: Moore) -> str:
    """One line for each key and for each row of the table."""
    document = automaton_document(machine)
    values = {key: json.dumps(value) for key, value in document.items()}
    values["next"] = "[\n" + ",\n".join(f"    {row}" for row in document["next"]) + "\n  ]"
    return "{\n" + ",\n".join(f'  "{key}": {value}' for key, value in values.items()) + "\n}\n"


def format_dot(machine: Moore) -> str:
    """In AALpy's layout: an acceptor if every output is "0" or "1", or records `name|output`."""
    is_acceptor = machine.is_acceptor
    lines = ["digraph automaton {", "=".join(VERBATIM) + ";", "rankdir=LR;"]
    for q, output in enumerate(machine.output):
        if is_acceptor:
            shape = "doublecircle" if output == "1" else "circle"
            lines.append(f's{q} [label="s{q}", shape={shape}];')
        else:
            listed = " or ".join(output) if isinstance(output, tuple) else output
            label = f"s{q}|{_escape_output(listed)}"
            lines.append(f's{q} [label="{label}", shape=record, style=rounded];')
    letters = [_escape(letter) for letter in machine.letters]
    for q, row in enumerate(machine.next):
        for label, target in zip(letters, row, strict=True):
            lines.append(f's{q} -> s{target} [label="{label}"];')
    lines.append('__start0 [shape=none, label=""];')
    lines.append(f'__start0 -> s{machine.initial} [label=""];')
    return "\n".join([*lines, "}", ""])


def _escape(text: str) -> str:
    """What to put between double quotes, on one line, to have `text` drawn and read back."""
    text = re.sub(f"(?={ENTITY})&", "&amp;", text).replace("\\", "\\\\").replace('"', '\\"')
    return "".join(c if c.isprintable() else f"&#{ord(c)};" for c in text)


def _escape_output(output: str | None) -> str:
    """An output as a field of a record, whose own syntax includes `{ } | < >` and outer spaces."""
    if output is None:
        return ANY_OUTPUT
    if output == ANY_OUTPUT:
        return "\\" + ANY_OUTPUT
    return re.sub(r"^ | $", "&#32;", re.sub(r"[{}|<>]", r"\\\g<0>", _escape(output)))


def _by_opening(text: str) -> _Format | None:
    return next((form for form in _FORMATS if re.match(_COMMENTS + form.opening, text)), None)


def _by_suffix(path: str | Path) -> _Format | None:
    return next((form for form in _FORMATS if Path(path).suffix.lower() in form.suffixes), None)


def _foreign(text: str, path: str | Path) -> str | None:
    if Path(path).suffix.lower() in (".yaml", ".yml"):
        return "YAML"
    text = re.sub(_COMMENTS, "", text, count=1)
    return next((name for name, start in _FOREIGN.items() if re.match(start, text, re.S)), None)
