"""The circuit of some past-LTL formulas, which is linear in them and in their bounds."""

from collections.abc import Sequence
from typing import assert_never

from rncproof.automata.algebra import listing
from rncproof.automata.circuits.builder import CircuitBuilder
from rncproof.automata.circuits.circuit import Circuit, Literal
from rncproof.automata.formula import Node, Operator
from rncproof.automata.formula.circuit import Gate, circuit_of
from rncproof.automata.letters import UnknownLettersError
from rncproof.errors import InputError


def formula_circuit(
    formulas: Sequence[Node],
    names: Sequence[str] | None = None,
    signals: Sequence[str] | None = None,
    source: str = "formula",
) -> Circuit:
    """An output for each formula. `signals` defaults to the atoms, in the order of first use."""
    try:
        unrolled = circuit_of(formulas)
        builder = CircuitBuilder(unrolled.atoms if signals is None else signals)
        if missing := [atom for atom in unrolled.atoms if atom not in builder.signals]:
            message = f"{source}: the signals, {listing(list(builder.signals))}, lack "
            raise UnknownLettersError(message + listing(missing), missing)
        values: list[Literal] = []
        for gate in unrolled.gates:
            values.append(_literal(builder, gate, [values[i] for i in gate.operands]))
        starts = zip(unrolled.outputs, unrolled.on_empty_trace, strict=True)
        return builder.circuit([builder.output(values[i], start) for i, start in starts], names)
    except UnknownLettersError:
        raise
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _literal(builder: CircuitBuilder, gate: Gate, given: Sequence[Literal]) -> Literal:
    """The operators that start true are the duals of those that start false."""
    match gate.operator:
        case Operator.ATOM:
            return builder.signals[gate.name]
        case Operator.AND | Operator.TRUE:
            return builder.all_of(given)
        case Operator.OR | Operator.FALSE:
            return builder.any_of(given)
        case Operator.NOT:
            return -given[0]
        case Operator.IFF:
            return builder.any_of([builder.all_of(given), -builder.any_of(given)])
        case Operator.YESTERDAY:
            return builder.previous(given[0])
        case Operator.WEAK_YESTERDAY:
            return -builder.previous(-given[0])
        case Operator.ONCE:
            return builder.since(builder.true, given[0])
        case Operator.HISTORICALLY:
            return -builder.since(builder.true, -given[0])
        case Operator.SINCE:
            return builder.since(given[0], given[1])
        case Operator.RELEASE:
            return -builder.since(-given[0], -given[1])
        case unknown:
            assert_never(unknown)
