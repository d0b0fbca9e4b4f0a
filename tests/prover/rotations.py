"""Small random networks whose answer is known, and the check of what a search finds for them."""

import json

import numpy as np

import rncproof
from rncproof import checker
from rncproof.certificate.file import Certificate, Conditions, format_certificate
from rncproof.network.dynamics import EXACT
from rncproof.prover.problem import SearchProblem
from rncproof.prover.scheduling.schedule import Clock, search_arithmetic

CELLS = ["tanh", "relu", "gru", "lstm"]
ALWAYS = rncproof.Moore(letters=("a", "b"), initial=0, next=((0, 0),), output=("yes",))


def network(cell, size=6, gain=0.75, threshold=50, seed=0, **changes):
    """A rotation, which makes boxes grow, times `gain`. It says yes while h0 < `threshold`."""
    random, each = np.random.default_rng(seed), range(size)

    def layer(name, activation, gain):
        rotation = gain * np.linalg.qr(random.normal(size=(size, size)))[0]
        return [
            {
                "name": name.format(i),
                "activation": activation,
                "bias": "0",
                "weights": {
                    "u": f"{random.normal(scale=0.15):.3f}",
                    **{f"h{j}": f"{rotation[i, j]:.3f}" for j in each},
                },
            }
            for i in each
        ]

    def gates(name, kind, *operands):
        return [{"name": name.format(i), kind: [x.format(i) for x in operands]} for i in each]

    state = [f"h{i}" for i in each]
    if cell == "gru":
        step = layer("z{}", "sigmoid", 0.3) + layer("n{}", "tanh", gain)
        step += gates("h{}'", "mix", "z{}", "h{}", "n{}")
    elif cell == "lstm":
        state += [f"c{i}" for i in each]
        step = layer("f{}", "sigmoid", 0.3) + layer("g{}", "tanh", gain)
        step += layer("o{}", "sigmoid", 0.3) + gates("k{}", "product", "f{}", "c{}")
        for i in each:
            weights = {f"k{i}": "1", f"g{i}": "1/2"}
            step.append({"name": f"c{i}'", "activation": "linear", "bias": "0", "weights": weights})
            weights = {f"c{i}'": "1"}
            step.append({"name": f"t{i}", "activation": "tanh", "bias": "0", "weights": weights})
        step += gates("h{}'", "product", "o{}", "t{}")
    else:
        step = layer("h{}'", cell, gain)
    document = {
        "format": f"rncproof-model/{2 if cell in ('gru', 'lstm') else 1}",
        "inputs": ["u"],
        "alphabet": {"a": ["1"], "b": ["-1"]},
        "state": dict.fromkeys(state, "0"),
        "step": step,
        "readout": [],
        "output": {"value": "h0", "thresholds": [f"{threshold:.6f}"], "labels": ["yes", "no"]},
    }
    return rncproof.load_model(document | changes)


def peaks(problem, longest):
    """The largest h0 after each number of letters, by trying every word."""
    dynamics, h0 = problem.dynamics, problem.model.coordinates.index("h0")
    points, found = dynamics.start, []
    for _ in range(longest + 1):
        found.append(points[:, h0].max())
        points = dynamics.step(points, dynamics.every_move).reshape(-1, dynamics.size)
    return found


def near_its_peak(cell, share, **changes):
    peak = max(peaks(SearchProblem(network(cell, **changes), ALWAYS, EXACT, False), 11))
    return network(cell, threshold=share * peak, **changes)


def finish(search):
    with search_arithmetic():
        return Clock(60).finish(search)


def checked(problem, found, automaton=ALWAYS):
    noise, float32 = problem.tolerance.noise, problem.tolerance.float32
    certificate = Certificate(
        model=problem.model,
        automaton=automaton,
        conditions=Conditions(noise, float32, problem.ignore_empty),
        precision=found.precision,
        coordinates=problem.model.coordinates,
        evidence=found.written(),
        max_length=found.max_length,
    )
    text = format_certificate(certificate)
    question = checker.Question(
        noise=noise, float32=float32, ignore_empty=problem.ignore_empty, max_length=found.max_length
    )
    return checker.check(text, question, use_numpy=True), json.loads(text)
