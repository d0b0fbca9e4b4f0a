"""Theorems 1 to 5 and Corollary 1: what an RNC₊ can implement."""

from dataclasses import replace

from rncproof.api.compile import NotStarFreeError, compile_specification
from rncproof.automata.algebra import difference, minimise
from rncproof.automata.moore import Moore
from rncproof.paper import counter
from rncproof.paper.claim import Claim
from rncproof.paper.construction import cascades_map_onto_their_automata
from rncproof.paper.failure import require
from rncproof.paper.instances import SAMPLED, PaperNetworks
from rncproof.paper.recorder import words_reach_isolated_states
from rncproof.paper.results import Method, Status
from rncproof.paper.small_machines import MOST_STATES, machines, words

_TIGHT = ("tight-3", "tight-9", "tight-27", "tight-81")
_LONGEST_BLOCK = 2


def _is_aperiodic(machine: Moore) -> bool:
    """By listing the whole monoid: on n states, each map's nth and next powers must agree."""
    columns = list(zip(*machine.next, strict=True))
    monoid = [tuple(range(machine.size))]
    for element in monoid:
        products = {tuple(column[q] for q in element) for column in columns}
        monoid += products.difference(monoid)
        states = set(range(machine.size))
        for _ in range(machine.size):
            states = {element[q] for q in states}
        if any(element[q] != q for q in states):
            return False
    return True


def aperiodic_machines_compile(_: PaperNetworks) -> str:
    # With a label for each state, one network serves every other labelling.
    labelled = {replace(m, output=tuple(map(str, range(m.size)))) for m in machines()}
    aperiodic = list(filter(_is_aperiodic, labelled))
    for machine in aperiodic:
        try:
            proved = compile_specification(machine).theorem.verdict == "proved"
        except NotStarFreeError:
            proved = False
        require(proved, f"No RNC₊ is built for {machine}.")
    return (
        f"Of the {len(labelled)} connected semiautomata with up to {MOST_STATES} states and 2 "
        f"letters, each of the {len(aperiodic)} aperiodic ones compiles to a certified RNC₊."
    )


def cascades_implement_the_functions(networks: PaperNetworks) -> str:
    for network in networks.sampled():
        word = difference(network.cascade, networks.specification(network.name))
        require(word is None, f"{network.name}: the cascade is wrong on {word}.")
    return (
        "On all words, each of these cascades gives the label that its network is proved to give."
    )


def the_bound_is_met(networks: PaperNetworks) -> str:
    for network in networks.sampled():
        size = minimise(network.automaton).size
        require(size <= 3**network.neurons, f"{network.name} needs {size} states.")
    sizes = []
    for network in map(networks.certified, _TIGHT):
        size = minimise(network.automaton).size
        require(
            size == network.cascade.size == 3**network.neurons,
            f"{network.name} needs {size} states, not 3^{network.neurons}.",
        )
        sizes.append(f"{size} states for n = {network.neurons}")
    return (
        f"The bound holds for {', '.join(SAMPLED)}. It is tight: the certified networks tight-* "
        f"have minimal automata of {', '.join(sizes)}."
    )


def _sizes(machines: list[Moore]) -> str:
    return ", ".join(str(machine.size) for machine in machines)


def random_networks_have_automata(networks: PaperNetworks) -> str:
    machines = networks.extracted(one_bit=False)
    return (
        f"{len(machines)} RNC₊ with random weights and an identity are each proved to follow a "
        f"finite automaton, of {_sizes(machines)} states."
    )


def _require_aperiodic(machines: list[Moore], what: str) -> str:
    for machine in machines:
        require(_is_aperiodic(machine), f"A network computes {machine}, which is not aperiodic.")
    return (
        f"The {what} of {len(machines)} RNC₊ with random weights and an identity are extracted and "
        f"proved. Their minimal automata, of {_sizes(machines)} states, have aperiodic monoids."
    )


def functions_are_aperiodic(networks: PaperNetworks) -> str:
    return _require_aperiodic(networks.extracted(one_bit=False), "functions")


def languages_are_star_free(networks: PaperNetworks) -> str:
    return _require_aperiodic(networks.extracted(one_bit=True), "languages")


def repeated_words_stop_the_cascade(networks: PaperNetworks) -> str:
    for network in networks.sampled():
        cascade = network.cascade
        for block in words(cascade.letters, _LONGEST_BLOCK):
            for start in range(cascade.size):
                state = cascade.follow(start, block * (2 * network.neurons))
                require(
                    cascade.follow(state, block) == state,
                    f"{network.name}: {block} still moves the cascade after 2n repetitions.",
                )
    return (
        f"As the written proof says, each block of up to {_LONGEST_BLOCK} letters stops moving the "
        f"cascade within 2n repetitions. The networks: {', '.join(SAMPLED)}."
    )


_WITH_A_MARGIN = (
    "The certificates cover these networks only; with a margin the general statement has a "
    "written proof. Without one, "
)
_COUNTER = f"{_WITH_A_MARGIN}the counter computes F5, which is not regular. {counter.REACH}"

CLAIMS = (
    Claim(
        name="Theorem 1",
        statement="The regular functions that an RNC₊ can implement are just the aperiodic ones.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=_WITH_A_MARGIN + "this paper's groundings let the recorder implement parity. The "
        "theorem is quoted from an earlier paper, whose own setting we have not examined.",
        checks=(aperiodic_machines_compile, functions_are_aperiodic, languages_are_star_free),
        counterexample=(words_reach_isolated_states,),
    ),
    Claim(
        name="Theorem 2",
        statement="Given an identity, n neurons can be replaced by n three-state semiautomata.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=_COUNTER,
        checks=(cascades_map_onto_their_automata, cascades_implement_the_functions),
        counterexample=counter.CHECKS,
    ),
    Claim(
        name="Theorem 3",
        statement="What an RNC₊ implements is regular, given an identity and a discrete output.",
        status=Status.MARGIN,
        method=Method.ILLUSTRATED,
        reach="A search for an automaton cannot contradict it: where there is none, the search "
        f"only stays undecided. {_COUNTER}",
        counterexample=counter.CHECKS,
        illustrations=(random_networks_have_automata,),
    ),
    Claim(
        name="Theorem 4",
        statement="Over finite alphabets, such a function is also aperiodic.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=_COUNTER,
        checks=(functions_are_aperiodic,),
        counterexample=counter.CHECKS,
        illustrations=(repeated_words_stop_the_cascade,),
    ),
    Claim(
        name="Theorem 5",
        statement="A language with an identity that an RNC₊ recognises is star-free.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=f"{_WITH_A_MARGIN}the counter recognises the words with a positive sum. "
        + counter.REACH,
        checks=(languages_are_star_free,),
        counterexample=counter.CHECKS,
    ),
    Claim(
        name="Corollary 1",
        statement="Given an identity, n neurons do no more than an automaton with 3^n states.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=_COUNTER,
        checks=(the_bound_is_met,),
        counterexample=counter.CHECKS,
    ),
)
