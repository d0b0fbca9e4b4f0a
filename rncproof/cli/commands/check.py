"""Validate certificates, without trusting the program that made them.

With a model or a specification, also confirm that they are about those. The highest exit code
wins: 0 proved, 1 refuted, 2 unreadable, 4 invalid.
"""

from argparse import ArgumentParser, Namespace
from collections import Counter

from rncproof.api.check import Checked, check_all
from rncproof.api.errors import InvalidCertificateError
from rncproof.cli import options, terminal
from rncproof.cli.exits import Exit, exit_code
from rncproof.cli.keys import theorem_keys
from rncproof.report.inert import verdict_block
from rncproof.report.layout import count, printable
from rncproof.report.theorem import proved_count, theorem_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="CERT", nargs="+", help="a certificate, or a folder of *.cert.json files"
    )
    options.add_model(parser, "--model")
    options.add_specification(parser)
    options.add_claim(parser)
    parser.add_argument(
        "--allow-refuted", action="store_true", help="exit with 0 on a valid refutation too"
    )
    parser.add_argument(
        "--jobs",
        metavar="N",
        type=int,
        help="use up to N processes (default: one file at a time, on every core if it is large)",
    )


def execute(arguments: Namespace) -> Exit:
    results = check_all(
        arguments.paths,
        model=options.optional_model(arguments),
        spec=options.specification(arguments),
        jobs=arguments.jobs,
        **options.claim(arguments),
    )
    if arguments.json:
        terminal.say_json({"results": [_keys(result) for result in results]})
    else:
        _print(results)
    return max(_exit_code(result, arguments.allow_refuted) for result in results)


def _print(results: list[Checked]) -> None:
    for result in results:
        if result.theorem is not None:
            terminal.say(theorem_text(result.theorem, result.file))
        elif isinstance(result.error, InvalidCertificateError):
            terminal.say(verdict_block("invalid", str(result.error), []))
        else:
            terminal.complain(printable(str(result.error)))
    if len(results) > 1:
        tally = Counter(result.verdict for result in results)
        lengths = [
            result.theorem.max_length for result in results if result.theorem is not None and result
        ]
        parts = [proved_count(lengths), *(f"{tally[v]:,} {v}" for v in ("refuted", "invalid"))]
        terminal.say(f"{count(len(results), 'certificate')}: {', '.join(parts)}.")


def _keys(result: Checked) -> dict[str, object]:
    keys = {"file": result.file, "verdict": result.verdict}
    if result.theorem is not None:
        return {**keys, **theorem_keys(result.theorem)}
    error = result.error
    rule = error.rule if isinstance(error, InvalidCertificateError) else "unreadable"
    return {**keys, "rule": rule, "message": str(error)}


def _exit_code(result: Checked, allow_refuted: bool) -> Exit:
    if result.theorem is None:
        return exit_code(result.error)
    return Exit.DONE if result.verdict == "proved" or allow_refuted else Exit.REFUTED
