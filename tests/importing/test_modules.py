"""Live PyTorch modules."""

# ruff: noqa: E402

from fractions import Fraction

import pytest

torch = pytest.importorskip("torch")

from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations, prune, rnn

import rncproof
from rncproof import convert
from rncproof.errors import InputError
from rncproof.network.model import Bits, Thresholds
from rncproof.network.structure import structure
from rncproof.torch import Cascade
from tests.importing.modules import Drawn, Written, assert_agrees, indices, one_hot, plain
from tests.importing.reference import logits, named_units, parts, words

pytestmark = pytest.mark.usefixtures("short_comparisons")


@pytest.mark.parametrize("seed", range(12))
def test_random_modules_agree_with_pytorch(seed):
    module = Drawn(seed).double()
    model = convert(module)
    assert module.training
    for word in words(range(3), seed):
        theirs = module.logits(word)
        assert logits(model, word) == pytest.approx(theirs, abs=1e-11)
        assert rncproof.run(model, word) == str(theirs.index(max(theirs)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_weights_are_exact_and_the_two_biases_stay_apart(dtype):
    module = plain().to(dtype)
    unit, layer = named_units(convert(module).step)["x3'"], module.rnn
    assert unit.weights["x2"] == Fraction(layer.weight_hh_l0[2, 1].item())
    assert unit.weights["u3"] == Fraction(layer.weight_ih_l0[2, 2].item())
    assert sorted(unit.biases) == sorted(b[2].item() for b in (layer.bias_ih_l0, layer.bias_hh_l0))


def own_cell(m, x):
    h = x.new_zeros(len(x), 4)
    for t in range(x.shape[1]):
        h = torch.tanh(m.joint(torch.cat([x[:, t], h], 1)))
    return m.fc(h)


def own_cascade(m, x):
    h, results = torch.zeros(len(x), 4), torch.empty(*x.shape[:2], 2)
    for t in range(x.shape[1]):
        h = (m.w.abs() * h + m.drive(x[:, t]) + h @ m.lower.tril(-1).T).tanh_()
        results[:, t] = m.fc(h)
    return results


def leaky_cell(m, x):
    h = torch.full((len(x), 4), 0.25)
    for letter in x.transpose(0, 1):
        h = torch.sigmoid(m.drive(letter) - m.back(h) / 3)
    return m.fc(h)


def deep_cell(m, x):
    h = torch.zeros(len(x), 4)
    for letter in x.unbind(1):
        h = torch.tanh(m.drive(letter) + m.back((h @ m.inner).relu()))
    return m.fc(h)


def in_place(m, x):
    h = m.last(x).clone()
    h[:, 1] = 0
    h[:, 2:] *= -3
    return m.fc(h)


WRITTEN = {
    "own cell": lambda: Written(own_cell, joint=nn.Linear(7, 4)),
    "own cascade": lambda: Written(
        own_cascade,
        w=nn.Parameter(torch.randn(4)),
        lower=nn.Parameter(torch.randn(4, 4)),
        drive=nn.Linear(3, 4),
    ),
    "given start": lambda: Written(leaky_cell, drive=nn.Linear(3, 4), back=nn.Linear(4, 4)),
    "hidden layer on the state": lambda: Written(
        deep_cell,
        drive=nn.Linear(3, 4),
        inner=nn.Parameter(torch.randn(4, 5)),
        back=nn.Linear(5, 4),
    ),
    "looked up twice": lambda: Written(
        lambda m, x: m.fc(m.last(m.a(m.e(x)) + m.b(m.e(x)))),
        e=nn.Embedding(3, 3),
        a=nn.Linear(3, 3),
        b=nn.Linear(3, 3),
    ),
    "float64": lambda: plain(fc=nn.Sequential(nn.GELU(), nn.Linear(4, 2))).double(),
    "a label ruled out": lambda: Written(
        lambda m, x: m.fc(m.last(x)).masked_fill(torch.tensor([False, True]), -8)
    ),
    "least": lambda: Written(lambda m, x: m.last(x).nan_to_num().view(-1, 2, 2).min(2)[0]),
    "in place": lambda: Written(in_place),
    "scaled": lambda: Written(lambda m, x: 1 - 2 * m.fc(m.last(x * 0.5 + 1))),
    "flattened": lambda: Written(lambda m, x: m.fc(m.rnn(x)[0].reshape(-1, 4))),
    "squeezed": lambda: Written(lambda m, x: m.fc(m.rnn(x)[1].squeeze())),
    "input layer": lambda: Written(
        lambda m, x: m.fc(m.last(m.first(x).relu())), first=nn.Linear(3, 3)
    ),
    "both layers": lambda: Written(
        lambda m, x: m.fc(torch.cat(list(m.rnn(x)[1]), 1)), rnn=nn.RNN(3, 2, 2, batch_first=True)
    ),
    "linear head": lambda: plain(fc=nn.Sequential(nn.Linear(4, 5), nn.Linear(5, 2))),
    "dropout": lambda: plain(rnn=nn.RNN(3, 4, 2, batch_first=True, dropout=0.5)),
    "pruned": lambda: plain(
        rnn=prune.l1_unstructured(nn.RNN(3, 4, batch_first=True), "weight_hh_l0", 0.5)
    ),
    "parametrised": lambda: plain(fc=parametrizations.weight_norm(nn.Linear(4, 2))),
    "scripted": lambda: torch.jit.trace(plain().eval(), one_hot([0, 1]), check_trace=False),
    "wrapped": lambda: nn.DataParallel(plain()),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITTEN)
def test_whatever_the_forward_pass_does_is_imported(name):
    encodings = {"looked up twice": indices, "float64": lambda word: one_hot(word).double()}
    assert_agrees(WRITTEN[name](), encodings.get(name, one_hot))


def test_a_written_cascade_is_an_rnc_plus():
    assert structure(convert(WRITTEN["own cascade"]())).is_rnc_plus


def test_a_state_added_to_itself_has_one_weight():
    def forward(m, x):
        h = torch.zeros(len(x), 4)
        for letter in x.unbind(1):
            h = torch.tanh(h + h + m.drive(letter))
        return m.fc(h)

    model = convert(Written(forward, drive=nn.Linear(3, 4)))
    assert named_units(model.step)["x1'"].weights["x1"] == 2


def test_hooks_count():
    module = plain()
    module.fc.register_forward_hook(lambda layer, inputs, output: -output)
    assert_agrees(module)


def test_bare_layers():
    layer = nn.RNN(3, 4)
    cell = nn.RNNCell(3, 4)
    cell.load_state_dict({k.removesuffix("_l0"): v for k, v in layer.state_dict().items()})
    model = convert(layer)
    assert logits(model, [2, 0]) == pytest.approx(
        layer(one_hot([2, 0])[0])[1][0].tolist(), abs=1e-6
    )
    assert logits(convert(cell), [2, 0]) == logits(model, [2, 0])


@pytest.mark.parametrize("relus", [0, 2])
@pytest.mark.parametrize("batch_first", [False, True])
def test_the_cascade_layer_inside_a_module(relus, batch_first):
    def forward(m, x):
        x = m.embed(x if batch_first else x.T)
        return m.fc(m.rnn(x, m.h0.expand(1, x.shape[not batch_first], 4))[1][0])

    layer = Cascade(2, 4, relus=relus, noise=0.1, batch_first=batch_first)
    layer.recurrent.data[3] = 0
    h0 = nn.Parameter(torch.tensor([0.5, -1, 0, 0.25]))
    model = assert_agrees(Written(forward, embed=nn.Embedding(3, 2), rnn=layer, h0=h0), indices)
    assert structure(model).is_rnc_plus
    assert [*model.state.values()] == [0.5, -1, 0, 0.25]
    assert len(named_units(model.step)) == len(layer.rncproof_step()[2])


def packed(m, x):
    lengths = (x != 0).sum(1)
    sequence = rnn.pack_padded_sequence(m.embed(x), lengths, True, enforce_sorted=False)
    every, _ = rnn.pad_packed_sequence(m.rnn(sequence)[0], batch_first=True)
    return m.fc(every[torch.arange(len(x)), lengths - 1])


def test_padding_that_is_masked_must_be_skipped():
    module = Written(packed, embed=nn.Embedding(4, 3, padding_idx=0))
    with pytest.raises(InputError, match=r"index 0 specially.*--skip-letters"):
        convert(module)
    model = assert_agrees(module, indices, (1, 2, 3), skip_letters="0")
    assert model.letters == ("1", "2", "3")


@pytest.mark.parametrize("count", [lambda x: x.bool().sum(1), lambda x: x.count_nonzero(1)])
def test_padding_may_be_counted_by_its_truth(count):
    def forward(m, x):
        return m.fc(m.rnn(m.embed(x))[0][torch.arange(len(x)), count(x) - 1])

    module = Written(forward, embed=nn.Embedding(3, 3))
    with pytest.raises(InputError, match="index 0 specially"):
        convert(module)
    assert_agrees(module, indices, (1, 2), skip_letters="0")


def test_several_heads_need_a_choice():
    module = Written(lambda m, x: {"tag": m.fc(m.last(x)), "other": -m.fc(m.last(x))})
    with pytest.raises(InputError, match='"tag", "other"; choose one with --output-name'):
        convert(module)
    tag, other = (logits(convert(module, output_name=x), [1]) for x in ("tag", "other"))
    assert tag == [-x for x in other]


def test_a_final_sigmoid_is_cut_at_its_logit_unless_thresholds_are_given():
    module = Written(lambda m, x: m.fc(m.last(x)).sigmoid().squeeze(-1), fc=nn.Linear(4, 1))
    model = convert(module, labels="no yes")
    assert model.output == Thresholds("y1", (0,), ("no", "yes"))
    assert model.readout[0].activation == "linear"
    reward = assert_agrees(module, thresholds=[0.1, "2/3"], labels="low mid high")
    assert reward.output.thresholds == (Fraction(1, 10), Fraction(2, 3))
    assert reward.readout[0].activation == "sigmoid"


def test_bits_and_argmax():
    model = convert(Written(lambda m, x: m.fc(m.last(x)).sigmoid()), bits=True)
    assert model.output == Bits(("y1", "y2"))
    assert {unit.activation for unit in model.readout} == {"linear"}
    for last in (lambda y: y.argmax(1), lambda y: y.max(1)[1], lambda y: y.softmax(1).topk(1)[1]):
        chosen = Written(lambda m, x, last=last: last(m.fc(m.last(x))))
        assert parts(convert(chosen)) == parts(convert(plain()))
    with pytest.raises(InputError, match="ends in softmax"):
        convert(Written(lambda m, x: m.fc(m.last(x)).softmax(1)), bits=True)


def test_scalar_inputs():
    module = Written(lambda m, x: m.fc(m.last(x[..., None])), rnn=nn.RNN(1, 4, batch_first=True))
    alphabet = {"0": [-1], "1": [[0.5, 1.5]]}
    assert_agrees(module, lambda word: 2.0 * indices(word) - 1, (0, 1), alphabet=alphabet)


def remembers(m, x):
    every, m.kept = m.rnn(x, getattr(m, "kept", None))
    return m.fc(every[:, -1])


def not_causal(m, x):
    return m.fc(m.last(m.conv(x.mT).mT))


def position_matters(m, x):
    return m.fc(m.last(x + torch.arange(x.shape[1])[:, None]))


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (lambda: plain(rnn=nn.RNN(3, 2, bidirectional=True)), "bidirectional"),
        (lambda: plain(fc=nn.Sequential(nn.Softmax(1), nn.Linear(4, 2))), '"fc.1", softmax any'),
        (lambda: Written(not_causal, conv=nn.Conv1d(3, 3, 3, padding=1)), "may not be causal"),
        (lambda: plain(fc=nn.Sequential(nn.Linear(4, 1), nn.ReLU())), "never negative"),
        (lambda: plain(embed=nn.Embedding(3, 3, max_norm=1)), "max_norm"),
        (lambda: Written(lambda m, x: m.fc(m.last(x.flip(1)))), "reverse"),
        (lambda: Written(lambda m, x: m.fc(m.rnn(x)[0].mean(1))), "pooling"),
        (lambda: Written(lambda m, x: m.fc(m.rnn(x)[0].max(1)[0])), "pooling"),
        (lambda: Written(lambda m, x: m.fc(m.last(x.cumsum(1)))), "cumsum.*Stepwise"),
        (lambda: Written(lambda m, x: m.fc(m.last(x)) > 0), "a comparison"),
        (lambda: torch.ao.quantization.quantize_dynamic(plain()), '"fc" is quantised'),
        (lambda: plain(fc=nn.BatchNorm1d(4, track_running_stats=False)), "statistics of the batch"),
        (lambda: Written(lambda m, x: m.fc(m.rnn(x)[0].sum(1))), "pooling"),
        (lambda: Written(lambda m, x: m.fc(m.rnn(x)[0][:, 0])), "neither the last step's"),
        (lambda: Written(lambda m, x: m.fc(m.rnn(x)[0]).softmax(1)), "exactly one step's"),
        (lambda: Written(lambda m, x: m.fc(m.last(x)) + 1e-9 * x.shape[1]), "length 1, does not"),
        (
            lambda: Written(lambda m, x: m.fc(m.last(x)) + 0 * x[0, 0, 0].item()),
            "out of its tensor",
        ),
        (lambda: Written(lambda m, x: m.fc(functional.dropout(m.last(x), 0.01))), "randomness"),
        (lambda: Written(lambda m, x: m.fc(m.last(x)).long()), "torch.int64"),
        (lambda: Written(position_matters), "same weights for every letter"),
        (lambda: Written(remembers), "does not repeat one cell"),
        (lambda: plain().to("meta"), "is on meta; pass module.cpu.*TF32"),
        (lambda: nn.Linear(3, 2), "carries no value"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_refusals_name_their_cause(module, cause):
    with pytest.raises(InputError, match=cause):
        convert(module())


def test_a_diverged_network_is_refused():
    module = plain()
    module.rnn.weight_hh_l0.data[0, 0] = torch.nan
    with pytest.raises(InputError, match="nan, and not a finite number"):
        convert(module)


def test_a_module_past_the_limit_is_refused_before_it_runs(monkeypatch):
    monkeypatch.setattr("rncproof.interop.network.MAX_WEIGHTS", 40)
    with pytest.raises(InputError, match="has 46 weights or more, and the limit is 40"):
        convert(Written(lambda m, x: pytest.fail("it was run")))


def test_the_empty_word_counts_only_where_the_source_runs_it():
    assert not convert(plain()).empty_word
    assert convert(plain(), letters="s a b", bos="s").empty_word
    assert convert(WRITTEN["own cell"]()).empty_word


def test_certify_and_check_take_a_module():
    module = plain(rnn=nn.RNN(2, 1, bias=False, batch_first=True), fc=nn.Linear(1, 1))
    weights = ([[9.0, -9.0]], [[2.0]], [[1.0]], [-0.5])
    for parameter, values in zip(module.parameters(), weights, strict=True):
        parameter.data = torch.tensor(values)
    result = rncproof.certify(module)
    assert rncproof.check(result, model=module).states == 2
    module.fc.bias.data += 2**-20
    with pytest.raises(rncproof.InvalidCertificateError, match="binding"):
        rncproof.check(result, model=module)
