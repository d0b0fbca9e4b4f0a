import shutil
from pathlib import Path

import pytest

PROOF, REFUTATION = "certificates/since.cert.json", "certificates/latch.cert.json"


@pytest.fixture
def forged(cli, edit):
    shutil.copy(PROOF, "forged.json")
    edit("forged.json", lambda certificate: certificate["automaton"]["output"].reverse())
    return "forged.json"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (PROOF, 0),
        (REFUTATION, 1),
        (f"{REFUTATION} --allow-refuted", 0),
        (f"{REFUTATION} {PROOF}", 1),
        (f"{PROOF} --allow-refuted {REFUTATION}", 0),
        (f"missing.json {REFUTATION}", 2),
        ("cases/since.json", 2),
        (f"forged.json missing.json {PROOF} --allow-refuted", 4),
        ("certificates --allow-refuted", 0),
        (f"{PROOF} --model cases/since.json --spec cases/since.spec.json --require-cascade", 0),
        (f"{REFUTATION} --model examples/latch.json --spec examples/latch.dot", 1),
    ],
)
def test_the_highest_exit_code_wins(cli, forged, arguments, code):
    assert cli(f"check {arguments}").code == code


@pytest.mark.parametrize(
    "arguments",
    [
        f"{PROOF} --model examples/latch.json",
        f"{PROOF} --spec examples/latch.dot",
        f"{PROOF} --model cases/since.json --spec examples/latch.dot",
        f"{PROOF} --identity {{q}}",
        f"{PROOF} --noise 0.001",
        f"{PROOF} --float32",
        f"{REFUTATION} --model cases/latch-holds.json --allow-refuted",
        "certificates/parity.cert.json --require-cascade",
    ],
)
def test_a_certificate_about_something_else_is_invalid(cli, arguments):
    ran = cli(f"check {arguments} --json")
    assert (ran.code, ran.json["results"][0]["rule"]) == (4, "binding")


def test_a_specification_may_be_written_differently(cli, edit):
    def respell(spec):
        spec["letters"] = [letter.replace("p,q", "q, p") for letter in spec["letters"]]

    edit("cases/since.spec.json", respell)
    assert cli(f"check {PROOF} --spec cases/since.spec.json").code == 0
    edit("cases/since.spec.json", lambda spec: spec["output"].reverse())
    assert cli(f"check {PROOF} --spec cases/since.spec.json").code == 4


def test_identity_adds_the_letter_that_a_specification_lacks(cli):
    question = "--spec cases/padding-leaks.spec.json --identity e"
    assert cli(f"certify cases/padding-leaks.json {question}").code == 1
    assert cli(f"check padding-leaks.cert.json {question}").code == 1


def test_a_refutation_shows_its_words(cli, edit):
    assert '  Word: "set e^42"' in cli(f"check {REFUTATION}").out.splitlines()
    assert "Word" not in cli(f"check {PROOF}").out

    edit(REFUTATION, lambda x: x["words"][0].__setitem__(slice(0), x["words"][0][:1] * 30))
    assert f'  Word: "{"set " * 14}s..."' in cli(f"check {REFUTATION}").out.splitlines()
    (result,) = cli(f"check {REFUTATION} --json").json["results"]
    assert result["words"] == ["set " * 31 + "e^42"]


def test_json_lists_every_file_in_order(cli, forged):
    ran = cli(f"check {PROOF} {forged} missing.json {REFUTATION} --json")
    assert [(r["file"], r["verdict"], r.get("rule")) for r in ran.json["results"]] == [
        (PROOF, "proved", None),
        (forged, "invalid", "output"),
        ("missing.json", "invalid", "unreadable"),
        (REFUTATION, "refuted", None),
    ]


def test_text_names_each_file_and_the_broken_rule(cli, forged):
    lines = cli(f"check {PROOF} {forged}").out.splitlines()
    assert lines[0] == f"PROVED  {PROOF}"
    assert lines[-2].startswith("INVALID  forged.json: output: ")
    assert lines[-1] == "2 certificates: 1 proved, 0 refuted, 1 invalid."


def test_folders_are_searched_to_any_depth(cli):
    Path("a/b").mkdir(parents=True)
    shutil.copy(PROOF, "a/b")
    Path("a/notes.json").write_text("not a certificate")
    assert [r["file"] for r in cli("check a --json").json["results"]] == ["a/b/since.cert.json"]


def test_jobs_change_nothing(cli, forged):
    line = f"check {PROOF} {REFUTATION} {forged} missing.json --spec examples/latch.dot"
    assert cli(f"{line} --jobs 2") == cli(line)


@pytest.mark.parametrize("jobs", ["0", "-1", "two"])
def test_jobs_are_a_positive_number(cli, jobs):
    assert cli(f"check {PROOF} --jobs {jobs}").is_refusal("jobs", jobs)


def test_checking_nothing_is_no_success(cli):
    assert cli("check").is_refusal("CERT")
    assert cli("check", "").is_refusal("empty")
    assert cli(f"check {PROOF} cases").is_refusal("cases", "no certificate")


def test_a_fault_in_the_question_is_not_the_certificates(cli):
    assert cli(f"check {PROOF} --model examples/latch.dot").is_refusal("latch.dot", "line 1")
    assert cli(f"check {PROOF} --bos a").is_refusal("--bos", "--model")
    assert cli(f"check {PROOF} --spec missing.dot").is_refusal("missing.dot")
    ran = cli(f"check {REFUTATION} --spec examples/latch.dot --identity set")
    assert ran.is_refusal("latch.dot", "set")


@pytest.mark.parametrize(
    "text", ["", "[]", '{"model": {"alphabet": []}}', pytest.param("[" * 100_000, id="deep")]
)
def test_a_malformed_certificate_is_refused_with_a_specification_too(cli, text):
    Path("bad.json").write_text(text)
    assert cli("check bad.json --spec examples/latch.dot").is_refusal("bad.json")


def test_report_refuses_an_invalid_certificate(cli, forged):
    ran = cli(f"report {forged} -o report.txt")
    assert (ran.code, ran.out) == (4, "")
    assert "output" in ran.err and not Path("report.txt").exists()


def test_report_writes_what_it_would_print(cli):
    assert cli(f"report {PROOF} -o report.txt").out == ""
    assert Path("report.txt").read_text(encoding="utf-8") == cli(f"report {PROOF}").out
    assert cli(f"report {PROOF} -o {PROOF}").is_refusal("overwrite the input")


@pytest.mark.parametrize(
    ("bits", "outputs", "length", "code"),
    [
        (False, [["0", "1"], ["0", "1"]], None, 2),
        (False, [["0", "1"], None], None, 2),
        (False, [["0", "1"], "1"], None, 0),
        (False, [["0", "1"], "1"], 0, 2),
        (True, ["?", "?"], None, 2),
        (True, ["?", "1"], None, 0),
    ],
)
def test_a_proof_that_allows_every_label_shows_nothing(cli, edit, bits, outputs, length, code):
    def weaken(certificate):
        del certificate["cascade"], certificate["identity"]
        certificate["format"] = "rncproof-certificate/3"
        certificate["automaton"] |= {"format": "rncproof-automaton/2", "output": outputs}
        if bits:
            certificate["model"] |= {"format": "rncproof-model/2", "output": {"bits": ["x"]}}
        if length is not None:
            certificate["max_length"] = length

    edit(PROOF, weaken)
    for command in ("check" if length is None else f"check --max-length {length}", "report"):
        ran = cli(f"{command} {PROOF}")
        assert (ran.code, "nothing is asked" in ran.err) == (code, code == 2), ran
