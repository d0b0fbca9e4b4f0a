"""`rncproof paper`. The whole set of claims runs once."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from rncproof import InputError
from rncproof.cli import main
from rncproof.paper import claims, figures, instances, one_neuron, reproduce_paper

ROOT = Path(__file__).resolve().parents[2]
COUNTS = {"Proposition": 17, "Lemma": 3, "Theorem": 6, "Corollary": 1, "Example": 5}


def test_all_32_claims_pass(capsys):
    code = main(["paper", "--json"])
    claims = {claim["name"]: claim for claim in json.loads(capsys.readouterr().out)["claims"]}
    checks = [check for claim in claims.values() for check in claim["checks"]]
    assert [check for check in checks if check["outcome"] != "passed"] == []
    assert code == 0
    assert list(claims) == [f"{kind} {i + 1}" for kind, n in COUNTS.items() for i in range(n)]
    assert {claim["outcome"] for claim in claims.values()} == {"passed"}
    failing = [name for name, claim in claims.items() if claim["status"] == "fails as stated"]
    assert failing == ["Proposition 2", "Lemma 2", "Lemma 3"]
    illustrated = [name for name, claim in claims.items() if "illustrated" in claim["method"]]
    assert illustrated == [f"Proposition {n}" for n in (14, 15, 17)]
    assert {check["role"] for check in claims["Proposition 14"]["checks"]} == {"illustration"}
    assert claims["Theorem 2"]["formal"] == ["theorem_2", "sum_without_margin"]
    assert claims["Theorem 6"]["formal"] == []

    def findings(name):
        return " ".join(check["finding"] for check in claims[name]["checks"])

    # 1, 12 and 216 connected semiautomata, with 2, 4 and 8 labellings.
    assert "all 1,778 connected machines" in findings("Theorem 6")
    assert "All 45 aperiodic semiautomata, of 229" in findings("Theorem 1")
    assert "gives 2 states for an automaton that needs 3" in findings("Lemma 2")
    assert "(1, 3, 3) and (1, 1, 3)" in findings("Proposition 14")
    assert "F3 has 18 states" in findings("Example 5")


def listed(monkeypatch, *names):
    monkeypatch.setattr(claims, "CLAIMS", [claim for claim in claims.CLAIMS if claim.name in names])


def test_the_list_shows_a_failure_with_its_cause(monkeypatch, capsys):
    listed(monkeypatch, "Proposition 8", "Proposition 11")
    monkeypatch.setattr(one_neuron, "PIVOT", 1 - 1 / one_neuron.w)
    assert main(["paper"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].startswith("Proposition 8 ") and lines[1].endswith("agree")
    assert lines[3] == "  Coq: proposition_8"
    assert lines[4].startswith("Proposition 11") and lines[4].endswith("DISAGREE")
    assert lines[7].startswith("  failed: sympy does not confirm")
    assert "The checks found what we expect for 1 of 2 claims." in lines


def test_the_list_says_what_the_checks_are_of(monkeypatch, capsys):
    listed(monkeypatch, "Proposition 2", "Proposition 14", "Lemma 3", "Example 1")
    assert main(["paper"]) == 0
    table = capsys.readouterr().out.split("\n\n")[0]
    rows = [line for line in table.splitlines()[1:] if not line.startswith(" ")]
    ends = [row.rpartition("  ")[2] for row in rows]
    assert ends == ["try its replacement", "only illustrate it", "refute it", "agree"]
    assert "passed" not in table


@pytest.mark.parametrize("name", [["Proposition 12"], ["proposition", "12"], ["Prop.12"]])
def test_one_claim_in_detail(name, capsys):
    assert main(["paper", *name]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert text.startswith("Proposition 12 claim For w > 1")
    assert "method symbolic for all parameters" in text
    assert "in Coq proposition_12" in text and "[one_neuron.one_fixpoint_in_each_region]" in text


def test_the_number_of_prefixes_follows_neurons():
    (result,) = reproduce_paper("Example 2", neurons=2)
    assert result and "For i = 0 to 9 " in result.checks[0].finding


def test_a_search_that_runs_out_of_time_is_no_pass(monkeypatch, capsys):
    monkeypatch.setattr(instances, "TIMEOUT", 0)
    assert main(["paper", "Proposition 4", "--json"]) == 3
    assert json.loads(capsys.readouterr().out)["claims"][0]["outcome"] == "undecided"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Proposition 18"], "Proposition 1 to 17, Lemma 1 to 3, Theorem 1 to 6, Corollary 1, "),
        (["Lemma"], "is not a claim"),
        ([""], "is not a claim"),
        (["--neurons", "0"], "from 1 to 5"),
        (["--neurons", "6"], "from 1 to 5"),
        (["Lemma 1", "--figures", "unused"], "one or the other"),
        (["--figures", ""], "is empty"),
        (["--figures", __file__], "it is a file, and several outputs need a folder"),
    ],
)
def test_bad_arguments(arguments, message, capsys):
    assert main(["paper", *arguments]) == 2
    out, err = capsys.readouterr()
    assert not out and message in err


def test_no_claim_at_all_is_no_success():
    with pytest.raises(InputError, match="no claim"):
        reproduce_paper([])


def test_help_does_not_load_the_checks():
    script = (
        "import sys; from rncproof.cli import main; main(['paper', '--help']);"
        "sys.exit('sympy' in sys.modules or 'rncproof.paper' in sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=ROOT)
    assert process.returncode == 0 and b"--figures" in process.stdout


def test_figures(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    assert main(["paper", "--figures", str(tmp_path / "new"), "--json"]) == 0
    files = list(map(Path, json.loads(capsys.readouterr().out)["figures"]))
    page = (ROOT / "docs/paper.md").read_text(encoding="utf-8")
    assert len(files) == 5
    for file in files:
        assert f"(figures/{file.name})" in page and (ROOT / "docs/figures" / file.name).exists()
    assert "v = v₋ = 0.5328" in "".join(ElementTree.parse(files[0]).getroot().itertext())


def test_figures_without_matplotlib(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(figures, "find_spec", lambda _: None)
    assert main(["paper", "--figures", str(tmp_path / "new")]) == 2
    assert 'pip install ".[plot]"' in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_the_docs_list_each_claim_as_the_command_does():
    lines = (ROOT / "docs/paper.md").read_text(encoding="utf-8").splitlines()
    for claim in claims.CLAIMS:
        theorems = ", ".join(f"`{name}`" for name in claim.formal)
        assert f"| {claim.name} | {claim.status} | {theorems or 'none'} |" in lines
