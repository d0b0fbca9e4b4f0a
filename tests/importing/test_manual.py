"""The lines of docs/importing.md, run as they are written."""

# ruff: noqa: F811

import re
import shlex
from pathlib import Path

import pytest

import rncproof
from rncproof.cli.options.models import _IMPORT_OPTIONS
from rncproof.interop.options import ImportOptions, flag
from tests.cli.conftest import cli  # noqa: F401
from tests.importing.reference import ROOT

PAGE = (ROOT / "docs/importing.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_from_a_module_to_a_checked_certificate(cli, capsys):
    pytest.importorskip("torch")
    exec(block("python"), {"__name__": "manual"})
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("PROVED") and lines[-1] == "proved"
    assert cli("check net.cert.json --model examples/no-aaa.pt", "--letters", "a b e").code == 0


def test_the_commands_and_the_probe(cli):
    pytest.importorskip("torch")
    ran = [cli("", *shlex.split(line)[1:]) for line in block("sh").splitlines()]
    assert [x.code for x in ran] == [0] * 4 and ran[2].out == "0\n"
    Path("probe.json").write_text(block("json"))
    model = rncproof.convert("examples/no-aaa.pt", letters="a b e", probe="probe.json")
    assert model == rncproof.load_model("no-aaa.json")


def test_each_option_is_a_keyword_a_flag_and_documented():
    assert _IMPORT_OPTIONS.keys() == ImportOptions.__annotations__.keys()
    assert [name for name in _IMPORT_OPTIONS if f"`{flag(name)}" not in PAGE] == []
