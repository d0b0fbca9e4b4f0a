"""Every page's blocks, run in order in one folder, as a reader would run them.

| language | is                                                              |
|----------|-----------------------------------------------------------------|
| python   | executed, and its `test_` functions are called                  |
| sh       | one `rncproof` command a line, each of which must succeed       |
| console  | `$ rncproof` commands with their output, where … is any text    |

A block after the comment `pages.TOO_SLOW` is not run, and nor is a listing of a file.
"""

# ruff: noqa: F811

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.docs.pages import PAGES, TOO_SLOW, blocks, listings, read

LISTINGS = {"text", "json", "dot", "toml", "yaml"}
NEEDS = {
    "README.md": ["torch"],
    "docs/exporting.md": ["torch", "onnxruntime"],
    "docs/importing.md": ["torch"],
    "docs/monitors.md": ["onnxruntime"],
    "docs/files.md": ["torch"],
    "docs/policies.md": ["sb3_contrib"],
    "docs/recipes.md": ["mambapy", "minGRU_pytorch", "transformers"],
    "docs/training.md": ["torch"],
}


def run_command(cli, line):
    program, *arguments = shlex.split(line, comments=True)
    assert program == "rncproof", f"only rncproof is run; mark this with {TOO_SLOW}: {line}"
    return cli("", *arguments)


def run_script(cli, text):
    for line in filter(None, text.splitlines()):
        ran = run_command(cli, line)
        assert ran.code == 0, line + ran.out + ran.err


def run_session(cli, text):
    before, *commands = re.split(r"^\$ ", text, flags=re.MULTILINE)
    assert not before, "a session starts with a command"
    for command in commands:
        line, _, shown = command.partition("\n")
        ran = run_command(cli, line)
        pattern = ".*".join(map(re.escape, (shown.strip() or "…").split("…")))
        assert ran.code in (0, 1), line + ran.out + ran.err
        assert re.fullmatch(pattern, ran.out.strip(), re.DOTALL), f"{line}\n{ran.out}"


def run_python(text, names):
    exec(text, names)
    for name in [name for name in names if name.startswith("test_")]:
        names.pop(name)()


def run_page(cli, capsys, text):
    names = {"__name__": "manual"}
    for block in blocks(text):
        if block.too_slow:
            continue
        if block.language == "python":
            # The blank lines keep the page's line numbers in a traceback.
            run_python("\n" * block.line + block.text, names)
            capsys.readouterr()
        elif block.language == "sh":
            run_script(cli, block.text)
        elif block.language == "console":
            run_session(cli, block.text)
        else:
            is_command = re.match(r"\$ |rncproof |python |import ", block.text)
            assert block.language in LISTINGS and not is_command, f"line {block.line} is not run"


def provide_the_readers_files(page):
    if page == "docs/ci.md":
        shutil.copy("cases/latch-noisy-input.json", "model.json")
        shutil.copy("examples/latch.dot", "spec.dot")
    if page == "docs/monitors.md":
        Path("lift.ltl").write_text(*listings(page, "text"), encoding="utf-8")
    if page == "docs/commands.md":
        shutil.copytree("cases", "tests/data/cases")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(read(page))])
def test_the_page(page, cli, capsys):
    for module in NEEDS.get(page, []):
        pytest.importorskip(module)
    provide_the_readers_files(page)
    run_page(cli, capsys, read(page))


@pytest.mark.parametrize(
    "block",
    [
        "```\nrncproof --version\n```",
        "```text\n$ rncproof --version\n```",
        "```sh\nmake test\n```",
        "```sh\nrncproof run examples/latch.json unknown\n```",
        "```console\n$ rncproof run examples/latch.json set\n0\n```",
        "```python\ndef test_it():\n    assert False\n```",
    ],
)
def test_a_block_that_is_wrong_or_not_run_fails_unless_it_is_marked(block, cli, capsys):
    with pytest.raises(AssertionError):
        run_page(cli, capsys, block)
    run_page(cli, capsys, f"{TOO_SLOW}\n{block}")
