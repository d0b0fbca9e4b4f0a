"""Small untrained networks, and a specification that they learn in a few dozen steps."""

import pytest

import rncproof

torch = pytest.importorskip("torch")
nn = torch.nn

from rncproof.torch import Cascade  # noqa: E402

LETTERS = ["set", "reset", "e"]
LATCH = rncproof.Moore(LETTERS, initial=0, next=[[1, 0, 0], [1, 0, 1]], output=["0", "1"])
CLAIM = {"letters": LETTERS}
# For bare weights.
PLAIN = {"forward": "plain", "activation": "tanh"}

LAYERS = {
    "rnn": lambda: nn.RNN(3, 4),
    "gru": lambda: nn.GRU(3, 4),
    "lstm": lambda: nn.LSTM(3, 4),
    "stacked": lambda: nn.GRU(3, 4, num_layers=2),
    "cascade": lambda: Cascade(3, 4),
    "relus": lambda: Cascade(3, 4, relus=2),
}


class Net(nn.Module):
    def __init__(self, kind, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.embed, self.rnn, self.head = nn.Embedding(3, 3), LAYERS[kind](), nn.Linear(4, 2)

    def forward(self, word):
        return self.head(self.rnn(self.embed(word))[0][-1])


def is_a_latch(net):
    """By the module's own forward pass, on words much longer than any that training looks at."""
    words = torch.tensor([[0] + [2] * 300, [0, 1] + [2] * 299, [1] * 300 + [0], [0] * 300 + [1]])
    return net.eval()(words.T).argmax(1).tolist() == [1, 0, 1, 0]


def copied(net):
    return {name: tensor.clone() for name, tensor in net.state_dict().items()}


def changed(old, new):
    assert list(old) == list(new)
    return {name for name in old if not old[name].equal(new[name])}
