"""The ways to give a specification, and assumptions, requirements and an environment."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from rncproof.cli.options.claims import add_identity
from rncproof.errors import InputError

if TYPE_CHECKING:
    from rncproof.api.specifications import SpecificationSource


class _Once(Action):
    """By default a repeated option replaces the first, whose claim would then go unchecked."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: object, option: str | None = None
    ) -> None:
        is_environment = self.dest == "env" or self.dest == "avoid"
        rivals = [self.dest] if is_environment else ["spec", "formula", "regex"]
        given = any(getattr(namespace, name) is not None for name in rivals)
        if given and getattr(namespace, self.dest) != value:
            raise ArgumentError(self, f"give only one{'' if is_environment else ' specification'}")
        setattr(namespace, self.dest, value)


def add_specification(parser: ArgumentParser, standalone: bool = False) -> None:
    """A `standalone` command has no model, so it gets its --letters and --identity here."""
    group = parser.add_argument_group("specification")
    for option, metavar, meaning in (
        ("--spec", "FILE", "a file of rules, or an automaton such as DOT or JSON"),
        ("--formula", "TEXT", "a past-LTL formula, such as 'p S q'"),
        ("--regex", "TEXT", "a regular expression, such as '~(.*aaa.*)'"),
    ):
        group.add_argument(option, metavar=metavar, action=_Once, help=meaning)
    group.add_argument(
        "--finite-words",
        action="store_true",
        help="read a HOA file as accepting the words that end in an accepting state",
    )
    group.add_argument(
        "--rewards",
        choices=("written", "library"),
        help="read a reward machine as it is written, or as the reward_machines library runs it",
    )
    if standalone:
        group.add_argument(
            "--letters",
            metavar="LETTERS",
            help="the alphabet of a formula or regular expression, such as 'a b e'",
        )
        add_identity(group)
    else:
        _add_requirements(parser)


def _add_requirements(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("requirements")
    for option, metavar, meaning in (
        ("--assume", "FILE", "claim nothing of the words that this automaton rejects"),
        ("--assume-regex", "TEXT", "the same for a regular expression"),
        ("--assume-formula", "TEXT", "the same for a past formula, such as 'H(ack -> Y req)'"),
        ("--require", "TEXT", "must hold after every letter, such as 'door -> !says(move)'"),
    ):
        group.add_argument(option, metavar=metavar, action="append", help=meaning)
    group.add_argument(
        "--env",
        metavar="FILE",
        action=_Once,
        help="no run in this environment reaches a bad state: JSON, PRISM or FILE.py:NAME",
    )
    group.add_argument(
        "--avoid", metavar="LABEL", action=_Once, help="the bad states of PRISM (default: bad)"
    )
    group.add_argument("--constants", metavar="N=4,…", help="the open constants of PRISM")


def requirement_options(arguments: Namespace) -> dict[str, Any]:
    """The keywords `assume`, `require` and `env`."""
    assume: list[SpecificationSource] = []
    if arguments.assume or arguments.assume_regex or arguments.assume_formula:
        from rncproof.api.specifications import FiniteWords, Formula, Regex

        for path in arguments.assume or ():
            assume.append(FiniteWords(path) if _is_finite_hoa(arguments, path) else path)
        assume += map(Regex, arguments.assume_regex or ())
        assume += map(Formula, arguments.assume_formula or ())
    env = arguments.env
    if arguments.avoid is not None or arguments.constants is not None:
        from rncproof.automata.environment import Prism

        if env is None or env.lower().endswith(".json") or ".py:" in env:
            raise InputError("--avoid and --constants cannot apply without --env and a PRISM file")
        env = Prism(
            env, "bad" if arguments.avoid is None else arguments.avoid, arguments.constants or ""
        )
    return {"assume": assume or None, "require": arguments.require, "env": env}


def _is_finite_hoa(arguments: Namespace, path: str) -> bool:
    return bool(arguments.finite_words) and path.lower().endswith(".hoa")


def specification(arguments: Namespace) -> "SpecificationSource | None":
    # Beside a model, --letters is the model's own option, and the model gives the alphabet.
    has_model = getattr(arguments, "model", None) is not None
    letters = None if has_model else getattr(arguments, "letters", None)
    assumes_hoa = any(
        _is_finite_hoa(arguments, x) for x in getattr(arguments, "assume", None) or ()
    )
    if arguments.finite_words and arguments.spec is None and not assumes_hoa:
        raise InputError("--finite-words cannot apply without --spec and a HOA file")
    if arguments.rewards and (
        arguments.spec is None or (arguments.finite_words and not assumes_hoa)
    ):
        raise InputError("--rewards cannot apply without --spec and a reward machine")
    if arguments.formula is None and arguments.regex is None:
        if letters is not None and arguments.spec is not None:
            raise InputError("--letters goes with --formula or --regex; a file has its own letters")
        if letters is not None:
            raise InputError("--letters cannot apply without a model, --formula or --regex")
        path: str | None = arguments.spec
        if path is None:
            return None
        from rncproof.api.specifications import FiniteWords, RewardMachine

        if arguments.rewards:
            return RewardMachine(path, arguments.rewards)
        is_hoa = _is_finite_hoa(arguments, path) if assumes_hoa else arguments.finite_words
        return FiniteWords(path) if is_hoa else path
    from rncproof.api.specifications import Formula, Regex

    if arguments.formula is not None:
        return Formula(arguments.formula, letters)
    return Regex(arguments.regex, letters)


def required_specification(arguments: Namespace) -> "SpecificationSource":
    """The specification of a standalone command."""
    spec = specification(arguments)
    if spec is None:
        raise InputError("give a specification: --spec FILE, --formula TEXT or --regex TEXT")
    return spec
