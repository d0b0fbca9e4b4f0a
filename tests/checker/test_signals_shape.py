"""The rule `shape` and the limits, for signals, circuits and ties."""

import pytest

from rncproof.checker import CheckError, validate
from tests.checker.builders import DROP, LATCH, automaton, edit, outcome, text, theorem, unit, word
from tests.checker.circuits import (
    ALARM,
    BY_BOXES,
    ECHO,
    HIGH,
    LETTERS,
    LOW,
    OVERRULED,
    SILENT,
    SINCE,
    TABLE,
    TWO_RULES,
    all_of,
    delay_proof,
    latch,
    tie,
)

TIE = "invariant.ties.x'"
SIXTY_FOUR = [f"s{i}" for i in range(64)]
RENAMED = {"model.inputs": ["u"], "model.step.0.weights": {"x": "1/4", "u": 3}}
VERSION_1 = {"format": "rncproof-certificate/1"}


def second_signal(name):
    return {
        "model.inputs": ["a", "u"],
        "model.signals": ["a", name],
        "circuit.signals": ["a", name],
    }


SPARE = delay_proof(1, ["a", "b"])
WELL_FORMED = {
    "inputs by default": (ALARM, {}),
    "inputs with other names": (ECHO, RENAMED),
    "no signal": (SILENT, {}),
    "no signal, in float32": (SILENT, {"options.float32": True}),
    "an odd name": (SPARE, second_signal("é.[0]'X")),
    "names": (TWO_RULES, {"circuit.names": ["", ""]}),
    "null for what is absent": (ALARM, dict.fromkeys(["automaton", "cascade", "max_length"])),
    "an empty suffix": (ALARM, {"model.suffix": []}),
    "beside an automaton": (BY_BOXES, {}),
    "a null circuit": (BY_BOXES, {"circuit": None}),
    "an output that is the last wire": (
        ECHO,
        {"circuit.gates": [all_of(), latch(1, -2), all_of(3, 2)], "circuit.outputs": [5]},
    ),
}

# Each has the place that the message must name.
MALFORMED = {
    "signals in version 1": (BY_BOXES, {"model.format": "rncproof-model/1"}, "model.signals"),
    "a certificate of version 1": (ALARM, VERSION_1, "model"),
    "a null circuit in version 1": (LATCH, {"circuit": None}, "circuit"),
    "signals and an alphabet": (ALARM, {"model.alphabet": {"e": [0, 0]}}, "model"),
    "neither": (ALARM, {"model.signals": DROP}, "model"),
    "null signals": (ALARM, {"model.signals": None}, "model.signals"),
    "null inputs": (ALARM, {"model.inputs": None}, "model.inputs"),
    "too few inputs": (ALARM, {"model.inputs": ["alarm"]}, "model.inputs"),
    "a signal named as a state": (ALARM, {"model.state.reset": 0}, "model"),
    "a short prefix vector": (ALARM, {"model.prefix": [[0]]}, "model.prefix[0]"),
    "a repeated signal": (SPARE, second_signal("a"), "model.signals"),
    **{
        f"the signal {name!r}": (SPARE, second_signal(name), "model.signals[1]")
        for name in ("", "b,c", "{b", "b}", "b c", "b\n", "\u00a0b", 1)
    },
    "a circuit and an automaton": (ALARM, {"automaton": TABLE}, "automaton"),
    "a circuit and an identity": (ALARM | {"identity": "{}"}, {}, "identity"),
    "a circuit and a cascade": (ALARM, {"cascade": {}}, "cascade"),
    "a circuit and a length": (ALARM, {"max_length": 3}, "max_length"),
    "a proof with words": (ALARM, {"words": [[]]}, "words"),
    "no invariant": (ALARM, {"invariant": DROP}, "invariant"),
    "a circuit and boxes": (ALARM, {"invariant.kind": "boxes"}, "invariant.kind"),
    "an automaton and wires": (ALARM, {"circuit": DROP, "automaton": TABLE}, "invariant.kind"),
    "a circuit and an alphabet": (
        ECHO,
        {"model.signals": DROP, "model.inputs": ["a"], "model.alphabet": {"{}": [0], "{a}": [1]}},
        "circuit.signals",
    ),
    "a suffix": (ALARM, {"model.suffix": [[0, 0]]}, "model.suffix"),
    "signals in another order": (ALARM, {"circuit.signals": ["reset", "alarm"]}, "circuit.signals"),
    "another format": (ALARM, {"circuit.format": "rncproof-automaton/1"}, "circuit.format"),
    "a circuit's format": (BY_BOXES, {"automaton.format": SINCE["format"]}, "automaton.format"),
    "an unknown key": (ALARM, {"circuit.start": [True]}, "circuit"),
    "two kinds of gate": (ECHO, {"circuit.gates.0.set": 1}, "circuit.gates[0]"),
    "a latch that starts true": (ALARM, {"circuit.gates.0.start": True}, "circuit.gates[0]"),
    "a gate that reads itself": (ECHO, {"circuit.gates.0.and": [2]}, "circuit.gates[0].and[0]"),
    **{
        f"the literal {x!r}": (ALARM, {"circuit.gates.0.set": x}, "circuit.gates[0].set")
        for x in (0, 3, -3, True, 1.0, "1", None)
    },
    "no output": (ALARM, {"circuit.outputs": []}, "circuit.outputs"),
    "an output that is a signal": (ALARM, {"circuit.outputs": [-1]}, "circuit.outputs[0]"),
    "an output that is a new wire": (ALARM, {"circuit.outputs": [4]}, "circuit.outputs[0]"),
    "an output that reads a signal": (
        ALARM,
        {"circuit.gates": [latch(1, -2), all_of(3, -2)], "circuit.outputs": [5]},
        "circuit.outputs[0]",
    ),
    "an output that reads a signal first": (
        ALARM,
        {"circuit.gates": [latch(1, -2), all_of(-2, 3)], "circuit.outputs": [5]},
        "circuit.outputs[0]",
    ),
    "too many names": (ALARM, {"circuit.names": ["a", "b"]}, "circuit.names"),
    "a name that is no string": (ALARM, {"circuit.names": [1]}, "circuit.names[0]"),
    "a neuron without a tie": (TWO_RULES, {"invariant.ties.y'": DROP}, "invariant.ties"),
    **{
        f"a tie of {name}": (
            edit(ALARM, {"model.readout": [unit("r", {})]}),
            {f"invariant.ties.{name}": tie(1, LOW, HIGH, [])},
            f"invariant.ties.{name}",
        )
        for name in ("alarm", "x", "r", "nothing")
    },
    **{
        f"a neuron tied to {x}": (ECHO, {f"{TIE}.wire": x}, """invariant.ties["x'"].wire""")
        for x in (1, 2, 3, -3, 5)
    },
    **{
        f"the over {x}": (ALARM, {f"{TIE}.over": x}, """invariant.ties["x'"].over""")
        for x in ([1, -2, 3], [-1], [1, 2, 3, 1], None)
    },
    "an over past the last wire": (ALARM, {"invariant.output": [[5]]}, "invariant.output[0][0]"),
    "an inverted tie": (ALARM, {f"{TIE}.true": HIGH[::-1]}, """invariant.ties["x'"].true"""),
    "more bits than rules": (ALARM, {"model.output.bits": ["x", "x"]}, "invariant.output"),
    "fewer bits than rules": (TWO_RULES, {"model.output.bits": ["x"]}, "invariant.output"),
    "a bit without an over": (TWO_RULES, {"invariant.output": [[5]]}, "invariant.output"),
    "two overs for one label": (
        TWO_RULES,
        {"model.output": {"argmax": {"00": "x"}}},
        "invariant.output",
    ),
    "two words": (OVERRULED | {"identity": "{}"}, {"words": [[], []]}, "words"),
    "two words, and no identity": (OVERRULED, {"words": [[], []]}, "words"),
    "no word": (OVERRULED, {"words": []}, "words"),
    "a word and other signals": (OVERRULED, {"circuit.signals.1": "b"}, "circuit.signals"),
    **{
        f"the letter {x!r}": (OVERRULED, {"words": [word((x, 1))]}, "words[0][0].letter")
        for x in (
            "{reset,alarm}",
            "{alarm,alarm}",
            "{alarm,}",
            "{alarm, reset}",
            "{b}",
            "alarm",
            "",
        )
    },
    "a letter left out": (
        BY_BOXES,
        {"automaton": automaton(LETTERS[:3], [[0, 0, 0]], [None])},
        "automaton.letters",
    ),
}


