import inspect
import json
import pickle
import pkgutil
import re
from fractions import Fraction
from pathlib import Path

import pytest

import rncproof
from rncproof import checker
from rncproof.api.sources import exact_number

ROOT = Path(__file__).resolve().parents[2]
MODEL, SPEC = ROOT / "tests/data/cases/since.json", ROOT / "tests/data/cases/since.spec.json"
LATCH, LATCH_SPEC = ROOT / "examples/latch.json", ROOT / "examples/latch.dot"
PROOF = ROOT / "certificates/since.cert.json"


def test_public_names_load_and_hide_no_submodule():
    typed = re.findall(r"from rncproof\.(\S+) import \w+ as (\w+)", inspect.getsource(rncproof))
    assert {name: module for module, name in typed} == rncproof._MODULES
    assert all(getattr(rncproof, name).__name__ == name for name in rncproof.__all__)
    submodules = {module.name for module in pkgutil.iter_modules(rncproof.__path__)}
    assert not submodules & set(rncproof.__all__)
    assert not hasattr(rncproof, "prove")


def test_errors_form_one_tree():
    errors = [getattr(rncproof, name) for name in rncproof.__all__ if name.endswith("Error")]
    assert all(issubclass(error, rncproof.RncproofError) for error in errors)
    with pytest.raises(rncproof.InputError, match="certificate"):
        rncproof.check(b"not JSON")
    with pytest.raises(rncproof.InvalidCertificateError) as raised:
        rncproof.check(PROOF, model=LATCH)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.rule, str(copy)) == ("binding", str(raised.value))


@pytest.mark.parametrize(
    ("model", "spec"),
    [
        (str(MODEL), str(SPEC)),
        (rncproof.load_model(MODEL), rncproof.load_specification(SPEC)),
        (json.loads(MODEL.read_text()), json.loads(SPEC.read_text())),
    ],
    ids=["paths", "objects", "dictionaries"],
)
def test_certify_and_check_without_writing(model, spec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = rncproof.certify(model, spec)
    assert result and result.path is None and str(result).startswith("PROVED")
    assert rncproof.check(result, model=model, spec=spec) == result.theorem
    assert not list(tmp_path.iterdir())


def test_a_refutation_is_false_and_its_word_can_be_run(tmp_path):
    result = rncproof.certify(LATCH, LATCH_SPEC, output=tmp_path / "out.json")
    assert not result and result.verdict == "refuted"
    assert result.path.read_text(encoding="utf-8") == result.certificate
    assert rncproof.run(result.model, result.words[0]) == "0"
    assert rncproof.run(result.model, ["set", "e"]) == "1"


def test_the_checker_reads_the_model_files_own_text(monkeypatch):
    questions, bind = [], checker.bind
    monkeypatch.setattr(checker, "bind", lambda claim, q: questions.append(q) or bind(claim, q))
    rncproof.check(PROOF, model=MODEL)
    assert [question.model for question in questions] == [MODEL.read_text()]


def test_check_all_goes_on_after_a_bad_file():
    results = rncproof.check_all([MODEL, PROOF])
    assert [result.verdict for result in results] == ["invalid", "proved"]
    assert isinstance(results[0].error, rncproof.InputError)
    assert len(rncproof.check_all(str(PROOF))) == 1
    with pytest.raises(rncproof.InputError):
        rncproof.check_all([])


@pytest.mark.parametrize("value", [0.1, "0.1", "1/10", Fraction(1, 10)])
def test_numbers_mean_what_they_print_as(value):
    assert exact_number(value, "x") == Fraction(1, 10)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), True, None, "1e999999999"])
def test_what_is_no_number_is_refused(value):
    with pytest.raises(rncproof.InputError, match=r"^w: "):
        rncproof.describe_neuron(value)
