"""The cascade: each neuron's κ bands and fixpoints, its table, and the homomorphism ψ′."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from rncproof.automata.moore import Moore
from rncproof.certificate.evidence import CascadeState, Ends, interval_of
from rncproof.certificate.file import Certificate
from rncproof.network.arrays import to_float
from rncproof.network.structure import Structure, structure
from rncproof.report.cascade import Digits, departures, pivot_text, weight_text
from rncproof.report.diagram import Face, diagram
from rncproof.report.drawing import (
    BAND,
    INK,
    MUTED,
    chip,
    colour,
    frame,
    picture,
    rectangle,
    remark,
    scrolling,
)
from rncproof.report.layout import count
from rncproof.report.markup import MAX_LETTERS, clipped, code, element, folded, grid, note, section

MAX_NEURONS = 64

_MAX_TABLES = 12
_OPEN_NEURONS = 12
_DIGITS_IN_A_CIRCLE = 8
_LEFT, _SPAN, _HEIGHT = 12, 400, 22


def cascade_sections(certificate: Certificate) -> Iterator[Element]:
    network, cascade = structure(certificate.model), certificate.cascade
    if cascade is None or not isinstance(certificate.automaton, Moore):
        why = (
            "The network is a cascade; its tables also need an identity letter, one that leaves "
            "every state of the automaton as it is, and a proof for all lengths."
            if network.order
            else f"The network is no cascade, since {clipped(network.reason or '', 300)}."
        )
        text = f"This certificate has no cascade, and the proof does not need one. {why}"
        yield section("The cascade", element("p", text))
        return
    digits, letters = Digits(cascade, certificate.coordinates), certificate.automaton.letters
    yield section(
        "The neurons",
        element(
            "p",
            "When ",
            code(cascade.identity),
            " repeats, each neuron settles on a fixpoint. A recurrent weight above 1 gives it two "
            "pivots ±p₊, which cut its range into three bands. The band that it settles in is its "
            "digit κ, which is all that it remembers for good. Without pivots the digit is always "
            "1. Each dot is a fixpoint, in the colour of its automaton state, or dark where "
            "several states share it.",
        ),
        *map(note, departures(network)),
        _neurons(digits, network),
    )
    yield section(
        "The cascade",
        element(
            "p",
            "A cascade state is one digit for each neuron, in the order above. It starts in c0. "
            "The homomorphism ψ′ sends it to a state of the automaton, and commutes with every "
            "letter. These tables describe the exact network without noise, at the midpoint of "
            "each letter’s inputs.",
        ),
        *cascade_pictures(digits, certificate.automaton),
        _homomorphism(digits, letters),
        *_semiautomata(digits, letters),
    )


def cascade_pictures(digits: Digits, automaton: Moore) -> Iterator[Element]:
    """The cascade, and beside it the automaton onto which ψ′ maps it."""
    order, states = digits.cascade.order, digits.cascade.states
    letters, legible = automaton.letters, len(order) <= _DIGITS_IN_A_CIRCLE
    rows = tuple(tuple(state.next[letter] for letter in letters) for state in states)

    def face(i: int) -> Face:
        image, own = states[i].maps_to, digits.strings[i]
        tip = f"digits {clipped(own, MAX_NEURONS)}, ψ′ = q{image}"
        return Face(f"c{i}↦q{image}", tip, image, below=own if legible else None)

    drawn = diagram(Moore(letters, 0, rows, (None,) * len(rows)), face, "A cascade")
    onto = element(
        "div", element("span", "ψ′ ⟶", class_="onto"), scrolling(diagram(automaton)), class_="pair"
    )
    yield element("div", scrolling(drawn), onto, class_="pair")
    names = clipped(", ".join(order), 100)
    yield note(
        "Each cascade state has the colour of its image under ψ′, which follows the ↦.",
        f" Under that are the digits of {names}." if legible else None,
    )


def _neurons(digits: Digits, network: Structure) -> Element:
    order, pivots = digits.cascade.order, digits.cascade.pivots
    rows = (
        (
            code(name, 16),
            clipped(weight_text(network.weights[name]), 16),
            "none" if (pivot := pivots[name]) is None else clipped(pivot_text(pivot)),
            " ".join(sorted({own[i] for own in digits.strings})),
            _bands(name, pivot, digits.cascade.states, digits.columns[i], network),
        )
        for i, name in enumerate(order)
    )
    marks = ((-1, "−1"), (-0.76, "κ = 1"), (0, "κ = 2"), (0.76, "κ = 3"), (1, "1"))
    ticks = (remark(_across(x), 8, text) for x, text in marks)
    axis = picture("The range from −1 to 1", _SPAN + 2 * _LEFT, 16, *ticks)
    table = grid(["neuron", "weight", "pivot p₊", "κ", axis], rows, len(order), limit=MAX_NEURONS)
    many = len(order) > _OPEN_NEURONS
    return folded(f"The bands and fixpoints of {len(order):,} neurons", table) if many else table


def _across(x: float) -> float:
    return _LEFT + _SPAN * (min(max(x, -1), 1) + 1) / 2


def _middle(ends: Ends) -> float:
    low, high = interval_of(ends)
    return to_float((low + high) / 2)


def _bands(
    name: str, pivot: Ends | None, states: Sequence[CascadeState], column: int, network: Structure
) -> Element:
    cuts = [-1.0, 1.0]
    if pivot is not None and network.period == 1:
        cuts[1:1] = -_middle(pivot), _middle(pivot)
    parts = []
    for digit in range(1, len(cuts)):
        left, right = _across(cuts[digit - 1]), _across(cuts[digit])
        fill = "#fff" if digit == 2 else BAND
        parts.append(frame(left, 2, right - left, _HEIGHT - 4, fill))
    parts += (rectangle(_across(cut) - 0.75, 0, 1.5, _HEIGHT, fill=MUTED) for cut in cuts[1:-1])
    # Dots that would hide each other become one.
    dots: dict[int, tuple[float, set[int]]] = {}
    for state in states:
        x = _middle(state.fixpoint[column])
        x = 2 * x - 1 if name in network.sigmoids else x
        dots.setdefault(round(_across(x) / 6), (x, set()))[1].add(state.maps_to)
    for x, targets in dots.values():
        tip = f"{x:.3f}: {clipped(', '.join(f'q{q}' for q in sorted(targets)))}"
        fill = colour(min(targets)) if len(targets) == 1 else INK
        place = {"cx": _across(x), "cy": _HEIGHT / 2}
        parts.append(
            element("circle", element("title", tip), r=5, fill=fill, stroke="#fff", **place)
        )
    return picture(f"Bands and fixpoints of {clipped(name)}", _SPAN + 2 * _LEFT, _HEIGHT, *parts)


def _homomorphism(digits: Digits, letters: Sequence[str]) -> Element:
    shown = letters[:MAX_LETTERS]
    rows = (
        [element("b", f"c{i}"), code(own, MAX_NEURONS), chip(state.maps_to)]
        + [f"c{state.next[letter]}" for letter in shown]
        for i, (own, state) in enumerate(digits.states)
    )
    return grid(
        ["state", "digits", "ψ′", *map(code, shown)], rows, len(digits.states), len(letters)
    )


def _semiautomata(digits: Digits, letters: Sequence[str]) -> Iterator[Element]:
    order, shown = digits.cascade.order, letters[:MAX_LETTERS]
    moving = [i for i in range(len(order)) if len({own[i] for own in digits.strings}) > 1]
    yield element("h3", "Each neuron’s table")
    text = "Its next digit on each letter, given its own digit and those of the earlier neurons."
    if still := len(order) - len(moving):
        text += f" There is no table for {count(still, 'neuron')} whose digit never changes."
    if len(moving) > _MAX_TABLES:
        text += f" These are the first {_MAX_TABLES} of {len(moving):,}; the text report has all."
    yield note(text)
    for i in moving[:_MAX_TABLES]:
        header, rows = digits.neuron_table(i, shown)
        fixed = len(header) - len(shown)
        cells = ([clipped(cell, MAX_NEURONS) for cell in row] for row in rows)
        yield folded(
            f"Neuron {clipped(order[i])}",
            grid([*header[:fixed], *map(code, shown)], cells, len(rows), len(letters)),
            shown=len(moving) <= 2,
        )
