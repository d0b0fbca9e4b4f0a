"""Networks with random weights, and proofs with carried steps for the dense ones."""

import random
from fractions import Fraction

from rncproof.checker.curves import CURVES
from tests.checker.builders import LATCH, VERSION_3, automaton, edit, unit

GAINS = {"rnn": 0.4, "relu": 0.4, "gru": 0.5, "lstm": 0.5}


def cell_model(kind, size, letters=2, seed=0, gain=None):
    rng, gain = random.Random(seed), gain or GAINS[kind]
    inputs, hidden = [f"u{i}" for i in range(letters)], [f"h{i}" for i in range(size)]

    def drawn(names, deviation):
        return {name: f"{rng.gauss(0, deviation):.9f}" for name in names}

    def dense(name, activation, of_inputs=True, more=()):
        weights = drawn(hidden, gain / size**0.5) | drawn(inputs if of_inputs else [], 0.3)
        return unit(
            name, weights | dict.fromkeys(more, 1), activation, [f"{rng.gauss(0, 0.1):.7f}"]
        )

    step = []
    for i, h in enumerate(hidden):
        if kind == "gru":
            step += [dense(f"r{i}", "sigmoid"), dense(f"z{i}", "sigmoid")]
            step += [dense(f"s{i}", "linear", False), gate(f"t{i}", f"r{i}", f"s{i}")]
            step += [unit(f"n{i}", drawn(inputs, 0.3) | {f"t{i}": 1}, "tanh")]
            step += [gate(f"{h}'", f"z{i}", h, f"n{i}")]
        elif kind == "lstm":
            step += [dense(f"{x}{i}", "sigmoid") for x in "ifo"] + [dense(f"g{i}", "tanh")]
            step += [gate(f"p{i}", f"f{i}", f"c{i}"), gate(f"q{i}", f"i{i}", f"g{i}")]
            step += [unit(f"c{i}'", {f"p{i}": 1, f"q{i}": 1}), unit(f"t{i}", {f"c{i}'": 1}, "tanh")]
            step += [gate(f"{h}'", f"o{i}", f"t{i}")]
        else:
            step.append(dense(f"{h}'", "tanh" if kind == "rnn" else "relu"))
    cells = [f"c{i}" for i in range(size)] if kind == "lstm" else []
    return {
        "format": "rncproof-model/2",
        "inputs": inputs,
        "alphabet": {f"a{i}": [int(i == j) for j in range(letters)] for i in range(letters)},
        "state": dict.fromkeys(hidden + cells, 0),
        "step": step,
        "readout": [unit(y, drawn(hidden, 1 / size), bias=b) for y, b in (("no", 0), ("yes", 9))],
        "output": {"argmax": {"0": "no", "1": "yes"}},
    }


def gate(name, *operands):
    return {"name": name, "product" if len(operands) == 2 else "mix": list(operands)}


def wild_model(rng):
    """Any wiring, with numbers from far below the last place to the end of the range."""
    loudest = rng.choice([1, 1, 8, 16, 29])

    def number():
        size = Fraction(2) ** rng.choice([-40, -9, 0, 0, 1, loudest])
        return rng.choice([0, 1, 1, -1, *[size * Fraction(rng.randint(-999, 999), 1001)] * 4])

    def units(names, known):
        made = []
        for name in names:
            if rng.random() < 0.3:
                made.append(gate(name, *rng.choices(known, k=rng.choice([2, 3]))))
            else:
                weights = {x: number() for x in rng.choices(known, k=rng.choice([0, 1, 2, 9]))}
                activation = rng.choice(["linear"] * 4 + list(CURVES))
                bias = [number(), number()]
                if activation in ("exp", "rsqrt") and rng.random() < 0.9:  # Mostly in the domain.
                    weights = {x: Fraction(w) / 64 for x, w in weights.items()}
                    bias = [rng.randint(1, 9)]
                made.append(unit(name, weights, activation, bias))
            known = [*known, name] if rng.random() < 0.5 or name in "yz" else known
        return made

    inputs, states = ["u", "v"][: rng.randint(0, 2)], ["p", "q", "r", "s"]
    return {
        "format": "rncproof-model/3",
        "inputs": inputs,
        "alphabet": {a: [sorted([number(), number()]) for _ in inputs] for a in "ab"},
        "state": dict.fromkeys(rng.sample(states, 4), 0),
        "step": units([*"cdef", *(f"{x}'" for x in states)], inputs + states),
        "readout": units("xyz", states),
        "output": {"argmax": {label: rng.choice("pxyz") for label in "012"}},
    }


def carried_proof(model, boxes, depth):
    """That the output is "1" on all short words, with full trees from small boxes.

    Each path from those lands in a last box, which holds everything and has only open leaves.
    """
    letters, rng = list(model["alphabet"]), random.Random(0)
    tree = boxes
    for _ in range(depth):
        tree = [tree] * len(letters)

    def small():
        centres = (round(rng.uniform(-0.3, 0.3), 3) for _ in model["state"])
        return [[f"{x - 0.02:.3f}", f"{x + 0.02:.3f}"] for x in centres]

    written = [{"label": 0, "bounds": small(), "next": tree} for _ in range(boxes)]
    everything = [[-99, 99]] * len(model["state"])
    written.append({"label": 0, "bounds": everything, "next": ["open"] * len(letters)})
    changes = {
        "model": model,
        "automaton": automaton(letters, [[0] * len(letters)], ["1"]),
        "coordinates": list(model["state"]),
        "max_length": 0,
        "invariant": {"kind": "carried", "start": boxes, "boxes": written},
    }
    return edit(LATCH, changes | VERSION_3)
