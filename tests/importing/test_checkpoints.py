"""Where the forward pass of bare weights comes from, and what else a saved file may hold."""

# ruff: noqa: E402

import argparse
import enum
import io
import pathlib
import re
import sys
import warnings
import zipfile
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from safetensors import torch as safetensors
from torch import nn
from torch.nn.utils import prune
from torch.utils.serialization import config

import rncproof
from rncproof import convert
from rncproof.errors import InputError
from rncproof.files import inode, input_digests, is_input, noted_inputs, protecting_inputs
from rncproof.interop import checkpoints
from rncproof.interop.extras import made_by
from rncproof.interop.tensor_files import load_pt
from tests.importing.modules import Written, one_hot, plain
from tests.importing.reference import EXPORTS, logits, parts, words

pytestmark = pytest.mark.usefixtures("short_comparisons")

PLAIN = {"forward": "plain", "activation": "tanh"}
SOURCE = """
import dataclasses
import torch
from neighbour import WIDTH

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        print("made")
        self.rnn = torch.nn.RNN(3, WIDTH, nonlinearity="relu", batch_first=True)
        self.fc = torch.nn.Linear(WIDTH, 2)

    def forward(self, x):
        return self.fc(self.rnn(x)[0][:, -1])

class Pooled(Net):
    def forward(self, x):
        return self.fc(self.rnn(x)[0].mean(1))

class Tuned(Net):
    _version = 2

    def __init__(self, scale=1.0, curve=torch.tanh, layer=None, lr=0.1):
        super().__init__()
        self.scale, self.curve, self.layer = scale, curve, layer or torch.nn.Identity()
        self.register_buffer("shift", torch.ones(4), persistent=False)

    def forward(self, x):
        return self.fc(self.layer(self.curve(self.scale * self.rnn(x)[0][:, -1] + self.shift)))

    def _load_from_state_dict(self, tensors, prefix, saved, *rest):
        if saved.get("version", 1) < 2:
            tensors["fc.bias"] = -tensors["fc.bias"]
        super()._load_from_state_dict(tensors, prefix, saved, *rest)

class Reservoir(Net):
    def __init__(self, seed=0):
        super().__init__()
        self.mix = torch.randn(3, 3, generator=torch.Generator().manual_seed(seed))
        self.example_input_array = torch.randn(2, 5, 3)

    def forward(self, x):
        return super().forward(x @ self.mix)

class Listed(Net):
    def __init__(self):
        super().__init__()
        self.layers = [torch.nn.Linear(3, 3)]

    def forward(self, x):
        return super().forward(self.layers[0](x))

MIX = torch.randn(3, 3)

class Global(Net):
    def forward(self, x):
        return super().forward(x @ MIX)

def mixed(x):
    return x @ MIX

class Indirect(Net):
    def forward(self, x):
        return super().forward(mixed(x))

class Scaled(Net):
    scale = torch.rand(1).item()

    def forward(self, x):
        return super().forward(x * self.scale)

@dataclasses.dataclass(frozen=True)
class Config:
    negated: bool = False
    inner_lr: float = 1.0
    dropout: float = 0.0

class Configured(Net):
    def __init__(self, cfg=None):
        super().__init__()
        self.cfg = cfg or Config()

    def forward(self, x):
        x = torch.nn.functional.dropout(x, self.cfg.dropout, self.training)
        return super().forward(self.cfg.inner_lr * (-x if self.cfg.negated else x))

def negated():
    return Configured(Config(negated=True))

class Stepped(Net):
    def __init__(self, lr=1.0):
        super().__init__()
        self.step = lr

    def forward(self, x):
        return super().forward(self.step * x)

class Copied(Stepped):
    def __init__(self):
        self.cfg = Config()
        super().__init__(self.cfg.inner_lr)

class Switched(Stepped):
    def __init__(self, use_lr=False):
        super().__init__(0.5 if use_lr else 1.0)

class Ordinary(Configured):
    def __init__(self, sizes="3,4"):
        super().__init__()
        self.dropout = torch.nn.Dropout(self.cfg.dropout) if self.cfg.dropout else None
        self.last_conf = torch.zeros(2)

    def forward(self, x):
        return super().forward(self.dropout(x) if self.dropout else x)

def needy(size):
    return Net()

if __name__ == "__main__":
    raise SystemExit("training")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(SOURCE)
    (tmp_path / "neighbour.py").write_text("WIDTH = 4")


def saved(content, **options):
    torch.save(content, "net.pt", **options)
    return "net.pt"


def with_relu():
    return plain(rnn=nn.RNN(3, 4, nonlinearity="relu", batch_first=True))


def probe_of(module, listed=None):
    return {" ".join(map(str, word)): module(one_hot(word)) for word in listed or words(range(3))}


def assert_is(model, module):
    for word in words(range(3), seed=1):
        assert logits(model, word) == pytest.approx(module(one_hot(word))[0].tolist(), abs=1e-5)


@pytest.mark.parametrize(
    "command",
    [
        convert,
        lambda path: rncproof.run(path, "0"),
        lambda path: rncproof.certify(path, rncproof.Regex("1*")),
        lambda path: rncproof.torch.repair(path, rncproof.Regex("1*")),
    ],
)
def test_bare_weights_get_no_verdict(command):
    import rncproof.torch  # noqa: F401

    chain = re.escape("rnn (GRU) → fc (linear), read after the last letter")
    with pytest.raises(InputError, match=f"{chain}.* --forward plain; .*--module .*--probe"):
        command(saved(plain(rnn=nn.GRU(3, 4)).state_dict()))


def test_networks_in_a_list_are_chosen_by_their_place():
    module = with_relu()
    path = saved([plain(fc=nn.Linear(4, 3)).state_dict(), module.state_dict()])
    with pytest.raises(InputError, match='"0", "1"; choose one with --entry'):
        convert(path, module="net.py:Net")
    assert_is(convert(path, module="net.py:Net", entry="1"), module)


def test_a_plain_recurrence_needs_its_activation():
    module = with_relu()
    with pytest.raises(InputError, match="--forward plain --activation NAME"):
        convert(module.state_dict(), forward="plain")
    assert_is(convert(module.state_dict(), forward="plain", activation="relu"), module)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: m.state_dict(),
        lambda m: {"state_dict": {f"model.{key}": x for key, x in m.state_dict().items()}},
        lambda m: {"net": nn.DataParallel(m).state_dict(), "loss": torch.tensor(1.0)},
        lambda m: nn.ModuleDict(m.named_children()),
        lambda m: (m.state_dict(), torch.optim.Adam(m.parameters()).state_dict(), 7),
        lambda m: torch.optim.swa_utils.AveragedModel(m).state_dict(),
    ],
)
def test_a_module_gives_the_forward_pass(wrap, capsys):
    module = with_relu()
    assert_is(convert(saved(wrap(module)), module="net.py:Net"), module)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("reference", "layers", "cause"),
    [
        ("net.py:Pooled", dict, "pool"),
        ("net.py", dict, "expected FILE.py:NAME"),
        ("nets.py:Net", dict, "nets.py: cannot be read"),
        ("net.py:Nett", dict, 'did you mean "Net"'),
        ("net.py:needy", dict, r"needy\(\) with no arguments fails"),
        ("net.py:Net", lambda: {"more": nn.Linear(1, 1)}, 'no use for "more.weight"'),
        ("net.py:Net", lambda: {"fc": nn.Linear(4, 2, bias=False)}, 'lacks "fc.bias"'),
        ("net.py:Net", lambda: {"fc": nn.Linear(4, 3)}, "size mismatch for fc"),
    ],
)
def test_a_module_must_fit(reference, layers, cause):
    with pytest.raises(InputError, match=cause):
        convert(plain(**layers()).state_dict(), module=reference)


def tuned(**arguments):
    return made_by("net.py:Tuned", "--module").__class__(**arguments)


def pickled(module):
    """Under a class that pickle can find."""
    whole = nn.Module()
    vars(whole).update(vars(module))
    return saved(whole)


@pytest.mark.parametrize("arguments", [{"scale": 2.0}, {"curve": torch.relu}, {"layer": nn.ReLU()}])
def test_a_module_must_be_made_as_it_was_saved(arguments):
    module, (name,) = tuned(**arguments), arguments
    checkpoint = {"state_dict": module.state_dict(), "hyper_parameters": arguments}
    with pytest.raises(InputError, match=f'other values of "model.{name}"'):
        convert(pickled(module), module="net.py:Tuned")
    with pytest.raises(InputError, match=f'other values of "hyper_parameters.{name}"'):
        convert(saved(checkpoint), module="net.py:Tuned")
    assert convert("net.pt", module="net.py:Tuned", ignore_tensors="hyper_parameters")
    checkpoint["hyper_parameters"] = argparse.Namespace(**arguments)
    with pytest.raises(InputError, match=f'other values of "hyper_parameters.{name}"'):
        convert(checkpoint, module="net.py:Tuned")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda own: {"config": own},
        lambda own: {"args": argparse.Namespace(**own)},
        lambda own: {"hyper_parameters": {"cfg": own}},
    ],
)
def test_a_saved_configuration_must_be_the_module_s(wrap):
    module = made_by("net.py:negated", "--module").eval()
    checkpoint = {"model": module.state_dict(), **wrap({"negated": True, "dropout": 0.5})}
    with pytest.raises(InputError, match=r'other values of "[\w.]+negated" than Configured'):
        convert(saved(checkpoint), module="net.py:Configured")
    assert_is(convert("net.pt", module="net.py:negated"), module)
    checkpoint |= wrap({"negated": False})
    assert convert(saved(checkpoint), module="net.py:Configured")


@pytest.mark.parametrize(
    ("name", "rate", "value"),
    [
        ("Stepped", "lr", 0.5),
        ("Configured", "inner_lr", 0.5),
        ("Copied", "inner_lr", 0.5),
        ("Switched", "use_lr", True),
    ],
)
def test_a_rate_of_training_must_match_if_it_has_an_effect(name, rate, value):
    checkpoint = {"state_dict": plain().state_dict(), "hyper_parameters": {rate: value}}
    with pytest.raises(InputError, match=f'other values of "hyper_parameters.{rate}"'):
        convert(checkpoint, module=f"net.py:{name}")


def test_a_pickled_layer_or_number_is_not_passed_over_for_its_name(monkeypatch):
    def made(epoch=1, curve=nn.Tanh):
        module = Written(lambda m, x: m.fc(m.lr_net(m.last(x))) / m.epoch, lr_net=curve())
        module.epoch = epoch
        return module

    monkeypatch.setattr(checkpoints, "made_by", lambda *_: made())
    for name, module in (("epoch", made(epoch=9)), ("lr_net", made(curve=nn.ReLU))):
        del module.function
        with pytest.raises(InputError, match=f'other values of "model.{name}"'):
            convert(pickled(module), module="net.py:Net")


@pytest.mark.parametrize("metadata", [{"residual": "True"}, {"config": "{'residual': True}"}])
def test_a_setting_in_safetensors_may_be_spelt_as_in_python(metadata):
    safetensors.save_file(plain().state_dict(), "net.safetensors", metadata)
    with pytest.raises(InputError, match='residual" is "True"'):
        convert("net.safetensors", **PLAIN)


def test_what_only_looks_like_another_setting_is_accepted():
    module = with_relu()
    metadata = {"sizes": "3,4", "dropout": "0.5"}
    safetensors.save_file(module.state_dict(), "net.safetensors", metadata)
    assert_is(model := convert("net.safetensors", module="net.py:Ordinary"), module)
    assert 'saved with other values: "metadata.dropout".' in " ".join(model.assumptions)


class Mode(enum.Enum):
    FAST, SLOW = "fast", "mean"


Span = namedtuple("Span", "low high")


@pytest.mark.parametrize("name", ["setting", "_setting"])
@pytest.mark.parametrize(
    ("own", "other"),
    [
        (Mode.FAST, Mode.SLOW),
        (None, Mode.SLOW),
        (np.float32(0.1), np.float32(0.2)),
        (2, np.int64(3)),
        (torch.float32, torch.float64),
        (slice(1, 2), slice(1, 3)),
        (Span(0, 1), Span(0, 2)),
        (frozenset("ab"), frozenset("ac")),
        ([0], []),
        (None, [0]),
        (partial(torch.clamp, min=0), partial(torch.clamp, min=1)),
        (argparse.Namespace(mode=Mode.FAST), argparse.Namespace(mode=Mode.SLOW)),
    ],
)
def test_a_pickled_attribute_of_any_type_must_match(name, own, other, monkeypatch):
    setattr(made := with_relu(), name, own)
    monkeypatch.setattr(checkpoints, "made_by", lambda *_: made)

    def load(value):
        whole = nn.Module()
        vars(whole).update(_modules=made._modules, **{name: value})
        content = load_pt(pathlib.Path(saved(whole)).read_bytes()).content
        checkpoints.loaded_module(checkpoints.open_checkpoint(content, {"module": ""}), "a.py:B")

    load(own)
    with pytest.raises(InputError, match=f'other values of "model.{name}'):
        load(other)


def negated(layer, *values, times=1):
    return -times * values[-1][0]


class Doubling:
    def __call__(self, layer, *values):
        return 2 * values[-1][0]


class Halving(Doubling):
    pass


@pytest.mark.parametrize("register", ["register_forward_hook", "register_forward_pre_hook"])
@pytest.mark.parametrize(
    ("own", "other"),
    [
        ([], [negated]),
        ([negated], []),
        ([Doubling()], [Halving()]),
        ([negated, Doubling()], [Doubling(), negated]),
        ([partial(negated, times=2)], [partial(negated, times=3)]),
    ],
)
def test_a_pickled_module_s_hooks_must_match(register, own, other, monkeypatch):
    def hooked(hooks):
        module = nn.Sequential(nn.Linear(1, 1))
        for hook in hooks:
            getattr(module[0], register)(hook)
        return module

    def load(hooks):
        content = load_pt(pathlib.Path(saved(hooked(hooks))).read_bytes()).content
        checkpoints.loaded_module(checkpoints.open_checkpoint(content, {"module": ""}), "a.py:B")

    monkeypatch.setattr(checkpoints, "made_by", lambda *_: hooked(own))
    load(own)
    with pytest.raises(InputError, match=r'other values of "model.0._forward_(pre_)?hooks" than'):
        load(other)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_a_pickled_module_s_precision_must_match(dtype):
    with pytest.raises(InputError, match=r'other values of "model.rnn.weight_ih_l0.dtype"'):
        convert(pickled(tuned().to(dtype)), module="net.py:Tuned")


def test_a_saved_seed_must_match():
    module = made_by("net.py:Reservoir", "--module")
    checkpoint = {"state_dict": module.state_dict(), "hyper_parameters": {"seed": 0}}
    assert_is(convert(checkpoint, module="net.py:Reservoir"), module)
    checkpoint["hyper_parameters"]["seed"] = 7
    with pytest.raises(InputError, match=r'other values of "hyper_parameters.seed"'):
        convert(checkpoint, module="net.py:Reservoir")


@pytest.mark.parametrize("name", ["Listed", "Global", "Indirect", "Scaled"])
def test_a_random_weight_that_was_not_saved_is_refused(name):
    with pytest.raises(InputError, match="another network each time"):
        convert(plain().state_dict(), module=f"net.py:{name}")
    pathlib.Path("net.py").write_text(f"import torch\ntorch.manual_seed(1)\n{SOURCE}")
    module = made_by(f"net.py:{name}", "--module")
    assert_is(convert(module.state_dict(), module=f"net.py:{name}"), module)


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (lambda m, x: m.fc(m.last(x[:, -50:])), "cutting the word at 50"),
        (lambda m, x: m.fc(m.last(x if len(x) < 9 else -x)), "size of the batch"),
    ],
)
def test_a_drawn_setting_that_spares_short_words_is_refused(forward, cause, monkeypatch):
    draws = [plain(), Written(forward)]
    monkeypatch.setattr(checkpoints, "made_by", lambda *_: draws.pop(0))
    with pytest.raises(InputError, match=cause):
        convert(plain().state_dict(), module="net.py:Net")


def test_imports_in_threads_leave_the_process_as_it_was_even_if_they_fail():
    def settings():
        with ThreadPoolExecutor(1) as fresh:
            threads = fresh.submit(torch.get_num_threads).result()
        return threads, torch.backends.mkldnn.enabled, len, sys.path[:]

    module, before = with_relu(), settings()
    with ThreadPoolExecutor(2) as pool:
        first, refused, last = [
            pool.submit(convert, module.state_dict(), module=f"net.py:{name}")
            for name in ("Net", "Pooled", "Net")
        ]
    assert settings() == before
    assert isinstance(refused.exception(), InputError)
    assert_is(first.result(), module)
    assert_is(last.result(), module)


def test_the_records_of_a_trainer_are_not_taken_for_arguments():
    module = tuned()
    records = {
        "args": argparse.Namespace(scale=np.float64(1), data=pathlib.Path("x")),
        "callbacks": {"Stopping": {"curve": "loss"}},
        "scaler": {"scale": 65536.0},
    }
    assert convert(saved({"state_dict": module.state_dict(), **records}), module="net.py:Tuned")


def test_a_pickled_module_keeps_what_its_state_dict_lacks():
    module = tuned()
    prune.l1_unstructured(module.fc, "weight", 0.5)
    assert convert(pickled(module), module="net.py:Tuned")
    module.rnn.nonlinearity = "tanh"
    with pytest.raises(InputError, match=r'other values of "model\.rnn\.nonlinearity"'):
        convert(pickled(module), module="net.py:Tuned")
    module.shift += 1
    with pytest.raises(InputError, match='no use for "shift"'):
        convert(pickled(module), module="net.py:Tuned")


def test_a_module_is_loaded_with_the_saved_versions_and_whatever_it_was_trained_with():
    module, arguments = tuned(), {"scale": 1, "curve": torch.tanh, "lr": 3}
    checkpoint = {"state_dict": module.state_dict(), "hyper_parameters": arguments}
    assert_is(convert(saved(checkpoint), module="net.py:Tuned"), module)


def test_a_saved_activation_layer_may_object():
    with pytest.raises(InputError, match=r"says that .*ReLU"):
        convert(saved({"model": plain().state_dict(), "activation": nn.ReLU()}), **PLAIN)
    with pytest.raises(InputError, match=r'says that "pooling.* is "mean"'):
        convert(saved({"model": plain().state_dict(), "pooling": Mode.SLOW}), **PLAIN)


def test_a_shard_is_not_read_as_the_whole_network():
    weights = plain().state_dict()
    del weights["fc.bias"]
    torch.save(weights, "pytorch_model-00001-of-00002.bin")
    pathlib.Path("model-00001-of-00002.safetensors").write_bytes(safetensors.save(weights))
    pathlib.Path("pytorch_model-00001-of-00002.bin").rename("renamed.bin")
    for name in ("model-00001-of-00002.safetensors", "renamed.bin"):
        with pytest.raises(InputError, match="one shard of several"):
            convert(name, **PLAIN)
    # Saved under another name, it is the same file as that of a network with no bias.
    assert "fc (linear, no bias)" in convert(saved(weights), **PLAIN).assumptions[0]
    deep = plain(rnn=nn.RNN(3, 4, 2)).state_dict()
    assert "rnn (RNN, 2 layers, tanh)" in convert(deep, **PLAIN).assumptions[0]


def test_each_file_gets_its_own_neighbours_which_count_as_inputs(tmp_path):
    assert len(convert(with_relu().state_dict(), module="net.py:Net").state) == 4
    (other := tmp_path / "other").mkdir()
    (other / "net.py").write_text(SOURCE)
    (other / "neighbour.py").write_text("WIDTH = 5")
    weights = plain(rnn=nn.RNN(3, 5), fc=nn.Linear(5, 2)).state_dict()
    with protecting_inputs():
        assert len(convert(weights, module="other/net.py:Net").state) == 5
        assert str(other / "neighbour.py") in noted_inputs()


def test_the_data_that_a_module_reads_counts_as_an_input(tmp_path):
    (folder := tmp_path / "src").mkdir()
    (folder / "sizes.py").write_text("import numpy\nWIDTH = int(numpy.loadtxt('width.txt'))")
    neighbour = "import sys\nsys.path.append('src')\nopen('log', 'w').close()\nfrom sizes import *"
    (tmp_path / "neighbour.py").write_text(neighbour)
    for width in (4, 5):
        (tmp_path / "width.txt").write_text(str(width))
        weights = plain(rnn=nn.RNN(3, width), fc=nn.Linear(width, 2)).state_dict()
        with protecting_inputs():
            assert len(convert(weights, module="net.py:Net").state) == width
            names = {pathlib.Path(path).name for path in noted_inputs()}
        assert names == {"net.py", "neighbour.py", "sizes.py", "width.txt"}


def test_the_code_of_an_editable_install_counts_as_an_input(tmp_path, monkeypatch):
    (package := tmp_path / "src" / "project").mkdir(parents=True)
    (package / "__init__.py").write_text("WIDTH = 4")
    (tmp_path / "neighbour.py").write_text("from project import WIDTH")
    monkeypatch.syspath_prepend(package.parent)
    with protecting_inputs():
        convert(plain().state_dict(), module="net.py:Net")
        assert str(package / "__init__.py") in noted_inputs()


@pytest.mark.parametrize("home", ["elsewhere", "project"])
def test_secrets_caches_and_training_sets_are_not_digested(home, tmp_path, monkeypatch):
    settings = {"settings", "tokens.txt", "token_ids.json", "tokenizer.json", "monkey.yaml"}
    settings |= {"id_to_token.json", "cls_token.pt", "key.npy", "next_token/config.yaml"}
    secrets = ["hf_token.txt", "TOKEN", "api-key", "secrets/db", "credentials.json", "server.pem"]
    hidden = [".env", ".cache/fonts", "../outside", "env/site-packages/table"]
    names = [*settings, *secrets, *hidden, "words"]
    for name in names:
        (path := tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("a" * (2**21 if name == "words" else 1))
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / home))
    monkeypatch.chdir("project")
    pathlib.Path("net.py").write_text(SOURCE)
    pathlib.Path("neighbour.py").write_text(f"WIDTH = 4\nfor x in {names}: open(x).close()")
    with protecting_inputs():
        model = convert(plain().state_dict(), module="net.py:Net")
        digested = set(map(inode, input_digests(0)))
        protected = {name for name in names if is_input(name)}
    data = {name for name in names if inode(name) in digested}
    assert data == (set() if home == "project" else settings)
    assert protected == (set() if home == "project" else {*settings, *secrets})
    told = 'is not recorded: "hf_token.txt", "TOKEN", "api-key", "secrets/db"'
    assert (told in " ".join(model.assumptions)) == (home != "project")


def test_a_probe_chooses_the_activations_and_the_order():
    module = Written(
        lambda m, x: m.fc(m.apple(m.zebra(m.last(x)).sigmoid()).sigmoid()),
        rnn=with_relu().rnn,
        zebra=nn.Linear(4, 4),
        apple=nn.Linear(4, 4),
    )
    model = convert(module.state_dict(), activation="relu", probe=probe_of(module))
    assert_is(model, module)
    assert_is(convert(with_relu().state_dict(), probe=probe_of(module := with_relu())), module)


@pytest.mark.parametrize(
    "forward",
    [
        lambda m, x: m.fc(m.rnn(x)[0].mean(1)),
        lambda m, x: m.fc(m.rnn(x)[0].amax(1)),
        lambda m, x: m.fc(m.rnn(x)[0][:, 0]),
        lambda m, x: m.fc(m.last(x.flip(1))),
    ],
)
def test_a_probe_must_tell_the_readings_apart(forward):
    module = Written(forward)
    letters = probe_of(module, [[0], [1], [2]])
    with pytest.raises(InputError, match=r"but also .* Add the logits") as error:
        convert(module.state_dict(), probe=letters)
    word = rncproof.words.parse_word(re.findall('"(.*?)"', str(error.value))[-1])
    more = probe_of(module, [[int(step.letter) for step in rncproof.words.steps(word)]])
    with pytest.raises(InputError, match=r"the import gives|but also"):
        convert(module.state_dict(), probe=letters | more)
    with pytest.raises(InputError, match="the import gives"):
        convert(module.state_dict(), probe=probe_of(module))


def test_a_saturated_probe_shows_nothing():
    module = plain()
    module.fc.bias.data[0] = 50
    probe = {word: row.softmax(1) for word, row in probe_of(module).items()}
    with pytest.raises(InputError, match="but also"):
        convert(module.state_dict(), probe=probe)


def test_a_probe_must_show_that_padding_is_fed():
    module = plain()
    probe = probe_of(module, [[1, 2, 2], [2, 1]])
    with pytest.raises(InputError, match='"<pad>" masked'):
        convert(module.state_dict(), letters="<pad> 1 2", probe=probe)


class Vocabulary(list):
    pass


@pytest.mark.parametrize("zipped", [True, False])
def test_whatever_stands_beside_the_weights_is_passed_over(zipped):
    module = plain()
    optimiser = torch.optim.Adam(module.parameters())
    checkpoint = {
        "model": {**module.state_dict(), "criterion.weight": torch.ones(2)},
        "accuracy": np.float64(1),
        "args": argparse.Namespace(out=pathlib.Path("runs"), device=torch.device("cpu"), tags={1}),
        "vocab": {"door": 0, "window": 1, "pool": 2, "residual": 3},
        "tokens": Vocabulary("abc"),
        "random": np.random.RandomState(0).get_state(),
        "loss": nn.CrossEntropyLoss(torch.ones(2)),
        "scheduler": torch.optim.lr_scheduler.StepLR(optimiser, 1),
    }
    path = saved(checkpoint, _use_new_zipfile_serialization=zipped)
    assert parts(convert(path, **PLAIN)) == parts(convert(module.state_dict(), **PLAIN))


@pytest.mark.parametrize("zipped", [True, False])
def test_a_file_is_written_back_with_all_else_that_it_holds(zipped):
    halves = torch.arange(6.0).bfloat16().reshape(2, 3)
    content = {"a": halves.T[1:], "args": argparse.Namespace(rate=2)}
    path = pathlib.Path(saved(content, _use_new_zipfile_serialization=zipped))
    file = load_pt(path.read_bytes())
    assert file.content["a"].values.tolist() == [[1, 4], [2, 5]]
    file.content["a"].write(-file.content["a"].values)
    path.write_bytes(file.to_bytes())
    again = torch.load(path, weights_only=False)
    assert again["a"].equal(-content["a"]) and again["args"].rate == 2


def test_a_file_that_is_written_back_can_be_mapped_into_memory():
    weights = plain().state_dict()
    path = pathlib.Path(saved(weights))
    path.write_bytes(load_pt(path.read_bytes()).to_bytes())
    with config.patch({"load.calculate_storage_offsets": True}):
        assert all(x.equal(weights[key]) for key, x in torch.load(path, mmap=True).items())


def test_a_tensor_that_cannot_be_read_is_not_left_out():
    weights = plain().state_dict()
    for bias in (weights["fc.bias"].to_sparse(), weights["fc.bias"].numpy()):
        with pytest.raises(InputError, match=r'"fc.bias" is saved as a'):
            convert(saved(weights | {"fc.bias": bias}), **PLAIN)


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: {"model": m, "epoch": 1}])
def test_the_advice_for_a_pickled_module_keeps_the_network(wrap):
    with pytest.raises(InputError, match=r"pickled module.*--module") as error:
        convert(saved(wrap(nn.ModuleDict(with_relu().named_children()))), **PLAIN)
    assert "state_dict" not in str(error.value)


def test_a_pickle_is_not_run():
    class Call:
        def __init__(self, *call):
            self.call = call

        def __reduce__(self):
            return self.call

    weights = plain().state_dict()
    with pytest.raises(InputError, match="could run code"):
        convert(saved({"model": weights, "extra": Call(open, ("touched", "w"))}), **PLAIN)
    touch = Call(pathlib.Path.touch, (pathlib.Path("touched"),))
    assert convert(saved({"model": weights, "extra": touch}), **PLAIN) == convert(weights, **PLAIN)
    assert not pathlib.Path("touched").exists()


def test_other_files_are_called_what_they_are():
    with warnings.catch_warnings(action="ignore"):
        small = torch.ao.quantization.quantize_dynamic(plain(rnn=nn.LSTM(3, 4)), {nn.LSTM})
        torch.jit.script(nn.Linear(1, 1)).save("script.pt")
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    for source, cause in (
        (saved(small.state_dict()), "is quantised"),
        (small.state_dict(), "is quantised"),
        ("script.pt", "is TorchScript"),
        ("other.zip", 'zip archive with "notes.txt"'),
    ):
        with pytest.raises(InputError, match=cause):
            convert(source, **PLAIN)


def test_a_file_of_torch_export():
    module = plain(rnn=nn.LSTM(3, 4, batch_first=True)).eval()
    with warnings.catch_warnings(action="ignore"):
        torch.export.save(torch.export.export(module, (torch.zeros(1, 3, 3),)), "net.pt2")
    assert_is(convert("net.pt2"), module)
    with zipfile.ZipFile("net.pt2") as old, zipfile.ZipFile("other.pt2", "w") as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b"torch.ops.aten.linear.default", b"os.system")
            )
    with pytest.raises(InputError, match=r'operator "os.system" is not supported'):
        convert("other.pt2")


def test_an_exported_program_with_several_inputs_needs_an_example():
    class Started(nn.Module):
        def __init__(self, whole):
            super().__init__()
            self.whole = whole

        def forward(self, word, h):
            return self.whole.fc(self.whole.rnn(word, h)[1][0])

    module, example = plain().eval(), (torch.zeros(2, 5, 3), torch.zeros(1, 2, 4))
    with warnings.catch_warnings(action="ignore"):
        torch.export.save(torch.export.export(Started(module), example), "net.pt2")
    with pytest.raises(InputError, match=r'inputs "word", "h"; give .* example='):
        convert("net.pt2")
    assert_is(convert("net.pt2", example=example), module)


def test_a_recurrent_ppo():
    """The probe holds the logits that sb3-contrib 2.9 computed with this policy."""
    path = EXPORTS / "torch/recurrent-ppo.zip"
    model = convert(path, probe=path.with_suffix(".json"))
    assert (len(model.letters), len(model.output.units)) == (3, 2)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile("own.zip", "w") as new:
        for name in old.namelist():
            changed = b'"policy_kwargs": {"features_extractor_class": 1}, "unused":'
            new.writestr(name, old.read(name).replace(b'"policy_kwargs":', changed))
    with pytest.raises(InputError, match="stable-baselines3 with the features extractor"):
        convert("own.zip")


def test_the_layers_that_an_old_recurrent_ppo_shares_with_its_critic_are_read():
    path = EXPORTS / "torch/recurrent-ppo.zip"
    with zipfile.ZipFile(path) as old, zipfile.ZipFile("shared.zip", "w") as new:
        tensors = torch.load(io.BytesIO(old.read("policy.pth")))
        size = tensors["lstm_actor.weight_hh_l0"].shape[1]
        saved({"mlp_extractor.shared_net.0.weight": torch.eye(size), **tensors})
        new.write("net.pt", "policy.pth")
        for name in ("data", "_stable_baselines3_version"):
            new.writestr(name, old.read(name))
    chain = "lstm_actor (LSTM, 2 layers) → mlp_extractor.shared_net.0 (linear, "
    assert any(chain in note for note in convert("shared.zip").assumptions)


def test_pruned_weights_fit_a_module_that_is_not_pruned():
    module = with_relu()
    prune.l1_unstructured(module.rnn, "weight_hh_l0", 0.5)
    assert_is(convert(module.state_dict(), module="net.py:Net"), module)
