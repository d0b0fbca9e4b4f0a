"""Past LTL in the syntax of ltlf2dfa, with Reelay's windows, words and braces."""

import re
from functools import cache

from lark import Lark, Token, Tree

from rncproof.automata.formula.tree import Node, Operator, Window
from rncproof.automata.parsing import Text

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
_operand: unary | leaf | record | "(" equivalence ")"
unary: (PREFIX | PREFIX_WORD) WINDOW? _operand
leaf: CONSTANT | ATOM | QUOTED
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
ATOM: /[a-z][a-z0-9_]*/
QUOTED: /"(?:[^"\\]|\\.)*"/
KEY: /[A-Za-z_][A-Za-z0-9_]*|'[^']+'/
TRUTH: "true" | "false"

%ignore /[\s\ufeff]+/
%ignore /#[^\r\n]*/
"""
_WINDOW = re.compile(r"\[\s*([0-9]*)\s*([,:])\s*([0-9]*|inf)\s*\]")
_CONSTANTS = {
    "true": Node(Operator.TRUE),
    "false": Node(Operator.FALSE),
    "start": Node(Operator.WEAK_YESTERDAY, (Node(Operator.FALSE),)),
}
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


def parse_formula(text: str, source: str = "formula") -> Node:
    typed = Text(text, source)
    return _node(typed.parse(_parser(), _advice), typed)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", maybe_placeholders=False)


def _node(tree: Tree[Token], text: Text) -> Node:
    tokens = [child for child in tree.children if isinstance(child, Token)]
    operands = [_node(child, text) for child in tree.children if isinstance(child, Tree)]
    match tree.data:
        case "start" | "record" if len(operands) == 1:
            return operands[0]
        case "leaf" if tokens[0].type == "CONSTANT":
            return _CONSTANTS[tokens[0].casefold()]
        case "leaf" | "field":
            atom = Node(Operator.ATOM, name=_name(tokens[0], text))
            return Node(Operator.NOT, (atom,)) if tokens[1:] == ["false"] else atom
        case "unary" if len(tokens) == 1:
            return Node(_PREFIX[tokens[0]], (operands[0],))
        case "unary":
            if _PREFIX[tokens[0]] not in (Operator.ONCE, Operator.HISTORICALLY):
                raise text.error(tokens[1].start_pos, _ONLY_SOME_HAVE_WINDOWS)
            return Node(_PREFIX[tokens[0]], (operands[0],), window=_window(tokens[1], text))
        case "since" if tokens:
            return Node(Operator.SINCE, tuple(operands), window=_window(tokens[0], text))
        case "implication":
            operands[0] = Node(Operator.NOT, (operands[0],))
        case "equivalence" if len(operands) > 2:
            raise text.error(
                tokens[1].start_pos,
                "a chain of <-> needs parentheses: some tools read it as 'all equal', "
                "and others group it",
            )
    return Node(_INFIX[tree.data], tuple(operands))


def _name(token: Token, text: Text) -> str:
    return text.unquoted(token) if token.type == "QUOTED" else token.strip("'")


def _window(token: Token, text: Text) -> Window | None:
    match = _WINDOW.fullmatch(token)
    if match is None or not (match[1] or match[3]):
        raise text.error(
            token.start_pos, "a window has whole numbers of letters, as in [2,5], [:5] or [2:]"
        )
    first, separator, last = match.groups()
    if any(float(bound) > MAX_BOUND for bound in (first, last) if bound.isdigit()):
        raise text.error(token.start_pos, f"a window reaches at most {MAX_BOUND:,} letters back")
    low, high = int(float(first or 0)), int(float(last)) if last.isdigit() else None
    if high is not None and low > high:
        raise text.error(token.start_pos, "this window is empty; the smaller number comes first")
    if high == 0 and separator == ":":
        raise text.error(
            token.start_pos,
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
