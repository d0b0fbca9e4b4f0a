import copy
import json
import pickle
from fractions import Fraction

import pytest

from rncproof.checker import Question, Rejected, Unreadable, check, check_file
from rncproof.checker.boxes import common
from rncproof.checker.errors import decimal
from rncproof.checker.formats.document import MAX_BYTES, parse_number
from tests.checker.builders import (
    CASCADE,
    DROP,
    HALVER,
    LATCH,
    LEAK,
    MODEL,
    NON_EMPTY,
    PAIR,
    SPEC,
    TWO,
    ULP,
    automaton,
    edit,
    fork,
    outcome,
    padded,
    table,
    text,
    theorem,
    unit,
    word,
)
from tests.soundness.damage import places

BOX, TREE = "invariant.boxes.0", "invariant.boxes.0.next.0"
SKEWED = {f"{BOX}.bounds": [[-3, 3], [-1, 1]]}
MALFORMED = {
    "unknown key": (LATCH, {"extra": None}),
    "unknown verdict": (LATCH, {"verdict": "unknown"}),
    "missing option": (LATCH, {"options.float32": DROP}),
    "option is 0": (LATCH, {"options.float32": 0}),
    "negative noise": (LATCH, {"options.noise": "-1e-30"}),
    "precision 0": (LATCH, {"precision": 0}),
    "repeated coordinate": (LATCH, {"coordinates": ["x", "x"]}),
    "no invariant": (LATCH, {"invariant": None}),
    "proof with words": (LATCH, {"words": [[]]}),
    "identity without cascade": (LATCH, {"identity": "e"}),
    "cascade without identity": (CASCADE, {"identity": DROP}),
    "no boxes": (LATCH, {"invariant.boxes": []}),
    "inverted box": (LATCH, {f"{BOX}.bounds": [[1, -1]]}),
    "short box": (LATCH, {f"{BOX}.bounds": []}),
    "negative index": (LATCH, {TREE: -2}),
    "Boolean index": (LATCH, {TREE: False}),
    "decimal index": (LATCH, {TREE: 0.0}),
    "string index": (LATCH, {TREE: "0"}),
    "index past the end": (LATCH, {TREE: 2}),
    "label past the end": (LATCH, {f"{BOX}.label": 2}),
    "null tree": (LATCH, {TREE: None}),
    "missing tree": (LATCH, {f"{BOX}.next": [0, 1]}),
    "split outside": (HALVER, {TREE: fork("split", 3, 0, 0)}),
    "split on the edge": (HALVER, {TREE: fork("split", 2, 0, 0)}),
    "split outside its piece": (HALVER, {TREE: fork("split", 1.5, fork("split", 1.7, 0, 0), 0)}),
    "input split outside": (HALVER, {TREE: fork("split_input", 1.5, 0, 0)}),
    "null half of a split": (HALVER, {TREE: fork("split", 1.5, 0, None)}),
    "split below a cut": (HALVER, {TREE: fork("cut", 0, 0, fork("split", 1.5, 0, 0))}),
    "bad unvisited branch": (HALVER, {TREE: fork("cut", 0, 7, 0)}),
    "index in an output tree": (HALVER, {f"{BOX}.output": 0}),
    "input split in an output tree": (
        HALVER,
        {f"{BOX}.output": fork("split_input", 0.7, None, None)},
    ),
    "split at the start": (NON_EMPTY, {"invariant.start.0": fork("split", -1, 0, 0)}),
    "one start for all letters": (NON_EMPTY, {"invariant.start": 0}),
    "two units with one name": (LATCH, {"model.step": MODEL["step"] * 2}),
    "readout named as an input": (LATCH, {"model.readout": [unit("u", {})]}),
    "empty name": (LATCH, {"model.readout": [unit("", {})]}),
    "null readout": (LATCH, {"model.readout": None}),
    "state without a unit": (LATCH, {"model.step.0.name": "y"}),
    "unit reads itself": (LATCH, {"model.step.0.weights.x'": 0}),
    "readout reads an input": (LATCH, {"model.readout": [unit("y", {"u": 1})]}),
    "output reads a step unit": (LATCH, {"model.output.value": "x'"}),
    "Boolean weight": (LATCH, {"model.step.0.weights.u": True}),
    "unknown activation": (LATCH, {"model.step.0.activation": "sin"}),
    "equal thresholds": (
        LATCH,
        {"model.output.thresholds": [0, 0], "model.output.labels": [*"011"]},
    ),
    "empty argmax": (LATCH, {"model.output": {"argmax": {}}}),
    "empty bits": (LATCH, {"model.output": {"bits": []}}),
    "long prefix vector": (LATCH, {"model.prefix": [[0, 0]]}),
    "letter missing from the automaton": (LATCH, {"model.alphabet.other": [0]}),
    "repeated letter": (LATCH, {"automaton.letters": ["e", "set", "set"]}),
    "no automaton states": (LATCH, {"automaton.next": [], "automaton.output": []}),
    "digit 4": (CASCADE, {"cascade.states.0.digits": [4]}),
    "letter missing from the cascade": (CASCADE, {"cascade.states.0.next.set": DROP}),
    "no words": (LEAK, {"words": []}),
    "three words": (PAIR, {"words": [[], [], []]}),
    "two words and an automaton": (PAIR, {"automaton": SPEC}),
    "refutation with a cascade": (LEAK, {"cascade": CASCADE["cascade"]}),
    "count 0": (LEAK, {"words.0.0.count": 0}),
    "unknown letter": (LEAK, {"words.0.0.letter": "z"}),
    "input of the wrong length": (LEAK, {"words.0.0.input": [4, 4]}),
    "noise of the wrong length": (LEAK, {"words.0.0.noise": []}),
    "one word and no automaton": (LEAK, {"automaton": DROP}),
    "two words and no identity": (PAIR, {"identity": DROP}),
    "unknown identity": (PAIR, {"identity": "z"}),
    "refutation with an invariant": (LEAK, {"invariant": LATCH["invariant"]}),
    "proof without an automaton": (LATCH, {"automaton": DROP}),
    "other kind of invariant": (LATCH, {"invariant.kind": "zonotopes"}),
    "other model format": (LATCH, {"model.format": "rncproof-model/3"}),
    "other automaton format": (LATCH, {"automaton.format": "rncproof-model/1"}),
    "box inverted by one ulp": (HALVER, {f"{BOX}.bounds": [[1, 1 - ULP]]}),
    "inverted input": (HALVER, {"model.alphabet.a": [[1, "1/2"]]}),
    "split on the lower edge": (HALVER, {TREE: fork("split", 1, 0, 0)}),
    "split along no coordinate": (HALVER, {TREE: fork("split", 1.5, 0, 0, axis=1)}),
    "cut along no coordinate": (HALVER, {TREE: fork("cut", 1.5, 0, 0, axis=1)}),
    "no letters": (
        HALVER,
        {"model.alphabet": {}, "automaton": automaton([], [[]], ["1"]), f"{BOX}.next": []},
    ),
    "empty letter": (HALVER, {"model.alphabet": {"": [1]}, "automaton.letters": [""]}),
    "no states": (
        HALVER,
        {
            "model.state": {},
            "model.step": [],
            "model.readout": [unit("x", {}, bias=1)],
            "coordinates": [],
            f"{BOX}.bounds": [],
        },
    ),
    "last names equal": (LATCH, {"model.readout": [unit("z", {})] * 2}),
    "two inputs with one name": (HALVER, {"model.inputs": ["u", "u"], "model.alphabet.a": [1, 1]}),
    "falling thresholds": (
        LATCH,
        {"model.output.thresholds": [0, 3, 2], "model.output.labels": [*"0111"]},
    ),
    "too many labels": (LATCH, {"model.output.labels": [*"011"]}),
    "long row": (HALVER, {"automaton.next": [[0, 0]]}),
    "row without a state": (HALVER, {"automaton.next": [[0], [0]]}),
    "letter with too many inputs": (HALVER, {"model.alphabet.a": [1, 1]}),
    "long suffix vector": (LATCH, {"model.suffix": [[0, 0]]}),
    "too many digits": (CASCADE, {"cascade.states.0.digits": [1, 1]}),
    "empty trap": (CASCADE, {"cascade.states.0.trap": []}),
    "empty fixpoint": (CASCADE, {"cascade.states.0.fixpoint": []}),
    "refutation with a cascade and its identity": (
        LEAK,
        {"cascade": CASCADE["cascade"], "identity": "e"},
    ),
    "split below the second coordinate": (TWO, SKEWED | {TREE: fork("split", -2, 0, 0, axis=1)}),
    "split above the second coordinate": (TWO, SKEWED | {TREE: fork("split", 2, 0, 0, axis=1)}),
    "a coordinate left out": (
        TWO,
        {"coordinates": ["x"], f"{BOX}.bounds": [[-1, 1]], "cascade": DROP, "identity": DROP},
    ),
    "a neuron left out of the order": (TWO, {"cascade.order": ["x"]}),
    "a letter left out everywhere": (
        HALVER,
        {"model.alphabet.b": [9], "automaton.letters": ["a", "a"], "automaton.next": [[0, 0]]},
    ),
    "three ends": (HALVER, {f"{BOX}.bounds": [[1, 2, 3]]}),
    "digit 0": (CASCADE, {"cascade.states.0.digits": [0]}),
    "no cascade states": (CASCADE, {"cascade.states": []}),
    "negative settle count": (CASCADE, {"cascade.settle": -1}),
    "empty group after a letter": (LEAK, {"words.0.1": {"group": [], "count": 1}}),
    "empty group": (LEAK, {"words.0.0": {"group": [], "count": 1}}),
}


