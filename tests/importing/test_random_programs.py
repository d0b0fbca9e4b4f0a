"""Random modules are refused, or give what their source gives each word of a batch in float32."""

# ruff: noqa: E402

import os
import random

import pytest

torch = pytest.importorskip("torch")

from torch import nn
from torch.nn import functional

from rncproof import InputError, convert
from tests.importing.reference import logits

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("short_comparisons")]

WIDTH = 4


def shifted(x):
    return functional.pad(x, (0, 0, 1, -1))


# Each part takes the module, whose `n` is a length, and the axes (batch, time, feature).
OPERATORS = [
    lambda m, x: x,
    lambda m, x: m.layer_norm(x),
    lambda m, x: x + m.rms_norm(x),
    lambda m, x: m.batch_norm(x.mT).mT,
    lambda m, x: m.group_norm(x.flatten(0, 1)).view_as(x),
    lambda m, x: functional.gelu(m.linear(x)),
    lambda m, x: functional.silu(x) * m.linear(x),
    lambda m, x: functional.elu(x) + functional.leaky_relu(-x),
    lambda m, x: torch.maximum(x.abs(), m.linear(x)),
    lambda m, x: torch.where(x > 0, x + 0.5, x.sigmoid()),
    lambda m, x: x / (1 + functional.softplus(m.linear(x))),
    lambda m, x: torch.lerp(x, shifted(x), 0.25),
    lambda m, x: m.conv(x.mT)[..., : x.shape[1]].mT,
    lambda m, x: torch.cat(x.split(m.n, 1), 1),
]
FAULTS = [
    lambda m, x: x[:, -m.n :],
    lambda m, x: x.flip(1) if len(x[0]) > m.n else x,
    lambda m, x: x.roll(x.size(1) // m.n, 1),
    lambda m, x: x * (torch.arange(x.size(1)) < m.n)[:, None],
    lambda m, x: x / x.size(1),
    lambda m, x: x.transpose(0, 1).reshape(x.shape),
    lambda m, x: x.flip(0),
    lambda m, x: x - x.mean(0),
    lambda m, x: m.group_norm(x.mT).mT,
    lambda m, x: m.conv(x.mT)[..., 1 : 1 + x.shape[1]].mT,
    lambda m, x: torch.where(x > 0, x + 1, x),
]


def looped(m, x, mask):
    h, states = x.new_zeros(len(x), WIDTH), []
    for t in range(x.shape[1]):
        states.append(h := m.cell(x[:, t], h * (1 - mask[:, t, None]) if m.resets else h))
    return torch.stack(states, 1)


class Program(nn.Module):
    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        draw = random.Random(seed)
        self.n, self.resets = draw.randint(9, 24), draw.random() < 0.5
        self.embed, self.linear = nn.Embedding(3, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.layer_norm, self.rms_norm = nn.LayerNorm(WIDTH, 0.1), nn.RMSNorm(WIDTH, 0.1)
        self.batch_norm, self.group_norm = nn.BatchNorm1d(WIDTH), nn.GroupNorm(2, WIDTH, 0.1)
        self.conv, self.fc = nn.Conv1d(WIDTH, WIDTH, 3, padding=2), nn.Linear(WIDTH, 2)
        self.cell = draw.choice([None, nn.GRUCell(WIDTH, WIDTH)])
        self.parts, self.skips = draw.choices(OPERATORS, k=2), draw.random() < 0.3
        # A wrong axis, a mask that resets at every letter, or one of the other faults.
        fault = draw.choice([None, None, None, "axis", "mask", "other", "other"])
        layer = draw.choice([nn.RNN, nn.GRU, nn.LSTM])
        self.rnn = layer(WIDTH, WIDTH, batch_first=fault != "axis")
        self.mask = float(fault == "mask")
        if fault == "other":
            self.parts[draw.randrange(2)] = draw.choice(FAULTS)
        self.is_right = fault is None

    def forward(self, word, mask):
        x = self.parts[0](self, self.embed(word))
        y = self.rnn(x)[0] if self.cell is None else looped(self, x, mask)
        return self.fc(self.parts[1](self, x + y if self.skips else y)[:, -1])

    def arguments(self, words):
        return torch.tensor(words), torch.full((len(words), len(words[0])), self.mask)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RNCPROOF_PROGRAMS", 16))))
def test_a_random_program_is_refused_or_equal_to_its_source(seed):
    module, draw = Program(seed).eval(), random.Random(seed)
    try:
        model = convert(module, example=module.arguments([[0, 1, 2, 1]] * 3))
    except InputError:
        assert not module.is_right
        return
    for length in (1, 3, module.n + 2):
        words = [draw.choices(range(3), k=length) for _ in range(3)]
        for word, theirs in zip(words, module(*module.arguments(words)).tolist(), strict=True):
            assert logits(model, word) == pytest.approx(theirs, abs=1e-4)
