"""Near misses for the rules of a proof by ties, and for a refutation with a circuit."""

import cProfile
import pstats
from fractions import Fraction

import pytest

from rncproof.checker import Rejected, Theorem
from tests.checker.builders import DROP, ULP, edit, outcome, theorem, unit, word
from tests.checker.circuits import (
    ALARM,
    ECHO,
    OVERRULED,
    SILENT,
    TWO_RULES,
    all_of,
    delay_proof,
    latch,
    table,
    tie,
)

TIE, GATE = "invariant.ties.x'", "invariant.ties.g"
ECHO_UNIT = ECHO["model"]["step"][0]
FLOAT32 = {"options.float32": True}
ROOMY = edit(ECHO, {f"{TIE}.false": [-3, "-1/2"], f"{TIE}.true": ["1/2", 3]})
FLOAT = edit(ROOMY, FLOAT32)
# x′ = 3a − 3/2 exactly, so its tie has room for noise of 1/2 and no more.
FORGETFUL = edit(ECHO, {"model.step.0.weights.x": 0})
# x is positive when its latch holds false.
NEGATED = edit(
    ECHO,
    {
        "model.state.x": 1,
        "model.step": [unit("x'", {"x": "1/4", "a": -3}, bias="3/2")],
        f"{TIE}.wire": -4,
        "circuit.outputs": [-3],
    },
)


def beside(*units, ties=None):
    """Changes to ECHO that add step units which x′ does not read."""
    tied = {f"invariant.ties.{name}": entry for name, entry in (ties or {}).items()}
    return {"model.step": [ECHO_UNIT, *units]} | tied


def probe(weights, *entry, activation="linear"):
    return beside(unit("p", weights, activation), ties={"p": tie(*entry)})


@table(
    {
        "on the upper end": (ECHO, {}, "proved"),
        "above it": (ECHO, {"model.state.x": -1 + ULP}, "start"),
        "on the lower end": (ECHO, {"model.state.x": -2}, "proved"),
        "below it": (ECHO, {"model.state.x": -2 - ULP}, "start"),
        "where the latch holds true": (ECHO, {"model.state.x": 1}, "start"),
        "negated": (NEGATED, {}, "proved"),
        "negated, where the latch holds true": (NEGATED, {"model.state.x": -1}, "start"),
        "the last state": (TWO_RULES, {"model.state.y": -1}, "start"),
        "coordinates in another order": (TWO_RULES, {"coordinates": ["y", "x"]}, "proved"),
        "a prefix that leads in": (ECHO, {"model.state.x": 0, "model.prefix": [[0]]}, "proved"),
        "a prefix that leads out": (ECHO, {"model.prefix": [[1]]}, "start"),
        "no noise on the start value": (FORGETFUL, {"options.noise": "1/2"}, "proved"),
        "noise in the prefix": (
            FORGETFUL,
            {"options.noise": "1/2", "model.prefix": [["1/100"]]},
            "start",
        ),
        "on the end, in float32": (FLOAT, {"model.state.x": -3}, "start"),
        "near the end, in float32": (FLOAT, {"model.state.x": "-2.99999"}, "proved"),
    }
)
def test_start(certificate, expected):
    assert outcome(certificate) == expected


