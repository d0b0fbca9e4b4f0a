"""Regular expressions with intersection and complement, and their minimal acceptors.

What other dialects read differently is refused.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from lark import Token, Tree

from rncproof.automata.algebra import listing, minimise
from rncproof.automata.letters import UnknownLettersError, atoms_of, spellings
from rncproof.automata.moore import Moore
from rncproof.automata.parsing import Text, subtrees, tokens_of
from rncproof.automata.tables import MAX_STATES, by_classes, minimal_reachable, product
from rncproof.errors import InputError, errors_in

MAX_RANGE = 4096
# States of operands that are moved by a letter, over a whole expression.
MAX_WORK = 6_000_000

# The number of a part or of a repetition, and a state within it.
_Thread = tuple[int, int]
# Whether the word so far is accepted, and the ways in which it can go on.
_Subset = tuple[bool, frozenset[_Thread]]


# Lark drops a backslash that stands before a double quote, so in each class the quote is first.
_GRAMMAR = r"""
start: union
?union: intersection ("|" intersection)*
?intersection: sequence ("&" sequence)*
?sequence: _factor*
_factor: complement | _repeatable
complement: "~" _factor
_repeatable: repeat | choice | ("(" | "(?:") group ")"
repeat: _repeatable QUANTIFIER
group: union
choice: CHARACTER | ESCAPED | QUOTED | ANY | OPEN (RANGE | MEMBER | ESCAPED | QUOTED)+ "]"

