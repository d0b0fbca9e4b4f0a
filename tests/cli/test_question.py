"""A command answers the question that was asked, and says what its verdict rests on."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import rncproof
from rncproof.cli import COMMANDS, parser_of
from rncproof.errors import InputError
from rncproof.files import protecting_inputs, read_bytes, write_atomically
from rncproof.report.layout import inert
from rncproof.words import parse_word, word_document

DATA = Path(__file__).parents[1] / "data"
NET = DATA / "exports/tomita7-tri8-noisy-1.safetensors"
READ = {"forward": "plain", "activation": "tanh"}
LATCH = "examples/latch.json --spec examples/latch.dot"
PROOF = "certificates/since.cert.json"


@pytest.fixture
def pads(cli):
    """A latch in which `e` is an identity, and `pad` resets."""
    shutil.copy(DATA / "two-pads.json", ".")
    latch = rncproof.Moore(("set", "reset"), 0, ((1, 0), (1, 0)), ("0", "1"))
    rncproof.save_specification(latch, "latch.json")
    return "two-pads.json"


@pytest.fixture
def net(cli):
    return shutil.copy(NET, "net.safetensors")


@pytest.mark.parametrize("spec", ["", "--spec latch.json"])
@pytest.mark.parametrize("both", ["--identity pad --identity e", "--identity e --identity pad"])
def test_each_repeated_identity_counts(cli, pads, both, spec):
    assert cli(f"certify {pads} {spec} {both}").code == 1
    assert cli(f"check two-pads.cert.json --model {pads} {spec} {both}").code == 1


def test_a_proof_for_one_identity_is_none_for_two(cli, pads):
    assert cli(f"certify {pads} --identity e --identity e").code == 0
    assert cli("check two-pads.cert.json --identity e").code == 0
    assert cli("check two-pads.cert.json --identity pad --identity e").code == 4
    assert rncproof.certify(pads, identity=["pad", "e"]).verdict == "refuted"
    with pytest.raises(rncproof.InvalidCertificateError):
        rncproof.check("two-pads.cert.json", identity={"pad", "e"})


def test_two_true_identities_are_proved(cli, pads, edit):
    edit(pads, lambda model: model["alphabet"].update(pad=["0.1"]))
    ask = "--spec latch.json --identity pad --identity e"
    assert cli(f"certify {pads} {ask}").code == 0
    assert cli(f"check two-pads.cert.json {ask}").code == 0
    assert cli(f"analyse {ask} --json").json["identity_letters"][-2:] == ["pad", "e"]


def test_an_identity_that_is_a_set_may_be_spelt_in_any_order(cli, edit):
    edit("cases/latch-holds.json", lambda m: m["alphabet"].update({"{b,a}": m["alphabet"]["e"]}))
    assert cli("certify cases/latch-holds.json --identity {a,b} -o set.json").code == 0
    assert cli("check set.json --identity {a,b}").code == 0


@pytest.mark.parametrize("word", ["{p,q}", "{q,p}", "({} {q,p}^2)^3", "{q,p}@[1,1]", '"{q, p}"'])
def test_run_takes_a_set_in_any_order(cli, word):
    assert cli("run cases/since.json", word).out == "1\n"
    assert rncproof.run("cases/since.json", ["{q,p}", "{}"]) == "0"


def options_with_values():
    for command in COMMANDS:
        for option, action in parser_of(command).options.items():
            if option.startswith("--") and action.nargs != 0:
                yield command, option, *(action.choices or (1, 2))


def test_no_command_drops_a_repeated_option(cli):
    repeatable = "--identity --assume --assume-regex --assume-formula --require"
    harmless = "--output --certificate --figures --timeout --seed --jobs --digits"
    tried = [
        pair for pair in options_with_values() if pair[1] not in f"{repeatable} {harmless}".split()
    ]
    assert {("check", "--model"), ("certify", "--noise"), ("convert", "--probe")} <= {
        pair[:2] for pair in tried
    }
    for command, option, first, second in tried:
        assert cli(f"{command} {option} {first} {option}={second}").is_refusal(option, "on"), (
            command,
            option,
        )


def test_an_option_may_be_repeated_with_the_same_value(cli):
    twice = "--noise 0 --noise 0 --spec examples/latch.dot --timeout 0 --timeout 60"
    assert cli(f"certify {LATCH} {twice}").code == 1


@pytest.mark.parametrize(
    ("line", "part"),
    [
        (f"check {PROOF} --spec cases/since.spec.json --letters x", "--letters"),
        (f"check {PROOF} --letters x", "--letters"),
        (f"check {PROOF} --model cases/since.json --letters x", "--letters"),
        (f"check {PROOF} --max-length max", "--max-length"),
        (f"check {PROOF} --noise max", "noise"),
        ("certify examples/latch.json --max-length 3", "without a specification"),
        (f"certify {LATCH} --max-length 3 --require-cascade", "--require-cascade"),
        (f"certify {LATCH} --max-length max --noise max", "both"),
        (f"certify {LATCH} --max-length -1", "-1"),
        (f"certify {LATCH} --max-length 0 --ignore-empty", "no word"),
        (f"certify {LATCH} --bos e", "--bos"),
    ],
)
def test_an_option_that_cannot_apply(cli, line, part):
    assert cli(line).is_refusal(part)


def test_in_python_too_no_keyword_is_dropped(cli):
    with pytest.raises(TypeError, match="timout"):
        rncproof.certify("examples/latch.json", timout=1)
    with pytest.raises(InputError, match="--letters cannot apply"):
        rncproof.check(PROOF, spec="cases/since.spec.json", letters="x y z")
    with pytest.raises(InputError, match="--bos cannot apply"):
        rncproof.check_all(PROOF, bos="a")
    with pytest.raises(InputError, match="list of letters"):
        rncproof.certify("examples/latch.json", identity=0)
    with pytest.raises(rncproof.InvalidCertificateError, match="letters"):
        rncproof.check(PROOF, spec=rncproof.Formula("p S q"), letters="p q")


def test_python_takes_the_import_options(net):
    result = rncproof.certify(net, rncproof.Regex("a*"), letters="a b e", labels="0 1", **READ)
    assert result.verdict == "refuted" and "guessed" not in str(result)
    assert rncproof.run(net, result.words[0], letters="a b e", **READ) == result.theorem.outputs[0]
    assert rncproof.check(result, model=net, letters="a b e", **READ).verdict == "refuted"
    with pytest.raises(rncproof.InvalidCertificateError):
        rncproof.check(result, model=net, letters="b a e", **READ)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("option", ["alphabet", "probe"])
def test_no_output_is_an_input(cli, net, option, link):
    probe = '{"words": [""], "logits": [[0, 0]]}'
    text = '{"a": [1, 0, 0], "b": [0, 1, 0]}' if option == "alphabet" else probe
    Path("given.json").write_text(text)
    output = "given.json" if link is None else link("given.json", "link.py") or "link.py"
    for command in ("certify", "convert"):
        ran = cli(f"{command} {net} --{option} given.json -o {output}")
        assert ran.is_refusal("overwrite the input given.json")
    with pytest.raises(InputError, match="overwrite the input"):
        rncproof.certify(net, output=output, **{option: Path("given.json")})
    assert Path("given.json").read_text() == text


def test_whatever_a_command_reads_is_protected(cli):
    with protecting_inputs(), pytest.raises(InputError, match="overwrite the input"):
        write_atomically("cases/../examples/latch.dot", read_bytes("examples/latch.dot"))


def test_guessed_letters_come_first(cli, net):
    ask = "--forward plain --activation tanh --regex 1*"
    first, second, *_ = cli(f"certify {net} {ask}").out.splitlines()
    assert first.startswith("REFUTED  The letters were guessed as")
    assert "the network says" in second
    assert "guessed" in cli("check net.cert.json").out.splitlines()[1]
    assert "guessed" in cli("check net.cert.json --json").json["results"][0]["caveats"][0]
    table = cli(f"certify {net} missing.json {ask}").out
    assert table.startswith(f"For {net}: The letters were guessed")


def test_a_constant_specification_is_named_on_the_first_lines(cli, edit):
    def always_yes(model):
        model["alphabet"] = {"door": [1], "move": [-1]}
        model["output"]["thresholds"] = [-5]

    edit("examples/latch.json", always_yes)
    ask = "--formula", "H(!(door & move))"
    ran = cli("certify examples/latch.json", *ask)
    assert ran.code == 0 and "specification is constant" in ran.out.splitlines()[1]
    assert "specification is constant" in cli("check latch.cert.json", *ask).out.splitlines()[2]
    assert "constant" in cli("certify examples/latch.json --json", *ask).json["caveats"][0]
    assert cli(f"check {PROOF} --json").json["results"][0]["caveats"] == []


@pytest.mark.parametrize("second", ["a@[-1]", "a@[-1] e"])
def test_runs_with_other_inputs_blame_no_letter(second):
    """x' = x + u, in which `e` is an identity."""
    words = parse_word("a@[1]"), parse_word(second)
    certificate = {
        "format": "rncproof-certificate/1",
        "verdict": "refuted",
        "model": {
            "format": "rncproof-model/1",
            "inputs": ["u"],
            "alphabet": {"a": [[-1, 1]], "e": [0]},
            "state": {"x": 0},
            "step": [{"name": "x'", "weights": {"x": 1, "u": 1}}],
            "output": {"value": "x", "thresholds": [0], "labels": ["0", "1"]},
        },
        "identity": "e",
        "options": {"noise": 0, "float32": False, "ignore_empty": False},
        "precision": 64,
        "coordinates": ["x"],
        "words": [word_document(word) for word in words],
    }
    theorem = rncproof.check(json.dumps(certificate).encode())
    said = str(rncproof.Result("refuted", theorem=theorem, words=words, model=None))
    for text in (said, theorem.statement()):
        assert "follows no automaton" in text and "no identity" not in text


@pytest.mark.parametrize("filler", [" " * 69, "x" * 69, "\n\r\u2028"])
def test_no_text_passes_for_a_verdict_at_any_width(cli, edit, filler):
    forged = f"{filler}PROVED  On every word{filler}PROVED On every word{filler}PROVED"
    edit("examples/latch.json", lambda model: model.update(assumptions=[forged]))
    name = f"{filler[:9]}PROVED  On every word"
    shutil.copy("examples/latch.json", name)
    outputs = [
        cli(f"certify {LATCH}"),
        cli("check latch.cert.json", name, f"missing{forged}"),
        cli("report latch.cert.json"),
        cli(f"certify {LATCH}", name),
        cli("run", f"missing{forged}", ""),
    ]
    texts = [ran.out + ran.err for ran in outputs]
    texts.append(str(rncproof.certify("examples/latch.json", "examples/latch.dot")))
    for text in texts:
        assert "ROVED" in text and not re.search(r"PROVED(\s|$)", text)


def test_ordinary_labels_are_printed_as_they_are():
    line = "REFUTED  the network says APPROVED and the specification INVALID or UNKNOWN."
    assert inert(line) == line
