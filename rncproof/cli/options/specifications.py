"""The ways to give a specification."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from typing import TYPE_CHECKING

from rncproof.cli.options.claims import add_identity
from rncproof.errors import InputError

if TYPE_CHECKING:
    from rncproof.api.specifications import FiniteWords, Formula, Regex


class _OnlySpecification(Action):
    """By default a repeated option replaces the first, whose claim would then go unchecked."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: object, option: str | None = None
    ) -> None:
        given = any(getattr(namespace, name) is not None for name in ("spec", "formula", "regex"))
        if given and getattr(namespace, self.dest) != value:
            raise ArgumentError(self, "give only one specification")
        setattr(namespace, self.dest, value)


def add_specification(parser: ArgumentParser, standalone: bool = False) -> None:
    """A `standalone` command has no model, so it gets its --letters and --identity here."""
    group = parser.add_argument_group("specification")
    for option, metavar, meaning in (
        ("--spec", "FILE", "a file of rules, or an automaton such as DOT or JSON"),
        ("--formula", "TEXT", "a past-LTL formula, such as 'p S q'"),
        ("--regex", "TEXT", "a regular expression, such as '~(.*aaa.*)'"),
    ):
        group.add_argument(option, metavar=metavar, action=_OnlySpecification, help=meaning)
    group.add_argument(
        "--finite-words",
        action="store_true",
        help="read a HOA file as accepting the words that end in an accepting state",
    )
    if standalone:
        group.add_argument(
            "--letters",
            metavar="LETTERS",
            help="the alphabet of a formula or regular expression, such as 'a b e'",
        )
        add_identity(group)


def specification(arguments: Namespace) -> "str | FiniteWords | Formula | Regex | None":
    # Beside a model, --letters is the model's own option, and the model gives the alphabet.
    has_model = getattr(arguments, "model", None) is not None
    letters = None if has_model else getattr(arguments, "letters", None)
    if arguments.finite_words and arguments.spec is None:
        raise InputError("--finite-words cannot apply without --spec and a HOA file")
    if arguments.formula is None and arguments.regex is None:
        if letters is not None and arguments.spec is not None:
            raise InputError("--letters goes with --formula or --regex; a file has its own letters")
        if letters is not None:
            raise InputError("--letters cannot apply without a model, --formula or --regex")
        if arguments.finite_words:
            from rncproof.api.specifications import FiniteWords

            return FiniteWords(arguments.spec)
        path: str | None = arguments.spec
        return path
    from rncproof.api.specifications import Formula, Regex

    if arguments.formula is not None:
        return Formula(arguments.formula, letters)
    return Regex(arguments.regex, letters)


def required_specification(arguments: Namespace) -> "str | FiniteWords | Formula | Regex":
    """The specification of a standalone command."""
    spec = specification(arguments)
    if spec is None:
        raise InputError("give a specification: --spec FILE, --formula TEXT or --regex TEXT")
    return spec
