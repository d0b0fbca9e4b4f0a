"""Build a network that provably implements a star-free specification.

The network is an RNC₊, and the checker accepts its certificate before anything is written.
Exits with 1, and shows a word that cycles its states, if the specification is not star-free.
"""

from argparse import ArgumentParser, Namespace

from rncproof.cli import options, terminal
from rncproof.cli.exits import Exit
from rncproof.cli.keys import theorem_keys
from rncproof.report.layout import paragraph
from rncproof.words import format_letters


def add_arguments(parser: ArgumentParser) -> None:
    options.add_specification(parser, standalone=True)
    parser.add_argument("-o", "--output", metavar="MODEL", required=True, help="the model to write")
    parser.add_argument("--certificate", metavar="CERT", help="write the certificate too")
    parser.add_argument(
        "--signals",
        metavar="NAMES",
        help="the network's inputs, in order, each 0 or 1, as in 'door move'",
    )
    parser.add_argument(
        "--timeout", type=float, metavar="S", help="give up after about S seconds in all"
    )
    group = parser.add_argument_group("claim")
    group.add_argument("--noise", metavar="E", help="certify against state noise up to E ≤ 0.4")
    group.add_argument("--float32", action="store_true", help="certify float32 runs too")


def execute(arguments: Namespace) -> Exit:
    from rncproof.api.compile import NotStarFreeError, compile_specification

    try:
        with terminal.progress(logged=True) as progress:
            compiled = compile_specification(
                options.required_specification(arguments),
                identity=arguments.identity,
                signals=arguments.signals,
                noise=arguments.noise,
                float32=arguments.float32,
                output=arguments.output,
                certificate=arguments.certificate,
                timeout=arguments.timeout,
                progress=progress,
            )
    except NotStarFreeError as error:
        if arguments.json:
            words = {"periodic_word": error.word, "access": error.access, "suffix": error.suffix}
            spellings = {key: format_letters(word) for key, word in words.items()}
            terminal.say_json({"neurons": None, **spellings, "outputs": error.outputs})
        else:
            consequence = "No RNC₊ with an output margin can do that. Nothing was written."
            terminal.say(paragraph(f"NOT STAR-FREE  {error}.", [consequence]))
        return Exit.REFUTED
    if arguments.json:
        cascade = compiled.decomposition
        terminal.say_json(
            {
                "neurons": compiled.neurons,
                "construction": "circuit" if cascade is None else cascade.construction,
                **theorem_keys(compiled.theorem),
                "model": arguments.output,
                "certificate": arguments.certificate,
            }
        )
    else:
        terminal.say(str(compiled))
    return Exit.DONE