@table(
    {
        "a latch": (ALARM, {}, "proved"),
        "two rules": (TWO_RULES, {}, "proved"),
        "false, too high": (ECHO, {f"{TIE}.false.0": -2 + ULP}, "step"),
        "false, too low": (ECHO, {f"{TIE}.false.1": -1 - ULP, "model.state.x": -2}, "step"),
        "true, too high": (ECHO, {f"{TIE}.true.0": 1 + ULP}, "step"),
        "true, too low": (ECHO, {f"{TIE}.true.1": 2 - ULP}, "step"),
        "wrong only in the last row": (ALARM, {"model.step.0.weights.x": 16}, "step"),
        "reset wins": (ALARM, {"model.step.0.weights.reset": -32}, "step"),
        "a latch that is never reset": (ALARM, {"model.step.0.weights.reset": 0}, "step"),
        "a circuit that is never reset": (ALARM, {"circuit.gates.0.keep": 1}, "step"),
        "a circuit with another set": (ALARM, {"circuit.gates.0.set": -1}, "step"),
        "another gate": (TWO_RULES, {"circuit.gates.1.and": [1]}, "step"),
        "the last unit": (TWO_RULES, {"model.step.2.weights.b": -4}, "step"),
        "an over in another order": (ALARM, {f"{TIE}.over": [3, 1, 2]}, "proved"),
        "an over without the old wire": (ECHO, {f"{TIE}.over": [1]}, "step"),
        "an over of the wire itself": (ECHO, {f"{TIE}.over": [4]}, "step"),
        "rows that no step produces": (ECHO, {f"{TIE}.over": [1, 2, 3]}, "step"),
        "an over that determines a source": (TWO_RULES, {f"{TIE}.over": [1, 2, 5]}, "proved"),
        "a source that the unit's own wire does not need": (
            TWO_RULES,
            {
                "model.step": [*TWO_RULES["model"]["step"], unit("p", {"g": 1})],
                "invariant.ties.p": tie(2, [0, 1], [0, 0], [1, 2]),
            },
            "proved",
        ),
        "gates that share their operands": (
            ECHO,
            probe({"a": 1}, 64, [0, 0], [1, 1], [1])
            | {
                "circuit.gates": [
                    *ECHO["circuit"]["gates"],
                    *(all_of(w, w) for w in [1, *range(5, 64)]),
                ]
            },
            "proved",
        ),
        "an untied source": (TWO_RULES, {GATE: DROP, f"{TIE}.over": [1, 2, 5]}, "proved"),
        "an untied source, as a hull": (TWO_RULES, {GATE: DROP}, "step"),
        "a tie hides its unit's sources": (
            TWO_RULES,
            {f"{GATE}.true": [1, 2], f"{TIE}.over": [1, 2, 5]},
            "step",
        ),
        "a wrong tie that nothing reads": (ECHO, probe({"a": 1}, 1, [1, 1], [0, 0], [1]), "step"),
        "the hull of a state": (ECHO, probe({"x": 1}, 2, [9, 9], [-2, 2], []), "proved"),
        "less than the hull": (ECHO, probe({"x": 1}, 2, [9, 9], [-2 + ULP, 2], []), "step"),
        "less than the hull, above": (ECHO, probe({"x": 1}, 2, [9, 9], [-2, 2 - ULP], []), "step"),
        "the hull, when false is higher": (NEGATED, {}, "proved"),
        "undetermined, in both": (ECHO, probe({"a": 1}, 3, [0, 1], [0, 1], [1]), "proved"),
        "undetermined, not in false": (ECHO, probe({"a": 1}, 3, [0, 0], [0, 1], [1]), "step"),
        "undetermined, not in true": (ECHO, probe({"a": 1}, 3, [0, 1], [0, 0], [1]), "step"),
        "x is on the old wire": (ECHO, probe({"x": 1}, 3, [-2, -1], [1, 2], [3]), "proved"),
        "x is not on the new wire": (ECHO, probe({"x": 1}, 4, [-2, -1], [1, 2], [4]), "step"),
        "x′ is on the new wire": (ECHO, probe({"x'": 1}, 4, [-2, -1], [1, 2], [4]), "proved"),
        "x′ is not on the old wire": (ECHO, probe({"x'": 1}, 3, [-2, -1], [1, 2], [3]), "step"),
        "a third is exact": (ECHO, probe({"a": "1/3"}, 1, [0, 0], ["1/3", "1/3"], [1]), "proved"),
        "a third, above its tie": (
            ECHO,
            probe({"a": "1/3"}, 1, [0, 0], [0, (1 - ULP) / 3 + ULP / 4], [1]),
            "step",
        ),
        "a third, below its tie": (
            ECHO,
            probe({"a": "1/3"}, 1, [0, 0], [(1 - ULP) / 3 + ULP / 2, 1], [1]),
            "step",
        ),
        "x′ is rounded down": (
            FORGETFUL,
            {"model.step.0.bias": "-4/3", f"{TIE}.false": ["-4/3", -1]},
            "step",
        ),
        "x′ is rounded up": (
            FORGETFUL,
            {"model.step.0.bias": "-4/3", f"{TIE}.true": [1, "5/3"]},
            "step",
        ),
        "x′ is rounded by no more than a last place": (
            FORGETFUL,
            {"model.step.0.bias": "-4/3", f"{TIE}.true": [(5 - 2 * ULP) / 3, (5 + ULP) / 3]},
            "proved",
        ),
        "untied units in a chain": (
            ECHO,
            beside(
                *(unit(f"unread {i}", {}) for i in range(6)),
                unit("p", {"a": 2}),
                {"name": "q", "product": ["p", "x"]},
                {"name": "r", "mix": ["a", "q", "p"]},
                ties={"r": tie(1, [0, 0], [-4, 4], [1])},
            ),
            "proved",
        ),
        "two neurons on one latch": (
            ECHO,
            beside(unit("y'", {"a": 1}), ties={"y'": tie(4, [0, 0], [1, 1], [1, 3])})
            | {"model.state.y": 0, "coordinates": ["x", "y"]},
            "proved",
        ),
        "a latch without a neuron": (
            ALARM,
            {"circuit.gates": [latch(1, -2), latch(3, 4)]},
            "proved",
        ),
        "too much noise below": (
            FORGETFUL,
            {"options.noise": "1/2", f"{TIE}.true.0": 1 + ULP},
            "step",
        ),
        "too much noise above": (
            FORGETFUL,
            {"options.noise": "1/2", f"{TIE}.true.1": 2 - ULP},
            "step",
        ),
        "no noise on other units": (
            FORGETFUL,
            {
                "options.noise": "1/2",
                "model.step": [*FORGETFUL["model"]["step"], unit("p", {"a": 1})],
                "invariant.ties.p": tie(1, [0, 0], [1, 1], [1]),
            },
            "proved",
        ),
        "no room for float32": (ECHO, FLOAT32 | {"model.state.x": "-3/2"}, "step"),
        "room for float32": (FLOAT, {}, "proved"),
    }
)
def test_step(certificate, expected):
    assert outcome(certificate) == expected


