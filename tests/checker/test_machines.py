"""Sets of labels, `null` leaves and machines: their rules, and their binding."""

import random
from fractions import Fraction

import pytest

from rncproof.checker import Rejected
from rncproof.checker.formats.document import load
from rncproof.checker.formats.machine import Machine, is_single, matches
from tests.checker.builders import (
    CASCADE,
    DROP,
    LATCH,
    LETTERS,
    PAIR,
    SPEC,
    VERSION_3,
    edit,
    fork,
    outcome,
    table,
    text,
    theorem,
    unit,
    word,
)
from tests.checker.circuits import ALARM
from tests.checker.machines import (
    BANDS,
    BITS,
    CASES,
    ENDING,
    NOTHING,
    RIVALS,
    STUCK,
    THERMOSTAT,
    machine,
    refuted,
)

OUT, START, CARRIED = "automaton.output.0", "invariant.start", {"invariant.kind": "carried"}
SET, LATE = "invariant.boxes.0.next.1", {"options.ignore_empty": True}
SETS = {
    "two bands": (BANDS, {}, "proved"),
    "more than it needs": (BANDS, {OUT: [*"abcdz"]}, "proved"),
    "without the lower": (BANDS, {OUT: [*"acd"]}, "output"),
    "without the upper": (BANDS, {OUT: [*"abd"]}, "output"),
    "without one between": (
        BANDS,
        {"model.output.thresholds": [1.2, 1.5, 3], OUT: [*"ac"]},
        "output",
    ),
    "touching a third": (BANDS, {"model.output.thresholds.2": 2}, "output"),
    "no label between equal ones": (BANDS, {"model.output.labels": [*"abbd"]}, "output"),
    "a ? is no wildcard here": (BANDS, {OUT: "?"}, "output"),
    "rivals": (RIVALS, {}, "proved"),
    "one rival is not allowed": (RIVALS, {OUT: [*"ac"]}, "output"),
    "nor the other": (RIVALS, {OUT: [*"ab"]}, "output"),
    "a loser that ties": (RIVALS, {"model.readout.0.bias": -6}, "output"),
    "all labels": (RIVALS, {"model.readout.0.bias": -6, OUT: [*"abc"]}, "proved"),
    "a bit is free": (BITS, {}, "proved"),
    "all are": (BITS, {OUT: "???"}, "proved"),
    "one of the patterns": (BITS, {OUT: ["0??", "1?0", "??1"]}, "proved"),
    "a wrong last bit": (BITS, {OUT: "1?1"}, "output"),
    "a wrong first bit": (BITS, {OUT: "0?0"}, "output"),
    "an undecided bit": (BITS, {OUT: "110"}, "output"),
    "no one pattern holds both": (BITS, {OUT: ["110", "100"]}, "output"),
    "a short pattern": (BITS, {OUT: "1?"}, "output"),
    "an empty list": (BANDS, {OUT: []}, "shape"),
    "null in a list": (BANDS, {OUT: ["b", None]}, "shape"),
    "a list in version 1": (BANDS, {"automaton.format": "rncproof-automaton/1"}, "shape"),
    "in an older certificate": (
        BANDS,
        {"format": "rncproof-certificate/2", "model.format": "rncproof-model/2"},
        "shape",
    ),
    # Null leaves.
    "nothing more is asked": (ENDING, {}, "proved"),
    "something is asked later": (ENDING, {"automaton.next.2.0": 0}, "step"),
    "or much later": (
        ENDING,
        {
            "automaton.next": [[0, 1, 0], [1, 1, 2], [2, 3, 2], [3, 3, 4], [4, 4, 0]],
            "automaton.output": ["0", "1", None, None, None],
        },
        "step",
    ),
    "such a leaf has no image": (
        ENDING,
        {
            "automaton.next.0.2": 2,
            "invariant.boxes.0.next.2": None,
            "model.alphabet.reset": ["1e40"],
            "options.float32": True,
        },
        "proved",
    ),
    "half of a split": (ENDING, {SET: fork("split", -1, None, 1)}, "step"),
    "a null half excuses no other": (
        ENDING,
        {"invariant.boxes.1.next.2": fork("split", 1, None, 0)},
        "step",
    ),
    "no start": (ENDING, {START: None}, "start"),
    "none is needed": (ENDING, {START: None, "automaton.initial": 2}, "proved"),
    "nor without the empty word": (ENDING, LATE | {START: None, "automaton.initial": 2}, "proved"),
    "unless it is live": (ENDING, LATE | {START: None}, "start"),
    "null in version 2": (
        ENDING,
        {"format": "rncproof-certificate/2", "model.format": "rncproof-model/2"},
        "shape",
    ),
    "an automaton offers every letter": (ENDING, {"automaton.next.2.0": None}, "shape"),
    "and has no then": (ENDING, {"automaton.then": NOTHING}, "shape"),
}