@pytest.mark.parametrize(("base", "changes"), WELL_FORMED.values(), ids=WELL_FORMED)
def test_well_formed(base, changes):
    assert outcome(edit(base, changes)) == "proved"


@pytest.mark.parametrize(("base", "changes", "place"), MALFORMED.values(), ids=MALFORMED)
def test_malformed(base, changes, place):
    with pytest.raises(CheckError) as caught:
        theorem(edit(base, changes))
    assert str(caught.value).startswith(f"shape: certificate.{place} ")


@pytest.mark.parametrize(("wires", "expected"), [(12, "output"), (13, "limit")])
def test_the_size_of_an_over(wires, expected):
    proof = edit(delay_proof(1, SIXTY_FOUR), {"invariant.output": [[*range(1, wires + 1)]]})
    assert outcome(proof) == expected


def test_few_letters_can_be_listed():
    assert sorted(validate(text(ALARM)).letters) == sorted(LETTERS)
    assert validate(text(SILENT)).letters == ("{}",)
    assert len(validate(text(ALARM)).model.alphabet) == 4
    assert next(iter(validate(text(delay_proof(1, SIXTY_FOUR[:16]))).model.alphabet)) == "{}"
    many = delay_proof(1, SIXTY_FOUR[:17])
    assert outcome(many, specification=TABLE) == "limit"
    assert outcome(edit(BY_BOXES, {"model": many["model"], "coordinates": ["x0"]})) == "limit"


def test_what_a_claim_tells_its_caller():
    claims = [validate(text(c)) for c in (TWO_RULES, OVERRULED, BY_BOXES, LATCH)]
    assert [(c.signals, c.output_names, c.has_circuit) for c in claims] == [
        (("a", "b"), ("x", "y"), True),
        (("alarm", "reset"), ("x",), True),
        (("alarm", "reset"), ("x",), False),
        (None, ("x",), False),
    ]


@pytest.mark.parametrize(("length", "expected"), [(256, "shape"), (257, "limit")])
def test_many_long_letters_are_never_listed(length, expected):
    signals = ["alarm", "reset", *(f"{i:x}".ljust(length, "s") for i in range(14))]
    with pytest.raises(CheckError, match=f"^{expected}") as caught:
        validate(text(edit(BY_BOXES, {"model.signals": signals})))
    assert len(str(caught.value)) < 10_000


def test_a_proof_may_leave_out_the_empty_word():
    proof = edit(ALARM, {"options.ignore_empty": True})
    assert (outcome(proof), outcome(proof, ignore_empty=True)) == ("binding", "proved")


def test_signals_need_version_2_of_the_model():
    assert outcome(edit(ALARM, {"model.format": "rncproof-model/1"})) == "shape"
