"""A checked certificate as one HTML page, which loads nothing and runs nothing."""

from collections.abc import Iterator
from typing import assert_never
from xml.etree.ElementTree import Element

from rncproof.certificate.boxes import BoxInvariant
from rncproof.certificate.carried import CarriedInvariant
from rncproof.certificate.causes import Cause
from rncproof.certificate.contents import Certificate
from rncproof.certificate.refutations import Counterexample, WordPair
from rncproof.certificate.wires import WireInvariant
from rncproof.checker import Theorem
from rncproof.report.markup import as_html, clipped, code, element, note
from rncproof.report.page.automaton import automaton_section
from rncproof.report.page.cascade import cascade_sections
from rncproof.report.page.invariant import invariant_section
from rncproof.report.page.refutation import refutation_sections
from rncproof.report.page.signals import tie_sections
from rncproof.report.page.style import SCOPE, STYLE
from rncproof.report.page.summary import summary
from rncproof.report.theorem import qualified

_PAGE_STYLE = f"body{{margin:0}}.{SCOPE}{{margin:16px auto 40px}}"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def certificate_page(
    certificate: Certificate, theorem: Theorem, name: str, digest: str, cause: Cause | None
) -> str:
    """`theorem` is what the checker made of the file, which has this name and SHA-256."""
    verdict = qualified(theorem.verdict, theorem.max_length)
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", f"{verdict.capitalize()}: {clipped(name, 100)}"),
        element("style", STYLE, _PAGE_STYLE),
    )
    exemption = " --ignore-empty" if theorem.ignore_empty else ""
    if theorem.max_length is not None:
        exemption += f" --max-length {theorem.max_length}"
    footer = element(
        "footer",
        note(
            "The certificate was checked before this page was written, but only the certificate "
            "is evidence. To check it, and that it is about your network and specification, run ",
            code(f"rncproof check CERT --model MODEL --spec SPEC{exemption}", 120),
            ".",
        ),
        note("SHA-256 of the certificate: ", code(digest, 64)),
    )
    main = element("main", *_sections(certificate, theorem, name, cause), footer, class_=SCOPE)
    return "<!DOCTYPE html>\n" + as_html(element("html", head, element("body", main), lang="en"))


def _sections(
    certificate: Certificate, theorem: Theorem, name: str, cause: Cause | None
) -> Iterator[Element]:
    yield summary(theorem, certificate.model, name)
    automaton = [] if certificate.automaton is None else [automaton_section(certificate.automaton)]
    match certificate.evidence:
        case BoxInvariant() | CarriedInvariant() as invariant:
            yield from automaton
            yield invariant_section(invariant, certificate.coordinates, theorem)
            yield from cascade_sections(certificate)
        case Counterexample() | WordPair() as refutation:
            yield from refutation_sections(certificate, refutation, theorem, cause)
            yield from automaton
        case WireInvariant() as invariant:
            yield from tie_sections(certificate, invariant)
        case unknown:
            assert_never(unknown)