@table(SETS)
def test_sets_and_null_leaves(certificate, expected):
    assert outcome(certificate, ignore_empty=True) == expected
    assert outcome(edit(certificate, CARRIED), ignore_empty=True) == expected


@pytest.mark.parametrize(
    ("kind", "label", "expected"),
    [("boxes", "0", "step"), ("carried", "0", "proved"), ("carried", "1", "output")],
)
def test_only_a_carried_null_leaf_is_judged(kind, label, expected):
    changes = {
        "automaton.next": [[0, 1, 0], [1, 1, 3], [2] * 3, [2] * 3],
        "automaton.output": ["0", "1", None, label],
        "invariant.kind": kind,
    }
    assert outcome(edit(ENDING, changes)) == expected


@pytest.mark.parametrize(("kind", "expected"), [("boxes", "shape"), ("carried", "proved")])
def test_only_a_carried_invariant_may_have_no_box(kind, expected):
    changes = {"automaton.initial": 2, "invariant": {"kind": kind, "start": None, "boxes": []}}
    assert outcome(edit(ENDING, changes)) == expected


BOTH = {"then": [[1, 0], [2, [None, None, {"then": [[1, 0]]}]]]}
FROM_1 = [None, {"then": [[2, 1]]}, None]
AS_BITS = {"model.output": {"bits": ["x"]}}
AS_ARGMAX = {"model.readout": [unit("y", {})], "model.output": {"argmax": {"0": "y", "1": "x"}}}
MACHINES = {
    "a thermostat": ({}, "proved"),
    "with names": ({"automaton.names": [*"abcde"]}, "proved"),
    "a wrong answer": ({"automaton.output.3": "0"}, "output"),
    "no answer is allowed": ({"automaton.output.3": []}, "output"),
    "the case that applies is left out": ({SET: {"then": []}}, "step"),
    "or has null": ({SET: {"then": [[2, None]]}}, "step"),
    "or the landing is null": ({SET: None}, "step"),
    "so at the start": ({START: {"then": [[2, None]]}}, "start"),
    "a case for every answer": ({"automaton.then.3": [*CASES, [None, [1]]]}, "step"),
    "a second state of the case": ({"automaton.then.3.1.1": [2, 1]}, "step"),
    "one that is not live": ({"automaton.then.3.1.1": [2, 0]}, "proved"),
    "a label that the model lacks": ({"automaton.then.3": [*CASES, ["x", [1]]]}, "proved"),
    "or a longer one": ({"automaton.then.3": [*CASES, ["11", [1]]]}, "proved"),
    "a state that asks nothing is judged for its cases": ({"automaton.output.3": None}, "proved"),
    "an answer that is not excluded": (
        {"model.state.x": 0, START: {"then": [[1, FROM_1]]}},
        "start",
    ),
    "both are followed": (
        {"model.state.x": 0, START: {"then": [[1, FROM_1], [2, BOTH["then"][1][1]]]}},
        "proved",
    ),
    "a state that is named without need is checked": ({START: {"then": [[1, 0], [2, 1]]}}, "start"),
    "the box of another state": (
        {"invariant.boxes.1.label": 0, "invariant.boxes.1.next": NOTHING},
        "step",
    ),
    "without the empty word every case applies": (LATE | {START: {"then": [[1, FROM_1]]}}, "start"),
    "and is followed": (LATE | {START: {"then": [[1, FROM_1], BOTH["then"][1]]}}, "proved"),
    "but not into a box": (LATE | {START: BOTH}, "shape"),
    "a target where there are cases": ({SET: 1}, "shape"),
    "a list there": ({SET: NOTHING}, "shape"),
    "a then where there are none": ({"automaton.then.3": None}, "shape"),
    "a then in a then": ({SET: {"then": [[2, {"then": []}]]}}, "shape"),
    "a state twice": ({SET: {"then": [[2, 1], [2, 1]]}}, "shape"),
    "no such state": ({SET: {"then": [[2, 1], [5, None]]}}, "shape"),
    "nor in a case": ({"automaton.then.0.0.1": [5]}, "shape"),
    "a tree for a letter that is not offered": ({"invariant.boxes.0.next.0": 0}, "shape"),
    "open in a then": ({"max_length": 0, SET: {"then": [[2, "open"]]}}, "shape"),
    "a then adds no distance": ({"max_length": 1, "invariant.boxes.1.next.2": "open"}, "proved"),
    "and takes none away": ({"max_length": 2, "invariant.boxes.1.next.2": "open"}, "length"),
    "too few names": ({"automaton.names": ["a"]}, "shape"),
    "a name that is no text": ({"automaton.names": [0] * 5}, "shape"),
    "no then": ({"automaton.then": DROP}, "shape"),
    "too short a then": ({"automaton.then": [None]}, "shape"),
}


