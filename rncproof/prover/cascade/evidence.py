"""Writes the `cascade` of a certificate, with pivots and narrow fixpoint boxes from Arb."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

from flint import arb, ctx

from rncproof.automata.algebra import explore, identity_letters, minimise
from rncproof.automata.moore import Moore
from rncproof.certificate.evidence import (
    Bounds,
    Cascade,
    CascadeState,
    bounds_of,
    ends_of,
    intervals_of,
)
from rncproof.errors import UndecidedError
from rncproof.exact import quoted
from rncproof.network.curves import CURVES
from rncproof.network.domains.intervals import Intervals
from rncproof.network.dynamics import point
from rncproof.network.margins import Labeller
from rncproof.network.model import Interval, Model
from rncproof.network.runs import Stepper, enclose_unit
from rncproof.network.structure import Structure, from_tanh
from rncproof.neuron import ball, pivot
from rncproof.prover.cascade.tables import CascadeTables, Fixpoint, NoCascadeError
from rncproof.prover.decide import Proof, Solver
from rncproof.prover.problem import LEAST_MARGIN, FoundInvariant, written_bounds
from rncproof.prover.scheduling.schedule import (
    SECOND,
    Clock,
    OutOfTimeError,
    Work,
    search_arithmetic,
    within,
)

_TRIED_LETTERS = 8
_PRECISIONS = (64, 96, 128, 192, 256, 512)
_TWO_STEP_PRECISION, _MOST_NARROWINGS = 128, 2000
_NARROW = Fraction(1, 10**13)


def attach_cascade(solver: Solver, proof: Proof) -> Work[tuple[Proof, int, Cascade]]:
    """The proof that carries the cascade, the precision that this needs, and the cascade."""
    if solver.structure.order is None:
        raise NoCascadeError(f"the network is no cascade, since {solver.structure.reason}")
    if not isinstance(automaton := proof.automaton, Moore):
        raise NoCascadeError("only an automaton can be its image")
    named = [proof.identity] if proof.identity else []
    letters = list(dict.fromkeys([*named, *solver.options.identities]))
    letters = letters or list(identity_letters(automaton))
    if not letters and None in automaton.output:
        letters = list(automaton.letters)
    failure = NoCascadeError("the automaton has no identity letter")
    for letter in letters[:_TRIED_LETTERS]:
        try:
            tables = yield from solver.tables(letter)
            carrier, image = replace(proof, identity=letter), automaton
            if tables.homomorphism(automaton) is None and None in automaton.output:
                extracted = yield from _prove_extracted(solver, automaton, proof, letter)
                carrier, image = extracted or (carrier, image)
            if (maps_to := tables.homomorphism(image)) is None:
                raise NoCascadeError(
                    f"the tables for {quoted(letter)} do not map onto the automaton"
                )
            return carrier, *(yield from _cascade_of(tables, maps_to))
        except NoCascadeError as error:
            failure = error
    raise failure


def _prove_extracted(
    solver: Solver, specification: Moore, proof: Proof, identity: str
) -> Work[tuple[Proof, Moore] | None]:
    """The network need not keep apart the states in which a specification asks for no output."""
    extracted = yield from solver.limit_automaton(identity)
    if extracted is None or not _agrees(extracted, specification, solver.options.ignore_empty):
        return None
    found = yield from within(5 * SECOND, solver.decide(extracted, proof.noise))
    if isinstance(found, FoundInvariant) and found.max_length is None:
        return Proof(extracted, found, proof.noise, identity), extracted
    return None


def _agrees(automaton: Moore, specification: Moore, ignore_empty: bool) -> bool:
    def successors(pair: tuple[int, int]) -> Iterable[tuple[int, int]]:
        return zip(automaton.next[pair[0]], specification.next[pair[1]], strict=True)

    start = automaton.initial, specification.initial
    pairs = explore(successors(start) if ignore_empty else [start], successors)
    return all(specification.output[q] in (None, automaton.output[p]) for (p, q), _ in pairs)


def unproved_cascade(model: Model, shape: Structure, letter: str) -> tuple[Cascade, Moore]:
    """The cascade, and its minimal automaton. A fixpoint on a tie has the output None."""
    clock = Clock()
    with search_arithmetic():
        try:
            tables = CascadeTables(model, shape, letter)
            clock.finish(tables.build())
            automaton = minimise(tables.machine(Labeller(model)(tables.limits(), LEAST_MARGIN)))
            maps_to = tables.homomorphism(automaton)
            assert maps_to is not None, "a machine maps onto its minimal one"
            _, cascade = clock.finish(_cascade_of(tables, maps_to))
        except NoCascadeError as error:
            raise UndecidedError(f"no cascade: {error}") from None
        except OutOfTimeError:
            raise UndecidedError("no cascade: the time ran out") from None
    return cascade, automaton


def _upper_end(
    w: Fraction, v: Fraction, bracket: Interval, guess: float, precision: int
) -> Fraction:
    """A decimal x just above the fixpoint in `bracket`, with room for the checker's rounding.

    It solves tanh(wx + v) = x − 8·2⁻ᵖ by Newton's method, and bisects when that leaves the bracket.
    """
    with ctx.workprec(precision + 32):
        slack, weight, offset = arb(2) ** (3 - precision), ball(w), ball(v)
        low, high = ball(bracket[0]).mid(), ball(bracket[1]).mid() + 2 * slack
        x = arb(guess)
        for _ in range(4 * precision):
            image = (weight * x + offset).tanh().mid()
            excess = (image - x + slack).mid()
            if abs(excess) < slack / 16:
                break
            low, high = (x, high) if excess > 0 else (low, x)
            x = (x + excess / (1 - weight * (1 - image * image))).mid()
            if not low < x < high:
                x = ((low + high) / 2).mid()
        mantissa, exponent = x.man_exp()
    scale = 10 ** math.ceil(precision * math.log10(2))
    return min(
        Fraction(math.ceil(int(mantissa) * Fraction(2) ** int(exponent) * scale), scale),
        Fraction(1),
    )


class StepEnclosures:
    """Encloses the values of a cascade's step on one letter, neuron by neuron.

    A curve that is not exact gets `room` on each side, for the checker's rounding.
    """

    def __init__(self, model: Model, letter: str, precision: int, room: Fraction = Fraction(0)):
        self._units = {unit.name: unit for unit in model.weighted_step}
        self._precision, self._room = precision, room
        self.values = dict(zip(model.inputs, point(model.midpoint(letter)), strict=True))

    def hold(self, neuron: str, ends: Interval) -> None:
        """The neuron lies between these ends, before the step and after it."""
        self.values[neuron] = self.values[neuron + "'"] = ends

    def input_of(self, neuron: str) -> Interval:
        """The v in tanh(wx + v), once the earlier neurons are held."""
        unit = self._units[neuron + "'"]
        others = {source: weight for source, weight in unit.weights.items() if source != neuron}
        pending = [replace(unit, activation="linear", weights=others)]
        while True:
            if missing := [source for source in pending[-1].sources if source not in self.values]:
                pending.append(self._units[missing[0]])
                continue
            ready = pending.pop()
            low, high = enclose_unit(ready, self.values, self._precision)
            if CURVES[ready.activation].shape != "exact" and (low or high):
                low, high = low - self._room, high + self._room
            if not pending:
                return low, high
            self.values[ready.name] = low, high


def _fixpoint_box(tables: CascadeTables, state: Fixpoint, precision: int) -> list[Interval]:
    """Encloses a cascade state's fixpoint in a box that maps into itself."""
    names, weights = tables.model.coordinates, tables.structure.tanh_weights
    step = StepEnclosures(tables.model, tables.identity, precision, Fraction(2, 1 << precision))
    for name in tables.structure.order or ():
        i, (low, high) = names.index(name), step.input_of(name)
        top, bottom = Fraction(state.trap[2 * i]), -Fraction(state.trap[2 * i + 1])
        guess = float(state.limit[i])
        if not (low == high == 0 and bottom <= 0 <= top):
            low = -_upper_end(weights[name], -low, (-top, -bottom), -guess, precision)
            high = _upper_end(weights[name], high, (bottom, top), guess, precision)
        step.hold(name, (low, high))
    return [step.values[name] for name in names]


