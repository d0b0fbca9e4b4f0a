"""Small certificates, and edits that break them in one place."""

import json
from fractions import Fraction

import pytest

from rncproof.checker import CheckError, Question, check
from rncproof.checker.formats.certificate import Header, Invariant
from rncproof.checker.formats.document import load
from rncproof.checker.intervals import IntervalArithmetic
from tests.soundness.damage import places

ULP = Fraction(1, 2**64)
DROP = object()


def edit(document, changes):
    """A copy in which each dotted path has a new value; DROP deletes the key."""
    document = json.loads(text(document))
    for path, value in changes.items():
        node, keys = document, path.split(".")
        for key in keys[:-1]:
            node = node[int(key) if isinstance(node, list) else key]
        key = int(keys[-1]) if isinstance(node, list) else keys[-1]
        if value is DROP:
            del node[key]
        else:
            node[key] = json.loads(text(value))
    return document


def text(document):
    return (
        document
        if isinstance(document, str | bytes) and document[:1] in ("{", b"{")
        else (json.dumps(document, default=str))
    )


def theorem(document, use_numpy=False, **question):
    for key in {"model", "specification"} & question.keys():
        question[key] = text(question[key])
    return check(text(document), Question(**question), use_numpy=use_numpy)


def outcome(document, **question):
    """The verdict, or the name of the rule that fails."""
    try:
        return theorem(document, **question).verdict
    except CheckError as error:
        assert error.exit_code == (2 if error.rule in ("limit", "unreadable") else 4)
        return error.rule


def header_of(document):
    return Header(load(text(document), "certificate"))


class Network:
    """The checker's intervals for a proof by boxes, on flat lists: low₀, high₀, low₁, high₁, …"""

    def __init__(self, document):
        node = load(text(document), "certificate")
        header = Header(node)
        invariant = Invariant(node.get("invariant"), header, header.specification)
        self.model, self.precision = header.model, header.precision
        self.scale = header.scale_with(invariant.denominator())
        self.arithmetic = IntervalArithmetic(header, self.scale)

    def box(self, ends):
        scaled = [Fraction(end) * self.scale for end in ends]
        assert all(end.denominator == 1 for end in scaled)
        return tuple(map(int, scaled))

    def state(self, ends):
        return self.arithmetic.enter([paired(ends)])[0]

    def start(self):
        return flat(self.arithmetic.start().box)

    def image(self, ends, inputs):
        return flat(self.arithmetic.image(self.state(ends), paired(inputs)).box)

    def reading(self, ends):
        return self.arithmetic.read([self.state(ends)])[0]


def paired(ends):
    return tuple(zip(ends[::2], ends[1::2], strict=True))


def flat(box):
    return tuple(end for side in box for end in side)


def padded(document):
    """The same claim and evidence behind two more states and inputs, so that no axis is 0."""
    document = edit(document, {})
    model, names, wide = document["model"], ["pad0", "pad1"], [[-50, -40], [40, 50]]
    model["inputs"][:0] = ["in0", "in1"]
    model["state"] |= dict.fromkeys(names, 0)
    model["step"] += [unit(f"{x}'", {}, "tanh") for x in names]
    document["coordinates"][:0] = names
    for box in model["alphabet"].values():
        box[:0] = wide
    for vector in model.get("prefix", []) + model.get("suffix", []):
        vector[:0] = [0, 0]
    if cascade := document.get("cascade"):
        cascade["order"] += names
        cascade["pivots"] |= dict.fromkeys(names)
    fronts = dict.fromkeys(("bounds", "trap", "fixpoint"), ([-20, 21], [-22, 23]))
    fronts |= {"digits": [1, 1], "input": [-45, 45], "noise": [0, 0]}
    evidence = [document.get(key) for key in ("invariant", "cascade", "words")]
    for node, key in list(places(evidence)):
        if key in ("cut", "split", "split_input"):
            node[key] += 2
        elif key in fronts:
            node[key][:0] = fronts[key]
    return document


def table(rows, pad=True):
    """Parametrises a test by rows `name: (certificate, changes, outcome)`, and by padded copies."""
    cases = []
    for name, (base, changes, result) in rows.items():
        cases.append(pytest.param(document := edit(base, changes), result, id=name))
        if pad and result not in ("shape", "limit", "unreadable"):
            cases.append(pytest.param(padded(document), result, id=f"{name}, padded"))
    return pytest.mark.parametrize(("certificate", "expected"), cases)


def unit(name, weights, activation="linear", bias=0):
    return {"name": name, "activation": activation, "bias": bias, "weights": weights}


def automaton(letters, rows, output, initial=0):
    form = "rncproof-automaton/1"
    return {"format": form, "letters": letters, "initial": initial, "next": rows, "output": output}


def fork(kind, at, low, high, axis=0):
    return {kind: axis, "at": at, "low": low, "high": high}


def word(*powers):
    return [{"letter": letter, "count": count} for letter, count in powers]


