"""The claims about networks, and the counterexamples to them, on the named networks."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import combinations, product

from rncproof.api.cascade import Cascade
from rncproof.automata.algebra import difference, minimise
from rncproof.automata.moore import Moore
from rncproof.errors import UndecidedError
from rncproof.network.model import Interval, Model
from rncproof.network.runs import Stepper
from rncproof.network.structure import structure
from rncproof.neuron import kappa
from rncproof.paper.instances import Instances, paper_model, paper_specification, proof
from rncproof.paper.machines import access_words, words
from rncproof.paper.results import require

Box = Mapping[str, Interval]

_TRAINED = "trained-since", "trained-flipflops", "trained-count"
SAMPLED = "tight-9", "lost-state", "transient", *_TRAINED
_MOST_STEPS = 10_000
_ALL = Fraction(-1), Fraction(1)


class Orbits:
    """Rigorous enclosures of the states of an RNC₊. They rest on none of the paper's claims."""

    def __init__(self, model: Model) -> None:
        self.shape, self._stepper = structure(model), Stepper(model, precision=128)
        require(self.shape.is_rnc_plus, f"The network is no RNC₊: {self.shape.reason}.")

    def after(self, word: Iterable[str], box: Box | None = None) -> Box:
        """Encloses the image of the box, by default the start, under the word."""
        ends = self._stepper.start() if box is None else self._stepper.box(box)
        return self._stepper.intervals(self._stepper.after(ends, word))

    def settle(self, box: Box, letter: str) -> Box:
        """A box that the letter maps into itself, and that every orbit from `box` enters."""
        for _ in range(_MOST_STEPS):
            before, box = box, self.after([letter], box)
            if box == before:
                return box
        raise UndecidedError(f"An orbit under {letter} has not settled in {_MOST_STEPS:,} steps.")

    def digit(self, box: Box, x: str) -> int:
        low, high = (kappa(self.shape.weights[x], end) for end in box[x])
        require(low == high, f"The enclosure of {x} holds a pivot.")
        return low

    def label(self, box: Box) -> str | None:
        return self._stepper.label(self._stepper.box(box))


def _meet(a: Box, b: Box) -> bool:
    return all(a[x][0] <= b[x][1] and b[x][0] <= a[x][1] for x in a)


def _as_automaton(cascade: Cascade) -> Moore:
    rows = tuple(tuple(state.next.values()) for state in cascade.states)
    labels = tuple(cascade.automaton.output[state.maps_to] for state in cascade.states)
    return Moore(cascade.letters, 0, rows, labels)


def orbits_converge(instances: Instances) -> str:
    for name in SAMPLED:
        cascade = instances.cascade(name)
        orbits, starts = Orbits(cascade.model), access_words(cascade.automaton)
        for word, letter in product(starts, cascade.letters):
            ends = orbits.settle(orbits.after(word), letter).values()
            width = max(high - low for low, high in ends)
            require(width < 1e-30, f"{name}: an orbit under {letter} has no single limit.")
    return (
        "Under each letter, an orbit from each state of the automaton enters a box narrower than "
        f"10⁻³⁰ that is mapped into itself, and so holds a fixpoint: {', '.join(SAMPLED)}."
    )


def digits_name_limits_and_states(instances: Instances) -> str:
    for name in SAMPLED:
        cascade = instances.cascade(name)
        orbits, automaton = Orbits(cascade.model), cascade.automaton
        named: dict[tuple[int, ...], tuple[Box, int]] = {}
        for head, tail in product(access_words(automaton), words(cascade.letters, 1)):
            limit = orbits.settle(orbits.after(head + tail), cascade.identity)
            state = automaton.state_after(head + tail)
            digits = tuple(orbits.digit(limit, x) for x in cascade.order)
            other_limit, other_state = named.setdefault(digits, (limit, state))
            require(_meet(limit, other_limit), f"{name}: {digits} names two limits.")
            require(state == other_state, f"{name}: {digits} names two states.")
            require(orbits.label(limit) == automaton.output[state], f"{name}: a label changes.")
    return (
        "Sampled states keep their label in the limit of the identity. Those with the same digits "
        f"have the same limit and the same state of the automaton: {', '.join(SAMPLED)}."
    )


def digits_alone_are_no_homomorphism(_: Instances) -> str:
    orbits = Orbits(paper_model("transient"))
    limits = (orbits.settle(orbits.after(word), "e") for word in ("a", "aee", "ab", "aeeb"))
    early, late, early_b, late_b = (tuple(orbits.digit(box, x) for x in box) for box in limits)
    require(early == late and early_b != late_b, "transient: the digits commute with b after all.")
    return f"In transient, a and a e e have the digits {early}, but b gives {early_b} and {late_b}."


