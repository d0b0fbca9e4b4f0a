"""A circuit as an RNC₊ with its ties: a neuron for each latch, and a ReLU for each gate.

A *detector* of a literal is a sum that is 0 when the literal is false, and at least 1/2 when it is
true. A gate is relu(1 − 4·Σ detectors of the negated operands). So it is exactly 0 or about 1, even
in float32, and errors never add up.

A neuron is x′ = tanh(4x + drive), as in `neurons.py`. The drive is at least 8 if the latch is set,
otherwise 0 if it is kept, and otherwise at most −8.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import count
from typing import NamedTuple

from rncproof.automata.circuit import And, Circuit, Latch, Literal
from rncproof.certificate.evidence import Ends, Tie, WireInvariant, ends_of
from rncproof.certificate.file import Certificate, Conditions
from rncproof.compiler.neurons import BIAS, ON, PRECISION, WEIGHT, WRITE, unit_of
from rncproof.network.model import Activation, Bits, Model, Unit
from rncproof.network.signals import RULE_PREFIX, SignalAlphabet
from rncproof.time_limit import check_time

_VETO = 4

# A neuron that is on, before the noise. Even with the most noise it stays in `ON`.
_SATURATED = Fraction(96, 100), Fraction(1001, 1000)
# The intervals of ReLUs, with room for the rounding of float32.
_ZERO, _ONE, _RECTIFIED = ("0", "0"), ("0.999", "1.001"), ("0.499", "1.501")


class _Detector(NamedTuple):
    """`least` and `most` bound the sum of `terms` when the literal is true."""

    terms: Mapping[str, int]
    least: Fraction = Fraction(1)
    most: Fraction = Fraction(1)


def monitor_certificate(circuit: Circuit, conditions: Conditions) -> Certificate:
    """The circuit's outputs must be what latches hold."""
    builder = _Builder(circuit, conditions.noise)
    for wire, gate in circuit.computed.items():
        check_time()
        if isinstance(gate, Latch):
            builder.add_neuron(wire, gate)
        elif gate.operands:
            builder.add_gate(wire, gate)
    readout = tuple(
        Unit(name, "linear", (), {builder.names[abs(output)]: Fraction(1 if output > 0 else -1)})
        for name, output in zip(_output_names(circuit), circuit.outputs, strict=True)
    )
    model = Model(
        inputs=builder.inputs,
        alphabet=SignalAlphabet(circuit.signals),
        state={builder.names[old]: Fraction(-1) for old in circuit.latches},
        step=tuple(builder.units),
        readout=readout,
        output=Bits(tuple(unit.name for unit in readout)),
    )
    return Certificate(
        model=model,
        automaton=None,
        circuit=circuit,
        conditions=conditions,
        precision=PRECISION,
        coordinates=model.coordinates,
        evidence=WireInvariant(builder.ties, tuple((abs(wire),) for wire in circuit.outputs)),
    )


def _output_names(circuit: Circuit) -> Iterator[str]:
    if circuit.names is None:
        return (f"output {i + 1}" for i in range(len(circuit.outputs)))
    return (RULE_PREFIX + name for name in circuit.names)


class _Builder:
    def __init__(self, circuit: Circuit, noise: Fraction) -> None:
        low, high = _SATURATED[0] - noise, _SATURATED[1] + noise
        self._off, self._on = ends_of((-high, -low)), ends_of((low, high))
        self.circuit, self.inputs = circuit, circuit.signals
        self.units: list[Unit] = []
        self.ties: dict[str, Tie] = {}
        self.names = dict(enumerate(circuit.signals, start=1))
        # Only a neuron's name could be a signal's too, since all others have a space.
        taken = set(circuit.signals)
        self._fresh = (f"x{i}" for i in count(1) if taken.isdisjoint([f"x{i}", f"x{i}'"]))
        self._neurons: set[int] = set()

    def add_gate(self, wire: int, gate: And) -> None:
        terms = Counter({BIAS: 1})
        for operand in gate.operands:
            _add(terms, -_VETO, self._detector(-operand, exact=True))
        self.names[wire] = f"gate {wire}"
        self._unit(self.names[wire], "relu", terms, Tie(wire, _ZERO, _ONE, self._over(wire)))

    def add_neuron(self, new: int, latch: Latch) -> None:
        sets, resets = (self._detector(x, exact=False) for x in (latch.set, -latch.keep))
        down = WRITE / resets.least
        up = (WRITE + down * resets.most) / sets.least
        x = next(self._fresh)
        terms = Counter({x: WEIGHT})
        _add(terms, int(up), sets)
        _add(terms, -int(down), resets)
        self.names[new - 1], self.names[new] = x, f"{x}'"
        self._neurons.update((new - 1, new))
        self._unit(f"{x}'", "tanh", terms, Tie(new, self._off, self._on, self._over(new)))

    def _detector(self, literal: Literal, exact: bool) -> _Detector:
        """Only an `exact` one is 0 in float32 too. A neuron does without, as tanh heals errors."""
        wire = abs(literal)
        if wire not in self.names:  # The constant true.
            return _Detector({BIAS: 1}) if literal > 0 else _Detector({}, most=Fraction(0))
        name = self.names[wire]
        if wire in self._neurons:
            side, sign = ("on", 1) if literal > 0 else ("off", -1)
            relu = self._rectifier(f"{name} {side}", {name: sign}, literal, _RECTIFIED)
            return _Detector({relu: 1}, *ON)
        if literal > 0:
            return _Detector({name: 1})
        if wire <= len(self.inputs) or not exact:
            return _Detector({BIAS: 1, name: -1})
        return _Detector({self._rectifier(f"not {name}", {BIAS: 1, name: -2}, literal, _ONE): 1})

    def _rectifier(self, name: str, terms: Mapping[str, int], literal: Literal, true: Ends) -> str:
        if name not in self.ties:
            self._unit(name, "relu", terms, Tie(literal, _ZERO, true, (abs(literal),)))
        return name

    def _over(self, wire: int) -> tuple[int, ...]:
        return tuple(sorted({x for x in self.circuit.operands(wire) if x in self.names}))

    def _unit(self, name: str, activation: Activation, terms: Mapping[str, int], tie: Tie) -> None:
        self.units.append(unit_of(name, activation, terms))
        self.ties[name] = tie


def _add(terms: Counter[str], factor: int, detector: _Detector) -> None:
    for source, weight in detector.terms.items():
        terms[source] += factor * weight
