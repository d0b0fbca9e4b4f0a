"""A cascade of flip-flops as an RNC₊, with a certificate that takes no search.

A flip-flop is x′ = tanh(4x + 8·set − 8·reset), on in [1/2, 3/2] and off in [−3/2, −1/2]. Whether it
is held or written, |x′| ≥ tanh 2 > 0.96, so noise of up to 0.4 leaves it in one of these intervals.

relu(x) is exactly 0 when x is off and at least 1/2 when it is on; relu(−x) is the opposite. A gate
is relu(1 − 2·Σ), summing whichever of the two would contradict it. So a gate is exactly 0 or 1,
however many flip-flops it reads, and errors never add up.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from rncproof.automata.algebra import explore
from rncproof.automata.circuit import transposed
from rncproof.automata.letters import true_atoms
from rncproof.automata.moore import Moore
from rncproof.certificate.evidence import Bounds, Box, BoxInvariant, Cascade, CascadeState, ends_of
from rncproof.certificate.file import Certificate, Conditions
from rncproof.compiler.decomposition import Decomposition
from rncproof.compiler.logic import Conjunction, cover
from rncproof.network.model import Activation, Argmax, Interval, Model, Output, Thresholds, Unit

WEIGHT = 4
ON = (Fraction(1, 2), Fraction(3, 2))
MAX_NOISE = Fraction(2, 5)
WRITE = 8
_HALF = Fraction(1, 2)
PRECISION = 32
# For the weight 4: p₊ = √3/2, and without noise a flip-flop is within 1 − tanh 3.996 of ±1.
_PIVOT = ("0.866025403784438", "0.866025403784439")
_TRAP = (Fraction(7, 8), Fraction(1))
_FIXPOINT = (Fraction(999, 1000), Fraction(1))

# The weight of each source, with the bias under the name `BIAS`.
Sum = Mapping[str, int | Fraction]
BIAS = ""


def unit_of(name: str, activation: Activation, terms: Sum) -> Unit:
    weights = {source: Fraction(weight) for source, weight in terms.items() if weight}
    biases = (weights.pop(BIAS),) if BIAS in weights else ()
    return Unit(name, activation, biases, weights)


@dataclass(frozen=True)
class Grounding:
    """Each letter puts 1 on its `active` inputs and 0 on the rest; if `one_hot`, on just one."""

    inputs: tuple[str, ...]
    active: Mapping[str, frozenset[str]]
    one_hot: bool


def by_kind(machine: Moore) -> Grounding:
    """One input for each set of letters that act alike, named after the first of them."""
    names: dict[tuple[int, ...], str] = {}
    active = {
        letter: frozenset([names.setdefault(column, f"[{letter}]")])
        for letter, column in zip(machine.letters, zip(*machine.next, strict=True), strict=True)
    }
    return Grounding(tuple(names.values()), active, one_hot=True)


def by_atom(atoms: Sequence[str], letters: Sequence[str], skipped: Collection[str]) -> Grounding:
    """One input for each atom, and one more if a skipped letter would look like another."""
    # Neurons are x1, x1′ and so on, and every other unit has a space in its name.
    clash = any(re.fullmatch(r"x\d+'?", atom) or " " in atom for atom in atoms)
    names = {atom: f"[{atom}]" if clash else atom for atom in atoms}
    inputs = tuple(names.values())
    active = {
        letter: frozenset(names[atom] for atom in true_atoms(letter) if atom in names)
        for letter in letters
    }
    steps = {on for letter, on in active.items() if letter not in skipped}
    if alike := [letter for letter in skipped if active[letter] in steps]:
        inputs += ("is skipped",)
        active |= dict.fromkeys(alike, frozenset(inputs[-1:]))
    return Grounding(inputs, active, one_hot=False)


def network_of(cascade: Decomposition, grounding: Grounding) -> Model:
    # A model has at least one neuron, even if it has nothing to remember.
    names = [f"x{i + 1}" for i in range(max(cascade.flip_flops, 1))]
    readout, output = _readout(cascade, names)
    points = {False: (Fraction(0), Fraction(0)), True: (Fraction(1), Fraction(1))}
    return Model(
        inputs=grounding.inputs,
        alphabet={
            letter: tuple(points[name in active] for name in grounding.inputs)
            for letter, active in grounding.active.items()
        },
        state={x: Fraction(1 if cascade.codes[0] >> i & 1 else -1) for i, x in enumerate(names)},
        step=_step(cascade, grounding, names),
        readout=readout,
        output=output,
    )


def _step(cascade: Decomposition, grounding: Grounding, names: list[str]) -> tuple[Unit, ...]:
    """The truth table has a block of rows for each input vector, with a row for each state."""
    codes = cascade.codes
    blocks = {grounding.active[a]: i for i, a in enumerate(cascade.machine.letters)}
    after = [codes[row[column]] for column in blocks.values() for row in cascade.next]
    olds, news = (transposed(rows, len(names)) for rows in (codes * len(blocks), after))
    every, block = (1 << len(after)) - 1, (1 << len(codes)) - 1
    signals = {
        name: sum(block << i * len(codes) for i, active in enumerate(blocks) if name in active)
        for name in grounding.inputs
    }
    layer, one_hot = _Layer("", grounding), grounding.inputs if grounding.one_hot else ()
    for x, old, new in zip(names, olds, news, strict=True):
        sets = layer.any_of(cover(new & ~old, every & ~new, signals, one_hot))
        resets = layer.any_of(cover(old & ~new, new, signals, one_hot))
        writes = {source: WRITE * (sets[source] - resets[source]) for source in (*sets, *resets)}
        layer.add(f"{x}'", "tanh", {x: WEIGHT, **writes})
        signals |= {x: old, f"{x}'": new}
    return tuple(layer.units.values())


def _readout(cascade: Decomposition, names: list[str]) -> tuple[tuple[Unit, ...], Output]:
    signals = dict(zip(names, transposed(cascade.codes, len(names)), strict=True))
    rows: dict[str, int] = {}
    for c, q in enumerate(cascade.images):
        if isinstance(label := cascade.machine.output[q], str):
            rows[label] = rows.get(label, 0) | 1 << c
    if len(rows) < 2:
        return (), Thresholds(names[0], (), tuple(rows) or ("0",))
    labelled = sum(rows.values())
    covers = {label: cover(rows[label], labelled ^ rows[label], signals) for label in sorted(rows)}
    # The label that would take most gates needs none: it is given when no other is.
    default = max(covers, key=lambda label: sum(len(literals) + 1 for literals in covers[label]))
    layer = _Layer("output ", Grounding((), {}, one_hot=False))
    output: Output
    if len(covers) == 2:
        (other,) = covers.keys() - {default}
        match covers[other]:
            case [((x, on),)]:
                labels = (default, other) if on else (other, default)
                output = Thresholds(x, (Fraction(0),), labels)
            case conjunctions:
                value = layer.add("output value", "linear", layer.any_of(conjunctions))
                output = Thresholds(value, (_HALF,), (default, other))
    else:
        sums: dict[str, Sum] = {
            label: {BIAS: _HALF} if label == default else layer.any_of(conjunctions)
            for label, conjunctions in covers.items()
        }
        output = Argmax({a: layer.add(f"label {a}", "linear", sums[a]) for a in sums})
    return tuple(layer.units.values()), output


class _Layer:
    """Units in an order of evaluation. Each is made once, when it is first needed."""

    def __init__(self, prefix: str, grounding: Grounding) -> None:
        self.prefix, self.grounding, self.inputs = prefix, grounding, set(grounding.inputs)
        self.units: dict[str, Unit] = {}
        self.gates: dict[Conjunction, str] = {}

    def add(self, name: str, activation: Activation, terms: Sum) -> str:
        if name not in self.units:
            self.units[name] = unit_of(name, activation, terms)
        return name

    def any_of(self, conjunctions: Iterable[Conjunction]) -> Counter[str]:
        """A sum that is at least 1 if one of them holds, and otherwise exactly 0."""
        total: Counter[str] = Counter()
        for conjunction in conjunctions:
            total.update(self._all_of(conjunction))
        return total

    def _all_of(self, conjunction: Conjunction) -> dict[str, int]:
        on_inputs = {name: on for name, on in conjunction if name in self.inputs}
        on_state = [(x, on) for x, on in conjunction if x not in self.inputs]
        terms = self._letter_test(on_inputs)
        if not on_state and (self.grounding.one_hot or len(on_inputs) < 2):
            return terms
        if len(conjunction) == 1:
            return {self._side(*on_state[0]): 2}
        if conjunction not in self.gates:
            terms |= {self._side(x, not on): -2 for x, on in on_state}
            name = f"{self.prefix}gate {len(self.gates) + 1}"
            self.gates[conjunction] = self.add(name, "relu", terms)
        return {self.gates[conjunction]: 1}

    def _letter_test(self, wanted: dict[str, bool]) -> dict[str, int]:
        """1 minus the number of inputs that are not as wanted."""
        if self.grounding.one_hot and wanted:
            # The one-hot inputs are wanted off, and they add up to 1.
            return {name: 1 for name in self.grounding.inputs if name not in wanted}
        weights = {name: 1 if on else -1 for name, on in wanted.items()}
        return {BIAS: 1 - sum(wanted.values()), **weights}

    def _side(self, x: str, on: bool) -> str:
        name = f"{self.prefix}{x} {'on' if on else 'off'}"
        return self.add(name, "relu", {x: 1 if on else -1})


def certificate_of(
    cascade: Decomposition, model: Model, conditions: Conditions, identity: str | None
) -> Certificate:
    """One box for each state of the decomposition; the `cascade` if there is an identity."""
    boxes = tuple(
        Box(label, bounds, tuple(row))
        for label, bounds, row in zip(
            cascade.images, _boxes(cascade.codes, model, ON), cascade.next, strict=True
        )
    )
    return Certificate(
        model=model,
        automaton=cascade.machine,
        conditions=conditions,
        precision=PRECISION,
        coordinates=model.coordinates,
        evidence=BoxInvariant(0, boxes),
        cascade=None if identity is None else _tables(cascade, model, identity),
    )


def _boxes(codes: Sequence[int], model: Model, on: Interval) -> list[Bounds]:
    sides = ends_of((-on[1], -on[0])), ends_of(on)
    return [tuple(sides[code >> i & 1] for i in range(len(model.state))) for code in codes]


def _tables(cascade: Decomposition, model: Model, identity: str) -> Cascade:
    """The states that the identity fixes: all of them, unless the flip-flops follow a formula."""
    letters, column = cascade.machine.letters, cascade.machine.column(identity)
    limits, delays = [], []
    for c in range(len(cascade.codes)):
        steps = 0
        while cascade.next[c][column] != c:
            c, steps = cascade.next[c][column], steps + 1
        limits.append(c)
        delays.append(steps)
    fixed = dict(explore(limits[:1], lambda c: (limits[target] for target in cascade.next[c])))
    codes = [cascade.codes[c] for c in fixed]
    states = tuple(
        CascadeState(
            digits=tuple(3 if code >> i & 1 else 1 for i in range(len(model.state))),
            trap=trap,
            fixpoint=fixpoint,
            next=dict(zip(letters, fixed[c], strict=True)),
            settle={a: delays[d] for a, d in zip(letters, cascade.next[c], strict=True)},
            maps_to=cascade.images[c],
        )
        for c, code, trap, fixpoint in zip(
            fixed, codes, _boxes(codes, model, _TRAP), _boxes(codes, model, _FIXPOINT), strict=True
        )
    )
    pivots = dict.fromkeys(model.coordinates, _PIVOT)
    return Cascade(identity, model.coordinates, pivots, delays[0], states)
