"""The probe and the options of docs/files.md and docs/importing.md."""

import re

import rncproof
from rncproof.cli import parser_of
from rncproof.interop.options import ImportOptions, flag
from tests.importing.reference import ROOT, parts

PAGE = "".join((ROOT / f"docs/{x}.md").read_text(encoding="utf-8") for x in ("files", "importing"))


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_probe(tmp_path):
    probe = tmp_path / "probe.json"
    probe.write_text(block("json"))
    source = ROOT / "examples/no-aaa.pt"
    probed = rncproof.convert(source, letters="a b e", probe=probe)
    stated = rncproof.convert(source, letters="a b e", forward="plain", activation="tanh")
    assert parts(probed) == parts(stated)


def test_each_option_is_a_keyword_a_flag_and_documented():
    flags = set(map(flag, ImportOptions.__annotations__.keys() - {"example"}))
    assert flags == parser_of("run").options.keys() - {"-h", "--help", "--json"}
    pages = PAGE + (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert [name for name in flags if f"`{name}" not in pages] == []
