"""GRUs, LSTMs and cells of one's own in ONNX, against ONNX Runtime."""

# ruff: noqa: E402

import random

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from rncproof import convert, to_onnx
from rncproof.errors import InputError
from rncproof.network.model import GateUnit, units
from tests.importing.onnx_graphs import INTEGER, TRUTH, Builder, assert_agrees, session, tensor
from tests.importing.reference import EXPORTS, logits, parts, words

pytestmark = pytest.mark.usefixtures("short_comparisons")


def gates(model):
    return sorted(unit.kind for unit in units(model.step) if isinstance(unit, GateUnit))


def drawn_layer(g, kind, word, width, pick):
    curves = [pick(["Sigmoid", "HardSigmoid"]), pick(["Tanh", "Relu"]), pick(["Tanh", "Sigmoid"])]
    attributes = {"activations": {"RNN": curves[1:2], "GRU": curves[:2], "LSTM": curves}[kind]}
    attributes |= pick([{}, {}, {"clip": 0.375}])
    if "HardSigmoid" in attributes["activations"]:
        attributes |= {"activation_alpha": [pick([0.2, 1.5])], "activation_beta": [0.375]}
    more = ["", pick(["", g.weights(1, 1, 2)])]
    if kind == "GRU":
        attributes["linear_before_reset"] = pick([0, 1])
    if kind == "LSTM":
        attributes["input_forget"] = pick([0, 1])
        more += [pick(["", g.weights(1, 1, 2)]), pick(["", g.weights(1, 6)])]
    return g.layer(kind, word, *more, width=width, **attributes)


@pytest.mark.parametrize("seed", range(8))
def test_random_layers_agree_with_the_runtime_and_so_do_their_exports(seed, tmp_path):
    g, pick = Builder(seed), random.Random(seed).choice
    every, last = drawn_layer(g, ("GRU", "LSTM")[seed % 2], "x", 3, pick)
    if seed % 3 == 0:
        _, last = drawn_layer(g, pick(["RNN", "GRU", "LSTM"]), g.Squeeze(every, [1]), 2, pick)
    path = g.save(tmp_path, g.head(last))
    model = convert(path)
    assert_agrees(model, path)
    exported = session(to_onnx(model).SerializeToString())
    for word in words(range(3), seed):
        (values,) = exported.run(["values"], {"letters": np.array([word])})
        assert values[0, -1].tolist() == pytest.approx(logits(model, word), abs=1e-5)


SPELLINGS = {
    "two products": lambda g, z, a, b: g.Add(g.Mul(z, a), g.Mul(g.Sub(1.0, z), b)),
    "turned round": lambda g, z, a, b: g.Add(g.Mul(b, g.Add(g.Neg(z), 1.0)), g.Mul(a, z)),
    "a step forward": lambda g, z, a, b: g.Add(b, g.Mul(z, g.Sub(a, b))),
    "a step back": lambda g, z, a, b: g.Sub(b, g.Mul(g.Sub(b, a), z)),
    "expanded": lambda g, z, a, b: g.Sub(g.Sum(g.Mul(z, a), b), g.Mul(z, b)),
    "lerp": lambda g, z, a, b: g.Where(
        g.Less(z, 0.5),
        g.Add(b, g.Mul(z, g.Sub(a, b))),
        g.Sub(a, g.Mul(g.Sub(a, b), g.Sub(1.0, z))),
    ),
}


def mixing_cell(g, spelling="two products"):
    gate, candidate = g.dense("Sigmoid"), g.dense("Tanh")
    return lambda h, x, *_: SPELLINGS[spelling](g, gate(h, x), h, candidate(h, x))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_mix_is_found_in_each_spelling(spelling, tmp_path):
    g = Builder()
    path = g.save(tmp_path, g.head(g.loop(mixing_cell(g, spelling))))
    model = convert(path)
    assert gates(model) == ["mix", "mix"]
    assert_agrees(model, path)


