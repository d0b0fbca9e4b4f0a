"""Random small networks with every feature of the format, and a guess at what each computes."""

from tests.checker.builders import automaton, unit
from tests.soundness.simulation import Simulation

LETTERS = ["e", "a", "b"]


def random_model(rng):
    def number(low, high):
        return round(rng.uniform(low, high), 2)

    def signed(low, high):
        return rng.choice([-1, 1]) * number(low, high)

    def entry(value):
        return [value, round(value + number(0, 0.1), 2)] if wide and rng.random() < 0.5 else value

    names, step, wide = ["x", "y", "z"][: rng.randint(1, 3)], [], rng.random() < 0.4
    dense = rng.random() < 0.25  # Otherwise the network is a cascade.
    for i, x in enumerate(names):
        weights = {u: signed(0, 1) if rng.random() < 0.3 else signed(5, 9) for u in "uv"}
        for y in names if dense else names[:i]:
            weights[f"{y}'" if y in names[:i] and rng.random() < 0.3 else y] = signed(0, 0.6)
        if rng.random() < 0.4:
            sources = {s: signed(0.5, 2) for s in rng.sample(["u", "v", *names[:i]], 2)}
            activation = rng.choice(["tanh", "sigmoid", "relu", "linear"])
            step.append(unit(f"h{x}", sources, activation, signed(0, 0.3)))
            weights[f"h{x}"] = signed(0, 0.5)
        activation, bias = rng.choice(["tanh"] * 5 + ["sigmoid"]), signed(0, 0.3)
        weights[x] = rng.choice([number(1.5, 4)] * 4 + [number(0, 0.9), -number(0, 4)])
        if activation == "sigmoid":
            weights = {source: 2 * w for source, w in weights.items()} | {x: 4 * weights[x]}
            bias = round(bias - weights[x] / 2, 2)
        step.append(unit(f"{x}'", weights, activation, rng.choice([bias, [bias, 100, -100]])))
    readout = []
    for name in "pqr":
        weights = {s: signed(0.3, 2) for s in [*names, *(u["name"] for u in readout[:1])]}
        activation = rng.choice(["linear"] * 3 + ["tanh", "sigmoid", "relu"])
        readout.append(unit(name, weights, activation, signed(0, 0.3)))
    sources, cuts = rng.sample([*names, *"pqr"], 3), sorted({signed(0.1, 0.6), signed(0.1, 0.6)})
    outputs = [
        {"value": sources[0], "thresholds": cuts, "labels": [*"012"][: len(cuts) + 1]},
        {"argmax": dict(zip("012", sources, strict=True))},
        {"bits": sources[:2]},
    ]
    points = {"e": (0, 0), "a": (1, 0), "b": (0, 1)}
    model = {
        "format": "rncproof-model/1",
        "inputs": ["u", "v"],
        "alphabet": {letter: [*map(entry, point)] for letter, point in points.items()},
        "state": {x: signed(0.7, 1) for x in names},
        "step": step,
        "readout": readout,
        "output": rng.choice(outputs),
    }
    for key in ("prefix", "suffix"):
        if rng.random() < 0.25:
            model[key] = [[number(0, 1), 0] for _ in range(rng.randint(1, 2))]
    return model


def with_gates(model, rng):
    """The model with one neuron's update gated, and a product in its readout."""
    step, x = list(model["step"]), rng.choice(list(model["state"]))
    i = [u["name"] for u in step].index(f"{x}'")
    gate = unit("gate", {"u": 1, x: round(rng.uniform(-1, 1), 2)}, "sigmoid", -3)
    step[i : i + 1] = step[i] | {"name": "new"}, gate, {"name": f"{x}'", "mix": ["gate", x, "new"]}
    readout = [*model["readout"][:2], {"name": "r", "product": [x, "q"]}]
    return model | {"format": "rncproof-model/2", "step": step, "readout": readout}


def random_claim(rng):
    return {
        "noise": rng.choice([0, 0, "0.001", "0.03"]),
        "float32": rng.random() < 0.4,
        "ignore_empty": rng.random() < 0.4,
    }


def guessed_automaton(model, rng):
    """One state for each pattern of high and low neurons. The guess is often wrong."""
    network, still = Simulation(model), dict.fromkeys(model["state"], 0)
    middle = {u["name"][:-1]: 0.5 * (u.get("activation") == "sigmoid") for u in model["step"]}

    def index(state):
        pattern = tuple(value > middle[x] for x, value in state.items())
        if pattern not in patterns:
            patterns.append(pattern)
            states.append(state)
        return patterns.index(pattern)

    patterns, states = [], []
    index(network.start(still))
    rows = [[index(network.step(s, network.midpoint(a), still)) for a in LETTERS] for s in states]
    labels = [None if rng.random() < 0.1 else network.label(state, still) for state in states]
    labels[rows[0][0]] = network.answers(states[rows[0][0]], still)[
        0
    ]  # So that something is asked.
    return automaton(LETTERS, rows, labels)
