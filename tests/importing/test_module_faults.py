"""Modules that are not what a short trace of their layers would suggest."""

# ruff: noqa: E402

import random
from collections import deque
from contextlib import suppress

import pytest

torch = pytest.importorskip("torch")

from torch import nn
from torch.nn import functional

import rncproof
from rncproof import convert
from rncproof.errors import InputError
from rncproof.interop.torch import reader
from rncproof.torch import Cascade
from tests.importing.modules import Written, assert_agrees, indices, one_hot, plain
from tests.importing.reference import ROOT, logits, parts

pytestmark = pytest.mark.filterwarnings("ignore")


class Latch(nn.Module):
    """Its second logit is the larger once the index 1 has been seen."""

    def __init__(self, before=None, after=None, each=None):
        super().__init__()
        self.before, self.after, self.each = before, after, each
        self.embed = nn.Embedding.from_pretrained(torch.tensor([[-0.01], [8], [-0.02]]))
        self.rnn, self.fc = nn.RNN(1, 1, batch_first=True, bias=False), nn.Linear(1, 2)
        values = ([[1.0]], [[4.0]], [[-1.0], [1.0]], [0.5, -0.5])
        for parameter, value in zip([*self.parameters()][1:], values, strict=True):
            parameter.data = torch.tensor(value)

    def forward(self, x):
        inputs = self.embed(self.before(x) if self.before else x)
        if self.each is None:
            h = self.rnn(inputs)[0][:, -1]
        else:
            h = torch.zeros(len(x), 1)
            for t, letter in enumerate(inputs.unbind(1)):
                h = self.each(t, torch.tanh(4 * h + letter))
        return self.after(self.fc(h), x) if self.after else self.fc(h)


class Scripted(nn.Module):
    def __init__(self):
        super().__init__()
        latch = Latch()
        self.embed, self.rnn, self.fc, self.limit = latch.embed, latch.rnn, latch.fc, 3000

    def forward(self, x):
        if x.size(1) > self.limit:
            x = x[:, 1:]
        return self.fc(self.rnn(self.embed(x))[0][:, -1])


def cut_below_a_bound(x):
    assert len(x[0]) <= 2000
    return x[:, 1:] if len(x[0]) > 1500 else x


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (lambda: Latch(lambda x: x[:, -32:] if x.size(1) > 32 else x), "length with 32"),
        (lambda: Latch(lambda x: x[:, 1:] if x.shape[1] - 1 >= 10**6 else x), "with 1,000,001"),
        (lambda: Latch(lambda x: x.narrow(1, 0, min(x.shape[1], 5000))), "length with 5,000"),
        (lambda: Latch(lambda x: x.flip(1) if x.shape[1] == 6 else x), "length with 6"),
        (lambda: Latch(lambda x: x[:, torch.arange(len(x[0])) < 10**6]), "with 1,000,001"),
        (lambda: Latch(lambda x: x[:, 1:] if x.shape[1] / 10**6 > 1 else x), "with 1,000,000"),
        (lambda: Latch(lambda x: x[:, :50]), "cutting the word at 50 letters"),
        (lambda: Latch(lambda x: x[..., -50_000:]), "cutting the word at 50,000"),
        (lambda: Latch(lambda x: x.split(2048, 1)[-1]), "cutting the word at 2,048"),
        (lambda: Latch(lambda x: x[:, 1:] if len(x[0]) > 2500 else x), "word of 2,501 letters"),
        (lambda: Latch(lambda x: x[:, 1:] if len(x[0]) == 20 else x), "word of 20 letters"),
        (lambda: Latch(lambda x: torch.stack([*deque(x.T, 20)], 1)), "other operators"),
        (lambda: Latch(each=lambda t, h: h * 0 if t % 16 == 15 else h), "other operators"),
        (lambda: Latch(each=lambda t, h: h * torch.tensor(20.0 - t).clamp(0, 1)), "number 20"),
        (lambda: Latch(cut_below_a_bound), "word of 1,501 letters"),
        (lambda: torch.jit.script(Scripted()), "word of 3,001 letters"),
    ],
)
def test_dependence_on_the_length_is_refused(module, cause):
    with pytest.raises(InputError, match=f"the word's length.*{cause}"):
        convert(module())


