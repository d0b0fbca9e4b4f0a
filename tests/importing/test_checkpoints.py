"""Saved gated networks, and what a checkpoint holds beside its weights."""

# ruff: noqa: E402

import pytest

torch = pytest.importorskip("torch")

import rncproof
from rncproof.api.convert import convert
from rncproof.errors import InputError
from tests.importing.modules import plain
from tests.importing.reference import EXPORTS, parts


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
