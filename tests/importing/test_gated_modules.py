"""Live modules with gates."""

# ruff: noqa: E402

import random

import pytest

torch = pytest.importorskip("torch")

from torch import nn
from torch.nn import functional

import rncproof
from rncproof import convert
from tests.importing.modules import Written, assert_agrees, indices, looped, one_hot, plain
from tests.importing.reference import logits, parts, words

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("short_comparisons")]


class Stock(nn.Module):
    """A stock layer whose every choice is drawn from a seed."""

    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        pick = random.Random(seed).choice
        depth, hidden = pick([1, 2]), pick([3, 4])
        kind, extra, width = [
            (nn.GRU, {}, hidden),
            (nn.LSTM, {}, hidden),
            (nn.LSTM, {"proj_size": 2}, 2),
            (nn.RNN, {"nonlinearity": "relu"}, hidden),
        ][seed % 4]
        self.embed = nn.Embedding(3, 5)
        self.rnn = kind(5, hidden, depth, bias=pick([True, True, False]), **extra)
        self.fc = nn.Linear(width, 2)
        if seed % 8 >= 4:
            self.h0 = nn.Parameter(torch.randn(depth, 1, width))
            if kind is nn.LSTM:
                self.c0 = nn.Parameter(torch.randn(depth, 1, hidden))

    def forward(self, x):
        start = [p.expand(-1, len(x), -1) for p in self.parameters(recurse=False)]
        start = tuple(start) if len(start) == 2 else next(iter(start), None)
        return self.fc(self.rnn(self.embed(x.T), start)[0][-1])


@pytest.mark.parametrize("seed", range(8))
def test_stock_layers_agree_with_pytorch_with_their_state_dicts_and_with_our_export(seed):
    module = Stock(seed)
    model = assert_agrees(module, indices)
    activation = "relu" if seed % 4 == 3 else None
    saved = convert(module.state_dict(), forward="plain", activation=activation)
    assert parts(model) == parts(saved)
    exported = rncproof.to_torch(model)
    for word in map(indices, words(range(3), seed)):
        assert torch.allclose(exported(word)[0][:, -1].float(), module(word), atol=1e-5)


SPELLINGS = {
    "weighed": lambda z, a, b: z * a + (1 - z) * b,
    "swapped": lambda z, a, b: b * (1 - z) + a * z,
    "stepped": lambda z, a, b: b + z * (a - b),
    "stepped back": lambda z, a, b: b - (b - a) * z,
    "expanded": lambda z, a, b: z * a + b - z * b,
    "addcmul": lambda z, a, b: torch.addcmul(b, z, a - b),
    "lerp": lambda z, a, b: torch.lerp(b, a, z),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_min_gru_has_a_mix_in_each_spelling(spelling):
    def step(m, x, h):
        return SPELLINGS[spelling](m.gate(x).sigmoid(), m.candidate(x), h)

    model = assert_agrees(looped(step, 0.5, gate=nn.Linear(3, 4), candidate=nn.Linear(3, 4)))
    assert [(gate.kind, gate.operands) for gate in model.gates] == [
        ("mix", (f"h{i}.update", f"h{i}.candidate", f"h{i}")) for i in range(1, 5)
    ]
    assert {*model.state.values()} == {0.5}


def coupled_lstm(m, x):
    h = c = x.new_zeros(len(x), 4)
    for letter in x.unbind(1):
        f, g, o = m.gates(torch.cat([letter, h], 1)).chunk(3, 1)
        c = f.sigmoid() * c + (1 - f.sigmoid()) * g.tanh()
        h = functional.hardsigmoid(o) * c.tanh()
    return m.fc(h)


def weights(*shape):
    return nn.Parameter(torch.randn(*shape) / 2)


CELLS = {
    "bilinear": lambda: looped(lambda m, x, h: m.b(h, x).sigmoid(), 1.0, b=nn.Bilinear(4, 3, 4)),
    "second order": lambda: looped(
        lambda m, x, h: torch.einsum("ijk,bj,bk->bi", m.w, h, x).tanh(), 0.5, w=weights(4, 4, 3)
    ),
    "gated linear": lambda: looped(
        lambda m, x, h: m.a(x).sigmoid() * h + functional.glu(m.b(x)),
        a=nn.Linear(3, 4),
        b=nn.Linear(3, 8),
    ),
    "clipped": lambda: looped(
        lambda m, x, h: functional.leaky_relu(m.a(x) + functional.hardtanh(3 * h)).clamp(max=0.4),
        a=nn.Linear(3, 4),
    ),
    "coupled": lambda: Written(coupled_lstm, gates=nn.Linear(7, 12)),
    "stock cell": lambda: looped(lambda m, x, h: m.cell(x, h), 0.25, cell=nn.GRUCell(3, 4)),
    "traced": lambda: torch.jit.trace(
        plain(rnn=nn.LSTM(3, 4, batch_first=True)), one_hot([0, 1]), check_trace=False
    ),
    "inference mode": lambda: Written(
        torch.inference_mode()(lambda m, x: m.fc(m.rnn(x)[0][:, ::1].double().float()[:, -1])),
        rnn=nn.GRU(3, 4, batch_first=True),
    ),
}


@pytest.mark.parametrize("name", CELLS)
def test_cells_agree_with_pytorch(name):
    assert_agrees(CELLS[name]())


@pytest.mark.parametrize(("layer", "cell"), [(nn.GRU, nn.GRUCell), (nn.LSTM, nn.LSTMCell)])
def test_a_bare_cell_is_its_layer(layer, cell):
    layer, cell = layer(3, 2), cell(3, 2)
    cell.load_state_dict({k.removesuffix("_l0"): v for k, v in layer.state_dict().items()})
    wanted = layer(one_hot([2, 0])[0])[0][-1].tolist()
    assert logits(convert(cell), [2, 0]) == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("start", [0.0, 0.5])
@pytest.mark.parametrize("hidden", [2, 4])
@pytest.mark.parametrize("kind", [nn.RNNCell, nn.GRUCell, nn.LSTMCell])
def test_a_head_may_have_weights_of_the_recurrence(kind, hidden, start):
    def forward(m, x):
        state = [x.new_full((len(x), hidden), start)] * 2
        for letter in x.unbind(1):
            state = m.cell(letter, state) if kind is nn.LSTMCell else [m.cell(letter, state[0])]
        return m.fc(state[0])

    module = Written(forward, cell=kind(3, hidden), fc=nn.Linear(hidden, 2))
    module.fc.weight.data, module.fc.bias.data = module.cell.weight_hh[:2], module.cell.bias_hh[:2]
    model = assert_agrees(module)
    weights = convert(
        module.state_dict(), forward="plain", layers="cell fc", activation="tanh", start=start
    )
    assert logits(weights, [2, 0, 1]) == pytest.approx(logits(model, [2, 0, 1]))
