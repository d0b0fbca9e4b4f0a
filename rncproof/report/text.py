"""A checked certificate as text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import assert_never

from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.automata.traces import ErrorTrace
from rncproof.certificate.evidence import (
    Counterexample,
    Invariant,
    WireInvariant,
    WordPair,
)
from rncproof.certificate.file import Certificate
from rncproof.checker import Theorem
from rncproof.network.structure import structure
from rncproof.report.cascade import cascade_sections
from rncproof.report.layout import allowed_text, count, paragraph, table
from rncproof.report.signals import rule_sections, wire_sections
from rncproof.report.theorem import theorem_text
from rncproof.words import Group, Power, Word, format_word, length


def certificate_report(certificate: Certificate, theorem: Theorem, trace: ErrorTrace | None) -> str:
    """`theorem` is what the checker made of the certificate."""
    return "\n\n".join(_sections(certificate, theorem, trace))


def _sections(
    certificate: Certificate, theorem: Theorem, trace: ErrorTrace | None
) -> Iterator[str]:
    yield theorem_text(theorem)
    automaton = [] if certificate.automaton is None else [_automaton(certificate.automaton)]
    match certificate.evidence:
        case Invariant():
            yield from automaton
            yield from _cascade(certificate)
        case Counterexample() | WordPair() as refutation:
            yield _words(certificate_words(certificate, refutation), theorem)
            if trace is not None:
                header, *rows = trace.rows()
                yield paragraph("Trace", [*table(header, rows), trace.ending])
            yield from automaton
            yield from rule_sections(certificate, theorem)
        case WireInvariant() as invariant:
            yield from wire_sections(certificate, invariant)
        case unknown:
            assert_never(unknown)


def _cascade(certificate: Certificate) -> Iterator[str]:
    network, cascade = structure(certificate.model), certificate.cascade
    if cascade is None or certificate.automaton is None:
        why = "." if network.order else f": the network is no cascade, since {network.reason}."
        yield paragraph(f"The proof needs no cascade, and has none{why}", [])
    else:
        letters = certificate.automaton.letters
        yield from cascade_sections(cascade, certificate.coordinates, network, letters)


def _words(words: Sequence[Word], theorem: Theorem) -> str:
    rows = (
        [
            f"{length(word):,}",
            "(no output)" if label is None else label,
            format_word(word) or "(empty)",
        ]
        for word, label in zip(words, theorem.outputs, strict=True)
    )
    head = "Counterexample" if len(words) == 1 else "Counterexamples"
    return paragraph(head, table(["letters", "network", "word"], rows))


def machine_rows(machine: Machine) -> list[list[str]]:
    """A heading, and a row for each state."""
    rows = [["state", "name", "allows", "goes on from", "reads"]]
    for q, allowed in enumerate(machine.output):
        cases = (
            ("" if label is None else f"{label}: ") + " ".join(f"q{state}" for state in states)
            for label, states in machine.cases(q)
        )
        reads = (f"{machine.letters[i]} → q{target}" for i, target in machine.offers(q))
        name = machine.names[q] if machine.names else ""
        allows = "(any)" if allowed is None else allowed_text(allowed)
        rows.append([f"q{q}", name, allows, "; ".join(cases), ", ".join(reads)])
    return rows


def _automaton(machine: Moore | Machine) -> str:
    if isinstance(machine, Machine):
        header, *body = machine_rows(machine)
        head = f"Machine: {count(machine.size, 'state')}, starting in q{machine.initial}"
        return paragraph(head, table(header, body))
    rows = (
        [
            f"q{state}",
            "(any)" if label is None else allowed_text(label),
            *(f"q{target}" for target in targets),
        ]
        for state, (label, targets) in enumerate(zip(machine.output, machine.next, strict=True))
    )
    return paragraph(
        f"Automaton: {count(machine.size, 'state')}, starting in q{machine.initial}",
        table(["state", "output", *machine.letters], rows),
    )


def certificate_words(
    certificate: Certificate, refutation: Counterexample | WordPair
) -> list[Word]:
    """A certificate's noise follows its own `coordinates`, and a run's those of the model."""
    places = [certificate.coordinates.index(name) for name in certificate.model.coordinates]

    def reordered(item: Power | Group) -> Power | Group:
        if isinstance(item, Group):
            return Group(tuple(map(reordered, item.word)), item.count)
        return replace(item, noise=item.noise and tuple(item.noise[i] for i in places))

    return [tuple(map(reordered, word)) for word in refutation.words]
