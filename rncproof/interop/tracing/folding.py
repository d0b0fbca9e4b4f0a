"""Proposing a recurrent cell, from the last step of a trace. `verification.py` then tests it."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from rncproof.interop.network import ImportedNetwork, exact, input_names, unsupported
from rncproof.interop.tracing.merging import Form, Merger, as_units
from rncproof.interop.tracing.naming import with_gate_names
from rncproof.interop.tracing.nodes import Node, ancestors
from rncproof.interop.tracing.shapes import twins
from rncproof.interop.tracing.trace import NoCellError, Trace, WrongShapeError
from rncproof.network.model import AnyUnit

__all__ = ["NoCellError", "WrongShapeError", "fold"]


def fold(trace: Trace) -> ImportedNetwork:
    nodes, last = trace.circuit.nodes, trace.circuit.length - 1
    outputs, final = trace.outputs(last)
    updates = _updates(nodes, outputs, last)
    state_names = _numbered("x", sorted(updates.values()))
    inputs = input_names(trace.input_count)
    start = _start(nodes, updates, last)
    readout, output_names = _readout(nodes, outputs, state_names, last)
    network = ImportedNetwork(
        inputs=inputs,
        state={name: start.get(i, Fraction(0)) for i, name in state_names.items()},
        step=_step(nodes, updates, state_names, inputs),
        readout=readout,
        outputs=output_names,
        final=final,
        embedding=trace.circuit.embedding,
    )
    return with_gate_names(network)


def _updates(nodes: Sequence[Node], outputs: Sequence[int], last: int) -> dict[int, int]:
    """For each value that the last step takes from the one before, the node of its next value."""
    next_value = twins(nodes, last)
    updates: dict[int, int] = {}
    # The last step's units that read only the old state, and so bear its time.
    early: set[int] = set()
    while True:
        roots = [*outputs, *updates.values()]
        step = ancestors(nodes, roots, lambda i: nodes[i].time == last or i in early)
        sources = {id(nodes[i].sources): nodes[i].sources for i in step}.values()
        read = {i for i in set().union(*sources) if 0 <= nodes[i].time < last}
        if not read:
            raise unsupported("an output that does not read the recurrent state")
        if read <= updates.keys() | early:
            return updates
        for index in read - updates.keys() - early:
            node = nodes[index]
            if node.time != last - 1 or node.kind == "input":
                raise unsupported("reading earlier steps, as pooling or a reverse layer does,")
            if index in next_value:
                updates[index] = next_value[index]
            elif all(
                nodes[i].time in (-1, last - 1) and nodes[i].kind != "input" for i in node.sources
            ):
                early.add(index)
            else:
                raise NoCellError("does not use the same weights for every letter of a word")


def _start(nodes: Sequence[Node], updates: Mapping[int, int], last: int) -> dict[int, Fraction]:
    """Follows the state back, step by step, to constants. A zero may have been multiplied out."""
    values = {update: carried for carried, update in updates.items()}
    for _ in range(last):
        pending, seen, values = [*values.items()], set(), {}
        while pending:
            late, early = pending.pop()
            ours, theirs = nodes[late], nodes[early]
            pair = id(ours.sources), id(theirs.sources)
            if late in updates:
                values.setdefault(updates[late], early)
            elif pair not in seen and (ours.kind, ours.row) == (theirs.kind, theirs.row):
                seen.add(pair)
                pending += zip(ours.sources, theirs.sources, strict=True)
    return {i: exact(nodes[j].value) for i, j in values.items() if nodes[j].kind == "constant"}


def _step(
    nodes: Sequence[Node],
    updates: Mapping[int, int],
    state_names: Mapping[int, str],
    inputs: Sequence[str],
) -> tuple[AnyUnit, ...]:
    reached = ancestors(nodes, state_names, lambda i: i not in updates)
    names = {i: inputs[int(nodes[i].value)] for i in reached if nodes[i].kind == "input"}
    names |= {before: state_names[after] for before, after in updates.items()}
    merger = Merger(nodes, given=names.keys(), kept=state_names)
    forms = merger.forms([i for i in reached if i not in names], state_names)
    names |= {i: name + "'" for i, name in state_names.items()}
    if any(form.is_gate for form in forms.values()):
        # A mask of ones makes each new state a copy of the unit that matters.
        for index in state_names:
            if (original := _copied(forms[index])) in forms and original not in names:
                names[original] = names[index]
                del forms[index]
    return _units(forms, names | _numbered("f", [i for i in forms if i not in names]))


def _readout(
    nodes: Sequence[Node], outputs: Sequence[int], state_names: Mapping[int, str], last: int
) -> tuple[tuple[AnyUnit, ...], tuple[str, ...]]:
    reached = ancestors(nodes, outputs, lambda i: i not in state_names)
    if any(nodes[i].kind in ("input", "token") or 0 <= nodes[i].time < last for i in reached):
        raise unsupported("an output that reads anything but the last state, such as a pooling,")
    forms = Merger(nodes, given=state_names, kept=()).forms(reached, outputs)
    names = {**state_names, **_numbered("y", [i for i in dict.fromkeys(outputs) if i in forms])}
    names |= _numbered("r", [i for i in forms if i not in names])
    return _units(forms, names), tuple(names[i] for i in outputs)


def _copied(form: Form) -> int | None:
    is_copy = form.kind == "linear" and [w for w in form.weights if w] == [1]
    return form.read[0] if is_copy and not any(form.biases) else None


def _units(forms: Mapping[int, Form], names: Mapping[int, str]) -> tuple[AnyUnit, ...]:
    return tuple(unit for i, form in forms.items() for unit in as_units(i, form, names))


def _numbered(prefix: str, indices: Iterable[int]) -> dict[int, str]:
    return {index: f"{prefix}{n}" for n, index in enumerate(indices, start=1)}
