"""A checked certificate as text."""

from collections.abc import Iterator, Sequence
from typing import assert_never

from rncproof.automata.moore import Moore
from rncproof.certificate.boxes import BoxInvariant
from rncproof.certificate.carried import CarriedInvariant
from rncproof.certificate.contents import Certificate
from rncproof.certificate.refutations import Counterexample, WordPair
from rncproof.certificate.wires import WireInvariant
from rncproof.checker import Theorem
from rncproof.network.structure import structure
from rncproof.report.cascade import cascade_sections
from rncproof.report.layout import count, paragraph, table
from rncproof.report.signals import rule_sections, wire_sections
from rncproof.report.theorem import theorem_text
from rncproof.report.words import certificate_words
from rncproof.words import Word, format_word, length


def certificate_report(certificate: Certificate, theorem: Theorem) -> str:
    """`theorem` is what the checker made of the certificate."""
    return "\n\n".join(_sections(certificate, theorem))


def _sections(certificate: Certificate, theorem: Theorem) -> Iterator[str]:
    yield theorem_text(theorem)
    automaton = [] if certificate.automaton is None else [_automaton(certificate.automaton)]
    match certificate.evidence:
        case BoxInvariant() | CarriedInvariant():
            yield from automaton
            yield from _cascade(certificate)
        case Counterexample() | WordPair() as refutation:
            yield _words(certificate_words(certificate, refutation), theorem)
            yield from automaton
            yield from rule_sections(certificate, theorem)
        case WireInvariant() as invariant:
            yield from wire_sections(certificate, invariant)
        case unknown:
            assert_never(unknown)


def _cascade(certificate: Certificate) -> Iterator[str]:
    network, cascade = structure(certificate.model), certificate.cascade
    if cascade is None or certificate.automaton is None:
        why = "." if network.is_rnc_plus else f": the network is no RNC₊, since {network.reason}."
        yield paragraph(f"The proof needs no cascade, and has none{why}", [])
    else:
        letters = certificate.automaton.letters
        yield from cascade_sections(cascade, certificate.coordinates, network.weights, letters)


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


def _automaton(machine: Moore) -> str:
    rows = (
        [f"q{state}", "(any)" if label is None else label, *(f"q{target}" for target in targets)]
        for state, (label, targets) in enumerate(zip(machine.output, machine.next, strict=True))
    )
    return paragraph(
        f"Automaton: {count(machine.size, 'state')}, starting in q{machine.initial}",
        table(["state", "output", *machine.letters], rows),
    )
