"""Propositions 1 to 3 and 15 to 17 and Theorem 6: homomorphisms and canonical systems."""

from collections.abc import Mapping
from fractions import Fraction
from itertools import product

from rncproof.automata.algebra import access_words, difference, minimise
from rncproof.automata.moore import Moore
from rncproof.paper.claim import Claim
from rncproof.paper.failure import require
from rncproof.paper.instances import PaperNetworks
from rncproof.paper.results import Method, Status
from rncproof.paper.small_machines import (
    LETTERS,
    MOST_STATES,
    PREFIXES,
    SUFFIXES,
    Table,
    Word,
    machines,
    scope,
    tables,
    words,
)


def is_homomorphism(psi: Mapping[int, int], source: Moore, target: Moore) -> bool:
    """Whether ψ maps the states on which it is defined onto the target's, and commutes."""
    return set(psi.values()) == set(range(target.size)) and all(
        psi.get(source.step(state, letter)) == target.step(image, letter)
        for state, image in psi.items()
        for letter in source.letters
    )


def _image(table: Table, psi: Mapping[int, int]) -> Table | None:
    """The dynamics onto which ψ is a homomorphism, if there are any."""
    rows: dict[int, tuple[int, ...]] = {}
    for state, image in psi.items():
        row = tuple(psi.get(target, -1) for target in table[state])
        if -1 in row or rows.setdefault(image, row) != row:
            return None
    return tuple(rows[image] for image in range(len(rows)))


def _partial_quotients(size: int) -> list[dict[int, int]]:
    """Each map from some of the states onto 0, …, m − 1, up to the names of the images."""
    found = []
    for images in product(range(-1, size), repeat=size):
        psi = {state: image for state, image in enumerate(images) if image >= 0}
        used = list(dict.fromkeys(psi.values()))
        if used and used == list(range(len(used))):
            found.append(psi)
    return found


def representations_give_equivalent_systems(_: PaperNetworks) -> str:
    quotients = {size: _partial_quotients(size) for size in range(1, MOST_STATES + 1)}
    count = 0
    for table in tables():
        for psi in quotients[len(table)]:
            if (image := _image(table, psi)) is None:
                continue
            count += 1
            # Every other output function factors through the state's own name.
            names = tuple(map(str, range(len(image))))
            outputs = tuple(str(psi.get(state, 0)) for state in range(len(table)))
            for start in psi:
                built = Moore(LETTERS, start, table, outputs)
                word = difference(built, Moore(LETTERS, psi[start], image, names))
                require(word is None, f"{built} differs from its image on {word}.")
    return (
        f"Each of the {count:,} homomorphisms from part of a semiautomaton with up to "
        f"{MOST_STATES} states and {len(LETTERS)} letters gives an equivalent machine "
        "from each start."
    )


def finite_systems_map_onto_canonical_ones(_: PaperNetworks) -> str:
    for machine in machines():
        minimal = minimise(machine)
        psi = {q: minimal.state_after(word) for q, word in access_words(machine).items()}
        require(is_homomorphism(psi, machine, minimal), f"{machine} does not map onto {minimal}.")
    return f"There is a homomorphism onto the minimal machine from {scope()}."


def _halver(x: Fraction, word: Word) -> Fraction:
    for letter in word:
        x = {"halve": x / 2, "double": min(2 * x, Fraction(1)), "clear": Fraction(0)}[letter]
    return x


def no_one_word_separates_near_states(_: PaperNetworks) -> str:
    deepest = 6
    for k in range(deepest + 1):
        near, zero = Fraction(1, 2**k), Fraction(0)
        separating = [
            word
            for word in words(("halve", "double", "clear"), k)
            if (_halver(near, word) == 1) != (_halver(zero, word) == 1)
        ]
        require(separating == [("double",) * k], f"2^-{k} and 0 are separated by {separating}.")
    return (
        "In the system that halves, doubles or clears x and tests x = 1, the shortest word that "
        f"tells 2^-k from 0 has k letters, for k ≤ {deepest}: it grows as the states draw together."
    )


def identities_fix_every_state(_: PaperNetworks) -> str:
    count = 0
    for machine, residual in machines().items():
        # SUFFIXES are the words that are short enough to extend, and they reach every state.
        expected = tuple(
            e for e in LETTERS if all(residual[word] == residual[*word, e] for word in SUFFIXES)
        )
        minimal = minimise(machine)
        found = tuple(
            e for e in LETTERS if all(minimal.step(q, e) == q for q in range(minimal.size))
        )
        require(found == expected, f"{machine}: {found} fix the minimal machine, not {expected}.")
        count += bool(found)
    return (
        f"On {scope()}, of which {count} have an identity, a letter is an identity of the function "
        "exactly when it fixes each state of the minimal machine."
    )


