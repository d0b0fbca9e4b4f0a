"""Find the command, run it, and turn each way of failing into one message and an exit code."""

import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from types import ModuleType

import rncproof
from rncproof.cli import commands, terminal
from rncproof.cli.exits import Exit, exit_code
from rncproof.cli.parser import Parser
from rncproof.errors import InputError, InternalError
from rncproof.files import protecting_inputs

_HELP = """\
usage: rncproof COMMAND [ARGUMENTS]

Prove what a recurrent neural network does on every word, of any length.

commands:
{commands}

`rncproof COMMAND --help` describes one command; `rncproof --version` prints the version.

exit codes:
  0 proved, or done   1 refuted   2 bad input   3 unknown   4 invalid certificate   70 our bug"""


def dispatch(argv: Sequence[str] | None) -> int:
    """Without `argv` this is the program itself, and may end the process."""
    is_program = argv is None
    argv = sys.argv[1:] if argv is None else argv
    try:
        return int(_execute(argv, is_program))
    except KeyboardInterrupt:
        code, message = Exit.INTERRUPTED, "interrupted"
    except Exception as error:
        code = exit_code(error)
        message = _describe_bug(error) if code == Exit.BUG else str(error)
    terminal.complain(message, as_json="--json" in argv)
    return int(code)


def _execute(argv: Sequence[str], is_program: bool) -> Exit:
    if not argv:
        raise InputError(f"name a command: {', '.join(_names())} (see `rncproof --help`)")
    name, *rest = argv
    if name in ("-h", "--help"):
        terminal.say(_help())
        return Exit.DONE
    if name == "--version":
        terminal.say(f"rncproof {rncproof.__version__}")
        return Exit.DONE
    if name not in _names():
        raise InputError(f"{name!r} is not a command; the commands are {', '.join(_names())}")

    command = _load(name)
    parser = Parser(f"rncproof {name}", command.__doc__)
    command.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    try:
        arguments = parser.parse(rest)
    except SystemExit:
        # Errors are raised as InputError, so argparse exits only after printing the help.
        terminal.flush()
        return Exit.DONE
    has_limit = is_program and "timeout" in arguments
    with protecting_inputs(), _backstop(arguments.json) if has_limit else nullcontext():
        return Exit(command.execute(arguments))


def _backstop(as_json: bool) -> AbstractContextManager[None]:
    from rncproof.cli.backstop import exiting_when_stuck

    return exiting_when_stuck(lambda limit: terminal.complain(str(limit.error()), as_json))


def _names() -> list[str]:
    modules = Path(commands.__file__).parent.glob("[a-z]*.py")
    return sorted(module.stem for module in modules)


def _load(name: str) -> ModuleType:
    return import_module(f"{commands.__name__}.{name}")


def _help() -> str:
    summaries = {name: (_load(name).__doc__ or "").partition("\n")[0] for name in _names()}
    rows = (f"  {name:<9}{summary}" for name, summary in summaries.items())
    return _HELP.format(commands="\n".join(rows))


def _describe_bug(error: Exception) -> str:
    if os.environ.get("RNCPROOF_DEBUG"):
        import traceback

        return "".join(traceback.format_exception(error)).rstrip()
    cause = str(error) if isinstance(error, InternalError) else f"{type(error).__name__}: {error}"
    return f"internal error: {cause} (please report it; RNCPROOF_DEBUG=1 shows the traceback)"
