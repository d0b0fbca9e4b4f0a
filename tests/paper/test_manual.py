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


def test_the_command_for_a_report(cli):
    assert cli("", *shlex.split(blocks("reports.md", "sh"))[1:]).code == 0
    assert "wrong at step" in Path("leaky.html").read_text(encoding="utf-8")
