"""The top of the page: what is now known, and what is not."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from rncproof.checker import Theorem
from rncproof.network.model import Model
from rncproof.report.layout import count
from rncproof.report.markup import MAX_ROWS, clipped, element, note
from rncproof.report.theorem import claim, qualified, rounded_down

SENTENCE = 600


def summary(theorem: Theorem, model: Model, name: str) -> Element:
    tiles = (
        element("div", element("b", value), f" {what}") for value, what in _figures(theorem, model)
    )
    return element(
        "header",
        note(badge(theorem.verdict, theorem.max_length), " ", clipped(name, 100)),
        element("h1", _headline(theorem)),
        *(element("p", clipped(line, SENTENCE), class_="claim") for line in claim(theorem)),
        element("div", *tiles, class_="figures"),
        assumptions_box(theorem.assumptions),
        note(" ".join(_scope(theorem, model))),
    )


def badge(verdict: str, max_length: int | None = None) -> Element:
    """Only a proof for all lengths is green."""
    kind = verdict if max_length is None else "bounded"
    return element("span", qualified(verdict, max_length).upper(), class_=f"badge {kind}")


def assumptions_box(assumptions: Sequence[str]) -> Element | None:
    if not assumptions:
        return None
    lines = [clipped(sentence, SENTENCE) for sentence in assumptions[:MAX_ROWS]]
    if len(assumptions) > MAX_ROWS:
        lines.append(f"… and {len(assumptions) - MAX_ROWS:,} more, which the text report lists.")
    return element(
        "div",
        element("p", element("b", "Assumed about the model, and not checked")),
        element("ul", *(element("li", line) for line in lines)),
        class_="caution",
    )


def _headline(theorem: Theorem) -> str:
    if theorem.verdict == "refuted":
        if theorem.same_letters:
            return "The network has two answers on one word"
        if theorem.expected is None:
            # The two runs may differ in their inputs or noise too, so the letter is not blamed.
            letter = clipped(theorem.identity or "")
            return f"The network follows no automaton in which “{letter}” changes nothing"
        return f"The network disagrees with the {'automaton' if theorem.states else 'rules'}"
    if theorem.latches is not None:
        return "The network agrees with the rules on every word"
    if theorem.labelled == "none":
        return "The automaton asks nothing of the network"
    words = "non-empty word" if theorem.ignore_empty else "word"
    if theorem.max_length is not None:
        words += f" of at most {count(theorem.max_length, 'letter')}"
    which = " that it labels" if theorem.labelled == "some" else ""
    return f"The network agrees with the automaton on every {words}{which}"


def _figures(theorem: Theorem, model: Model) -> Iterator[tuple[str, str]]:
    for size, one, many in (
        (len(model.state), "neuron", "neurons"),
        (len(model.gates) or None, "gate product", "gate products"),
        (len(model.letters), "letter", "letters")
        if model.signals is None
        else (len(model.signals), "signal", "signals"),
        (theorem.rules, "rule", "rules"),
        (theorem.states, "automaton state", "automaton states"),
        (theorem.cascade_states, "cascade state", "cascade states"),
        (theorem.boxes, "box", "boxes"),
    ):
        if size is not None:
            yield f"{size:,}", one if size == 1 else many
    if theorem.margin is not None:
        yield f"≥ {rounded_down(theorem.margin)}", "output margin"


def _scope(theorem: Theorem, model: Model) -> Iterator[str]:
    if model.prefix or model.suffix:
        ends = [end for end, fed in (("before", model.prefix), ("after", model.suffix)) if fed]
        yield f"The model feeds fixed inputs {' and '.join(ends)} each word."
    if theorem.verdict == "refuted":
        return
    if theorem.margin is not None:
        words = "However long the word" if theorem.max_length is None else "On these words"
        yield f"{words}, the output stays at least the margin away from a threshold or a tie."
    if model.signals is None and any(a < b for box in model.alphabet.values() for a, b in box):
        yield "The proof holds for every input within each letter’s intervals."
    gaps = [
        gap
        for gap, covered in (
            ("longer words", theorem.max_length is None),
            ("the empty word", not theorem.ignore_empty),
            ("float32 rounding", theorem.float32),
            ("noise on the states", theorem.noise),
        )
        if not covered
    ]
    if gaps:
        yield f"Not covered: {', '.join(gaps)}."
