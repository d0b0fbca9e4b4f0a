"""Environments from JSON, Python and PRISM, and the traces that refute a policy in them."""

# ruff: noqa: F811

import json
import re
from pathlib import Path

import pytest

import rncproof
from rncproof import Environment, Formula, InputError, InvalidCertificateError, Prism
from rncproof.api.requirements import Requirements
from tests.cli.conftest import ROOT, cli  # noqa: F401

CORRIDOR = ROOT / "tests/data/specifications/corridor.prism"
MAZE = {
    "format": "rncproof-environment/1",
    "initial": ["sign left", "sign right"],
    "bad": ["pit"],
    "observation": {
        "sign left": "0",
        "sign right": "1",
        "hall left": "2",
        "hall right": "2",
        "fork left": "3",
        "fork right": "3",
    },
    "next": {
        "sign left": {"on": ["hall left"]},
        "sign right": {"on": ["hall right"]},
        "hall left": {"on": ["hall left", "fork left"]},
        "hall right": {"on": ["hall right", "fork right"]},
        "fork left": {"left": ["pit"], "right": ["goal"]},
        "fork right": {"left": ["goal"], "right": ["pit"]},
    },
}


def policy(memory):
    """It keeps the sign for ever if `memory` is above 1, and otherwise drifts to the left."""
    return {
        "format": "rncproof-model/1",
        "inputs": ["sign", "fork"],
        "alphabet": {"0": [4, 0], "1": [-4, 0], "2": [0, 0], "3": [0, 1]},
        "state": {"x": 0, "f": 0},
        "step": [
            {"name": "x'", "activation": "tanh", "weights": {"x": memory, "sign": 1}},
            {"name": "f'", "activation": "tanh", "weights": {"fork": 4}},
        ],
        "readout": [
            {"name": "on", "bias": 2, "weights": {"f": -4}},
            {"name": "left", "bias": "0.1", "weights": {"x": -1}},
            {"name": "right", "weights": {"x": 1}},
        ],
        "output": {"argmax": {name: name for name in ("on", "left", "right")}},
    }


def machine(env, **asked):
    model = rncproof.load_model(policy(2))
    return Requirements(env=env, **asked).for_model(model, (), False).machine


def changed(old, new, count=1):
    assert old in json.dumps(MAZE)
    return json.loads(json.dumps(MAZE).replace(old, new, count))


def as_functions(**changes):
    functions = {
        "initial": MAZE["initial"],
        "actions": ["right", "left", "on"],
        "observation": MAZE["observation"].get,
        "next": lambda state, action: MAZE["next"][state].get(action),
        "bad": lambda state: state == "pit",
    }
    return Environment(**functions | changes)


def test_a_proof_binds_to_its_environment_alone():
    proof = rncproof.certify(policy(2), env=MAZE, noise=0.01)
    assert proof and 'ends well in "goal"' in str(proof)
    assert rncproof.check(proof, model=policy(2), env=as_functions())
    with pytest.raises(InvalidCertificateError):
        rncproof.check(proof, env=changed('"right": ["goal"]', '"right": ["goal", "sign left"]'))


def test_a_counterexample_is_a_trace_in_text_and_json(cli):
    for name, document in (("p.json", policy("0.5")), ("maze.json", MAZE)):
        Path(name).write_text(json.dumps(document))
    ran = cli("certify p.json --env maze.json")
    assert ran.code == 1 and re.search(r"fork left +3 +left\n.*bad state \"pit\"", ran.out)
    trace = cli("certify p.json --env maze.json --json").json["trace"]
    moves = [(step["state"], step["letter"], step["action"]) for step in trace["steps"]]
    assert moves == [("sign left", "0", "on"), ("hall left", "2", "on"), ("fork left", "3", "left")]
    assert trace["steps"][1]["times"] >= 3 and (trace["allowed"], trace["bad"]) == (
        ["right"],
        "pit",
    )


