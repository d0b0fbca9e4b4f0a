"""On the files of release 0.1.0, commands exit as they did and print the JSON keys that they did.

`files.tar.xz` holds that release's `certificates/` with their models and specifications.
`runs.json` is what this file prints when run as a script with that release installed.
"""

import csv
import io
import json
import shlex
import tarfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from rncproof.cli import main
from rncproof.cli.terminal import Exit

FROZEN = Path(__file__).parent / "data/formats/0.1.0"
LINES = [
    "analyse --regex '(abab)*'",
    "analyse --formula 'O p' -o once.dot",
    "certify tests/data/cases/since.json --spec tests/data/cases/since.spec.json --noise 0.01",
    "certify examples/latch.json --spec examples/latch.dot",
    "certify examples/good.json --spec examples/no-aaa.dot --timeout 0",
    "certify missing.json",
    "check certificates/latch.cert.json --allow-refuted",
    "check certificates/since.cert.json --model examples/latch.json",
    "check missing.cert.json",
    "compile --formula 'p S q' -o since.json --certificate since.cert.json",
    "compile --regex '(aa)*' -o even.json",
    "convert examples/latch.json -o copy.json",
    "export examples/latch.json -o latch.py",
    "neuron 2 0",
    "paper 'Example 1'",
    "report certificates/since.cert.json",
    "report certificates/latch.cert.json",
    "run examples/latch.json 'set e^3'",
    "no-such-command",
]
# The wording of the theorem may change, and the bound on the margin may get better.
CLAIM = "verdict states boxes cascade_states identity float32 ignore_empty noise assumptions"


def unpack(folder):
    with tarfile.open(FROZEN / "files.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = Path(folder, member.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())


def run(line):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
        code = main([*shlex.split(line), "--json"])
    return code, json.loads(out.getvalue())


def keys(value, path=""):
    """Each path into a JSON value, and then its type unless it is null, which may be filled in."""
    yield path
    if value is not None:
        yield f"{path}: {type(value).__name__}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys(inner, f"{path}[]")


def shape(line):
    code, printed = run(line)
    return {"exit": code, "keys": sorted(set(keys(printed)))}


def checks():
    """For each certificate, the command that binds it to its model and question."""
    with Path("certificates/index.tsv").open(encoding="utf-8", newline="") as index:
        for row in csv.DictReader(index, delimiter="\t", quoting=csv.QUOTE_NONE):
            yield "check certificates/{certificate} --model {model} {question}".format_map(row)


def claim(line):
    code, printed = run(line)
    (result,) = printed["results"]
    return {"exit": code, **{key: result.get(key) for key in CLAIM.split()}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("released")
    unpack(path)
    return path


@pytest.fixture
def released(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return json.loads((FROZEN / "runs.json").read_bytes())


@pytest.mark.parametrize("line", LINES)
def test_exit_code_and_json_keys(line, released):
    if line.startswith("export"):
        pytest.importorskip("torch")
    then, now = released[line], shape(line)
    assert now["exit"] == then["exit"]
    assert [key for key in then["keys"] if key not in now["keys"]] == []


def test_every_certificate_still_states_its_claim(released):
    lines = list(checks())
    assert len(lines) == len(list(Path("certificates").rglob("*.cert.json"))) == 22
    assert {line: claim(line) for line in lines} == {line: released[line] for line in lines}


def test_the_exit_codes_that_no_command_above_gives():
    assert (Exit.BUG, Exit.INTERRUPTED) == (70, 130)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        unpack(scratch)
        runs = {line: shape(line) for line in LINES} | {line: claim(line) for line in checks()}
    print("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in runs.items()) + "\n}")
