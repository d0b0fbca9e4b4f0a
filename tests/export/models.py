"""Random models with every feature of the format, and their meaning, unit by unit."""

import math
from fractions import Fraction

from rncproof.network.model import Argmax, Bits, GateUnit, Model, Thresholds, Unit
from rncproof.network.model import units as spelt_out

FUNCTIONS = {
    "tanh": math.tanh,
    "sigmoid": lambda x: (1 + math.tanh(x / 2)) / 2,
    "relu": lambda x: max(x, 0.0),
    "linear": lambda x: x,
}
GATES = {"product": lambda a, b: a * b, "mix": lambda z, a, b: z * a + (1 - z) * b}
OTHER_CURVES = {
    "erf": math.erf,
    "exp": math.exp,
    "softplus": lambda x: math.log1p(math.exp(x)),
    "rsqrt": lambda x: x**-0.5,
    "square": lambda x: x * x,
}


def random_model(rng, gated=False):
    def number():
        return Fraction(rng.randint(-999, 999), 701)

    def units(names, readable):
        made = []
        for name in names:
            sources = rng.sample(readable, rng.randint(0, min(len(readable), 4)))
            weights = {source: number() * (rng.random() < 0.9) for source in sources}
            biases = tuple(number() for _ in range(rng.choice([0, 1, 1, 3])))
            made.append(Unit(name, rng.choice(list(FUNCTIONS)), biases, weights))
            if gated and rng.random() < 0.5:
                kind, count = rng.choice([("product", 2), ("mix", 3)])
                made[-1] = GateUnit(name, kind, tuple(rng.choices(readable, k=count)))
            readable = [*readable, name]
        return tuple(made)

    def vectors():
        return tuple(tuple(number() for _ in inputs) for _ in range(rng.choice([0, 0, 1, 3])))

    inputs = [f"u{i}" for i in range(rng.randint(0, 3))]
    states = [f"x{i}" for i in range(rng.randint(1, 4))]
    step = [x + "'" for x in states] + [f"h{i}" for i in range(rng.randint(0, 4))]
    rng.shuffle(step)
    readout = [f"y{i}" for i in range(rng.randint(0, 4))]
    read = rng.choices(states + readout, k=rng.randint(1, 3))
    cuts = tuple(sorted({number() for _ in range(rng.randint(0, 3))}))
    return Model(
        inputs=tuple(inputs),
        alphabet={
            letter: tuple(tuple(sorted((number(), number()))) for _ in inputs)
            for letter in "abc"[: rng.randint(1, 3)]
        },
        state={x: number() for x in states},
        step=units(step, inputs + states),
        readout=units(readout, states),
        output=rng.choice(
            [
                Thresholds(read[0], cuts, tuple(rng.choices("lmn", k=len(cuts) + 1))),
                Argmax({f"label {i}": name for i, name in enumerate(read)}),
                Bits(tuple(read)),
            ]
        ),
        prefix=vectors(),
        suffix=vectors(),
    )


def values_after(model, vectors):
    """What the output reads after these inputs, in plain floats."""

    def evaluate(layers, values):
        for unit in spelt_out(layers):
            if isinstance(unit, GateUnit):
                values[unit.name] = GATES[unit.kind](*(float(values[x]) for x in unit.operands))
                continue
            total = unit.bias + sum(w * values[source] for source, w in unit.weights.items())
            values[unit.name] = FUNCTIONS[unit.activation](float(total))
        return values

    state = dict(model.state)
    for vector in (*model.prefix, *vectors, *model.suffix):
        values = evaluate(model.step, state | dict(zip(model.inputs, vector, strict=True)))
        state = {x: values[x + "'"] for x in state}
    values = evaluate(model.readout, state)
    match model.output:
        case Thresholds(name):
            names = [name]
        case Argmax(units):
            names = units.values()
        case Bits(names):
            pass
    return [float(values[name]) for name in names]