@table({name: (THERMOSTAT, *row) for name, row in MACHINES.items()})
@pytest.mark.parametrize("output", [{}, AS_BITS, AS_ARGMAX], ids=["value", "bits", "argmax"])
def test_machines(certificate, output, expected):
    question = {"ignore_empty": True, "max_length": 0, "use_numpy": output is AS_ARGMAX}
    assert outcome(edit(certificate, output), **question) == expected


@pytest.mark.parametrize(
    ("label", "expected"),
    [("0??", "proved"), ("??1", "proved"), ("?1?", "step"), ("1?0", "step"), ("???", "step")],
)
def test_one_bit_excludes_a_pattern(label, expected):
    cases = [[label, [1]], [None, [0]]]
    changes = {
        "automaton": machine([[0], [1]], [None, []], [cases, None], letters=["a"]),
        "model.state.x": 1,
        START: {"then": [[0, 0], [1, None]]},
        "invariant.boxes.0.next": [{"then": [[0, 0]]}],
    }
    assert outcome(edit(BITS, CARRIED | changes)) in {expected, expected.replace("step", "start")}


def as_machine(automaton):
    return automaton | {"format": "rncproof-machine/1", "then": [None] * len(automaton["next"])}


def test_a_machine_has_no_boxes_and_no_cascade():
    changes = VERSION_3 | {"automaton": as_machine(SPEC)}
    assert outcome(edit(LATCH, changes | CARRIED)) == "proved"
    assert outcome(edit(LATCH, changes)) == outcome(edit(CASCADE, changes | CARRIED)) == "shape"


def test_live_states_are_the_least_set():
    rng = random.Random(0)
    for _ in range(60):
        states = range(6)
        rows = [[rng.choice([None, None, rng.choice(states)]) for _ in "ab"] for _ in states]
        output = [rng.choice([None, None, None, "1", []]) for _ in states]
        then = [rng.choice([None, [[x, rng.sample(states, 1)] for x in "01"]]) for _ in states]
        onward = [[q] if x is None else [s for _, (s,) in x] for q, x in enumerate(then)]
        live = set()
        for _ in states:
            matter = {q for q in states if output[q] is not None or live & set(onward[q])}
            live = {s for s in states if matter & set(rows[s])}
        assert Machine(load(text(machine(rows, output, then, 0, [*"ab"])), "machine")).live == live


# After `a`, x is 5/4. After `b` it is 3/2, on a threshold, and q ties with r.
TIES = {
    "model.alphabet": {"a": ["3/4"], "b": [1]},
    "automaton.letters": [*"ab"],
    "automaton.next": [[0, 0]],
}
IN_BAND, TIED = (refuted(edit(BANDS, TIES), (letter, 1)) for letter in "ab")
TIED_RIVALS = refuted(edit(RIVALS, TIES | {"model.readout.2.bias": 6}), ("b", 1))
CLEAR_BITS, TIED_BITS = (refuted(edit(BITS, TIES), (letter, 1)) for letter in "ab")
AT_0 = {"model.state.x": 0, "model.alphabet.set": [-1], "words": [word(("set", 1))]}


