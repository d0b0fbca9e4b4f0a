"""The sample files of the pages, and the commands that stand in their text."""

# ruff: noqa: F811

import re
import shlex

import pytest

import rncproof
from tests.cli.conftest import cli  # noqa: F401
from tests.docs.pages import ROOT, listings, read


def test_each_sample_specification_is_read(tmp_path):
    machines = []
    for sample in listings("docs/specifications.md", "text", "json", "dot"):
        (tmp_path / "sample").write_text(sample, encoding="utf-8")
        machines.append(rncproof.load_specification(tmp_path / "sample"))
    rules, *acceptors, rewards = machines
    assert rules.output_on(["{door}", "{move}"]) == "10"
    assert [(m.output_on("e"), m.output_on("eae")) for m in acceptors] == [("0", "1")] * 3
    assert rewards.output_on(["{}", "{key}"]) == "1"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('paper "Example 2" --neurons 2', "For i = 0 to 9"),
        ('run rncproof/paper/networks/counter.json "+1 0^1200"', "+1"),
    ],
)
def test_the_commands_in_the_text_on_the_paper(line, said, cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert f"`rncproof {line}`" in read("docs/paper.md")
    ran = cli("", *shlex.split(line))
    assert ran.code == 0 and said in " ".join(ran.out.split())


def test_the_demo_runs_every_file_that_the_readme_s_commands_do():
    demo = re.search(r"^demo:.*?^$", read("Makefile"), re.DOTALL | re.MULTILINE)[0]
    named = set(re.findall(r"^\$ rncproof certify (\S+)", read("README.md"), re.MULTILINE))
    assert len(named) > 2 and all(f"certify {path} " in demo for path in named)
