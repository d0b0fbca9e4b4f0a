"""When `check` rejects a valid certificate, it says what differs and what to do."""

import json
from pathlib import Path

import pytest

import rncproof

ROOT = Path(__file__).parents[2]
SINCE = "cases/since.json"
FORGETFUL = "--model examples/forgetful.safetensors --forward plain"


def rejection(cli, line, *more):
    ran = cli(f"check proof.json --json {line}", *more)
    [result] = ran.json["results"]
    assert (ran.code, result["rule"]) == (4, "binding")
    return result["message"]


@pytest.fixture(scope="module")
def imported_proof():
    pytest.importorskip("safetensors")
    model, spec = ROOT / "examples/forgetful.safetensors", rncproof.Regex("~(.*aaa.*)")
    return rncproof.certify(model, spec, letters="a b", forward="plain", max_length=2).certificate


@pytest.mark.parametrize(
    ("letters", "listed", "advice"),
    [
        (["--letters", "b a"], '"b", "a"', "in the same order"),
        (["--letters", "a c"], '"a", "c"', "the same --letters"),
        ([], '"0", "1"', "name yours with --letters"),
    ],
)
def test_other_letters_are_listed(cli, imported_proof, letters, listed, advice):
    Path("proof.json").write_text(imported_proof, encoding="utf-8")
    message = rejection(cli, FORGETFUL, *letters)
    assert f'letters differ: the certificate has "a", "b", and your model has {listed};' in message
    assert advice in message and "weights" not in message


def test_a_retrained_embedding_is_other_weights(cli, imported_proof):
    from safetensors.numpy import load_file, save_file

    Path("proof.json").write_text(imported_proof, encoding="utf-8")
    tensors = load_file("examples/forgetful.safetensors")
    save_file({name: 2 * tensor for name, tensor in tensors.items()}, "other.safetensors")
    message = rejection(cli, "--model other.safetensors --forward plain --letters", "a b")
    assert "the weights differ" in message and "run `certify` again" in message


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda model: model["step"][0].update(bias=-5), "the weights differ"),
        (lambda model: model["state"].update(x=0), "the start state differs"),
        (lambda model: model["output"].update(labels=["no", "yes"]), "the labels or thresholds"),
        (lambda model: model.update(suffix=[[1, 0]]), "the start or end token"),
        (lambda model: model.update(readout=[{"name": "y"}]), "number of inputs or units"),
        # The order of a file's keys is not what differs.
        (
            lambda model: model.update(
                alphabet=dict(reversed((model["alphabet"] | {"{p}": [2, 0]}).items()))
            ),
            "input vectors",
        ),
    ],
)
def test_the_part_that_differs_is_named(cli, edit, change, said):
    cli(f"certify {SINCE} --spec cases/since.spec.json -o proof.json")
    edit(SINCE, change)
    assert said in rejection(cli, f"--model {SINCE}")


def test_long_lists_of_letters_say_where_they_part(cli, edit):
    edit(SINCE, lambda model: model.update(alphabet={f"t{i}": [0, 0] for i in range(40)}))
    cli(f"certify {SINCE} -o proof.json")
    Path(SINCE).write_text(Path(SINCE).read_text().replace('"t38"', '"other"'))
    assert "part at place 39" in rejection(cli, f"--model {SINCE}")


def test_other_signals_are_listed(cli, edit):
    frozen = ROOT / "tests/data/formats/2/monitor.cert.json"
    Path("proof.json").write_bytes(frozen.read_bytes())
    Path("model.json").write_text(json.dumps(json.loads(frozen.read_bytes())["model"]))
    edit("model.json", lambda model: model["signals"].reverse())
    assert "the signals differ" in rejection(cli, "--model model.json")
    assert "only one of the two models has signals" in rejection(cli, f"--model {SINCE}")


@pytest.mark.parametrize(
    ("made", "asked", "advice"),
    [
        ("--max-length 5", "", "with --max-length 5"),
        ("--max-length 5", "--max-length 6", "with --max-length 5"),
        ("--max-length 5 --ignore-empty", "", "with --max-length 5 and with --ignore-empty"),
        ("--max-length 5 --noise 0.001", "--max-length 5 --noise 1", "with --noise 0.001"),
        ("--max-length 5", "--max-length 5 --float32", "without --float32"),
        ("--max-length 5", "--max-length 5 --require-cascade", "without --require-cascade"),
    ],
)
def test_a_narrower_proof_names_the_options_that_accept_it(cli, made, asked, advice):
    question = "examples/latch.json --spec examples/latch.dot"
    assert cli(f"certify {question} {made} -o proof.json").code == 0
    assert f"check it {advice};" in rejection(cli, f"--model {question} {asked}")


def test_no_option_is_named_if_it_would_not_help(cli):
    cli(f"certify {SINCE} --spec cases/since.spec.json --ignore-empty -o proof.json")
    message = rejection(cli, "--formula", "q S p")
    assert "leaves out the empty word. Besides, a word" in message and "--" not in message
    assert "Besides" not in rejection(cli, "--ignore-empty --formula", "q S p")
