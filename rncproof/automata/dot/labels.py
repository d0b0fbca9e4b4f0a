"""What the nodes and edges of a DOT graph say: the start, acceptance, outputs and letters."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from rncproof.automata.dot.syntax import (
    Edge,
    Graph,
    Html,
    Node,
    cited,
    guard_text,
    plain_label,
    split_unescaped,
    unescape,
    unescape_output,
    with_names,
)
from rncproof.automata.files import ANY_OUTPUT, VERBATIM
from rncproof.automata.formula import Term
from rncproof.automata.guards import has_operator, parse_guard
from rncproof.automata.letters import SILENT

_DOUBLE_SHAPES = {"doublecircle", "doubleoctagon"}
_MARKER_SHAPES = {"none", "point", "plain", "plaintext"}
_MARKER_NAME = re.compile(r"__start\w*|start|init|initial", re.IGNORECASE)
_PORT = re.compile(r"(\\.)|<\w+>(?=\s*[^\s|}])")


def find_start(graph: Graph) -> tuple[str, list[Edge]]:
    """The start state, and the edges that are transitions."""
    entered = {edge.head for edge in graph.edges}
    reading = {edge.tail for edge in graph.edges if not _may_be_start_arrow(edge, graph)}
    markers = {name for name, node in graph.nodes.items() if _looks_like_marker(node)}
    markers -= entered | reading

    starts = {}
    for edge in graph.edges:
        if edge.tail in markers:
            require_direction(edge, graph)
            starts[edge.head] = edge.line
    for node in graph.nodes.values():
        if _is_true(node.get("root")) and node.name not in markers:
            starts.setdefault(node.name, node.line)
    transitions = [
        edge for edge in graph.edges if edge.tail not in markers and not _is_for_layout(edge)
    ]
    if not any(edge.attributes.get("label") for edge in transitions):
        line = transitions[0].line if transitions else None
        raise graph.error(line, "no edge has a label, so the automaton has no letters")
    if not starts:
        raise graph.error(
            None,
            "there is no start state; mark one with "
            f'__start0 [shape=none, label=""]; __start0 -> "{transitions[0].tail}";',
        )
    first, *others = starts
    if others:
        raise graph.error(
            starts[others[0]],
            f"{cited(others[0])} is a second start state, after {cited(first)} "
            f"on line {starts[first]}",
        )
    return first, transitions


def _integer(value: str) -> int | None:
    """Graphviz reads as much of an integer as there is, so `2.0` is 2."""
    match = re.match(r"\s*[-+]?[0-9]{1,18}", value)
    return int(match[0]) if match else None


def _is_true(value: str) -> bool:
    return value.lower() in ("true", "yes") or bool(value[:1].isdigit() and _integer(value))


def _label(edge: Edge) -> str:
    return edge.attributes.get("label", "").strip()


def _may_be_start_arrow(edge: Edge, graph: Graph) -> bool:
    tail = graph.nodes[edge.tail]
    return not _label(edge) or (_label(edge).lower() == "start" and _is_hidden(tail))


def _is_for_layout(edge: Edge) -> bool:
    return "invis" in edge.attributes.get("style", "") and not _label(edge)


def _is_hidden(node: Node) -> bool:
    return node.get("shape") in _MARKER_SHAPES or "invis" in node.get("style")


def _looks_like_marker(node: Node) -> bool:
    return (
        _is_hidden(node)
        or not node.get("label", node.name).strip()
        or _MARKER_NAME.fullmatch(node.name) is not None
    )


def is_accepting(node: Node, graph: Graph) -> bool:
    if written := node.get("peripheries"):
        rings = _integer(written)
        if rings is None or rings > 2:
            raise graph.error(
                node.line,
                f"{cited(node.name)} has peripheries={cited(written)}; "
                "an accepting state has 2, and any other 1",
            )
        if rings == 2:
            return True
    shape = node.get("shape")
    if shape in _DOUBLE_SHAPES and not written:
        return True
    if shape not in _DOUBLE_SHAPES and re.match(r"(?i)\s*(double|triple)", shape):
        raise graph.error(
            node.line, f"{cited(node.name)} has shape={cited(shape)}; write shape=doublecircle"
        )
    late = {key: value for key, value in node.late.items() if key not in node.own}
    if _integer(late.get("peripheries", "")) == 2 or (
        late.get("shape") in _DOUBLE_SHAPES and not written
    ):
        raise graph.error(
            node.line,
            f"{cited(node.name)} appears here before the default that makes nodes accept, so "
            "Graphviz draws it with one circle; give it a shape of its own",
        )
    return False


def declares_accepting_shape(graph: Graph) -> bool:
    """ltlf2dfa sets the shape of accepting states even when there is none."""
    return bool(graph.default_shapes & _DOUBLE_SHAPES)


def written_outputs(nodes: list[Node], graph: Graph) -> dict[str, str | None]:
    """The outputs of those nodes whose labels read `name|output`, `name / output` or `?`."""
    outputs: dict[str, str | None] = {}
    for node in nodes:
        label = plain_label(node.get("label", "\\N"))
        if isinstance(label, Html):
            continue
        label = with_names(label, {"N": node.name, "G": graph.name}).strip()
        if node.get("shape") in ("record", "Mrecord"):
            label = _PORT.sub(r"\1", label)
        fields = _fields(label)
        if label == ANY_OUTPUT:
            outputs[node.name] = None
        elif len(fields) == 2:
            outputs[node.name] = unescape_output(fields[1])
        elif len(fields) > 2:
            raise graph.error(
                node.line,
                f"it is unclear which part of {cited(label)} is the output; "
                'write "name|output", with \\| for a bar in either',
            )
    return outputs


def _fields(label: str) -> list[str]:
    fields = split_unescaped(label, "|")
    if len(fields) == 1:
        spaced = split_unescaped(label, " / ")
        return spaced if len(spaced) > 1 else split_unescaped(label, "/")
    # Braces round a whole record only turn it on its side.
    if label.startswith("{") and label.endswith("}") and "}" not in fields[0]:
        return split_unescaped(label[1:-1], "|")
    return fields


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


def guard_of(arc: Arc, graph: Graph) -> Term:
    guard = parse_guard(guard_text(arc.text))
    if guard is None:
        raise graph.error(
            arc.edge.line,
            f"{cited(arc.text)} is not a guard made of atoms, ~, &, | and parentheses; "
            "if each label is one letter, give the graph the attribute letters=verbatim",
        )
    return guard
