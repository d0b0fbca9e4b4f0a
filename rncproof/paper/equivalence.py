"""Propositions 6, 7, 13 and 14: the relation ~, and the digits that name its classes."""

from collections import defaultdict
from itertools import product

from networkx.utils import UnionFind

from rncproof.paper import counter
from rncproof.paper.certified import Certified
from rncproof.paper.claim import Claim
from rncproof.paper.failure import require
from rncproof.paper.instances import SAMPLED, PaperNetworks
from rncproof.paper.orbits import Box, Digits, hull
from rncproof.paper.results import Method, Status
from rncproof.paper.small_machines import Word

_IDLE_STEPS = 3


def _with_successors(network: Certified) -> list[Word]:
    longer = [(*word, letter) for word, letter in product(network.words, network.model.letters)]
    return list(dict.fromkeys([*network.words, *longer]))


def rho(network: Certified) -> dict[Word, Digits]:
    """Definition 10, with the ~ that the sampled states generate."""
    eta = {word: network.sample(word).digits for word in _with_successors(network)}
    classes = UnionFind(eta.values())
    merged = True
    while merged:
        merged = False
        successors: dict[tuple[Digits, str], Digits] = {}
        for word, letter in product(network.words, network.model.letters):
            own = eta[*word, letter]
            other = successors.setdefault((classes[eta[word]], letter), own)
            if classes[own] != classes[other]:
                classes.union(own, other)
                merged = True
    least = {digits: min(group) for group in classes.to_sets() for digits in group}
    return {word: least[digits] for word, digits in eta.items()}


def psi_is_constant_along_the_identity(networks: PaperNetworks) -> str:
    count = 0
    for network in networks.sampled():
        for word in network.words:
            sample, expected = network.sample(word), network.automaton.state_after(word)
            orbit = [
                network.orbits.after([network.identity] * t, sample.state)
                for t in range(_IDLE_STEPS + 1)
            ]
            require(
                {network.psi(state) for state in (*orbit, sample.limit)} == {expected},
                f"{network.name}: ψ changes under the identity after {' '.join(word)!r}.",
            )
        count += len(network.words)
    return (
        f"With ψ read from the certified boxes, {count} states keep their image over {_IDLE_STEPS} "
        f"identity steps and in the limit. The networks: {', '.join(SAMPLED)}."
    )


def psi_is_constant_on_classes(networks: PaperNetworks) -> str:
    count = 0
    for network in networks.sampled():
        names = rho(network)
        pairs = {(name, network.psi(network.sample(word).state)) for word, name in names.items()}
        require(len(pairs) == len(dict(pairs)), f"{network.name}: ψ splits a class of ~.")
        count += len(names)
    return (
        f"ψ is constant on each class of the relation ~ that {count:,} states generate. The "
        f"networks: {', '.join(SAMPLED)}."
    )


def equal_digits_mean_equal_limits(networks: PaperNetworks) -> str:
    count = 0
    for network in networks.sampled():
        orbits, samples = network.orbits, list(map(network.sample, _with_successors(network)))
        for level in range(1, network.neurons + 1):
            limits: dict[Digits, list[Box]] = defaultdict(list)
            for sample in samples:
                limits[sample.digits[:level]].append(sample.limit)
            for digits, boxes in limits.items():
                together = orbits.settle(hull(boxes), network.identity)
                require(
                    orbits.contracts(together, orbits.order[:level]),
                    f"{network.name}: the digits {digits} may name two limits.",
                )
        count += len(samples)
    return (
        f"Among {count:,} states, those whose first i digits agree have the same limit in their "
        f"first i neurons, for each i. The networks: {', '.join(SAMPLED)}."
    )


def digits_alone_are_no_homomorphism(networks: PaperNetworks) -> str:
    network = networks.certified("transient")
    early, late, early_b, late_b = (
        network.sample(tuple(word)).digits for word in ("a", "aee", "ab", "aeeb")
    )
    require(early == late and early_b != late_b, "transient: the digits commute with b after all.")
    return (
        f"The classes of ~ are needed: in the network transient, a and a e e both have the digits "
        f"{early}, but one more b gives {early_b} and {late_b}."
    )


_PER_NEURON = "κ needs each neuron's own pivots, and one digit for a neuron with w ≤ 1."

CLAIMS = (
    Claim(
        name="Proposition 6",
        statement="ψ is constant along an orbit of the identity, its limit included.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach="The limit must lie in the domain of ψ, as it does when that is closed. The "
        f"counter's does not. The first check covers these states only. {counter.REACH}",
        checks=(psi_is_constant_along_the_identity,),
        counterexample=counter.CHECKS,
    ),
    Claim(
        name="Proposition 7",
        statement="ψ gives the same image to states that are related by ~.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach="It holds when the domain of ψ is closed, by a written proof. All of the counter's "
        "states are related, yet ψ, their sum, differs. The first check covers these states only. "
        + counter.REACH,
        checks=(psi_is_constant_on_classes,),
        counterexample=counter.CHECKS,
    ),
    Claim(
        name="Proposition 13",
        statement="States with the same digits ρ are related by ~.",
        status=Status.CORRECTED,
        method=Method.INSTANCES,
        reach=f"{_PER_NEURON} The check is of the proof's main step, that equal digits η mean "
        "equal limits, and covers these states only.",
        checks=(equal_digits_mean_equal_limits,),
    ),
    Claim(
        name="Proposition 14",
        statement="A state's digits ρ and the letter determine the next digit.",
        status=Status.CORRECTED,
        method=Method.ILLUSTRATED,
        reach=f"{_PER_NEURON} The rest follows at once from Proposition 13 and the definition of "
        "~, so a table of ρ could not contradict it.",
        illustrations=(digits_alone_are_no_homomorphism,),
    ),
)
