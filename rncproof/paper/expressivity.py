"""Theorems 1 to 5 and Corollary 1: what an RNC₊ can implement."""

from dataclasses import replace

from rncproof.api.compile import NotStarFreeError, compile_specification
from rncproof.automata.algebra import difference, minimise
from rncproof.automata.moore import Moore
from rncproof.automata.periodicity import periodic_word
from rncproof.paper import counter
from rncproof.paper.certified import Certified
from rncproof.paper.claim import Claim
from rncproof.paper.construction import cascades_map_onto_their_automata
from rncproof.paper.failure import require
from rncproof.paper.instances import SAMPLED, PaperNetworks, proof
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


def just_the_aperiodic_machines_compile(_: PaperNetworks) -> str:
    # With a label for each state, one network serves every other labelling.
    labelled = {replace(m, output=tuple(map(str, range(m.size)))) for m in machines()}
    compiled = 0
    for machine in labelled:
        try:
            proved = compile_specification(machine).theorem.verdict == "proved"
        except NotStarFreeError:
            proved = False
        require(proved == _is_aperiodic(machine), f"The compiler is wrong about {machine}.")
        compiled += proved
    return (
        f"Of the {len(labelled)} connected semiautomata with up to {MOST_STATES} states and 2 "
        f"letters, exactly the {compiled} aperiodic ones compile to a certified RNC₊."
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


def automata_can_be_extracted(networks: PaperNetworks) -> str:
    for name in SAMPLED:
        network = networks.certified(name)
        extracted = proof(name, network.model, None, network.identity).automaton
        require(
            extracted is not None and difference(extracted, network.automaton) is None,
            f"{name}: the extracted automaton is not the specification.",
        )
    return (
        "From the weights and the identity alone, a finite automaton is extracted and certified "
        f"for each of {', '.join(SAMPLED)}."
    )


def _require_aperiodic(networks: list[Certified]) -> str:
    for network in networks:
        word = periodic_word(network.automaton)
        require(word is None, f"{network.name}: the word {word} cycles states.")
        for block in words(network.cascade.letters, _LONGEST_BLOCK):
            for state in range(network.cascade.size):
                for letter in block * (2 * network.neurons):
                    state = network.cascade.step(state, letter)
                require(
                    replace(network.cascade, initial=state).state_after(block) == state,
                    f"{network.name}: {block} still moves the cascade after 2n repetitions.",
                )
    return (
        f"The certified automata of {', '.join(network.name for network in networks)} are "
        f"aperiodic. Each block of up to {_LONGEST_BLOCK} letters stops moving the cascade within "
        "2n repetitions."
    )


def _is_acceptor(network: Certified) -> bool:
    return set(network.automaton.output) <= {"0", "1"}


def functions_are_aperiodic(networks: PaperNetworks) -> str:
    return _require_aperiodic([n for n in networks.sampled() if not _is_acceptor(n)])


def languages_are_star_free(networks: PaperNetworks) -> str:
    return _require_aperiodic([n for n in networks.sampled() if _is_acceptor(n)])


_WITH_A_MARGIN = (
    "The certificates cover these networks only; with a margin the general statement has a "
    "written proof. Without one, "
)
_COUNTER = _WITH_A_MARGIN + "the counter computes F5, which is not regular."

CLAIMS = (
    Claim(
        name="Theorem 1",
        statement="The regular functions that an RNC₊ can implement are just the aperiodic ones.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=_WITH_A_MARGIN + "this paper's groundings let the recorder implement parity. The "
        "theorem is quoted from an earlier paper, whose own setting we have not examined.",
        checks=(
            just_the_aperiodic_machines_compile,
            functions_are_aperiodic,
            languages_are_star_free,
            words_reach_isolated_states,
        ),
    ),
    Claim(
        name="Theorem 2",
        statement="Given an identity, n neurons can be replaced by n three-state semiautomata.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=_COUNTER,
        checks=(
            cascades_map_onto_their_automata,
            cascades_implement_the_functions,
            *counter.CHECKS,
        ),
    ),
    Claim(
        name="Theorem 3",
        statement="What an RNC₊ implements is regular, given an identity and a discrete output.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=_COUNTER,
        checks=(automata_can_be_extracted, *counter.CHECKS),
    ),
    Claim(
        name="Theorem 4",
        statement="Over finite alphabets, such a function is also aperiodic.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=_COUNTER,
        checks=(functions_are_aperiodic, *counter.CHECKS),
    ),
    Claim(
        name="Theorem 5",
        statement="A language with an identity that an RNC₊ recognises is star-free.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=_WITH_A_MARGIN + "the counter recognises the words with a positive sum.",
        checks=(languages_are_star_free, *counter.CHECKS),
    ),
    Claim(
        name="Corollary 1",
        statement="Given an identity, n neurons do no more than an automaton with 3^n states.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=_COUNTER,
        checks=(the_bound_is_met, *counter.CHECKS),
    ),
)
