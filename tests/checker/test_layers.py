"""Layers, tensors and the other keys of version 3, and models that are compared as graphs."""

import base64
import random
import struct
import sys
from array import array
from fractions import Fraction

import pytest

from rncproof import checker
from rncproof.checker.arrays import Matrix
from rncproof.checker.boxes import MAX_BITS
from rncproof.checker.formats.document import floats_in
from rncproof.checker.formats.model import sum_of
from rncproof.checker.intervals import IntervalArithmetic, integer_matrix
from rncproof.checker.program import Row
from tests.checker.builders import (
    DROP,
    HALVER,
    LATCH,
    LEAK,
    NON_EMPTY,
    SPEC,
    VERSION_3,
    edit,
    header_of,
    outcome,
    table,
    text,
    theorem,
    unit,
)
from tests.checker.cells import gate


def packed(values, kind="float32"):
    code = {"float16": "e", "float32": "f", "float64": "d"}[kind]
    return {kind: base64.b64encode(struct.pack(f"<{len(values)}{code}", *values)).decode()}


# x′ = x/2 + u and y′ = u·y + 1/4, with a mix of the two as the output.
UNITS = edit(
    HALVER,
    VERSION_3
    | {
        "model.alphabet.a": ["1/2"],
        "model.state.y": "1/2",
        "model.step": [
            gate("p", "u", "y"),
            gate("q", "x", "u"),
            unit("x'", {"q": 1, "u": 1}),
            unit("y'", {"p": 1}, bias=["1/8", "1/8"]),
        ],
        "model.readout": [gate("z", "y", "x", "y")],
        "model.output.value": "z",
        "coordinates": ["x", "y"],
        "invariant.boxes.0.bounds": [[1, 2], ["1/2", "1/2"]],
    },
)
SUMS = {
    "names": ["x'", "y'"],
    "sources": ["p", "q", "u"],
    "weights": packed([0, 1, 1, 1, 0, 0]),
    "bias": [[0, "1/8"], packed([0, 0.125], "float16")],
}
LAYERS = edit(
    UNITS,
    {
        "model.alphabet.a": packed([0.5], "float64"),
        "model.step": [{"names": ["p", "q"], "product": [["u", "x"], ["y", "u"]]}, SUMS],
        "model.readout": [{"names": ["z"], "mix": [["y"], ["x"], ["y"]]}],
    },
)
W = "model.step.1.weights"
SPARSE = edit(LAYERS, {W: {"at": [1, 2, 3], "values": [1, 1, 1]}})
ONE, OLD = packed([0, 1, 1, 1, 0, 0])["float32"], {"model.format": "rncproof-model/2"}
NEW = edit(LATCH, VERSION_3)
FILE = {"path": "a.pt", "sha256": "00"}


