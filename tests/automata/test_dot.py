import random
from itertools import product

import pytest

from rncproof.api.specifications import own_machine, specification_over
from rncproof.automata.algebra import difference
from rncproof.automata.files import format_dot, parse_automaton, write_automaton
from rncproof.automata.moore import Moore
from rncproof.errors import InputError

ONCE = Moore(("a", "b"), 0, ((1, 0), (1, 1)), ("0", "1"))
START = "__start0 -> p; "
ACCEPT = "q [shape=doublecircle]; "
EDGES = "p -> q [label=a]; p -> p [label=b]; q -> q [label=a]; q -> q [label=b]; "


def read(body, header="digraph"):
    return own_machine(parse_automaton(f"{header} {{\n{body}\n}}", "m.dot"), (), "m.dot")


@pytest.mark.parametrize(
    "body",
    [
        START + ACCEPT + EDGES,
        "fake [style=invisible] p [root=true] fake -> p [style=bold] " + ACCEPT + EDGES,
        "p [root=true] " + ACCEPT + EDGES,
        '"1f-2e" [shape=point] "1f-2e" -> p [tooltip="->p"] ' + ACCEPT + EDGES,
        '"" [shape=none] "" -> p [label=start] q [peripheries=2] ' + EDGES,
        "NODE [shape=doublecircle]; q; node [shape=circle]; q; p; init -> p; " + EDGES,
        "{node [shape=doublecircle] q} " + START + EDGES,
        START + ACCEPT + 'p -> q [label=a] p -> p [label=b] q -> q [label="a, b"]',
        START + ACCEPT + r'p -> q [label=a] p -> p [label=b] q -> q [label="a,\nb"]',
        START + ACCEPT + "{p q} -> q [label=a] edge [label=b] p:n -> p:s:w; q -> q",
        START + ACCEPT + "p -> q -> q [label=<a>] subgraph s {edge [label=b] p -> p; q -> q}",
        START + ACCEPT + EDGES + "p -> q [style=invis] legend [shape=box]",
        START + ACCEPT + EDGES + "legend_1 [peripheries=2] k [label=Legend, peripheries=2]",
        START + ACCEPT + EDGES + 'subgraph cluster_key {k [peripheries=2] r [label="name|output"]}',
        START + ACCEPT + EDGES + "{label=Legend; {k [peripheries=2]} k -> r [style=invis]}",
        START + ACCEPT + EDGES + "p [label=<q<sub>0</sub>>]",
        START + ACCEPT + EDGES + 'title [shape=plaintext, label="a/b?"]',
        START + ACCEPT + EDGES + "p [accepting=false, initial=true] q [accepting=true]",
        START + ACCEPT + EDGES + "p [fontweight=bold, rank=source]",
        "node [rankdir=LR] " + START + ACCEPT + EDGES + 'p [texlbl="$p$", _draw_="c 7"]',
        "node [shape=doublecircle] q; start -> p; p [shape=circle]" + EDGES,
        START + ACCEPT + EDGES + "P -> q [label=a]",
        START + ACCEPT + "/* p -> p [label=a] */ // }\n# 1\r" + EDGES,
        START + '"q" [shape="double" + "cir\\\ncle"][color=red;]' + EDGES,
        START + 'p [label="p|0"] q [label="{ q | 1 }"]' + EDGES,
        START + 'p [label="0 / 0"] q [label="1/1"]' + EDGES,
        START + "q [shape=doublecircle, peripheries=2.0]" + EDGES,
        START + 'q [peripheries=" +02"] p [shape=doublecircle, peripheries=1.9]' + EDGES,
        "p [root=1] q [root=no] " + ACCEPT + EDGES,
        "subgraph s {p} node [shape=doublecircle] subgraph s {q} " + START + EDGES,
        "subgraph A {subgraph f {node [shape=doublecircle] q}} {subgraph f {p}} " + START + EDGES,
        "subgraph s {node [shape=doublecircle]} p; subgraph s {q} " + START + EDGES,
        START + ACCEPT + "p -> q [key=0, label=b] {p -> q [key=0, label=a]} p -> q [key=0] "
        "p -> p [key=0, label=b] edge [key=1] q -> q [label=a] q -> q [label=b]",
        START + ACCEPT + "subgraph s {p} subgraph s {{q}} -> q [label=a] "
        "p -> p [label=b, dir=back] q -> q [label=b]",
        START + ACCEPT + 'p -> q [label=<<font color="red"><b>a</b></font>>] '
        'p -> p [label=<\n b >] q -> q [label="a,b"]',
        r'start -> b; a [peripheries=2] edge [label="\H"] b -> {a b} a -> a a -> a [label=b]',
        r'start -> 0; node [label="s|\N"] 0 [label="s|\N"] 0 -> 1 [label=a] 0 -> 0 [label=b] '
        '1 -> 1 [label="a,b"]',
        r'node [shape=record] p [label="<f0> p|<f1> 0\l"] q [label="q|1\n"]' + START + EDGES,
        "start -> 4; -1.5 [shape=doublecircle] 4 -> 4 [label=b] 4 -> -1.5 [label=a] "
        '-1.5 -> -1.5 [label="a,b"]',
    ],
)
def test_ways_to_draw_one_language(body):
    assert difference(read(body), ONCE) is None


