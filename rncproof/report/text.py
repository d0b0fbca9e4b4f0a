"""A checked certificate as text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import assert_never

from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.automata.traces import ErrorTrace
from rncproof.certificate.evidence import Counterexample, Invariant, WireInvariant, WordPair
from rncproof.certificate.file import Certificate
from rncproof.checker import Theorem
from rncproof.network.structure import structure
from rncproof.report.cascade import cascade_sections
from rncproof.report.layout import Table, allowed_text, count, paragraph, table
from rncproof.report.signals import wire_sections, wrong_rules
from rncproof.report.theorem import theorem_text
from rncproof.words import Group, Power, Word, format_word, length


def certificate_report(certificate: Certificate, theorem: Theorem, trace: ErrorTrace | None) -> str:
    """`theorem` is what the checker made of the certificate."""
    parts = [theorem_text(theorem)]
    automaton = [] if certificate.automaton is None else [_automaton(certificate.automaton)]
    match certificate.evidence:
        case Invariant():
            parts += *automaton, *_cascade(certificate)
        case Counterexample() | WordPair() as refutation:
            parts.append(_words(certificate_words(certificate, refutation), theorem))
            if trace is not None:
                header, *rows = trace.rows()
                parts.append(paragraph("Trace", [*table(header, rows), trace.ending]))
            parts += automaton
            if certificate.circuit is not None:
                wrong = wrong_rules(certificate.circuit, theorem)
                parts.append(paragraph("Rules that the network gets wrong", table(*wrong)))
        case WireInvariant() as invariant:
            parts += wire_sections(certificate, invariant)
        case unknown:
            assert_never(unknown)
    return "\n\n".join(parts)


def _cascade(certificate: Certificate) -> Iterator[str]:
    network, cascade = structure(certificate.model), certificate.cascade
    if cascade is None or certificate.automaton is None:
        why = "." if network.order else f": the network is no cascade, since {network.reason}."
        yield paragraph(f"The proof needs no cascade, and has none{why}", [])
    else:
        letters = certificate.automaton.letters
        yield from cascade_sections(cascade, certificate.coordinates, network, letters)


def _words(words: Sequence[Word], theorem: Theorem) -> str:
    labels = ("(no output)" if label is None else label for label in theorem.outputs)
    rows = (
        [f"{length(word):,}", label, format_word(word) or "(empty)"]
        for word, label in zip(words, labels, strict=True)
    )
    head = "Counterexample" if len(words) == 1 else "Counterexamples"
    return paragraph(head, table(["letters", "network", "word"], rows))


def machine_table(machine: Machine) -> Table:
    rows = []
    for q, allowed in enumerate(machine.output):
        cases = (
            ("" if label is None else f"{label}: ") + " ".join(f"q{state}" for state in states)
            for label, states in machine.cases(q)
        )
        reads = (f"{machine.letters[i]} → q{target}" for i, target in machine.offers(q))
        name = machine.names[q] if machine.names else ""
        rows.append([f"q{q}", name, allowed_text(allowed), "; ".join(cases), ", ".join(reads)])
    return Table(["state", "name", "allows", "goes on from", "reads"], rows)


def _automaton(machine: Moore | Machine) -> str:
    size = f"{count(machine.size, 'state')}, starting in q{machine.initial}"
    if isinstance(machine, Machine):
        return paragraph(f"Machine: {size}", table(*machine_table(machine)))
    rows = (
        [f"q{q}", allowed_text(machine.output[q]), *(f"q{target}" for target in targets)]
        for q, targets in enumerate(machine.next)
    )
    return paragraph(f"Automaton: {size}", table(["state", "output", *machine.letters], rows))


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
