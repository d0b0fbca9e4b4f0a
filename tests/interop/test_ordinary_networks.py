"""Networks as their users write and save them."""

# ruff: noqa: E402

import json
import math
import shutil
import warnings

import pytest

torch = pytest.importorskip("torch")
h5py = pytest.importorskip("h5py")
pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from torch import nn
from torch.nn.utils import prune

from rncproof import convert
from rncproof.errors import InputError
from tests.importing.modules import one_hot, plain
from tests.importing.onnx_graphs import TRUTH, Builder
from tests.importing.reference import EXPORTS, logits

MASKED, SEQUENTIAL = EXPORTS / "keras/masked.h5", EXPORTS / "tomita7-tri8-noisy-1.h5"


def edited(source, folder, change):
    with h5py.File(path := shutil.copy(source, folder), "r+") as file:
        model = json.loads(file.attrs["model_config"])
        change(model["config"])
        file.attrs["model_config"] = json.dumps(model)
    return path


def tensor(name):
    return {"class_name": "__keras_tensor__", "config": {"keras_history": [name, 0, 0]}}


def layer(kind, name, *calls, **config):
    return {"class_name": kind, "name": name, "config": config, "inbound_nodes": calls}


CALLS = {
    "plain": lambda x: {"args": [tensor(x)], "kwargs": {}},
    "in a list": lambda x: {"args": [[tensor(x)]], "kwargs": {}},
    "by keyword": lambda x: {"args": [], "kwargs": {"inputs": tensor(x)}},
}


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize("call", CALLS)
def test_an_inner_keras_models_dictionary_is_numbered_by_its_sorted_keys(place, call, tmp_path):
    def change(config):
        bent = layer("Activation", "bent", CALLS["plain"]("x"), activation="celu")
        parts, ends = [layer("InputLayer", "x"), bent], {"z": ["x", 0, 0], "a": ["bent", 0, 0]}
        inner = layer("Functional", "inner", CALLS[call]("y"), layers=parts, output_layers=ends)
        parts = [layer("InputLayer", "y"), inner]
        outer = layer("Functional", "outer", layers=parts, output_layers=["inner", 0, place])
        config["layers"][-1]["config"]["activation"] = "linear"
        config["layers"].append(outer)

    z = logits(convert(SEQUENTIAL), [0, 1])
    a = [math.expm1(x) if x < 0 else x for x in z]
    assert min(z) < 0
    model = convert(edited(SEQUENTIAL, tmp_path, change))
    assert logits(model, [0, 1]) == pytest.approx([a, z][place])


def test_a_keras_output_is_chosen_by_its_key_or_its_layer(tmp_path):
    names = []

    def change(config):
        names.extend(layer["name"] for layer in config["layers"])
        config["output_layers"] = {"tag": [names[-1], 0, 0], "state": [names[2], 0, 0]}

    path, expected = edited(MASKED, tmp_path, change), convert(MASKED, skip_letters="0")
    for name in ("tag", names[-1]):
        assert convert(path, skip_letters="0", output_name=name) == expected
    with pytest.raises(InputError, match="outputs state, tag; choose"):
        convert(path, skip_letters="0", output_name="0")


def test_pruned_weights_fit_a_module_that_is_not_pruned(tmp_path):
    (tmp_path / "net.py").write_text("from tests.importing.modules import plain")
    module = plain()
    prune.l1_unstructured(module.rnn, "weight_hh_l0", 0.5)
    model = convert(module.state_dict(), module=f"{tmp_path}/net.py:plain")
    assert logits(model, [1, 2]) == pytest.approx(module(one_hot([1, 2]))[0].tolist(), abs=1e-6)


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


def test_an_order_that_changes_with_the_length_is_refused(tmp_path):
    g = Builder()
    numbers = g.Concat(g.Unsqueeze(g.length(), [0]), [100_000], axis=0)
    _, largest = g.TopK(numbers, [1], results=2)
    word = g.Where(g.Cast(largest, to=TRUTH), "x", g.Neg("x"))
    with pytest.raises(InputError, match=r"TopK.*every length alike"):
        convert(g.save(tmp_path, g.head(g.layer("RNN", word)[1])))
