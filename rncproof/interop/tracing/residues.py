"""Telling whether two expressions are one function, by their values modulo a large prime.

Each input gets a pseudo-random residue, and each activation is replaced by a hash. Two different
polynomials of degree d then agree with a probability of about d/2²⁶¹ (Schwartz and Zippel), and
nothing is rounded: a weight that differs in its last bit gives another residue.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from hashlib import sha256
from operator import mul

from rncproof.interop.network import ImportedNetwork, Weight, finite
from rncproof.interop.tracing.nodes import Node, Row, ancestors
from rncproof.network.model import AnyUnit, GateUnit

# It is far from any power of two, with which the denominators of floats could conspire.
_PRIME = 3141592653589793238462643383279502884197169399375105820974944592307816406286331
# A residue that is a small multiple of 2⁻¹⁰⁰ is that number, but for a chance of 2⁻¹²⁰.
_FINEST, _SMALL = 1 << 100, 1 << 140


def residue(number: Weight) -> int:
    numerator, denominator = finite(number).as_integer_ratio()
    return numerator * _inverse(denominator) % _PRIME


class RowResidues(dict[Row, tuple[int, list[int]]]):
    """The bias and the weights of each row."""

    def __missing__(self, row: Row) -> tuple[int, list[int]]:
        self[row] = sum(map(residue, row.biases)), [*map(residue, row.weights)]
        return self[row]


class NodeResidues:
    def __init__(self, nodes: Sequence[Node], rows: RowResidues) -> None:
        self._nodes, self._rows = nodes, rows
        self._known: dict[int, int] = {}

    def of(self, indices: Sequence[int]) -> list[int]:
        known, sources, values = self._known, None, []
        for index in ancestors(self._nodes, indices, lambda i: i not in known):
            node = self._nodes[index]
            if node.sources is not sources:
                sources, values = node.sources, [known[i] for i in node.sources]
            known[index] = self._value(node, values)
        return [known[i] for i in indices]

    def _value(self, node: Node, values: Sequence[int]) -> int:
        if node.kind == "constant":
            return residue(node.value)
        if node.kind in ("product", "mix"):
            return _gate(node.kind, values)
        if (
            node.row.weights
            or node.row.biases
            or node.kind in ("linear", "tanh", "sigmoid", "relu")
        ):
            bias, weights = self._rows[node.row]
            return _curve(node.kind, bias + sum(map(mul, weights, values)))
        return _hash(node.kind, node.time, node.value, *values)


class NetworkResidues:
    def __init__(self, network: ImportedNetwork) -> None:
        self._network = network
        self._sums = {
            unit.name: (residue(unit.bias), [*map(residue, unit.weights.values())])
            for unit in (*network.step, *network.readout)
            if not isinstance(unit, GateUnit)
        }
        self._run = self._each_step()
        self._outputs: list[list[int]] = []

    def outputs(self, time: int) -> list[int]:
        """After the letter at this position."""
        while len(self._outputs) <= time:
            self._outputs.append(next(self._run))
        return self._outputs[time]

    def _each_step(self) -> Iterator[list[int]]:
        network = self._network
        state = {name: residue(value) for name, value in network.state.items()}
        while True:
            time = len(self._outputs)
            inputs = {name: _hash("input", time, i) for i, name in enumerate(network.inputs)}
            values = self._evaluate(network.step, state | inputs)
            state = {name: values[name + "'"] for name in state}
            values = self._evaluate(network.readout, state)
            yield [values[name] for name in network.outputs]

    def _evaluate(self, units: Iterable[AnyUnit], given: Mapping[str, int]) -> dict[str, int]:
        values = dict(given)
        for unit in units:
            if isinstance(unit, GateUnit):
                values[unit.name] = _gate(unit.kind, [values[name] for name in unit.operands])
            else:
                bias, weights = self._sums[unit.name]
                total = bias + sum(map(mul, weights, map(values.__getitem__, unit.weights)))
                values[unit.name] = _curve(unit.activation, total)
        return values


def _gate(kind: str, operands: Sequence[int]) -> int:
    if kind == "product":
        a, b = operands
        return a * b % _PRIME
    z, a, b = operands
    return (z * a + (1 - z) * b) % _PRIME


def _curve(kind: str, total: int) -> int:
    """Where the value is rational, a program may have computed it before any letter was read."""
    total %= _PRIME
    if kind == "linear":
        return total
    if kind == "relu":
        scaled = total * _FINEST % _PRIME
        if scaled < _SMALL or _PRIME - scaled < _SMALL:
            return total if scaled < _SMALL else 0
    elif total == 0:
        return _inverse(2) if kind == "sigmoid" else 0
    return _hash(kind, total)


def _hash(*parts: object) -> int:
    return int.from_bytes(sha256(repr(parts).encode()).digest())


@cache
def _inverse(denominator: int) -> int:
    return pow(denominator, -1, _PRIME)
