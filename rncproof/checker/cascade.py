"""The cascade of a network's fixpoints (section 4), and the rules `structure` to `homomorphism`."""

from collections import deque
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from .boxes import Box, Interval, Range, check_inside, midpoint, outward, scale_of
from .errors import Rejected, decimal, interval, limit
from .formats.certificate import Header
from .formats.document import Node
from .formats.machine import Machine, reachable
from .formats.model import Sum, primed
from .intervals import IntervalArithmetic, Intervals

MAX_SETTLE = 1_000_000

# An activation is tanh in the coordinate a·x + b, with its weight divided by a².
COORDINATES = {"tanh": (1, 0), "sigmoid": (2, -1)}


class Neuron(NamedTuple):
    """As a tanh neuron."""

    weight: Fraction
    activation: str

    def coordinate(self, side: Interval, scale: int) -> Range:
        a, b = COORDINATES[self.activation]
        return a * Fraction(side[0], scale) + b, a * Fraction(side[1], scale) + b


Neurons = dict[str, Neuron]  # In the order of a box's axes.
Weights = dict[str, Fraction]  # Each neuron's |w|.


class Cascade:
    def __init__(self, node: Node, header: Header, automaton: Machine) -> None:
        node.need(automaton.is_automaton, "absent, as the certificate has a machine")
        keys, names = ("order", "pivots", "settle", "states"), header.coordinates
        order, pivots, settle, states = node.fields(*keys, optional=["period"])
        period = node.get("period")
        if node.has("period"):
            period.since(3, header.version)
        self.period = 1 if period.is_null() else period.natural(1)
        period.need(self.period <= 2, "1 or 2")
        self.order = order.permutation(names)
        self.settle = read_settle(settle)
        self.pivots = {
            x: None if pivot.is_null() else pivot.interval()
            for x, pivot in zip(names, pivots.fields(*names), strict=True)
        }
        items = states.some_items()
        self.states = [CascadeState(item, names, automaton, len(items)) for item in items]

    def denominator(self) -> int:
        pivots = tuple(pivot for pivot in self.pivots.values() if pivot is not None)
        return scale_of([pivots, *(state.trap + state.fixpoint for state in self.states)])


class CascadeState:
    def __init__(self, node: Node, names: tuple[str, ...], automaton: Machine, size: int) -> None:
        keys = "digits", "trap", "fixpoint", "next", "settle", "maps_to"
        digits, trap, fixpoint, successors, counts, maps_to = node.fields(*keys)
        letters = automaton.letters
        self.digits = dict(zip(names, map(read_digit, digits.items(len(names))), strict=True))
        self.trap = trap.box(len(names))
        self.fixpoint = fixpoint.box(len(names))
        indices = [item.index(size) for item in successors.fields(*letters)]
        self.next = dict(zip(letters, indices, strict=True))
        self.settle = dict(zip(letters, map(read_settle, counts.fields(*letters)), strict=True))
        self.maps_to = maps_to.index(automaton.size)


def read_digit(node: Node) -> int:
    digit = node.natural(1)
    node.need(digit <= 3, "1, 2 or 3")
    return digit


def read_settle(node: Node) -> int:
    return limit(node.natural(), MAX_SETTLE, "a settle count")


def check_cascade(cascade: Cascade, header: Header, automaton: Machine, identity: str) -> None:
    network = IntervalArithmetic(header, header.scale_with(cascade.denominator()), options=False)
    neurons = check_structure(cascade, header, automaton, identity)
    weights = {x: abs(neuron.weight) for x, neuron in neurons.items()}
    check_pivots(cascade, weights)
    check_digits(cascade, weights)
    check_trap(cascade, neurons, network, identity)
    check_settle(cascade, network, identity)
    check_order(cascade)
    check_homomorphism(cascade, automaton)


