"""Acceptors, Moore machines and Mealy machines from DOT graphs."""

import re
from collections.abc import Hashable, Iterator, Mapping
from itertools import pairwise

from rncproof.automata.algebra import reachable
from rncproof.automata.files import ANY_OUTPUT, VERBATIM
from rncproof.automata.formula import Term, names_in
from rncproof.automata.graphviz import (
    Edge,
    Graph,
    Html,
    Node,
    cited,
    guard_text,
    parse_graph,
    plain_label,
    split_unescaped,
    unescape,
    unescape_output,
    with_names,
)
from rncproof.automata.guards import Guarded, constants_in, has_operator, parse_guard
from rncproof.automata.letters import SILENT
from rncproof.automata.moore import Moore
from rncproof.automata.tables import Arc, Diagram, Kind, Vertex, error_at, lookalikes
from rncproof.errors import InputError
from rncproof.time_limit import check_time

_DOUBLE_SHAPES = {"doublecircle", "doubleoctagon"}
_MARKER_SHAPES = {"none", "point", "plain", "plaintext"}
_TEXT_SHAPES = {*_MARKER_SHAPES, "note"}
_MARKER_NAME = re.compile(r"__start\w*|start|init|initial", re.IGNORECASE)
_LEGEND = re.compile(r"l[eé]gend|\A(?:cluster_?)?key:?\Z", re.IGNORECASE)
_PORT = re.compile(r"(\\.)|<\w+>(?=\s*[^\s|}])")
_MONA = "MONA_DFA"
_BITS = re.compile(r"[01X][01X ,\n]*")
# Those of Graphviz, of its output format xdot and of dot2tex; then others that mark no output.
_NODE_ATTRIBUTE = re.compile(
    r"URL|area|class|color|colorscheme|comment|distortion|fixedsize"
    r"|gradientangle|group|height|href|id|image(pos|scale)?|label|labelloc|layer|margin|nojustify"
    r"|ordering|orientation|penwidth|peripheries|pin|pos|rects|regular|root|samplepoints|shape"
    r"|shapefile|showboxes|sides|skew|sortv|style|target|tooltip|vertices|width|xlabel|xlp|z"
    r"|_l?draw_|texlbl|texmode|lblstyle"
    r"|font\w+|\w+color|size|rank\w*|weight|arrow\w+|initial"
)


def parse_dot(text: str) -> Moore | Guarded:
    """The machine that a DOT file draws. What could be read in two ways is an `InputError`."""
    graph = parse_graph(text)
    by_spot = not _is_verbatim(graph) and _is_spot(graph)
    if by_spot:
        _remove_spots_markup(graph)
    start, edges = _find_start(graph)
    arcs = _labelled_arcs(edges, graph)
    used = {name for edge in edges for name in (edge.tail, edge.head)}
    for name in _legend(graph, used | {start}):
        del graph.nodes[name]
    nodes = [node for node in graph.nodes.values() if node.name in used]
    _refuse_unread_marks(nodes)
    kind, outputs = _outputs(nodes, arcs, graph, by_spot)
    _refuse_isolated(graph, start, used, kind)
    _refuse_misspelt(nodes, start, arcs)
    states = {node.name: Vertex(node.name, outputs[node.name], node.line) for node in nodes}
    if kind == "Mealy":
        arcs = [part for arc in arcs for part in _split_output(arc)]
    if _is_verbatim(graph):
        arcs = [arc._replace(label=unescape(arc.label)) for arc in arcs]
    elif by_spot or _are_guards(arcs, graph):
        return _guarded(Diagram(kind, start, states, arcs), by_spot)
    else:
        arcs = [part for arc in arcs for part in _split_letters(arc)]
    return Diagram(kind, start, states, arcs).machine()


def _legend(graph: Graph, states: set[str]) -> set[str]:
    """The nodes that only explain the marks. They must say so, since a slip looks the same."""
    names = {x.name for x in graph.nodes.values() if "legend" in (x.name + x.get("label")).lower()}
    for name, label, members in graph.subgraphs:
        if (_LEGEND.search(name) or _LEGEND.search(label)) and states.isdisjoint(members):
            names.update(members)
    alike = lookalikes(sorted(states))
    return {name for name in names - states if not alike(name)}


