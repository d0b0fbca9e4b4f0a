"""The DOT language (https://graphviz.org/doc/info/lang.html): its graphs, and its escapes."""

import re
import sys
from collections import ChainMap
from collections.abc import Collection
from dataclasses import dataclass, field
from html.entities import name2codepoint
from itertools import pairwise, product

from lark import Token, Tree

from rncproof.automata.files import ANY_OUTPUT, ENTITY
from rncproof.automata.parsing import Text, subtrees, tokens_of
from rncproof.automata.tables import error_at
from rncproof.errors import InputError
from rncproof.exact import shortened

_MAX_DEPTH = 64

# Beyond the published grammar, Graphviz itself takes `a, b` for a list of nodes. It reads `5c` as
# two names, with a warning; here that is an error, as are typographic quotes outside a string.
_GRAMMAR = r"""
start: STRICT? (GRAPH | DIGRAPH) id? body
body: "{" (_statement ";"?)* "}"
_statement: chain | defaults | assignment
defaults: (GRAPH | NODE | EDGE) _attribute_list+
chain: _operand (EDGE_OP _operand)* attributes
_operand: nodes | subgraph
nodes: node ("," node)*
node: id (":" id (":" id)?)?
subgraph: (_SUBGRAPH id?)? body
attributes: _attribute_list*
_attribute_list: "[" (assignment (";" | ",")?)* "]"
assignment: id "=" id
id: NAME | NUMERAL | HTML | QUOTED ("+" QUOTED)*

STRICT: "strict"i
GRAPH: "graph"i
DIGRAPH: "digraph"i
_SUBGRAPH: "subgraph"i
NODE: "node"i
EDGE: "edge"i
EDGE_OP: "->" | "--"
NAME: /(?![0-9])(?:\w|[^\x00-\x7f\s“”„])+/
NUMERAL: /-?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?![\w.])/
QUOTED: /"(?:[^"\\]|\\.)*"/s
HTML: /<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>/

%ignore /\s+/
%ignore /\/\*.*?\*\//s
%ignore /(?:\/\/|#)[^\n]*/
"""


Attributes = dict[str, str]


@dataclass
class Node:
    """`inherited` are the defaults at its first mention; Graphviz ignores the `late` ones.

    A node is declared if it has a statement of its own, and is not only named by edges.
    """

    name: str
    line: int
    inherited: Attributes
    own: Attributes = field(default_factory=dict)
    late: Attributes = field(default_factory=dict)
    is_declared: bool = False

    def get(self, key: str, default: str = "") -> str:
        return self.own.get(key, self.inherited.get(key, default))

    def error(self, cause: str) -> InputError:
        return error_at(self.line, f"{cited(self.name)} {cause}")


@dataclass(frozen=True)
class Edge:
    tail: str
    head: str
    line: int
    attributes: Attributes

    def get(self, key: str) -> str:
        return self.attributes.get(key, "")

    def error(self, cause: str) -> InputError:
        return error_at(self.line, f"the edge {cited(self.tail)} -> {cited(self.head)} {cause}")


@dataclass
class Graph:
    """Names and values keep their backslashes, whose meaning depends on the attribute."""

    name: str = ""
    strict: bool = False
    attributes: Attributes = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    default_shapes: set[str] = field(default_factory=set)
    # The name, label and nodes of each.
    subgraphs: list[tuple[str, str, Collection[str]]] = field(default_factory=list)


@dataclass
class _Scope:
    """A graph or subgraph. Its defaults hide its parent's, and otherwise follow them."""

    defaults: dict[str, ChainMap[str, str]]
    subgraphs: dict[str, "_Scope"] = field(default_factory=dict)
    members: dict[str, None] = field(default_factory=dict)


def cited(text: str) -> str:
    """A name or label as the file spells it, short enough for a message."""
    return f'"{shortened(text)}"'