@table(
    {
        "a label outside the set": (IN_BAND, {OUT: [*"acd"]}, "refuted"),
        "inside it": (IN_BAND, {}, "witness"),
        "a tie of allowed labels": (TIED, {}, "witness"),
        "the lower is not allowed": (TIED, {OUT: [*"acd"]}, "refuted"),
        "the upper is not": (TIED, {OUT: [*"abd"]}, "refuted"),
        "no label is never allowed": (TIED, {"model.output.labels": [*"abbd"]}, "refuted"),
        "allowed rivals tie": (TIED_RIVALS, {}, "witness"),
        "the first is not allowed": (TIED_RIVALS, {OUT: [*"ac"]}, "refuted"),
        "the second is not": (TIED_RIVALS, {OUT: [*"ab"]}, "refuted"),
        "bits that match": (CLEAR_BITS, {}, "witness"),
        "bits that do not": (CLEAR_BITS, {OUT: ["?1?", "??1", "10", "1000"]}, "refuted"),
        "a tie in a free bit": (TIED_BITS, {}, "witness"),
        "or between allowed labels": (TIED_BITS, {OUT: ["100", "110"]}, "witness"),
        "a tie against a single label": (TIED_BITS, {OUT: ["100"]}, "refuted"),
        "a stuck thermostat": (STUCK, {}, "refuted"),
        "one letter short": (STUCK, {"words.0.1": DROP}, "witness"),
        "a letter that is not offered": (STUCK, {"words.0.1.letter": "e"}, "witness"),
        "a case that does not apply": (STUCK, {"automaton.then.3": [["0", [2]]]}, "witness"),
        "one that always does": (STUCK, {"automaton.then.3": [[None, [2]]]}, "refuted"),
        "one of its states": (STUCK, {"automaton.then.3.1.1": [0, 2, 1]}, "refuted"),
        "one of several arrivals": (
            STUCK,
            {"automaton.then.3.1.1": [1, 2], "automaton.next.1.2": 3},
            "refuted",
        ),
        "the first answer counts": (STUCK, {"model.state.x": 1}, "witness"),
        "unless the empty word is ignored": (STUCK, LATE | {"model.state.x": 1}, "refuted"),
        "the second counts even then": (
            STUCK,
            LATE | {"automaton.then.3": [["0", [2]]]},
            "witness",
        ),
        "a tie takes either case": (STUCK, AT_0, "refuted"),
        "but shows no bits": (STUCK, AT_0 | AS_BITS, "witness"),
        "a state that allows nothing": (
            STUCK,
            {"automaton.output.3": [], "words.0.1": DROP},
            "refuted",
        ),
        "a letter that ends the run": (
            STUCK,
            {"automaton": machine([[0, None, 0]], ["0"], [None])},
            "witness",
        ),
    }
)
def test_refutations(certificate, expected):
    assert outcome(certificate) == expected


def test_an_undecided_answer_on_the_way_takes_no_case():
    """x is 1/3, which the enclosures round outward, and the threshold is 1/3 too."""
    changes = {
        "model.prefix": [["1/3"]],
        "model.step": [unit("x'", {"u": 1})],
        "model.alphabet.reset": [1],
    }
    assert outcome(edit(STUCK, changes | {"model.output.thresholds": ["1/2"]})) == "refuted"
    assert outcome(edit(STUCK, changes | {"model.output.thresholds": ["1/3"]})) == "witness"


def asking(certificate, **changes):
    changes = {key.replace("_", "."): value for key, value in changes.items()}
    return {"specification": edit(certificate["automaton"], changes)}


