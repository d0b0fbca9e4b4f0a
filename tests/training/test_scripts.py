"""The training example, and the benchmark's trainer."""

import importlib.util
import sys
from pathlib import Path

import pytest

import rncproof
from rncproof.network.structure import structure
from tests.network.models import true_values

torch = pytest.importorskip("torch")

ROOT = Path(__file__).parents[2]
SPECS = ROOT / "benchmarks" / "corpus" / "specs"


def script(folder):
    spec = importlib.util.spec_from_file_location(f"{folder}_train", ROOT / folder / "train.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


example, benchmark = script("examples"), script("benchmarks")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_example_ends_with_a_proof_that_checks(monkeypatch):
    monkeypatch.setattr(example, "STEPS", 50)
    monkeypatch.setattr(example, "WORD_ROUNDS", 1)
    assert example.main(["--formula", "p S q", "--neurons", "2", "-o", "since.json"]) == 0
    theorem = rncproof.check(
        "since.cert.json", model="since.json", spec=SPECS / "since.dot", float32=True
    )
    assert theorem.verdict == "proved"


def test_the_example_starts_again_and_writes_nothing_unproved(monkeypatch, capsys):
    monkeypatch.setattr(example, "STEPS", 1)
    arguments = ["--spec", str(SPECS / "parity.dot"), "--neurons", "1", "--rounds", "8"]
    assert example.main([*arguments, "-o", "model.json"]) == 1
    assert capsys.readouterr().out.count("new weights") == 2
    assert not list(Path().iterdir())


@pytest.mark.parametrize("architecture", ["tri", "stack", "mlp", "elman"])
def test_each_architecture_is_written_as_it_was_trained(architecture):
    torch.manual_seed(0)
    layer, width = benchmark.recurrence(benchmark.recipe(f"{architecture}4-noisy-0"), 2)
    head, inputs = torch.nn.Linear(width, 2), torch.randn(5, 1, 2)
    model = rncproof.convert(benchmark.Classifier(layer, head), letters="a b")
    logits = head(layer.eval()(inputs)[0][-1, 0]).tolist()
    assert true_values(model, inputs[:, 0].tolist()) == pytest.approx(logits, abs=1e-5)
    assert len(model.state) == 4
    assert structure(model).is_rnc_plus == (architecture != "elman")


def test_only_networks_that_pass_the_random_test_are_kept():
    assert benchmark.main([str(SPECS / "parity.dot"), "tri2-plain-1", "-o", ".", "--steps=2"]) == 1
    assert benchmark.main([str(SPECS / "once.dot"), "tri4-plain-1", "-o", ".", "--steps=250"]) == 0
    assert [path.name for path in Path().iterdir()] == ["once-tri4-plain-1.json"]
    assert rncproof.run("once-tri4-plain-1.json", "{} {p} {}") == "1"
