"""The conventions of Spot (https://spot.lre.epita.fr), whose drawings have guards and marks."""

import re
from dataclasses import replace

from rncproof.automata.dot.labels import Html, plain_label, unescape
from rncproof.automata.dot.syntax import Edge, Graph, cited

_STATE = re.compile(r"I|u?[0-9]+|-[0-9.]+|T[0-9]+T[-0-9.]+")
# A last line such as `{0,1}`, or the same numbers in black circles.
_MARKS = re.compile(r"\n(?:\{[0-9,]+\}|[⓿❶-❿⓫-⓴]+)\s*\Z")
_CONDITION = re.compile(r"(?:\A|\n)\[([^\[\]\n]+)\]\s*\Z")
_FORMULA = re.compile(r"(?:\A|\n)(t|f|[^\n]*(?:Inf|Fin)\([^\n]*)\s*\Z")
_NAMES = {"t": "all", "f": "none", "Inf(0)": "Büchi", "Inf(⓿)": "Büchi"}


def is_spot(graph: Graph) -> bool:
    """People copy Spot's header for automata with plain letters, such as `0` or `a,b`."""
    marker = graph.nodes.get("I")
    if marker is None or "invis" not in marker.get("style") or marker.get("label", "I"):
        return False
    if not all(map(_STATE.fullmatch, graph.nodes)):
        return False
    return _condition(graph) is not None or not _has_plain_letters(graph)


def _has_plain_letters(graph: Graph) -> bool:
    arcs = {(edge.tail, edge.attributes.get("label", "")) for edge in graph.edges}
    labels = {label for _, label in arcs}
    if not all(re.fullmatch(r"[\w, ]*", label) for label in labels):
        return False
    if any("," in label or (label[:1].isdigit() and label != "1") for label in labels):
        return True
    # As guards, two different names at one state would overlap.
    return "1" not in labels and len({tail for tail, _ in arcs}) < len(arcs)


def require_whole(graph: Graph) -> None:
    for node in graph.nodes.values():
        cause = {
            "-": "is a universal branch; an alternating automaton is not read",
            "u": "stands for states that Spot left out; draw it with no limit on their number",
            "T": "is an accepting sink that Spot hid; draw it without the option u",
        }.get(node.name[0])
        if cause:
            raise graph.error(node.line, f"{cited(node.name)} {cause}")


def without_markup(edge: Edge, graph: Graph) -> Edge:
    label = _lines(edge.attributes.get("label", ""))
    if _MARKS.search(unescape(label)):
        raise graph.error(
            edge.line,
            "this edge has an acceptance mark, but a finite word ends in a state; "
            "draw the automaton with state-based acceptance (Spot's -S)",
        )
    return replace(edge, attributes=edge.attributes | {"label": label})


def accepting_states(graph: Graph, circled: set[str]) -> set[str] | None:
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
