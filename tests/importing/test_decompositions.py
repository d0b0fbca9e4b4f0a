"""Today's layers and activations, as the four operations."""

# ruff: noqa: E402

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import nn
from torch.nn import functional

from rncproof import convert
from rncproof.network.arrays import as_bounds
from rncproof.network.domains.floats import Boxes
from rncproof.network.program import interpret
from rncproof.torch import Stepwise
from tests.importing.modules import Written, assert_agrees, looped, one_hot
from tests.importing.reference import logits, named_units

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("short_comparisons")]


def drawn(layer):
    generator = torch.Generator().manual_seed(0)
    for name, tensor in layer.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.1 if "var" in name else -2, 2, generator=generator)
    return layer.eval()


def positive(x):
    return torch.where(x >= 0, x + 0.5, x.sigmoid())


def turned(x):
    z = torch.view_as_complex(x.unflatten(1, (-1, 2)).contiguous()) * (0.6 + 0.8j)
    return torch.view_as_real(z * z.conj().flip(1) - 1).flatten(1)


# Each takes and gives six values. Those in one entry are tested side by side.
OPERATORS = {
    "LayerNorm": [drawn(nn.LayerNorm(6)), nn.LayerNorm(6, elementwise_affine=False)],
    "RMSNorm": [drawn(nn.RMSNorm(6, 1e-5)), nn.RMSNorm(6), functional.normalize],
    "GroupNorm": [drawn(nn.GroupNorm(2, 6))],
    "BatchNorm": [drawn(nn.BatchNorm1d(6))],
    "by hand": [
        lambda x: x * (x.pow(2).mean(1, True) + 1e-5).rsqrt(),
        lambda x: (x - x.mean(1, True)) / (x.std(1, keepdim=True) + 1e-3),
        lambda x: x / (x.square() + 1).sqrt() + 2 / (1 + x.abs()),
    ],
    "smooth": [nn.SiLU(), nn.GELU(), nn.GELU("tanh"), nn.Mish(), nn.Softplus(2), nn.LogSigmoid()],
    "exponential": [nn.ELU(0.7), nn.SELU(), nn.CELU(2), lambda x: (-x.abs()).expm1()],
    "corners": [nn.LeakyReLU(0.1), drawn(nn.PReLU(6)), nn.Hardswish(), nn.Softsign(), torch.abs],
    "extremes": [
        lambda x: torch.maximum(x, x.flip(1)) - torch.minimum(x, torch.arange(6.0)),
        lambda x: x - x.amax(1, True),
        lambda x: torch.where(x < x.flip(1), x, x.flip(1)),
    ],
    "choices": [positive, lambda x: torch.where(x < 1, (x - 1) / 4 + 1, x**3)],
    "complex": [turned],
}


@pytest.mark.parametrize("name", OPERATORS)
def test_float32_enclosures_hold_what_pytorch_computes_and_little_else(name):
    def applied(x):
        return torch.cat([operator(x) for operator in OPERATORS[name]], 1)

    # The operators read the letter before, so that the step's result can be enclosed on its own.
    network = Stepwise(
        lambda letter, before: (applied(before), letter), torch.linspace(-1, 1, 6)[None]
    )
    model = convert(network, example=(torch.zeros(1, 6),))
    assert len(model.state) == 6 + 6 * len(OPERATORS[name])

    generator = torch.Generator().manual_seed(0)
    x = torch.randn(3_000, 6, generator=generator)
    x[1_000:] *= 10 ** torch.empty(2_000, 1).uniform_(-3, 2, generator=generator)
    x[2_000:] += 10 ** torch.empty(1_000, 1).uniform_(-1, 3, generator=generator)
    with torch.no_grad():
        theirs = applied(x).double().numpy()
    states = np.zeros((len(x), len(model.state)))
    states[:, [model.coordinates.index(f"x{i}") for i in range(1, 7)]] = x
    image = interpret(model.step_program, Boxes(True), as_bounds(states), np.zeros((len(x), 12)))
    held = [2 * model.coordinates.index(name) for name in model.output.units.values()]
    low, high = -image[:, np.add(held, 1)], image[:, held]
    assert np.all((low <= theirs) & (theirs <= high))
    assert np.median((high - low)[:1_000] / (1 + np.abs(theirs[:1_000])), axis=0).max() < 1e-4


