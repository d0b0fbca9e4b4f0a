"""The cascade of a checked certificate as text: pivots, κ digits, each neuron's table, and ψ′."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from rncproof.certificate.evidence import Cascade, CascadeState, Ends, interval_of
from rncproof.exact import decimal_bound, quoted
from rncproof.network.structure import Structure
from rncproof.report.layout import count, paragraph, table

_PLACES = 6


def cascade_sections(
    cascade: Cascade,
    coordinates: Sequence[str],
    network: Structure,
    letters: Sequence[str],
) -> Iterator[str]:
    order, states = cascade.order, cascade.states
    digits = digit_strings(cascade, coordinates)

    def successors(state: CascadeState) -> list[str]:
        return [digits[state.next[letter]] for letter in letters]

    pivots = ([x, weight_text(network.weights[x]), pivot_text(cascade.pivots[x])] for x in order)
    yield paragraph(
        "Neurons, in cascade order."
        + " The digit κ is 1 for x ≤ −p₊, 3 for x ≥ p₊ and 2 in between." * (cascade.period == 1),
        [*table(["neuron", "weight", "pivot p₊"], pivots), *departures(network)],
    )

    for i, name in enumerate(order):
        header, rows = neuron_table(states, digits, i, coordinates.index(name), letters)
        given = ", given the earlier neurons' digits" if i else ""
        yield paragraph(f"Neuron {name}: its next digit on each letter{given}", table(header, rows))

    rows = [
        [own, *successors(state), f"q{state.maps_to}"]
        for own, state in zip(digits, states, strict=True)
    ]
    yield paragraph(
        f"Cascade: {count(len(states), 'state')}, the start first, and the homomorphism ψ′",
        table(["digits", *letters, "ψ′"], rows),
    )


def departures(network: Structure) -> Iterator[str]:
    """How its digits differ from those of an RNC₊."""
    if network.sigmoids:
        yield "A sigmoid's pivots and digit are those of 2x − 1, with a quarter of its weight."
    if network.period == 2:
        yield (
            "A weight is negative, so the fixpoints are those of two identity steps. The digit is "
            "1 below those steps' point of inflection, 3 above it and 2 on it."
        )


def standing(cascade: Cascade, proved: bool) -> str:
    """What the cascade says of the network."""
    size, identity = count(len(cascade.states), "state"), quoted(cascade.identity)
    steps = identity if cascade.period == 1 else f"two steps of {identity}"
    if proved:
        return (
            f"The network's fixpoints under {steps} form a cascade of {size}, which ψ′ maps "
            "onto the automaton that the network follows."
        )
    times = "for ever" if cascade.period == 1 else "a large odd number of times"
    return (
        f"This cascade of {size} is what the network does if {identity} repeats {times} after "
        "each letter. On real words the network may do something else."
    )


def digit_strings(cascade: Cascade, coordinates: Sequence[str]) -> list[str]:
    """The digits of each cascade state, in cascade order."""
    columns = [coordinates.index(name) for name in cascade.order]
    return ["".join(str(state.digits[c]) for c in columns) for state in cascade.states]


def neuron_table(
    states: Sequence[CascadeState],
    digits: Sequence[str],
    i: int,
    column: int,
    letters: Sequence[str],
) -> tuple[list[str], list[list[str]]]:
    """The header and rows of the i-th neuron's semiautomaton. `column` is its place in a box."""
    # The digits up to a neuron determine its fixpoint and its next digit, so any one of the
    # cascade states that share them gives the row.
    sharing = {own[: i + 1]: state for own, state in zip(digits, states, strict=True)}
    header = ["earlier", "κ", "fixpoint", *letters]
    rows = [
        [own[:i], own[i], _interval(state.fixpoint[column])]
        + [digits[state.next[letter]][i] for letter in letters]
        for own, state in sorted(sharing.items())
    ]
    return (header, rows) if i else (header[1:], [row[1:] for row in rows])


def weight_text(w: Fraction) -> str:
    below = decimal_bound(w, _PLACES, up=False)
    return below.rstrip("0").rstrip(".") if Fraction(below) == w else below + "…"


def pivot_text(ends: Ends | None) -> str:
    return "none, so κ is always 1" if ends is None else _interval(ends)


def _interval(ends: Ends) -> str:
    """Rounded outward, so that what is printed still encloses the value."""
    low, high = interval_of(ends)
    return f"[{decimal_bound(low, _PLACES, up=False)}, {decimal_bound(high, _PLACES, up=True)}]"
