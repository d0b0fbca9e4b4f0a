"""Small certificates over signals."""

import pytest

from tests.checker.builders import DROP, automaton, edit, unit, word


def circuit(signals, gates, outputs):
    return {"format": "rncproof-circuit/1", "signals": signals, "gates": gates, "outputs": outputs}


def latch(set_, keep):
    return {"set": set_, "keep": keep}


def all_of(*literals):
    return {"and": list(literals)}


def tie(wire, false, true, over):
    return {"wire": wire, "false": false, "true": true, "over": over}


def wire_proof(specification, state, step, output, ties, overs):
    signals = specification["signals"]
    model = {"format": "rncproof-model/2", "signals": signals, "state": state, "step": step}
    return {
        "format": "rncproof-certificate/2",
        "verdict": "proved",
        "model": model | {"output": output},
        "circuit": specification,
        "options": {"noise": 0, "float32": False, "ignore_empty": False},
        "precision": 64,
        "coordinates": list(state),
        "invariant": {"kind": "wires", "ties": ties, "output": overs},
    }


LOW, HIGH = ["-1.1", "-0.9"], ["0.9", "1.1"]

# `alarm` has been on, with no `reset` since. The old wire is 3, and the new wire 4.
SINCE = circuit(["alarm", "reset"], [latch(1, -2)], [3])
ALARM = wire_proof(
    SINCE,
    {"x": -1},
    [unit("x'", {"x": 4, "alarm": 16, "reset": -8}, "tanh")],
    {"bits": ["x"]},
    {"x'": tie(4, LOW, HIGH, [1, 2, 3])},
    [[3]],
)
LETTERS = ["{}", "{alarm}", "{reset}", "{alarm,reset}"]
TABLE = automaton(LETTERS, [[0, 1, 0, 1], [1, 1, 0, 1]], ["0", "1"])
BY_BOXES = edit(
    ALARM,
    {
        "circuit": DROP,
        "automaton": TABLE,
        "invariant": {
            "kind": "boxes",
            "start": 0,
            "boxes": [
                {"label": 0, "bounds": [LOW], "next": [0, 1, 0, 1]},
                {"label": 1, "bounds": [HIGH], "next": [1, 1, 0, 1]},
            ],
        },
    },
)
# This network lets `reset` win over `alarm`.
OVERRULED = edit(
    ALARM,
    {
        "verdict": "refuted",
        "model.step.0.weights.reset": -32,
        "invariant": DROP,
        "words": [word(("{alarm}", 1), ("{alarm,reset}", 1), ("{}", 2))],
    },
)

# The last letter had `a`. Wire 2 is true, 3 is old and 4 is new. Every end of the tie is reached.
ECHO = wire_proof(
    circuit(["a"], [all_of(), latch(1, -2)], [3]),
    {"x": -1},
    [unit("x'", {"x": "1/4", "a": 3}, bias="-3/2")],
    {"bits": ["x"]},
    {"x'": tie(4, [-2, -1], [1, 2], [1, 3])},
    [[3]],
)

# x: the last letter had `a` and not `b`, which is wire 4. y: some letter had `b`.
TWO_RULES = wire_proof(
    circuit(["a", "b"], [all_of(), all_of(1, -2), latch(4, -3), latch(2, 3)], [5, -7]),
    {"x": -1, "y": 1},
    [
        unit("g", {"a": 1, "b": -1}, "relu"),
        unit("x'", {"g": 2}, bias=-1),
        unit("y'", {"y": 4, "b": -8}, "tanh"),
    ],
    {"bits": ["x", "y"]},
    {
        "g": tie(4, [0, 0], [1, 1], [1, 2]),
        "x'": tie(6, [-1, -1], [1, 1], [4, 5]),
        "y'": tie(-8, LOW, HIGH, [2, 7]),
    },
    [[5], [7]],
)

# There is no signal, and some letter has been read.
SILENT = wire_proof(
    circuit([], [all_of(), latch(1, 1)], [2]),
    {"x": -1},
    [unit("g", {}, bias=1), unit("x'", {"g": 1})],
    {"bits": ["x"]},
    {"g": tie(1, ["1/7", 1], ["0.99", "1.01"], []), "x'": tie(3, LOW, HIGH, [2])},
    [[2]],
)


def delay(length, signals=("a",)):
    """A circuit that gives the first signal, `length` letters late."""
    true = len(signals) + 1
    old = range(true + 1, true + 2 * length, 2)
    gates = [all_of(), *(latch(source, -true) for source in [1, *old[:-1]])]
    return circuit(list(signals), gates, [old[-1]])


def delay_proof(length, signals=("a",)):
    specification, names = delay(length, signals), [f"x{i}" for i in range(length)]
    step, ties = [], {}
    for i, (name, source) in enumerate(zip(names, [signals[0], *names], strict=False)):
        step.append(unit(f"{name}'", {source: 8}, "tanh", -4))
        old = len(signals) + 2 + 2 * i
        ties[f"{name}'"] = tie(old + 1, LOW, HIGH, [specification["gates"][i + 1]["set"], old])
    state, overs = dict.fromkeys(names, -1), [specification["outputs"]]
    return wire_proof(specification, state, step, {"bits": names[-1:]}, ties, overs)


def padded(document):
    """The same proof behind one more signal and neuron, so that no wire or unit keeps its place."""

    def moved(literals):
        return [literal + 1 if literal > 0 else literal - 1 for literal in literals]

    document = edit(document, {})
    model, wiring, invariant = (document[key] for key in ("model", "circuit", "invariant"))
    gates = wiring["gates"]
    wiring["gates"] = [
        all_of(*moved(gate["and"])) if "and" in gate else latch(*moved(gate.values()))
        for gate in gates
    ]
    wiring["outputs"], invariant["output"] = (
        moved(wiring["outputs"]),
        [*map(moved, invariant["output"])],
    )
    for entry in invariant["ties"].values():
        entry["wire"], *entry["over"] = moved([entry["wire"], *entry["over"]])
    for names in model["signals"], wiring["signals"], model.get("inputs", []):
        names.insert(0, "extra")
    for vector in model.get("prefix", []):
        vector.insert(0, 0)
    wiring["gates"].append(latch(1, 1))
    new = len(wiring["signals"]) + sum(1 if "and" in gate else 2 for gate in wiring["gates"])
    model["state"]["pad"] = 0
    model["step"].insert(0, unit("pad'", {"extra": 1}, "tanh"))
    invariant["ties"]["pad'"] = tie(new, [-9, 9], [-9, 9], [])
    document["coordinates"].insert(0, "pad")
    return document


def table(rows):
    """Parametrises a test by rows `name: (certificate, changes, outcome)`, and by padded proofs."""
    cases = []
    for name, (base, changes, result) in rows.items():
        cases.append(pytest.param(document := edit(base, changes), result, id=name))
        if result in ("proved", "start", "step", "output", "float32") and "circuit" in base:
            cases.append(pytest.param(padded(document), result, id=f"{name}, padded"))
    return pytest.mark.parametrize(("certificate", "expected"), cases)
