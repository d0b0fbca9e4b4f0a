"""The command line: the only part of the package that prints or exits.

A command NAME is two functions of its module. `NAME_arguments(parser)` declares its arguments.
`NAME(arguments)` does it and gives the exit code, and its docstring is the help.
"""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

import rncproof
from rncproof.cli import terminal
from rncproof.cli.parser import Parser, declare
from rncproof.cli.terminal import Exit, exit_code
from rncproof.errors import InputError, InternalError
from rncproof.files import protecting_inputs

# Each command's module, which is loaded only when it is needed.
COMMANDS = {
    "analyse": "tools",
    "certify": "verdicts",
    "check": "verdicts",
    "compile": "tools",
    "convert": "tools",
    "export": "tools",
    "neuron": "tools",
    "paper": "paper",
    "repair": "verdicts",
    "report": "tools",
    "run": "tools",
}
_HELP = """\
usage: rncproof COMMAND [ARGUMENTS]

Prove what a recurrent neural network does on every word, of any length.

commands:
{commands}

`rncproof COMMAND --help` describes one command; `rncproof --version` prints the version.

exit codes:
  0 proved, or done   1 refuted   2 bad input   3 unknown   4 invalid certificate   70 our bug"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. Each way of failing gives one message."""
    # Our matrices are tiny, so threads only cost time. NumPy reads these once, when it loads.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # Imports and certificates make many objects and almost no cycles, so collecting is wasted.
    gc.set_threshold(100_000)
    words = sys.argv[1:] if argv is None else argv
    try:
        return int(_execute(words, is_program=argv is None))
    except KeyboardInterrupt:
        code, message = Exit.INTERRUPTED, "interrupted"
    except Exception as error:
        code = exit_code(error)
        message = _describe_bug(error) if code == Exit.BUG else str(error)
    finally:
        if argv is None:
            gc.freeze()  # Python's last search for cycles is a tenth of a small job's time.
    terminal.complain(message, as_json="--json" in words)
    return int(code)


def parser_of(name: str) -> Parser:
    help_text = "\n".join(line.removeprefix("    ") for line in _description(name).splitlines())
    parser = Parser(f"rncproof {name}", help_text)
    getattr(_module(name), f"{name}_arguments")(parser)
    declare(parser, "--json", "print one JSON object")
    return parser


def _execute(argv: Sequence[str], is_program: bool) -> Exit:
    if not argv:
        raise InputError(f"name a command: {', '.join(COMMANDS)} (see `rncproof --help`)")
    name, *rest = argv
    if name in ("-h", "--help"):
        rows = (f"  {command:<9}{_description(command).splitlines()[0]}" for command in COMMANDS)
        terminal.say(_HELP.format(commands="\n".join(rows)))
        return Exit.DONE
    if name == "--version":
        terminal.say(f"rncproof {rncproof.__version__}")
        return Exit.DONE
    if name not in COMMANDS:
        raise InputError(f"{name!r} is not a command; the commands are {', '.join(COMMANDS)}")
    parser = parser_of(name)
    try:
        arguments = parser.parse(rest)
    except SystemExit:
        # Errors are raised as InputError, so argparse exits only after printing the help.
        terminal.flush()
        return Exit.DONE
    arguments.parser, arguments.is_program = parser, is_program
    with protecting_inputs():
        return Exit(getattr(_module(name), name)(arguments))


def _module(command: str) -> ModuleType:
    return import_module(f"{__name__}.{COMMANDS[command]}")


def _description(command: str) -> str:
    return getattr(_module(command), command).__doc__ or command


def _describe_bug(error: Exception) -> str:
    if os.environ.get("RNCPROOF_DEBUG"):
        import traceback

        return "".join(traceback.format_exception(error)).rstrip()
    cause = str(error) if isinstance(error, InternalError) else f"{type(error).__name__}: {error}"
    return f"internal error: {cause} (please report it; RNCPROOF_DEBUG=1 shows the traceback)"