@table({name: (*row, "shape") for name, row in MALFORMED.items()})
def test_shape(certificate, expected):
    assert outcome(certificate) == expected


def chain(depth):
    return fork("cut", 0, None, chain(depth - 1)) if depth else 0


POWER = {"group": word(("e", 10_000)), "count": 1000}
# Were each group written out on its own, all the depths together could fill the memory.
DEEP = [*word(("e", 1)), {"group": [POWER, None], "count": 1}]
SQUARING = {"model.step": [unit("x'", {"x": "1e2000"})], "words": [word(("e", 5))]}
FINE = [unit(f"y{i + 1}", {f"y{i}" if i else "x": "1e-2000"}) for i in range(5)]


@table(
    {
        "null means absent": (LATCH, {"cascade": None, "words": None, "identity": None}, "proved"),
        "other format": (LATCH, {"format": "rncproof-certificate/4"}, "unreadable"),
        "NaN": (LATCH, {"options.noise": float("nan")}, "unreadable"),
        "Infinity": (LATCH, {"options.noise": float("inf")}, "unreadable"),
        "least precision": (HALVER, {"precision": 1}, "proved"),
        "most precision": (HALVER, {"precision": 8192}, "proved"),
        "precision": (HALVER, {"precision": 8193}, "limit"),
        "longest number": (LATCH, {"options.noise": "0" * 2000}, "proved"),
        "long string number": (LATCH, {"options.noise": "0" * 2001}, "limit"),
        "longest integer": (LATCH, {"model.step.0.bias": [10**1999, "-1e1999"]}, "proved"),
        "long integer": (LATCH, {"options.noise": 10**2000}, "limit"),
        "least exponent": (LATCH, {"options.noise": "1e-2000"}, "proved"),
        "exponent": (LATCH, {"options.noise": "1e-2001"}, "limit"),
        "deepest": (HALVER, {TREE: chain(195)}, "proved"),
        "nesting": (HALVER, {TREE: chain(196)}, "limit"),
        "longest word, then a fault": (
            LEAK,
            {"words": [[*word(("e", 1), ("e", 10**7 - 1)), None]]},
            "shape",
        ),
        "long word": (LEAK, {"words": [[*word(("e", 1)), POWER]]}, "limit"),
        "long word, seen before the depths are read": (LEAK, {"words": [DEEP]}, "limit"),
        "huge count": (LEAK, {"words.0.1.count": 10**100}, "limit"),
        "longest settle": (CASCADE, {"cascade.settle": 10**6}, "proved"),
        "settle": (CASCADE, {"cascade.settle": 10**6 + 1}, "limit"),
        "integer part": (LEAK, SQUARING, "limit"),
        "denominator": (LATCH, {"model.readout": FINE}, "limit"),
    }
)
def test_limits(certificate, expected):
    assert outcome(certificate) == expected


