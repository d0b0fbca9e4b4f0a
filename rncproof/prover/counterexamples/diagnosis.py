"""Says why a counterexample is wrong, where one neuron or gate shows it."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from rncproof.certificate.causes import Cause, PastTippingPoint
from rncproof.network.arrays import Floats, to_float
from rncproof.network.evaluate.enclosure import enclose_unit
from rncproof.network.model import Model
from rncproof.network.structure import Structure, structure
from rncproof.neuron import tipping_point
from rncproof.prover.counterexamples.drift import find_drift
from rncproof.prover.counterexamples.repetition import Repetition
from rncproof.prover.scheduling.arithmetic import search_arithmetic
from rncproof.prover.scheduling.schedule import Clock, Work
from rncproof.words import Power, Word


def cause_of(model: Model, word: Word, wanted: str | None) -> Cause | None:
    """Why the network does not give `wanted` on the word, if a simple experiment shows it."""
    with search_arithmetic():
        return Clock(float("inf")).finish(diagnose(model, structure(model), word, wanted))


def diagnose(model: Model, shape: Structure, word: Word, wanted: str | None) -> Work[Cause | None]:
    if (repetition := Repetition.longest_in(model, word)) is None:
        return None
    if shape.is_rnc_plus:
        return (yield from _tipped_neuron(repetition, shape, wanted))
    return None if wanted is None else (yield from find_drift(repetition, wanted))


def _tipped_neuron(
    repetition: Repetition, shape: Structure, wanted: str | None
) -> Work[PastTippingPoint | None]:
    """A neuron is at fault if it outlasts two steps of the word's longest power but ends up past
    a tipping point, and holding it still during that power gives the wanted output."""
    if len(repetition.block) > 1:
        return None
    model, power = repetition.oracle.model, repetition.oracle.powers[repetition.block[0]]
    before, early = (yield from repetition.after(0)), (yield from repetition.after(2))
    # Row i holds neuron i still; the last row holds none.
    held = np.eye(before.size + 1, before.size, dtype=bool)
    points = yield from repetition.holding(before, held, repetition.count)
    outputs = yield from repetition.outputs(points)
    for name in shape.order or ():
        i, w = model.coordinates.index(name), shape.weights[name]
        if outputs[i] != wanted or (tip := tipping_point(w, 20)) is None:
            continue
        side = 1 if before[0, i] > 0 else -1
        drive, limit = _input_of(model, name, points[-1], power), -side * to_float(tip[0])
        if side * early[0, i] > 0 and side * drive < side * limit:
            return PastTippingPoint(name, (Power(power.letter),), drive, limit, to_float(w))
    return None


def _input_of(model: Model, name: str, state: Floats, power: Power) -> float:
    """v in tanh(wx + v), at this state and letter."""
    numbers = dict(zip(model.coordinates, map(Fraction, state.tolist()), strict=True))
    numbers.update(zip(model.inputs, power.input or model.midpoint(power.letter), strict=True))
    values = {source: (number, number) for source, number in numbers.items()}
    for unit in model.weighted_step:
        if unit.name == name + "'":
            break
        values[unit.name] = enclose_unit(unit, values, 64)
    values[name] = Fraction(0), Fraction(0)
    return to_float(enclose_unit(replace(unit, activation="linear"), values, 64)[0])