def test_long_words_expose_a_window_that_nothing_else_has_shown(monkeypatch):
    monkeypatch.setattr(reader, "turns", lambda *_: [])
    with pytest.raises(InputError, match=r'on "1 [02]\^2100" the import gives'):
        convert(Latch(lambda x: x[:, -2000:]))


def test_a_source_that_overflows_on_long_words_is_no_different_source():
    module = plain(rnn=nn.RNN(3, 4, nonlinearity="relu", batch_first=True))
    module.rnn.weight_hh_l0.data.fill_(1)
    module.rnn.bias_hh_l0.data.fill_(1)
    assert not module(one_hot([0] * 300)).isfinite().any()
    assert logits(convert(module), [0, 1]) == pytest.approx(module(one_hot([0, 1]))[0].tolist())


def test_a_chaotic_source_is_no_different_source():
    module = plain(rnn=nn.RNN(3, 24, batch_first=True), fc=nn.Linear(24, 2))
    module.rnn.weight_hh_l0.data.normal_(0, 1, generator=torch.Generator().manual_seed(0))
    word = one_hot([1] + [0] * 2100)
    rounded, finer = module(word), module.double()(word.double())
    assert not torch.allclose(rounded.double(), finer, atol=0.01)
    assert "repeat at any length" in convert(module.float()).assumptions[1]


def in_pieces(m, x):
    h = None
    for piece in x.split(10, 1):
        h = m.rnn(piece, h)[1].detach()
    return m.fc(h[0])


def bounded(m, x):
    assert x.shape[1] <= 2000
    return m.fc(m.last(x)[:, :100])


@pytest.mark.parametrize("forward", [in_pieces, bounded])
def test_a_harmless_use_of_the_length_is_imported(forward):
    assert parts(convert(Written(forward))) == parts(convert(plain()))


