"""Random models with every feature of the format, and their meaning, unit by unit."""

from fractions import Fraction

import mpmath
import numpy as np

from rncproof.network.model import (
    Argmax,
    Bits,
    GateLayer,
    GateUnit,
    Layer,
    Model,
    Thresholds,
    Unit,
    units,
)
from rncproof.network.tensors import Tensor

TRUE_CURVES = {
    "tanh": mpmath.tanh,
    "sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)),
    "relu": lambda x: max(x, 0),
    "linear": lambda x: x,
    "erf": mpmath.erf,
    "exp": mpmath.exp,
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
    "rsqrt": lambda x: 1 / mpmath.sqrt(x),
    "square": lambda x: x * x,
}
GATES = {"product": lambda a, b: a * b, "mix": lambda z, a, b: z * a + (1 - z) * b}


def random_model(rng, gated=False):
    def number():
        return Fraction(rng.randint(-999, 999), 701)

    def some_units(names, readable):
        made = []
        for name in names:
            sources = rng.sample(readable, rng.randint(0, min(len(readable), 4)))
            weights = {source: number() * (rng.random() < 0.9) for source in sources}
            biases = tuple(number() for _ in range(rng.choice([0, 1, 1, 3])))
            made.append(
                Unit(name, rng.choice(["tanh", "sigmoid", "relu", "linear"]), biases, weights)
            )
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
        step=some_units(step, inputs + states),
        readout=some_units(readout, states),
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


def layered_model(seed, width=3):
    """Every curve and gate, in layers of every kind of tensor."""
    rng = np.random.default_rng(seed)

    def names(stem, mark=""):
        return tuple(f"{stem}{i}{mark}" for i in range(width))

    def layer(stem, curve, *read, kind=np.float32):
        sources = tuple(rng.permutation([x for stem in read for x in names(stem)]).tolist())
        weights = rng.normal(size=(width, len(sources))) / 2 * (rng.random(len(sources)) < 0.8)
        biases = [Tensor.of(rng.normal(size=width).astype(kind)) for _ in range(rng.integers(3))]
        return Layer(names(stem), curve, sources, Tensor.of(weights.astype(kind)), tuple(biases))

    diagonal = Tensor.sparse(
        (width, width), np.arange(width) * (width + 1), [Fraction(1, 3)] * width
    )
    step = (
        layer("e", "erf", "u", kind=np.float16),
        layer("z", "sigmoid", "x", "e", "u"),
        layer("s", "square", "x", "z", kind=np.float64),
        Layer(names("r"), "rsqrt", names("s"), diagonal, (Tensor.of([1] * width),)),
        layer("p", "softplus", "e"),
        GateLayer(names("g"), "product", (names("r"), names("p")[::-1])),
        layer("t", "tanh", "g", "x"),
        layer("d", "exp", "t"),
        GateLayer(names("x", "'"), "mix", (names("z"), names("x"), names("d"))),
    )
    return Model(
        inputs=names("u"),
        alphabet={s: tuple((x, x) for x in map(Fraction, rng.normal(size=width))) for s in "ab"},
        state=dict.fromkeys(names("x"), Fraction(0)),
        step=step,
        readout=(layer("h", "relu", "x"), layer("y", "linear", "h", "x")),
        output=Argmax({name: name for name in names("y")}),
        empty_word=True,
        rounding="float32",
    )


def _evaluated(layers, values):
    for unit in units(layers):
        if isinstance(unit, GateUnit):
            values[unit.name] = GATES[unit.kind](*(float(values[x]) for x in unit.operands))
            continue
        total = unit.bias + sum(w * values[source] for source, w in unit.weights.items())
        values[unit.name] = float(TRUE_CURVES[unit.activation](float(total)))
    return values


def true_state(model, vectors):
    """The state after the prefix and these inputs, in plain floats."""
    state = dict(model.state)
    for vector in (*model.prefix, *vectors):
        values = _evaluated(model.step, state | dict(zip(model.inputs, vector, strict=True)))
        state = {x: values[x + "'"] for x in state}
    return [float(state[x]) for x in model.coordinates]


def true_values(model, vectors):
    """What the output reads after these inputs."""
    state = dict(zip(model.coordinates, true_state(model, [*vectors, *model.suffix]), strict=True))
    values = _evaluated(model.readout, state)
    return [values[name] for name in model.output.sources]