def _refuse_isolated(graph: Graph, start: str, states: set[str], kind: Kind) -> None:
    """DOT makes a new node of any name, so a slip would lose a double circle or an output."""
    some_accept = any(_is_accepting(graph.nodes[name]) for name in states)
    alike = lookalikes(sorted(states))
    for node in (node for name, node in graph.nodes.items() if name not in states):
        meant = alike(node.name)
        # The tail of the start arrow may have its marks from a default, and a title a slash.
        is_drawn = node.is_declared and "invis" not in node.get("style")
        is_text = not meant and (kind == "Mealy" or node.get("shape") in _TEXT_SHAPES)
        accepts = _is_accepting(node) and (is_drawn or not some_accept)
        has_output = is_drawn and not is_text and _written_outputs([node], graph)
        if node.name == start or accepts or has_output:
            hint = f"did you mean {cited(meant[0])}? If not, remove it" if meant else ""
            advice = 'name it as the edges do, or put it in a subgraph named "legend"'
            raise node.error(f"has no transitions; {hint or advice}")


def _refuse_misspelt(nodes: list[Node], start: str, arcs: list[Arc[str]]) -> None:
    """A slip in an edge makes a loose state. Tools declare theirs, and may name them alike."""
    leaving: dict[Hashable, dict[str, str]] = {node.name: {} for node in nodes}
    for arc in arcs:
        leaving[arc.tail][arc.label] = str(arc.head)
    entered = {start, *(arc.head for arc in arcs)}
    reached = set(reachable([start], lambda name: leaving[name].values()))
    # A double circle that no word reaches may be meant for a dead end of quite another name.
    lost = [node.name for node in nodes if node.name not in reached and _is_accepting(node)]
    alike = lookalikes(node.name for node in nodes)
    for node in nodes:
        check_time()
        reads = leaving[node.name].keys()
        if node.is_declared or (reads and node.name in entered):
            continue
        for meant in alike(node.name) + ([] if reads else lost):
            # Two nodes that read the same letter are not halves of one state.
            if meant != node.name and reads.isdisjoint(leaving[meant]):
                raise node.error(
                    f"is never {'entered' if reads else 'left'}; did you mean {cited(meant)}? "
                    f"If not, declare it on a line of its own, as {cited(node.name)};"
                )


def _refuse_unread_marks(nodes: list[Node]) -> None:
    """Graphviz ignores `accepting=true`. Only a default that all states share marks none."""
    shared = set.intersection(*(set(node.inherited.items()) for node in nodes))
    for node in nodes:
        as_drawn = ("true", "yes", "1") if _is_accepting(node) else ("false", "no", "0")
        for key, value in [*node.own.items(), *sorted(node.inherited.items() - shared)]:
            if not _NODE_ATTRIBUTE.fullmatch(key) and value.lower() not in as_drawn:
                raise node.error(
                    f"has {key}={cited(value)}, which means nothing on a node; "
                    "remove it, and write shape=doublecircle if the state accepts"
                )


def _outputs(
    nodes: list[Node], arcs: list[Arc[str]], graph: Graph, by_spot: bool
) -> tuple[Kind, Mapping[str, str | None]]:
    """Where the machine has its outputs, and that of each state."""
    accepting = {node.name for node in graph.nodes.values() if _is_accepting(node)}
    # Spot names states by formulas, in which a bar does not start an output.
    if by_spot and (marked := _accepted_by_spot(graph, accepting)) is not None:
        return "acceptor", {node.name: str(int(node.name in marked)) for node in nodes}
    written = _written_outputs(nodes, graph)
    outputs = {node.name: str(int(node.name in accepting)) for node in nodes} | written
    is_moore = len(written) == len(nodes) or any(x is not None for x in written.values())
    # Where the states give the outputs, a slash on some edges is part of a letter.
    count = all if is_moore or accepting else any
    if not _is_verbatim(graph) and count(map(_has_output, arcs)):
        if is_moore or accepting:
            raise InputError(
                'both the states and the edges ("input/output") have outputs; '
                "keep one kind, or write \\/ for a slash in a letter"
            )
        return "Mealy", outputs
    if is_moore:
        _check_moore_outputs(written, accepting, nodes)
        return "Moore", outputs
    if by_spot:
        raise InputError("no state accepts, and Spot's acceptance condition is not shown")
    if not accepting:
        _require_empty_on_purpose(nodes, graph)
    return "acceptor", outputs