def test_a_missing_arc_rejects():
    machine = read("node [shape=doublecircle] " + START + "p -> q -> r [label=a]")
    assert [machine.output_on("a" * n) for n in range(5)] == ["1", "1", "1", "0", "0"]


@pytest.mark.parametrize(
    "states",
    ['p [label="?"]' + ACCEPT, 'p [label="p|?"]' + ACCEPT, 'p [label="p|?"] q [label="q|1"]'],
)
def test_a_question_mark_is_any_output(states):
    assert read(START + states + EDGES).output == (None, "1")


def test_mealy_machines_have_no_output_at_the_start():
    machine = read(START + 'p -> q [label="a/ x"] p -> p [label="b / ?"] q -> p [label="a/y, b/z"]')
    outputs = [machine.output_on(word) for word in ("", "a", "b", "aa", "ab", "aba")]
    assert outputs == [None, "x", None, "y", "z", "x"]


def test_guards_become_sets():
    machine = read(
        START + ACCEPT + 'p -> q [label="y & ~x | false"] p -> p [label="!(y & !x)"] '
        'q -> q [label="true"]'
    )
    assert machine.letters == ("{}", "{x}", "{y}", "{x,y}")
    assert [machine.output_on([letter]) for letter in machine.letters] == ["0", "0", "1", "0"]


@pytest.mark.parametrize(
    "label",
    ['"x&&!y"', '"x ∧ ¬y"', '"x∧y\u0305"', "<x &amp; !y>", '"x &and; &not;y"', '"x&!y&1|0|FALSE"'],
)
def test_spellings_of_a_guard(label):
    machine = read(START + ACCEPT + f"p -> q [label={label}] q -> q [label=1]")
    assert machine.letters == ("{}", "{x}", "{y}", "{x,y}")
    assert [machine.output_on([letter, "{y}"]) for letter in machine.letters] == list("0100")


@pytest.mark.parametrize("name", ["1", "true"])
def test_a_constant_that_is_also_a_letter_of_the_model(name):
    def over_letters(label):
        edges = f'p -> q [label="a | b"] q -> q [label="{label}"]'
        guarded = parse_automaton(f"digraph {{ {START} {ACCEPT} {edges} }}", "m.dot")
        return specification_over(("a", "b", name), guarded, (), "m.dot")

    with pytest.raises(InputError, match=f"m.dot: in a guard, {name} is a constant"):
        over_letters(name)
    assert [over_letters(rf"\"{name}\"").output_on(["a", x]) for x in ("a", name)] == ["0", "1"]
    assert over_letters("⊤").output_on("aa") == "1"