@pytest.mark.parametrize(
    "data", ["", "[]", "{", b"\xff", "\ud800", "[" * 10**5, "[1e9999]"], ids=len
)
def test_unreadable_text(data):
    with pytest.raises(Unreadable):
        check(data)


def test_repeated_key_and_byte_order_mark():
    with pytest.raises(Rejected, match=r"^shape: .* repeats the key 'u'"):
        check(text(LATCH).replace('"u": 1', '"u": 1, "u": 1'))
    assert check(b"\xef\xbb\xbf" + text(LATCH).encode()).verdict == "proved"


def test_files(tmp_path, monkeypatch):
    assert MAX_BYTES == 128 * 2**20
    size = (tmp_path / "largest").write_text(text(LATCH) + " ")
    (tmp_path / "large").write_bytes(text(LATCH).encode() + b"\r\n")
    for module in ("formats.document", "entry"):
        monkeypatch.setattr(f"rncproof.checker.{module}.MAX_BYTES", size)
    assert check_file(tmp_path / "largest").verdict == "proved"
    with pytest.raises(Rejected, match="binding"):
        check_file(tmp_path / "largest", Question(float32=True))
    for name, rule in [("large", "limit"), ("missing", "unreadable"), (".", "unreadable")]:
        with pytest.raises(Unreadable) as caught:
            check_file(tmp_path / name)
        assert caught.value.rule == rule