def check_structure(cascade: Cascade, header: Header, automaton: Machine, identity: str) -> Neurons:
    """The network is a cascade in the stated order, and `identity` fixes the automaton's states."""
    model, states, neurons = header.model, {primed(x): x for x in cascade.order}, {}
    activations = list(COORDINATES) if header.version >= 3 else ["tanh"]
    # The position of the last neuron in `order` that each source depends on.
    last = dict.fromkeys(model.inputs, -1) | {x: i for i, x in enumerate(cascade.order)}
    for unit in model.step:
        name, x = unit.name, states.get(unit.name)
        if not isinstance(unit, Sum):
            raise Rejected("structure", f"{name!r} is not a sum")
        last[name] = max((last[source] for source in unit.sources if source != x), default=-1)
        if x is None:
            continue
        w = unit.terms().get(x, Fraction(0))
        if unit.activation not in activations or (w < 0 and cascade.period == 1):
            found = f"{unit.activation} with w = {decimal(w)}"
            wanted = " or ".join(activations) + (" with w ≥ 0" if cascade.period == 1 else "")
            raise Rejected("structure", f"{name!r} is {found}, not {wanted}")
        stretch, _ = COORDINATES[unit.activation]
        neurons[x] = Neuron(Fraction(w, stretch**2), unit.activation)
        if last[name] >= last[x]:
            later = cascade.order[last[name]]
            raise Rejected("structure", f"{name!r} depends on {later!r}, which is not earlier")
        last[name] = last[x]
    if moved := automaton.moved_by(identity):
        raise Rejected("structure", f"{identity!r} moves state {moved[0]} of the automaton")
    return {x: neurons[x] for x in header.coordinates}


def check_pivots(cascade: Cascade, weights: Weights) -> None:
    """Exactly the neurons with w > 1 have an interval, and it holds √(1 − 1/w)."""
    for x, w in weights.items():
        pivot = cascade.pivots[x]
        if pivot is None:
            valid = w <= 1
        else:
            low, high = pivot
            valid = w > 1 and low >= 0 and w * low**2 <= w - 1 <= w * high**2
        if not valid:
            found = "null" if pivot is None else interval(*pivot)
            raise Rejected("pivots", f"{x!r} has w = {decimal(w)}, so its pivot is not {found}")


def check_digits(cascade: Cascade, weights: Weights) -> None:
    """Digit vectors are distinct, have 1 where w ≤ 1, and are reachable from state 0."""
    reached = reachable([0], lambda i: cascade.states[i].next.values())
    owners: dict[tuple[int, ...], int] = {}
    for i, state in enumerate(cascade.states):
        digits = tuple(state.digits.values())
        if digits in owners:
            both = f"cascade states {owners[digits]} and {i}"
            raise Rejected("digits", f"{both} both have the digits {digits}")
        owners[digits] = i
        for x, digit in state.digits.items():
            if weights[x] <= 1 and digit != 1:
                raise Rejected("digits", f"cascade state {i}: {x!r} has w ≤ 1 but digit {digit}")
        if i not in reached:
            raise Rejected("digits", f"cascade state {i} is not reachable from state 0")


def kappa(x: Fraction, w: Fraction) -> int:
    """The region of x for w > 1. It lies strictly between the pivots when w(1 − x²) > 1."""
    if w * (1 - x * x) > 1:
        return 2
    return 1 if x < 0 else 3


def times(a: Range, b: Range) -> Range:
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


def one_less_square(x: Range) -> Range:
    """1 − x²."""
    ends = [1 - end * end for end in x]
    return min(ends), Fraction(1) if x[0] < 0 < x[1] else max(ends)


def has_digit(digit: int, w: Fraction, x: Range, y: Range, kind: str) -> bool:
    """For period 2: in a box of this kind a neuron lies in x, and one step later in y."""
    if kind == "trap" and digit == 2:
        return not any(x + y)
    if kind == "trap":  # Two steps contract.
        a, b = (max(one_less_square(side)[1], Fraction(0)) for side in (x, y))
        return w * w * a * b < 1
    # Two steps are convex where w·(y + w·x·(1 − y²)) is negative, and concave where it is positive.
    low, high = times((w, w), times(x, one_less_square(y)))
    low, high = times((w, w), (y[0] + low, y[1] + high))
    return {1: high < 0, 2: True, 3: low > 0}[digit]


