"""Prove or refute that a network agrees with a specification on all words.

With no specification, extract the network's automaton and prove that.
`--noise max` finds about the largest noise that can be proved, and `--max-length max` the length
up to which the network is right. Several models, or a folder, give a table.
Exits with 0 if proved, 1 if refuted and 3 if unknown; of several codes the highest wins.
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import rncproof
from rncproof.api.folders import is_folder
from rncproof.api.sources import positive_integer
from rncproof.cli import options, terminal
from rncproof.cli.exits import BY_VERDICT, Exit, exit_code
from rncproof.cli.keys import result_keys
from rncproof.errors import InputError
from rncproof.report.layout import printable

if TYPE_CHECKING:
    from rncproof.api.certify_all import Attempt
    from rncproof.prover.scheduling.limit import TimeLimit


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser, several=True)
    options.add_specification(parser)
    options.add_claim(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="CERT",
        help="the certificate to write, or the folder for several "
        "(default: NAME.cert.json in the current folder)",
    )
    options.add_timeout(parser, default=60)
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="seeds the search (default: %(default)s)"
    )
    parser.add_argument(
        "--jobs", metavar="N", type=int, default=1, help="up to N models at once (default: 1)"
    )


def execute(arguments: Namespace) -> Exit:
    positive_integer(arguments.jobs, "jobs")
    question = {
        "spec": options.specification(arguments),
        **options.claim(arguments),
        **options.import_options(arguments),
        "timeout": arguments.timeout,
        "seed": arguments.seed,
    }
    first, *others = arguments.model
    # Any further argument is a model, but a mistyped option should not start a long job.
    if stray := [name for name in others if name.startswith("-") and not os.path.lexists(name)]:
        raise InputError(
            f"unrecognized arguments: {' '.join(stray)} (see `rncproof certify --help`)"
        )
    if others or is_folder(first):
        return _several(arguments, question)
    return _one(first, arguments, question)


def _one(model: str, arguments: Namespace, question: dict[str, Any]) -> Exit:
    from rncproof.api.certify import Result
    from rncproof.cli.backstop import with_last_words
    from rncproof.report.verdict import stopped_notes

    def say(result: Result) -> None:
        if arguments.json:
            terminal.say_json(result_keys(result))
        else:
            terminal.say(str(result))

    def say_stopped(limit: TimeLimit) -> None:
        say(Result("unknown", notes=stopped_notes(limit.seconds, limit.stage), model=None))

    output = f"{Path(model).stem}.cert.json" if arguments.output is None else arguments.output
    with with_last_words(say_stopped), terminal.progress() as progress:
        result = rncproof.certify(model, **question, output=output, progress=progress)
    say(result)
    return BY_VERDICT[result.verdict]


def _several(arguments: Namespace, question: dict[str, Any]) -> Exit:
    from rncproof.report.verdict import outcomes_table

    folder = "." if arguments.output is None else arguments.output
    with terminal.progress() as progress:
        attempts = rncproof.certify_all(
            arguments.model, **question, output=folder, jobs=arguments.jobs, progress=progress
        )
    for attempt in attempts:
        if attempt.error is not None:
            terminal.complain(printable(_message(attempt)))
    if arguments.json:
        terminal.say_json({"results": [_keys(attempt) for attempt in attempts]})
    else:
        rows = [(attempt.file, attempt.result) for attempt in attempts]
        terminal.say(outcomes_table(rows, folder))
    return max(map(_exit_code, attempts))


def _message(attempt: Attempt) -> str:
    text = str(attempt.error)
    if _exit_code(attempt) == Exit.BUG:
        text = f"internal error: {text} (please report it)"
    return text if text.startswith(attempt.file) else f"{attempt.file}: {text}"


def _keys(attempt: Attempt) -> dict[str, object]:
    message = None if attempt.error is None else _message(attempt)
    return {"file": attempt.file, **result_keys(attempt.result), "message": message}


def _exit_code(attempt: Attempt) -> Exit:
    return exit_code(attempt.error) if attempt.result is None else BY_VERDICT[attempt.verdict]