def test_the_limit_on_denominators_is_exact():
    assert (common([]), common([2**32767, 2])) == (1, 2**32767)
    with pytest.raises(Unreadable, match="limit"):
        common([2**32768])


def test_running_out_of_stack_or_memory_is_a_limit(monkeypatch):
    with pytest.raises(Unreadable, match=r"^limit: the nesting"):
        check("[" * 10**5)
    monkeypatch.setattr("rncproof.checker.entry.load", lambda *_: bytes(2**60))
    with pytest.raises(Unreadable, match=r"^limit: memory"):
        check("")


def test_errors_cross_processes():
    assert str(pickle.loads(pickle.dumps(Rejected("step", "why")))) == "step: why"


def test_numbers():
    for good in ["0.1", "+1.", "-.5", "1E+3", "-12.5e-3", "-3/06", "007"]:
        assert parse_number(good) == Fraction(good)
    for bad in ["", ".", "e1", "1e", "1/0", "1/-2", " 1", "1\n", "1_0", "١", "١/2", "nan", "1.5/2"]:
        assert parse_number(bad) is None
    shown = ["0", "100", "-0.25", "0.00001", "1e-30", "1.5e9000"]
    assert [decimal(Fraction(x)) for x in shown] == shown
    assert decimal(-2, 3) == "-0.666666666…"


def test_rejection_gives_rule_place_and_numbers():
    with pytest.raises(Rejected) as caught:
        theorem(padded(edit(HALVER, {f"{BOX}.bounds": [[1, 1.5]]})))
    assert str(caught.value) == (
        "step: box 0 on 'a', into box 0: 'x' is in [1, 1.75], which leaves [1, 1.5] by 0.25"
    )


def test_a_fault_of_shape_has_its_place():
    with pytest.raises(Rejected) as caught:
        theorem(edit(HALVER, {f"{BOX}.bounds": [[2, 1]]}))
    assert caught.value.message == "certificate.invariant.boxes[0].bounds[0] is inverted: [2, 1]"


# Between them these use every key, with two or more of everything.
RICH = edit(
    TWO,
    {
        "model.prefix": [[0], [0]],
        "model.suffix": [[0], [0]],
        "model.assumptions": ["one", "two"],
        "model.alphabet.set": [[4, 5]],
        "model.step.0.bias": [0, 0],
        "model.readout": [unit("p", {"x": 1}), unit("q", {"p": 1})],
        "model.output": {"argmax": {"0": "p", "1": "q"}},
        f"{BOX}.next": [fork("cut", 0, 0, 0), fork("split_input", 4.5, 0, 0), 0],
        f"{BOX}.output": fork("split", 0, None, None),
    },
)
GROUPED = edit(
    LEAK,
    {
        "model.output.thresholds": [0, 2],
        "model.output.labels": ["0", "1", "2"],
        "words.0.0": {"letter": "set", "count": 1, "input": [4], "noise": [0]},
        "words.0.1": {"group": word(("e", 20), ("e", 1)), "count": 2},
    },
)


