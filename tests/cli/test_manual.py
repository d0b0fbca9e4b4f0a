"""The sessions and sample files of the manual, run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

import rncproof
from tests.cli.conftest import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["commands.md", "specifications.md", "analysing.md"])
def test_each_command_prints_what_is_shown(cli, name):
    """In the output shown, … stands for any text."""
    Path("tests/data").mkdir(parents=True)
    Path("cases").rename("tests/data/cases")
    sessions = re.findall(r"^\$ rncproof (.*)\n((?:[^$`\n].*\n|\n)*)", page(name), re.M)
    assert sessions
    for line, shown in sessions:
        ran = cli("", *shlex.split(line))
        pattern = ".*".join(map(re.escape, (shown or "…").split("…")))
        assert ran.code in (0, 1) and re.fullmatch(pattern, ran.out, re.S), ran.out + ran.err


def test_each_sample_specification_is_read(tmp_path):
    samples = re.findall(r"```(?:text|json|dot)\n(.*?)```", page("specifications.md"), re.S)
    machines = []
    for sample in samples:
        (tmp_path / "sample").write_text(sample, encoding="utf-8")
        machines.append(rncproof.load_specification(tmp_path / "sample"))
    rules, *acceptors, rewards = machines
    assert rules.output_on(["{door}", "{move}"]) == "10"
    assert [(m.output_on("e"), m.output_on("eae")) for m in acceptors] == [("0", "1")] * 3
    assert rewards.output_on(["{}", "{key}"]) == "1"
