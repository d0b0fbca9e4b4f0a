"""Keras files. Each probe in `keras/` holds what Keras 3.16 computed with that model."""

import json
import shutil
import zipfile

import pytest

from rncproof.api.convert import convert
from rncproof.errors import InputError
from tests.importing.reference import ACTIVATIONS, EXPORTS, logits, parts

h5py = pytest.importorskip("h5py")

KERAS = EXPORTS / "keras"
SEQUENTIAL = EXPORTS / "tomita7-tri8-noisy-1.keras"


@pytest.fixture
def edited(tmp_path):
    def edit(source, change):
        with zipfile.ZipFile(source) as archive:
            config, weights = json.loads(archive.read("config.json")), "model.weights.h5"
            change(config["config"]["layers"])
            with zipfile.ZipFile(tmp_path / "net.keras", "w") as copy:
                copy.writestr("config.json", json.dumps(config))
                copy.writestr(weights, archive.read(weights))
        return tmp_path / "net.keras"

    return edit


@pytest.mark.parametrize(
    ("name", "options", "last", "tolerance"),
    [
        # Functional: a masking embedding, dropout, [:, -1], and a deeper head with a sigmoid.
        ("masked.keras", {"skip_letters": "0"}, lambda y: ACTIVATIONS["sigmoid"](y[0]), 1e-6),
        ("masked.h5", {"skip_letters": "0"}, lambda y: ACTIVATIONS["sigmoid"](y[0]), 1e-6),
        # Sequential: Masking, an input layer, RNN(SimpleRNNCell), TimeDistributed and Softmax.
        ("sequences.keras", {}, lambda y: ACTIVATIONS["sigmoid"](y[1] - y[0]), 1e-6),
        # Functional: CategoryEncoding, return_state, no bias, and a head in bfloat16.
        ("state.keras", {}, lambda y: y[1], 2e-2),
    ],
)
def test_models_agree_with_keras(name, options, last, tolerance):
    probe = (KERAS / name).with_suffix(".json")
    model = convert(KERAS / name, probe=probe, **options)
    for word, theirs in json.loads(probe.read_text()).items():
        assert last(logits(model, word.split())) == pytest.approx(theirs[-1], abs=tolerance)


def test_a_masked_letter_must_be_skipped():
    with pytest.raises(InputError, match=r'masks the letter "<pad>".*--skip-letters'):
        convert(KERAS / "masked.keras", letters="<pad> a b")
    alphabet = {"a": [1, 0, 0], "quiet": [0, [-0.1, 0.1], 0]}
    with pytest.raises(InputError, match='masks the letter "quiet"'):
        convert(KERAS / "sequences.keras", alphabet=alphabet)


def tensor(name):
    return {"class_name": "__keras_tensor__", "config": {"keras_history": [name, 0, 0]}}


@pytest.mark.parametrize("index", [0, 1])
def test_only_the_embeddings_own_mask_may_be_spelt_out(index, edited):
    def change(layers):
        call = {"args": [layers[1]["inbound_nodes"][0]["args"][0], index], "kwargs": {}}
        layers[2]["inbound_nodes"][0]["kwargs"] = {"training": False, "mask": tensor("test")}
        layers.append(
            {"class_name": "NotEqual", "name": "test", "config": {}, "inbound_nodes": [call]}
        )

    path = edited(KERAS / "masked.keras", change)
    if index == 0:
        expected = convert(KERAS / "masked.keras", skip_letters="0")
        assert convert(path, skip_letters="0") == expected
    else:
        with pytest.raises(InputError, match="the argument mask"):
            convert(path, skip_letters="0")


def test_the_graph_as_keras_2_writes_it(tmp_path):
    source = EXPORTS / "tomita7-tri8-noisy-1.h5"
    with h5py.File(shutil.copy(source, tmp_path / "net.h5"), "r+") as file:
        layers = json.loads(file.attrs["model_config"])["config"]["layers"]
        names = [layer["config"]["name"] for layer in layers]
        for i, layer in enumerate(layers):
            layer.update(name=names[i], inbound_nodes=[[[names[i - 1], 0, 0, {}]]] if i else [])
            layer["config"]["dtype"] = "float32"
        config = {"layers": layers[::-1], "output_layers": [[names[-1], 0, 0]]}
        file.attrs["model_config"] = json.dumps({"class_name": "Model", "config": config})
    assert parts(convert(tmp_path / "net.h5")) == parts(convert(source))


def setting(index, **config):
    return lambda layers: layers[index]["config"].update(config)


def inserted(index, kind, **config):
    layer = {"class_name": kind, "config": {"name": "new", **config}}
    return lambda layers: layers.insert(index, layer)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda layers: layers[1].update(class_name="LSTM"), "LSTM"),
        (lambda layers: layers[1].update(class_name="GRU"), "GRU"),
        (lambda layers: layers[1].update(class_name="Bidirectional"), "bidirectional"),
        (lambda layers: layers[2].update(module="mine"), 'custom class "Dense"'),
        (lambda layers: layers.pop(1), "no recurrent layer"),
        (lambda layers: layers[1].pop("config"), "not a valid Keras file"),
        (setting(1, go_backwards=True), "reverse"),
        (setting(1, stateful=True), "stateful"),
        (setting(2, activation="gelu"), '"gelu"'),
        (setting(2, use_bias=False), "2 tensors of weights, and should have 1"),
        (setting(2, lora_rank=2), "LoRA"),
        (inserted(2, "Lambda"), "Lambda"),
        (inserted(2, "LayerNormalization"), "LayerNormalization"),
        (inserted(2, "Masking", mask_value=0), "Masking"),
        (inserted(2, "ReLU", max_value=6, negative_slope=0, threshold=0), "ReLU"),
        (inserted(2, "Activation", activation="softmax"), "softmax anywhere but"),
    ],
)
def test_refusals_name_their_cause(change, cause, edited):
    with pytest.raises(InputError, match=cause):
        convert(edited(SEQUENTIAL, change))


def test_another_step_than_the_last_is_refused(edited):
    def change(layers):
        layers[4]["inbound_nodes"][0]["args"][1][1] = 0

    with pytest.raises(InputError, match="another part than"):
        convert(edited(KERAS / "masked.keras", change), skip_letters="0")


def test_weights_alone_are_refused(tmp_path):
    with zipfile.ZipFile(SEQUENTIAL) as archive, pytest.raises(InputError, match="but no model"):
        convert(archive.extract("model.weights.h5", tmp_path))
