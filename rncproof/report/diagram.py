"""An automaton as SVG. Of a large one it draws the states nearest the start, and says so."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from rncproof.automata.algebra import reachable
from rncproof.automata.moore import Moore
from rncproof.report.drawing import colour, label, picture, rectangle, remark, text_width, tint
from rncproof.report.layout import allowed_text, count
from rncproof.report.markup import clipped, element
from rncproof.report.routing import START, Arrow, Points, Route, plan
from rncproof.words import format_letters

MAX_STATES = 24
MAX_ARROWS = 96

_EXCERPT = 12
_LINE = 14
_LISTED = 5
_ARROW = "#526075"


@dataclass(frozen=True)
class Face:
    """How a state looks. `shade` is the automaton state whose colour it has."""

    name: str
    tip: str
    shade: int
    below: str | None = None
    italic: bool = False
    ringed: bool = False


def diagram(
    machine: Moore, face: Callable[[int], Face] | None = None, title: str = "An automaton"
) -> Element:
    shown = _nearest(machine)
    faces = list(map(face or partial(_face, machine), shown))
    position = {state: i for i, state in enumerate(shown)}
    # As in a word: a letter with a space has quotes, so none can pass for a phrase of ours.
    spelled = [format_letters([letter]) for letter in machine.letters]
    letters: dict[Arrow, list[str]] = {}
    for state in shown:
        for letter, target in zip(spelled, machine.next[state], strict=True):
            if target in position:
                letters.setdefault((position[state], position[target]), []).append(letter)
    lines = {arrow: _lines(own, len(machine.letters)) for arrow, own in letters.items()}
    halves = {
        arrow: complex(max(map(text_width, own)) / 2 + 3, len(own) * _LINE / 2 + 1)
        for arrow, own in lines.items()
    }
    radius = max(22, *(text_width(row or "") / 2 + 9 for f in faces for row in (f.name, f.below)))
    centres, routes = plan(len(shown), halves, radius)

    x, y, across, down = _frame(centres, routes.values(), radius)
    excerpt = None
    if len(shown) < machine.size:
        text = (
            f"The {len(shown)} of {machine.size:,} states nearest the start. "
            "Dashed ones have arrows to the rest."
        )
        spare = max(text_width(text) + 20 - across, 0)
        x, across, down = x - spare / 2, across + spare, down + 24
        excerpt = remark(x + across / 2, y + down - 14, text)
    return picture(
        f"{title} with {count(machine.size, 'state')}",
        across,
        down,
        rectangle(round(x), round(y), round(across), round(down), fill="#fff"),
        element("g", *_arrow(routes[START]), class_="start"),
        *(element("g", *_arrow(routes[arrow]), class_="arrow") for arrow in letters),
        *(
            _state(own, at, radius, position.keys() >= set(machine.next[q]))
            for q, own, at in zip(shown, faces, centres, strict=True)
        ),
        *(
            _label(routes[a, b], lines[a, b], f"{faces[a].name} → {faces[b].name}", own)
            for (a, b), own in letters.items()
        ),
        excerpt,
        x=x,
        y=y,
    )


def _nearest(machine: Moore) -> list[int]:
    """Breadth first from the start, then the unreachable states, for as long as they fit."""
    most = machine.size if machine.size <= MAX_STATES else _EXCERPT
    found = reachable([machine.initial], machine.next.__getitem__)
    found = list(dict.fromkeys([*found, *range(most)]))[:most]
    targets = {q: set(machine.next[q]) - {q} for q in found}
    while sum(len(targets[q].intersection(found)) for q in found) > MAX_ARROWS:
        found.pop()
    return found


def _lines(letters: Sequence[str], alphabet: int) -> list[str]:
    if len(letters) == alphabet > 3:
        return ["any letter"]
    names = [clipped(letter, 14) for letter in letters[:_LISTED]]
    if len(letters) > _LISTED:
        names[-2:] = [f"+{len(letters) - _LISTED + 2:,} more"]
    lines = names[:1]
    for name in names[1:]:
        if len(lines[-1]) + len(name) <= 10:
            lines[-1] += f", {name}"
        else:
            lines[-1] += ","
            lines.append(name)
    return lines


def _face(machine: Moore, state: int) -> Face:
    name, output = f"q{state}", machine.output[state]
    if output is None:
        return Face(name, "any output", state, below="any", italic=True)
    output = allowed_text(output)
    if machine.is_acceptor:
        return Face(name, output, state, ringed=output == "1")
    return Face(name, clipped(output, 200), state, below=clipped(output, 9))


def _frame(states: Points, routes: Iterable[Route], radius: float) -> tuple[float, ...]:
    corner = radius * (1 + 1j)
    parts = [states - corner, states + corner]
    for route in routes:
        parts += [route.samples, route.centre + np.array([-1, 1]) * route.half]
    points = np.concatenate(parts)
    x, y = points.real.min() - 12, points.imag.min() - 12
    return x, y, points.real.max() + 12 - x, points.imag.max() + 12 - y


def _path(*points: complex) -> str:
    return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)


def _arrow(route: Route) -> Iterator[Element]:
    first, second, third, tip = route.controls
    back = (third - tip) / abs(third - tip)
    curve = f"M{_path(first)} C{_path(second, third, tip + 7 * back)}"
    yield element("path", d=curve, fill="none", stroke=_ARROW, stroke_width=1.3)
    head = _path(tip + back, tip + back * (10 + 3.6j), tip + back * (10 - 3.6j))
    yield element("polygon", points=head, fill=_ARROW)


def _state(face: Face, at: complex, radius: float, complete: bool) -> Element:
    x, y = at.real, at.imag
    style = {"fill": tint(face.shade), "stroke": colour(face.shade)}
    if not complete:
        style["stroke_dasharray"] = "5 3"
    rings = [radius, radius - 4] if face.ringed else [radius]
    parts = [element("circle", cx=x, cy=y, r=r, **style) for r in rings]
    if face.below is None:
        parts.append(label(x, y, face.name, font_weight="bold"))
    else:
        emphasis = {"font_style": "italic"} if face.italic else {"font_weight": "bold"}
        parts += remark(x, y - 8, face.name, font_size=11), label(x, y + 6, face.below, **emphasis)
    tip = element("title", f"{face.name}: {face.tip}")
    return element("g", tip, *parts, class_="state", stroke_width=1.6)


def _label(route: Route, lines: Sequence[str], arrow: str, letters: Sequence[str]) -> Element:
    corner, size = route.centre - route.half, 2 * route.half
    return element(
        "g",
        element("title", f"{arrow}: {clipped(', '.join(letters), 400)}"),
        rectangle(corner.real, corner.imag, size.real, size.imag, rx=4, fill="#fff"),
        *(
            label(route.centre.real, corner.imag + 1 + (i + 0.5) * _LINE, line)
            for i, line in enumerate(lines)
        ),
        class_="letters",
    )
