"""What the edges of a DOT graph say: their letters, and a Mealy machine's outputs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from rncproof.automata.dot.labels import (
    VERBATIM,
    Html,
    guard_text,
    plain_label,
    split_unescaped,
    unescape,
    unescape_output,
    with_names,
)
from rncproof.automata.dot.syntax import Edge, Graph, cited
from rncproof.automata.formula.tree import Node
from rncproof.automata.guards import has_operator, parse_guard
from rncproof.automata.letters import SILENT

_MONA = "MONA_DFA"
_BITS = re.compile(r"[01X][01X ,\n]*")


@dataclass(frozen=True)
class Arc:
    """An edge with one letter, or with a `text` that is yet to be split into letters."""

    edge: Edge
    text: str
    output: str | None = None


def is_verbatim(graph: Graph) -> bool:
    key, value = VERBATIM
    return graph.attributes.get(key) == value


def labelled_arcs(edges: list[Edge], graph: Graph) -> list[Arc]:
    """One arc for each line of each label, still with its escapes."""
    edges = [_with_plain_label(edge, graph) for edge in edges]
    if is_verbatim(graph):
        return [Arc(edge, edge.attributes["label"]) for edge in edges]
    labels = [unescape(edge.attributes["label"]) for edge in edges]
    if all(map(_BITS.fullmatch, labels)) and (
        graph.name == _MONA or any("\n" in label and "X" in label for label in labels)
    ):
        raise graph.error(
            edges[0].line,
            "the labels are MONA's columns of bits, which do not name their atoms; "
            'use guards such as "a & ~b", as ltlf2dfa writes them',
        )
    return [Arc(edge, line) for edge in edges for line in _lines(edge, graph)]


def _named(edge: Edge) -> str:
    return f"the edge {cited(edge.tail)} -> {cited(edge.head)}"


def _with_plain_label(edge: Edge, graph: Graph) -> Edge:
    label = plain_label(edge.attributes.get("label", ""))
    if not label:
        raise graph.error(edge.line, f"{_named(edge)} has no label")
    if isinstance(label, Html):
        raise graph.error(edge.line, f"{_named(edge)} has HTML markup; write its label in quotes")
    if "invis" in edge.attributes.get("style", ""):
        raise graph.error(edge.line, f"{_named(edge)} has a label, but is invisible")
    require_direction(edge, graph)
    names = {"T": edge.tail, "H": edge.head, "E": f"{edge.tail}->{edge.head}", "G": graph.name}
    return replace(edge, attributes={"label": with_names(label, names)})


def require_direction(edge: Edge, graph: Graph) -> None:
    direction = edge.attributes.get("dir")
    if direction in ("back", "both", "none") and edge.tail != edge.head:
        raise graph.error(
            edge.line, f"{_named(edge)} has dir={direction}, so its direction is unclear"
        )


def _lines(edge: Edge, graph: Graph) -> list[str]:
    label = edge.attributes["label"]
    label = re.sub(r"\\(.)", lambda match: "\n" if match[1] in "nlr" else match[0], label)
    lines = [line.strip() for line in label.split("\n") if line.strip()]
    if not lines:
        raise graph.error(edge.line, f"{_named(edge)} has a blank label")
    # A list that is broken over lines has a comma at the end of each but the last.
    return [line.removesuffix(",") or line for line in lines[:-1]] + lines[-1:]


def has_output(arc: Arc) -> bool:
    parts = split_unescaped(arc.text, "/")
    return len(parts) > 1 and bool(parts[0].strip() and parts[-1].strip())


def split_outputs(arcs: list[Arc], graph: Graph) -> list[Arc]:
    """The arcs of a Mealy machine, with `input/output` taken apart."""
    return [part for arc in arcs for part in _split_output(arc, graph)]


def _split_output(arc: Arc, graph: Graph) -> Iterator[Arc]:
    several = len(split_unescaped(arc.text, "/")) > 2
    for text in _listed(arc, graph) if several else [arc.text]:
        parts = split_unescaped(text, " / ")
        if len(parts) != 2:
            parts = split_unescaped(text, "/")
        if len(parts) != 2 or not parts[0].strip() or not parts[1].strip():
            raise graph.error(
                arc.edge.line,
                f'other edges read "input/output", but {cited(arc.text)} does not have one of '
                "each; write \\/ for a slash in either",
            )
        yield Arc(arc.edge, parts[0].strip(), unescape_output(parts[1]))


def split_letters(arcs: list[Arc], graph: Graph) -> tuple[list[str], list[Arc]]:
    """The alphabet, and one arc for each letter of each arc."""
    if is_verbatim(graph):
        single = [replace(arc, text=unescape(arc.text)) for arc in arcs]
    else:
        single = [replace(arc, text=unescape(x)) for arc in arcs for x in _listed(arc, graph)]
        for arc in single:
            if arc.text in SILENT:
                raise graph.error(
                    arc.edge.line,
                    f"{cited(arc.text)} marks a silent move; the automaton must be deterministic",
                )
    return list(dict.fromkeys(arc.text for arc in single)), single


def _listed(arc: Arc, graph: Graph) -> list[str]:
    if "," not in arc.text or arc.text == ",":
        return [arc.text]
    ends = [-1, *_separators(arc.text), len(arc.text)]
    texts = [arc.text[before + 1 : end].strip() for before, end in pairwise(ends)]
    if not all(texts):
        raise graph.error(
            arc.edge.line,
            f"the list {cited(arc.text)} has an empty letter; write \\, for a comma in a letter",
        )
    return texts


def _separators(text: str) -> list[int]:
    """Where the commas between letters are. `{p,q}` and `f(1)[2,3]` are one letter, `(,)` two."""
    commas: list[int] = []
    opened: list[tuple[int, int]] = []
    for match in re.finditer(r"\\.|[][(){},]", text):
        if match[0] == ",":
            commas.append(match.start())
        elif match[0] in "([{":
            opened.append((match.end(), len(commas)))
        elif match[0] in ")]}" and opened:
            start, before = opened.pop()
            inside = commas[before:]
            ends = (text[start : inside[0]], text[inside[-1] + 1 : match.start()]) if inside else ()
            if all(map(str.strip, ends)):
                del commas[before:]
    return commas


def are_guards(arcs: list[Arc], graph: Graph) -> bool:
    texts = {guard_text(arc.text) for arc in arcs}
    if graph.name == _MONA or any(re.search(" (?:&&?|\\|\\|?|∧|∨) ", text) for text in texts):
        return True
    if any(text[:1] in "!~¬" and text[1:] in texts for text in texts):
        return True
    # Otherwise `!` and `&` are as likely to be letters, or parts of them.
    return any(map(has_operator, texts)) and all(map(parse_guard, texts))


def guard_of(arc: Arc, graph: Graph) -> Node:
    guard = parse_guard(guard_text(arc.text))
    if guard is None:
        raise graph.error(
            arc.edge.line,
            f"{cited(arc.text)} is not a guard made of atoms, ~, &, | and parentheses; "
            "if each label is one letter, give the graph the attribute letters=verbatim",
        )
    return guard
