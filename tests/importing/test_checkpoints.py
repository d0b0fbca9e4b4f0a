"""Saved gated networks, and what a checkpoint holds beside its weights."""

# ruff: noqa: E402

import pytest

torch = pytest.importorskip("torch")

from torch import nn

import rncproof
from rncproof.api.convert import convert
from rncproof.errors import InputError
from tests.importing.modules import Written, one_hot, plain
from tests.importing.reference import EXPORTS, logits, parts


@pytest.mark.parametrize(
    ("name", "other"), [("gru", "lstm"), ("lstm", "gru"), ("lstm-projected", "lstm")]
)
def test_gated_files_match_their_own_probes(name, other):
    path = EXPORTS / f"torch/{name}.pt"
    assert convert(path, letters="a b c", probe=path.with_suffix(".json")).gates
    with pytest.raises(InputError, match="the import gives"):
        convert(path, letters="a b c", probe=path.with_name(f"{other}.json"))


@pytest.mark.parametrize("name", ["start", "init"])
@pytest.mark.parametrize("value", [7, torch.tensor(7.0)])
def test_a_scalar_is_not_taken_for_the_start_state(name, value):
    model = convert({"model": plain().state_dict(), name: value})
    assert {*model.state.values()} == {0}
    assert any(f'"{name}"' in text for text in model.assumptions)


@pytest.mark.parametrize("saved", [{"activation": "relu"}, {"config": {"nonlinearity": "relu"}}])
def test_a_saved_activation_must_be_confirmed(saved):
    weights = plain().state_dict()
    with pytest.raises(InputError, match='is "relu"; confirm'):
        convert({"model": weights, **saved})
    model = convert({"model": weights, **saved}, activation="relu")
    assert parts(model) == parts(convert(weights, activation="relu")) != parts(convert(weights))


def test_a_saved_pooling_is_refused():
    with pytest.raises(InputError, match="a state dict cannot show"):
        convert({"model": plain().state_dict(), "hparams": {"pooling": "mean"}})


def test_narrow_precision_is_refused_with_float32():
    for source in (plain().half().state_dict(), {"model": plain().state_dict(), "amp": True}):
        with pytest.raises(InputError, match=r"less precision than float32 \(float16\)"):
            rncproof.certify(source, rncproof.Regex("1*"), float32=True)


def test_a_verdict_on_guessed_letters_says_so_first():
    lines = str(rncproof.certify(plain().state_dict(), rncproof.Regex("1*"))).splitlines()
    assert 'guessed as "0", "1", "2"' in " ".join(lines[:3])


def test_thresholds_are_not_moved_before_a_sigmoid_that_a_probe_or_a_setting_shows():
    module = plain(fc=nn.Linear(4, 1))
    weights, logit = module.state_dict(), module(one_hot([0, 1]))
    for source, options, cause in (
        (weights, {"probe": {"0 1": logit.sigmoid()}}, "the import gives"),
        ({"model": weights, "output_activation": "sigmoid"}, {}, "would be read before it"),
    ):
        assert convert(source, **options).output.thresholds == (0,)
        with pytest.raises(InputError, match=cause):
            convert(source, thresholds="0.5", **options)
    assert convert(weights, thresholds="0.5", probe={"0 1": logit}).output.thresholds == (0.5,)


def test_a_softmax_in_a_probe_speaks_against_bits():
    module = plain()
    probe = {"0 1": module(one_hot([0, 1])).softmax(1)}
    with pytest.raises(InputError, match="the import gives"):
        convert(module.state_dict(), bits=True, probe=probe)


@pytest.mark.parametrize("gated", [nn.GRU, nn.LSTM])
def test_the_activation_of_a_stock_gated_layer_cannot_be_changed(gated):
    with pytest.raises(InputError, match='--activation is "relu", but it has tanh'):
        convert(plain(rnn=gated(3, 4)).state_dict(), activation="relu")
    module = Written(
        lambda m, x: m.fc(m.last(m.below(x)[0])),
        below=gated(3, 2, batch_first=True),
        rnn=nn.RNN(2, 4, nonlinearity="relu", batch_first=True),
    )
    model = convert(module.state_dict(), activation="relu", layers="below rnn fc")
    assert logits(model, [0, 1]) == pytest.approx(module(one_hot([0, 1]))[0].tolist(), abs=1e-5)


def test_a_cell_of_linear_layers_is_refused():
    layers = {"weight_ih": nn.Linear(3, 4), "weight_hh": nn.Linear(4, 4), "fc": nn.Linear(4, 2)}
    with pytest.raises(InputError, match="in place of a plain weight_hh"):
        convert(nn.ModuleDict(layers).state_dict())


def test_a_tied_tensor_that_safetensors_stores_once_is_read_twice(tmp_path):
    module = plain(embed=nn.Embedding(3, 4), rnn=nn.RNN(4, 4), fc=nn.Linear(4, 3, bias=False))
    module.fc.weight = module.embed.weight
    pytest.importorskip("safetensors.torch").save_model(module, tmp_path / "net.safetensors")
    assert parts(convert(tmp_path / "net.safetensors")) == parts(convert(module.state_dict()))
