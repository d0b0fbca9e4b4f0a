import json
from pathlib import Path

import pytest

from rncproof import FiniteWords, Formula, InputError, Moore, RewardMachine, load_specification
from rncproof.api.specifications import read_specification
from rncproof.automata.algebra import difference
from rncproof.cli import main

DATA = Path(__file__).parents[1] / "data" / "specifications"
HOA = (DATA / "eventually.hoa").read_text()
REWARDS = (DATA / "reward-machine.txt").read_text()
JFLAP = (DATA / "all-a.jff").read_text()


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "spec").write_text(text, "utf-8")
        return tmp_path / "spec"

    return save


def means(machine, formula):
    return difference(machine, load_specification(Formula(formula))) is None


def test_hoa_is_read_over_finite_words_only_on_request(capsys):
    command = ["analyse", "--json", "--spec", str(DATA / "eventually.hoa")]
    assert main([*command, "--finite-words"]) == 0
    assert json.loads(capsys.readouterr().out)["letters"] == ["{}", "{goal}"]
    assert main(command) == 2
    assert "say --finite-words" in "".join(capsys.readouterr())
    assert main(["analyse", "--formula", "a", "--finite-words"]) == 2
    with pytest.raises(InputError, match="applies only to HOA"):
        load_specification(FiniteWords(DATA / "all-a.jff"))