def reading(output, *readout):
    return {"model.output": output, "model.readout": list(readout)}


def thresholds(*cuts, labels=("0", "1"), name="x"):
    return {"value": name, "thresholds": list(cuts), "labels": list(labels)}


BIT, ARGMAX = {"bits": ["r"]}, {"argmax": {"0": "r", "1": "s"}}
# The four states give −3, −1, 1 and 3, within 0.1.
WHOLE = edit(
    TWO_RULES,
    reading(
        thresholds(-2, 0, 2, labels=["00", "01", "10", "11"], name="r"), unit("r", {"x": 2, "y": 1})
    )
    | {"invariant.output": [[5, 7]]},
)
# One rule, which says that both latches of TWO_RULES hold true.
BOTH = edit(
    TWO_RULES,
    reading(BIT, unit("r", {"x": 1, "y": -1}, bias=-1))
    | {
        "circuit.gates": [*TWO_RULES["circuit"]["gates"], all_of(5, 7)],
        "circuit.outputs": [9],
        "invariant.output": [[5, 7]],
    },
)


@table(
    {
        "the opposite bit": (ECHO, {"circuit.outputs": [-3]}, "output"),
        "the opposite last bit": (TWO_RULES, {"circuit.outputs.1": 7}, "output"),
        "the opposite first bit": (TWO_RULES, {"circuit.outputs.0": -5}, "output"),
        "bits exchanged": (TWO_RULES, {"model.output.bits": ["y", "x"]}, "output"),
        "overs exchanged": (TWO_RULES, {"invariant.output": [[7], [5]]}, "output"),
        "an empty over": (ECHO, {"invariant.output": [[]]}, "output"),
        "an over of the new wire": (ECHO, {"invariant.output": [[4]]}, "output"),
        "a larger over": (ECHO, {"invariant.output": [[1, 3, 4]]}, "proved"),
        "just decided": (ECHO, reading(BIT, unit("r", {"x": 1}, bias=1 - ULP)), "proved"),
        "touching 0 from below": (ECHO, reading(BIT, unit("r", {"x": 1}, bias=1)), "output"),
        "touching 0 from above": (ECHO, reading(BIT, unit("r", {"x": 1}, bias=-1)), "output"),
        "exactly 0": (ECHO, reading(BIT, unit("r", {})), "output"),
        "a constant": (
            FLOAT,
            reading(BIT, unit("r", {}, bias=1))
            | {"circuit.outputs": [2], "invariant.output": [[]]},
            "proved",
        ),
        "a gate of latches": (BOTH, {}, "proved"),
        "another gate of latches": (BOTH, {"circuit.gates.4.and": [5, -7]}, "output"),
        "the gate, and not its latches": (BOTH, {"invariant.output": [[9]]}, "output"),
        "half of a gate": (BOTH, {"invariant.output": [[5]]}, "output"),
        "a threshold": (ECHO, reading(thresholds(1 - ULP)), "proved"),
        "on a threshold": (ECHO, reading(thresholds(1)), "output"),
        "other labels": (ECHO, reading(thresholds(0, labels=["no", "yes"])), "output"),
        "a whole label": (WHOLE, {}, "proved"),
        "a whole label, wrong once": (WHOLE, {"model.output.labels.3": "10"}, "output"),
        "a whole label, half determined": (WHOLE, {"invariant.output": [[5]]}, "output"),
        "argmax": (ECHO, reading(ARGMAX, unit("r", {"x": 8}), unit("s", {"x": 9})), "proved"),
        "argmin": (ECHO, reading(ARGMAX, unit("r", {"x": 9}), unit("s", {"x": 8})), "output"),
        "near a threshold": (ROOMY, reading(thresholds("0.4999999")), "proved"),
        "near a threshold, in float32": (FLOAT, reading(thresholds("0.4999999")), "output"),
        "a sum near 0, in float32": (
            FLOAT,
            reading(BIT, unit("r", {"x": 1}, bias="0.4999999")),
            "output",
        ),
    }
)
def test_output(certificate, expected):
    assert outcome(certificate) == expected


