"""A counterexample of the exact network is tried on the source, in its own arithmetic."""

# ruff: noqa: E402

import warnings
from itertools import product

import pytest

torch = pytest.importorskip("torch")

from torch import nn

import rncproof
from rncproof.api.models import load
from rncproof.cli.verdicts import result_keys
from rncproof.interop.replay import NotReplayedError
from rncproof.words import parse_word

NOTHING, EVERYTHING = rncproof.Regex("~(.*)"), rncproof.Regex(".*")


class Net(nn.Module):
    def __init__(self, outputs=1, final=lambda logits: logits, embed=False):
        super().__init__()
        torch.manual_seed(1)
        self.embed = nn.Embedding(3, 3) if embed else nn.Identity()
        self.rnn, self.out = nn.RNN(3, 2, batch_first=True), nn.Linear(2, outputs, bias=False)
        self.rnn.weight_ih_l0.data *= 5
        self.final = final

    def forward(self, x):
        return self.final(self.out(self.rnn(self.embed(x))[0][:, -1]))


@pytest.mark.parametrize(
    ("net", "options"),
    [
        (Net(1, torch.sigmoid), {"bos": "c"}),
        (Net(1, torch.sigmoid, embed=True), {"thresholds": "0.45 0.55"}),
        (Net(2, torch.sigmoid), {"bits": True}),
        (Net(3, lambda x: x.softmax(-1), embed=True), {"skip_letters": "c", "labels": "z y x"}),
        (Net(3, lambda x: x.argmax(-1)), {}),
    ],
)
def test_the_source_is_read_as_the_model_is(net, options):
    loaded = load(net, {"letters": "a b c", **options})
    words = [parse_word(" ".join(word)) for word in product(loaded.model.letters, repeat=3)]
    labels = [rncproof.run(loaded.model, word) for word in words]
    assert [loaded.source.label(word) for word in words] == labels and len(set(labels)) > 1


def test_a_counterexample_that_holds_in_the_module():
    result = rncproof.certify(Net(), NOTHING, letters="a b c", ignore_empty=True, max_length="max")
    assert result.holds_in_source and result_keys(result)["holds_in_source"] is True
    assert "It holds when your network is run, too: the module, in float32, gives 1." in str(result)


def test_a_module_is_proved_for_float32_and_not_on_the_empty_word():
    net = Net()
    for parameter in net.parameters():
        parameter.data.zero_()
    net.rnn.weight_ih_l0.data[0], net.out.weight.data[0, 0] = torch.tensor([1, -1, -1]), 1
    result = rncproof.certify(net, rncproof.Regex(".*a"), letters="a b c")
    assert result and result.theorem.float32 and result.theorem.ignore_empty
    assert rncproof.check(result, model=net, spec=rncproof.Regex(".*a"), letters="a b c")


def test_one_that_rounding_hides():
    """The exact state is below 1, and the rounded one is 1."""
    net = Net()
    for parameter in net.parameters():
        parameter.data.zero_()
    net.rnn.bias_ih_l0.data[0], net.out.weight.data[0, 0] = 12, 1
    ask = {"spec": EVERYTHING, "letters": "a b c", "thresholds": "0.99999999999"}
    result = rncproof.certify(net, **ask)
    assert (result.verdict, result.certificate) == ("unknown", None) and "--exact" in str(result)
    result = rncproof.certify(net, **ask, exact=True)
    assert (result.verdict, result.holds_in_source) == ("refuted", False)
    assert "It holds only in exact arithmetic: the module, in float32, gives 1." in str(result)


def test_words_that_the_source_cannot_run(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Net(), (torch.zeros(1, 4, 3),), tmp_path / "net.onnx", dynamo=False)
    source = load(tmp_path / "net.onnx", {"letters": "a b c"}).source
    assert source.label(parse_word("a^4")) == rncproof.run(source.model, "a^4")
    for word, cause in ("a^9", "length 9"), ("a^1000000", "more than"), ("a~[1,0]^4", "noise"):
        with pytest.raises(NotReplayedError, match=cause):
            source.label(parse_word(word))
    result = rncproof.certify(tmp_path / "net.onnx", EVERYTHING)
    assert result.holds_in_source is None and "not run through your network" in str(result)
