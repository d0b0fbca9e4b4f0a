from fractions import Fraction

import pytest

from rncproof import checker
from tests.checker.builders import (
    CASCADE,
    HALVER,
    LATCH,
    LEAK,
    LETTERS,
    MODEL,
    NON_EMPTY,
    PAIR,
    SPEC,
    automaton,
    edit,
    outcome,
    text,
    theorem,
    unit,
    word,
)

RENAMED = edit(
    MODEL,
    {
        "inputs": ["v"],
        "alphabet.e": [[0, "0/1"]],
        "state": {"h": "-1.0"},
        "step": [unit("h'", {"v": 1, "h": 2}, "tanh", [1, -1])],
        "output.value": "h",
        "assumptions": ["no dropout"],
    },
)
FLOAT = edit(LATCH, {"options.float32": True, "options.noise": "0.01"})
VACUOUS = edit(LATCH, {"automaton.output": [None, None]})
REORDERED = automaton(LETTERS[::-1], [[1, 0, 0], [1, 0, 1]], ["1", "0"], initial=1)
ODD_START = automaton(LETTERS, [[0, 1, 0], [1, 1, 0], [0, 1, 0]], ["0", "1", "z"], initial=2)
FORGETS = edit(SPEC, {"next.1.0": 0})
NOISY = edit(LEAK, {"options.noise": 1, "words.0.1.noise": ["-0.01"]})
EMPTY = edit(LEAK, {"model.state.x": 1, "words": [[]]})
NOISY_FIRST = edit(LEAK, {"options.noise": 1, "words.0.0.noise": ["-0.01"]})
SPELT_OUT = edit(LATCH, {"model.readout": [unit("y", {}, "linear", 0)]})


def argmax_of(*pairs):
    return {"readout": [unit("y", {})], "output": {"argmax": dict(pairs)}}


