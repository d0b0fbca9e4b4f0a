"""What only a whole process shows."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HEAVY = {"lark", "loky", "mpmath", "networkx", "onnx", "rich", "scipy", "sympy", "torch"}


def python(*arguments, stdout=subprocess.PIPE, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        stdout=stdout,
        stderr=subprocess.PIPE,
    )


def imported_by(line):
    line += " --spec tests/data/cases/since.spec.json"
    process = python("-X", "importtime", "-m", "rncproof", *line.split())
    assert process.returncode == 0
    imported = {line.split("|")[-1].strip() for line in process.stderr.decode().splitlines()}
    assert "rncproof.checker" in imported
    return imported


def test_check_imports_nothing_heavy():
    imported = imported_by("check certificates/since.cert.json --model tests/data/cases/since.json")
    assert not imported & {*HEAVY, "flint", "numpy"}


def test_a_small_certify_imports_only_its_arithmetic():
    assert not imported_by(f"certify tests/data/cases/since.json -o {os.devnull}") & HEAVY


def test_symbols_are_escaped_where_the_terminal_lacks_them():
    process = python("-m", "rncproof", "neuron", "2", "0", PYTHONIOENCODING="cp1252")
    assert process.returncode == 0
    assert b"\\u03ba = 3" in process.stdout


@pytest.mark.parametrize(
    ("line", "code"), [("check certificates/since.cert.json", 0), ("check --help", 0)]
)
def test_a_closed_pipe_does_not_change_the_exit_code(line, code):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        process = python("-m", "rncproof", *line.split(), stdout=pipe)
    assert (process.returncode, process.stderr) == (code, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_that_is_lost_is_an_error():
    with Path("/dev/full").open("wb") as full:
        process = python("-m", "rncproof", "--version", stdout=full)
    assert process.returncode == 2 and b"cannot write the output" in process.stderr