ANY: "."
QUANTIFIER: /[*+?]|\{\s*(?:[0-9]+\s*(?:,\s*[0-9]*)?|,\s*[0-9]+)\s*\}/
CHARACTER: /[^\s\ufeff|&~*+?.()\[\]{}"'^$\\εϵ∅Σ“”„‘’]/
ESCAPED: /\\[^A-Za-z0-9]/
QUOTED: /"(?:[^"\\]|\\.)*"/
OPEN: /\[(?:\s*\^)?/
RANGE.2: /(?:[^\s\[\]"\\]|\\[^A-Za-z0-9])\s*-\s*(?:[^\s\[\]"\\]|\\[^A-Za-z0-9])/
MEMBER: /[^\s\ufeff\[\]"\\“”„]/

%ignore /[\s\ufeff]+/
"""
_ADVICE = {
    "^": "a whole word is always matched, so there is no ^; a power is written a{3}",
    "$": "a whole word is always matched, so there is no $; the letter is written \\$",
    "\\": "a backslash only makes a special character a letter; for \\d write [0-9]",
    "{": 'a count is {3}, {3,}, {,5} or {3,5} and follows what it counts; a set is quoted: "{p,q}"',
    "'‘’": 'a name is quoted with plain "double quotes"',
    "εϵ": "the empty word is written ()",
    "∅": "the empty language is written ~(.*)",
    "Σ": "any letter is written .",
    "*+?": "there is nothing here to repeat; as a letter, this needs a backslash before it",
    "[]": "a class has at least one letter; as a letter, a bracket needs a backslash before it",
}
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


@dataclass(frozen=True)
class Pattern:
    """A union, intersection, sequence, complement or repeat of its operands, or a choice.

    A choice is one letter: among `names` or in one of `ranges`, or, if `negated`, any other.
    """

    kind: str
    operands: tuple["Pattern", ...] = ()
    counts: tuple[int, int | None] = (1, 1)
    names: tuple[str, ...] = ()
    ranges: tuple[tuple[str, str], ...] = ()
    negated: bool = False

    @cached_property
    def choices(self) -> tuple["Pattern", ...]:
        inner = (choice for operand in self.operands for choice in operand.choices)
        return (self,) if self.kind == "choice" else tuple(dict.fromkeys(inner))


@errors_in("regex")
def parse_regex(text: str) -> Pattern:
    typed = Text(text)
    return _pattern(typed.parse(_GRAMMAR, _advice), typed)


def _advice(rest: str) -> str:
    return next((advice for signs, advice in _ADVICE.items() if rest[0] in signs), "")


def _pattern(tree: Tree[Token], text: Text) -> Pattern:
    if tree.data == "choice":
        tokens = tokens_of(tree)
        names = (x for x in tokens if x.type not in ("OPEN", "ANY", "RANGE"))
        return Pattern(
            "choice",
            names=tuple(text.unquoted(x) if x.type == "QUOTED" else x[-1] for x in names),
            ranges=tuple(_range(x, text) for x in tokens if x.type == "RANGE"),
            negated=tokens[0].type == "ANY" or (tokens[0].type == "OPEN" and "^" in tokens[0]),
        )
    operands = tuple(_pattern(child, text) for child in subtrees(tree))
    if tree.data != "repeat":
        return operands[0] if tree.data in ("start", "group") else Pattern(str(tree.data), operands)
    (sign,) = tokens_of(tree)
    if subtrees(tree)[0].data == "repeat" and sign in ("?", "+"):
        raise text.error(
            sign,
            f"after another count, {sign} means something else in other tools; "
            "drop it, or put what it repeats in parentheses",
        )
    return Pattern("repeat", operands, _COUNTS.get(sign) or _counts(sign, text))


def _range(token: Token, text: Text) -> tuple[str, str]:
    first, last = token[1 if token[0] == "\\" else 0], token[-1]
    if first > last:
        raise text.error(token, "this range runs backwards")
    return first, last


def _counts(sign: Token, text: Text) -> tuple[int, int | None]:
    ends = re.sub(r"[{}\s]", "", sign).split(",")
    if any(len(end) > 20 or int(end or 0) > MAX_STATES for end in ends):
        raise text.error(sign, f"a count may be at most {MAX_STATES:,}")
    least, most = int(ends[0] or 0), int(ends[-1]) if ends[-1] else None
    if most is not None and most < least:
        raise text.error(sign, "this count runs backwards")
    return least, most


@errors_in("regex")
def regex_automaton(
    pattern: Pattern, letters: Sequence[str] | None = None, identities: tuple[str, ...] = ()
) -> Moore:
    """The minimal acceptor over `letters`, by default those that occur, and `identities`.

    An identity that the expression never names is skipped: `.`, classes and `~` do not see it.
    """
    alphabet = list(_occurring(pattern) if letters is None else letters)
    identities = tuple(spelt or name for name, spelt in spellings(identities, alphabet).items())
    alphabet = list(dict.fromkeys([*alphabet, *identities]))
    names = _names(pattern, alphabet)
    skipped = set(identities).difference(names.values())
    if letters is None and skipped.issuperset(alphabet):
        raise InputError("it names no letter, so give the alphabet with --letters")

    chosen = {choice: _chosen(choice, names, alphabet) for choice in pattern.choices}
    kinds = {
        letter: tuple(letter in members for members in chosen.values())
        for letter in alphabet
        if letter not in skipped
    }
    return by_classes(alphabet, kinds, lambda x: _Builder(x, chosen).machine(pattern), identities)


def _occurring(pattern: Pattern) -> list[str]:
    found = {name for choice in pattern.choices for name in choice.names}
    for first, last in (ends for choice in pattern.choices for ends in choice.ranges):
        if ord(last) - ord(first) >= MAX_RANGE:
            raise InputError(
                f"a range has more than {MAX_RANGE:,} letters, so give the alphabet with --letters"
            )
        found.update(map(chr, range(ord(first), ord(last) + 1)))
    # Two spellings of a set are one letter.
    distinct = {
        name if (atoms := atoms_of(name)) is None else atoms: name for name in sorted(found)
    }
    return list(distinct.values())


def _names(pattern: Pattern, letters: Sequence[str]) -> dict[str, str]:
    """The letter for each name. A name or a range that matches none is most likely a slip."""
    spelt = spellings((name for choice in pattern.choices for name in choice.names), letters)
    unknown = [name for name, letter in spelt.items() if letter is None]
    for choice in pattern.choices:
        unknown += (ends[0] for ends in choice.ranges if not _in_range(ends, letters))
    if unknown:
        longer = [x for x in letters if len(x) > 1 and unknown[0] in x]
        hint = f". A longer name keeps its quotes, as in {listing(longer[:1])}" if longer else ""
        raise UnknownLettersError(
            f"the alphabet lacks {listing(dict.fromkeys(unknown))}; "
            f"its letters are {listing(letters)}{hint}",
            unknown,
        )
    return {name: letter for name, letter in spelt.items() if letter is not None}


def _in_range(ends: tuple[str, str], letters: Sequence[str]) -> list[str]:
    return [letter for letter in letters if len(letter) == 1 and ends[0] <= letter <= ends[1]]


def _chosen(choice: Pattern, names: dict[str, str], letters: Sequence[str]) -> set[str]:
    members = {names[name] for name in choice.names}
    members.update(*(_in_range(ends, letters) for ends in choice.ranges))
    return set(letters) - members if choice.negated else members


class _Builder:
    """Every result is minimised, so only an operation whose own subsets explode is refused."""

    def __init__(self, letters: Iterable[str], chosen: dict[Pattern, set[str]]) -> None:
        self.letters = tuple(letters)
        self.work = 0
        self.single = {choice: self.one_of(members) for choice, members in chosen.items()}

    def machine(self, pattern: Pattern) -> Moore:
        parts = list(map(self.machine, pattern.operands))
        match pattern.kind:
            case "choice":
                return self.single[pattern]
            case "repeat":
                return self.repeat(parts[0], *pattern.counts)
            case "sequence":
                return self.sequence(parts)
            case "complement":
                return replace(parts[0], output=tuple(_label(x == "0") for x in parts[0].output))
        accepts = any if pattern.kind == "union" else all
        return reduce(lambda a, b: self.both(a, b, accepts), parts)

    def one_of(self, letters: Collection[str]) -> Moore:
        self._spend(3)
        first = tuple(1 if x in letters else 2 for x in self.letters)
        rest = (2,) * len(self.letters)
        return minimise(Moore(self.letters, 0, (first, rest, rest), ("0", "1", "0")))

    def both(self, a: Moore, b: Moore, accepts: Callable[[Iterable[bool]], bool]) -> Moore:
        def output(*outputs: object) -> str:
            self._spend(2)
            return _label(accepts(x == "1" for x in outputs))

        return product(a, b, output)

    def sequence(self, parts: Sequence[Moore]) -> Moore:
        dead = [_dead_state(part) for part in parts]

        def close(threads: set[_Thread]) -> _Subset:
            """Where a part accepts, the next one starts."""
            accepted = False
            pending = list(threads)
            for i, state in pending:
                if parts[i].output[state] == "1":
                    if i + 1 == len(parts):
                        accepted = True
                    elif (following := (i + 1, parts[i + 1].initial)) not in threads:
                        threads.add(following)
                        pending.append(following)
            return accepted, frozenset(t for t in threads if t[1] != dead[t[0]])

        start = close({(0, parts[0].initial)}) if parts else (True, frozenset())
        return self._subsets(start, lambda i, state: parts[i].next[state], close)

    def repeat(self, body: Moore, least: int, most: int | None) -> Moore:
        if most == 0:
            return self.sequence([])
        if body.output[body.initial] == "1":
            least = 0
        # After this many repetitions, finishing one more is enough.
        enough = max(least - 1, 0)
        dead = _dead_state(body)

        def close(threads: set[_Thread]) -> _Subset:
            done = [i for i, state in threads if body.output[state] == "1"]
            threads.update((i + 1, body.initial) for i in done if i + 1 != most)
            # Of two threads in one state, one can often do all that the other can.
            ordered = sorted(thread for thread in threads if thread[1] != dead)
            if most is None:
                kept, best = [], {state: min(i, enough) for i, state in ordered}
            else:
                kept = [thread for thread in ordered if thread[0] < enough]
                best = {state: i for i, state in reversed(ordered) if i >= enough}
            kept += ((i, state) for state, i in best.items())
            return any(i >= enough for i in done), frozenset(kept)

        start = (least == 0, frozenset([(0, body.initial)]))
        return self._subsets(start, lambda _, state: body.next[state], close)

    def _subsets(
        self,
        start: _Subset,
        row: Callable[[int, int], Sequence[int]],
        close: Callable[[set[_Thread]], _Subset],
    ) -> Moore:
        def successors(subset: _Subset) -> Iterator[_Subset]:
            rows = [(i, row(i, state)) for i, state in subset[1]]
            self._spend(len(rows) + 4)
            for column in range(len(self.letters)):
                yield close({(i, targets[column]) for i, targets in rows})

        return minimal_reachable(self.letters, start, successors, lambda s: _label(s[0]))

    def _spend(self, states: int) -> None:
        self.work += states * len(self.letters)
        if self.work > MAX_WORK:
            raise InputError(
                f"too large: making it deterministic takes more than {MAX_WORK:,} steps"
            )


def _label(accepts: bool) -> str:
    return "1" if accepts else "0"


def _dead_state(minimal: Moore) -> int | None:
    states = enumerate(minimal.next)
    return next((q for q, row in states if minimal.output[q] == "0" and set(row) == {q}), None)
