"""ONNX files from PyTorch's exporter, and written node by node."""

# ruff: noqa: E402

import sys
import warnings

import numpy as np
import pytest

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from onnx import TensorProto, helper, numpy_helper
from torch import nn

from rncproof import convert
from rncproof import run as run_model
from rncproof.api.models import load
from rncproof.errors import InputError
from rncproof.network.model import units
from rncproof.words import parse_word
from tests.importing.modules import Drawn, Written, one_hot, plain
from tests.importing.reference import EXPORTS, logits, parts, words

pytestmark = pytest.mark.usefixtures("short_comparisons")

node = helper.make_node
PLAIN = {"forward": "plain", "activation": "tanh"}


@pytest.fixture
def exported(tmp_path):
    def export(module, example, dynamic=(), names=("axis0", "axis1"), **options):
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module.eval(),
                (example,),
                tmp_path / "net.onnx",
                dynamo=False,
                input_names=["x"],
                dynamic_axes={"x": {axis: names[axis] for axis in dynamic}},
                **options,
            )
        return tmp_path / "net.onnx"

    return export


def run(path, **inputs):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, settings).run(None, inputs)[0]


@pytest.mark.parametrize("seed", range(10))
def test_random_modules_agree_with_onnx_runtime(seed, exported):
    module = Drawn(seed)
    unrolled = not isinstance(module.core, nn.RNN)
    any_length = not unrolled and seed % 3 > 0
    opset = (9, 11, 13, 17, 20)[seed % 5]
    axes = ("batch", "time") if module.batch_first else ("time", "batch")
    path = exported(
        module, module.batch([0] * 5), (0, 1) if any_length else (), axes, opset_version=opset
    )
    model = convert(path)
    for word in words(range(3), seed, (1, 9) if any_length else (5, 5)):
        ours = torch.tensor(logits(model, word))
        ours = getattr(ours, module.final)(0) if module.final else ours
        theirs = run(path, x=module.batch(word).numpy()).ravel()[-len(ours) :]
        assert ours.tolist() == pytest.approx(theirs.tolist(), abs=1e-5)
    assert logits(model, [2] * 12) == pytest.approx(module.logits([2] * 12), abs=1e-5)


@pytest.mark.parametrize("layer", [nn.GRU, nn.LSTM])
def test_a_gated_export_is_the_network_of_its_state_dict(layer, exported):
    module = plain(rnn=layer(3, 4, 2, batch_first=True))
    model = convert(exported(module, one_hot([0] * 4), (0, 1)))
    assert parts(model) == parts(convert(module.state_dict(), **PLAIN))


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (4, 4), (3, 6)])
def test_any_fixed_batch_and_length(shape, exported):
    model = convert(exported(plain(), torch.zeros(*shape, 3)))
    assert parts(model) == parts(convert(plain().state_dict(), **PLAIN))
    assert f"fixed length of {shape[1]}" in model.assumptions[0]


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (lambda: plain(rnn=nn.RNN(3, 2, bidirectional=True)), "bidirectional"),
        (lambda: Written(lambda m, x: m.fc(m.last(x).sin())), "Sin"),
        (lambda: Written(lambda m, x: m.fc(m.rnn(x)[0].mean(1))), "pool"),
        (lambda: Written(lambda m, x: m.fc(m.last(x.flip(1)))), "reverse"),
        (lambda: Written(lambda m, x: m.fc(m.last(x[:, -500:]))), "cutting the word at 500"),
        (lambda: Written(lambda m, x: m.fc(m.rnn(x)[0][:, 3])), "fails at length 1"),
    ],
)
def test_refusals_name_their_cause(module, cause, exported):
    with pytest.raises(InputError, match=cause):
        convert(exported(module(), one_hot([0] * 4), (0, 1)))


def forgetting_batch_first(read):
    return Written(lambda m, x: m.fc(read(*m.rnn(x))), rnn=nn.GRU(3, 4))