def parse_graph(text: str) -> Graph:
    tree = Text(text.removeprefix("\ufeff")).parse(_GRAMMAR, _advice, _MAX_DEPTH, rules=4)
    keywords = {token.type: token for token in tokens_of(tree)}
    *name, body = subtrees(tree)
    graph = Graph(_value(name[0]) if name else "", strict="STRICT" in keywords)
    defaults = {"GRAPH": ChainMap(graph.attributes), "NODE": ChainMap(), "EDGE": ChainMap()}
    if "GRAPH" in keywords:
        raise error_at(keywords["GRAPH"].line, "an automaton is a digraph, not a graph")
    _Builder(graph).body(body, _Scope(defaults))
    return graph


def _advice(rest: str) -> str:
    if rest.startswith(("<", "/*")):
        return f"not valid DOT: this {'<' if rest[0] == '<' else 'comment'} is never closed"
    return 'not valid DOT: it is out of place, or is text that needs "double quotes"'


class _Builder:
    """Carries out the statements in order, as Graphviz does."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.merging: dict[tuple[str, str, str | None], Edge] = {}

    def body(self, body: Tree[Token], scope: _Scope) -> None:
        for statement in subtrees(body):
            if statement.data == "chain":
                self.chain(statement, scope)
            elif statement.data == "assignment":
                scope.defaults["GRAPH"].update(_attributes([statement]))
            else:
                kind, attributes = tokens_of(statement)[0].type, _attributes(subtrees(statement))
                attributes.pop("key", None)  # It names one edge, so it has no default.
                scope.defaults[kind].update(attributes)
                if kind == "NODE":
                    self.graph.default_shapes.add(attributes.get("shape", ""))

    def chain(self, chain: Tree[Token], scope: _Scope) -> None:
        *operands, attribute_list = subtrees(chain)
        attributes = _attributes(subtrees(attribute_list))
        arrows = tokens_of(chain)
        names = [self.operand(operand, scope) for operand in operands]
        if not arrows and operands[0].data == "nodes":
            for node in (self.graph.nodes[name] for name in names[0]):
                node.own.update(attributes)
                node.is_declared = True
                node.late = dict(scope.defaults["NODE"])
        for arrow, (tails, heads) in zip(arrows, pairwise(names), strict=True):
            if arrow != "->":
                raise error_at(arrow.line, "an edge of a digraph is written ->, not --")
            for tail, head in product(tails, heads):
                self.edge(tail, head, arrow.line or 0, attributes, scope)

    def edge(self, tail: str, head: str, line: int, attributes: Attributes, scope: _Scope) -> None:
        """An edge with the ends and `key` of an earlier one only changes its attributes."""
        identity = tail, head, None if self.graph.strict else attributes.get("key")
        earlier = self.merging.get(identity)
        if earlier is None:
            edge = Edge(tail, head, line, {**scope.defaults["EDGE"], **attributes})
            self.graph.edges.append(edge)
            if self.graph.strict or "key" in attributes:
                self.merging[identity] = edge
            return
        if self.graph.strict:
            # Whoever draws two letters as two edges does not mean to lose one.
            old, new = earlier.attributes.get("label"), attributes.get("label")
            meant = scope.defaults["EDGE"].get("label") if new is None else new
            other_key = attributes.get("key") not in (None, earlier.attributes.get("key"))
            if other_key or (old and meant and meant != old):
                raise earlier.error(f"merges with the one on line {line}; remove the word strict")
        earlier.attributes.update(attributes)

    def operand(self, operand: Tree[Token], scope: _Scope) -> Collection[str]:
        names: Collection[str]
        if operand.data == "nodes":
            names = [self.node(subtrees(node)[0], scope) for node in subtrees(operand)]
        else:
            *named, body = subtrees(operand)
            name = _value(named[0]) if named else ""
            inner = _Scope({kind: values.new_child() for kind, values in scope.defaults.items()})
            if named:
                inner = scope.subgraphs.setdefault(name, inner)
            self.body(body, inner)
            # Not a copy: the statement may open the subgraph again before its edges are made.
            names = inner.members
            own = inner.defaults["GRAPH"].maps[0]
            self.graph.subgraphs.append((name, own.get("label", ""), names))
        scope.members.update(dict.fromkeys(names))
        return names

    def node(self, identifier: Tree[Token], scope: _Scope) -> str:
        name = _value(identifier)
        if name not in self.graph.nodes:
            line = tokens_of(identifier)[0].line or 0
            self.graph.nodes[name] = Node(name, line, dict(scope.defaults["NODE"]))
        return name


def _attributes(assignments: list[Tree[Token]]) -> Attributes:
    return {_value(key): _value(value) for key, value in map(subtrees, assignments)}


def _value(identifier: Tree[Token]) -> str:
    tokens = tokens_of(identifier)
    if tokens[0].type == "HTML":
        return Html(tokens[0][1:-1])
    if tokens[0].type == "QUOTED":
        # A backslash at the end of a line continues the string on the next.
        text = "".join(token[1:-1] for token in tokens)
        return re.sub(r"(\\\\)|\\\n", r"\1", text) if "\n" in text else text
    return str(tokens[0])


_ESCAPE = re.compile(rf"\\(.)|{ENTITY}", re.DOTALL)
_NAMED = name2codepoint | {"apos": ord("'")}
_STYLE = re.compile(r"(?i)</?(?:font|b|i)(?:\s[^<>]*)?>|<!--.*?-->")
_BREAK = re.compile(r"(?i)<br(?:\s[^<>]*)?/?>")


class Html(str):
    """A value that was written in angle brackets."""


def plain_label(label: str, breaks: bool = False) -> str:
    """An HTML label as it would be in quotes, without its fonts. Other markup keeps it `Html`."""
    if not isinstance(label, Html):
        return label
    # In HTML, Graphviz draws neither line ends nor tabs, and a backslash escapes only names.
    text = re.sub(r"\\(?![NGETH])", r"\\\\", _STYLE.sub("", re.sub(r"[\n\t]", "", label)))
    text = _BREAK.sub(r"\\n", text) if breaks else text
    return Html(text) if "<" in text else text.strip()


def with_names(label: str, names: dict[str, str]) -> str:
    """The label with names in place of escapes such as `\\N`, but not of `\\Theta`."""
    if isinstance(label, Html) or "\\" not in label:
        return label
    return re.sub(r"\\(\\|.(?![A-Za-z]))", lambda match: names.get(match[1], match[0]), label)


def guard_text(label: str) -> str:
    """The label with its entities and quotes undone. Any other escape makes it no guard."""
    return _ESCAPE.sub(lambda m: _unescaped(m) if m[1] in (None, '"') else m[0], label)


def unescape(label: str) -> str:
    """The text that a label stands for."""
    return _ESCAPE.sub(_unescaped, label)


def _unescaped(match: re.Match[str]) -> str:
    character, entity = match.groups()
    if character is not None:
        if character in "nlr":
            return "\n"
        # Graphviz would drop the backslash of `\alpha`, but whoever wrote it meant it.
        return match[0] if character.isalnum() else character
    if entity.startswith("#"):
        code = int(entity[2:], 16) if entity[1] in "xX" else int(entity[1:])
        return chr(code) if code <= sys.maxunicode else match[0]
    return chr(_NAMED[entity]) if entity in _NAMED else match[0]


def unescape_output(field: str) -> str | None:
    # A last line may end with an escape that only aligns it.
    field = re.sub(r"(\\\\)|\\[nlr]\s*\Z", r"\1", field).strip()
    return None if field == ANY_OUTPUT else unescape(field)


def split_unescaped(label: str, separator: str) -> list[str]:
    """The parts of a label between those separators that no backslash protects."""
    parts, start = [], 0
    for match in re.finditer(rf"\\.|({re.escape(separator)})", label, re.DOTALL):
        if match[1]:
            parts.append(label[start : match.start()])
            start = match.end()
    return [*parts, label[start:]]
