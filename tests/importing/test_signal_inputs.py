"""Trained networks whose inputs are signals."""

# ruff: noqa: E402, F811

import pytest

torch = pytest.importorskip("torch")

from torch import nn

import rncproof
from rncproof import convert
from rncproof.errors import InputError
from tests.cli.conftest import cli  # noqa: F401
from tests.importing.modules import Written, plain
from tests.importing.reference import logits

PLAIN = "--forward plain --activation tanh"
pytestmark = pytest.mark.usefixtures("short_comparisons")


def test_each_input_is_a_signal_in_the_given_order():
    module = plain()
    theirs = module(torch.tensor([[[1.0, 0, 1], [0, 0, 0]]]))
    for source in (module, module.state_dict()):
        model = convert(source, signals="move door alarm", probe={"{move,alarm} {}": theirs})
        assert model.signals == ("move", "door", "alarm")
        assert logits(model, ["{alarm,move}", "{}"]) == pytest.approx(theirs[0].tolist(), abs=1e-6)
        assert not any("guessed" in text for text in model.assumptions)


def test_many_signals_are_never_listed(cli):
    module = plain(rnn=nn.RNN(40, 4, batch_first=True))
    signals = " ".join(f"s{i}" for i in range(40))
    assert len(convert(module, signals=signals).signals) == 40
    torch.save(module.state_dict(), "net.pt")
    assert "40 signals" in cli(f"convert net.pt -o net.json {PLAIN} --signals", signals).out


def test_a_monitor_that_always_says_yes_is_refuted():
    module = plain(rnn=nn.RNN(2, 4, batch_first=True), fc=nn.Linear(4, 1))
    module.fc.bias.data.fill_(5)
    model = convert(module, signals="door move")
    assert rncproof.certify(model, rncproof.Formula("H(!(door & move))")).verdict == "refuted"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"signals": "a b"}, "names 2 signals, but it has 3 inputs"),
        ({"signals": "a b a"}, '"a" is given twice'),
        ({"signals": "a b c,d"}, "has a comma"),
        ({"signals": {"a", "b", "c"}}, "the order matters"),
        ({"signals": "a b c", "letters": "x y z"}, "--letters must be left out"),
        ({"signals": "a b c", "bos": "a"}, "--bos must be left out"),
        ({"signals": "a b c", "probe": {"{d}": [0, 0]}}, 'no signal "d"'),
    ],
)
def test_wrong_signals(options, cause):
    with pytest.raises(InputError, match=cause):
        convert(plain().state_dict(), forward="plain", activation="tanh", **options)


def test_indices_are_no_signals():
    module = Written(lambda m, x: m.fc(m.last(m.embed(x))), embed=nn.Embedding(3, 3))
    with pytest.raises(InputError, match="--letters in place of --signals"):
        convert(module, signals="a b c")
