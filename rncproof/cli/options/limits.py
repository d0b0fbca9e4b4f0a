"""The limit on a command's time."""

from argparse import ArgumentParser


def add_timeout(parser: ArgumentParser, default: float) -> None:
    parser.add_argument(
        "--timeout",
        type=float,
        default=float(default),
        metavar="S",
        help="give up after about S seconds in all (default: %(default)g)",
    )