def _check_moore_outputs(
    outputs: dict[str, str | None], accepting: set[str], nodes: list[Node]
) -> None:
    for node in nodes:
        if node.name not in outputs:
            raise node.error(
                f"has no output, though {cited(next(iter(outputs)))} has one; "
                'label every state "name|output", or write \\| and \\/ in names'
            )
    if accepting and set(outputs.values()) <= {"0", "1", None}:
        for node in nodes:
            if outputs[node.name] == ("0" if node.name in accepting else "1"):
                raise node.error("has an output that contradicts the double circles")


def _require_empty_on_purpose(nodes: list[Node], graph: Graph) -> None:
    """Without a double circle, outputs are most likely marked in some way that we cannot see."""
    # ltlf2dfa sets the shape of accepting states even when there is none.
    if _is_verbatim(graph) or graph.default_shapes & _DOUBLE_SHAPES:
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
    raise error_at(
        line,
        f"no state accepts or has an output. {hint}"
        'Give accepting states shape=doublecircle, or label every state "name|output"',
    )


def _find_start(graph: Graph) -> tuple[str, list[Edge]]:
    """The start state, and the edges that are transitions."""
    entered = {edge.head for edge in graph.edges}
    reading = {edge.tail for edge in graph.edges if not _may_be_start_arrow(edge, graph)}
    markers = {name for name, node in graph.nodes.items() if _looks_like_marker(node)}
    markers -= entered | reading

    starts = {}
    for edge in graph.edges:
        if edge.tail in markers:
            _require_direction(edge)
            starts[edge.head] = edge.line
    for node in graph.nodes.values():
        if _is_true(node.get("root")) and node.name not in markers:
            starts.setdefault(node.name, node.line)
    transitions = [
        edge for edge in graph.edges if edge.tail not in markers and not _is_for_layout(edge)
    ]
    if not any(edge.get("label") for edge in transitions):
        line = transitions[0].line if transitions else None
        raise error_at(line, "no edge has a label, so the automaton has no letters")
    if not starts:
        raise InputError(
            "there is no start state; mark one with "
            f'__start0 [shape=none, label=""]; __start0 -> "{transitions[0].tail}";'
        )
    first, *others = starts
    if others:
        raise error_at(
            starts[others[0]], f"{cited(others[0])} is a second start state, after {cited(first)}"
        )
    return first, transitions


def _integer(value: str) -> int | None:
    """Graphviz reads as much of an integer as there is, so `2.0` is 2."""
    match = re.match(r"\s*[-+]?[0-9]{1,18}", value)
    return int(match[0]) if match else None


def _is_true(value: str) -> bool:
    return value.lower() in ("true", "yes") or bool(value[:1].isdigit() and _integer(value))


def _may_be_start_arrow(edge: Edge, graph: Graph) -> bool:
    label = edge.get("label").strip().lower()
    tail = graph.nodes[edge.tail]
    return not label or (label == "start" and _is_hidden(tail) and not _is_true(tail.get("root")))


def _is_for_layout(edge: Edge) -> bool:
    return "invis" in edge.get("style") and not edge.get("label").strip()


def _is_hidden(node: Node) -> bool:
    return node.get("shape") in _MARKER_SHAPES or "invis" in node.get("style")


def _looks_like_marker(node: Node) -> bool:
    return (
        _is_hidden(node)
        or not node.get("label", node.name).strip()
        or _MARKER_NAME.fullmatch(node.name) is not None
    )


def _is_accepting(node: Node) -> bool:
    if written := node.get("peripheries"):
        rings = _integer(written)
        if rings is None or rings > 2:
            raise node.error(
                f"has peripheries={cited(written)}; an accepting state has 2, and any other 1"
            )
        if rings == 2:
            return True
    shape = node.get("shape")
    if shape in _DOUBLE_SHAPES and not written:
        return True
    if shape not in _DOUBLE_SHAPES and re.match(r"(?i)\s*(d(?!iamond)|triple)", shape):
        raise node.error(f"has shape={cited(shape)}; write shape=doublecircle")
    for key, value in (node.inherited | node.own).items():
        is_tikz = key in ("style", "class") and re.search("accept|final|double", value)
        if is_tikz or (value in _DOUBLE_SHAPES and key != "shape"):
            raise node.error(f"has {key}={value}; write shape=doublecircle")
    late = {key: value for key, value in node.late.items() if key not in node.own}
    if _integer(late.get("peripheries", "")) == 2 or (
        late.get("shape") in _DOUBLE_SHAPES and not written
    ):
        raise node.error(
            "appears here before the default that makes nodes accept, so "
            "Graphviz draws it with one circle; give it a shape of its own"
        )
    return False


