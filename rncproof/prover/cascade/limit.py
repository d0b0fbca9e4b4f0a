"""The limit of a state of a cascade under a repeated letter, enclosed rigorously.

A neuron's step rises with its state x and its input v. So if v stays within [a, b], the orbit of
x in [l, h] stays between that of l under a and that of h under b, and both of those are monotone.
If they tend to fixpoints with one digit, that is the digit of the limit. The limits of the earlier
neurons then give v, and v and the digit give the limit.
"""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from rncproof.errors import UndecidedError
from rncproof.network.arrays import to_float
from rncproof.network.domains.intervals import Intervals
from rncproof.network.model import Interval, Model
from rncproof.network.runs import Stepper
from rncproof.network.structure import Structure, as_tanh, from_tanh, to_tanh
from rncproof.neuron import Fixpoint, attractor
from rncproof.prover.cascade.evidence import StepEnclosures, narrowed_trap, trap_of
from rncproof.prover.cascade.tables import CascadeTables, NoCascadeError
from rncproof.prover.scheduling.schedule import Clock

PRECISION = 256
_DIGITS = 60
_MOST_STEPS = 1 << 16

Box = Mapping[str, Interval]


def limit_of(model: Model, shape: Structure, box: Box, letter: str) -> dict[str, Fixpoint]:
    """The one limit of all states in the box, with the neurons in cascade order."""
    rescaled = {name: to_tanh(shape, name, ends) for name, ends in box.items()}
    if shape.period == 2:
        found = _limit_of_two_steps(CascadeTables(model, shape, letter), rescaled)
    else:
        found = _limit_of_one_step(as_tanh(model, shape), shape, rescaled, letter)
    return {
        name: Fixpoint(*from_tanh(shape, name, (point.low, point.high)), point.digit)
        for name, point in found.items()
    }


def _limit_of_two_steps(tables: CascadeTables, box: Box) -> dict[str, Fixpoint]:
    """Floats find the trap, and intervals confirm that the box enters it and cannot leave."""
    names, stepper = tables.model.coordinates, Stepper(tables.model, PRECISION)
    bounds = np.array([[to_float(end) for x in names for end in (box[x][1], -box[x][0])]])
    try:
        [(number, count)] = Clock().finish(tables.settle(bounds))
    except NoCascadeError as error:
        raise UndecidedError(str(error)) from None
    state = tables.states[number]
    trap = trap_of(state)
    for start, steps in ((stepper.box(box), count), (Intervals.of(trap), 2)):
        image = stepper.after(start, [tables.identity] * steps).fractions()
        if any(low < a or high > b for (low, high), (a, b) in zip(image, trap, strict=True)):
            raise UndecidedError("intervals do not confirm the limit that floats have found")
    points = zip(narrowed_trap(tables, state), state.digits, strict=True)
    found = {
        name: Fixpoint(*ends, digit) for name, (ends, digit) in zip(names, points, strict=True)
    }
    return {name: found[name] for name in tables.structure.order or ()}


def _limit_of_one_step(
    model: Model, shape: Structure, box: Box, letter: str
) -> dict[str, Fixpoint]:
    stepper = Stepper(model, PRECISION)
    state, steps = stepper.box(box), 0
    while isinstance(found := _limit(model, shape, stepper.intervals(state), letter), str):
        if steps >= _MOST_STEPS:
            raise UndecidedError(
                f"after {steps:,} steps the digit of {found} is still open: the neuron may be at a "
                "tipping point, or tend to an unstable fixpoint"
            )
        more = max(steps, 1)
        state = stepper.after(state, [letter] * more)
        steps += more
    return found


def _limit(model: Model, shape: Structure, box: Box, letter: str) -> dict[str, Fixpoint] | str:
    """The limit, or the first neuron whose digit this box leaves open."""
    # Enclosures of each value from now on, and in the limit.
    always, finally_ = (StepEnclosures(model, letter, PRECISION) for _ in range(2))
    limit, weights = {}, shape.tanh_weights
    for name in shape.order or ():
        w, (low, high) = weights[name], box[name]
        least, most = _attractors(w, always.input_of(name), box[name])
        if least.digit != most.digit:
            return name
        always.hold(name, (min(low, least.low), max(high, most.high)))
        below, above = _attractors(w, finally_.input_of(name), box[name])
        limit[name] = Fixpoint(max(below.low, least.low), min(above.high, most.high), least.digit)
        finally_.hold(name, (limit[name].low, limit[name].high))
    return limit


def _attractors(w: Fraction, v: Interval, x: Interval) -> tuple[Fixpoint, Fixpoint]:
    return attractor(w, v[0], x[0], _DIGITS), attractor(w, v[1], x[1], _DIGITS)