@table(
    {
        "units": (UNITS, {}, "proved"),
        "layers": (LAYERS, {}, "proved"),
        "sparse": (SPARSE, {}, "proved"),
        "a list of numbers": (LAYERS, {W: [0, 1, "1/1", 1, 0, 0]}, "proved"),
        "row by row": (LAYERS, {W: packed([0, 1, 1, 0, 1, 0])}, "step"),
        "the last bit counts": (LAYERS, {W: packed([0, 1, 1, 1 + 2**-23, 0, 0])}, "step"),
        "so does a subnormal": (LAYERS, {W: packed([0, 1, 1, 1, 0, 2**-149])}, "step"),
        "also of float64": (LAYERS, {W: packed([0, 1, 1, 1, 0, 5e-324], "float64")}, "step"),
        "another position": (SPARSE, {f"{W}.at": [1, 2, 4]}, "step"),
        "each bias counts": (LAYERS, {"model.step.1.bias.1": [0, 0]}, "step"),
        "no bias": (LAYERS, {"model.step.1.bias": DROP}, "step"),
        "an activation": (LAYERS, {"model.step.1.activation": "tanh"}, "step"),
        "no sources": (
            LAYERS,
            {"model.readout": [{"names": ["z"], "sources": [], "weights": []}]},
            "output",
        ),
        "too few weights": (LAYERS, {W: packed([1] * 5)}, "shape"),
        "too many": (LAYERS, {W: packed([1] * 7)}, "shape"),
        "too few in a list": (LAYERS, {W: [1] * 5}, "shape"),
        "a byte short": (LAYERS, {f"{W}.float32": ONE[:-1] + "="}, "shape"),
        "infinite": (LAYERS, {W: packed([0, 1, 1, 1, 0, float("inf")])}, "shape"),
        "NaN": (LAYERS, {W: packed([0, 1, 1, 1, 0, float("nan")], "float16")}, "shape"),
        "a line break": (LAYERS, {f"{W}.float32": ONE[:4] + "\n" + ONE[4:]}, "shape"),
        "another character": (LAYERS, {f"{W}.float32": "é" + ONE[1:]}, "shape"),
        "more padding": (LAYERS, {f"{W}.float32": ONE + "===="}, "shape"),
        "no padding": (LAYERS, {"model.step.1.bias.1.float16": "AAAAMA"}, "shape"),
        "two types": (LAYERS, {f"{W}.float64": ""}, "shape"),
        "another type": (LAYERS, {W: {"int8": ONE}}, "shape"),
        "a position twice": (SPARSE, {f"{W}.at": [1, 1, 3]}, "shape"),
        "positions that fall": (SPARSE, {f"{W}.at": [1, 3, 2]}, "shape"),
        "the last position": (SPARSE, {W: {"at": [1, 2, 3, 5], "values": [1, 1, 1, 0]}}, "proved"),
        "past it": (SPARSE, {W: {"at": [1, 2, 3, 6], "values": [1, 1, 1, 0]}}, "shape"),
        "a value missing": (SPARSE, {f"{W}.values": [1, 1]}, "shape"),
        "a source twice": (LAYERS, {"model.step.1.sources.0": "q"}, "shape"),
        "an unknown source": (LAYERS, {"model.step.1.sources.0": "z"}, "shape"),
        "a sum reads its own layer": (LAYERS, {"model.step.1.sources.0": "x'"}, "shape"),
        "so does a gate": (LAYERS, {"model.step.0.product.0.1": "p"}, "shape"),
        "a short list of operands": (LAYERS, {"model.step.0.product.1": ["y"]}, "shape"),
        "a mix of two": (LAYERS, {"model.readout.0.mix": [["y"], ["x"]]}, "shape"),
        "a short bias": (LAYERS, {"model.step.1.bias.0": [0]}, "shape"),
        "a name twice": (LAYERS, {"model.step.0.names": ["p", "p"]}, "shape"),
        "no names": (UNITS, {"model.step.0": {"names": [], "product": [[], []]}}, "shape"),
        "a short letter": (LAYERS, {"model.alphabet.a": packed([])}, "shape"),
        "layers in version 2": (LAYERS, OLD | {"model.alphabet.a": [0.5]}, "shape"),
        "a tensor in version 2": (UNITS, OLD | {"model.alphabet.a": packed([0.5])}, "shape"),
        "a model after its certificate": (UNITS, {"format": "rncproof-certificate/2"}, "shape"),
        "rounding": (NEW, {"model.rounding": "coarser"}, "proved"),
        "another rounding": (NEW, {"model.rounding": "float16"}, "shape"),
        "rounding in version 2": (NEW, OLD | {"model.rounding": "float32"}, "shape"),
        "an empty word": (NEW, {"model.empty_word": True}, "proved"),
        "none, and not ignored": (NEW, {"model.empty_word": False}, "shape"),
        "empty_word in version 2": (NEW, OLD | {"model.empty_word": True}, "shape"),
        "a null empty_word": (NEW, {"model.empty_word": None}, "shape"),
        "null keys of a certificate": (NEW, {"source": None, "question": None}, "proved"),
        "a source without a digest": (NEW, {"source": {"path": "a.pt"}}, "shape"),
        "another without one": (NEW, {"source": FILE | {"others": [{"path": "b"}]}}, "shape"),
        "a source in version 2": (
            LATCH,
            {"format": "rncproof-certificate/2", "source": FILE},
            "shape",
        ),
        "a question in version 2": (
            LATCH,
            {"format": "rncproof-certificate/2", "question": {}},
            "shape",
        ),
        "an unknown question": (NEW, {"question": {"regex": "a"}}, "shape"),
        "a question that is no text": (NEW, {"question": {"env": 1}}, "shape"),
    },
    pad=False,
)
def test_near_misses(certificate, expected):
    assert outcome(certificate) == expected


@pytest.mark.parametrize("certificate", [UNITS, LAYERS, SPARSE])
def test_each_unit_of_a_layer_has_its_own_row(certificate):
    _, _, x, y = header_of(certificate).model.step
    assert (x.terms(), x.bias) == ({"q": 1, "u": 1}, [])
    assert (y.terms(), y.bias) == ({"p": 1}, [Fraction(1, 8)] * 2)


def test_bytes_are_swapped_on_a_big_endian_machine(monkeypatch):
    monkeypatch.setattr(sys, "byteorder", "big")
    assert list(floats_in(struct.pack("=f", 1.5)[::-1], "f")) == [1.5]


def test_the_weights_of_all_layers_are_limited(monkeypatch):
    assert checker.formats.model.MAX_WEIGHTS == 2**24
    readout = [{"names": ["z"], "sources": ["x"], "weights": [1]}]
    monkeypatch.setattr("rncproof.checker.formats.model.MAX_WEIGHTS", 4)
    assert outcome(edit(SPARSE, {"model.readout": readout})) == "proved"
    readout[0] |= {"sources": ["x", "y"], "weights": [1, 0]}
    assert outcome(edit(SPARSE, {"model.readout": readout})) == "limit"


