import ast
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rncproof.checker
from rncproof.checker.__main__ import report
from tests.checker.builders import LATCH, LEAK, NON_EMPTY, SPINNER, edit, text
from tests.checker.circuits import ALARM
from tests.checker.test_length import LADDER

SOURCE = Path(rncproof.checker.__file__).parent
MODULES = sorted(SOURCE.rglob("*.py"))


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(SOURCE, tmp_path / "checker", ignore=shutil.ignore_patterns("numpy_*"))
    broken = edit(LATCH, {"automaton.initial": 1})
    files = {"proof": LATCH, "leak": LEAK, "late": NON_EMPTY, "bad": broken, "short": LADDER}
    files["idle"] = edit(LATCH, {"automaton.output": [None, None]})
    for name, content in (files | {"carried": SPINNER, "wires": ALARM}).items():
        (tmp_path / name).write_text(text(content))
    return tmp_path


def run(folder, arguments):
    command = [sys.executable, "-S", "-m", "checker", *arguments.split()]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert "Traceback" not in result.stderr
    return result.returncode


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("proof", 0),
        ("leak proof", 1),
        ("", 2),
        ("proof --unknown", 2),
        ("missing leak", 2),
        ("proof bad missing", 4),
        ("idle", 2),
        ("late", 4),
        ("late --ignore-empty", 0),
        ("carried wires", 0),
        ("short", 4),
        ("short --max-length 2 proof", 0),
        ("short --max-length 3", 4),
        ("short --max-length -1", 2),
        ("short --max-length 3 --max-length 2", 2),
    ],
)
def test_copied_alone(folder, arguments, code):
    assert run(folder, arguments) == code


def test_no_text_can_pass_for_a_verdict(tmp_path, capsys):
    forged = "x\ngood.json: PROVED  On every word" + " " * 80 + "\u0420ROVED \x1b[1A"
    path = tmp_path / forged
    path.write_text(text(edit(LEAK, {"model.assumptions": [forged]})))
    assert report(str(path), rncproof.checker.Question()) == 1
    printed = capsys.readouterr().out
    assert (printed.count("\n"), printed.count("REFUTED")) == (2, 1)
    assert not any(part in printed for part in ("PROVED", "\u0420", "\x1b"))


def test_a_crash_is_no_verdict(folder):
    with (folder / "checker" / "elementary.py").open("a") as file:
        file.write("\ndef decay(n, d, w):\n    raise KeyError\n")
    assert run(folder, "leak") == 70


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(SOURCE).as_posix())
def test_no_float_and_no_outside_import(path):
    """Tensors are read as floats, and NumPy's matrices are floats. All else is integers."""
    depth = len(path.relative_to(SOURCE).parts)  # More dots than this would leave the checker.
    uses_numpy = path.name.startswith("numpy_")
    allowed = sys.stdlib_module_names | ({"numpy"} if uses_numpy else set())
    reads_tensors = path.name in ("document.py", "intervals.py")
    exact = {"gcd", "isqrt", "lcm", "prod", *(["frexp", "isfinite"] if reads_tensors else [])}
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        assert not isinstance(node, ast.Div)
        assert not isinstance(getattr(node, "value", None), float | complex)
        assert getattr(node, "id", None) not in ("complex", "__import__")
        assert getattr(node, "id", None) != "float" or uses_numpy or reads_tensors
        if isinstance(node, ast.Import):
            assert {alias.name for alias in node.names} <= allowed - {"math"}
        if isinstance(node, ast.ImportFrom):
            assert 1 <= node.level <= depth or (
                node.level == 0 and node.module.split(".")[0] in allowed
            )
            assert node.module != "math" or {alias.name for alias in node.names} <= exact
