"""argparse, adapted to values that start with a dash: `-1/3`, `-1e-5`, the word `-1^4`.

It also refuses an option that is repeated with another value.
Typer or Click would more than double the time of a small `check`.
"""

import argparse
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NoReturn

from rncproof.errors import InputError

_SHORT_OPTIONS = ("-h", "-o")
# Put before a value, this hides its dash from argparse. No real argument can contain it.
_SHIELD = "\0"
# These shape neither the claim nor the import, so a later one may override a script's own.
_LAST_WINS = frozenset({"output", "certificate", "figures", "timeout", "seed", "jobs", "digits"})


class Parser(argparse.ArgumentParser):
    """Arguments are text, `int` or `float`: any other `type` would see the shield."""

    def __init__(self, prog: str, description: str | None) -> None:
        super().__init__(
            prog=prog,
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            # An abbreviation in someone's script would break when an option is added.
            allow_abbrev=False,
        )
        self.given: set[str] = set()
        self.register("action", None, _StoreOnce)
        self.register("action", "store", _StoreOnce)
        self.register("type", None, _unshield)
        self.register("type", int, partial(_number, int, "an integer"))
        self.register("type", float, partial(_number, float, "a number"))

    @property
    def options(self) -> Mapping[str, argparse.Action]:
        return self._option_string_actions

    def parse(self, argv: Sequence[str]) -> argparse.Namespace:
        """Options and values may come in any order. All that follows `--` is a value."""
        end = argv.index("--") if "--" in argv else len(argv)
        shielded = [text if _is_option(text) else _shield(text) for text in argv[:end]]
        return self.parse_intermixed_args([*shielded, *map(_shield, argv[end + 1 :])])

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.replace(_SHIELD, '')} (see `{self.prog} --help`)")


class _StoreOnce(argparse.Action):
    """The default action. With argparse's own, a repeated option drops the first in silence."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: object,
        option: str | None = None,
    ) -> None:
        assert isinstance(parser, Parser)
        if option is not None and self.dest not in _LAST_WINS:
            earlier = getattr(namespace, self.dest)
            if self.dest in parser.given and earlier != value:
                raise argparse.ArgumentError(
                    self, f"is given twice, as {earlier!r} and as {value!r}; give it once"
                )
        parser.given.add(self.dest)
        setattr(namespace, self.dest, value)


def _is_option(text: str) -> bool:
    return text.startswith("--") or text in _SHORT_OPTIONS


def _shield(text: str) -> str:
    return _SHIELD + text if text.startswith("-") else text


def _unshield(text: str) -> str:
    return text.removeprefix(_SHIELD)


def _number(kind: type[float], noun: str, text: str) -> float:
    try:
        return kind(_unshield(text))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{_unshield(text)!r} is not {noun}") from None
