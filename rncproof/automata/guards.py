"""Boolean guards on edges, such as `a & ~b`, as ltlf2dfa, Spot and SymPy write them."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from operator import and_, or_

from lark import Lark, Token, Tree

from rncproof.automata.formula.tree import Node, Operator
from rncproof.automata.parsing import Text
from rncproof.errors import InputError

TRUE, FALSE = Node(Operator.TRUE), Node(Operator.FALSE)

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


@lru_cache(maxsize=1 << 14)
def parse_guard(text: str) -> Node | None:
    """None if the text is no guard."""
    try:
        return _node(Text(text, "guard").parse(_parser(), lambda _: ""))
    except InputError:
        return None


def joined(operator: Operator, parts: Sequence[Node]) -> Node:
    """The AND or the OR of any number of guards."""
    if len(parts) > 1:
        return Node(operator, tuple(parts))
    return parts[0] if parts else TRUE if operator is Operator.AND else FALSE


def negated(guard: Node) -> Node:
    return Node(Operator.NOT, (guard,))


def atoms_in(guards: Sequence[Node]) -> tuple[str, ...]:
    """In the order in which they first occur."""
    parts = (part for guard in guards for part in guard.subformulas)
    return tuple(dict.fromkeys(part.name for part in parts if part.operator is Operator.ATOM))


def truth_table(guard: Node, atoms: dict[str, int], true: int) -> int:
    """A truth table is an integer with one bit for each case; `true` has them all."""
    parts = [truth_table(operand, atoms, true) for operand in guard.operands]
    match guard.operator:
        case Operator.ATOM:
            return atoms[guard.name]
        case Operator.NOT:
            return true ^ parts[0]
        case Operator.AND | Operator.TRUE:
            return reduce(and_, parts, true)
        case _:
            return reduce(or_, parts, 0)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def _node(tree: Tree[Token]) -> Node:
    first = tree.children[0]
    if isinstance(first, Token):
        if first.type == "QUOTED":
            return Node(Operator.ATOM, name=re.sub(r"\\(.)", r"\1", first[1:-1]))
        return _CONSTANTS.get(first.lower()) or Node(Operator.ATOM, name=str(first))
    parts = [_node(child) for child in tree.children if isinstance(child, Tree)]
    if tree.data == "negation":
        return negated(parts[0])
    return joined(Operator.AND if tree.data == "all" else Operator.OR, parts)
