"""Past LTL in the syntax of ltlf2dfa and Reelay: its tree, its parser, and files of rules."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property, reduce
from operator import and_, or_
from typing import NamedTuple

from lark import Token, Tree

from rncproof.automata.parsing import Text, subtrees, tokens_of
from rncproof.errors import InputError, errors_in
from rncproof.exact import quoted


class Operator(Enum):
    """There is no `->` or `start`: they are parsed to `!a | b` and `WY false`."""

    ATOM = "atom"
    SAYS = "says"
    TRUE = "true"
    FALSE = "false"
    NOT = "!"
    AND = "&"
    OR = "|"
    IFF = "<->"
    YESTERDAY = "Y"
    WEAK_YESTERDAY = "WY"
    ONCE = "O"
    HISTORICALLY = "H"
    SINCE = "S"
    RELEASE = "P"


# The temporal operators, each with its value on the empty trace.
TEMPORAL = {
    Operator.YESTERDAY: False,
    Operator.WEAK_YESTERDAY: True,
    Operator.ONCE: False,
    Operator.HISTORICALLY: True,
    Operator.SINCE: False,
    Operator.RELEASE: True,
}


class Window(NamedTuple):
    """From `low` to `high` letters ago, ends included. Without `high`, back to the first letter."""

    low: int
    high: int | None


@dataclass(frozen=True)
class Term:
    """A formula. AND and OR have two or more operands, and ATOM and SAYS have a `name`.

    `a S b` is `b | (a & Y(a S b))`, and `a P b` is `b & (a | WY(a P b))`.
    ONCE, HISTORICALLY and SINCE may have a `window`.
    """

    operator: Operator
    operands: tuple["Term", ...] = ()
    name: str = ""
    window: Window | None = None
    # How the text spells `true`, `false` or `start`.
    keyword: str = field(default="", compare=False, repr=False)

    @cached_property
    def subformulas(self) -> tuple["Term", ...]:
        """Each distinct subformula once, after its operands; the formula itself is last."""
        found: dict[Term, None] = {}

        def visit(node: Term) -> None:
            if node not in found:
                for operand in node.operands:
                    visit(operand)
                found[node] = None

        visit(self)
        return tuple(found)

    @cached_property
    def atoms(self) -> tuple[str, ...]:
        """The names of the atoms, sorted."""
        return tuple(sorted(names_in([self])))

    def value(self, atoms: Mapping[str, int]) -> int:
        """The value in many cases at once, with a bit for each, so true is −1.

        Other atoms are false, and a temporal operator is as on the empty trace, so `value({})` is
        the value before any letter, by ltlf2dfa's convention.
        """
        if self.operator in TEMPORAL:
            return -TEMPORAL[self.operator]
        values = [operand.value(atoms) for operand in self.operands]
        match self.operator:
            case Operator.ATOM:
                return atoms.get(self.name, 0)
            case Operator.NOT:
                return ~values[0]
            case Operator.IFF:
                return ~(values[0] ^ values[1])
            case Operator.AND | Operator.TRUE:
                return reduce(and_, values, -1)
            case _:
                return reduce(or_, values, 0)


TRUE, FALSE = Term(Operator.TRUE), Term(Operator.FALSE)


def joined(operator: Operator, parts: Sequence[Term]) -> Term:
    """The AND or the OR of any number of formulas."""
    if len(parts) > 1:
        return Term(operator, tuple(parts))
    return parts[0] if parts else TRUE if operator is Operator.AND else FALSE


def negated(formula: Term) -> Term:
    return Term(Operator.NOT, (formula,))


def names_in(formulas: Iterable[Term], leaf: Operator = Operator.ATOM) -> tuple[str, ...]:
    """The atoms, or the labels of SAYS, in the order in which they first occur."""
    parts = (part for formula in formulas for part in formula.subformulas)
    return tuple(dict.fromkeys(part.name for part in parts if part.operator is leaf))


def refuse_keywords(formulas: Iterable[Term], names: Collection[str]) -> None:
    """Beside a letter or signal named `start`, that word has two readings."""
    for formula in formulas:
        if (word := formula.keyword) and word in names:
            raise InputError(
                f'{word} is both a keyword and the name of an input: write "{word}", in double '
                f"quotes, for the input, or {word.swapcase()} for the keyword"
            )
        refuse_keywords(formula.operands, names)


MAX_BOUND = 100_000

# An operator is never the first letter of a word, so `Open` is an error and not `O pen`.
# Reelay's words are also atoms. So an infix word is an operator only after an operand, which the
# parser tells the lexer, and a prefix word only before one.
_GRAMMAR = r"""
start: equivalence
?equivalence: implication (IFF implication)*
?implication: disjunction (_IMPLIES implication)?
?disjunction: conjunction (_OR conjunction)*
?conjunction: since (_AND since)*
?since: release (_SINCE WINDOW? since)?
?release: _operand (_RELEASE release)?
_operand: unary | leaf | says | record | "(" equivalence ")"
unary: (PREFIX | PREFIX_WORD) WINDOW? _operand
leaf: CONSTANT | ATOM | QUOTED
says: SAYS (LABEL | QUOTED) ")"
record: "{" field ("," field)* "}"
field: (KEY | QUOTED) (":" TRUTH)?

