"""A plain evaluation of a model, which shares no code with the importers."""

import math
import random
from pathlib import Path

from rncproof.network.model import Argmax, Bits, GateUnit

ROOT = Path(__file__).resolve().parents[2]
EXPORTS = ROOT / "tests/data/exports"

ACTIVATIONS = {
    "tanh": math.tanh,
    "sigmoid": lambda x: (1 + math.tanh(x / 2)) / 2,
    "relu": lambda x: max(x, 0),
    "linear": lambda x: x,
}
GATES = {"product": lambda a, b: a * b, "mix": lambda z, a, b: z * a + (1 - z) * b}


def evaluate(units, values):
    for unit in units:
        if isinstance(unit, GateUnit):
            values[unit.name] = GATES[unit.kind](*(values[x] for x in unit.operands))
            continue
        total = float(unit.bias) + sum(float(w) * values[x] for x, w in unit.weights.items())
        values[unit.name] = ACTIVATIONS[unit.activation](total)
    return values


def logits(model, word):
    state = {name: float(value) for name, value in model.state.items()}
    for vector in (*model.prefix, *(model.midpoint(str(x)) for x in word), *model.suffix):
        values = evaluate(model.step, state | dict(zip(model.inputs, vector, strict=True)))
        state = {name: values[name + "'"] for name in state}
    values, output = evaluate(model.readout, state), model.output
    if isinstance(output, Argmax):
        return [values[name] for name in output.units.values()]
    return [values[name] for name in (output.units if isinstance(output, Bits) else [output.value])]


def words(letters, seed=0, lengths=(1, 2, 6, 11)):
    generator = random.Random(seed)
    return [generator.choices(letters, k=length) for length in lengths]


def parts(model):
    """All that a proof depends on."""
    return model.alphabet, model.state, model.step, model.readout, model.output
