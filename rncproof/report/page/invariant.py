"""Why a proof holds: its boxes, how letters lead between them, and how far it carries them."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from rncproof.automata.machine import Machine
from rncproof.certificate.evidence import OPEN, BoxInvariant, Invariant
from rncproof.certificate.file import Certificate
from rncproof.checker import Theorem
from rncproof.report.layout import count
from rncproof.report.markup import Content, element, grid, note, section
from rncproof.report.page.boxes import legend, projections
from rncproof.report.page.carried import carried_pictures, paths_of

_BAR = 240
# A path is carried on at most 64 times.
_MOST_DEPTHS = 65

_BOXES = "Each box is a set of network states, and belongs to a state of the automaton."
_PLAIN = (
    "Every run enters the boxes, a letter leads from a box into boxes of the next automaton state, "
    "and throughout a box the output is the one that its state asks for."
)
_CARRIED = (
    "A run need not be in a box after every letter: the proof may carry a set of states through "
    "several letters, keeping track of how the neurons move together, before it lands in boxes of "
    "the right automaton state. The output is checked after each letter on the way."
)
_NO_BOXES = (
    "This proof has no boxes. It carries the start through every word, letter by letter, and "
    "checks the output on the way."
)


def invariant_section(invariant: Invariant, certificate: Certificate, theorem: Theorem) -> Element:
    assert certificate.automaton is not None, "the boxes belong to its states"
    machine = Machine.of(certificate.automaton)
    boxes, names = invariant.boxes, certificate.coordinates
    is_plain, reach = isinstance(invariant, BoxInvariant), theorem.max_length
    paths = [] if is_plain and reach is None else list(paths_of(invariant, machine))
    landed = Counter(len(path.letters) for path in paths if path.landing != OPEN)
    how = f"{_BOXES} {_PLAIN if is_plain else _CARRIED}" if boxes else _NO_BOXES
    if reach is None:
        title, ending = "Why it holds", "So no word, however long, can lead the network astray."
    else:
        title = f"Why it holds up to length {reach:,}"
        unchecked = count(len(paths) - landed.total(), "step")
        ending = (
            f"The proof leaves {unchecked} unchecked. No word of at most {count(reach, 'letter')} "
            "takes one, and nothing is claimed about longer words."
        )
    parts = [element("p", f"{how} {ending}")]
    if boxes and (is_plain or len(names) == 1):
        parts += projections(boxes, names)
    elif boxes:
        parts += legend(boxes), *carried_pictures(certificate.model, machine, boxes, names, paths)
    if landed and not is_plain:
        parts += _depths(landed)
    return section(title, *parts)


def _depths(landed: Counter[int]) -> Iterator[Element]:
    most = max(landed.values())

    def row(letters: int, paths: int) -> list[Content]:
        style = f"width:{max(round(_BAR * paths / most), 2)}px"
        return [str(letters), f"{paths:,}", element("span", class_="bar", style=style)]

    yield element("h3", "Carried steps")
    yield note(
        "A path starts in a box, or at the start, and reads letters until it lands in boxes. The "
        "states in between are not drawn, and may lie outside all boxes."
    )
    rows = (row(*entry) for entry in sorted(landed.items()))
    yield grid(["letters read", "paths", None], rows, len(landed), limit=_MOST_DEPTHS)
