"""Files of every format version keep opening, whole. Add samples to `data/formats`; change none."""

import json
from fractions import Fraction
from pathlib import Path

import pytest

import rncproof

VERSION_1 = Path(__file__).parent / "data/formats/1"
# The verdict, and the numbers of states, boxes and cascade states.
CERTIFICATES = {
    "compiled": ("proved", 2, 2, 2),
    "imported": ("proved", 4, 6, 10),
    "cuts": ("proved", 3, 5, None),
    "suffix-bits": ("proved", 2, 2, 2),
    "split": ("proved", 1, 1, None),
    "split-input": ("proved", 1, 1, None),
    "output-tree": ("proved", 1, 1, None),
    "corner-word": ("refuted", 2, None, None),
    "noisy-word": ("refuted", 2, None, None),
    "group": ("refuted", 2, None, None),
    "two-words": ("refuted", None, None, None),
}


def test_every_certificate_is_listed():
    assert {path.name for path in VERSION_1.glob("*.cert.json")} == {
        f"{name}.cert.json" for name in CERTIFICATES
    }


@pytest.mark.parametrize("name", CERTIFICATES)
def test_a_certificate_states_what_it_did(name):
    path = VERSION_1 / f"{name}.cert.json"
    found = rncproof.check(path, ignore_empty=name == "imported")
    assert (found.verdict, found.states, found.boxes, found.cascade_states) == CERTIFICATES[name]
    assert found.verdict.upper() in rncproof.text_report(path)
    assert found.verdict in rncproof.html_report(path).lower()


def test_a_certificate_keeps_its_options_and_assumptions():
    found = rncproof.check(VERSION_1 / "imported.cert.json", ignore_empty=True)
    assert (found.noise, found.float32, found.identity) == (Fraction(1, 1000), True, "<pad>")
    assert "The start state is zero." in found.assumptions


@pytest.mark.parametrize("name", ["compiled", "imported"])
def test_a_model_loses_nothing(name, tmp_path):
    path, copy = VERSION_1 / f"{name}.model.json", tmp_path / "copy.json"
    model = rncproof.load_model(path)
    assert list(model.assumptions) == json.loads(path.read_bytes()).get("assumptions", [])
    rncproof.save_model(model, copy)
    found = rncproof.check(VERSION_1 / f"{name}.cert.json", model=copy, ignore_empty=True)
    assert found.verdict == "proved"


@pytest.mark.parametrize("suffix", ["json", "dot"])
def test_an_automaton_is_the_same_machine(suffix):
    assert rncproof.load_specification(VERSION_1 / f"no-aaa.automaton.{suffix}") == rncproof.Moore(
        ("a", "b"), 0, ((1, 0), (2, 0), (3, 0), (3, 3)), ("1", "1", "1", "0")
    )


VERSION_2 = VERSION_1.with_name("2")
# The verdict, the numbers of boxes and images, the depth, and the length.
CERTIFICATES_2 = {
    "gru": ("proved", 1, 13, 3, None),
    "mix": ("proved", 1, 1, 1, None),
    "product-word": ("refuted", None, None, None, None),
    "boxes-to-length": ("proved", 3, 2, 1, 2),
    "carried-to-length": ("proved", 0, 2, 2, 2),
}


@pytest.mark.parametrize("name", CERTIFICATES_2)
def test_a_certificate_of_version_2_states_what_it_did(name):
    stated = CERTIFICATES_2[name]
    found = rncproof.check(VERSION_2 / f"{name}.cert.json", max_length=stated[-1])
    assert (found.verdict, found.boxes, found.images, found.depth, found.max_length) == stated


def test_a_gated_model_loses_nothing_and_its_forms_stay_exact(tmp_path):
    model, copy = rncproof.load_model(VERSION_2 / "gru.model.json"), tmp_path / "copy.json"
    assert list(model.assumptions) == ["The start state is zero."]
    rncproof.save_model(model, copy)
    found = rncproof.check(VERSION_2 / "gru.cert.json", model=copy, float32=True)
    assert int(found.margin * 2**50) == 8789633228832893


@pytest.mark.parametrize("model", ["monitor.model.json", "monitor.onnx"])
def test_a_monitor_is_bound_to_its_model_and_rules(model):
    if model.endswith("onnx"):
        pytest.importorskip("onnx")
    proof, rules = VERSION_2 / "monitor.cert.json", VERSION_2 / "monitor.ltl"
    found = rncproof.check(proof, model=VERSION_2 / model, spec=rules, noise=0.1, float32=True)
    assert (found.verdict, found.rules, found.latches) == ("proved", 3, 6)
    assert rncproof.load_model(VERSION_2 / model).signals == ("door", "move", "alarm", "reset")


def test_a_refutation_with_a_circuit_states_what_it_did():
    found = rncproof.check(VERSION_2 / "monitor-word.cert.json")
    assert (found.verdict, found.outputs, found.expected) == ("refuted", ("101",), "111")


VERSION_3 = VERSION_1.with_name("3")
DOOR = {"env": VERSION_3 / "door.env.json"}
# The question, and then the verdict and the numbers of states, boxes and images.
CERTIFICATES_3 = {
    "gru": ({"spec": rncproof.Regex(".*aba"), "float32": True}, ("proved", 4, 5, 24)),
    "curves": ({"spec": rncproof.Regex(".*a"), "float32": True}, ("proved", 2, 2, 6)),
    "policy": (DOOR, ("proved", 5, 3, 4)),
    "policy-word": (DOOR, ("refuted", 5, None, None)),
    "sets": ({"spec": VERSION_3 / "sets.automaton.json"}, ("proved", 2, 2, 6)),
    "frames": ({"spec": rncproof.Regex("0*1(0|10*1)*")}, ("proved", 2, 6, 20)),
    "slices": ({"spec": rncproof.Regex(".*")}, ("proved", 1, 6, 128)),
    "assumed": (
        {"spec": rncproof.Formula("!reset S set"), "assume": rncproof.Formula("H(!e)")},
        ("proved", 3, 2, 4),
    ),
}


@pytest.mark.parametrize("name", CERTIFICATES_3)
def test_a_certificate_of_version_3_still_answers_its_question(name):
    path, (question, stated) = VERSION_3 / f"{name}.cert.json", CERTIFICATES_3[name]
    found = rncproof.check(path, **question)
    assert (found.verdict, found.states, found.boxes, found.images) == stated
    assert found.verdict.upper() in rncproof.text_report(path)
    assert found.verdict in rncproof.html_report(path).lower()


@pytest.mark.parametrize("name", ["gru", "curves"])
def test_a_model_of_version_3_loses_nothing(name, tmp_path):
    rncproof.save_model(VERSION_3 / f"{name}.model.json", tmp_path / "copy.json")
    model = rncproof.load_model(tmp_path / "copy.json")
    assert (model.empty_word, model.rounding) == (False, "float32")
    found = rncproof.check(VERSION_3 / f"{name}.cert.json", model=model)
    assert found and [path for path, _ in found.sources] == [f"{name}.model.json"]
