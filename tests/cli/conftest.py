"""Running the command line in this process, in an empty folder."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from rncproof.cli import main, terminal

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def is_refusal(self, *parts):
        """Exit 2, and one message that has all of the parts."""
        assert (self.code, self.out) == (2, "")
        assert self.err.startswith("rncproof: ") and self.err.count("\n") == 1
        return all(part in self.err for part in parts)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with the edge cases in `cases/` and `certificates/` beside it."""
    shutil.copytree(ROOT / "tests/data/cases", tmp_path / "cases")
    shutil.copytree(ROOT / "certificates", tmp_path / "certificates")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(terminal, "_FIRST_PAUSE", 600)  # What is printed must not depend on speed.
    monkeypatch.delenv("RNCPROOF_DEBUG", raising=False)

    def run(line, *more):
        code = main([*line.split(), *more])
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def edit():
    """Changes a JSON file in place."""

    def change(path, how):
        document = json.loads(Path(path).read_text(encoding="utf-8"))
        how(document)
        Path(path).write_text(json.dumps(document), encoding="utf-8")

    return change