def _written_outputs(nodes: list[Node], graph: Graph) -> dict[str, str | None]:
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
            raise node.error(
                f"does not show which part of {cited(label)} is the output; "
                'write "name|output", with \\| for a bar in either'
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


def _is_verbatim(graph: Graph) -> bool:
    key, value = VERBATIM
    return graph.attributes.get(key) == value


def _labelled_arcs(edges: list[Edge], graph: Graph) -> list[Arc[str]]:
    """One arc for each line of each label, still with its escapes."""
    arcs = [Arc(edge.tail, _label(edge, graph), edge.head, line=edge.line) for edge in edges]
    if _is_verbatim(graph):
        return arcs
    labels = [unescape(arc.label) for arc in arcs]
    if all(map(_BITS.fullmatch, labels)) and (
        graph.name == _MONA or any("\n" in label and "X" in label for label in labels)
    ):
        raise edges[0].error(
            "has MONA's columns of bits, which do not name their atoms; "
            'use guards such as "a & ~b", as ltlf2dfa writes them'
        )
    return [arc._replace(label=line) for arc in arcs for line in _lines(arc)]


def _label(edge: Edge, graph: Graph) -> str:
    label = plain_label(edge.get("label"))
    if not label:
        raise edge.error("has no label")
    if isinstance(label, Html):
        raise edge.error("has HTML markup; write its label in quotes")
    if "invis" in edge.get("style"):
        raise edge.error("has a label, but is invisible")
    _require_direction(edge)
    names = {"T": edge.tail, "H": edge.head, "E": f"{edge.tail}->{edge.head}", "G": graph.name}
    return with_names(label, names)


def _require_direction(edge: Edge) -> None:
    if edge.get("dir") in ("back", "both", "none") and edge.tail != edge.head:
        raise edge.error(f"has dir={edge.get('dir')}, so its direction is unclear")


def _lines(arc: Arc[str]) -> list[str]:
    label = re.sub(r"\\(.)", lambda match: "\n" if match[1] in "nlr" else match[0], arc.label)
    lines = [line.strip() for line in label.split("\n") if line.strip()]
    if not lines:
        raise _refused(arc, "is a blank label")
    # A list that is broken over lines has a comma at the end of each but the last.
    return [line.removesuffix(",") or line for line in lines[:-1]] + lines[-1:]


def _refused(arc: Arc[str], cause: str) -> InputError:
    return error_at(arc.line, f"{cited(arc.label)} {cause}")


def _has_output(arc: Arc[str]) -> bool:
    parts = split_unescaped(arc.label, "/")
    return len(parts) > 1 and bool(parts[0].strip() and parts[-1].strip())


def _split_output(arc: Arc[str]) -> Iterator[Arc[str]]:
    """The arcs of a Mealy machine, with `input/output` taken apart."""
    for text in _listed(arc) if len(split_unescaped(arc.label, "/")) > 2 else [arc.label]:
        parts = split_unescaped(text, " / ")
        if len(parts) != 2:
            parts = split_unescaped(text, "/")
        if len(parts) != 2 or not parts[0].strip() or not parts[1].strip():
            raise _refused(arc, 'needs one of each in "input/output"; a plain slash is \\/')
        yield arc._replace(label=parts[0].strip(), output=unescape_output(parts[1]))


def _split_letters(arc: Arc[str]) -> list[Arc[str]]:
    letters = list(map(unescape, _listed(arc)))
    if SILENT.intersection(letters):
        raise _refused(arc, "marks a silent move; the automaton must be deterministic")
    return [arc._replace(label=letter) for letter in letters]


def _listed(arc: Arc[str]) -> list[str]:
    if "," not in arc.label or arc.label == ",":
        return [arc.label]
    ends = [-1, *_separators(arc.label), len(arc.label)]
    texts = [arc.label[before + 1 : end].strip() for before, end in pairwise(ends)]
    if not all(texts):
        raise _refused(arc, "lists an empty letter; write \\, for a comma in a letter")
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


def _are_guards(arcs: list[Arc[str]], graph: Graph) -> bool:
    texts = {guard_text(arc.label) for arc in arcs}
    if graph.name == _MONA or any(re.search(" (?:&&?|\\|\\|?|∧|∨) ", text) for text in texts):
        return True
    if any(text[:1] in "!~¬" and text[1:] in texts for text in texts):
        return True
    # Otherwise `!` and `&` are as likely to be letters, or parts of them.
    return any(map(has_operator, texts)) and all(map(parse_guard, texts))


def _guarded(diagram: Diagram[str], by_spot: bool) -> Guarded:
    arcs = list(map(_with_guard, diagram.arcs))
    atoms = names_in(dict.fromkeys(arc.label for arc in arcs))
    constants: set[str] = set()
    for arc in {arc.label: arc for arc in diagram.arcs}.values():
        text = guard_text(arc.label)
        constants |= constants_in(text)
        # Nobody computes with constants alone, or draws an edge that is never taken.
        has_atom = names_in([_with_guard(arc).label])
        if (has_operator(text) and not has_atom) or (text == "0" and not by_spot):
            raise _refused(
                arc,
                "is a guard, in which 0 and 1 are false and true; if they are letters, "
                'use no guards, and list letters with commas, as in "0, 1"',
            )
    guarded = Diagram(diagram.kind, diagram.start, diagram.states, arcs)
    return Guarded(guarded, atoms, constants=frozenset(constants.difference(atoms)))


def _with_guard(arc: Arc[str]) -> Arc[Term]:
    guard = parse_guard(guard_text(arc.label))
    if guard is None:
        raise _refused(
            arc,
            "is not a guard made of atoms, ~, &, | and parentheses; "
            "if each label is one letter, give the graph the attribute letters=verbatim",
        )
    return Arc(arc.tail, guard, arc.head, arc.output, arc.line)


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
    arcs = {(edge.tail, edge.get("label")) for edge in graph.edges}
    texts = {label for _, label in arcs}
    if not all(re.fullmatch(r"[\w, ]*", label) for label in texts):
        return False
    if any("," in label or (label[:1].isdigit() and label != "1") for label in texts):
        return True
    # As guards, two different names at one state would overlap.
    return "1" not in texts and len({tail for tail, _ in arcs}) < len(arcs)


def _remove_spots_markup(graph: Graph) -> None:
    for node in graph.nodes.values():
        cause = {
            "-": "is a universal branch; an alternating automaton is not read",
            "u": "stands for states that Spot left out; draw it with no limit on their number",
            "T": "is an accepting sink that Spot hid; draw it without the option u",
        }.get(node.name[0])
        if cause:
            raise node.error(cause)
    for edge in graph.edges:
        edge.attributes["label"] = plain_label(edge.get("label"), breaks=True)
        if _MARKS.search(unescape(edge.get("label"))):
            raise edge.error(
                "has an acceptance mark, but a finite word ends in a state; "
                "draw the automaton with state-based acceptance (Spot's -S)"
            )


def _accepted_by_spot(graph: Graph, circled: set[str]) -> set[str] | None:
    """None if the drawing names no acceptance condition and has no double circle."""
    condition = _condition(graph)
    marked = {x.name for x in graph.nodes.values() if _MARKS.search(_drawn(x.get("label")))}
    if condition is None and marked:
        raise InputError("states have marks, but the acceptance condition is not shown")
    if condition is None:
        return circled or None
    if condition not in _NAMES.values():
        raise InputError(
            f"the acceptance condition {cited(condition)} has no meaning on finite words; "
            "only Büchi, all and none are read"
        )
    return {"all": set(graph.nodes), "none": set(), "Büchi": circled | marked}[condition]


def _condition(graph: Graph) -> str | None:
    title = _drawn(graph.attributes.get("label", ""))
    if named := _CONDITION.search(title):
        return named[1]
    formula = _FORMULA.search(title)
    return formula and _NAMES.get(formula[1], formula[1])


def _drawn(label: str) -> str:
    return unescape(plain_label(label, breaks=True))