def test_a_square_knows_that_it_is_not_negative():
    module = Written(lambda m, x: m.fc(m.norm(m.last(x))), norm=nn.RMSNorm(4, 1e-5))
    kinds = [
        getattr(unit, "activation", "") for unit in named_units(convert(module).readout).values()
    ]
    assert (kinds.count("square"), kinds.count("rsqrt")) == (4, 1)


def test_the_choice_of_a_min_gru_has_exact_intervals():
    model = convert(looped(lambda m, x, h: positive(h + x[:, :1])))
    high, minus_low = interpret(model.step_program, Boxes(), np.tile([3.0, 2], 4), np.zeros(6))[:2]
    assert [-minus_low, high] == pytest.approx(positive(torch.tensor([-2.0, 3])).tolist())


def shifted(x, by):
    return functional.pad(x, (0, 0, by, 0))[:, : x.shape[1]]


def convolved(m, x):
    return m.conv(x.mT)[..., : x.shape[1]].mT


def rotated(m, x):
    h, states = 0, []
    for letter in torch.complex(*m.drive(x).chunk(2, -1)).unbind(1):
        states.append(h := torch.polar(m.radius.sigmoid(), m.angle) * h + letter)
    return m.fc((torch.stack(states, 1) @ m.mixing.to(torch.cfloat)).real)


def oscillating(m, x):
    """The position does not read the letter."""
    position = speed = x.new_full((len(x), 4), 0.5)
    for letter in x.unbind(1):
        position, speed = position + speed / 8, (m.drive(letter) - position).tanh()
    return m.fc(position + speed)


def vector(*shape):
    return nn.Parameter(torch.randn(*shape))


# Each module, with the number of states that it needs.
MEMORIES = {
    "skip connection": lambda: (Written(lambda m, x: m.fc(m.last(x)) + x[:, -1, :2]), 4 + 2),
    "output before": lambda: (Written(lambda m, x: m.fc((y := m.rnn(x)[0]) - shifted(y, 1))), 6),
    "token shift": lambda: (Written(lambda m, x: m.fc(m.last(0.3 * x + 0.7 * shifted(x, 1)))), 7),
    "long shift": lambda: (Written(lambda m, x: m.fc(m.last(x + shifted(x, 12)))), 4 + 36),
    "convolution": lambda: (
        Written(lambda m, x: m.fc(m.last(convolved(m, x))), conv=nn.Conv1d(3, 3, 3, padding=2)),
        4 + 6,
    ),
    "dilated, after": lambda: (
        Written(
            lambda m, x: m.fc(convolved(m, m.rnn(x)[0])),
            conv=nn.Conv1d(4, 4, 2, padding=8, dilation=8, groups=2),
        ),
        32 + 2,
    ),
    "normalised start": lambda: (
        looped(
            lambda m, x, h: (m.a(x) + m.norm(m.b(h))).tanh(),
            a=nn.Linear(3, 4),
            b=nn.Linear(4, 4),
            norm=drawn(nn.LayerNorm(4)),
        ),
        4,
    ),
    "oscillator": lambda: (Written(oscillating, drive=nn.Linear(3, 4)), 8),
    "complex": lambda: (
        Written(
            rotated, drive=nn.Linear(3, 6), radius=vector(3), angle=vector(3), mixing=vector(3, 4)
        ),
        6,
    ),
}


@pytest.mark.parametrize("name", MEMORIES)
def test_what_the_output_needs_of_the_past_becomes_state(name):
    module, states = MEMORIES[name]()
    assert len(assert_agrees(module).state) == states


def test_a_final_sigmoid_after_a_skip_connection_is_cut_at_its_logit():
    module = Written(lambda m, x: (m.fc(m.last(x)) + x[:, -1, :2]).sigmoid())
    theirs = module(one_hot([1, 0]))[0].logit().tolist()
    assert logits(convert(module, bits=True), [1, 0]) == pytest.approx(theirs, abs=1e-5)
