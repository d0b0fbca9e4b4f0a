"""Guards on edges, such as `a & ~b`, and the machines that have them. Their letters are sets."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress

from lark import Token, Tree

from rncproof.automata.algebra import with_identities
from rncproof.automata.formula import FALSE, TRUE, Operator, Term, joined, negated
from rncproof.automata.letters import all_sets, atoms_of, true_atoms, truth_tables
from rncproof.automata.moore import Moore
from rncproof.automata.parsing import Text, subtrees
from rncproof.automata.tables import Diagram
from rncproof.errors import InputError, errors_in

# For all their sets to be listed as letters.
MAX_ATOMS = 12

# In Unicode, Spot negates an atom of one letter by a line above it.
_GRAMMAR = r"""
start: any
?any: all (("|" | "||" | "∨") all)*
?all: _literal (("&" | "&&" | "∧") _literal)*
_literal: atom | negation | "(" any ")"
negation: ("~" | "!" | "¬") _literal | atom _OVERLINE
atom: /[^\W\d][\w.]*|[01⊤⊥]/ | QUOTED
QUOTED: /"(?:[^"\\]|\\.)+"/
_OVERLINE: "\u0305"
%ignore /\s+/
"""
_CONSTANTS = {"true": TRUE, "1": TRUE, "⊤": TRUE, "false": FALSE, "0": FALSE, "⊥": FALSE}


def has_operator(text: str) -> bool:
    return re.search("[&|~!∧∨¬\u0305]", text) is not None


def constants_in(text: str) -> set[str]:
    """The words of a guard that are read as true or false."""
    return {x for x in re.findall(r'"(?:[^"\\]|\\.)*"|[\w.]+', text) if x.lower() in _CONSTANTS}


@lru_cache(maxsize=1 << 14)
def parse_guard(text: str) -> Term | None:
    """None if the text is no guard."""
    try:
        return _term(Text(text).parse(_GRAMMAR, lambda _: ""))
    except InputError:
        return None


def _term(tree: Tree[Token]) -> Term:
    first = tree.children[0]
    if isinstance(first, Token):
        if first.type == "QUOTED":
            return Term(Operator.ATOM, name=re.sub(r"\\(.)", r"\1", first[1:-1]))
        return _CONSTANTS.get(first.lower()) or Term(Operator.ATOM, name=str(first))
    parts = [_term(child) for child in subtrees(tree)]
    if tree.data == "negation":
        return negated(parts[0])
    return joined(Operator.AND if tree.data == "all" else Operator.OR, parts)


@dataclass(frozen=True)
class Guarded:
    """A diagram whose labels are guards. `atoms` are in the order of the file `source`.

    `constants` are its spellings of true and false that could have been meant as letters.
    """

    diagram: Diagram[Term]
    atoms: tuple[str, ...]
    source: str = field(default="", kw_only=True)
    constants: frozenset[str] = field(default=frozenset(), kw_only=True)

    def automaton(self, letters: Sequence[str] | None, identities: Sequence[str] = ()) -> Moore:
        """Over a model's `letters` if they fit, and otherwise over all sets of the atoms."""
        read = [x for x in letters or () if not (x in identities and self._is_foreign(x))]
        with errors_in(self.source):
            for name in sorted(self.constants & set().union(*map(true_atoms, read))):
                sign = "⊤" if _CONSTANTS[name.lower()] == TRUE else "⊥"
                raise InputError(
                    f"in a guard, {name} is a constant, but it also names a letter or signal; "
                    f'write \\"{name}\\" for that, or {sign} for the constant'
                )
            if not self._fits(read):
                read = all_sets(sorted(self.atoms), MAX_ATOMS)
            machine = self.over(read)
        return with_identities(machine, identities, self.source)

    def over(self, letters: Sequence[str]) -> Moore:
        tables = truth_tables(self.atoms, list(map(true_atoms, letters)))

        def read_by(guard: Term) -> Iterable[str]:
            table = guard.value(tables) % (1 << len(letters))
            return compress(letters, map(int, reversed(f"{table:b}")))

        return self.diagram.machine(letters, read_by)

    def _is_foreign(self, letter: str) -> bool:
        return bool(true_atoms(letter)) and true_atoms(letter).isdisjoint(self.atoms)

    def _fits(self, letters: Sequence[str]) -> bool:
        """A name among sets is most likely padding, which should not be taken for `{}`."""
        alike = len({atoms_of(letter) is None for letter in letters}) == 1
        return alike and not set(self.atoms).difference(*map(true_atoms, letters))
