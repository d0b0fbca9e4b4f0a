"""Results as Jupyter shows them: fragments without ids, whose styles apply only to themselves."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from rncproof.automata.moore import Moore
from rncproof.certificate.outcome import Outcome
from rncproof.certificate.read import parse_certificate
from rncproof.certificate.refutations import Counterexample, WordPair
from rncproof.report.diagram.svg import diagram
from rncproof.report.drawing import scrolling
from rncproof.report.markup import as_html, as_xml, clipped, element, folded
from rncproof.report.page.refutation import refutation_sections
from rncproof.report.page.style import SCOPE, STYLE
from rncproof.report.page.summary import SENTENCE, assumptions_box, badge
from rncproof.report.verdict import outcome_lines

_OPEN_NEURONS = 8


def automaton_svg(machine: Moore) -> str:
    """A whole SVG document, which can also stand inside a page."""
    return as_xml(diagram(machine))


def outcome_html(outcome: Outcome, assumptions: Sequence[str]) -> str:
    """What `certify` says, with the automaton of a proof or the run of a counterexample."""
    head, *details = (clipped(line, SENTENCE) for line in outcome_lines(outcome))
    card = element(
        "div",
        element("style", STYLE),
        element("p", badge(outcome.verdict), " ", head, class_="claim"),
        *(element("p", line) for line in details),
        assumptions_box(assumptions),
        *_pictures(outcome),
        class_=SCOPE,
    )
    return as_html(card)


def _pictures(outcome: Outcome) -> Iterator[Element]:
    if outcome.verdict == "proved" and outcome.automaton is not None:
        yield scrolling(diagram(outcome.automaton))
    elif outcome.verdict == "refuted" and outcome.certificate and outcome.theorem:
        certificate = parse_certificate(outcome.certificate)
        assert isinstance(certificate.evidence, Counterexample | WordPair)
        yield folded(
            "The neurons along the word",
            *refutation_sections(certificate, certificate.evidence, outcome.theorem),
            shown=len(certificate.model.state) <= _OPEN_NEURONS,
        )