@pytest.mark.parametrize(
    ("read", "dynamic", "names"),
    [
        (lambda every, _: every[:, -1], (0, 1), ("batch", "time")),
        (lambda every, _: every[:, -1], (0, 1), ("s0", "s1")),
        (lambda every, _: every, (0, 1), ("batch_size", "sequence_length")),
        (lambda _, last: last[-1], (0, 1), ("N", "seq")),
        (lambda _, last: last[-1], (1,), ("", "s1")),
        (lambda every, _: every, (), ()),
    ],
)
def test_a_forgotten_batch_first_is_named(read, dynamic, names, exported):
    with pytest.raises(InputError, match="batch_first"):
        convert(exported(forgetting_batch_first(read), one_hot([0] * 4), dynamic, names))


def test_a_layer_with_no_head_may_take_time_first(exported):
    layer = nn.LSTM(3, 4)
    assert parts(convert(exported(layer, torch.zeros(5, 2, 3)))) == parts(convert(layer))


def test_a_view_in_place_of_a_transpose_is_named(exported):
    def forward(m, x):
        return m.fc(m.rnn(x.view(x.size(1), x.size(0), -1))[0][-1])

    path = exported(Written(forward, rnn=nn.GRU(3, 4)), one_hot([0] * 4), (0, 1), ("batch", "time"))
    with pytest.raises(InputError, match="view or reshape"):
        convert(path)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.rnn = nn.Embedding(3, 4), nn.GRU(4, 4, batch_first=True)
        self.conv, self.norm = nn.Conv1d(4, 4, 3, padding=2, groups=2), nn.LayerNorm(4)
        self.head = nn.Sequential(
            *(nn.BatchNorm1d(4), nn.LeakyReLU(), nn.GroupNorm(1, 4), nn.GELU(), nn.Linear(4, 4)),
            *(nn.ELU(), nn.Softplus(), nn.PReLU(4), nn.Linear(4, 2)),
        )
        self.head[0].running_mean.normal_()

    def forward(self, word):
        x = self.embed(word)
        x = x + nn.functional.pad(x, (0, 0, 1, -1))
        y = nn.functional.silu(self.conv(x.transpose(1, 2))[..., : x.shape[1]].transpose(1, 2))
        y = torch.maximum(self.rnn(self.norm(y))[0], x.abs() - 1)
        return self.head((y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + 0.01))[:, -1])


@pytest.mark.parametrize("opset", [13, 20])
def test_the_layers_of_today(opset, exported):
    module = Block()
    path = exported(module, torch.tensor([[0, 1, 2, 1]]), (0, 1), opset_version=opset)
    model = convert(path)
    for word in words(range(3)):
        expected = module(torch.tensor([word]))[0].tolist()
        assert logits(model, word) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("opset", [13, 20])
def test_a_runtime_that_subtracts_squares_for_a_variance_is_refused(opset, exported, monkeypatch):
    def by_squares(node, inputs):
        x = inputs[0]
        return [(x - x.mean()) / np.sqrt((x * x).mean() - x.mean() ** 2 + np.float32(1e-5))]

    module = plain(fc=nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 2)))
    monkeypatch.setattr("rncproof.interop.onnx.runtime.evaluate", by_squares)
    with pytest.raises(InputError, match=r"has a LayerNorm, .* upgrade onnxruntime"):
        convert(exported(module, one_hot([0] * 4), opset_version=opset))


def test_a_convolution_that_was_exported_for_short_words_names_the_length(exported):
    def forward(m, x):
        return m.fc(m.last(m.conv(x.transpose(1, 2))[..., :length].transpose(1, 2)))

    module = Written(forward, conv=nn.Conv1d(3, 3, 4, padding=3))
    for length in (1, 3, 6):
        with pytest.raises(InputError, match=r"too short to show its step.* 7 letters"):
            convert(exported(module, one_hot([0] * length)))
    length, word = 7, [0, 2, 1, 1, 0, 2, 2]
    model = convert(exported(module, one_hot(word)))
    assert logits(model, word) == pytest.approx(module(one_hot(word))[0].tolist(), abs=1e-5)