def flat(weight):
    """A unit with small values, whose sum reaches 3·weight on the hull of x."""
    return unit("p", {"x": weight}, "tanh")


UNREACHED = {"p": tie(2, [0, 0], [-2, 2], [])}  # Wire 2 is never false.


@table(
    {
        "a large unit that nothing reads": (FLOAT, beside(flat(2**124)), "proved"),
        "a huge one": (FLOAT, beside(flat(2**125)), "float32"),
        "a huge one, in exact arithmetic": (ROOMY, beside(flat(2**125)), "proved"),
        "a huge first one": (FLOAT, {"model.step": [flat(2**125), ECHO_UNIT]}, "float32"),
        "a huge first tie": (SILENT, FLOAT32 | {f"{GATE}.false": [0, 2**126]}, "float32"),
        "a huge tied one": (FLOAT, beside(flat(2**125), ties=UNREACHED), "float32"),
        "a huge readout that nothing reads": (FLOAT, {"model.readout": [flat(2**125)]}, "float32"),
        "a huge threshold": (FLOAT, reading(thresholds(0, 2**126, labels="012")), "float32"),
        **{
            name: (FLOAT, beside(flat(1), ties=UNREACHED) | {"invariant.ties.p.false": ends}, rule)
            for name, ends, rule in [
                ("a large tie", [1 - 2**126, 2**126 - 1], "proved"),
                ("a huge tie", [0, 2**126], "float32"),
                ("a huge negative tie", [-(2**126), 0], "float32"),
            ]
        },
    }
)
def test_float32(certificate, expected):
    assert outcome(certificate) == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "refuted"),
        ({"words.0.2.count": 1000}, "refuted"),
        ({"words": [word(("{alarm}", 1), ("{}", 1))]}, "witness"),
        ({"words": [word(("{alarm,reset}", 1), ("{reset}", 1))]}, "witness"),
        ({"words": [[]]}, "witness"),
        ({"words": [[]], "model.state.x": 1}, "refuted"),
        ({"words": [[]], "model.state.x": 0}, "refuted"),
        ({"words": [[]], "model.state.x": 1, "options.ignore_empty": True}, "witness"),
        ({"circuit.outputs": [-3]}, "witness"),
        ({"circuit.gates": [all_of()], "circuit.outputs": [3]}, "refuted"),
        ({"words.0.1.input": [1, 1]}, "refuted"),
        ({"words.0.1.input": [1, "0.99"]}, "witness"),
        ({"words.0.0.input": [1, "0.01"]}, "witness"),
    ],
    ids=str,
)
def test_witness(changes, expected):
    assert outcome(edit(OVERRULED, changes)) == expected


