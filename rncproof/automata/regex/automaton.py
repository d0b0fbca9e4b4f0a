"""The minimal acceptor of a regular expression."""

from collections.abc import Sequence
from functools import reduce

from rncproof.automata.algebra import listing
from rncproof.automata.letters import Letters, UnknownLettersError, atoms_of, each, spelling
from rncproof.automata.moore import Moore
from rncproof.automata.reachable import by_classes
from rncproof.automata.regex.operations import Operations
from rncproof.automata.regex.syntax import Choice, Expression, Pattern, Repeat
from rncproof.errors import InputError

MAX_RANGE = 4096


def regex_automaton(
    pattern: Pattern,
    letters: Sequence[str] | None = None,
    identity: Letters = None,
    source: str = "regex",
) -> Moore:
    """The minimal acceptor over `letters`, by default those that occur, and `identity`.

    An identity that the expression never names is skipped: `.`, classes and `~` do not see it.
    """
    alphabet = list(_occurring(pattern, source) if letters is None else letters)
    identities = []
    for given in each(identity):
        spelt = spelling(given, alphabet)
        alphabet += [] if spelt else [given]
        identities.append(spelt or given)
    names = _names(pattern, alphabet, source)
    skipped = set(identities).difference(names.values())
    if letters is None and skipped.issuperset(alphabet):
        raise InputError(f"{source}: it names no letter, so give the alphabet with --letters")

    chosen = {choice: _chosen(choice, names, alphabet) for choice in pattern.choices}
    kinds = {
        letter: tuple(letter in members for members in chosen.values())
        for letter in alphabet
        if letter not in skipped
    }

    def build(stand_ins: list[str]) -> Moore:
        return _Builder(Operations(stand_ins), chosen).machine(pattern.expression)

    return by_classes(alphabet, kinds, build, identities, source)


def _occurring(pattern: Pattern, source: str) -> list[str]:
    found = {name for choice in pattern.choices for name in choice.names}
    for first, last in (ends for choice in pattern.choices for ends in choice.ranges):
        if ord(last) - ord(first) >= MAX_RANGE:
            raise InputError(
                f"{source}: a range has more than {MAX_RANGE:,} letters, "
                "so give the alphabet with --letters"
            )
        found.update(map(chr, range(ord(first), ord(last) + 1)))
    # Two spellings of a set are one letter.
    distinct = {
        name if (atoms := atoms_of(name)) is None else atoms: name for name in sorted(found)
    }
    return list(distinct.values())


def _names(pattern: Pattern, letters: Sequence[str], source: str) -> dict[str, str]:
    """The letter for each name. A name or a range that matches none is most likely a slip."""
    spelt = {name: spelling(name, letters) for choice in pattern.choices for name in choice.names}
    unknown = [name for name, letter in spelt.items() if letter is None]
    for choice in pattern.choices:
        unknown += (ends[0] for ends in choice.ranges if not _in_range(ends, letters))
    if unknown:
        longer = [x for x in letters if len(x) > 1 and unknown[0] in x]
        hint = f". A longer name keeps its quotes, as in {listing(longer[:1])}" if longer else ""
        raise UnknownLettersError(
            f"{source}: the alphabet lacks {listing(dict.fromkeys(unknown))}; "
            f"its letters are {listing(letters)}{hint}",
            unknown,
        )
    return {name: letter for name, letter in spelt.items() if letter is not None}


def _in_range(ends: tuple[str, str], letters: Sequence[str]) -> list[str]:
    return [letter for letter in letters if len(letter) == 1 and ends[0] <= letter <= ends[1]]


def _chosen(choice: Choice, names: dict[str, str], letters: Sequence[str]) -> set[str]:
    members = {names[name] for name in choice.names}
    members.update(*(_in_range(ends, letters) for ends in choice.ranges))
    return set(letters) - members if choice.negated else members


class _Builder:
    def __init__(self, operations: Operations, chosen: dict[Choice, set[str]]) -> None:
        self.operations = operations
        self.single = {choice: operations.one_of(members) for choice, members in chosen.items()}

    def machine(self, expression: Expression) -> Moore:
        if isinstance(expression, Choice):
            return self.single[expression]
        if isinstance(expression, Repeat):
            body = self.machine(expression.operand)
            return self.operations.repeat(body, expression.least, expression.most)
        parts = list(map(self.machine, expression.operands))
        if expression.kind == "sequence":
            return self.operations.sequence(parts)
        if expression.kind == "complement":
            return self.operations.complement(parts[0])
        accepts = any if expression.kind == "union" else all
        return reduce(lambda a, b: self.operations.product(a, b, accepts), parts)
