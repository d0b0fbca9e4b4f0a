"""Writes the `cascade` of a certificate, with pivots and narrow fixpoint boxes from Arb."""

import math
from dataclasses import replace
from fractions import Fraction

from flint import arb, ctx, fmpq

from rncproof.certificate.cascade import Cascade, CascadeState
from rncproof.certificate.numerals import bounds_of, ends_of
from rncproof.network.evaluate.enclosure import enclose_unit
from rncproof.network.model import Interval, Unit
from rncproof.network.operators import ACTIVATIONS
from rncproof.neuron import pivot
from rncproof.prover.cascade.tables import CascadeTables, Fixpoint
from rncproof.prover.invariants.writing import written_bounds
from rncproof.prover.scheduling.schedule import Work

_PRECISIONS = (64, 96, 128, 192, 256, 512)
_NARROW = Fraction(1, 10**13)


def _ball(number: Fraction) -> arb:
    return arb(fmpq(number.numerator, number.denominator))


def _upper_end(
    w: Fraction, v: Fraction, bracket: Interval, guess: float, precision: int
) -> Fraction:
    """A decimal x just above the fixpoint in `bracket`, with room for the checker's rounding.

    It solves tanh(wx + v) = x − 8·2⁻ᵖ by Newton's method, and bisects when that leaves the bracket.
    """
    with ctx.workprec(precision + 32):
        slack, weight, offset = arb(2) ** (3 - precision), _ball(w), _ball(v)
        low, high = _ball(bracket[0]).mid(), _ball(bracket[1]).mid() + 2 * slack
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


class _FixpointBox:
    """Encloses a cascade state's fixpoint neuron by neuron, in a box that maps into itself."""

    def __init__(self, tables: CascadeTables, state: Fixpoint, precision: int):
        model = tables.model
        self._units = {unit.name: unit for unit in model.weighted_step}
        self._precision = precision
        idle = zip(model.inputs, model.midpoint(tables.identity), strict=True)
        self._values = {name: (value, value) for name, value in idle}
        for name in tables.structure.order or ():
            i = model.coordinates.index(name)
            unit, w = self._units[name + "'"], tables.structure.weights[name]
            others = {source: weight for source, weight in unit.weights.items() if source != name}
            low, high = self._enclose(replace(unit, activation="linear", weights=others))
            top, bottom = Fraction(state.trap[2 * i]), -Fraction(state.trap[2 * i + 1])
            guess = float(state.limit[i])
            if low == high == 0 and bottom <= 0 <= top:
                ends = low, high
            else:
                ends = (
                    -_upper_end(w, -low, (-top, -bottom), -guess, precision),
                    _upper_end(w, high, (bottom, top), guess, precision),
                )
            self._values[name] = self._values[name + "'"] = ends
        self.intervals = [self._values[name] for name in model.coordinates]

    def _enclose(self, unit: Unit) -> Interval:
        pending = [unit]
        while True:
            missing = [s for s, w in pending[-1].weights.items() if w and s not in self._values]
            if missing:
                pending.append(self._units[missing[0]])
                continue
            ready = pending.pop()
            low, high = enclose_unit(ready, self._values, self._precision)
            if ACTIVATIONS[ready.activation].rounds and (low or high):
                room = Fraction(2, 1 << self._precision)
                low, high = low - room, high + room
            if not pending:
                return low, high
            self._values[ready.name] = low, high


def _fixpoint_boxes(tables: CascadeTables) -> Work[tuple[int, list[list[Interval]]]]:
    """A box widens from neuron to neuron, so a long cascade needs more bits."""
    for precision in _PRECISIONS:
        boxes = []
        for state in tables.states:
            boxes.append(_FixpointBox(tables, state, precision).intervals)
            yield 300 * len(state.digits)
            if precision != _PRECISIONS[-1] and max(h - l for l, h in boxes[-1]) > _NARROW:  # noqa: E741
                break
        else:
            break
    return precision, boxes


def cascade_of(tables: CascadeTables, maps_to: list[int]) -> Work[tuple[int, Cascade]]:
    """The precision that the checker needs for it, and the cascade."""
    precision, fixpoints = yield from _fixpoint_boxes(tables)
    letters = tables.model.letters
    pivots = {name: pivot(w, 20) for name, w in tables.structure.weights.items()}
    return precision, Cascade(
        identity=tables.identity,
        order=tuple(tables.structure.order or ()),
        pivots={name: None if ends is None else ends_of(ends) for name, ends in pivots.items()},
        settle=tables.first_settle,
        states=tuple(
            CascadeState(
                digits=state.digits,
                fixpoint=bounds_of(fixpoint),
                trap=written_bounds(state.trap),
                next={letter: to for letter, (to, _) in zip(letters, state.next, strict=True)},
                settle={letter: n for letter, (_, n) in zip(letters, state.next, strict=True)},
                maps_to=image,
            )
            for state, fixpoint, image in zip(tables.states, fixpoints, maps_to, strict=True)
        ),
    )