def states_determine_residuals(_: PaperNetworks) -> str:
    for machine, residual in machines().items():
        pairs = {(machine.state_after(word), residual[word]) for word in PREFIXES}
        require(len(pairs) == len(dict(pairs)), f"A state of {machine} has two residuals.")
    return f"On {scope()}, words that reach one state have one residual."


def minimal_states_are_residuals(_: PaperNetworks) -> str:
    for machine, residual in machines().items():
        minimal = minimise(machine)
        pairs = {(minimal.state_after(word), residual[word]) for word in PREFIXES}
        sizes = {len(pairs), len(dict(pairs)), len(set(residual.values())), minimal.size}
        require(len(sizes) == 1, f"The states of {minimal} are not the residuals of {machine}.")
    return f"For {scope()}, the minimal machine's states and the residuals correspond one to one."


def states_are_classes_of_words(_: PaperNetworks) -> str:
    for machine in machines():
        classes = {machine.state_after(word) for word in PREFIXES}
        reached = {q: machine.state_after(word) for q, word in access_words(machine).items()}
        require(
            reached == {q: q for q in classes} and len(classes) == machine.size,
            f"The states of {machine} are not its classes of words.",
        )
    return f"On {scope()}, each class of words has one access word, which leads to its state."


def residuals_form_a_canonical_machine(_: PaperNetworks) -> str:
    for machine, residual in machines().items():
        representatives = {residual[word]: word for word in SUFFIXES}
        number = {function: i for i, function in enumerate(representatives)}
        built = Moore(
            LETTERS,
            number[residual[()]],
            tuple(
                tuple(number[residual[*w, s]] for s in LETTERS) for w in representatives.values()
            ),
            tuple(machine.output_on(word) for word in representatives.values()),
        )
        require(difference(built, machine) is None, f"{built} does not implement {machine}.")
        require(minimise(built).size == built.size, f"{built} is not canonical.")
    return f"For {scope()}, the machine of residuals is equivalent, connected and reduced."


_SMALL_ONLY = "Larger and infinite systems rest on the paper's proof."
_BY_DEFINITION = "It follows at once from the definitions, so no machine could contradict it."

CLAIMS = (
    Claim(
        name="Proposition 1",
        statement="Dynamics that represent a system can be given a start and outputs to match it.",
        status=Status.HOLDS,
        method=Method.EXHAUSTIVE,
        reach=f"{_SMALL_ONLY} States outside the subdynamics may have any output.",
        checks=(representations_give_equivalent_systems,),
    ),
    Claim(
        name="Proposition 2",
        statement="A continuous system represents any canonical, discrete-output equivalent.",
        status=Status.FAILS,
        method=Method.ILLUSTRATED,
        reach="The counterexample is infinite and has a written proof, so nothing here refutes the "
        "claim. It holds when the canonical system is finite, which is tried on small machines.",
        replacement=(finite_systems_map_onto_canonical_ones,),
        illustrations=(no_one_word_separates_near_states,),
    ),
    Claim(
        name="Proposition 3",
        statement="An identity of a function fixes every state of its canonical automaton.",
        status=Status.HOLDS,
        method=Method.EXHAUSTIVE,
        reach=_SMALL_ONLY,
        checks=(identities_fix_every_state,),
    ),
    Claim(
        name="Proposition 15",
        statement="No suffix tells apart two words that lead a system to the same state.",
        status=Status.HOLDS,
        method=Method.ILLUSTRATED,
        reach=_BY_DEFINITION,
        illustrations=(states_determine_residuals,),
    ),
    Claim(
        name="Proposition 16",
        statement="A canonical system has one state for each residual of its function.",
        status=Status.HOLDS,
        method=Method.EXHAUSTIVE,
        reach=_SMALL_ONLY,
        checks=(minimal_states_are_residuals,),
    ),
    Claim(
        name="Proposition 17",
        statement="A connected system has one state for each class of words that end alike.",
        status=Status.HOLDS,
        method=Method.ILLUSTRATED,
        reach=_BY_DEFINITION,
        illustrations=(states_are_classes_of_words,),
    ),
    Claim(
        name="Theorem 6",
        statement="Every function on words has a canonical system.",
        status=Status.HOLDS,
        method=Method.EXHAUSTIVE,
        reach=_SMALL_ONLY,
        checks=(residuals_form_a_canonical_machine,),
    ),
)
