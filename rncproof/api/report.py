"""Describing a certificate. Each function checks it first."""

from hashlib import sha256
from pathlib import Path

from rncproof import checker
from rncproof.api.check import CertificateSource, certificate_bytes, rejections_of, require_content
from rncproof.api.outputs import Destination
from rncproof.api.requirements import trace_of
from rncproof.api.sources import name_of, typed
from rncproof.automata.files import format_dot
from rncproof.automata.machine import Machine
from rncproof.automata.moore import Moore
from rncproof.automata.traces import ErrorTrace
from rncproof.certificate.evidence import Counterexample, WordPair
from rncproof.certificate.file import Certificate, parse_certificate
from rncproof.certificate.outcome import Cause
from rncproof.errors import InputError
from rncproof.files import FilePath, decode, is_path, require_writable, write_atomically
from rncproof.report.text import certificate_report, certificate_words
from rncproof.words import length

# Text under one of these names would only look like a broken file.
_NOT_WRITTEN = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".eps", ".ps", ".svgz", ".docx"}


def text_report(certificate: CertificateSource) -> str:
    """The theorem and the tables, or the words, of a certificate."""
    contents, theorem = checked_contents(certificate)
    return certificate_report(contents, theorem, _trace(contents))


def html_report(certificate: CertificateSource) -> str:
    """One self-contained page, with pictures. It summarises what is too large to read."""
    # The pictures need NumPy, which the text report should not wait for.
    from rncproof.report.page.document import certificate_page

    data = certificate_bytes(certificate)
    contents, theorem = checked_contents(certificate, data)
    digest = sha256(data).hexdigest()
    name = Path(name_of(certificate, "certificate")).name
    return certificate_page(
        contents, theorem, name, digest, _cause(contents, theorem), _trace(contents)
    )


@typed
def write_report(certificate: CertificateSource, path: FilePath) -> str:
    """Write the report that the suffix names, and return it.

    `.html` is the page, `.svg` and `.dot` are the automaton, and any other is the text.
    """
    saved = certificate if is_path(certificate) else getattr(certificate, "path", None)
    recorded = [] if saved is None else Destination(saved).recorded_files()
    require_writable(path, inputs=[saved, *recorded])
    suffix = Path(path).suffix.lower()
    if suffix in _NOT_WRITTEN:
        raise InputError(f"{path}: a report cannot be {suffix}; use .html, .svg, .dot or .txt")
    if suffix in (".html", ".htm"):
        report = html_report(certificate)
    elif suffix == ".svg":
        from rncproof.report.notebook import automaton_svg

        report = automaton_svg(_automaton(certificate))
    elif suffix in (".dot", ".gv"):
        report = format_dot(_automaton(certificate)).removesuffix("\n")
    else:
        report = text_report(certificate)
    write_atomically(path, report + "\n")
    return report


def _trace(certificate: Certificate) -> ErrorTrace | None:
    machine, evidence = certificate.automaton, certificate.evidence
    if not isinstance(machine, Machine) or not isinstance(evidence, Counterexample):
        return None
    return trace_of(certificate.model, machine, *certificate_words(certificate, evidence))


def _cause(certificate: Certificate, theorem: checker.Theorem) -> Cause | None:
    """No certificate says why its word is wrong, so the prover's experiment is made again."""
    if not isinstance(certificate.evidence, Counterexample | WordPair) or certificate.circuit:
        return None
    from rncproof.prover.counterexamples.causes import cause_of
    from rncproof.report.timeline import MAX_STEPS

    word = certificate_words(certificate, certificate.evidence)[-1]
    wanted = theorem.outputs[0] if theorem.allowed is None else theorem.allowed
    return cause_of(certificate.model, word, wanted) if length(word) <= MAX_STEPS else None


def _automaton(certificate: CertificateSource) -> Moore:
    contents, _ = checked_contents(certificate)
    if isinstance(contents.automaton, Moore):
        return contents.automaton
    if contents.circuit is not None:
        why = "has a circuit, and no automaton to draw; an .html report shows the rules and neurons"
    elif contents.automaton is None:
        why = "a refutation by two words has no automaton to draw; an .html report shows the words"
    else:
        why = "its machine reads labels, and cannot be drawn as an automaton; use an .html report"
    raise InputError(f"{name_of(certificate, 'certificate')}: {why}")


def checked_contents(
    certificate: CertificateSource, data: bytes | None = None
) -> tuple[Certificate, checker.Theorem]:
    """A report asks no question of its own: it states the claim with whatever that exempts."""
    name = name_of(certificate, "certificate")
    text = decode(certificate_bytes(certificate) if data is None else data, name)
    with rejections_of(name):
        claim = checker.validate(text, use_numpy=True)
    require_content(claim, name)
    return parse_certificate(text, name), claim.theorem
