"""What the nodes of a DOT graph say: which is the start, which accept, and their outputs."""

import re

from rncproof.automata.dot.arcs import require_direction
from rncproof.automata.dot.labels import (
    ANY_OUTPUT,
    Html,
    plain_label,
    split_unescaped,
    unescape_output,
    with_names,
)
from rncproof.automata.dot.syntax import Edge, Graph, Node, cited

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
