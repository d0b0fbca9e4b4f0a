"""Acceptors, Moore machines and Mealy machines from DOT graphs."""

import re
from dataclasses import replace

from rncproof.automata.dot import labels
from rncproof.automata.dot.labels import Arc
from rncproof.automata.dot.syntax import (
    Edge,
    Graph,
    Html,
    Node,
    cited,
    parse_graph,
    plain_label,
    unescape,
)
from rncproof.automata.formula import names_in
from rncproof.automata.guards import Guarded, Transition, guarded_mealy, guarded_moore, uncovered
from rncproof.automata.moore import Moore
from rncproof.automata.tables import from_mealy, from_partial


class _LetterTable:
    """A deterministic transition table, which may be partial."""

    def __init__(self, labelled: list[Arc], nodes: list[Node], graph: Graph) -> None:
        self.source = graph.source
        self.letters, single = labels.split_letters(labelled, graph)
        self.rows: dict[str, dict[str, Arc]] = {node.name: {} for node in nodes}
        for arc in single:
            first = self.rows[arc.edge.tail].setdefault(arc.text, arc)
            if (first.edge.head, first.output) != (arc.edge.head, arc.output):
                raise graph.error(
                    arc.edge.line,
                    f"the automaton is nondeterministic: {cited(arc.edge.tail)} has another edge "
                    f"for the letter {cited(arc.text)} on line {first.edge.line}",
                )

    def missing_letter(self, state: str) -> str | None:
        return next((letter for letter in self.letters if letter not in self.rows[state]), None)

    def moore(self, start: str, outputs: dict[str, str | None]) -> Moore:
        rows = {q: {x: arc.edge.head for x, arc in row.items()} for q, row in self.rows.items()}
        return from_partial(self.letters, start, rows, outputs, self.source)

    def mealy(self, start: str) -> Moore:
        rows = {
            name: {x: (arc.edge.head, arc.output) for x, arc in row.items()}
            for name, row in self.rows.items()
        }
        return from_mealy(self.letters, start, rows, self.source)


class _GuardTable:
    """The same for edges with guards."""

    def __init__(self, labelled: list[Arc], nodes: list[Node], graph: Graph) -> None:
        self.source = graph.source
        guards = [labels.guard_of(arc, graph) for arc in labelled]
        self.atoms = names_in(guards)
        self.rows: dict[str, list[Transition[str]]] = {node.name: [] for node in nodes}
        for arc, guard in zip(labelled, guards, strict=True):
            edge = arc.edge
            self.rows[edge.tail].append(Transition(guard, edge.head, edge.line, arc.output))

    def missing_letter(self, state: str) -> str | None:
        return uncovered(self.rows[state], self.source)

    def moore(self, start: str, outputs: dict[str, str | None]) -> Guarded:
        return guarded_moore(self.atoms, start, self.rows, outputs, self.source)

    def mealy(self, start: str) -> Guarded:
        return guarded_mealy(self.atoms, start, self.rows, self.source)


def parse_dot(text: str, source: str) -> Moore | Guarded:
    """The machine that a DOT file draws. What could be read in two ways is an `InputError`."""
    graph = parse_graph(text, source)
    by_spot = not labels.is_verbatim(graph) and _is_spot(graph)
    if by_spot:
        _require_whole(graph)
        graph.edges = [_without_markup(edge, graph) for edge in graph.edges]
    start, edges = labels.find_start(graph)
    labelled = labels.labelled_arcs(edges, graph)
    used = {start, *(edge.tail for edge in edges), *(edge.head for edge in edges)}
    nodes = [node for node in graph.nodes.values() if node.name in used]
    accepting = {node.name for node in graph.nodes.values() if labels.is_accepting(node, graph)}
    # Spot names states by formulas, in which a bar does not start an output.
    if by_spot and (marked := _accepted_by_spot(graph, accepting)) is not None:
        verdicts: dict[str, str | None] = {name: str(int(name in marked)) for name in used}
        return _GuardTable(labelled, nodes, graph).moore(start, verdicts)

    outputs = labels.written_outputs(nodes, graph)
    is_moore = len(outputs) == len(nodes) or any(x is not None for x in outputs.values())
    # Where the states give the outputs, a slash on some edges is part of a letter.
    count = all if is_moore or accepting else any
    is_mealy = not labels.is_verbatim(graph) and count(map(labels.has_output, labelled))
    if is_mealy and (is_moore or accepting):
        raise graph.error(
            edges[0].line,
            'both the states and the edges ("input/output") have outputs; '
            "keep one kind, or write \\/ for a slash in a letter",
        )
    if is_mealy:
        labelled = labels.split_outputs(labelled, graph)
    has_guards = by_spot or (not labels.is_verbatim(graph) and labels.are_guards(labelled, graph))
    table = (_GuardTable if has_guards else _LetterTable)(labelled, nodes, graph)
    if is_mealy:
        _require_complete(table, "Mealy", graph)
        return table.mealy(start)
    if is_moore:
        _check_moore_outputs(outputs, accepting, nodes, graph)
        _require_complete(table, "Moore", graph)
    elif by_spot:
        raise graph.error(None, "no state accepts, and Spot's acceptance condition is not shown")
    elif not accepting:
        _require_empty_on_purpose(nodes, graph)
    return table.moore(start, {name: str(int(name in accepting)) for name in used} | outputs)