@pytest.mark.parametrize(
    ("old", "new", "formula"),
    [
        ("", "", "O goal"),
        ("\n", " /* a /* nested */ comment */ ", "O goal"),
        ("[!0] 0\n[0] 1", "0 1", "O goal"),
        ("State: 1 {0}\n[t] 1", 'State: [t] 1 "end /*" {0}\n1', "O goal"),
        ("--BODY--\nState: 0\n[!0]", "Alias: @g 0\n--BODY--\nState: 0\n[!(@g | f)]", "O goal"),
        ("States: 2", 'tool: "x" "1"\nacc-name: Buchi\nproperties: state-acc', "O goal"),
        ("[t] 1", "[0] 1", "O goal & H(Y goal -> goal)"),
        ("1 Inf(0)", "1 t", "goal | !goal"),
    ],
)
def test_ways_to_write_hoa(saved, old, new, formula):
    assert means(load_specification(FiniteWords(saved(HOA.replace(old, new)))), formula)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[!0] 0", "[t] 0", r'line 9: .*nondeterministic.*"\{goal\}" on line 8'),
        ("Start: 0", "Start: 0\nStart: 1", "line 4: a second start"),
        ("[0] 1", "[0] 0&1", "line 9: .*alternating"),
        ("[t] 1", "[t] 1 {0}", "line 11: an edge accepts"),
        ("Inf(0)", "Fin(0)", "line 5: .*no meaning on finite words"),
        ("Inf(0)", "Inf(!0)", "no meaning on finite words"),
        ("[0] 1", "[1] 1", "defines 1"),
        ("[0] 1", "[0] 2", "no state 2"),
        ("{0}", "{1}", "line 10: there is no mark 1"),
        ("[0] 1", "1", "all its edges"),
        ("AP: 1", "AP: 2", "that many"),
        ("AP:", "Colour: 1 AP:", "Colour: is not understood"),
        ("--END--", "--END--\n" + HOA, "second automaton"),
        ("--END--", "", "ends too early"),
        (
            "--BODY--",
            "Alias: @0 0 " + "".join(f"Alias: @{i + 1} @{i}&@{i} " for i in range(40)) + "--BODY--",
            "too large",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_hoa_that_is_refused(saved, old, new, message):
    with pytest.raises(InputError, match=message):
        load_specification(FiniteWords(saved(HOA.replace(old, new))))


def test_a_reward_machine_outputs_its_last_reward(saved):
    machine = load_specification(DATA / "reward-machine.txt")
    words = [[], ["{}"], ["{}", "{k}"], ["{k}", "{}"]]
    assert [machine.output_on(word) for word in words] == [None, "0", "1", None]

    text = "0\n[]\n(0,1,'z',ConstantRewardFunction(-0.50))\n(0,0,'a',ConstantRewardFunction(2.0))\n"
    path = saved(text + '(1, 1, "True", ConstantRewardFunction(7))  # for ever')
    assert read_specification(path).atoms == ("z", "a")
    machine = load_specification(path)
    words = [["{a,z}"], ["{a}"], ["{}"], ["{}", "{z}"], ["{z}", "{}"]]
    assert [machine.output_on(word) for word in words] == ["-0.5", "2", "0", None, "7"]


@pytest.mark.parametrize(
    ("last_edge", "letter", "written", "library"),
    [
        # Where no guard holds, the library pays for the edge to a terminal state.
        ("", "{x}", "0", "1"),
        # Its last edge to any terminal state replaces the earlier ones.
        ("(0,2,'x',ConstantRewardFunction(-1))", "{g}", "1", "-1"),
    ],
)
def test_a_reward_machine_with_two_meanings_needs_a_choice(
    saved, last_edge, letter, written, library
):
    edges = "(0,0,'!g&!x',ConstantRewardFunction(0))\n(0,1,'g&!x',ConstantRewardFunction(1))"
    path = saved(f"0\n[1,2]\n{edges}\n{last_edge}")
    with pytest.raises(InputError, match=f"after {letter} its reward is {written} as written, but"):
        load_specification(path)
    for reading, reward in (("written", written), ("library", library)):
        assert load_specification(RewardMachine(path, reading)).output_on([letter]) == reward


def test_guards_are_read_over_the_letters_of_a_model():
    guarded = read_specification(FiniteWords(DATA / "eventually.hoa"))
    assert guarded.automaton(["goal", "wall", "pad"], ["pad"]) == Moore(
        ("goal", "wall", "pad"), 0, ((1, 0, 0), (1, 1, 1)), ("0", "1")
    )
    assert guarded.automaton(["{goal,key}", "{key}"]).next == ((1, 0), (1, 1))
    # These do not fit, which the comparison with the model then reports.
    assert guarded.automaton(["{}", "{goal}", "pad"]).letters == ("{}", "{goal}")
    assert guarded.automaton(["gaol", "wall"]).letters == ("{}", "{goal}")


def test_jflap_automata(saved):
    assert load_specification(DATA / "all-a.jff") == Moore(("a",), 0, ((0,),), ("1",))
    assert load_specification(saved(JFLAP.replace(">a<", ">[0-2]<"))).letters == ("0", "1", "2")
    moore = JFLAP.replace(">fa<", ">moore<").replace("<final/>", "<output>x</output>")
    assert load_specification(saved(moore)).output == ("x",)
    mealy = JFLAP.replace(">fa<", ">mealy<").replace("</read>", "</read><transout>y</transout>")
    assert load_specification(saved(mealy)).output == (None, "y")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (REWARDS.replace("Function(1)", "Function(exit())"), "line 4: only a ConstantReward"),
        (REWARDS.replace("ConstantRewardFunction(1)", "RewardControl()"), "RewardControl"),
        (REWARDS.replace("'k'", "'(k|j)&i'"), "line 4: .*disjunctive normal form"),
        (REWARDS + "import os", "line 5: expected an edge"),
        (JFLAP.replace(">fa<", ">pda<"), "pushdown"),
        (JFLAP.replace("<read>a</read>", "<read/>"), "reads nothing"),
        (JFLAP.replace(">a<", ">λ<"), "reads nothing"),
        (JFLAP.replace(">a<", ">[2-0]<"), "not one letter"),
        (JFLAP.replace(">a<", ">a,b<"), "not one letter"),
        (JFLAP.replace("<initial/>", ""), "must be initial"),
        (JFLAP.replace("<to>0", "<to>1"), "no state has the id"),
        (JFLAP[:-20], "not valid XML"),
        ("never { /* F a */\nT0_init:\n}", "never claim"),
        ("DRA v2 explicit\nStates: 2", "ltl2dstar"),
        ("2 1\n0 1 -1\n1 p0\n-1\n1 0 0 -1\n1 t\n-1\n", "LBTT"),
        ("[0]\na,[0]->[1]\n[1]", "RABIT"),
        ("Ops a:1 x:0\n\nAutomaton A\nStates q", "Timbuk"),
        ("# made by hand\n@NFA-explicit\n%Initial q", "Mata"),
        ('des (0, 1, 1)\n(0, "a", 0)', "Aldebaran"),
        ("stateDiagram-v2\n[*] --> a", "Mermaid"),
        ('<?xml version="1.0"?>\n<graphml/>', "GraphML"),
    ],
    ids=lambda text: text[:20],
)
def test_other_files_that_are_refused(saved, text, message):
    with pytest.raises(InputError, match=f"spec: .*{message}"):
        load_specification(saved(text))
