"""From the single operations of one step to as few units as keep its rounding errors in view.

The checker's float32 bound holds for a sum in any order. So additions are merged into one sum, but
no weight is multiplied by another, and none is added to another.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple, cast

from rncproof.interop.network import Weight, exact, make_unit
from rncproof.interop.tracing.mixes import MixFinder
from rncproof.interop.tracing.nodes import Node
from rncproof.network.model import Activation, AnyUnit, GateKind, GateUnit


class Form(NamedTuple):
    """A unit over nodes. A gate has operands, and no weights."""

    kind: str
    sources: tuple[int, ...]
    weights: tuple[Weight, ...] = ()
    biases: tuple[Weight, ...] = ()

    @property
    def is_gate(self) -> bool:
        return self.kind in ("product", "mix")

    @property
    def read(self) -> list[int]:
        """The sources of a sum whose weights are not zero."""
        return [i for i, weight in zip(self.sources, self.weights, strict=True) if weight]


class Merger:
    def __init__(self, nodes: Sequence[Node], given: Container[int], kept: Container[int]) -> None:
        """`given` nodes are names already, and `kept` ones are to stay units of their own."""
        self._nodes, self._given, self._kept = nodes, given, kept
        self._mixes = MixFinder(nodes, given)
        self._forms: dict[int, Form] = {}

    def forms(self, computed: Iterable[int], results: Iterable[int]) -> dict[int, Form]:
        """The units that the results need, in order. `computed` ascends, and has all they read."""
        for index in computed:
            self._forms[index] = self._form(index)
        needed, pending = set(), list(results)
        while pending:
            index = pending.pop()
            if index not in needed and index in self._forms:
                needed.add(index)
                pending += self._forms[index].sources
        return {index: self._forms[index] for index in sorted(needed)}

    def _form(self, index: int) -> Form:
        node = self._nodes[index]
        if node.kind == "constant":
            return Form("linear", (), (), (node.value,))
        if node.kind == "product":
            for factor, other in (node.sources[::-1], node.sources):
                if self._nodes[factor].kind == "constant":
                    return self._sum("linear", [other], [self._nodes[factor].value])
        if node.kind in ("product", "mix"):
            return Form(node.kind, node.sources)
        if not node.row.merges:
            return self._sum(node.kind, node.sources, node.row.weights, node.row.biases)
        if (mix := self._mixes.at(index)) is not None:
            return Form("mix", mix)
        if node.row.weights == (1, 1) and node.sources[0] == node.sources[1]:
            # x + x is 2·x without rounding.
            return self._sum(node.kind, node.sources[:1], [2])
        parts = [*map(self._summand, node.sources, node.row.weights)]
        read = [i for part in parts for i in set(part.read)]
        if len(set(read)) < len(read):
            return self._sum(node.kind, node.sources, node.row.weights)
        return Form(
            node.kind,
            tuple(i for part in parts for i in part.sources),
            tuple(weight for part in parts for weight in part.weights),
            tuple(bias for part in parts for bias in part.biases),
        )

    def _summand(self, index: int, sign: Weight) -> Form:
        form = self._forms.get(index)
        if form is not None and form.kind == "linear" and sign == 1 and index not in self._kept:
            return form
        return self._sum("linear", [index], [sign])

    def _sum(
        self,
        kind: str,
        sources: Sequence[int],
        weights: Sequence[Weight],
        biases: Sequence[Weight] = (),
    ) -> Form:
        """A term whose source is a constant becomes a summand of the bias."""
        nodes = self._nodes
        terms = [*zip(sources, weights, strict=True)]
        fixed = [exact(w) * exact(nodes[i].value) for i, w in terms if nodes[i].kind == "constant"]
        if fixed:
            terms = [(i, w) for i, w in terms if nodes[i].kind != "constant"]
            sources, weights = [i for i, _ in terms], [w for _, w in terms]
        return Form(kind, tuple(sources), tuple(weights), (*biases, *fixed))


def as_units(index: int, form: Form, names: Mapping[int, str]) -> list[AnyUnit]:
    """The node's unit, after a copy of each source that it reads again."""
    name, sources = names[index], [names[i] for i in form.sources]
    if form.is_gate:
        return [GateUnit(name, cast(GateKind, form.kind), tuple(sources))]
    copies: list[AnyUnit] = []
    # One weight in place of two would hide a rounding error.
    if len(set(sources)) < len(sources):
        seen = set()
        for position, (source, weight) in enumerate(zip(sources, form.weights, strict=True)):
            if weight and source in seen:
                sources[position] = f"{name}.copy{position + 1}"
                copies.append(make_unit(sources[position], "linear", (), [(source, 1)]))
            elif weight:
                seen.add(source)
    terms = zip(sources, form.weights, strict=True)
    return [*copies, make_unit(name, cast(Activation, form.kind), form.biases, terms)]