def test_an_assumption_or_a_length_bounds_the_runs():
    assert rncproof.certify(policy("0.5"), env=MAZE, assume=Formula('H !("2" & Y "2" & Y Y "2")'))
    assert rncproof.certify(policy("0.5"), env=MAZE, max_length=4)
    with pytest.raises(InputError, match=r'admits "2 3", but not each beginning'):
        machine(MAZE, assume=rncproof.Regex("23"))


def test_a_proof_under_an_assumption_is_none_about_the_whole_environment():
    proof = rncproof.certify(policy("0.5"), env=MAZE, assume=Formula('H !("2" & Y "2")'))
    for weaker in ({}, {"env": MAZE}):
        with pytest.raises(InvalidCertificateError):
            rncproof.check(proof, **weaker)


def test_no_order_in_the_file_matters():
    def backwards(value):
        if isinstance(value, dict):
            return {key: backwards(value[key]) for key in reversed(value)}
        return value[::-1] if isinstance(value, list) else value

    assert machine(backwards(MAZE)) == machine(MAZE) == machine(as_functions())
    assert machine(changed('"0"', "0")) == machine(MAZE)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (changed('"left": ["pit"]', '"lfet": ["pit"]'), 'the model has no label "lfet"'),
        (changed('"0"', '"O"'), 'no letter for the observation "O"'),
        (changed('"left": ["pit"]', '"left": ["Pit"]'), 'did you mean "pit"?'),
        (changed('"bad": ["pit"]', '"bad": ["pits"]'), 'did you mean "pits"?'),
        (changed('"fork left"]', '"frok left"]'), 'did you mean "fork left"?'),
        # The state that was meant is entered from elsewhere, too.
        (changed('"left": ["pit"]', '"left": ["pti"]'), 'did you mean "pit"?'),
        (changed('["hall left"]', '["hall lefft"]'), 'did you mean "hall left"?'),
        (changed('["hall left"]', '["hal left"]'), 'did you mean "hall left"?'),
        (changed('["hall left"]', '["hall_lwft"]'), 'did you mean "hall left"?'),
        (changed('"bad": ["pit"]', '"bad": ["hole"]'), 'no run reaches "hole"'),
        (changed('"bad": ["pit"]', '"bad": ["pit", "own goal"]'), '"goal" has no observation'),
        (changed('"left": ["pit"]', '"left": ["hole"]'), '"hole" has no observation'),
        (changed('["hall left"]', '["corridor"]'), 'no run reaches "fork left", "hall left"'),
        (as_functions(bad=lambda state: state == "Pit"), "no bad state is in reach"),
        (changed('"left": ["pit"]', '"left": ["hole"]') | {"end": ["goal"]}, '"hole" has no obs'),
        (changed('"fork left": "3"', '"frok left": "3"'), "has an observation, but no actions"),
        (changed('"fork left": "3", ', ""), "has actions, but no observation"),
        (changed('["hall left"]', "[]"), "there is no successor"),
        (changed('["hall left"]', '"hall left"'), 'next["sign left"]["on"]: expected a list'),
        (MAZE | {"next": {1: {}, "1": {}}}, "the same as text"),
        (MAZE | {"initial": []}, "there is no initial state"),
        (MAZE | {"initial": ["pit"]}, 'the initial state "pit" is bad'),
        (MAZE | {"initial": ["sign left", "sign"]}, 'the state "sign" has no observation'),
        (MAZE | {"end": ["pit"]}, "is bad or has an observation"),
        (MAZE | {"observations": {}}, "unknown key 'observations'"),
        (as_functions(next=lambda state, _: [state]), "nothing to prove"),
        (as_functions(actions=["on", "Left"]), 'the model has no label "Left"'),
    ],
)
def test_a_slip_or_an_empty_claim_is_refused(env, message):
    with pytest.raises(InputError, match=re.escape(message)):
        machine(env)


@pytest.mark.parametrize(
    ("end", "bad"),
    [("safe", "unsafe"), ("goal", "gold"), ("s1", "s2"), ("roomA", "roomB"), ("1", "-1")],
)
def test_an_end_may_be_named_much_like_another_state(end, bad):
    listed = MAZE if end == "goal" else MAZE | {"end": ["goal"]}
    renamed = json.loads(json.dumps(listed).replace("goal", end).replace("pit", bad))
    assert {end, bad} <= set(machine(renamed).names)