def cascades_implement_the_functions(instances: Instances) -> str:
    for name in SAMPLED:
        word = difference(_as_automaton(instances.cascade(name)), paper_specification(name))
        require(word is None, f"{name}: the cascade is wrong on {word}.")
    return f"A checked cascade gives the network's label on all words: {', '.join(SAMPLED)}."


def repeated_words_stop_the_cascade(instances: Instances) -> str:
    for name in SAMPLED:
        cascade = instances.cascade(name)
        machine = _as_automaton(cascade)
        for block, start in product(words(machine.letters, 2), range(machine.size)):
            state = machine.follow(start, block * (2 * len(cascade.order)))
            require(machine.follow(state, block) == state, f"{name}: {block} still moves it.")
    return f"No word of up to 2 letters moves the cascade after 2n rounds: {', '.join(SAMPLED)}."


def the_bound_is_met(instances: Instances) -> str:
    for n in range(1, 5):
        cascade = instances.cascade(f"tight-{3**n}")
        size = minimise(cascade.automaton).size
        require(size == 3 ** len(cascade.order), f"tight-{3**n} needs {size} states.")
    return "The certified networks tight-*, of 1 to 4 neurons, need 3, 9, 27 and 81 states."


def equation_one_loses_a_state(instances: Instances) -> str:
    cascade = instances.cascade("lost-state")
    orbits, needed = Orbits(cascade.model), minimise(cascade.automaton).size
    # The domain of ψ: one box for each letter that can be the last one other than e.
    high, low = (Fraction(3, 4), Fraction(1)), (Fraction(-1), Fraction(-3, 4))
    sides = {"p": (high, high), "m": (low, high), "s": (_ALL, low)}
    boxes = {name: {"x1": x1, "x2": x2} for name, (x1, x2) in sides.items()}
    for name, letter in product(boxes, cascade.letters):
        image, box = orbits.after(letter, boxes[name]), boxes[name if letter == "e" else letter]
        inside = all(box[x][0] <= end <= box[x][1] for x in box for end in image[x])
        require(inside, f"lost-state: {letter} sends the box of {name} astray.")

    def digits(states: Iterable[Box], x: str) -> set[int]:
        return {orbits.digit(orbits.settle(state, "e"), x) for state in states}

    # Three states with one limit in x1, whose successors show all three digits: so ~ has one class.
    # The letter s sends the third to exactly 0.
    balanced = dict.fromkeys(cascade.order, (Fraction(39, 40), Fraction(39, 40)))
    related = [orbits.after("p"), orbits.after("pe"), balanced]
    before, after = digits(related, "x1"), digits([orbits.after("s", x) for x in related], "x1")
    require(len(before) == 1 and after == {1, 2, 3}, f"s leads from {before} to only {after}.")
    # No class of ~ leaves its box, and x2 has one digit on each.
    kept = len(digits(boxes.values(), "x2"))
    require(kept < needed, f"Equation (1) keeps {kept} states, which may be enough.")
    return f"In lost-state, Equation (1) gives {kept} states for an automaton that needs {needed}."


def a_falling_activation_alternates(_: Instances) -> str:
    result = proof("even-length", identity=None)
    alternates = paper_specification("even-length").next == ((1,), (0,))
    require(alternates and result.theorem and result.theorem.margin, "even-length may converge.")
    return "A certificate shows that x′ = −tanh(4x) keeps changing sign, away from 0 (even-length)."


def the_recorder_isolates_each_word(_: Instances) -> str:
    model = paper_model("recorder")
    orbits = Orbits(model)
    require(orbits.shape.weights["x"] > 0, "The recorder's step is not one to one.")
    pieces = [orbits.after([]), *(orbits.after([z], {"x": _ALL}) for z in model.letters)]
    require(not any(_meet(a, b) for a, b in combinations(pieces, 2)), "The recorder's images meet.")
    return (
        "The recorder's start and its letters' images of [−1, 1] are disjoint. So each word has an "
        "isolated state of its own, which a grounding without a margin may label in any way."
    )


def the_counter_counts(_: Instances) -> str:
    model, longest = paper_model("counter"), 6
    orbits = Orbits(model)
    for word in words(model.letters, longest):
        total = sum(map(int, word))
        sign = "0" if total == 0 else "+1" if total > 0 else "-1"
        require(orbits.label(orbits.after(word)) == sign, f"The counter is wrong on {word}.")
    return f"The counter gives F5, the sign of the sum, on all words of up to {longest} letters."