BEFORE = [
    lambda n: lambda x: x.clone(),
    lambda n: lambda x: x.float().long(),
    lambda n: lambda x: torch.cat(x.split(n, 1), 1),
    lambda n: lambda x: x[:, -n:],
    lambda n: lambda x: x.flip(1) if len(x[0]) > n else x,
    lambda n: lambda x: x.roll(x.size(1) // n, 1),
    lambda n: lambda x: x.masked_fill(torch.arange(x.size(1)) > n, 0),
    lambda n: lambda x: x.clamp(max=1),
]
EACH = [
    lambda n: lambda t, h: h / n + h,
    lambda n: lambda t, h: h * h.sigmoid(),
    lambda n: lambda t, h: h.detach() if t % n == 0 else h,
    lambda n: lambda t, h: -h if t == n else h,
    lambda n: lambda t, h: h * (t < n),
    lambda n: lambda t, h: h.sign(),
]
AFTER = [
    lambda n: lambda y, x: n - y.relu(),
    lambda n: lambda y, x: y.flip(1) if x.shape[1] % 2 else y.roll(1, 1),
    lambda n: lambda y, x: y * (1 if x.numel() < n else -1),
    lambda n: lambda y, x: y / x.size(1),
    lambda n: lambda y, x: y.exp(),
]


def test_random_programs_are_refused_or_equal_to_their_source():
    imported = 0
    for seed in range(20):
        draw = random.Random(seed)
        n = draw.randint(9, 24)
        chosen = [draw.choice(pool)(n) for pool in (BEFORE, AFTER, EACH)]
        module = Latch(*(part if draw.random() < 0.5 else None for part in chosen))
        with suppress(InputError):
            model = convert(module)
            imported += 1
            for word in ([1, *[0] * 99], [*[2] * 70, 1], draw.choices(range(3), k=n + 1)):
                theirs = module(indices(word))[0].tolist()
                assert logits(model, word) == pytest.approx(theirs, abs=1e-4), seed
    assert 4 <= imported <= 16


PRIOR = torch.tensor([[0.0, 0], [0, 0], [0, 9]])


@pytest.mark.parametrize(
    "first_letters",
    [
        lambda x: torch.tensor([row[0] for row in x]),
        lambda x: torch.as_tensor([[row[0]] for row in x])[0],
        lambda x: torch.LongTensor([row[0] for row in x]),
        lambda x: x.new_tensor(data=[x[0, 0]]),
        lambda x: [x[0, 0]],
        lambda x: x[0, 0],
        lambda x: int(x[0, 0]),
        lambda x: x.tolist()[0][0],
        lambda x: x.untyped_storage()[0],
        lambda x: x[:, 0].clone().apply_(abs),
    ],
)
def test_a_letter_that_leaves_its_tensor_is_refused(first_letters):
    with pytest.raises(InputError, match="out of its tensor"):
        convert(Latch(after=lambda y, x: y + PRIOR[first_letters(x)]))


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        (lambda y, x: y.sum(1, True, dtype=torch.int64), "in torch.int64"),
        (lambda y, x: torch._neg_view(y), "neg_view"),
        (lambda y, x: y.view(torch.int32).float(), "bits as another type"),
        (lambda y, x: y * (random.random() < 2), "randomness"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(after, cause):
    with pytest.raises(InputError, match=cause):
        convert(Latch(after=after))


def test_an_operator_of_another_library_is_not_taken_for_its_namesake():
    library = torch.library.Library("rncproof_test", "FRAGMENT")
    library.define("tanh(Tensor x) -> Tensor")
    library.impl("tanh", lambda x: x.tanh() + 1e-9, "CPU")
    with pytest.raises(InputError, match="rncproof_test::tanh"):
        convert(Latch(after=lambda y, x: torch.ops.rncproof_test.tanh(y)))


def negated(layer, inputs, output):
    return -output


def test_wrappers_are_called_as_their_user_calls_them():
    class Negated(nn.DataParallel):
        def forward(self, x):
            return -super().forward(x)

    assert_agrees(Negated(plain()))
    for wrapper in (nn.DataParallel(plain()), torch.compile(plain(), backend="eager")):
        wrapper.register_forward_hook(negated)
        assert logits(convert(wrapper), [1]) == pytest.approx((-plain()(one_hot([1])))[0].tolist())


@pytest.mark.usefixtures("short_comparisons")
def test_a_changed_cascade_is_traced_and_not_taken_at_its_word():
    class Doubled(Cascade):
        def _states(self, inputs, state):
            return super()._states(2 * inputs, state)

    assert_agrees(plain(rnn=Doubled(3, 4, batch_first=True)))
    module = plain(rnn=Cascade(3, 4, batch_first=True))
    with nn.modules.module.register_module_forward_hook(
        lambda layer, _, result: (-result[0], result[1]) if layer is module.rnn else None
    ):
        assert_agrees(module)


def with_autocast(y, x):
    with torch.autocast("cpu"):
        return functional.linear(y, torch.eye(2)).float()


@pytest.mark.parametrize(
    ("after", "kind"),
    [
        (lambda y, x: (y + 512).bfloat16().float() - 512, "bfloat16"),
        (lambda y, x: y.half().float(), "float16"),
        (lambda y, x: torch.empty_like(y, dtype=torch.half).copy_(y), "float16"),
        (with_autocast, "bfloat16"),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_narrow_precision_is_an_assumption_and_refused_with_float32(after, kind):
    model = convert(Latch(after=after), letters="reset set e")
    assert any(f"less precision than float32 ({kind})" in text for text in model.assumptions)
    with pytest.raises(InputError, match="--float32 cannot cover"):
        rncproof.certify(model, ROOT / "examples/latch.dot", float32=True)


def test_the_caller_s_settings_change_nothing():
    module = Latch(after=lambda y, x: y * torch.tensor(0.1))
    model = convert(module)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"), torch.inference_mode():
            assert convert(module) == model
            assert torch.get_default_dtype() == torch.float64 and torch.is_autocast_enabled("cpu")
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_module_that_keeps_its_state_is_refused_and_left_as_it_was():
    def forward(m, x):
        every, last = m.rnn(x, m.kept.clone())
        m.kept.copy_(last)
        return m.fc(every[:, -1])

    module = Written(forward, kept=nn.Buffer(torch.zeros(1, 1, 4)))
    with pytest.raises(InputError, match="known start state"):
        convert(module)
    assert not module.kept.any()


@pytest.mark.parametrize("start", [torch.clone, torch.tanh])
@pytest.mark.parametrize("back", [lambda m, h: h @ m.w, lambda m, h: 0.3 * h])
@pytest.mark.usefixtures("short_comparisons")
def test_a_start_that_the_first_step_multiplies_out(start, back):
    def forward(m, x):
        h = start(m.h0).expand(len(x), 4)
        for letter in x.unbind(1):
            h = torch.tanh(back(m, h) + m.drive(letter))
        return m.fc(h)

    w, h0 = nn.Parameter(torch.randn(4, 4)), nn.Parameter(torch.randn(4))
    model = assert_agrees(Written(forward, w=w, h0=h0, drive=nn.Linear(3, 4)))
    assert [*model.state.values()] == start(h0).tolist()


@pytest.mark.parametrize(
    "encode",
    [
        lambda m, x: m.table.index_select(-1, x.flatten()).T.reshape(*x.shape, 3),
        lambda m, x: m.table[:, x].permute(1, 2, 0),
        lambda m, x: torch.zeros(*x.shape, 3).scatter_(2, x[..., None], 1),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_embeddings_in_other_spellings(encode):
    table = nn.Parameter(torch.randn(3, 3))
    assert_agrees(Written(lambda m, x: m.fc(m.last(encode(m, x))), table=table), indices)


class Continued(nn.Module):
    """Its caller passes the start state. PyTorch's layer would also run from None."""

    def __init__(self, layer=nn.RNN, **more):
        super().__init__()
        torch.manual_seed(0)
        self.rnn, self.fc = layer(3, 2, batch_first=True), nn.Linear(2, 2)
        for name, value in more.items():
            setattr(self, name, value)

    def forward(self, x, hidden):
        return self.fc(self.rnn(x, hidden)[0][:, -1])


class ForOneBatchSize(Continued):
    value = 0.5

    def init_hidden(self):
        return torch.full((1, 32, 2), self.value)


def half():
    return nn.Parameter(torch.full((1, 1, 2), 0.5))


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (lambda: Continued(h0=half()), '"h0"'),
        (lambda: Continued(origin=half()), '"origin"'),
        (lambda: Continued(nn.LSTM, origin=half()), '"origin"'),
        (ForOneBatchSize, "what init_hidden gives"),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_a_start_that_the_caller_passes_is_not_taken_for_zero(module, cause):
    with pytest.raises(InputError, match=f"{cause} may be the start state"):
        convert(module())
    assert {*convert(module(), start=0.5).state.values()} == {0.5}


@pytest.mark.usefixtures("short_comparisons")
def test_a_start_that_the_module_chooses_needs_no_option():
    class Defaulting(Continued):
        def forward(self, x, hidden=None):
            return super().forward(x, self.h0 if hidden is None else hidden)

    assert {*convert(Defaulting(h0=half())).state.values()} == {0.5}
    assert {*convert(ForOneBatchSize(value=0.0)).state.values()} == {0}


class Adapted(nn.Linear):
    """As LoRA does, it merges a correction into its weights for evaluation."""

    merged = False

    def train(self, mode=True):
        if mode == self.merged:
            self.weight.data += -1 if mode else 1
            self.merged = not mode
        return super().train(mode)


@pytest.mark.usefixtures("short_comparisons")
def test_weights_that_a_module_changes_itself_are_put_back():
    module = plain(fc=Adapted(4, 2))
    before = module.fc.weight.clone()
    model = convert(module)
    assert torch.equal(module.fc.weight, before) and not module.fc.merged
    assert logits(model, [1]) == pytest.approx(module.eval()(one_hot([1]))[0].tolist(), abs=1e-5)

    table = nn.Parameter(torch.ones(3, 3))
    module = Written(lambda m, x: m.last(functional.embedding(x, m.table, max_norm=1)), table=table)
    with pytest.raises(InputError, match="embedding_renorm"):
        convert(module)
    assert table.eq(1).all()


@pytest.mark.parametrize(
    "probability",
    [
        lambda y: functional.hardsigmoid(y[:, 0]),
        lambda y: y[:, 0].sigmoid().clamp(1e-6, 1 - 1e-6),
        lambda y: 1 - y[:, 0].sigmoid(),
        lambda y: (y[:, 0].tanh() + 1) / 2,
        lambda y: y.sigmoid().sum(1) / 2,
        lambda y: y[:, 0].sigmoid() * y[:, 1].sigmoid(),
        lambda y: 100 * y[:, 0].sigmoid(),
    ],
)
@pytest.mark.usefixtures("short_comparisons")
def test_a_probability_is_not_cut_at_zero(probability):
    module = Written(lambda m, x: probability(m.fc(m.last(x))))
    with pytest.raises(InputError, match="never negative, so give --thresholds"):
        convert(module)
    assert_agrees(module, thresholds="0.5")
