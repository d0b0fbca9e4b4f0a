"""Corpus networks as the frameworks save them, and the commands and options on those files."""

# ruff: noqa: F811

import gzip
import json
import random
import shutil
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import rncproof
from rncproof import save_model
from rncproof.errors import InputError
from rncproof.interop.tensor_files import load_safetensors
from rncproof.network.model import units
from tests.cli.conftest import cli  # noqa: F401
from tests.importing.reference import EXPORTS, ROOT, logits, words

PACKAGES = {
    ".onnx": ("onnx", "onnx"),
    ".keras": ("h5py", "keras"),
    ".h5": ("h5py", "keras"),
}
FILES = sorted(path.name for path in EXPORTS.glob("*-*"))
TOMITA = "tomita7-tri8-noisy-1"
PLAIN = "--forward plain --activation tanh"


def convert(source, **options):
    return rncproof.convert(source, **{"forward": "plain", "activation": "tanh", **options})


def export(name):
    if (suffix := (EXPORTS / name).suffix) in PACKAGES:
        pytest.importorskip(PACKAGES[suffix][0])
    return EXPORTS / name


@pytest.fixture
def net():
    return export(f"{TOMITA}.safetensors")


@pytest.mark.parametrize("name", FILES)
def test_each_export_is_its_corpus_network(name):
    original = rncproof.load_model(ROOT / f"benchmarks/corpus/{name.partition('.')[0]}.json")
    model = convert(export(name), letters=original.letters)

    def sums(network, letter):
        inputs = dict(zip(network.inputs, network.midpoint(letter), strict=True))
        for unit in units(network.step + network.readout):
            drive = sum(w * inputs[x] for x, w in unit.weights.items() if x in inputs)
            others = {x: w for x, w in unit.weights.items() if x not in inputs}
            yield unit.name, unit.activation, unit.bias + drive, others

    assert (model.state, model.output) == (original.state, original.output)
    for letter in original.letters:
        assert [*sums(model, letter)] == [*sums(original, letter)]


def test_the_training_checkpoint_is_proved_with_a_cascade(cli):
    shutil.copy(export("checkpoint.pt"), "net.pt")
    letters = "--letters", "<pad> <bos> a b"
    claim = f"{PLAIN} --bos <bos> --identity <pad> --regex ~(.*aaa.*) --require-cascade"
    assert cli(f"certify net.pt {claim}", *letters).code == 0
    checked = cli(f"check net.cert.json --model net.pt {claim}", *letters)
    assert checked.code == 0
    assert "Assumed: The start state is zero." in checked.out
    assert (
        cli(f"check net.cert.json --model net.pt {claim}", "--letters", "<pad> <bos> b a").code == 4
    )


def test_convert_and_run(cli, net):
    shutil.copy(net, "weights")
    options = "--letters", "a b e", "--labels", "no yes", *PLAIN.split()
    converted = cli("convert weights -o net.json --json", *options).json
    assert (converted["neurons"], converted["letters"]) == (8, ["a", "b", "e"])
    assert rncproof.load_model("net.json") == convert(net, letters="a b e", labels="no yes")
    assert "It is an RNC₊." in cli(f"convert weights -o other.json {PLAIN}").out
    for word, label in (("a b a b", "yes\n"), ("b a b a", "no\n")):
        assert cli(f"run weights {word}", *options).out == cli(f"run net.json {word}").out == label
    assert cli(f"convert weights -o weights {PLAIN}").is_refusal("overwrite the input")
    assert cli(f"convert weights -o new.json --letters a {PLAIN}").is_refusal(
        "1 letter, but it has 3"
    )
    assert cli("run new.json a").is_refusal("no such file")


@pytest.mark.parametrize("option", ["--letters a", "--bits", "--probe p.json"])
@pytest.mark.parametrize(
    "command", ["certify {}", "run {} e", "check certificates/latch.cert.json --model {}"]
)
def test_import_options_are_refused_with_a_json_model(cli, command, option):
    ran = cli(command.format("examples/latch.json"), *option.split())
    assert ran.is_refusal("is an rncproof model already", option.split()[0])


def test_without_a_model_only_letters_may_be_given(cli):
    line = "check certificates/since.cert.json --formula (p)S(q)"
    assert cli(line, "--letters", "{} {p} {q} {p,q}").code == 0
    assert cli(line, "--bos", "a").is_refusal("--bos cannot apply without --model")


def test_check_imports_no_framework_for_a_json_model():
    script = (
        "import sys; from rncproof.cli import main; "
        "code = main('check certificates/latch.cert.json --model examples/latch.json'.split()); "
        "print(code, {'numpy', 'torch', 'onnx', 'h5py', 'safetensors'} & {*sys.modules})"
    )
    ran = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert ran.stdout.splitlines()[-1] == "1 set()"  # The certificate is a refutation.


@pytest.mark.parametrize("suffix", PACKAGES)
def test_a_missing_extra_is_named(suffix, monkeypatch):
    package, extra = PACKAGES[suffix]
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=rf'{TOMITA}.*pip install "\.\[{extra}\]"'):
        convert(EXPORTS / (TOMITA + suffix))


def test_bare_weights_are_read_without_a_framework(monkeypatch):
    for package in ("torch", "safetensors"):
        monkeypatch.setitem(sys.modules, package, None)
    models = [convert(EXPORTS / (TOMITA + suffix)) for suffix in (".pt", ".safetensors")]
    assert models[0] == models[1]


