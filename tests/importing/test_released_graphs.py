"""A module still imports as the model that the first release made of it, so that proofs bind."""

# ruff: noqa: E402

import json
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

from torch import nn
from torch.nn import functional

from rncproof import convert, load_model
from rncproof.checker.binding import Question, check_same_model, read_supplied
from rncproof.network.file import model_text
from tests.importing.modules import looped, plain
from tests.importing.reference import named_units

pytestmark = pytest.mark.usefixtures("short_comparisons")


def corners(m, x, h):
    sums = m.a(x) + functional.hardtanh(3 * h) - h * h / 3
    return functional.hardsigmoid(sums) * functional.leaky_relu(sums, 0.1)


MODULES = {
    "rnn": lambda: plain(rnn=nn.RNN(3, 2, 2, batch_first=True), fc=nn.Linear(2, 2)),
    "gru": lambda: plain(rnn=nn.GRU(3, 1, 2, batch_first=True), fc=nn.Linear(1, 2)),
    "lstm": lambda: plain(rnn=nn.LSTM(3, 2, batch_first=True, proj_size=1), fc=nn.Linear(1, 2)),
    "corners": lambda: looped(corners, 0.5, a=nn.Linear(3, 4)),
}


def with_fixed_weights(module):
    for number, tensor in enumerate(module.parameters()):
        tensor.data = ((torch.arange(tensor.numel()) * 5 + number) % 17 / 8 - 1).view_as(tensor)
    return module


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", MODULES)
def test_the_units_and_the_order_of_the_states_are_the_released_ones(name):
    released = json.loads(Path(__file__).with_name("released_models.json").read_text())[name]
    model = convert(with_fixed_weights(MODULES[name]()))
    texts = json.dumps(released), model_text(model)
    check_same_model(*(read_supplied(Question(model=text))[0] for text in texts), float32=True)
    assert model.coordinates == load_model(released).coordinates
    assert named_units(model.step).keys() == named_units(load_model(released).step).keys()