def test_a_loop_a_scan_an_unrolled_graph_and_one_step_are_one_network(tmp_path):
    def imported(repeat, **saving):
        g = Builder()
        return convert(g.save(tmp_path, g.head(repeat(g, mixing_cell(g))), **saving))

    expected = imported(Builder.loop)
    assert parts(imported(Builder.scan)) == parts(expected)
    assert parts(imported(lambda g, cell: g.unrolled(cell, 5), shape=(5, 1, 3))) == parts(expected)

    g = Builder()
    after, _ = mixing_cell(g)("h", "x"), g.weights(1, 2)
    ends = {"inputs": [tensor("h", (1, 2))], "outputs": [tensor("next_h", (1, 2))]}
    g.nodes.append(onnx.helper.make_node("Identity", [after], ["next_h"]))
    path = g.save(tmp_path, g.head(after), shape=(1, 3), **ends)
    stepping = convert(path, start=[*expected.state.values()])
    assert parts(stepping) == parts(expected)
    assert any('gets back "next_h" as "h"' in text for text in stepping.assumptions)


@pytest.mark.parametrize("equation", ["bi,bj,ijk->bk", "bi,bj,kji->bk"])
def test_a_second_order_network(equation, tmp_path):
    g = Builder()
    weights = g.weights(3, 2, 2) if "ijk" in equation else g.weights(2, 2, 3)
    state = g.scan(lambda h, x: g.Sigmoid(g.Einsum(x, h, weights, equation=equation)))
    path = g.save(tmp_path, g.head(state))
    assert_agrees(convert(path), path)


@pytest.mark.parametrize(
    "name",
    [
        # An embedding, whose indices are first wrapped round, and two LSTMs.
        "keras3-lstm",
        # A GRU with hard sigmoids and its reset first, and a softmax.
        "keras2-gru",
        # An LSTM with a masking embedding, as a Loop.
        "keras2-masked",
    ],
)
def test_files_from_tf2onnx_agree_with_keras(name):
    """Each probe holds what Keras computed."""
    path = EXPORTS / "tf2onnx" / f"{name}.onnx"
    options = {"probe": path.with_suffix(".json")}
    if name == "keras2-masked":
        with pytest.raises(InputError, match="--skip-letters"):
            convert(path)
        options["skip_letters"] = "0"
    assert "product" in gates(convert(path, **options))


def test_a_coupled_lstm_has_a_mix_and_says_whose_meaning_it_takes(tmp_path):
    g = Builder()
    model = convert(g.save(tmp_path, g.head(g.layer("LSTM", input_forget=1)[1])))
    assert gates(model) == ["mix", "mix", "product", "product"]
    assert any("As in ONNX Runtime, input_forget" in text for text in model.assumptions)


def test_the_start_follows_the_layers_and_not_the_inputs(tmp_path):
    g = Builder()
    every, _ = g.layer("LSTM", "x", "", "h", "c")
    _, last = g.layer("RNN", g.Squeeze(every, [1]), "", "top", width=2)
    path = g.save(tmp_path, g.head(last), inputs=[tensor(x, (1, 1, 2)) for x in ("top", "c", "h")])
    start = np.float32([[0.25, -0.5], [3, -2], [0.75, 0.125]])
    beside = dict(zip(("h", "c", "top"), start[:, None, None], strict=True))
    assert_agrees(convert(path, start=start), path, **beside)


def test_lengths_and_masks_of_padding_are_recognised(tmp_path):
    def imported(read, *inputs):
        g = Builder()
        return convert(g.save(tmp_path, g.head(read(g)), inputs=inputs))

    def at_the_length(g):
        return g.Gather(g.layer("RNN")[0], g.Sub("lengths", 1))

    def masked(g):
        return g.layer("RNN", g.Where(g.Unsqueeze("mask", [2]), "x", 0.0))[1]

    expected = parts(imported(lambda g: g.layer("RNN")[1]))
    model = imported(at_the_length, tensor("lengths", (1,), INTEGER))
    assert parts(model) == expected
    assert 'The input "lengths" is the word\'s length.' in model.assumptions
    assert parts(imported(masked, tensor("mask", ("t", 1), TRUTH))) == expected

    def padded(g):
        return g.layer("RNN", g.Where(g.Unsqueeze("padding_mask", [2]), 0.0, "x"))[1]

    assert parts(imported(padded, tensor("padding_mask", ("t", 1), TRUTH))) == expected