def test_no_single_slip_in_a_name_passes_for_an_end():
    text = json.dumps(MAZE)
    for name in re.finditer(r"(?:sign|hall|fork) \w+|pit", text):
        with pytest.raises(InputError):
            machine(json.loads(f"{text[: name.start()]}elsewhere{text[name.end() :]}"))


def test_the_same_slip_in_two_states_is_no_end():
    assert rncproof.certify(policy(2), env=changed('["goal"]', '["pit"]', 2)).verdict == "refuted"
    with pytest.raises(InputError, match='"hole" has no observation'):
        rncproof.certify(policy(2), env=changed('["goal"]', '["hole"]', 2))


def test_a_forgotten_state_is_no_end_if_its_namesakes_are_none():
    text = json.dumps(MAZE).replace("pit", "terminal 1").replace("goal", "terminal 2")
    with pytest.raises(InputError, match='"terminal 2" has no observation'):
        machine(json.loads(text))


def test_an_end_is_named_goal_or_listed():
    once = changed('"left": ["goal"]', '"left": ["goal 2"]')
    assert {"goal", "goal 2"} <= set(machine(once).names)
    listed = changed('"left": ["goal"]', '"left": ["home"]') | {"end": ["goal", "home"]}
    assert "home" in machine(listed).names


def test_a_length_that_leaves_nothing_to_ask_is_refused():
    anywhere = {action: ["hall left"] for action in ("on", "left", "right")}
    maze = MAZE | {"initial": ["sign left"], "next": MAZE["next"] | {"sign left": anywhere}}
    every_label = rncproof.Moore(
        "0123", 0, [[1] * 4, [2] * 4, [2] * 4], [None, list(anywhere), "on"]
    )
    for asked in ({"env": maze}, {"spec": every_label}):
        with pytest.raises(InputError, match="nothing is asked of any word within"):
            rncproof.certify(policy(2), max_length=1, **asked)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"next": lambda *_: (0, 1)}, "write one state as [state]"),
        ({"next": lambda *_: frozenset({"key"})}, "write one state as [state]"),
        ({"next": lambda *_: {"goal": 1.0, "pit": 0.0}}, "expected a list of states"),
        ({"actions": {"left": 0, "right": 1}}, "actions: expected a list"),
        ({"actions": 3}, "actions: expected a list"),
        ({"observation": MAZE["observation"]}, "observation: expected a function"),
        ({"bad": ["pit"]}, "bad: expected a function"),
        ({"actions": [1, "1"]}, "two actions are both written 1"),
        ({"initial": [[0]]}, "not hashable"),
        ({"initial": [1, "1"]}, "two different states are both written 1"),
        ({"initial": [0], "observation": str, "next": lambda n, _: [n + 1]}, "too large"),
    ],
)
def test_functions_that_could_be_misread_are_refused(changes, message, monkeypatch):
    monkeypatch.setattr("rncproof.automata.environment.MAX_STATES", 100)
    with pytest.raises(InputError, match=re.escape(message)):
        as_functions(**changes)


def test_the_command_line_takes_functions_from_a_file(cli):
    Path("p.json").write_text(json.dumps(policy(2)))
    Path("world.py").write_text(f"from {__name__} import as_functions as maze\n")
    assert cli("certify p.json --env world.py:maze").code == 0
    assert cli("certify p.json --env world.py:mace").is_refusal("mace", "maze")


def test_a_prism_pomdp(cli):
    pytest.importorskip("stormpy")
    Path("p.json").write_text(json.dumps(policy(2)))
    ran = cli(f"certify p.json --env {CORRIDOR} --avoid fell --constants N=3")
    assert ran.code == 0 and "probabilities are read as possibilities" in " ".join(ran.out.split())
    trace = rncproof.certify(policy("0.5"), env=Prism(CORRIDOR, "fell", "N=3")).trace
    assert (trace.steps[0].state, trace.bad) == ("{pit=0,x=0}", "{pit=0,x=4}")
    assert cli(f"certify p.json --env {CORRIDOR}").is_refusal("--avoid", '"fell"')
    assert cli(f"certify p.json --env {CORRIDOR} --avoid fell").is_refusal("--constants N=")


