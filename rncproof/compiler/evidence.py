"""The certificate of a compiled network, read off its decomposition without any search."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from rncproof.certificate.write import certificate_text
from rncproof.compiler.decomposition import Decomposition
from rncproof.compiler.neurons import ON
from rncproof.exact import format_number
from rncproof.network.model import Interval, Model
from rncproof.prover.task import Options

_PRECISION = 32
# For the weight 4: p₊ = √3/2, and without noise a flip-flop is within 1 − tanh 3.996 of ±1.
_PIVOT = ("0.866025403784438", "0.866025403784439")
_TRAP = (Fraction(7, 8), Fraction(1))
_FIXPOINT = (Fraction(999, 1000), Fraction(1))


def certificate_of(cascade: Decomposition, model: Model, options: Options) -> str:
    """One box for each state of the decomposition; the `cascade` if there is an identity."""
    boxes = [
        {"label": label, "bounds": bounds, "next": row}
        for label, bounds, row in zip(
            cascade.images, _boxes(cascade.codes, model, ON), cascade.next, strict=True
        )
    ]
    evidence: dict[str, Any] = {"invariant": {"kind": "boxes", "start": 0, "boxes": boxes}}
    if options.identity is not None:
        tables = _tables(cascade, model, options.identity)
        evidence = {"identity": options.identity, **evidence, "cascade": tables}
    return certificate_text(model, cascade.machine, options, _PRECISION, **evidence)


def _boxes(codes: Sequence[int], model: Model, on: Interval) -> list[list[list[str]]]:
    sides = [format_number(-end) for end in reversed(on)], [format_number(end) for end in on]
    return [[sides[code >> i & 1] for i in range(len(model.state))] for code in codes]


def _tables(cascade: Decomposition, model: Model, identity: str) -> dict[str, Any]:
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
    states = [
        {
            "digits": [3 if code >> i & 1 else 1 for i in range(len(model.state))],
            "trap": trap,
            "fixpoint": fixpoint,
            "next": {a: number[limits[d]] for a, d in zip(letters, cascade.next[c], strict=True)},
            "settle": {a: delays[d] for a, d in zip(letters, cascade.next[c], strict=True)},
            "maps_to": cascade.images[c],
        }
        for c, code, trap, fixpoint in zip(
            fixed, codes, _boxes(codes, model, _TRAP), _boxes(codes, model, _FIXPOINT), strict=True
        )
    ]
    return {
        "order": list(model.coordinates),
        "pivots": dict.fromkeys(model.coordinates, _PIVOT),
        "settle": delays[0],
        "states": states,
    }
