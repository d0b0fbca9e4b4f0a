"""Prove or refute that a network agrees with a specification on all words.

With no specification, extract the network's automaton and prove that.
`--noise max` finds about the largest noise that can be proved.
Exits with 0 if proved, 1 if refuted and 3 if unknown.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import rncproof
from rncproof.cli import options, terminal
from rncproof.cli.exits import BY_VERDICT, Exit
from rncproof.cli.keys import theorem_keys
from rncproof.words import format_word


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_specification(parser)
    options.add_claim(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="CERT",
        help="the certificate to write (default: NAME.cert.json in the current folder)",
    )
    options.add_timeout(parser, default=60)
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="seeds the search (default: %(default)s)"
    )


def execute(arguments: Namespace) -> Exit:
    output = arguments.output
    if output is None:
        output = f"{Path(arguments.model).stem}.cert.json"
    with terminal.progress() as progress:
        result = rncproof.certify(
            options.model(arguments),
            options.specification(arguments),
            **options.claim(arguments),
            timeout=arguments.timeout,
            seed=arguments.seed,
            output=output,
            progress=progress,
        )
    if arguments.json:
        terminal.say_json(
            {
                "verdict": result.verdict,
                **theorem_keys(result.theorem),
                "words": [format_word(word) for word in result.words],
                "notes": result.notes,
                "certificate": result.path and str(result.path),
            }
        )
    else:
        terminal.say(str(result))
    return BY_VERDICT[result.verdict]