OFFERS = edit(LATCH, VERSION_3 | CARRIED | {"automaton": as_machine(SPEC)})
NO_RESET = edit(OFFERS, {"automaton.next.1.2": None, "invariant.boxes.1.next.2": None})
EARLY = edit(STUCK, LATE | {"model.state.x": 1})
LATE_PROOF = edit(THERMOSTAT, MACHINES["and is followed"][0])
BINDINGS = {
    "a larger set": (BANDS, asking(BANDS, output_0=[*"bcd"]), "proved"),
    "a smaller set": (BANDS, asking(BANDS, output_0=[*"bd"]), "binding"),
    "the other smaller set": (BANDS, asking(BANDS, output_0="c"), "binding"),
    "a ? that is no wildcard": (BANDS, asking(BANDS, output_0="?"), "binding"),
    "a wider pattern": (BITS, asking(BITS, output_0=["0??", "??0"]), "proved"),
    "a narrower pattern": (BITS, asking(BITS, output_0="110"), "binding"),
    "a shorter pattern": (BITS, asking(BITS, output_0="??"), "binding"),
    "a set is no identity's label": (BANDS, {"identity": "a"}, "binding"),
    "nor is a pattern": (BITS, {"identity": "a"}, "binding"),
    "nor a machine's": (OFFERS, {"identity": "e"}, "binding"),
    "a machine that is an automaton": (OFFERS, {"specification": SPEC}, "proved"),
    "the user offers less": (LATCH, asking(NO_RESET), "proved"),
    "the proof offers less": (NO_RESET, {"specification": SPEC}, "binding"),
    "where nothing more is asked": (NO_RESET, asking(ENDING), "proved"),
    "or only later": (NO_RESET, asking(ENDING, next_2_0=0), "binding"),
    "the same machine": (THERMOSTAT, asking(THERMOSTAT, output_3=["1"]), "proved"),
    "another start": (THERMOSTAT, asking(THERMOSTAT, initial=1), "binding"),
    "another letter": (THERMOSTAT, asking(THERMOSTAT, next_1_0=3), "binding"),
    "letters in another order": (THERMOSTAT, asking(THERMOSTAT, letters=LETTERS[::-1]), "binding"),
    "another output": (THERMOSTAT, asking(THERMOSTAT, output_3="0"), "binding"),
    "another case": (THERMOSTAT, asking(THERMOSTAT, then_3_0_0="1"), "binding"),
    "a machine without its cases": (THERMOSTAT, asking(THERMOSTAT, then=[None] * 5), "binding"),
    "cases that the proof lacks": (OFFERS, asking(OFFERS, then_0=[[None, [1]]]), "binding"),
    "the user ignores the first answer": (
        THERMOSTAT,
        asking(THERMOSTAT) | {"ignore_empty": True},
        "binding",
    ),
    "and so does the proof": (LATE_PROOF, asking(THERMOSTAT) | {"ignore_empty": True}, "proved"),
    "a refutation": (STUCK, asking(STUCK), "refuted"),
    "of a machine that allows it": (STUCK, asking(STUCK, output_4=[*"01"]), "binding"),
    "or never gets there": (STUCK, asking(STUCK, then_3=[]), "binding"),
    "it ignores the first answer": (EARLY, asking(EARLY), "binding"),
    "as the user does": (EARLY, asking(EARLY) | {"ignore_empty": True}, "refuted"),
    "two words in one set": (PAIR, asking(OFFERS, output_1=[*"01"]), "binding"),
    "two words with one label": (PAIR, asking(OFFERS), "refuted"),
    "two words and cases": (PAIR, asking(OFFERS, then_0=[[None, [0]]]), "binding"),
}


@pytest.mark.parametrize(("certificate", "question", "expected"), BINDINGS.values(), ids=BINDINGS)
def test_binding(certificate, question, expected):
    assert outcome(certificate, **question) == expected


def test_a_circuit_is_compared_with_sets_but_not_with_a_machine():
    first, second = sorted(ALARM["model"]["signals"])
    letters = ["{}", f"{{{first}}}", f"{{{second}}}", f"{{{first},{second}}}"]
    anything = {
        "format": "rncproof-automaton/2",
        "letters": letters,
        "initial": 0,
        "next": [[0] * 4],
    }
    assert outcome(ALARM, specification=anything | {"output": [[*"01"]]}) == "proved"
    assert outcome(ALARM, specification=anything | {"output": [[*"02"]]}) == "binding"
    assert outcome(ALARM, specification=as_machine(anything | {"output": [None]})) == "binding"