IFF: "<->" | "<=>"
_IMPLIES: /[-=]>|implies(?![a-z0-9_])/
_OR: /\|\|?|or(?![a-z0-9_])/
_AND: /&&?|and(?![a-z0-9_])/
_SINCE: /S(?![a-z])|since(?![a-z0-9_])/
_RELEASE: /P(?![a-z])/
PREFIX: /[!~]|(?:WY|Y|O|H)(?![a-z])|P(?=\s*[(\[{])/
PREFIX_WORD.3: /(?:once|historically|pre|not)(?![a-z0-9_])
    (?=(?:\s|[#][^\r\n]*[\r\n])*
       (?!(?:since|and|or|implies)(?![a-z0-9_]))
       (?:[a-z(\[{"!~YOH]|WY|P\s*[\[{]|(?i:true|false|start)))/x
WINDOW: /\[[^\[\]]*\]/
CONSTANT.2: /(?i:true|false|start)(?![a-z0-9_])/
SAYS.2: /says\s*\(/
LABEL: /[^"\s()#']+/
ATOM: /[a-z][a-z0-9_]*/
QUOTED: /"(?:[^"\\]|\\.)*"/
KEY: /[A-Za-z_][A-Za-z0-9_]*|'[^']+'/
TRUTH: "true" | "false"

%ignore /[\s\ufeff]+/
%ignore /#[^\r\n]*/
"""
_WINDOW = re.compile(r"\[\s*([0-9]*)\s*([,:])\s*([0-9]*|inf)\s*\]")
_CONSTANTS = {"true": TRUE, "false": FALSE, "start": Term(Operator.WEAK_YESTERDAY, (FALSE,))}
_PREFIX = {
    **dict.fromkeys(("!", "~", "not"), Operator.NOT),
    **dict.fromkeys(("Y", "pre"), Operator.YESTERDAY),
    "WY": Operator.WEAK_YESTERDAY,
    **dict.fromkeys(("O", "P", "once"), Operator.ONCE),
    **dict.fromkeys(("H", "historically"), Operator.HISTORICALLY),
}
_INFIX = {
    "equivalence": Operator.IFF,
    "implication": Operator.OR,
    "disjunction": Operator.OR,
    "conjunction": Operator.AND,
    "record": Operator.AND,
    "since": Operator.SINCE,
    "release": Operator.RELEASE,
}
_ONLY_SOME_HAVE_WINDOWS = "only O, H and S take a window, which is written as in O[2,5]"


def parse_formula(text: str, source: str = "formula") -> Term:
    typed = Text(text)
    with errors_in(source):
        return _term(typed.parse(_GRAMMAR, _advice), typed)


def _term(tree: Tree[Token], text: Text) -> Term:
    tokens, operands = tokens_of(tree), [_term(child, text) for child in subtrees(tree)]
    match tree.data:
        case "start" | "record" if len(operands) == 1:
            return operands[0]
        case "leaf" if tokens[0].type == "CONSTANT":
            return replace(_CONSTANTS[tokens[0].casefold()], keyword=str(tokens[0]))
        case "leaf" | "field":
            atom = Term(Operator.ATOM, name=_name(tokens[0], text))
            return negated(atom) if tokens[1:] == ["false"] else atom
        case "says":
            return Term(Operator.SAYS, name=_name(tokens[1], text))
        case "unary" if len(tokens) == 1:
            return Term(_PREFIX[tokens[0]], (operands[0],))
        case "unary":
            if _PREFIX[tokens[0]] not in (Operator.ONCE, Operator.HISTORICALLY):
                raise text.error(tokens[1], _ONLY_SOME_HAVE_WINDOWS)
            return Term(_PREFIX[tokens[0]], (operands[0],), window=_window(tokens[1], text))
        case "since" if tokens:
            return Term(Operator.SINCE, tuple(operands), window=_window(tokens[0], text))
        case "implication":
            operands[0] = negated(operands[0])
        case "equivalence" if len(operands) > 2:
            raise text.error(
                tokens[1],
                "a chain of <-> needs parentheses: some tools read it as 'all equal', "
                "and others group it",
            )
    return Term(_INFIX[tree.data], tuple(operands))


def _name(token: Token, text: Text) -> str:
    return text.unquoted(token) if token.type == "QUOTED" else token.strip("'")


def _window(token: Token, text: Text) -> Window | None:
    match = _WINDOW.fullmatch(token)
    if match is None or not (match[1] or match[3]):
        raise text.error(token, "a window has whole numbers of letters, as in [2,5], [:5] or [2:]")
    first, separator, last = match.groups()
    if any(float(bound) > MAX_BOUND for bound in (first, last) if bound.isdigit()):
        raise text.error(token, f"a window reaches at most {MAX_BOUND:,} letters back")
    low, high = int(float(first or 0)), int(float(last)) if last.isdigit() else None
    if high is not None and low > high:
        raise text.error(token, "this window is empty; the smaller number comes first")
    if high == 0 and separator == ":":
        raise text.error(
            token,
            "Reelay takes an end of 0 for no end; write [0:] for that, or [0,0] for this letter",
        )
    return None if (low, high) == (0, None) else Window(low, high)


def _advice(rest: str) -> str:
    if future := re.match(r"(?:WX|[XFGUR])(?![a-z])|until\b", rest):
        return f"{future[0]} speaks of the future; the past operators are Y, WY, O, H, S and P"
    if re.match(r"(?:WY|[YOHSP])[a-z]", rest):
        return "put a space after an operator, or double quotes round an atom that has capitals"
    if rest[0] == "[":
        return _ONLY_SOME_HAVE_WINDOWS
    if re.match(r"[<>](?![-=]>)|[=!]=|[*$]", rest):
        return "an atom is true or false: name the comparison, and give it as a signal of its own"
    if re.match(r"[a-z\"({!~]|(?:WY|[YOH])\b", rest):
        return "an operator is missing before this"
    if re.match(r"[SP]\b|[&|)]|[-=]>|<[-=]>", rest):
        return "an operand is missing before this" if rest[0] != ")" else ""
    if rest[0].isalnum() or rest[0] == "_":
        return "an atom is a lower-case name such as door_2, or any name in double quotes"
    return ""


_NOTHING = re.compile(r"[\s\ufeff]*(?:(?:#|//).*)?")
_NAME = re.compile(r'[\s\ufeff]*("(?:[^"\\]|\\.)*"|\w(?:[\w .-]*[\w.-])?)\s*:')
_BEFORE_COMMENT = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|(?!#|//).)*""")


class Rule(NamedTuple):
    name: str
    formula: Term
    line: int


def parse_rules(text: str, source: str) -> tuple[Rule, ...]:
    """The rules in their order, in linear time. No automaton is built."""
    rules: dict[str, Rule] = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if _NOTHING.fullmatch(line):
            continue
        place = f"{source}: line {number}"
        rule = _rule(line, number, place)
        if rule.name in rules:
            raise InputError(
                f"{place}: the name {quoted(rule.name)} is taken by line {rules[rule.name].line}"
            )
        rules[rule.name] = rule
    if not rules:
        raise InputError(f"{source}: there is no rule; write one `name: formula` a line")
    return tuple(rules.values())


def _rule(line: str, number: int, place: str) -> Rule:
    head = _NAME.match(line)
    if head is None:
        raise InputError(
            f"{place}: expected `name: formula`, with each rule on one line; "
            'a name has letters, digits, spaces and _ . - or is in "double quotes"'
        )
    name = head[1]
    if name.startswith('"'):
        with errors_in(place):
            name = Text(line).unquoted(Token("QUOTED", name, head.start(1)))
    written = _BEFORE_COMMENT.findall(line, head.end())[0]
    if not written.strip():
        raise InputError(f"{place}: the rule {quoted(name)} has no formula")
    # Spaces stand in for the name, so that errors give the column in the file.
    return Rule(name, parse_formula(" " * head.end() + written, place), number)
