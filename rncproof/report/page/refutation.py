"""A refutation: each word, the neurons along it, and the step where it goes wrong."""

import math
from collections.abc import Iterator, Mapping
from typing import assert_never
from xml.etree.ElementTree import Element

from rncproof.certificate.contents import Certificate
from rncproof.certificate.refutations import Counterexample, WordPair
from rncproof.checker import Theorem
from rncproof.network.structure import structure
from rncproof.report.drawing import scrolling
from rncproof.report.layout import count
from rncproof.report.markup import Content, clipped, code, element, note, section
from rncproof.report.timeline import MAX_CURVES, Window, timeline
from rncproof.report.trace import Trace, against_automaton, against_itself
from rncproof.report.words import certificate_words
from rncproof.words import format_word

_WORD = 1200
_LEGIBLE, _CLOSE_UP = 150, 40


def refutation_sections(
    certificate: Certificate, refutation: Counterexample | WordPair, theorem: Theorem
) -> Iterator[Element]:
    model, exempt = certificate.model, theorem.ignore_empty
    network = structure(model)
    pivots = {
        name: math.sqrt(1 - 1 / w) if network.is_rnc_plus and w > 1 else None
        for name, w in network.weights.items()
    }
    words = certificate_words(certificate, refutation)
    titles = ["The counterexample"] if len(words) == 1 else ["The first word", "The second word"]
    for title, word, output in zip(titles, words, theorem.outputs, strict=True):
        match refutation:
            case Counterexample():
                assert certificate.automaton is not None, "the checker has compared with it"
                trace = against_automaton(model, word, output, certificate.automaton, exempt)
                reference = "automaton"
            case WordPair(identity=identity):
                trace = against_itself(model, word, output, identity, exempt)
                reference = f"without {clipped(identity, 5)}"
            case unknown:
                assert_never(unknown)
        text = format_word(word)
        yield section(
            title,
            element("p", code(text, _WORD) if word else "the empty word", class_="word"),
            note("The word is shortened here; the text report has it all.")
            if len(text) > _WORD
            else None,
            element("p", *_story(trace, output, theorem)),
            *_pictures(trace, pivots, reference),
        )


def _says(output: str | None) -> list[Content]:
    return ["has no output (an exact tie)"] if output is None else ["says ", code(output)]


def _story(trace: Trace, output: str | None, theorem: Theorem) -> Iterator[Content]:
    yield f"After {count(trace.length, 'letter')} the network "
    yield from _says(output)
    if theorem.expected is not None:
        yield from (", and the automaton ", *_says(theorem.expected))
    if (k := trace.wrong) is not None:
        if k < trace.length:
            yield from (f". Already at step {k:,} it ", *_says(trace.given[k]))
        if theorem.expected is None:
            yield from (", but with every ", code(theorem.identity or ""), " left out it ")
            yield from _says(trace.wanted[k])
        elif k < trace.length:
            yield from (", where the automaton ", *_says(trace.wanted[k]))
    yield "."


def _pictures(
    trace: Trace, pivots: Mapping[str, float | None], reference: str
) -> Iterator[Element]:
    steps = len(trace.letters)
    if not trace.faithful:
        text = (
            "Floating point does not follow the exact run on this word, so take the curves as a "
            "sketch. The final output and any marked step are exact."
        )
        yield element("div", element("p", text), class_="caution")
    yield scrolling(timeline(trace, Window(0, steps), pivots, reference))
    remarks = ["The curves are computed in floating point."]
    if trace.wrong is not None:
        remarks.append("The marked step is confirmed in exact arithmetic.")
    if any(pivots.values()):
        remarks.append(
            "Blue bands lie beyond a neuron’s pivots. A neuron that drifts from one to the other "
            "loses the digit that it held."
        )
    if steps < trace.length:
        remarks.append(f"Only the first {steps:,} letters are drawn.")
    if len(pivots) > MAX_CURVES:
        remarks.append(f"Only the first {MAX_CURVES} of {len(pivots):,} neurons are drawn.")
    yield note(" ".join(remarks))
    if trace.wrong is not None and steps > _LEGIBLE:
        last = min(max(trace.wrong + _CLOSE_UP // 4, _CLOSE_UP), steps)
        yield element("h3", f"Close up: steps {last - _CLOSE_UP:,} to {last:,}")
        yield scrolling(timeline(trace, Window(last - _CLOSE_UP, last), pivots, reference))
