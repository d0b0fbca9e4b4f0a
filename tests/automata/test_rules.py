import random
import re

import pytest

from rncproof import InputError, Regex, load_specification
from rncproof.api.specifications import Rules, read_specification
from rncproof.automata.formula import parse_formula, parse_rules
from rncproof.automata.letters import set_letter
from rncproof.automata.monitors import formula_circuit

RULES = """\
# The lift.
safe: H !(door & move)   # never both

door shut: move -> H[0,2] !door // for three steps
"1: #called": O[1,2] "call#"
"""


def reelay_formula(rng, depth):
    if depth == 0:
        return rng.choice(["{p}", "{q}", "{p: false}", "{p, q}"])
    low = rng.randint(0, 2)
    high = max(1, low + rng.randint(0, 2))
    window = rng.choice(["", f"[{low}:{high}]", f"[{low}:{high}]", f"[:{high}]", f"[{low}:]"])
    f, g = reelay_formula(rng, depth - 1), reelay_formula(rng, rng.randrange(depth))
    if rng.random() < 0.5:
        return f"{rng.choice(['not', 'pre', 'once' + window, 'historically' + window])}({f})"
    return f"({f}) {rng.choice(['and', 'or', 'implies', *['since' + window] * 3])} ({g})"


def test_every_step_agrees_with_reelay():
    reelay = pytest.importorskip("reelay")
    rng = random.Random(0)
    for _ in range(25):
        formulas = [reelay_formula(rng, 2), "{p} since[1:2] {q}"]
        machine = load_specification(Rules("\n".join(f"r{i}: {f}" for i, f in enumerate(formulas))))
        monitors = [reelay.discrete_timed_monitor(pattern=f, condense=False) for f in formulas]
        state = machine.initial
        for _ in range(60):
            signals = {"p": rng.random() < 0.7, "q": rng.random() < 0.4}
            state = machine.step(state, set_letter(filter(signals.get, signals)))
            expected = "".join(str(int(m.update(signals)["value"])) for m in monitors)
            assert machine.output[state] == expected, formulas


@pytest.mark.parametrize("name", ["lift.ltl", "lift.txt"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_file_has_one_bit_for_each_rule(tmp_path, name, end):
    (tmp_path / name).write_text(RULES, encoding="utf-8-sig", newline=end)
    rules = read_specification(tmp_path / name).tree
    assert [(rule.name, rule.formula, rule.line) for rule in rules] == [
        ("safe", parse_formula("H !(door & move)"), 2),
        ("door shut", parse_formula("move -> H[0,2] !door"), 4),
        ("1: #called", parse_formula('O[1,2] "call#"'), 5),
    ]
    machine = load_specification(tmp_path / name)
    word = ["{call#,door}", "{move}", "{door,move}", "{}"]
    labels = [machine.output_on(word[:n]) for n in range(5)]
    assert labels == ["110", "110", "101", "001", "010"]


def test_many_rules_need_no_automaton_and_share_their_parts():
    text = "\n".join(f"r{i}: s{i} -> O[0,1500] alarm" for i in range(100))
    circuit = formula_circuit([rule.formula for rule in read_specification(Rules(text)).tree])
    assert len(circuit.latches) == 1500 + 100
    assert circuit.signals[:3] == ("s0", "alarm", "s1")
    assert len(set(circuit.outputs)) == 100


def test_a_window_has_the_value_of_its_operator_on_the_empty_word():
    formulas = map(parse_formula, ["O[0,2] !a", "H[0,2] a", "a S[0,0] !b"])
    circuit = formula_circuit(list(formulas))
    assert circuit.read(circuit.start) == [0, -1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: p\n\nb: p &\n", "line 3: column 7: the text ends too early"),
        ("a: p\na: q", 'line 2: the name "a" is taken by line 1'),
        ("a: p\n  & q", "line 2: expected `name: formula`"),
        ("O[1:2] p", "line 1: expected `name: formula`"),
        ("a: # to do", 'line 1: the rule "a" has no formula'),
        ("# a: p", "there is no rule"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=f"^r.ltl: {re.escape(message)}"):
        parse_rules(text, "r.ltl")


@pytest.mark.parametrize("spec", [Rules("r: Y a", "a b"), Regex(".*a.", "a b")])
def test_several_identities_are_all_skipped(spec):
    machine = load_specification(spec, identity=["pad", "e"])
    assert machine.letters == ("a", "b", "pad", "e")
    assert machine.output_on(["a", "pad", "e", "b", "e", "pad"]) == "1"
