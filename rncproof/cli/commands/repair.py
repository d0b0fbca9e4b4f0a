"""Retrain a network until it is proved to agree with a specification.

The architecture stays, and OUT has MODEL's file type, names and shapes. Only a proved network is
written. This needs PyTorch. Exits with 0 if proved, and with 3 if the time runs out.
"""

import time
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from rncproof.cli import options, terminal
from rncproof.cli.exits import BY_VERDICT, Exit
from rncproof.cli.keys import result_keys
from rncproof.errors import missing_extra


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_specification(parser)
    options.add_claim(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="the repaired network's file"
    )
    parser.add_argument("--certificate", metavar="CERT", help="also write its proof")
    options.add_timeout(parser, default=300)
    parser.add_argument(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="seeds the training and the search (default: %(default)s)",
    )


def execute(arguments: Namespace) -> Exit:
    from rncproof.prover.scheduling.limit import TimeLimit

    limit = TimeLimit(arguments.timeout)
    spec = options.required_specification(arguments)
    if find_spec("torch") is None:
        raise missing_extra("repair", "torch", "torch")
    with terminal.progress(logged=True) as progress:
        if progress is not None:
            progress("loading PyTorch")
        from rncproof.torch import repair

        result = repair(
            arguments.model,
            spec,
            **options.claim(arguments),
            **options.import_options(arguments),
            # Loading PyTorch has taken some of it.
            timeout=max(0, limit.deadline - time.monotonic()),
            seed=arguments.seed,
            output=arguments.output,
            certificate=arguments.certificate,
            progress=progress,
        )
    if arguments.json:
        own = {name: getattr(result, name) for name in ("steps", "moved", "largest_change")}
        file = None if result.output is None else str(result.output)
        terminal.say_json({**result_keys(result), "model": file, **own})
    else:
        terminal.say(str(result))
    return BY_VERDICT[result.verdict]
