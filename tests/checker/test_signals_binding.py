"""The rule `binding`, where the certificate or the user has a circuit."""

from fractions import Fraction

import pytest

from rncproof.checker import Rejected, signals
from tests.checker.builders import DROP, LATCH, automaton, edit, outcome, theorem, unit, word
from tests.checker.circuits import (
    ALARM,
    BY_BOXES,
    ECHO,
    LETTERS,
    OVERRULED,
    SINCE,
    TABLE,
    TWO_RULES,
    all_of,
    circuit,
    delay,
    delay_proof,
    latch,
)

SIGNALS, MODEL, RULES = SINCE["signals"], ALARM["model"], TWO_RULES["circuit"]
MANY = [f"s{i}" for i in range(64)]
REORDERED = circuit(["reset", "alarm"], [latch(2, -1)], [3])
# `keep` does not matter while `set` holds.
REWRITTEN = circuit(SIGNALS, [all_of(-1, -2), latch(1, 3)], [4])
RESET_WINS = circuit(SIGNALS, [all_of(1, -2), latch(3, -2)], [4])
NEVER_RESET = circuit(["alarm"], [all_of(), latch(1, 2)], [3])
# These two say "1" of the empty word, and are otherwise SINCE.
EAGER = circuit(SIGNALS, [latch(1, -2), all_of(), latch(5, 5), all_of(-3, 6)], [-8])
EAGER_TABLE = automaton(LETTERS, [*TABLE["next"], [0, 1, 0, 1]], ["0", "1", "1"], initial=2)
LISTED = edit(
    BY_BOXES,
    {
        "model.signals": DROP,
        "model.inputs": SIGNALS,
        "model.alphabet": dict(zip(LETTERS, [[0, 0], [1, 0], [0, 1], [1, 1]], strict=True)),
    },
)
PAIR = edit(
    OVERRULED,
    {
        "circuit": DROP,
        "words": [word(("{alarm}", 1)), word(("{alarm}", 1), ("{alarm,reset}", 1))],
    },
) | {"identity": "{alarm,reset}"}

SPECIFICATIONS = {
    "the same circuit": (SINCE, "proved"),
    "other names": (SINCE | {"names": ["ringing"]}, "proved"),
    "signals in another order": (REORDERED, "proved"),
    "rewritten": (REWRITTEN, "proved"),
    "the signals exchanged": (SINCE | {"signals": SIGNALS[::-1]}, "binding"),
    "set and keep exchanged": (circuit(SIGNALS, [latch(-2, 1)], [3]), "binding"),
    "another set": (RESET_WINS, "binding"),
    "another keep": (circuit(SIGNALS, [latch(1, 2)], [3]), "binding"),
    "fewer signals": (NEVER_RESET, "binding"),
    "negated": (SINCE | {"outputs": [-3]}, "binding"),
    "one more rule": (SINCE | {"outputs": [3, 3]}, "binding"),
    "an unknown signal": (circuit([*SIGNALS, "door"], [latch(1, -2)], [4]), "binding"),
    "another label for the empty word": (EAGER, "binding"),
    "an automaton": (TABLE, "proved"),
    "an automaton that leaves a label free": (edit(TABLE, {"output.1": None}), "proved"),
    "an automaton with another step": (edit(TABLE, {"next.1.3": 0}), "binding"),
    "an automaton with another start": (EAGER_TABLE, "binding"),
    "an automaton with other letters": (TABLE | {"letters": [*LETTERS[:3], "{b}"]}, "binding"),
    "a malformed circuit": (SINCE | {"outputs": [4]}, "unreadable"),
}


@pytest.mark.parametrize("proof", [ALARM, BY_BOXES], ids=["ties", "boxes"])
@pytest.mark.parametrize(("specification", "expected"), SPECIFICATIONS.values(), ids=SPECIFICATIONS)
def test_a_proof_and_a_specification(proof, specification, expected):
    assert outcome(proof, specification=specification) == expected


