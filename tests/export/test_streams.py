"""Exports that take one step at a time, and reading every kind of export back."""

# ruff: noqa: E402

import json
import random
import runpy
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
torch = pytest.importorskip("torch")

from onnx import numpy_helper

import rncproof
from rncproof.interop.export import plan as export_plan
from rncproof.network.model import Bits, Model, Unit, units
from rncproof.network.signals import SignalAlphabet
from tests.network.models import random_model, true_values

ROOT = Path(__file__).parents[2]
FORMATS = Path(__file__).parents[1] / "data/formats"


def onnx_step(model):
    exported = rncproof.to_onnx(model, stream=True, float64=True)
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    metadata = session.get_modelmeta().custom_metadata_map

    def step(vectors, state):
        return session.run(["next_state", "values", "labels"], {"input": vectors, "state": state})

    return step, *(json.loads(metadata[key]) for key in ("start", "inputs", "labels"))


def torch_step(model):
    module = rncproof.to_torch(model, stream=True, float64=True)

    def step(vectors, state):
        return [x.numpy() for x in module(torch.from_numpy(vectors), torch.from_numpy(state))]

    return step, module.start.tolist(), list(module.inputs), module.labels


def shift_register(length):
    """Its one stage would be a large matrix of nearly all zeros."""
    names = [f"x{i}" for i in range(length)]
    step = [
        Unit(x + "'", "tanh", (), {before: Fraction(3)} | ({x: Fraction(1, 2)} if i % 2 else {}))
        for i, (before, x) in enumerate(zip(["go", *names], names, strict=False))
    ]
    state = dict.fromkeys(names, Fraction(-1))
    return Model(("go",), SignalAlphabet(["go"]), state, tuple(step), (), Bits(tuple(names[:3])))


@pytest.fixture(params=["dense", "sparse"])
def layout(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(export_plan, "_MOST_DENSE", 0)
        monkeypatch.setattr(export_plan, "_MOST_WASTE", 0)
        monkeypatch.setattr("rncproof.interop.export.python._MOST_LISTED", 0)


@pytest.mark.parametrize("runtime", [onnx_step, torch_step])
def test_each_step_gives_the_output_of_its_prefix(runtime, layout):
    for seed in range(12):
        model = random_model(random.Random(seed), gated=seed % 2)
        step, start, inputs, labels = runtime(model)
        assert inputs == list(model.inputs)
        words = np.random.default_rng(seed).choice(model.letters, (2, 2)).tolist()
        state = np.array([start] * 2)
        for t in range(2):
            vectors = np.array([model.midpoint(word[t]) for word in words], float)
            state, values, found = step(vectors, state)
            for row, word in enumerate(words):
                expected = true_values(model, map(model.midpoint, word[: t + 1]))
                assert values[row] == pytest.approx(expected, rel=1e-10, abs=1e-10)
                indices = np.ravel(found[row]).tolist()
                label = None if -1 in indices else "".join(labels[i] for i in indices)
                assert label == rncproof.run(model, word[: t + 1])


def test_a_large_sparse_network_stays_small():
    model = shift_register(1000)
    exported = rncproof.to_onnx(model, stream=True)
    assert max(np.prod(tensor.dims) for tensor in exported.graph.initializer) == 2000
    assert max(x.numel() for x in rncproof.to_torch(model, stream=True).buffers()) == 2000


def test_a_network_with_signals_reads_words_of_vectors():
    model = shift_register(3)
    module = rncproof.to_torch(model)
    assert module.label(["{go}", "{}"]) is rncproof.run(model, "{go} {}") is None
    assert module.label(["{go}", "{go}"]) == rncproof.run(model, "{go}^2") == "110"
    with pytest.raises(ValueError, match="is not a set"):
        module.label(["{stop}"])
    assert rncproof.to_onnx(model).graph.input[0].name == "inputs"


def test_the_python_file_of_a_stream_stands_alone(tmp_path):
    rncproof.to_torch(shift_register(3), tmp_path / "step.py", stream=True)
    module = runpy.run_path(str(tmp_path / "step.py"))["load"]()
    assert module(torch.ones(1, 1), module.start[None])[2].tolist() == [[1, 0, 0]]
    with pytest.raises(ValueError, match=r"state: expected \(batch, 3\)"):
        module(torch.ones(1, 1), module.start)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m.onnx", {}),
        ("m.onnx", {"vectors": True}),
        ("m.onnx", {"stream": True}),
        ("m.py", {}),
        ("m.py", {"stream": True}),
    ],
)
def test_an_export_reads_back_as_what_it_computes(tmp_path, name, options, layout):
    export = rncproof.to_onnx if name.endswith("onnx") else rncproof.to_torch
    for seed in range(8):
        model = random_model(random.Random(seed), gated=seed % 2)
        export(model, tmp_path / name, float64=True, **options)
        read = rncproof.load_model(tmp_path / name)
        assert (read.letters, read.output) == (model.letters, replace_numbers(model.output))
        # A letter's vector is assumed, unless the export looks it up itself.
        assert any("the one vector" in text for text in read.assumptions) == bool(options)
        for word in ([], [model.letters[0], model.letters[-1]]):
            expected = true_values(model, map(model.midpoint, word))
            assert true_values(read, map(read.midpoint, word)) == pytest.approx(expected)


def replace_numbers(output):
    cuts = getattr(output, "thresholds", None)
    return replace(output, thresholds=tuple(Fraction(float(t)) for t in cuts)) if cuts else output


