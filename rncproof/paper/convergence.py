"""Propositions 4 and 5 and Lemma 3: a repeated input drives an RNC₊ to a fixpoint."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import sympy

from rncproof import neuron
from rncproof.automata.algebra import access_words
from rncproof.network.model import Interval, Model
from rncproof.network.runs import enclose_unit
from rncproof.network.structure import structure
from rncproof.paper.certified import Certified
from rncproof.paper.claim import Claim
from rncproof.paper.failure import require
from rncproof.paper.instances import SAMPLED, PaperNetworks, proof
from rncproof.paper.orbits import PRECISION, Box, meet, point
from rncproof.paper.results import Method, Status
from rncproof.paper.symbolic import require_equal, require_limit

TIME = sympy.Symbol("n", positive=True)
PHASE = sympy.sqrt(TIME)


def _limits(network: Certified) -> Iterator[tuple[str, Box]]:
    """Under each letter, from two corners and from a reachable state for each cascade state."""
    orbits = network.orbits
    starts = [point(dict.fromkeys(orbits.order, Fraction(corner))) for corner in (-1, 1)]
    starts += [orbits.after(word) for word in access_words(network.cascade).values()]
    for letter in network.model.letters:
        yield from ((letter, orbits.limit(start, letter)) for start in starts)


def orbits_converge(networks: PaperNetworks) -> str:
    count = sum(len(list(_limits(network))) for network in networks.sampled())
    return (
        f"Each of {count} orbits, under every letter, enters a box that is mapped into itself and "
        f"on which each neuron contracts or is constant. The networks: {', '.join(SAMPLED)}."
    )


def _inputs_of_neurons(model: Model, box: Box, letter: str) -> dict[str, Interval]:
    """Encloses each neuron's v: all of its sum but its own recurrent term."""
    values = {**box, **dict(zip(model.inputs, model.alphabet[letter], strict=True))}
    inputs = {}
    for unit in model.weighted_step:
        if (x := unit.name.removesuffix("'")) in model.state:
            others = replace(unit, activation="linear", weights={**unit.weights, x: Fraction(0)})
            inputs[x] = enclose_unit(others, values, PRECISION)
        values[unit.name] = enclose_unit(unit, values, PRECISION)
    return inputs


def limits_are_fixpoints(networks: PaperNetworks) -> str:
    count = 0
    for network in networks.sampled():
        orbits = network.orbits
        distinct = {(letter, orbits.digits(box)): box for letter, box in _limits(network)}
        for (letter, _), limit in distinct.items():
            for x, inputs in _inputs_of_neurons(network.model, limit, letter).items():
                # A fixpoint moves monotonically with v, so the two ends of v bracket it.
                ends = [
                    end
                    for v in set(inputs)
                    for fixpoint in neuron.fixpoints(orbits.weights[x], v, digits=20)
                    if fixpoint.digit == orbits.digit(limit, x)
                    for end in (fixpoint.low, fixpoint.high)
                ]
                require(
                    ends and meet({x: (min(ends), max(ends))}, limit),
                    f"{network.name}: under {letter}, the limit of {x} is no fixpoint.",
                )
        count += len(distinct)
    return (
        f"At the {count} distinct limits, each neuron's enclosure meets that of a fixpoint of "
        "tanh(wx + v), solved apart from the orbit with v taken at the limit."
    )


def a_falling_activation_alternates(networks: PaperNetworks) -> str:
    model, specification = networks.model("even-length"), networks.specification("even-length")
    theorem = proof("even-length", model, specification, None).theorem
    require(
        theorem and theorem.margin and specification.next == ((1,), (0,)),
        "even-length is not shown to alternate.",
    )
    return (
        f"With α = −tanh, w = {-structure(model).weights['x']} and u = 0, a certificate shows that "
        "x changes sign at every step and stays away from 0 (even-length)."
    )


def a_flat_piece_lets_the_state_wander(_: PaperNetworks) -> str:
    k = sympy.Symbol("k", integer=True, nonnegative=True)
    # x is 0 at even squares and 1/2 at odd ones, and moves by at most π/2 times the step in √n.
    x = sympy.sin(sympy.pi * PHASE / 2) ** 2 / 2
    require_limit(PHASE.subs(TIME, TIME + 1) - PHASE, TIME, sympy.oo, 0)
    for root, value in ((2 * k, 0), (2 * k + 1, sympy.Rational(1, 2))):
        at_square = x.subs(TIME, root**2).rewrite(sympy.cos).expand()
        require_equal(at_square, value, f"x = {value} at n = ({root})²")
    return (
        "Let α clip to [−1, 1], w = 1, and u be the differences of x = sin²(π√n/2)/2. The steps "
        "of √n tend to 0, and u with them, yet x is 0 at each even square and 1/2 at each odd one."
    )


CLAIMS = (
    Claim(
        name="Proposition 4",
        statement="Under a repeated input, the state of an RNC₊ converges.",
        status=Status.HOLDS,
        method=Method.INSTANCES,
        reach="These orbits only. The general statement has a written proof, in which a corrected "
        "Lemma 3 takes the place of the original.",
        checks=(orbits_converge,),
    ),
    Claim(
        name="Proposition 5",
        statement="Each neuron's limit is a fixpoint for the input that the earlier limits give.",
        status=Status.HOLDS,
        method=Method.INSTANCES,
        reach="These orbits only. The general statement rests on the paper's proof.",
        checks=(limits_are_fixpoints,),
    ),
    Claim(
        name="Lemma 3",
        statement="For bounded, monotone, Lipschitz α, x′ = α(wx + u) converges whenever u does.",
        status=Status.FAILS,
        method=Method.INSTANCES,
        reach="Either counterexample refutes it; the second is symbolic, and has a rising α. It "
        "holds for tanh, which is all that the paper needs, by a written proof.",
        counterexample=(a_falling_activation_alternates, a_flat_piece_lets_the_state_wander),
    ),
)