OTHER_MODELS = {
    "weight": {"step.0.weights.x": "2.00000000000000000000000001"},
    "swapped weights": {"step.0.weights": {"x": 1, "u": 2}},
    "activation": {"step.0.activation": "sigmoid"},
    "bias": {"step.0.bias": 1},
    "start": {"state.x": 1},
    "letter": {"alphabet.e": [[0, 1]]},
    "labels": {"output.labels": ["1", "0"]},
    "threshold": {"output.thresholds": [1]},
    "prefix": {"prefix": [[0]]},
    "suffix": {"suffix": [[0]]},
    "readout": {"readout": [unit("y", {})]},
}
CASES = {
    **{name: (LATCH, {"model": edit(MODEL, c)}, "binding") for name, c in OTHER_MODELS.items()},
    "defaults": (SPELT_OUT, {"model": edit(MODEL, {"readout": [{"name": "y"}]})}, "proved"),
    "argmax in another order": (
        edit(LATCH, {"model": edit(MODEL, argmax_of(("0", "y"), ("1", "x")))}),
        {"model": edit(MODEL, argmax_of(("1", "x"), ("0", "y")))},
        "proved",
    ),
    "empty letter in the specification": (
        LATCH,
        {"specification": edit(SPEC, {"letters.0": ""})},
        "unreadable",
    ),
    "identity moves the last state": (LATCH, {"identity": "reset"}, "binding"),
    "noise on the first item": (NOISY_FIRST, {"noise": Fraction(0)}, "binding"),
    "no letters, no noise": (EMPTY, {"noise": Fraction(0)}, "refuted"),
    "renamed model": (LATCH, {"model": RENAMED}, "proved"),
    "float32 keeps summands": (FLOAT, {"model": RENAMED}, "binding"),
    "refutation of another model": (LEAK, {"model": MODEL}, "binding"),
    "malformed model": (LATCH, {"model": edit(MODEL, {"state": {}})}, "unreadable"),
    "malformed specification": (LATCH, {"specification": edit(SPEC, {"initial": 2})}, "unreadable"),
    "equivalent specification": (LATCH, {"specification": REORDERED}, "proved"),
    "weaker specification": (LATCH, {"specification": edit(SPEC, {"output.0": None})}, "proved"),
    "other language": (LATCH, {"specification": FORGETS}, "binding"),
    "other letters": (LATCH, {"specification": edit(SPEC, {"letters.0": "f"})}, "binding"),
    "all-null automaton": (VACUOUS, {"specification": SPEC}, "binding"),
    "differs on the empty word": (LATCH, {"specification": ODD_START}, "binding"),
    "which is ignored": (LATCH, {"specification": ODD_START, "ignore_empty": True}, "proved"),
    "start reached again": (
        LATCH,
        {"specification": edit(SPEC, {"output.0": "z"}), "ignore_empty": True},
        "binding",
    ),
    "proof skips the empty word": (NON_EMPTY, {}, "binding"),
    "and so does the user": (NON_EMPTY, {"ignore_empty": True}, "proved"),
    "identity": (LATCH, {"identity": "e"}, "proved"),
    "no identity": (LATCH, {"identity": "set"}, "binding"),
    "unknown identity": (LATCH, {"identity": "z"}, "binding"),
    "identity with null outputs": (VACUOUS, {"identity": "e"}, "binding"),
    "enough noise": (FLOAT, {"noise": Fraction(1, 100), "float32": True}, "proved"),
    "too little noise": (FLOAT, {"noise": Fraction(1, 99)}, "binding"),
    "no float32": (LATCH, {"float32": True}, "binding"),
    "cascade": (CASCADE, {"require_cascade": True}, "proved"),
    "no cascade": (LATCH, {"require_cascade": True}, "binding"),
    "one word": (LEAK, {"specification": REORDERED}, "refuted"),
    "specification agrees": (LEAK, {"specification": FORGETS}, "binding"),
    "specification is silent": (LEAK, {"specification": edit(SPEC, {"output.1": None})}, "binding"),
    "two words": (PAIR, {"specification": SPEC}, "refuted"),
    "two labels": (PAIR, {"specification": FORGETS}, "binding"),
    "two other labels": (PAIR, {"specification": edit(FORGETS, {"output": [*"10"]})}, "binding"),
    "no word is empty": (PAIR, {"ignore_empty": True}, "refuted"),
    "one of two words is empty": (
        edit(PAIR, {"model.alphabet.e": [4], "words": [word(("e", 1)), []]}),
        {"ignore_empty": True},
        "binding",
    ),
    "two nulls": (PAIR, {"specification": edit(SPEC, {"output.1": None})}, "binding"),
    "two words for the identity": (PAIR, {"identity": "e"}, "refuted"),
    "for another identity": (PAIR, {"identity": "set"}, "binding"),
    "one word for an identity": (LEAK, {"identity": "e"}, "binding"),
    "allowed noise": (NOISY, {"noise": Fraction(1, 100)}, "refuted"),
    "no noise allowed": (NOISY, {"noise": Fraction(0)}, "binding"),
    "empty word": (EMPTY, {}, "refuted"),
    "ignored empty word": (EMPTY, {"ignore_empty": True}, "binding"),
}


@pytest.mark.parametrize(("certificate", "question", "expected"), CASES.values(), ids=CASES)
def test_binding(certificate, question, expected):
    assert outcome(certificate, **question) == expected


def test_a_certificate_cannot_hide_assumptions():
    assert theorem(LATCH, model=RENAMED).assumptions == ("no dropout",)
    own = edit(LATCH, {"model.assumptions": ["no mask"]})
    assert theorem(own, model=RENAMED).assumptions == ("no mask", "no dropout")


def test_a_difference_in_any_reachable_state_is_found():
    """The specification is a tree of all words up to two letters, with one label wrong."""
    words = ["", *LETTERS, *(f"{a} {b}" for a in LETTERS for b in LETTERS)]
    longer = [[f"{w} {a}".strip() for a in LETTERS] for w in words]
    rows = [[words.index(w) if w in words else len(words) for w in row] for row in longer]
    rows.append([len(words)] * 3)
    silent = automaton(LETTERS, rows, [None] * len(rows))
    assert outcome(LATCH, specification=silent) == "proved"
    for i in range(len(rows)):
        assert outcome(LATCH, specification=edit(silent, {f"output.{i}": "z"})) == "binding"


# Two neurons and no inputs, so that the first unit has the position 0.
BARE = edit(
    HALVER,
    {
        "model.inputs": [],
        "model.alphabet.a": [],
        "model.state.y": 1,
        "model.step": [unit("x'", {"x": 1}), unit("y'", {"x": "1/2", "y": "1/2"})],
        "coordinates": ["x", "y"],
        "invariant.boxes.0.bounds": [[1, 2], [1, 2]],
    },
)