def _require_complete(table: _LetterTable | _GuardTable, kind: str, graph: Graph) -> None:
    for name in table.rows:
        if (letter := table.missing_letter(name)) is not None:
            raise graph.error(
                graph.nodes[name].line,
                f"{cited(name)} has no edge for the letter {cited(letter)}, and a {kind} "
                "machine needs one; where the output does not matter, make it ?",
            )


def _check_moore_outputs(
    outputs: dict[str, str | None], accepting: set[str], nodes: list[Node], graph: Graph
) -> None:
    for node in nodes:
        if node.name not in outputs:
            raise graph.error(
                node.line,
                f"{cited(node.name)} has no output, though {cited(next(iter(outputs)))} has one; "
                'label every state "name|output", or write \\| and \\/ in names',
            )
    if accepting and set(outputs.values()) <= {"0", "1", None}:
        for node in nodes:
            if outputs[node.name] == ("0" if node.name in accepting else "1"):
                raise graph.error(
                    node.line,
                    f"the output {outputs[node.name]} of {cited(node.name)} contradicts the double "
                    "circles, which mark the accepting states",
                )


def _require_empty_on_purpose(nodes: list[Node], graph: Graph) -> None:
    """Without a double circle, outputs are most likely marked in some way that we cannot see."""
    if labels.is_verbatim(graph) or labels.declares_accepting_shape(graph):
        return
    coloured = [node for node in nodes if node.get("color") or node.get("fillcolor")]
    names = [node.get("label", "\\N").replace("\\N", node.name) for node in nodes]
    if coloured:
        line, hint = coloured[0].line, "A colour does not say which states accept. "
    elif len(set(names)) < len(names):
        line, hint = nodes[0].line, "A plain label is read as a name, not as an output. "
    elif len(nodes) > 1:
        line, hint = nodes[0].line, ""
    else:
        return
    raise graph.error(
        line,
        f"no state accepts or has an output. {hint}"
        'Give accepting states shape=doublecircle, or label every state "name|output"',
    )


# The conventions of Spot (https://spot.lre.epita.fr), whose drawings have guards and marks.
_STATE = re.compile(r"I|u?[0-9]+|-[0-9.]+|T[0-9]+T[-0-9.]+")
# A last line such as `{0,1}`, or the same numbers in black circles.
_MARKS = re.compile(r"\n(?:\{[0-9,]+\}|[⓿❶-❿⓫-⓴]+)\s*\Z")
_CONDITION = re.compile(r"(?:\A|\n)\[([^\[\]\n]+)\]\s*\Z")
_FORMULA = re.compile(r"(?:\A|\n)(t|f|[^\n]*(?:Inf|Fin)\([^\n]*)\s*\Z")
_NAMES = {"t": "all", "f": "none", "Inf(0)": "Büchi", "Inf(⓿)": "Büchi"}


def _is_spot(graph: Graph) -> bool:
    """People copy Spot's header for automata with plain letters, such as `0` or `a,b`."""
    marker = graph.nodes.get("I")
    if marker is None or "invis" not in marker.get("style") or marker.get("label", "I"):
        return False
    if not all(map(_STATE.fullmatch, graph.nodes)):
        return False
    return _condition(graph) is not None or not _has_plain_letters(graph)


def _has_plain_letters(graph: Graph) -> bool:
    arcs = {(edge.tail, edge.attributes.get("label", "")) for edge in graph.edges}
    texts = {label for _, label in arcs}
    if not all(re.fullmatch(r"[\w, ]*", label) for label in texts):
        return False
    if any("," in label or (label[:1].isdigit() and label != "1") for label in texts):
        return True
    # As guards, two different names at one state would overlap.
    return "1" not in texts and len({tail for tail, _ in arcs}) < len(arcs)


def _require_whole(graph: Graph) -> None:
    for node in graph.nodes.values():
        cause = {
            "-": "is a universal branch; an alternating automaton is not read",
            "u": "stands for states that Spot left out; draw it with no limit on their number",
            "T": "is an accepting sink that Spot hid; draw it without the option u",
        }.get(node.name[0])
        if cause:
            raise graph.error(node.line, f"{cited(node.name)} {cause}")


def _without_markup(edge: Edge, graph: Graph) -> Edge:
    label = _lines(edge.attributes.get("label", ""))
    if _MARKS.search(unescape(label)):
        raise graph.error(
            edge.line,
            "this edge has an acceptance mark, but a finite word ends in a state; "
            "draw the automaton with state-based acceptance (Spot's -S)",
        )
    return replace(edge, attributes=edge.attributes | {"label": label})


def _accepted_by_spot(graph: Graph, circled: set[str]) -> set[str] | None:
    """None if the drawing names no acceptance condition and has no double circle."""
    condition = _condition(graph)
    marked = {
        name
        for name, node in graph.nodes.items()
        if _MARKS.search(unescape(_lines(node.get("label"))))
    }
    if condition is None and marked:
        raise graph.error(None, "states have marks, but the acceptance condition is not shown")
    if condition is None:
        return circled or None
    if condition not in _NAMES.values():
        raise graph.error(
            None,
            f"the acceptance condition {cited(condition)} has no meaning on finite words; "
            "only Büchi, all and none are read",
        )
    return {"all": set(graph.nodes), "none": set(), "Büchi": circled | marked}[condition]


def _condition(graph: Graph) -> str | None:
    title = unescape(_lines(graph.attributes.get("label", "")))
    if named := _CONDITION.search(title):
        return named[1]
    formula = _FORMULA.search(title)
    return formula and _NAMES.get(formula[1], formula[1])


def _lines(label: str) -> str:
    return plain_label(label, breaks=True) if isinstance(label, Html) else label
