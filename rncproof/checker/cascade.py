"""The cascade of an RNC₊'s fixpoints (section 4), and the rules `structure` to `homomorphism`."""

from fractions import Fraction
from itertools import pairwise

from .boxes import check_inside, midpoint, outward, scale_of
from .errors import Rejected, decimal, interval, limit
from .formats.certificate import Header
from .formats.document import Node
from .formats.machine import Machine
from .formats.model import Model, Sum, primed
from .intervals import IntervalArithmetic, Intervals

MAX_SETTLE = 1_000_000

Weights = dict[str, Fraction]  # Each neuron's w.


class Cascade:
    def __init__(self, node: Node, names: tuple[str, ...], automaton: Machine) -> None:
        node.need(automaton.is_automaton, "absent, as the certificate has a machine")
        order, pivots, settle, states = node.fields("order", "pivots", "settle", "states")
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
    found = check_structure(cascade, header.model, automaton, identity)
    weights = {x: found[x] for x in header.coordinates}  # In the order of a box's axes.
    check_pivots(cascade, weights)
    check_digits(cascade, weights)
    check_trap(cascade, weights, network, identity)
    check_settle(cascade, network, identity)
    check_order(cascade)
    check_homomorphism(cascade, automaton)


def check_structure(cascade: Cascade, model: Model, automaton: Machine, identity: str) -> Weights:
    """The network is an RNC₊ in the stated order, and `identity` fixes the automaton's states."""
    neurons, weights = {primed(x): x for x in cascade.order}, {}
    # The position of the last neuron in `order` that each source depends on.
    last = dict.fromkeys(model.inputs, -1) | {x: i for i, x in enumerate(cascade.order)}
    for unit in model.step:
        name, x = unit.name, neurons.get(unit.name)
        if not isinstance(unit, Sum):
            raise Rejected("structure", f"{name!r} is not a sum")
        last[name] = max((last[source] for source in unit.sources if source != x), default=-1)
        if x is None:
            continue
        weights[x] = unit.terms().get(x, Fraction(0))
        if unit.activation != "tanh" or weights[x] < 0:
            found = f"{unit.activation} with w = {decimal(weights[x])}"
            raise Rejected("structure", f"{name!r} is {found}, not tanh with w ≥ 0")
        if last[name] >= last[x]:
            later = cascade.order[last[name]]
            raise Rejected("structure", f"{name!r} depends on {later!r}, which is not earlier")
        last[name] = last[x]
    if moved := automaton.moved_by(identity):
        raise Rejected("structure", f"{identity!r} moves state {moved[0]} of the automaton")
    return weights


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


def reachable(cascade: Cascade) -> set[int]:
    reached, pending = {0}, [0]
    while pending:
        new = set(cascade.states[pending.pop()].next.values()) - reached
        pending += new
        reached |= new
    return reached


def check_digits(cascade: Cascade, weights: Weights) -> None:
    """Digit vectors are distinct, have 1 where w ≤ 1, and are reachable from state 0."""
    reached = reachable(cascade)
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


def check_trap(
    cascade: Cascade, weights: Weights, network: IntervalArithmetic, identity: str
) -> None:
    """`trap` and `fixpoint` map into themselves and lie in the κ regions of their digits."""
    names, scale = network.header.coordinates, network.scale
    idle = outward(midpoint(network.header.model.alphabet[identity]), scale)
    for i, state in enumerate(cascade.states):
        for kind, bounds in (("trap", state.trap), ("fixpoint", state.fixpoint)):
            box, place = network.state(bounds), f"the {kind} of cascade state {i}"
            image = network.image(box, idle)
            check_inside(image.box, box.box, names, scale, "trap", f"the image of {place}")
            # A region is an interval, so it holds what lies between two of its points.
            for (x, w), (low, high) in zip(weights.items(), bounds, strict=True):
                if w > 1 and not kappa(low, w) == kappa(high, w) == state.digits[x]:
                    found = f"{x!r} is in {interval(low, high)} with w = {decimal(w)}"
                    raise Rejected("trap", f"{place}: {found}, not in region {state.digits[x]}")


def check_settle(cascade: Cascade, network: IntervalArithmetic, identity: str) -> None:
    """The start, and each fixpoint after each letter, settle into the stated trap."""
    names, scale = network.header.coordinates, network.scale
    inputs = {a: outward(midpoint(box), scale) for a, box in network.header.model.alphabet.items()}
    traps = [outward(state.trap, scale) for state in cascade.states]

    def settle(x: Intervals, steps: int, j: int, place: str) -> None:
        for _ in range(steps):
            x, before = network.image(x, inputs[identity]), x
            if x.box == before.box:  # A step depends on the box alone, so it will never change.
                break
        where = f"{place} {steps} steps, into trap {j}"
        check_inside(x.box, traps[j], names, scale, "settle", where)

    settle(network.start(), cascade.settle, 0, "the start after")
    for i, state in enumerate(cascade.states):
        fixpoint = network.state(state.fixpoint)
        # Letters that agree in input, count and successor have one obligation.
        cases = {(inputs[a], state.settle[a], j): a for a, j in state.next.items()}
        for (point, steps, j), a in cases.items():
            settle(network.image(fixpoint, point), steps, j, f"cascade state {i} after {a!r} and")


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
