"""Deterministic automata in HOA (https://adl.github.io/hoaf/), read over finite words."""

import re
from collections.abc import Hashable, Iterator

from lark import Token, Tree

from rncproof.automata.formula import Operator, Term, joined, negated
from rncproof.automata.guards import Guarded, parse_guard
from rncproof.automata.parsing import Text, subtrees, tokens_of
from rncproof.automata.tables import Arc, Diagram, Vertex, error_at
from rncproof.errors import InputError

# Aliases that use each other can make a short text a huge guard.
_LONGEST_GUARD = 100_000

_GRAMMAR = r"""
start: header* "--BODY--" state* "--END--"
header: NAME (INT | STRING | WORD | SIGN | ALIAS)*
state: "State:" label? INT STRING? marks? edge*
edge: label? INT ("&" INT)* marks?
label: "[" (INT | WORD | SIGN | ALIAS)+ "]"
marks: "{" INT* "}"

NAME: /[A-Za-z_][\w.-]*:/
WORD: /[A-Za-z_][\w.-]*+(?!:)/
SIGN: /[!&|()]/
ALIAS: /@[\w-]+/
INT: /[0-9]{1,18}(?![0-9])/
STRING: /"(?:[^"\\]|\\.)*"/s
%ignore /\s+/
"""
_STRING_OR_COMMENT = re.compile(r'(?s)"(?:[^"\\]|\\.)*+"|/\*|(?:#|//)[^\n]*')
_COMMENT_SIGN = re.compile(r"/\*|\*/")
_ONCE_ONLY = ("HOA", "States", "Start", "AP", "Acceptance")


def parse_hoa(text: str) -> Guarded:
    """A word is accepted if it ends in an accepting state. A missing edge rejects."""
    return _Reader().machine(Text(_without_comments(text)).parse(_GRAMMAR, _advice))


def _advice(rest: str) -> str:
    if rest.startswith("HOA:"):
        return "a second automaton begins here; a specification is one"
    return "the tool that wrote this automaton gave up" if rest.startswith("--ABORT--") else ""


def _without_comments(text: str) -> str:
    """Comments nest. They are blanked, so that errors keep their place."""
    parts: list[str] = []
    position = 0
    while match := _STRING_OR_COMMENT.search(text, position):
        end, depth = match.end(), int(match[0] == "/*")
        while depth and (sign := _COMMENT_SIGN.search(text, end)):
            end, depth = sign.end(), depth + (1 if sign[0] == "/*" else -1)
        found = text[match.start() : end]
        kept = depth or found.startswith('"')
        parts += text[position : match.start()], found if kept else re.sub(".", " ", found)
        position = end
        if depth:
            break
    return "".join(parts) + text[position:]


def _error(token: Token, cause: str) -> InputError:
    return error_at(token.line, cause)