def test_a_shapeless_root_may_read_the_letter_start():
    machine = read("node [shape=none] p [root=true] q [peripheries=2] p -> q [label=start]")
    assert [machine.output_on(["start"] * n) for n in range(3)] == ["0", "1", "0"]


def test_declared_states_may_be_unreachable_or_alike():
    assert read(START + "p; q; Q [peripheries=2] p -> q [label=a] Q -> p [label=a]").size == 4
    assert read(START + ACCEPT + "P; p -> q [label=a] q -> P [label=a]").output_on("aa") == "0"


def test_a_strict_graph_may_repeat_an_edge():
    body = START + ACCEPT + 'p -> q p -> q [label=a] p -> p [label=b] q -> q [label="a,b"] q -> q'
    assert difference(read(body, "strict digraph"), ONCE) is None


def test_the_empty_language_as_ltlf2dfa_writes_it():
    body = "node [shape=doublecircle]; node [shape=circle]; init -> 1; 1 -> 1 [label=true]"
    assert read(body, "digraph MONA_DFA") == Moore(("{}",), 0, ((0,),), ("0",))


@pytest.mark.parametrize(
    ("label", "letters"),
    [
        ("{p,q},{p},{}", ("{p,q}", "{p}", "{}")),
        ("f(1, 2), [0,1]", ("f(1, 2)", "[0,1]")),
        ("(,),{,}", ("(", ")", "{", "}")),
        ("PING(1)[A,B], m.f(g(1,2),3)x", ("PING(1)[A,B]", "m.f(g(1,2),3)x")),
        ("[0,1),[1,2)", ("[0,1)", "[1,2)")),
        ("(1,(2,)1,)2", ("(1", "(2", ")1", ")2")),
        ("1", ("1",)),
        (r"\!a", ("!a",)),
        (",", (",",)),
        (r"a\,b,\"", ("a,b", '"')),
        ("!", ("!",)),
        ("true", ("true",)),
        ("&lt;s&gt;", ("<s>",)),
    ],
)
def test_letters_in_a_label(label, letters):
    assert read(START + ACCEPT + f'p -> q [label="{label}"]').letters == letters


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (START + ACCEPT + EDGES + "\np -> p [label=a]", "line 3: .*nondeterministic.*line 2"),
        (START + ACCEPT + 'p -> p [label="x | y"] p -> q [label=x]', "nondeterministic"),
        (START + 'p -> p [label="a/0"] p -> p [label="a/1"]', "nondeterministic"),
        (START + ACCEPT + 'p -> q [label="ε"]', "silent move"),
        (ACCEPT + EDGES, "no start state"),
        (START + ACCEPT + EDGES + "\n__start1 -> q", "line 3: .*second start"),
        (START + ACCEPT + "p -> q", "line 2: no edge has a label"),
        (START + ACCEPT + EDGES + "\nq -> p", "line 3: .*has no label"),
        (START + ACCEPT + r'p -> q [label="X\n1"]', "line 2: .*MONA"),
        (START + ACCEPT + 'p -> q [label="x & "] q -> q [label="x & y"]', "not a guard"),
        (START + ACCEPT + f'p -> q [label="{" & ".join("abcdefghijklm")}"]', "13 atoms"),
        (START + ACCEPT + 'p -> p [label=0] p -> q [label=1] q -> q [label="0|1"]', "with commas"),
        (START + ACCEPT + 'p -> q [label=1] p -> p [label="!1"]', "line 2: .*with commas"),
        (START + ACCEPT + 'p -> p [label="a | b"] p -> q [label=0]', '"0" is a guard'),
        (START + ACCEPT + 'p -> q [label="a | b"] q -> q [label="0|1"]', "with commas"),
        (START + EDGES + "\nQ [shape=doublecircle]", 'line 3: "Q" has no transitions.*mean "q"'),
        (START + EDGES + 'p [peripheries=2] q; "q " [peripheries=2]', 'did you mean "q"'),
        (START + EDGES + "p [peripheries=2] s1 [label=q, peripheries=2]", '"s1" has no trans'),
        (START + ACCEPT + EDGES + "p; q2 [peripheries=2]", '"q2" has no transitions'),
        (START + ACCEPT + EDGES + "p [shape=circle] P [shape=doublecircle]", 'mean "p"'),
        (START + ACCEPT + EDGES + "subgraph key {P [peripheries=2]}", 'mean "p"'),
        (START + ACCEPT + EDGES + "key [peripheries=2]", '"key" has no transitions'),
        (START + ACCEPT + EDGES + "subgraph key {q r [peripheries=2]}", '"r" has no transitions'),
        (START + ACCEPT + EDGES + 'label="key" {r [peripheries=2]}', '"r" has no transitions'),
        (START + EDGES + "legend [shape=doublecircle]", "no state accepts"),
        (START + ACCEPT + EDGES + "letters=verbatim; r [peripheries=2]", "no transitions"),
        ('node [label="s|0"] ' + START + EDGES + 'seen [label="s|1"]', '"seen" has no trans'),
        (START + EDGES + "node [shape=doublecircle] init -> p", '"init" has no transitions'),
        (
            START + ACCEPT + EDGES + "p -> ok [label=c] fine [peripheries=2] fine -> q [label=a]",
            '"ok" is never left; did you mean "fine"',
        ),
        (START + ACCEPT + EDGES + "p [periphery=2]", "periphery=.* means nothing"),
        (START + ACCEPT + EDGES + "p [accepting=true]", "accepting=.* means nothing"),
        (ACCEPT + "node [final=1] " + START + EDGES, '"p" has final='),
        (START + ACCEPT + EDGES + 'p [style="state, accepting"]', "write shape=doublecircle"),
        (START + ACCEPT + EDGES + "p [shape=doubelcircle]", "write shape=doublecircle"),
        (START + "p -> seen [label=a] sene [peripheries=2]", 'did you mean "seen"'),
        (START + ACCEPT + EDGES + 'P [label="?"]', 'did you mean "p"'),
        (START + EDGES + '"p,q" [shape=doublecircle]', '"p,q" has no transitions'),
        ("start -> P; " + ACCEPT + EDGES, '"P" has no transitions; did you mean "p"'),
        ("P [root=true] " + ACCEPT + EDGES, 'did you mean "p"'),
        (START + ACCEPT + "p -> q [label=a] q -> P [label=a]", '"P" is never left'),
        (START + ACCEPT + "p -> q [label=a] P -> p [label=b]", '"P" is never entered'),
        (START + ACCEPT + "p [shap=doublecircle]" + EDGES, "write shape=doublecircle"),
        (START + ACCEPT + "p [shape=dblcircle]" + EDGES, "write shape=doublecircle"),
        (START + ACCEPT + 'p -> q [label="a,,b"]', "empty letter"),
        (START + ACCEPT + "p -> q [label=<a<br/>b>]", "HTML"),
        (START + ACCEPT + "p -> q [label=a, dir=back]", "dir=back"),
        (START + ACCEPT + 'p -> q [label="a/0"]', "both the states and the edges"),
        (START + 'p [label="p|x"]\nq [label="q|y"] p -> q [label=a]', "line 3: .*Moore machine"),
        (START + 'p -> q [label="a/0"]', "Mealy machine"),
        (START + 'p -> p [label="a/0"] p -> p [label=b]', "one of each"),
        (START + 'p [label="p|x"]' + EDGES, '"q" has no output'),
        (START + 'p [label="p|x|y"]' + EDGES, "which part"),
        (START + ACCEPT + 'p [label="p|1"] q [label="q|0"]' + EDGES, "contradicts"),
        (START + EDGES, "no state accepts"),
        (START + "q [color=green]" + EDGES, "colour"),
        (START + "p [label=N] q [label=N]" + EDGES, "plain label"),
        (START + EDGES + "node [shape=doublecircle] q", "one circle"),
        (START + EDGES + "node [peripheries=2] q", "one circle"),
        (START + "q [peripheries=3]" + EDGES, "peripheries"),
        (START + ACCEPT + "p [shape=DoubleCircle]" + EDGES, "write shape=doublecircle"),
        (START + ACCEPT + "p -> q [label=a, style=invis]", "invisible"),
        (START + ACCEPT + "p -> q [label=a, dir=none]", "dir=none"),
        ("start -> p [dir=back]" + ACCEPT + EDGES, "dir=back"),
        (START + ACCEPT + 'p -> q [label="x>1"] p -> p [label="!x>1"]', "not a guard"),
        ("p -- q", "line 2: .*->"),
        ("p -> q [label=5c]", "line 2, column 15.*double quotes"),
        ("p -> q [label=“a”]", "double quotes"),
        ('p -> q [label="a]', "never closed"),
        ("{", "ends before"),
        ("} digraph {", "not valid DOT"),
        pytest.param("{" * 2000 + "}" * 2000, "nested", id="deep"),
    ],
)
def test_refusals(body, message):
    with pytest.raises(InputError, match=f"^m.dot: .*{message}"):
        read(body)