def test_each_observable_of_a_pomdp_has_its_own_value(tmp_path):
    pytest.importorskip("stormpy")
    more = 'observable "near" = x>=2; // observable "no" = 0;\nobservable "left" =\n N-x;\nmodule '
    (tmp_path / "m.prism").write_text(CORRIDOR.read_text().replace("module ", more))
    letters = Prism(tmp_path / "m.prism", "fell", "N=3").environment().observation
    assert letters["{pit=1,x=0}"] == "{left=3,o=1}"
    assert letters["{pit=0,x=3}"] == "{left=0,near,o=3}"


@pytest.mark.parametrize(
    ("term", "value"),
    [
        ("mod(x-4, max(1,2))", 0),
        ("func(mod, mod(x-3, 4)-3, 2)", 0),
        ("floor((x+7)/2/2*3)", 5),
        ("pow(-1, x)", 1),
        ("func(pow, -(x+3), pow(2, x+1))", 9),
        ("floor(8*pow(2, -x-1))", 4),
        ("x>0 ? pow(2, x-1) : pow(2, N)", 8),
    ],
)
def test_a_pomdp_computes_as_prism_does(term, value, tmp_path):
    pytest.importorskip("stormpy")
    more = f'observable "z" = {term}; module '
    (tmp_path / "m.prism").write_text(CORRIDOR.read_text().replace("module ", more))
    letters = Prism(tmp_path / "m.prism", "fell", "N=3").environment().observation
    assert letters["{pit=0,x=0}"] == f"{{o=0,z={value}}}"


def test_a_run_ends_where_a_pomdp_only_makes_its_own_moves(tmp_path):
    pytest.importorskip("stormpy")
    circling = CORRIDOR.read_text().replace("[done] x>N -> true", "[] x>N -> (pit'=1-pit)")
    (tmp_path / "m.prism").write_text(circling)
    assert rncproof.certify(policy(2), env=Prism(tmp_path / "m.prism", "fell", "N=3"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[left]", "[lfet]", 'the model has no label "lfet"'),
        ("[left]", "[]", "some commands have an action and some have none"),
        ("pit : [0..1];", "pit : [0..1]", "Parsing error at 10"),
        (
            "label",
            "module c t : [0..999999999]; [on] true -> (t'=t+1); endmodule label",
            "too large",
        ),
        ("(x'=1)", "(x'=9)", "out-of-bounds"),
        ("label", 'observable "z" = x/2; label', '"z" = x/2; label "fell" = x=N+1; ^ If a div'),
        ("label", 'formula f = x/2; observable "z" = f; label', "write floor(a/b)"),
        ("(x'=1)", "(x'=N/2)", "write floor(a/b)"),
        ("(x'=1)", "(x'=N%2)", "write mod(a, b)"),
        ("(x'=1)", "(x'=1^x)", "write pow(a, b)"),
        ("(x'=1)", "(x'=pow(2, x-1))", "write floor(pow(a, b))"),
        ("(x'=1)", "(x'=max(0, 1-pow(2, -1)))", "write floor(pow(a, b))"),
        ("label", 'const int k = pow(2, -N); observable "z" = k; label', "floor(pow(a, b))"),
        ("const int N;", "const int N; const int x = 1;", "m.prism: Parsing error: Duplicate"),
        ("label", 'observable "z" = x; observable "z" = 0; label', '"z" is defined more than once'),
    ],
)
def test_a_faulty_pomdp_is_refused(old, new, message, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("rncproof.automata.environment.MAX_STATES", 100)
    pytest.importorskip("stormpy")
    (tmp_path / "m.prism").write_text(CORRIDOR.read_text().replace(old, new))
    with pytest.raises(InputError, match=re.escape(message)) as refusal:
        machine(Prism(tmp_path / "m.prism", "fell", "N=3"))
    assert not capfd.readouterr().out and "model.prism" not in str(refusal.value)
