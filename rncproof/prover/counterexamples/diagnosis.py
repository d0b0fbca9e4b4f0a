"""Names the neuron that forgets in a counterexample, where the tipping points show one."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from rncproof.network.arrays import Floats, to_float
from rncproof.network.evaluate.enclosure import enclose_unit
from rncproof.network.model import Model
from rncproof.network.structure import Structure
from rncproof.neuron import tipping_point
from rncproof.prover.extraction.oracle import Oracle
from rncproof.prover.scheduling.schedule import Work
from rncproof.words import Power, Word, format_word, steps


def diagnose(model: Model, structure: Structure, word: Word, wanted: str | None) -> Work[list[str]]:
    """A neuron is at fault if it outlasts two steps of the word's longest power but ends up past
    a tipping point, and holding it still during that power gives the wanted output."""
    powers = [(item.count, i, item) for i, item in enumerate(word) if isinstance(item, Power)]
    if not structure.is_rnc_plus or not powers or max(powers)[0] < 3:
        return []
    count, place, power = max(powers)
    oracle = Oracle(model, list(steps(word)))
    head, tail = (oracle.moves(list(steps(part))) for part in (word[:place], word[place + 1 :]))
    move = np.array(oracle.moves([replace(power, count=1)]))
    before = yield from oracle.after(oracle.dynamics.start, head)

    early = yield from oracle.after(before, 2 * move.tolist())

    # Row i holds neuron i still; the last row holds none.
    held = np.eye(before.size + 1, before.size, dtype=bool)
    points = np.repeat(before, len(held), axis=0)
    for step in range(count):
        points = np.where(held, before, oracle.dynamics.step(points, move))
        if step % 256 == 0:
            yield 256 * oracle.dynamics.work(len(points))
    outputs = yield from oracle.outputs(points, tail)

    for name in structure.order or ():
        i, w = model.coordinates.index(name), structure.weights[name]
        if outputs[i] != wanted or (tip := tipping_point(w, 20)) is None:
            continue
        side = 1 if before[0, i] > 0 else -1
        drive, limit = _input_of(model, name, points[-1], power), -side * to_float(tip[0])
        if side * early[0, i] > 0 and side * drive < side * limit:
            places = next((n for n in range(4, 16) if f"{drive:.{n}f}" != f"{limit:.{n}f}"), 16)
            return [
                f"Neuron {name} forgets: on {format_word((Power(power.letter),))} its input is "
                f"{drive:.{places}f}, past the tipping point {limit:.{places}f} "
                f"for weight {to_float(w):.5g}."
            ]
    return []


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
