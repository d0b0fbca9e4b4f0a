"""Examples 1 to 5: networks for those that have one, and witnesses for those that have none."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TypeVar

from rncproof.api.compile import compile_specification
from rncproof.automata.algebra import difference, identity_letters
from rncproof.automata.formula import parse_formula
from rncproof.automata.monitors import formula_automaton
from rncproof.automata.moore import Moore
from rncproof.automata.periodicity import find_cycle
from rncproof.automata.tables import minimal_reachable
from rncproof.paper.instances import Instances
from rncproof.paper.results import CheckFailedError, require
from rncproof.report.layout import count

Letter = TypeVar("Letter")

MOVES = {"stayed": (0, 0), "left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}
WIDTH, HEIGHT, START, GOAL = 4, 3, (1, 1), (3, 2)


def eventually() -> Moore:
    """On a finite trace, ◇p at its start says what "once p" says at its end."""
    return formula_automaton(parse_formula("O p"))


def since() -> Moore:
    return formula_automaton(parse_formula("p S q"))


def grid() -> Moore:
    def moves(cell: tuple[int, int]) -> list[tuple[int, int]]:
        return [
            (min(max(cell[0] + dx, 1), WIDTH), min(max(cell[1] + dy, 1), HEIGHT))
            for dx, dy in MOVES.values()
        ]

    return minimal_reachable(tuple(MOVES), START, moves, lambda cell: str(int(cell == GOAL)))


def sixteen() -> Moore:
    """F3. All sums above 16 are alike."""
    return minimal_reachable(
        ("0", "1"),
        0,
        lambda total: (total, min(total + 1, 17)),
        lambda total: str(int(total == 16)),
    )


def modulo_seven() -> Moore:
    """F4."""
    return minimal_reachable(
        tuple(map(str, range(7))), 0, lambda total: [(total + n) % 7 for n in range(7)], str
    )


def _implemented(what: str, machine: Moore, identity: str) -> str:
    require(identity in identity_letters(machine), f"{identity} is no identity of {what}.")
    compiled = compile_specification(machine, identity=identity)
    theorem = compiled.theorem
    require(theorem.verdict == "proved" and theorem.cascade_states, f"{what} has no cascade.")
    return (
        f"{what} has {machine.size} states and the identity {identity}. It compiles to an RNC₊ of "
        f"{count(compiled.neurons, 'neuron')}, whose certificate passes the checker."
    )


def eventually_has_a_network(_: Instances) -> str:
    return _implemented("Eventually p", eventually(), "{}")


def since_has_a_network(instances: Instances) -> str:
    word = difference(since(), instances.cascade("trained-since").automaton)
    require(word is None, f"trained-since differs from p S q on {word}.")
    return _implemented("p S q", since(), "{p}") + " So does that of trained-since."


def the_finite_grid_has_a_network(_: Instances) -> str:
    return _implemented(f"The {WIDTH} by {HEIGHT} grid with its goal at {GOAL}", grid(), "stayed")


def sixteen_has_a_network(_: Instances) -> str:
    return _implemented("F3", sixteen(), "0")


def modulo_seven_cycles(_: Instances) -> str:
    machine = modulo_seven()
    require(identity_letters(machine) == ("0",), "0 is not the identity of F4.")
    cycle = find_cycle(machine)
    if cycle is None:
        raise CheckFailedError("No word cycles the states of F4.")
    repeats = (cycle.access + cycle.word * k + cycle.suffix for k in range(cycle.period + 1))
    sums = [sum(map(int, word)) % 7 for word in repeats]
    require(sums[0] == sums[-1] and len(set(sums)) > 1, f"F4 gives {sums} along the cycle.")
    return f"F4 has the identity 0 and is not aperiodic: repeating a word gives {sums}."


def require_distinct_residuals(
    function: Callable[[Sequence[Letter]], object],
    identity: Letter,
    pair: Callable[[int], tuple[list[Letter], list[Letter]]],
    neurons: int,
) -> str:
    """`pair(i)` is the ith prefix, and a suffix that tells it from every later one."""
    pairs = [pair(i) for i in range(3**neurons + 1)]
    values = [function(prefix + suffix) for prefix, suffix in pairs]
    for value, (prefix, suffix) in zip(values, pairs, strict=True):
        require(function([*prefix, identity, *suffix]) == value, f"{identity} is no identity.")
    for i, j in combinations(range(len(pairs)), 2):
        later = function(pairs[j][0] + pairs[i][1])
        require(later != values[i], f"The suffix does not tell the prefixes {i} and {j} apart.")
    return (
        f"For i = 0 to {len(pairs) - 1} all pairs differ, so it needs more than 3^{neurons} "
        f"states; inserting {identity} changes none of the values."
    )


def _is_at_goal(moves: Sequence[str]) -> bool:
    x = START[0] + moves.count("right") - moves.count("left")
    y = START[1] + moves.count("up") - moves.count("down")
    return (x, y) == GOAL


def sums_need_many_states(instances: Instances) -> str:
    found = require_distinct_residuals(sum, 0, lambda i: ([i], []), instances.neurons)
    return f"The sum: the prefix is the letter i, and the suffix is empty. {found}"


def far_cells_need_many_states(instances: Instances) -> str:
    route = ["right"] * (GOAL[0] - START[0]) + ["up"] * (GOAL[1] - START[1])
    found = require_distinct_residuals(
        _is_at_goal, "stayed", lambda i: (["right"] * i, ["left"] * i + route), instances.neurons
    )
    suffix = " ".join(["left^i", *route])
    return f"The infinite grid: the prefix is right^i, and the suffix {suffix}. {found}"
