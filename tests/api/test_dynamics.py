"""Traces, limits, models from matrices, and words."""

import math
import random
from fractions import Fraction
from xml.etree import ElementTree

import mpmath
import numpy as np
import pytest

import rncproof
from rncproof import InputError, UndecidedError, limit, model_from_weights, paper_model, trace
from rncproof.network.file import model_from_document
from tests.checker.cells import cell_model

TANGLED = model_from_weights([[1, 1], [1, 1]], [[1], [1]], letters="e")


def neuron(w, start=0, **inputs):
    letters = {letter: [v] for letter, v in inputs.items()}
    return model_from_weights([[w]], [[1]], letters=letters, start=[start])


LATCH = neuron(2, -1, set=4, e="-0.54")


def test_a_trace_encloses_the_true_states_narrowly():
    entries = trace(LATCH, "set e^60")
    assert [entry.letter for entry in entries[:3]] == [None, "set", "e"]
    assert "".join(entry.label for entry in entries) == "0" + "1" * 42 + "0" * 19
    assert entries[0].state == {"x1": (-1, -1)}
    with mpmath.workdps(60):
        x = mpmath.mpf(-1)
        for entry, v in zip(entries[1:], ["4"] + ["-0.54"] * 60, strict=True):
            x = mpmath.tanh(2 * x + mpmath.mpf(v))
            low, high = entry.state["x1"]
            assert low <= Fraction(str(x)) <= high and high - low < 1e-15


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_each_label_of_a_trace_is_that_of_run(kind):
    document = cell_model(kind, 3, gain=3)
    vector = next(iter(document["alphabet"].values()))
    model = model_from_document(document | {"prefix": [vector], "suffix": [vector]})
    word = random.Random(0).choices(model.letters, k=30)
    labels = [rncproof.run(model, word[:n]) for n in range(31)]
    assert [entry.label for entry in trace(model, word)] == labels


def test_a_trace_raises_its_precision_and_knows_a_tie():
    entries = trace(paper_model("counter"), "+1 0^100 -1 -1")
    assert [entry.label for entry in entries[-3:]] == ["+1", "0", "-1"]
    assert [entry.label for entry in trace(neuron(2, e=0, up=1), "e up")] == [None, None, "1"]


def test_a_trace_takes_the_inputs_and_noise_of_a_word():
    (_, entry) = trace(LATCH, "e~[0.5]")
    assert float(entry.state["x1"]) == pytest.approx(math.tanh(-2.54) + 0.5)


@pytest.mark.parametrize(
    ("model", "state", "digit", "value"),
    [
        (LATCH, "set", 1, -0.986980483697846),
        (neuron(2, e="0.5"), {"x1": "-0.5851"}, 1, -0.801759483512929),
        (neuron(2, e="0.5"), {"x1": "-0.5850"}, 3, 0.985839758818871),
        (neuron(2, e=0), "", 2, 0),
        (neuron(2, e=0), {"x1": "1e-200"}, 3, 0.957504024077269),
        (neuron(1, 1, e=0), "", 1, 0),
        (neuron(2, e=0), {"x1": (5, 7)}, 3, 0.957504024077269),
    ],
)
def test_the_limit_of_one_neuron(model, state, digit, value):
    found = limit(model, state, "e")
    assert found.digits == (digit,)
    assert float(found.state["x1"]) == pytest.approx(value, abs=1e-14)


def test_a_limit_waits_for_an_earlier_neuron_to_fade():
    model = paper_model("transient")
    digits = [limit(model, word, "e").digits for word in ("a", "a e e", "a b", "a e e b")]
    assert digits == [(1, 1, 3), (1, 1, 3), (1, 3, 3), (1, 1, 3)]
    assert limit(model, trace(model, "a b")[-1], "e").digits == (1, 3, 3)


@pytest.mark.parametrize("seed", range(8))
def test_limits_of_random_cascades_are_where_floats_end_up(seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.normal(0, 2, (4, 4)), 1) + np.diag(rng.uniform(0, 3, 4))
    inputs, x = rng.normal(0, 1, (4, 1)), rng.uniform(-1, 1, 4)
    found = limit(model_from_weights(weights, inputs, letters="e", start=x), "", "e")
    for _ in range(2000):
        x = np.tanh(weights @ x + inputs[:, 0])
    assert list(found.state) == ["x4", "x3", "x2", "x1"]
    assert [float(found.state[f"x{i + 1}"]) for i in range(4)] == pytest.approx(x, abs=1e-9)


def test_a_box_with_two_limits_is_undecided(monkeypatch):
    monkeypatch.setattr("rncproof.prover.cascade.limit._MOST_STEPS", 8)
    with pytest.raises(UndecidedError, match="digit of x1 is still open"):
        limit(neuron(2, e=0), {"x1": (-1, 1)}, "e")


