"""The mutants of a module: mutmut's operators, and some that weaken a rule without crashing it."""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import libcst as cst
from libcst.metadata import MetadataWrapper, WhitespaceInclusivePositionProvider
from mutmut.mutation.mutators import mutation_operators

# Adding "XX" to a string finds whatever changing its case would. A `None` in place of a value, or
# a missing argument, is nearly always an error of type, which mypy finds.
NEEDLESS = "string.lower", "string.upper", "assignment", "argument.removal"
MUTMUT = [(node, operator) for node, name, operator in mutation_operators if name not in NEEDLESS]
PAIRS = [("min", "max"), ("any", "all"), ("low", "high"), ("sorted", "list")]
SWAPS = {a: b for pair in PAIRS for a, b in (pair, pair[::-1])} | {"abs": "(lambda x: x)"}
del SWAPS["list"]

# Text for people decides nothing, so it is left alone: f-strings, strings of several words, these
# functions, and the arguments of these calls from the given position on. Nor does a cache's size.
TEXT_FUNCTIONS = {
    "place", "describe", "__str__", "decimal", "first_few", "output_text", "row_text", "word_text",
    # These only divide the work, and every image is counted afterwards.
    "capacity", "divide",
}  # fmt: skip
TEXT_ARGUMENTS = {
    "AssertionError": 0, "fail": 0, "Rejected": 1, "Unreadable": 1, "require": 1, "need": 1,
    "among": 1, "limit": 2, "check_inside": 5, "check_allowed": 1, "lru_cache": 0, "decimal": 0,
    "TypeVar": 0, "Step": 3,
}  # fmt: skip

OUTSIDE_FUNCTIONS = "(module)"
# These run only while their module is imported, so their mutants count as outside functions.
ON_IMPORT = {"compared"}


class Mutant(NamedTuple):
    name: str  # Its function and the change within its line, so that no other edit renames it.
    source: str
    function: str  # The outermost function or method, as `Class.method`.
    function_text: str  # Outside functions, the whole module.
    in_body: bool  # Not in a decorator or a default.


def code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def replacements(node: cst.CSTNode) -> Iterator[str]:
    for kind, operator in MUTMUT:
        if isinstance(node, kind):
            yield from map(code, operator(node))
    match node:
        case cst.Expr(cst.Call()) | cst.Raise() | cst.AugAssign() | cst.Break():
            yield "pass"
        case cst.BooleanOperation(left=left, right=right):
            yield from (f"({code(side)})" for side in (left, right))
        case cst.Comparison(left=left, comparisons=[first, second]):
            yield f"({code(left)}{code(first)})"
            yield f"({code(first.comparator)}{code(second)})"
        case cst.Integer():
            yield f"({node.evaluated_value - 1})"
        case cst.Name(value=name) if name in SWAPS:
            yield SWAPS[name]


class Collector(cst.CSTVisitor):
    def __init__(self) -> None:
        self.changes: list[tuple[cst.CSTNode, str]] = []
        self.skipped: set[cst.CSTNode] = set()

    def on_visit(self, node: cst.CSTNode) -> bool:
        match node:
            case _ if node in self.skipped:
                return False
            case cst.FormattedString() | cst.Annotation() | cst.ImportFrom():
                return False
            case cst.SimpleString(value=text) if " " in text:
                return False
            case cst.Decorator(cst.Call(cst.Name("dataclass"))):
                return False
            case cst.FunctionDef(name=cst.Name(name)) if name in TEXT_FUNCTIONS:
                return False
            case cst.Call(func=cst.Name("interval")):
                return False
            case cst.Assign(targets=[cst.AssignTarget(cst.Name(name))]) if name.istitle():
                return False  # A type's alias.
            case cst.AnnAssign(annotation=cst.Annotation(cst.Name("TypeAlias"))):
                return False
            case cst.Call(func=cst.Name(name) | cst.Attribute(attr=cst.Name(name)), args=arguments):
                text = arguments[TEXT_ARGUMENTS.get(name, len(arguments)) :]
                if name == "zip":  # The last is `strict`, a guard against bugs of our own.
                    text = arguments[-1:]
                self.skipped.update(text)
                if len(arguments) > 1 and not text:  # The last may have a default.
                    self.changes.append((node, code(node.with_changes(args=arguments[:-1]))))
            case cst.IndentedBlock(body=[*lines, cst.SimpleStatementLine(body=[cst.Raise()])]):
                # What is assigned just before a `raise` is a part of its message.
                self.skipped.update(x for x in lines if isinstance(x, cst.SimpleStatementLine))
            case cst.For(iter=items) | cst.CompFor(iter=items):
                self.changes += [(items, f"[*({code(items)})][{cut}]") for cut in ("1:", ":-1")]
        self.changes += [(node, new) for new in replacements(node)]
        return True


def mutants(source: str) -> Iterator[Mutant]:
    wrapper, collector = MetadataWrapper(cst.parse_module(source)), Collector()
    wrapper.module.visit(collector)
    spans = wrapper.resolve(WhitespaceInclusivePositionProvider)
    starts = [0, 0, *accumulate(map(len, source.splitlines(keepends=True)))]
    functions, seen = dict(functions_in(ast.parse(source))), Counter()
    for node, new in dict.fromkeys(collector.changes):
        first, last = spans[node].start, spans[node].end
        start, end = starts[first.line] + first.column, starts[last.line] + last.column
        mutated = source[:start] + new + source[end:]
        # test_standalone.py, which mutants do not meet, refuses every `/`.
        if mutated == source or mutated.count(" / ") > source.count(" / "):
            continue
        function, text, in_body = OUTSIDE_FUNCTIONS, source, False
        for name, definition in functions.items():
            top = min(x.lineno for x in [definition, *definition.decorator_list])
            if name not in ON_IMPORT and top <= first.line <= definition.end_lineno:
                function, text = name, source[starts[top] : starts[definition.end_lineno + 1]]
                in_body = first.line >= definition.body[0].lineno > definition.lineno
        name = f"{function}: {describe(source, start, end, new)}"
        seen[name] += 1
        repeat = f" ({seen[name]})" if seen[name] > 1 else ""
        yield Mutant(name + repeat, mutated, function, text, in_body)


def functions_in(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, ast.FunctionDef]]:
    for node in scope.body:
        if isinstance(node, ast.FunctionDef):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from functions_in(node, f"{prefix}{node.name}.")


def describe(source: str, start: int, end: int, new: str) -> str:
    """The line around the change, as `kept ⟦old → new⟧ kept`."""
    before = source[source.rfind("\n", 0, start) + 1 : start]
    after = source[end : source.find("\n", end)].partition("  #")[0]
    old, new = (" ".join(text.split()) for text in (source[start:end], new))
    common = [i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b]
    same = old.rfind(" ", 0, common[0]) + 1 if common else 0
    before, old, new = before + old[:same], old[same:].split(" "), new[same:].split(" ")
    while len(old) > 1 and len(new) > 1 and old[-1] == new[-1]:
        after = f" {old.pop()}{after}"
        new.pop()
    change = " → ".join(" ".join(words)[:70] for words in (old, new))
    return " ".join(f"{before.lstrip()[-50:]}⟦{change}⟧{after[:30]}".split())
