"""Proving and refuting models with signals that come without a certificate."""

import random
from dataclasses import replace
from fractions import Fraction

import pytest

import rncproof
from benchmarks.monitor_rules import random_rules, rules_file, signal_names
from rncproof import Formula, Rules, certify, compile_specification
from rncproof.network.model import Model, Thresholds, Unit
from rncproof.network.signals import SignalAlphabet

RULES = rules_file(random_rules(0, 8, 20, longest=5))


@pytest.fixture(scope="module")
def monitor():
    return compile_specification(Rules(RULES), signals=signal_names(20)).model


def test_a_monitor_with_disturbed_weights_is_proved(monitor):
    rng = random.Random(0)

    def disturbed(unit):
        scale = {x: Fraction(rng.randint(998, 1002), 1000) for x in unit.weights}
        return replace(unit, weights={x: w * scale[x] for x, w in unit.weights.items()})

    model = replace(monitor, step=tuple(map(disturbed, monitor.step)))
    result = certify(model, Rules(RULES), noise=0.05, float32=True)
    assert (result.verdict, result.theorem.rules) == ("proved", 8)
    theorem = rncproof.check(result, model=model, spec=Rules(RULES), noise=0.05, float32=True)
    assert theorem.verdict == "proved"


def test_constant_rules_are_tied_too():
    rules = Rules("a: true\nb: false\nc: Y true\nd: p | !p\ne: Y Y true & p\nf: Y p & !Y p")
    result = certify(compile_specification(rules).model, rules, float32=True)
    assert (result.verdict, result.theorem.rules) == ("proved", 6)


def test_a_changed_rule_is_refuted_by_name(monitor):
    changed = Rules(RULES.replace("r3: ", "r3: s19 | "))
    result = certify(monitor, changed)
    assert result.verdict == "refuted" and "r3" in result.notes[0]
    assert rncproof.run(monitor, result.words[0]) != result.theorem.expected
    assert rncproof.check(result, model=monitor, spec=changed).verdict == "refuted"
    for report in (rncproof.text_report(result), rncproof.html_report(result)):
        assert "r3" in report and "r2" not in report
    assert "r3" in result._repr_html_()
    with pytest.raises(rncproof.InvalidCertificateError, match="binding"):
        rncproof.check(result, spec=Rules(RULES))


def test_a_fault_that_random_words_miss_is_unknown():
    """The rules differ only where 40 signals have one pattern."""
    pattern = " & ".join(f"{'!' * (i % 2)}s{i}" for i in range(40))
    model = compile_specification(Rules("r: O s0"), signals=signal_names(40)).model
    result = certify(model, Rules(f"r: O s0 & !({pattern})"), timeout=0.2)
    assert result.verdict == "unknown"


def alarm(sign):
    """One neuron, which is on (or off, for the sign −1) from an alarm until a reset."""
    weights = {"x": Fraction(3), "alarm": Fraction(12 * sign), "reset": Fraction(-6 * sign)}
    labels = ("0", "1")[::sign]
    return Model(
        ("alarm", "reset"),
        SignalAlphabet(["alarm", "reset"]),
        {"x": Fraction(-sign)},
        (Unit("x'", "tanh", (), weights),),
        (),
        Thresholds("x", (Fraction(0),), labels),
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_the_most_noise_of_one_neuron(sign):
    result = certify(alarm(sign), Formula("!reset S alarm"), noise="max")
    assert result.theorem.latches == 1
    assert 0.3 < result.theorem.noise < 0.5
    assert "pivot" in rncproof.text_report(result)


def test_few_signals_are_listed_where_ties_do_not_apply():
    result = certify(alarm(1), Formula("!reset S alarm"), require_cascade=True)
    assert (result.verdict, result.theorem.cascade_states) == ("proved", 2)
    assert certify(alarm(1)).theorem.states == 2


def test_a_proof_with_ties_binds_to_an_automaton():
    result = certify(alarm(1), Formula("!reset S alarm"))
    right, wrong = (Formula(x).automaton(None, None) for x in ("!reset S alarm", "reset S alarm"))
    assert rncproof.check(result, spec=right).verdict == "proved"
    with pytest.raises(rncproof.InvalidCertificateError, match="binding"):
        rncproof.check(result, spec=wrong)


def test_too_few_bits_are_refused():
    with pytest.raises(rncproof.InputError, match="it needs 2 bits"):
        certify(alarm(1), Rules("a: alarm\nb: reset"))


def test_a_cascade_reads_both_signals_at_once():
    torch = pytest.importorskip("torch")
    from rncproof.torch import Cascade

    torch.manual_seed(0)
    layer, head = Cascade(2, 3, batch_first=True).eval(), torch.nn.Linear(3, 1)
    with torch.no_grad():
        head.bias.fill_(5)
    model = layer.to_model(head, signals="door move")
    result = certify(model, Formula("H !(door & move)"))
    assert (model.signals, result.verdict) == (("door", "move"), "refuted")
    assert [power.letter for power in result.words[0]] == ["{door,move}"]