@pytest.mark.parametrize(
    "changes",
    [
        {"output.value": "y"},
        {"state.x": 2},
        {"state.y": 2},
        {"step.1.weights": {"x'": "1/2", "y": "1/2"}},
        {"step.1.weights.x": 1},
        {"step.1.weights.y": 1},
        {"step.0.weights.y": 1},
        {"step.1.bias": 1},
    ],
    ids=str,
)
def test_each_part_of_a_model_is_compared(changes):
    assert outcome(BARE, model=BARE["model"]) == "proved"
    assert outcome(BARE, model=edit(BARE["model"], changes)) == "binding"


def test_float32_compares_summands_in_any_order():
    proof = edit(FLOAT, {"model.step.0.bias": [1, -1]})
    assert outcome(proof, model=edit(MODEL, {"step.0.bias": [-1, 0, 1]})) == "proved"


def test_the_entry_point_has_what_it_exports():
    assert all(hasattr(checker, name) for name in checker.__all__)


@pytest.mark.parametrize("question", [{"model": NOISY["model"]}, {"specification": SPEC}])
def test_a_question_without_noise_is_about_the_exact_network(question):
    assert outcome(NOISY) == "refuted"
    assert outcome(NOISY, **question) == "binding"
    assert outcome(NOISY, noise=Fraction(1), **question) == "refuted"


@pytest.mark.parametrize(
    ("certificate", "letters", "expected"),
    [
        (LATCH, ("e", "e"), "proved"),
        (LATCH, ("e", "set"), "binding"),
        (LATCH, ["set", "e"], "binding"),
        (PAIR, ("set", "e"), "refuted"),
        (PAIR, ("set", "reset"), "binding"),
        (PAIR, "reset", "binding"),
        (LEAK, (), "refuted"),
    ],
)
def test_several_identities(certificate, letters, expected):
    assert outcome(certificate, identity=letters) == expected


def test_a_constant_specification_is_called_so():
    assert "constant over these letters" in theorem(HALVER).sentences()[1]
    assert "constant" not in theorem(LATCH).statement()
    assert theorem(LATCH, specification=edit(SPEC, {"output.0": None})).labels == ("1",)


def test_so_is_one_constant_bit():
    changes = {
        "model.readout": [unit("y", {}, bias=1)],
        "model.output": {"bits": ["x", "y"]},
        "automaton.output": ["01", "11"],
    }
    _, caveat = theorem(edit(LATCH, changes)).sentences()
    assert caveat.endswith("in bit 2 of 2: that is always '1'.")
    assert (
        len(
            theorem(
                edit(LATCH, {"model.output.labels": ["01", "11"], "automaton.output": ["01", "11"]})
            ).sentences()
        )
        == 1
    )


def test_two_runs_on_one_word_blame_no_letter():
    runs = [[{"letter": "a", "count": 1, "input": [u]}] for u in (1, -1)]
    changes = {
        "model.alphabet": {"a": [[-1, 1]], "e": [0]},
        "model.state.x": 0,
        "model.step": [unit("x'", {"x": 1, "u": 1})],
        "words": runs,
    }
    assert "identity" not in theorem(edit(PAIR, changes)).statement()


def test_only_a_proof_is_true():
    assert theorem(LATCH) and not theorem(LEAK)


def test_the_two_stages_bind_as_one_does():
    claim = checker.validate(text(LATCH))
    assert checker.bind(claim, checker.Question(specification=text(SPEC))).verdict == "proved"
    with pytest.raises(checker.Rejected, match="binding"):
        checker.bind(claim, checker.Question(specification=text(FORGETS)))


def test_the_labels_are_those_of_the_words_that_are_asked_about():
    late = {"specification": ODD_START, "ignore_empty": True}
    assert theorem(LATCH, **late).labels == ("0", "1")


@pytest.mark.parametrize(
    ("letters", "named"),
    [(LETTERS[:2], "['reset']"), ([*LETTERS, *"0123456789"], "'6', '7', …]")],
)
def test_letters_that_are_not_shared_are_named(letters, named):
    with pytest.raises(checker.Rejected, match="binding") as caught:
        theorem(LATCH, specification=automaton(letters, [[0] * len(letters)], [None]))
    assert str(caught.value).endswith(named)
