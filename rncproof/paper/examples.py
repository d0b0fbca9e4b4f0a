"""Examples 1 to 5: networks for those that have one, and witnesses for those that have none."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import combinations
from typing import TypeVar

from rncproof.api.compile import compile_specification
from rncproof.automata.algebra import difference, identity_letters
from rncproof.automata.formula import parse_formula
from rncproof.automata.monitors import formula_automaton
from rncproof.automata.moore import Moore
from rncproof.automata.periodicity import find_cycle
from rncproof.automata.tables import minimal_reachable
from rncproof.paper import counter
from rncproof.paper.claim import Claim
from rncproof.paper.failure import require
from rncproof.paper.instances import PaperNetworks
from rncproof.paper.recorder import words_reach_isolated_states
from rncproof.paper.results import Method, Status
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


def eventually_has_a_network(_: PaperNetworks) -> str:
    return _implemented("Eventually p", eventually(), "{}")


def since_has_a_network(networks: PaperNetworks) -> str:
    word = difference(since(), networks.certified("trained-since").automaton)
    require(word is None, f"trained-since differs from p S q on {word}.")
    return _implemented("p S q", since(), "{p}") + " So does that of trained-since."


def the_finite_grid_has_a_network(_: PaperNetworks) -> str:
    return _implemented(f"The {WIDTH} by {HEIGHT} grid with its goal at {GOAL}", grid(), "stayed")


def sixteen_has_a_network(_: PaperNetworks) -> str:
    return _implemented("F3", sixteen(), "0")


def modulo_seven_cycles(_: PaperNetworks) -> str:
    machine = modulo_seven()
    require(identity_letters(machine) == ("0",), "0 is not the identity of F4.")
    cycle = find_cycle(machine)
    require(cycle, "No word cycles the states of F4.")
    assert cycle is not None
    sums = [
        sum(map(int, cycle.access + cycle.word * k + cycle.suffix)) % 7
        for k in range(cycle.period + 1)
    ]
    require(sums[0] == sums[-1] and len(set(sums)) > 1, f"F4 gives {sums} along the cycle.")
    return (
        f"F4 has the identity 0 and is not aperiodic: repeating the word {' '.join(cycle.word)} "
        f"gives {', '.join(map(str, sums))}, …"
    )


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
        require(
            function(pairs[j][0] + pairs[i][1]) != values[i],
            f"The suffix does not tell the prefixes {i} and {j} apart.",
        )
    return (
        f"For i = 0 to {len(pairs) - 1} all pairs differ, so it needs more than 3^{neurons} "
        f"states; inserting {identity} changes none of the values."
    )


def _sign_of_sum(numbers: Sequence[int | Fraction]) -> int:
    total = sum(numbers)
    return (total > 0) - (total < 0)


def _is_at_goal(moves: Sequence[str]) -> bool:
    counts = {move: moves.count(move) for move in MOVES}
    cell = tuple(
        start + sum(n * MOVES[move][axis] for move, n in counts.items())
        for axis, start in enumerate(START)
    )
    return cell == GOAL


def sums_need_many_states(networks: PaperNetworks) -> str:
    found = require_distinct_residuals(sum, 0, lambda i: ([i], []), networks.neurons)
    return f"The sum: the prefix is the letter i, and the suffix is empty. {found}"


def products_need_many_states(networks: PaperNetworks) -> str:
    found = require_distinct_residuals(math.prod, 1, lambda i: ([i + 1], []), networks.neurons)
    return f"F1: the prefix is the letter i + 1, and the suffix is empty. {found}"


def signs_of_reals_need_many_states(networks: PaperNetworks) -> str:
    def pair(i: int) -> tuple[list[Fraction], list[Fraction]]:
        return [Fraction(i, 2)], [Fraction(-i, 2)]

    found = require_distinct_residuals(_sign_of_sum, Fraction(0), pair, networks.neurons)
    return f"F2: the prefix is the letter i/2, and the suffix −i/2. {found}"


def signs_of_increments_need_many_states(networks: PaperNetworks) -> str:
    found = require_distinct_residuals(
        _sign_of_sum, 0, lambda i: ([1] * i, [-1] * i), networks.neurons
    )
    return f"F5: the prefix is +1^i, and the suffix -1^i. {found}"


def the_infinite_grid_needs_many_states(networks: PaperNetworks) -> str:
    route = ["right"] * (GOAL[0] - START[0]) + ["up"] * (GOAL[1] - START[1])
    found = require_distinct_residuals(
        _is_at_goal, "stayed", lambda i: (["right"] * i, ["left"] * i + route), networks.neurons
    )
    suffix = " ".join(["left^i", *route])
    return f"The infinite grid: the prefix is right^i, and the suffix {suffix}. {found}"


_ONE_SIZE = "What is not regular is only illustrated: the prefixes rule out one number of neurons."

CLAIMS = (
    Claim(
        name="Example 1",
        statement="'Eventually p' has the identity {}, and an RNC₊ recognises it.",
        status=Status.HOLDS,
        method=Method.INSTANCES,
        reach="Complete: the certificate covers all words.",
        checks=(eventually_has_a_network,),
    ),
    Claim(
        name="Example 2",
        statement="The sum of integers has the identity 0, and no RNC₊ implements it.",
        status=Status.MARGIN,
        method=Method.ILLUSTRATED,
        reach="The sum has infinitely many values, so Theorem 3 rules it out; only a few are "
        "listed here. Without a margin the recorder implements it, by a written proof; that is "
        "shown here for three letters.",
        illustrations=(sums_need_many_states, words_reach_isolated_states),
    ),
    Claim(
        name="Example 3",
        statement="An RNC₊ can follow an agent on a finite grid, but not on an infinite one.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=f"One finite grid is certified. {_ONE_SIZE} Without a margin, one counter for each "
        "axis follows the infinite grid.",
        checks=(the_finite_grid_has_a_network,),
        illustrations=(the_infinite_grid_needs_many_states, *counter.CHECKS),
    ),
    Claim(
        name="Example 4",
        statement="'p since q' has the identity {p}, and an RNC₊ recognises it.",
        status=Status.HOLDS,
        method=Method.INSTANCES,
        reach="Complete: the certificates cover all words. The empty trace is rejected, as it must "
        "be for {p} to be an identity.",
        checks=(since_has_a_network,),
    ),
    Claim(
        name="Example 5",
        statement="Five arithmetic functions have an identity, and an RNC₊ implements only F3.",
        status=Status.MARGIN,
        method=Method.INSTANCES,
        reach=f"Complete for F3; the cycle rules out F4 by Theorem 4. {_ONE_SIZE} Without a margin "
        "the counter computes F5, and a recorder F1 and F4. F2 is impossible either way, by a "
        f"written proof. {counter.REACH}",
        checks=(sixteen_has_a_network, modulo_seven_cycles),
        counterexample=counter.CHECKS,
        illustrations=(
            products_need_many_states,
            signs_of_reals_need_many_states,
            signs_of_increments_need_many_states,
            words_reach_isolated_states,
        ),
    ),
)
