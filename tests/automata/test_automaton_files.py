import json
import re

import pytest

from rncproof import load_specification
from rncproof.automata.documents import automaton_document
from rncproof.automata.files import write_automaton
from rncproof.automata.moore import Moore
from rncproof.errors import InputError

MACHINE = Moore(("b", "é"), 1, ((1, 0), (0, 1)), ("x", None))


@pytest.mark.parametrize("name", ["m.json", "m.dot", "m.GV"])
def test_round_trip_under_any_name_and_encoding(tmp_path, name):
    write_automaton(MACHINE, tmp_path / name)
    text = (tmp_path / name).read_text("utf-8")
    for other in ("copy", "copy.json", "copy.dot"):
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            (tmp_path / other).write_bytes(text.replace("\n", "\r\n").encode(encoding))
            assert load_specification(tmp_path / other) == MACHINE


def test_json_may_have_comments_but_not_in_its_strings(tmp_path):
    machine = Moore(("#", '"//', "/*"), 0, ((0, 0, 0),), ("*/",))
    text = json.dumps(automaton_document(machine), indent=1).replace("\n", ' // "a"\n')
    (tmp_path / "spec").write_text(f"# title\n/* two\nlines */ {text}")
    assert load_specification(tmp_path / "spec") == machine


def test_an_unknown_suffix_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        write_automaton(MACHINE, tmp_path / "m.png")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [(" \n", "empty"), ("hello", "not an automaton"), ("[]", "JSON object"), ("{", "line 1")],
)
def test_files_of_no_format(tmp_path, text, message):
    (tmp_path / "spec").write_text(text)
    with pytest.raises(InputError, match=f"spec: .*{message}"):
        load_specification(tmp_path / "spec")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "rncproof-model/1"}, "format: "),
        ({"outputs": []}, "unknown key 'outputs'"),
        ({"letters": "ab"}, "letters: expected a list"),
        ({"letters": []}, "letters: an automaton needs"),
        ({"letters": ["a", "a"]}, "letters[0]: 'a' is listed more than once"),
        ({"letters": ["a", 1]}, "letters[1]: a letter is a non-empty string, not 1"),
        ({"initial": True}, "initial: a state is an integer from 0 to 1, not true"),
        ({"next": []}, "next: an automaton needs"),
        ({"next": [[0, 0], [0]]}, "next[1]: expected one state per letter"),
        ({"next": [[0, -1], [0, 0]]}, "next[0][1]: a state"),
        ({"next": [[0, 0], [2, 0]]}, "next[1][0]: a state"),
        ({"next": [[0, 0], [1.0, 0]]}, "next[1][0]: a state"),
        ({"output": ["x"]}, "output: expected one label per state"),
        ({"output": ["x", 1]}, "output[1]: an output is a label"),
    ],
)
def test_bad_documents_name_the_place(tmp_path, change, message):
    (tmp_path / "m.json").write_text(json.dumps(automaton_document(MACHINE) | change))
    with pytest.raises(InputError, match=re.escape(f"m.json: {message}")):
        load_specification(tmp_path / "m.json")