@pytest.mark.parametrize("stream", [False, True])
def test_a_proof_binds_to_the_export(tmp_path, stream):
    """The network has two bias summands, as PyTorch's layers have, and units out of stage order."""
    compiled = rncproof.compile_specification(rncproof.Formula("H(a -> Y b) | O c")).model
    step = [replace(unit, biases=(unit.bias + 1, Fraction(-1))) for unit in units(compiled.step)]
    model = replace(compiled, step=tuple(step))
    result = rncproof.certify(model, rncproof.Formula("H(a -> Y b) | O c"), float32=True)
    rncproof.to_onnx(model, tmp_path / "m.onnx", stream=stream)
    assert rncproof.check(result, model=tmp_path / "m.onnx", float32=True).verdict == "proved"


def test_an_export_of_the_first_release_reads_back():
    proof = FORMATS / "1/compiled.cert.json"
    assert rncproof.check(proof, model=FORMATS / "1/compiled.onnx").verdict == "proved"


@pytest.mark.parametrize("name", ["gru.onnx", "gru-stream.onnx", "gru.py.txt"])
def test_an_export_of_the_second_release_reads_back(name):
    model, read = (
        rncproof.load_model(FORMATS.parent / "exports/own" / x) for x in ("gru.json", name)
    )
    assert [*units(read.step + read.readout)] == [*units(model.step + model.readout)]
    assert (read.alphabet, read.suffix, read.output) == (model.alphabet, model.suffix, model.output)


@pytest.mark.parametrize("name", ["m.onnx", "m.py"])
def test_the_proof_of_a_trained_network_binds_to_its_export(name, tmp_path, layout):
    model = rncproof.convert(ROOT / "examples/gru.safetensors", forward="plain", letters="a b")
    proof = rncproof.certify(model, rncproof.Regex(".*aba"), max_length=2)
    (rncproof.to_onnx if name == "m.onnx" else rncproof.to_torch)(model, tmp_path / name)
    assert rncproof.check(proof, model=tmp_path / name, max_length=2, float32=True)
    if name == "m.py":
        assert runpy.run_path(str(tmp_path / name))["load"]().label("aba") == "1"


def test_options_may_only_repeat_what_an_export_says():
    path = FORMATS / "1/compiled.onnx"
    letters = rncproof.load_model(path).letters
    assert rncproof.convert(path, letters=letters, labels="0 1") == rncproof.load_model(path)
    for options in ({"letters": letters[::-1]}, {"labels": "1 0"}, {"bits": True}):
        with pytest.raises(rncproof.InputError, match="does not repeat them"):
            rncproof.convert(path, **options)


def noted(file, key, value):
    next(entry for entry in file.metadata_props if entry.key == key).value = json.dumps(value)


def with_constant(file, values, changed):
    for tensor in file.graph.initializer:
        array = numpy_helper.to_array(tensor)
        if array.tolist() == values:
            tensor.CopyFrom(numpy_helper.from_array(np.array(changed, array.dtype), tensor.name))


def with_operator(file, old, new):
    next(node for node in file.graph.node if node.op_type == old).op_type = new


WEIGHTS = [[0, 3], [3, 0]]


def small_stream():
    model = shift_register(2)
    step = (model.step[0], replace(model.step[1], weights={"x0": Fraction(3)}))
    return rncproof.to_onnx(replace(model, step=step), stream=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda file: with_operator(file, "Greater", "GreaterOrEqual"),
        lambda file: with_operator(file, "Tanh", "Erf"),
        lambda file: with_constant(file, WEIGHTS, [[0, np.nan], [3, 0]]),
        lambda file: with_constant(file, [0, 2], [0, 3]),
        lambda file: with_constant(file, [3, 4], [3, 3]),
        lambda file: with_constant(file, -1, 1),
        lambda file: file.graph.node.pop(0),
        lambda file: noted(file, "start", [0]),
        lambda file: noted(file, "inputs", ["stop"]),
        lambda file: noted(file, "labels", ["1", "0"]),
        lambda file: noted(file, "units", [["x0'", 0], ["x0'", 1]]),
        lambda file: file.metadata_props.add(key="start", value="[1, 1]"),
        lambda file: setattr(file.opset_import[0], "version", 11),
    ],
)
def test_a_changed_graph_is_refused(tmp_path, change):
    file = small_stream()
    change(file)
    onnx.save(file, tmp_path / "m.onnx")
    with pytest.raises(rncproof.InputError, match="is marked as an export of rncproof"):
        rncproof.load_model(tmp_path / "m.onnx")


def test_the_numbers_come_from_the_graph_and_the_start_from_the_metadata(tmp_path):
    file = small_stream()
    with_constant(file, WEIGHTS, [[0.25, 0], [3, 0]])
    noted(file, "start", [0.5, 1])
    onnx.save(file, tmp_path / "m.onnx")
    model = rncproof.load_model(tmp_path / "m.onnx")
    assert [unit.weights for unit in units(model.step)] == [{"x0": Fraction(1, 4)}, {"x0": 3}]
    assert model.state == {"x0": Fraction(1, 2), "x1": 1}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("torch.tanh", "torch.sigmoid"),
        ("def load()", "@print\ndef load()"),
        ("def load()", "print(1)\ndef load()"),
    ],
)
def test_changed_python_is_refused_and_never_run(tmp_path, capsys, old, new):
    path = tmp_path / "m.py"
    rncproof.to_torch(shift_register(2), path)
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(rncproof.InputError, match="its code is not what rncproof writes"):
        rncproof.load_model(path)
    assert not capsys.readouterr().out


def test_an_editor_may_add_a_header_but_other_python_is_refused(tmp_path):
    path = tmp_path / "m.py"
    rncproof.to_torch(shift_register(2), path)
    model = rncproof.load_model(path)
    path.write_bytes(b"\xef\xbb\xbf# Licence\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert rncproof.load_model(path) == model
    path.write_bytes(b"import torch\n")
    with pytest.raises(rncproof.InputError, match="did not write"):
        rncproof.load_model(path)
