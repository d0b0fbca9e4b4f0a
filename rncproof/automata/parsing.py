"""Parsing with Lark, with errors that point at their place."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from rncproof.errors import InputError
from rncproof.time_limit import check_time

# Trees are walked by recursion, which Python limits.
MAX_DEPTH = 128
_SHOWN = 12


def subtrees(tree: Tree[Token], kind: str | None = None) -> list[Tree[Token]]:
    return [x for x in tree.children if isinstance(x, Tree) and kind in (None, x.data)]


def tokens_of(tree: Tree[Token]) -> list[Token]:
    return [child for child in tree.children if isinstance(child, Token)]


@cache
def _parser(grammar: str) -> Lark:
    return Lark(grammar, parser="lalr")


@dataclass(frozen=True)
class Text:
    """What a user typed."""

    text: str

    def parse(
        self, grammar: str, advice: Callable[[str], str], levels: int = MAX_DEPTH, rules: int = 1
    ) -> Tree[Token]:
        """`advice` says what is wrong with the rest of the text, or is empty.

        The text may nest so many `levels`, each of which takes so many `rules` of the grammar.
        """
        too_deep = InputError(f"it is nested more than {levels} deep")
        try:
            reading = _parser(grammar).parse_interactive(self.text)
            for _ in reading.iter_parse():
                check_time()
                # A level takes a few entries, so this stops early only what is far too deep.
                if len(reading.parser_state.state_stack) > 16 * MAX_DEPTH:
                    raise too_deep
            tree: Tree[Token] = reading.resume_parse()  # type: ignore[no-untyped-call]
        except (UnexpectedCharacters, UnexpectedToken) as error:
            ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
            position = len(self.text.rstrip()) if ended else error.pos_in_stream or 0
            raise self._error_at(position, self._cause(position, advice)) from None
        deepest = [tree]
        for _ in range(levels * rules):
            deepest = [child for parent in deepest for child in subtrees(parent)]
        if deepest:
            raise too_deep
        return tree

    def unquoted(self, token: Token) -> str:
        """The name in a JSON string."""
        try:
            name: str = json.loads(token)
            name.encode()
        except ValueError:
            raise self.error(token, "a quoted name must be a valid JSON string") from None
        if not name:
            raise self.error(token, "a quoted name cannot be empty")
        return name

    def error(self, token: Token, cause: str) -> InputError:
        return self._error_at(token.start_pos or 0, cause)

    def _error_at(self, position: int, cause: str) -> InputError:
        *lines, left = self.text[:position].split("\n")
        place = f"column {len(left) + 1}"
        if "\n" in self.text.strip():
            place = f"line {len(lines) + 1}, {place}"
        if rest := self.text[position:].strip():
            place += f", at {rest.splitlines()[0][:_SHOWN]!r}"
        return InputError(f"{place}: {cause}")

    def _cause(self, position: int, advice: Callable[[str], str]) -> str:
        rest = self.text[position:]
        if not rest.strip():
            for opening, closing in ("[]", "()", "{}"):
                if self.text.count(opening) > self.text.count(closing):
                    return f"the text ends before every {opening} is closed"
            return "the text ends too early"
        if rest[0] == '"' and '"' not in rest[1:]:
            return 'this " is never closed'
        if rest[0] in "“”„":
            return 'a name is quoted with plain "double quotes"'
        return advice(rest) or f"unexpected {rest[0]!r}"