@pytest.mark.parametrize("base", [RICH, GROUPED], ids=["proof", "refutation"])
def test_no_value_and_no_key_goes_unread(base):
    document = copy.deepcopy(base)
    assert outcome(document) == base["verdict"]
    for node, key in list(places(document))[1:]:  # The first is `format`.
        original = node[key]
        wrong = [0 if type(original) is bool else True]
        if isinstance(original, dict):
            wrong.append(original | {"unknown": True})
        for node[key] in wrong:
            assert outcome(document) == "shape", (key, node)
        node[key] = original


@pytest.mark.parametrize("base", [CASCADE, PAIR], ids=["proof", "refutation"])
def test_any_wrong_value_gives_a_verdict_or_a_typed_error(base):
    document = copy.deepcopy(base)
    for node, key in list(places(document)):
        original = node[key]
        for node[key] in [None, True, -1, 0, 0.5, "", "x", [], [[]], {}, {"x": None}]:
            outcome(json.dumps(document), model=MODEL, specification=SPEC)
        node[key] = original


# Each number has a denominator of its own, and each is used.
CUTS = fork("cut", "10/7", fork("cut", "12/11", 0, 0), fork("cut", "24/13", 0, 0))
SPLITS = fork("split", "26/17", fork("split_input", "15/19", 0, 0), fork("split", "44/23", 0, 0))


@table(
    {
        "cuts": (HALVER, {TREE: CUTS}, "proved"),
        "splits": (HALVER, {TREE: SPLITS}, "proved"),
        "cuts at the start": (HALVER, {"invariant.start": CUTS}, "proved"),
        "first steps": (
            HALVER,
            {"options.ignore_empty": True, "invariant.start": [CUTS]},
            "proved",
        ),
        "output splits": (HALVER, {f"{BOX}.output": fork("split", "10/7", None, None)}, "proved"),
    }
)
def test_the_scale_expresses_every_number_of_a_tree(certificate, expected):
    assert outcome(certificate, ignore_empty=True) == expected


@pytest.mark.parametrize(
    "written", ["0." + "0" * 1999, '"1/' + "0" * 1998 + '1"'], ids=["decimal", "ratio"]
)
def test_each_way_to_write_a_number_is_limited(written):
    assert outcome(text(edit(LATCH, {"options.noise": "N"})).replace('"N"', written)) == "limit"


def test_nesting_is_found_beside_shallow_values():
    deep = json.loads("[" * 199 + "]" * 199)
    assert outcome(edit(LATCH, {"model.prefix": deep})) == "limit"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.alphabet.e": []}, "certificate.model.alphabet.e must be of length 1, not 0"),
        ({"model.state.x": "one"}, "certificate.model.state.x must be a number"),
        ({"model.state": {}}, "certificate.model.state must be one or more names"),
        ({"model.alphabet.e": [[0, "z"]]}, "e[0][1] must be a number"),
        ({"options.b": 0, "options.a": 0}, "certificate.options has the unknown key 'a'"),
    ],
)
def test_a_fault_is_named_with_its_place(changes, message):
    model = {"model.step.0.weights": {}}
    with pytest.raises(Rejected) as caught:
        check(text(edit(LATCH, model | changes)))
    assert message in str(caught.value)


def test_the_first_key_may_be_the_repeated_one():
    assert outcome(text(LATCH).replace('"state": {', '"state": {"x": -1, ')) == "shape"


@pytest.mark.parametrize("letter", range(3))
def test_a_refutations_automaton_has_the_models_letters(letter):
    assert outcome(edit(LEAK, {f"automaton.letters.{letter}": "other"})) == "shape"


def test_an_error_survives_the_way_from_a_worker():
    error = pickle.loads(pickle.dumps(Rejected("step", "there")))
    assert (error.rule, error.message) == ("step", "there")