# A latch: x′ = tanh(2x + u), with pivots ±0.7071 and stable fixpoints ±0.9575.
LETTERS = ["e", "set", "reset"]
MODEL = {
    "format": "rncproof-model/1",
    "inputs": ["u"],
    "alphabet": {"e": [0], "set": [4], "reset": [-4]},
    "state": {"x": -1},
    "step": [unit("x'", {"x": 2, "u": 1}, "tanh")],
    "output": {"value": "x", "thresholds": [0], "labels": ["0", "1"]},
}
SPEC = automaton(LETTERS, [[0, 1, 0], [1, 1, 0]], ["0", "1"])
LATCH = {
    "format": "rncproof-certificate/1",
    "verdict": "proved",
    "model": MODEL,
    "automaton": SPEC,
    "options": {"noise": 0, "float32": False, "ignore_empty": False},
    "precision": 64,
    "coordinates": ["x"],
    "invariant": {
        "kind": "boxes",
        "start": 0,
        "boxes": [
            {"label": 0, "bounds": [["-1.1", "-0.8"]], "next": [0, 1, 0]},
            {"label": 1, "bounds": [["0.8", "1.1"]], "next": [1, 1, 0]},
        ],
    },
}
NON_EMPTY = edit(LATCH, {"options.ignore_empty": True, "invariant.start": [0, 1, 0]})

VERSION_2 = {"format": "rncproof-certificate/2", "model.format": "rncproof-model/2"}
VERSION_3 = {"format": "rncproof-certificate/3", "model.format": "rncproof-model/3"}

# x′ = x/2 + u with u in [1/2, 1] maps [1, 2] onto itself, so every bound is exact.
HALVER = edit(
    LATCH,
    {
        "model.alphabet": {"a": [["1/2", 1]]},
        "model.state.x": 1,
        "model.step": [unit("x'", {"x": "1/2", "u": 1})],
        "automaton": automaton(["a"], [[0]], ["1"]),
        "invariant.boxes": [{"label": 0, "bounds": [[1, 2]], "next": [0]}],
    },
)


# Each step turns the plane by 45° and shrinks it a little. Only after two does a square fit again.
CARRIED = VERSION_2 | {"invariant.kind": "carried"}
SPINNER = edit(
    HALVER,
    CARRIED
    | {
        "model.state": {"x": 0, "y": 0},
        "model.step": [unit("x'", {"x": "5/8", "y": "-5/8"}), unit("y'", {"x": "5/8", "y": "5/8"})],
        "model.output.thresholds": [-2],
        "coordinates": ["x", "y"],
        "invariant.boxes": [{"label": 0, "bounds": [[-1, 1], [-1, 1]], "next": [[0]]}],
    },
)


def cascade_state(digits, trap, fixpoint, successors, maps_to):
    return {
        "digits": digits,
        "trap": trap,
        "fixpoint": fixpoint,
        "next": dict(zip(LETTERS, successors, strict=True)),
        "settle": dict.fromkeys(LETTERS, 0),
        "maps_to": maps_to,
    }


CASCADE = edit(
    LATCH,
    {
        "identity": "e",
        "cascade": {
            "order": ["x"],
            "pivots": {"x": ["0.7071", "0.7072"]},
            "settle": 0,
            "states": [
                cascade_state([1], [[-1, "-0.8"]], [["-0.96", "-0.95"]], [0, 1, 0], 0),
                cascade_state([3], [["0.8", 1]], [["0.95", "0.96"]], [1, 1, 0], 1),
            ],
        },
    },
)

# The invariant of a one-state automaton without outputs holds for any tanh network.
ANY = {
    "automaton": automaton(LETTERS, [[0, 0, 0]], [None]),
    "invariant.boxes": [{"label": 0, "bounds": [[-1, 1]], "next": [0, 0, 0]}],
    "cascade.states.1.maps_to": 0,
}
FREE = edit(CASCADE, ANY)
X, Y = unit("x'", {"x": 2, "u": 1}, "tanh"), unit("y'", {"x": "0.1", "y": "0.5"}, "tanh")
TWO = edit(
    FREE,
    {
        "model.state.y": 0,
        "model.step": [X, Y],
        "coordinates": ["y", "x"],
        "invariant.boxes.0.bounds": [[-1, 1], [-1, 1]],
        "cascade.order": ["x", "y"],
        "cascade.pivots.y": None,
        "cascade.states": [
            cascade_state([1, 1], [[-1, 1], [-1, -0.8]], [[-1, 1], [-1, -0.9]], [0, 1, 0], 0),
            cascade_state([1, 3], [[-1, 1], [0.8, 1]], [[-1, 1], [0.9, 1]], [1, 1, 0], 0),
        ],
    },
)

# With e = −0.54, just past the tipping point, the latch is first wrong on "set e^42".
LEAK = edit(
    LATCH,
    {
        "verdict": "refuted",
        "model.alphabet.e": ["-0.54"],
        "invariant": DROP,
        "words": [word(("set", 1), ("e", 42))],
    },
)
PAIR = edit(
    LEAK,
    {"automaton": DROP, "identity": "e", "words": [word(("set", 1), ("e", 42)), word(("set", 1))]},
)
