"""Reading a DOT graph as an acceptor, a Moore machine or a Mealy machine."""

from rncproof.automata.dot import arcs, spot, states
from rncproof.automata.dot.arcs import Arc
from rncproof.automata.dot.syntax import Graph, Node, cited, parse_graph
from rncproof.automata.guarded import Guarded, Transition, guarded_mealy, guarded_moore, uncovered
from rncproof.automata.guards import atoms_in
from rncproof.automata.moore import Moore
from rncproof.automata.tables import from_mealy, from_partial


class _LetterTable:
    """A deterministic transition table, which may be partial."""

    def __init__(self, labelled: list[Arc], nodes: list[Node], graph: Graph) -> None:
        self.source = graph.source
        self.letters, single = arcs.split_letters(labelled, graph)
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
        guards = [arcs.guard_of(arc, graph) for arc in labelled]
        self.atoms = atoms_in(guards)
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


def parse_dot(text: str, source: str) -> Moore:
    """The machine that a DOT file draws, with any guards spelt out as sets of atoms."""
    machine = read_dot(text, source)
    return machine if isinstance(machine, Moore) else machine.automaton(None)


def read_dot(text: str, source: str) -> Moore | Guarded:
    """The machine that a DOT file draws. What could be read in two ways is an `InputError`."""
    graph = parse_graph(text, source)
    by_spot = not arcs.is_verbatim(graph) and spot.is_spot(graph)
    if by_spot:
        spot.require_whole(graph)
        graph.edges = [spot.without_markup(edge, graph) for edge in graph.edges]
    start, edges = states.find_start(graph)
    labelled = arcs.labelled_arcs(edges, graph)
    used = {start, *(edge.tail for edge in edges), *(edge.head for edge in edges)}
    nodes = [node for node in graph.nodes.values() if node.name in used]
    accepting = {node.name for node in graph.nodes.values() if states.is_accepting(node, graph)}
    # Spot names states by formulas, in which a bar does not start an output.
    if by_spot and (marked := spot.accepting_states(graph, accepting)) is not None:
        verdicts: dict[str, str | None] = {name: str(int(name in marked)) for name in used}
        return _GuardTable(labelled, nodes, graph).moore(start, verdicts)

    outputs = states.written_outputs(nodes, graph)
    is_moore = len(outputs) == len(nodes) or any(x is not None for x in outputs.values())
    # Where the states give the outputs, a slash on some edges is part of a letter.
    count = all if is_moore or accepting else any
    is_mealy = not arcs.is_verbatim(graph) and count(map(arcs.has_output, labelled))
    if is_mealy and (is_moore or accepting):
        raise graph.error(
            edges[0].line,
            'both the states and the edges ("input/output") have outputs; '
            "keep one kind, or write \\/ for a slash in a letter",
        )
    if is_mealy:
        labelled = arcs.split_outputs(labelled, graph)
    has_guards = by_spot or (not arcs.is_verbatim(graph) and arcs.are_guards(labelled, graph))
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
    if arcs.is_verbatim(graph) or states.declares_accepting_shape(graph):
        return
    coloured = [node for node in nodes if node.get("color") or node.get("fillcolor")]
    labels = [node.get("label", "\\N").replace("\\N", node.name) for node in nodes]
    if coloured:
        line, hint = coloured[0].line, "A colour does not say which states accept. "
    elif len(set(labels)) < len(labels):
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
