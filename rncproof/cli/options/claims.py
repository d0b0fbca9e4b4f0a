"""The options that shape a claim, and those that bound the search for it."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from argparse import _ActionsContainer


def add_identity(group: "_ActionsContainer") -> None:
    group.add_argument(
        "--identity",
        metavar="LETTER",
        action="append",
        help="a letter that changes nothing, such as padding; may be repeated",
    )


def add_claim(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("claim")
    add_identity(group)
    group.add_argument("--ignore-empty", action="store_true", help="exempt the empty word")
    group.add_argument(
        "--noise", metavar="E", help="every state may be moved by up to E after every step"
    )
    group.add_argument("--float32", action="store_true", help="cover runs in IEEE float32 too")
    group.add_argument(
        "--require-cascade", action="store_true", help="accept no proof without a cascade"
    )
    group.add_argument(
        "--max-length", metavar="N", help="the claim is only about words of up to N letters"
    )


def claim(arguments: Namespace) -> dict[str, Any]:
    names = ("identity", "ignore_empty", "noise", "float32", "require_cascade", "max_length")
    return {name: getattr(arguments, name) for name in names}


def add_search(parser: ArgumentParser, timeout: float) -> None:
    parser.add_argument(
        "--timeout",
        type=float,
        default=timeout,
        metavar="S",
        help="give up after about S seconds in all (default: %(default)g)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="seeds the search (default: %(default)s)"
    )