@pytest.mark.parametrize("name", ["mask", "done"])
def test_the_flag_of_a_new_episode_needs_an_example(name, tmp_path):
    g = Builder()
    cell = g.dense("Tanh")
    state = g.loop(lambda h, x, i: cell(g.Mul(h, g.Sub(1.0, g.Gather(name, i))), x))
    path = g.save(tmp_path, g.head(state), inputs=[tensor(name, ("t", 1))])
    with pytest.raises(InputError, match=f'"{name}", which is not seen to be a mask.*example='):
        convert(path)
    flags = np.zeros((9, 1), np.float32)
    assert_agrees(convert(path, example={name: flags}), path, **{name: flags})


@pytest.mark.parametrize(
    ("kind", "attributes", "cause"),
    [
        ("GRU", {"direction": "reverse"}, "is reverse"),
        ("GRU", {"activations": ["Sigmoid", "Softplus"]}, "softplus"),
        ("GRU", {"input_forget": 1}, "attribute: input_forget"),
        ("LSTM", {"activations": ["Sigmoid", "Tanh"]}, "2 activations"),
        ("LSTM", {"activations": ["Sigmoid", "Tanh", "Affine"]}, "affine"),
        ("LSTM", {"input_forget": 2}, "input_forget=2"),
        ("LSTM", {"clip": -1.0}, "clip"),
    ],
)
def test_refusals_name_their_cause(kind, attributes, cause, tmp_path):
    g = Builder()
    with pytest.raises(InputError, match=cause):
        convert(g.save(tmp_path, g.head(g.layer(kind, **attributes)[1])))


@pytest.mark.parametrize("batch", [1, "b"])
def test_a_layer_that_takes_one_letter_is_called_for_each(batch, tmp_path):
    g = Builder()
    _, last = g.layer("GRU", "x", "", g.Mul("h", 0.5))
    state = (1, batch, 2)
    ends = {"inputs": [tensor("h", state)], "outputs": [tensor(last, state)]}
    path = g.save(tmp_path, g.head(last), (1, batch, 3), **ends)
    word, h, runtime = [0, 2, 1], np.float32([[[0.25, -0.5]]]), session(path)
    model = convert(path, start=h)
    for letter in np.eye(3, dtype=np.float32)[word]:
        theirs, h = runtime.run(None, {"x": letter[None, None], "h": h})
    assert logits(model, word) == pytest.approx(theirs[0].tolist(), abs=1e-5)


def test_a_step_with_a_flag_that_keeps_its_state_needs_an_example(tmp_path):
    def saved(kept, *flags):
        g = Builder()
        _, last = g.layer("GRU", "x", "", kept(g))
        ends = {"inputs": [tensor("h", (1, 1, 2)), *flags], "outputs": [tensor(last, (1, 1, 2))]}
        return g.save(tmp_path, g.head(last), (1, 1, 3), **ends)

    expected = convert(saved(lambda g: "h"), start=0)
    path = saved(lambda g: g.Mul("h", "masks"), tensor("masks", (1, 1)))
    with pytest.raises(InputError, match="example="):
        convert(path, start=0)
    model = convert(path, start=0, example={"masks": [[1.0]]})
    assert logits(model, [0, 2, 1]) == pytest.approx(logits(expected, [0, 2, 1]))


@pytest.mark.parametrize("axis", [1, -1])
def test_an_embedding_along_another_axis(axis, tmp_path):
    g = Builder()
    vectors = g.Transpose(
        g.Gather(g.weights(3, 3), g.Cast("x", to=INTEGER), axis=axis), perm=[1, 2, 0]
    )
    path = g.save(tmp_path, g.head(g.layer("RNN", vectors)[1]), ("t", 1))
    (theirs,) = session(path).run(None, {"x": np.float32([[2], [0], [1]])})
    assert logits(convert(path), [2, 0, 1]) == pytest.approx(theirs[0].tolist(), abs=1e-5)


@pytest.mark.parametrize(("prepare", "is_assumed"), [("Sigmoid", True), ("Abs", False)])
def test_weights_that_a_runtime_may_round_otherwise_are_an_assumption(
    prepare, is_assumed, tmp_path
):
    g = Builder()
    scaled = g.Mul(g.layer("RNN")[1], getattr(g, prepare)(g.weights(2)))
    assumptions = convert(g.save(tmp_path, g.head(scaled))).assumptions
    assert any(f"the graph computes ({prepare})" in text for text in assumptions) == is_assumed