def test_the_logarithm_of_a_final_softmax(exported):
    module = Written(lambda m, x: m.fc(m.last(x)).softmax(1).log())
    for source in (module, exported(module, one_hot([0] * 4))):
        assert parts(convert(source)) == parts(convert(plain().state_dict(), **PLAIN))


def test_an_unrolled_export_that_has_multiplied_out_its_start_names_the_flag(exported):
    def forward(m, x):
        h = m.h0
        for letter in x.unbind(1):
            h = torch.tanh(m.drive(letter) + 2 * h)
        return m.fc(h)

    module = Written(forward, drive=nn.Linear(3, 4), h0=torch.ones(1, 4))
    with pytest.raises(InputError, match="dynamo=False"):
        convert(exported(module, one_hot([0] * 5)))


@pytest.mark.parametrize("step", range(4))
def test_each_step_of_an_unrolled_export_is_verified(step, tmp_path):
    model = onnx.load(EXPORTS / "tomita7-tri8-noisy-1.unrolled.onnx")
    product = [x for x in model.graph.node if x.op_type == "MatMul"][1 + step]
    (weights,) = (x for x in model.graph.initializer if x.name == product.input[1])
    changed = numpy_helper.to_array(weights).copy()
    changed[0, 0] = np.nextafter(changed[0, 0], 9)
    model.graph.initializer.append(numpy_helper.from_array(changed, "changed"))
    product.input[1] = "changed"
    onnx.save(model, tmp_path / "net.onnx")
    with pytest.raises(InputError, match="dynamo=False"):
        convert(tmp_path / "net.onnx")


GENERATOR = np.random.default_rng(0)
WEIGHTS = {
    name: GENERATOR.normal(size=shape).astype(np.float32)
    for name, shape in {
        "W": (1, 4, 3),
        "R": (1, 4, 4),
        "B": (1, 8),
        "V": (2, 4),
        "C": (2,),
        "U": (3, 4),
        "Q": (4, 4),
        "H": (1, 4),
    }.items()
}
HEAD = (
    node("Flatten", ["h"], ["last"], axis=2),
    node("Gemm", ["last", "V", "C"], ["y"], transB=1, alpha=0.5, beta=-2.0),
)


