"""Monitors that are compiled from rules, and which specifications get one."""

import json
from dataclasses import replace
from fractions import Fraction

import pytest

import rncproof
from benchmarks.monitor_rules import random_rules, random_trace, rules_file, signal_names
from rncproof import Formula, Rules, compile_specification
from rncproof.network.signals import letter_of
from rncproof.network.structure import structure


def letters_of(trace):
    names = signal_names(trace.shape[1])
    return [letter_of(x for x, on in zip(names, row, strict=True) if on) for row in trace]


@pytest.mark.parametrize("seed", range(2))
def test_the_streamed_onnx_agrees_with_reelay_at_every_step(seed, tmp_path):
    pytest.importorskip("onnxruntime"), pytest.importorskip("reelay")
    from benchmarks.monitors import onnx_verdicts, reelay_verdicts

    rules, trace = random_rules(seed, 15, 8, longest=8), random_trace(seed, 300, 8)
    compiled = compile_specification(Rules(rules_file(rules)), signals=signal_names(8))
    rncproof.to_onnx(compiled.model, tmp_path / "m.onnx", stream=True)
    verdicts, _ = onnx_verdicts(tmp_path / "m.onnx", trace)
    assert verdicts == reelay_verdicts(rules, trace)[0]
    assert len(set(map(tuple, verdicts))) > 20


@pytest.mark.parametrize("seed", range(10))
def test_the_exact_network_gives_the_labels_of_the_automaton(seed):
    spec = Rules(rules_file(random_rules(seed, 2, 3, longest=2)))
    model = compile_specification(spec, signals=signal_names(3), noise=0.4, float32=True).model
    assert structure(model).is_rnc_plus
    machine, word = spec.automaton(model.letters, None), letters_of(random_trace(seed, 8, 3))
    state = machine.initial
    for end, letter in enumerate(word):
        assert rncproof.run(model, word[:end]) == machine.output[state]
        state = machine.step(state, letter)


@pytest.mark.parametrize(
    ("formula", "labels"),
    [("true", "11"), ("false", "00"), ("x1 & !x2", "01"), ("Y true", "00"), ("H x1", "11")],
)
def test_constants_and_signals_that_are_named_like_neurons(formula, labels):
    model = compile_specification(Formula(formula), signals="x1 x2", float32=True).model
    assert rncproof.run(model, "") + rncproof.run(model, "{x1}") == labels


@pytest.mark.parametrize(
    ("formula", "listed"),
    [
        ("p S q", True),
        ("a S (b & c & d & e & f & g)", True),
        ("O[0,3] a", True),
        ("(a -> Y b) & (c -> !d S e) & (f -> O g) & (h -> Y Y a)", False),
        ("H(" + " | ".join(signal_names(12)) + ")", False),
        ("O[40,50] a", False),
    ],
)
def test_a_formula_is_listed_while_that_is_quick(formula, listed):
    compiled = compile_specification(Formula(formula))
    assert (compiled.decomposition is not None, compiled.model.signals is None) == (listed, listed)
    assert rncproof.check(compiled, spec=Formula(formula)).verdict == "proved"


def test_the_certificate_is_linear_in_a_window():
    small, large = (
        len(compile_specification(Rules(f"r: a S[{n},{2 * n}] b")).certificate) for n in (10, 100)
    )
    assert large < 12 * small


GUARDS = """digraph { I [style=invis]; I -> 1; 0 [peripheries=2]; 0 -> 0 [label="1"]
    1 -> 0 [label="key & !goal"]; 1 -> 1 [label="goal | !key"] }"""


@pytest.mark.parametrize("signals", [None, "goal key", "key spare goal"])
def test_a_machine_with_guards_reads_the_signals_in_order(signals, tmp_path):
    spec = tmp_path / "guards.dot"
    spec.write_text(GUARDS, encoding="utf-8")
    compiled = compile_specification(spec, signals=signals)
    model, names = compiled.model, tuple((signals or "key goal").split())
    assert model.inputs == names
    assert model.midpoint("{key}") == tuple(name == "key" for name in names)
    assert [rncproof.run(model, word) for word in ("{goal,key}", "{key} {}")] == ["0", "1"]
    assert rncproof.check(compiled, model=model, spec=spec).verdict == "proved"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signals": "a"}, "lack"),
        ({"signals": "a b a"}, "given twice"),
        ({"signals": "a,b"}, "has a comma"),
        ({"signals": {"a", "b"}}, "the order matters"),
    ],
)
def test_bad_signals_are_refused(options, message):
    with pytest.raises(rncproof.InputError, match=message):
        compile_specification(Rules("r: a S b"), **options)


def test_the_time_limit_stops_it_and_nothing_is_written(monkeypatch, tmp_path):
    stages = []
    monkeypatch.setattr("rncproof.time_limit._LEAST_GRACE", 0)
    with pytest.raises(rncproof.UndecidedError, match="--timeout"):
        compile_specification(
            Rules("r: a S b"), output=tmp_path / "m.json", timeout=0, progress=stages.append
        )
    assert (stages[0], list(tmp_path.iterdir())) == ("reading the specification", [])


def test_a_weight_that_matters_breaks_the_proof_itself():
    compiled = compile_specification(Rules("r: a S b"))
    document = json.loads(compiled.certificate)
    neuron = next(unit for unit in document["model"]["step"] if unit["name"] == "x1'")
    neuron["weights"]["x1"] = "0.9"
    with pytest.raises(rncproof.InvalidCertificateError) as caught:
        rncproof.check(json.dumps(document).encode())
    assert caught.value.rule == "step"


def test_any_other_weight_breaks_the_binding():
    compiled = compile_specification(Rules("r: a S b"))
    *others, last = compiled.model.step
    nudged = replace(last, weights={**last.weights, "x1": Fraction(4001, 1000)})
    with pytest.raises(rncproof.InvalidCertificateError, match="binding"):
        rncproof.check(compiled, model=replace(compiled.model, step=(*others, nudged)))