@pytest.mark.parametrize("proof", [ALARM, BY_BOXES], ids=["ties", "boxes"])
def test_ignoring_the_empty_word(proof):
    for specification in EAGER, EAGER_TABLE:
        assert outcome(proof, specification=specification, ignore_empty=True) == "proved"
    # The start still counts when a word leads back to it.
    returns = edit(TABLE, {"output.0": "1"})
    assert outcome(proof, specification=returns, ignore_empty=True) == "binding"


QUESTIONS = {
    "its model": (ALARM, {"model": MODEL}, "proved"),
    "inputs written out": (ALARM, {"model": MODEL | {"inputs": SIGNALS}}, "proved"),
    "another weight": (ALARM, {"model": edit(MODEL, {"step.0.weights.x": 5})}, "binding"),
    "signals on other inputs": (
        ALARM,
        {"model": MODEL | {"inputs": SIGNALS, "signals": SIGNALS[::-1]}},
        "binding",
    ),
    "letters for signals": (BY_BOXES, {"model": LISTED["model"]}, "binding"),
    "signals for letters": (LISTED, {"model": MODEL}, "binding"),
    "a circuit for listed letters": (LISTED, {"specification": SINCE}, "binding"),
    "a constant for listed letters": (
        LATCH,
        {"specification": circuit([], [all_of()], [-1])},
        "binding",
    ),
    "noise": (ALARM, {"noise": Fraction(1, 100)}, "binding"),
    "float32": (ALARM, {"float32": True}, "binding"),
    "a cascade": (ALARM, {"require_cascade": True}, "binding"),
    "an identity": (ALARM, {"identity": "{}"}, "binding"),
    "a length": (ALARM, {"max_length": 5}, "proved"),
    "a proof with a null label": (
        edit(BY_BOXES, {"automaton.output.1": None}),
        {"specification": SINCE},
        "binding",
    ),
    "rules exchanged": (TWO_RULES, {"specification": RULES | {"outputs": [-7, 5]}}, "binding"),
    "another first rule": (TWO_RULES, {"specification": RULES | {"outputs": [7, -7]}}, "binding"),
    "another last rule": (TWO_RULES, {"specification": RULES | {"outputs": [5, 5]}}, "binding"),
    "a rule left out": (TWO_RULES, {"specification": RULES | {"outputs": [5]}}, "binding"),
    "another gate": (TWO_RULES, {"specification": edit(RULES, {"gates.1.and.1": 2})}, "binding"),
    "a signal that only the user's rule reads": (
        delay_proof(1, ["a", "b"]),
        {"specification": circuit(["a", "b"], [latch(1, 2)], [3])},
        "binding",
    ),
    "a refutation of its circuit": (OVERRULED, {"specification": REORDERED}, "refuted"),
    "a refutation of an automaton": (OVERRULED, {"specification": TABLE}, "refuted"),
    "a refutation of another circuit too": (OVERRULED, {"specification": NEVER_RESET}, "refuted"),
    "no refutation of the true circuit": (OVERRULED, {"specification": RESET_WINS}, "binding"),
    "a refutation without a signal": (OVERRULED, {"specification": delay(1)}, "binding"),
    "two words with one label": (PAIR, {"specification": SINCE}, "refuted"),
    "two words with two labels": (PAIR, {"specification": RESET_WINS}, "binding"),
}


@pytest.mark.parametrize(("certificate", "question", "expected"), QUESTIONS.values(), ids=QUESTIONS)
def test_questions(certificate, question, expected):
    assert outcome(certificate, **question) == expected


def rejection(certificate, specification, **question):
    with pytest.raises(Rejected) as caught:
        theorem(certificate, specification=specification, **question)
    return str(caught.value)


def test_a_difference_comes_with_a_shortest_word():
    assert rejection(ALARM, NEVER_RESET | {"names": ["ringing"]}) == (
        "binding: the rules differ: on the word '{alarm} {reset}', "
        "the rule 'ringing' is '0' in the certificate and '1' in yours"
    )
    assert "on the empty word, output 0 is '0'" in rejection(ALARM, EAGER)
    assert "on the empty word, the label is '0'" in rejection(ALARM, EAGER_TABLE)
    assert "on the word '{a} {} {}', " in rejection(delay_proof(4), delay(3))
    assert "on the word '{}', " in rejection(ALARM, SINCE | {"outputs": [-3]}, ignore_empty=True)