@pytest.mark.parametrize("suffix", [*PACKAGES, ".pt", ".safetensors"])
def test_damaged_files_are_refused(suffix, tmp_path):
    data, path = export(TOMITA + suffix).read_bytes(), tmp_path / f"net{suffix}"
    damages = {
        **dict.fromkeys((data[:9], data[: len(data) // 2], random.Random(0).randbytes(99)), ""),
        b"": "is empty",
        b"version https://git-lfs.github.com/spec/v1\n": "is a pointer of Git LFS",
    }
    for damaged, cause in damages.items():
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=f"net{suffix}: {cause}"):
            convert(path)


def test_weights_are_not_read_from_shifted_bytes(net, tmp_path):
    data, path = net.read_bytes(), tmp_path / "net.safetensors"
    for damaged in (data[:-40] + b"\r" + data[-40:], data[:-4]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="cut short, or copied as text"):
            convert(path)


def test_a_file_of_another_format_is_not_taken_for_text(net, tmp_path):
    (tmp_path / "net.gz").write_bytes(gzip.compress(net.read_bytes(), mtime=0))
    with pytest.raises(InputError, match=r"is neither a model in JSON nor .* unpack it"):
        convert(tmp_path / "net.gz")
    tensors = load_safetensors(net.read_bytes()).content
    np.savez(tmp_path / "net.npz", **{k: x.values for k, x in tensors.items() if k != "metadata"})
    with pytest.raises(InputError, match=r"give dict\(numpy.load\(FILE\)\)"):
        convert(tmp_path / "net.npz")
    with np.load(tmp_path / "net.npz") as arrays:
        assert convert(dict(arrays)) == convert(net)


def test_special_tokens(net):
    plain = convert(net, letters="a b e")
    model = convert(net, letters="a b e", bos="b", eos="a")
    assert model.letters == ("e",)
    assert logits(model, "ee") == logits(plain, "beea")
    assert convert(net, skip_letters=[1]).letters == ("0", "2")


def test_ways_to_name_letters(net):
    assert convert(net, letters='( "a b" "\\""').letters == ("(", "a b", '"')
    assert convert(net, letters={"e": 2, "a": 0, "b": 1}).letters == ("a", "b", "e")
    assert convert(net, letters={2: "e", 0: "a", 1: "b"}).letters == ("a", "b", "e")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_alphabet_file(net, tmp_path, encoding):
    path = tmp_path / "alphabet.json"
    path.write_text('{"é": [[0.9, 1], 0, "1/3"]}', encoding=encoding)
    model = convert(net, alphabet=path)
    assert model.alphabet == {"é": ((Fraction(9, 10), 1), (0, 0), (Fraction(1, 3),) * 2)}
    save_model(model, path)
    assert convert(net, alphabet=path) == model


def test_probes(net, tmp_path):
    model, path = convert(net, letters="a b e", bos="e"), tmp_path / "probe.json"
    rows = [
        {"word": word, "logits": [round(x, 4) for x in logits(model, word)]}
        for word in words("ab", lengths=(0, 1, 4, 9))
    ]
    path.write_text(json.dumps(rows))
    assert convert(net, letters="a b e", bos="e", probe=path) == model
    with pytest.raises(InputError, match="words differ"):
        convert(net, letters="b a e", bos="e", probe=path)
    rows[1]["logits"][0] += 0.001
    path.write_text(json.dumps(rows))
    with pytest.raises(InputError, match=r"probe.json gives .* 1 of 4 words differ"):
        convert(net, letters="a b e", bos="e", probe=path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"letters": "a b a"}, '"a" is given twice'),
        ({"letters": ""}, "is empty"),
        ({"letters": {"a", "b", "e"}}, "a set has none"),
        ({"letters": {"a": 1, "b": 2, "e": 3}}, "indices 0, 1, 2"),
        ({"letters": {"a": 1, "b": 0, "e": 2}.keys()}, "the dictionary itself"),
        ({"labels": {1: "yes", 0: "no"}.values()}, "the dictionary itself"),
        ({"skip_letters": 0}, "expected text or a list"),
        ({"leters": "a b e"}, 'did you mean "letters"'),
        ({"bos": "<s>"}, "--bos: .* name them with --letters"),
        ({"bos": "0", "skip_letters": "0"}, "fed with every word"),
        ({"skip_letters": "0 1 2"}, "at least one letter"),
        ({"labels": "a b c"}, "3 labels, but it gives 2"),
        ({"labels": "a a"}, "a label of its own"),
        ({"labels": "a b", "bits": True}, "must be left out"),
        ({"thresholds": 0}, "needs one output"),
        ({"output_name": "y"}, "needs --module"),
        ({"alphabet": {"a": [1, 0]}}, "2 values, but the model has 3 inputs"),
        ({"alphabet": {"a": [1, 0, 0]}, "letters": "a"}, "must be left out"),
        ({"alphabet": {"a": [[0, 1], 0, 0], "b": [0, 0, 0]}, "eos": "a"}, "intervals"),
        ({"probe": {}}, "one or more words"),
        ({"probe": {"0 7": [0, 0]}}, '"7" is not one of the letters'),
        ({"probe": {"0": [None, 0]}}, "list of numbers"),
        ({"probe": {"0": ["1", "n/a"]}}, 'logits of "0": "n/a" is not a number'),
        ({"probe": {"0": [0]}}, "1 of 1 words differ"),
    ],
)
def test_wrong_options(net, options, cause):
    with pytest.raises(InputError, match=cause):
        convert(net, **options)


def test_an_option_cannot_override_what_the_file_says():
    path = export(f"{TOMITA}.keras")
    assert convert(path, activation="tanh") == convert(path)
    with pytest.raises(InputError, match="but it has tanh"):
        convert(path, activation="sigmoid")
    with pytest.raises(InputError, match="only for state dicts, ONNX"):
        convert(path, start=1)
