"""GRUs and LSTMs as units, in every variant that PyTorch, ONNX and Keras have.

A unit is named after its neuron and its part in it, as `h3.update` and `c3.forget` are. Each sum is
one that the frameworks compute too, so that the checker's float32 bounds hold for them.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from rncproof.errors import InputError
from rncproof.exact import quoted
from rncproof.interop.network import Array, Weight, exact
from rncproof.network.model import Activation, AnyUnit, GateKind, GateUnit, Unit

Terms = list[tuple[str, Weight]]


@dataclass(frozen=True)
class HardSigmoid:
    """slope·x + offset, clipped to [0, 1]."""

    slope: Weight
    offset: Weight = Fraction(1, 2)


Curve = Activation | HardSigmoid


class UnitList:
    """Units in the order of their making. Each method returns the name of its result."""

    def __init__(self, keep_zeros: bool = False) -> None:
        self.units: list[AnyUnit] = []
        self._keep_zeros = keep_zeros

    def sum(self, name: str, curve: Curve, biases: Iterable[Weight], terms: Terms) -> str:
        if isinstance(curve, HardSigmoid):
            inner = self.sum(f"{name}.sum", "linear", biases, terms)
            biases, terms = self.clipped(name, [curve.offset], [(inner, curve.slope)], 0, 1)
            curve = "linear"
        weights = {source: exact(w) for source, w in terms if w or self._keep_zeros}
        self.units.append(Unit(name, curve, tuple(exact(b) for b in biases if b), weights))
        return name

    def gate(self, name: str, kind: GateKind, *operands: str) -> str:
        self.units.append(GateUnit(name, kind, operands))
        return name

    def clipped(
        self, name: str, biases: Iterable[Weight], terms: Terms, low: Weight, high: Weight
    ) -> tuple[list[Weight], Terms]:
        """high − relu(high − low − relu(x − low)), which reads x once: its intervals are exact."""
        above = self.sum(f"{name}.above", "relu", [*biases, -low], terms)
        below = self.sum(f"{name}.below", "relu", [exact(high) - exact(low)], [(above, -1)])
        return [high], [(below, -1)]


@dataclass(frozen=True, kw_only=True)
class _GatedLayer:
    """Each array has a block of rows for each letter of `order`. `g` is the candidate."""

    name: str
    order: str
    weight: Array
    recurrent: Array
    input_bias: Array | None = None
    recurrent_bias: Array | None = None
    gate_curve: Curve = "sigmoid"
    candidate_curve: Curve = "tanh"
    # The sums of the gates and of the candidate are clipped to ±clip.
    clip: Weight | None = None

    @property
    def neurons(self) -> int:
        return len(self.weight) // len(self.order)

    def __post_init__(self) -> None:
        matrices = self.weight.ndim == self.recurrent.ndim == 2 and self.weight.size > 0
        if not matrices or not self._fits():
            raise InputError(f"the tensors of the layer {quoted(self.name)} do not fit together")

    def _fits(self) -> bool:
        rows = self.neurons * len(self.order)
        biases = (bias for bias in (self.input_bias, self.recurrent_bias) if bias is not None)
        return len(self.weight) == len(self.recurrent) == rows and all(
            bias.shape == (rows,) for bias in biases
        )

    def _half(
        self, weight: Array, bias: Array | None, gate: str, neuron: int, sources: Sequence[str]
    ) -> tuple[list[Weight], Terms]:
        row = self.order.index(gate) * self.neurons + neuron
        terms = [*zip(sources, weight[row].tolist(), strict=True)]
        return [] if bias is None else [float(bias[row])], terms

    def _both(
        self, gate: str, neuron: int, sources: Sequence[str], state: Sequence[str]
    ) -> tuple[list[Weight], Terms]:
        biases, terms = self._half(self.weight, self.input_bias, gate, neuron, sources)
        more = self._half(self.recurrent, self.recurrent_bias, gate, neuron, state)
        return biases + more[0], terms + more[1]

    def _curved(
        self, units: UnitList, name: str, curve: Curve, biases: list[Weight], terms: Terms
    ) -> str:
        if self.clip is not None:
            biases, terms = units.clipped(f"{name}.clip", biases, terms, -self.clip, self.clip)
        return units.sum(name, curve, biases, terms)


@dataclass(frozen=True, kw_only=True)
class GruLayer(_GatedLayer):
    """h′ = z·h + (1 − z)·g, where `order` is a permutation of `zrg`.

    With `reset_after`, g = curve(Wx + b + r·(Rh + b′)). Otherwise g = curve(Wx + b + R(r·h) + b′).
    """

    reset_after: bool = True

    def _fits(self) -> bool:
        return super()._fits() and self.recurrent.shape[1] == self.neurons

    @property
    def size(self) -> int:
        return self.neurons

    @property
    def state_sizes(self) -> dict[str, int]:
        return {"h": self.size}

    def write(self, units: UnitList, sources: Sequence[str], state: Sequence[str]) -> None:
        def gates(gate: str, part: str) -> list[str]:
            sums = (self._both(gate, i, sources, state) for i in range(self.size))
            return [
                self._curved(units, f"{h}.{part}", self.gate_curve, *total)
                for h, total in zip(state, sums, strict=True)
            ]

        resets, updates = gates("r", "reset"), gates("z", "update")
        gated = []
        for i, h in enumerate(state):
            value = h
            if self.reset_after:
                total = self._half(self.recurrent, self.recurrent_bias, "g", i, state)
                value = units.sum(f"{h}.recurrent", "linear", *total)
            gated.append(units.gate(f"{h}.gated", "product", resets[i], value))
        for i, h in enumerate(state):
            if self.reset_after:
                biases, terms = self._half(self.weight, self.input_bias, "g", i, sources)
                terms.append((gated[i], 1))
            else:
                biases, terms = self._both("g", i, sources, gated)
            candidate = self._curved(units, f"{h}.candidate", self.candidate_curve, biases, terms)
            units.gate(h + "'", "mix", updates[i], h, candidate)


@dataclass(frozen=True, kw_only=True)
class LstmLayer(_GatedLayer):
    """c′ = f·c + i·g and h′ = projection·(o·curve(c′)). `order` is a permutation of `ifgo`."""

    cell_curve: Curve = "tanh"
    projection: Array | None = None
    # The rows i, f and o. The first two weigh the old cell state, and the last the new one.
    peepholes: Array | None = None
    # f = 1 − i, and f's weights are not used.
    coupled: bool = False

    def _fits(self) -> bool:
        shape = (self.neurons,) * 2 if self.projection is None else self.projection.shape
        peeps = self.peepholes is None or self.peepholes.shape == (3, self.neurons)
        return super()._fits() and peeps and shape == (self.size, self.neurons)

    @property
    def size(self) -> int:
        return int(self.recurrent.shape[1])

    @property
    def state_sizes(self) -> dict[str, int]:
        return {"h": self.size, "c": self.neurons}

    def write(self, units: UnitList, sources: Sequence[str], state: Sequence[str]) -> None:
        hidden, cells = state[: self.size], state[self.size :]

        def gate(letter: str, part: str, i: int, cell: str) -> str:
            biases, terms = self._both(letter, i, sources, hidden)
            if self.peepholes is not None and letter != "g":
                terms.append((cell, float(self.peepholes["ifo".index(letter), i])))
            curve = self.candidate_curve if letter == "g" else self.gate_curve
            return self._curved(units, f"{cells[i]}.{part}", curve, biases, terms)

        for i, c in enumerate(cells):
            admitted, candidate = gate("i", "input", i, c), gate("g", "candidate", i, c)
            if self.coupled:
                units.gate(c + "'", "mix", admitted, candidate, c)
            else:
                kept = units.gate(f"{c}.kept", "product", gate("f", "forget", i, c), c)
                written = units.gate(f"{c}.written", "product", admitted, candidate)
                units.sum(c + "'", "linear", (), [(kept, 1), (written, 1)])
        shown = []
        for i, c in enumerate(cells):
            squashed = units.sum(f"{c}.squashed", self.cell_curve, (), [(c + "'", 1)])
            name = hidden[i] + "'" if self.projection is None else f"{c}.shown"
            shown.append(units.gate(name, "product", gate("o", "output", i, c + "'"), squashed))
        if self.projection is not None:
            for h, row in zip(hidden, self.projection.tolist(), strict=True):
                units.sum(h + "'", "linear", (), [*zip(shown, row, strict=True)])


def in_standard_order(units: Sequence[AnyUnit]) -> tuple[AnyUnit, ...]:
    """Gated units by depth and then by name, so that each format of a network gives one model."""
    if not any(isinstance(unit, GateUnit) for unit in units):
        return tuple(units)
    depth: dict[str, int] = {}
    for unit in units:
        depth[unit.name] = 1 + max((depth.get(x, 0) for x in unit.sources), default=0)

    def place(unit: AnyUnit) -> tuple[int, list[str], list[int]]:
        numbers = re.findall("[0-9]+", unit.name)
        return depth[unit.name], re.split("[0-9]+", unit.name), [*map(int, numbers)]

    return tuple(sorted(units, key=place))