def trap_of(state: Fixpoint) -> list[Interval]:
    return list(intervals_of(written_bounds(state.trap)))


def narrowed_trap(tables: CascadeTables, state: Fixpoint) -> list[Interval]:
    """With two steps in a period. Each image of a trap is one too, and so with a little room."""
    stepper, trap = Stepper(tables.model, _TWO_STEP_PRECISION), trap_of(state)
    box, scale = trap, 10**18
    for _ in range(_MOST_NARROWINGS):
        image = stepper.after(Intervals.of(box), [tables.identity] * 2).fractions()
        box = [
            (
                max(least, Fraction(math.floor(low * scale) - 1, scale)),
                min(most, Fraction(math.ceil(high * scale) + 1, scale)),
            )
            for (low, high), (least, most) in zip(image, trap, strict=True)
        ]
        if max(high - low for low, high in box) <= _NARROW:
            break
    return box


def _fixpoint_boxes(tables: CascadeTables) -> Work[tuple[int, list[list[Interval]]]]:
    """A box widens from neuron to neuron, so a long cascade needs more bits."""
    if tables.structure.period == 2:
        narrowed = []
        for state in tables.states:
            narrowed.append(narrowed_trap(tables, state))
            yield 3000 * len(state.digits)
        return _TWO_STEP_PRECISION, narrowed
    for precision in _PRECISIONS:
        boxes = []
        for state in tables.states:
            boxes.append(_fixpoint_box(tables, state, precision))
            yield 300 * len(state.digits)
            if precision != _PRECISIONS[-1] and max(h - l for l, h in boxes[-1]) > _NARROW:  # noqa: E741
                break
        else:
            break
    return precision, boxes


def _cascade_of(tables: CascadeTables, maps_to: list[int]) -> Work[tuple[int, Cascade]]:
    """The precision that the checker needs for it, and the cascade."""
    precision, fixpoints = yield from _fixpoint_boxes(tables)
    letters, shape = tables.model.letters, tables.structure
    pivots = {name: pivot(w, 20) for name, w in shape.tanh_weights.items()}

    def written(box: Sequence[Interval]) -> Bounds:
        named = zip(tables.model.coordinates, box, strict=True)
        return bounds_of(from_tanh(shape, name, ends) for name, ends in named)

    return precision, Cascade(
        identity=tables.identity,
        order=tuple(tables.structure.order or ()),
        pivots={name: None if ends is None else ends_of(ends) for name, ends in pivots.items()},
        settle=tables.first_settle,
        period=shape.period,
        states=tuple(
            CascadeState(
                digits=state.digits,
                fixpoint=written(fixpoint),
                trap=written(trap_of(state)),
                next={letter: to for letter, (to, _) in zip(letters, state.next, strict=True)},
                settle={letter: n for letter, (_, n) in zip(letters, state.next, strict=True)},
                maps_to=image,
            )
            for state, fixpoint, image in zip(tables.states, fixpoints, maps_to, strict=True)
        ),
    )
