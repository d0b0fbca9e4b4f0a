"""The certificate of a compiled network, read off its decomposition without any search."""

from collections.abc import Sequence
from fractions import Fraction

from rncproof.certificate.boxes import Box, BoxInvariant
from rncproof.certificate.cascade import Cascade, CascadeState
from rncproof.certificate.contents import Certificate, Conditions
from rncproof.certificate.numerals import Bounds, ends_of
from rncproof.compiler.decomposition import Decomposition
from rncproof.compiler.neurons import ON
from rncproof.network.model import Interval, Model

_PRECISION = 32
# For the weight 4: p₊ = √3/2, and without noise a flip-flop is within 1 − tanh 3.996 of ±1.
_PIVOT = ("0.866025403784438", "0.866025403784439")
_TRAP = (Fraction(7, 8), Fraction(1))
_FIXPOINT = (Fraction(999, 1000), Fraction(1))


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
        precision=_PRECISION,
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
    fixed, number = [limits[0]], {limits[0]: 0}
    for c in fixed:
        for target in cascade.next[c]:
            if limits[target] not in number:
                number[limits[target]] = len(fixed)
                fixed.append(limits[target])
    codes = [cascade.codes[c] for c in fixed]
    states = tuple(
        CascadeState(
            digits=tuple(3 if code >> i & 1 else 1 for i in range(len(model.state))),
            trap=trap,
            fixpoint=fixpoint,
            next={a: number[limits[d]] for a, d in zip(letters, cascade.next[c], strict=True)},
            settle={a: delays[d] for a, d in zip(letters, cascade.next[c], strict=True)},
            maps_to=cascade.images[c],
        )
        for c, code, trap, fixpoint in zip(
            fixed, codes, _boxes(codes, model, _TRAP), _boxes(codes, model, _FIXPOINT), strict=True
        )
    )
    pivots = dict.fromkeys(model.coordinates, _PIVOT)
    return Cascade(identity, model.coordinates, pivots, delays[0], states, trap_first=True)
