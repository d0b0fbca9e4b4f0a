"""A checked certificate with a circuit as text: its rules and gates, and each neuron's table."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import product

from rncproof.automata.circuit import And, Circuit, Latch, Literal
from rncproof.certificate.evidence import Ends, Tie, WireInvariant, ends_of, interval_of
from rncproof.certificate.file import Certificate
from rncproof.checker import Theorem
from rncproof.network.model import Model
from rncproof.neuron import kappa, pivot
from rncproof.report.cascade import pivot_text, weight_text
from rncproof.report.layout import Table, count, paragraph, table

NEURONS_EXPLAINED = (
    "Each neuron follows a latch: it lies in one interval when the latch is false, and in another "
    "when it is true. Its digit κ is 1 for x ≤ −p₊, 3 for x ≥ p₊ and 2 in between, after a step "
    "and before the noise."
)
NEURON_HEADER = ("neuron", "weight", "pivot p₊", "false", "κ", "true", "κ")
WIRES_EXPLAINED = "x is a latch before the step, and x' is the same latch after it."


class TiedNetwork:
    """The parts of a proof with ties, in words. Wires are named after signals and neurons."""

    def __init__(self, certificate: Certificate, invariant: WireInvariant) -> None:
        circuit = certificate.circuit
        assert circuit is not None, "the checker accepts ties only with a circuit"
        self.circuit, self._noise = circuit, certificate.conditions.noise
        self.neurons = {x: invariant.ties[x + "'"] for x in certificate.model.coordinates}
        self._weights = _recurrent_weights(certificate.model)
        self._names = {wire: f"gate {wire}" for wire in circuit.computed}
        self._names |= dict(enumerate(circuit.signals, start=1))
        for old in circuit.latches:
            self._names[old], self._names[old + 1] = f"latch {old}", f"latch {old}'"
        for x, tie in reversed(self.neurons.items()):
            if tie.wire > 0 and tie.false != tie.true and x not in circuit.signals:
                self._names[tie.wire - 1], self._names[tie.wire] = x, x + "'"
        self._constants = {wire for wire, gate in circuit.computed.items() if gate == And(())}

    def rules(self) -> Table:
        outputs = map(self._literal, self.circuit.outputs)
        rows = zip(_rule_names(self.circuit), outputs, strict=True)
        return Table(("rule", "holds when"), list(rows))

    def definitions(self) -> Table:
        rows = []
        for wire, gate in self.circuit.computed.items():
            if isinstance(gate, Latch):
                sets, keeps = map(self._literal, gate)
                kept = {"false": "", "true": self._names[wire - 1]}.get(
                    keeps, f"({keeps} & {self._names[wire - 1]})"
                )
                rows.append((self._names[wire], f"{sets} | {kept}" if kept else sets))
            elif gate.operands:
                rows.append((self._names[wire], " & ".join(map(self._literal, gate.operands))))
        return Table(("wire", "is"), rows)

    def neuron_row(self, x: str) -> list[str]:
        """Under `NEURON_HEADER`."""
        tie, weight = self.neurons[x], self._weights[x]
        false, true = self._digits(x)
        own = ["none", "none"] if weight is None else [weight_text(weight), _pivot(weight)]
        return [x, *own, _interval(tie.false), false, _interval(tie.true), true]

    def neuron_table(self, x: str) -> Table:
        """The next digit, for each value of what sets and keeps its latch, and each digit."""
        tie, digits = self.neurons[x], self._digits(x)
        sides = digits if set(digits) <= set("123") and len(set(digits)) == 2 else ("false", "true")
        new = abs(tie.wire)
        read = [
            w for w in dict.fromkeys(self.circuit.operands(new)[:2]) if w not in self._constants
        ]
        rows = []
        for bits in product((0, -1), repeat=len(read)):
            values = dict.fromkeys(self._constants, -1) | dict(zip(read, bits, strict=True))
            after = (sides[self._next(tie, values, was)] for was in (False, True))
            rows.append([*(str(-bit) for bit in bits), *after])
        return Table([*(self._names[w] for w in read), *(f"from {side}" for side in sides)], rows)

    def _next(self, tie: Tie, values: dict[int, int], was: bool) -> bool:
        new, negated = abs(tie.wire), tie.wire < 0
        return bool(self.circuit.value(new, values | {new - 1: -(was != negated)})) != negated

    def _digits(self, x: str) -> tuple[str, str]:
        tie, weight = self.neurons[x], self._weights[x]
        return _digit(weight, tie.false, self._noise), _digit(weight, tie.true, self._noise)

    def _literal(self, literal: Literal) -> str:
        if abs(literal) in self._constants:
            return "true" if literal > 0 else "false"
        return "!" * (literal < 0) + self._names[abs(literal)]


def wire_sections(certificate: Certificate, invariant: WireInvariant) -> Iterator[str]:
    network = TiedNetwork(certificate, invariant)
    signals = network.circuit.signals
    yield paragraph(f"Inputs: {count(len(signals), 'signal')}", [" ".join(signals)])
    yield paragraph("Rules, in the order of the label's bits", table(*network.rules()))
    yield paragraph(f"Circuit: {WIRES_EXPLAINED}", table(*network.definitions()))
    yield paragraph(
        NEURONS_EXPLAINED, table(NEURON_HEADER, map(network.neuron_row, network.neurons))
    )
    for x in network.neurons:
        yield paragraph(f"Neuron {x}: its next digit", table(*network.neuron_table(x)))


def wrong_rules(circuit: Circuit, theorem: Theorem) -> Table:
    (label,), expected = theorem.outputs, theorem.expected or ""
    said = label if label and len(label) == len(expected) else ["(no bit)"] * len(expected)
    rows = zip(_rule_names(circuit), expected, said, strict=True)
    return Table(("rule", "should be", "network"), [row for row in rows if row[1] != row[2]])


def _rule_names(circuit: Circuit) -> Sequence[str]:
    return circuit.names or [f"bit {i + 1}" for i in range(len(circuit.outputs))]


def _recurrent_weights(model: Model) -> dict[str, Fraction | None]:
    """None where the paper defines no pivots: for a negative weight, or a unit that is no tanh."""
    tanh = {unit.name: unit for unit in model.weighted_step if unit.activation == "tanh"}
    weights = {x: tanh[x + "'"].weights.get(x, Fraction(0)) for x in model.state if x + "'" in tanh}
    return {x: weights[x] if weights.get(x, -1) >= 0 else None for x in model.state}


@lru_cache(maxsize=64)
def _pivot(weight: Fraction) -> str:
    found = pivot(weight, digits=9)
    return pivot_text(None if found is None else ends_of(found))


@lru_cache(maxsize=64)
def _digit(weight: Fraction | None, ends: Ends, noise: Fraction) -> str:
    """The rule `step` leaves room for the noise, so the unit itself lies that much further in."""
    low, high = interval_of(ends)
    if weight is None or low + noise > high - noise:
        return "none"
    least, most = kappa(weight, low + noise), kappa(weight, high - noise)
    return str(least) if least == most else f"{least} to {most}"


def _interval(ends: Ends) -> str:
    return f"[{ends[0]}, {ends[1]}]"