def tensor(name, shape, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def rnn(*more, **attributes):
    return node("RNN", ["x", "W", "R", *more], ["", "h"], hidden_size=4, **attributes)


@pytest.fixture
def written(tmp_path):
    def write(*nodes, inputs=(), shape=("t", 1, 3), dtype=np.float32, **saving):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        graph = helper.make_graph(
            [*nodes, *HEAD],
            "net",
            [*inputs, tensor("x", shape, kind)],
            [tensor("y", (1, 2), kind)],
            [numpy_helper.from_array(x.astype(dtype), name) for name, x in WEIGHTS.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
        onnx.save(model, tmp_path / "net.onnx", **saving)
        return tmp_path / "net.onnx"

    return write


def assert_agrees(model, path, **beside):
    for word in words(range(3)):
        theirs = run(path, x=one_hot(word).numpy().swapaxes(0, 1), **beside)[0]
        assert logits(model, word) == pytest.approx(theirs.tolist(), abs=1e-5)


@pytest.mark.parametrize(
    "layer",
    [rnn(), rnn("B", clip=0.5), rnn("B", activations=["Sigmoid"]), rnn("B", activations=["Relu"])],
)
def test_the_rnn_operator(layer, written):
    path = written(layer)
    assert_agrees(convert(path), path)


def test_an_activation_in_lower_case(written):
    assert parts(convert(written(rnn(activations=["tanh"])))) == parts(convert(written(rnn())))


def test_what_the_runtime_lacks_is_compared_all_the_same(written):
    expected = parts(convert(written(rnn("B"))))
    for path in (
        lambda: written(rnn("B", layout=1), shape=(1, "t", 3)),
        lambda: written(rnn("B"), dtype=np.float64),
    ):
        model = convert(path())
        assert parts(model) == expected
        assert load(path(), {}).source.label(parse_word("0 2")) == run_model(model, "0 2")


def test_without_the_runtime(written, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="needs the package onnxruntime"):
        convert(written(rnn()))


def test_float16(written):
    model = convert(written(rnn("B"), dtype=np.float16))
    assert [*units(model.step)][1].biases == tuple(
        WEIGHTS["B"].astype(np.float16)[0, [1, 5]].tolist()
    )


def test_start_state_and_lengths_as_inputs(written):
    inputs = [tensor("h0", (1, "b", 4)), tensor("n", ("b",), TensorProto.INT32)]
    path = written(rnn("B", "n", "h0"), inputs=inputs)
    with pytest.raises(InputError, match=r'from its caller, as the input "h0"; .* --start'):
        convert(path)
    assert 'The start state "h0" is as given.' in convert(path, start=0).assumptions
    assert {*convert(path, example={"h0": np.zeros((1, 1, 4))}).state.values()} == {0}
    path = written(rnn("B", "", "h0"), inputs=inputs[:1])
    assert_agrees(convert(path, start="1 0 -1 0.5"), path, h0=np.float32([[[1, 0, -1, 0.5]]]))


def test_scan(written):
    cell = [
        node("MatMul", ["letter", "U"], ["drive"]),
        node("Gemm", ["before", "Q", "drive"], ["sum"]),
        node("Tanh", ["sum"], ["after"]),
    ]
    given = [tensor("before", (1, 4)), tensor("letter", (1, 3))]
    body = helper.make_graph(cell, "cell", given, [tensor("after", (1, 4))])
    path = written(
        node("Scan", ["H", "x"], ["end"], body=body, num_scan_inputs=1),
        node("Constant", [], ["first"], value_ints=[0]),
        node("Unsqueeze", ["end", "first"], ["h"]),
    )
    assert_agrees(convert(path), path)


def test_weights_in_a_file_beside_it(written, tmp_path):
    path = written(rnn("B"), save_as_external_data=True, location="data", size_threshold=0)
    assert_agrees(convert(path), path)
    (tmp_path / "data").unlink()
    with pytest.raises(InputError, match="exported beside it"):
        convert(path)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([rnn(direction="reverse")], "is reverse"),
        ([rnn(activations=["ScaledTanh"])], "scaledtanh"),
        ([rnn(domain="com.example")], "com.example.RNN"),
        ([rnn(peephole=1)], "peephole"),
        ([node("Constant", [], ["n"], value_ints=[2]), rnn("B", "n")], "sequence_lens"),
    ],
)
def test_refused_nodes(nodes, cause, written):
    with pytest.raises(InputError, match=cause):
        convert(written(*nodes))


def test_another_input_is_not_filled_in(written):
    nodes = node("Add", ["B", "extra"], ["sum"]), rnn("sum")
    with pytest.raises(InputError, match='input "extra"'):
        convert(written(*nodes, inputs=[tensor("extra", (1, 8))]))


def test_a_packed_batch_that_is_sorted_by_its_lengths(tmp_path):
    class Packing(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn, self.head = nn.LSTM(3, 2, num_layers=2), nn.Linear(2, 2)

        def forward(self, x, lengths):
            packed = nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
            return self.head(self.rnn(packed)[1][0][-1])

    module, path = Packing(), tmp_path / "net.onnx"
    axes = {"x": {0: "time", 1: "batch"}, "lengths": {0: "batch"}}
    example = torch.zeros(5, 2, 3), torch.tensor([4, 5])
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, example, path, dynamo=False, input_names=[*axes], dynamic_axes=axes
        )
    word = [0, 2, 1, 1, 0, 2]
    (theirs,) = module(torch.eye(3)[word, None], torch.tensor([len(word)])).tolist()
    assert logits(convert(path), word) == pytest.approx(theirs, abs=1e-6)
