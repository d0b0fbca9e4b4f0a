"""A plain evaluation of a model, which shares no code with the importers."""

import math
import random
from pathlib import Path

from rncproof.network.model import Argmax, Bits, GateUnit, units

ROOT = Path(__file__).resolve().parents[2]
EXPORTS = ROOT / "tests/data/exports"

ACTIVATIONS = {
    "tanh": math.tanh,
    "sigmoid": lambda x: (1 + math.tanh(x / 2)) / 2,
    "relu": lambda x: max(x, 0),
    "linear": lambda x: x,
    "erf": math.erf,
    "exp": math.exp,
    "softplus": lambda x: max(x, 0) + math.log1p(math.exp(-abs(x))),
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "square": lambda x: x * x,
}
GATES = {"product": lambda a, b: a * b, "mix": lambda z, a, b: z * a + (1 - z) * b}


def in_floats(layers):
    return [
        unit
        if isinstance(unit, GateUnit)
        else (unit.name, unit.activation, float(unit.bias), [*map(in_float, unit.weights.items())])
        for unit in units(layers)
    ]


def in_float(term):
    return term[0], float(term[1])


def evaluate(spelled, values):
    for unit in spelled:
        if isinstance(unit, GateUnit):
            values[unit.name] = GATES[unit.kind](*(values[x] for x in unit.operands))
        else:
            name, activation, bias, terms = unit
            values[name] = ACTIVATIONS[activation](bias + sum(w * values[x] for x, w in terms))
    return values


def logits(model, word):
    state, step = {name: float(value) for name, value in model.state.items()}, in_floats(model.step)
    for vector in (*model.prefix, *(model.midpoint(str(x)) for x in word), *model.suffix):
        values = evaluate(step, state | dict(zip(model.inputs, map(float, vector), strict=True)))
        state = {name: values[name + "'"] for name in state}
    values, output = evaluate(in_floats(model.readout), state), model.output
    if isinstance(output, Argmax):
        return [values[name] for name in output.units.values()]
    return [values[name] for name in (output.units if isinstance(output, Bits) else [output.value])]


def named_units(layers):
    return {unit.name: unit for unit in units(layers)}


def words(letters, seed=0, lengths=(1, 2, 6, 11)):
    generator = random.Random(seed)
    return [generator.choices(letters, k=length) for length in lengths]


def parts(model):
    """All that a proof depends on, whatever the layers and the order of a bias's summands."""
    described = {
        name: unit
        if isinstance(unit, GateUnit)
        else (unit.activation, sorted(filter(None, unit.biases)), dict(unit.weights))
        for name, unit in named_units((*model.step, *model.readout)).items()
    }
    return model.alphabet, model.state, model.coordinates, described, model.output