def check_trap(
    cascade: Cascade, neurons: Neurons, network: IntervalArithmetic, identity: str
) -> None:
    """`trap` and `fixpoint` map into themselves, and hold the one fixpoint with their digits."""
    names, scale = network.header.coordinates, network.scale
    idle = outward(midpoint(network.header.model.alphabet[identity]), scale)

    def check_box(box: Box, digits: dict[str, int], kind: str, place: str) -> None:
        image = network.image(Intervals(box, scale), idle)
        last = image if cascade.period == 1 else network.image(image, idle)
        check_inside(last.box, box, names, scale, "trap", f"the image of {place}")
        for (name, neuron), side, after in zip(neurons.items(), box, image.box, strict=True):
            w, digit = neuron.weight, digits[name]
            x, y = neuron.coordinate(side, scale), neuron.coordinate(after, scale)
            if cascade.period == 2:
                valid = abs(w) <= 1 or has_digit(digit, w, x, y, kind)
            else:  # A region is an interval, so it holds what lies between two of its points.
                valid = w <= 1 or kappa(x[0], w) == kappa(x[1], w) == digit
            if not valid:
                found = f"{name!r} is in {interval(*side, scale)} with w = {decimal(w)}"
                raise Rejected("trap", f"{place}: {found}, not in region {digit}")

    for i, state in enumerate(cascade.states):
        trap, fixpoint = outward(state.trap, scale), outward(state.fixpoint, scale)
        check_box(trap, state.digits, "trap", f"the trap of cascade state {i}")
        check_box(fixpoint, state.digits, "fixpoint", place := f"the fixpoint of cascade state {i}")
        if cascade.period == 2:
            check_inside(fixpoint, trap, names, scale, "trap", f"{place}, in its trap")


def check_settle(cascade: Cascade, network: IntervalArithmetic, identity: str) -> None:
    """The start, and each fixpoint after each letter, settle into the stated trap."""
    names, scale = network.header.coordinates, network.scale
    inputs = {a: outward(midpoint(box), scale) for a, box in network.header.model.alphabet.items()}
    traps = [outward(state.trap, scale) for state in cascade.states]

    def settle(x: Intervals, letters: int, steps: int, j: int, place: str) -> None:
        if (letters + steps) % cascade.period:
            raise Rejected("settle", f"{place} {steps} steps: the steps do not come in pairs")
        seen: deque[Box] = deque(maxlen=cascade.period)
        for remaining in range(steps, 0, -1):
            if remaining % cascade.period == 0 and x.box in seen:
                break  # A step depends on the box alone, so whole periods no longer change it.
            seen.append(x.box)
            x = network.image(x, inputs[identity])
        where = f"{place} {steps} steps, into trap {j}"
        check_inside(x.box, traps[j], names, scale, "settle", where)

    settle(network.start(), 0, cascade.settle, 0, "the start after")
    for i, state in enumerate(cascade.states):
        fixpoint = Intervals(outward(state.fixpoint, scale), scale)
        # Letters that agree in input, count and successor have one obligation.
        cases = {(inputs[a], state.settle[a], j): a for a, j in state.next.items()}
        for (point, steps, j), a in cases.items():
            place = f"cascade state {i} after {a!r} and"
            settle(network.image(fixpoint, point), 1, steps, j, place)


def check_order(cascade: Cascade) -> None:
    """Given the earlier digits, each letter acts on a neuron's digit as a monotone function."""
    states = cascade.states
    rows = [[state.digits[x] for x in cascade.order] for state in states]
    # Sorted, the states that agree before a neuron are adjacent and rise in its digit. So it is
    # enough to compare neighbours, up to the first neuron in which they differ.
    for i, j in pairwise(sorted(range(len(rows)), key=rows.__getitem__)):
        for x, d, e in zip(cascade.order, rows[i], rows[j], strict=True):
            for letter in states[i].next:
                a, b = (states[states[k].next[letter]].digits[x] for k in (i, j))
                if a > b or (a != b and d == e):
                    found = f"sends the digits {d}, {e} of {x!r} to {a}, {b}"
                    raise Rejected("order", f"at cascade states {i}, {j}, {letter!r} {found}")
            if d != e:
                break


def check_homomorphism(cascade: Cascade, automaton: Machine) -> None:
    """ψ′(0) = q₀, ψ′(δ_C(d, σ)) = δ(ψ′(d), σ), and ψ′ is onto."""
    psi = [state.maps_to for state in cascade.states]
    if psi[0] != automaton.initial:
        raise Rejected("homomorphism", f"state 0 maps to {psi[0]}, not to {automaton.initial}")
    for i, state in enumerate(cascade.states):
        for letter, j in state.next.items():
            if psi[j] != (expected := automaton.next[psi[i]][letter]):
                found = f"maps to {psi[j]}, not to {expected}"
                raise Rejected("homomorphism", f"cascade state {i} after {letter!r} {found}")
    if missed := set(range(automaton.size)).difference(psi):
        raise Rejected("homomorphism", f"no cascade state maps to state {min(missed)}")
