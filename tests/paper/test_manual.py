"""The Python and the commands of the pages on the paper and on reports, run as they are written."""

# ruff: noqa: F811

import re
import shlex
from pathlib import Path

import pytest

from tests.cli.conftest import ROOT, cli  # noqa: F401


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return "".join(found)


@pytest.mark.parametrize("page", ["cascade.md", "paper.md", "reports.md"])
def test_the_python(page, cli):
    exec(blocks(page, "python"), {})


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('paper "Example 2" --neurons 2', "For i = 0 to 9"),
        ('run rncproof/paper/networks/counter.json "+1 0^1200"', "+1"),
    ],
)
def test_the_commands_in_the_text_on_the_paper(line, said, cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert f"`rncproof {line}`" in (ROOT / "docs/paper.md").read_text(encoding="utf-8")
    ran = cli("", *shlex.split(line))
    assert ran.code == 0 and said in " ".join(ran.out.split())


def test_the_command_for_a_report(cli):
    assert cli("", *shlex.split(blocks("reports.md", "sh"))[1:]).code == 0
    assert "wrong at step" in Path("leaky.html").read_text(encoding="utf-8")