def test_a_model_from_matrices_computes_their_recurrence():
    rng = np.random.default_rng(1)
    w, u, b, x, r, c = (
        rng.normal(size=shape).astype("float32") for shape in ((3, 3), (3, 2), 3, 3, (4, 3), 4)
    )
    model = model_from_weights(
        w, u, letters="a b", bias=b, start=x, readout=r, readout_bias=c, labels="p q r s"
    )
    assert model.step[0].weights["x2"] == Fraction(float(w[0, 1]))
    for entry in trace(model, "a b b a b")[1:]:
        x = np.tanh(w @ x + u[:, "ab".index(entry.letter)] + b)
        assert list(map(float, entry.state.values())) == pytest.approx(x, abs=1e-5)
        assert entry.label == "pqrs"[np.argmax(r @ x + c)]
    assert neuron(0.1, e=0).step[0].weights["x1"] == Fraction(1, 10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: model_from_weights([[1, 2]], [[1]], letters="a"), r"recurrent\[0\]: its length"),
        (lambda: model_from_weights([2], [[1]], letters="a"), r"recurrent\[0\]: expected a list"),
        (lambda: model_from_weights([], [], letters="a"), "recurrent: is empty"),
        (lambda: model_from_weights([[1]], [[1]], letters="a b"), "is 1, but must be 2"),
        (lambda: model_from_weights([[1]], [[1, 1]], letters="a a"), "given twice"),
        (lambda: model_from_weights([[1]], [[1, 1]], letters={"a", "b"}), "the order matters"),
        (lambda: model_from_weights(np.array([[np.nan]]), [[1]], letters="a"), "not a number"),
        (lambda: model_from_weights([[1]], [[1]], letters="a", labels="x"), "needs 2, not 1"),
        (lambda: trace(LATCH, "e^9000000"), "at most 2,000,000 letters"),
        (lambda: model_from_weights([[1]], [[1]], letters="a", activation="tahn"), "tahn"),
        (lambda: trace(LATCH, "sett"), "did you mean"),
        (lambda: limit(LATCH, {"x": 0}, "e"), 'no neuron "x"'),
        (lambda: limit(LATCH, {}, "e"), "needs a value"),
        (lambda: limit(LATCH, "", "f"), "not one of its letters"),
        (lambda: limit(TANGLED, "", "e"), "is no cascade, since"),
        (lambda: paper_model("tight-3.spec"), "there are counter, even-length, lost-state"),
        (lambda: rncproof.paper_specification("counter"), "there are even-length, lost-state"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_word_is_expanded_and_measured():
    assert rncproof.expand_word("a (b c^2)^2") == list("abccbcc")
    (word,) = rncproof.certify(LATCH, rncproof.Moore(("set", "e"), 0, [[1, 0], [1, 1]], "01")).words
    assert (len(word), rncproof.word_length(word)) == (2, 43)
    assert rncproof.expand_word(word) == ["set"] + ["e"] * 42
    assert (rncproof.word_length(["a b", "c"]), rncproof.word_length("")) == (2, 0)
    assert list(map(rncproof.format_word, ["a  b^2", ["a b", "c"]])) == ["a b^2", '"a b" c']


def test_pivots_and_fixpoints_are_pairs_and_floats():
    described = rncproof.describe_neuron(2, 0)
    low, high = described.pivot
    assert low**2 < Fraction(1, 2) < high**2 and described.pivot == (low, high)
    assert float(described.pivot) == pytest.approx(math.sqrt(0.5), abs=1e-15)
    assert repr(described.pivot) == "[0.7071067, 0.7071068]"
    assert float(described.fixpoints[0]) == pytest.approx(-0.957504024077269, abs=1e-15)


@pytest.mark.parametrize(
    ("w", "v", "dots"), [(2, 0, 6), (2, None, 0), (0, 3, 2), (1, 0, 2), ("1e400", "1e300", 6)]
)
def test_a_neuron_is_drawn_with_its_fixpoints(w, v, dots):
    svg = rncproof.describe_neuron(w, v)._repr_svg_()
    assert len(ElementTree.fromstring(svg).findall("{*}circle")) == dots
    assert "nan" not in svg and "inf" not in svg


def test_a_trace_is_drawn_with_a_curve_for_each_neuron():
    root = ElementTree.fromstring(trace(paper_model("transient"), "a e^5 b")._repr_svg_())
    texts = [text.text for text in root.findall("{*}text")]
    assert len(root.findall("{*}polyline")) == 3 and {"x1", "x3", "e^5"} <= set(texts)
    assert "automaton" not in texts


def test_weights_of_sigmoid_neurons():
    model = model_from_weights([[4]], [[-2]], letters="e", start=[0.5], activation="sigmoid")
    low, high = trace(model, "e^3")[-1].state["x1"]
    assert 0.499 < low <= 0.5 <= high < 0.501
    below = model_from_weights([[4]], [[-2]], letters="e", start=[0.4], activation="sigmoid")
    assert rncproof.run(below, "e") == "0"
