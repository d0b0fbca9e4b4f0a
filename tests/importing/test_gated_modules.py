"""Live modules with gates, and the ways of calling them."""

# ruff: noqa: E402

import random

import pytest

torch = pytest.importorskip("torch")

from torch import nn
from torch.nn import functional

import rncproof
from rncproof import convert
from rncproof.errors import InputError
from tests.importing.modules import Written, assert_agrees, indices, one_hot, plain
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
    saved = convert(module.state_dict(), activation="relu" if seed % 4 == 3 else None)
    assert [sorted_biases(x) for x in parts(model)] == [sorted_biases(x) for x in parts(saved)]
    exported = rncproof.to_torch(model)
    for word in map(indices, words(range(3), seed)):
        assert torch.allclose(exported(word)[0][:, -1].float(), module(word), atol=1e-5)


def sorted_biases(part):
    if not isinstance(part, tuple):
        return part
    return [vars(unit) | {"biases": sorted(getattr(unit, "biases", ()))} for unit in part]


def looped(step, start=0.0, **layers):
    def forward(m, x):
        h = x.new_full((len(x), 4), start)
        for letter in x.unbind(1):
            h = step(m, letter, h)
        return m.fc(h)

    return Written(forward, **layers)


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


class Step(nn.Module):
    """Its logits have the shape of its state."""

    def __init__(self, state_first=False):
        super().__init__()
        torch.manual_seed(0)
        self.state_first = state_first
        self.joint, self.fc = nn.Linear(5, 2), nn.Linear(2, 2)

    def forward(self, x, hidden):
        hidden = self.joint(torch.cat([x, hidden], 1)).tanh()
        return (hidden, self.fc(hidden)) if self.state_first else (self.fc(hidden), hidden)

    def on(self, word, start):
        hidden = torch.tensor([start])
        for letter in one_hot(word).unbind(1):
            hidden = self(letter, hidden)[not self.state_first]
        return pytest.approx(self.fc(hidden)[0].tolist(), abs=1e-6)


@pytest.mark.parametrize("state_first", [False, True])
def test_one_letter_and_a_state(state_first):
    module = Step(state_first)
    model = convert(module)
    assert logits(model, [2, 0, 1]) == module.on([2, 0, 1], [0.0, 0.0])
    assert f"at first zero, and then result[{state_first - 1}]" in model.assumptions[1]


def test_the_start_of_a_step_is_the_module_s_own_or_the_given_one():
    class Own(Step):
        def init_hidden(self):
            return torch.tensor([[0.5, -1]])

    assert logits(convert(Own()), [1, 2]) == Own().on([1, 2], [0.5, -1])
    module = Step()
    module.h0 = nn.Parameter(torch.tensor([0.25, 1]))
    with pytest.raises(InputError, match='"h0" may be the start state'):
        convert(module)
    assert logits(convert(module, start=module.h0), [1]) == module.on([1], [0.25, 1])
    with pytest.raises(InputError, match="--start does not apply"):
        convert(plain(), start="1")


def test_a_step_with_two_states_and_indices():
    class Pair(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.cell, self.fc = nn.Embedding(3, 2), nn.LSTMCell(2, 3), nn.Linear(3, 2)

        def forward(self, token, h, c):
            h, c = self.cell(self.embed(token), (h, c))
            return self.fc(h), h, c

    module = Pair()
    result = (None, torch.zeros(1, 3), torch.zeros(1, 3))
    for token in indices([1, 2, 0]).T:
        result = module(token, *result[1:])
    assert logits(convert(module), [1, 2, 0]) == pytest.approx(result[0][0].tolist(), abs=1e-6)


@pytest.mark.parametrize(
    "keep",
    [
        lambda mask, new, old: torch.where(mask, new, old),
        lambda mask, new, old: mask * new + (1 - mask) * old,
        lambda mask, new, old: new.masked_fill(~mask, 0) + old.masked_fill(mask, 0),
    ],
)
def test_a_mask_shows_every_letter(keep):
    class Masked(Written):
        def forward(self, x, mask):
            h = x.new_zeros(len(x), 4)
            for t in range(x.shape[1]):
                h = keep(mask[:, t, None], self.cell(x[:, t], h), h)
            return self.fc(h)

    module = Masked(None, cell=nn.GRUCell(3, 4))
    model = convert(module)
    unmasked = looped(lambda m, x, h: m.cell(x, h), cell=module.cell)
    assert parts(model) == parts(convert(unmasked))
    assert "its argument mask is 1 at every letter" in model.assumptions[0]