@pytest.mark.parametrize(
    ("header", "message"), [("graph", "digraph"), ("strict digraph", "strict")]
)
def test_other_kinds_of_graph(header, message):
    with pytest.raises(InputError, match=message):
        read(START + ACCEPT + EDGES, header)


def test_any_text_survives_writing():
    pieces = ["<esc>", "a,b", "a/b", "a|b", "&amp;", "\\N", "ε", "x & y", "->", "//", "\ud800"]
    pieces += [*':"\\?{}<>| \n\r\t\0\u00a0&#;/01nX']
    rng = random.Random(1)
    texts = pieces + ["".join(rng.choices(pieces, k=rng.randint(2, 4))) for _ in range(300)]
    for text in texts:
        machine = Moore((text,), 1, ((1,), (0,)), (text, rng.choice([None, "", "0", text])))
        assert parse_automaton(format_dot(machine), "m.dot") == machine


@pytest.mark.parametrize("output", list(product(["0", "1", None], repeat=2)))
def test_any_outputs_survive_writing(output):
    machine = Moore(("a/0", "b/1"), 1, ((0, 0), (1, 1)), output)
    assert parse_automaton(format_dot(machine), "m.dot") == machine


@pytest.mark.parametrize(("kind", "output"), [("dfa", ("0", "1")), ("moore", ("low", "very high"))])
def test_aalpy_reads_what_we_write_and_we_what_it_writes(tmp_path, kind, output):
    aalpy = pytest.importorskip("aalpy.utils")
    letters = ("<esc>", ":", "a/b", "a|b", "a b", "a,b")
    machine = Moore(letters, 1, ((1, 0, 1, 0, 0, 1), (0, 0, 1, 1, 0, 1)), output)
    write_automaton(machine, tmp_path / "m.dot")
    theirs = aalpy.load_automaton_from_file(tmp_path / "m.dot", kind)
    for word in product(letters, repeat=2):
        found = theirs.execute_sequence(theirs.initial_state, word)[-1]
        assert (str(int(found)) if kind == "dfa" else found) == machine.output_on(word)

    text = aalpy.save_automaton_to_file(theirs, file_type="string")
    assert parse_automaton(text.replace("a,b", "a\\,b"), "m.dot") == machine


def test_a_message_shortens_a_long_label():
    text = f'digraph MONA_DFA {{ init -> 1; 1 -> 1 [label="{"(" * 1000}a"] }}'
    with pytest.raises(InputError, match=r'line 1: "\({57}\.\.\." is not a guard'):
        parse_automaton(text, "long.dot")


def test_deep_subgraphs_are_refused_before_the_rest_is_read():
    with pytest.raises(InputError, match="it is nested more than 64 deep"):
        parse_automaton("digraph " + "{" * 3000 + "$", "deep.dot")
