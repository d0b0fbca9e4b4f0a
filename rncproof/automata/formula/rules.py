"""Files of named rules: one `name: formula` a line."""

import re
from dataclasses import dataclass

from lark import Token

from rncproof.automata.formula.syntax import parse_formula
from rncproof.automata.formula.tree import Node
from rncproof.automata.parsing import Text
from rncproof.errors import InputError
from rncproof.exact import quoted

_NOTHING = re.compile(r"[\s\ufeff]*(?:(?:#|//).*)?")
_NAME = re.compile(r'[\s\ufeff]*("(?:[^"\\]|\\.)*"|\w(?:[\w .-]*[\w.-])?)\s*:')
_BEFORE_COMMENT = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|(?!#|//).)*""")


@dataclass(frozen=True)
class Rule:
    """`text` is the formula as it was written, without its comment."""

    name: str
    formula: Node
    text: str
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
        name = Text(line, place).unquoted(Token("QUOTED", name, head.start(1)))
    written = _BEFORE_COMMENT.findall(line, head.end())[0]
    if not written.strip():
        raise InputError(f"{place}: the rule {quoted(name)} has no formula")
    # Spaces stand in for the name, so that errors give the column in the file.
    return Rule(name, parse_formula(" " * head.end() + written, place), written.strip(), number)