@pytest.mark.parametrize(
    ("base", "changes", "message"),
    [
        (ECHO, {"model.state.x": 1}, "start: the start of 'x': [1, 1] leaves its tie's [-2, -1]"),
        (
            FORGETFUL,
            {f"{TIE}.true": [2, 3]},
            """step: unit "x'" in the row [1, -3]: [1.5, 1.5] leaves its tie's [2, 3]""",
        ),
        (
            TWO_RULES,
            {"circuit.outputs.1": 7, "circuit.names": ["first", "last"]},
            "output: the rule 'last' in the row [-7] does not decide '0': 'y' is in [0.9, 1.1]",
        ),
        (
            OVERRULED,
            {"words": [[]]},
            "witness: on word 0 the network gives '0', and the specification allows '0'",
        ),
        (BOTH, {"invariant.output": [[5]]}, "output: the wires [5] do not determine output 0"),
    ],
)
def test_a_rejection_names_its_place(base, changes, message):
    with pytest.raises(Rejected) as caught:
        theorem(edit(base, changes))
    assert str(caught.value) == message


def test_the_theorem_of_a_proof():
    changes = {"options.noise": "1/2", "model.assumptions": ["no dropout"]}
    found = theorem(edit(FORGETFUL, changes))
    half, assumed = Fraction(1, 2), ("no dropout",)
    assert found == Theorem(
        *("proved", None, None, None, 1, half, False, False, None, assumed, (), None),
        bitwise=True,
        latches=1,
        rules=1,
    )
    assert found.statement() == (
        "On every word, in exact arithmetic with noise up to 0.5, "
        "the network gives the label of the circuit of 1 rule and 1 latch."
    )
    assert theorem(TWO_RULES).margin == Fraction(9, 10)
    assert theorem(TWO_RULES).statement().endswith("the circuit of 2 rules and 2 latches.")
    assert (theorem(FLOAT).float32, theorem(WHOLE).bitwise) == (True, False)
    assert (theorem(BOTH).rules, theorem(BOTH).latches) == (1, 2)


def test_a_single_label_has_no_margin():
    changes = reading(thresholds(labels=["1"])) | {"circuit.outputs": [2]}
    assert theorem(edit(ECHO, changes)).margin is None


def test_the_theorem_of_a_refutation():
    found = theorem(edit(OVERRULED, {"circuit.outputs": [3, -3]}))
    assert (found.outputs, found.expected, found.states) == (("0",), "10", None)
    assert (found.rules, found.latches) == (2, 1)
    assert found.statement().endswith("can give '0' on a word that the circuit labels '10'.")


def test_the_work_grows_linearly_with_neurons_and_signals():
    def calls(size):
        proof = edit(delay_proof(size, [f"s{i}" for i in range(size)]), FLOAT32)
        with cProfile.Profile() as profile:
            theorem(proof, model=proof["model"], specification=proof["circuit"])
        return pstats.Stats(profile).total_calls

    assert calls(80) < 4.2 * calls(20)


def test_untied_units_are_computed_in_their_order_and_not_by_name():
    first, second = unit("z", {"alarm": 16}), unit("a", {"z": 1, "reset": -8})
    step = [first, second, unit("x'", {"x": 4, "a": 1}, "tanh")]
    assert outcome(edit(ALARM, {"model.step": step})) == "proved"