def test_a_difference_in_signals_is_named():
    assert rejection(ALARM, SINCE, model=LISTED["model"]).endswith("from yours in signals")
    assert rejection(LISTED, TABLE, model=MODEL).endswith("from yours in alphabet")
    assert rejection(ALARM, delay(1, ["door", "alarm"])).endswith("signals ['door']")


def test_the_new_wire_is_not_the_old():
    early = edit(delay(2), {"gates.2.set": 4})
    assert outcome(delay_proof(2), specification=early) == "binding"
    assert outcome(ECHO, specification=early) == "proved"


def test_new_wires_are_told_apart_by_both_set_and_keep():
    # The output shows the first latch only through its new wire.
    def copy_of(first):
        return circuit(SIGNALS, [first, all_of(), latch(4, -5)], [6])

    proof = edit(
        ALARM,
        {
            "circuit.gates": copy_of(latch(1, -2))["gates"],
            "model.state.y": -1,
            "model.step": [*MODEL["step"], unit("y'", {"x'": 4}, "tanh")],
            "model.output.bits": ["y"],
            "coordinates": ["x", "y"],
            "circuit.outputs": [6],
            "invariant.ties.y'": ALARM["invariant"]["ties"]["x'"] | {"wire": 7, "over": [4, 6]},
            "invariant.output": [[6]],
        },
    )
    firsts = latch(1, -2), latch(1, 2), latch(-1, -2)
    found = [outcome(proof, specification=copy_of(first)) for first in firsts]
    assert found == ["proved", "binding", "binding"]


def test_the_same_description_needs_no_search(monkeypatch):
    monkeypatch.setattr(signals, "MAX_SEARCH", 0)
    gates = [all_of(), latch(1, 3), all_of(1, 2), all_of(-1, 2, -1), latch(7, -3)]
    assert outcome(TWO_RULES, specification=circuit(["b", "a"], gates, [8, -4])) == "proved"
    proof = delay_proof(40, MANY)
    assert outcome(proof, model=proof["model"], specification=delay(40, MANY[:1])) == "proved"


def test_a_search_keeps_to_the_cones():
    rewritten = circuit(MANY, [all_of(*range(2, 65)), latch(65, 65), latch(1, 1)], [68])
    assert outcome(delay_proof(1, MANY), specification=rewritten) == "proved"


def test_too_large_a_search_is_no_difference():
    # It is the same rule, since `keep` holds only when `set` does.
    rewritten = circuit(MANY, [all_of(*range(1, 65)), latch(1, 65)], [66]) | {"names": ["late"]}
    message = rejection(delay_proof(1, MANY), rewritten)
    assert message.startswith("binding: the checker cannot tell whether the rule 'late' means")


TWICE = edit(
    ALARM,
    {"model.output.bits": ["x", "x"], "circuit.outputs": [3, 3], "invariant.output": [[3], [3]]},
)


@pytest.mark.parametrize(
    ("proof", "specification", "cost"),
    [
        (ALARM, REWRITTEN, 2 * (4 + 5) * 4),  # Pairs, wires and letters.
        (TWICE, REWRITTEN | {"outputs": [4, 4]}, 2 * 2 * (4 + 5) * 4),
        (ALARM, TABLE, 2 * 4 * 4),
    ],
)
def test_the_cost_of_searches(monkeypatch, proof, specification, cost):
    assert signals.MAX_SEARCH == 2**22
    monkeypatch.setattr(signals, "MAX_SEARCH", cost)
    assert outcome(proof, specification=specification) == "proved"
    monkeypatch.setattr(signals, "MAX_SEARCH", cost - 1)
    assert "cannot tell" in rejection(proof, specification)