def test_the_theorem_says_where_the_model_and_the_question_came_from():
    others = [{"path": "net.py", "sha256": "11"}]
    question = {"require": "p", "env": "room.json", "assume": None}
    found = theorem(edit(NEW, {"source": FILE | {"others": others}, "question": question}))
    assert found.sources == (("a.pt", "00"), ("net.py", "11"))
    assert found.question == {"require": "p", "env": "room.json"}
    assert (theorem(NEW).sources, theorem(NEW).question) == ((), {})


def test_an_assumption_needs_a_specification():
    assuming = edit(NEW, {"question": {"assume": "no reset"}})
    assert (outcome(assuming), outcome(assuming, specification=SPEC)) == ("binding", "proved")


def test_a_model_without_an_empty_word_ignores_it():
    proof = edit(NON_EMPTY, VERSION_3 | {"model.empty_word": False})
    assert outcome(proof) == outcome(NON_EMPTY, model=proof["model"]) == "proved"
    assert outcome(proof, model=LATCH["model"]) == "binding"
    empty = edit(LEAK, {"model.state.x": 1, "words": [[]]})
    without = edit(empty, VERSION_3 | {"model.empty_word": False})["model"]
    assert (outcome(empty), outcome(empty, model=without)) == ("refuted", "binding")


STEP = UNITS["model"]["step"]
TWINS = edit(UNITS, {"model.readout": [unit("z", {"x": 1}), unit("w", {"x": 1})]})
SWAPPED = {"step": [*STEP[:2], STEP[3], STEP[2]]}


def renamed(model, *pairs):
    written = text(model)
    for old, new in pairs:
        written = written.replace(f'"{old}', f'"{new}')
    return written


GRAPHS = {
    "layers": (UNITS, LAYERS["model"], "proved"),
    "sparse": (LAYERS, SPARSE["model"], "proved"),
    "units in another order": (UNITS, {"step": [STEP[1], STEP[2], STEP[0], STEP[3]]}, "proved"),
    "factors swapped": (UNITS, {"step.0.product": ["y", "u"]}, "proved"),
    "a mix's operands swapped": (UNITS, {"readout.0.mix": ["x", "y", "y"]}, "binding"),
    "a mix for a product": (UNITS, {"step.0": gate("p", "u", "y", "y")}, "binding"),
    "states renamed": (UNITS, renamed(UNITS["model"], ("x", "h"), ("y", "c")), "proved"),
    "states in another order": (UNITS, SWAPPED, "proved"),
    "and renamed too": (UNITS, renamed(edit(UNITS["model"], SWAPPED), ("x", "h")), "binding"),
    "and with another start": (UNITS, SWAPPED | {"state.y": 1}, "binding"),
    "start values exchanged": (UNITS, {"state": {"x": "1/2", "y": 1}}, "binding"),
    "next values exchanged": (UNITS, {"step.2.name": "y'", "step.3.name": "x'"}, "binding"),
    "sources exchanged": (
        UNITS,
        {"step.2.weights": {"p": 1, "u": 1}, "step.3.weights": {"q": 1}},
        "binding",
    ),
    "one more unit": (UNITS, {"step": [*STEP, gate("r", "u", "y")]}, "binding"),
    "one more input": (UNITS, {"inputs": ["u", "v"], "alphabet.a": ["1/2", 0]}, "binding"),
    "the other twin is the output": (TWINS, {"output.value": "w"}, "binding"),
    "a twin moves to the step": (
        TWINS,
        {"readout.1": DROP, "step": [*STEP, unit("w", {"x": 1})]},
        "binding",
    ),
    "an unread unit differs": (TWINS, {"readout.1.bias": 1}, "binding"),
}


@pytest.mark.parametrize(("certificate", "other", "expected"), GRAPHS.values(), ids=GRAPHS)
def test_models_are_compared_as_graphs(certificate, other, expected):
    if isinstance(other, dict) and "format" not in other:
        other = edit(certificate["model"], other)
    assert outcome(certificate, model=other) == expected