def test_the_theorem_says_what_was_allowed():
    found = theorem(edit(IN_BAND, {OUT: [*"dac"]}))
    assert (found.outputs, found.allowed, found.expected) == (("b",), (*"acd",), None)
    assert found.statement().endswith("where the automaton allows only 'a' or 'c' or 'd'.")
    found = theorem(STUCK)
    assert (found.machine, found.outputs, found.allowed, found.expected) == (
        True,
        ("1",),
        ("0",),
        "0",
    )
    assert "only labels that the 5-state machine allows" in theorem(THERMOSTAT).statement()
    assert "a label that the 1-state automaton allows" in theorem(BANDS).statement()
    assert (theorem(BANDS).margin, theorem(RIVALS).margin) == (1, Fraction(1))


def test_the_theorem_says_whether_anything_is_asked():
    late = edit(ENDING, {"automaton.output.0": None})
    assert not theorem(late).asks_nothing and not theorem(THERMOSTAT).asks_nothing
    assert not theorem(edit(late, {"max_length": 1}), max_length=1).asks_nothing
    assert theorem(edit(late, {"max_length": 0}), max_length=0).asks_nothing
    assert theorem(edit(ENDING, {"automaton.initial": 2, START: None})).asks_nothing
    assert theorem(LATCH, **asking(LATCH, output=[None, None])).asks_nothing


def read(*arguments, **keys):
    return Machine(load(text(machine(*arguments, letters=["a"]) | keys), "machine"))


def test_the_states_that_words_arrive_at():
    chain = read([[1], [2], [3], [3]], [None] * 4, [None] * 4)
    assert [chain.arrivals(False, n) for n in range(3)] == [{0}, {0, 1}, {0, 1, 2}]
    assert (chain.arrivals(True, 0), chain.arrivals(True)) == (set(), {1, 2, 3})


@pytest.mark.parametrize("i", range(2))
def test_each_state_and_case_of_a_machine_is_read(i):
    then, cases, names = [None, None], [[None, []], [None, []]], ["p", "q"]
    assert not read([[0], [1]], [None] * 2, then, names=names).has_then
    then[i], cases[i], names[i] = cases, ["1", []], 0
    found = read([[0], [1]], [None] * 2, then)
    assert found.has_then and found.reads_answers(i) and not found.reads_answers(1 - i)
    with pytest.raises(Rejected, match="shape"):
        read([[0], [1]], [None] * 2, then, names=names)


def test_a_question_mark_is_an_ordinary_label_but_for_bits():
    assert is_single(frozenset("?"), bits=False) and not is_single(frozenset("?"), bits=True)
    assert not matches(None, "?", bits=True)


@pytest.mark.parametrize("state", range(2))
def test_one_state_that_asks_is_enough(state):
    assert not theorem(edit(LATCH, {f"automaton.output.{state}": None})).asks_nothing


@pytest.mark.parametrize("letters", [["f", *LETTERS], [*LETTERS, "f"], LETTERS[1:], LETTERS[:-1]])
def test_each_letter_must_be_shared(letters):
    silent = machine([[0] * len(letters)], [None], [None], letters=letters)
    assert outcome(LATCH, specification=silent) == "binding"


def test_an_assumption_is_listed_once():
    assuming = edit(LATCH, {"model.assumptions": ["no mask"]})
    assert theorem(assuming, model=assuming["model"]).assumptions == ("no mask",)


def test_a_circuit_is_read_as_a_specification():
    assert outcome(ALARM, specification=ALARM["circuit"]) == "proved"


@pytest.mark.parametrize("state", range(2))
def test_an_identity_needs_every_output_to_be_single(state):
    assert outcome(edit(LATCH, {f"automaton.output.{state}": None}), identity="e") == "binding"


def test_a_proof_covers_the_non_empty_words_if_no_case_reads_the_first_answer():
    proof = edit(THERMOSTAT, {"automaton.then.0": [[None, [1]]]})
    assert outcome(proof, **asking(proof), ignore_empty=True) == "proved"


@pytest.mark.parametrize(("first", "expected"), [("0", False), (["0", "1"], True)])
def test_one_set_of_labels_is_named_in_the_theorem(first, expected):
    changes = {"automaton.format": "rncproof-automaton/2", "automaton.output": [first, "1"]}
    assert theorem(edit(LATCH, VERSION_3 | changes)).label_sets is expected
