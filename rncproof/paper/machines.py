"""The claims about automata, on every small Moore machine. Brute force gives its behaviour."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product

from rncproof.api.compile import compile_specification
from rncproof.automata.algebra import Word, difference, minimise, reachable, word_between
from rncproof.automata.moore import Allowed, Moore
from rncproof.paper.instances import Instances
from rncproof.paper.results import require

LETTERS = ("a", "b")
MOST_STATES = 3
Table = tuple[tuple[int, ...], ...]


def words(letters: Sequence[str], longest: int) -> list[Word]:
    return [word for n in range(longest + 1) for word in product(letters, repeat=n)]


def access_words(connected: Moore) -> list[Word]:
    """A shortest word to each state."""
    way = partial(word_between, connected.letters, connected.next, connected.initial)
    return list(map(way, range(connected.size)))


# With n states, words of n − 1 letters reach every state and tell any two unlike states apart.
_SUFFIXES = words(LETTERS, MOST_STATES - 1)
_PREFIXES = words(LETTERS, MOST_STATES)


def _tables() -> Iterator[Table]:
    for size in range(1, MOST_STATES + 1):
        yield from product(product(range(size), repeat=len(LETTERS)), repeat=size)


def _is_numbered_breadth_first(table: Table) -> bool:
    return reachable([0], table.__getitem__) == list(range(len(table)))


@cache
def machines() -> dict[Moore, dict[Word, tuple[Allowed, ...]]]:
    """Each connected machine with two labels, up to the names of states, with its residuals."""
    found = {}
    for table in filter(_is_numbered_breadth_first, _tables()):
        for output in product("01", repeat=len(table)):
            machine = Moore(LETTERS, 0, table, output)
            found[machine] = {
                word: tuple(machine.output_on(word + z) for z in _SUFFIXES) for word in _PREFIXES
            }
    return found


def _scope() -> str:
    return f"all {len(machines()):,} connected machines with up to {MOST_STATES} states"


def _image(table: Table, psi: Mapping[int, int]) -> Table | None:
    """The dynamics onto which ψ is a homomorphism, if there are any."""
    rows: dict[int, tuple[int, ...]] = {}
    for state, image in psi.items():
        row = tuple(psi.get(target, -1) for target in table[state])
        if -1 in row or rows.setdefault(image, row) != row:
            return None
    return tuple(rows[image] for image in range(len(rows)))


def _partial_quotients(size: int) -> Iterator[dict[int, int]]:
    """Each map from some of the states onto 0, …, m − 1, up to the names of the images."""
    for images in product(range(-1, size), repeat=size):
        psi = {state: image for state, image in enumerate(images) if image >= 0}
        used = list(dict.fromkeys(psi.values()))
        if used and used == list(range(len(used))):
            yield psi


def representations_give_equivalent_systems(_: Instances) -> str:
    count = 0
    for table in _tables():
        for psi in _partial_quotients(len(table)):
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
    return f"Each of {count:,} homomorphisms gives an equivalent machine from each start."


def finite_systems_map_onto_canonical_ones(_: Instances) -> str:
    for machine in machines():
        minimal = minimise(machine)
        psi = {q: minimal.state_after(word) for q, word in enumerate(access_words(machine))}
        image = _image(machine.next, psi)
        require(image == minimal.next, f"{machine} does not map onto {minimal}.")
    return f"There is a homomorphism onto the minimal machine from {_scope()}."


def identities_fix_every_state(_: Instances) -> str:
    for machine, residual in machines().items():
        minimal = minimise(machine)
        for e in LETTERS:
            is_identity = all(residual[word] == residual[*word, e] for word in _SUFFIXES)
            fixes = all(minimal.step(q, e) == q for q in range(minimal.size))
            require(is_identity == fixes, f"{minimal} has the wrong transitions for {e}.")
    return f"On {_scope()}, the identities are the letters that fix the minimal machine's states."


def minimal_states_are_residuals(_: Instances) -> str:
    for machine, residual in machines().items():
        minimal = minimise(machine)
        require(difference(minimal, machine) is None, f"{minimal} does not implement {machine}.")
        pairs = {(minimal.state_after(word), residual[word]) for word in _PREFIXES}
        sizes = {len(pairs), len(dict(pairs)), len(set(residual.values())), minimal.size}
        require(len(sizes) == 1, f"The states of {minimal} are not the residuals of {machine}.")
    return f"For {_scope()}, the minimal machine is equivalent and has one state for each residual."


def _is_aperiodic(machine: Moore) -> bool:
    """By listing the whole monoid: on n states, each map's nth and next powers must agree."""
    columns = list(zip(*machine.next, strict=True))
    identity = tuple(range(machine.size))
    for element in reachable([identity], lambda f: (tuple(g[q] for q in f) for g in columns)):
        states = set(range(machine.size))
        for _ in range(machine.size):
            states = {element[q] for q in states}
        if any(element[q] != q for q in states):
            return False
    return True


def aperiodic_machines_compile(_: Instances) -> str:
    # With a label for each state, one network serves every other labelling.
    labelled = {replace(m, output=tuple(map(str, range(m.size)))) for m in machines()}
    aperiodic = list(filter(_is_aperiodic, labelled))
    for machine in aperiodic:
        verdict = compile_specification(machine).theorem.verdict
        require(verdict == "proved", f"No RNC₊ is built for {machine}.")
    return f"All {len(aperiodic)} aperiodic semiautomata, of {len(labelled)}, compile to an RNC₊."
