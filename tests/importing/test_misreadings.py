"""Files and modules that must not be misread or given away, and their harmless look-alikes."""

# ruff: noqa: E402

import json
from hashlib import sha256
from itertools import count
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from safetensors.torch import save_file
from torch.distributions import Categorical

from rncproof import Regex, certify, convert
from rncproof.errors import InputError
from tests.importing.modules import Written, plain
from tests.importing.reference import parts

pytestmark = pytest.mark.usefixtures("short_comparisons")

SOURCE = """
import collections, dataclasses, torch

@dataclasses.dataclass(frozen=True, slots=True)
class Config:
    lr: float = 1.0

class Base(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.fc = torch.nn.RNN(3, 4, batch_first=True), torch.nn.Linear(4, 2)
        self.gain = 1.0

    def forward(self, x):
        return self.fc(self.rnn(self.gain * x)[0][:, -1])

class Net(Base):
    def __init__(self, {arguments}):
        super().__init__()
        {body}

def make():
    return Net()

class Extra(Base):
    def get_extra_state(self):
        return dict(gains=[self.gain])

    def set_extra_state(self, state):
        self.gain = float(state["gains"][0])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_module(arguments="", body="pass"):
    Path("net.py").write_text(SOURCE.format(arguments=arguments, body=body))


@pytest.mark.parametrize(
    ("name", "text", "is_recorded"),
    [
        ("config.yaml", "width: 4\ndb_password: hunter2", False),
        ("config.json", '{"url": "postgres://me:hunter2@db/runs"}', False),
        ("config.ini", "[mail]\npass = hunter2", False),
        ("local.py", "PASSWORD: str = 'hunter2'", False),
        ("local.py", "import os\nPASSWORD = os.environ.get('PASSWORD')", True),
        ("config.yaml", "width: 4\nbypass: true\npad_token: x", True),
    ],
)
def test_a_file_with_a_password_is_not_digested(name, text, is_recorded):
    Path(name).write_text(text)
    write_module(body="import local" if name == "local.py" else f"open({name!r}).close()")
    torch.save(plain().state_dict(), "net.pt")
    certify("net.pt", Regex("1*"), module="net.py:Net", output="net.cert.json")
    certificate = Path("net.cert.json").read_text()
    assert (sha256(text.encode()).hexdigest() in certificate) == is_recorded
    assert name in certificate
    with pytest.raises(InputError, match=r"would overwrite the input|end the name in \.json"):
        certify("net.pt", Regex("1*"), module="net.py:Net", output=name)
    assert Path(name).read_text() == text


def test_a_renamed_shard_is_known_by_its_index():
    weights = plain().state_dict()
    places = {key: "second" if key.startswith("fc") else "first" for key in weights}
    Path("model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    Path("other.index.json").write_text("[")
    save_file({key: x for key, x in weights.items() if places[key] == "first"}, "part.safetensors")
    save_file(weights, "whole.safetensors")
    with pytest.raises(InputError, match="one shard of several"):
        convert("part.safetensors", forward="plain", activation="tanh")
    assert convert("whole.safetensors", forward="plain", activation="tanh")


def loaded(name, settings):
    torch.save({"model": plain().state_dict(), "config": settings}, "net.pt")
    return convert("net.pt", module=f"net.py:{name}")


@pytest.mark.parametrize(
    ("name", "arguments", "body", "settings"),
    [
        ("Net", "lr=(1.0, 1.0)", "self.gain = lr[1]", {"lr": [1.0, 0.5]}),
        ("Net", "lr=1.0", "self.gain = lr", {"lr": "5e-1"}),
        ("Net", "lr='full'", "self.gain = 1.0 if lr == 'full' else 0.5", {"lr": "half"}),
        ("Net", "leak=1.0", "self.gain = leak", '{"leak": 0.5}'),
        ("make", "leak=1.0", "self.gain = leak", {"leak": 0.5}),
        ("make", "leak=1.0", "self.gain = leak", {"leak": "0.5"}),
        ("make", "leak=(1.0,)", "self.gain = leak[0]", {"leak": [0.5]}),
        ("Net", "", "pass", {"gain": 0.5}),
        ("Net", "", "self.cfg = Config()\n        self.lr = self.gain = self.cfg.lr", {"lr": 0.5}),
        ("Net", "", "self.gain, self.cfg = Config().lr, Config()", {"lr": 0.5}),
        (
            "Net",
            "cfg=collections.namedtuple('Rates', 'lr')(1.0)",
            "self.gain = cfg.lr",
            {"lr": 0.5},
        ),
    ],
)
def test_a_saved_setting_with_an_effect_must_match(name, arguments, body, settings):
    write_module(arguments, body)
    with pytest.raises(InputError, match='other values of "config'):
        loaded(name, settings)


@pytest.mark.parametrize(
    ("name", "arguments", "body", "settings"),
    [
        ("Net", "", "self.cfg = Config()\n        self.first = self.cfg.lr", {"lr": 0.5}),
        ("Net", "lr=1.0", "self.sgd = torch.optim.SGD(self.parameters(), lr)", {"lr": "1e-3"}),
        ("Net", "lr=(1.0,)", "self.rates = lr", {"lr": [0.5, 0.1]}),
        ("Net", "leak=1.0", "self.gain = leak", {"leak": "1.0"}),
        ("Net", "sizes='[3, 4]'", "pass", {"sizes": "[3, 4]"}),
        ("Net", "", "self.best = 0.0", {"best": 0.9}),
        ("make", "gain=0.5", "self.gain = 2 * gain", {"gain": 0.5}),
        ("make", "leak=1.0", "self.gain = leak", {"critic": {"leak": 0.5}, "actor": {"leak": 1.0}}),
    ],
)
def test_a_saved_setting_without_one_may_differ(name, arguments, body, settings):
    write_module(arguments, body)
    assert parts(loaded(name, settings)) == parts(loaded("Base", {}))


@pytest.mark.parametrize("gain", [0.5, torch.tensor(0.5)])
def test_extra_state_is_loaded(gain):
    write_module(body="self.gain = 0.5")
    torch.save({**plain().state_dict(), "_extra_state": {"gains": [gain]}}, "extra.pt")
    assert parts(convert("extra.pt", module="net.py:Extra")) == parts(loaded("Net", {}))


def test_extra_state_that_is_not_plain_data_is_refused():
    write_module()
    torch.save({**plain().state_dict(), "_extra_state": {"gains": [1.0, Path()]}}, "extra.pt")
    with pytest.raises(InputError, match="not plain data"):
        convert("extra.pt", module="net.py:Extra")


def warming_up(m, x):
    m.calls += 1
    return m.fc(m.last(-x if m.calls > 5000 else x))


@pytest.mark.parametrize(
    "module",
    [
        lambda: Written(warming_up, calls=0),
        lambda: Written(warming_up, calls=np.zeros(1, int)),
        lambda: Written(
            lambda m, x: m.fc(m.last(x if next(m.calls) < 5000 else -x)), calls=count()
        ),
    ],
)
def test_a_module_that_reads_a_count_of_its_calls_is_refused(module):
    with pytest.raises(InputError, match='a count of its own, in "calls"'):
        convert(module())


def test_a_length_that_is_compared_with_an_entry_of_an_array_is_refused():
    def forward(m, x):
        return m.fc(m.last(-x if x.size(1) > m.limits[1] else x))

    with pytest.raises(InputError, match="length with 500,000"):
        convert(Written(forward, limits=np.array([0, 500_000])))


@pytest.mark.parametrize(
    "head", [lambda y: y - y.logsumexp(-1, keepdim=True), lambda y: Categorical(logits=y).logits]
)
def test_a_log_softmax_may_be_spelt_out(head):
    assert parts(convert(Written(lambda m, x: head(m.fc(m.last(x)))))) == parts(convert(plain()))


@pytest.mark.parametrize(
    "head",
    [
        lambda y: y.logsumexp(-1, keepdim=True),
        lambda y: y - (2 * y).logsumexp(-1, keepdim=True),
        lambda y: y - y.logsumexp(0, keepdim=True),
        lambda y: y.sub(y.logsumexp(-1, keepdim=True), alpha=2),
    ],
)
def test_any_other_logsumexp_is_refused(head):
    with pytest.raises(InputError):
        convert(Written(lambda m, x: head(m.fc(m.last(x)))))