@pytest.mark.parametrize("kind", ["float16", "float32", "float64"])
def test_a_dense_layer_is_its_units_exactly(kind, monkeypatch):
    """With NumPy too, which takes only large matrices."""
    monkeypatch.setattr("rncproof.checker.intervals.MIN_NUMPY_WEIGHTS", 4)
    rng, names = random.Random(0), ["x", "y", "z"]
    written = packed([rng.uniform(-1, 1) * rng.choice([1, 1, 1, 1e-3, 0]) for _ in range(12)], kind)
    layer = {"names": [f"{x}'" for x in names], "sources": ["z", "x", "y", "u"], "weights": written}
    changes = {
        "model.state": dict.fromkeys(names, 0),
        "model.step": [layer],
        "coordinates": names,
        "precision": 200,
        "invariant.boxes.0.bounds": [[0, 0]] * 3,
    }
    certificate = edit(HALVER, VERSION_3 | changes)
    code = {"float16": "e", "float32": "f", "float64": "d"}[kind]
    weights = list(map(Fraction, struct.unpack(f"<12{code}", base64.b64decode(written[kind]))))
    sides = [(-1, 3), (2, 2), (-7, -5), (0, 1)]  # Of x, y, z and u.
    sources = [sides[2], sides[0], sides[1], sides[3]]
    expected = tuple(
        tuple(
            2**200
            * sum(end(w * s[0], w * s[1]) for w, s in zip(weights[i:], sources, strict=False))
            for end in (min, max)
        )
        for i in (0, 4, 8)
    )
    for use_numpy in False, True:
        arithmetic = IntervalArithmetic(header_of(certificate), 2**200, use_numpy=use_numpy)
        box = tuple((low << 200, high << 200) for low, high in sides)
        assert arithmetic.images(arithmetic.enter([box[:3]]), [box[3:]])[0].box == expected


def test_a_claim_lists_the_models_labels():
    labels = {"model.output.thresholds": [0, 9], "model.output.labels": [*"010"]}
    assert checker.validate(text(edit(LATCH, labels))).labels == ("0", "1")
    assert checker.validate(text(edit(LATCH, {"model.output": {"bits": ["x"]}}))).labels is None


@pytest.mark.parametrize("state", "xy")
def test_each_next_value_is_compared(state):
    """The two models have the same units, and differ in which of them is this state's x′."""
    other = "y" if state == "x" else "x"
    units = {f"{state}'": {"x": "1/2", "u": 1}, "spare": {"u": 9}, f"{other}'": {other: 1}}
    ours = [unit(name, weights) for name, weights in units.items()]
    theirs = [ours[0] | {"name": "spare"}, ours[1] | {"name": f"{state}'"}, ours[2]]
    if state == "y":
        ours, theirs = ours[::-1], theirs[::-1]
    proof = edit(UNITS, {"model.step": ours, "invariant.boxes.0.bounds": [[0, 2], [0, 2]]})
    proof = edit(proof, {"automaton.output": [None]})
    assert outcome(proof, model=proof["model"] | {"step": ours, "assumptions": []}) == "proved"
    assert outcome(proof, model=proof["model"] | {"step": theirs}) == "binding"


@pytest.mark.parametrize("weights", [{"x": 1, "z": 2}, {"y": 1, "w": 2}])
def test_each_source_is_compared(weights):
    def with_weights(own):
        readout = [unit("z", {"x": 1}), unit("w", {"x": 2}), unit("v", own)]
        return edit(UNITS, {"model.readout": readout})

    assert (
        outcome(with_weights({"y": 1, "z": 2}), model=with_weights(weights)["model"]) == "binding"
    )


def test_an_input_that_nothing_reads_is_compared():
    changes = {"inputs": ["u", "v"], "alphabet.a": ["1/2", 0]}
    with pytest.raises(checker.Rejected, match="differs from yours in size"):
        theorem(UNITS, model=edit(UNITS["model"], changes))


@pytest.mark.parametrize("wide", [0, 1])
def test_a_matrix_is_as_wide_as_its_widest_row(wide, monkeypatch):
    monkeypatch.setattr("rncproof.checker.intervals.MIN_NUMPY_WEIGHTS", 1)
    rows = [Row((0,), array("f", [1]))] * 2
    rows[wide] = Row((0, 1), array("f", [1, 2]))
    matrix, denominator = integer_matrix(rows, use_numpy=True)
    assert matrix.product([3, 5])[wide] == 13 * denominator


@pytest.mark.parametrize("position", [0, 1, 2])
def test_the_summands_of_a_bias_have_a_limited_denominator(position):
    bias = [Fraction(1, 2), Fraction(1, 2), Fraction(1, 2)]
    bias[position] = Fraction(1, 3 << MAX_BITS)
    with pytest.raises(checker.Unreadable, match="denominator"):
        sum_of("y", "linear", bias, (), [])


def test_large_weights_need_no_denominator():
    matrix, denominator = integer_matrix([Row((0,), array("f", [2**30]))], use_numpy=False)
    assert (matrix.product([3]), denominator) == ([3 << 30], 1)


def test_numpy_is_used_only_on_request(monkeypatch):
    monkeypatch.setattr("rncproof.checker.intervals.MIN_NUMPY_WEIGHTS", 1)
    assert type(integer_matrix([Row((0,), array("f", [1]))], use_numpy=False)[0]) is Matrix
    assert not IntervalArithmetic(header_of(LAYERS), 2**64).domain.use_numpy