class _Reader:
    def __init__(self) -> None:
        self.headers: dict[str, list[Token]] = {}
        self.atoms: list[str] = []
        # How `parse_guard` spells each sign, atom and alias.
        self.spelt = {"t": "1", "f": "0", **{sign: sign for sign in "!&|()"}}

    def machine(self, tree: Tree[Token]) -> Guarded:
        headers = list(map(tokens_of, subtrees(tree, "header")))
        for tokens in headers:
            self.header(tokens)
        for name in ("HOA", "Start", "Acceptance"):
            if name not in self.headers:
                raise InputError(f"the header {name}: is missing")
        if self.headers["HOA"][1:] not in (["v1"], ["v1.1"]):
            raise _error(self.headers["HOA"][0], "only version v1 of HOA is read")
        self.read_atoms()
        for header, *tokens in (tokens for tokens in headers if tokens[0] == "Alias:"):
            if len(tokens) < 2 or tokens[0].type != "ALIAS" or tokens[0] in self.spelt:
                raise _error(header, "Alias: needs a new @name, and a guard")
            self.guard(tokens[1:])
            self.spelt[tokens[0]] = f"({self.text_of(tokens[1:])})"
        verdict = self.unmarked_output()
        start = self.state_number(self.headers["Start"][1:], self.headers["Start"][0])

        states: dict[Hashable, Vertex] = {}
        arcs: list[Arc[Term]] = []
        for state in subtrees(tree, "state"):
            token = tokens_of(state)[0]
            number = self.state_number([token], token)
            if number in states:
                raise _error(token, f"the state {number} is listed twice")
            arcs += self.edges(state, number)
            states[number] = Vertex(str(number), verdict or str(int(self.is_marked(state))))
        for named in [start, *(arc.head for arc in arcs)]:
            states.setdefault(named, Vertex(str(named), verdict or "0"))
        return Guarded(Diagram("acceptor", start, states, arcs), tuple(self.atoms))

    def header(self, tokens: list[Token]) -> None:
        name = tokens[0][:-1]
        if name == "Start" and name in self.headers:
            raise _error(tokens[0], "a second start state; the automaton must be deterministic")
        if name in _ONCE_ONLY and name in self.headers:
            raise _error(tokens[0], f"the header {name}: is given twice")
        # By the format's rule, only a header in capitals can change the meaning.
        if name[0].isupper() and name not in (*_ONCE_ONLY, "Alias"):
            raise _error(tokens[0], f"the header {name}: is not understood")
        self.headers[name] = tokens

    def read_atoms(self) -> None:
        if "AP" in self.headers:
            header, *values = self.headers["AP"]
            names = [value for value in values[1:] if value.type == "STRING"]
            self.atoms = [re.sub(r"\\(.)", r"\1", name[1:-1]) for name in names]
            if values != [str(len(set(self.atoms))), *names] or len(set(self.atoms)) < len(names):
                raise _error(header, "AP: needs a number, and that many different quoted names")
            self.spelt |= {str(i): name for i, name in enumerate(names)}

    def unmarked_output(self) -> str | None:
        """The output of every state, or None where the marks of a Büchi automaton decide."""
        header, *values = self.headers["Acceptance"]
        condition = "".join(value for value in values[1:] if value not in ("(", ")"))
        if condition not in ("t", "f", "Inf0"):
            raise _error(
                header,
                "this acceptance condition has no meaning on finite words; "
                "only Büchi's Inf(0), t and f are read",
            )
        return {"t": "1", "f": "0"}.get(condition)

    def is_marked(self, owner: Tree[Token]) -> bool:
        marks = [mark for listed in subtrees(owner, "marks") for mark in tokens_of(listed)]
        count = self.headers["Acceptance"][1]
        for mark in marks:
            if count.type == "INT" and int(mark) >= int(count):
                raise _error(mark, f"there is no mark {mark}; Acceptance: has {count}, from 0")
        return any(int(mark) == 0 for mark in marks)

    def state_number(self, tokens: list[Token], place: Token) -> int:
        if len(tokens) != 1 or tokens[0].type != "INT":
            raise _error(place, "expected one state; an alternating automaton is not read")
        limit = self.headers.get("States", [])[1:2]
        if limit and limit[0].type == "INT" and int(tokens[0]) >= int(limit[0]):
            raise _error(place, f"there is no state {tokens[0]}, since States: is {limit[0]}")
        return int(tokens[0])

    def edges(self, state: Tree[Token], tail: int) -> Iterator[Arc[Term]]:
        edges, shared = subtrees(state, "edge"), subtrees(state, "label")
        labelled = sum(bool(subtrees(edge, "label")) for edge in edges)
        implicit = bool(edges) and not shared and not labelled
        if labelled and (shared or labelled < len(edges)):
            raise _error(tokens_of(state)[0], "label the state, or all its edges, or neither")
        if implicit and len(edges) != 1 << len(self.atoms):
            raise _error(tokens_of(state)[0], "without labels, each set of atoms needs an edge")
        for i, edge in enumerate(edges):
            targets = tokens_of(edge)
            if self.is_marked(edge) and self.unmarked_output() is None:
                raise _error(
                    targets[0],
                    "an edge accepts, but a finite word ends in a state; "
                    "write the automaton with state-based acceptance (Spot's -S)",
                )
            if implicit:
                atoms = [Term(Operator.ATOM, name=name) for name in self.atoms]
                literals = [atom if i >> j & 1 else negated(atom) for j, atom in enumerate(atoms)]
                guard = joined(Operator.AND, literals)
            else:
                guard = self.guard(tokens_of((shared or subtrees(edge, "label"))[0]))
            yield Arc(tail, guard, self.state_number(targets, targets[0]), line=targets[0].line)

    def guard(self, tokens: list[Token]) -> Term:
        if (guard := parse_guard(self.text_of(tokens))) is None:
            raise _error(tokens[0], "this guard is malformed, or nested too deeply")
        return guard

    def text_of(self, tokens: list[Token]) -> str:
        if unknown := [token for token in tokens if token not in self.spelt]:
            raise _error(unknown[0], f"no earlier AP: or Alias: defines {unknown[0]}")
        if sum(len(self.spelt[token]) for token in tokens) > _LONGEST_GUARD:
            raise _error(tokens[0], "with its aliases written out, this guard is too large")
        return " ".join(self.spelt[token] for token in tokens)
