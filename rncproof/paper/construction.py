"""Lemmas 1 and 2: the cascade of three-state semiautomata."""

from fractions import Fraction
from itertools import combinations

from rncproof.automata.algebra import access_words, minimise
from rncproof.paper import counter
from rncproof.paper.canonical import is_homomorphism
from rncproof.paper.claim import Claim
from rncproof.paper.failure import require
from rncproof.paper.instances import SAMPLED, PaperNetworks
from rncproof.paper.orbits import Box, Orbits, inside, meet, point
from rncproof.paper.results import Method, Status
from rncproof.paper.small_machines import Word

_HIGH, _LOW = (Fraction(3, 4), Fraction(1)), (Fraction(-1), Fraction(-3, 4))
# The domain of ψ for lost-state: one box for each letter that can be the last one other than e.
_BOXES: dict[str, Box] = {
    "p": {"x1": _HIGH, "x2": _HIGH},
    "m": {"x1": _LOW, "x2": _HIGH},
    "s": {"x1": (Fraction(-1), Fraction(1)), "x2": _LOW},
}
# The letter s sends this x1 to exactly 0.
_BALANCED = Fraction(39, 40)


def cascades_map_onto_their_automata(networks: PaperNetworks) -> str:
    sizes = []
    for network in networks.sampled():
        cascade, digits = network.cascade, network.digits
        for level in range(1, network.neurons + 1):
            entries = {
                ((digits[state][:level], letter), digits[cascade.step(state, letter)][level - 1])
                for state in range(cascade.size)
                for letter in cascade.letters
            }
            require(
                len(entries) == len(dict(entries)),
                f"{network.name}: component {level} depends on a later one.",
            )
        require(
            is_homomorphism(dict(enumerate(network.maps_to)), cascade, network.automaton),
            f"{network.name}: the cascade does not map onto the automaton.",
        )
        sizes.append(f"{network.name} {cascade.size} → {network.automaton.size}")
    return (
        "Each certificate has a cascade with one component of at most three states per neuron, "
        f"which maps onto the automaton. States: {', '.join(sizes)}."
    )


def fixpoints_give_the_same_tables(networks: PaperNetworks) -> str:
    count = 0
    for network in networks.sampled():
        orbits, cascade = network.orbits, network.cascade
        fixpoints: dict[Word, Box] = {(): network.sample(()).limit}
        for state, word in access_words(cascade).items():
            for letter in cascade.letters:
                limit = orbits.limit(orbits.after([letter], fixpoints[word]), network.identity)
                fixpoints[*word, letter] = limit
                require(
                    orbits.digits(limit) == network.digits[cascade.step(state, letter)],
                    f"{network.name}: the entry for {network.digits[state]} and {letter} is wrong.",
                )
                count += 1
    return (
        f"The replacement reads a letter at a fixpoint and lets the state settle. Redone that way, "
        f"all {count} table entries are the certificates'. The networks: {', '.join(SAMPLED)}."
    )


def equation_one_loses_a_state(networks: PaperNetworks) -> str:
    orbits = Orbits(networks.model("lost-state"))
    needed = minimise(networks.certified("lost-state").automaton).size
    require(not any(meet(a, b) for a, b in combinations(_BOXES.values(), 2)), "The boxes meet.")
    for name, box in _BOXES.items():
        for letter in orbits.model.letters:
            require(
                inside(orbits.after([letter], box), _BOXES[name if letter == "e" else letter]),
                f"lost-state: {letter} sends the box of {name} astray.",
            )

    def digit(box: Box, x: str) -> int:
        return orbits.digit(orbits.settle(box, "e"), x)

    # Three states with one limit in x1, whose successors show all three digits: so ~ has one class.
    related = [orbits.after("p"), orbits.after("pe"), point(dict.fromkeys(orbits.order, _BALANCED))]
    before = {digit(state, "x1") for state in related}
    after = {digit(orbits.after("s", state), "x1") for state in related}
    require(len(before) == 1 and after == {1, 2, 3}, f"s leads from {before} to only {after}.")
    # No class of ~ leaves its box, and x2 has one digit on each.
    second = {digit(box, "x2") for box in _BOXES.values()}
    require(len(second) < needed, f"Equation (1) keeps {len(second)} states, which may be enough.")
    return (
        "In the certified network lost-state, ~ merges all three digits of the first neuron and "
        f"the second shows {len(second)}. So Equation (1) gives {len(second)} states for an "
        f"automaton that needs {needed}, although ψ has a closed domain."
    )


CLAIMS = (
    Claim(
        name="Lemma 1",
        statement="Given an identity, what n neurons represent, n three-state semiautomata do too.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach="It holds when the subdynamics are closed, by a written proof; the first check "
        "covers these networks only. The counter's reachable states represent the infinite "
        f"semiautomaton of sums. {counter.REACH}",
        checks=(cascades_map_onto_their_automata,),
        counterexample=counter.CHECKS,
    ),
    Claim(
        name="Lemma 2",
        statement="The cascade that Equation (1) defines represents the target semiautomaton.",
        status=Status.FAILS,
        method=Method.INSTANCES,
        reach="The first check refutes it. A cascade built from fixpoints serves in its place, by "
        "a written proof; the other checks try that on these networks only.",
        counterexample=(equation_one_loses_a_state,),
        replacement=(fixpoints_give_the_same_tables, cascades_map_onto_their_automata),
    ),
)
